"""Reading and counting cases whose labels are sometimes wrong."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.cases import UNLABELLED, Cases, read_cases
from bayesroc.data.columns import as_column, as_scores, check_indexes, list_values
from bayesroc.data.counts import Counts, tabulate
from bayesroc.data.labels import (
    against_the_rest,
    as_positives,
    class_key,
    positive_label,
    unknown_classes,
)
from bayesroc.data.sampling.stated import Stated, mean_of
from bayesroc.errors import InputError
from bayesroc.options import STATED_ACCURACY, check_combination
from bayesroc.priors import Beta, as_beta
from bayesroc.spelling import spelled

Accuracy = tuple[float | Beta, float | Beta]  # a stated sensitivity and specificity


class NoisyLabels(NamedTuple):
    """A number for each row, or NaN: 0 and 1 for classes, and positions among any `levels`."""

    values: Array
    levels: tuple[str, ...] = ()


def as_figure(name: str, value: Any) -> float | Beta:
    """A stated sensitivity or specificity."""
    name = f"the noisy label's {name}"
    if (beta := as_beta(value)) is not None:
        if beta.a > 0 and beta.b > 0:
            return beta
    elif 0 < (number := _checks.number(name, value)) <= 1:
        return number
    raise _checks.refuse(name, "over 0 and at most 1, or a proper Beta", value)


def as_accuracy(sensitivity: Any, specificity: Any) -> Accuracy | None:
    names = spelled("sensitivity and specificity")
    if sensitivity is None and specificity is None:
        return None
    if sensitivity is None or specificity is None:
        raise InputError(f"{names} must come together; got {sensitivity} and {specificity}")
    figures = as_figure("sensitivity", sensitivity), as_figure("specificity", specificity)
    if sum(map(mean_of, figures)) <= 1:
        raise InputError(
            f"{names} must sum to more than 1, or the labels say nothing; got {figures[0]} and "
            f"{figures[1]}"
        )
    return figures


def read_noisy(values: Any, positive: str, negatives: Sequence[str] = ()) -> NoisyLabels:
    """Grades as they are; or classes, which must be the `positive` or any known `negatives`."""
    column = as_column("y_noisy", values)
    levels: tuple[str, ...] = ()
    if column.dtype.kind not in "biuf" or hasattr(getattr(values, "dtype", None), "ordered"):
        try:
            column, levels = as_scores("y_noisy", values)
        except InputError:
            codes, names = pd.factorize(column.astype(object))
            return NoisyLabels(
                np.r_[_as_classes(names.tolist(), positive, negatives), np.nan][codes]
            )
    if levels:
        if len(levels) == 2 and class_key(positive) in map(class_key, levels):
            codes = np.nan_to_num(column, nan=-1).astype(int)
            return NoisyLabels(np.r_[_as_classes([*levels], positive, negatives), np.nan][codes])
        return NoisyLabels(column, levels)
    is_finite = np.isfinite(column)
    present = column if is_finite.all() else column[is_finite]
    if not len(present):
        return NoisyLabels(column)
    low, high = present.min(), present.max()
    if np.count_nonzero(present == low) + np.count_nonzero(present == high) < len(present):
        return NoisyLabels(column)
    of_low, of_high = _as_classes([low.item(), high.item()], positive, negatives)
    classes = np.where(column == high, np.float32(of_high), np.float32(of_low))
    return NoisyLabels(classes if is_finite.all() else np.where(is_finite, classes, np.nan))


def _as_classes(labels: list[Any], positive: str, negatives: Sequence[str]) -> Array:
    names = [*map(name_of, labels)]
    is_positive = np.array([class_key(name) == class_key(positive) for name in names])
    others = [name for name, flag in zip(names, is_positive, strict=True) if not flag]
    if unknown_classes(others, negatives) or not (negatives or is_positive.any()):
        like = f"those of {spelled('y_true')}, " if negatives else "classes that include "
        raise InputError(
            f"{spelled('y_noisy')} must hold {like}{list_values([positive, *negatives])}, or else "
            f"grades: numbers or ordered categories. Got {list_values(sorted(set(names)))}"
        )
    return is_positive.astype(float)


def read_judged(
    y_noisy: Any,
    y_score: Any,
    y_true: Any,
    *,
    pos_label: Any,
    higher_is_positive: Any,
    **options: Any,
) -> tuple[Cases, Array]:
    """Check the user's arrays. The cases come with a flag for each that was checked."""
    given = {"y_noisy": y_noisy, "y_true": y_true, "y_score": y_score}
    check_indexes(given)
    n_rows = len(as_column("y_noisy", y_noisy))
    truth = np.zeros(0) if y_true is None else as_column("y_true", y_true)
    if y_true is not None and len(truth) != n_rows:
        raise InputError(
            f"y_noisy and y_true must have the same length; got {n_rows:,} and {len(truth):,}. "
            "Give y_true a missing value for each case that was not checked"
        )
    is_checked, is_positive = np.zeros((2, n_rows), dtype=bool)
    rows = np.flatnonzero(~pd.isna(truth))
    is_checked[rows] = True
    negatives: tuple[str, ...] = ()
    if len(rows):
        truth = truth[rows]
        if truth.dtype == object:  # as booleans are, beside a missing value
            truth = as_column("y_true", pd.Series(truth).infer_objects())
        is_positive[rows], negatives = as_positives("y_true", truth, pos_label, batch=True)
        if {"-1", "0"} <= set(negatives):
            raise InputError(
                f"{spelled('y_true')} must be missing where a case was not checked; got -1 beside 0"
            )
        check_both_checked(is_positive[rows])
    else:
        truth = _classes_of(y_noisy, pos_label)
    default_label = True if truth.dtype == bool else 1
    positive = name_of(default_label if pos_label is None else pos_label)
    noisy = read_noisy(y_noisy, positive, negatives)
    score = {"y_score": (y_score, higher_is_positive)}
    (cases,) = read_cases(
        UNLABELLED, score, pos_label=None, batch=False, y_noisy=noisy.values, **options
    )
    kept = slice(None) if cases.kept is None else cases.kept
    cases = replace(
        cases,
        positive=is_positive[kept],
        positive_class=positive,
        negative_classes=negatives,
        noisy_levels=noisy.levels,
        findings=tuple(against_the_rest(negatives, positive)),
    )
    return cases, is_checked[kept]


