"""The rows of a test set, and the rules that they must meet, whatever holds them."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.columns import (
    as_column,
    as_ids,
    as_numbers,
    as_scores,
    check_indexes,
    column_name,
    describe_rows,
)
from bayesroc.data.groups import as_groups, column_names, group_columns
from bayesroc.data.labels import against_the_rest, as_positives
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.options import check_combination
from bayesroc.spelling import spelled

NUMBER_COLUMNS = ("sample_weight", "design_weight", "amount", "time")
ID_COLUMNS = ("groups", "clusters", "event")
UNLABELLED = object()
WHOLE_TOLERANCE = 1e-9  # as a share of a count: the rounding error of a sum or a product
_MIN_AMOUNT, _MAX_AMOUNT = 1e-100, 1e100  # for the largest, whose square must stay a float
_MIN_DESIGN_WEIGHT = 1e-30  # so that none is rounded to 0


@dataclass(frozen=True, eq=False)
class Cases:
    """Complete rows with a weight above zero. Scores are oriented: higher is more positive."""

    positive: Array
    score: Array
    higher_is_positive: bool
    omitted: int
    weight: Array | None = None
    amount: Array | None = None
    group: Array | None = None
    cluster: Array | None = None
    positive_class: str = ""
    negative_classes: tuple[str, ...] = ()
    score_name: str = ""
    group_name: str | tuple[str, ...] = ""
    levels: tuple[str, ...] = ()  # the names of the scores 0, 1, ..., if they are categories
    findings: tuple[Finding, ...] = ()
    kept: Array | None = None  # a flag for each of the user's rows, if some were left out
    by_design: bool = False  # the weights are design weights, scaled to a mean of 1
    time: Array | None = None
    event: Array | None = None
    noisy: Array | None = None  # a label that may be wrong: 0 and 1, or a grade
    noisy_levels: tuple[str, ...] = ()  # as `levels`, for such grades
    detection_limit: float | None = None  # in the user's units; lower scores were raised to it

    def take(self, rows: Array) -> "Cases":
        taken: dict[str, Any] = {
            name: column[rows]
            for name, column in vars(self).items()
            if isinstance(column, np.ndarray) and name != "kept"
        }
        return replace(self, kept=None, **taken)


class RowRule(NamedTuple):
    """A rule on one column, and the rows that break it."""

    name: str
    broken: Any
    rule: str
    hint: str

    def error(self, column: str, got: str) -> InputError:
        return InputError(f"{spelled(column)} must {self.rule}; got {got}{self.hint}")


def screen_rows(
    missing: Mapping[str, Any], columns: Mapping[str, Any], nan_policy: str
) -> tuple[list[RowRule], Any, Any]:
    """The rules to enforce, the rows that are complete, and those that count.

    Columns and flags may be NumPy arrays or a data frame engine's expressions.
    """
    rules = []
    if _checks.choice("nan_policy", nan_policy, ("raise", "omit")) == "raise":
        omit = spelled("nan_policy='omit'")
        hint = f". Pass {omit} to leave such rows out"
        rule = "have no missing or infinite values"
        rules = [RowRule(name, rows, rule, hint) for name, rows in missing.items()]
    counted = complete = ~reduce(operator.or_, missing.values())
    for name in NUMBER_COLUMNS:
        if name not in columns:
            continue
        hint = ""
        if name == "amount":
            hint = f". If such cases cost nothing to miss, {spelled('clip them to 0')}"
        rules.append(RowRule(name, complete & (columns[name] < 0), "be 0 or more", hint))
        if name.endswith("_weight"):
            counted = counted & (columns[name] > 0)
    return rules, complete, counted


def check_rows_left(arguments: list[str], rows: int, counted: int) -> None:
    name = " and ".join(map(spelled, arguments))
    if not rows:
        raise InputError(f"{name} must not be empty; got 0 rows")
    if not counted:
        raise InputError(
            f"{name} must leave a row to count; got {rows:,} rows, each incomplete or of weight 0"
        )


def check_largest_amount(largest: float) -> None:
    if not _MIN_AMOUNT < largest < _MAX_AMOUNT:
        raise InputError(
            f"amount must reach 1e-100 to 1e100 among the positives; got at most {largest:g}"
        )


def read_cases(
    y_true: Any,
    scores: Mapping[str, tuple[Any, Any]],
    *,
    pos_label: Any,
    nan_policy: str,
    batch: bool,
    detection_limit: Any = None,
    **optional: Any,
) -> list[Cases]:
    """Check the user's arrays, and pair the same rows with each score.

    `scores` maps each one's name in messages to its values and its ``higher_is_positive``. A
    `batch`, to be added to others, may hold one class. If `y_true` is `UNLABELLED`, no
    case is a positive.
    """
    higher = {name: _checks.flag("higher_is_positive", flag) for name, (_, flag) in scores.items()}
    labelled = y_true is not UNLABELLED
    given = {"y_true": y_true} if labelled else {}
    given |= {name: values for name, (values, _) in scores.items()}
    given |= {name: values for name, values in optional.items() if values is not None}
    check_combination(*given)
    grouping = group_columns("groups", given["groups"]) if "groups" in given else {}
    columns, levels = {}, {}
    for name, values in given.items():
        if name == "y_true":
            columns[name] = as_column(name, values)
        elif name in scores:
            try:
                columns[name], levels[name] = as_scores(name, values)
            except InputError as error:
                if detection_limit is None:
                    raise
                advice = "For an undetected value, put in any number up to the limit"
                raise InputError(f"{error}. {advice}") from None
            columns[name] = raised_to(detection_limit, columns[name], levels[name])
        elif name == "groups":
            columns[name] = as_groups(name, grouping)
        elif name in ID_COLUMNS:
            columns[name] = as_ids(name, values)
        else:
            columns[name] = as_numbers(name, values)
    first = next(iter(given))
    n_rows = len(columns[first])
    for name, column in columns.items():
        if len(column) != n_rows:
            raise InputError(
                f"{spelled(first)} and {spelled(name)} must have the same length; "
                f"got {n_rows:,} and {len(column):,}"
            )
    check_indexes(given | {"groups": next(iter(grouping.values()), None)})

    missing = {name: _missing(column) for name, column in columns.items()}
    rules, complete, counted = screen_rows(missing, columns, nan_policy)
    for rule in rules:
        if rule.broken.any():
            got = describe_rows(rule.broken, columns[rule.name])
            raise rule.error(rule.name, f"{got} (counting from 0)")
    check_rows_left(["y_true", "y_score"] if labelled else [first], n_rows, counted.any())
    if not counted.all():
        columns = {name: column[counted] for name, column in columns.items()}
    # Times stay float32, or one that was meant to equal the horizon would miss it.
    for name in (columns.keys() & NUMBER_COLUMNS) - {"time"}:
        columns[name] = columns[name].astype(float, copy=False)

    weight, by_design = _weights(columns)
    labels = columns.get("y_true", np.zeros(len(columns[first]), dtype=bool))
    positive, negative_classes = (
        as_positives("y_true", labels, pos_label, batch) if labelled else (labels, ())
    )
    default_label = True if labels.dtype == bool else 1
    positive_class = name_of(default_label if pos_label is None else pos_label)
    if "amount" in columns and positive.any():
        check_largest_amount(columns["amount"][positive].max())
    return [
        Cases(
            positive=positive,
            score=columns[name] if higher[name] else -columns[name],
            higher_is_positive=higher[name],
            omitted=int(np.count_nonzero(~complete)),
            positive_class=positive_class,
            negative_classes=negative_classes,
            score_name=column_name(given[name]),
            group_name=column_names(list(grouping)),
            levels=levels[name],
            kept=None if counted.all() else counted,
            findings=tuple(against_the_rest(negative_classes, positive_class)),
            weight=weight,
            amount=columns.get("amount"),
            group=columns.get("groups"),
            cluster=columns.get("clusters"),
            by_design=by_design,
            time=columns.get("time"),
            event=columns.get("event"),
            noisy=columns.get("y_noisy"),
            detection_limit=None if detection_limit is None else float(detection_limit),
        )
        for name in scores
    ]


def are_whole(counts: Array) -> bool:
    return bool(np.allclose(counts, np.rint(counts), rtol=WHOLE_TOLERANCE, atol=0))


def as_count(name: str, value: Any) -> float:
    """Shares or sums of weights are refused, as they don't say how many cases there were."""
    count = _checks.non_negative(name, value)
    if not are_whole(np.array(count)):
        raise _checks.refuse(name, "a whole number of cases, not a share or a weight", value)
    return float(round(count))


