"""How sure a limit on one threshold is to hold, and the tightest limit within reach.

docs/method.md explains the tests, and docs/benchmarks.md measures them.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import betainc

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.scale import Place
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.floors import Floor
from bayesroc.limits.rates import (
    CELLS,
    CLASS_RATES,
    HEADS,
    MONOTONE,
    needs_labels,
    safe_side,
    successes,
)
from bayesroc.limits.search_cost import Search
from bayesroc.limits.worst_case import chance_held, share_broken, worst_case_p_values
from bayesroc.models.abilities import Conjugate
from bayesroc.models.base import Fit
from bayesroc.models.outcomes import Outcomes

_FURTHEST_LOG_ODDS, _HALVINGS = 12.0, 13  # the bracket and steps of the bisection for a limit
_NEAR_ONE_ODDS = 99  # past these, a rate is rounded by its distance from 1, to two digits
_DECIMALS = 12  # drops the rounding error of 1 less that distance


def chance_at(fit: Fit, constraint: Constraint, place: Place) -> float:
    """For one threshold that was fixed before these cases were seen."""
    position = place.position
    by_model, by_counts = broken_by_model(fit, constraint, place.beyond)[position], None
    if fit.evidence is not None:
        by_counts = _by_counts(fit, fit.evidence, constraint, place.beyond)[0][position]
    return float(chance_held(by_model, by_counts))


def chances(fit: Fit, constraint: Constraint) -> Array:
    """For each threshold, allowing that the counts choose among them all."""
    by_model, counts = broken_by_model(fit, constraint), fit.evidence
    if counts is None:
        return chance_held(by_model, None)
    by_counts, mid_p = _by_counts(fit, counts, constraint)
    # A monotone rate breaks its limit only if its test errs at the one place where it crosses.
    if constraint.rate in MONOTONE:
        return chance_held(by_model, by_counts)
    if safe_side(constraint):
        return chance_held(by_model, _from_safe_end(fit, counts, constraint, by_counts, mid_p))
    labelled = counts.known.effective
    flagged = labelled.tp + labelled.fp
    return chance_held(by_model, by_counts, Search(flagged[0], len(np.unique(flagged)) - 2))


def _under(a: Array, b: Array, value: float) -> Array:
    """P(Beta(a, b) < value), where a parameter of 0 puts all the mass at an end."""
    return np.asarray(np.where(a * b > 0, betainc(a + (a == 0), b + (b == 0), value), a == 0))


def _with_ends(p_values: Array, constraint: Constraint, beyond: bool) -> Array:
    """Nobody and everybody are certain, unlike a finite threshold `beyond` the scores."""
    if constraint.rate in MONOTONE and not beyond:
        ends = np.array([1.0, 0.0])
        p_values[[0, -1]] = ~constraint.holds(Outcomes(ends, ends, np.array(0.5)))
    return p_values


def broken_by_model(fit: Fit, constraint: Constraint, beyond: bool = False) -> Array:
    """The posterior probability that each threshold breaks the limit."""
    if not isinstance(fit, Conjugate):
        return share_broken(fit.curves, constraint, beyond)
    if (constraint.rate, constraint.is_cap) in HEADS and fit.is_laxer_than_tests:
        return np.zeros(len(fit.scale.cuts))  # its draws would add nothing but their noise
    rate = "tpr" if constraint.rate in ("tpr", "fnr") else "fpr"
    if constraint.rate not in CLASS_RATES or (marginal := fit.marginal(rate)) is None:
        return share_broken(fit.curves, constraint, beyond)
    if safe_side(constraint) > 0:
        bad, good = marginal
    else:
        good, bad = marginal
    least = 1 - constraint.limit if constraint.is_cap else constraint.limit
    return _with_ends(_under(good, bad, least), constraint, beyond)


def _by_counts(
    fit: Fit, counts: Counts, constraint: Constraint, beyond: bool = False
) -> tuple[Array, Array]:
    """One-sided tests that the limit is broken, and their mid-p values, which average better."""
    binomial = CELLS if fit.curves.outside_prevalence is None else CLASS_RATES
    is_plain = counts.plain if needs_labels(constraint.rate) else not counts.sampling.sources
    if constraint.rate in binomial and is_plain:
        good, bad, least = successes(counts, constraint)
        exact = _with_ends(_under(good, bad + 1, least), constraint, beyond)
        return exact, (exact + _under(good + 1, bad, least)) / 2
    p_values = worst_case_p_values(fit, counts, constraint, beyond)
    return p_values, p_values


def _from_safe_end(fit: Fit, counts: Counts, constraint: Constraint, p: Array, mid: Array) -> Array:
    """Adjusted p-values: at any level, a threshold that passes and is chosen seldom fails."""
    sample, side = counts.known.effective, safe_side(constraint)
    order = slice(None, None, -side)  # from the end at which the limit is met
    if side > 0:
        good, bad = sample.tp[::-1], sample.fp[::-1]
    else:
        good, bad = sample.fp[0] - sample.fp, sample.tp[0] - sample.tp
    floor = Floor(good, bad, _least_odds(fit, counts, constraint))
    return floor.adjusted(p[order], mid[order], 1 - constraint.probability)[order]


def _least_odds(fit: Fit, counts: Counts, constraint: Constraint) -> float:
    """Those of a good case against a bad one in the test set, at which the limit is just met."""
    side, limit = safe_side(constraint), constraint.limit
    if constraint.rate.startswith("lr_"):
        likelihood_ratio = limit**side
    else:
        prevalence = float(fit.curves.means.prevalence)
        if fit.prior_knows_scores and fit.curves.outside_prevalence is None:
            # The test is of the counts alone, so their own mean under Laplace's rule stands in.
            prevalence = (counts.n_positives + 1) / (counts.n_positives + counts.n_negatives + 2)
        likelihood_ratio = limit / (1 - limit) * (prevalence / (1 - prevalence)) ** -side
    # Labels that were picked by score have the true odds at each score, though not overall.
    whole = counts.in_cases
    return float(likelihood_ratio * (max(whole.n_positives, 1) / max(whole.n_negatives, 1)) ** side)


def _round_limit(rate: str, odds: float) -> float:
    """The limit at about these odds, in few enough digits to quote."""
    if rate.startswith("lr_"):
        return float(f"{odds:.3g}")
    if odds > _NEAR_ONE_ODDS:
        return round(1 - float(f"{1 / (1 + odds):.2g}"), _DECIMALS)
    return float(f"{odds / (1 + odds):.3g}")


def within_reach(fit: Fit, constraint: Constraint, pool: Array) -> tuple[float, int] | None:
    """About the tightest limit, in three digits, that one of a `pool` of thresholds meets."""
    easy, hard = -_FURTHEST_LOG_ODDS, _FURTHEST_LOG_ODDS
    if constraint.is_cap:
        easy, hard = hard, easy
    tightest = None
    for _ in range(_HALVINGS):
        middle = (easy + hard) / 2
        limit = _round_limit(constraint.rate, math.exp(middle))
        chance = np.where(pool, chances(fit, replace(constraint, limit=limit)), 0)
        if chance.max() >= constraint.probability:
            tightest = limit, int(chance.argmax())
            easy = middle
        else:
            hard = middle
    return tightest
