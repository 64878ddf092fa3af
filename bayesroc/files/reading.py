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
from bayesroc.files.batch import LOOSE, Batch, Column, Source, Wanted, column_of
from bayesroc.files.folders import folder_batches
from bayesroc.files.formats import file_batches, readable
from bayesroc.files.header import has_names, outer_name, positions
from bayesroc.files.parsing import as_texts, is_text, spaced
from bayesroc.files.values import ABSENT, is_of_pandas, values_of


def read_batches(source: Source, wanted: Wanted) -> Generator[Batch, None, None]:
    """The first batch of whole rows is empty, so that a file with no rows gives its header."""
    others = [name for name, _ in source.where if name not in wanted.names]
    wanted = replace(wanted, values=[*wanted.values, *others])
    with readable(source), ExitStack() as stack:
        read = folder_batches if Path(source.path).is_dir() else file_batches
        batches = stack.enter_context(closing(read(_saved(source.path, stack), source, wanted)))
        columns = _Columns(empty := next(batches), wanted)
        if wanted.whole:
            yield columns.added_to(empty)
        filled = (columns.added_to(batch) for batch in batches if len(batch.rows))
        yield from _picked(filled, source) if source.where else filled


def has_column(source: Source, name: str, score: str) -> bool:
    with closing(read_batches(source, Wanted([score], whole=True))) as batches:
        header = next(batches).schema.names
    return has_names(header, [outer_name(name, header)])


def _saved(name: str, stack: ExitStack) -> Path:
    """A pipe is copied, since most formats are not read from start to end."""
    if name != "-" and (Path(name).is_file() or Path(name).is_dir()):
        return Path(name)
    stream = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))  # noqa: SIM115
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


class _Columns:
    """Finds the wanted columns among a batch's cells, and nested keys within them."""

    def __init__(self, empty: Batch, wanted: Wanted) -> None:
        header, names = empty.schema.names, wanted.names
        outer = [outer_name(name, header) for name in names]
        self.paths = {
            name: (place, () if name == start else tuple(name.split(".")[1:]))
            for name, start, place in zip(names, outer, positions(header, outer), strict=True)
        }
        if wanted.label and self.paths[wanted.label] in map(self.paths.get, wanted.values):
            raise InputError(
                f"--label must have a column to itself; got {wanted.label!r} for two options"
            )
        self.unseen = {name for name, (_, keys) in self.paths.items() if keys}

    def added_to(self, batch: Batch) -> Batch:
        """A format may have given some itself, if it reads them otherwise than it stores them."""
        columns = {name: self._column(batch, name) for name in self.paths}
        return replace(batch, columns=columns | batch.columns)

    def _column(self, batch: Batch, name: str) -> Column:
        place, keys = self.paths[name]
        column = batch.cells[place]
        if not (keys or isinstance(column, np.ndarray) or is_of_pandas(column)):
            return column
        values = outer = values_of(column)
        for key in keys:
            values = [_inner(value, key) for value in values]
        if name in self.unseen and values:
            if all(value is ABSENT for value in values):
                holder = batch.schema.field(place).name
                raise InputError(f"no column {name!r}; {holder!r} starts with {outer[0]!r:.200}")
            self.unseen.remove(name)
        return column_of([None if value is ABSENT else value for value in values], LOOSE)


def _inner(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return value.get(key, ABSENT)
    if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
        return value[int(key)]
    return ABSENT


def _picked(batches: Iterator[Batch], source: Source) -> Iterator[Batch]:
    """The rows that have, in each column of ``--where``, one of the values given for it."""
    asked: dict[str, list[str]] = {}
    for name, value in source.where:
        asked.setdefault(name, []).append(spaced(value))
    shown: dict[str, list[str]] = {}
    n_picked = 0
    for batch in batches:
        is_picked = np.ones(len(batch.rows), dtype=bool)
        for name, values in asked.items():
            codes, texts = as_texts(name, batch.columns[name])
            spellings = set(values) if is_text(batch.columns[name]) else _as_typed(values)
            is_picked &= np.array([text in spellings for text in texts])[codes]
            shown.setdefault(name, texts)
        if is_picked.any():
            n_picked += is_picked.sum()
            yield batch.take(np.flatnonzero(is_picked))
    if shown and not n_picked:
        has = "; ".join(f"{name!r} has {list_values(texts)}" for name, texts in shown.items())
        raise InputError(f"--where must match some rows of {source.name}; got none. {has}")


def _as_typed(values: Sequence[str]) -> set[str]:
    """With the names that they have as stored numbers and truth values."""
    names = set(values)
    for value in values:
        if value.lower() in ("true", "false"):
            names.add(value.title())
        with suppress(pa.ArrowInvalid):
            if "." in value:
                names.add(name_of(pa.scalar(value).cast(pa.float64()).as_py()))
    return names
