"""Two models' scores of the same cases, of which some may have no label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.cases import UNLABELLED, Cases, as_design_weights, read_cases
from bayesroc.data.coding import NO_LABEL, POSITIVE, as_series, classes_of, label_coder
from bayesroc.data.columns import check_indexes, frame_columns
from bayesroc.data.labels import against_the_rest
from bayesroc.data.lending import is_blind
from bayesroc.data.overlap import check_counted_once
from bayesroc.errors import InputError
from bayesroc.spelling import spelled

_LABELS_PER_RUN, _MAX_RUNS = 8, 64  # of old scores, within which the chance of a label is even
_MAX_REPEATED = 10_000_000  # cases, which must each get a row
_NEGLIGIBLE_SHARE = 0.01  # of the cases: a stretch with no label that is smaller is no obstacle
_MOST_LEVELS_BY_CHANCE, _MOST_CASES_BY_CHANCE = 2, 30  # two models may well rank so few alike


@dataclass(frozen=True, eq=False)
class Pairs:
    """The same rows under each model. One that is not `labelled` stands there as a negative."""

    old: Cases
    new: Cases
    labelled: Array

    @property
    def weight(self) -> Array:
        return np.ones(len(self.labelled)) if self.new.weight is None else self.new.weight

    @property
    def repeats(self) -> Array:
        """The cases in each row, whatever its design weight."""
        return np.ones(len(self.labelled)) if self.new.by_design else self.weight

    @property
    def counts(self) -> tuple[float, float, float]:
        """The positives, the negatives and the cases with no label."""
        positive, repeats = self.new.positive, self.repeats
        negative = self.labelled & ~positive
        return float(repeats @ positive), float(repeats @ negative), float(repeats @ ~self.labelled)

    def rank_alike(self) -> bool:
        """Whether no two cases swap places, among enough to show that one score is the other's."""
        old, new = self.old.score, self.new.score
        if self.repeats.sum() <= _MOST_CASES_BY_CHANCE:
            return False
        steps = np.diff(new[np.lexsort((new, old))])
        n_levels = min(int(np.count_nonzero(steps)) + 1, len(pd.unique(old)))
        return bool((steps >= 0).all() and n_levels > _MOST_LEVELS_BY_CHANCE)


def read_pairs(
    y_true: Any,
    scores: Mapping[str, tuple[Any, Any]],
    *,
    pos_label: Any,
    usual_class: Any,
    nan_policy: str,
    unlabelled: Any,
    names: Sequence[str] = (),
    **optional: Any,
) -> Pairs:
    """`scores` are the old and the new, as for `read_cases`. `y_true` may be None.

    Any `names` are those of the scores' columns, which some engines' arrays don't carry.
    """
    reading: dict[str, Any] = {"pos_label": None, "nan_policy": nan_policy, "batch": True}
    old, new = read_cases(UNLABELLED, scores, **reading, **optional)
    if names:
        old, new = replace(old, score_name=names[0]), replace(new, score_name=names[1])
    states = np.full(len(new.score if new.kept is None else new.kept), NO_LABEL)
    if y_true is not None:
        check_indexes({"y_true": y_true} | {name: values for name, (values, _) in scores.items()})
        coder = label_coder()
        codes = coder.codes(as_series("y_true", y_true))
        if len(codes) != len(states):
            raise InputError(
                f"y_true and old_score must have the same length; got {len(codes):,} and "
                f"{len(states):,}"
            )
        classes = classes_of(coder.values, pos_label, usual_class)
        states = classes.states[codes]
        findings = tuple(against_the_rest(classes.negatives, classes.positive))
        new = replace(
            new,
            positive_class=classes.positive,
            negative_classes=classes.negatives,
            findings=findings,
        )
    states = states if new.kept is None else states[new.kept]
    pairs = Pairs(old, replace(new, positive=states == POSITIVE, kept=None), states != NO_LABEL)
    if unlabelled is None:
        return pairs if pairs.labelled.all() or not pairs.labelled.any() else _one_case_a_row(pairs)
    if given := [name for name, values in optional.items() if values is not None]:
        raise InputError(
            f"unlabelled and {given[0]} can't be combined, since those cases need one too. Give "
            "them as further rows, with a missing label"
        )
    columns = dict(zip(scores, _old_and_new(unlabelled, pairs), strict=True))
    pool = {f"unlabelled {name}": (columns[name], higher) for name, (_, higher) in scores.items()}
    old_pool, new_pool = read_cases(UNLABELLED, pool, **reading)
    check_counted_once(pairs.new, new_pool)
    labelled = np.r_[pairs.labelled, np.zeros(len(new_pool.score), dtype=bool)]
    return Pairs(_joined(pairs.old, old_pool), _joined(pairs.new, new_pool), labelled)


def _one_case_a_row(pairs: Pairs) -> Pairs:
    """Labels get design weights, by which a row that repeats would count as one case."""
    if pairs.new.weight is None or pairs.new.by_design:
        return pairs
    if (n_cases := pairs.weight.sum()) > _MAX_REPEATED:
        raise InputError(
            f"with missing labels, {spelled('sample_weight')} must sum to at most "
            f"{_MAX_REPEATED:,}; got {n_cases:,.0f}"
        )
    rows = np.repeat(np.arange(len(pairs.labelled)), pairs.weight.astype(int))
    old, new = (replace(cases.take(rows), weight=None) for cases in (pairs.old, pairs.new))
    return Pairs(old, new, pairs.labelled[rows])


