"""The nearest threshold that would meet a rule's limits again, on the cases since a breach."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from bayesroc._types import Array
from bayesroc.data.binning import bin_cases, bin_of, even_runs, merged
from bayesroc.data.cases import Cases
from bayesroc.data.coding import NO_LABEL, POSITIVE
from bayesroc.data.counts import Counts, tabulate
from bayesroc.data.log import PeriodScores
from bayesroc.data.sampling.partial import PartlyLabelled
from bayesroc.data.scale import Scale
from bayesroc.data.tally import tail_sums
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.rates import needs_labels
from bayesroc.models.registry import fit_model
from bayesroc.models.settings import Settings
from bayesroc.policy.rule import Policy
from bayesroc.solvers.threshold import ThresholdProblem
from bayesroc.solvers.watch import Watch

_BINS_TO_IMPUTE = 256
_ENOUGH_ROWS = 500_000  # the latest ones: older cases would add time, and little precision


class Mend(NamedTuple):
    """A threshold that meets the limits in the last `n_periods` of those that it was sought in."""

    threshold: float
    scale: Scale
    n_periods: int


def latest_periods(periods: Sequence[PeriodScores]) -> Sequence[PeriodScores]:
    """The fewest that have enough rows; or all."""
    sizes = [sum(len(part) for scores in each.values() for part in scores) for each in periods]
    n_needed = int(np.searchsorted(np.cumsum(sizes[::-1]), _ENOUGH_ROWS)) + 1
    return periods[-n_needed:]


def mend(
    periods: Sequence[PeriodScores],
    policy: Policy,
    limits: Sequence[Constraint],
    settings: Settings,
) -> Mend | None:
    """None unless a finite threshold is shown to meet all the limits.

    If a breach has deepened, the threshold for all its periods together fails in the last ones. So
    each candidate is watched in turn, and sought again from the start of any breach of its own.
    """
    while candidate := _nearest_allowed(periods, policy, limits, settings):
        mended = replace(policy, thresholds=candidate.threshold)
        breaches = Watch(periods, mended, limits, len(periods)).breaches()
        start = max((breach.since for breach in breaches), default=0)
        if not start:
            break
        periods = periods[start:]
    return candidate


def _nearest_allowed(
    periods: Sequence[PeriodScores],
    policy: Policy,
    limits: Sequence[Constraint],
    settings: Settings,
) -> Mend | None:
    scores, states, groups = _rows(periods)
    n_negatives, n_positives, n_unlabelled = np.bincount(states, minlength=3)
    by_labels = any(needs_labels(limit.rate) for limit in limits)
    if by_labels and not (n_negatives and n_positives):
        return None
    cases = Cases(states == POSITIVE, scores, policy.higher_is_positive, 0, levels=policy.levels)
    if by_labels and n_unlabelled:
        counts = _partly_labelled(cases, states, groups)
    else:
        counts = tabulate(cases)
    scale = counts.scale
    if by_labels:
        # Any payoff would do, as only the limits are read.
        problem = ThresholdProblem(fit_model(counts, settings), "youden", constraints=limits)
        allowed = problem.curve.allowed
    else:
        allowed = np.all([_share_is_shown(counts, limit) for limit in limits], axis=0)
    (in_use,) = policy.thresholds
    if all(allowed[place.position] for place in scale.around(in_use)):
        return Mend(float(in_use), scale, len(periods))
    positions = np.flatnonzero(allowed & np.isfinite(scale.cuts))
    if not len(positions):
        return None
    nearest = positions[np.abs(positions - scale.locate(in_use).position).argmin()]
    return Mend(float(scale.thresholds[nearest]), scale, len(periods))


def _rows(periods: Sequence[PeriodScores]) -> tuple[Array, Array, Array]:
    """Each case's score, the state of its label, and a code for its group."""
    code_of: dict[str | None, int] = defaultdict(lambda: len(code_of))
    parts, states, groups = [np.zeros(0)], [0], [0]
    for period in periods:
        for group, by_state in period.items():
            parts += by_state
            states += range(len(by_state))
            groups += [code_of[group]] * len(by_state)
    sizes = list(map(len, parts))
    return np.concatenate(parts), np.repeat(states, sizes), np.repeat(groups, sizes)


def _partly_labelled(cases: Cases, states: Array, groups: Array) -> Counts:
    """In few bins, since imputing labels is slow in each."""
    fine = bin_cases(cases, None)
    bins = merged(fine, even_runs(fine.positives, fine.negatives, _BINS_TO_IMPUTE))
    shape = NO_LABEL + 1, groups.max() + 1, len(bins.positives)
    cells = np.ravel_multi_index((states, groups, bin_of(cases.score, bins)), shape)
    table = np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(float)
    sampling = PartlyLabelled(labelled=table[:NO_LABEL], unlabelled=table[NO_LABEL])
    counts = Counts(*bins, higher_is_positive=cases.higher_is_positive, levels=cases.levels)
    return counts.sampled_as(sampling)


def _share_is_shown(counts: Counts, limit: Constraint) -> Array:
    """By the exact binomial test, at each threshold. A fit would need labels."""
    flagged = tail_sums(counts.negatives + counts.positives)
    against = flagged if limit.is_cap else flagged[0] - flagged
    most = limit.limit if limit.is_cap else 1 - limit.limit
    return np.asarray(betainc(against + 1, flagged[0] - against, most) >= limit.probability)
