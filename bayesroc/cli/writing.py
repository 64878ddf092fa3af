"""The files that commands write."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

import bayesroc as br
from bayesroc.cli.options import Options, decide_options_from
from bayesroc.data.tables import write_table

csv_option = click.option(
    "--csv", type=click.Path(dir_okay=False), help="Also write the table to this CSV file."
)


def _target(options: Options, name: str) -> Path:
    path, source = Path(options[name]), Path(options["file"])
    if path.exists() and source.exists() and path.samefile(source):
        raise click.UsageError(f"{path} is the input FILE, which writing it would overwrite.")
    return path


def write_csv(table: pd.DataFrame, options: Options) -> None:
    if options["csv"]:
        write_table(table, path := _target(options, "csv"))
        click.echo(f"Wrote {path}", err=True)


def write_page(posterior: Any, payoff: Any, options: Options, **details: Any) -> Any:
    out = _target(options, "out")
    details |= decide_options_from(options)
    try:
        diagnostics = br.report(posterior, payoff, out, ci_prob=options["ci_prob"], **details)
    except OSError as error:
        raise click.ClickException(f"could not write {out}: {error.strerror}") from error
    click.echo(f"Wrote {out}", err=True)
    return diagnostics
