"""Sampling any model through PyMC."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesroc.data.counts import Counts
from bayesroc.models.beta_binomial import exact_quantities
from bayesroc.models.convergence import sampling_doubts
from bayesroc.models.hierarchical import model as hierarchical
from bayesroc.models.hierarchical.layout import Layout
from bayesroc.models.predictive import likelihood_groups, predictive_groups
from bayesroc.models.pymc_models import beta_binomial_model, smooth_model
from bayesroc.models.sampling import run_nuts, sample_stats
from bayesroc.models.smooth.model import SmoothFit
from bayesroc.posterior import Settings, State

_KEPT = ("tpr", "fpr", "prevalence", "tpr_beyond", "fpr_beyond", "log_prior")


def build(counts: Counts, settings: Settings) -> tuple[Any, SmoothFit | None]:
    if settings.model == "hierarchical":
        return hierarchical.hierarchical_model(Layout(counts), counts.groups), None
    if settings.model == "smooth":
        fit = SmoothFit(counts, settings.prior)
        return smooth_model(fit, settings.prior), fit
    return beta_binomial_model(counts, settings.prior), None


def sample(counts: Counts, settings: Settings, rng: np.random.Generator) -> State:
    if settings.model == "hierarchical":
        return hierarchical.sample(counts, settings, rng)
    model, fit = build(counts, settings)
    tree = run_nuts(model, settings, rng)
    posterior = tree["posterior"].to_dataset()
    state = State(
        scale=counts.scale,
        chains=settings.chains,
        draws={
            name: posterior[name].to_numpy().reshape(-1, *posterior[name].shape[2:])
            for name in _KEPT
            if name in posterior
        },
        exact={} if fit else exact_quantities(counts, settings.prior),
        curve="smooth" if fit else "steps",
        counts=counts,
    )
    extras = {"sample_stats": sample_stats(tree), **predictive_groups(state, rng)}
    state = replace(state, extras=extras | (likelihood_groups(state) if fit else {}))
    return replace(state, warnings=(*(fit.doubts() if fit else ()), *sampling_doubts(state)))
