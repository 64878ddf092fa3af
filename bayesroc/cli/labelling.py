"""The subcommand that copies out the rows to label next."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bayesroc as br
from bayesroc.cli.guard import Guarded
from bayesroc.cli.inputs import case_file, decide_options_from, payoff_from, posterior_from
from bayesroc.cli.options import (
    Options,
    action_list_option,
    aim_options,
    noisy_options,
    orientation_options,
    reading_options,
    rows_option,
    unlabelled_options,
)
from bayesroc.cli.output import rows_target, warn, write_rows
from bayesroc.options import DEFAULT_MODEL, UNGROUPED_MODELS

if TYPE_CHECKING:
    from bayesroc.files.batch import Batch
    from bayesroc.files.cases import CaseFile


@click.command("to-label", cls=Guarded)
@reading_options
@click.option("--score", required=True, metavar="COL", help="Column of scores.")
@click.option("--label", default="label", metavar="COL", help="Column of labels; added if absent.")
@click.option("-n", "--n", "size", required=True, type=click.IntRange(min=1), help="How many rows.")
@unlabelled_options
@noisy_options
@orientation_options
@aim_options
@action_list_option
@click.option("--model", type=click.Choice(UNGROUPED_MODELS), default=DEFAULT_MODEL)
@click.option("--seed", type=click.IntRange(min=0), help="Makes the choice repeatable.")
@click.option("--price", type=float, help="Cost of a label, to say whether these are worth it.")
@click.option("--volume", type=float, help="With --price: how many cases the rule will judge.")
@rows_option
def to_label(**options: Any) -> None:
    """Copy out the rows with no label yet whose labels would help most.

    Fill in the labels, leave FILE as it is, and add --filled COPY to the next command.
    """
    import numpy as np

    from bayesroc.files.counting import noisy_column

    options["unlabelled"] = options["unlabelled"] or ""
    out, payoff = rows_target(options), payoff_from(options, needed=False)
    if out and Path(out).expanduser().is_file():
        raise click.UsageError(f"{out} exists, and may hold labels. Give each round its own file.")
    if not options["unlabelled"] and not (
        Path(options["file"]).is_file() or Path(options["file"]).is_dir()
    ):
        raise click.UsageError("FILE is read more than once, so save it first.")
    limits = decide_options_from(options).get("constraints", ())
    file = case_file(options, [options["score"]], label_needed=False)
    parts = list(file.batches())
    labels, scores, extras = file.gather(parts)
    rows, known = np.concatenate([part.free for part in parts]), labels[labels >= 0]
    posterior = None
    is_stated = options["noisy_sensitivity"] or options["noisy_specificity"]
    if is_stated or (len(known) and 0 < np.mean(known == file.positive_code) < 1):
        posterior = posterior_from(options, label_needed=False)
        warn(warning for warning in posterior.warnings if warning.code != "unlabelled-stretch")
    else:
        click.echo(f"Column {file.label!r} has no labels of both classes yet.", err=True)
    if options["price"] is not None or options["volume"] is not None:
        _say_worth(posterior, payoff, limits, options)
    y_noisy = None
    if file.noisy and (rows > 0).any():
        y_noisy = noisy_column(file, extras["y_noisy"])[rows > 0]
    chosen = br.cases_to_label(
        scores[options["score"]][rows > 0],
        options["size"],
        posterior,
        payoff,
        limits,
        options["seed"],
        y_noisy=y_noisy,
        higher_is_positive=options["higher_is_positive"],
    )
    write_rows([_copies(file, rows[rows > 0][chosen])], out)


def _say_worth(posterior: Any, payoff: Any, limits: Any, options: Options) -> None:
    from bayesroc.text.numbers import number

    if posterior is None or payoff is None or options["actions"]:
        raise click.UsageError("--price needs labels of both classes, and one threshold's costs.")
    if options["cost_fn"] is None:
        raise click.UsageError("--price needs costs in its own units: --cost-fp and --cost-fn.")
    size, terms = options["size"], {name: options[name] for name in ("price", "volume")}
    value = br.sensitivity.value_of_data(posterior, payoff, [size], constraints=limits, **terms)
    gain, cost = value["evsi"].item() * terms["volume"], size * terms["price"]
    click.echo(
        f"These {size:,} labels should gain about {number(gain)} and cost {cost:,g}: they are "
        f"{'worth' if gain > cost else 'not worth'} their price.",
        err=True,
    )


def _copies(file: "CaseFile", rows: Any) -> "Batch":
    """The whole rows in this order, with their numbers and room for a label."""
    import numpy as np
    import pyarrow as pa

    from bayesroc.files.batch import Wanted, joined
    from bayesroc.files.filled import SOURCE_ROW
    from bayesroc.files.header import has_names, positions
    from bayesroc.files.reading import read_batches
    from bayesroc.files.values import without_absent

    batches = read_batches(file.origin, Wanted(file.scores, whole=True))
    copies = joined([batch.take(np.flatnonzero(np.isin(batch.rows, rows))) for batch in batches])
    copies = copies.take(np.searchsorted(copies.rows, rows))
    if has_names(copies.schema.names, [SOURCE_ROW]):
        raise br.InputError(f"the rows to label must have no column {SOURCE_ROW!r}; rename it")
    (score,) = file.scores
    if not has_names(copies.schema.names, [score]):  # a nested key, which CSV could not give back
        copies = copies.with_column(score, copies.columns[score])
    if not has_names(header := copies.schema.names, [file.label]):
        copies = copies.with_column(file.label, pa.nulls(len(rows), pa.string()))
    elif isinstance(labels := copies.cells[positions(header, [file.label])[0]], np.ndarray):
        labels[:] = without_absent(labels)  # a JSON record may lack the key
    return copies.with_column(SOURCE_ROW, pa.array(rows))
