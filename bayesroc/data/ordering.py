"""One class's scores, put in as much order as it takes to count them between edges."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bayesroc._floats import TINY
from bayesroc._types import Array

_LONG = 2**19  # scores, past which a sort is most of a fit's time
_BLOCK = 2**16  # scores, which fit in the cache
_SAMPLE_FACTOR = 4  # times a limit on distinct scores: a sample that can rule them out quickly
_MIN_SPREAD = 2500  # a cell with one score in this many shows a heavy tie, or a far outlier
_EXPONENT_BIAS, _MANTISSA_BITS = 127, 23  # of float32
_OCTAVES, _BITS = 12, 16  # cells are float32 numbers from 2**-12 to 1, cut to 16 bits
_DROPPED_BITS = _MANTISSA_BITS - _BITS
_FIRST_CELL = (_EXPONENT_BIAS - _OCTAVES) << _BITS
_CELLS = (_OCTAVES << _BITS) + (1 << (_BITS - _OCTAVES)) + 1


class SortedClass:
    """Scores in order, with the weight that comes before each."""

    def __init__(self, scores: Array, weights: Array | None = None) -> None:
        self.scores, self.cumulative = scores, None
        if weights is None:
            scores.sort()
        else:
            is_sorted = (scores[1:] >= scores[:-1]).all()
            order = scores.argsort(kind="stable" if is_sorted else None)
            self.scores, self.cumulative = scores[order], np.r_[0.0, weights[order].cumsum()]
        self.scores = self.scores.astype(float, copy=False)
        self.total = len(scores) if self.cumulative is None else self.cumulative[-1]

    @property
    def outline(self) -> "SortedClass":
        """Scores that are near enough to choose edges by."""
        return self

    def distinct(self, most: int) -> Array | None:
        """The distinct scores, or None if there are over `most`."""
        stride = 1 + len(self.scores) // (_SAMPLE_FACTOR * most)
        if len(np.unique(self.scores[::stride])) > most:
            return None
        first = np.ones(len(self.scores), dtype=bool)
        np.not_equal(self.scores[1:], self.scores[:-1], out=first[1:])
        return self.scores[first] if np.count_nonzero(first) <= most else None

    def quantiles(self, levels: Array) -> Array:
        if not len(self.scores):
            return self.scores
        ranks = levels * self.total
        if self.cumulative is not None:
            ranks = np.searchsorted(self.cumulative, ranks, side="right") - 1
        scores: Array = self.scores[np.minimum(ranks.astype(np.intp), len(self.scores) - 1)]
        return scores

    def bin(self, edges: Array) -> tuple[Array, Array, Array]:
        """The weight, lowest score and highest score in each bin."""
        bounds = np.r_[0, np.searchsorted(self.scores, edges), len(self.scores)]
        filled = np.diff(bounds) > 0
        lowest, highest = np.full((2, len(filled)), np.nan)
        lowest[filled] = self.scores[bounds[:-1][filled]]
        highest[filled] = self.scores[bounds[1:][filled] - 1]
        weight = np.diff(bounds if self.cumulative is None else self.cumulative[bounds])
        return weight.astype(float), lowest, highest


class CelledClass:
    """Many scores, counted in fine cells. Only those next to an edge are ever sorted."""

    def __init__(self, scores: Array, low: float, span: float) -> None:
        self.scores, self.low, self.span = scores, low, span
        self.cells = np.empty(len(scores), np.int32)

        def count(part: slice) -> Array:
            counts = np.zeros(_CELLS, np.int64)
            for block, cells in self._blocks(part):
                cells[:] = self._cell_of(block)
                np.add.at(counts, cells, 1)
            return counts

        self.counts: Array = np.add(*_in_halves(count, len(scores)))

    def _blocks(self, part: slice) -> Iterator[tuple[Array, Array]]:
        """Scores and their cells, as many at a time as fit the processor's cache."""
        scores, cells = self.scores[part], self.cells[part]
        for start in range(0, len(scores), _BLOCK):
            yield scores[start : start + _BLOCK], cells[start : start + _BLOCK]

    def _cell_of(self, scores: Array) -> Array:
        """It never falls as the score rises, which is all that exact counts need."""
        unit = np.subtract(scores, self.low, dtype=float)
        unit /= self.span
        unit += 2.0**-_OCTAVES
        bit_patterns = unit.astype(np.float32).view(np.int32)
        return np.asarray((bit_patterns >> _DROPPED_BITS) - _FIRST_CELL)

    @property
    def outline(self) -> SortedClass:
        filled = np.flatnonzero(self.counts).astype(np.int32)
        unit = ((filled + _FIRST_CELL) << _DROPPED_BITS).view(np.float32).astype(float)
        return SortedClass((unit - 2.0**-_OCTAVES) * self.span + self.low, self.counts[filled])

    def bin(self, edges: Array) -> tuple[Array, Array, Array]:
        filled, wanted = np.flatnonzero(self.counts), np.zeros(_CELLS, dtype=bool)
        near = np.searchsorted(filled, self._cell_of(edges.clip(self.low, self.low + self.span)))
        beside_edges = np.r_[0, near - 1, near, near + 1, len(filled)].clip(0, len(filled) - 1)
        wanted[filled[beside_edges]] = True

        def extract(part: slice) -> Array:
            blocks = [block.compress(wanted.take(cells)) for block, cells in self._blocks(part)]
            return np.sort(np.concatenate(blocks))

        scores = np.sort(np.concatenate(_in_halves(extract, len(self.scores))), kind="stable")
        # Each score that is left out goes with the last one before it, which is in its bin.
        skipped = (self.counts * ~wanted).cumsum()[self._cell_of(scores)]
        return SortedClass(scores, 1.0 + np.diff(skipped, append=skipped[-1])).bin(edges)


def ordered(scores: Array, weights: Array | None) -> SortedClass | CelledClass:
    """The scores are used up."""
    if weights is None and len(scores) > _LONG:
        low, high = float(scores.min()), float(scores.max())
        if TINY < high - low < np.inf:
            celled = CelledClass(scores, low, high - low)
            if celled.counts.max() < len(scores) / _MIN_SPREAD:
                return celled
    return SortedClass(scores, weights)


def _in_halves(function: Callable[[slice], Any], length: int) -> list[Array]:
    with ThreadPoolExecutor(2) as executor:  # NumPy works without the interpreter's lock
        return list(executor.map(function, (slice(length // 2), slice(length // 2, None))))
