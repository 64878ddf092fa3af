"""Signs that a test set can't support the answer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import btdtria

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.scale import Place
from bayesroc.data.tally import tail_sums
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.rates import MONOTONE, safe_side, successes
from bayesroc.models.base import Fit
from bayesroc.models.outcomes import Outcomes
from bayesroc.solvers.curve import GainCurve, tied_best

FEW_CASES = 10
_OTHER_CLASS_RATES = {"positive": ("fpr", "tnr"), "negative": ("tpr", "fnr")}
_COUNTED_BY = {"tpr": "positives", "fnr": "positives", "share_flagged": "cases"}
SCARCE = 2  # cases of a class, under which they set no lower bound on its odds to speak of
_NEAR_SHARE, _NEAR_CASES = 0.05, 15  # on each side of a threshold; whichever is more
_RULE_OF_THREE = 3  # no event in n trials still allows a rate of 3 / n, at 95%
_CHANCE_Z = 2.33  # one-sided 1%
_WIDE_BIN = 0.05  # of a class; the bins that are chosen for a test set hold less
_SUSPECT_SLOPE = 1000  # with amounts, a slope this far from 1 suggests costs in the wrong units
_MOST_NEEDED = 1e18  # keeps the number of cases to ask for finite
_ROUNDING = 1e-9  # so that a round number is not rounded up
_INVERSE_ERROR = 1e-6  # the same, for a number of cases from the inverse of the Beta function


class Shortage(NamedTuple):
    """How many `counted` cases, such as "positives", the test set has, and how many it needs."""

    counted: str
    have: float
    needed: int


class Obstacle(NamedTuple):
    """Why even the safest threshold can't show a limit. With no `needed`, no sample size would."""

    constraint: Constraint
    counted: str
    errors: float
    have: float
    needed: int | None


def check_is_near_an_edge(fit: Fit, threshold: float, place: Place) -> None:
    """An edge can stand in for a threshold only if few cases lie in the bin that holds it."""
    scale, counts = fit.scale, fit.evidence or fit.counts
    if not (place.moved and scale.fixed) or scale.unnamed or counts is None:
        return
    lower, upper = (edge.position for edge in scale.around(threshold))
    inside, totals = counts.observed[:, lower], counts.observed.sum(axis=1)
    if (inside > np.maximum(_WIDE_BIN * totals, 1)).any():
        edges = sorted(scale.thresholds[[lower, upper]])
        raise InputError(
            f"the threshold must be one that the fit has figures for; got {float(threshold)!r}, "
            f"among the {inside.sum():,.0f} cases from {edges[0]:g} to {edges[1]:g} that it can't "
            "tell apart. Fit again, with this one among the thresholds"
        )


def place_findings(fit: Fit, threshold: float, place: Place, cause: str = "") -> Iterator[Finding]:
    if place.moved:
        edge = fit.scale.text(fit.scale.thresholds[place.position])
        yield Finding("threshold-moved", cause, threshold=float(threshold), edge=edge)


def choice_findings(curve: GainCurve) -> Iterator[Finding]:
    fit, counts = curve.fit, curve.fit.effective_counts
    yield from model_only(fit, curve.constraints)
    yield from _only_trivial_choice(curve)
    # Where a limit sets the threshold, the costs' own slope does not matter.
    if counts is not None and curve.slope is not None and not curve.lean:
        yield from _prior_decides(curve, counts, curve.slope)
    yield from few_cases(fit)
    if counts is not None and _rank_test(counts) < _CHANCE_Z:
        auc = counts.empirical_auc()
        yield Finding("no-better-than-chance", auc=auc, are_thresholds_given=counts.fixed)


def few_cases(fit: Fit, only: Sequence[Constraint] = ()) -> Iterator[Finding]:
    """If some limits are the `only` question, a class that none of them counts is no matter."""
    if (seen := fit.evidence or fit.counts) is None or fit.new_period:
        return
    if fit.prior_knows_scores and not only:  # an earlier study informs all but the limits
        seen = fit.modelled or seen
    counts, heavy = seen.effective, seen.unseen.at_ends.max(axis=1)[::-1]
    sizes = {"positive": counts.n_positives, "negative": counts.n_negatives}
    for (name, total), times, is_thin in zip(
        sizes.items(), heavy, seen.thinly_sampled[::-1], strict=True
    ):
        if only and all(limit.rate in _OTHER_CLASS_RATES[name] for limit in only):
            continue
        if is_thin:
            yield Finding("thin-sampling", label=name, share=times / (total + times))
        if total < FEW_CASES:
            yield Finding("few-cases", label=name, cases=total)


def model_only(fit: Fit, constraints: Sequence[Constraint]) -> Iterator[Finding]:
    if constraints and fit.evidence is None:
        yield Finding("model-only")


