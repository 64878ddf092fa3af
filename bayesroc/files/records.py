"""JSON records: one a line, or all in an array."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from bayesroc.errors import InputError
from bayesroc.files.batch import LOOSE, Batch, Wanted, empty_batch, gathered
from bayesroc.files.delimited import lines_of, whole_lines
from bayesroc.files.header import HEADER_ROWS, has_names, outer_name, places_to_read
from bayesroc.files.values import ABSENT, Spelt

MAX_ARRAY = 2**28  # characters: an array is parsed whole, into about ten times its size
MAX_SPARSITY = 200  # cells for each value, lest keys that no two rows share make a vast table


def record_batches(read: Callable[[], Iterator[str]], wanted: Wanted) -> Iterator[Batch]:
    """`read` gives the file's text from the top. A first pass finds the keys."""
    header = _keys(_records(read(), json.JSONDecoder()), wanted)
    schema = pa.schema((key, LOOSE) for key in header)
    empty = empty_batch(schema, places_to_read(header, wanted))
    yield empty
    keys = [header[place] for place in empty.cells]
    float_type = Spelt if wanted.whole else float
    records = _records(read(), json.JSONDecoder(parse_float=float_type))
    rows = ((row, [record.get(key, ABSENT) for key in keys]) for row, record in records)
    yield from gathered(rows, empty)


def _keys(records: Iterator[tuple[int, dict[str, Any]]], wanted: Wanted) -> list[str]:
    keys: dict[str, Any] = {}
    n_values = 0
    for n_rows, (_, record) in enumerate(records, 1):
        keys.update(record)
        n_values += len(record)
        if n_rows == HEADER_ROWS and not wanted.whole:
            header = list(keys)
            needed = [outer_name(name, header) for name in (*wanted.names, *wanted.extras)]
            if has_names(header, needed):
                break
        if wanted.whole and n_rows * len(keys) > MAX_SPARSITY * n_values:
            raise InputError(
                f"JSON records must mostly share their keys; got {len(keys):,} keys in the first "
                f"{n_rows:,}. Nest those that vary under one key"
            )
    return list(keys) or wanted.names


def _records(
    blocks: Iterator[str], decoder: json.JSONDecoder
) -> Iterator[tuple[int, dict[str, Any]]]:
    first = next(blocks, "")
    blocks = chain([first], blocks)
    parse = _items if first.lstrip().startswith("[") else _lines
    for number, record in parse(blocks, decoder):
        if not isinstance(record, dict):
            raise _no_records(f"{record!r:.60} at row {number}")
        yield number, record


def _lines(blocks: Iterator[str], decoder: json.JSONDecoder) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(chain.from_iterable(map(lines_of, whole_lines(blocks))), 1):
        try:
            if line.strip():
                yield number, decoder.decode(line)
        except json.JSONDecodeError:
            raise _no_records(f"{line[:60]!r} at row {number}") from None


def _items(blocks: Iterator[str], decoder: json.JSONDecoder) -> Iterator[tuple[int, Any]]:
    parts, size = [], 0
    for block in blocks:
        parts.append(block)
        size += len(block)
        if size > MAX_ARRAY:
            raise InputError(
                f"a JSON array must have at most {MAX_ARRAY:,} characters; got more. "
                "Save it as JSON Lines"
            )
    try:
        return enumerate(decoder.decode("".join(parts)), 1)
    except json.JSONDecodeError as error:
        raise _no_records(f"text that is not JSON: {error}") from None


def _no_records(got: str) -> InputError:
    return InputError(f"JSON must be an array of objects, or one whole object a line; got {got}")
