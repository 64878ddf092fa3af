"""The best thresholds by group under joint limits.

Given a price on each overall limit and a window for each gap, every group chooses alone. The search
is over those terms, then over moves of a group or two; a small problem is tried in full.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.decision.joint_limits import Gap, JointLimit

MOST_IN_FULL = 50_000
_FIRST_ROUND, _ROUND, _ROUNDS, _MOVES = 384, 96, 14, 3000
_BATCH = 32


class Terms(NamedTuple):
    """For each limit, its price or its window's middle; and the errors that windows allow for."""

    values: Array
    errors: Array


class Search:
    """Positions are counted through all the groups in turn. `gain` is -inf where one is barred."""

    def __init__(self, gain: Array, starts: Array, limits: Sequence[JointLimit]) -> None:
        self.gain, self.starts, self.limits = gain, starts, limits
        self.choices = [
            start + np.flatnonzero(group_gain > -np.inf)
            for start, group_gain in zip(starts, np.split(gain, starts[1:]), strict=True)
        ]
        self.scale = sum(np.ptp(gain[choices]) for choices in self.choices) or 1.0
        self.units = [
            1.0
            if isinstance(limit, Gap)
            else sum(np.ptp(limit.mean[choices]) for choices in self.choices) or 1.0
            for limit in limits
        ]
        self.rng = fixed_rng("joint search")
        # The best so far, its terms, and how far it misses the limits: 0 once it meets them.
        self.index = np.array([choices[gain[choices].argmax()] for choices in self.choices])
        self.point, self.miss = np.zeros(len(limits) + 1), math.inf
        self.offsets = np.zeros(len(limits))

    def terms(self, points: Array) -> Terms:
        """From points in the unit cube."""
        values = []
        for limit, unit, coordinate in zip(self.limits, self.units, points.T, strict=False):
            if isinstance(limit, Gap):
                rates = np.sort(limit.mean[np.isfinite(limit.mean)])
                values.append(np.interp(coordinate, np.linspace(0, 1, len(rates)), rates))
            else:
                values.append(self.scale / unit * 0.01 * np.sinh(12 * coordinate))
        return Terms(np.array(values), 4 * points[:, -1])

    def priced(
        self, gain: Array, figures: Sequence[Array], spreads: Sequence[Array], terms: Terms
    ) -> Array:
        """One group's gain on the terms, which run along the first axis."""
        for limit, figure, spread, value in zip(
            self.limits, figures, spreads, terms.values[..., None], strict=True
        ):
            if isinstance(limit, Gap):
                excess = (
                    np.abs(figure - value) + terms.errors[:, None] * spread - limit.given.limit / 2
                )
                gain = gain - 1e4 * self.scale * np.nan_to_num(excess, nan=1).clip(0)
            else:
                gain = gain + value * figure
        return gain

    def proposals(self, points: Array) -> Array:
        """Shape (points, groups)."""
        terms, picks = self.terms(points), []
        for choices in self.choices:
            means, spreads = (
                [getattr(x, name)[choices] for x in self.limits] for name in ("mean", "spread")
            )
            picks.append(
                choices[self.priced(self.gain[choices], means, spreads, terms).argmax(axis=1)]
            )
        return np.transpose(picks)

    def consider(self, index: Array, points: Array | None = None, local: bool = False) -> bool:
        """Keep the best row that meets the limits; or until one does, the nearest.

        `local` rows are so like the best so far that its margins show which of them could pass.
        """
        gains, rough = self.gain[index].sum(axis=1), self._rough(index)
        rows = np.unique(index, axis=0, return_index=True)[1]
        rows = rows[gains[rows] > -np.inf]
        if self.miss == 0:
            better = gains[rows] > self.gain[self.index].sum() + 1e-13 * self.scale
            rows = rows[better & (rough[rows] + local * self.offsets >= 0).all(axis=1)]
        hopeless = (rough[rows] < 0).any(axis=1)
        rows = rows[np.lexsort((-gains[rows], np.where(hopeless, -rough[rows].min(axis=1), 0)))]
        rows = rows[: np.count_nonzero(~hopeless) + _BATCH][: 2 * _BATCH if local else None]
        before = self.index
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)) if len(rows) else ():
            margins = (
                np.transpose([limit.margin(index[batch]) for limit in self.limits]) / self.units
            )
            misses = np.where(margins > 0, 0, 1e-12 - margins).sum(axis=1)
            if (miss := misses[best := misses.argmin()]) < self.miss or miss == 0:
                self.index, self.miss = index[batch[best]], miss
                self.offsets = margins[best] - rough[batch[best]]
                self.point = self.point if points is None else points[batch[best]]
            if miss == 0:
                break
        return self.index is not before

    def _rough(self, index: Array) -> Array:
        return np.asarray(
            np.transpose([limit.rough_margin(index) for limit in self.limits]) / self.units
        )

    def run(self, seeds: Array) -> "Search":
        """`seeds` are rows that the answer must be as good as, if they meet the limits."""
        if self.consider(self.index[None]) and self.miss == 0:
            return self
        dimensions = len(self.point)
        points = self.rng.random((_FIRST_ROUND * (dimensions - 1), dimensions))
        self.consider(self.proposals(points), points)
        for radius in np.geomspace(0.2, 0.004, _ROUNDS):
            # Each term moves on a scale of its own, so that some moves follow a narrow ridge.
            steps = self.rng.laplace(size=(2, _ROUND, dimensions)).prod(axis=0)
            points = (self.point + radius * steps).clip(0, 1)
            self.consider(self.proposals(points), points)
        self.consider(seeds)
        if math.prod(map(len, self.choices)) <= MOST_IN_FULL:
            self.consider(np.stack(np.meshgrid(*self.choices), -1).reshape(-1, len(self.choices)))
            return self
        for _ in range(3 * _ROUNDS):
            if not any(self.consider(self._moves(), local=True) for _ in range(3)):
                break
        return self

    @cached_property
    def terms_by_draw(self) -> Terms:
        """For each draw, the terms that would be best if it were the truth."""
        rng = fixed_rng("terms")
        points = self.point + 0.1 * rng.laplace(size=(2, 256, len(self.point))).prod(axis=0)
        points = np.vstack([self.point, points.clip(0, 1)])
        points[1:, -1] *= rng.random(len(points) - 1)
        index = self.proposals(points)
        gains = np.tile(self.gain[index].sum(axis=1)[:, None], self.limits[0].judges.size)
        for limit in self.limits:
            gains[limit.room(index) <= 0] = -np.inf
        terms = self.terms(points[gains.argmax(axis=0)])
        return terms._replace(errors=0 * terms.errors)

    def _moves(self) -> Array:
        """Rows in which up to three groups have moved, mostly a little."""
        index, rows = np.tile(self.index, (_MOVES, 1)), np.arange(_MOVES)
        ends = np.r_[self.starts, len(self.gain)]
        for groups in self.rng.integers(len(self.starts), size=(3, _MOVES)):
            reach = np.diff(ends)[groups] ** self.rng.random(_MOVES) / 4 + 1
            moved = index[rows, groups] + np.rint(reach * self.rng.uniform(-1, 1, _MOVES))
            index[rows, groups] = moved.clip(ends[groups], ends[groups + 1] - 1)
        return index
