"""A folder of parts, as Spark, Dask and others write it, read as one table."""

import os
import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from bayesroc.errors import InputError, errors_for
from bayesroc.files.batch import LOOSE, Batch, Source, Wanted, column_of, empty_batch, progress
from bayesroc.files.formats import file_batches, format_of, readable
from bayesroc.files.header import folded, has_names, places_to_read
from bayesroc.files.values import ABSENT

# These keep the files of old versions, and only their log says which count.
_TABLE_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}
_DATA_NAME = re.compile(r"\.(parquet|pq|feather|arrow|csv|tsv|jsonl?|ndjson|xlsx)(\.\w+)?$")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _is_skipped(path: Path) -> bool:
    """As by Spark, for which a folder such as _source=A is a partition."""
    names = [*(name for name in path.parent.parts if "=" not in name), path.name]
    return path.parts[0].startswith(".") or any(name.startswith((".", "_")) for name in names)


def files_in(folder: Path) -> list[Path]:
    """From the folder down, with part.2 before part.10."""

    def stop(error: OSError) -> None:
        raise InputError(f"FILE must be readable; got {error}")

    def natural(path: Path) -> list[Any]:
        pieces = re.split(r"([0-9]+)", path.as_posix())
        return [[int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path]

    tree = os.walk(folder, onerror=stop, followlinks=True)
    files = [Path(top, name).relative_to(folder) for top, _, names in tree for name in names]
    return sorted(files, key=natural)


def skipped_data(files: list[Path]) -> list[str]:
    """The files that are no parts, though their names suggest rows."""
    skipped = [path for path in files if _is_skipped(path)]
    # Checksums and a Mac's resource forks are named after the parts.
    named = [path for path in skipped if path.suffix != ".crc" and path.name[:2] != "._"]
    return [str(path) for path in named if _DATA_NAME.search(path.name)]


def _parts(folder: Path, source: Source) -> tuple[list[Path], str]:
    """The files that have rows, and their format."""
    files = files_in(folder)
    inner = {folder / parent for path in files for parent in path.parents}
    for around in (*folder.resolve().parents, *inner):
        for kind, log in _TABLE_LOGS.items():
            if any(around.glob(log)):
                raise InputError(
                    f"FILE must be plain files; got {source.name}, of the {kind} table "
                    f"{str(around)!r}, which keeps old versions of its rows. Export the table first"
                )
    formats = {}
    for part in (path for path in files if not _is_skipped(path)):
        part_source = replace(source, path=str(folder / part))
        with readable(part_source):
            if part_format := format_of(folder / part, part_source):
                formats[part] = part_format
    if not formats:
        raise InputError(f"FILE must be a folder with data files; got none in {source.name}")
    examples = {kind: str(part) for part, kind in formats.items()}
    if len(examples) > 1:
        raise InputError(f"FILE must be a folder of files of one format; got {examples}")
    return list(formats), next(iter(examples))


def _keys(part: Path) -> dict[str, str | None]:
    """Folders such as site=007 give a column of text."""
    pairs = [name.split("=", 1) for name in part.parent.parts if "=" in name]
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


def _part_batches(
    folder: Path, part: Path, source: Source, wanted: Wanted
) -> Generator[Batch, None, None]:
    """With the columns that its folders give, unless the file has them."""
    keys = _keys(part)
    # Text is searched for a header with the wanted names, so it is not asked for those.
    inside = [name for name in wanted.values if not has_names([*keys], [name])]
    label = None if has_names([*keys], [wanted.label or ""]) else wanted.label
    wanted = replace(
        wanted, values=inside or wanted.values, label=label, extras=[*wanted.extras, *keys]
    )
    with errors_for(str(part)), readable(source):
        for batch in file_batches(folder / part, source, wanted):
            for key, value in keys.items():
                if not batch.schema.get_all_field_indices(key):
                    column = pa.repeat(pa.scalar(value, pa.string()), len(batch.rows))
                    batch = batch.with_column(key, column)
            yield batch


def folder_batches(folder: Path, source: Source, wanted: Wanted) -> Generator[Batch, None, None]:
    parts, kind = _parts(folder, source)
    source, wanted = replace(source, format=kind), replace(wanted, is_part=True)
    schemas: dict[Path, Any] = {}
    for part in parts:
        with closing(_part_batches(folder, part, source, wanted)) as batches:
            empty = next(batches)
        # The types of columns that are not read need not agree.
        fields = [
            field if place in empty.cells else field.with_type(LOOSE)
            for place, field in enumerate(empty.schema)
        ]
        schemas[part] = _spelt_like(pa.schema(fields, empty.schema.metadata), schemas.get(parts[0]))
    schema = _merged(schemas)
    places, last_row = places_to_read(schema.names, wanted), 0
    yield empty_batch(schema, places)
    offsets: list[tuple[int, str]] = []
    with progress("Reading", len(parts), " files") as bar:
        for part in parts:
            offset = last_row
            offsets.append((offset, str(part)))
            batches = _part_batches(folder, part, source, wanted)
            for batch in (batch for batch in batches if len(batch.rows)):
                rows = batch.rows + offset
                if schemas[part] == schema:
                    cells = {place: batch.cells[place] for place in places}
                else:
                    cells = _conformed(batch, schemas[part].names, schema, places)
                last_row = int(rows[-1])
                yield replace(batch, schema=schema, cells=cells, rows=rows, parts=offsets)
            bar.update()


def _spelt_like(schema: Any, first: Any) -> Any:
    """A part may spell the first one's names in another case."""
    if first is None or schema.names == first.names:
        return schema
    lacking = {folded(name): name for name in set(first.names) - set(schema.names)}
    fields = [field.with_name(lacking.pop(folded(field.name), field.name)) for field in schema]
    return pa.schema(fields, schema.metadata)


def _merged(schemas: dict[Path, Any]) -> Any:
    schema, *_ = schemas.values()
    for part, other in schemas.items():
        if other == schema:
            continue
        try:
            merged = pa.unify_schemas([schema, other], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"FILE must have parts whose columns agree; got others in {str(part)!r}: {error}"
            ) from None
        schema = pa.schema([field.with_nullable(True) for field in merged], merged.metadata)
    return schema


def _conformed(batch: Batch, names: list[str], schema: Any, places: list[int]) -> dict[int, Any]:
    """A part's cells in the places and types of the whole. It may lack some."""
    by_name = {names[place]: column for place, column in batch.cells.items()}
    cells = {}
    for place in places:
        field = schema.field(place)
        column = by_name.get(field.name)
        if column is None:
            gap = ABSENT if field.type == LOOSE else None
            column = column_of([gap] * len(batch.rows), field.type)
        elif not isinstance(column, pa.Array):
            column = column if field.type == LOOSE else pa.array(column, field.type)
        cells[place] = column if field.type == LOOSE else column.cast(field.type)
    return cells
