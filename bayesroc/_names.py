"""One spelling for a group or a class, whatever type holds it."""

import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

_DAY = np.timedelta64(1, "D")
_INTEGER_LIMIT = 1e38  # past 38 digits, a whole number is spelt as a float
_UUID_BYTES = 16


def name_of(value: Any) -> str:
    """1, 1.0 and Decimal("1.00") are "1", and a midnight is its date. Times with a zone are UTC."""
    if isinstance(value, datetime.date | np.datetime64):
        return _time_name(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return _duration_name(value)
    if isinstance(value, float | np.floating | Decimal):
        is_whole = abs(float(value)) < _INTEGER_LIMIT and value == int(value)
        return str(int(value) if is_whole else float(value))
    if isinstance(value, bytes) and len(value) == _UUID_BYTES:  # as Arrow hands over a UUID
        return str(UUID(bytes=value))
    return str(value)


def _time_name(time: Any) -> str:
    """As pandas spells it: with 0, 6 or 9 digits after the seconds."""
    if isinstance(time, np.datetime64) and not np.isnat(time):
        if time == time.astype("datetime64[s]"):
            return str(time.astype("datetime64[s]")).replace("T", " ")
        return str(np.datetime_as_string(time, unit="ns")).replace("T", " ").removesuffix("000")
    if getattr(time, "tzinfo", None) is not None:
        time = time.astimezone(datetime.UTC).replace(tzinfo=None)
    return str(time)


def _duration_name(value: Any) -> str:
    """As pandas spells it, such as "2 days 06:00:00" or "-1 days +18:00:00"."""
    duration = value.to_numpy() if hasattr(value, "to_numpy") else np.timedelta64(value)
    if np.isnat(duration) or not np.can_cast(duration.dtype, "timedelta64[ns]"):
        return str(duration)  # years and months have no fixed length
    days, rest = divmod(duration, _DAY)
    _, clock = _time_name(np.datetime64("1970-01-01") + rest).split()
    sign = "+" if days < 0 else ""
    return f"{days} days {sign}{clock}"
