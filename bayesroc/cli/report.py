"""The ``report`` subcommand."""

from pathlib import Path
from typing import Any

import click

import bayesroc as br
from bayesroc.cli.options import (
    data_options,
    model_options,
    output_options,
    payoff_from,
    payoff_options,
    posterior_from,
)
from bayesroc.cli.output import show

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
    payoff, out = payoff_from(options), Path(options["out"])
    if out.exists() and out.samefile(options["file"]):
        raise click.UsageError("--out must not be FILE, which it would overwrite.")
    posterior = posterior_from(options)
    try:
        diagnostics = br.report(
            posterior,
            payoff,
            out,
            options["threshold"],
            ci_prob=options["ci_prob"],
            title=options["title"],
            score_name=options["score"],
        )
    except OSError as error:
        raise click.ClickException(f"could not write {out}: {error.strerror}") from error
    show(diagnostics, options["as_json"])
    click.echo(f"Wrote {out}", err=True)
    if options["strict"] and not diagnostics.passed:
        raise click.exceptions.Exit(FAILED_CHECK)
