"""Printing results and errors in the command's own terms, and writing its files."""

import io
import json
import os
import re
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import bayesroc as br
from bayesroc.cli.inputs import decide_options_from
from bayesroc.cli.options import OnceEach, Options

# The library's messages name its arguments; the command's user typed flags.
_FLAGS = {
    "higher_is_positive=False": "--lower-is-positive",
    "higher_is_positive=True": "--higher-is-positive",
    "nan_policy='omit'": "--nan-policy omit",
    "model='beta-binomial'": "--model beta-binomial",
    "model='smooth'": "--model smooth",
    "sampler='nuts'": "--sampler nuts",
    "AtMost('fpr', 0.05)": "--at-most fpr=0.05",
    "censored=1, cause=2": "--censored 1 --cause 2",
    "censored=0": "--censored 0",
    "joint_probability": "--joint-probability",
    "clip them to 0": "pass --clip-amounts",
    "max_loss": "--max-loss",
    "per_case_policy": "--per-case",
    "loss_probability": "--loss-probability",
    "overflow_cost": "--overflow-cost",
    "step_cost": "--step-cost",
    "model='hierarchical'": "--model hierarchical",
    "design_weight": "--design-weight",
    "y_scores": "--score",
    "y_true": "--label",
    "y_score": "--score",
    "pos_label": "--pos-label",
    "sample_weight": "--sample-weight",
    "false_positive": "--cost-fp",
    "false_negative": "--cost-fn",
    "ci_prob": "--ci-prob",
    "detection_limit": "--detection-limit",
}
_REFIT_ADVICE = re.compile(r"\sFor\sexact\sones,\srefit\s.*?yours\]\.", re.DOTALL)


def in_flags(message: str, bare: bool = True) -> str:
    """Users' names stay: those in quotes, or before a colon. In a table, so does any bare word."""
    names = "|".join(
        re.escape(name)
        for name in _FLAGS
        if bare or not name.isidentifier() or name == "per_case_policy"
    )
    pattern = rf"""(?<![\w'"-])(?:({names})(?![\w'":])|'[^']*')"""
    return re.sub(pattern, lambda own: _FLAGS.get(own[0], own[0]), _REFIT_ADVICE.sub("", message))


class Program(click.Group):
    """Turns an InputError into one line and exit status 1."""

    command_class = OnceEach

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            # Results carry their warnings, and print them.
            warnings.simplefilter("ignore", br.ReliabilityWarning)
            try:
                return super().invoke(ctx)
            except br.InputError as error:
                raise click.ClickException(in_flags(str(error))) from error


def warn(found: Iterable[br.ReliabilityWarning]) -> None:
    for warning in found:
        click.echo(f"Warning: {in_flags(str(warning))}", err=True)


def show(result: Any, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        warn(result.warnings)
    else:
        body, mark, found = str(result).partition("\n\nWarning: ")
        click.echo(in_flags(body, bare=False) + mark + in_flags(found))


def _target(options: Options, name: str) -> Path:
    path, inputs = (
        Path(options[name]),
        (options.get("file"), options.get("unlabelled"), *options.get("filled", ())),
    )
    sources = [Path(own) for own in inputs if own and Path(own).exists()]
    if path.exists() and any(map(path.samefile, sources)):
        raise click.UsageError(f"{path} is the input FILE, which writing it would overwrite.")
    outputs = [Path(options[own]).resolve() for own in ("csv", "policy", "out") if options.get(own)]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("Each output needs a file of its own.")
    return path


def write_csv(table: Any, options: Options) -> None:
    from bayesroc.files.writing import write_table

    if options["csv"]:
        write_table(table, path := _target(options, "csv"))
        click.echo(f"Wrote {path}", err=True)


def write_policy(result: Any, options: Options) -> None:
    if options["policy"]:
        policy = result if isinstance(result, br.Policy) else result.policy
        _write(_target(options, "policy"), policy.to_json().encode(), f": {policy}")


def write_figure(figure: Any, options: Options) -> None:
    path = _target(options, "out")
    figure.savefig(buffer := io.BytesIO(), format=path.suffix[1:].lower(), dpi=150)
    _write(path, buffer.getvalue())


def _write(path: Path, data: bytes, detail: str = "") -> None:
    from bayesroc._atomic import write_bytes

    try:
        write_bytes(path, data)
    except OSError as error:
        raise click.ClickException(f"could not write {path}: {error.strerror}") from error
    click.echo(f"Wrote {path}{detail}", err=True)


def write_page(posterior: Any, payoff: Any, options: Options, **details: Any) -> Any:
    out = _target(options, "out")
    details |= decide_options_from(options)
    try:
        diagnostics = br.report(posterior, payoff, out, ci_prob=options["ci_prob"], **details)
    except OSError as error:
        raise click.ClickException(f"could not write {out}: {error.strerror}") from error
    click.echo(f"Wrote {out}", err=True)
    return diagnostics


def rows_target(options: Options) -> Path | None:
    if options["out"] in (None, "-"):
        return None
    out = Path(options["out"])
    for name in filter(options.get, ("file", "rule")):
        source = Path(options[name])
        if out.exists() and source.exists() and out.samefile(source):
            raise click.UsageError(f"--out would overwrite the input {name.upper()}, {out}.")
    if Path(options["file"]).resolve() in out.resolve().parents:
        raise click.UsageError(f"--out would put {out} among the parts of the input FILE.")
    return out


def write_rows(chunks: Iterable[bytes], out: Path | None) -> None:
    from bayesroc._atomic import write_chunks

    try:
        if out:
            write_chunks(out, chunks)
            click.echo(f"Wrote {out}", err=True)
        else:
            for chunk in chunks:
                click.echo(chunk, nl=False)
    except OSError as error:
        if not out:  # or Python would try the write again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            where = out or "standard output"
            raise click.ClickException(f"could not write {where}: {error.strerror}") from error
