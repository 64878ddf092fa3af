"""The printout of a watch on a rule."""

import math
from collections.abc import Iterator
from typing import Any

from bayesroc._names import name_of
from bayesroc.limits.rates import needs_labels
from bayesroc.solvers.estimates import Estimate
from bayesroc.solvers.mending import Mend
from bayesroc.text.blocks import Table
from bayesroc.text.numbers import number, percent
from bayesroc.text.phrases import rule_words
from bayesroc.text.summary import Row, Summary, estimate_row

_LAST_SHOWN = 6  # periods, for each limit
_OVERWHELMING = 1e6  # evidence, past which its digits say nothing more


def period_words(period: Any) -> str:
    name = name_of(period)
    return f"period {name}" if name[:1].isdigit() else name


def evidence_words(evidence: float) -> str:
    if math.isnan(evidence):
        return "too young"
    return f"over {number(_OVERWHELMING)}" if evidence > _OVERWHELMING else number(evidence)


def monitoring_summary(result: Any, mend: Mend | None, mend_start: Any) -> Summary:
    """`result` is a `Monitoring`. Any `mend` rests on the periods from `mend_start` on."""
    rows = [row for limit in result.limits for row in _rows(result, limit)]
    headline = list(_headline(result, mend, mend_start))
    return Summary(headline, rows, list(_notes(result)), result.warnings, result.ci_prob)


def _headline(result: Any, mend: Mend | None, mend_start: Any) -> Iterator[str]:
    if all(result.table[f"evidence: {limit.constraint}"].isna().all() for limit in result.limits):
        yield "No alarm, but no period is yet old enough to be judged."
        return
    if result.passed:
        yield f"No alarm: in {len(result.table):,} period(s), no limit is shown to be broken."
        return
    broken = [limit for limit in result.limits if limit.alarm is not None]
    for limit in sorted(broken, key=lambda limit: result.table.index.get_loc(limit.alarm)):
        yield (
            f"Alarm in {period_words(limit.alarm)}: the limit {limit.constraint} is broken, "
            f"probably since {period_words(limit.since)}."
        )
        if limit.evidence < limit.needed:
            yield "The evidence has since fallen back, so that breach may be over."
    if mend is not None:
        basis = f"On the cases since {period_words(mend_start)}"
        if (mend.threshold,) == result.policy.thresholds:
            yield f"{basis}, taken together, the rule in use meets every limit."
        else:
            rule = rule_words(mend.scale, mend.threshold)
            yield f"To mend it, {rule}. {basis}, that meets every limit."
    elif result.policy.groups or result.policy.actions:
        yield "To mend it, choose the thresholds again on the cases since then."
    else:
        yield "On the cases since then, no threshold is shown to meet every limit."


def _rows(result: Any, limit: Any) -> Iterator[Row]:
    yield Row(str(limit.constraint), "")
    table = result.table[result.table["cases"] > 0]
    if needs_labels(limit.constraint.rate):
        table = table[table["mature"]]
    columns = [limit.column, f"{limit.column}_low", f"{limit.column}_high"]
    for period, *figures in table[columns].tail(_LAST_SHOWN).itertuples():
        label = f"  {period_words(period)}"
        yield (
            Row(label, "unknown")
            if math.isnan(figures[0])
            else estimate_row(label, Estimate(*figures))
        )
    yield Row(f"  evidence (alarm at {number(limit.needed)})", evidence_words(limit.evidence))


def _notes(result: Any) -> Iterator[str]:
    table = result.table
    yield (
        f"From {table['cases'].sum():,} cases, of which {table['labelled'].sum():,} have a label. "
        f"The rule: {result.policy}."
    )
    if result.policy.groups:
        yield "The limits are on all the groups together."
    if result.n_immature:
        n_cases = table["cases"][~table["mature"]].sum()
        yield (
            f"The last {result.n_immature:,} period(s), with {n_cases:,} cases, are too young for "
            "their labels to be used."
        )
    yield (
        "While the limits hold, the chance of ever getting an alarm is at most "
        f"{percent(1 - result.probability)}."
    )


def periods_table(result: Any) -> Table:
    """Every period, with each limit's rate and evidence."""
    head = ["Period", "Cases", "Labelled"]
    for limit in result.limits:
        head += [str(limit.constraint), "Evidence"]
    rows = []
    for period, row in result.table.iterrows():
        cells = [name_of(period), f"{row['cases']:,}", f"{row['labelled']:,}"]
        for limit in result.limits:
            rate, evidence = row[limit.column], row[f"evidence: {limit.constraint}"]
            cells += ["" if math.isnan(rate) else number(rate), evidence_words(evidence)]
        rows.append(cells)
    return Table(head, rows)
