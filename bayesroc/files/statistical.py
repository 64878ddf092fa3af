"""The files of Stata, SPSS and SAS."""

import datetime
import mmap
import re
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bayesroc.errors import InputError
from bayesroc.files.batch import (
    LOOSE,
    Batch,
    Column,
    Wanted,
    column_of,
    empty_batch,
    rows_per_batch,
)
from bayesroc.files.header import has_names, places_to_read, positions

READERS = {"stata": "read_dta", "spss": "read_sav", "sas": "read_sas7bdat", "xport": "read_xport"}
_XPORT_RECORD = 80  # bytes
_XPORT_MEMBER = b"HEADER RECORD*******MEMB"
_BATCHES_A_PART = 4  # parts are large, as some formats are read from the top for each
# Formats that pyreadstat would leave as numbers. Those of days are Stata's, SPSS's and SAS's.
_DAYS = re.compile(r"%-?t?d|MOYR|QYR|WKYR|MONYY|YYMON|YYQ|YYMM|MMYY|WORDDAT|WEEKDAT")
_TIMES = re.compile(r"%-?tc")
_PERIODS = re.compile(r"%-?t([wmqh])")
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_STATA_EPOCH = 1960


def statistical_batches(
    path: Path, kind: str, encoding: str | None, wanted: Wanted
) -> Iterator[Batch]:
    """A code that is declared missing is passed on as it is stored, and read as missing."""
    import pyreadstat

    if kind == "xport":
        _check_transport(path)
    read = partial(getattr(pyreadstat, READERS[kind]), path, encoding=encoding)
    metadata = read(metadataonly=True)[1]
    header = metadata.column_names
    formats = [*filter(None, metadata.original_variable_types.values())]
    read = partial(read, extra_date_formats=[*filter(_DAYS.match, formats)])
    read = partial(read, extra_datetime_formats=[*filter(_TIMES.match, formats)])
    schema = pa.schema((name, LOOSE) for name in header)
    yield empty_batch(schema, places_to_read(header, wanted))
    places = places_to_read(header, wanted)
    keeps_missing_codes = wanted.whole and kind != "xport"
    names = [name for name in wanted.names if has_names(header, [name])]
    stored_names = dict(zip(names, (header[i] for i in positions(header, names)), strict=True))
    size = _BATCHES_A_PART * rows_per_batch(len(header)) if wanted.whole else 0  # 0 is all
    for done in count(0, size):
        read_part = partial(read, row_offset=done, row_limit=size)
        options = {"user_missing": True} if keeps_missing_codes else {}
        frame, metadata = read_part(usecols=[header[place] for place in places], **options)
        cells = {place: _column(frame[header[place]], metadata) for place in places}
        if {*metadata.missing_ranges, *metadata.missing_user_values} & {*stored_names.values()}:
            frame, metadata = read_part(usecols=list(set(stored_names.values())))
        columns = {name: _column(frame[key], metadata) for name, key in stored_names.items()}
        yield Batch(schema, cells, done + 1 + np.arange(len(frame)), columns=columns)
        if size == 0 or len(frame) != size:
            return


def _check_transport(path: Path) -> None:
    if path.stat().st_size % _XPORT_RECORD:
        raise InputError("FILE must be whole; got a SAS transport file that is cut short")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(_XPORT_MEMBER) != content.rfind(_XPORT_MEMBER):
            raise InputError(
                "FILE must hold one data set; got a SAS transport library of several. "
                "Export the one that you need"
            )


def _column(series: Any, metadata: Any) -> Column:
    storage = metadata.readstat_variable_types[series.name]
    period = _PERIODS.match(metadata.original_variable_types[series.name] or "")
    if not period and (storage == "string" or series.name not in metadata.missing_user_values):
        column = pa.array(series, from_pandas=True)
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        return column.cast(storage) if is_number else column

    def cell(value: Any) -> Any:
        if isinstance(value, str):  # a kind of missing value, such as .a
            return f".{value}"
        if period:
            return _first_day(int(value), period[1])
        return np.float32(value) if storage == "float" and isinstance(value, float) else value

    pairs = zip(series.tolist(), series.isna(), strict=True)
    return column_of([None if is_missing else cell(value) for value, is_missing in pairs], LOOSE)


def _first_day(periods: int, unit: str) -> datetime.date:
    """Of one of Stata's weeks, months, quarters or halves of a year."""
    years, index = divmod(periods, _PERIODS_A_YEAR[unit])
    new_year = datetime.date(_STATA_EPOCH + years, 1, 1)
    if unit == "w":
        return new_year + datetime.timedelta(weeks=index)
    return new_year.replace(month=1 + index * 12 // _PERIODS_A_YEAR[unit])
