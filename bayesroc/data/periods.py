"""The periods of a log: which rows share one, and in what order they come."""

import datetime
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.coding import Coder
from bayesroc.data.columns import list_values, spells_number
from bayesroc.errors import InputError
from bayesroc.options import PERIOD_LENGTHS
from bayesroc.spelling import spelled

MAX_PERIODS = 10_000
_DATE = r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"  # with the year first, the order is in no doubt
_DATE_AND_TIME = rf"^({_DATE})[T ]\d\d?:\d\d.*"
_DURATION = r"(?P<count>\d{1,5}) ?(d|days?|(?P<weeks>w|weeks?))"
_YEAR_LENGTH = 4
_FREQUENCIES = {"day": "D", "week": "W-MON", "month": "MS"}


class Periods(NamedTuple):
    """In order of time.

    Attributes
    ----------
    names
        As the user gave them; or, for dates that were joined, each period's first day.
    places
        For each code of the `PeriodCoder`, its period's position.
    last_days
        For dates, the last one that each period has; or its first, if it has no rows.
    """

    names: list[Any]
    places: Array
    last_days: list[datetime.date] | None = None


class PeriodCoder(Coder):
    """A time counts as its day, in its own time zone."""

    def __init__(self, every: str | None) -> None:
        super().__init__("period", MAX_PERIODS, "Give dates, or longer periods")
        self.every = None if every is None else _checks.choice("every", every, PERIOD_LENGTHS)
        self._levels: list[Any] = []

    def codes(self, column: pd.Series) -> Array:
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
            self._levels += [level for level in column.cat.categories if level not in self._levels]
            self._recoded(column.cat.categories)  # so that a level with no rows is a period too
        elif column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype):
            column = column.dt.tz_localize(None).dt.floor("D")
        return super().codes(column)

    def _recoded(self, distinct: Any) -> Array:
        values = pd.Series(np.asarray(distinct, dtype=object))
        if pd.api.types.infer_dtype(values) == "string":
            texts = values.astype("string[pyarrow]").str.strip()
            values = texts.str.replace(_DATE_AND_TIME, r"\1", regex=True)
        else:
            values = pd.Series(list(map(_without_time, values)), dtype=object)
        rows, days = pd.factorize(values)
        return np.append(super()._recoded(days)[rows], -1)

    def periods(self) -> Periods:
        values = self.values
        days = [_day(value) for value in values]
        if all(days):
            return self._by_date(values, [day for day in days if day])
        if self.every is not None:
            example = values[days.index(None)]
            raise InputError(
                f"{spelled('every')} needs periods that are dates, such as 2025-03-31; got "
                f"{example!r}"
            )
        keys = list(map(self._levels.index, values)) if self._levels else _sort_keys(values)
        return _in_order(keys, values)

    def _by_date(self, values: Sequence[Any], days: Sequence[datetime.date]) -> Periods:
        """With `every`, the calendar is known, so a period with no rows is one too."""
        starts = [_start(day, self.every) for day in days]
        if self.every is not None:
            calendar = _calendar(min(starts), max(starts), self.every)
            starts, days = [*starts, *calendar], [*days, *calendar]
            values = [_spelt_like(values[0], start) for start in starts]
        periods = _in_order(starts, values)
        last_days = pd.Series(days, dtype=object).groupby(periods.places).max().tolist()
        return periods._replace(last_days=last_days)


def _without_time(value: Any) -> Any:
    if isinstance(value, datetime.datetime | np.datetime64):
        return pd.Timestamp(value).tz_localize(None).floor("D")
    return value


def _day(value: Any) -> datetime.date | None:
    if isinstance(value, pd.Period):
        value = value.start_time
        return value.date() if value == value.floor("D") else None
    if isinstance(value, datetime.datetime):
        return value.date()
    if isinstance(value, str) and (parts := re.fullmatch(_DATE, value)):
        try:
            return datetime.date(*map(int, parts.groups()))
        except ValueError:
            raise _checks.refuse("period", "a date as year-month-day", value) from None
    return value if isinstance(value, datetime.date) else None


