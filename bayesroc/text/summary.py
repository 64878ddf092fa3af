"""The one shape of a printed result: a headline, a table of figures, notes and warnings."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from bayesroc import _checks
from bayesroc._json import flat_numbers, jsonable
from bayesroc.errors import ReliabilityWarning
from bayesroc.models.outcomes import MEANINGS
from bayesroc.solvers.estimates import Estimate
from bayesroc.text.blocks import Table, Text, as_html, as_text
from bayesroc.text.numbers import number, percent

_RATE_LABELS = {
    "tpr": "TPR",
    "fpr": "FPR",
    "precision": "Precision",
    "npv": "NPV",
    "share_flagged": "Flagged",
}
_RATE_LABEL_WIDTH = max(map(len, _RATE_LABELS.values()))
# The columns of a table by action or by group.
_OF_AN_ACTION = {
    "share": "Share of cases",
    "risk": "Risk, P(positive)",
    "likelihood_ratio": "Likelihood ratio",
    "tpr": "Share of positives (TPR)",
    "fpr": "Share of negatives (FPR)",
}
FLAGGED = {"share": "Share flagged", "tpr": "TPR", "fpr": "FPR", "precision": "Precision"}


class Row(NamedTuple):
    """`rate` names the rate that it shows, if any; and `meaning` is that as a probability."""

    label: str
    value: str
    interval: str = ""
    rate: str = ""
    meaning: str = ""

    def cells(self, is_monospaced: bool) -> tuple[str, str, str]:
        label = self.label
        if self.meaning and is_monospaced:
            padding = " " * (_RATE_LABEL_WIDTH - len(label.lstrip()))
            label = f"{label}{padding} {self.meaning}"
        elif self.meaning:
            label = f"{label} = {self.meaning}"
        return label, self.value, self.interval


@dataclass(frozen=True, repr=False)
class Summary:
    """A result as it is shown. With no `ci_prob`, its intervals are ranges."""

    headline: Sequence[str]
    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[ReliabilityWarning] = ()
    ci_prob: float | None = None
    heading: str = "Estimate"

    def table(self, is_monospaced: bool = False) -> Table:
        if not any(row.interval for row in self.rows):
            ends = ""
        elif self.ci_prob is None:
            ends = "Range"
        else:
            ends = f"{percent(self.ci_prob)} interval"
        return Table(("", self.heading, ends), [row.cells(is_monospaced) for row in self.rows])

    def blocks(self, is_monospaced: bool = False) -> Iterator[Text | Table]:
        first, *rest = self.headline
        yield Text(first, "lead")
        yield from map(Text, rest)
        if self.rows:
            yield self.table(is_monospaced)
        for note in self.notes:
            yield Text(note, "note")
        for warning in self.warnings:
            yield Text(f"Warning: {warning}", "warning")

    def __repr__(self) -> str:
        return as_text(self.blocks(is_monospaced=True))


class Summarised:
    """A result that prints as its summary."""

    def to_metrics(self, prefix: str = "") -> dict[str, float]:
        """Return the result's finite numbers as a flat dict, as MLflow's ``log_metrics`` takes.

        Keys are the paths in ``to_dict``, joined by dots, in letters, digits, "_" and "-". True is
        1 and False is 0. Text, NaN and infinities are left out.

        Parameters
        ----------
        prefix : str, optional
            The first part of every key.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.audit(br.fit([0, 0, 1, 1], [1, 2, 3, 4]), 3).to_metrics("old")["old.rates.tpr.mean"]
        0.75
        """
        if not isinstance(prefix, str):
            raise _checks.refuse("prefix", "a string", prefix)
        return flat_numbers(self._metrics_record(), prefix)

    def _metrics_record(self) -> dict[str, Any]:
        return dict(jsonable(self))

    def summary(self) -> Summary:
        """Return what is printed, in parts: a headline, rows, notes and warnings."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return as_html(self.summary().blocks())


def estimate_row(label: str, estimate: Estimate, resolution: float | None = None) -> Row:
    value, low, high = (number(end, resolution) for end in estimate)
    return Row(label, value, "" if math.isnan(estimate.low) else f"{low} to {high}")


def figure_rows(row: pd.Series, labels: Mapping[str, str]) -> list[Row]:
    """From a row that has each figure with its ``_low`` and ``_high``."""
    return [
        estimate_row(label, Estimate(*row[[name, f"{name}_low", f"{name}_high"]]))
        for name, label in labels.items()
        if name in row
    ]


def indented(rows: Iterable[Row]) -> list[Row]:
    return [row._replace(label=f"  {row.label}") for row in rows]


def utility_row(label: str, utility: Estimate) -> Row:
    """With as many digits as its interval's width calls for."""
    return estimate_row(label, utility, utility.high - utility.low)


def rate_rows(rates: pd.DataFrame, *names: str) -> list[Row]:
    rows = []
    for name in names:
        mean, low, high = rates.loc[name, ["mean", "low", "high"]]
        # A rate of 0.9996 must not print as 1.
        resolution = min(10 * (1 - high), 0.01) if 0.999 < high < 1 else None
        row = estimate_row(_RATE_LABELS[name], Estimate(mean, low, high), resolution)
        rows.append(row._replace(rate=name, meaning=MEANINGS[name]))
    return rows


def table_rows(table: pd.DataFrame, are_actions: bool) -> Iterator[Row]:
    """From `Evaluation.table`: a heading for each action or group, over its figures."""
    for name, row in table.iterrows():
        yield Row(str(name), "")
        yield from indented(figure_rows(row, _OF_AN_ACTION if are_actions else FLAGGED))
