"""scikit-learn's metrics and scorers as payoffs.

One call of a metric takes a millisecond, and a decision needs millions. So it is tried on some
random confusion matrices, and replaced by the formula that gives the same values.
"""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from scipy.linalg import null_space
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.decision.payoff import Payoff
from bayesroc.decision.utility import Metric, Objective, Utility, as_objective, mean_of
from bayesroc.errors import InputError
from bayesroc.models.outcomes import ALIASES, Outcomes, ratio

_TRIALS, _CASES = 60, 2000
_CELLS = ("tp", "fn", "fp", "tn")


class _Echo(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts what it is given."""

    def __init__(self, classes: Array) -> None:
        self.classes = self.classes_ = classes

    def predict(self, X: Array) -> Array:
        return X


@dataclass(frozen=True, eq=False)
class _Fraction:
    """A root of one polynomial in the four cells over another. Where undefined, it is `worst`."""

    top: Array
    bottom: Array
    degree: int
    root: int
    worst: float

    def __call__(self, outcomes: Outcomes) -> Array:
        terms = _terms([getattr(outcomes, cell) for cell in _CELLS], self.degree)
        value = ratio(terms @ self.top, terms @ self.bottom)
        value = np.where(np.isfinite(value), value, self.worst)
        return value if self.root == 1 else np.sqrt(value.clip(0))


def _terms(cells: Any, degree: int) -> Array:
    factors = combinations_with_replacement(np.broadcast_arrays(*cells), degree)
    return np.stack([np.prod(own, axis=0) for own in factors], axis=-1)


def _takes(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except (TypeError, ValueError):
        return False
    return True


def _default_label(payoff: Any) -> Any:
    """That of a metric's, or its scorer's, parameter ``pos_label``; None if it has none."""
    function = getattr(payoff, "_score_func", payoff)
    if not callable(function) or isinstance(function, type):
        return None
    parameter = inspect.signature(function).parameters.get("pos_label")
    return None if parameter is None or parameter.default is parameter.empty else parameter.default


def scorer_label(payoff: Any, labels: Sequence[Any] = ()) -> Any:
    """The ``pos_label`` that a scorer was made with; or else its default, if it is a label here.

    scikit-learn has no public way to the first.
    """
    given = getattr(payoff, "_kwargs", getattr(payoff, "keywords", {})).get("pos_label")
    if given is None and (default := _default_label(payoff)) in labels:
        return default
    return given


def takes_labels(payoff: Any) -> bool:
    """Whether it is a metric of the labels themselves, and so needs neither to be positive."""
    is_metric = callable(payoff) and not isinstance(payoff, type) and not _takes(payoff, 1)
    return is_metric and _default_label(payoff) is None


def is_even_handed(payoff: Objective) -> bool:
    """Whether it ranks thresholds the same way if the two classes change places."""
    tpr, fpr = fixed_rng("even-handed").uniform(0.1, 0.9, (2, _TRIALS))
    prevalence = np.array(0.3)  # any but a half, which would stay the same
    values = {name: mean_of(quantity) for name, quantity in payoff.parameters.items()}
    gain = payoff.gain(Outcomes(tpr, fpr, prevalence), values)
    swapped = payoff.gain(Outcomes(1 - fpr, 1 - tpr, 1 - prevalence), values)
    return bool(np.allclose(gain - gain.mean(), swapped - swapped.mean(), atol=1e-6 * np.ptp(gain)))


def _labels_for(payoff: Any, negative: Any, positive: Any) -> Array:
    """The negative and the positive label, as the metric expects them."""
    default = _default_label(payoff)
    if default is None or default == positive or scorer_label(payoff) is not None:
        return np.array([negative, positive])
    other = f"not {default}" if isinstance(default, str) else int(default == 0)
    return np.array([other, default])


def as_payoff(payoff: Any, negative: Any, positive: Any) -> Objective:
    """What `decide` takes, or else a metric, a scorer or a scorer's name."""
    if isinstance(payoff, str) and payoff not in Metric.NAMED | ALIASES:
        payoff = get_scorer(payoff) if payoff in get_scorer_names() else payoff
    if not callable(payoff) or isinstance(payoff, type) or _takes(payoff, 1):
        return as_objective(payoff)
    if not (_takes(payoff, 2) or _takes(payoff, 3)):
        raise _refusal(payoff, "which needs more arguments. Give them to make_scorer")
    scorer = make_scorer(payoff) if _takes(payoff, 2) else payoff
    names = list(inspect.signature(getattr(scorer, "_score_func", scorer)).parameters)
    if _takes(payoff, 2) and names[1:2] in (["y_score"], ["y_proba"], ["y_prob"]):
        raise _refusal(payoff, "which reads scores and not predicted classes")
    classes = _labels_for(payoff, negative, positive)
    shares = fixed_rng("trials").dirichlet([0.7] * 4, _TRIALS)
    tables = 1 + fixed_rng("cases").multinomial(_CASES - 4, shares)
    try:
        values = np.array([_score(scorer, table, classes) for table in tables])
        total = np.isclose(_score(scorer, 2 * tables[0], classes), 2 * values[0])  # not a mean
    except (ValueError, TypeError, AttributeError) as error:
        raise _refusal(payoff, f"which fails on predicted classes ({error})") from error
    return _formula(payoff, tables / _CASES, values / (_CASES if total else 1))


def _score(scorer: Callable[..., Any], table: Array, classes: Array) -> float:
    order = fixed_rng("order").permutation(table.sum())
    truth, predicted = (
        classes[np.repeat(own, table)[order]] for own in ([1, 1, 0, 0], [1, 0, 1, 0])
    )
    with warnings.catch_warnings(action="ignore"):
        return float(scorer(_Echo(np.sort(classes)), predicted, truth))


def _formula(payoff: Any, cells: Array, values: Array) -> Objective:
    tp, fn, fp, tn = cells.T
    trials = Outcomes(tp / (tp + fn), fp / (fp + tn), tp + fn)

    def matches(found: Array) -> bool:
        return bool(np.allclose(found, values, rtol=1e-6, atol=1e-9 * np.ptp(values)))

    if not (np.isfinite(values).all() and (values - values.mean()) @ (trials.tpr - trials.fpr) > 0):
        raise _refusal(payoff, "which does not reward right answers")
    for metric in map(Metric, Metric.NAMED):
        if matches(metric.gain(trials, {})):
            return metric
    if matches(cells @ (worth := np.linalg.lstsq(cells, values)[0])):
        worth = np.where(abs(worth) > 1e-9 * abs(worth).max(), worth, 0)
        return Payoff(
            **{cell: float(f"{own:.9g}") for cell, own in zip(_CELLS, worth, strict=True)}
        )
    for degree, root in product((1, 2, 3), (1, 2)):
        terms, size = _terms(cells.T, degree), abs(values**root).max()
        # top - value * bottom = 0 is linear in their coefficients.
        for found in null_space(np.c_[terms, -terms * values[:, None] ** root / size], 1e-11).T[:1]:
            top, bottom = np.split(np.where(abs(found) > 1e-8, found, 0), 2)
            if matches(
                (formula := _Fraction(size * top, bottom, degree, root, min(values.min(), 0)))(
                    trials
                )
            ):
                return Utility(formula)
    raise _refusal(payoff, "which is no ratio of its cells")


def _refusal(payoff: Any, cause: str) -> InputError:
    name = getattr(payoff, "__name__", payoff)
    return InputError(
        f"payoff must be a metric of the confusion matrix; got {name}, {cause}. Wrap a loss in "
        "make_scorer(..., greater_is_better=False); or write a function of "
        "the rates, such as lambda o: o.tpr - 2 * o.fpr"
    )
