"""Writing batches of rows in the format that a file's name asks for."""

import csv
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from pyarrow import parquet
from xopen import xopen

from bayesroc.errors import InputError
from bayesroc.files.batch import LOOSE, Batch, Column, column_of
from bayesroc.files.settling import settled
from bayesroc.files.values import (
    ABSENT,
    as_text,
    json_of,
    values_of,
)

_FORMATS = {
    **dict.fromkeys((".csv", ".txt"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    ".json": "json",
    ".xlsx": "excel",
}
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_NOT_WRITTEN = re.compile(
    r"\.(xls[mb]?|ods|feather|arrow|ipc|orc|avro|dta|z?sav|sas7bdat|xpt|rds|pkl|pickle|h5|hdf5"
    r"|db|sqlite|duckdb|xml|tar|tgz|7z|lz4)"
)
_ROWS_AS_OBJECTS = 5000  # at a time, as each cell takes about 60 bytes
_WRITE_BUFFER = 2**22  # bytes
_DICTIONARY_BYTES = 2**14  # Parquet gives up early on listing a column's distinct values
# A spreadsheet runs what follows "=". After another sign, only a function, a cell, a range or
# another file can do harm: "- call" and "+44 20" are text.
_FORMULA = (
    r"^[\s\pZ]*([=\x{ff1d}](?s:.*)[\pL\pN]|[-+@\x{ff0b}\x{ff0d}\x{ff20}](?s:.*)"
    r"(\pL[\pL\pN._]*\s*\(|\b[A-Za-z]{1,3}(\$?\d+|:\$?[A-Za-z]{1,3})\b|\S![\pL$']|\pL\s*\|))"
)


def output_format(path: Path) -> tuple[str, str]:
    """The format and the compression that a name asks for. Any other name gets plain CSV."""
    suffixes = Path(path.name.lower()).suffixes
    known = [suffix for suffix in suffixes if suffix in _FORMATS or _NOT_WRITTEN.fullmatch(suffix)]
    kind = _FORMATS.get(known[-1] if known else ".csv")
    compression = suffixes[-1] if suffixes and suffixes[-1] in _COMPRESSIONS else ""
    if suffixes[-1:] == [".gzip"] and kind != "parquet":  # whose own compression pandas names so
        compression = ".gz"
    if kind is None or (compression and kind in ("parquet", "excel")):
        raise InputError(
            "a table's file must end in .csv, .tsv, .jsonl or .json, which may be compressed, or "
            f"in .parquet or .xlsx; got {path.name!r}"
        )
    return kind, compression


def batch_of(frame: pd.DataFrame, name: Path) -> Batch:
    """A table of results, with its index if that has a name."""
    if any(level is not None for level in frame.index.names):
        frame = frame.reset_index()
    table = frame.astype(object)
    if output_format(name)[0] in ("csv", "tsv"):
        table = table.map(str).astype(object)  # as pandas spells them: 9.0 and True
    table = table.where(frame.notna(), None)
    cells = [column_of(column.tolist(), LOOSE) for _, column in table.items()]
    schema = pa.schema((str(label), LOOSE) for label in frame.columns)
    return Batch(schema, dict(enumerate(cells)), np.arange(len(frame)) + 1)


def write_batches(batches: Iterable[Batch], file: IO[bytes], name: Path) -> int:
    """Return how many cells got an apostrophe, so that a spreadsheet does not run them."""
    kind, compression = output_format(name)
    remaining = iter(batches)
    first = next(remaining)
    batches = chain([first], remaining)
    repeated = [label for label, times in Counter(first.schema.names).items() if times > 1]
    if repeated and kind in ("json", "jsonl", "parquet"):
        raise InputError(
            f"each column must have a name of its own in {kind}; got {repeated[0]!r} twice. "
            "Rename one, or write CSV or Excel"
        )
    with ExitStack() as stack:
        if compression == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            file = stack.enter_context(archive.open(name.stem, "w", force_zip64=True))
        elif compression:
            file = stack.enter_context(xopen(file, "wb", threads=0, format=compression[1:]))
        if kind in ("csv", "tsv"):
            separator = "," if kind == "csv" else "\t"
            return _write_delimited(first.schema.names, batches, file, separator)
        if kind == "parquet":
            try:
                _write_parquet(first, batches, file)
            except (pa.ArrowException, TypeError, UnicodeError, RecursionError) as error:
                raise InputError(f"FILE must hold values that Parquet can; got: {error}") from error
        elif kind == "excel":
            from bayesroc.files.sheet import sheet_values, write_sheet  # openpyxl is slow to import

            parts = (_converted(batch, sheet_values) for batch in batches)
            write_sheet(first.schema.names, parts, file)
        else:
            _write_json(batches, file, is_array=kind == "json")
    return 0


def _converted(batch: Batch, convert: Callable[[Column], Any]) -> list[Any]:
    columns = []
    for place, field in enumerate(batch.schema):
        try:
            columns.append(convert(batch.cells[place]))
        except (TypeError, ValueError, OverflowError, RecursionError, pa.ArrowException) as error:
            raise InputError(
                f"column {field.name!r} must hold values that the output can; got {field.type}: "
                f"{error}. Drop it, or write the format that it came in"
            ) from error
    return columns


def _ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """The next is read on another core while this one is written."""
    with ThreadPoolExecutor(1) as executor:
        coming = executor.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = executor.submit(next, batches, None)
            yield batch


def _write_delimited(
    names: list[str], batches: Iterator[Batch], file: IO[bytes], separator: str
) -> int:
    header = [_defused(pa.array([name])) for name in names]
    parts = (_converted(batch, _defused) for batch in batches)
    n_formulas = 0
    for part in chain([header], _ahead(parts)):
        columns, counts = zip(*part, strict=True)
        n_formulas += sum(counts)
        table = pa.table(list(columns), names=names)
        for rows in table.to_batches(_ROWS_AS_OBJECTS):
            file.write(_lines(rows, separator))
    return n_formulas


def _defused(column: Column) -> tuple[Any, int]:
    """The cells as text, and how many of them got an apostrophe."""
    texts = as_text(column)
    is_plain = pc.ascii_is_alnum(pc.utf8_slice_codeunits(texts, 0, 1))  # far quicker to tell
    suspects = pc.unique(texts.filter(pc.invert(is_plain)))
    formulas = suspects.filter(pc.match_substring_regex(suspects, _FORMULA))
    if not len(formulas):
        return texts, 0
    is_formula = pc.is_in(texts, formulas)
    marked = pc.binary_join_element_wise("'", texts, "")
    return pc.if_else(is_formula, marked, texts), is_formula.true_count


def _lines(rows: Any, separator: str) -> Any:
    """Arrow is quick, but quotes either every text or none."""
    options = arrow_csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none"
    )
    sink = pa.BufferOutputStream()
    try:
        arrow_csv.write_csv(rows, sink, options)
        return sink.getvalue()
    except pa.ArrowInvalid:
        lines: list[str] = []
        # Python 3.11 quotes a carriage return only if its lines end in one.
        writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
        cells = (column.to_numpy(zero_copy_only=False).tolist() for column in rows.columns)
        writer.writerows(zip(*cells, strict=True))
        return "\n".join([line[:-2] for line in lines] + [""]).encode()


def _write_json(batches: Iterator[Batch], file: IO[bytes], is_array: bool) -> None:
    def spelt(column: Column) -> list[str | None]:
        return [None if value is ABSENT else json_of(value) for value in values_of(column)]

    before = "[" if is_array else ""
    for batch in batches:
        keys, lines = [json_of(name) + ": " for name in batch.schema.names], []
        for row in zip(*_converted(batch, spelt), strict=True):
            entries = [key + value for key, value in zip(keys, row, strict=True) if value]
            lines.append(f"{before}{{{', '.join(entries)}}}\n")
            before = "," if is_array else ""
        # Half a surrogate pair goes back to being an escape.
        file.write("".join(lines).encode(errors="backslashreplace"))
    if is_array:
        file.write(b"[]\n" if before == "[" else b"]\n")


def _write_parquet(first: Batch, batches: Iterator[Batch], file: IO[bytes]) -> None:
    schema = first.schema
    with tempfile.TemporaryFile() as spool:
        if any(isinstance(column, np.ndarray) for column in first.cells.values()):
            schema, batches = settled(batches, spool)
        # In large writes, each of which has to wait for Python's lock.
        sink = pa.BufferedOutputStream(pa.PythonFile(file, "w"), _WRITE_BUFFER)
        options = {"dictionary_pagesize_limit": _DICTIONARY_BYTES}
        try:
            with parquet.ParquetWriter(sink, schema, **options) as writer:
                for batch in filter(lambda batch: len(batch.rows), _ahead(batches)):
                    columns = [batch.cells[place] for place in range(len(schema))]
                    writer.write(pa.record_batch(columns, schema=schema))
        finally:
            sink.detach()
