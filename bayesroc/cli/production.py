"""The subcommands that gate a new model, and watch a rule."""

from typing import Any

import click

import bayesroc as br
from bayesroc.cli.applying import group_columns_of, score_column_of
from bayesroc.cli.gate import exit_on, ship
from bayesroc.cli.guard import INPUT_FILE, OUTPUT, Guarded
from bayesroc.cli.inputs import payoff_from, policy_from, source_from
from bayesroc.cli.options import (
    COST,
    FAILED_CHECK,
    NUMBER,
    THRESHOLD,
    Options,
    Parsed,
    bound_options,
    combine,
    csv_option,
    output_options,
    reading_options,
    report_option,
    shipping_options,
)
from bayesroc.cli.output import (
    check_figure_name,
    show,
    write_csv,
    write_figure,
    write_own_page,
)
from bayesroc.options import PERIOD_LENGTHS

_MATURITY = Parsed("PERIODS|TIME", lambda text: int(text) if text.lstrip("-").isdecimal() else text)
_WEIGHTS_AND_CLUSTERS = ("sample_weight", "design_weight", "clusters")

_case_options = combine(
    click.option("--label", metavar="COL", help="Column of true classes; blank where not known."),
    click.option(
        "--pos-label", help="The positive class, unless labels are 0/1, yes/no or the like."
    ),
    click.option(
        "--nan-policy",
        type=click.Choice(["raise", "omit"]),
        default="raise",
        help="What to do about rows with a missing value other than the label.",
    ),
    click.option(
        "--groups",
        metavar="COL",
        multiple=True,
        help="Column of groups; repeat it to cross several.",
    ),
)
_file_outputs = combine(
    report_option,
    click.option("--plot", type=OUTPUT, help="Also write a PNG, PDF or SVG."),
    csv_option,
    output_options,
)


@click.command(cls=Guarded)
@reading_options
@click.option("--old-score", required=True, metavar="COL", help="Column of the model in use.")
@click.option("--new-score", required=True, metavar="COL", help="Column of the new model.")
@click.option("--threshold", type=THRESHOLD, help="The threshold in use, on the old score.")
@click.option("--old-policy", type=INPUT_FILE, help="Instead: the JSON policy in use.")
@_case_options
@click.option(
    "--match",
    type=click.Choice(["fpr", "recall", "share_flagged"]),
    help="The rate that the new threshold keeps.  [default: fpr]",
)
@click.option("--margin", type=float, default=0.02, help="Recall that may be lost; or FPR gained.")
@click.option("--probability", type=float, default=0.95, help="How sure the verdict must be.")
@click.option("--cost-fp", type=COST, help="Instead of --match: the cost of a false positive.")
@click.option("--cost-fn", type=COST, help="With --cost-fp: the cost of a false negative.")
@click.option("--eer", type=COST, help="Instead of the two costs: the first over the second.")
@click.option("--maximize", metavar="RATE", help="Instead of costs: youden, f1, ...")
@bound_options
@click.option(
    "--higher-is-positive/--lower-is-positive",
    default=None,
    help="Which scores are flagged, by both models.  [default: higher, or as --old-policy says]",
)
@click.option("--sample-weight", metavar="COL", help="Column of how often each row counts.")
@click.option("--design-weight", metavar="COL", help="Column of 1 / chance of being sampled.")
@click.option("--clusters", metavar="COL", help="Column of subjects or accounts that repeat.")
@click.option("--seed", type=click.IntRange(min=0), help="For other draws than the usual ones.")
@shipping_options
@click.option(
    "--strict",
    is_flag=True,
    help=f"Exit with status {FAILED_CHECK}, and save no rule, unless the new model is shown to be "
    "no worse, and to meet any limits.",
)
@_file_outputs
def replace(**options: Any) -> None:
    """Find a new model's threshold, and say whether it is no worse than the one in use."""
    check_figure_name(options["plot"])
    if (options["threshold"] is None) == (options["old_policy"] is None):
        raise click.UsageError("Give either --threshold or --old-policy.")
    if options["old_score"] == options["new_score"]:
        raise click.UsageError("--old-score and --new-score must name different columns.")
    match = _match(options)
    if options["label"] is None and match != "share_flagged":
        raise click.UsageError("Missing option '--label'; or --match share_flagged.")
    result = _replacement(match, options)
    write_own_page(result, options)
    if options["plot"]:
        write_figure(br.plots.replacement(result).figure, options["plot"])
    write_csv(result.table.rename_axis("name"), options)
    reasons = _objections(result) if options["strict"] else []
    ship(result, reasons, options)


