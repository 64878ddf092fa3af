"""The sums in each bin of the score, whatever way the rows were sampled."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesroc._types import Array
from bayesroc.data.scale import Scale, as_float32
from bayesroc.findings import Finding


class FollowUp(NamedTuple):
    """The cases that were censored before a horizon, had another event by it, or remained."""

    horizon: float
    cause: int | str
    censored: int
    competing: int
    remaining: int


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """The part of `Counts` that a `Sampling` reads."""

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
    positive_class: str = ""  # its label, if the cases came with one
    negative_classes: tuple[str, ...] = ()  # the other labels that they had
    score_name: str = ""  # the columns' names, if they had any
    group_name: str | tuple[str, ...] = ""
    levels: tuple[str, ...] = ()  # as in Scale
    noisy_levels: tuple[str, ...] = ()  # the same, for the grades of a noisy label
    detection_limit: float | None = None
    follow_up: tuple[FollowUp, ...] = ()
    findings: tuple[Finding, ...] = ()  # about how the rows were read
    # The positives' amounts and squared amounts, summed: (2, bins).
    amounts: Array | None = None
    by_amount: Array | None = None  # `AmountCells`, for both classes
    # The negatives and the positives of each group: (2, groups, bins).
    groups: tuple[str, ...] = ()
    by_group: Array = field(default_factory=lambda: np.zeros((2, 0, 0)))
    group_amounts: Array | None = None  # (2, groups, bins)
    # For independent cases, if they are few enough: each one's flat index into `table`, and its
    # row among the user's. The shape is (2, cases).
    cells: Array | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @cached_property
    def scale(self) -> Scale:
        return Scale(
            cuts=np.r_[-np.inf, self.cuts, np.inf],
            below=np.fmax.accumulate(np.r_[-np.inf, self.highest]),
            above=np.fmin.accumulate(np.r_[self.lowest, np.inf][::-1])[::-1],
            higher_is_positive=self.higher_is_positive,
            fixed=self.fixed,
            float32=self.float32,
            levels=self.levels,
            detection_limit=self.detection_limit,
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
    def table(self) -> Array:
        """The negatives and the positives: (2, groups or else 1, bins)."""
        return self.by_group if self.groups else np.array([[self.negatives], [self.positives]])

    def with_table(self, table: Array) -> Self:
        negatives, positives = table.sum(axis=1)
        by_group = table if self.groups else self.by_group
        return replace(self, positives=positives, negatives=negatives, by_group=by_group)

    @property
    def totals(self) -> Array:
        """The negatives, the positives and any amounts: shape (2 or 3, bins)."""
        amounts = [] if self.amounts is None else [self.amounts[0]]
        return np.array([self.negatives, self.positives, *amounts])

    @property
    def undetected(self) -> Array:
        """Whether each bin holds nothing but values under the detection limit."""
        largest = self.highest if self.higher_is_positive else -self.lowest
        limit = -np.inf if self.detection_limit is None else self.detection_limit
        return np.asarray(largest <= (as_float32(limit) if self.float32 else limit))

    def empirical_auc(self) -> float:
        return float(area_under(self.tp, self.fp)) / (self.n_positives * self.n_negatives)

    @property
    def unranked_pairs(self) -> float:
        """The share of pairs of a positive and a negative whose scores differ within one bin."""
        mixed = self.lowest < self.highest
        pairs = self.positives[mixed] @ self.negatives[mixed]
        return float(pairs / (self.n_positives * self.n_negatives)) if pairs else 0.0


def tail_sums(bins: Array) -> Array:
    """Sums from each bin to the last, then a zero: shape (..., bins) to (..., bins + 1)."""
    sums = np.zeros((*bins.shape[:-1], bins.shape[-1] + 1))
    np.cumsum(bins[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def mid_ranks(cases: Array) -> Array:
    """The share of the cases under the middle of each bin."""
    return np.asarray((cases.cumsum() - cases / 2) / cases.sum())


def area_under(tpr: Array, fpr: Array) -> Array:
    """The trapezoid area under curves that run along the last axis, from everybody to nobody."""
    return np.asarray(-np.trapezoid(tpr, fpr, axis=-1))
