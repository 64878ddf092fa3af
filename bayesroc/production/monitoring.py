"""The result of watching a rule in production."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from bayesroc._names import name_of
from bayesroc.data.log import Log, PeriodScores
from bayesroc.data.scale import Position
from bayesroc.errors import ReliabilityWarning
from bayesroc.findings import Finding
from bayesroc.fitting.binary import as_settings
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.rates import needs_labels
from bayesroc.solvers.estimates import OnRequest, as_record
from bayesroc.solvers.mending import Mend, latest_periods, mend
from bayesroc.solvers.watch import Breach, Watch
from bayesroc.text.findings import as_warnings
from bayesroc.text.monitoring import monitoring_summary
from bayesroc.text.summary import Summarised, Summary

_RECORDED = ("passed", "alarm", "since", "threshold", "probability", "n_immature", "ci_prob")
_DRAWS, _CHAINS, _SEED = 500, 4, 0  # of the fit that mends a threshold


class WatchedLimit(NamedTuple):
    """`evidence` is the latest against it, and `needed` raises the alarm. `column` has its rate."""

    constraint: Constraint
    column: str
    evidence: float
    needed: float
    alarm: Any
    since: Any


class Monitoring(Summarised, OnRequest):
    """What a rule did in each period, and whether it broke a limit. `monitor` returns one.

    Attributes
    ----------
    passed : bool
        True if there is no alarm. That does not show that the limits hold; `audit` does.
    alarm
        The first period by which a limit was shown to be broken, or None.
    since
        The period in which that breach most likely began, or None.
    threshold : float or None
        After an alarm, the nearest threshold that is shown to meet all the limits on the cases
        since the breach began, or last deepened. None if there is none, or if the rule has several
        thresholds.
    table : pandas.DataFrame
        A row for each period: the numbers of ``cases``, ``labelled`` cases and ``positives``, and
        whether it is ``mature``; ``share_flagged``, ``tpr``, ``fpr``, ``precision`` and any other
        rate that has a limit, each with ``_low`` and ``_high``, and NaN where labels don't show it;
        ``evidence: `` and each limit; and ``alarm``, which stays True from the first. With actions,
        a rate's name starts with the action's.
    limits : tuple of named tuples
        For each: its ``constraint``, its rate's ``column``, the latest ``evidence`` against it,
        the evidence ``needed`` for an alarm, and its own ``alarm`` and ``since``.
    n_immature : int
        The last periods, whose labels were left out as too young.
    policy : Policy
    probability, ci_prob : float
    warnings : tuple of ReliabilityWarning

    Examples
    --------
    >>> import bayesroc as br
    >>> week, scores = [1] * 50 + [2] * 50, [0.1] * 50 + [0.9] * 50
    >>> br.monitor(0.5, week, None, scores, [br.AtMost("share_flagged", 0.2)]).alarm
    2
    """

    not_pickled = ("_watch", "_scores_since")

    def __init__(
        self,
        log: Log,
        watch: Watch,
        findings: Sequence[Finding],
        probability: float,
        ci_prob: float,
    ) -> None:
        self._watch, self._periods, self.findings = watch, log.periods.names, tuple(findings)
        self.policy, self.probability, self.ci_prob = watch.policy, probability, ci_prob
        self.n_immature = int((watch.has_cases & ~watch.is_mature).sum())
        breaches = {breach.limit: breach for breach in watch.breaches()}
        self._first = min(breaches.values(), key=lambda breach: breach.alarm, default=None)
        self.limits = tuple(
            WatchedLimit(
                limit,
                _column(limit.rate, limit.action),
                float(pd.Series([1, *evidence]).dropna().iloc[-1]),
                float(needed),
                *self._dates(breaches.get(limit)),
            )
            for limit, evidence, needed in zip(
                watch.limits, watch.evidence, watch.needed, strict=True
            )
        )
        self.alarm, self.since = self._dates(self._first)
        by_labels = any(needs_labels(limit.rate) for limit in watch.limits)
        self._n_usable = watch.n_mature if by_labels else len(log.scores)
        self._scores_since = self._periods_to_mend_by(log)

    def _periods_to_mend_by(self, log: Log) -> Sequence[PeriodScores]:
        if self._first is None or self.policy.groups or self.policy.actions:
            return []
        return latest_periods(log.scores[self._first.since : self._n_usable])

    def _dates(self, breach: Breach | None) -> tuple[Any, Any]:
        if breach is None:
            return None, None
        return self._periods[breach.alarm], self._periods[breach.since]

    @property
    def passed(self) -> bool:
        return self._first is None

    @property
    def warnings(self) -> tuple[ReliabilityWarning, ...]:
        return as_warnings(self.findings)

    @cached_property
    def _mend(self) -> Mend | None:
        if not self._scores_since:
            return None
        settings = as_settings("beta-binomial", "laplace", None, None, _DRAWS, _CHAINS, _SEED)
        return mend(self._scores_since, self.policy, self._watch.limits, settings)

    @property
    def threshold(self) -> float | None:
        if self._mend is None:
            return None
        return Position(self._mend.threshold) if self.policy.levels else self._mend.threshold

    @cached_property
    def table(self) -> pd.DataFrame:
        watch = self._watch
        negatives, positives, unlabelled = watch.counts.sum(axis=1).astype(int).T
        columns = {
            "cases": negatives + positives + unlabelled,
            "labelled": negatives + positives,
            "positives": positives,
            "mature": watch.is_mature,
        }
        for rate, action in watch.shown_rates():
            name = _column(rate, action)
            names = name, f"{name}_low", f"{name}_high"
            columns |= dict(zip(names, watch.rate(rate, action, self.ci_prob), strict=True))
        for limit, evidence in zip(watch.limits, watch.evidence, strict=True):
            columns[f"evidence: {limit}"] = evidence
        first = self._first.alarm if self._first else len(self._periods)
        columns["alarm"] = [period >= first for period in range(len(self._periods))]
        return pd.DataFrame(columns, index=pd.Index(self._periods, name="period"))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as data for strict JSON: a date is its text, and NaN is None.

        ``latest`` has each rate in the last period that shows it.
        """
        limits = [
            limit._asdict()
            | {"constraint": str(replace(limit.constraint, _alias=""))}
            | {"alarm": _plain(limit.alarm), "since": _plain(limit.since)}
            for limit in self.limits
        ]
        rates = [_column(*shown) for shown in self._shown_rates]
        rows = self.table.reset_index(drop=True).to_dict("records")
        return as_record(
            self,
            (*_RECORDED, "warnings"),
            alarm=_plain(self.alarm),
            since=_plain(self.since),
            limits=limits,
            latest=self.table[rates].ffill().iloc[-1].to_dict(),
            table=[
                {"period": _plain(at)} | row for at, row in zip(self._periods, rows, strict=True)
            ],
        )

    def _metrics_record(self) -> dict[str, Any]:
        """Without the periods, so that the keys are the same from run to run."""
        record = self.to_dict()
        limits = {
            limit["constraint"]: {name: limit[name] for name in ("evidence", "needed")}
            | {"broken": limit["alarm"] is not None}
            for limit in record.pop("limits")
        }
        kept = {name: record[name] for name in record if name not in ("alarm", "since", "table")}
        return kept | {"limits": limits}

    @cached_property
    def _shown_rates(self) -> list[tuple[str, str | None]]:
        return self._watch.shown_rates()

    def summary(self) -> Summary:
        start = self._mend and self._periods[self._n_usable - self._mend.n_periods]
        return monitoring_summary(self, self._mend, start)


def _column(rate: str, action: str | None) -> str:
    return rate if action is None else f"{action}: {rate}"


def _plain(period: Any) -> Any:
    return period if period is None or isinstance(period, int | float | str) else name_of(period)
