"""The sections on the cases, and on how to repeat the run."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

from bayesroc._version import __version__
from bayesroc.data.counts import Counts
from bayesroc.data.tally import FollowUp
from bayesroc.decision.accuracy import observed_table
from bayesroc.models.abilities import RecordsShift
from bayesroc.models.base import NO_COUNTS, Fit
from bayesroc.posterior.shift import Shift
from bayesroc.reporting.blocks import Block
from bayesroc.reporting.subject import Scope, Subject
from bayesroc.text.blocks import Table, Text
from bayesroc.text.judge import judge_words
from bayesroc.text.numbers import count_words

_LIBRARIES = ("numpy", "scipy", "xarray", "pymc", "arviz-stats", "arviz-plots", "matplotlib")
_DESIGN_WORDS = {
    "clusters": "clustered",
    "design_weight": "weighted",
    "censoring": "weighted to make up for censoring",
}


def data(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    if subject.scope is Scope.OTHER_RULE and subject.problem.fit is None:
        return  # each group has cases of its own
    yield from _facts(fit, subject.request.score_name)
    if subject.scope is Scope.THRESHOLD and fit.counts and not fit.bivariate:
        yield from observed(fit, subject.review.curve.pick)


def _facts(fit: Fit, score_name: str | None) -> Iterator[Block]:
    if (counts := fit.counts or fit.group) is None:
        yield Text("The draws are from your own model, and came without their cases.")
        return
    (positives, negatives), sources = counts.seen, counts.sampling.sources
    label = f" (class {counts.positive_class!r})" if counts.positive_class else ""
    in_groups = f", in {len(counts.groups)} groups" if counts.groups else ""
    share = f", or {positives / (positives + negatives):.1%}" if positives else ""
    facts = {
        "Labelled cases" if counts.labelled else "Cases": count_words(positives + negatives)
        + in_groups,
        "Positives": f"{count_words(positives)}{label}{share}",
        "Negatives": count_words(negatives),
        "Left out": f"{counts.omitted:,} row(s) with a missing value" if counts.omitted else "None",
        "Score": f"{score_name or counts.score_name or 'Unnamed'}; "
        f"{'higher' if fit.scale.higher_is_positive else 'lower'} values are flagged",
    }
    if counts.stated:
        facts["Noisy label"] = (
            "The counts are by it, and no case was checked. The estimates rest on its stated "
            f"sensitivity, {counts.stated.sensitivity}, and specificity, "
            f"{counts.stated.specificity}."
        )
    elif counts.judged:
        facts["Noisy label"] = (
            f"{count_words(counts.judged.unlabelled.sum())} more cases have only that. "
            f"{judge_words(counts)}"
        )
    elif counts.unlabelled is not None:
        use = "The estimates are for all the cases; the counts are of the labelled ones."
        facts["Unlabelled"] = f"{count_words(counts.unlabelled.sum())} more. " + (
            use if counts.labelled else "They only check the prevalence."
        )
    if counts.follow_up:
        facts |= _follow_up_facts(counts.follow_up[0], positives)
    if fit.scale.detection_limit is not None:
        under = count_words(counts.observed.sum(axis=0) @ counts.undetected)
        facts["Detection limit"] = (
            f"{fit.scale.detection_limit:g}; {under} of the "
            f"{count_words(positives + negatives)} cases with a known outcome were not over it"
        )
    if fit.scale.from_table:
        facts["Score"] = "Only the test's result is known: positive or negative"
    if sources:
        effective, how = counts.effective, _DESIGN_WORDS
        facts["Design"] = (
            f"The rows are {' and '.join(how[source] for source in sources)}. As "
            f"independent cases they are worth {effective.n_positives:,.0f} positives and "
            f"{effective.n_negatives:,.0f} negatives. The estimates allow for that; the counts "
            "do not."
        )
        if (counts.observed % 1).any():  # as in a file of format version 1
            facts["Design"] = "The counts are sums of weights; those of the rows are not known."
    if fit.curves.outside_prevalence is not None:
        facts["Prevalence"] = f"{float(fit.curves.means.prevalence):.3g}, from outside these cases"
    if fit.settings and fit.settings.has_own_prior:
        facts["Prior"] = f"Besides these cases, {fit.settings.prior}"
    if isinstance(fit, RecordsShift):
        shift = Shift.of(fit)
        facts["Shift"] = f"{shift.verdict} {shift.basis}"
    yield Table((), list(facts.items()), "facts")


def _follow_up_facts(record: FollowUp, events: float) -> dict[str, str]:
    time, negatives = f"time {record.horizon:,g}", record.remaining + record.competing
    competing = f", and {record.competing:,} had had a competing event" if record.competing else ""
    return {
        "Cases": f"{count_words(events + negatives + record.censored)}, of which "
        f"{record.censored:,} were censored before {time}",
        "Positives": f"{count_words(events)} had event {record.cause} by {time}",
        "Negatives": f"{record.remaining:,} were event-free then{competing}",
    }


def observed(fit: Fit, position: int) -> Iterator[Block]:
    if (seen := observed_table(fit, position)) is not None:
        rows = zip(("Flagged", "Not flagged", "Total"), [*seen, seen.sum(axis=0)], strict=True)
        head = _counted_cases(fit.counts), "Positive", "Negative", "Total"
        yield Table(head, [(name, *map(count_words, [*row, row.sum()])) for name, row in rows])


def _counted_cases(counts: Counts | None) -> str:
    if counts is None:
        return "Observed"
    if counts.judged or counts.stated:
        return "Checked" if counts.judged else "By the noisy label"
    return "Not censored" if counts.follow_up and counts.follow_up[0].censored else "Observed"


def methods(subject: Subject) -> Iterator[Block]:
    yield Text(subject.diagnostics.methods)


def reproduction(subject: Subject) -> Iterator[Block]:
    request = subject.request
    payoff, current = request.payoff, request.current_threshold
    options = request.limits | request.loss
    if subject.scope is Scope.THRESHOLD:  # whose arguments are shown as they were read
        scene = subject.scene
        payoff, options = scene.curve.payoff, scene.curve.options
        current = scene.in_use.threshold if scene.in_use else None
    options = {"current_threshold": current, "ci_prob": request.ci_prob} | options
    yield _settings_table(subject.fit, payoff, options)


def _settings_table(fit: Fit, payoff: Any, options: Mapping[str, Any]) -> Table:
    facts = {}
    source = "given" if fit.scale.fixed else "from the gaps between scores"
    facts["Thresholds"] = f"{len(fit.scale.cuts) - 2:,} {source}, and nobody and everybody"
    if fit.scale.from_table:
        facts["Thresholds"] = "The test's own, and nobody and everybody"
    if (settings := fit.settings) is not None:
        fields = {**vars(settings), "prior": str(settings.prior)}
        fields["rng"] = fields.pop("seed")
        facts["Fit"] = ", ".join(f"{name}={value!r}" for name, value in fields.items())
    else:
        origin = f"They are from the {fit.name} model." if fit.evidence else NO_COUNTS
        facts["Fit"] = f"{fit.chains} x {fit.size // fit.chains:,} draws. {origin}"
    read: dict[str, Any] = {"higher_is_positive": fit.scale.higher_is_positive}
    if fit.scale.detection_limit is not None:
        read |= {"detection_limit": fit.scale.detection_limit}
    for record in fit.counts.follow_up[:1] if fit.counts else ():
        read |= {"horizon": record.horizon, "cause": record.cause}
    facts["Cases"] = ", ".join(f"{name}={value!r}" for name, value in read.items())
    facts["Payoff"] = repr(payoff)
    facts["Options"] = ", ".join(f"{name}={value!r}" for name, value in options.items())
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    facts["Software"] = f"bayesroc {__version__}, Python {platform.python_version()}, {libraries}"
    return Table((), list(facts.items()), "facts")
