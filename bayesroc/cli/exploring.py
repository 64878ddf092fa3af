"""The subcommand that writes the page with sliders."""

from typing import Any

import click

import bayesroc as br
from bayesroc.cli.guard import INPUT_FILE, OUTPUT, Guarded
from bayesroc.cli.inputs import decide_options_from, payoff_from, posterior_from, threshold_from
from bayesroc.cli.options import (
    THRESHOLD,
    ci_prob_option,
    cost_options,
    data_options,
    limit_options,
    model_options,
    prior_options,
)
from bayesroc.cli.output import warn
from bayesroc.options import DEFAULT_CASES_PER_MONTH


@click.command(cls=Guarded)
@data_options
@click.option("--out", required=True, type=OUTPUT, help="The page to write.")
@cost_options
@click.option("--threshold", type=THRESHOLD, help="A threshold in use, to set against the best.")
@click.option("--policy", "rule", type=INPUT_FILE, help="Instead, the JSON policy in use.")
@click.option(
    "--cases-per-month",
    type=click.IntRange(min=1),
    default=DEFAULT_CASES_PER_MONTH,
    help="How many cases the rule will see.",
)
@click.option("--title", help="The page's heading.")
@limit_options
@model_options
@prior_options
@ci_prob_option
def explore(**options: Any) -> None:
    """Write an HTML page with sliders, on which anyone can try other costs for FILE."""
    given = [name for name in ("cost_fp", "cost_fn", "eer") if options[name] is not None]
    if given not in (["cost_fp", "cost_fn"], ["eer"]):
        raise click.UsageError("Give --cost-fp and --cost-fn, or --eer.")
    payoff, posterior = payoff_from(options), posterior_from(options)
    page = br.explore(
        posterior,
        payoff,
        options["out"],
        threshold_from(options, posterior),
        cases_per_month=options["cases_per_month"],
        ci_prob=options["ci_prob"],
        title=options["title"],
        **decide_options_from(options),
    )
    click.echo(f"Wrote {options['out']}", err=True)
    warn(page.warnings)
