"""The one way into a user's file or folder: batches of the wanted columns, in the picked rows."""

import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bayesroc._names import name_of
from bayesroc.data.columns import list_values
from bayesroc.errors import InputError
from bayesroc.files.batch import LOOSE, Batch, Column, Source, Wanted, column_of, enlarged
from bayesroc.files.folders import folder_batches
from bayesroc.files.formats import file_batches, readable
from bayesroc.files.header import folded, has_names, outer_name, positions
from bayesroc.files.parsing import as_texts, is_text, spaced
from bayesroc.files.values import ABSENT, is_of_pandas, values_of, without_absent

# Where a wanted column is: the place of a column of the file, and the keys within it.
_Path = tuple[int, tuple[str, ...]]


def read_batches(source: Source, wanted: Wanted) -> Generator[Batch, None, None]:
    """The first batch of whole rows is empty, so that a file with no rows gives its header."""
    others = [name for name, _ in source.where if name not in wanted.names]
    wanted = replace(wanted, values=[*wanted.values, *others])
    with readable(source), ExitStack() as stack:
        path = _saved(source.path, stack)
        batches = stack.enter_context(_opened(path, source, wanted))
        empty = next(batches)
        paths = _paths(empty, wanted.names)
        if wanted.label and paths[wanted.label] in map(paths.get, wanted.values):
            raise InputError(
                f"--label must have a column to itself; got {wanted.label!r} for two options"
            )
        nested = [name for name, (_, keys) in paths.items() if keys]
        for name in nested:
            if lack := _lack(path, source, replace(wanted, whole=False), name):
                raise InputError(f"no column {name!r}; {lack}")
        if wanted.whole:
            yield _with_columns(empty, paths)
        filled = (_with_columns(batch, paths) for batch in enlarged(batches))
        yield from _picked(filled, source, paths) if source.where else filled


def has_column(source: Source, name: str, score: str) -> bool:
    """For a file that is saved, as a pipe can't be looked into first."""
    with readable(source):
        return not _lack(Path(source.path), source, Wanted([score], extras=[name]), name)


def _opened(path: Path, source: Source, wanted: Wanted) -> closing[Generator[Batch, None, None]]:
    read = folder_batches if path.is_dir() else file_batches
    return closing(read(path, source, wanted))


def _lack(path: Path, source: Source, wanted: Wanted, name: str) -> str:
    """What the file has in place of a column or a nested key; nothing, if some row has it."""
    with _opened(path, source, wanted) as batches:
        empty = next(batches)
        header = empty.schema.names
        if not has_names(header, [outer_name(name, header)]):
            return f"the file has {list_values(header)}"
        place, keys = _paths(empty, [name])[name]
        if not keys:
            return ""
        lack = ""
        for batch in enlarged(batches):
            values = values_of(batch.cells[place])
            if any(_inner(value, keys) is not ABSENT for value in values):
                return ""
            lack = lack or f"{header[place]!r} starts with {without_absent(values)[0]!r:.200}"
    return lack


def _saved(name: str, stack: ExitStack) -> Path:
    """A pipe is copied, since most formats are not read from start to end."""
    if name != "-" and (Path(name).is_file() or Path(name).is_dir()):
        return Path(name)
    stream = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))  # noqa: SIM115
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _paths(empty: Batch, names: Sequence[str]) -> dict[str, _Path]:
    header = empty.schema.names
    outer = [outer_name(name, header) for name in names]
    return {
        name: (place, () if name == start else tuple(name.split(".")[1:]))
        for name, start, place in zip(names, outer, positions(header, outer), strict=True)
    }


def _with_columns(batch: Batch, paths: dict[str, _Path]) -> Batch:
    """A format may have given some itself, if it reads them otherwise than it stores them."""
    columns = {}
    for name, (place, keys) in paths.items():
        column = batch.cells[place]
        if keys or isinstance(column, np.ndarray) or is_of_pandas(column):
            values = [_inner(value, keys) for value in values_of(column)]
            column = column_of(without_absent(values), LOOSE)
        columns[name] = column
    return replace(batch, columns=columns | batch.columns)


def _inner(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        if isinstance(value, dict):
            alike = [key] if key in value else [k for k in value if folded(str(k)) == folded(key)]
            value = value[alike[0]] if len(alike) == 1 else ABSENT
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return ABSENT
    return value


def _picked(batches: Iterator[Batch], source: Source, paths: dict[str, _Path]) -> Iterator[Batch]:
    """The rows that have, in each column of ``--where``, one of the values given for it."""
    asked: dict[_Path, tuple[str, list[str]]] = {}
    for name, value in source.where:
        asked.setdefault(paths[name], (name, []))[1].append(spaced(value))
    shown: dict[str, list[str]] = {}
    n_picked = 0
    for batch in batches:
        is_picked = np.ones(len(batch.rows), dtype=bool)
        for name, values in asked.values():
            column = batch.columns[name]
            codes, texts = as_texts(name, column)
            is_spelt = np.isin(texts, values)[codes]
            is_equal = np.isin(texts, _typed_names(values, column))[codes]
            is_picked &= is_spelt | (is_equal & ~_are_text(column))
            shown.setdefault(name, texts)
        if is_picked.any():
            n_picked += is_picked.sum()
            yield batch.take(np.flatnonzero(is_picked))
    if shown and not n_picked:
        has = "; ".join(f"{name!r} has {list_values(texts)}" for name, texts in shown.items())
        raise InputError(f"--where must match some rows of {source.name}; got none. {has}")


def _are_text(column: Column) -> Any:
    if isinstance(column, np.ndarray):
        return np.array([isinstance(cell, str) for cell in column])
    return np.bool_(is_text(getattr(column, "dictionary", column)))


def _typed_names(values: Sequence[str], column: Column) -> list[str]:
    """Those that the values have as stored truth values and numbers."""
    names = [value.title() for value in values if value.lower() in ("true", "false")]
    number = np.float32 if getattr(column, "type", None) == pa.float32() else float
    for value in values:
        with suppress(ValueError):
            if "." in value:
                names.append(name_of(number(value)))
    return names
