"""Steps that every model shares between its draws and a posterior."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from bayesroc._types import Array
from bayesroc.data.counts import tail_sums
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
    """Take prevalence from outside the test set. Curves stay, unless groups show how they move."""
    if isinstance(prevalence, Beta):
        mean = prevalence.a / (prevalence.a + prevalence.b)
        draws = rng.beta(prevalence.a, prevalence.b, state.size)
    else:
        mean, draws = prevalence, np.full(state.size, prevalence)
    if "tilt" in state.draws:
        state = _tilted(
            state, logit(draws) - logit(state.draws["prevalence"].clip(1e-15, 1 - 1e-15))
        )
    return replace(
        state,
        draws={"sample_prevalence": state.draws["prevalence"], **state.draws, "prevalence": draws},
        exact={**state.exact, **independent_means(state.means["tpr"], state.means["fpr"], mean)},
        settings=state.settings and replace(state.settings, prevalence=prevalence),
    )


def shift_prevalence(state: State, shift: float) -> State:
    """Move prevalence along the log-odds, with its uncertainty."""

    def moved(prevalence: Array) -> Array:
        return np.asarray(expit(logit(prevalence) + shift).clip(1e-15, 1 - 1e-15))

    if "tilt" in state.draws:
        state = _tilted(state, np.full(state.size, shift))
    means, before = state.means, state.means["prevalence"]
    after = moved(before)
    joint = {"tp": means["tp"] * after / before, "fp": means["fp"] * (1 - after) / (1 - before)}
    return replace(
        state,
        draws={**state.draws, "prevalence": moved(state.draws["prevalence"])},
        exact={**state.exact, **means, **joint, "prevalence": after},
    )


def _tilted(state: State, change: Array) -> State:
    """A new group's curves, given that its logit prevalence is higher by `change`."""
    curves, score = {}, state.exact["tilt_score"]
    for rate, tilt in zip(("tpr", "fpr"), state.draws["tilt"].T, strict=True):
        factors = np.exp(np.outer(change * tilt, score).clip(-200, 200))
        sums = tail_sums(-np.diff(state.draws[rate]) * factors)
        curves[rate] = sums / sums[:, :1]
    return replace(state, draws={**state.draws, **curves}, exact={"tilt_score": score})
