"""Each draw's best threshold within limits, for any costs, with no further pass over the draws."""

import numpy as np
from scipy.optimize import isotonic_regression

from bayesroc._floats import TINY_WEIGHT
from bayesroc._types import Array
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.hulls import edges_flatter

_ALWAYS_PASSED, _NEVER_PASSED = -1.0, 2.0  # as a hull's steepness, which is from 0 to 1
_ROW_OFFSET = 3.0  # more than any steepness, so that one regression never pools two draws


class LimitedHulls:
    """Each draw's hull over the thresholds that meet a curve's limits in that draw.

    With no limits, the finite thresholds beyond the scores count too, as in `GainCurve.optima`.
    """

    def __init__(self, curve: GainCurve) -> None:
        curves = curve.curves
        candidates = self.positions = np.flatnonzero(curve.fit.scale.candidate)
        if not curve.constraints:
            self.positions = np.insert(candidates, [1, -1], candidates[[0, -1]])
        # Most draws' tangents touch near one another, so each edge's draws lie together.
        self._steepness = np.empty((curves.size, len(self.positions) - 1), order="F")
        self.is_feasible = np.empty(curves.size, dtype=bool)
        for rows, block in curves.blocks():
            block = block.at(self.positions)
            holds = np.ones(block.tpr.shape, dtype=bool)
            for limit in curve.constraints:
                holds &= limit.holds(block)
            if not curve.constraints:
                block.tpr[:, [1, -2]] = curves.tpr.beyond[rows]
                block.fpr[:, [1, -2]] = curves.fpr.beyond[rows]
            self.is_feasible[rows] = holds.any(axis=1)
            self._steepness[rows] = _steepness_within(block.tpr, block.fpr, holds)
        # Each draw's last answer, and the steepness on either side of it. A near slope keeps most.
        self._passed = np.zeros(curves.size, dtype=np.intp)
        self._under, self._over = np.full((2, curves.size), np.nan)

    def best_positions(self, slopes: Array) -> Array:
        """At each draw's own slope: shape (draws,). It means nothing where one is not feasible."""
        wanted, last = slopes / (1 + slopes), self._steepness.shape[1] - 1
        stale = np.flatnonzero(~((self._under < wanted) & (wanted <= self._over)))
        self._passed[stale] = passed = edges_flatter(self._steepness, stale, wanted[stale])
        self._under[stale] = self._steepness[stale, np.maximum(passed - 1, 0)]
        self._over[stale] = self._steepness[stale, np.minimum(passed, last)]
        return np.asarray(self.positions[self._passed])


def _steepness_within(tpr: Array, fpr: Array, holds: Array) -> Array:
    """Rise / (rise + run) of each row's hull over the points at which `holds`.

    An edge that passes over other points has one steepness, so that no tangent stops at them.
    """
    sizes = holds.sum(axis=1)
    if not sizes.any():
        return np.full(holds[:, 1:].shape, _ALWAYS_PASSED)
    rises = -np.diff(tpr[holds], append=0)
    lengths = np.maximum(rises - np.diff(fpr[holds], append=0), TINY_WEIGHT)
    steepness = (rises / lengths).clip(0, 1)
    steepness[sizes.cumsum()[sizes > 0] - 1] = _NEVER_PASSED  # each row's last point
    offsets = (_ROW_OFFSET * np.arange(len(holds))).repeat(sizes)
    hull = isotonic_regression(steepness + offsets, weights=lengths).x - offsets
    points_passed = holds[:, :-1].cumsum(axis=1)
    in_earlier_rows = (sizes.cumsum() - sizes)[:, None]
    return np.where(points_passed > 0, hull[in_earlier_rows + points_passed - 1], _ALWAYS_PASSED)
