"""What the cases are worth, summed: for one threshold, and for rules that go by the amount too."""

from typing import Any, NamedTuple

import numpy as np

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.cases import Cases

# Four bands to a doubling. The offset keeps round amounts off the edges.
BANDS_PER_LOG, BAND_OFFSET = 4 / np.log(2), 0.37


class AmountCells(NamedTuple):
    """An entry for each class, bin and narrow band of amounts that has cases."""

    positive: Array
    bin: Array
    cases: Array
    amount: Array  # their mean

    @classmethod
    def of(cls, table: Array) -> "AmountCells":
        label, bin_index, cases, amount = table
        return cls(label > 0, bin_index.astype(np.intp), cases, amount)


def band_of(amount: Array) -> Array:
    bands = np.floor(np.log(amount.clip(TINY)) * BANDS_PER_LOG + BAND_OFFSET)
    return np.asarray(bands, dtype=np.intp)


def amount_cells(positive: Array, bin_index: Array, weight: Array | None, amount: Array) -> Array:
    """The `AmountCells` of some cases, as one array of shape (4, entries)."""
    band = band_of(amount)
    band -= band.min()
    band = np.cumsum(np.bincount(band) > 0)[band]
    n_bands = int(band.max()) + 1
    flat_index = (bin_index * 2 + positive) * n_bands + band
    cases = np.bincount(flat_index, weight)
    sums = np.bincount(flat_index, amount if weight is None else amount * weight)
    filled = np.flatnonzero(cases)
    bins, label = np.divmod(filled // n_bands, 2)
    return np.array([label, bins, cases[filled], sums[filled] / cases[filled]], dtype=float)


def amount_sums(
    cases: Cases, index: Array, group: Array | int, shape: tuple[int, int], squares: Any = None
) -> dict[str, Array]:
    """The fields of `Counts`, from each case's bin and group. `shape` is (groups or 1, bins).

    `squares` stands in for weight times squared amount, if each case sums several rows.
    """
    assert cases.amount is not None
    rows = cases.positive
    weighted = (cases.amount if cases.weight is None else cases.amount * cases.weight)[rows]
    squared = weighted * cases.amount[rows] if squares is None else squares[rows]
    flat_index = (group * shape[1] + index)[rows]
    flat_sums = [np.bincount(flat_index, terms, np.prod(shape)) for terms in (weighted, squared)]
    sums = np.array(flat_sums, float).reshape(2, *shape)
    fields = {
        "amounts": sums.sum(axis=1),
        "by_amount": amount_cells(cases.positive, index, cases.weight, cases.amount),
    }
    if cases.group is not None:
        fields["group_amounts"] = sums
    return fields
