"""What holds for every subcommand: no option is dropped, and no output lands on an input."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from bayesroc.cli.headings import write_flags

# An option of one of these types is guarded.
INPUT_FILE = click.Path(exists=True, dir_okay=False)
INPUT = click.Path(exists=True, allow_dash=True)
OPTIONAL_INPUT = click.Path()
OUTPUT = click.Path(dir_okay=False)


class Guarded(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse an option that is repeated, of which Click would keep only the last."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, times in Counter(given).items():
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if times > 1 and not option.multiple and not is_switch:
                names = " / ".join([option.opts[-1], *option.secondary_opts])
                raise click.UsageError(f"{names} takes one value, but came {times} times.", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_flags(self.get_params(ctx), ctx, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        inputs = list(self._paths(ctx, INPUT, INPUT_FILE, OPTIONAL_INPUT))
        outputs = [os.path.expanduser(name) for name in self._paths(ctx, OUTPUT) if name != "-"]
        _check_apart(inputs, outputs)
        return super().invoke(ctx)

    def _paths(self, ctx: click.Context, *kinds: click.Path) -> Iterator[str]:
        for parameter in self.params:
            if parameter.type in kinds and (value := ctx.params[str(parameter.name)]):
                yield from value if parameter.multiple else [value]


def _identity(file: Any) -> tuple[int, int] | None:
    """The same for every name of a regular file, and for a stream that is redirected to it."""
    with suppress(OSError, ValueError):
        about = os.stat(file if isinstance(file, str | Path) else file.fileno())
        if stat.S_ISREG(about.st_mode):
            return about.st_dev, about.st_ino
    return None


def _check_apart(inputs: list[str], outputs: list[str]) -> None:
    taken = {_identity(sys.stdin if name == "-" else name): name for name in inputs}
    for folder in filter(Path.is_dir, map(Path, inputs)):
        taken |= {_identity(path): str(path) for path in _files_of(folder)}
        for name in outputs:
            if folder.resolve() in Path(os.path.realpath(name)).parents:
                raise click.UsageError(f"{name} would be among the parts of the input {folder}.")
    taken.pop(None, None)
    for name, file in (("Standard output", sys.stdout), *zip(outputs, outputs, strict=True)):
        if (identity := _identity(file)) in taken:
            raise click.UsageError(f"{name} would overwrite the input {taken[identity]}.")
    files = [name for name in outputs if _identity(name) or not os.path.exists(name)]
    if len({_identity(name) or os.path.realpath(name) for name in files}) < len(files):
        raise click.UsageError("Each output needs a file of its own.")


def _files_of(folder: Path) -> list[Path]:
    from bayesroc.data.columns import list_values
    from bayesroc.files.folders import files_in, skipped_data

    files = files_in(folder)
    if skipped := skipped_data(files):
        click.echo(
            f"Warning: skipped {len(skipped):,} file(s) in {folder} under a name that starts with "
            f"'_' or '.': {list_values(skipped)}",
            err=True,
        )
    return [folder / path for path in files]
