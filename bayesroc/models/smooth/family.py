"""The prior: a weighted family of curves for the log-odds, each linear in its coefficients.

A curve is ``offset + columns @ coefficients`` with standard normal coefficients, so a column's
size is a prior standard deviation. docs/models.md explains the kinds and their weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtr, ndtri

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.models.matrices import signed

_INTERCEPT_SD, _UNDETECTED_SD = 3.0, 1.5
# (slope, its sd, size of the bends, weight). Slopes are in log-odds per standard deviation of the
# score: 1.2 is an AUC near 0.8, and 0.45 near 0.62. The wide ones admit any strength and direction.
_SPLINES = (
    (1.2, 0.55, 0.03, 0.36),
    (1.2, 0.55, 0.7, 0.24),
    (1.2, 0.55, 2.0, 0.36),
    (1.2, 0.55, 6.0, 0.11),
    (1.2, 6.0, 0.3, 0.03),
    (1.2, 6.0, 12.0, 0.01),
    (0.45, 0.2, 0.03, 0.2),
)
_KINK_QUANTILES = (0.25, 0.4, 0.55, 0.7, 0.85)
_KINK_WEIGHT = 0.2
# (distance between the classes in standard deviations, weight)
_BINORMAL = ((0.7, 0.1), (1.5, 0.1), (3.0, 0.15), (5.0, 0.03))
_BINORMAL_BENDS = (0.15, 1.2)
# (sd of the intercept, sd of the slope, size of the bends, weight): calibrated; calibrated on
# average; calibrated but for a shift, as after class weighting.
_CALIBRATED = ((0.1, 0.07, 0.03, 0.9), (0.15, 0.1, 0.6, 0.4), (2.0, 0.15, 0.1, 0.1))
_SATURATED_WEIGHT = 0.2


class _Curve(NamedTuple):
    weight: float
    offset: Array
    columns: Array


@dataclass(frozen=True, eq=False)
class Family:
    """Curves over some points: offsets (curve, point) and columns (curve, point, coefficient)."""

    log_weights: Array
    offsets: Array
    columns: Array

    def log_odds(self, curves: Array, coefficients: Array) -> Array:
        """Shape (draws, points), from each draw's curve and coefficients."""
        order = curves.argsort(kind="stable")
        values, start = np.empty((self.offsets.shape[1], len(curves))), 0
        for curve, count in zip(*np.unique(curves, return_counts=True), strict=True):
            own = values[:, start : start + count]
            np.matmul(self.columns[curve], coefficients[order[start : start + count]].T, out=own)
            own += self.offsets[curve, :, None]
            start += count
        return values.take(order.argsort(), axis=1).T

    def averaged(self, starts: Array, weights: Array) -> "Family":
        """The same curves over runs of points."""
        shares = weights / np.add.reduceat(weights, starts).repeat(np.diff([*starts, len(weights)]))
        return Family(
            self.log_weights,
            np.add.reduceat(self.offsets * shares, starts, axis=1),
            np.add.reduceat(self.columns * shares[:, None], starts, axis=1),
        )


def bends_for(counts: Counts) -> int:
    """How many spline terms to use: more as the rarer class grows."""
    worth = counts.effective
    return int(np.clip(2 * np.cbrt(min(worth.n_positives, worth.n_negatives)), 12, 48))


def build_family(counts: Counts, filled: Array) -> Family:
    """The prior over the bins that hold cases."""
    builder = _Builder(counts.positives[filled], counts.negatives[filled], bends_for(counts))
    lowest, highest = counts.lowest[filled], counts.highest[filled]
    scales = _natural_scales(lowest, highest) or [ndtri(builder.rank)]
    curves = [curve for x in scales for curve in builder.on_scale(x, 1 / len(scales))]
    curves += builder.binormal()
    if (claimed := _claimed_log_odds(lowest, highest, builder.share)) is not None:
        curves += [*builder.calibrated(claimed), builder.saturated(claimed)]
    weights, offsets, columns = map(np.array, zip(*curves, strict=True))
    if (undetected := counts.undetected[filled]).any():
        # They lie somewhere beyond the limit, so their risk need not be the curve's there.
        columns = np.dstack([columns, np.tile(_UNDETECTED_SD * undetected, (len(columns), 1))])
    return Family(np.log(weights / weights.sum()), offsets, columns)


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
    if len(scores) < 3:
        return []
    scales = [scores / np.abs(scores).max()]
    if (logits := _as_log_odds(scores)) is not None:
        scales.append(logits)
    elif scores[0] >= 0 or scores[-1] <= 0:
        sizes = np.abs(scores)
        logs = np.log(np.where(sizes > 0, sizes, sizes[sizes > 0].min())) - np.log(2) * (sizes == 0)
        scales.append(logs if scores[0] >= 0 else -logs)
    return scales


