"""The subcommand that streams a file through a saved rule."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import bayesroc as br
from bayesroc.cli.guard import INPUT, INPUT_FILE, Guarded
from bayesroc.cli.inputs import policy_from, source_from
from bayesroc.cli.options import Options, Parsed, format_options, rows_option, sql_option
from bayesroc.cli.output import rows_target, write_rows

if TYPE_CHECKING:
    from bayesroc.files.unlabelled import UnlabelledFile


def _positive(text: str) -> float:
    if not 0 < (number := float(text)) < math.inf:
        raise ValueError("it must be finite and above 0")
    return number


_COST = Parsed("NUMBER", _positive)


@click.command(cls=Guarded)
@click.argument("rule", type=INPUT_FILE)
@click.argument("file", type=INPUT, required=False)
@format_options
@click.option("--score", metavar="COL", help="Column of scores, if not the one that RULE names.")
@click.option(
    "--groups", metavar="COL", multiple=True, help="Column of groups; repeat it for crossed ones."
)
@click.option("--eer", metavar="COL", help="Column of each case's EER, for costs by case.")
@click.option("--amount", metavar="COL", help="Instead of --eer: column of what a case is worth.")
@click.option("--cost-fp", type=_COST, help="With --amount: cost of a false positive.")
@click.option("--cost-fn", type=_COST, help="With --amount: cost of missing a unit of it.")
@click.option("--clip-amounts", is_flag=True, help="Count a negative --amount as 0.")
@click.option("--column", metavar="NAME", default="action", help="The new column's name.")
@rows_option
@sql_option
def apply(**options: Any) -> None:
    """Give back each row of FILE with the action that the JSON policy in RULE gives it.

    With --sql and no FILE, print the expression that does the same in a database.
    """
    if not options["column"].strip():
        raise click.UsageError("--column needs a name.")
    if options["sql"]:
        _show_sql(policy_from(options["rule"]), options)
        return
    if options["file"] is None:
        raise click.UsageError("Missing argument 'FILE'; or --sql DIALECT.")
    out, policy = rows_target(options), policy_from(options["rule"])
    write_rows(_with_actions(policy, _file(policy, options), options["column"]), out)


def _show_sql(policy: "br.Policy", options: Options) -> None:
    context = click.get_current_context()
    for name in options.keys() - {"rule", "sql", "score", "groups", "eer"}:
        if context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError("--sql takes no FILE, and only --score, --groups and --eer.")
    score = score_column_of(policy, options)
    groups = group_columns_of(policy, options)
    group = groups[0] if len(groups) == 1 else groups or None
    click.echo(policy.to_sql(score, group, options["eer"], options["sql"]))


def score_column_of(policy: "br.Policy", options: Options) -> str:
    column = policy.about.get("score") if options["score"] is None else options["score"]
    if not isinstance(column, str):
        raise click.UsageError("Give --score COL, since RULE does not name that column.")
    return column


def group_columns_of(policy: "br.Policy", options: Options) -> list[str]:
    from bayesroc.data.groups import ordered_like

    if options["groups"] and not policy.groups:
        raise click.UsageError("--groups has no use here: RULE has no thresholds by group.")
    if not policy.groups:
        return []
    named = policy.about.get("group")
    if options["groups"]:
        return list(ordered_like(dict.fromkeys(options["groups"]), named))
    columns: list[Any] = named if isinstance(named, list) and named else [named]
    if not all(isinstance(column, str) for column in columns):
        raise click.UsageError("Give --groups COL, since RULE does not name that column.")
    return columns


def _file(policy: "br.Policy", options: Options) -> "UnlabelledFile":
    from bayesroc.files.unlabelled import UnlabelledFile

    names = ("eer", "amount", "cost_fp", "cost_fn", "clip_amounts")
    given = [name for name in names if options[name] not in (None, False)]
    if given and not policy.odds:
        flag = given[0].replace("_", "-")
        raise click.UsageError(f"--{flag} has no use here: RULE has no costs by case.")
    if policy.odds and given != ["eer"] and given[:3] != ["amount", "cost_fp", "cost_fn"]:
        raise click.UsageError(
            "RULE has costs by case. Give either --eer COL alone, or --amount COL with --cost-fp "
            "and --cost-fn."
        )
    return UnlabelledFile(
        source=source_from(options),
        score=score_column_of(policy, options),
        levels=policy.levels,
        detection_limit=policy.about.get("detection_limit"),
        group_columns=group_columns_of(policy, options),
        groups=policy.groups,
        eer=options["eer"],
        amount=options["amount"],
        costs=(options["cost_fp"], options["cost_fn"]),
        clip_amounts=options["clip_amounts"],
    )


def _with_actions(policy: "br.Policy", file: "UnlabelledFile", column: str) -> Iterator[Any]:
    import pyarrow as pa

    from bayesroc.files.header import has_names
    from bayesroc.policy.rule import outcomes_of

    for batch, cases in file.batches():
        if has_names(batch.schema.names, [column]):
            raise br.InputError(
                f"the new column must have a name of its own; got {column!r}, which FILE has. "
                "Pass --column NAME"
            )
        outcomes = pa.array(outcomes_of(policy, **cases))
        actions = pa.array(policy.actions).take(outcomes) if policy.actions else outcomes
        yield batch.with_column(column, actions)
