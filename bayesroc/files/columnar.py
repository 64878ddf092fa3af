"""Parquet and Feather, with what pandas keeps in their metadata."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from bayesroc.errors import InputError
from bayesroc.files.batch import Batch, Wanted, empty_batch, progress, rows_per_batch
from bayesroc.files.header import places_to_read

_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_NAMES_ARE_TEXT = (["unicode"], ["object"])
_READ_BUFFER = 2**20  # bytes, so that memory does not grow with the size of a row group


def parquet_batches(path: Path, wanted: Wanted) -> Iterator[Batch]:
    _register_periods()
    # In nanoseconds, Spark's timestamps would wrap round after the year 2262.
    options = {
        "buffer_size": _READ_BUFFER,
        "pre_buffer": False,
        "coerce_int96_timestamp_unit": "us",
    }
    with parquet.ParquetFile(path, **options) as file:
        stored = file.schema_arrow
        for leaf in file.schema if wanted.whole else ():
            if leaf.converted_type == "INTERVAL":
                raise InputError(
                    f"column {leaf.path!r} must have a type that Arrow keeps; got INTERVAL. "
                    "Cast it to a number or to text"
                )
        names = [stored.field(place).name for place in places_to_read(stored.names, wanted)]
        parts = file.iter_batches(
            rows_per_batch(len(names)), columns=None if wanted.whole else names, use_threads=False
        )
        yield from _batches(parts, stored, file.metadata.num_rows, wanted)


def feather_batches(path: Path, wanted: Wanted) -> Iterator[Batch]:
    from pyarrow.dataset import dataset

    _register_periods()
    with pa.OSFile(str(path)) as file:
        stored = pa.ipc.open_file(file).schema
        places = places_to_read(stored.names, wanted)
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=places))
        size, indices = rows_per_batch(len(places)), range(reader.num_record_batches)
        parts = (
            part.slice(start, size)
            for part in map(reader.get_batch, indices)
            for start in range(0, len(part), size)
        )
        yield from _batches(parts, stored, dataset(path, format="feather").count_rows(), wanted)


@cache
def _register_periods() -> None:
    """Arrow takes a Period for an integer until pandas has first given it one."""
    pa.array(pd.array([], dtype="period[D]"))


def _batches(parts: Iterable[Any], stored: Any, n_rows: int, wanted: Wanted) -> Iterator[Batch]:
    schema, ids = _with_index(stored, n_rows, wanted.is_part)
    schema = pa.schema([field.with_type(_plain(field.type)) for field in schema], schema.metadata)
    places, done = places_to_read(schema.names, wanted), 0
    yield empty_batch(schema, places)
    with progress("Reading", n_rows, " rows") as bar:
        for part in parts:
            cells, rows = {}, np.arange(done, done + len(part))
            done += len(part)
            for place in places:
                field = schema.field(place)
                if place == len(stored):
                    cells[place] = pa.array(ids.start + ids.step * rows)
                else:
                    column = part[place if wanted.whole else field.name]
                    cells[place] = column if column.type == field.type else column.cast(field.type)
            yield Batch(schema, cells, rows + 1)
            bar.update(len(part))


def _plain(kind: Any) -> Any:
    """Polars writes text and bytes as views, which Arrow can't decode or pick rows from."""
    if "_view" not in str(kind):
        return kind
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_plain(field.type)) for field in kind)
    if hasattr(kind, "value_field"):
        return pa.large_list(_plain(kind.value_type))
    return _VIEWS.get(kind, kind)


def _with_index(schema: Any, n_rows: int, is_part: bool) -> tuple[Any, range]:
    """Ids that pandas kept as a range become a column, as it stores any other index."""
    metadata = schema.pandas_metadata
    if not metadata:
        return schema, range(0)
    # Told that the names were numbers or tuples, pandas would fail on that of a new column.
    name_types = [level["pandas_type"] for level in metadata.get("column_indexes", ())]
    if name_types not in _NAMES_ARE_TEXT:
        metadata["column_indexes"] = []
    name, ids = None, range(n_rows)
    match metadata["index_columns"]:
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            ids = range(start, stop, step)
    # With no name, it only counts the rows; or in a folder, those of the frame that was sliced.
    is_row_count = name is None and (is_part or ids == range(n_rows))
    if len(ids) == n_rows and not is_row_count:
        is_free = name is not None and str(name) not in schema.names
        field = pa.field(str(name) if is_free else "__index_level_0__", pa.int64())
        entry = {"name": name, "field_name": field.name, "metadata": None}
        metadata["columns"].append(entry | dict.fromkeys(("pandas_type", "numpy_type"), "int64"))
        schema, metadata["index_columns"] = schema.append(field), [field.name]
    return schema.with_metadata({**schema.metadata, b"pandas": json.dumps(metadata)}), ids
