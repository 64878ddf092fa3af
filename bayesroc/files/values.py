"""A cell's value as each format can hold it: as text, as JSON, or in a column of one type."""

import json
import math
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesroc.files.batch import Column

ABSENT = ...  # a key that a JSON record lacks. Unlike a new object, it survives pickling
EXACT_INTEGERS = 2**53
_DOUBLE_DIGITS = 17
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Spelt(float):
    """A JSON number, such as 19.90, that keeps its spelling."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def is_exact(self) -> bool:
        """Whether the float is all that the text says."""
        number = Decimal(self.text)
        is_in_range = math.isfinite(self) and bool(self) == bool(number)
        return is_in_range and len(number.normalize().as_tuple().digits) <= _DOUBLE_DIGITS


def is_of_pandas(column: Column) -> bool:
    """Whether it holds Periods or Intervals, which Arrow only stores."""
    return getattr(column.type, "extension_name", "").startswith("pandas.")


def values_of(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray) or not is_of_pandas(column):
        return list(column.tolist())
    pairs = zip(column.to_pandas(), column.is_valid().tolist(), strict=True)
    return [value if is_valid else None for value, is_valid in pairs]


def text_of(value: Any) -> str:
    """Lists, objects and truth values are spelt as in JSON."""
    if value is None or value is ABSENT:
        return ""
    if isinstance(value, bool | list | dict):
        return json_of(value)
    if isinstance(value, bytes):
        raise TypeError("bytes are not text")
    if isinstance(value, float) and not isinstance(value, Spelt):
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
        return "{" + ", ".join(f"{_encode(key)}: {json_of(inner)}" for key, inner in present) + "}"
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
                pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), 1.0 * EXACT_INTEGERS)
            )
            integers = pc.if_else(is_whole, wide, None).cast(pa.int64())
            return pc.coalesce(integers.cast(pa.string()), column.cast(pa.string()))
        # Arrow has no text for some types, and would drop a duration's unit.
        is_odd = pa.types.is_nested(kind) or pa.types.is_duration(kind) or "binary" in str(kind)
        if not (is_odd or isinstance(kind, pa.BaseExtensionType)):
            return column.cast(pa.string())
    texts = [
        None if cell is None or cell is ABSENT else text_of(cell) for cell in values_of(column)
    ]
    return pa.array(texts, pa.string())


def as_typed(column: Column) -> Any:
    """An Arrow array of the one type that holds every cell whole, or else of text."""
    if not isinstance(column, np.ndarray):
        return column
    values = [None if value is ABSENT else value for value in column]
    kinds = {float if isinstance(value, float) else type(value) for value in values} - {type(None)}
    is_exact = all(value.is_exact() for value in values if isinstance(value, Spelt))
    # Arrow would take True for 1.0, and an integer among dates for a date.
    if is_exact and (len(kinds) <= 1 or kinds == {int, float}):
        try:
            typed = pa.array(values)
            if "struct<>" not in str(typed.type):  # which Parquet can't store
                return typed
        except (pa.ArrowException, OverflowError):
            pass
    return as_text(column)


def common_type(kinds: Sequence[Any]) -> Any:
    try:
        schemas = [pa.schema({"": kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.string()


def has_long_integers(column: Any) -> bool:
    if column.type != pa.int64():
        return False
    return any(abs(end or 0) > EXACT_INTEGERS for end in pc.min_max(column).as_py().values())


def in_type(column: Column, kind: Any) -> Any:
    if kind == pa.string():
        return as_text(column)
    if not isinstance(column, np.ndarray):
        return column
    return pa.array([None if value is ABSENT else value for value in column], kind)
