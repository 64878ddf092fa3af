"""A cell's value as Python holds it, as text and as JSON."""

import json
import math
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesroc.data.columns import LARGEST_EXACT_INTEGER
from bayesroc.files.batch import Column

ABSENT = ...  # a key that a JSON record lacks. Unlike a new object, it survives pickling
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Spelt(float):
    """A JSON number, such as 19.90, that keeps its spelling."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def is_exact(self) -> bool:
        """Whether the text says no more than the float, written to as many digits."""
        number = Decimal(self.text)
        n_digits = len(number.as_tuple().digits)
        return number in (Decimal(repr(float(self))), Decimal(f"{float(self):.{n_digits}g}"))


_SPELT_BY_STR = frozenset((str, int, Spelt))


def without_absent(values: Iterable[Any]) -> list[Any]:
    return [None if value is ABSENT else value for value in values]


def is_of_pandas(column: Column) -> bool:
    """Whether it holds Periods or Intervals, which Arrow only stores."""
    return getattr(column.type, "extension_name", "").startswith("pandas.")


def values_of(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        return list(column)
    if is_of_pandas(column):
        pairs = zip(column.to_pandas(), column.is_valid().tolist(), strict=True)
        return [value if is_valid else None for value, is_valid in pairs]
    if column.type == pa.time64("ns"):  # which Python's times would cut
        column = column.cast(pa.string())
    return list(column.to_pylist(maps_as_pydicts="strict"))


def text_of(value: Any) -> str:
    """Lists, objects and truth values are spelt as in JSON."""
    if type(value) in _SPELT_BY_STR:  # the usual cells, quickly
        return str(value)
    if value is None or value is ABSENT:
        return ""
    if isinstance(value, (bool, list, dict)):
        return json_of(value)
    if isinstance(value, bytes):
        raise TypeError("bytes are not text")
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def json_of(value: Any) -> str:
    """Strict JSON. The library would round a decimal, and write NaN and Infinity bare."""
    if value is None or isinstance(value, str | int):
        return _encode(value)
    if isinstance(value, Spelt | Decimal):
        return str(value)
    if isinstance(value, float | np.floating):
        if math.isinf(value):
            return '"Infinity"' if value > 0 else '"-Infinity"'
        return "null" if math.isnan(value) else repr(float(value))
    if isinstance(value, dict):
        present = ((key, inner) for key, inner in value.items() if inner is not ABSENT)
        entries = (f"{_encode(text_of(key))}: {json_of(inner)}" for key, inner in present)
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(json_of, value)) + "]"
    return _encode(value.isoformat() if isinstance(value, datetime) else text_of(value))


def as_text(column: Column) -> Any:
    """An Arrow array of text, which is null where the cell is."""
    if not isinstance(column, np.ndarray):
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        kind = column.type
        if pa.types.is_floating(kind):  # Arrow would give a long id an exponent
            wide = column.cast(pa.float64())
            is_whole = pc.and_(
                pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), float(LARGEST_EXACT_INTEGER))
            )
            integers = pc.if_else(is_whole, wide, None).cast(pa.int64())
            return pc.coalesce(integers.cast(pa.string()), column.cast(pa.string()))
        # Arrow has no text for some types, and would drop a duration's unit.
        is_odd = pa.types.is_nested(kind) or pa.types.is_duration(kind) or "binary" in str(kind)
        if not (is_odd or isinstance(kind, pa.BaseExtensionType)):
            texts = column.cast(pa.string())
            if pa.types.is_temporal(kind) and pc.starts_with(texts, "<").true_count:
                raise OverflowError("a date is infinite")  # where Arrow writes a complaint
            return texts
    values = without_absent(values_of(column))
    return pa.array([None if cell is None else text_of(cell) for cell in values], pa.string())
