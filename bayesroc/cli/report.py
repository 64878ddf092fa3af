"""The ``report`` subcommand."""

from typing import Any

import click

from bayesroc.cli.options import (
    data_options,
    model_options,
    output_options,
    payoff_from,
    payoff_options,
    posterior_from,
)
from bayesroc.cli.output import show
from bayesroc.cli.writing import write_page

FAILED_CHECK = 3  # 1 is a bad input and 2 a bad command line


@click.command()
@data_options
@click.option("--out", required=True, type=click.Path(dir_okay=False), help="The page to write.")
@click.option("--threshold", type=float, help="A threshold in use, to audit.")
@click.option("--title", help="The page's heading.")
@click.option("--strict", is_flag=True, help=f"Exit with status {FAILED_CHECK} if a check fails.")
@payoff_options
@model_options
@output_options
def report(**options: Any) -> None:
    """Write an HTML page with the threshold for FILE, its checks and its sensitivity."""
    payoff = payoff_from(options)
    details = {
        "current_threshold": options["threshold"],
        "title": options["title"],
        "score_name": options["score"],
    }
    diagnostics = write_page(posterior_from(options), payoff, options, **details)
    show(diagnostics, options["as_json"])
    if options["strict"] and not diagnostics.passed:
        raise click.exceptions.Exit(FAILED_CHECK)
