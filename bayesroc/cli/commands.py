"""The subcommands."""

from typing import Any

import click

import bayesroc as br
from bayesroc.cli.options import (
    data_options,
    decide_options_from,
    model_options,
    output_options,
    payoff_from,
    payoff_options,
    posterior_from,
)
from bayesroc.cli.output import Program, show
from bayesroc.cli.report import report
from bayesroc.cli.several import classes, compare
from bayesroc.cli.sweep import sweep


@click.group(
    cls=Program, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(br.__version__)
def main() -> None:
    """Choose a classifier's threshold under uncertainty."""


for command in (report, sweep, compare, classes):
    main.add_command(command)


@main.command()
@data_options
@payoff_options
@model_options
@output_options
def decide(**options: Any) -> None:
    """Choose the threshold for the labelled scores in FILE."""
    payoff, aims = payoff_from(options), decide_options_from(options)
    posterior = posterior_from(options)
    if options["groups"] is None:
        show(br.decide(posterior, payoff, ci_prob=options["ci_prob"], **aims), options["as_json"])
    else:
        show(
            br.decide_each(posterior, payoff, ci_prob=options["ci_prob"], **aims),
            options["as_json"],
        )


@main.command()
@data_options
@click.option("--threshold", type=float, required=True, help="The threshold in use.")
@payoff_options
@model_options
@output_options
def audit(**options: Any) -> None:
    """Say what a threshold in use implies, and what keeping it costs."""
    payoff = payoff_from(options)
    posterior = posterior_from(options)
    result = br.audit(
        posterior,
        options["threshold"],
        payoff,
        ci_prob=options["ci_prob"],
        **decide_options_from(options),
    )
    show(result, options["as_json"])


@main.command()
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the draws.")
@output_options
def demo(seed: int, ci_prob: float, as_json: bool) -> None:
    """Choose a threshold for the bundled sample of bank sales calls."""
    bank = br.datasets.load_bank_marketing()
    payoff = br.Payoff.from_costs(false_positive=100, false_negative=450)
    decision = br.decide(br.fit(bank["label"], bank["score"], rng=seed), payoff, ci_prob=ci_prob)
    if not as_json:
        click.echo(
            f"Whom should a bank call? {len(bank):,} scored clients, of whom "
            f"{bank['label'].sum()} subscribed.\n"
            "Say a wasted call costs 100, and a missed subscriber 450.\n"
            "Data: UCI Bank Marketing (Moro, Rita and Cortez), CC BY 4.0.\n"
        )
    show(decision, as_json)
