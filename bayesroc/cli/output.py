"""Printing results and errors in the command's own terms, and writing its files."""

import atexit
import gc
import io
import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bayesroc as br
from bayesroc.cli.flags import FLAGS
from bayesroc.cli.guard import Guarded
from bayesroc.cli.inputs import decide_options_from
from bayesroc.cli.options import Options
from bayesroc.spelling import spelling

if TYPE_CHECKING:
    from bayesroc.files.batch import Batch

_OBJECTS_BETWEEN_SEARCHES = 100_000  # some megabytes
_SIGNALLED = 128  # plus the signal's number, is the status that shells give


class Program(click.Group):
    """Turns bad input or a failed write into one line and exit status 1."""

    command_class = Guarded

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
            # Unbuffered, it would drop in silence what a full disk does not take.
            whole = io.BufferedWriter(sys.stdout.buffer)
            sys.stdout = io.TextIOWrapper(whole, sys.stdout.encoding, sys.stdout.errors)
        with (
            spelling(FLAGS),
            warnings.catch_warnings(),
            _unwinding_on_signals(),
            _seldom_collecting(),
        ):
            # Results carry their warnings, and print them.
            warnings.simplefilter("ignore", br.ReliabilityWarning)
            try:
                return super().invoke(ctx)
            except br.InputError as error:
                raise click.ClickException(str(error)) from error
            except BrokenPipeError:
                raise
            except OSError as error:
                if not error.filename:
                    _drop_standard_output()
                where = error.filename or "standard output"
                raise click.ClickException(f"could not write {where}: {error.strerror}") from error


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Python's searches for cycles, among imports and rows, would take a fifth of a short run."""
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """By default they end Python on the spot, and would leave its temporary files behind."""
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for ending in endings:
            if is_main and signal.getsignal(ending) == signal.SIG_DFL:
                signal.signal(ending, lambda number, _: sys.exit(_SIGNALLED + number))
                stack.callback(signal.signal, ending, signal.SIG_DFL)
        yield


def _drop_standard_output() -> None:
    """Or Python would try a failed write again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def warn(raised: Iterable[br.ReliabilityWarning]) -> None:
    for warning in raised:
        click.echo(f"Warning: {warning}", err=True)


def show(result: Any, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        warn(result.warnings)
    else:
        click.echo(str(result))


def show_with_sql(result: Any, options: Options) -> None:
    """The SQL is alone on standard output, so that it can be piped; with --json it is an entry."""
    sql = result.policy.to_sql(dialect=options["sql"])
    if options["as_json"]:
        click.echo(json.dumps(result.to_dict() | {"sql": sql}, indent=2, allow_nan=False))
        warn(result.warnings)
        return
    with redirect_stdout(sys.stderr):
        show(result, as_json=False)
    click.echo(sql)


def write_csv(table: Any, options: Options) -> None:
    from bayesroc.files.writing import batch_of

    if options["csv"]:
        write_rows([batch_of(table, Path(options["csv"]))], options["csv"])


def write_rows(batches: Iterable["Batch"], out: str | None) -> None:
    """To the file `out`, in the format of its name; or else as CSV on standard output."""
    from bayesroc._atomic import replacing
    from bayesroc.files.writing import write_batches

    n_formulas = 0
    if out is None:
        try:
            n_formulas = write_batches(batches, sys.stdout.buffer, Path())
            sys.stdout.flush()
        except BrokenPipeError:  # as under `head`
            _drop_standard_output()
    else:
        with replacing(out) as file:
            n_formulas = write_batches(batches, file, Path(out))
        click.echo(f"Wrote {out}", err=True)
    if n_formulas:
        click.echo(
            f"{n_formulas:,} cell(s) got an apostrophe in front, or a spreadsheet could run them "
            "as formulas. Parquet, JSON and Excel keep them as they are.",
            err=True,
        )


def rows_target(options: Options) -> str | None:
    from bayesroc.files.writing import output_format

    if options["out"] in (None, "-"):
        return None
    output_format(Path(options["out"]))
    return str(options["out"])


def write_policy(result: Any, options: Options) -> None:
    if options["policy"]:
        policy = result if isinstance(result, br.Policy) else result.policy
        _write(options["policy"], policy.to_json().encode(), f": {policy}")


def check_figure_name(path: str | None) -> None:
    if path and not path.lower().endswith((".png", ".pdf", ".svg")):
        raise click.UsageError("--plot must end in .png, .pdf or .svg.")


def write_figure(figure: Any, path: str) -> None:
    figure.savefig(buffer := io.BytesIO(), format=Path(path).suffix[1:].lower(), dpi=150)
    _write(path, buffer.getvalue())


def _write(path: str, data: bytes, detail: str = "") -> None:
    from bayesroc._atomic import write_bytes

    write_bytes(path, data)
    click.echo(f"Wrote {path}{detail}", err=True)


def write_own_page(result: Any, options: Options) -> None:
    """Of a result that needs no posterior."""
    if options["out"]:
        br.report(result, path=options["out"])
        click.echo(f"Wrote {options['out']}", err=True)


def write_page(posterior: Any, payoff: Any, options: Options, **details: Any) -> Any:
    details |= decide_options_from(options)
    out = options["out"]
    diagnostics = br.report(posterior, payoff, out, ci_prob=options["ci_prob"], **details)
    click.echo(f"Wrote {out}", err=True)
    return diagnostics
