"""The difference estimator's sums by cluster, as a `Design` whose entries may be negative."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.sampling.design import Design, weight_shape
from bayesroc.data.sampling.units import design_effect


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusteredChecks(Design):
    """Its `squares` are the rows' squared outcomes and the outcomes, and its `cases` the rows.

    Attributes
    ----------
    shape
        Of the clusters' Gamma weights.
    score_effect
        The rows that say as much of the scores as one independent case.
    """

    shape: float
    score_effect: float

    @classmethod
    def of(cls, units: Any, outcomes: Array, stands_for: Array) -> Self:
        """The arguments are those of `Judged`."""
        ones = np.ones(outcomes.shape)
        cases = _by_bin(units, ones)
        score_effect = max(design_effect(cases.toarray()), 1.0)
        # The checks may lie in far fewer clusters than the cases do.
        checks = np.array([1 + stands_for, 1 + stands_for, 0 * stands_for]).ravel()
        checked = units @ checks
        one_check = (units @ checks**2).sum() / max(checked.sum(), TINY)
        shape = min(weight_shape(cases.sum(axis=1), 1.0), weight_shape(checked, one_check))
        return cls(
            sources=("clusters",),
            matrix=by_class(units, outcomes, ones),
            squares=np.array([_by_bin(units, outcomes**power).sum(axis=0) for power in (2, 1)]),
            effects=np.ones(2),
            cases=np.tile(cases.sum(axis=0), (2, 1)),
            shape=shape,
            score_effect=score_effect,
        )

    def _gamma_shape(self) -> float:
        return self.shape

    def sums(
        self, shared: Array | None, size: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Draws of the estimated positives and of the cases: (draws, bins) each."""
        weights = self.unit_weights(size, rng) if shared is None else shared
        negatives, positives = self._summed(weights[self.units])
        return positives, (negatives + positives).clip(0)

    def label_effect(self, risk: Array) -> float:
        """How many times as much the positives vary as if the rows were independent."""
        prevalence = risk @ self.cases[0] / max(self.cases[0].sum(), TINY)
        by_unit = self.matrix @ np.repeat([-prevalence, 1 - prevalence], len(risk))
        by_row = self.squares[0].sum() - prevalence * self.squares[1].sum()
        return max(float(by_unit @ by_unit / max(by_row, TINY)), 1.0)


def by_class(units: Any, positives: Array, cases: Array) -> Any:
    """A `Design`'s matrix, from what one case in each cell adds to the positives and to all."""
    return sparse.hstack(
        [_by_bin(units, cases - positives), _by_bin(units, positives)], format="csr"
    )


def _by_bin(units: Any, values: Array) -> Any:
    cell = np.arange(values.size)
    return units @ sparse.csr_array((values.ravel(), (cell, cell % values.shape[-1])))