def _match(options: Options) -> Any:
    from bayesroc.utility.objective import as_objective

    if (payoff := payoff_from(options, needed=False)) is None:
        return options["match"] or "fpr"
    if options["match"]:
        raise click.UsageError("Give --match or a payoff, not both.")
    return as_objective(payoff)


def _replacement(match: Any, options: Options) -> "br.Replacement":
    import pandas as pd

    from bayesroc.files.logs import SparselyLabelledFile

    policy = options["old_policy"] and policy_from(options["old_policy"])
    names = options["old_score"], options["new_score"]
    file = SparselyLabelledFile(
        source_from(options),
        options["label"],
        names,
        {name: options[name] for name in _WEIGHTS_AND_CLUSTERS if options[name] is not None},
        options["nan_policy"],
        pos_label=options["pos_label"],
        groups=options["groups"],
    )
    labels, scores, cases = file.gather(file.batches())
    old, new = (pd.Series(scores[name], name=name) for name in names)
    threshold = policy or options["threshold"]
    if not policy and not file.levels.get(names[0]):
        threshold = NUMBER.convert(threshold, None, click.get_current_context())
    passed_on = ("margin", "probability", "higher_is_positive", "nan_policy", "ci_prob")
    return br.replace_model(
        file.named_labels(labels),
        old,
        new,
        threshold,
        match,
        constraints=(*options["at_most"], *options["at_least"]),
        pos_label=file.positive_name(policy and policy.about.get("positive_class")),
        rng=options["seed"],
        **{name: options[name] for name in passed_on},
        **cases,
    )


def _objections(result: "br.Replacement") -> list[str]:
    unmet = [
        f"{each.constraint} is not shown to hold" for each in result.guarantees if not each.met
    ]
    if result.verdict in ("unclear", "worse"):
        return [f"the verdict is {result.verdict!r}", *unmet]
    return unmet


@click.command(cls=Guarded)
@click.argument("rule", type=INPUT_FILE)
@reading_options
@click.option("--period", required=True, metavar="COL", help="Column of periods or of dates.")
@click.option("--score", metavar="COL", help="Column of scores, if not the one that RULE names.")
@_case_options
@bound_options
@click.option(
    "--maturity",
    type=_MATURITY,
    help="How long labels take to come in: a number of periods, or such as '30 days'.",
)
@click.option("--every", type=click.Choice(PERIOD_LENGTHS), help="Join dates into such periods.")
@click.option(
    "--probability", type=float, default=0.95, help="That there will never be a false alarm."
)
@click.option("--strict", is_flag=True, help=f"Exit with status {FAILED_CHECK} on an alarm.")
@_file_outputs
def monitor(**options: Any) -> None:
    """Say whether the JSON policy in RULE has broken a limit, in the log of cases in FILE.

    The limits are by default those that the policy was chosen under.
    """
    from bayesroc._names import name_of
    from bayesroc.data.log import LogBuilder
    from bayesroc.files.logs import SparselyLabelledFile
    from bayesroc.production.watching import MonitorSettings, as_policy
    from bayesroc.solvers.provenance import recorded_limits

    check_figure_name(options["plot"])
    policy = as_policy(policy_from(options["rule"]))
    if not (limits := [*options["at_most"], *options["at_least"]] or recorded_limits(policy)):
        raise click.UsageError("Missing option '--at-least' or '--at-most': RULE has no limits.")
    if options["label"] is None and any(limit.rate != "share_flagged" for limit in limits):
        raise click.UsageError("Missing option '--label': only share_flagged can do without.")
    score = score_column_of(policy, options)
    groups = group_columns_of(policy, options) if policy.groups else options["groups"]
    settings = MonitorSettings.of(
        policy,
        limits,
        options["probability"],
        options["maturity"],
        bool(groups),
        options["ci_prob"],
    )
    file = SparselyLabelledFile(
        source_from(options),
        options["label"],
        [score],
        nan_policy=options["nan_policy"],
        pos_label=options["pos_label"],
        detection_limit=policy.about.get("detection_limit"),
        groups=groups,
    )
    builder = LogBuilder(
        policy.higher_is_positive, policy.levels, options["every"], options["nan_policy"]
    )
    log, columns = file.read_log(options["period"], builder, policy.about.get("positive_class"))
    result = settings.judge(log, score, columns)
    write_own_page(result, options)
    if options["plot"]:
        write_figure(br.plots.monitoring(result)[0].figure, options["plot"])
    write_csv(result.table.rename(index=name_of), options)
    show(result, options["as_json"])
    if options["strict"]:
        broken = [limit.constraint for limit in result.limits if limit.alarm is not None]
        exit_on([f"{limit} is shown to be broken" for limit in broken])
