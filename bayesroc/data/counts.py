"""Counts of each class between thresholds: all that a model needs of the data."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.binning import amount_sums, as_cuts, bin_cases, even_runs, merged
from bayesroc.data.cases import Cases, read_cases
from bayesroc.data.columns import as_column, check_indexes
from bayesroc.data.scale import Scale
from bayesroc.data.structure import MAX_GROUPED_BINS, group_counts, group_names, sampling_units
from bayesroc.data.sums import summed
from bayesroc.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Positives and negatives in each bin of the score, from least to most suspect.

    Build one with `from_cases`, `from_confusion` or `count_frame`, and fit it with `fit_counts`.
    Counts on the same thresholds add up, with ``+`` or `sum`.

    Attributes
    ----------
    thresholds : ndarray of shape (bins + 1,)
        The bins' edges in the user's units, from "flag everybody" to "flag nobody".
    positives, negatives : ndarray of shape (bins,)
        Cases in each bin.
    tp, fp : ndarray of shape (bins + 1,)
        Positives and negatives flagged at each threshold.
    groups : tuple of str
        The groups' names, if there are any.
    omitted : int
        Rows left out under ``nan_policy="omit"``.

    Examples
    --------
    >>> import bayesroc as br
    >>> counts = br.Counts.from_cases([0, 0, 1, 1], [1, 2, 2, 3])
    >>> counts.thresholds, counts.tp
    (array([-inf,   2.,   3.,  inf]), array([2., 2., 1., 0.]))
    """

    positives: Array
    negatives: Array
    # The inner edges, and each bin's extreme scores (NaN if it is empty), oriented as in Scale.
    cuts: Array
    lowest: Array
    highest: Array
    higher_is_positive: bool = True
    fixed: bool = False
    float32: bool = False
    omitted: int = 0
    # Sums over each bin's positives.
    amounts: Array | None = None
    squared_amounts: Array | None = None
    # The same counts by (group, bin).
    groups: tuple[str, ...] = ()
    group_positives: Array | None = None
    group_negatives: Array | None = None
    # If rows are not the independent units: a sparse (unit, class x bin) matrix of weights, and for
    # the negatives and the positives, the weight that is worth one independent case.
    unit_rows: Array | None = None
    unit_cells: Array | None = None
    unit_weights: Array | None = None
    design_effects: Array | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.flags.writeable = False

    @classmethod
    def from_cases(
        cls,
        y_true: Any,
        y_score: Any,
        *,
        pos_label: Any = None,
        higher_is_positive: bool = True,
        nan_policy: str = "raise",
        sample_weight: Any = None,
        thresholds: Any = None,
        design_weight: Any = None,
        groups: Any = None,
        clusters: Any = None,
        amount: Any = None,
    ) -> "Counts":
        """Count labelled, scored cases. The arguments are those of `fit`.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Counts.from_cases([0, 1, 1], [0.2, 0.5, 0.9], thresholds=[0.5])
        <Counts: 2 positives and 1 negatives in 2 bins>
        """
        cases = read_cases(
            y_true,
            y_score,
            pos_label=pos_label,
            higher_is_positive=higher_is_positive,
            nan_policy=nan_policy,
            sample_weight=sample_weight,
            design_weight=design_weight,
            groups=groups,
            clusters=clusters,
            amount=amount,
            batch=thresholds is not None,
        )
        cuts = None if thresholds is None else as_cuts(thresholds, cases.higher_is_positive)
        return count_cases(cases, cuts)

    @classmethod
    def from_confusion(
        cls, *, tp: Any, fn: Any, fp: Any, tn: Any, threshold: float = 0.5, groups: Any = None
    ) -> "Counts":
        """Wrap one confusion matrix, or one for each study.

        Parameters
        ----------
        tp, fn, fp, tn : float, or array-like of shape (studies,)
            True positives, false negatives, false positives and true negatives.
        threshold : float, default 0.5
            The threshold that produced them. The default suits predictions of 0 and 1.
        groups : array-like of shape (studies,), optional
            The studies' names, for ``model="hierarchical"``; by default 0, 1, ...

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Counts.from_confusion(tp=40, fn=10, fp=30, tn=920)
        <Counts: 50 positives and 950 negatives in 2 bins>
        """
        given = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
        check_indexes(given | {"groups": groups})
        cells = {
            name: [
                _checks.non_negative(name, n)
                for n in (as_column(name, value) if np.ndim(value) else [value])
            ]
            for name, value in given.items()
        }
        names = (
            list(range(len(cells["tp"])))
            if groups is None
            else as_column("groups", groups).tolist()
        )
        if len({len(names), *map(len, cells.values())}) > 1 or pd.isna(names).any():
            lengths = {name: len(values) for name, values in (cells | {"groups": names}).items()}
            raise InputError(
                f"each study must have a name and four counts; got the lengths {lengths}"
            )
        cut = _checks.finite("threshold", threshold)
        # The scores are unknown, so each bin is taken to fill its side of the threshold.
        largest = np.finfo(float).max
        tables = np.transpose([cells["fn"], cells["tp"]]), np.transpose([cells["tn"], cells["fp"]])
        positives, negatives = (table.sum(axis=0) for table in tables)
        studies: dict[str, Any] = {}
        if np.ndim(tp) or groups is not None:
            studies = {
                "groups": group_names(names),
                "group_positives": tables[0],
                "group_negatives": tables[1],
            }
        filled = positives + negatives > 0
        return cls(
            positives=positives,
            negatives=negatives,
            cuts=np.array([cut]),
            lowest=np.where(filled, [-largest, cut], np.nan),
            highest=np.where(filled, [np.nextafter(cut, -np.inf), largest], np.nan),
            fixed=True,
            **studies,
        )

    @cached_property
    def scale(self) -> Scale:
        return Scale(
            cuts=np.r_[-np.inf, self.cuts, np.inf],
            below=np.fmax.accumulate(np.r_[-np.inf, self.highest]),
            above=np.fmin.accumulate(np.r_[self.lowest, np.inf][::-1])[::-1],
            higher_is_positive=self.higher_is_positive,
            fixed=self.fixed,
            float32=self.float32,
        )

    @property
    def thresholds(self) -> Array:
        return self.scale.thresholds

    @cached_property
    def tp(self) -> Array:
        return tail_sums(self.positives)

    @cached_property
    def fp(self) -> Array:
        return tail_sums(self.negatives)

    @property
    def n_positives(self) -> float:
        return float(self.tp[0])

    @property
    def n_negatives(self) -> float:
        return float(self.fp[0])

    @property
    def by_group(self) -> tuple[Array, Array]:
        assert self.group_positives is not None
        assert self.group_negatives is not None
        return self.group_positives, self.group_negatives

    @property
    def unit_entries(self) -> tuple[Array, Array, Array]:
        assert self.unit_rows is not None
        assert self.unit_cells is not None
        assert self.unit_weights is not None
        return self.unit_rows, self.unit_cells, self.unit_weights

    @cached_property
    def effective(self) -> "Counts":
        """The same rates, in as many independent cases as would pin them down as well."""
        if self.design_effects is None:
            return self
        negatives, positives = self.design_effects
        return replace(
            self, positives=self.positives / positives, negatives=self.negatives / negatives
        )

    @property
    def whole(self) -> bool:
        """False after fractional weights."""
        cells = np.ravel(self.by_group if self.groups else [self.positives, self.negatives])
        return bool((cells == np.rint(cells)).all())

    def empirical_auc(self) -> float:
        return float(area_under(self.tp, self.fp)) / (self.n_positives * self.n_negatives)

    def require_both_classes(self) -> None:
        """Refuse what only a batch may lack: a class, or a second group."""
        if self.groups:
            group_names(list(self.groups))
        for name, total in (("positive", self.n_positives), ("negative", self.n_negatives)):
            if total == 0:
                raise InputError(
                    f"the test set (y_true) must hold both classes; got no {name} cases among "
                    f"{self.n_positives + self.n_negatives:,g}"
                )

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        return replace(self, **summed(self, other))

    def __radd__(self, other: int) -> "Counts":
        # The built-in sum starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return (
            f"<Counts: {self.n_positives:,.10g} positives and {self.n_negatives:,.10g} negatives "
            f"in {len(self.positives):,} bins>"
        )


def count_cases(cases: Cases, cuts: Array | None, paired: bool = False) -> Counts:
    bins = bin_cases(cases, cuts)
    if cases.group is not None and cuts is None:
        # Every group gets its own draws at every threshold.
        bins = merged(bins, even_runs(bins.positives, bins.negatives, MAX_GROUPED_BINS))
    extras: dict[str, Any] = {
        **amount_sums(cases, bins),
        **group_counts(cases, bins, batch=cuts is not None),
        **sampling_units(cases, bins, paired),
    }
    return Counts(
        *bins,
        higher_is_positive=cases.higher_is_positive,
        fixed=cuts is not None,
        float32=cases.score.dtype == np.float32,
        omitted=cases.omitted,
        **extras,
    )


def tail_sums(bins: Array) -> Array:
    """Sums from each bin to the last, then a zero: shape (..., bins) to (..., bins + 1)."""
    sums = np.zeros((*bins.shape[:-1], bins.shape[-1] + 1))
    np.cumsum(bins[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def area_under(tpr: Array, fpr: Array) -> Array:
    """The trapezoid area under curves that run along the last axis, from everybody to nobody."""
    return np.asarray(-np.trapezoid(tpr, fpr, axis=-1))