def _start(day: datetime.date, every: str | None) -> datetime.date:
    """A week starts on a Monday."""
    if every == "week":
        return day - datetime.timedelta(day.weekday())
    return day.replace(day=1) if every == "month" else day


def _calendar(first: datetime.date, last: datetime.date, every: str) -> list[datetime.date]:
    """The first day of each period."""
    starts = pd.date_range(first, last, freq=_FREQUENCIES[every], unit="s")
    if len(starts) > MAX_PERIODS:
        raise InputError(
            f"{spelled('period')} must span at most {MAX_PERIODS:,} {every}s; got dates from "
            f"{first} to {last}"
        )
    return list(starts.date)


def _spelt_like(value: Any, day: datetime.date) -> Any:
    if isinstance(value, str):
        return day.isoformat()
    return day if type(value) is datetime.date else pd.Timestamp(day)


def _sort_keys(values: Sequence[Any]) -> list[Any]:
    """Text is put in order by its numbers, and only where they leave no doubt."""
    if all(isinstance(value, Real | Decimal) for value in values):
        return list(values)
    if any(all(isinstance(value, kind) for value in values) for kind in (pd.Period, pd.Timedelta)):
        return list(values)
    if len(values) == 1:
        return [0]
    texts = [str(value) for value in values]
    if all(map(spells_number, texts)):
        return _text_numbers(texts)
    patterns = {tuple(re.split(r"\d+", text.casefold())) for text in texts}
    numbers = [re.findall(r"\d+", text) for text in texts]
    has_year_first = all(digits and len(digits[0]) == _YEAR_LENGTH for digits in numbers)
    if len(patterns) == 1 and (len(numbers[0]) == 1 or has_year_first):
        return [tuple(map(int, digits)) for digits in numbers]
    raise InputError(
        f"{spelled('period')} must show the order of time: numbers, dates such as 2025-03-31, "
        "names such as 'week 7' or '2025-W07', or ordered categories; got " + list_values(texts, 4)
    )


def _text_numbers(texts: Sequence[str]) -> list[float]:
    if doubtful := [text for text in texts if not float(text).is_integer()]:
        raise InputError(
            f"{spelled('period')} must be whole if it is a number written as text, since 2025.10 "
            f"may come after 2025.9; got {doubtful[0]!r}. Write it as 2025-10"
        )
    return list(map(float, texts))


def _in_order(keys: Sequence[Any], names: Sequence[Any]) -> Periods:
    name_of_key = dict(zip(keys, names, strict=True))
    place_of_key = {key: place for place, key in enumerate(sorted(name_of_key))}
    places = np.array([place_of_key[key] for key in keys])
    return Periods([name_of_key[key] for key in place_of_key], places)


def count_mature(periods: Periods, has_cases: Sequence[bool], maturity: Any) -> int:
    """How many periods, from the first, are old enough to have all the labels that they will."""
    n_periods = int(np.flatnonzero(has_cases)[-1]) + 1
    if maturity is None:
        return n_periods
    if not isinstance(maturity, str | datetime.timedelta | np.timedelta64):
        return max(n_periods - _checks.whole("maturity", maturity, least=0), 0)
    wait = _duration(maturity)
    if periods.last_days is None:
        raise InputError(
            f"{spelled('maturity')} must be a number of periods, unless they are dates; got "
            f"{maturity!r}"
        )
    today = periods.last_days[n_periods - 1]
    return sum(today - day >= wait for day in periods.last_days[:n_periods])


def _duration(maturity: Any) -> Any:
    """Text is not left to pandas, which would read "3m" as minutes."""
    if not isinstance(maturity, str):
        wait = pd.Timedelta(maturity)
    elif typed := re.fullmatch(_DURATION, maturity.strip().lower()):
        wait = datetime.timedelta(int(typed["count"]) * (7 if typed["weeks"] else 1))
    else:
        wait = None
    if wait is None or not wait >= datetime.timedelta(0):
        rule = "a whole number of periods, or a time such as '30 days' or '2 weeks'"
        raise _checks.refuse("maturity", rule, maturity)
    return wait
