"""Columns of few distinct values as codes, a batch at a time, and labels that may be missing."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from bayesroc._loaded import is_instance
from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.columns import MAX_COLUMNS, as_column, list_values
from bayesroc.data.distinct import is_missing
from bayesroc.data.frames import _by_position
from bayesroc.data.labels import negative_classes, positive_label
from bayesroc.errors import InputError
from bayesroc.spelling import spelled

NEGATIVE, POSITIVE, NO_LABEL = 0, 1, 2
MAX_ROWS = 50_000_000  # whose scores are all held, at 8 bytes each


def named_in(data: Any, given: Mapping[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """Each argument's column of a frame, or a dict of several; and all of the frame's names.

    Of a lazy frame, only those columns are computed.
    """
    rows, names = _by_position(data)
    inner_names = rows.lazy().collect_schema().names()
    listed = {
        argument: list(value) if argument == "groups" and isinstance(value, list) else [value]
        for argument, value in given.items()
        if value is not None
    }
    wanted = {}
    for argument, columns in listed.items():
        for column in columns:
            if not isinstance(column, str) or names.count(column) != 1:
                got = repr(column) if np.isscalar(column) else f"a {type(column).__name__}"
                raise InputError(
                    f"with data, {argument} must name just one of the columns "
                    f"{list_values(names, 30)}; got {got}"
                )
            wanted[column] = inner_names[names.index(column)]
    rows = rows.select(list(wanted.values()))
    if isinstance(rows, nw.LazyFrame):
        check_row_count(rows.select(nw.len()).collect().item())
        rows = rows.collect()
    by_argument: dict[str, Any] = dict.fromkeys(given)
    for argument, columns in listed.items():
        natives = {column: rows[wanted[column]].to_native() for column in columns}
        by_argument[argument] = natives if argument == "groups" else natives[columns[0]]
    return by_argument, names


def check_row_count(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"the cases must number at most {MAX_ROWS:,}; got {n_rows:,} or more. Keep a random "
            "sample of them, taken at the same rate throughout"
        )


def as_series(name: str, values: Any) -> pd.Series:
    """With its type kept, and without making a Python object of each of Arrow's texts."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if is_instance(getattr(values, "dtype", None), "polars", "Enum"):
        levels = values.dtype.categories.to_list()
        codes = values.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True))
    if is_instance(values, "polars", "Series"):
        values = values.to_arrow()
    if not is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return pd.Series(as_column(name, values))
    import pyarrow as pa

    if pa.types.is_nested(values.type):
        raise InputError(f"{spelled(name)} must hold one value a row; got dtype {values.type}")
    if pa.types.is_dictionary(values.type):
        kind = pa.dictionary(pa.int32(), values.type.value_type, values.type.ordered)
        return values.cast(kind).to_pandas()
    if values.type in (pa.string(), pa.large_string(), pa.date32()):
        values = values.dictionary_encode()
    return values.to_pandas()


class Coder:
    """Gives each distinct value a code in the order met, and -1 to a missing or blank one."""

    def __init__(self, name: str, most: int, advice: str) -> None:
        self.name, self.most, self.advice = name, most, advice
        self._code_of: dict[Any, int] = {}

    @property
    def values(self) -> list[Any]:
        return list(self._code_of)

    def codes(self, column: pd.Series) -> Array:
        try:
            rows, distinct = pd.factorize(column)
        except TypeError:
            raise InputError(f"{spelled(self.name)} must hold one plain value a row") from None
        return np.asarray(self._recoded(distinct)[rows])

    def _recoded(self, distinct: Any) -> Array:
        """The code of each distinct value, and then that of a missing one."""
        self._check_count(len(distinct) - 1)  # one may be blank
        codes = [self._code(value) for value in distinct.tolist()]
        self._check_count(len(self._code_of))
        return np.array([*codes, -1])

    def _code(self, value: Any) -> int:
        if is_missing(value) or (isinstance(value, str) and not value.strip()):
            return -1
        return self._code_of.setdefault(value, len(self._code_of))

    def _check_count(self, count: int) -> None:
        if count > self.most:
            raise InputError(
                f"{spelled(self.name)} must have at most {self.most:,} distinct values; got more. "
                + self.advice
            )


class Classes(NamedTuple):
    """`states` has NEGATIVE or POSITIVE for each code of a label, and then NO_LABEL."""

    states: Array
    positive: str
    negatives: tuple[str, ...]


def label_coder() -> Coder:
    return Coder("y_true", MAX_COLUMNS, "Check that labels and scores are not swapped")


def classes_of(labels: Sequence[Any], pos_label: Any, usual_class: Any) -> Classes:
    """From the distinct labels, which may be of one class, or none.

    `usual_class` names the positive one, if `pos_label` does not and a label spells it.
    """
    if not labels:
        return Classes(np.array([NO_LABEL]), "", ())
    if pos_label is None:
        pos_label = next((label for label in labels if name_of(label) == usual_class), None)
    positive = positive_label("y_true", labels, pos_label, batch=True)
    states = [POSITIVE if label == positive else NEGATIVE for label in labels]
    spelt = next((label for label in labels if label == positive), positive)
    negatives = negative_classes("y_true", labels, positive)
    return Classes(np.array([*states, NO_LABEL]), name_of(spelt), negatives)
