"""The decision under review, with whatever the checks, the plots and the page share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.scale import Place
from bayesroc.decision.auditing import Audit, make_audit
from bayesroc.decision.choice import Decision, make_decision
from bayesroc.decision.optima import optimum_draws
from bayesroc.decision.outcomes import outcomes_at
from bayesroc.decision.summary import rule_words
from bayesroc.decision.utility import PayoffLike
from bayesroc.decision.valuation import Valuation, as_options
from bayesroc.models.fitting import fit_state
from bayesroc.posterior import Posterior, State, state_of


@dataclass(frozen=True, eq=False)
class Subject:
    """A posterior with the arguments of `decide`, and the threshold in use, if there is one."""

    posterior: Posterior
    payoff: PayoffLike
    ci_prob: float
    options: Mapping[str, Any]
    current_threshold: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "ci_prob", _checks.probability("ci_prob", self.ci_prob))
        if self.current_threshold is not None:
            current = _checks.number("current_threshold", self.current_threshold)
            object.__setattr__(self, "current_threshold", current)
        object.__setattr__(self, "options", as_options(self.options))
        _ = self.valuation  # refuses bad arguments before any work

    @cached_property
    def state(self) -> State:
        return state_of(self.posterior)

    @cached_property
    def valuation(self) -> Valuation:
        return Valuation(self.state, self.payoff, **self.options)

    @cached_property
    def decision(self) -> Decision:
        return make_decision(self.valuation, self.ci_prob)

    @cached_property
    def audit(self) -> Audit | None:
        if self.current_threshold is None:
            return None
        return make_audit(self.valuation, self.current_threshold, self.ci_prob)

    @cached_property
    def optima(self) -> Array:
        return optimum_draws(self.valuation)

    @property
    def pick(self) -> int:
        return self.valuation.pick

    @property
    def current(self) -> int | None:
        """The position of the threshold in use."""
        if self.current_threshold is None:
            return None
        return self.state.scale.locate(self.current_threshold).position

    @property
    def model(self) -> str | None:
        return None if self.state.settings is None else self.state.settings.model

    @property
    def independent(self) -> bool:
        """Whether the draws are known to come from no Markov chain."""
        settings = self.state.settings
        return settings is not None and (self.model, settings.sampler) == ("beta-binomial", None)

    @property
    def watched(self) -> int:
        return self.valuation.finite_pick

    @cached_property
    def drivers(self) -> dict[str, Array]:
        """Draws of what drives the decision. They are few: the worst of many fails by chance."""
        outcomes = outcomes_at(self.state, Place(self.watched))
        draws = {
            "tpr": outcomes.tpr,
            "fpr": outcomes.fpr,
            "prevalence": outcomes.prevalence,
            "gain": self.valuation.gain_at(Place(self.watched)),
            "regret": self.valuation.regret_at(Place(self.pick)),
        }
        return {name: values for name, values in draws.items() if np.ptp(values) > 0}

    def rule(self, position: int) -> str:
        scale = self.state.scale
        chosen = position == self.pick
        return rule_words(scale, self.valuation.threshold if chosen else scale.thresholds[position])

    def refit(self, **changes: Any) -> "Subject":
        """The same question after a quick fit of the same counts with other settings."""
        counts, settings = self.state.counts, self.state.settings
        assert counts is not None
        assert settings is not None
        quick = replace(settings, sampler=None, draws=500, chains=4, **changes)
        return replace(self, posterior=Posterior(fit_state(counts, quick)))
