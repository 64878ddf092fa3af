"""What ``--strict`` asks of a rule that was just chosen."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import click

import bayesroc as br
from bayesroc.cli.options import FAILED_CHECK, Options
from bayesroc.cli.output import show, show_with_sql, write_policy

# These tell of what the user asked for, or of a figure that the choice does not rest on.
_HARMLESS = ("rows-omitted", "one-against-rest", "eer-beyond-data")


def objections(result: Any, options: Options) -> list[str]:
    """Why a result does not pass; nothing, unless the command is strict."""
    if not options["strict"]:
        return []
    codes = dict.fromkeys(warning.code for warning in result.warnings)
    reasons = [f"the warning {code}" for code in codes if code not in _HARMLESS]
    if isinstance(result, br.Comparison):
        unmet = [name for name, met in result.meets_constraints.items() if not met]
        reasons += [f"{name!r} is not shown to meet the limits" for name in unmet]
    if _ignores_score(_thresholds(result)):
        reasons.append("the rule ignores the score")
    return reasons


def _thresholds(result: Any) -> Iterable[float]:
    if isinstance(result, br.Decisions):
        return [decision.threshold for decision in result.values()]
    if isinstance(result, br.Comparison):
        return result.thresholds.values() if result.threshold is None else [result.threshold]
    return tuple(result.policy.thresholds)


def _ignores_score(thresholds: Iterable[float]) -> bool:
    return all(map(math.isinf, thresholds))


def ship(result: Any, reasons: Sequence[str], options: Options) -> None:
    """Write the rule, unless there are reasons for it to fail --strict, and print the result."""
    if not reasons:
        write_policy(result, options)
    if options["sql"] and not reasons:
        show_with_sql(result, options)
    else:
        show(result, options["as_json"])
    exit_on(reasons)


def exit_on(reasons: Sequence[str]) -> None:
    if reasons:
        click.echo(f"Failed --strict: {'; '.join(reasons)}.", err=True)
        raise click.exceptions.Exit(FAILED_CHECK)