def _prior_decides(curve: GainCurve, counts: Counts, slope: float) -> Iterator[Finding]:
    tpr, fpr = counts.tp / counts.n_positives, counts.fp / counts.n_negatives
    fit, pick, last = curve.fit, curve.pick, len(tpr) - 1
    seen = Outcomes(tpr, fpr, np.asarray(fit.curves.means.prevalence))
    if counts.amounts is not None:
        caught = tail_sums(counts.amounts[0]) / counts.n_positives
        seen = replace(seen, caught=caught, amount=caught[0])
    tied = tied_best(curve.aim(seen, curve.values()), curve.allowed)
    plain = pick if pick in tied else int(tied[len(tied) // 2])
    # Caution or a bend in the utility can move a pick too, so only the mean of a linear one counts.
    comparable = curve.quantile is None and curve.payoff.linear_in is not None
    flipped = (
        comparable
        and plain != pick
        and bool({plain, pick} & {0, last})
        and fit.chooser.pseudo_counts > 0
    )
    # A strict choice turns on unseen false positives; a lax one, on unseen false negatives.
    strict = last in (plain, pick) if flipped else slope >= 1
    name, have = ("negatives", counts.n_negatives) if strict else ("positives", counts.n_positives)
    weight = slope if strict else 1 / slope
    if not flipped and _RULE_OF_THREE * weight <= have:
        return
    if fit.has_amounts and curve.eer and weight > _SUSPECT_SLOPE:
        typical = float(fit.curves.mean_outcomes().amount)
        yield Finding("prior-decides", "units", amount=typical, eer=curve.eer)
        return
    # Enough cases that three unseen errors no longer cancel what the threshold gains.
    gain = tpr - slope * fpr if strict else (1 - fpr) - (1 - tpr) / slope
    at_stake = max(gain[plain], 0) or 1.0
    unseen = max(_RULE_OF_THREE, fit.chooser.pseudo_counts)
    needed = _round_up(max(min(unseen * weight / at_stake, _MOST_NEEDED), 2 * have))
    shortage = Shortage(name, have, needed)
    if flipped:
        instead = fit.scale.text(fit.scale.thresholds[plain])
        whom = {0: "everybody", last: "nobody"}.get(plain)
        yield Finding("prior-decides", "flipped", whom=whom, threshold=instead, shortage=shortage)
    else:
        has_prior = fit.chooser.pseudo_counts > 0
        yield Finding("prior-decides", "slope", slope=slope, has_prior=has_prior, shortage=shortage)


def _round_up(count: float) -> int:
    """Up to two significant digits."""
    unit = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return int(math.ceil(count / unit - _ROUNDING) * unit)


def _rank_test(counts: Counts) -> float:
    """The Mann-Whitney z score, with ties, of the AUC against one half."""
    cases = counts.positives + counts.negatives
    total = cases.sum()
    untied = 1 - np.sum((cases / total) ** 3)
    variance = untied * (total + 1) / (12 * counts.n_positives * counts.n_negatives)
    return (counts.empirical_auc() - 0.5) / math.sqrt(variance) if variance > 0 else 0.0


class Nearest(NamedTuple):
    """The independent cases of each class whose ranks lie round a threshold."""

    negatives: float
    positives: float


def nearest_cases(fit: Fit, place: Place) -> Nearest | None:
    """None if there are no counts, or if the threshold is an infinity."""
    counts, position = fit.effective_counts, place.position
    if counts is None or (position in (0, len(counts.tp) - 1) and not place.beyond):
        return None
    rank = counts.tp + counts.fp
    reach = max(rank[0] * _NEAR_SHARE, _NEAR_CASES)
    first = np.flatnonzero(rank >= min(rank[position] + reach, rank[0]))[-1]
    last = np.flatnonzero(rank <= max(rank[position] - reach, 0))[0]
    return Nearest(counts.fp[first] - counts.fp[last], counts.tp[first] - counts.tp[last])


def eer_findings(fit: Fit, place: Place) -> Iterator[Finding]:
    if (near := nearest_cases(fit, place)) is None or (counts := fit.effective_counts) is None:
        return
    position = place.position
    classes = ("positive", counts.tp, near.positives), ("negative", counts.fp, near.negatives)
    for name, flagged, cases in classes:
        if flagged[position] in (0, flagged[0]):
            flags_any = bool(flagged[position])
            yield Finding("eer-beyond-data", "at an end", label=name, flags_any=flags_any)
            return
        if cases < SCARCE:
            yield Finding("eer-beyond-data", "scarce", label=name, cases=cases, nearest=sum(near))
            return


def _only_trivial_choice(curve: GainCurve) -> Iterator[Finding]:
    fit, scale = curve.fit, curve.fit.scale
    finite = np.isfinite(scale.cuts)
    if not curve.constraints or (curve.allowed_without(None) & finite).any():
        return
    usable, obstacles = finite & scale.candidate, []
    if fit.evidence and fit.evidence.labelled is None and not fit.evidence.stated:
        for constraint, met in zip(curve.constraints, curve.met, strict=True):
            if constraint.rate in MONOTONE and not (met & usable).any():
                obstacles.append(_obstacle(fit.evidence.effective, constraint, usable))
    whom = tuple(
        "nobody" if position else "everybody" for position in np.flatnonzero(curve.allowed)
    )
    yield Finding("only-trivial-choice", whom=whom, obstacles=tuple(obstacles))


def _obstacle(counts: Counts, constraint: Constraint, usable: Array) -> Obstacle | None:
    """None if there is no finite threshold at all."""
    if not usable.any():
        return None
    safest = np.flatnonzero(usable)[-1 if safe_side(constraint) > 0 else 0]
    goods, bads, least = successes(counts, constraint)
    have, errors = goods[safest] + bads[safest], bads[safest]
    counted = _COUNTED_BY.get(constraint.rate, "negatives")
    if errors > 1 and errors >= (1 - least) * have:
        return Obstacle(constraint, counted, errors, have, None)
    needed = btdtria(1 - constraint.probability, errors + 1, least) + errors
    return Obstacle(constraint, counted, errors, have, math.ceil(needed - _INVERSE_ERROR))


def answer_findings(curve: GainCurve, place: Place) -> tuple[Finding, ...]:
    """Those of the fit and of the choice; and of implied EER, if it is to be set beside costs."""
    by_costs = curve.eer is not None and not curve.lean
    on_eer = eer_findings(curve.fit, place) if by_costs else ()
    return (*curve.fit.findings, *choice_findings(curve), *on_eer)
