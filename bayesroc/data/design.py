"""Test sets whose rows are not the independent units: clusters, design weights, paired scores."""

import io
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.binning import Bins, bin_of
from bayesroc.data.cases import Cases
from bayesroc.data.censoring import Censoring
from bayesroc.data.groups import rows_by_group
from bayesroc.errors import InputError

MAX_UNITS = 4000
MIN_CLUSTERS = 3
_DENSE_SHARE = 0.05  # a matrix with more of its entries filled is multiplied as a dense one
_NO_VARIANCE = 1e-9  # relative: anything less is rounding error


@dataclass(frozen=True, eq=False)
class Design:
    """What each independently sampled unit, a cluster or else a row, adds to each class and bin.

    Attributes
    ----------
    sources
        The options that call for it: any of "clusters", "design_weight" and "censoring".
        If there is none, the rows are plain ones that several scores share.
    matrix
        Sparse, with a row for each unit and a column for each bin of the negatives' weight, then
        of the positives', and then of the positives' amounts, if there are any.
    squares
        The rows' squared weights, summed by class and bin: shape (2, bins).
    effects
        For the negatives and the positives, the weight that is worth one independent case.
    cases
        Like `squares`, the cases seen, whatever their design weights.
    censoring
        If the weights make up for censored cases, how they depend on the units' own.
    """

    sources: tuple[str, ...]
    matrix: Any
    squares: Array
    effects: Array
    cases: Array
    censoring: Censoring | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The matrix is packed, as it has up to an entry a row. Caches stay behind."""
        packed = io.BytesIO()
        sparse.save_npz(packed, self.matrix)
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"matrix": packed.getvalue()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, matrix=sparse.load_npz(io.BytesIO(state["matrix"])))

    @property
    def weighted(self) -> bool:
        return bool({"design_weight", "censoring"} & {*self.sources})

    @cached_property
    def units(self) -> Array:
        """Those that have rows here. A group has them in only some."""
        weights = self.censoring.exits if self.censoring else self.matrix
        return np.flatnonzero(weights.sum(axis=1))

    @cached_property
    def _by_cell(self) -> Any:
        matrix = self.matrix[self.units].T.tocsr()
        return matrix.toarray() if matrix.nnz > _DENSE_SHARE * np.prod(matrix.shape) else matrix

    def summed(self, weights: Array) -> Array:
        """From draws of the weights of the `units` to shape (2 or 3, draws, bins)."""
        masses = self._by_cell @ weights
        if self.censoring:
            censoring = self.censoring._replace(exits=self.censoring.exits[self.units])
            means = masses.mean(axis=1, keepdims=True)
            masses *= censoring.factors(weights)
            # The factors are meant to spread the draws, not to move them.
            masses *= means / masses.mean(axis=1, keepdims=True).clip(TINY)
        return np.asarray(masses.reshape(-1, self.cases.shape[1], weights.shape[1]).swapaxes(1, 2))

    def merged(self, joins: Array) -> "Design":
        """Over wider bins; `joins` has a 1 for each old bin and the new one that it is in."""
        blocks = sparse.csr_array(sparse.block_diag([joins] * (self.matrix.shape[1] // len(joins))))
        matrix = sparse.csr_array(self.matrix @ blocks)
        censoring = None
        if self.censoring:
            censoring = self.censoring._replace(masses=blocks.T @ self.censoring.masses)
        squares, cases = self.squares @ joins, self.cases @ joins
        return replace(self, matrix=matrix, squares=squares, cases=cases, censoring=censoring)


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


def designs_of(cases: Cases, bins: Bins, paired: bool) -> list[Design]:
    """That of all the rows, and then each group's.

    Plain rows have none, unless they are `paired` with those of another score.
    """
    sources = sources_of(cases)
    if not sources and not paired:
        return []
    n_rows, width = len(cases.score), len(bins.positives)
    unit = units_of(cases)
    weight = np.ones(n_rows) if cases.weight is None else cases.weight
    column = cases.positive * width + bin_of(cases.score, bins)
    shape = unit.max() + 1, width

    def design(rows: Any) -> Design:
        amount = None if cases.amount is None else cases.amount[rows] * cases.positive[rows]
        return _design(sources, shape, unit[rows], column[rows], weight[rows], amount)

    members = {} if cases.group is None else rows_by_group(cases.group)
    return [design(rows) for rows in (slice(None), *members.values())]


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
            effects[label] = max(_design_effect(part), weighting_effect if by_design else 1.0)
    repeats = weight > 0 if by_design else weight
    seen = np.bincount(column, repeats, 2 * width).reshape(2, width).astype(float)
    return Design(sources, matrix, squares, effects, seen)


def _design_effect(units: Array) -> float:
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
