"""The prior on the curve of risk, as numbers: its kinds of shape, and their weights.

All are in log-odds. A slope is per standard deviation of the score: 1.2 is an AUC near 0.8. `bends`
is the prior size of a spline. Weights are relative to one another, and were set by the regret and
the likelihood that they give on several hundred random populations. docs/method.md has the method.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, stdtr

from bayesroc._types import Array

INTERCEPT_SD = 3.0  # round the odds of the test set, which leaves the level to the labels
UNDETECTED_SD = 1.5  # how far the risk under a detection limit may lie from the curve's


class Line(NamedTuple):
    """A line on some scale of the score, and a spline round it."""

    slope: float
    slope_sd: float
    bends: float
    weight: float


LINES = (
    Line(1.2, 0.55, 0.03, 0.36),
    Line(1.2, 0.55, 0.7, 0.24),
    Line(1.2, 0.55, 2.0, 0.3),
    Line(1.2, 0.55, 6.0, 0.1),
    Line(2.5, 1.0, 0.1, 0.15),
    Line(2.5, 1.0, 2.0, 0.15),
    Line(5.0, 2.0, 4.0, 0.1),
    # These admit any strength and direction.
    Line(1.2, 6.0, 0.3, 0.02),
    Line(1.2, 6.0, 12.0, 0.01),
)

# A gentle line that turns steeper at one of these quantiles, as when only some positives stand out.
BEFORE_KINK = Line(0.4, 0.4, 0.1, 0.7)
KINK_QUANTILES = (0.25, 0.4, 0.55, 0.7, 0.85)
KINK_RISE, KINK_RISE_SD = 1.5, 1.0
KINK_WIDTH = 0.25  # standard deviations, over which the corner is rounded

# Under one jump or more. A jump does much of the rising, so these slopes are gentler.
UNDER_JUMPS = (Line(0.0, 0.1, 0.03, 0.12), Line(0.4, 0.6, 0.1, 0.22), Line(0.8, 0.8, 1.5, 0.05))

# Levels with risks of their own scatter round this line: by each of these spreads, with its weight.
UNDER_LEVEL_EFFECTS = Line(1.0, 0.7, 0.7, 1.0)
LEVEL_EFFECT_SPREADS = {0.25: 0.2, 0.7: 1.5, 1.5: 2.5}


class Calibrated(NamedTuple):
    """Round the log-odds that a probability claims; `balanced` if it assumes equal classes."""

    intercept_sd: float
    slope_sd: float
    bends: float
    weight: float
    balanced: bool = False


CALIBRATED = (
    Calibrated(0.1, 0.07, 0.03, 1.7),
    Calibrated(0.15, 0.1, 0.6, 0.8),
    Calibrated(0.3, 0.12, 0.15, 0.25, balanced=True),
    Calibrated(2.0, 0.15, 0.1, 0.03),
)


class Noise(NamedTuple):
    """A distribution of about unit spread. Its log density need only be right up to a constant."""

    cdf: Callable[[Array], Array]
    log_density: Callable[[Array], Array]


_LOGISTIC_SCALE = 0.58  # gives about unit spread
_STUDENT_DEGREES = 4
_NORMAL = Noise(ndtr, lambda x: -(x**2) / 2)
_LOGISTIC = Noise(
    lambda x: expit(x / _LOGISTIC_SCALE),
    lambda x: x / _LOGISTIC_SCALE - 2 * np.logaddexp(0, x / _LOGISTIC_SCALE),
)
_STUDENT = Noise(
    lambda x: stdtr(_STUDENT_DEGREES, x),
    lambda x: -(_STUDENT_DEGREES + 1) / 2 * np.log1p(x**2 / _STUDENT_DEGREES),
)
LATENT = np.linspace(-12, 22, 600)  # wide enough for both classes of each of `TWO_CLASSES`


class TwoClasses(NamedTuple):
    """On some hidden scale, negatives are `noise` and positives are `distance + spread * noise`.

    Only the scores' ranks are used. The tails of the noise set those of the risk, which no labels
    show when the classes are far apart.
    """

    noise: Noise
    distance: float
    spread: float
    bends: float
    weight: float


TWO_CLASSES = (
    TwoClasses(_NORMAL, 0.7, 1.0, 0.15, 0.03),
    TwoClasses(_NORMAL, 1.5, 1.0, 1.2, 0.06),
    TwoClasses(_NORMAL, 3.0, 1.0, 1.2, 0.06),
    TwoClasses(_NORMAL, 4.0, 1.0, 0.15, 0.07),
    TwoClasses(_NORMAL, 5.0, 1.0, 0.15, 0.05),
    TwoClasses(_NORMAL, 1.2, 1.6, 1.2, 0.03),
    TwoClasses(_NORMAL, 4.5, 1.6, 1.2, 0.08),
    TwoClasses(_LOGISTIC, 4.5, 1.0, 0.15, 0.05),
    TwoClasses(_STUDENT, 2.0, 1.0, 1.2, 0.05),
    TwoClasses(_STUDENT, 6.0, 1.0, 0.15, 0.05),
)
STRENGTH_SD = 0.2  # of the factor on such a pair's log likelihood ratio
DISTANCE_SD = 0.4  # the least SD of its distance, which sets that factor's for a near pair


@cache
def on_latent_scale(classes: TwoClasses) -> tuple[Array, Array, Array]:
    """Over `LATENT`: the negatives' and the positives' CDFs, and the log likelihood ratio."""
    noise, as_noise = classes.noise, (LATENT - classes.distance) / classes.spread
    log_ratio = noise.log_density(as_noise) - np.log(classes.spread) - noise.log_density(LATENT)
    return noise.cdf(LATENT), noise.cdf(as_noise), log_ratio
