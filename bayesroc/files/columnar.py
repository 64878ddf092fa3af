"""Parquet and Feather, with what pandas keeps in their metadata."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from bayesroc.files.batch import Batch, Wanted, empty_batch, progress, rows_per_batch
from bayesroc.files.header import places_to_read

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


def _register_periods() -> None:
    """Arrow takes a Period for an integer until pandas has first given it one."""
    pa.array(pd.array([], dtype="period[D]"))


def _batches(parts: Iterable[Any], stored: Any, n_rows: int, wanted: Wanted) -> Iterator[Batch]:
    schema, ids = _with_index(stored, n_rows)
    schema = pa.schema([field.with_type(_plain(field.type)) for field in schema], schema.metadata)
    places, done = places_to_read(schema.names, wanted), 0
    yield empty_batch(schema, places)
    with progress("Reading", n_rows, " rows") as bar:
        for part in parts:
            cells, rows = {}, np.arange(done, done := done + len(part))
            for place in places:
                field = schema.field(place)
                if place == len(stored):
                    cells[place] = pa.array(ids.start + ids.step * rows)
                else:
                    cells[place] = _cast(part[place if wanted.whole else field.name], field.type)
            yield Batch(schema, cells, rows + 1)
            bar.update(len(part))


def _plain(kind: Any) -> Any:
    """Polars writes text and bytes as views, which Arrow can't decode or pick rows from."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(
        kind, kind
    )


def _cast(column: Any, kind: Any) -> Any:
    return column if column.type == kind else column.cast(kind)


def _with_index(schema: Any, n_rows: int) -> tuple[Any, range]:
    """Ids that pandas kept as a range become a column, as it stores any other index."""
    about = schema.pandas_metadata or {}
    match about.get("index_columns"):
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            ids = range(start, stop, step)
        case _:
            return schema, range(0)
    if len(ids) != n_rows or (name is None and ids == range(n_rows)):
        return schema, range(0)
    stored = pa.Schema.from_pandas(
        pd.DataFrame(index=pd.Index([0], name=name)), preserve_index=True
    )
    entry = stored.pandas_metadata["columns"][0]
    if entry["field_name"] in schema.names:
        entry["field_name"] = "__index_level_0__"
    about |= {"index_columns": [entry["field_name"]], "columns": [*about["columns"], entry]}
    schema = schema.append(pa.field(entry["field_name"], pa.int64()))
    return schema.with_metadata({**schema.metadata, b"pandas": json.dumps(about)}), ids
