"""A posterior under other settings, with as many of its draws kept as possible."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesroc.data.counts import Counts
from bayesroc.errors import InputError
from bayesroc.models.curves import replace_prevalence
from bayesroc.models.fitting import as_settings, fit_state
from bayesroc.posterior import Settings, State
from bayesroc.priors import Beta


def fitted_from(state: State, purpose: str) -> tuple[Counts, Settings]:
    if state.counts is None or state.settings is None:
        raise InputError(
            f"posterior must carry its counts and settings for {purpose}; one from "
            "Posterior.from_datatree has only draws"
        )
    return state.counts, state.settings


def refitted(state: State, **changes: Any) -> State:
    """The state with another model, prior or prevalence; itself if they are what it has."""
    if not changes:
        return state
    counts, settings = fitted_from(state, f"a refit with another {' or '.join(changes)}")
    given = {name: getattr(settings, name) for name in ("model", "prior", "prevalence")} | changes
    # The same seed, so that the draws differ no more than they must.
    wanted = as_settings(
        **given, sampler=None, draws=settings.draws, chains=settings.chains, rng=settings.seed
    )
    return state if wanted == replace(settings, sampler=None) else fit_state(counts, wanted)


def at_prevalence(state: State, prevalence: float | Beta) -> State:
    if state.settings is not None and state.settings.prevalence == prevalence:
        return state
    stream = np.random.SeedSequence(0, spawn_key=(0x5EE9,))
    return replace_prevalence(state, prevalence, np.random.default_rng(stream))
