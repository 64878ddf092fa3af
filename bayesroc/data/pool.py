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
    Bins,
    bin_cases,
    bin_of,
    round_numbers,
    without_empty_bins,
)
from bayesroc.data.cases import UNLABELLED, Cases, read_cases
from bayesroc.data.columns import as_column, level_positions, list_values
from bayesroc.data.groups import group_columns, group_names, most_bins, ordered_like
from bayesroc.data.ordering import CelledClass, SortedClass, ordered
from bayesroc.data.scale import Scale, as_float32
from bayesroc.errors import InputError

# Each step flags 4% fewer of the highest scores, so that a cap on the share flagged can be filled.
_LEVELS = expit(np.r_[np.arange(-16, -7, 0.5), np.arange(-7, 7, 0.04), np.arange(7, 16, 0.5)])


def read_pool(
    name: str, scores: Any, like: Cases | Scale, groups: Any = None, nan_policy: str = "raise"
) -> Cases:
    """Check unlabelled scores, which may be none, and orient them `like` the labelled ones."""
    rows, higher = len(as_column(name, scores)), like.higher_is_positive
    if not rows:
        return Cases(
            np.zeros(0, dtype=bool), np.zeros(0), higher, 0, detection_limit=like.detection_limit
        )
    like_groups = getattr(like, "group_name", "")
    (pool,) = read_cases(
        UNLABELLED,
        {name: (level_positions(name, scores, like.levels) if like.levels else scores, higher)},
        pos_label=None,
        nan_policy=nan_policy,
        batch=True,
        detection_limit=like.detection_limit,
        groups=None
        if groups is None
        else ordered_like(group_columns("groups", groups), like_groups),
    )
    if pool.levels:
        raise InputError(f"{name} must hold numbers, as the labelled scores do; got categories")
    return replace(pool, levels=like.levels)


def pool_tables(
    cases: Cases, pool: Cases, cuts: Array | None, splits: Sequence[float], batch: bool
) -> tuple[Bins, tuple[str, ...], Array, Array]:
    """The bins, the groups, the labelled cases by class, and the unlabelled ones.

    The last two run over (groups or else 1, bins). With no `cuts`, the bins follow both.
    """
    float32 = pool.score.dtype == np.float32
    names, codes = _groups(cases, pool, batch)
    scores = ordered(pool.score.copy(), pool.weight)

    def between(edges: Array) -> tuple[Bins, Array]:
        own = bin_cases(cases, edges)
        unlabelled, lowest, highest = scores.bin(as_float32(edges) if float32 else edges)
        lowest, highest = np.fmin(own.lowest, lowest), np.fmax(own.highest, highest)
        return own._replace(lowest=lowest, highest=highest), unlabelled

    edges = _edges(cases, scores, len(names))
    bins, unlabelled = between(np.union1d(edges, splits if cuts is None else cuts))
    if cuts is None:
        bins, unlabelled = without_empty_bins(bins), unlabelled[~np.isnan(bins.lowest)]
    else:
        _check_even(bins, unlabelled, cuts, cases.higher_is_positive)
        bins, unlabelled = between(cuts)
    shape = max(len(names), 1), len(unlabelled)
    cell = (cases.positive * shape[0] + codes[0]) * shape[1] + bin_of(cases.score, bins)
    table = np.bincount(cell, cases.weight, 2 * np.prod(shape)).reshape(2, *shape) * 1.0
    if names:
        place = codes[1] * shape[1] + bin_of(pool.score, bins)
        unlabelled = np.bincount(place, pool.weight, np.prod(shape)) * 1.0
    return bins, names, table, unlabelled.reshape(shape)


def _groups(cases: Cases, pool: Cases, batch: bool) -> tuple[tuple[str, ...], list[Any]]:
    """The groups' names, and each case's place among them."""
    if (cases.group is None) != (pool.group is None):
        raise InputError(
            "with unlabelled, groups and unlabelled_groups must come together; got one"
        )
    if cases.group is None:
        return (), [0, 0]
    found = [pd.factorize(own.group, sort=True) for own in (cases, pool)]
    own, others = ([*map(name_of, labels)] for _, labels in found)
    if not {*own} & {*others} and not batch:
        raise InputError(
            "unlabelled_groups must name the same groups as groups; got "
            f"{list_values(others)} and {list_values(own)}"
        )
    names = group_names(others if {*own} <= {*others} else [*dict.fromkeys(own + others)], batch)
    pairs = zip((own, others), found, strict=True)
    return names, [np.array([*map(names.index, labels)])[codes] for labels, (codes, _) in pairs]


def _edges(cases: Cases, pool: SortedClass | CelledClass, groups: int) -> Array:
    """Midway between labelled scores, and at quantiles of the pool."""
    outline, most = pool.outline, most_bins(groups)
    if (own := outline.distinct(min(len(_LEVELS), most))) is None:
        own, hits = np.unique(outline.quantiles(_LEVELS[:: 1 + 800 // most]), return_counts=True)
        # A score that several quantiles share is a heavy tie, and gets a bin to itself.
        ties = np.nextafter(own[hits > 1], np.inf)
        own = np.r_[own, ties, round_numbers(outline.quantiles(np.linspace(0.01, 0.99, 25)))]
    if not len(cases.score):
        return np.unique(own)
    bins = bin_cases(cases, None)
    step = 1 + len(bins.cuts) // min(most, MAX_UNBINNED)
    # So that labels which stop at an old threshold stop at an edge too.
    ends = [bins.lowest[0], np.nextafter(bins.highest[-1], np.inf)]
    return np.unique(np.r_[own, bins.cuts[::step], ends])


def _check_even(fine: Bins, unlabelled: Array, cuts: Array, higher_is_positive: bool) -> None:
    """A bin's labels can speak for its unlabelled cases only if they are spread alike."""
    cases = np.array([fine.positives + fine.negatives, unlabelled])
    for index, own in enumerate(np.split(cases, np.searchsorted(fine.cuts, cuts) + 1, axis=1)):
        if (totals := own.sum(axis=1)).all():
            apart = np.abs(np.subtract(*own.cumsum(axis=1) / totals[:, None])).max()
            chance = kolmogorov(apart / np.sqrt((1 / totals).sum()))
            if chance < 0.001 / len(cuts) and apart * totals[1] > 0.01 * cases.sum():
                edges = np.r_[-np.inf, cuts, np.inf][index : index + 2]
                low, high = np.sort(edges if higher_is_positive else -edges)
                raise InputError(
                    "with unlabelled, thresholds must be close enough that labelling is even "
                    f"between them; it is not from {low:g} to {high:g}. Add thresholds there, or "
                    "leave them all out"
                )
