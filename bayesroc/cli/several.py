"""The subcommands that read several scores: ``compare`` and ``classes``."""

from typing import Any

import click

import bayesroc as br
from bayesroc.cli.options import (
    Options,
    case_options,
    cases_from,
    decide_options_from,
    file_options,
    model_options,
    output_options,
    payoff_from,
    payoff_options,
    progress_on_stderr,
    settings_from,
)
from bayesroc.cli.output import show
from bayesroc.cli.writing import csv_option, write_csv, write_page

report_option = click.option(
    "--report", "out", type=click.Path(dir_okay=False), help="Also write this HTML page."
)


def _finish(result: Any, posteriors: br.Posteriors, payoff: Any, options: Options) -> None:
    if options["out"]:
        write_page(posteriors, payoff, options)
    write_csv(result.table.rename_axis("name"), options)
    show(result, options["as_json"])


@click.command()
@file_options
@click.option(
    "--score",
    "scores",
    required=True,
    multiple=True,
    metavar="COL",
    help="A model's scores; repeat it.",
)
@case_options
@payoff_options
@model_options
@report_option
@csv_option
@output_options
def compare(**options: Any) -> None:
    """Compare models that scored the same cases in FILE."""
    if len(set(options["scores"])) < len(options["scores"]):
        raise click.UsageError("Each --score must name another column.")
    payoff, settings = payoff_from(options), settings_from(options)
    if settings["model"] == "beta-binomial":
        del settings["model"]
    labels, scores, cases = cases_from(options, options["scores"])
    aims = decide_options_from(options)
    comparison = br.compare(
        labels, scores, payoff, ci_prob=options["ci_prob"], **cases, **settings, **aims
    )
    _finish(comparison, comparison.posteriors, payoff, options)


@click.command()
@file_options
@click.option(
    "--score",
    "scores",
    required=True,
    multiple=True,
    metavar="[CLASS=]COL",
    help="A class's scores; repeat it. Leave out CLASS if the column is named after it.",
)
@case_options
@payoff_options
@model_options
@report_option
@csv_option
@output_options
def classes(**options: Any) -> None:
    """Choose a threshold for each of many classes in FILE, against the rest."""
    pairs = [
        (typed.partition("=")[0], typed.partition("=")[2] or typed) for typed in options["scores"]
    ]
    if len(dict(pairs)) < len(pairs):
        raise click.UsageError("Each --score must name another class.")
    payoff = payoff_from(options)
    labels, scores, cases = cases_from(options, [column for _, column in pairs], binary=False)
    by_class = {name: scores[column] for name, column in pairs}
    with progress_on_stderr():
        posteriors = br.fit_classes(labels, by_class, **cases, **settings_from(options))
    aims = decide_options_from(options)
    _finish(
        br.decide_each(posteriors, payoff, ci_prob=options["ci_prob"], **aims),
        posteriors,
        payoff,
        options,
    )
