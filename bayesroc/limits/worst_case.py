"""The one test of a limit: the model and the counts must each be sure that it holds.

The counts are bootstrapped with one more case of each class, on the wrong side of the threshold.
For a single proportion of plain rows that is the exact binomial test (Fay, Proschan and Brittain's
melding, 2015). If the same cases chose the threshold, their p-value pays for the search.
"""

import numpy as np

from bayesroc._floats import TINY
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.sampling.partial import PartlyLabelled
from bayesroc.data.scale import Place
from bayesroc.data.tally import tail_sums
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.rates import needs_labels, rises
from bayesroc.limits.search_cost import Search
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves
from bayesroc.models.outcomes import Outcomes
from bayesroc.priors import Beta, Prior


def chance_held(by_model: Array, by_counts: Array | None, search: Search | None = None) -> Array:
    """From the two p-values that the limit is broken. A fit may have no counts."""
    if by_counts is None:
        return 1 - by_model
    if search is not None:
        by_counts = search.p_value(by_counts).clip(max=1)
    return np.asarray(1 - np.maximum(by_model, by_counts))


def wrong_side(rate: str, is_cap: bool) -> list[bool]:
    """Whether an unseen positive, and an unseen negative, do most harm by being flagged."""
    return [raises == is_cap for raises in rises(rate)]


def unseen_weight(counts: Counts, rate: str) -> Array:
    """The most that an unseen negative, and an unseen positive, might weigh in this rate."""
    return counts.unseen.heaviest if needs_labels(rate) else counts.unseen.by_score


def share_broken(curves: Curves, constraint: Constraint, beyond: bool) -> Array:
    """The share of draws in which the limit is broken, by threshold."""
    held = sum(np.count_nonzero(constraint.holds(block), axis=0) for _, block in curves.blocks())
    broken: Array = 1 - np.asarray(held) / curves.size
    if beyond:
        for end in (0, len(broken) - 1):
            broken[end] = 1 - constraint.holds(curves.at(Place(end, True))).mean()
    return broken


def worst_case_p_values(fit: Fit, counts: Counts, constraint: Constraint, beyond: bool) -> Array:
    """By the counts' bootstrap, at each threshold."""
    flagged = wrong_side(constraint.rate, constraint.is_cap)
    is_by_score = not needs_labels(constraint.rate) and fit.curves.outside_prevalence is None
    if counts.partial is None or is_by_score:
        unseen = [Beta(1, 0) if is_flagged else Beta(0, 1) for is_flagged in flagged]
        return share_broken(fit.counted(Prior(*unseen)), constraint, beyond)
    held = constraint.holds(_worst_outcomes(fit, counts.partial, flagged, beyond))
    return np.asarray(1 - held.mean(axis=0))


def _worst_outcomes(
    fit: Fit, sampling: PartlyLabelled, flagged: list[bool], beyond: bool
) -> Outcomes:
    """Draws by threshold in which whatever the labels can't show goes one way.

    `flagged` says, for positives and for negatives, on which side of the threshold that is. Each
    class gets one more case there, as heavy as any label on that side, and all blind stretches.
    """
    known, (hidden, heaviest) = fit.known_curves, sampling.out_of_sight()
    total = sampling.completed.sum() - hidden.sum()
    unseen = fixed_rng("unseen label").standard_exponential((2, known.size, 1))
    rates, sizes = [], []
    classes = (known.tpr, known.prevalence), (known.fpr, 1 - known.prevalence)
    for (sums, share), is_flagged, unseen_weight in zip(classes, flagged, unseen, strict=True):
        masses = tail_sums(-np.diff(sums.flagged)) * (total * share[:, None])
        side = slice(None, None, -1 if is_flagged else 1)
        added = unseen_weight * np.r_[beyond, np.maximum.accumulate(heaviest[side])][side]
        added += np.r_[0, hidden[side].cumsum()][side]
        sizes.append(masses[:, :1] + added + TINY)
        if is_flagged:
            masses = masses + added
        rates.append(masses / sizes[-1])
    prevalence = sizes[0] / np.add(*sizes)
    if fit.curves.outside_prevalence is not None:
        prevalence = np.resize(fit.curves.prevalence, (known.size, 1))
    return Outcomes(rates[0], rates[1], prevalence)
