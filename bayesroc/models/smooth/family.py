"""The prior: a weighted family of curves for the log-odds, each linear in its coefficients.

A curve is ``offset + columns @ coefficients`` with standard normal coefficients, so a column's
size is a prior standard deviation. `shapes` has the numbers.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from bayesroc._floats import LEAST_CHANCE
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.models.matrices import signed
from bayesroc.models.smooth import shapes

# A level needs a few labels to show a risk; and more levels than this are as good as a scale.
_LEAST_IN_LEVEL, _MOST_LEVELS = 4, 250
_MIN_BENDS, _MAX_BENDS = 12, 48  # of a spline
_BENDS_PER_CUBE_ROOT = 2  # of the rarer class's size
_MIN_CURVE_POINTS = 3  # two points are a line on any scale
_MAX_CLAIM_WIDTH = 0.25  # in log-odds: wider bins, on average, hide what a probability claims
# Gives the slope's random walk unit variance per SD of the score: a hinge |x - knot| turns the
# slope by 2, and a knot stands for half of the span between its neighbours.
_HINGE_DIVISOR = 2**2 * 2


class Curve(NamedTuple):
    """One shape over some points: offset (points,) and columns (points, coefficients)."""

    weight: float
    offset: Array
    columns: Array

    def log_odds(self, coefficients: Array) -> Array:
        """From shape (..., coefficients) to (..., points)."""
        return np.asarray(self.offset + coefficients @ self.columns.T)

    def plus(self, columns: Array) -> "Curve":
        return self._replace(columns=np.column_stack([self.columns, columns]))


def bends_for(counts: Counts) -> int:
    """How many spline terms to use: more as the rarer class grows."""
    effective = counts.effective
    rarer = min(effective.n_positives, effective.n_negatives)
    return int(np.clip(_BENDS_PER_CUBE_ROOT * np.cbrt(rarer), _MIN_BENDS, _MAX_BENDS))


class Family(NamedTuple):
    """The prior over the bins that hold cases. Each of `jumping` has one jump or more besides."""

    curves: list[Curve]
    jumping: list[Curve]


def build_family(counts: Counts, filled: Array) -> Family:
    builder = _Builder(counts.positives[filled], counts.negatives[filled], bends_for(counts))
    lowest, highest = counts.lowest[filled], counts.highest[filled]
    scales = _natural_scales(lowest, highest) or [ndtri(builder.rank)]
    curves: list[Curve] = []
    for scores in scales:
        curves += builder.on_scale(scores, 1 / len(scales))
    curves += map(builder.two_classes, shapes.TWO_CLASSES)
    claimed = _claimed_log_odds(lowest, highest, builder.share)
    if claimed is not None:
        curves += builder.calibrated(claimed)
    levels = level_points(counts, filled)
    if levels.size:
        curves += builder.with_level_effects(levels)
    jumping = list(map(builder.on_ranks, shapes.UNDER_JUMPS))
    undetected = counts.undetected[filled]
    if undetected.any():
        # They lie somewhere beyond the limit, so their risk need not be the curve's there.
        curves = [curve.plus(shapes.UNDETECTED_SD * undetected) for curve in curves]
        jumping = [curve.plus(shapes.UNDETECTED_SD * undetected) for curve in jumping]
    return Family(curves, jumping)


def level_points(counts: Counts, filled: Array) -> Array:
    """The points that no threshold can split, and that have enough labels to show a risk."""
    labels = counts.observed.sum(axis=0)[filled]
    unsplittable = counts.fixed | (counts.lowest == counts.highest)[filled]
    min_labels = max(_LEAST_IN_LEVEL, labels.sum() / _MOST_LEVELS)
    return np.flatnonzero(unsplittable & (labels >= min_labels))


def _as_log_odds(scores: Array) -> Array | None:
    """Logits, if the sorted scores could be probabilities. Exact 0 and 1 go just past the rest."""
    if scores[0] >= -1 and scores[-1] <= 0:
        mirrored = None if scores[0] == 0 else _as_log_odds(-scores[::-1])
        return None if mirrored is None else -mirrored[::-1]
    inner = scores[(scores > 0) & (scores < 1)]
    if scores[0] < 0 or scores[-1] > 1 or len(inner) < 2:
        return None
    logits = logit(inner)
    return np.asarray(np.clip(logit(scores), logits[0] - np.log(2), logits[-1] + np.log(2)))


def _natural_scales(lowest: Array, highest: Array) -> list[Array]:
    """The raw score, and its logit or log where it has one. None of them, if it is unknown."""
    scores = np.where(lowest == highest, lowest, lowest / 2 + highest / 2)
    if len(scores) < _MIN_CURVE_POINTS:
        return []
    scales = [scores / np.abs(scores).max()]
    if (logits := _as_log_odds(scores)) is not None:
        scales.append(logits)
    elif scores[0] >= 0 or scores[-1] <= 0:
        sizes = np.abs(scores)
        logs = np.log(np.where(sizes > 0, sizes, sizes[sizes > 0].min()))
        logs = np.where(sizes == 0, logs - np.log(2), logs)  # 0 counts as half the least score
        scales.append(logs if scores[0] >= 0 else -logs)
    return scales


def _claimed_log_odds(lowest: Array, highest: Array, share: Array) -> Array | None:
    """The log-odds that a probability claims, unless the bins are too wide to tell."""
    ends = _as_log_odds(np.c_[lowest, highest].ravel())
    if ends is None or len(share) < _MIN_CURVE_POINTS:
        return None
    low, high = ends[::2], ends[1::2]
    if share @ (high - low) > _MAX_CLAIM_WIDTH:
        return None
    return np.asarray((low + high) / 2)


class _Builder:
    def __init__(self, positives: Array, negatives: Array, bends: int) -> None:
        cases = positives + negatives
        self.bends = bends
        self.share = cases / cases.sum()
        self.rank = np.clip(self.share.cumsum() - self.share / 2, LEAST_CHANCE, 1 - LEAST_CHANCE)
        self.prevalence = positives.sum() / cases.sum()
        # Where the labels are informative: half by all cases and half by the rarer class.
        rarer = min(positives, negatives, key=np.sum)
        self.focus = (self.share + rarer / rarer.sum()) / 2

    def on_scale(self, scores: Array, weight: float) -> Iterator[Curve]:
        """A line on this scale, with a spline of some size or with one kink."""
        standardised, spline = self._standard(scores), self._spline(scores)
        for line in shapes.LINES:
            yield self._line(line, standardised, spline, weight)
        # The kink takes the place of the finest bend, so that these curves are as wide as the rest.
        gentle = self._line(
            shapes.BEFORE_KINK, standardised, spline[:, :-1], weight / len(shapes.KINK_QUANTILES)
        )
        for knot in standardised[np.searchsorted(self.focus.cumsum(), shapes.KINK_QUANTILES)]:
            kink = shapes.KINK_WIDTH * np.logaddexp(0, (standardised - knot) / shapes.KINK_WIDTH)
            offset = gentle.offset + shapes.KINK_RISE * (kink - self.share @ kink)
            yield gentle._replace(offset=offset).plus(shapes.KINK_RISE_SD * kink)

    def two_classes(self, classes: shapes.TwoClasses) -> Curve:
        """Each point goes where its rank would put it, among both classes on their hidden scale."""
        negatives, positives, log_ratio = shapes.on_latent_scale(classes)
        pooled = (1 - self.prevalence) * negatives + self.prevalence * positives
        ranks = logit(pooled.clip(LEAST_CHANCE, 1 - LEAST_CHANCE))
        latent = np.interp(logit(self.rank), ranks, shapes.LATENT)
        log_ratio = np.interp(latent, shapes.LATENT, log_ratio)
        strength_sd = max(shapes.STRENGTH_SD, shapes.DISTANCE_SD / classes.distance)
        bends = classes.bends * self._spline(latent)
        columns = self._columns(shapes.INTERCEPT_SD, strength_sd * log_ratio, bends)
        return Curve(classes.weight, logit(self.prevalence) + log_ratio, columns)

    def calibrated(self, claimed: Array) -> Iterator[Curve]:
        """Curves that take a probability at about its word."""
        centred, spline = claimed - self.focus @ claimed, self._spline(claimed)
        for shape in shapes.CALIBRATED:
            offset = claimed + logit(self.prevalence) if shape.balanced else claimed
            columns = self._columns(
                shape.intercept_sd, shape.slope_sd * centred, shape.bends * spline
            )
            yield Curve(shape.weight, offset, columns)

    def with_level_effects(self, levels: Array) -> Iterator[Curve]:
        """Curves about which each of these points has a normal effect of its own."""
        effects = np.zeros((len(self.share), len(levels)))
        effects[levels, np.arange(len(levels))] = 1
        in_levels = self.share[levels].sum()
        for spread, weight in shapes.LEVEL_EFFECT_SPREADS.items():
            curve = self.on_ranks(shapes.UNDER_LEVEL_EFFECTS, weight * in_levels)
            yield curve.plus(spread * effects)

    def on_ranks(self, line: shapes.Line, weight: float = 1.0) -> Curve:
        return self._line(line, *self._normal_ranks, weight)

    def _line(self, line: shapes.Line, standardised: Array, spline: Array, weight: float) -> Curve:
        columns = self._columns(
            shapes.INTERCEPT_SD, line.slope_sd * standardised, line.bends * spline
        )
        return Curve(
            weight * line.weight, logit(self.prevalence) + line.slope * standardised, columns
        )

    @cached_property
    def _normal_ranks(self) -> tuple[Array, Array]:
        standardised = self._standard(ndtri(self.rank))
        return standardised, self._spline(standardised)

    def _columns(self, intercept: float, slope: Array, bends: Array) -> Array:
        return np.column_stack([np.full(len(slope), intercept), slope, bends])

    def _standard(self, scores: Array) -> Array:
        centred = scores - self.share @ scores
        return np.asarray(centred / (np.sqrt(self.share @ centred**2) or 1))

    def _spline(self, scores: Array) -> Array:
        """The main ways to bend if the slope takes a random walk: shape (points, bends)."""
        standardised, steps = self._standard(scores), self.bends
        at_quantiles = standardised[np.searchsorted(self.share.cumsum(), np.arange(steps) / steps)]
        knots = np.union1d(at_quantiles, np.linspace(standardised[0], standardised[-1], steps + 1))
        hinge_sds = np.sqrt((knots[2:] - knots[:-2]) / _HINGE_DIVISOR)
        hinges = np.abs(standardised[:, None] - knots[1:-1]) * hinge_sds
        # Take the line out, so that bends leave the priors on intercept and slope as they are.
        line = np.column_stack([np.ones(len(standardised)), standardised])
        weighted = line.T * self.focus
        hinges -= line @ np.linalg.lstsq(weighted @ line, weighted @ hinges)[0]
        eigenvectors = np.linalg.eigh(hinges.T @ hinges)[1]
        directions = eigenvectors[:, ::-1][:, :steps]  # the largest eigenvalues first
        bends = signed(hinges @ directions)
        # Few points allow few bends. The rest are zero, so that curves can be solved together.
        return np.column_stack([bends, np.zeros((len(standardised), steps - bends.shape[1]))])
