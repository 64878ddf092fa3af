"""Counts of each class between thresholds: all that a model needs of the data."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.binning import amount_sums, as_cuts, bin_cases
from bayesroc.data.cases import read_cases
from bayesroc.data.scale import Scale
from bayesroc.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Positives and negatives in each bin of the score, from least to most suspect.

    Build one with `from_cases` or `from_confusion`, and fit it with `fit_counts`.

    Attributes
    ----------
    thresholds : ndarray of shape (bins + 1,)
        The bins' edges in the user's units, from "flag everybody" to "flag nobody".
    positives, negatives : ndarray of shape (bins,)
        Cases in each bin.
    tp, fp : ndarray of shape (bins + 1,)
        Positives and negatives flagged at each threshold.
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
            amount=amount,
        )
        cuts = None if thresholds is None else as_cuts(thresholds, cases.higher_is_positive)
        bins = bin_cases(cases, cuts)
        return cls(
            *bins,
            higher_is_positive=cases.higher_is_positive,
            fixed=cuts is not None,
            float32=cases.score.dtype == np.float32,
            omitted=cases.omitted,
            **amount_sums(cases, bins),
        )

    @classmethod
    def from_confusion(
        cls, *, tp: float, fn: float, fp: float, tn: float, threshold: float = 0.5
    ) -> "Counts":
        """Wrap one confusion matrix.

        Parameters
        ----------
        tp, fn, fp, tn : float
            True positives, false negatives, false positives and true negatives.
        threshold : float, default 0.5
            The threshold that produced them. The default suits predictions of 0 and 1.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Counts.from_confusion(tp=40, fn=10, fp=30, tn=920)
        <Counts: 50 positives and 950 negatives in 2 bins>
        """
        given = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
        cells = {name: _checks.non_negative(name, value) for name, value in given.items()}
        cut = _checks.finite("threshold", threshold)
        # The scores are unknown, so each bin is taken to fill its side of the threshold.
        largest = np.finfo(float).max
        positives = np.array([cells["fn"], cells["tp"]])
        negatives = np.array([cells["tn"], cells["fp"]])
        filled = positives + negatives > 0
        return cls(
            positives=positives,
            negatives=negatives,
            cuts=np.array([cut]),
            lowest=np.where(filled, [-largest, cut], np.nan),
            highest=np.where(filled, [np.nextafter(cut, -np.inf), largest], np.nan),
            fixed=True,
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
    def whole(self) -> bool:
        """False after fractional weights."""
        cells = np.r_[self.positives, self.negatives]
        return bool((cells == np.rint(cells)).all())

    def empirical_auc(self) -> float:
        return float(area_under(self.tp, self.fp)) / (self.n_positives * self.n_negatives)

    def require_both_classes(self) -> None:
        for name, total in (("positive", self.n_positives), ("negative", self.n_negatives)):
            if total == 0:
                raise InputError(
                    f"the test set (y_true) must hold both classes; got no {name} cases among "
                    f"{self.n_positives + self.n_negatives:,g}"
                )

    def __repr__(self) -> str:
        return (
            f"<Counts: {self.n_positives:,.10g} positives and {self.n_negatives:,.10g} negatives "
            f"in {len(self.positives):,} bins>"
        )


def tail_sums(bins: Array) -> Array:
    """Sums from each bin to the last, then a zero: shape (..., bins) to (..., bins + 1)."""
    sums = np.zeros((*bins.shape[:-1], bins.shape[-1] + 1))
    np.cumsum(bins[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def area_under(tpr: Array, fpr: Array) -> Array:
    """The trapezoid area under curves that run along the last axis, from everybody to nobody."""
    return np.asarray(-np.trapezoid(tpr, fpr, axis=-1))
