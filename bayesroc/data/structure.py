"""Counts of test sets that are not one random sample: groups, clusters and design weights."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesroc._types import Array
from bayesroc.data.binning import Bins, bin_of
from bayesroc.data.cases import Cases
from bayesroc.errors import InputError

MAX_GROUPS = 200
MAX_GROUPED_BINS = 128
MAX_UNITS = 4000
MIN_CLUSTERS = 3


def group_names(labels: list[Any], batch: bool = False) -> tuple[str, ...]:
    """The groups' names. A batch, to be added to others, may have a single group."""
    names = tuple(map(str, labels))
    if not (1 if batch else 2) <= len(names) <= MAX_GROUPS:
        hint = " For many small groups, use clusters" * (len(names) > MAX_GROUPS)
        raise InputError(f"groups must number from 2 to {MAX_GROUPS}; got {len(names):,}.{hint}")
    if len(set(names)) < len(names):
        raise InputError(f"groups must have names that differ as text; got {labels[:12]}")
    return names


def group_counts(cases: Cases, bins: Bins, batch: bool = False) -> dict[str, Any]:
    """Each class's counts by group and bin."""
    if cases.group is None:
        return {}
    codes, labels = pd.factorize(cases.group, sort=True)
    names, width = group_names(labels.tolist(), batch), len(bins.positives)
    cell = (cases.positive * len(names) + codes) * width + bin_of(cases.score, bins)
    table = np.bincount(cell, cases.weight, 2 * len(names) * width).astype(float)
    negatives, positives = table.reshape(2, len(names), width)
    return {"groups": names, "group_positives": positives, "group_negatives": negatives}


def sampling_units(cases: Cases, bins: Bins, paired: bool = False) -> dict[str, Any]:
    """What each independently sampled unit adds to each class and bin, as a sparse matrix.

    A unit is a cluster, or else a row. `paired` asks for units even if the rows are plain ones.
    """
    if cases.cluster is None and not cases.by_design and not paired:
        return {}
    rows = len(cases.score)
    unit = np.arange(rows) if cases.cluster is None else pd.factorize(cases.cluster, sort=True)[0]
    if cases.cluster is not None and unit.max() + 1 < MIN_CLUSTERS:
        raise InputError(f"clusters must number {MIN_CLUSTERS} or more; got {unit.max() + 1}")
    if unit.max() >= MAX_UNITS:
        # Random bundles of independent units are independent units, with the same variance.
        unit = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % MAX_UNITS
    weight = np.ones(rows) if cases.weight is None else cases.weight
    width = len(bins.positives)
    cell = cases.positive * width + bin_of(cases.score, bins)
    matrix = sparse.csr_array((weight, (unit, cell)), shape=(unit.max() + 1, 2 * width))
    effects = np.ones(2)
    for label in (0, 1) if cases.cluster is not None or cases.by_design else ():
        own = weight[cases.positive == label]
        floor = (own @ own) / own.sum() if cases.by_design and own.size else 1.0
        part = matrix[:, label * width : (label + 1) * width].toarray()
        effects[label] = max(_design_effect(part), floor)
    entries = matrix.tocoo()
    return {
        "unit_rows": entries.row.astype(np.int64),
        "unit_cells": entries.col.astype(np.int64),
        "unit_weights": entries.data,
        "design_effects": effects,
    }


def _design_effect(units: Array) -> float:
    """How much weight carries the information of one independent case: (units, bins) to a number.

    It is the variance of the class's rate between units over the binomial one, along the curve.
    """
    totals, masses = units.sum(axis=1), units.sum(axis=0)
    if not (total := totals.sum()):
        return 1.0
    rate = masses.cumsum() / total
    binomial = total * masses @ (rate * (1 - rate))
    if np.count_nonzero(totals) < 2 or binomial < 1e-9 * total**2:
        return float(totals @ totals / total)  # nothing varies, so assume the worst
    between = ((units.cumsum(axis=1) - np.outer(totals, rate)) ** 2).sum(axis=0)
    return float(masses @ between / binomial)
