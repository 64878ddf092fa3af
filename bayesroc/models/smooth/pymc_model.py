"""The smooth model in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import block_diag

from bayesroc._types import Array
from bayesroc.models.nuts import add_rates, dirichlet_masses
from bayesroc.models.risk_curve import GRAIN_SCALE, GRAIN_SHAPE
from bayesroc.models.smooth.model import SmoothModel
from bayesroc.priors import Prior


def smooth_model(smooth: SmoothModel, prior: Prior) -> Any:
    """The choice of curve is summed out, so that NUTS sees one smooth density.

    Each curve reads the same vector `z` through its own Laplace approximation. That is only a
    change of variables: the posterior is exact, and close to a standard normal in `z`.
    """
    counts, regression = smooth.counts, smooth.regression
    fitted, width = regression.approximations, regression.dimensions
    coords = {
        "threshold": counts.thresholds,
        "end": ["under", "over"],
        "bin": np.arange(len(counts.positives)),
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
    log_weights = np.array(
        [np.log(laplace.curve.weight) + laplace.log_volume for laplace in fitted]
    )
    with pm.Model(coords=coords) as model:
        z = pm.Flat("z", dims="coefficient")
        coefficients = modes + _apply(roots, z)
        log_odds = centres + _apply(in_cells @ roots, z)
        log_priors = -(coefficients**2) / 2
        log_likelihood = regression.positives * log_odds - regression.cases * pt.softplus(log_odds)
        joint = log_weights + log_priors.sum(axis=1) + log_likelihood.sum(axis=1)
        total = pt.logsumexp(joint)
        pm.Potential("labels", total)

        # Given z, draw the curve back from its conditional distribution.
        curve = pt.sum(pt.cumsum(pt.exp(joint - total))[:-1] < pm.Uniform("curve_quantile"))
        offsets = pt.as_tensor(np.array([laplace.curve.offset for laplace in fitted]))
        columns = pt.as_tensor(
            np.array([_padded(laplace.curve.columns, width) for laplace in fitted])
        )
        chosen = (offsets[curve] + _apply(columns[curve], coefficients[curve]))[smooth.point]
        pm.Deterministic("log_odds", chosen[1:-1], dims="bin")
        pm.Deterministic("log_prior", (log_priors * used).sum(axis=1)[curve])

        pooled = dirichlet_masses("case", counts.positives + counts.negatives, prior.prevalence)
        risk, complement = pt.sigmoid(chosen), pt.sigmoid(-chosen)
        deviation = _grain(risk, complement, smooth.grain)
        positive = pooled * (risk + deviation)
        add_rates("tpr", positive)
        add_rates("fpr", pooled * (complement - deviation))
        pm.Deterministic("prevalence", positive.sum() / pooled.sum())
    return model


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
