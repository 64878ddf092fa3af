"""Judging a threshold that is already in use."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc.data.scale import Place, Scale
from bayesroc.decision import summary
from bayesroc.decision.accuracy import accuracy_table
from bayesroc.decision.choice import answer_record
from bayesroc.decision.constraints import Constraint
from bayesroc.decision.estimates import Estimate, estimate
from bayesroc.decision.guarantees import Guarantee, guarantees_at
from bayesroc.decision.judgement import Judgement
from bayesroc.decision.policy_audit import (
    PolicyAudit,
    in_use,
    make_policy_audit,
    one_threshold,
    rule_problem,
)
from bayesroc.decision.problem import LOSS_OPTIONS, MATERIAL_LOSS, Problem, as_options
from bayesroc.decision.rates import eer_estimate, rates_table, threshold_used
from bayesroc.decision.reliability import (
    answer_warnings,
    eer_warnings,
    few_cases,
    model_only,
    place_warnings,
)
from bayesroc.decision.rules import differences
from bayesroc.decision.utility import NoPayoff, Objective, PayoffLike
from bayesroc.errors import InputError, ReliabilityWarning, emit
from bayesroc.models.base import Fit
from bayesroc.options import DEFAULT_CI_PROB
from bayesroc.posterior import Posterior, fit_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(summary.Summarised):
    """What a threshold in use says about your values, and what it costs. `audit` returns one.

    Attributes
    ----------
    verdict : {"keep", "move", "unclear"}
        "move" if the threshold is shown to break a limit, or to lose more than ``max_loss``; "keep"
        if it is shown to do neither. Without ``max_loss``, a tenth of what the score gains counts.
    passed : bool
        False if a limit is not shown to hold, or the loss is shown to be over your ``max_loss``.
    threshold : float
        The one audited: yours, or a bin's edge if yours was inside a bin.
    best_threshold : float or None
        The one that `decide` would choose. None without a payoff, or if no threshold meets the
        constraints; so then are the utility, the regret and the probabilities.
    rates : pandas.DataFrame
        The table of `rates` at the audited threshold.
    accuracy : pandas.DataFrame of shape (7, 8)
        As for `Decision`, without the columns for new cases: these ones did not choose it.
    implied_eer : Estimate
        The costs for which it would be best.
    utility : Estimate
        Per case.
    regret : Estimate
        Per case, its loss against the true best threshold. Never negative.
    gain_from_switching : Estimate
        Per case, its loss against `best_threshold`. The interval shows if switching may not pay.
    probability_too_low, probability_too_high : float
        That the true best threshold is a higher number, or a lower one. On a coarse scale, what is
        left is the probability that it is this one. NaN for a side on which no case lies, if the
        best may well be there.
    guarantees : tuple of named tuples of constraint, probability, binds, cost
        How sure each constraint is to hold at the audited threshold.
    probability_near_best : float or None
        With ``max_loss``, the probability that `regret` is at most that and the limits hold.
    is_near_best : bool or None
        Whether that reaches ``loss_probability``, and every guarantee is met.
    payoff : Payoff, Utility or None
    ci_prob : float
    warnings : tuple of ReliabilityWarning

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior = br.fit([0, 0, 1, 1], [40, 41, 42, 43])
    >>> br.audit(posterior, 41, br.Payoff.from_eer(1)).best_threshold
    42.0
    """

    threshold: float
    rates: pd.DataFrame
    implied_eer: Estimate
    guarantees: tuple[Guarantee, ...]
    payoff: Objective | None
    ci_prob: float
    warnings: tuple[ReliabilityWarning, ...]
    best_threshold: float | None = None
    utility: Estimate | None = None
    regret: Estimate | None = None
    gain_from_switching: Estimate | None = None
    probability_too_low: float | None = None
    probability_too_high: float | None = None
    probability_near_best: float | None = None
    _problem: Problem
    _broken: tuple[Constraint, ...]  # the limits that are shown not to hold
    _loses: bool | None = None  # more than is tolerated; None if that is unclear

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return accuracy_table(self._problem, self.threshold, self.rates, self.ci_prob)

    @property
    def is_near_best(self) -> bool | None:
        if self.probability_near_best is None:
            return None
        return self._met and self.probability_near_best >= self._problem.loss_probability

    @property
    def passed(self) -> bool:
        return self._judgement.passed

    @property
    def verdict(self) -> str:
        return self._judgement.verdict

    @property
    def _judgement(self) -> Judgement:
        unmet = [str(own.constraint) for own in self.guarantees if not own.met]
        broken, priced = list(map(str, self._broken)), self.payoff is not None
        return Judgement(
            len(self.guarantees), broken, unmet, priced, self._loses, self._problem.max_loss
        )

    @property
    def _met(self) -> bool:
        return all(guarantee.met for guarantee in self.guarantees)

    @property
    def _scale(self) -> Scale:
        return self._problem.fit.scale

    def to_dict(self) -> dict[str, Any]:
        """Return the result as data for strict JSON: "inf" and "-inf" are strings, NaN is None.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.audit(br.fit([0, 1, 1], [1, 2, 3]), 3, br.Payoff.from_eer(1)).to_dict()["threshold"]
        3.0
        """
        return answer_record(
            self,
            self._problem,
            "threshold best_threshold rates implied_eer utility regret gain_from_switching "
            "probability_too_low probability_too_high guarantees probability_near_best "
            "is_near_best passed verdict",
        ) | summary.basis_record(self._problem.fit)

    def _summary(self) -> summary.Summary:
        problem, scale, amounts = self._problem, self._scale, self._problem.fit.has_amounts
        headline = [
            f"Audit of: {summary.rule_words(scale, self.threshold)}",
            f"Verdict: {self.verdict}. {reason(self)}",
            summary.implied_eer_words(self.implied_eer, scale, self.threshold, amounts),
        ]
        if self.best_threshold is not None:
            headline.append(
                f"For your aims, the best {summary.candidates_words(scale, 'rule')} is to "
                f"{summary.rule_words(scale, self.best_threshold)}."
            )
        ratios = (
            (label, Estimate(*self.rates.loc[name, ["median", "low", "high"]]))
            for name, label in (("lr_positive", "LR+ (median)"), ("lr_negative", "LR- (median)"))
        )
        return summary.Summary(
            headline=headline,
            rows=[
                *summary.rate_rows(self.rates, "tpr fpr precision npv share_flagged"),
                *(summary.estimate_row(*ratio) for ratio in ratios),
                summary.estimate_row("Implied EER", self.implied_eer),
                *self._utility_rows(),
            ],
            notes=[
                *(guarantee._replace(binds=False).words() for guarantee in self.guarantees),
                *summary.basis_lines(problem.fit),
                summary.eer_note(problem.eer, amounts),
            ],
            warnings=self.warnings,
            ci_prob=self.ci_prob,
        )

    def _utility_rows(self) -> Iterator[summary.Row]:
        if not (self.utility and self.gain_from_switching and self.regret):
            return
        problem, step = self._problem, self.utility.high - self.utility.low
        yield summary.estimate_row(problem.payoff.label, self.utility, step)
        yield summary.estimate_row("Gain from switching (in-sample)", self.gain_from_switching)
        yield summary.estimate_row("Regret against the true best", self.regret)
        for side, chance in (
            ("low", self.probability_too_low),
            ("high", self.probability_too_high),
        ):
            words = summary.chance(chance) if chance is not None and chance >= 0 else "unknown"
            yield summary.Row(f"P(threshold is too {side})", words)
        if self.probability_near_best is not None:
            limits = ", within limits" * bool(self.guarantees)
            label = f"P(regret is at most {problem.max_loss:g}{limits})"
            needed = summary.percent(problem.loss_probability)
            verdict = f"{'meets' if self.is_near_best else 'misses'} {needed}"
            yield summary.Row(label, summary.chance(self.probability_near_best), verdict)


def reason(audit: Audit | PolicyAudit) -> str:
    """The verdict's, as a sentence."""
    return audit._judgement.reason


