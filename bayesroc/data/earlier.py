"""An earlier study beside a test set: bins that suit both, and the cases of both in them.

No bin of either is ever split, so the sums are exact. Where that can't be had, they are refused.
"""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.labels import shared_positive
from bayesroc.data.scale import as_float32, cuts_between
from bayesroc.errors import InputError
from bayesroc.options import EARLIER_STUDY, check_combination
from bayesroc.priors import Prior, Study
from bayesroc.spelling import spelled

_WIDEST_JOIN = 0.05  # of all the cases: a wider bin could hide the best threshold
_LEAST_TELLING_BINS = 20  # in fewer, two small samples could have the same counts by chance
_FALSE_ALARM = 1e-4  # at most the chance that sound samples are taken to share cases


def study_from(counts: Counts, weight: float) -> Study:
    check_combination(EARLIER_STUDY, *counts.options)
    counts.require_both_classes()
    filled = counts.positives + counts.negatives > 0
    return Study(
        weight=weight,
        positives=tuple(counts.positives[filled].tolist()),
        negatives=tuple(counts.negatives[filled].tolist()),
        lowest=tuple(counts.lowest[filled].tolist()),
        highest=tuple(counts.highest[filled].tolist()),
        higher_is_positive=counts.higher_is_positive,
        float32=counts.float32,
        levels=counts.levels,
        detection_limit=counts.detection_limit,
        positive_class=counts.positive_class,
    )


def on_shared_bins(counts: Counts, prior: Prior) -> Counts:
    """The test set's own cases, with a threshold in each gap that the study's leave too."""
    if (study := prior.earlier) is None:
        return counts
    _check_alike(counts, study)
    if counts.fixed:
        _check_none_is_split(counts, study)
    else:
        counts = _refined(counts, study)
    _check_cases_differ(counts, study)
    return counts


def _refined(counts: Counts, study: Study) -> Counts:
    counts = without_shared_bins(counts)
    lowest, highest = np.r_[counts.lowest, study.lowest], np.r_[counts.highest, study.highest]
    order = lowest.argsort(kind="stable")
    below, above = np.maximum.accumulate(highest[order])[:-1], lowest[order][1:]
    is_gap = below < above
    shared = _rebinned(counts, cuts_between(below[is_gap], above[is_gap]))
    _check_joins_are_narrow(counts, shared, Prior(study=study))
    return shared


def without_shared_bins(counts: Counts) -> Counts:
    """Drop the bins that only a study's cases filled."""
    filled = ~np.isnan(counts.lowest)
    if counts.fixed or filled.all():
        return counts
    return _rebinned(counts, cuts_between(counts.highest[filled][:-1], counts.lowest[filled][1:]))


def earlier_cases(counts: Counts, prior: Prior) -> Counts:
    """The study's cases times its weight, in the bins of `on_shared_bins`. There may be none."""
    n_bins = len(counts.positives)
    positives, negatives = np.zeros((2, n_bins))
    lowest, highest = np.full((2, n_bins), np.nan)
    if (study := prior.earlier) is not None:
        bins = _bins_of(study.lowest, counts.cuts, counts.float32)
        positives += study.weight * np.bincount(bins, study.positives, n_bins)
        negatives += study.weight * np.bincount(bins, study.negatives, n_bins)
        np.fmin.at(lowest, bins, study.lowest)
        np.fmax.at(highest, bins, study.highest)
    bare = replace(counts, cells=None, finest=None)
    return replace(bare, positives=positives, negatives=negatives, lowest=lowest, highest=highest)


def with_earlier_cases(counts: Counts, prior: Prior) -> Counts:
    """What a model is fitted to: the test set, and any study's cases times its weight."""
    if prior.earlier is None:
        return counts
    earlier = earlier_cases(counts, prior)
    return replace(
        earlier,
        positives=counts.positives + earlier.positives,
        negatives=counts.negatives + earlier.negatives,
        lowest=np.fmin(counts.lowest, earlier.lowest),
        highest=np.fmax(counts.highest, earlier.highest),
    )


