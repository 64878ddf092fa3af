"""The nearest threshold that would meet a rule's limits again, on the cases since a breach."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from bayesroc._types import Array
from bayesroc.data.binning import bin_cases, bin_of, even_runs, merged
from bayesroc.data.cases import Cases
from bayesroc.data.coding import NEGATIVE, NO_LABEL, POSITIVE
from bayesroc.data.counts import Counts, tabulate
from bayesroc.data.log import Log
from bayesroc.data.sampling.partial import PartlyLabelled
from bayesroc.data.scale import Scale
from bayesroc.data.tally import tail_sums
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.rates import needs_labels
from bayesroc.models.registry import fit_model
from bayesroc.models.settings import Settings
from bayesroc.policy.rule import Policy
from bayesroc.solvers.threshold import ThresholdProblem

_BINS_TO_IMPUTE = 256
_ENOUGH_ROWS = 500_000  # the latest ones: older cases would add time, and little precision


class Mend(NamedTuple):
    threshold: float
    scale: Scale


def latest_scores(log: Log, periods: range) -> list[Array]:
    """Those of the negatives, the positives and the unlabelled cases."""
    by_group: list[list[Array]] = []
    for period in reversed(periods):
        by_group += log.scores[period].values()
        if sum(len(part) for scores in by_group for part in scores) >= _ENOUGH_ROWS:
            break
    return [
        np.concatenate([np.zeros(0), *(each[state] for each in by_group)]) for state in range(3)
    ]


def mend(
    scores: Sequence[Array], policy: Policy, limits: Sequence[Constraint], settings: Settings
) -> Mend | None:
    """None unless a finite threshold is shown to meet all the limits."""
    negatives, positives, _ = scores
    state = np.repeat([NEGATIVE, POSITIVE, NO_LABEL], list(map(len, scores)))
    by_labels = any(needs_labels(limit.rate) for limit in limits)
    if by_labels and not (len(negatives) and len(positives)):
        return None
    cases = Cases(
        state == POSITIVE,
        np.concatenate(scores),
        policy.higher_is_positive,
        0,
        levels=policy.levels,
    )
    is_unlabelled = state == NO_LABEL
    needs_imputing = by_labels and is_unlabelled.any()
    counts = _partly_labelled(cases, is_unlabelled) if needs_imputing else tabulate(cases)
    scale = counts.scale
    if not by_labels:
        allowed = np.all([_share_is_shown(counts, limit) for limit in limits], axis=0)
    else:
        # Any payoff would do, as only the limits are read.
        problem = ThresholdProblem(fit_model(counts, settings), "youden", constraints=limits)
        allowed = problem.curve.allowed
    positions = np.flatnonzero(allowed & np.isfinite(scale.cuts))
    if not len(positions):
        return None
    nearest = positions[np.abs(positions - scale.locate(policy.thresholds[0]).position).argmin()]
    return Mend(float(scale.thresholds[nearest]), scale)


def _partly_labelled(cases: Cases, is_unlabelled: Array) -> Counts:
    """In few bins, since imputing labels is slow in each."""
    fine = bin_cases(cases, None)
    bins = merged(fine, even_runs(fine.positives, fine.negatives, _BINS_TO_IMPUTE))
    position, n_bins = bin_of(cases.score, bins), len(bins.positives)
    unlabelled = np.bincount(position[is_unlabelled], minlength=n_bins).astype(float)
    labelled = np.array([bins.negatives - unlabelled, bins.positives])
    sampling = PartlyLabelled(labelled=labelled[:, None], unlabelled=unlabelled[None])
    counts = Counts(*bins, higher_is_positive=cases.higher_is_positive, levels=cases.levels)
    return counts.sampled_as(sampling)


def _share_is_shown(counts: Counts, limit: Constraint) -> Array:
    """By the exact binomial test, at each threshold. A fit would need labels."""
    flagged = tail_sums(counts.negatives + counts.positives)
    against = flagged if limit.is_cap else flagged[0] - flagged
    most = limit.limit if limit.is_cap else 1 - limit.limit
    return np.asarray(betainc(against + 1, flagged[0] - against, most) >= limit.probability)