def _claimed_log_odds(lowest: Array, highest: Array, share: Array) -> Array | None:
    """The log-odds that a probability claims, unless the bins are too wide to tell."""
    ends = _as_log_odds(np.c_[lowest, highest].ravel())
    if ends is None or len(share) < 3 or share @ (ends[1::2] - ends[::2]) > 0.25:
        return None
    return np.asarray((ends[::2] + ends[1::2]) / 2)


class _Builder:
    def __init__(self, positives: Array, negatives: Array, bends: int) -> None:
        cases = positives + negatives
        self.bends = bends
        self.share = cases / cases.sum()
        self.rank = np.clip(self.share.cumsum() - self.share / 2, 1e-15, 1 - 1e-15)
        self.prevalence = positives.sum() / cases.sum()
        # Where the data speak: half by all cases and half by the rarer class.
        rarer = min(positives, negatives, key=np.sum)
        self.focus = (self.share + rarer / rarer.sum()) / 2

    def on_scale(self, scores: Array, weight: float) -> Iterator[_Curve]:
        """A line on this scale, with a spline of some size or with one kink."""
        x, spline, base = self._standard(scores), self._spline(scores), logit(self.prevalence)
        for slope, slope_sd, size, part in _SPLINES:
            columns = self._columns(_INTERCEPT_SD, slope_sd * x, size * spline)
            yield _Curve(weight * part, base + slope * x, columns)
        for knot in x[np.searchsorted(self.focus.cumsum(), _KINK_QUANTILES)]:
            kink = np.logaddexp(0, 4 * (x - knot)) / 4
            columns = self._columns(_INTERCEPT_SD, 0.7 * x, np.c_[0.1 * spline[:, :-1], 1.5 * kink])
            yield _Curve(weight * _KINK_WEIGHT / len(_KINK_QUANTILES), base + x, columns)

    def binormal(self) -> Iterator[_Curve]:
        """Curves that use ranks alone, mapped to a scale on which both classes would be normal."""
        latent, prevalence = np.linspace(-8, 13, 400), self.prevalence
        for distance, weight in _BINORMAL:
            pooled = (1 - prevalence) * ndtr(latent) + prevalence * ndtr(latent - distance)
            x = np.interp(logit(self.rank), logit(pooled.clip(1e-16, 1 - 1e-16)), latent)
            x -= distance / 2
            spline = self._spline(x)
            for size in _BINORMAL_BENDS:
                columns = self._columns(_INTERCEPT_SD, 0.4 * x, size * spline)
                offset = logit(prevalence) + distance * x
                yield _Curve(weight / len(_BINORMAL_BENDS), offset, columns)

    def calibrated(self, claimed: Array) -> Iterator[_Curve]:
        """Curves that take a probability at about its word."""
        centred, spline = claimed - self.focus @ claimed, self._spline(claimed)
        for intercept_sd, slope_sd, size, weight in _CALIBRATED:
            yield _Curve(
                weight, claimed, self._columns(intercept_sd, slope_sd * centred, size * spline)
            )

    def saturated(self, claimed: Array) -> _Curve:
        """A line on which extreme claims, such as those of naive Bayes, count for less and less."""
        scale = np.arcsinh(claimed / 3)
        x = self._standard(scale)
        columns = self._columns(_INTERCEPT_SD, 0.8 * x, 0.4 * self._spline(scale))
        return _Curve(_SATURATED_WEIGHT, logit(self.prevalence) + 1.5 * x, columns)

    def _columns(self, intercept: float, slope: Array, bends: Array) -> Array:
        return np.column_stack([np.full(len(slope), intercept), slope, bends])

    def _standard(self, scores: Array) -> Array:
        centred = scores - self.share @ scores
        return np.asarray(centred / (np.sqrt(self.share @ centred**2) or 1))

    def _spline(self, scores: Array) -> Array:
        """The main ways to bend if the slope takes a random walk: shape (points, bends)."""
        x, steps = self._standard(scores), self.bends
        at_quantiles = x[np.searchsorted(self.share.cumsum(), np.arange(steps) / steps)]
        knots = np.union1d(at_quantiles, np.linspace(x[0], x[-1], steps + 1))
        hinges = np.abs(x[:, None] - knots[1:-1]) * np.sqrt((knots[2:] - knots[:-2]) / 8)
        # Take the line out, so that bends leave the priors on intercept and slope as they are.
        line, root = np.c_[np.ones(len(x)), x], np.sqrt(self.focus)[:, None]
        hinges = np.c_[hinges, np.zeros((len(x), steps))]
        hinges -= line @ np.linalg.lstsq(line * root, hinges * root)[0]
        directions = np.linalg.eigh(hinges.T @ hinges)[1][:, : -steps - 1 : -1]
        return signed(hinges @ directions)
