"""Judging a rule in use that has several actions, thresholds by group, or costs by case."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesroc.data.scale import Position, Scale
from bayesroc.decision import summary
from bayesroc.decision.actions import Action, are_actions, as_actions
from bayesroc.decision.collection import group_problem
from bayesroc.decision.estimates import Estimate, as_record, estimate
from bayesroc.decision.group_problem import GROUP_OPTIONS
from bayesroc.decision.guarantees import chance_words
from bayesroc.decision.judgement import Judgement
from bayesroc.decision.per_case import PerCaseProblem
from bayesroc.decision.problem import MATERIAL_LOSS, loss_options
from bayesroc.decision.rules import (
    RuleProblem,
    Verdict,
    as_compared,
    in_doubles,
    make_policy,
    places,
)
from bayesroc.decision.triage import grey_problem
from bayesroc.decision.triage_problem import TriageProblem
from bayesroc.decision.utility import NoPayoff
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.policy.rule import Policy
from bayesroc.posterior import fit_of

_GREY_OPTIONS = {"sensitivity", "specificity", "probability"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PolicyAudit(summary.Summarised):
    """What `audit` returns for a rule that is more than one threshold.

    Attributes
    ----------
    verdict, passed
        As for `Audit`.
    policy, best_policy : Policy
        The one audited, and the one that these cases would choose. Without a payoff, or if no rule
        meets the limits, the second is None; so then are `regret` and `gain_from_switching`.
    table : pandas.DataFrame
        The rates of each action or group, each with ``_low`` and ``_high``.
    guarantees : tuple of named tuples of constraint, required, probability, probability_broken
    utility, regret, gain_from_switching : Estimate or None
        As for `Audit`.
    ci_prob : float
    warnings : tuple of ReliabilityWarning
    """

    policy: Policy
    table: pd.DataFrame
    guarantees: tuple[Verdict, ...]
    ci_prob: float
    warnings: tuple[ReliabilityWarning, ...]
    best_policy: Policy | None = None
    utility: Estimate | None = None
    regret: Estimate | None = None
    gain_from_switching: Estimate | None = None
    _max_loss: float | None = None
    _loses: bool | None = None

    @property
    def _judgement(self) -> Judgement:
        return Judgement(
            limits=len(self.guarantees),
            broken=[own.constraint for own in self.guarantees if own.broken],
            unmet=[own.constraint for own in self.guarantees if own.probability < own.required],
            priced=self.utility is not None,
            loses=self._loses,
            max_loss=self._max_loss,
        )

    @property
    def passed(self) -> bool:
        return self._judgement.passed

    @property
    def verdict(self) -> str:
        return self._judgement.verdict

    def to_dict(self) -> dict[str, Any]:
        """Return the result as data for strict JSON."""
        return as_record(
            self,
            "passed verdict guarantees table utility regret gain_from_switching ci_prob warnings",
            thresholds=self.policy.thresholds,
            best_thresholds=self.best_policy and self.best_policy.thresholds,
        )

    def _summary(self) -> summary.Summary:
        labels = summary.FIGURES if self.policy.actions else summary.FLAGGED
        rows = []
        for name, row in self.table.iterrows():
            rows += [
                summary.Row(str(name), ""),
                *summary.indented(summary.figure_rows(row, labels)),
            ]
        if self.utility:
            step = self.utility.high - self.utility.low
            rows.append(summary.estimate_row("Utility per case", self.utility, step))
        headline = [
            f"Audit of: {self.policy}",
            f"Verdict: {self.verdict}. {self._judgement.reason}",
        ]
        if self.gain_from_switching and self.regret:
            rows.append(
                summary.estimate_row("Gain from switching (in-sample)", self.gain_from_switching)
            )
            rows.append(summary.estimate_row("Regret against the true best", self.regret))
            headline.append(f"For your aims, the best is: {self.best_policy}")
        notes = [chance_words(*own[:3]) for own in self.guarantees]
        return summary.Summary(headline, rows, notes, self.warnings, self.ci_prob)


def in_use(posterior: Any, payoff: Any, rule: Any) -> Policy:
    """A user's rule: a Policy, a threshold, several between actions, or a dict of them by group."""
    if isinstance(rule, Policy):
        return rule
    first = next(iter(posterior.values()), None) if isinstance(posterior, Mapping) else posterior
    scale = fit_of(first).scale  # type: ignore[arg-type]

    def read(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: read(own) for name, own in value.items()}
        listed = value if isinstance(value, list | tuple | np.ndarray) else [value]
        return [in_doubles(scale, scale.read("threshold", own)) for own in listed]

    actions = tuple(own.name for own in as_actions(payoff)) if are_actions(payoff) else ()
    return make_policy(scale, {}, read(rule), actions=actions)


def one_threshold(rule: Any, scale: Scale) -> Any:
    """The threshold of a rule that has no more to it."""
    if not isinstance(rule, Policy):
        return rule
    places(rule, [scale], rule.thresholds)
    return Position(as_compared(scale, rule.thresholds[0]))


def rule_problem(
    posterior: Any, payoff: Any, options: Mapping[str, Any], rule: Any = None
) -> RuleProblem | None:
    """The problem that these arguments pose; None if it is that of one threshold."""
    policy = rule if isinstance(rule, Policy) else Policy(thresholds=0)
    if grey := options.keys() & _GREY_OPTIONS:
        if payoff is not None or options.keys() - grey:
            raise InputError("a grey zone takes sensitivity, specificity and probability alone")
        return grey_problem(fit_of(posterior), **options)
    if are_actions(payoff):
        return TriageProblem(fit_of(posterior), as_actions(payoff), **options)
    if policy.actions:
        if payoff is not None:
            raise InputError(
                f"payoff must be a list of Actions, since the policy has the actions "
                f"{list(policy.actions)}; got one for a single threshold"
            )
        actions = [Action(name, positive=0, negative=0) for name in policy.actions]
        return TriageProblem(fit_of(posterior), actions, **options)
    if policy.odds:
        return PerCaseProblem(fit_of(posterior), payoff, **options)
    by_group = policy.groups or isinstance(rule, Mapping) or options.keys() & set(GROUP_OPTIONS)
    if by_group:
        return group_problem(posterior, NoPayoff() if payoff is None else payoff, options)
    return None


def make_policy_audit(
    problem: RuleProblem, policy: Policy, priced: bool, ci_prob: float, **loss: Any
) -> PolicyAudit:
    """`priced` says that there is a payoff. Warnings are recorded, not raised."""
    max_loss, sure = loss_options(**loss)
    found = PolicyAudit(
        policy=policy,
        table=problem.table(policy, ci_prob),
        guarantees=tuple(problem.verdicts(policy, chosen=False)),
        ci_prob=ci_prob,
        warnings=tuple(problem.doubts(policy)),
        _max_loss=max_loss,
    )
    if not priced:
        return found
    own = problem.worth(policy)
    found = replace(found, utility=problem.utility(policy, ci_prob))
    try:
        best = problem.worth(problem.policy)
    except InputError:
        return found
    optimism, optima = problem.best_draws
    switch, regret = best.draws - own.draws, np.maximum(optima - own.draws, 0)
    tolerated = MATERIAL_LOSS * abs(best.mean - problem.trivial) if max_loss is None else max_loss
    loses, holds = np.mean(switch - optimism > tolerated), np.mean(regret <= tolerated)
    return replace(
        found,
        best_policy=problem.policy,
        regret=estimate(regret, ci_prob),
        gain_from_switching=estimate(switch, ci_prob, best.mean - own.mean),
        _loses=True if loses >= sure else False if holds >= sure else None,
    )
