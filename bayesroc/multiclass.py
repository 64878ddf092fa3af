"""Fitting each of many classes against the rest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from bayesroc import _checks
from bayesroc._names import name_of
from bayesroc._types import Seed
from bayesroc.data.columns import (
    as_column,
    as_numbers,
    by_name,
    check_indexes,
    describe_rows,
    frame_columns,
    list_values,
)
from bayesroc.data.counts import Counts
from bayesroc.errors import InputError, errors_for
from bayesroc.fitting import as_settings, fit_each
from bayesroc.models.settings import Settings
from bayesroc.options import DEFAULT_MODEL
from bayesroc.posterior import Posteriors
from bayesroc.priors import Beta, Prior


def fit_classes(
    y_true: Any,
    y_scores: Any,
    *,
    classes: Any = None,
    model: str = "auto",
    prior: str | Beta | Prior = "laplace",
    prevalence: Mapping[Any, float | Beta] | None = None,
    sampler: str | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
    **case_options: Any,
) -> Posteriors:
    """Fit each of many classes against the rest.

    Parameters
    ----------
    y_true : array-like of shape (n,) or (n, classes)
        Each case's class. Or, if a case may have several, a column of 0/1 or booleans for each
        class: a matrix, which may be sparse, a data frame or a dict. Its columns are matched to the
        scores' by name if both have names, and else by position. Under ``nan_policy="omit"``, a
        missing label leaves the case out of that class alone.
    y_scores : array-like of shape (n, classes), or a data frame or dict named by class
        Up to 200 classes. All their draws together must fit the memory limit of `fit`.
    classes : sequence, optional
        The class of each column. By default the columns' names, or else the sorted labels, which
        is the order of scikit-learn's ``predict_proba``; for a matrix of labels, 0, 1, ...
    prevalence : dict, optional
        A number or a Beta for each class.
    model, prior, sampler, draws, chains, rng, **case_options
        As for `fit`, without ``pos_label``.

    Returns
    -------
    Posteriors
        For `decide_each`, `rates` and `report`. The classes' draws are independent of each other.

    Examples
    --------
    >>> import bayesroc as br
    >>> scores = [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]]
    >>> br.fit_classes(["a", "b", "c"], scores)
    <Posteriors of 3 classes: 'a', 'b', 'c'>
    >>> br.fit_classes([[1, 0, 0], [0, 1, 1], [0, 0, 1]], scores, classes=["x", "y", "z"])
    <Posteriors of 3 classes: 'x', 'y', 'z'>
    """
    allowed = set(Counts.from_cases.__kwdefaults__ or ()) - {"pos_label"}
    if unknown := sorted(case_options.keys() - allowed):
        raise InputError(f"fit_classes takes fit's options but pos_label; got {', '.join(unknown)}")
    if (table := _as_table("y_true", y_true)) and len(table.columns) > 1:
        counts = {}
        for name, (labels, scores) in _matched(table, y_scores, classes).items():
            with errors_for(name):
                counts[name] = Counts.from_cases(_as_flags(labels), scores, **case_options)
    else:
        counts = {
            name: Counts.from_cases(labels, scores, **case_options)
            for name, (labels, scores) in _one_vs_rest(y_true, y_scores, classes).items()
        }
    shares = {} if prevalence is None else _checks.per_name("prevalence", prevalence, counts)
    generator = _checks.generator(rng)
    settings = {
        name: as_settings(model, prior, shares.get(name), sampler, draws, chains, generator)
        for name in counts
    }
    return _fit_named(counts, settings)


def fit_confusion(
    matrix: Any,
    *,
    classes: Any = None,
    prior: str | Beta | Prior = "laplace",
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> Posteriors:
    """Fit each class of a confusion matrix against the rest.

    In ``rates(posteriors, 0.5)``, a class's ``tpr`` is then P(predicted k | k), and its ``fpr``
    is P(predicted k | not k).

    Parameters
    ----------
    matrix : array-like of shape (classes, classes)
        Rows are true classes and columns predicted ones, as in scikit-learn.
    classes : sequence, optional
        Their names; by default a data frame's index, or 0, 1, ...
    prior, draws, chains, rng
        As for `fit`.

    Returns
    -------
    Posteriors

    Examples
    --------
    >>> import bayesroc as br
    >>> posteriors = br.fit_confusion([[50, 2, 1], [4, 40, 5], [0, 9, 40]], classes="abc")
    >>> float(br.rates(posteriors, 0.5).loc[("a", "fpr"), "mean"])
    0.05
    """
    counts, generator = _confusion_counts(matrix, classes), _checks.generator(rng)
    settings = {
        name: as_settings(DEFAULT_MODEL, prior, None, None, draws, chains, generator)
        for name in counts
    }
    return _fit_named(counts, settings)


def _fit_named(counts: dict[str, Counts], settings: dict[str, Settings]) -> Posteriors:
    named = {name: replace(own, positive_class=name) for name, own in counts.items()}
    return fit_each("classes", named, settings)


class _Table(NamedTuple):
    """`named` is False if the names are only those that columns get by default."""

    names: list[str]
    columns: list[Any]
    named: bool
    framed: bool = True  # False for a bare matrix


def _as_table(name: str, values: Any) -> _Table | None:
    """The columns of a dict, a data frame or a matrix; None for anything else."""
    if isinstance(values, pa.RecordBatch):  # as an array, it would lose its names
        values = pa.Table.from_batches([values])
    if given := list(values.items()) if isinstance(values, Mapping) else frame_columns(values):
        names, places = [name_of(key) for key, _ in given], range(len(given))
        defaults = [str(i) for i in places], [f"column_{i}" for i in places]  # pandas and Polars
        named = isinstance(values, Mapping) or names not in defaults
        return _Table(names, [column for _, column in given], named)
    if sparse.issparse(values):
        values = values.toarray()
    try:
        matrix = values if np.ma.isMaskedArray(values) else np.asarray(values)
    except ValueError:
        raise InputError(
            f"{name} must have rows of equal length; got unequal ones. Turn lists of tags into "
            "a matrix of 0 and 1"
        ) from None
    if matrix.ndim != 2:
        return None
    return _Table([str(i) for i in range(matrix.shape[1])], list(matrix.T), False, False)


def _matched(labels: _Table, y_scores: Any, classes: Any) -> dict[str, tuple[Any, Any]]:
    """For each class, its column of labels and its column of scores."""
    if (scores := _as_table("y_scores", y_scores)) is None:
        raise _checks.refuse(
            "y_scores", "a matrix with a column for each class", np.shape(y_scores)
        )
    own = by_name("y_true", labels.names, labels.columns)
    theirs = by_name("y_scores", scores.names, scores.columns)
    check_indexes(
        {f"y_true[{name!r}]": column for name, column in own.items()}
        | {f"y_scores[{name!r}]": column for name, column in theirs.items()}
    )
    if labels.named and scores.named and (odd := sorted(own.keys() ^ theirs.keys())):
        raise InputError(
            f"y_true and y_scores must name the same classes; got {list_values(odd)} in only one "
            "of them. Rename the columns, or pass an array to pair them by position"
        )
    if len(own) != len(theirs):
        raise InputError(
            f"y_scores must have one column for each of the {len(own)} columns of y_true; "
            f"got {len(theirs)}"
        )
    # Default names count once the other side has the same ones in another order.
    shuffled = set(labels.names) == set(scores.names) and labels.names != scores.names
    named = [side.names for side in (labels, scores) if side.named or (shuffled and side.framed)]
    if classes is None:
        names = named[0] if named else [str(i) for i in range(len(own))]
    elif len(names := list(map(name_of, as_column("classes", classes)))) != len(own):
        raise _checks.refuse("classes", f"{len(own)} names, one for each column", names)
    if len(named) == 2:
        if set(names) != own.keys():
            raise _checks.refuse("classes", f"the columns' names, {list_values(named[0])}", names)
        return {name: (own[name], theirs[name]) for name in names}
    # Pairing by position would give one class's figures under another's name.
    if named and any(
        new != old and new in named[0] for new, old in zip(names, *named, strict=True)
    ):
        raise _checks.refuse("classes", f"in the columns' order, {list_values(named[0])}", names)
    return by_name("classes", names, list(zip(labels.columns, scores.columns, strict=True)))


def _as_flags(labels: Any) -> Any:
    """One class's labels as 1, 0 or NaN (missing), with any pandas index."""
    flags = as_numbers("y_true", labels)
    # -1 is refused too: in some data sets it means "no", and in others "unknown".
    if (odd := (flags != 0) & (flags != 1) & ~np.isnan(flags)).any():
        raise InputError(
            "y_true must hold 0/1 or booleans if it has a column for each class; "
            f"got {describe_rows(odd, flags)}"
        )
    return pd.Series(flags, labels.index) if isinstance(labels, pd.Series) else flags


