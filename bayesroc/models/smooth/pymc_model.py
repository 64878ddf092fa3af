"""The smooth model in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import block_diag
from scipy.special import expit, softmax

from bayesroc._types import Array
from bayesroc.models.nuts import add_rates
from bayesroc.models.risk_curve import GRAIN_SCALE, GRAIN_SHAPE
from bayesroc.models.smooth.inference import Laplace, regress
from bayesroc.models.smooth.jumps import with_jumps
from bayesroc.models.smooth.model import SmoothModel


def smooth_model(smooth: SmoothModel) -> Any:
    """The labels given the scores. The curve is summed out, so that NUTS sees one smooth density.

    Each curve reads the same vector `z` through its own Laplace approximation. That is only a
    change of variables: the posterior is exact, and close to a standard normal in `z`.
    """
    counts, regression = smooth.counts, smooth.regression
    fitted = _every_curve(smooth)
    width = max(len(laplace.mode) for laplace in fitted)
    coords = {
        "threshold": counts.thresholds,
        "end": ["under", "over"],
        "bin": np.arange(len(counts.positives)),
        "cell": np.arange(len(regression.cases)),
        "coefficient": np.arange(width),
    }
    # A curve with fewer coefficients leaves the rest of `z` to a standard normal prior.
    used = np.array([np.arange(width) < len(laplace.mode) for laplace in fitted])
    modes = np.array([_padded(laplace.mode, width) for laplace in fitted])
    roots = np.array(
        [block_diag(laplace.root.T, np.eye(width))[:width, :width] for laplace in fitted]
    )
    centres = np.array([laplace.in_cells.log_odds(laplace.mode) for laplace in fitted])
    in_cells = np.array([_padded(laplace.in_cells.columns, width) for laplace in fitted])
    weights = np.array([laplace.curve.weight for laplace in fitted])
    with pm.Model(coords=coords) as model:
        z, coefficients, log_chances = _coefficients(weights / weights.sum(), modes, roots)
        log_odds = centres + _apply(in_cells @ roots, z)
        log_chances = _labels(regression.positives, regression.cases, log_chances, log_odds)

        # Given z and the labels, draw the curve back from its conditional distribution.
        curve = pt.sum(pt.cumsum(pt.exp(log_chances))[:-1] < pm.Uniform("curve_quantile"))
        offsets = pt.as_tensor(np.array([laplace.curve.offset for laplace in fitted]))
        columns = pt.as_tensor(
            np.array([_padded(laplace.curve.columns, width) for laplace in fitted])
        )
        chosen = (offsets[curve] + _apply(columns[curve], coefficients[curve]))[smooth.point]
        pm.Deterministic("log_odds", chosen[1:-1], dims="bin")
        pm.Deterministic("log_prior", -(coefficients**2 * used).sum(axis=1)[curve] / 2)

        pooled = _masses_of_scores(smooth.shapes)
        risk, complement = pt.sigmoid(chosen), pt.sigmoid(-chosen)
        deviation = _grain(risk, complement, smooth.grain)
        positive = pooled * (risk + deviation)
        add_rates("tpr", positive)
        add_rates("fpr", pooled * (complement - deviation))
        pm.Deterministic("prevalence", positive.sum() / pooled.sum())
    return model


def _every_curve(smooth: SmoothModel) -> list[Laplace]:
    """Forward draws need those that the labels rule out too. Fitted alone, none is dropped."""
    positives = smooth.counts.positives[smooth.filled]
    cases = positives + smooth.counts.negatives[smooth.filled]
    jumps = with_jumps(smooth.jumping, smooth.shares, positives, cases)
    return [
        regress([curve], positives, cases, smooth.starts, np.empty(0)).approximations[0]
        for curve in [*smooth.curves, *jumps.curves]
    ]


def _coefficients(weights: Array, modes: Array, roots: Array) -> tuple[Any, Any, Any]:
    """The variable `z`; and given it, each curve's coefficients and the log of its chance."""
    log_weights = np.log(weights) + np.linalg.slogdet(roots).logabsdet

    def log_joint(z: Any) -> Any:
        return log_weights + pm.logp(pm.Normal.dist(), modes + _apply(roots, z)).sum(axis=1)

    def draw(zeros: Array, rng: np.random.Generator, size: Any) -> Array:
        curve = rng.choice(len(weights), p=weights)
        return np.linalg.solve(roots[curve], rng.standard_normal(len(zeros)) - modes[curve])

    z = pm.CustomDist(
        "z",
        np.zeros(modes.shape[1]),  # gives its shape, and where NUTS starts
        logp=lambda value, _: pt.logsumexp(log_joint(value)),
        random=draw,
        support_point=lambda _, __, zeros: zeros,
        signature="(width)->(width)",
        dims="coefficient",
    )
    return z, modes + _apply(roots, z), pt.special.log_softmax(log_joint(z), axis=0)


def _labels(positives: Array, cases: Array, log_chances: Any, log_odds: Any) -> Any:
    """Observe the positives in each cell, and return the log of each curve's chance given them."""
    cases = cases.round().astype(np.int64)

    def log_joint(positives: Any, log_chances: Any, log_odds: Any) -> Any:
        return log_chances + (positives * log_odds - cases * pt.softplus(log_odds)).sum(axis=1)

    def draw(log_chances: Array, log_odds: Array, rng: np.random.Generator, size: Any) -> Array:
        curve = rng.choice(len(log_chances), p=softmax(log_chances))
        return rng.binomial(cases, expit(log_odds[curve]))

    labels = pm.CustomDist(
        "positives",
        log_chances,
        log_odds,
        logp=lambda *values: pt.logsumexp(log_joint(*values)),
        random=draw,
        signature="(curve),(curve,cell)->(cell)",
        dtype="int64",
        observed=positives.round().astype(np.int64),
        dims="cell",
    )
    return pt.special.log_softmax(log_joint(labels, log_chances, log_odds), axis=0)


def _masses_of_scores(shapes: Array) -> Any:
    """Unnormalised, for the bins and the two ends. Their shares are Dirichlet given the scores."""
    filled = np.flatnonzero(shapes)
    masses = pm.Gamma("case_mass", shapes[filled], 1)
    return pt.set_subtensor(pt.zeros(len(shapes))[filled], masses)


def _grain(risk: Any, complement: Any, by_bin: Array) -> Any:
    """How far each mass's risk lies off the curve, as in `draws_along`."""
    size = pm.Gamma("grain_size", GRAIN_SHAPE, 1 / GRAIN_SCALE)
    signs = pt.sign(pm.Normal("grain_side", dims="bin"))
    signs = pt.concatenate([[0.0], signs, [0.0]])
    deviation = pt.sqrt(risk * complement) * size * np.pad(by_bin, 1)
    return signs * pt.minimum(deviation, pt.minimum(risk, complement))


def _padded(values: Array, width: int) -> Array:
    """With zeros along the last axis."""
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, width - values.shape[-1])])


def _apply(matrices: Array, vector: Any) -> Any:
    """Each matrix times the vector, without the BLAS that PyTensor may not find."""
    return (matrices * vector).sum(axis=-1)
