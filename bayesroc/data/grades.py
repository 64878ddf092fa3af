"""Summing checked and unchecked cases by group, noisy label and bin."""

import numpy as np
import pandas as pd
from scipy import sparse

from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.binning import Bins, bin_of
from bayesroc.data.cases import Cases
from bayesroc.data.ordering import ordered
from bayesroc.data.sampling.judged import Judged
from bayesroc.data.sampling.units import MIN_CLUSTERS, units_of
from bayesroc.errors import InputError
from bayesroc.spelling import spelled

MAX_GRADES = 48  # more noisy labels than this are merged
_UNCHECKED = 2  # its place in `Judged.cells`, after the two classes


def judged_sampling(
    cases: Cases, pool: Cases, bins: Bins, groups: list[Array], n_groups: int
) -> Judged:
    """`groups` has the place of each checked case among them, and that of each in the `pool`."""
    grades = _grades(cases, pool)
    shape = 3, max(n_groups, 1), max(len(grades), 1), len(bins.cuts) + 1

    def cell_of(rows: Cases, state: Array | int, group: Array) -> Array:
        grade = 0 if rows.noisy is None else grade_of(rows.noisy, grades)
        outer = (state * shape[1] + group) * shape[2] + grade
        return np.asarray(outer * shape[3] + bin_of(rows.score, bins))

    def summed(cell: Array, weight: Array | None) -> Array:
        return np.bincount(cell, weight, np.prod(shape)).astype(float).reshape(shape)

    checked = cell_of(cases, cases.positive, groups[0])
    cells, units = summed(checked, cases.weight), None
    if cases.cluster is None and not n_groups and len(grades) <= 2:
        cells[_UNCHECKED, 0] = _by_sorting(pool, grades, bins)
    else:
        unchecked = cell_of(pool, _UNCHECKED, groups[1])
        cells += summed(unchecked, pool.weight)
        if cases.cluster is not None:
            units = _by_unit(cases, pool, np.r_[checked, unchecked], cells.size)
    sampling = Judged.fitted(cells, grades, units)
    _check_end_grades(sampling, cases.noisy_levels)
    return sampling


def grade_of(noisy: Array, grades: Array) -> Array:
    return np.searchsorted(grades[1:], noisy, side="right")


def _grades(cases: Cases, pool: Cases) -> Array:
    """The lowest noisy label in each. Many are cut evenly, and at the quantiles of both sets."""
    if cases.noisy is None or pool.noisy is None:
        return np.zeros(0)
    noisy = np.concatenate([cases.noisy, pool.noisy])
    distinct = np.unique(noisy).astype(float)
    if len(distinct) <= MAX_GRADES:
        return distinct
    shares = np.linspace(0, 1, MAX_GRADES // 3, endpoint=False)
    even = distinct[0] * (1 - shares) + distinct[-1] * shares
    cuts = np.r_[even, np.quantile(noisy, shares), np.quantile(cases.noisy, shares)]
    return np.unique(distinct[np.searchsorted(distinct[:-1], cuts)])


def _by_sorting(pool: Cases, grades: Array, bins: Bins) -> Array:
    """The cases by grade and bin. For two grades, it is far faster than a search for each case."""
    filled = np.flatnonzero(~np.isnan(bins.lowest))
    table = np.zeros((len(grades), len(bins.lowest)))
    for index, grade in enumerate(grades):
        rows = pool.noisy == grade
        weights = None if pool.weight is None else pool.weight[rows]
        scores = ordered(np.compress(rows, pool.score), weights)
        table[index, filled] = scores.bin(bins.lowest[filled[1:]])[0]
    return table


def _by_unit(cases: Cases, pool: Cases, cell: Array, n_cells: int) -> sparse.csr_array:
    parts = cases, pool
    ids = [np.asarray(part.cluster) for part in parts]
    if ids[0].dtype != ids[1].dtype:  # so that 7, 7.0 and "7" are one cluster
        factors = map(pd.factorize, ids)
        ids = [np.array([*map(name_of, names)], dtype=object)[codes] for codes, names in factors]
    if (n_clusters := len(pd.unique(ids[0]))) < MIN_CLUSTERS:
        raise InputError(
            f"the cases with a true label must lie in {MIN_CLUSTERS} or more clusters; got "
            f"{n_clusters}"
        )
    unit = units_of(Cases(cell, cell, True, 0, cluster=np.concatenate(ids)))
    weights = [np.ones(len(part.score)) if part.weight is None else part.weight for part in parts]
    return sparse.csr_array((np.concatenate(weights), (unit, cell)), (unit.max() + 1, n_cells))


def _check_end_grades(sampling: Judged, levels: tuple[str, ...]) -> None:
    """With checks of only one verdict, nothing shows how often the other is wrong."""
    cases, blind = sampling.cells.sum(axis=(0, 1, 3)), sampling.blind.sum(axis=(0, 2))
    for end, side in ((0, "lowest"), (-1, "highest")):
        if len(cases) > 1 and blind[end] == cases[end]:
            grade = sampling.grades[end]
            name = repr(levels[int(grade)]) if levels else f"{grade:g}"
            is_binary = not levels and sampling.grades.tolist() == [0, 1]
            which = f"calls {'positive' if end else 'negative'}"
            if not is_binary:
                which = f"gives its {side} grade, {name}"
            raise InputError(
                f"{spelled('y_true')} must have checked cases at both ends of the noisy label; "
                f"got none among the {cases[end]:,.0f} that it {which}. Check some of those"
            )
