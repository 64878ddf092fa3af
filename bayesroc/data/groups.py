"""The groups' names, how several columns cross into one, and how many bins groups may have."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.columns import as_ids, check_indexes, column_name, frame_columns
from bayesroc.data.distinct import factorize, is_missing
from bayesroc.errors import InputError

MAX_GROUPS = 200
MAX_CROSSED = 7  # columns: with two values each, one more would pass MAX_GROUPS
_BINS_IN_ALL, _MIN_BINS = 4096, 128  # shared among the groups, and the fewest that each gets
CROSS = " | "  # between the parts of a crossed group's name


def group_columns(name: str, groups: Any) -> dict[Any, Any]:
    """The columns of a frame, dict, matrix or list of columns; or else the one that is given.

    Those without a name of their own are numbered.
    """
    if isinstance(groups, Mapping):
        pairs = list(groups.items())
    elif named := frame_columns(groups):
        pairs = named
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        pairs = list(enumerate(groups.T))
    elif not isinstance(groups, list | tuple) or not groups or not np.ndim(groups[0]):
        pairs = [(column_name(groups) or 0, groups)]
    elif isinstance(groups[0], tuple):  # a row each, as from zip
        pairs = list(enumerate(np.fromiter(parts, object) for parts in zip_longest(*groups)))
    else:
        pairs = [(column_name(column) or index, column) for index, column in enumerate(groups)]
    if not 1 <= len(pairs) <= MAX_CROSSED:
        raise InputError(f"{name} must have 1 to {MAX_CROSSED} columns; got {len(pairs):,}")
    if len(dict(pairs)) < len(pairs):
        return {index: column for index, (_, column) in enumerate(pairs)}
    return dict(pairs)


def column_names(names: Sequence[Any]) -> str | tuple[str, ...]:
    """As `Counts.group_name` has them: one name or several, or "" unless all have one."""
    if not names or not all(isinstance(name, str) for name in names):
        return ""
    return names[0] if len(names) == 1 else tuple(names)


def ordered_like(columns: Mapping[Any, Any], names: Any) -> Mapping[Any, Any]:
    """In the order of the `names` that they were first crossed in, if they have those names."""
    if isinstance(names, list | tuple) and set(map(str, names)) == columns.keys():
        return {name: columns[name] for name in names}
    return columns


def renamed(group: str, columns: Any, new_columns: Any) -> str:
    """A crossed group's name, if the same columns are crossed in another order."""
    parts = group.split(CROSS)
    if not isinstance(columns, list | tuple) or len(columns) != len(parts):
        return group
    by_column = dict(zip(map(str, columns), parts, strict=True))
    return CROSS.join(ordered_like(by_column, new_columns).values())


def as_groups(name: str, columns: Mapping[Any, Any]) -> Array:
    """Each row's group, from `group_columns`."""
    check_indexes({f"{name}[{key!r}]": column for key, column in columns.items()})
    return crossed(name, [as_ids(name, column) for column in columns.values()])


def crossed(name: str, columns: Sequence[Array]) -> Array:
    """A group for each combination that occurs, such as "F | old". It is None if a part is."""
    if len(columns) == 1:
        return columns[0]
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise InputError(f"{name} must have columns of one length; got {sorted(lengths)}")
    combination = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, values = factorize(column)
        codes += 1  # so that a missing value is 0
        combination, occurring = factorize(combination * (len(values) + 1) + codes)
    example_rows = np.empty(len(occurring), dtype=np.intp)
    example_rows[combination] = np.arange(len(combination))
    names = [crossed_name(name, [column[row] for column in columns]) for row in example_rows]
    return np.asarray(np.array(names, dtype=object)[combination])


def crossed_name(name: str, values: Sequence[Any]) -> str | None:
    if any(map(is_missing, values)):
        return None
    parts = [name_of(value) for value in values]
    if CROSS.join(parts).split(CROSS) != parts:
        raise InputError(f"{name} must be free of {CROSS!r} to be crossed; got {parts}")
    return CROSS.join(parts)


def most_bins(groups: int) -> int:
    """Every group gets its own draws at every threshold, so more groups get fewer."""
    return max(_BINS_IN_ALL // max(groups, 1), _MIN_BINS)


def group_names(labels: list[Any], batch: bool = False) -> tuple[str, ...]:
    """The groups' names. A batch, to be added to others, may have a single group."""
    names = tuple(map(name_of, labels))
    fewest = 1 if batch else 2
    if not fewest <= len(names) <= MAX_GROUPS:
        hint = " For many small groups, use clusters" if len(names) > MAX_GROUPS else ""
        raise InputError(f"groups must number from 2 to {MAX_GROUPS}; got {len(names):,}.{hint}")
    if len(set(names)) < len(names):
        raise InputError(f"groups must have names that differ as text; got {labels[:12]}")
    return names


def rows_by_group(group: Array) -> dict[Any, Array]:
    """In the order of the groups' labels."""
    import pandas as pd  # for sorting mixed types; imported late, so that a rule loads fast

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
