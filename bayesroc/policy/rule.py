"""The rule that ships: thresholds, actions and groups, with no draws."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._json import jsonable
from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc._version import __version__
from bayesroc.data.columns import (
    as_numbers,
    check_indexes,
    describe_rows,
    level_positions,
    list_values,
)
from bayesroc.data.groups import CROSS, as_groups, group_columns, ordered_like
from bayesroc.errors import InputError
from bayesroc.policy import sql

FORMAT = "bayesroc policy"
FORMAT_VERSION = 1
ASSUMPTION = "Given the score, a case's risk does not depend on its costs."
_RULE = ("higher_is_positive", "levels", "actions", "thresholds", "odds")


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
        keep("odds", tuple(_checks.non_negative("odds", own) for own in odds))
        keep("about", _as_about(self.about))
        if self.actions and self.odds:
            raise InputError("a policy must have actions or odds; got both")
        if not isinstance(self.thresholds, Mapping):
            keep("thresholds", self._checked(self.thresholds))
        elif not self.thresholds:
            raise InputError("thresholds must name a group or more; got an empty dict")
        else:
            names = as_names("groups", list(self.thresholds))
            own = map(self._checked, self.thresholds.values())
            keep("thresholds", dict(zip(names, own, strict=True)))

    def _checked(self, thresholds: Any) -> tuple[float, ...]:
        is_one = isinstance(thresholds, Number) or getattr(thresholds, "shape", None) == ()
        given = [thresholds] if is_one else _checks.in_order("thresholds", thresholds)
        found = tuple(_checks.number("each threshold", own) for own in given)
        if len(found) != (wanted := len(self.actions or self.odds or "ab") - 1):
            rule = f"{wanted} in number: one fewer than the actions or the odds, or else one"
            raise _checks.refuse("thresholds", rule, found)
        if any(self._sign * low > self._sign * high for low, high in pairwise(found)):
            order = "rising" if self.higher_is_positive else "falling"
            raise _checks.refuse("thresholds", f"in {order} order", found)
        return found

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
        return np.array(self.actions, dtype=object)[passed] if self.actions else passed > 0

    def _as_groups(self, name: str, groups: Any) -> Array:
        return as_groups(name, ordered_like(group_columns(name, groups), self.about.get("group")))

    def _group_rows(self, groups: Array) -> Array:
        codes, distinct = pd.factorize(groups)
        known = {name: row for row, name in enumerate(self.groups)}
        rows = np.array([*(known.get(name_of(own), -1) for own in distinct), -1])[codes]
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
        """Return the rule as one expression of standard SQL.

        It is NULL wherever `predict` would raise an error.

        Parameters
        ----------
        score, group, eer : str
            Names of columns, which are quoted. Work out any formula in a subquery. For crossed
            groups, `group` is a list.

        Examples
        --------
        >>> import bayesroc as br
        >>> print(br.Policy(thresholds=0.25).to_sql("risk"))
        CASE WHEN +"risk" BETWEEN ... THEN "risk" >= 0.25e0 END
        """
        if dialect is not None:
            raise NotImplementedError(dialect)
        score = "s" if score is None else score
        self._check_given("group", group, eer)
        value = sql.column("score", score)
        known = [sql.between(value, -math.inf, math.inf, closed=False)]
        if self.levels:
            value, known = sql.by_name(value, {n: str(i) for i, n in enumerate(self.levels)}), []
            known.append(f"{value} IS NOT NULL")
        results = [*map(sql.text, self.actions), *map(sql.number, self.odds)]

        def steps(thresholds: tuple[float, ...]) -> str:
            return sql.steps(value, self._sign, thresholds, results)

        if group is None:
            rule = steps(self.thresholds)
        else:
            each = {name: steps(own) for name, own in self.thresholds.items()}
            rule = self._by_group(group, each)
        if eer is not None:
            known.append(sql.between(cost := sql.column("eer", eer), 0, math.inf, closed=True))
            rule = f"{rule} > {cost}"
        return f"CASE WHEN {' AND '.join(known)} THEN {rule} END"

    def _by_group(self, group: Any, rules: Mapping[str, str]) -> str:
        if not isinstance(group, list | tuple):
            return sql.by_name(sql.column("group", group), rules)
        names = ordered_like(dict.fromkeys(group), self.about.get("group"))
        parts = {tuple(name.split(CROSS, len(names) - 1)): rule for name, rule in rules.items()}
        if {len(key) for key in parts} != {len(names)}:
            raise _checks.refuse("group", f"a column for each part of {self.groups[0]!r}", group)
        return sql.by_names([sql.column("group", name) for name in names], parts)

    def to_json(self) -> str:
        """Return the policy as strict JSON, in which infinities are "inf" and "-inf".

        Examples
        --------
        >>> import bayesroc as br
        >>> policy = br.decide(br.fit([0, 0, 1, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1)).policy
        >>> br.Policy.from_json(policy.to_json()) == policy
        True
        """
        head = {"format": FORMAT, "format_version": FORMAT_VERSION}
        rule = {name: jsonable(getattr(self, name)) for name in _RULE}
        # An entry a line, so that a change of rule shows in a diff.
        lines = (
            f"  {json.dumps(name)}: {json.dumps(value, allow_nan=False)}"
            for name, value in {**head, **self.about, **head, **rule}.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "Policy":
        """Read what `to_json` wrote, in this release or an earlier one.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Policy.from_json(br.Policy(thresholds=3).to_json()).thresholds
        (3.0,)
        """
        try:
            saved = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"a policy must be JSON text from to_json, not a file's name; got: {error}"
            ) from None
        if not isinstance(saved, dict) or saved.pop("format", None) != FORMAT:
            raise InputError(f"a policy must be JSON from to_json; got no format of {FORMAT!r}")
        if (version := _checks.whole("format_version", saved.pop("format_version", None))) > 1:
            raise InputError(
                f"the policy has the newer format version {version}, and this release reads up "
                f"to {FORMAT_VERSION}. Upgrade bayesroc"
            )
        if missing := [name for name in _RULE if name not in saved]:
            raise InputError(f"a policy must have all of its entries; got none for {missing}")
        rule = {name: saved.pop(name) for name in _RULE}
        thresholds = rule["thresholds"]
        if isinstance(thresholds, dict):
            thresholds = {group: _with_infinities(own) for group, own in thresholds.items()}
        return cls(**rule | {"thresholds": _with_infinities(thresholds)}, about=saved)

    def __str__(self) -> str:
        if self.odds:
            return "flag when the odds at a case's score exceed its own EER"

        def listed(thresholds: tuple[float, ...]) -> str:
            return " and ".join(f"{own:.15g}" for own in thresholds)

        if self.groups:
            each = [f"{listed(own)} in {name!r}" for name, own in self.thresholds.items()]
            shown = ", ".join([*each[:4], *[f"and so on for {len(each)} groups"] * (len(each) > 4)])
        else:
            shown = listed(self.thresholds)
        lead = f"{', '.join(map(repr, self.actions))}, split at" if self.actions else "flag when"
        position = "the level's position" if self.levels else "score"
        return f"{lead} {position} {'>=' if self.higher_is_positive else '<='} {shown}"

    def __repr__(self) -> str:
        return f"<Policy: {self}{f'. It assumes: {ASSUMPTION}' * bool(self.odds)}>"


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


def _as_about(about: Any) -> dict[str, Any]:
    """As JSON will give it back. A date, or whatever else JSON lacks, becomes its text."""
    if not isinstance(about, Mapping):
        raise _checks.refuse("about", "a dict", about)
    try:
        text = json.dumps(jsonable({"bayesroc_version": __version__, **about}), default=name_of)
        return dict(json.loads(text))
    except (ValueError, RecursionError):
        raise _checks.refuse("about", "data that JSON can hold", about) from None


def _is_one(value: Any) -> bool:
    return np.isscalar(value) or getattr(value, "shape", None) == ()


def _column(read: Any, name: str, values: Any, rows: int) -> Array:
    column: Array = read(name, np.full(rows, values) if _is_one(values) else values)
    if len(column) != rows:
        raise InputError(
            f"scores and {name} must have the same length; got {rows:,} and {len(column):,}"
        )
    return column


def _with_infinities(thresholds: Any) -> Any:
    def number(value: Any) -> Any:
        return float(value) if value in ("inf", "-inf") else value

    return list(map(number, thresholds)) if isinstance(thresholds, list) else number(thresholds)