def _classes_of(y_noisy: Any, pos_label: Any) -> Array:
    """With no true label to go by, two noisy ones must say themselves which is positive."""
    labels = pd.Series(as_column("y_noisy", y_noisy)).dropna().infer_objects().unique()
    if len(labels) == 2:
        positive_label("y_noisy", labels.tolist(), pos_label)
    return np.asarray(labels)


def check_both_checked(is_positive: Array) -> None:
    if is_positive.all() or not is_positive.any():
        raise InputError(
            f"{spelled('y_true')} must have checked cases of both classes; got no "
            f"{'negative' if is_positive.all() else 'positive'} among {len(is_positive):,}. Check "
            "more of the cases that the noisy label puts in that class"
        )


def count_noisy(
    cases: Cases,
    is_checked: Array,
    accuracy: Accuracy | None,
    cuts: Array | None,
    splits: Sequence[float],
) -> Counts:
    """Count cases that have a `noisy` label, by their checked ones or else a stated `accuracy`."""
    figures = spelled("sensitivity and specificity")
    if not is_checked.any():
        if accuracy is None:
            raise InputError(
                f"noisy labels need {spelled('y_true')} for some checked cases, or else their "
                f"{figures}; got neither"
            )
        return _count_unchecked(cases, accuracy, cuts, splits)
    if accuracy is not None:
        raise InputError(
            f"{figures} must be left out if some cases were checked, since those measure the "
            f"noisy label at each score; got {np.count_nonzero(is_checked):,} checked cases"
        )
    checked = cases.take(np.flatnonzero(is_checked))
    check_both_checked(checked.positive)
    if is_checked.all():
        return tabulate(replace(cases, noisy=None, noisy_levels=()), cuts, splits)
    pool = replace(cases.take(~is_checked), omitted=0)
    return tabulate(checked, cuts, splits, pool=pool)


def _count_unchecked(
    cases: Cases, accuracy: Accuracy, cuts: Array | None, splits: Sequence[float]
) -> Counts:
    assert cases.noisy is not None
    is_positive = cases.noisy == 1
    if cases.noisy_levels or not (is_positive | (cases.noisy == 0)).all():
        raise InputError(
            f"with no checked case, {spelled('y_noisy')} must hold two classes; got grades. Cut "
            f"them where the {spelled('sensitivity and specificity')} were measured"
        )
    given = {"amount": cases.amount is not None, "design_weight": cases.by_design}
    check_combination(STATED_ACCURACY, *(name for name, is_given in given.items() if is_given))
    judged = tabulate(replace(cases, positive=is_positive, noisy=None), cuts, splits)
    return with_accuracy(judged, *accuracy)


def with_accuracy(counts: Counts, sensitivity: float | Beta, specificity: float | Beta) -> Counts:
    """Counts of noisy labels, or those under other stated figures, under these ones."""
    as_accuracy(sensitivity, specificity)
    finest = counts.finest and with_accuracy(counts.finest, sensitivity, specificity)
    judged = replace(counts.as_judged, finest=None, cells=None)
    overall_share = counts.stated.overall_share if counts.stated else None
    sampling = Stated(judged, judged.sampling, sensitivity, specificity, overall_share)
    sampling.check_agreement()
    return replace(judged.sampled_as(sampling), finest=finest)
