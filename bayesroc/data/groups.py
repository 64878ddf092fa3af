"""The groups' names, and how many bins they may have."""

from typing import Any

import numpy as np
import pandas as pd

from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.errors import InputError

MAX_GROUPS = 200


def most_bins(groups: int) -> int:
    """Every group gets its own draws at every threshold, so more groups get fewer."""
    return max(4096 // max(groups, 1), 128)


def group_names(labels: list[Any], batch: bool = False) -> tuple[str, ...]:
    """The groups' names. A batch, to be added to others, may have a single group."""
    names = tuple(map(name_of, labels))
    if not (1 if batch else 2) <= len(names) <= MAX_GROUPS:
        hint = " For many small groups, use clusters" * (len(names) > MAX_GROUPS)
        raise InputError(f"groups must number from 2 to {MAX_GROUPS}; got {len(names):,}.{hint}")
    if len(set(names)) < len(names):
        raise InputError(f"groups must have names that differ as text; got {labels[:12]}")
    return names


def rows_by_group(group: Array) -> dict[Any, Array]:
    """In the order of the groups' labels."""
    codes, labels = pd.factorize(group, sort=True)
    rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(zip(labels, rows, strict=True))


def all_groups(one: tuple[str, ...], other: tuple[str, ...]) -> list[str]:
    """Both batches' groups. Names that were numbers keep sorting as numbers, 2 before 10."""
    if one == other:
        return list(one)
    names = sorted({*one, *other})
    try:
        numbers = all(list(batch) == sorted(batch, key=float) for batch in (one, other))
    except ValueError:
        return names
    return sorted(names, key=float) if numbers else names