def _weights(columns: Mapping[str, Array]) -> tuple[Array | None, bool]:
    """Each row's weight, and whether they are design weights, as any with fractions are."""
    weight = columns.get("design_weight", columns.get("sample_weight"))
    if weight is None:
        return None, False
    if "sample_weight" in columns and are_whole(weight):
        return np.rint(weight), False
    return as_design_weights(weight), True


def as_design_weights(weight: Array) -> Array:
    """With a mean of 1. They are rounded, so that a change of scale can't reach any result."""
    weight = weight / weight.max()
    rounded = (weight / weight.mean()).astype(np.float32).astype(float)
    return np.asarray(rounded.clip(_MIN_DESIGN_WEIGHT))


def raised_to(limit: Any, scores: Array, levels: tuple[str, ...]) -> Array:
    """Whatever was put in place of the values under a detection limit, they end up as one."""
    if limit is None:
        return scores
    if levels:
        raise InputError(
            f"{spelled('detection_limit')} needs scores that are numbers; got categories"
        )
    return np.asarray(np.maximum(scores, _checks.finite("detection_limit", limit)))


def _missing(column: Array) -> Any:
    """A flag for each row; or a single False, which spares a clean column further passes."""
    if column.dtype.kind in "biu":
        return np.False_
    if column.dtype.kind != "f":
        return pd.isna(column)
    finite = np.isfinite(column)
    return np.False_ if finite.all() else ~finite
