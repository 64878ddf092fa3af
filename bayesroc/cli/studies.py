"""The subcommands for planning a study, and for summarising several."""

import json
import textwrap
from typing import Any

import click

import bayesroc as br
from bayesroc.cli.guard import OUTPUT, Guarded
from bayesroc.cli.inputs import payoff_from, progress_on_stderr, source_from
from bayesroc.cli.options import (
    COST,
    Parsed,
    aim_options,
    csv_option,
    list_of,
    output_options,
    reading_options,
    report_option,
)
from bayesroc.cli.output import check_figure_name, show, write_csv, write_figure, write_page
from bayesroc.options import DEFAULT_MODEL, UNGROUPED_MODELS

_CELLS = ("tp", "fn", "fp", "tn")


@click.command(cls=Guarded)
@click.option("--auc", type=COST, required=True, help="The assumed area under the ROC curve.")
@click.option("--prevalence", type=float, required=True, help="The assumed share of positives.")
@click.option(
    "--sizes", type=list_of(Parsed("N", int)), default="100,300,1000,3000", help="Numbers of cases."
)
@aim_options
@click.option("--model", type=click.Choice(UNGROUPED_MODELS), default=DEFAULT_MODEL)
@click.option("--repeats", type=int, default=400, help="Simulated studies for each size.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the studies.")
@click.option("--plot", "out", type=OUTPUT, help="Also write a PNG, PDF or SVG.")
@csv_option
@output_options
def plan(**options: Any) -> None:
    """Say what a study of each size would deliver, before it has any data."""
    from bayesroc._json import jsonable
    from bayesroc.text.numbers import number, percent

    check_figure_name(options["out"])
    names = ("auc", "prevalence", "sizes", "model", "repeats", "ci_prob")
    limits = (*options["at_most"], *options["at_least"])
    given = {name: options[name] for name in names} | {"rng": options["seed"]}
    study = br.sensitivity.plan(payoff_from(options), constraints=limits, **given)
    write_csv(table := study.to_dataframe().reset_index(), options)
    if options["out"]:
        write_figure(br.plots.plan(study)[0].figure, options["out"])
    if options["as_json"]:
        record = {"sizes": table.to_dict("records"), **study.attrs}
        click.echo(json.dumps(jsonable(record), indent=2, allow_nan=False))
        return
    rows = table.set_index("size").rename_axis("Cases").T
    click.echo(rows.to_string(float_format=number))
    worth = f"The best threshold gains {number(study.gain)} per case over ignoring the score."
    if table["regret"].isna().any():
        worth = "At the lowest AUC, no threshold truly meets the limits, so no size can show one."
    notes = [
        f"Means over {options['repeats']:,} simulated studies, with the {study.model} model.",
        f"{worth} Regret is what the study's choice loses against the best, and mcse its Monte",
        f"Carlo error. Widths are of {percent(study.ci_prob)} intervals; the threshold's is the",
        "share of cases within it.",
        "Certified is the chance that a threshold is shown to meet the limits." * bool(limits),
    ]
    click.echo("\n" + textwrap.fill(" ".join(notes), 80))


@click.command(cls=Guarded)
@reading_options
@click.option("--tp", default="tp", metavar="COL", help="Column of true positives.")
@click.option("--fn", default="fn", metavar="COL", help="Column of false negatives.")
@click.option("--fp", default="fp", metavar="COL", help="Column of false positives.")
@click.option("--tn", default="tn", metavar="COL", help="Column of true negatives.")
@click.option("--study", metavar="COL", help="Column of names; by default, the row numbers.")
@click.option("--draws", type=int, default=1000, help="Draws in each of 4 chains.")
@click.option("--seed", type=click.IntRange(min=0), help="Makes the intervals repeatable.")
@report_option
@csv_option
@output_options
def meta(**options: Any) -> None:
    """Pool the 2x2 tables in FILE, which has a row for each study."""
    from bayesroc.files.tables import read_tables

    columns = {name: options[name] for name in _CELLS}
    counts = read_tables(source_from(options), columns, options["study"])
    with progress_on_stderr():
        posterior = br.fit_counts(
            counts, model="hierarchical", draws=options["draws"], rng=options["seed"]
        )
    result = br.meta_analysis(posterior, ci_prob=options["ci_prob"])
    if options["out"]:
        write_page(posterior, None, options)
    write_csv(result.table.rename_axis("name"), options)
    show(result, options["as_json"])
