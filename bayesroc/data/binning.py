"""Sorting cases into score bins."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import expit

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.cases import Cases
from bayesroc.data.columns import as_column, as_numbers
from bayesroc.data.ordering import CelledClass, SortedClass, ordered
from bayesroc.data.scale import as_float32, as_threshold, check_detectable, cuts_between
from bayesroc.errors import InputError

MAX_UNBINNED = 2000
_EVEN_QUANTILES = 128
_TAIL_QUANTILES = 40
_VERY_MANY = 4_000_000  # rows, at which the hull's corners are too close together to matter
# The quantiles of each class that outline the hull, and the most corners that are kept.
_FINE_HULL, _COARSE_HULL = (2**16, 1000), (2**13, 200)
ROUNDED_QUANTILES = np.linspace(0.01, 0.99, 25)  # each gets an edge at a round number near it
_ROUND_MULTIPLES = np.arange(1, 10.5, 0.5)  # of a power of ten
_ROUND_DECADES = 3  # those with most scores get an edge at every such multiple
_HUGE = 1e300  # rounding a larger score could overflow


class Bins(NamedTuple):
    """The leading fields of Counts."""

    positives: Array
    negatives: Array
    cuts: Array
    lowest: Array
    highest: Array


def as_cuts(
    thresholds: Any, higher_is_positive: bool, levels: tuple[str, ...], limit: float | None = None
) -> Array | None:
    """The user's thresholds as sorted, oriented, finite cuts. The infinities are always added."""
    if thresholds is None:
        return None
    values = as_column("thresholds", [thresholds] if np.isscalar(thresholds) else thresholds)
    # Another fit's thresholds, known by their infinities, are positions among the levels already.
    if levels and not np.isinf(pd.to_numeric(values, "coerce")).any():
        values = np.array([as_threshold("thresholds", value, levels) for value in values])
    values = as_numbers("thresholds", values)
    if np.isnan(values).any() or not np.isfinite(values).any():
        raise InputError(
            f"thresholds must hold a finite number and no NaN; got {values[:8].tolist()}"
        )
    cuts = values[np.isfinite(values)].astype(float)
    check_detectable("thresholds", float(cuts.min()), limit, higher_is_positive)
    return np.unique(cuts if higher_is_positive else -cuts)


def bin_cases(cases: Cases, cuts: Array | None, splits: Sequence[float] = ()) -> Bins:
    """Count the cases between the given cuts, or on a grid chosen for them.

    No bin of such a grid straddles one of the `splits`, which are oriented like the cuts.
    """

    def as_compared(values: Array) -> Array:
        return as_float32(values) if cases.score.dtype == np.float32 else values

    def one_class(rows: Array) -> SortedClass | CelledClass:
        weights = None if cases.weight is None else cases.weight[rows]
        return ordered(np.compress(rows, cases.score), weights)

    with ThreadPoolExecutor(2) as executor:
        positives, negatives = executor.map(one_class, (cases.positive, ~cases.positive))
    if cuts is not None:
        return _count(positives, negatives, as_compared(cuts))._replace(cuts=cuts)
    edges = _grid(positives.outline, negatives.outline, len(cases.score) > _VERY_MANY)
    edges = np.union1d(edges, as_compared(np.array(splits, dtype=float)))
    return without_empty_bins(_count(positives, negatives, edges))


def even_runs(positives: Array, negatives: Array, max_runs: int) -> Array:
    """Where at most `max_runs` runs of bins start. Runs are short in either class's tails."""
    if len(positives) <= max_runs:
        return np.arange(len(positives))

    def arcsine_rank(cases: Array) -> Array:
        mid_rank = (cases.cumsum() - cases / 2) / (cases.sum() or 1)
        return np.asarray(np.arcsin(np.sqrt(mid_rank.clip(0, 1))))

    angle = arcsine_rank(positives) + arcsine_rank(negatives)
    return np.flatnonzero(np.diff(np.floor(angle * max_runs / np.pi), prepend=-1))


def merged(bins: Bins, starts: Array) -> Bins:
    """Join runs of bins, none of them empty."""
    positives, negatives = (np.add.reduceat(cases, starts) for cases in bins[:2])
    highest = np.maximum.reduceat(bins.highest, starts)
    return Bins(positives, negatives, bins.cuts[starts[1:] - 1], bins.lowest[starts], highest)


