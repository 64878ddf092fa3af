"""The subcommands. They import the library when they run, so that help comes at once."""

import json
import re
from typing import Any

import click

import bayesroc as br
from bayesroc.cli.gate import exit_on, objections, ship
from bayesroc.cli.guard import OUTPUT
from bayesroc.cli.inputs import (
    cases_from,
    decide_options_from,
    payoff_from,
    policy_from,
    posterior_from,
    progress_on_stderr,
    settings_from,
    threshold_from,
)
from bayesroc.cli.options import (
    ACCURACY,
    FAILED_CHECK,
    NAME,
    NUMBER,
    PREVALENCE,
    PRIOR,
    THRESHOLD,
    Options,
    action_options,
    case_options,
    csv_option,
    data_options,
    file_options,
    joint_options,
    limit_options,
    list_of,
    model_options,
    output_options,
    payoff_options,
    prior_options,
    report_option,
    rule_options,
    shipping_options,
    strict_option,
)
from bayesroc.cli.output import (
    Program,
    show,
    warn,
    write_csv,
    write_page,
    write_policy,
)
from bayesroc.options import check_combination


@click.group(
    cls=Program, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(br.__version__)
def main() -> None:
    """Choose a classifier's threshold under uncertainty."""


@main.command()
@data_options
@payoff_options
@joint_options
@model_options
@prior_options
@shipping_options
@click.option("--per-case", is_flag=True, help="Make --policy one for costs that differ by case.")
@strict_option
@csv_option
@output_options
def decide(**options: Any) -> None:
    """Choose the threshold for the labelled scores in FILE, or one for each of its --groups."""
    payoff, rules = payoff_from(options), decide_options_from(options)
    if options["per_case"] and (rules or options["groups"] or not options["policy"]):
        raise click.UsageError("--per-case needs --policy, and can't go with --groups or limits.")
    if options["per_case"] and options["sql"]:
        raise click.UsageError(
            "A rule with costs by case needs its column of EERs. Save it, and then run: bayesroc "
            "apply RULE --eer COL --sql DIALECT"
        )
    if options["per_case"] and options["strict"]:
        raise click.UsageError("--strict judges thresholds, so it can't go with --per-case.")
    if options["per_case"] and options["csv"] and options["amount"] is None:
        raise click.UsageError("With --per-case, --csv needs --amount, to judge the rule by.")
    posterior = posterior_from(options)
    if options["per_case"]:
        _decide_by_case(posterior, payoff, options)
        return
    choose = br.decide_each if options["groups"] else br.decide
    result = choose(posterior, payoff, ci_prob=options["ci_prob"], **rules)
    if options["csv"]:
        table = (
            result.table.rename_axis("name")
            if isinstance(result, br.Decisions)
            else result.accuracy
        )
        write_csv(table, options)
    ship(result, objections(result, options), options)


def _decide_by_case(posterior: "br.Posterior", payoff: Any, options: Options) -> None:
    write_policy(policy := br.per_case_policy(posterior), options)
    if options["amount"] is None:
        click.echo(policy.to_json() if options["as_json"] else repr(policy))
        warn(posterior.warnings)
        return
    click.echo("On the cases that it was made from:", err=True)
    result = br.audit(posterior, policy, payoff, ci_prob=options["ci_prob"])
    write_csv(result.table, options)
    show(result, options["as_json"])


@main.command()
@data_options
@action_options
@limit_options
@model_options
@prior_options
@shipping_options
@strict_option
@report_option
@csv_option
@output_options
def triage(**options: Any) -> None:
    """Choose the thresholds between several actions, or a grey zone, for the scores in FILE."""
    rules, actions = decide_options_from(options), list(options["actions"]) or None
    grey = rules.keys() & {"sensitivity", "specificity", "probability"}
    if bool(grey) == bool(actions) or (grey and rules.keys() - grey):
        raise click.UsageError(
            "Give --action with any limits, each with its own @PROB; or --sensitivity, "
            "--specificity and --probability."
        )
    if options["groups"]:
        raise click.UsageError("triage has one rule for all cases, so it takes no --groups.")
    posterior, ci_prob = posterior_from(options), options["ci_prob"]
    if actions:
        result = br.triage(posterior, actions, ci_prob=ci_prob, **rules)
    else:
        result = br.grey_zone(posterior, ci_prob=ci_prob, **rules)
    if options["out"]:
        write_page(posterior, actions, options, score_name=options["score"])
    write_csv(result.table, options)
    ship(result, objections(result, options), options)


@main.command()
@data_options
@click.option("--threshold", type=THRESHOLD, help="The threshold in use, unless it is a --policy.")
@click.option(
    "--strict",
    is_flag=True,
    help=f"Exit with status {FAILED_CHECK} unless it meets each limit, or if it is shown to lose "
    "more than --max-loss.",
)
@payoff_options
@rule_options
@model_options
@prior_options
@csv_option
@output_options
def audit(**options: Any) -> None:
    """Say whether a threshold in use meets its limits, and what keeping it costs."""
    payoff, rules = payoff_from(options, needed=False), decide_options_from(options)
    if options["threshold"] is None and options["rule"] is None:
        raise click.UsageError("Missing option '--threshold' or '--policy'.")
    if options["strict"] and not rules.keys() - {"quantile", "joint_probability"}:
        raise click.UsageError("--strict needs --at-least, --at-most or --max-loss to judge by.")
    posterior = posterior_from(options)
    threshold = threshold_from(options, posterior)
    result = br.audit(posterior, threshold, payoff, ci_prob=options["ci_prob"], **rules)
    if options["csv"]:
        is_plain = result.threshold is not None and not result.policy.actions
        write_csv(result.accuracy if is_plain else result.table, options)
    show(result, options["as_json"])
    if options["strict"] and not result.passed:
        raise click.exceptions.Exit(FAILED_CHECK)


@main.command()
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the draws.")
@click.option("--explore", "page", type=OUTPUT, help="Also write an HTML page with sliders.")
@output_options
def demo(seed: int, page: str | None, ci_prob: float, as_json: bool) -> None:
    """Choose a threshold for the bundled sample of bank sales calls."""
    bank = br.datasets.load_bank_marketing()
    payoff = br.Payoff.from_costs(false_positive=100, false_negative=450)
    posterior = br.fit(bank["label"], bank["score"], rng=seed)
    decision = br.decide(posterior, payoff, ci_prob=ci_prob)
    if not as_json:
        click.echo(
            f"Whom should a bank call? {len(bank):,} scored clients, of whom "
            f"{bank['label'].sum()} subscribed.\n"
            "Say a wasted call costs 100, and a missed subscriber 450.\n"
            "Data: UCI Bank Marketing (Moro, Rita and Cortez), CC BY 4.0.\n"
        )
    show(decision, as_json)
    if page is not None:
        br.explore(posterior, payoff, page, 0.5, ci_prob=ci_prob, title="Whom should a bank call?")
        click.echo(f"Wrote {page}", err=True)
    elif not as_json:
        click.echo("\nTo try other costs in a browser: bayesroc demo --explore page.html")


def _asks_for_several(options: Options) -> bool:
    """Whether the rule has several actions or limits across groups."""
    several = decide_options_from(options).keys() & {"joint", "sensitivity", "specificity"}
    return bool(several or options["actions"])


@main.command()
@data_options
@click.option("--out", required=True, type=OUTPUT, help="The page to write.")
@click.option("--threshold", type=THRESHOLD, help="A threshold in use, to audit.")
@click.option("--title", help="The page's heading.")
@click.option("--strict", is_flag=True, help=f"Exit with status {FAILED_CHECK} if a check fails.")
@payoff_options
@rule_options
@model_options
@prior_options
@csv_option
@output_options
def report(**options: Any) -> None:
    """Write an HTML page with the threshold for FILE, its checks and its sensitivity."""
    if options["csv"] and _asks_for_several(options):
        raise click.UsageError(
            "--csv is for one threshold here; decide and triage write the others."
        )
    payoff, posterior = payoff_from(options), posterior_from(options)
    details = {
        "current_threshold": threshold_from(options, posterior),
        "title": options["title"],
        "score_name": options["score"],
    }
    diagnostics = write_page(posterior, payoff, options, **details)
    if options["csv"]:
        rules = decide_options_from(options)
        write_csv(
            br.decide(posterior, payoff, ci_prob=options["ci_prob"], **rules).accuracy, options
        )
    show(diagnostics, options["as_json"])
    if options["strict"] and not diagnostics.passed:
        raise click.exceptions.Exit(FAILED_CHECK)


@main.command()
@data_options
@click.option("--priors", type=list_of(PRIOR), help="Priors to try.")
@click.option("--prior-weights", type=list_of(NUMBER), help="Weights of --prior-study to try.")
@click.option("--prevalences", type=list_of(PREVALENCE), help="Prevalences to try.")
@click.option("--eers", type=list_of(NUMBER), help="Error exchange rates to try.")
@click.option("--models", type=list_of(NAME), help="Models to try.")
@click.option("--noisy-sensitivities", type=list_of(ACCURACY), help="Others to try.")
@click.option("--noisy-specificities", type=list_of(ACCURACY), help="Others to try.")
@payoff_options
@rule_options
@model_options
@prior_options
@csv_option
@output_options
def sweep(**options: Any) -> None:
    """Repeat the decision under other assumptions, and say where it tips."""
    from bayesroc._json import jsonable
    from bayesroc.posterior import fit_of
    from bayesroc.text.basis import basis_words
    from bayesroc.text.numbers import number
    from bayesroc.text.phrases import rule_words

    axes = {name: options[f"{name}s"] for name in ("prior", "prevalence", "eer", "model")}
    axes["weight"] = options["prior_weights"]
    figures = {
        "sensitivity": options["noisy_sensitivities"],
        "specificity": options["noisy_specificities"],
    }
    axes |= {name: values for name, values in figures.items() if values}
    if not any(axes.values()):
        raise click.UsageError(
            "Give at least one of --priors, --prevalences, --eers and --models, or --prior-weights;"
            " or for a noisy label, --noisy-sensitivities or --noisy-specificities."
        )
    payoff, rules = payoff_from(options), decide_options_from(options)
    if shared := axes.keys() & rules.keys():
        raise click.UsageError(
            f"A grey zone's --{shared.pop()} can't go with a sweep of a judge's."
        )
    if "loss_probability" in rules:
        raise click.UsageError(
            "--loss-probability has no use here: tipping points use the mean loss."
        )
    if options["rule"] or _asks_for_several(options):
        if "max_loss" in rules:
            raise click.UsageError("--max-loss has no use in a sweep of several thresholds.")
        policy = options["rule"] and policy_from(options["rule"])
        rules |= {"policy": policy, "ci_prob": options["ci_prob"]}
        _show_cells(br.sensitivity.sweep(posterior_from(options), payoff, **axes, **rules), options)
        return
    posterior, max_loss = posterior_from(options), rules.pop("max_loss", None)
    cells = br.sensitivity.sweep(posterior, payoff, ci_prob=options["ci_prob"], **axes, **rules)
    table = cells.to_dataframe().reset_index()
    tipping = br.sensitivity.tipping_points(posterior, payoff, max_loss=max_loss, **rules)
    by_weight = {}
    if options["prior_study"]:
        tips = br.sensitivity.tipping_weight(posterior, payoff, max_loss=max_loss, **rules)
        by_weight["tipping_weight"] = tips.weight
    robust, refusal = None, ""
    try:
        robust = br.sensitivity.robust_choice(posterior, payoff, **axes, **rules)
    except br.InputError as error:  # constraints that suit each cell may not suit all at once
        refusal = str(error)
    warnings = br.decide(posterior, payoff, **rules).warnings
    warn(warnings)
    write_csv(table, options)
    if options["as_json"]:
        record = {
            "threshold": tipping.threshold,
            "cells": table.to_dict("records"),
            "tipping_points": tipping,
            **by_weight,
            "robust_choice": robust,
            "ci_prob": options["ci_prob"],
            "warnings": warnings,
        }
        click.echo(json.dumps(jsonable(record), indent=2, allow_nan=False))
        return

    scale = fit_of(posterior).scale
    formats = dict.fromkeys(("best_threshold", "low", "high"), scale.text)
    click.echo(f"Baseline: {rule_words(scale, tipping.threshold)}")
    click.echo(f"{basis_words(fit_of(posterior))}\n")
    click.echo(table.to_string(index=False, formatters=formats, float_format=number))
    if axes["eer"]:
        click.echo("Regret is per case, with the two costs scaled to sum to 1.")
    click.echo(f"\nThe baseline loses at most {number(tipping.max_loss)} per case for")
    ranges = {
        "an EER": tipping.eer,
        "a prevalence": tipping.prevalence,
        "a weight of the earlier study": by_weight.get("tipping_weight"),
    }
    for name, ends in ranges.items():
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


def _show_cells(cells: Any, options: Options) -> None:
    from bayesroc._json import jsonable

    table, policy = cells.to_dataframe().reset_index(), br.Policy.from_json(cells.baseline_policy)
    write_csv(table, options)
    if options["as_json"]:
        record = {
            "thresholds": policy.thresholds,
            "cells": table.to_dict("records"),
            "ci_prob": cells.ci_prob,
        }
        click.echo(json.dumps(jsonable(record), indent=2, allow_nan=False))
    else:
        click.echo(
            f"Baseline: {policy}\n\n{table.to_string(index=False, float_format='{:.4g}'.format)}"
        )


def _finish(
    result: Any, posteriors: "br.Posteriors", payoff: Any, options: Options, **details: Any
) -> None:
    if options["out"]:
        write_page(posteriors, payoff, options, **details)
    write_csv(result.table.rename_axis("name"), options)
    show(result, options["as_json"])
    exit_on(objections(result, options))


@main.command()
@file_options
@click.option(
    "--score",
    "scores",
    required=True,
    multiple=True,
    metavar="COL",
    help="A model's scores; repeat it.",
)
@click.option(
    "--threshold",
    "current",
    multiple=True,
    metavar="COL=THRESHOLD",
    help="One that is in use; repeat it.",
)
@case_options
@payoff_options
@model_options
@strict_option
@report_option
@csv_option
@output_options
def compare(**options: Any) -> None:
    """Compare models that scored the same cases in FILE."""
    if len(set(options["scores"])) < len(options["scores"]):
        raise click.UsageError("Each --score must name another column.")
    pairs = [text.rpartition("=") for text in options["current"]]
    typed = {name: value for name, _, value in pairs}
    if len(typed) < len(options["current"]) or typed.keys() - set(options["scores"]):
        raise click.UsageError("Each --threshold must be COL=THRESHOLD, for another --score.")
    payoff = payoff_from(options, needed=options["out"] or len(typed) < len(options["scores"]))
    labels, scores, cases = cases_from(options, options["scores"])
    current = {
        name: text if hasattr(scores[name], "categories") else NUMBER.convert(text, None, None)
        for name, text in typed.items()
    } or None
    rules = decide_options_from(options) | settings_from(options) | cases
    check_combination("compare", *rules)
    comparison = br.compare(
        labels, scores, payoff, current_thresholds=current, ci_prob=options["ci_prob"], **rules
    )
    _finish(comparison, comparison.posteriors, payoff, options, current_threshold=current)


@main.command()
@file_options
@click.option(
    "--score",
    "scores",
    required=True,
    multiple=True,
    metavar="[CLASS=]COL",
    help="A class's scores; repeat it. Leave out CLASS if the column is named after it.",
)
@case_options
@payoff_options
@model_options
@strict_option
@report_option
@csv_option
@output_options
def classes(**options: Any) -> None:
    """Choose a threshold for each of many classes in FILE, against the rest."""
    # The "=" of a class such as <=50K is part of its name.
    parts = [re.split(r"(?<=[^<>!=])=", typed, maxsplit=1) for typed in options["scores"]]
    pairs = [(part[0], part[-1] or part[0]) for part in parts]
    if len(dict(pairs)) < len(pairs):
        raise click.UsageError("Each --score must name another class.")
    payoff = payoff_from(options)
    labels, scores, cases = cases_from(options, [column for _, column in pairs], [*dict(pairs)])
    by_class = {name: scores[column] for name, column in pairs}
    with progress_on_stderr():
        posteriors = br.fit_classes(labels, by_class, **cases, **settings_from(options))
    rules = decide_options_from(options)
    _finish(
        br.decide_each(posteriors, payoff, ci_prob=options["ci_prob"], **rules),
        posteriors,
        payoff,
        options,
    )
