"""The sections on a rule that is one threshold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from bayesroc.decision.collection import make_decisions
from bayesroc.errors import Infeasible, ReliabilityWarning
from bayesroc.findings import Finding, beyond
from bayesroc.plots import cases, rates, thresholds
from bayesroc.plots.forests import forest_plots
from bayesroc.plots.scene import Plot
from bayesroc.reporting import posterior_pictures
from bayesroc.reporting.blocks import (
    Block,
    Gallery,
    gallery,
    headline,
    outcome_of_checks,
    picture,
    summarised,
)
from bayesroc.reporting.data_sections import observed
from bayesroc.reporting.rule_sections import verdict_on_rule_in_use
from bayesroc.reporting.subject import Subject
from bayesroc.solvers.by_case import PerCaseProblem
from bayesroc.solvers.curve import GainCurve
from bayesroc.text.blocks import Table, Text
from bayesroc.text.choices import choice_headline
from bayesroc.text.findings import as_warnings
from bayesroc.text.numbers import number, percent
from bayesroc.text.solutions import solution_summary
from bayesroc.utility.objective import Metric

_LEADING_CODES = ("threshold-in-use", "may-not-gain")  # warnings that come before the choice


def verdict(subject: Subject) -> Iterator[Block]:
    decision, warnings = subject.review.decision, subject.diagnostics.warnings
    for warning in warnings:
        if warning.code in _LEADING_CODES:
            yield Text(str(warning), "warning")
    is_cautioned = any(warning.code == "may-not-gain" for warning in warnings)
    yield from headline(choice_headline(decision, with_caution=not is_cautioned))
    whom = " It is for a new group, which has not been seen." if subject.fit.new_group else ""
    yield Text(f"It was chosen on these cases, to maximise {_aim_words(decision.curve)}.{whom}")
    if subject.fit.prior_knows_scores:
        yield Text(f"It also rests on the prior: {subject.fit.inputs()[1].prior}.")
    # A rule in use that fails its check already heads the page.
    if not any(warning.code == "threshold-in-use" for warning in warnings):
        yield from verdict_on_rule_in_use(subject)
    if decision.is_per_case_gain_material and decision.per_case_gain:
        yield Text(
            "One threshold ignores what each case is worth. A rule that knew it would gain about "
            f"{number(decision.per_case_gain)} more per case."
        )
    yield outcome_of_checks(subject.diagnostics)
    for warning in warnings:
        if warning.code not in _LEADING_CODES:
            yield Text(f"Warning: {warning}", "warning")


def _aim_words(curve: GainCurve) -> str:
    aim = curve.payoff.label if isinstance(curve.payoff, Metric) else "expected utility"
    if curve.quantile:
        aim = "a lower quantile of utility"
    limits = " and ".join(map(str, curve.constraints))
    return f"{aim} with {limits}" if limits else aim


def accuracy(subject: Subject) -> Iterator[Block]:
    yield _accuracy(subject.review.decision.accuracy, subject.ci_prob)
    estimates = (
        "posterior means (medians for the likelihood ratios) with "
        f"{percent(subject.ci_prob)} credible intervals"
    )
    if subject.fit.new_period:
        note = "The figures for new cases are not corrected for the choice of the threshold. "
        note += f"The other rates are {estimates}."
    elif "new_low" in subject.review.decision.accuracy:
        note = (
            "Quote the figures for new cases. They are not posterior means, but estimates that "
            "allow for the choice of the threshold, and their intervals are approximate. The rates "
            f"on these same cases are {estimates}. These are drawn towards the model's prior or "
            "curve, and so can look worse than those for new cases."
        )
    elif subject.fit.new_group:
        note = f"Predictions for a new group or study: {estimates}."
    else:
        note = f"The rates are {estimates}."
    yield Text(note, "note")


def _accuracy(table: pd.DataFrame, ci_prob: float) -> Table:
    def cell(row: pd.Series, prefix: str) -> str:
        ends = row[[f"{prefix}{end}" for end in ("estimate", "low", "high")]]
        if pd.isna(ends.iloc[0]):
            return "" if prefix else "undefined"
        step = None if row.name.startswith("LR") else 0.01
        return "{} ({} to {})".format(*(number(end, step) for end in ends))

    interval = f"({percent(ci_prob)} interval)"
    columns = {"": f"Estimate {interval}"}
    if "new_low" in table:
        columns = {"new_": f"On new cases {interval}", "": "On these same cases"}
    rows = [
        (f"{name} = {row['meaning']}", *(cell(row, prefix) for prefix in columns))
        for name, row in table.iterrows()
    ]
    return Table(("", *columns.values()), rows, "accuracy")


def recommendation(subject: Subject) -> Iterator[Block]:
    summary = subject.review.decision.summary()
    yield summary.table()
    yield Text(" ".join(summary.notes), "note")
    yield Text("Expected regret is what knowing the true rates would gain, per case.", "note")


def in_use(subject: Subject) -> Iterator[Block]:
    if (audit := subject.audit) is None:
        return
    assert audit.cut is not None
    summary = audit.summary()
    # Its rates go in the table of accuracy.
    rows = [row for row in summary.rows if row.rate in ("", "share_flagged")]
    warnings = _beyond_verdict(subject, audit.findings)
    yield from summarised(replace(summary, rows=rows, warnings=warnings))
    yield from observed(subject.fit, audit.cut.place.position)
    yield _accuracy(audit.accuracy, subject.ci_prob)


def _beyond_verdict(subject: Subject, findings: Iterable[Finding]) -> Sequence[ReliabilityWarning]:
    in_verdict = [*subject.review.decision.findings, *subject.findings_on_origin]
    return as_warnings(beyond(findings, in_verdict))


def known_groups(subject: Subject) -> Iterator[Block]:
    fit, curve = subject.fit, subject.review.curve
    if not fit.members or fit.bivariate:
        return
    whom = "a new group, which has not been seen" if fit.new_group else "all groups together"
    yield Text(f"Every other section is about {whom}.", "note")
    try:
        decisions = make_decisions(subject.posterior, curve.payoff, subject.ci_prob, curve.options)
    except Infeasible:
        yield Text("In at least one known group, too few cases show that a limit holds.", "warning")
        return
    warnings = _beyond_verdict(subject, decisions.findings)
    yield from summarised(replace(decisions.summary(), warnings=warnings))
    yield gallery(forest_plots(decisions))


def costs_by_case(subject: Subject) -> Iterator[Block]:
    if (gain := subject.review.decision.per_case_gain) is None:
        return
    solution = PerCaseProblem(subject.fit, subject.problem.payoff).solve()
    yield from summarised(solution_summary(solution, subject.ci_prob))
    yield Text(f"On these cases, that gains {number(gain)} per case over the one threshold.")


def evidence(subject: Subject) -> Iterator[Block]:
    if subject.fit.bivariate:  # it has plots of its own, and no scores
        return
    level = percent(subject.ci_prob)
    scene, tangent = subject.scene, ""
    if scene.curve.slope is not None:
        tangent = "Along the dashed line, gains in TPR and losses in FPR balance. "
    figures = [
        (
            "Scores by class",
            "The outer bars of a histogram take in any outliers.",
            cases.draw_scores,
        ),
        (
            "Risk against score",
            "Each point is for a run of neighbouring scores.",
            cases.draw_risk,
        ),
        (
            "ROC curve",
            f"{tangent}The band holds at each FPR, not for the whole curve at once.",
            rates.draw_roc,
        ),
        (
            "Precision and recall",
            "The interval is that of precision at each threshold. The dotted line is prevalence.",
            rates.draw_precision_recall,
        ),
        (
            "Expected utility",
            "A flat top means that the exact threshold matters little. Much of the band's width "
            "is common to all thresholds, so overlap does not mean a tie.",
            thresholds.draw_utility,
        ),
    ]
    if subject.fit.counts is None:  # there are no scores to draw
        figures = figures[1:]
    pictures = [picture(Plot(title, words, partial(draw, scene))) for title, words, draw in figures]
    pictures += posterior_pictures.best_threshold(subject)
    pictures += posterior_pictures.implied_eer(subject)
    caption = f"Posterior means with {level} intervals."
    outcomes = Plot("Outcomes of the recommendation", caption, partial(rates.draw_confusion, scene))
    yield Gallery([*pictures, picture(outcomes)])
