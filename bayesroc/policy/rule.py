"""The rule that ships: thresholds, actions and groups, with no draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np

from bayesroc import _checks
from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.columns import (
    as_numbers,
    check_indexes,
    describe_rows,
    level_positions,
    list_values,
)
from bayesroc.data.distinct import factorize
from bayesroc.data.groups import as_groups, group_columns, ordered_like
from bayesroc.errors import InputError
from bayesroc.options import DIALECTS
from bayesroc.policy import dialects, storage
from bayesroc.policy.sql import Expression

ASSUMPTION = "Given the score, a case's risk does not depend on its costs."
_UNNAMED_SCORE = "s"
_MOST_GROUPS_SHOWN = 4


@dataclass(frozen=True, kw_only=True, repr=False)
class Policy:
    """A rule from scores to actions, to apply in Python, in SQL or from JSON.

    `decide`, `triage`, `grey_zone` and `decide_each` each have one as ``.policy``, and
    `per_case_policy` returns one. Write your own to `audit` a rule that is in use.

    Parameters
    ----------
    thresholds : float, sequence of float, or a dict of either by group
        From the least suspect scores to the most. A case passes one when ``score >= threshold``.
    actions : sequence of str, optional
        One more than the thresholds: a case that passes k of them gets the action k, from 0.
        Without actions, a case that passes the one threshold is flagged.
    odds : sequence of float, optional
        In place of actions: the odds of a positive. A case is flagged if they exceed its own EER.
    higher_is_positive : bool, default True
        If False, a case passes when ``score <= threshold``.
    levels : sequence of str, optional
        For ordered categories: the names of the scores 0, 1, ...
    about : dict, optional
        Where it came from: the score's name, the positive class, the data's size and the settings.

    Examples
    --------
    >>> import bayesroc as br
    >>> policy = br.Policy(thresholds=[0.2, 0.7], actions=["approve", "review", "decline"])
    >>> policy.predict([0.1, 0.2, 0.9]).tolist()
    ['approve', 'review', 'decline']
    """

    thresholds: Any
    actions: tuple[str, ...] = ()
    odds: tuple[float, ...] = ()
    higher_is_positive: bool = True
    levels: tuple[str, ...] = ()
    about: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        def keep(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        keep("higher_is_positive", _checks.flag("higher_is_positive", self.higher_is_positive))
        keep("actions", as_names("actions", self.actions))
        keep("levels", as_names("levels", self.levels))
        odds = _checks.in_order("odds", self.odds)
        keep("odds", tuple(_checks.non_negative("odds", value) for value in odds))
        keep("about", storage.as_about(self.about))
        if self.actions and self.odds:
            raise InputError("a policy must have actions or odds; got both")
        if not isinstance(self.thresholds, Mapping):
            keep("thresholds", self._checked(self.thresholds))
        elif not self.thresholds:
            raise InputError("thresholds must name a group or more; got an empty dict")
        else:
            names = as_names("groups", list(self.thresholds))
            checked = map(self._checked, self.thresholds.values())
            keep("thresholds", dict(zip(names, checked, strict=True)))

    def _checked(self, thresholds: Any) -> tuple[float, ...]:
        is_one = isinstance(thresholds, Number) or getattr(thresholds, "shape", None) == ()
        given = [thresholds] if is_one else _checks.in_order("thresholds", thresholds)
        numbers = tuple(_checks.number("each threshold", threshold) for threshold in given)
        outcomes = self.actions or self.odds
        wanted = len(outcomes) - 1 if outcomes else 1
        if len(numbers) != wanted:
            rule = f"{wanted} in number: one fewer than the actions or the odds, or else one"
            raise _checks.refuse("thresholds", rule, numbers)
        if any(self._sign * low > self._sign * high for low, high in pairwise(numbers)):
            order = "rising" if self.higher_is_positive else "falling"
            raise _checks.refuse("thresholds", f"in {order} order", numbers)
        return numbers

    @property
    def _sign(self) -> int:
        return 1 if self.higher_is_positive else -1

    @property
    def groups(self) -> tuple[str, ...]:
        """The names of the groups that have thresholds of their own."""
        return tuple(self.thresholds) if isinstance(self.thresholds, dict) else ()

    def _check_given(self, group_name: str, groups: Any, eer: Any) -> None:
        for name, given, needed, kind in (
            (group_name, groups, self.groups, "thresholds by group"),
            ("eer", eer, self.odds, "costs by case"),
        ):
            if needed and given is None:
                raise InputError(f"{name} must be given, since the policy has {kind}; got none")
            if not needed and given is not None:
                raise InputError(f"{name} must be left out, since the policy has no {kind}")

    def predict(self, scores: Any, groups: Any = None, eer: Any = None) -> Any:
        """Apply the rule. A missing score or EER, or an unknown group, is an `InputError`.

        Parameters
        ----------
        scores : array-like of shape (n,), or one score
            Finite numbers, or `levels`.
        groups : array-like of shape (n,) or (n, columns), or one group
            For a policy by group. Crossed groups come as their columns, or by name.
        eer : array-like of shape (n,), or one number
            For a policy with `odds`: the cost of a false positive over that of a false negative.
            At ``inf`` a case is never flagged.

        Returns
        -------
        ndarray of shape (n,)
            True for each flagged case; or each case's action, by name.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Policy(thresholds={"de": 0.3, "fr": 0.6}).predict([0.5, 0.5], groups=["de", "fr"])
        array([ True, False])
        """
        if _is_one(scores):
            return self.predict(np.reshape(scores, 1), groups, eer)[0]
        outcomes = self._outcomes(scores, groups, eer)
        return np.array(self.actions, dtype=object)[outcomes] if self.actions else outcomes

    def _outcomes(self, scores: Any, groups: Any, eer: Any) -> Any:
        """Each case's flag, or the position of its action."""
        self._check_given("groups", groups, eer)
        check_indexes({"scores": scores, "groups": groups, "eer": eer})
        values = (
            level_positions("scores", scores, self.levels)
            if self.levels
            else as_numbers("scores", scores)
        )
        if (missing := ~np.isfinite(values)).any():
            raise InputError(f"scores must be finite; got {describe_rows(missing, values)}")
        values = self._sign * values.astype(float, copy=False)
        if self.groups:
            table = self._sign * np.array(list(self.thresholds.values()))
            rows = self._group_rows(_column(self._as_groups, "groups", groups, len(values)))
            passed = sum(values >= cuts[rows] for cuts in table.T)
        else:
            passed = np.searchsorted(self._sign * np.array(self.thresholds), values, "right")
        if self.odds:
            costs = _column(as_numbers, "eer", eer, len(values))
            if (bad := ~(costs >= 0)).any():
                raise InputError(
                    f"eer must be 0 or more; got {describe_rows(bad, costs)}. For a case that "
                    "costs nothing to miss, it is inf"
                )
            return np.array(self.odds)[passed] > costs
        return passed if self.actions else passed > 0

    def _as_groups(self, name: str, groups: Any) -> Array:
        return as_groups(name, ordered_like(group_columns(name, groups), self.about.get("group")))

    def _group_rows(self, groups: Array) -> Array:
        codes, distinct = factorize(groups)
        known = {name: row for row, name in enumerate(self.groups)}
        rows = np.array([*(known.get(name_of(group), -1) for group in distinct), -1])[codes]
        if (unknown := rows < 0).any():
            raise InputError(
                f"groups must be among {list_values(self.groups)}; got "
                + describe_rows(unknown, groups)
            )
        return np.asarray(rows)

    def to_sql(
        self,
        score: str | None = None,
        group: str | Sequence[str] | None = None,
        eer: str | None = None,
        dialect: str | None = None,
    ) -> str:
        """Return the rule as one SQL expression, which is NULL where `predict` would raise.

        Parameters
        ----------
        score, group : str, optional
            Names of columns, which are quoted; work out any formula in a subquery. By default
            they are those in `about`, and a score with no name there is "s". For crossed groups,
            `group` is a list.
        eer : str, optional
            For a policy with `odds`: the column of each case's EER.
        dialect : str, optional
            "duckdb", "sqlite", "postgres", "mysql" (for MariaDB too), "spark", "bigquery",
            "snowflake" or "tsql". With none, the text is longer. It runs where double quotes
            mark a name, and is an error elsewhere.

        Examples
        --------
        >>> import bayesroc as br
        >>> print(br.Policy(thresholds=0.25).to_sql("risk", dialect="postgres"))
        CASE WHEN abs("risk"::float8) < 'Infinity' THEN "risk"::float8 >= 0.25 END
        """
        if score is None:
            score = self.about.get("score") or _UNNAMED_SCORE
        if group is None and self.groups:
            group = self.about.get("group") or None
        self._check_given("group", group, eer)
        if dialect is not None:
            _checks.choice("dialect", dialect, DIALECTS)
        return Expression(
            **self._rule,
            score=_column_name("score", score),
            groups=[] if group is None else self._group_names(group),
            eer=None if eer is None else _column_name("eer", eer),
            dialect=dialects.STANDARD if dialect is None else dialects.BY_NAME[dialect],
        ).sql()

    def _group_names(self, group: Any) -> list[str]:
        given = group if isinstance(group, list | tuple) and group else [group]
        names = dict.fromkeys(_column_name("group", name) for name in given)
        if len(names) < len(given):
            raise _checks.refuse("group", "columns that differ", group)
        return list(ordered_like(names, self.about.get("group")))

    @property
    def _rule(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in storage.RULE_ENTRIES}

    def to_json(self) -> str:
        """Return the policy as strict JSON, in which infinities are "Infinity" and "-Infinity".

        Examples
        --------
        >>> import bayesroc as br
        >>> policy = br.decide(br.fit([0, 0, 1, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1)).policy
        >>> br.Policy.from_json(policy.to_json()) == policy
        True
        """
        return storage.write(self._rule, self.about)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Policy":
        """Read what `to_json` wrote, in this release or an earlier one.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Policy.from_json(br.Policy(thresholds=3).to_json()).thresholds
        (3.0,)
        """
        return cls(**storage.read(text))

    def __str__(self) -> str:
        if self.odds:
            return "flag when the odds at a case's score exceed its own EER"

        def listed(thresholds: tuple[float, ...]) -> str:
            return " and ".join(map(_threshold_text, thresholds))

        if self.groups:
            each = [f"{listed(values)} in {name!r}" for name, values in self.thresholds.items()]
            shown = ", ".join(each[:_MOST_GROUPS_SHOWN])
            if len(each) > _MOST_GROUPS_SHOWN:
                shown += f", and so on for {len(each)} groups"
        else:
            shown = listed(self.thresholds)
        lead = f"{', '.join(map(repr, self.actions))}, split at" if self.actions else "flag when"
        position = "the level's position" if self.levels else "score"
        return f"{lead} {position} {'>=' if self.higher_is_positive else '<='} {shown}"

    def __repr__(self) -> str:
        assumption = f". It assumes: {ASSUMPTION}" if self.odds else ""
        return f"<Policy: {self}{assumption}>"


