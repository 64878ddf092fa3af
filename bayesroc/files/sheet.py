"""Writing rows to an Excel sheet. What Excel would run, round or shift is stored as text."""

import datetime
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import chain
from typing import IO, Any

import numpy as np
import openpyxl
from openpyxl.cell import WriteOnlyCell

from bayesroc.errors import InputError
from bayesroc.files.batch import Column
from bayesroc.files.values import Spelt, text_of, values_of
from bayesroc.files.workbook import MAX_ROWS

# Excel's own limits.
MAX_COLUMNS = 2**14
MAX_TEXT = 2**15 - 1
_DIGITS = 15
_FIRST_DAY = (1900, 3, 1)  # it takes 1900 for a leap year
# What XML can't hold, and text that would pass for the code of such a character.
_NEEDS_CODE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def _fits(value: Any) -> bool:
    if isinstance(value, Spelt):
        return value.is_exact()
    if isinstance(value, float | np.floating):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _DIGITS
    if isinstance(value, datetime.date) and value.timetuple()[:3] < _FIRST_DAY:
        return False
    # Times are kept to the millisecond, with no zone.
    finer = ("microsecond", "microseconds", "nanosecond", "nanoseconds")
    if getattr(value, "tzinfo", None) or any(getattr(value, unit, 0) % 1000 for unit in finer):
        return False
    return isinstance(value, datetime.date | datetime.time | datetime.timedelta)


def _stored(value: Any) -> Any:
    if value != value:
        return None
    if not isinstance(value, str) and _fits(value):
        return float(value) if isinstance(value, np.floating | Decimal) else value
    text = _NEEDS_CODE.sub(lambda match: f"_x{ord(match[0]):04X}_", text_of(value))
    if len(text) > MAX_TEXT:  # which openpyxl would cut
        raise ValueError(f"a text of {len(text):,} characters, where Excel holds {MAX_TEXT:,}")
    return text or None


def sheet_values(column: Column) -> list[Any]:
    return list(map(_stored, values_of(column)))


def write_sheet(names: list[str], parts: Iterable[list[list[Any]]], file: IO[bytes]) -> None:
    """Each part is a list of columns, from `sheet_values`."""
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("Sheet1")

    def cell(value: Any) -> Any:
        # Left alone, openpyxl makes a formula of "=1+1", and drops a float's last digit.
        made = WriteOnlyCell(page, repr(value) if isinstance(value, float) else value)
        if isinstance(value, str | float):
            made.data_type = "s" if isinstance(value, str) else "n"
        return made

    rows = chain.from_iterable(zip(*columns, strict=True) for columns in parts)
    try:
        for number, row in enumerate(chain([map(_stored, names)], rows), 1):
            if number > MAX_ROWS or len(names) > MAX_COLUMNS:
                raise InputError(
                    f"a sheet must have at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; "
                    "got more. Write CSV or Parquet"
                )
            page.append([None if value is None else cell(value) for value in row])
    finally:
        page.close()
    book.save(file)
