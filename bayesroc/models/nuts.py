"""Sampling either model through PyMC."""

import importlib.util
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import convert_to_datatree

from bayesroc.data.counts import Counts
from bayesroc.errors import InputError
from bayesroc.models.beta_binomial import exact_quantities
from bayesroc.models.convergence import sampling_doubts
from bayesroc.models.predictive import likelihood_groups, predictive_groups
from bayesroc.models.pymc_models import beta_binomial_model, smooth_model
from bayesroc.models.smooth.model import SmoothFit
from bayesroc.posterior import Settings, State

_KEPT = ("tpr", "fpr", "prevalence", "tpr_beyond", "fpr_beyond", "log_prior")


def build(counts: Counts, settings: Settings) -> tuple[Any, SmoothFit | None]:
    if not counts.whole:
        raise InputError(
            "sample_weight must be whole numbers for a PyMC model, whose likelihood counts cases; "
            "got fractions. Leave sampler at None"
        )
    if settings.model == "smooth":
        fit = SmoothFit(counts, settings.prior)
        return smooth_model(fit, settings.prior), fit
    return beta_binomial_model(counts, settings.prior), None


def run_nuts(
    model: Any, settings: Settings, rng: np.random.Generator, **options: Any
) -> xr.DataTree:
    if settings.sampler == "nutpie" and importlib.util.find_spec("nutpie") is None:
        raise InputError("sampler='nutpie' needs that package: install bayesroc's extra [nutpie]")
    trace = pm.sample(
        model=model,
        draws=settings.draws,
        chains=settings.chains,
        # Worker processes would need users' scripts to guard their top level.
        cores=None if settings.sampler == "nutpie" else 1,
        nuts_sampler="nutpie" if settings.sampler == "nutpie" else "pymc",
        random_seed=int(rng.integers(2**31)),
        compute_convergence_checks=False,
        **{"target_accept": 0.9, **options},
    )
    tree: xr.DataTree = convert_to_datatree(trace)
    return tree


def sample(counts: Counts, settings: Settings, rng: np.random.Generator) -> State:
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


def sample_stats(tree: xr.DataTree) -> xr.Dataset:
    """The sampler's numbers, without the texts and settings that netCDF can't always hold."""
    stats = tree["sample_stats"].to_dataset()
    return stats[[name for name in stats if stats[name].dtype.kind in "biuf"]].drop_attrs()
