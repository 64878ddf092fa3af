"""Names, text and numbers in SQL, so that text stays text and a number keeps every bit."""

import math
import re
from decimal import Decimal

from bayesroc import _checks

_LARGEST_FLOAT32_INTEGER = 2**24  # DuckDB casts an integer to the type of a float32 column
# In gaps between floats. SQLite can misread a decimal that lies nearly halfway between two.
_FARTHEST_SAFE_DECIMAL = Decimal("0.45")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}


def _enclosed(words: str, opening: str, closing: str, escapes: dict[str, str]) -> str:
    if "\0" in words:
        raise _checks.refuse("a name in SQL", "free of NUL characters", words)
    return opening + words.translate(str.maketrans(escapes)) + closing


def double_quoted(name: str) -> str:
    return _enclosed(name, '"', '"', {'"': '""'})


def backticked(name: str) -> str:
    return _enclosed(name, "`", "`", {"`": "``"})


def bracketed(name: str) -> str:
    return _enclosed(name, "[", "]", {"]": "]]"})


def bigquery_name(name: str) -> str:
    return _enclosed(name, "`", "`", _ESCAPES | {"`": "\\`"})


def spark_name(name: str) -> str:
    """Spark replaces ${x} even between backticks, and only text has a way to escape it."""
    quoted = backticked(name)
    return f"IDENTIFIER({spark_text(quoted)})" if "${" in name else quoted


def single_quoted(words: str) -> str:
    return _enclosed(words, "'", "'", {"'": "''"})


def escaped_text(words: str) -> str:
    return _enclosed(words, "'", "'", _ESCAPES | {"'": "\\'"})


def spark_text(words: str) -> str:
    return escaped_text(words).replace("${", "$\\u007B")


def tsql_text(words: str) -> str:
    """SQL Server drops a backslash with the line break after it, so the text is cut there."""
    parts = re.split(r"(?<=\\)(?=[\r\n])", words)
    return " + ".join("N" + single_quoted(part) for part in parts)


def portable_text(words: str) -> str:
    """The same text whether or not the engine takes a backslash for an escape."""
    if "\\" not in words:
        return single_quoted(words)
    doubled = single_quoted(words.replace("\\", "\\\\"))
    return rf"REPLACE({doubled}, '\\', SUBSTR('\\', 1, 1))"


def decimal(value: float) -> str:
    """The shortest that is read back as the same float."""
    return repr(value).removesuffix(".0")


def with_exponent(value: float) -> str:
    """Most engines read this as a double, and a plain decimal as a type of less precision."""
    spelt = decimal(value)
    return spelt if "e" in spelt else f"{spelt}e0"


def double(value: float) -> str:
    is_small_integer = value.is_integer() and abs(value) <= _LARGEST_FLOAT32_INTEGER
    return decimal(value) if is_small_integer else with_exponent(value)


def _is_nearly_halfway(value: float) -> bool:
    distance = abs(Decimal(repr(value)) - Decimal(value))
    return distance > Decimal(math.ulp(value)) * _FARTHEST_SAFE_DECIMAL


def sqlite_double(value: float) -> str:
    return f"{value:.17e}" if _is_nearly_halfway(value) else decimal(value)


def portable_double(value: float) -> str:
    """PostgreSQL takes SQLite's long spelling of 0.07 for more than a NUMERIC 0.07, unless cast."""
    if _is_nearly_halfway(value):
        return f"CAST(1 AS FLOAT) * {sqlite_double(value)}"
    return double(value)