@overload
def audit(
    posterior: Posterior, threshold: float | str, payoff: PayoffLike | None = None, **options: Any
) -> Audit: ...
@overload
def audit(posterior: Any, threshold: Any, payoff: Any = None, **options: Any) -> Any: ...
def audit(
    posterior: Any,
    threshold: Any,
    payoff: Any = None,
    *,
    ci_prob: float = DEFAULT_CI_PROB,
    **options: Any,
) -> Audit | PolicyAudit:
    """Say whether a threshold meets its limits, what it implies, and what keeping it costs.

    Parameters
    ----------
    posterior : Posterior
        For thresholds by group, whatever `decide_each` takes.
    threshold : float, a level of an ordered score, or Policy
        The rule in use. These cases must not have chosen it. It may also be a list of thresholds
        between actions, or a dict of them by group.
    payoff : Payoff, Utility, callable, str or list of Action, optional
        Your real costs. Without them, only the rates and the limits are judged.
    ci_prob : float, default 0.95
    **options
        The constraints and the other keywords of `decide`; or those of `triage`, `grey_zone` or
        `decide_each`, with ``max_loss`` and ``loss_probability``.

    Returns
    -------
    Audit
        For a rule that is more than one threshold, or under ``joint`` limits, a like result with
        ``verdict``, ``passed``, ``guarantees``, ``utility``, ``regret``, ``gain_from_switching``,
        ``best_policy``, and a ``table`` of rates by action or group.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], rng=0)
    >>> br.audit(posterior, 0.5, br.Payoff.from_eer(0.2)).probability_too_high > 0.99
    True
    """
    ci_prob = _checks.probability("ci_prob", ci_prob)
    for name in ("quantile", "max_loss") if payoff is None else ():
        if options.get(name) is not None:
            raise InputError(f"{name} needs a payoff; got only {options[name]!r}")
    loss = {name: options.pop(name) for name in LOSS_OPTIONS if name in options}
    if problem := rule_problem(posterior, payoff, options, threshold):
        policy = in_use(posterior, payoff, threshold)
        judged = make_policy_audit(problem, policy, payoff is not None, ci_prob, **loss)
        other = differences(threshold, problem.fit, options)
        judged = replace(judged, warnings=(*judged.warnings, *other))
        emit(judged.warnings[len(problem.fit.warnings) if problem.fit else 0 :])
        return judged
    fit = fit_of(posterior)
    result = make_audit(
        Problem(fit, NoPayoff() if payoff is None else payoff, **as_options(options), **loss),
        fit.scale.read("threshold", one_threshold(threshold, fit.scale)),
        ci_prob,
    )
    result = replace(result, warnings=(*result.warnings, *differences(threshold, fit, options)))
    emit(result.warnings[len(fit.warnings) :])
    return result


