"""Adding up the counts of two batches."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesroc._types import Array
from bayesroc.data.columns import list_values
from bayesroc.data.structure import group_names
from bayesroc.errors import InputError

if TYPE_CHECKING:
    from bayesroc.data.counts import Counts


def summed(one: "Counts", other: "Counts") -> dict[str, Any]:
    """The fields in which the counts of both batches' rows differ from `one`."""
    _check_alike(one, other)
    same_bins = all(
        np.array_equal(getattr(one, name), getattr(other, name)) for name in ("lowest", "highest")
    )
    found: dict[str, Any] = {
        "lowest": np.fmin(one.lowest, other.lowest),
        "highest": np.fmax(one.highest, other.highest),
        # Cuts that were chosen for other scores are no longer the middles of their gaps.
        "fixed": one.fixed or other.fixed or not same_bins,
    }
    for name in ("positives", "negatives", "omitted", "amounts", "squared_amounts"):
        if getattr(one, name) is not None:
            found[name] = getattr(one, name) + getattr(other, name)
    if one.groups:
        names = group_names(_all_groups(one.groups, other.groups), batch=True)
        tables: Array = np.zeros((2, len(names), len(one.positives)))
        for batch in (one, other):
            tables[:, [names.index(name) for name in batch.groups]] += batch.by_group
        found |= {"groups": names, "group_positives": tables[0], "group_negatives": tables[1]}
    return found


def _check_alike(one: "Counts", other: "Counts") -> None:
    if one.unit_rows is not None or other.unit_rows is not None:
        raise InputError(
            "counts must have no clusters or design weights to be added, as those tie rows to "
            "the rest of their test set; count all of the rows at once"
        )
    for what, first, second in (
        ("higher_is_positive", one.higher_is_positive, other.higher_is_positive),
        ("groups", bool(one.groups), bool(other.groups)),
        ("amount", one.amounts is not None, other.amounts is not None),
        ("float32 scores", one.float32, other.float32),
    ):
        if first != second:
            raise InputError(f"counts must be alike to be added; got {what} in only one of them")
    if not np.array_equal(one.cuts, other.cuts):
        shown = [list_values(batch.thresholds[1:-1].tolist(), 4) for batch in (one, other)]
        raise InputError(
            f"counts must have the same thresholds to be added; got {shown[0]} and {shown[1]}. "
            "Pass the same thresholds= when you count each batch"
        )


def _all_groups(one: tuple[str, ...], other: tuple[str, ...]) -> list[str]:
    """Both batches' groups. Names that were numbers keep sorting as numbers, 2 before 10."""
    if one == other:
        return list(one)
    names = sorted({*one, *other})
    try:
        numbers = all(list(batch) == sorted(batch, key=float) for batch in (one, other))
    except ValueError:
        return names
    return sorted(names, key=float) if numbers else names
