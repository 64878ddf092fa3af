"""SQL that tells which of a rule's groups or levels a column holds, whatever the column's type.

A rule knows only their names, as `name_of` spells them. So the names say what the type may be.
"""

import datetime
import re
from collections.abc import Collection, Mapping

from bayesroc._names import name_of
from bayesroc.data.columns import LARGEST_EXACT_INTEGER, spells_number
from bayesroc.policy.dialects import STANDARD, Dialect

_BOOLEAN_SPELLINGS = {"True": ("true", "1"), "False": ("false", "0")}
# To the millisecond, which is all that SQLite keeps.
_TIME = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{3}000)?)?")


def by_name(dialect: Dialect, column: str, results: Mapping[str, str]) -> str:
    """The result for the column's value. NULL if it has none."""
    text = dialect.as_text.format(column=column)
    if dialect is STANDARD:
        return _standard_by_name(column, text, results)
    if all(map(_is_number, results)):
        key = _if_spelt_alike(dialect, column, dialect.as_number, results)
        constants = [dialect.number(float(name)) for name in results]
    elif all(map(_is_time, results)):
        if dialect.times_are_text:
            key = dialect.as_time.format(column=column)
        else:
            key = _if_spelt_alike(dialect, column, dialect.as_time, results)
        constants = [dialect.time.format(time=_in_full(name)) for name in results]
    else:
        return _by_text(dialect, text, results)
    return _case(key, dict(zip(constants, results.values(), strict=True)))


def _if_spelt_alike(dialect: Dialect, column: str, template: str, names: Collection[str]) -> str:
    """The column's value; but one of text must hold a name itself, as '007' is not the group 7."""
    is_text = dialect.is_text.format(column=column)
    text = dialect.as_text.format(column=column)
    spellings = ", ".join(dialect.text(name + dialect.text_end) for name in names)
    value = template.format(column=column)
    return f"CASE WHEN NOT ({is_text}) OR {text} IN ({spellings}) THEN {value} END"


def _case(key: str | None, results: Mapping[str, str]) -> str:
    """By the key's values; or with no key, by conditions."""
    branches = " ".join(f"WHEN {when} THEN {result}" for when, result in results.items())
    return f"CASE {key} {branches} END" if key else f"CASE {branches} END"


def _by_text(dialect: Dialect, text: str, results: Mapping[str, str]) -> str:
    def constant(spelling: str) -> str:
        return dialect.text(spelling + dialect.text_end)

    # With no dialect, a rule that also has a group such as "other" still suits a typed column.
    may_be_typed = dialect is STANDARD or results.keys() <= _BOOLEAN_SPELLINGS.keys()
    if not may_be_typed or not any(map(_other_spellings, results)):
        return _case(text, {constant(name): result for name, result in results.items()})
    by_condition = {}
    for name, result in results.items():
        others = [spelling for spelling in _other_spellings(name) if spelling not in results]
        by_condition[f"{text} IN ({', '.join(map(constant, [name, *others]))})"] = result
    return _case(None, by_condition)


def _other_spellings(name: str) -> tuple[str, ...]:
    """What engines make of a boolean, a whole float or a midnight of this name, as text."""
    if _is_number(name) and float(name).is_integer():
        return (f"{name}.0",)
    if _is_time(name) and _in_full(name) != name:
        return (_in_full(name),)
    return _BOOLEAN_SPELLINGS.get(name, ())


def _standard_by_name(column: str, text: str, results: Mapping[str, str]) -> str:
    """No function tells a type in every engine. But each reads quoted text in the column's type."""
    if all(map(_is_number, results)):
        conditions = [_equals_number(column, text, name) for name in results]
    elif all(map(_is_time, results)):
        conditions = [_equals_time(column, text, name) for name in results]
    else:
        return _by_text(STANDARD, text, results)
    return _case(None, dict(zip(conditions, results.values(), strict=True)))


def _equals_number(column: str, text: str, name: str) -> str:
    if float(name).is_integer():
        return f"{text} IN ('{name}', '{name}.0') OR {column} = '{name}'"
    # DuckDB rounds quoted text to the column's digits, so a match is checked as a double.
    as_double = f"CASE WHEN {column} = '{name}' THEN CAST({column} AS DOUBLE PRECISION) END"
    return f"{text} = '{name}' OR {as_double} = {STANDARD.number(float(name))}"


def _equals_time(column: str, text: str, name: str) -> str:
    time = _in_full(name)
    spellings = ", ".join(map(STANDARD.text, dict.fromkeys([name, time])))
    # A DATE would equal any time of its day.
    return f"{text} IN ({spellings}) OR {text} LIKE '%:%' AND {column} = '{time}+00:00'"


def _is_number(name: str) -> bool:
    """Whether a number has this name, and a double tells it from its neighbours."""
    if not spells_number(name):
        return False
    return abs(float(name)) < LARGEST_EXACT_INTEGER and name_of(float(name)) == name


def _is_time(name: str) -> bool:
    if not _TIME.fullmatch(name):
        return False
    try:
        return name_of(datetime.datetime.fromisoformat(name)) == name
    except ValueError:
        return False


def _in_full(time: str) -> str:
    return str(datetime.datetime.fromisoformat(time))
