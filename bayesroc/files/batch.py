"""What is asked of a file, and the batches of rows that every format answers with."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from bayesroc._types import Array

BATCH_CELLS = 500_000  # enough to hide the cost of a call, in some tens of megabytes
_WIDE = 500  # columns, past which a batch keeps its rows, or the calls would grow as the square
# A batch is small, and waits for more, under a quarter of the usual rows and under these bytes.
_SMALL_DIVISOR, _SMALL_BYTES = 4, 2**25
_TERMINAL_PAUSE, _LOG_PAUSE = 0.2, 5  # seconds between a bar's updates
PROGRESS_DELAY = 2.0  # seconds: a small file shows no bar
# The type of a column in which each cell has a type of its own, as in JSON and Excel.
LOOSE = pa.null()
# An Arrow array; or if its type is loose, a NumPy array of objects.
Column = Any
# A row's number in its file, and the cells that were read of it.
Row = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Source:
    """A file, a folder or "-" for standard input, and the options that say how to read it."""

    path: str
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    format: str | None = None
    no_header: bool = False
    quotes: str | None = None
    separator: str | None = None
    where: Sequence[tuple[str, str]] = ()

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else repr(self.path)


@dataclass(frozen=True)
class Wanted:
    """The columns to read: a score's first, and apart from them the label's, if there is one.

    `extras` are read if they are there, and `whole` asks for every cell. `levels` are the words
    that a score may be.
    """

    values: Sequence[str]
    label: str | None = None
    whole: bool = False
    levels: Sequence[str] = ()
    extras: Sequence[str] = ()
    is_part: bool = False  # of a folder

    @property
    def names(self) -> list[str]:
        return [*self.values] if self.label is None else [self.label, *self.values]


@dataclass(frozen=True)
class Batch:
    """Some rows of a file. Each format starts with a batch of none, so that the header comes out.

    The `schema` has all of the file's columns, whose names may be blank or repeat, and `cells` has
    those that were read, by position. `columns` has the wanted ones by name. `rows` are the rows'
    numbers in an editor; in a folder they run on, and `parts` has the number before each file.
    """

    schema: Any
    cells: dict[int, Column]
    rows: Array
    separator: str = ""
    columns: dict[str, Column] = field(default_factory=dict)
    parts: Sequence[tuple[int, str]] = ()

    def take(self, indices: Array) -> "Batch":
        cells = {place: column.take(indices) for place, column in self.cells.items()}
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        return replace(self, cells=cells, columns=columns, rows=self.rows[indices])

    def with_column(self, name: str, column: Any) -> "Batch":
        schema = self.schema.append(pa.field(name, getattr(column, "type", LOOSE)))
        return replace(self, schema=schema, cells={**self.cells, len(self.schema): column})

    def describe_row(self, index: int) -> str:
        row = self.rows[index]
        for offset, part in reversed(self.parts):
            if offset < row:
                return f"row {row - offset} of {part!r}"
        return f"row {row}"

    def describe_cell(self, name: str, index: int) -> str:
        (value,) = self.columns[name][index : index + 1].tolist()
        return f"{value!r:.200} at {self.describe_row(index)}"


def column_of(values: Sequence[Any], kind: Any) -> Column:
    return np.fromiter(values, object, len(values)) if kind == LOOSE else pa.array(values, kind)


def empty_batch(schema: Any, places: Iterable[int], separator: str = "") -> Batch:
    cells = {place: column_of([], schema.field(place).type) for place in places}
    return Batch(schema, cells, np.arange(0), separator)


def rows_per_batch(width: int) -> int:
    return BATCH_CELLS // min(max(width, 1), _WIDE) + 1


def gathered(rows: Iterator[Row], empty: Batch) -> Iterator[Batch]:
    """Rows that were read one by one, as batches like the empty one."""
    kinds = {place: empty.schema.field(place).type for place in empty.cells}
    while chunk := list(islice(rows, rows_per_batch(len(kinds)))):
        cells = {
            place: column_of([row[index] for _, row in chunk], kind)
            for index, (place, kind) in enumerate(kinds.items())
        }
        yield replace(empty, cells=cells, rows=np.array([number for number, _ in chunk]))


def joined(batches: Sequence[Batch]) -> Batch:
    """Several batches of one file, as one."""

    def join(pieces: list[Column]) -> Column:
        kinds = {getattr(piece, "type", None) for piece in pieces}
        if None in kinds or len(kinds) > 1:
            return column_of([value for piece in pieces for value in piece.tolist()], LOOSE)
        return pa.concat_arrays(pieces)

    if len(batches) == 1:
        return batches[0]
    last, rows = batches[-1], np.concatenate([batch.rows for batch in batches])
    cells = {place: join([batch.cells[place] for batch in batches]) for place in last.cells}
    columns = {name: join([batch.columns[name] for batch in batches]) for name in last.columns}
    return replace(last, cells=cells, columns=columns, rows=rows)


def enlarged(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Small ones, as of small files or long lines, are joined. None is empty."""
    waiting: list[Batch] = []
    n_rows = n_bytes = 0
    for batch in filter(lambda batch: len(batch.rows), batches):
        waiting.append(batch)
        n_rows += len(batch.rows)
        n_bytes += sum(column.nbytes for column in batch.cells.values())
        has_enough_rows = _SMALL_DIVISOR * n_rows >= rows_per_batch(len(batch.cells))
        if has_enough_rows or n_bytes >= _SMALL_BYTES:
            yield joined(waiting)
            waiting, n_rows, n_bytes = [], 0, 0
    if waiting:
        yield joined(waiting)


def progress(task: str, total: int, unit: str) -> Any:
    """A bar on standard error. A log gets few updates."""
    pause = _TERMINAL_PAUSE if sys.stderr.isatty() else _LOG_PAUSE
    return tqdm(
        desc=task, total=total, unit=unit, unit_scale=True, delay=PROGRESS_DELAY, mininterval=pause
    )
