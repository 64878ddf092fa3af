"""Validated rows of a test set."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.columns import (
    as_column,
    as_numbers,
    as_positives,
    check_indexes,
    describe_rows,
)
from bayesroc.errors import InputError

_IDENTIFIERS = ("y_true", "groups", "clusters")
_UNSUPPORTED = (
    ("sample_weight", "design_weight"),
    ("groups", "clusters"),
    ("groups", "design_weight"),
    ("amount", "groups"),
    ("amount", "clusters"),
    ("amount", "design_weight"),
)


@dataclass(frozen=True, eq=False)
class Cases:
    """Complete rows with a weight above zero. Scores are oriented: higher is more positive."""

    positive: Array
    score: Array
    weight: Array | None
    amount: Array | None
    group: Array | None
    cluster: Array | None
    by_design: bool  # the weights are design weights, scaled to a mean of 1
    higher_is_positive: bool
    omitted: int


def read_cases(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    higher_is_positive: bool = True,
    nan_policy: str = "raise",
    sample_weight: Any = None,
    design_weight: Any = None,
    groups: Any = None,
    clusters: Any = None,
    amount: Any = None,
    batch: bool = False,
) -> Cases:
    """Check the user's arrays and pair them up."""
    higher_is_positive = _checks.flag("higher_is_positive", higher_is_positive)
    _checks.choice("nan_policy", nan_policy, ("raise", "omit"))
    optional = {
        "sample_weight": sample_weight,
        "design_weight": design_weight,
        "groups": groups,
        "clusters": clusters,
        "amount": amount,
    }
    given = {"y_true": y_true, "y_score": y_score}
    given |= {name: values for name, values in optional.items() if values is not None}
    check_combination(given)
    columns = {
        name: (as_column if name in _IDENTIFIERS else as_numbers)(name, values)
        for name, values in given.items()
    }
    _check_lengths(columns)
    check_indexes(given)

    dropped = _incomplete_rows(columns, nan_policy)
    omitted = int(np.count_nonzero(dropped))
    for name in columns.keys() & {"sample_weight", "design_weight", "amount"}:
        columns[name] = columns[name].astype(float, copy=False)
        if (negative := (columns[name] < 0) & ~dropped).any():
            hint = ". If such cases cost nothing to miss, clip them to 0" * (name == "amount")
            raise InputError(
                f"{name} must be 0 or more; got {describe_rows(negative, columns[name])}{hint}"
            )
    for name in columns.keys() & {"sample_weight", "design_weight"}:
        dropped |= columns[name] == 0
    if dropped.all():
        raise InputError(
            f"y_true and y_score must leave a row to count; got {dropped.size:,} rows, "
            "each incomplete or of weight 0"
        )
    if dropped.any():
        columns = {name: column[~dropped] for name, column in columns.items()}

    weight = columns.get("sample_weight")
    if "design_weight" in columns:
        weight = columns["design_weight"] / columns["design_weight"].max()
        # Rounded, so that a change of scale can't reach the last bits of the result.
        weight = (weight / weight.mean()).astype(np.float32).astype(float).clip(1e-30)
    return Cases(
        positive=as_positives("y_true", columns["y_true"], pos_label, batch),
        score=columns["y_score"] if higher_is_positive else -columns["y_score"],
        weight=weight,
        group=columns.get("groups"),
        cluster=columns.get("clusters"),
        by_design="design_weight" in columns,
        amount=columns.get("amount"),
        higher_is_positive=higher_is_positive,
        omitted=omitted,
    )


def check_combination(given: Collection[str]) -> None:
    for first, second in _UNSUPPORTED:
        if first in given and second in given:
            raise InputError(f"{first} and {second} can't be combined; got both")


def _check_lengths(columns: dict[str, Array]) -> None:
    rows = len(columns["y_true"])
    for name, column in columns.items():
        if len(column) != rows:
            raise InputError(
                f"y_true and {name} must have the same length; got {rows:,} and {len(column):,}"
            )
    if rows == 0:
        raise InputError("y_true and y_score must not be empty; got 0 rows")


def _incomplete_rows(columns: dict[str, Array], nan_policy: str) -> Array:
    incomplete = np.zeros(len(columns["y_true"]), dtype=bool)
    for name, column in columns.items():
        missing = ~np.isfinite(column) if column.dtype.kind == "f" else pd.isna(column)
        if nan_policy == "raise" and missing.any():
            raise InputError(
                f"{name} must have no missing or infinite values; got "
                f"{describe_rows(missing, column)} (counting from 0). "
                "Pass nan_policy='omit' to leave those rows out"
            )
        incomplete |= missing
    return incomplete
