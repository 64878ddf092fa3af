"""Counting labelled cases together with a pool of scores that have no label."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, kolmogorov

from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.binning import (
    MAX_UNBINNED,
    ROUNDED_QUANTILES,
    Bins,
    bin_cases,
    bin_of,
    round_numbers,
    without_empty_bins,
)
from bayesroc.data.cases import UNLABELLED, Cases, read_cases
from bayesroc.data.columns import as_column, level_positions, list_values
from bayesroc.data.grades import judged_sampling
from bayesroc.data.groups import group_columns, group_names, most_bins, ordered_like
from bayesroc.data.ordering import CelledClass, SortedClass, ordered
from bayesroc.data.sampling.partial import PartlyLabelled
from bayesroc.data.scale import Scale, as_float32
from bayesroc.errors import InputError

# Each step flags 4% fewer of the highest scores, so that a cap on the share flagged can be filled.
_SHARES = expit(np.r_[np.arange(-16, -7, 0.5), np.arange(-7, 7, 0.04), np.arange(7, 16, 0.5)])
_MAX_CHECKED_EDGES = 256  # beside a noisy label, no single true one can place a threshold
_BINS_FOR_ALL_SHARES = 800  # where groups allow fewer bins, the shares are thinned in proportion
# Labelling within a bin is refused as uneven if the Kolmogorov-Smirnov test finds it so, at this
# level over all the cuts, and if it misplaces this share of all the cases.
_SIGNIFICANCE, _MIN_MISPLACED = 0.001, 0.01


def read_pool(
    name: str,
    scores: Any,
    like: Cases | Scale,
    groups: Any = None,
    nan_policy: str = "raise",
    clusters: Any = None,
) -> Cases:
    """Check unlabelled scores, which may be none, and orient them `like` the labelled ones."""
    rows, higher = len(as_column(name, scores)), like.higher_is_positive
    if not rows:
        return Cases(
            np.zeros(0, dtype=bool), np.zeros(0), higher, 0, detection_limit=like.detection_limit
        )
    if like.levels:
        scores = level_positions(name, scores, like.levels)
    if groups is not None:
        groups = ordered_like(group_columns("groups", groups), getattr(like, "group_name", ""))
    (pool,) = read_cases(
        UNLABELLED,
        {name: (scores, higher)},
        pos_label=None,
        nan_policy=nan_policy,
        batch=True,
        detection_limit=like.detection_limit,
        groups=groups,
        clusters=clusters,
    )
    if pool.levels:
        raise InputError(f"{name} must hold numbers, as the labelled scores do; got categories")
    return replace(pool, levels=like.levels)


def pool_tables(
    cases: Cases, pool: Cases, cuts: Array | None, splits: Sequence[float], batch: bool
) -> tuple[Bins, tuple[str, ...], PartlyLabelled]:
    """The bins, the groups, and the cases in them. With no `cuts`, the bins follow both sets."""
    if (cases.cluster is None) != (pool.cluster is None):
        raise InputError(
            "with unlabelled, clusters and unlabelled_clusters must come together; got one"
        )
    float32 = pool.score.dtype == np.float32
    names, codes = _groups(cases, pool, batch)
    scores = ordered(pool.score.copy(), pool.weight)

    def between(edges: Array) -> tuple[Bins, Array]:
        labelled = bin_cases(cases, edges)
        unlabelled, lowest, highest = scores.bin(as_float32(edges) if float32 else edges)
        lowest, highest = np.fmin(labelled.lowest, lowest), np.fmax(labelled.highest, highest)
        return labelled._replace(lowest=lowest, highest=highest), unlabelled

    edges = _edges(cases, scores, len(names))
    bins, unlabelled = between(np.union1d(edges, splits if cuts is None else cuts))
    if cuts is None:
        bins, unlabelled = without_empty_bins(bins), unlabelled[~np.isnan(bins.lowest)]
    else:
        _check_even(bins, unlabelled, cuts, cases.higher_is_positive)
        bins, unlabelled = between(cuts)
    if cases.noisy is not None or cases.cluster is not None:
        return bins, names, judged_sampling(cases, pool, bins, codes, len(names))
    shape = max(len(names), 1), len(unlabelled)
    flat_index = (cases.positive * shape[0] + codes[0]) * shape[1] + bin_of(cases.score, bins)
    flat_table = np.bincount(flat_index, cases.weight, 2 * np.prod(shape))
    table = flat_table.reshape(2, *shape).astype(float)
    if names:
        pool_index = codes[1] * shape[1] + bin_of(pool.score, bins)
        unlabelled = np.bincount(pool_index, pool.weight, np.prod(shape)).astype(float)
    return bins, names, PartlyLabelled(labelled=table, unlabelled=unlabelled.reshape(shape))


def _groups(cases: Cases, pool: Cases, batch: bool) -> tuple[tuple[str, ...], list[Any]]:
    """The groups' names, and each case's place among them."""
    if (cases.group is None) != (pool.group is None):
        raise InputError(
            "with unlabelled, groups and unlabelled_groups must come together; got one"
        )
    if cases.group is None:
        return (), [0, 0]
    case_codes, case_labels = pd.factorize(cases.group, sort=True)
    pool_codes, pool_labels = pd.factorize(pool.group, sort=True)
    case_names, pool_names = [*map(name_of, case_labels)], [*map(name_of, pool_labels)]
    if set(case_names).isdisjoint(pool_names) and not batch:
        raise InputError(
            "unlabelled_groups must name the same groups as groups; got "
            f"{list_values(pool_names)} and {list_values(case_names)}"
        )
    if set(case_names) <= set(pool_names):
        names = group_names(pool_names, batch)
    else:
        names = group_names([*dict.fromkeys(case_names + pool_names)], batch)
    case_places = np.array([names.index(name) for name in case_names])
    pool_places = np.array([names.index(name) for name in pool_names])
    return names, [case_places[case_codes], pool_places[pool_codes]]


def _edges(cases: Cases, pool: SortedClass | CelledClass, groups: int) -> Array:
    """Midway between labelled scores, and at quantiles of the pool."""
    outline, most = pool.outline, most_bins(groups)
    pool_edges = outline.distinct(min(len(_SHARES), most))
    if pool_edges is None:
        shares = _SHARES[:: 1 + _BINS_FOR_ALL_SHARES // most]
        quantiles, hits = np.unique(outline.quantiles(shares), return_counts=True)
        # A score that several quantiles share is a heavy tie, and gets a bin to itself.
        ties = np.nextafter(quantiles[hits > 1], np.inf)
        pool_edges = np.r_[quantiles, ties, round_numbers(outline.quantiles(ROUNDED_QUANTILES))]
    if not len(cases.score):
        return np.unique(pool_edges)
    bins = bin_cases(cases, None)
    most = min(most, MAX_UNBINNED if cases.noisy is None else _MAX_CHECKED_EDGES)
    step = 1 + len(bins.cuts) // most
    # So that labels which stop at an old threshold stop at an edge too.
    ends = [bins.lowest[0], np.nextafter(bins.highest[-1], np.inf)]
    return np.unique(np.r_[pool_edges, bins.cuts[::step], ends])


def _check_even(fine: Bins, unlabelled: Array, cuts: Array, higher_is_positive: bool) -> None:
    """A bin's labels can speak for its unlabelled cases only if they are spread alike."""
    cases = np.array([fine.positives + fine.negatives, unlabelled])
    by_bin = np.split(cases, np.searchsorted(fine.cuts, cuts) + 1, axis=1)
    for index, within in enumerate(by_bin):
        totals = within.sum(axis=1)
        if totals.all():
            labelled_cdf, unlabelled_cdf = within.cumsum(axis=1) / totals[:, None]
            distance = np.abs(labelled_cdf - unlabelled_cdf).max()
            p_value = kolmogorov(distance / np.sqrt((1 / totals).sum()))
            misplaced = distance * totals[1]
            if p_value < _SIGNIFICANCE / len(cuts) and misplaced > _MIN_MISPLACED * cases.sum():
                edges = np.r_[-np.inf, cuts, np.inf][index : index + 2]
                low, high = np.sort(edges if higher_is_positive else -edges)
                raise InputError(
                    "with unlabelled, thresholds must be close enough that labelling is even "
                    f"between them; it is not from {low:g} to {high:g}. Add thresholds there, or "
                    "leave them all out"
                )
