"""Every rate, as a function of TPR, FPR and prevalence."""

from dataclasses import dataclass

import numpy as np

from bayesroc._types import Array
from bayesroc.data.scale import Place
from bayesroc.posterior import State

MEANINGS = {
    "tpr": "P(flagged | positive)",
    "fpr": "P(flagged | negative)",
    "tnr": "P(not flagged | negative)",
    "fnr": "P(not flagged | positive)",
    "precision": "P(positive | flagged)",
    "npv": "P(negative | not flagged)",
    "lr_positive": "P(flagged | positive) / P(flagged | negative)",
    "lr_negative": "P(not flagged | positive) / P(not flagged | negative)",
    "accuracy": "P(correct)",
    "f1": "harmonic mean of P(flagged | positive) and P(positive | flagged)",
    "share_flagged": "P(flagged)",
}


def ratio(top: Array, bottom: Array) -> Array:
    """Division for which 0/0 is undefined (NaN) and x/0 is infinite, without a warning."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.divide(top, bottom))


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Rates at some draws and thresholds, as arrays that broadcast together."""

    tpr: Array
    fpr: Array
    prevalence: Array

    @property
    def tnr(self) -> Array:
        return 1 - self.fpr

    @property
    def fnr(self) -> Array:
        return 1 - self.tpr

    @property
    def tp(self) -> Array:
        return np.asarray(self.prevalence * self.tpr)

    @property
    def fn(self) -> Array:
        return np.asarray(self.prevalence * self.fnr)

    @property
    def fp(self) -> Array:
        return np.asarray((1 - self.prevalence) * self.fpr)

    @property
    def tn(self) -> Array:
        return np.asarray((1 - self.prevalence) * self.tnr)

    @property
    def share_flagged(self) -> Array:
        return np.asarray(self.tp + self.fp)

    @property
    def precision(self) -> Array:
        return ratio(self.tp, self.share_flagged)

    @property
    def npv(self) -> Array:
        return ratio(self.tn, self.tn + self.fn)

    @property
    def lr_positive(self) -> Array:
        return ratio(self.tpr, self.fpr)

    @property
    def lr_negative(self) -> Array:
        return ratio(self.fnr, self.tnr)

    @property
    def accuracy(self) -> Array:
        return np.asarray(self.tp + self.tn)

    @property
    def f1(self) -> Array:
        return ratio(2 * self.tp, self.prevalence + self.share_flagged)


def outcomes_at(state: State, place: Place) -> Outcomes:
    """Draws at one threshold, each of shape (draws,)."""

    def rate(name: str) -> Array:
        if place.beyond and f"{name}_beyond" in state.draws:
            return state.draws[f"{name}_beyond"][:, min(place.position, 1)]
        return state.draws[name][:, place.position]

    return Outcomes(rate("tpr"), rate("fpr"), state.draws["prevalence"])


def mean_outcomes(state: State) -> Outcomes:
    """Rates of shape (thresholds,) whose tp, fn, fp and tn are the posterior means of those."""
    means = state.means
    prevalence = np.asarray(means["prevalence"])
    return Outcomes(means["tp"] / prevalence, means["fp"] / (1 - prevalence), prevalence)
