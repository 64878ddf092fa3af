"""Summing checked rows by bin, into the fields of `Counts`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesroc._types import Array
from bayesroc.data.amounts import amount_sums
from bayesroc.data.binning import Bins, bin_cases, bin_of, even_runs, merged
from bayesroc.data.cases import Cases
from bayesroc.data.groups import group_names, most_bins
from bayesroc.data.labels import doubtful_clusters
from bayesroc.data.pool import pool_tables
from bayesroc.data.sampling.censored import Losses
from bayesroc.data.sampling.units import design_of, sources_of

MAX_ROWS_KEPT = 50_000
_MAX_NOISY_BINS = 500  # labels that nobody checked can't place a threshold more finely
_SAME_AS_CASES = (
    "higher_is_positive",
    "omitted",
    "positive_class",
    "negative_classes",
    "levels",
    "noisy_levels",
    "score_name",
    "group_name",
    "detection_limit",
)


def labelled_fields(
    cases: Cases,
    cuts: Array | None,
    splits: Sequence[float],
    batch: bool,
    paired: bool,
    losses: Losses | None,
) -> dict[str, Any]:
    known = losses.known(cases) if losses else cases
    bins = _bins(known, cuts, splits)
    how: dict[str, Any]
    if losses:
        how = {"sampling": losses.design(cases, bins)}
    elif paired or sources_of(cases):
        how = {"sampling": design_of(cases, bins)}
    else:
        how = {"cells": _cells(cases, bins)}
    return bins._asdict() | _traits(known, cuts) | how | further_sums(known, bins, batch=batch)


def partly_labelled_fields(
    cases: Cases, pool: Cases, cuts: Array | None, splits: Sequence[float], batch: bool
) -> dict[str, Any]:
    if pool.score.dtype != cases.score.dtype:
        cases = replace(cases, score=cases.score.astype(float))
        pool = replace(pool, score=pool.score.astype(float))
    bins, names, sampling = pool_tables(cases, pool, cuts, splits, batch)
    table = sampling.completed
    negatives, positives = table.sum(axis=1)
    fields = {"groups": names, "by_group": table} if names else {"cells": _cells(cases, bins)}
    traits = _traits(replace(cases, omitted=cases.omitted + pool.omitted), cuts)
    completed = bins._replace(positives=positives, negatives=negatives)
    return completed._asdict() | traits | fields | {"sampling": sampling}


def _bins(cases: Cases, cuts: Array | None, splits: Sequence[float]) -> Bins:
    bins = bin_cases(cases, cuts, splits)
    if cuts is not None or (cases.group is None and cases.noisy is None):
        return bins
    most = most_bins(1 if cases.group is None else len(pd.unique(cases.group)))
    if cases.noisy is not None:
        most = min(most, _MAX_NOISY_BINS)
    asked = np.searchsorted(bins.lowest, splits)
    starts = np.union1d(even_runs(bins.positives, bins.negatives, most), asked)
    return merged(bins, starts[starts < len(bins.lowest)])


def further_sums(cases: Cases, bins: Bins, batch: bool, squares: Any = None) -> dict[str, Any]:
    """The fields of `Counts` on groups and amounts, if the cases have them."""
    if cases.group is None and cases.amount is None:
        return {}
    codes, labels = (0, [0]) if cases.group is None else pd.factorize(cases.group, sort=True)
    index, shape = bin_of(cases.score, bins), (len(labels), len(bins.positives))
    fields: dict[str, Any] = {}
    if cases.group is not None:
        fields["groups"] = group_names(list(labels), batch)
        flat_index = (cases.positive * shape[0] + codes) * shape[1] + index
        table = np.bincount(flat_index, cases.weight, 2 * np.prod(shape)).astype(float)
        fields["by_group"] = table.reshape(2, *shape)
    if cases.amount is not None:
        fields |= amount_sums(cases, index, codes, shape, squares)
    return fields


def _traits(cases: Cases, cuts: Array | None) -> dict[str, Any]:
    return {name: getattr(cases, name) for name in _SAME_AS_CASES} | {
        "fixed": cuts is not None,
        "float32": cases.score.dtype == np.float32,
        "findings": (*cases.findings, *doubtful_clusters(cases.cluster)),
    }


def _cells(cases: Cases, bins: Bins) -> Array | None:
    repeats = 1 if cases.weight is None else cases.weight
    if (bins.positives + bins.negatives).sum() > MAX_ROWS_KEPT or np.any(repeats % 1):
        return None
    cells = np.repeat(_cell_of(cases, bins), np.asarray(repeats, int))
    # With weights, cases are numbered as if each row had been written out that many times.
    if cases.kept is None or cases.weight is not None:
        return np.array([cells, np.arange(len(cells))])
    return np.array([cells, np.flatnonzero(cases.kept)])


def _cell_of(cases: Cases, bins: Bins) -> Array:
    codes, names = (0, [0]) if cases.group is None else pd.factorize(cases.group, sort=True)
    index = (cases.positive * len(names) + codes) * len(bins.positives)
    return np.asarray(index + bin_of(cases.score, bins))