def make_audit(problem: Problem, threshold: float, ci_prob: float) -> Audit:
    """`audit` on checked arguments. Warnings are recorded, not raised."""
    fit, payoff = problem.fit, None if isinstance(problem.payoff, NoPayoff) else problem.payoff
    place, limits = fit.scale.locate(threshold), problem.constraints
    edges = fit.scale.around(threshold)
    opposites = [limit.opposite() for limit in limits]
    against = zip(limits, guarantees_at(fit, opposites, edges), strict=True)
    plain = Audit(
        threshold=threshold_used(fit, threshold, place),
        rates=rates_table(fit, place, ci_prob),
        implied_eer=eer_estimate(fit, place, ci_prob),
        guarantees=guarantees_at(fit, limits, edges),
        payoff=payoff,
        ci_prob=ci_prob,
        warnings=(
            *fit.warnings,
            *model_only(fit, limits),
            *few_cases(fit, only=() if payoff else limits),
            *(() if limits else eer_warnings(fit, place)),
        ),
        _problem=problem,
        _broken=tuple(limit for limit, opposite in against if opposite.met),
    )
    judged = _against_the_best(plain, threshold) if payoff and problem.allowed.any() else plain
    return replace(judged, warnings=(*judged.warnings, *place_warnings(fit, threshold, place)))