def _threshold_text(threshold: float) -> str:
    """Without the noise of the last digits, unless it would then read as a whole number."""
    short = f"{threshold:.15g}"
    return repr(threshold) if float(short).is_integer() and float(short) != threshold else short


def outcomes_of(policy: Policy, scores: Any, groups: Any = None, eer: Any = None) -> Any:
    """As `predict`, but an action is its position, which spares an object for each row."""
    return policy._outcomes(scores, groups, eer)


def as_names(name: str, values: Any) -> tuple[str, ...]:
    listed = _checks.in_order(name, values)
    try:
        names = tuple(map(name_of, listed))
        "".join(names).encode()  # half a surrogate pair can't be printed or stored
    except (ValueError, RecursionError):
        raise _checks.refuse(name, "names that can be written as text", listed) from None
    if len(set(names)) < len(names):
        raise _checks.refuse(name, "names that differ", names)
    return names


def _column_name(argument: str, name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise _checks.refuse(argument, "the name of a column", name)
    return name


def _is_one(value: Any) -> bool:
    return np.isscalar(value) or getattr(value, "shape", None) == ()


def _column(read: Any, name: str, values: Any, rows: int) -> Array:
    column: Array = read(name, np.full(rows, values) if _is_one(values) else values)
    if len(column) != rows:
        raise InputError(
            f"scores and {name} must have the same length; got {rows:,} and {len(column):,}"
        )
    return column
