"""The ``sweep`` subcommand."""

import json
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
from bayesroc.cli.output import warn
from bayesroc.cli.values import NAME, NUMBER, PREVALENCE, PRIOR, list_of
from bayesroc.cli.writing import csv_option, write_csv
from bayesroc.decision.estimates import jsonable
from bayesroc.decision.summary import number, rule_words
from bayesroc.posterior import state_of


@click.command()
@data_options
@click.option("--priors", type=list_of(PRIOR), help="Priors to try.")
@click.option("--prevalences", type=list_of(PREVALENCE), help="Prevalences to try.")
@click.option("--eers", type=list_of(NUMBER), help="Error exchange rates to try.")
@click.option("--models", type=list_of(NAME), help="Models to try.")
@payoff_options
@model_options
@csv_option
@output_options
def sweep(**options: Any) -> None:
    """Repeat the decision under other assumptions, and say where it tips."""
    axes = {name: options[f"{name}s"] for name in ("prior", "prevalence", "eer", "model")}
    if not any(axes.values()):
        raise click.UsageError("Give at least one of --priors, --prevalences, --eers and --models.")
    payoff, aims = payoff_from(options), decide_options_from(options)
    if "loss_probability" in aims:
        raise click.UsageError(
            "--loss-probability has no use here: tipping points use the mean loss."
        )
    posterior, max_loss = posterior_from(options), aims.pop("max_loss", None)
    cells = br.sensitivity.sweep(posterior, payoff, ci_prob=options["ci_prob"], **axes, **aims)
    table = cells.to_dataframe().reset_index()
    tipping = br.sensitivity.tipping_points(posterior, payoff, max_loss=max_loss, **aims)
    robust, refusal = None, ""
    try:
        robust = br.sensitivity.robust_choice(posterior, payoff, **axes, **aims)
    except br.InputError as error:  # constraints that suit each cell may not suit all at once
        refusal = str(error)
    doubts = br.decide(posterior, payoff, **aims).warnings
    warn(doubts)
    write_csv(table, options)
    if options["as_json"]:
        record = {
            "threshold": tipping.threshold,
            "cells": table.to_dict("records"),
            "tipping_points": tipping,
            "robust_choice": robust,
            "ci_prob": options["ci_prob"],
            "warnings": [doubt.to_dict() for doubt in doubts],
        }
        click.echo(json.dumps(jsonable(record), indent=2, allow_nan=False))
        return

    scale = state_of(posterior).scale
    formats = dict.fromkeys(("best_threshold", "low", "high"), scale.text)
    click.echo(f"Baseline: {rule_words(scale, tipping.threshold)}\n")
    click.echo(table.to_string(index=False, formatters=formats, float_format=number))
    if axes["eer"]:
        click.echo("Regret is per case, with the two costs scaled to sum to 1.")
    click.echo(f"\nThe baseline loses at most {number(tipping.max_loss)} per case for")
    for name, ends in (("an EER", tipping.eer), ("a prevalence", tipping.prevalence)):
        if ends is not None:
            click.echo(f"  {name} from {number(ends.low)} to {number(ends.high)}")
    baseline = "breaks a constraint"
    if robust and robust.baseline_allowed:
        baseline = number(robust.baseline_worst_regret)
    click.echo(
        f"No robust choice: {refusal}"
        if robust is None
        else f"Robust choice: {rule_words(scale, robust.threshold)}, with a worst regret of "
        f"{number(robust.worst_regret)} (baseline: {baseline})"
    )
