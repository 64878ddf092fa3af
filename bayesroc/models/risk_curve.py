"""What models share if each of their draws follows a curve of risk against the score."""

from collections.abc import Callable

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves, Draws
from bayesroc.models.partial import spread_by_a_check
from bayesroc.models.weights import Weights

# The grain's size has a Gamma prior: most populations have little, and a few have much. At 0.1,
# risk is as rough as it would be in a population 100 times as large as the test set.
GRAIN_SHAPE, GRAIN_SCALE = 0.5, 0.34
_LARGEST_LOG_ODDS = 80  # whose odds single precision can still hold
_BLOCK = 2**16  # values that fit the processor's cache


class RiskCurveFit(Fit):
    """Each draw has mass at every score, so its own optimum needs no allowance for gaps."""

    def optimum_draws(self, best: Callable[[Curves], Array], slope: float | None) -> Array:
        return spread_by_a_check(self.evidence, best(self.curves))


def risk_of(log_odds: Array) -> Array:
    """The logistic function; in single precision, several times as fast as SciPy's."""
    odds_against = np.exp(-log_odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
    return np.asarray(1 / (1 + odds_against))


def grain_of(counts: Counts) -> Array:
    """The share of the grain that each bin has left, once its scores are averaged: (bins,).

    Real risk is rough: scores that no labelled case has lie a little off any curve, and the labels
    say nothing of which way. That hardly moves a rate, but it does move the very best threshold.
    """
    cases, effective = counts.positives + counts.negatives, counts.effective
    labels = cases / cases.sum() * (effective.n_positives + effective.n_negatives)
    return np.asarray(labels.clip(1) ** -0.5)


def draws_along(
    cases: Array,
    log_odds: Array,
    grain: Array,
    rng: np.random.Generator,
    amounts: Array | None = None,
) -> Draws:
    """Share out the weight of all the cases between the classes, by a curve and its grain.

    `cases` has shape (draws, bins + 2), and is overwritten. The curve's `log_odds` and a positive's
    mean `amounts` have shape (draws, bins): an end bin takes its neighbour's.
    """
    size, bins = log_odds.shape
    nearest = np.arange(-1, bins + 1).clip(0, bins - 1)
    by_bin = np.pad(grain, 1).astype(np.float32)[:, None]
    by_draw = np.asarray(rng.gamma(GRAIN_SHAPE, GRAIN_SCALE, size), np.float32)
    negatives, positives = cases.T, np.empty((bins + 2, size))
    step = max(_BLOCK // size, 1)
    for start in range(0, bins + 2, step):
        block = slice(start, start + step)
        odds = np.exp(log_odds.T[nearest[block]].clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        complement = 1 / (1 + odds)
        risk = odds * complement
        # Up or down alike, and never past 0 or 1, so that the mean risk stays the curve's.
        deviation = np.sqrt(risk * complement) * by_draw * by_bin[block]
        deviation = np.minimum(deviation, np.minimum(risk, complement)) * _signs(
            deviation.shape, rng
        )
        np.multiply(negatives[block], risk + deviation, out=positives[block])
        negatives[block] *= complement - deviation
    positive, negative = positives.sum(axis=0), negatives.sum(axis=0)
    caught = None if amounts is None else amounts[:, nearest] * positives.T
    weights = Weights(negatives.T, positives.T, caught, positive / (positive + negative))
    return weights.into_draws()._replace(log_odds=log_odds)


def _signs(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return 2 * rng.integers(2, size=shape, dtype=bool).view(np.int8) - 1