def _one_vs_rest(y_true: Any, y_scores: Any, classes: Any) -> dict[str, tuple[Any, Any]]:
    """For each class, labels of 1 (that class), 0 or NaN (missing), and its column of scores."""
    labels = as_column("y_true", y_true)
    present = pd.factorize(labels, sort=True)[1].tolist()
    named = isinstance(y_scores, Mapping | pd.DataFrame)
    if given := list(y_scores.items()) if named else frame_columns(y_scores):
        columns = [column for _, column in given]
        # Polars and Arrow must name their columns, so their names count only if they are classes.
        named |= {name_of(key) for key, _ in given} == set(map(name_of, present))
    elif np.ndim(y_scores) == 2:
        columns = list(np.asarray(y_scores).T)
    else:
        raise _checks.refuse(
            "y_scores", "a matrix with a column for each class", np.shape(y_scores)
        )
    if classes is not None:
        classes = as_column("classes", classes).tolist()
    else:
        spelt = {name_of(label): label for label in present}
        classes = [spelt.get(name_of(key), key) for key, _ in given or ()] if named else present
    if len(classes) != len(columns) or set(classes) != set(present):
        raise InputError(
            f"y_scores must have one column for each of the {len(present)} classes in y_true, "
            f"{list_values(present)}; got {len(columns)} columns for {list_values(classes)}. "
            "Pass classes to say which class each column scores"
        )
    pairs = []
    for label, column in zip(classes, columns, strict=True):
        own = np.where(pd.isna(labels), np.nan, pd.Series(labels).isin([label]))
        pairs.append(
            (pd.Series(own, y_true.index) if isinstance(y_true, pd.Series) else own, column)
        )
    return by_name("y_scores", classes, pairs)


def _confusion_counts(matrix: Any, classes: Any) -> dict[str, Counts]:
    """One-vs-rest counts from a matrix whose rows are true classes and columns predicted ones."""
    shape = np.shape(matrix)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise _checks.refuse("matrix", "square", shape)
    if isinstance(matrix, pd.DataFrame) and not matrix.index.equals(matrix.columns):
        raise InputError(
            f"matrix must have the same classes in its rows and columns; got "
            f"{list_values(list(matrix.index))} and {list_values(list(matrix.columns))}"
        )
    if classes is None:
        classes = matrix.index if isinstance(matrix, pd.DataFrame) else range(shape[0])
    if len(classes := list(classes)) != shape[0]:
        raise _checks.refuse("classes", f"{shape[0]} names, one for each row", classes)
    cells = np.reshape([_checks.non_negative("each count", n) for n in np.ravel(matrix)], shape)
    tables = []
    for index, row in enumerate(cells):
        others = np.delete(cells, index, axis=0)
        fn, tn = np.delete(row, index).sum(), np.delete(others, index, axis=1).sum()
        tables.append(Counts.from_confusion(tp=row[index], fn=fn, fp=others[:, index].sum(), tn=tn))
    return by_name("matrix", classes, tables)
