"""Every rate, as a function of TPR, FPR and prevalence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import tail_sums
from bayesroc.data.scale import Place
from bayesroc.errors import InputError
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
ALIASES = {"recall": "tpr", "sensitivity": "tpr", "specificity": "tnr", "ppv": "precision"}


def ratio(top: Array, bottom: Array) -> Array:
    """Division for which 0/0 is undefined (NaN) and x/0 is infinite, without a warning."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.divide(top, bottom))


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Rates at some draws and thresholds, as arrays that broadcast together.

    With amounts, `amount` is a positive's mean amount, and `caught` the part of it that is flagged.
    """

    tpr: Array
    fpr: Array
    prevalence: Array
    caught: Array | None = None
    amount: Array | float = 1.0

    @property
    def yield_per_positive(self) -> Array:
        return self.tpr if self.caught is None else self.caught

    @property
    def tp_amount(self) -> Array:
        if self.caught is None:
            raise InputError("a utility of amounts needs a posterior fitted with amount; got none")
        return np.asarray(self.prevalence * self.caught)

    @property
    def fn_amount(self) -> Array:
        return np.asarray(self.prevalence * self.amount - self.tp_amount)

    def __getattr__(self, name: str) -> Any:
        if name not in ALIASES:
            raise AttributeError(f"outcomes have no {name!r}; the rates are {', '.join(MEANINGS)}")
        return getattr(self, ALIASES[name])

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


def outcomes_in(state: State, rows: Any, columns: Any) -> Outcomes:
    """Index the draws. A slice of columns gets prevalence as a column beside it."""
    draws, per_draw = state.draws, (rows, None) if isinstance(columns, slice) else rows
    outcomes = Outcomes(
        draws["tpr"][rows, columns], draws["fpr"][rows, columns], draws["prevalence"][per_draw]
    )
    if "caught" not in draws:
        return outcomes
    caught = draws["caught"]
    return replace(outcomes, caught=caught[rows, columns], amount=caught[:, 0][per_draw])


def blocks(state: State) -> Iterator[tuple[slice, Outcomes]]:
    """All the draws, in blocks of shape (rows, thresholds) that fit the processor's cache."""
    step = max(1, 2**16 // len(state.scale.cuts))
    for start in range(0, state.size, step):
        rows = slice(start, start + step)
        yield rows, outcomes_in(state, rows, slice(None))


def outcomes_at(state: State, place: Place) -> Outcomes:
    """Draws at one threshold, each of shape (draws,)."""
    outcomes = outcomes_in(state, slice(None), place.position)
    if not place.beyond:
        return outcomes
    names = [name for name in ("tpr", "fpr", "caught") if f"{name}_beyond" in state.draws]
    end = min(place.position, 1)
    return replace(outcomes, **{name: state.draws[f"{name}_beyond"][:, end] for name in names})


def mean_outcomes(state: State, joint: bool = True) -> Outcomes:
    """Rates of shape (thresholds,): their own means, or those that give the means of tp and fp."""
    means = state.means
    prevalence, tpr, fpr = np.asarray(means["prevalence"]), means["tpr"], means["fpr"]
    if joint:
        tpr, fpr = means["tp"] / prevalence, means["fp"] / (1 - prevalence)
    if "caught" not in state.draws:
        return Outcomes(tpr, fpr, prevalence)
    caught = tail_sums(-np.diff(tpr) * state.exact["bin_amount"])
    return Outcomes(tpr, fpr, prevalence, caught, caught[0])


def beta_marginal(state: State, rate: str) -> tuple[Array, Array] | None:
    """The Beta parameters of "tpr" or "fpr" at each threshold, taken as finite, if it has them."""
    if state.counts is None or f"{rate}_prior" not in state.exact:
        return None
    flagged = state.counts.tp if rate == "tpr" else state.counts.fp
    a, b = state.exact[f"{rate}_prior"]
    return flagged + a, flagged[0] - flagged + b
