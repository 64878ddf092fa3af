"""A column's distinct values and its missing ones, by NumPy alone."""

from collections import defaultdict
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np

from bayesroc._loaded import is_instance
from bayesroc._types import Array

_NAN_TYPES = (float, complex, np.inexact, np.datetime64, np.timedelta64)


def is_missing(value: Any) -> bool:
    """None, or any library's NaN, NaT or NA."""
    if isinstance(value, _NAN_TYPES):
        return bool(value != value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or is_instance(value, "pandas.api.typing", "NAType", "NaTType")


def _can_be_counted(column: Array) -> bool:
    """Whether a count for each integer, which beats sorting, takes no more room than the rows."""
    if column.dtype.kind != "i" or not len(column):
        return False
    return bool(column.min() >= 0 and column.max() < len(column))


def factorize(column: Array) -> tuple[Array, Array]:
    """Each row's position among the distinct values, or -1 if it is missing; and those values."""
    if _can_be_counted(column):
        occurs = np.bincount(column) > 0
        return (np.cumsum(occurs) - 1)[column], np.flatnonzero(occurs)
    if column.dtype.kind in "biufmM":
        distinct = np.unique(column)
        codes = np.searchsorted(distinct, column)
    else:
        code_of: dict[Any, int] = defaultdict(count().__next__)  # a new value gets the next code
        codes = np.fromiter(map(code_of.__getitem__, column.tolist()), np.intp, len(column))
        distinct = np.fromiter(code_of, object, len(code_of))
    missing = np.fromiter(map(is_missing, distinct), bool, len(distinct))
    if not missing.any():
        return codes, distinct
    new_codes = np.where(missing, -1, np.cumsum(~missing) - 1)
    return new_codes[codes], distinct[~missing]
