"""What a page is about: a problem, its best rule, the rule in use, and the checks."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import Flag, auto
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd

from bayesroc.decision.auditing import Audit
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.findings import Finding
from bayesroc.models.base import Fit
from bayesroc.plots.scene import Scene
from bayesroc.posterior import fit_of
from bayesroc.reporting.checks import Check, in_use_check
from bayesroc.reporting.diagnostics import Diagnostics, Review, checks_table, joined
from bayesroc.solvers.curve import GainCurve, loss_options
from bayesroc.solvers.problem import Problem, Solution
from bayesroc.solvers.standing import Tolerance
from bayesroc.spelling import spelled
from bayesroc.text.findings import as_warnings
from bayesroc.text.methods import methods_of_fit, methods_of_rule
from bayesroc.text.solutions import solution_summary
from bayesroc.text.summary import Summary

TRADE_OFFS_NOTE = "The model is checked at each trade-off alone, without the limits that tie them."


class Scope(Flag):
    """What a subject is, and so which sections it gets."""

    NO_RULE = auto()  # a meta-analysis with no payoff
    THRESHOLD = auto()
    OTHER_RULE = auto()  # of any kind
    MEMBER = auto()  # the threshold of one class or rival, among several


class Request(NamedTuple):
    """The arguments of `report`, as given. `limits` and `loss` have the options that were set."""

    payoff: Any
    current_threshold: Any
    ci_prob: float
    score_name: str | None
    limits: dict[str, Any]
    loss: dict[str, Any]
    results: Mapping[str, Any] = MappingProxyType({})  # of `replace_model` and `monitor`


class Subject:
    """A problem of any kind, solved. Only a meta-analysis with no payoff has none.

    Attributes
    ----------
    fit
        That of all the cases; or of the first group, if each was fitted apart.
    reviews
        One for each of the solution's trade-offs.
    """

    def __init__(self, posterior: Any, problem: Problem | None, request: Request) -> None:
        self.posterior, self.request, self.ci_prob = posterior, request, request.ci_prob
        self.fit = problem.fits[0] if problem else fit_of(posterior)
        self.audit = _audit(problem, request) if problem else None
        self._solution = problem.solve() if problem else None
        curves = self._solution.trade_offs if self._solution else _own_threshold(self.fit)
        self.reviews = {name: Review(curve, self.ci_prob) for name, curve in curves.items()}

    @property
    def scope(self) -> Scope:
        if self._solution is None:
            return Scope.NO_RULE
        return Scope.THRESHOLD if self.problem.is_one_threshold else Scope.OTHER_RULE

    @property
    def solution(self) -> Solution[Problem]:
        assert self._solution is not None
        return self._solution

    @property
    def problem(self) -> Problem:
        return self.solution.problem

    @cached_property
    def summary(self) -> Summary:
        return solution_summary(self.solution, self.ci_prob)

    @property
    def review(self) -> Review:
        """The only one, outside the scope OTHER_RULE."""
        (review,) = self.reviews.values()
        return review

    @cached_property
    def scene(self) -> Scene:
        """The only threshold, to plot."""
        in_use = self.audit.cut if self.audit else None
        return Scene(self.review.curve, self.ci_prob, in_use, self.request.score_name)

    @property
    def findings_on_origin(self) -> list[Finding]:
        """An audit's other findings go in its own section. These bear on the whole page."""
        findings = self.audit.findings if self.audit else ()
        return [finding for finding in findings if finding.code == "policy-differs"]

    @cached_property
    def of_best_rule(self) -> Diagnostics:
        """The checks of each trade-off, with the solution's own warnings first."""
        diagnostics = joined({name: review.diagnose() for name, review in self.reviews.items()})
        return replace(
            diagnostics,
            warnings=unsaid([*self.summary.warnings, *diagnostics.warnings]),
            _basis=(*diagnostics._basis, TRADE_OFFS_NOTE),
        )

    @cached_property
    def diagnostics(self) -> Diagnostics:
        methods = methods_of_rule(self._solution) if self._solution else methods_of_fit(self.fit)
        diagnostics = replace(self._checked(), methods=methods)
        if not self.request.results:
            return diagnostics
        checks = pd.concat([diagnostics.checks, checks_of_results(self.request.results)])
        return replace(diagnostics, checks=checks)

    def _checked(self) -> Diagnostics:
        in_use = in_use_check(self.audit) if self.audit else None
        if self.scope is not Scope.OTHER_RULE:
            return self.review.diagnose(in_use, self.findings_on_origin)
        checks = self.of_best_rule.checks
        if in_use:
            checks = pd.concat([checks, checks_table([in_use])])
        warnings = (*self.of_best_rule.warnings, *as_warnings(self.findings_on_origin))
        return replace(self.of_best_rule, checks=checks, warnings=warnings)


def checks_of_results(results: Mapping[str, Any]) -> pd.DataFrame:
    return checks_table(
        [Check(name, each.passed, each.summary().headline[0]) for name, each in results.items()]
    )


def _audit(problem: Problem, request: Request) -> Audit | None:
    if request.current_threshold is not None:
        in_use = problem.evaluate(request.current_threshold, "current_threshold")
        return Audit(in_use, Tolerance(*loss_options(**request.loss)), request.ci_prob)
    if request.loss and not problem.is_one_threshold:
        raise InputError(
            f"{spelled('max_loss')} needs a current_threshold here, to judge by; got none"
        )
    return None


def _own_threshold(fit: Fit) -> dict[str, GainCurve]:
    """With no payoff, the checks still need a curve, to watch the draws at the test's threshold.

    That is the only finite one, and Youden's index picks it for any test that beats chance.
    """
    return {"the test": GainCurve(fit, "youden")}


def unsaid(
    warnings: Iterable[ReliabilityWarning], said: Iterable[ReliabilityWarning] = ()
) -> tuple[ReliabilityWarning, ...]:
    """Each once. They go by their words, since a solution's summary does not keep its findings."""
    by_words = {str(warning): warning for warning in warnings}
    for warning in said:
        by_words.pop(str(warning), None)
    return tuple(by_words.values())