def bin_of(scores: Array, bins: Bins) -> Array:
    """Each score's bin."""
    filled = np.flatnonzero(~np.isnan(bins.lowest))
    return np.asarray(filled[np.searchsorted(bins.lowest[filled], scores, side="right") - 1])


def without_empty_bins(bins: Bins) -> Bins:
    """Drop the empty bins, and put each cut in the gap between those that are left."""
    filled = ~np.isnan(bins.lowest)
    lowest, highest = bins.lowest[filled], bins.highest[filled]
    cuts = cuts_between(highest[:-1], lowest[1:])
    return Bins(bins.positives[filled], bins.negatives[filled], cuts, lowest, highest)


def _count(
    positives: SortedClass | CelledClass, negatives: SortedClass | CelledClass, edges: Array
) -> Bins:
    positive_weight, positive_lowest, positive_highest = positives.bin(edges)
    negative_weight, negative_lowest, negative_highest = negatives.bin(edges)
    lowest = np.fmin(positive_lowest, negative_lowest)
    highest = np.fmax(positive_highest, negative_highest)
    return Bins(positive_weight, negative_weight, edges, lowest, highest)


def _grid(positives: SortedClass, negatives: SortedClass, very_many: bool) -> Array:
    """An edge at every distinct score; past MAX_UNBINNED, at quantiles and hull corners."""
    positive_scores = positives.distinct(MAX_UNBINNED)
    negative_scores = negatives.distinct(MAX_UNBINNED)
    if positive_scores is not None and negative_scores is not None:
        distinct = np.union1d(positive_scores, negative_scores)
        if len(distinct) <= MAX_UNBINNED:
            return distinct
    edges = [_hull_corners(positives, negatives, very_many)]
    for scores in (positives, negatives):
        reach = np.log(max(scores.total, _EVEN_QUANTILES))
        tails = expit(np.linspace(-reach, reach, _TAIL_QUANTILES))
        shares = np.r_[np.linspace(0, 1, _EVEN_QUANTILES + 1), tails]
        values, hits = np.unique(scores.quantiles(shares), return_counts=True)
        # A score that several quantiles share is a heavy tie, and gets a bin to itself.
        edges += [values, np.nextafter(values[hits > 1], np.inf)]
        edges.append(round_numbers(scores.quantiles(ROUNDED_QUANTILES)))
    return np.unique(np.concatenate(edges))


def round_numbers(scores: Array) -> Array:
    """Edges at nearby round numbers, which are the thresholds that people ask about."""
    scores = scores[(np.abs(scores) > TINY) & (np.abs(scores) < _HUGE)]
    decades = np.sign(scores) * 10 ** np.floor(np.log10(np.abs(scores)))
    values, hits = np.unique(decades, return_counts=True)
    fullest = values[np.argsort(-hits, kind="stable")[:_ROUND_DECADES]]
    multiples = np.outer(fullest, _ROUND_MULTIPLES).ravel()
    return np.array([0.0, *(float(f"{score:.2g}") for score in np.r_[scores, multiples])])


def _hull_corners(positives: SortedClass, negatives: SortedClass, very_many: bool) -> Array:
    """Corners of the ROC curve's concave hull: with them, binning can't hide the best threshold."""
    n_quantiles, max_corners = _COARSE_HULL if very_many else _FINE_HULL
    shares = (np.arange(n_quantiles) + 0.5) / n_quantiles

    def thinned(one_class: SortedClass) -> Array:
        is_small = len(one_class.scores) <= n_quantiles
        return one_class.scores if is_small else one_class.quantiles(shares)

    edges = np.union1d(thinned(positives), np.nextafter(thinned(negatives), np.inf))
    fine = _count(positives, negatives, edges)
    filled = ~np.isnan(fine.lowest)
    cases = np.maximum(fine.positives + fine.negatives, np.finfo(float).tiny)[filled]
    starts = isotonic_regression(fine.positives[filled] / cases, weights=cases).blocks[:-1]
    # Heavy weights can make nearly every score a corner.
    corners: Array = fine.lowest[filled][starts[:: 1 + len(starts) // max_corners]]
    return corners
