"""The sections on groups, classes and rival models."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from bayesroc import _checks
from bayesroc.comparison import compare_posteriors
from bayesroc.decision.several import Decisions, make_decisions
from bayesroc.decision.valuation import as_options
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.posterior import Posteriors
from bayesroc.reporting import sections
from bayesroc.reporting.blocks import Block, Gallery, Material, Picture, Text, embed, tall_figure
from bayesroc.reporting.checks import Examination
from bayesroc.reporting.diagnostics import Diagnostics, make_diagnostics, tally
from bayesroc.reporting.several_plots import draw_forest
from bayesroc.reporting.subject import Subject

_MOST_WITH_PLOTS = 6


def groups(material: Material) -> Iterator[Block]:
    subject = material.subject
    if not subject.state.members:
        return
    yield Text("Every other section is about a new group, which has not been seen.", "note")
    try:
        decisions = make_decisions(
            subject.posterior, subject.payoff, subject.ci_prob, dict(subject.options)
        )
    except InputError as error:
        yield Text(f"There is no answer for the known groups: {error}", "warning")
        return
    yield from sections.summarised(decisions._summary())
    yield _forests(decisions)


def _forests(decisions: Decisions) -> Gallery:
    pictures = []
    for quantity, title in (("threshold", "The best thresholds"), ("tpr", "TPR at each one")):
        figure = tall_figure(len(decisions))
        draw_forest(decisions, quantity, figure.add_subplot())
        pictures.append(Picture(title, "", embed(figure)))
    return Gallery(pictures)


def collection_page(
    posteriors: Posteriors, payoff: Any, ci_prob: float, options: dict[str, Any]
) -> tuple[list[tuple[str, list[Block]]], Diagnostics]:
    """An overview, then a section for each member; and all their checks as one result."""
    options = as_options(options)
    if posteriors.kind == "models":
        comparison = compare_posteriors(posteriors, payoff, ci_prob, options)
        overview = list(sections.summarised(comparison._summary()))
    else:
        decisions = make_decisions(posteriors, payoff, ci_prob, options)
        overview = [*sections.summarised(decisions._summary()), _forests(decisions)]
    each = isinstance(payoff, Mapping)
    payoffs = (
        _checks.per_name("payoff", payoff, posteriors)
        if each
        else dict.fromkeys(posteriors, payoff)
    )
    page, found = [("Overview", overview)], {}
    for name, posterior in posteriors.items():
        examination = Examination(Subject(posterior, payoffs[name], ci_prob, options))
        found[name] = make_diagnostics(examination)
        material = Material(examination.subject, examination, found[name], None)
        plots = sections.evidence(material) if len(posteriors) <= _MOST_WITH_PLOTS else ()
        page.append(
            (name, [*sections.recommendation(material), *plots, *sections.reproduction(material)])
        )
    checks = pd.concat(
        own.checks.rename(partial("{}: {}".format, name)) for name, own in found.items()
    )
    diagnostics = Diagnostics(
        threshold=math.nan,
        checks=checks,
        convergence=pd.concat(
            own.convergence.rename(partial("{}: {}".format, name)) for name, own in found.items()
        ),
        loo=None,
        warnings=tuple(
            ReliabilityWarning(f"{name}: {doubt}", doubt.code)
            for name, own in found.items()
            for doubt in own.warnings
        ),
    )
    overview.insert(1, Text(tally(diagnostics), "pass" if diagnostics.passed else "warning"))
    return page, diagnostics
