"""Pieces of standard SQL, in which users' names stay text and numbers keep every bit."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from bayesroc import _checks

_ALSO_SPELT = {"True": ("true", "1"), "False": ("false", "0")}


def _quoted(words: str, mark: str) -> str:
    if "\0" in words:
        raise _checks.refuse("a name in SQL", "free of NUL characters", words)
    return mark + words.replace(mark, 2 * mark) + mark


def text(words: str) -> str:
    return _quoted(words, "'")


def column(argument: str, name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise _checks.refuse(argument, "the name of a column", name)
    return _quoted(name, '"')


def number(value: float) -> str:
    """With an exponent. DuckDB would round a plain decimal to the type of a float32 column."""
    spelt = repr(float(value))
    # SQLite can misread a decimal that lies nearly halfway between two floats.
    if abs(Decimal(spelt) - Decimal(value)) > Decimal(math.ulp(value)) * Decimal("0.45"):
        spelt = f"{value:.17e}"
    return spelt if "e" in spelt else f"{spelt}e0"


def between(name: str, low: float, high: float, closed: bool) -> str:
    """False for NaN and text, which databases rank above every number.

    The plus sign keeps SQLite from comparing a column of text letter by letter.
    """
    largest = "1e999" if closed else number(sys.float_info.max)
    ends = ("-" * (end < 0) + largest if math.isinf(end) else str(end) for end in (low, high))
    return f"+{name} BETWEEN {' AND '.join(ends)}"


def steps(value: str, sign: int, thresholds: Sequence[float], results: Sequence[str]) -> str:
    """The result after the last threshold passed; or with no results, whether the one is passed."""

    def passes(threshold: float) -> str:
        if math.isinf(threshold):
            return "TRUE" if sign * threshold < 0 else "FALSE"
        return f"{value} {'>=' if sign > 0 else '<='} {number(threshold)}"

    if not results:
        return passes(*thresholds)
    pairs = list(zip(thresholds, results[1:], strict=True))[::-1]
    cases = "".join(f"WHEN {passes(threshold)} THEN {result} " for threshold, result in pairs)
    return f"CASE {cases}ELSE {results[0]} END" if cases else results[0]


def by_name(name: str, results: Mapping[str, str]) -> str:
    """The result for a column's value, of whatever type, as text. NULL if it has none."""

    def spellings(own: str) -> str:
        others: tuple[str, ...] = _ALSO_SPELT.get(own, ())
        if re.fullmatch(r"-?(0|[1-9][0-9]*)", own):
            others = (f"{own}.0",)
        elif re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", own):
            others = (f"{own} 00:00:00",)
        return ", ".join(map(text, [own, *(other for other in others if other not in results)]))

    cases = (
        f"WHEN CAST({name} AS VARCHAR) IN ({spellings(own)}) THEN {result}"
        for own, result in results.items()
    )
    return f"CASE {' '.join(cases)} END"


def by_names(names: Sequence[str], results: Mapping[tuple[str, ...], str]) -> str:
    """As `by_name`, for the combinations of several columns' values."""
    by_first: dict[str, dict[tuple[str, ...], str]] = {}
    for values, result in results.items():
        by_first.setdefault(values[0], {})[values[1:]] = result
    first, *others = names
    return by_name(
        first,
        {value: by_names(others, rest) if others else rest[()] for value, rest in by_first.items()},
    )
