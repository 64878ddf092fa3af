"""Sorting cases into score bins."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import expit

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
    if levels and not np.isinf(pd.to_numeric(values, "coerce")).any():  # else another fit's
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

    with ThreadPoolExecutor(2) as pool:
        positives, negatives = pool.map(one_class, (cases.positive, ~cases.positive))
    if cuts is not None:
        return _count(positives, negatives, as_compared(cuts))._replace(cuts=cuts)
    edges = _grid(positives.outline, negatives.outline, len(cases.score) > _VERY_MANY)
    edges = np.union1d(edges, as_compared(np.array(splits, dtype=float)))
    return without_empty_bins(_count(positives, negatives, edges))


def even_runs(positives: Array, negatives: Array, cells: int) -> Array:
    """Where at most `cells` runs of bins start. Runs are short in the tails of either class."""
    if len(positives) <= cells:
        return np.arange(len(positives))
    angle = sum(
        np.arcsin(np.sqrt(((cases.cumsum() - cases / 2) / (cases.sum() or 1)).clip(0, 1)))
        for cases in (positives, negatives)
    )
    return np.flatnonzero(np.diff(np.floor(angle * cells / np.pi), prepend=-1))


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
    one, other = positives.bin(edges), negatives.bin(edges)
    return Bins(one[0], other[0], edges, np.fmin(one[1], other[1]), np.fmax(one[2], other[2]))


def _grid(positives: SortedClass, negatives: SortedClass, very_many: bool) -> Array:
    """An edge at every distinct score; past MAX_UNBINNED, at quantiles and hull corners."""
    one, other = positives.distinct(MAX_UNBINNED), negatives.distinct(MAX_UNBINNED)
    if one is not None and other is not None:
        levels = np.union1d(one, other)
        if len(levels) <= MAX_UNBINNED:
            return levels
    edges = [_hull_corners(positives, negatives, very_many)]
    for scores in (positives, negatives):
        reach = np.log(max(scores.total, _EVEN_QUANTILES))
        tails = expit(np.linspace(-reach, reach, _TAIL_QUANTILES))
        levels = np.r_[np.linspace(0, 1, _EVEN_QUANTILES + 1), tails]
        values, hits = np.unique(scores.quantiles(levels), return_counts=True)
        # A score that several quantiles share is a heavy tie, and gets a bin to itself.
        edges += [values, np.nextafter(values[hits > 1], np.inf)]
        edges.append(round_numbers(scores.quantiles(np.linspace(0.01, 0.99, 25))))
    return np.unique(np.concatenate(edges))


def round_numbers(scores: Array) -> Array:
    """Edges at nearby round numbers, which are the thresholds that people ask about."""
    scores = scores[(np.abs(scores) > 1e-300) & (np.abs(scores) < 1e300)]
    # Every number from 1.0, 1.5 ... 9.5 in the decades that the scores fill best.
    decades = np.sign(scores) * 10 ** np.floor(np.log10(np.abs(scores)))
    values, hits = np.unique(decades, return_counts=True)
    halves = np.outer(values[np.argsort(-hits, kind="stable")[:3]], np.arange(1, 10.5, 0.5)).ravel()
    return np.array([0.0, *(float(f"{score:.2g}") for score in np.r_[scores, halves])])


def _hull_corners(positives: SortedClass, negatives: SortedClass, very_many: bool) -> Array:
    """Corners of the ROC curve's concave hull: with them, binning can't hide the best threshold."""
    quantiles, most = (2**13, 200) if very_many else (2**16, 1000)
    levels = (np.arange(quantiles) + 0.5) / quantiles
    positive, negative = (
        own.scores if len(own.scores) <= quantiles else own.quantiles(levels)
        for own in (positives, negatives)
    )
    edges = np.union1d(positive, np.nextafter(negative, np.inf))
    fine = _count(positives, negatives, edges)
    filled = ~np.isnan(fine.lowest)
    cases = np.maximum(fine.positives + fine.negatives, np.finfo(float).tiny)[filled]
    starts = isotonic_regression(fine.positives[filled] / cases, weights=cases).blocks[:-1]
    # Heavy weights can make nearly every score a corner.
    corners: Array = fine.lowest[filled][starts[:: 1 + len(starts) // most]]
    return corners