def _against_the_best(plain: Audit, threshold: float) -> Audit:
    problem, ci_prob = plain._problem, plain.ci_prob
    place, edges = problem.fit.scale.locate(threshold), problem.fit.scale.around(threshold)
    fit, pick, regret = problem.fit, Place(problem.pick), problem.regret_at(place)
    switch = problem.gain_at(pick) - problem.gain_at(place)
    mean_switch = problem.mean_gain[pick.position] - problem.mean_gain[place.position]
    # A draw's own optimum fits its noise, and the pick fits the sample's. Neither shows a loss.
    tolerated = MATERIAL_LOSS * problem.at_stake if problem.max_loss is None else problem.max_loss
    least = problem.gain_at(pick) - np.max([problem.gain_at(edge) for edge in edges], axis=0)
    most = np.max([problem.regret_at(edge) for edge in edges], axis=0)
    loses = np.mean(least - problem.optimism > tolerated) >= problem.loss_probability
    holds = np.mean(most <= tolerated) >= problem.loss_probability
    within = [constraint.holds(fit.curves.at(place)) for constraint in problem.constraints]
    near = np.all([most <= tolerated, *within], axis=0).mean()
    too_low, too_high, blind = _directions(problem, place, threshold)
    return replace(
        plain,
        best_threshold=problem.threshold,
        utility=problem.utility_at(place, ci_prob),
        regret=estimate(regret, ci_prob),
        gain_from_switching=estimate(switch, ci_prob, None if place.beyond else mean_switch),
        probability_too_low=too_low,
        probability_too_high=too_high,
        probability_near_best=None if problem.max_loss is None else float(near),
        warnings=(*answer_warnings(problem, place), *blind),
        _loses=True if loses else False if holds and not blind else None,
    )


def _directions(
    problem: Problem, place: Place, threshold: float
) -> tuple[float, float, list[ReliabilityWarning]]:
    """The chances that the best threshold is a higher number and a lower one."""
    scale, ranks = problem.fit.scale, problem.curves.threshold_ranks
    offset = scale.sign * (ranks[problem.optimum_draws] - ranks[place.position])
    chances = {"over": float(np.mean(offset > 0)), "under": float(np.mean(offset < 0))}
    if (share_over := _share_of_gap_over(problem.fit, place, threshold)) is not None:
        in_gap = float(np.mean(offset == 0))
        chances["over"] += in_gap * share_over
        chances["under"] += in_gap * (1 - share_over)
    side = "under" if (place.position == 0) == scale.higher_is_positive else "over"
    if not place.beyond or np.mean(offset == 0) < 0.01:
        return chances["over"], chances["under"], []
    chances[side] = math.nan
    message = (
        f"No case lies {side} the threshold, so {'lower' if side == 'under' else 'higher'} ones "
        "can't be judged, and the best may be among them. Label cases from that side too."
    )
    return chances["over"], chances["under"], [ReliabilityWarning(message, "no-cases-beyond")]


def _share_of_gap_over(fit: Fit, place: Place, threshold: float) -> float | None:
    """How much of the stretch that its place stands for is over it; None if that is a point."""
    scale, counts = fit.scale, fit.evidence or fit.counts
    if counts is None or counts.coarse or scale.fixed or scale.levels:
        return None
    low, high = scale.span(place.position, place.position)
    if not 0 < high - low < math.inf:
        return None
    return float(np.clip((high - threshold) / (high - low), 0, 1))
