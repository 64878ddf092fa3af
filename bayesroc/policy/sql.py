"""A rule as one SQL expression, which is NULL where `predict` would raise an error."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bayesroc import _checks
from bayesroc.data.columns import spells_number
from bayesroc.data.groups import CROSS
from bayesroc.policy.dialects import STANDARD, Dialect
from bayesroc.policy.matching import by_name

Thresholds = tuple[float, ...]

# Those of a rule on a BOOLEAN, whether chosen or written by hand. Others keep the short cast.
_BOOLEAN_THRESHOLDS = {-math.inf, 0, 0.5, 1, math.inf}
_OVERFLOWS = -(2**63)  # ABS of this is an error in SQLite and MySQL
_NUMBER_AS_TEXT = "NCHAR(255)"  # long enough for any number, and any name that Snowflake takes
_LAST_NCHAR = 0xFFFF  # in MySQL it has at most three bytes
_QUOTES_MARK_NAMES = 'EXISTS (SELECT 1 FROM (SELECT 1) AS "t")'  # text can't name a table


@dataclass(frozen=True, kw_only=True)
class Expression:
    """A `Policy`'s entries, with the columns that it reads and the dialect to write it in."""

    thresholds: Thresholds | dict[str, Thresholds]
    actions: tuple[str, ...]
    odds: tuple[float, ...]
    higher_is_positive: bool
    levels: tuple[str, ...]
    score: str
    groups: Sequence[str]
    eer: str | None
    dialect: Dialect

    def sql(self) -> str:
        if isinstance(self.thresholds, dict):
            rule = self._by_group(self.thresholds)
        else:
            rule = self._by_score(self.thresholds)
        checks = []
        if not self.levels:
            checks.append(self._check(self.dialect.is_finite, self.score, self._score_number))
        if self.eer is not None:
            checks.append(self._check(self.dialect.is_eer, self.eer, self._as_number(self.eer)))
        if self.dialect is STANDARD:
            return self._with_names_checked(checks, rule)
        # Always a CASE, which no operator around it can split.
        return f"CASE WHEN {' AND '.join(checks)} THEN {rule} END" if checks else rule

    def _check(self, template: str, name: str, number: str) -> str:
        return template.format(column=self.dialect.name(name), number=number)

    def _as_number(self, name: str) -> str:
        return self.dialect.as_number.format(column=self.dialect.name(name))

    @cached_property
    def _score_number(self) -> str:
        by_group = self.thresholds if isinstance(self.thresholds, dict) else {"": self.thresholds}
        may_be_boolean = set().union(*by_group.values()) <= _BOOLEAN_THRESHOLDS
        if may_be_boolean and self.dialect.bool_as_number:
            return self.dialect.bool_as_number.format(column=self.dialect.name(self.score))
        return self._as_number(self.score)

    def _by_group(self, thresholds: Mapping[str, Thresholds]) -> str:
        rules = {}
        for group, group_thresholds in thresholds.items():
            parts = tuple(group.split(CROSS, len(self.groups) - 1))
            if len(parts) != len(self.groups):
                raise _checks.refuse("group", f"a column for each part of {group!r}", self.groups)
            rules[parts] = self._by_score(group_thresholds)
        return self._by_parts(self.groups, rules)

    def _by_parts(self, columns: Sequence[str], rules: Mapping[tuple[str, ...], str]) -> str:
        """One CASE deep for each column, however many groups: SQL Server nests only ten."""
        if not columns:
            return rules[()]
        by_first: dict[str, dict[tuple[str, ...], str]] = {}
        for parts, rule in rules.items():
            by_first.setdefault(parts[0], {})[parts[1:]] = rule
        results = {name: self._by_parts(columns[1:], rest) for name, rest in by_first.items()}
        return by_name(self.dialect, self.dialect.name(columns[0]), results)

    def _by_score(self, thresholds: Thresholds) -> str:
        if not self.levels:
            return self._decision(self._steps(thresholds))
        results = {
            level: self._decision(self._outcome(self._count_passed(position, thresholds)))
            for position, level in enumerate(self.levels)
        }
        return by_name(self.dialect, self.dialect.name(self.score), results)

    def _count_passed(self, score: float, thresholds: Sequence[float]) -> int:
        if self.higher_is_positive:
            return sum(score >= threshold for threshold in thresholds)
        return sum(score <= threshold for threshold in thresholds)

    def _outcome(self, passed: int) -> str:
        """The action, the odds or the flag of a case that passes so many thresholds."""
        if self.actions:
            return self.dialect.text(self.actions[passed])
        if self.odds:
            return self.dialect.number(self.odds[passed])
        return self.dialect.true if passed else self.dialect.false

    def _steps(self, thresholds: Thresholds) -> str:
        """The outcome for a finite score, which passes an infinite threshold always or never."""
        always_passed = self._count_passed(0, list(filter(math.isinf, thresholds)))
        operator = ">=" if self.higher_is_positive else "<="
        conditions = {
            passed: f"{self._score_number} {operator} {self.dialect.number(threshold)}"
            for passed, threshold in enumerate(thresholds, start=1)
            if math.isfinite(threshold)
        }
        if not conditions:
            return self._outcome(always_passed)
        if not self.actions and not self.odds:
            return self.dialect.flag.format(condition=conditions[1])
        branches = " ".join(
            f"WHEN {conditions[passed]} THEN {self._outcome(passed)}"
            for passed in reversed(conditions)
        )
        return f"CASE {branches} ELSE {self._outcome(always_passed)} END"

    def _decision(self, outcome: str) -> str:
        if self.eer is None:
            return outcome
        return self.dialect.flag.format(condition=f"{outcome} > {self._as_number(self.eer)}")

    def _with_names_checked(self, checks: list[str], rule: str) -> str:
        """Make it an error to read a quoted name as text.

        MySQL and Spark read every name so, and SQLite a misspelt one. The types of the casts see to
        the rest: Spark has no NCHAR, and neither it nor MySQL has a VARCHAR of no length.
        """
        number_columns = [] if self.eer is None else [self.eer]
        name_columns = list(self.groups)
        if self.levels:
            name_columns.append(self.score)
        else:
            number_columns.insert(0, self.score)
        # A column may rightly hold its own name, as the column "1" may hold 1.
        values = set(self.levels)
        if isinstance(self.thresholds, dict):
            values.update(self.thresholds, *(group.split(CROSS) for group in self.thresholds))
        name_columns = [name for name in name_columns if name not in values]
        number_columns = [name for name in number_columns if _can_be_checked(name)]

        if name_columns:
            checks = [*checks, _are_columns(name_columns, "VARCHAR")]
        elif not number_columns:
            checks = [*checks, _QUOTES_MARK_NAMES]
        # Last, so that only the rows with no action pay for making text of a number.
        last_branch = ""
        if number_columns:
            last_branch = f" WHEN {_are_columns(number_columns, _NUMBER_AS_TEXT)} THEN NULL"
        return f"CASE WHEN {' AND '.join(checks)} THEN {rule}{last_branch} END"


def _can_be_checked(name: str) -> bool:
    """Whether a column of numbers never holds this name, and MySQL reads it as it is spelt."""
    return not spells_number(name) and "\\" not in name and ord(max(name)) <= _LAST_NCHAR


def _are_columns(names: Sequence[str], text_type: str) -> str:
    """True; but an error if a name's value is that very name."""
    is_own_name = " OR ".join(
        f"CAST({STANDARD.name(name)} AS {text_type}) = {STANDARD.text(name)}" for name in names
    )
    return f"ABS(CASE WHEN {is_own_name} THEN {_OVERFLOWS} END) IS NULL"
