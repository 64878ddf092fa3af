"""From rows to a `Design`: their independent units, and what each adds to each class and bin."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesroc._types import Array
from bayesroc.data.binning import Bins, bin_of
from bayesroc.data.cases import Cases
from bayesroc.data.groups import rows_by_group
from bayesroc.data.sampling.design import Design
from bayesroc.errors import InputError

MAX_UNITS = 4000
MIN_CLUSTERS = 3
_NO_VARIANCE = 1e-9  # relative: anything less is rounding error


def units_of(cases: Cases) -> Array:
    """Each row's independently sampled unit."""
    n_rows = len(cases.score)
    unit = np.arange(n_rows) if cases.cluster is None else pd.factorize(cases.cluster, sort=True)[0]
    if cases.cluster is not None and unit.max() + 1 < MIN_CLUSTERS:
        raise InputError(f"clusters must number {MIN_CLUSTERS} or more; got {unit.max() + 1}")
    if unit.max() >= MAX_UNITS:
        # Random bundles of independent units are independent units, with the same variance.
        unit = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % MAX_UNITS
    return np.asarray(unit)


def sources_of(cases: Cases) -> tuple[str, ...]:
    sources = []
    if cases.cluster is not None:
        sources.append("clusters")
    if cases.by_design:
        sources.append("design_weight")
    return tuple(sources)


def design_of(cases: Cases, bins: Bins) -> Design:
    sources = sources_of(cases)
    n_rows, width = len(cases.score), len(bins.positives)
    unit = units_of(cases)
    weight = np.ones(n_rows) if cases.weight is None else cases.weight
    column = cases.positive * width + bin_of(cases.score, bins)
    shape = unit.max() + 1, width

    def design(rows: Any) -> Design:
        amount = None if cases.amount is None else cases.amount[rows] * cases.positive[rows]
        return _design(sources, shape, unit[rows], column[rows], weight[rows], amount)

    members = {} if cases.group is None else rows_by_group(cases.group)
    return replace(design(slice(None)), groups=tuple(map(design, members.values())))


def _design(
    sources: tuple[str, ...],
    shape: tuple[int, int],
    unit: Array,
    column: Array,
    weight: Array,
    amount: Array | None,
) -> Design:
    units, width = shape
    by_design = "design_weight" in sources
    matrix = sparse.csr_array((weight, (unit, column)), shape=(units, 2 * width))
    if amount is not None:
        amounts = sparse.csr_array((weight * amount, (unit, column % width)), shape=shape)
        amounts.eliminate_zeros()
        matrix = sparse.hstack([matrix, amounts], format="csr")
    squares = np.bincount(column, weight**2, 2 * width).reshape(2, width)
    effects = np.ones(2)
    if sources:
        for label in (0, 1):
            part = matrix[np.unique(unit), label * width : (label + 1) * width].toarray()
            if part.any():
                weighting_effect = squares[label].sum() / part.sum()
            else:  # a class that a group lacks would weigh about as the other does
                weighting_effect = weight @ weight / weight.sum()
            effects[label] = max(design_effect(part), weighting_effect if by_design else 1.0)
    repeats = weight > 0 if by_design else weight
    seen = np.bincount(column, repeats, 2 * width).reshape(2, width).astype(float)
    return Design(sources, matrix, squares, effects, seen)


def design_effect(units: Array) -> float:
    """How much weight carries the information of one independent case: (units, bins) to a number.

    It is the variance of the class's rate between units over the binomial one, along the curve.
    """
    totals, masses = units.sum(axis=1), units.sum(axis=0)
    total = totals.sum()
    if not total:
        return 0.0
    rate = masses.cumsum() / total
    binomial = total * masses @ (rate * (1 - rate))
    if np.count_nonzero(totals) < 2 or binomial < _NO_VARIANCE * total**2:
        return float(totals @ totals / total)  # nothing varies, so assume the worst
    between = ((units.cumsum(axis=1) - np.outer(totals, rate)) ** 2).sum(axis=0)
    return float(masses @ between / binomial)
