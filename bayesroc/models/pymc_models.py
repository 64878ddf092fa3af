"""Both models in PyMC. Each has the variables tpr, fpr and prevalence."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.models.smooth.model import SmoothFit
from bayesroc.priors import Beta, Prior


def beta_binomial_model(counts: Counts, prior: Prior) -> Any:
    with pm.Model(coords={"threshold": counts.thresholds, "end": ["under", "over"]}) as model:
        _rates("tpr", _masses("positive", counts.positives, prior.tpr))
        _rates("fpr", _masses("negative", counts.negatives, prior.fpr))
        # Beta(a, b) as a density on the log-odds, where Haldane's prior can be written too.
        positives, negatives = counts.n_positives, counts.n_negatives
        spread = np.sqrt(1 / positives + 1 / negatives)
        log_odds = np.log(positives / negatives) + spread * pm.Flat("prevalence_z")
        beta = prior.prevalence
        pm.Potential(
            "prevalence_prior", -beta.a * pt.softplus(-log_odds) - beta.b * pt.softplus(log_odds)
        )
        prevalence = pm.Deterministic("prevalence", pt.sigmoid(log_odds))
        pm.Binomial(
            "n_positives", round(positives + negatives), prevalence, observed=round(positives)
        )
    return model


def smooth_model(fit: SmoothFit, prior: Prior) -> Any:
    """The choice of curve is summed out, so that NUTS sees one smooth density.

    Each curve reads the same vector `z` through its own Laplace approximation. That is only a
    change of variables: the posterior is exact, and close to a standard normal in `z`.
    """
    counts, regression, kept = fit.counts, fit.regression, fit.regression.kept
    cells = regression.family
    coords = {
        "threshold": counts.thresholds,
        "end": ["under", "over"],
        "bin": np.arange(len(counts.positives)),
        "coefficient": np.arange(regression.modes.shape[1]),
    }
    with pm.Model(coords=coords) as model:
        z = pm.Flat("z", dims="coefficient")
        coefficients = regression.modes + _apply(regression.roots, z)
        centres = cells.offsets[kept] + (cells.columns[kept] @ regression.modes[..., None])[..., 0]
        log_odds = centres + _apply(cells.columns[kept] @ regression.roots, z)
        log_prior = -(coefficients**2).sum(axis=1) / 2
        log_likelihood = regression.positives * log_odds - regression.cases * pt.softplus(log_odds)
        joint = (
            cells.log_weights[kept]
            + regression.log_volumes
            + log_prior
            + log_likelihood.sum(axis=1)
        )
        total = pt.logsumexp(joint)
        pm.Potential("labels", total)

        # Given z, draw the curve back from its conditional distribution.
        curve = pt.sum(pt.cumsum(pt.exp(joint - total))[:-1] < pm.Uniform("curve_quantile"))
        offsets = pt.as_tensor(fit.family.offsets[kept][:, fit.point])
        columns = pt.as_tensor(fit.family.columns[kept][:, fit.point])
        chosen = offsets[curve] + (columns[curve] * coefficients[curve]).sum(axis=1)
        pm.Deterministic("log_odds", chosen[1:-1], dims="bin")
        pm.Deterministic("log_prior", log_prior[curve])

        pooled = _masses("case", counts.positives + counts.negatives, prior.prevalence)
        positive = pooled * pt.sigmoid(chosen)
        _rates("tpr", positive)
        _rates("fpr", pooled * pt.sigmoid(-chosen))
        pm.Deterministic("prevalence", positive.sum() / pooled.sum())
    return model


def _apply(matrices: Array, vector: Any) -> Any:
    """Each matrix times the vector, without the BLAS that PyTensor may not find."""
    return (matrices * vector).sum(axis=-1)


def _masses(name: str, cases: Array, prior: Beta) -> Any:
    """Unnormalised masses of the bins and the two ends, whose shares are Dirichlet.

    PyMC's Dirichlet can't take the zero pseudo-counts of the inner bins. Poisson counts with a
    flat prior on each log rate give the same shares, and leave the rates independent.
    """
    filled = np.flatnonzero(cases)
    seen = cases[filled]
    pm.modelcontext(None).add_coord(f"{name}_bin", filled)
    rates = seen * pt.exp(pm.Flat(f"{name}_z", dims=f"{name}_bin") / np.sqrt(seen))
    pm.Poisson(f"{name}_counts", rates, observed=seen.astype(np.int64), dims=f"{name}_bin")
    under, over = (
        pm.Gamma(f"{name}_{end}", shape, 1)[None] if shape else pt.zeros(1, dtype="float64")
        for end, shape in (("under", prior.b), ("over", prior.a))
    )
    return pt.concatenate([under, pt.set_subtensor(pt.zeros(len(cases))[filled], rates), over])


def _rates(name: str, masses: Any) -> None:
    sums = pt.cumsum(masses[::-1])[::-1]
    shares = sums[1:] / sums[0]
    pm.Deterministic(name, pt.concatenate([[1.0], shares[1:-1], [0.0]]), dims="threshold")
    pm.Deterministic(f"{name}_beyond", pt.stack([shares[0], shares[-1]]), dims="end")
