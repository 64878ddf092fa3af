"""Running NUTS, the same way on PyMC 5 and 6."""

import importlib.util
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import convert_to_datatree

from bayesroc.errors import InputError
from bayesroc.posterior import Settings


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


def sample_stats(tree: xr.DataTree) -> xr.Dataset:
    """The sampler's numbers, without the texts and settings that netCDF can't always hold."""
    stats = tree["sample_stats"].to_dataset()
    return stats[[name for name in stats if stats[name].dtype.kind in "biuf"]].drop_attrs()
