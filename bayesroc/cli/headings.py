"""The headings under which a subcommand's help lists its flags."""

from collections.abc import Iterable

import click

_FIRST = "To begin with"
_BY_HEADING = {
    "Other aims": (
        *("--eer", "--maximize", "--alarm-costs", "--capacity", "--overflow-cost", "--step-cost"),
        *("--quantile", "--per-case", "--sensitivity", "--specificity", "--probability"),
    ),
    "Limits": (
        *("--at-most", "--at-least", "--overall-at-most", "--overall-at-least", "--max-gap"),
        *("--joint-probability", "--max-loss", "--loss-probability"),
    ),
    "The cases": (
        *("--pos-label", "--higher-is-positive", "--nan-policy", "--detection-limit", "--groups"),
        *("--clusters", "--sample-weight", "--design-weight", "--amount", "--clip-amounts"),
        *("--unlabelled", "--filled"),
    ),
    "Outcomes in time, in place of --label": (
        *("--time", "--event", "--horizon", "--cause", "--censored"),
    ),
    "Labels that are sometimes wrong": (
        *("--noisy-label", "--noisy-sensitivity", "--noisy-specificity"),
        *("--noisy-sensitivities", "--noisy-specificities"),
    ),
    "Reading FILE": (
        *("--where", "--sheet", "--no-header", "--separator", "--decimal", "--quotes"),
        *("--encoding", "--format"),
    ),
    "The model": ("--model", "--prior", "--prevalence", "--sampler", "--draws", "--seed"),
    "An informative prior": (
        *("--prior-tpr", "--prior-fpr", "--prior-at", "--prior-study", "--prior-weight"),
    ),
    "Output": (
        *("--json", "--csv", "--policy", "--sql", "--report", "--title", "--strict", "--ci-prob"),
        "--help",
    ),
}
_HEADING_OF = {flag: heading for heading, flags in _BY_HEADING.items() for flag in flags}


def write_flags(
    parameters: Iterable[click.Parameter], ctx: click.Context, formatter: click.HelpFormatter
) -> None:
    """A flag that is required, or under no heading, is one that a first run may need."""
    records: dict[str, list[tuple[str, str]]] = {heading: [] for heading in (_FIRST, *_BY_HEADING)}
    for parameter in parameters:
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
            heading = _HEADING_OF.get(max(parameter.opts, key=len), _FIRST)
            is_needed = parameter.required or parameter.name == "rule"
            records[_FIRST if is_needed else heading].append(record)
    for heading, listed in records.items():
        if listed:
            with formatter.section(heading):
                formatter.write_dl(listed)
