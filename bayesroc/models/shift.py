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

# (sd of a, size of g, weight): nothing moved; the classes; the scores; both.
_HYPOTHESES = (
    (0.0, 0.0, 0.15),
    (1.0, 0.0, 0.25),
    *((0.0, size, 0.1) for size in (0.15, 0.5, 1.5)),
    *((0.8, size, 0.1) for size in (0.15, 0.5, 1.5)),
)
# A drift of the risk that the scores can't show: (sd of its level, of its slope and bends, weight).
_DRIFTS = ((0.1, 0.03, 0.2), (0.7, 0.15, 0.68), (1.5, 0.5, 0.12))
_SHIFTS = np.arange(-140, 141) * 0.05
_SLACK = 0.02  # in g: with millions of scores, nothing is exactly the same
_COMPONENTS = 8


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
    some = np.searchsorted(weights.cumsum(), (np.arange(60) + 0.5) / 60 * weights.sum())
    factors = np.linalg.svd((log_odds - mean)[:, some], full_matrices=False)[0][:, :_COMPONENTS]
    factors = signed(factors) * np.sqrt(len(factors))  # standard, and independent
    loadings = (log_odds - mean).T @ factors / len(factors)

    # For each a: what is left for g to explain, its covariance, and that with the factors.
    centring = np.linalg.svd(np.ones((1, len(new))))[2][1:].T
    expected = np.log(old[0] + np.exp(_SHIFTS[::10, None, None]) * old[1] + 1e-12) @ centring
    spread = expected - (middle := expected.mean(axis=1))[:, None]
    moments = (
        middle,
        spread.swapaxes(1, 2) @ spread / len(factors),
        factors.T @ spread / len(factors),
    )
    middle, cross = (make_interp_spline(_SHIFTS[::10], own)(_SHIFTS) for own in moments[::2])
    covariance = make_interp_spline(_SHIFTS[::10], moments[1], k=1)(_SHIFTS)  # stays positive
    residuals = np.log(new + 0.5) @ centring - middle
    covariance += centring.T * (1 / (new + 0.5) + _SLACK**2) @ centring
    shapes = centring.T @ _shapes(old.mean(axis=1).sum(axis=0))

    levels = np.c_[~blind, blind][:, [(~blind).any(), blind.any()]]
    drifts, curves, misfits, centres = _drifts(mean, weights), [], [], []
    for reach, size, weight in _HYPOTHESES:
        total = covariance + size**2 * shapes @ shapes.T
        inverse = np.linalg.inv(total)
        pull = (inverse @ residuals[..., None])[..., 0]
        misfits.append(misfit := (pull * residuals).sum(axis=1))
        prior = -((_SHIFTS / max(reach, 1e-3)) ** 2) / 2
        evidence = prior - logsumexp(prior) - (misfit + np.linalg.slogdet(total)[1]) / 2
        chance = softmax(evidence)
        # One normal for the factors and a together.
        given = np.c_[(cross @ pull[..., None])[..., 0], _SHIFTS]
        centre = chance @ given
        variance = (given - centre).T * chance @ (given - centre)
        known = np.tensordot(chance, cross @ inverse @ cross.swapaxes(1, 2), 1)
        variance[:-1, :-1] += np.eye(len(known)) - known
        basis = np.c_[loadings, np.ones(len(mean))]
        offset, columns = mean + basis @ centre, basis @ positive_power(variance, 0.5)
        centres.append(offset + rng.standard_normal((len(factors), len(centre))) @ columns.T)
        for level, bend, share in _DRIFTS:
            own = np.c_[columns, level * levels, bend * drifts]
            curves.append((np.log(weight * share) + logsumexp(evidence), offset, own))

    log_weights, offsets, columns = zip(*curves, strict=True)
    # A little doubt stays, so that enough labels can overrule any reading of the scores.
    chances = softmax(log_weights) + 1e-4
    family = list(map(Curve, chances, offsets, columns))
    tests = (len(new) - 1, misfits[0][len(_SHIFTS) // 2]), (len(new) - 2, misfits[1].min())
    p_values = [chdtrc(degrees, misfit) if degrees > 0 else np.nan for degrees, misfit in tests]
    return Shifted(family, np.array(p_values), np.array([centres[1], log_odds]))


def _shapes(masses: Array) -> Array:
    """The ways in which g may run: a tilt in the ranks or in their normal scores, bends, noise."""
    rank = (masses.cumsum() - masses / 2) / masses.sum()
    z = ndtri(rank.clip(1e-4, 1 - 1e-4))
    return np.asarray(np.c_[2 * rank, 0.7 * z, 0.2 * z**2, 0.2 * np.eye(len(z))])


def _drifts(log_odds: Array, weights: Array) -> Array:
    """A change of slope, and hinges along the ranks: shape (points, 5)."""
    weights = weights / weights.sum()
    centred, rank = log_odds - weights @ log_odds, weights.cumsum() - weights / 2
    waves = np.cos(np.pi * np.outer(rank, [1, 2, 3, 4])) / [1, 1, 1.5, 2]
    return np.asarray(np.c_[centred * 0.7, waves])
