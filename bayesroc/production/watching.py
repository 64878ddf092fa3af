"""Watching a rule in production, with one bound on false alarms however long that goes on."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

from bayesroc import _checks
from bayesroc.data.coding import named_in
from bayesroc.data.columns import column_name
from bayesroc.data.groups import group_columns, ordered_like
from bayesroc.data.log import Log, LogBuilder
from bayesroc.data.periods import count_mature
from bayesroc.errors import InputError
from bayesroc.limits.constraints import Constraint, as_constraints
from bayesroc.limits.evidence import watched_limits
from bayesroc.options import DEFAULT_CI_PROB
from bayesroc.policy.rule import Policy
from bayesroc.production.monitoring import Monitoring
from bayesroc.solvers.log_checks import label_findings, score_findings
from bayesroc.solvers.provenance import check_positive_class, recorded_limits
from bayesroc.solvers.watch import Watch
from bayesroc.text.findings import warn


def as_policy(policy: Any) -> Policy:
    if not isinstance(policy, Policy):
        if isinstance(getattr(policy, "policy", None), Policy):
            return as_policy(policy.policy)
        if not isinstance(policy, Real):
            raise _checks.refuse("policy", "a bayesroc.Policy, or a threshold", type(policy))
        return Policy(thresholds=policy)
    if policy.odds:
        raise InputError(
            "the policy must have thresholds, not costs by case. To watch such a rule, log what it "
            "flagged as a score of 0 or 1, and give 0.5 as the policy"
        )
    return policy


def monitor(
    policy: Any,
    period: Any,
    y_true: Any,
    y_score: Any,
    constraints: Constraint | Iterable[Constraint] = (),
    probability: float = 0.95,
    *,
    data: Any = None,
    maturity: Any = None,
    every: str | None = None,
    groups: Any = None,
    pos_label: Any = None,
    nan_policy: str = "raise",
    ci_prob: float = DEFAULT_CI_PROB,
) -> Monitoring:
    """Give a rule's rates in each period of a log, and an alarm once a limit is shown to be broken.

    Evidence adds up across periods. Give the whole log each time, from the rule's first period:
    nothing else is kept. Cases must be independent.

    Parameters
    ----------
    policy : Policy, a result that has one, or float
        The rule in use: one threshold, one for each group, or several between actions.
    period : array-like of shape (n,)
        In any order: numbers, dates, times, ordered categories, or names such as "week 7" or
        "2025-W07". A time counts as its day.
    y_true : array-like of shape (n,), or None
        The true classes, missing where a case has no label. Which cases got one may depend on
        their period, score and group, and on nothing else. Keep the other cases in the log.
    y_score : array-like of shape (n,)
    constraints : sequence of AtMost and AtLeast, optional
        By default, those that the policy was chosen under. They are on any rate but a likelihood
        ratio, over all groups together. For a rule with actions, each names one. A limit on
        "share_flagged" needs no labels.
    probability : float, default 0.95
        While the limits hold, the chance of ever getting an alarm is at most 1 less this.
    data : data frame, optional
        Of any engine that `count_frame` takes, lazy or not, with up to 50 million rows. The
        arguments for columns are then their names.
    maturity : int, or a time such as "30 days", optional
        How long labels take to come in: the number of last periods whose labels are left out, or
        for dates, a time back from the log's last. Without it, labels that look late are an error.
    every : {"day", "week", "month"}, optional
        Joins dates into such periods, and lists those with no rows too. A week starts on a Monday.
    groups : array-like of shape (n,) or (n, columns), optional
        Needed if the policy has thresholds by group, or groups were labelled at different rates.
    pos_label : optional
        As for `fit`; by default, the policy's.
    nan_policy : {"raise", "omit"}
        What to do about rows with a missing period, score or group.
    ci_prob : float, default 0.95
        Of the intervals on each period's own rates.

    Returns
    -------
    Monitoring

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> week, floor = bank.index // 200, br.AtLeast("recall", 0.5)
    >>> br.monitor(br.Policy(thresholds=0.2), week, bank["label"], bank["score"], floor).passed
    True
    """
    policy = as_policy(policy)
    settings = MonitorSettings.of(
        policy, constraints, probability, maturity, groups is not None, ci_prob
    )
    columns = {"period": period, "y_true": y_true, "y_score": y_score, "groups": groups}
    score_name = column_name(y_score)
    other_columns: list[Any] = []
    if data is not None:
        score_name, (columns, other_columns) = y_score, named_in(data, columns)
    grouping = {} if groups is None else group_columns("groups", columns["groups"])
    builder = LogBuilder(policy.higher_is_positive, policy.levels, every, nan_policy)
    builder.add_columns(**columns | {"groups": ordered_like(grouping, policy.about.get("group"))})
    log = builder.finish(pos_label, policy.about.get("positive_class"))
    return settings.judge(log, score_name, other_columns)


class MonitorSettings(NamedTuple):
    """The checked arguments of `monitor` that don't concern the log's rows."""

    policy: Policy
    limits: tuple[Constraint, ...]
    probability: float
    maturity: Any
    ci_prob: float

    @classmethod
    def of(
        cls,
        policy: Policy,
        constraints: Any,
        probability: Any,
        maturity: Any,
        has_groups: bool,
        ci_prob: Any,
    ) -> "MonitorSettings":
        if policy.groups and not has_groups:
            raise InputError("groups must be given, since the policy has thresholds by group")
        probability = _checks.probability("probability", probability)
        limits = as_constraints(constraints, actions=bool(policy.actions))
        limits = limits or tuple(recorded_limits(policy))
        for limit in limits if policy.actions else ():
            _checks.choice("a limit's action", limit.action, policy.actions)
        watched = watched_limits(limits, probability)
        return cls(policy, watched, probability, maturity, _checks.probability("ci_prob", ci_prob))

    def judge(self, log: Log, score_name: str, columns: Sequence[Any]) -> Monitoring:
        """`columns` are the names of all those that the log came with, if they are known."""
        check_positive_class("the labels", self.policy, log.classes.positive, log.classes.negatives)
        n_mature = count_mature(log.periods, list(map(bool, log.scores)), self.maturity)
        watch = Watch(log.scores, self.policy, self.limits, n_mature)
        findings = [
            *score_findings(watch, score_name, columns),
            *label_findings(watch, log, self.maturity),
        ]
        warn(findings)
        return Monitoring(log, watch, findings, self.probability, self.ci_prob)