def _old_and_new(unlabelled: Any, pairs: Pairs) -> list[Any]:
    """A table's columns are found by the scores' names, or as "old" and "new"; or else in order."""
    columns = unlabelled.items() if isinstance(unlabelled, Mapping) else frame_columns(unlabelled)
    if columns is not None:
        by_name = dict(columns)
        for old, new in (pairs.old.score_name, pairs.new.score_name), ("old", "new"):
            if old != new and old in by_name and new in by_name:
                return [by_name[old], by_name[new]]
        unlabelled = [column for _, column in columns]
    elif isinstance(unlabelled, np.ndarray) and unlabelled.shape[1:] == (2,):
        unlabelled = list(unlabelled.T)
    if not isinstance(unlabelled, list | tuple) or len(unlabelled) != 2:
        rule = "two columns: the old and the new score of each case"
        raise _checks.refuse("unlabelled", rule, type(unlabelled))
    return list(unlabelled)


def _joined(cases: Cases, pool: Cases) -> Cases:
    if cases.levels != pool.levels:
        raise InputError(f"unlabelled must have the levels {cases.levels}; got {pool.levels}")
    return replace(
        cases,
        positive=np.r_[cases.positive, pool.positive],
        score=np.concatenate([cases.score, pool.score]),
        omitted=cases.omitted + pool.omitted,
    )


class Sample(NamedTuple):
    """The labelled `rows`, as `cases` of the new score, weighted to stand for all.

    `hidden` is the weight of the cases that only the new rule flags, and of those that only the old
    one does, if none of them has a label.
    """

    rows: Array
    cases: Cases
    hidden: Array


class TooFewLabels(InputError):
    """The labels can't speak for all the cases."""


def labelled_sample(pairs: Pairs, was_flagged: Array, is_flagged: Array) -> Sample:
    """Labels are weighted within runs of the old score, apart for each way that the rules agree."""
    rows = np.flatnonzero(pairs.labelled)
    cases = pairs.new.take(rows)
    if cases.positive.all() or not cases.positive.any():
        n_positives = np.count_nonzero(cases.positive)
        raise TooFewLabels(
            f"the test set ({spelled('y_true')}) must hold both classes; got {n_positives:,} "
            f"positives among {len(rows):,} labels. Only 'share_flagged' can be matched without"
        )
    if pairs.labelled.all():
        return Sample(rows, cases, np.zeros(2))
    weight, hidden = pairs.weight * pairs.labelled, np.zeros((2, 2))
    for was, now in np.ndindex(2, 2):
        side = was_flagged == was
        cell = np.flatnonzero(side & (is_flagged == now))
        _check_has_labels(pairs, cell, side)
        if pairs.labelled[cell].any():
            weight[cell] *= _inflation(_runs(pairs, cell), pairs.weight[cell], weight[cell])
        else:
            hidden[was, now] = pairs.weight[cell].sum()
    if pairs.new.group is not None:  # which may have been labelled at rates of their own
        weight *= _inflation(
            2 * pd.factorize(pairs.new.group)[0] + was_flagged, pairs.weight, weight
        )
    weighted = replace(cases, weight=as_design_weights(weight[rows]), by_design=True)
    return Sample(rows, weighted, np.array([hidden[0, 1], hidden[1, 0]]) / weight[rows].mean())


def _runs(pairs: Pairs, cell: Array) -> Array:
    """Each row's run of old scores. Every run has a label."""
    scores = pairs.old.score[cell]
    with_labels = np.sort(scores[pairs.labelled[cell]])
    n_runs = np.clip(len(with_labels) // _LABELS_PER_RUN, 1, _MAX_RUNS)
    starts = np.unique(with_labels[np.arange(n_runs) * len(with_labels) // n_runs])
    return np.searchsorted(starts[1:], scores, side="right")


def _inflation(stratum: Array, of_all: Array, of_labelled: Array) -> Array:
    """For each row, what brings its stratum's labels up to the weight of all its cases."""
    whole, part = (np.bincount(stratum, weights) for weights in (of_all, of_labelled))
    return np.asarray((whole / np.where(part > 0, part, np.inf))[stratum])


def _check_has_labels(pairs: Pairs, cell: Array, side: Array) -> None:
    scores, labelled = pairs.old.score[cell], pairs.labelled[cell]
    with_labels, without = np.unique(scores[labelled]), scores[~labelled]
    between = np.searchsorted(with_labels, without[~np.isin(without, with_labels)])
    gap = np.bincount(between, minlength=1).max()
    usual_gap = (np.count_nonzero(side) - gap) / max(np.count_nonzero(side & pairs.labelled), 1)
    if gap > _NEGLIGIBLE_SHARE * len(side) and is_blind(gap, len(cell), max(usual_gap, 1)):
        raise TooFewLabels(
            f"{spelled('y_true')} must have labels throughout the scores; got a stretch of {gap:,} "
            "cases with none, so that no rate of a class is known. Label a few there, even 1 in 100"
        )
