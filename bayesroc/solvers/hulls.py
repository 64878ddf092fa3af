"""A shortcut to each draw's best threshold, for the many decisions of a sweep."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.optimize import isotonic_regression

from bayesroc._types import Array
from bayesroc.models.curves import Curves, TailSums

_LEAST_LENGTH = 1e-200  # an empty bin still needs a weight above 0


class Hulls:
    """Each draw's concave hull, which gives its best threshold at once for any EER and prevalence.

    It pays off over the many decisions of a sweep. For a single one, a plain scan is quicker.
    """

    def __init__(self) -> None:
        self._steepness: WeakKeyDictionary[TailSums, Array] = WeakKeyDictionary()

    def tangent_points(self, curves: Curves, positions: Array, slopes: Array) -> Array:
        """Which of the positions touches each draw's hull at that draw's slope, by bisection."""
        if curves.fpr not in self._steepness:
            self._steepness[curves.fpr] = _steepness(curves, positions)
        wanted, rows = slopes / (1 + slopes), np.arange(len(slopes))
        return np.asarray(positions[edges_flatter(self._steepness[curves.fpr], rows, wanted)])


def edges_flatter(steepness: Array, rows: Array, wanted: Array) -> Array:
    """For each of some rows, how many of its edges are flatter than the steepness `wanted`."""
    # A flat index and no `where` make this twice as fast.
    flat, edges = steepness.ravel("K"), steepness.shape[1]
    row_step, edge_step = (stride // steepness.itemsize for stride in steepness.strides)
    before_first, flatter = rows * row_step - edge_step, np.zeros(len(rows), dtype=np.intp)
    for bit in reversed(range(edges.bit_length())):
        trial = np.minimum(flatter + (1 << bit), edges)
        is_flatter = flat.take(before_first + trial * edge_step) < wanted
        flatter = np.maximum(flatter, trial * is_flatter)
    return flatter


def _steepness(curves: Curves, positions: Array) -> Array:
    """Rise / (rise + run) of each draw's concave hull, between the positions."""
    rises = -np.diff(curves.benefit.flagged.take(positions, axis=1))
    lengths = np.maximum(rises - np.diff(curves.fpr.flagged.take(positions, axis=1)), _LEAST_LENGTH)
    for rise, length in zip(rises, lengths, strict=True):
        rise[:] = isotonic_regression(rise / length, weights=length).x
    return np.asarray(rises)
