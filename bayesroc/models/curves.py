"""Steps that every model shares between its draws and a posterior."""

from dataclasses import replace

import numpy as np

from bayesroc._types import Array
from bayesroc.posterior import State
from bayesroc.priors import Beta


def rates_from_masses(rate: str, masses: Array) -> dict[str, Array]:
    """Draws of one class's rate, from its masses of shape (draws, bins + 2).

    The first and last columns lie beyond the observed scores. `masses` is overwritten.
    """
    np.cumsum(masses[:, ::-1], axis=1, out=masses[:, ::-1])
    masses /= masses[:, :1].copy()
    rates = masses[:, 1:]
    beyond = rates[:, [0, -1]]
    rates[:, 0], rates[:, -1] = 1.0, 0.0
    return {rate: rates, f"{rate}_beyond": beyond}


def independent_means(tpr: Array, fpr: Array, prevalence: float) -> dict[str, Array]:
    """The exact means of a posterior in which prevalence is independent of the rates."""
    return {
        "tpr": tpr,
        "fpr": fpr,
        "prevalence": np.array(prevalence),
        "tp": prevalence * tpr,
        "fp": (1 - prevalence) * fpr,
    }


def replace_prevalence(state: State, prevalence: float | Beta, rng: np.random.Generator) -> State:
    """Keep each class's curve, and take prevalence from outside the test set."""
    if isinstance(prevalence, Beta):
        mean = prevalence.a / (prevalence.a + prevalence.b)
        draws = rng.beta(prevalence.a, prevalence.b, state.size)
    else:
        mean, draws = prevalence, np.full(state.size, prevalence)
    return replace(
        state,
        draws={"sample_prevalence": state.draws["prevalence"], **state.draws, "prevalence": draws},
        exact={**state.exact, **independent_means(state.means["tpr"], state.means["fpr"], mean)},
        settings=state.settings and replace(state.settings, prevalence=prevalence),
    )
