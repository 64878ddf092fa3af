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
    MISSING_WORDS,
    against_the_rest,
    as_positives,
    class_key,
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


def read_noisy(values: Any, positive: str, negatives: Sequence[str]) -> NoisyLabels:
    """Grades as they are; or classes, which must be the `positive` or among the `negatives`."""
    column = as_column("y_noisy", values)
    if column.dtype == bool:  # much the fastest, for the usual judge
        codes, labels = column.view(np.int8), np.array([False, True])
    elif len(negatives) < 2 and (grades := _as_grades(values, positive)):
        return grades
    else:
        is_text = column.dtype.kind in "UST"
        codes, labels = pd.factorize(column.astype(object) if is_text else column)
    is_positive = _are_positive([*map(name_of, labels.tolist())], positive, negatives)
    return NoisyLabels(np.array([*is_positive, np.nan], np.float32)[codes])


def _as_grades(values: Any, positive: str) -> NoisyLabels | None:
    """Three or more numbers; or ordered categories, unless they are just the two classes."""
    try:
        numbers, levels = as_scores("y_noisy", values)
    except InputError:
        return None
    if levels:
        is_graded = len(levels) > 2 or class_key(positive) not in map(class_key, levels)
    else:
        lowest = np.fmin.reduce(numbers, initial=np.inf)
        highest = np.fmax.reduce(numbers, initial=-np.inf)
        is_graded = bool(((lowest < numbers) & (numbers < highest)).any())
    return NoisyLabels(numbers, levels) if is_graded else None


def _are_positive(names: list[str], positive: str, negatives: Sequence[str]) -> list[bool]:
    is_positive = [class_key(name) == class_key(positive) for name in names]
    others = [name for name, flag in zip(names, is_positive, strict=True) if not flag]
    # A word for "not checked" would otherwise count as one more kind of negative.
    keys = {*map(class_key, others)}
    unused = [name for name in negatives if class_key(name) not in keys]
    if len(negatives) > 1 and unused:
        raise InputError(
            f"{spelled('y_true')} must be missing where a case was not checked, and else hold the "
            f"classes of {spelled('y_noisy')}; got {list_values(unused)} too. If all of "
            f"{list_values(negatives)} are true negatives, give them one name"
        )
    if unknown_classes(others, negatives):
        raise InputError(
            f"{spelled('y_noisy')} must hold the classes of {spelled('y_true')}, "
            f"{list_values([positive, *negatives])}, or else grades: three or more numbers, or "
            f"ordered categories. Got {list_values(sorted(names))}"
        )
    return is_positive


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
    n_rows = len(as_column("y_noisy", y_noisy))
    truth = np.zeros(0) if y_true is None else as_column("y_true", y_true)
    if y_true is not None and len(truth) != n_rows:
        raise InputError(
            f"y_noisy and y_true must have the same length; got {n_rows:,} and {len(truth):,}. "
            "Give y_true a missing value for each case that was not checked, as reindex does"
        )
    check_indexes({"y_noisy": y_noisy, "y_true": y_true, "y_score": y_score, **options})
    is_checked, is_positive = np.zeros((2, n_rows), dtype=bool)
    rows = _checked_rows(truth)
    is_checked[rows] = True
    if len(rows):
        is_positive[rows], positive, negatives = _read_classes("y_true", truth[rows], pos_label)
        check_both_checked(is_positive[rows])
    else:
        positive, negatives = _classes_without_truth(y_noisy, pos_label)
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


def _checked_rows(truth: Array) -> Array:
    """Among words, a blank or "NA" is a missing label too, as it is in a file."""
    rows = np.flatnonzero(~pd.isna(truth))
    if truth.dtype.kind not in "OUT":
        return rows
    words = pd.Series(truth[rows]).astype(str).str.strip().str.lower()
    return np.asarray(rows[~words.isin(MISSING_WORDS)])


def _read_classes(name: str, labels: Array, pos_label: Any) -> tuple[Array, str, tuple[str, ...]]:
    """A flag for each positive label, the positive class's name, and those of the others."""
    if labels.dtype == object:  # as booleans are, beside a missing value
        labels = as_column(name, pd.Series(labels).infer_objects())
    is_positive, negatives = as_positives(name, labels, pos_label, batch=True)
    default_label = True if labels.dtype == bool else 1
    return is_positive, name_of(default_label if pos_label is None else pos_label), negatives


def _classes_without_truth(y_noisy: Any, pos_label: Any) -> tuple[str, tuple[str, ...]]:
    """The noisy labels must then say themselves which class is positive."""
    labels = np.asarray(pd.Series(as_column("y_noisy", y_noisy)).dropna().unique())
    if len(labels) != 2:
        raise InputError(
            f"with no checked case, {spelled('y_noisy')} must hold two classes; got "
            f"{len(labels):,}, such as {list_values(labels[:3].tolist())}. Cut any grades where "
            f"the {spelled('sensitivity and specificity')} were measured, or check some cases"
        )
    return _read_classes("y_noisy", labels, pos_label)[1:]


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
    given = {"amount": cases.amount is not None, "design_weight": cases.by_design}
    check_combination(STATED_ACCURACY, *(name for name, is_given in given.items() if is_given))
    assert cases.noisy is not None
    judged = tabulate(replace(cases, positive=cases.noisy == 1), cuts, splits)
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
