"""The sections on a new model and on a rule in production, which may also be a page alone."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from bayesroc.errors import InputError
from bayesroc.plots.production import (
    draw_monitoring,
    draw_replacement,
    monitoring_size,
    replacement_size,
)
from bayesroc.plots.scene import Plot
from bayesroc.production.monitoring import Monitoring
from bayesroc.production.replacement import Replacement
from bayesroc.reporting.blocks import Block, Gallery, Picture, embed, gallery, summarised
from bayesroc.reporting.diagnostics import Diagnostics
from bayesroc.reporting.subject import Request, Subject, checks_of_results
from bayesroc.text.blocks import Text
from bayesroc.text.monitoring import periods_table
from bayesroc.text.replacement import groups_table


def replacement(subject: Subject) -> Iterator[Block]:
    if "replacement" in subject.request.results:
        yield from _on_replacement(subject.request.results["replacement"])


def monitoring(subject: Subject) -> Iterator[Block]:
    if "monitoring" in subject.request.results:
        yield from _on_monitoring(subject.request.results["monitoring"])


def alone(
    result: Replacement | Monitoring, request: Request
) -> tuple[str, list[tuple[str, list[Block]]], Diagnostics]:
    """The page's default title, its section and its one check."""
    further = request.payoff, request.current_threshold, request.score_name
    if request.limits or request.loss or request.results or any(x is not None for x in further):
        raise InputError(
            f"a page on a {type(result).__name__} takes only path= and title=, since the result "
            "has all else"
        )
    if isinstance(result, Replacement):
        name, title, blocks = "replacement", "Replacing a model", _on_replacement(result)
    else:
        name, title, blocks = "monitoring", "A rule in production", _on_monitoring(result)
    diagnostics = Diagnostics(
        threshold=math.nan if result.threshold is None else result.threshold,
        checks=checks_of_results({name: result}),
        convergence=pd.DataFrame(),
        loo=None,
        warnings=result.warnings,
    )
    return title, [("Verdict", list(blocks))], diagnostics


def _on_replacement(result: Replacement) -> Iterator[Block]:
    yield from summarised(result.summary())
    caption = "Both rules are judged on the same cases, so the noise that they share cancels."
    draw = partial(draw_replacement, result)
    yield gallery([Plot("New less old", caption, draw, replacement_size(result))])
    if result.groups is not None:
        yield groups_table(result.groups)
    yield Text("The new rule, as JSON:")
    yield Text(result.policy.to_json(), "code")


def _on_monitoring(result: Monitoring) -> Iterator[Block]:
    yield from summarised(result.summary())
    figure = Figure(monitoring_size(result), layout="constrained")
    draw_monitoring(result, figure.subplots(len(result.limits) + 1, sharex=True))
    caption = "Each interval is of one period alone. The evidence adds them up."
    yield Gallery([Picture("Period by period", caption, embed(figure))])
    yield periods_table(result)
