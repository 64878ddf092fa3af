"""What a new period's scores say about its risk: new mass = old mass x exp(a y + g(score)).

`a` moves the classes and `g` the scores. Each hypothesis is a normal prior on the two, which the
scores weigh and update on a few wide bins. docs/method.md explains the choices.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import chdtrc, logsumexp, ndtri, softmax

from bayesroc._types import Array
from bayesroc.models.matrices import positive_power, signed
from bayesroc.models.smooth.family import Curve


class _Hypothesis(NamedTuple):
    """The prior SD of `a`, the prior size of `g`, and their weight."""

    class_sd: float
    score_sd: float
    weight: float


class _Drift(NamedTuple):
    """A drift of the risk that the scores can't show: SDs of its level, and its slope and bends."""

    level_sd: float
    shape_sd: float
    weight: float


class _ScoreShapes(NamedTuple):
    """The size of each way in which `g` may run, for a `score_sd` of 1."""

    rank_tilt: float
    normal_tilt: float
    bend: float
    noise: float


class _DriftShapes(NamedTuple):
    """For a `shape_sd` of 1: the size of a change of slope, and what divides each cosine."""

    slope: float
    wave_divisors: tuple[float, ...]


_SCORE_SDS = (0.15, 0.5, 1.5)
_HYPOTHESES = (
    _Hypothesis(0.0, 0.0, 0.15),  # nothing moved
    _Hypothesis(1.0, 0.0, 0.25),  # the classes
    *(_Hypothesis(0.0, score_sd, 0.1) for score_sd in _SCORE_SDS),  # the scores
    *(_Hypothesis(0.8, score_sd, 0.1) for score_sd in _SCORE_SDS),  # both
)
_NOTHING_MOVED, _CLASSES_MOVED = 0, 1  # their places among the hypotheses
_DRIFTS = (_Drift(0.1, 0.03, 0.2), _Drift(0.7, 0.15, 0.68), _Drift(1.5, 0.5, 0.12))
_SCORE_SHAPES = _ScoreShapes(rank_tilt=2, normal_tilt=0.7, bend=0.2, noise=0.2)
_DRIFT_SHAPES = _DriftShapes(slope=0.7, wave_divisors=(1, 1, 1.5, 2))
_LEAST_WEIGHT = 1e-4  # of a curve, so that enough labels can overrule any reading of the scores
_SLACK = 0.02  # in g: with millions of scores, nothing is exactly the same

_SHIFTS = np.arange(-140, 141) * 0.05  # the grid for a, from -7 to 7
_KNOTS = _SHIFTS[::10]  # where the moments are computed; splines give the rest
_LEAST_CLASS_SD = 1e-3  # so far under the grid's step that it stands for an SD of 0
_COMPONENTS = 8  # principal components that are kept of the old draws
_SAMPLED_POINTS = 60  # from which those are found
_LEAST_MASS = 1e-12  # keeps the log of an empty bin finite
_LEAST_TAIL = 1e-4  # keeps the normal score of a rank finite


class Shifted(NamedTuple):
    """The prior on the new risk, and what the scores showed on the way.

    `p_values` test that nothing moved, and that only the classes did. `log_odds` are draws of the
    risk if only the classes moved, and if only the scores did: shape (2, draws, points).
    """

    curves: list[Curve]
    p_values: Array
    log_odds: Array


