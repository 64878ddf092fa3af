"""Test sets whose rows are not the independent units: clusters, design weights, paired scores."""

import io
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.sampling.base import Drawn, Folds, Sampling, Unseen
from bayesroc.data.tally import Tally
from bayesroc.priors import Prior

_DENSE_SHARE = 0.05  # a matrix with more of its entries filled is multiplied as a dense one
_BLOCK = 250  # draws of every unit's weight that are held at once
LEAST_SHAPE = 0.3  # of the units' Gamma weights: caps how far few units widen an interval
_WIDENING = 6  # the shape falls under 1 by up to this over the effective number of units
_NEARLY_EXPONENTIAL = 0.99  # a shape over this is taken as 1


@dataclass(frozen=True, eq=False)
class Design(Sampling):
    """What each independently sampled unit, a cluster or else a row, adds to each class and bin.

    With no `sources`, the rows are plain ones that several scores share.

    Attributes
    ----------
    matrix
        Sparse, with a row for each unit and a column for each bin of the negatives' weight, then
        of the positives', and then of the positives' amounts, if there are any.
    squares
        The rows' squared weights, summed by class and bin: shape (2, bins).
    cases
        Like `squares`, the cases seen, whatever their design weights.
    groups
        Each group's own, over the same units.
    """

    sources: tuple[str, ...]
    matrix: Any
    squares: Array
    effects: Array
    cases: Array
    groups: tuple["Design", ...] = ()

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
        return np.flatnonzero(self.matrix.sum(axis=1))

    @cached_property
    def _by_cell(self) -> Any:
        matrix = self.matrix[self.units].T.tocsr()
        return matrix.toarray() if matrix.nnz > _DENSE_SHARE * np.prod(matrix.shape) else matrix

    def _cell_sums(self, weights: Array) -> Array:
        return np.asarray(self._by_cell @ weights)

    def _summed(self, weights: Array) -> Array:
        """From draws of the weights of the `units` to shape (2 or 3, draws, bins)."""
        n_bins, size = self.cases.shape[1], weights.shape[1]
        return self._cell_sums(weights).reshape(-1, n_bins, size).swapaxes(1, 2)

    def _class_totals(self) -> list[Array]:
        """Each unit's negatives, and its positives."""
        n_bins = self.cases.shape[1]
        return [self.matrix[:, start : start + n_bins].sum(axis=1) for start in (0, n_bins)]

    def _gamma_shape(self) -> float:
        return min(map(weight_shape, self._class_totals(), self.effects))

    def observed(self, tally: Tally) -> Array:
        return self.cases

    def unseen(self, tally: Tally) -> Unseen:
        at_ends = np.ones((2, 2))
        if self.weighted and tally.n_positives and tally.n_negatives:
            at_ends = np.maximum(self._end_weights(tally.totals[:2]) / self.effects[:, None], 1)
        heaviest = self.effects * at_ends.max(axis=1)
        return Unseen(at_ends, heaviest, heaviest)

    def _end_weights(self, masses: Array) -> Array:
        """Those of an unseen case of each class, under the scores and over them.

        A thinly sampled stretch of scores may show none of a class. The other class's rows there
        show what one would have weighed, unless the weights follow the class itself.
        """
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            lightest = np.nanmin(self.squares / masses, axis=1)
        weights = np.ones((2, 2))
        for unseen, other in ((0, 1), (1, 0)):
            middle = np.searchsorted(masses[unseen].cumsum(), masses[unseen].sum() / 2)
            for end, side in enumerate((slice(middle + 1), slice(middle, None))):
                typical = self.squares[other, side].sum() / max(masses[other, side].sum(), TINY)
                weights[unseen, end] = typical * min(lightest[unseen] / lightest[other], 1)
        return weights

    def weights(
        self,
        tally: Tally,
        prior: Prior,
        size: int,
        rng: np.random.Generator,
        weigh: Callable[[Array, Array | float], Array] = lambda drawn, mean: drawn,
    ) -> Drawn:
        """The random numbers don't depend on the bins, so scores with one seed share every weight.

        `weigh` may change each draw of the weights, given their mean.
        """
        width, shape = len(tally.positives), self._gamma_shape()
        fpr, tpr, share = prior.fpr, prior.tpr, prior.prevalence
        # For each class: the low end bin, the high one, and its part in prevalence.
        pseudo = np.array([[fpr.b, fpr.a, share.b], [tpr.b, tpr.a, share.a]])
        unseen = weigh(rng.standard_gamma(pseudo, (size, *pseudo.shape)), pseudo)
        unseen = (self.effects[:, None] * unseen).swapaxes(0, 1)
        n_masses = self.matrix.shape[1] // width
        masses = np.empty((n_masses, width + 2, size)).swapaxes(1, 2)
        class_totals = unseen[..., 2].copy()
        masses[:2, :, [0, -1]] = unseen[..., :2]
        for start in range(0, size, _BLOCK):
            block = slice(start, min(start + _BLOCK, size))
            draws = rng.standard_gamma(shape, (len(self.units), block.stop - start)) / shape
            summed = self._summed(weigh(draws, 1))
            masses[:, block, 1:-1] = summed
            class_totals[:, block] += summed[:2].sum(axis=2)
        amounts = None
        if tally.amounts is not None:
            amounts = masses[2]
            amounts[:, [0, -1]] = unseen[1, :, :2] * tally.amounts[0].sum() / tally.n_positives
        return masses[0], masses[1], amounts, class_totals[1] / class_totals.sum(axis=0)

    def unit_weights(self, size: int, rng: np.random.Generator) -> Array:
        shape = self._gamma_shape()
        return np.asarray(rng.standard_gamma(shape, (self.matrix.shape[0], size)) / shape)

    def bare_weights(
        self, tally: Tally, shared: Array | None, size: int, rng: np.random.Generator
    ) -> Array:
        weights = self.unit_weights(size, rng) if shared is None else shared
        return self._summed(weights[self.units])

    def folds(self, tally: Tally, n_folds: int, repeats: int, rng: np.random.Generator) -> Folds:
        whole, n_units = tally.totals, self.matrix.shape[0]
        in_turn = np.tile(np.arange(n_units) % n_folds, (repeats, 1, 1))
        fold = rng.permuted(in_turn, axis=2)
        parts = (fold == np.arange(n_folds)[:, None]).reshape(-1, n_units) @ self.matrix
        return Folds(whole, parts.reshape(len(parts), len(whole), -1).swapaxes(0, 1))

    def of_group(self, index: int) -> "Design":
        return self.groups[index]

    def _joined_cells(self, joins: Array) -> Any:
        """`joins` for the columns of the matrix."""
        return sparse.csr_array(sparse.block_diag([joins] * (self.matrix.shape[1] // len(joins))))

    def merged(self, joins: Array) -> Self:
        matrix = sparse.csr_array(self.matrix @ self._joined_cells(joins))
        squares, cases = self.squares @ joins, self.cases @ joins
        return replace(self, matrix=matrix, squares=squares, cases=cases, groups=())


def weight_shape(unit_totals: Array, design_effect: float) -> float:
    """The Gamma shape of the units' weights. Under 1, it widens intervals as Student's t does.

    That is called for when few units show how much units vary; but not if each acts as a single
    case, since then the rate itself fixes the variance and the Beta is exact.
    """
    if not unit_totals.any():
        return 1.0
    typical = unit_totals @ unit_totals / unit_totals.sum()
    estimated = max(1 - design_effect / typical, 0)
    shape = max(1 - _WIDENING * estimated * typical / unit_totals.sum(), LEAST_SHAPE)
    return 1.0 if shape > _NEARLY_EXPONENTIAL else float(shape)
