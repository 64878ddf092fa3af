"""Gamma draws, of which the Bayesian bootstrap's weights are made."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.tally import Tally
from bayesroc.priors import Beta, Prior

SEED_LIMIT = 2**63  # the range of a signed 64-bit integer
_VARIANCE_ROUNDING = 1e-12  # relative: amounts that vary less are all the same


def gamma_draws(shapes: Array, size: int, rng: np.random.Generator) -> Array:
    """From shapes (..., bins) to draws (..., size, bins). This is most of a fit's time.

    NumPy is quickest with one shape at a time and with SFC64. Two threads each take every other
    bin, with a stream of their own, so the result does not depend on their timing.
    """
    flat, draws = shapes.ravel(), np.zeros((shapes.size, size))

    def fill(first: int, seed: int) -> None:
        stream = np.random.Generator(np.random.SFC64(seed))
        for row in first + 2 * np.flatnonzero(flat[first::2]):
            stream.standard_gamma(flat[row], out=draws[row])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, (0, 1), rng.integers(SEED_LIMIT, size=2)))
    return draws.reshape(*shapes.shape, size).swapaxes(-1, -2)


def with_end_bins(cases: Array, prior: Beta) -> Array:
    """The bins' counts, with the prior's pseudo-counts in an extra bin at each end."""
    return np.concatenate([[prior.b], cases, [prior.a]])


def end_counts(prior: Prior) -> Array:
    """The prior's negatives and positives, at the low end and the high one: (2, 2)."""
    return np.array([[prior.fpr.b, prior.fpr.a], [prior.tpr.b, prior.tpr.a]])


def amount_moments(tally: Tally, prior: Beta, n_positives: float) -> Array:
    """The positives, their amounts and their squared amounts, with end bins: (3, bins + 2).

    `n_positives` is their number as independent cases, of which a pseudo-count is one.
    """
    assert tally.amounts is not None
    moments = np.array([tally.positives, *tally.amounts])
    typical = moments.sum(axis=1) / n_positives
    return np.asarray(np.c_[prior.b * typical, moments, prior.a * typical])


def mean_amounts(moments: Array, size: int, rng: np.random.Generator) -> Array:
    """Gamma draws of each bin's mean amount, as varied as its rows' own weights would make it."""
    mean, square = moments[1:] / np.maximum(moments[0], TINY)
    variance = (square - mean**2) / (moments[0] + 1)
    draws = np.tile(mean[:, None], size).T
    varied = (variance > _VARIANCE_ROUNDING * mean**2) & (mean > 0)
    shapes = mean[varied] ** 2 / variance[varied]
    draws[:, varied] *= gamma_draws(shapes, size, rng) / shapes
    return draws