def shifted(
    log_odds: Array, cases: Array, old: Array, new: Array, blind: Array, rng: np.random.Generator
) -> Shifted:
    """From old draws of the `log_odds` at the new points, of which each has some `cases`.

    `old` has the same draws' masses in the wide bins, of shape (class, draws, wide bins), and
    `new` the new scores' counts there. At `blind` points the risk may drift apart from the rest.
    """
    mean, weights = log_odds.mean(axis=0), cases / cases.sum() + 1 / len(cases)
    quantiles = (np.arange(_SAMPLED_POINTS) + 0.5) / _SAMPLED_POINTS
    sampled_points = np.searchsorted(weights.cumsum(), quantiles * weights.sum())
    deviations = (log_odds - mean)[:, sampled_points]
    factors = np.linalg.svd(deviations, full_matrices=False)[0][:, :_COMPONENTS]
    factors = signed(factors) * np.sqrt(len(factors))  # standard, and independent
    loadings = (log_odds - mean).T @ factors / len(factors)

    # For each a: what is left for g to explain, its covariance, and that with the factors.
    centring = np.linalg.svd(np.ones((1, len(new))))[2][1:].T
    expected = np.log(old[0] + np.exp(_KNOTS[:, None, None]) * old[1] + _LEAST_MASS) @ centring
    knot_middle = expected.mean(axis=1)
    spread = expected - knot_middle[:, None]
    knot_covariance = spread.swapaxes(1, 2) @ spread / len(factors)
    knot_cross = factors.T @ spread / len(factors)
    middle = make_interp_spline(_KNOTS, knot_middle)(_SHIFTS)
    cross = make_interp_spline(_KNOTS, knot_cross)(_SHIFTS)
    covariance = make_interp_spline(_KNOTS, knot_covariance, k=1)(_SHIFTS)  # stays positive
    residuals = np.log(new + 0.5) @ centring - middle
    covariance += centring.T * (1 / (new + 0.5) + _SLACK**2) @ centring
    shapes = centring.T @ _shapes(old.mean(axis=1).sum(axis=0))

    levels = np.column_stack([region for region in (~blind, blind) if region.any()])
    drifts = _drifts(mean, weights)
    curves, misfits, log_odds_draws = [], [], []
    for class_sd, score_sd, weight in _HYPOTHESES:
        total = covariance + score_sd**2 * shapes @ shapes.T
        inverse = np.linalg.inv(total)
        weighted_residuals = (inverse @ residuals[..., None])[..., 0]
        misfit = (weighted_residuals * residuals).sum(axis=1)
        misfits.append(misfit)
        prior = -((_SHIFTS / max(class_sd, _LEAST_CLASS_SD)) ** 2) / 2
        evidence = prior - logsumexp(prior) - (misfit + np.linalg.slogdet(total)[1]) / 2
        chance = softmax(evidence)
        # One normal for the factors and a together.
        given = np.c_[(cross @ weighted_residuals[..., None])[..., 0], _SHIFTS]
        centre = chance @ given
        variance = (given - centre).T * chance @ (given - centre)
        known = np.tensordot(chance, cross @ inverse @ cross.swapaxes(1, 2), 1)
        variance[:-1, :-1] += np.eye(len(known)) - known
        basis = np.c_[loadings, np.ones(len(mean))]
        offset, columns = mean + basis @ centre, basis @ positive_power(variance, 0.5)
        noise = rng.standard_normal((len(factors), len(centre)))
        log_odds_draws.append(offset + noise @ columns.T)
        for drift in _DRIFTS:
            with_drift = np.c_[columns, drift.level_sd * levels, drift.shape_sd * drifts]
            curves.append((np.log(weight * drift.weight) + logsumexp(evidence), offset, with_drift))

    log_weights, offsets, columns = zip(*curves, strict=True)
    chances = softmax(log_weights) + _LEAST_WEIGHT
    family = list(map(Curve, chances, offsets, columns))
    no_shift = len(_SHIFTS) // 2
    tests = (
        (len(new) - 1, misfits[_NOTHING_MOVED][no_shift]),
        (len(new) - 2, misfits[_CLASSES_MOVED].min()),
    )
    p_values = [chdtrc(degrees, misfit) if degrees > 0 else np.nan for degrees, misfit in tests]
    return Shifted(family, np.array(p_values), np.array([log_odds_draws[_CLASSES_MOVED], log_odds]))


def _shapes(masses: Array) -> Array:
    """The ways in which g may run: a tilt in the ranks or in their normal scores, bends, noise."""
    rank = (masses.cumsum() - masses / 2) / masses.sum()
    z = ndtri(rank.clip(_LEAST_TAIL, 1 - _LEAST_TAIL))
    rank_tilt, normal_tilt, bend, noise = _SCORE_SHAPES
    return np.asarray(np.c_[rank_tilt * rank, normal_tilt * z, bend * z**2, noise * np.eye(len(z))])


def _drifts(log_odds: Array, weights: Array) -> Array:
    """A change of slope, and cosines along the ranks: shape (points, 5)."""
    weights = weights / weights.sum()
    centred, rank = log_odds - weights @ log_odds, weights.cumsum() - weights / 2
    divisors = _DRIFT_SHAPES.wave_divisors
    waves = np.cos(np.pi * np.outer(rank, np.arange(1, len(divisors) + 1))) / divisors
    return np.asarray(np.c_[centred * _DRIFT_SHAPES.slope, waves])