def _bins_of(scores: Array | tuple[float, ...], cuts: Array, float32: bool) -> Array:
    return np.searchsorted(as_float32(cuts) if float32 else cuts, scores, side="right")


def _rebinned(counts: Counts, cuts: Array) -> Counts:
    """The same cases between other cuts, none of which splits a bin."""
    n_bins = len(cuts) + 1
    # An empty bin has no score, and adds nothing to the bin that it is put in.
    bins = _bins_of(np.nan_to_num(counts.lowest), cuts, counts.float32)
    lowest, highest = np.full((2, n_bins), np.nan)
    np.fmin.at(lowest, bins, counts.lowest)
    np.fmax.at(highest, bins, counts.highest)
    cells = counts.cells
    if cells is not None:
        labels, old_bins = np.divmod(cells[0], len(bins))
        cells = np.array([labels * n_bins + bins[old_bins], cells[1]])
    return replace(
        counts,
        positives=np.bincount(bins, counts.positives, n_bins),
        negatives=np.bincount(bins, counts.negatives, n_bins),
        cuts=cuts,
        lowest=lowest,
        highest=highest,
        cells=cells,
    )


def _check_alike(counts: Counts, study: Study) -> None:
    differences = {
        "a score that runs the other way": counts.higher_is_positive != study.higher_is_positive,
        "a score with other levels": counts.levels != study.levels,
        "another detection limit": counts.detection_limit != study.detection_limit,
        "float32 scores in only one sample": counts.float32 != study.float32,
    }
    check_combination(EARLIER_STUDY, *(name for name, differs in differences.items() if differs))
    shared_positive(counts.positive_class, study.positive_class)


def _check_cases_differ(counts: Counts, study: Study) -> None:
    unweighted = Prior(study=replace(study, weight=1))
    own, earlier = counts.totals, earlier_cases(counts, unweighted).totals
    n_filled = np.count_nonzero(own.sum(axis=0))
    is_same = n_filled >= _LEAST_TELLING_BINS and np.array_equal(earlier, own)
    both = with_earlier_cases(counts, unweighted)
    has_one_score = both.lowest == both.highest
    own, earlier = own[:, has_one_score], earlier[:, has_one_score]
    if is_same or _recur(own, earlier) or _recur(earlier, own):
        raise InputError(
            "the earlier study must be of other cases; got the same ones in it and in the test "
            "set, which would then count twice"
        )


def _recur(cases: Array, others: Array) -> bool:
    """Whether too many untied cases have exactly one match in another sample, by class and bin.

    However common a score is, an independent sample has it exactly once under half the time.
    """
    is_untied = cases.sum(axis=0) == 1
    n_matched = np.count_nonzero(is_untied & (cases == others).all(axis=0))
    return bool(bdtrc(n_matched - 1, np.count_nonzero(is_untied), 0.5) < _FALSE_ALARM)


def _check_none_is_split(counts: Counts, study: Study) -> None:
    first = _bins_of(study.lowest, counts.cuts, counts.float32)
    last = _bins_of(study.highest, counts.cuts, counts.float32)
    if (first != last).any():
        threshold = counts.thresholds[first[first != last][0] + 1]
        raise InputError(
            f"the earlier study must have counts at each threshold; got {threshold:g}, which lies "
            "inside one of its bins. Count both samples on the same thresholds"
        )


def _check_joins_are_narrow(own: Counts, shared: Counts, prior: Prior) -> None:
    """A study's bin of several scores takes away the test set's thresholds that lie inside it."""
    bins = _bins_of(own.lowest, shared.cuts, own.float32)
    is_joined = np.bincount(bins, minlength=len(shared.positives)) > 1
    cases = with_earlier_cases(shared, prior).totals.sum(axis=0)
    widest = cases[is_joined].max(initial=0) / cases.sum()
    if widest > _WIDEST_JOIN:
        raise InputError(
            "the earlier study must have bins that line up with the test set's; got a stretch "
            f"with {widest:.0%} of the cases and no threshold in common. Count both samples on the "
            "same thresholds. For a study of one threshold, use "
            + spelled("Prior(tpr=..., fpr=..., at=threshold)")
        )
