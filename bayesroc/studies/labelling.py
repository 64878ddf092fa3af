"""Choosing the cases to label next."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from bayesroc import _checks
from bayesroc._floats import TINY_COUNT
from bayesroc._types import Array, Seed
from bayesroc.data.cases import UNLABELLED, read_cases
from bayesroc.data.columns import as_column, as_numbers, level_positions
from bayesroc.data.grades import grade_of
from bayesroc.data.noisy import read_noisy
from bayesroc.data.pool import read_pool
from bayesroc.errors import InputError
from bayesroc.models.base import Fit
from bayesroc.posterior import Posterior, fit_of
from bayesroc.studies.allocation import allocation, first_allocation
from bayesroc.utility.actions import are_actions, as_actions
from bayesroc.utility.objective import as_objective, mean_of
from bayesroc.utility.payoff import Payoff

_EVEN_SHARE = 0.3  # of the checks at each score ignore the noisy label, so that its errors show
_MOST_STRATA = 5  # ranges of a grade, before any check has shown what it means
_RUNS_OF_SCORES = 20  # the cases are weighed against their neighbours within one such run


def cases_to_label(
    scores: Any,
    n: int,
    posterior: Posterior | None = None,
    payoff: Any = None,
    constraints: Any = (),
    rng: Seed = None,
    *,
    exclude: Any = None,
    y_noisy: Any = None,
    higher_is_positive: bool | None = None,
) -> Array:
    """Choose the cases whose labels would most improve a decision.

    Most lie where the best threshold may be, or where a limit that binds is in doubt. The rest
    are spread out, so that a wrong curve shows. They are no random sample, so always fit them
    with the other scores as ``unlabelled``, or with `fit_noisy`.

    Parameters
    ----------
    scores : array-like of shape (m,)
        Those of the cases that could be labelled.
    n : int
        How many to choose. Several small rounds do better than one large one.
    posterior : Posterior, optional
        From the labels so far. Without one, the choice leans to the suspect scores.
    payoff : Payoff, str or sequence of Action, optional
        As for `decide` or `triage`. With no payoff and no constraints, the aim is the whole curve.
    constraints : sequence of AtMost and AtLeast
    rng : int or numpy.random.Generator, optional
    exclude : array-like, optional
        The cases not to choose, such as those labelled already: positions, or a mask of shape (m,).
    y_noisy : array-like of shape (m,), optional
        These cases' noisy labels. At each score, the choice then leans to the rarer label; or,
        with a `posterior` from `fit_noisy`, to the one that leaves the truth most in doubt.
    higher_is_positive : bool, optional
        By default the posterior's, or else True.

    Returns
    -------
    ndarray of int, shape (n,)
        Distinct positions in `scores`, shuffled, so that it does no harm to stop early.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> first = br.cases_to_label(bank["score"], 100, rng=0)
    >>> done, rest = bank.iloc[first], bank.drop(bank.index[first])
    >>> posterior = br.fit(done["label"], done["score"], unlabelled=rest["score"])
    >>> br.cases_to_label(rest["score"], 50, posterior, br.Payoff.from_eer(0.25)).shape
    (50,)
    """
    n, generator = _checks.whole("n", n, least=0), _checks.generator(rng)
    fit = None if posterior is None else fit_of(posterior)
    values = _oriented(scores, fit, higher_is_positive)
    deviations = None if y_noisy is None else _label_deviations(fit, y_noisy, values)
    free = generator.permutation(_free(exclude, len(values)))  # so that ties fall at random
    if n > len(free):
        raise InputError(f"n must be at most the {len(free):,} cases left to label; got {n:,}")
    if not len(free):
        return free
    order = free[np.argsort(values[free], kind="stable")]
    ranked = values[order]
    if fit is None:
        guesses = np.searchsorted(ranked, _claimed_thresholds(payoff, ranked)) / len(ranked)
        plan = first_allocation(len(ranked), guesses.tolist(), constraints)
    else:
        _check_unlabelled(fit, len(ranked))
        plan = allocation(fit, payoff, constraints, np.searchsorted(ranked, fit.scale.cuts))
    # One case from each of n runs that are owed a label each.
    steps = np.arange(n)
    running, edges = plan.running(n), plan.edges
    if deviations is not None and n:
        edges = np.arange(len(order) + 1)
        owed = np.diff(np.interp(edges, plan.edges, running)) * _leaning(deviations[order])
        running = np.r_[0, _at_most_one(owed, n).cumsum()]
    ranks = np.interp(steps + generator.random(), running, edges).astype(np.intp)
    ranks = np.maximum.accumulate(ranks - steps).clip(max=len(ranked) - n) + steps
    return np.asarray(generator.permutation(order[ranks]))


def _label_deviations(fit: Fit | None, y_noisy: Any, scores: Array) -> Array:
    """In proportion to the SD of each case's true label, as Neyman's allocation asks."""
    column = as_column("y_noisy", y_noisy)
    n_labels = np.count_nonzero(pd.notna(column))
    if not len(column) == n_labels == len(scores):
        raise InputError(
            f"y_noisy must have a label for each of the {len(scores):,} scores; got {n_labels:,}"
        )
    counts = None if fit is None else fit.evidence
    if counts is None or not (counts.judged or counts.stated):
        return _deviations_before_checks(column)
    if counts.noisy_levels:
        noisy = level_positions("y_noisy", y_noisy, counts.noisy_levels)
    elif counts.judged and not np.isin(counts.judged.grades, (0, 1)).all():
        noisy = as_numbers("y_noisy", y_noisy)
    else:
        noisy = read_noisy(y_noisy, counts.positive_class, counts.negative_classes).values
    if counts.judged:
        bins = np.searchsorted(counts.cuts, scores, side="right")
        risks = counts.judged.guesses[1:].mean(axis=0)[grade_of(noisy, counts.judged.grades), bins]
    else:
        assert counts.stated is not None
        risks = counts.stated.risk_by_label[grade_of(noisy, np.arange(2))]
    return np.asarray(np.sqrt(risks * (1 - risks)) + TINY_COUNT)


def _deviations_before_checks(labels: Array) -> Array:
    """If each noisy label, or range of grades, has about as many errors as any other."""
    codes, distinct = pd.factorize(labels)
    if len(distinct) > _MOST_STRATA and labels.dtype.kind in "iuf":
        codes = np.digitize(labels, np.linspace(labels.min(), labels.max(), _MOST_STRATA + 1)[1:-1])
    return np.asarray(np.bincount(codes)[codes] ** -0.5)


def _leaning(deviations: Array) -> Array:
    """For cases in order of score, factors on their chances that leave each score's share alone."""
    nearby = uniform_filter1d(deviations, 1 + len(deviations) // _RUNS_OF_SCORES)
    return np.asarray(_EVEN_SHARE + (1 - _EVEN_SHARE) * deviations / nearby)


def _at_most_one(owed: Array, total: int) -> Array:
    """Scaled to the total, with what a case is owed past one label going to the others."""
    owed = owed + TINY_COUNT
    falling = np.sort(owed)[::-1]
    factors = (total - np.arange(total)) / falling[::-1].cumsum()[::-1][:total]
    return np.asarray(np.minimum(owed * factors.max(), 1))


def _oriented(scores: Any, fit: Fit | None, higher_is_positive: bool | None) -> Array:
    if fit is None:
        given = {"scores": (scores, True if higher_is_positive is None else higher_is_positive)}
        (cases,) = read_cases(UNLABELLED, given, pos_label=None, nan_policy="raise", batch=True)
        return cases.score
    if higher_is_positive not in (None, fit.scale.higher_is_positive):
        rule = f"the posterior's, {fit.scale.higher_is_positive}"
        raise _checks.refuse("higher_is_positive", rule, higher_is_positive)
    return read_pool("scores", scores, fit.scale).score


def _free(exclude: Any, size: int) -> Array:
    free = np.ones(size, dtype=bool)
    given = as_column("exclude", [] if exclude is None else exclude)
    if len(given):
        positions = given.dtype.kind in "iu" and given.min() >= 0 and given.max() < size
        if not positions and not (given.dtype == bool and len(given) == size):
            rule = f"positions from 0 to {size - 1:,}, or a mask of {size:,} booleans"
            raise _checks.refuse("exclude", rule, exclude)
        free[given] = False
    return np.flatnonzero(free)


def _check_unlabelled(fit: Fit, size: int) -> None:
    """All of a fit's scores, passed again, would send some cases to be labelled twice."""
    if (counts := fit.evidence) is None or counts.unlabelled is None:
        return
    if (labels := sum(counts.seen)) and size == counts.unlabelled.sum() + labels:
        raise InputError(
            f"scores must leave out the {labels:,.0f} cases that have labels; got as many as "
            f"all the posterior's cases, {size:,}. Pass their positions as exclude="
        )


def _claimed_thresholds(payoff: Any, ranked: Array) -> list[float]:
    """The best ones, if the scores look like probabilities and were right."""
    trades = []
    if are_actions(payoff):
        utilities = [
            (mean_of(action.positive), mean_of(action.negative)) for action in as_actions(payoff)
        ]
        trades = [
            (upper[0] - lower[0], lower[1] - upper[1]) for lower, upper in pairwise(utilities)
        ]
    elif payoff is not None and isinstance(objective := as_objective(payoff), Payoff):
        trades = [(1.0, objective.eer)]
    if ranked[0] < 0 or ranked[-1] > 1:
        return []
    return [loss / (gain + loss) for gain, loss in trades if gain > 0 and 0 < loss < np.inf]
