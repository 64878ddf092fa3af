"""Scores for rows that a model did not see."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.model_selection import (
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedShuffleSplit,
    check_cv,
)
from sklearn.utils import _safe_indexing, get_tags, indexable

from bayesroc import _checks
from bayesroc._types import Array

_SHARED_ROWS = 200  # that every fold's model scores, to compare their scales


def splitter_for(cv: Any, y: Array, clustered: bool, random_state: Any) -> Any:
    """As scikit-learn reads `cv`, but a number keeps each cluster in one fold."""
    if isinstance(cv, float):
        kind = GroupShuffleSplit if clustered else StratifiedShuffleSplit
        return kind(
            1, test_size=_checks.probability("cv, as a share,", cv), random_state=random_state
        )
    splitter = check_cv(cv, y, classifier=True)
    if clustered and (cv is None or np.isscalar(cv)):
        return StratifiedGroupKFold(splitter.n_splits)
    return splitter


def take(estimator: Any, X: Any, rows: Array, train: Array) -> Any:
    """Some rows; of a precomputed kernel, also only the training rows' columns."""
    taken = _safe_indexing(X, rows)
    if get_tags(estimator).input_tags.pairwise:
        return _safe_indexing(taken, train, axis=1)
    return taken


def fit_rows(estimator: Any, X: Any, y: Array, rows: Array, params: dict[str, Any]) -> Any:
    def for_rows(value: Any) -> Any:
        if isinstance(value, list | tuple) or issparse(value):
            size = getattr(value, "shape", None) or [len(value)]
        else:
            size = np.shape(np.asarray(value)) if hasattr(value, "__array__") else ()
        return _safe_indexing(*indexable(value), rows) if tuple(size[:1]) == y.shape else value

    sliced = {name: for_rows(value) for name, value in params.items()}
    return clone(estimator).fit(take(estimator, X, rows, rows), y[rows], **sliced)


def shared_scores(
    score: Callable[[Any, Any], Array], models: list[Any], trains: list[Array], X: Any, size: int
) -> Array:
    """Every model's scores for the same few rows: shape (models, rows)."""
    rows = np.linspace(0, size - 1, min(size, _SHARED_ROWS)).astype(int)
    pairs = zip(models, trains, strict=True)
    return np.array([score(model, take(model, X, rows, train)) for model, train in pairs])


def on_one_scale(held_out: list[Array], shared: Array, final: Array) -> list[Array]:
    """The folds' held-out scores, fit to be pooled.

    If their models differ about as much on the `shared` rows as those rows do, a score says more
    of its fold than of its case. It is then replaced by the `final` model's of the same rank.
    """
    if shared.mean(axis=1).std() <= shared.std(axis=1).mean() / 2:
        return held_out
    pairs = zip(held_out, np.sort(shared), strict=True)
    return [np.interp(scores, ranked, np.sort(final)) for scores, ranked in pairs]
