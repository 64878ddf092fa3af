"""One type for each column of loose cells, as Parquet needs: one that holds them all, or text."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa

from bayesroc.data.columns import LARGEST_EXACT_INTEGER
from bayesroc.files.batch import Batch, Column
from bayesroc.files.values import Spelt, as_text, without_absent

# Arrow would also join True with 1.5, and an integer with a date.
_MIXES = ({"int", "float"}, {"int", "long"})


class _Typing:
    """The kinds of value that a column has had, at each depth, and Arrow's types for them."""

    def __init__(self) -> None:
        self.kinds: dict[tuple[Any, ...], set[str]] = defaultdict(set)
        self.types: set[Any] = set()

    def add(self, column: Column) -> None:
        if not isinstance(column, np.ndarray):
            self.types.add(column.type)
            return
        values = without_absent(column)
        for value in values:
            self._note(value, ())
        try:
            self.types.add(pa.array(values).type)
        except (pa.ArrowException, OverflowError, UnicodeError):
            self.kinds[()].add("text")

    def _note(self, value: Any, path: tuple[Any, ...]) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                self._note(inner, (*path, key))
        elif isinstance(value, list):
            for inner in value:
                self._note(inner, (*path, 0))  # a list's members share one type
        elif isinstance(value, Spelt):
            self.kinds[path].add("float" if value.is_exact() else "text")
        elif type(value) is int and abs(value) > LARGEST_EXACT_INTEGER:
            self.kinds[path].add("long")
        elif value is not None:
            self.kinds[path].add(type(value).__name__)

    def settled(self) -> Any:
        are_alike = all(len(kinds) == 1 or kinds in _MIXES for kinds in self.kinds.values())
        if are_alike and not any("text" in kinds for kinds in self.kinds.values()):
            with suppress(pa.ArrowException):
                schemas = [pa.schema({"": kind}) for kind in self.types]
                kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
                if "struct<>" not in str(kind):  # which Parquet can't store
                    return kind
        return pa.string()


def settled(batches: Iterator[Batch], spool: IO[bytes]) -> tuple[Any, Iterator[Batch]]:
    """The schema that suits every batch, and the batches in its types. They wait in the `spool`."""
    typings: dict[int, _Typing] = defaultdict(_Typing)
    n_batches = 0
    for batch in batches:
        for place, column in batch.cells.items():
            typings[place].add(column)
        pickle.dump(batch, spool)
        n_batches += 1
    fields = [field.with_type(typings[place].settled()) for place, field in enumerate(batch.schema)]

    def again() -> Iterator[Batch]:
        spool.seek(0)
        for _ in range(n_batches):
            batch = pickle.load(spool)
            cells = {i: _in_type(batch.cells[i], field.type) for i, field in enumerate(fields)}
            yield replace(batch, cells=cells)

    return pa.schema(fields, batch.schema.metadata), again()


def _in_type(column: Column, kind: Any) -> Any:
    if kind == pa.string():
        return as_text(column)
    if isinstance(column, np.ndarray):
        return pa.array(without_absent(column), kind)
    return column
