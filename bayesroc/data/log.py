"""A log of scored cases, as sorted scores by period, group and label."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.cases import check_rows_left, screen_rows
from bayesroc.data.coding import (
    Classes,
    Coder,
    as_series,
    check_row_count,
    classes_of,
    label_coder,
)
from bayesroc.data.columns import (
    as_column,
    as_scores,
    check_indexes,
    level_positions,
    list_values,
)
from bayesroc.data.groups import MAX_GROUPS, as_groups
from bayesroc.data.periods import PeriodCoder, Periods
from bayesroc.errors import InputError
from bayesroc.spelling import spelled

_BATCH_ROWS = 2**19  # few enough to stay near the processor's cache
_N_STATES = 3  # negative, positive and unlabelled

# Each group's sorted scores of negatives, of positives and of cases with no label. Without groups
# there is one, named None.
PeriodScores = dict[str | None, list[Array]]


@dataclass(frozen=True, eq=False)
class Log:
    """Complete rows. Scores are oriented: higher is more positive."""

    periods: Periods
    scores: list[PeriodScores]
    classes: Classes
    omitted: int


class LogBuilder:
    """Takes rows in any order, a batch at a time. Of each it keeps only the score."""

    def __init__(
        self, higher_is_positive: bool, levels: Sequence[str], every: str | None, nan_policy: str
    ) -> None:
        self.sign = 1.0 if higher_is_positive else -1.0
        self.levels, self.nan_policy = levels, nan_policy
        self.period_coder, self.label_coder = PeriodCoder(every), label_coder()
        self.group_coder = Coder("groups", MAX_GROUPS, "Join the smallest ones")
        self._pieces: dict[tuple[int, ...], list[Array]] = defaultdict(list)
        self._n_rows = self._n_omitted = 0

    def add_columns(
        self, period: Any, y_true: Any, y_score: Any, groups: Mapping[Any, Any]
    ) -> None:
        """Whole columns, in any container. `groups` are as from `group_columns`, or empty."""
        given = {"period": period, "y_true": y_true, "y_score": y_score}
        given |= {f"groups[{key!r}]": column for key, column in groups.items()}
        check_indexes(given)
        columns = {
            name: _sliceable(name, values)
            for name, values in given.items()
            if name != "y_true" or values is not None
        }
        n_rows = len(columns["period"])
        check_row_count(n_rows)
        for name, column in columns.items():
            if len(column) != n_rows:
                raise InputError(
                    f"period and {name} must have the same length; got {n_rows:,} and "
                    f"{len(column):,}"
                )
        for start in range(0, n_rows, _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            batch = {
                name: getattr(column, "iloc", column)[rows] for name, column in columns.items()
            }
            periods, labels = batch.pop("period"), batch.pop("y_true", None)
            scores = self._scores(batch.pop("y_score"))
            self.add(periods, labels, scores, as_groups("groups", batch) if batch else None)

    def _scores(self, values: Any) -> Array:
        if self.levels:
            return level_positions("y_score", values, self.levels)
        scores, levels = as_scores("y_score", values)
        check_same_levels(levels, self.levels)
        return scores

    def add(
        self,
        period: Any,
        labels: Any,
        scores: Array,
        groups: Array | None,
        describe: Callable[[int], str] | None = None,
    ) -> None:
        """One batch. `labels` and `groups` may be None. A file can `describe` a row's place."""
        first_row, self._n_rows = self._n_rows, self._n_rows + len(scores)
        check_row_count(self._n_rows)
        absent = np.full(len(scores), -1)
        codes = [
            self.period_coder.codes(as_series("period", period)),
            absent if groups is None else self.group_coder.codes(pd.Series(groups)),
            absent if labels is None else self.label_coder.codes(as_series("y_true", labels)),
        ]
        missing = {"period": codes[0] < 0, "y_score": ~np.isfinite(scores)}
        if groups is not None:
            missing["groups"] = codes[1] < 0
        rules, complete, _ = screen_rows(missing, {}, self.nan_policy)
        for rule in rules:
            if rule.broken.any():
                row = int(rule.broken.argmax())
                place = describe(row) if describe else f"row {first_row + row:,} (counting from 0)"
                raise rule.error(rule.name, f"one at {place}")
        if not complete.all():
            self._n_omitted += int(np.count_nonzero(~complete))
            codes, scores = [column[complete] for column in codes], scores[complete]
        if len(scores):
            self._sort_in(codes, self.sign * scores.astype(float, copy=False))

    def _sort_in(self, codes: Sequence[Array], scores: Array) -> None:
        sizes = [int(column.max()) + 2 for column in codes]  # each runs from -1
        period, group, label = codes
        key = (period * sizes[1] + group + 1) * sizes[2] + label + 1
        key = key.astype(np.min_scalar_type(np.prod(sizes)))  # small integers sort in linear time
        order = key.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(key[order])) + 1
        pieces = np.split(scores[order], starts)
        for row, piece in zip(order[np.r_[0, starts]], pieces, strict=True):
            self._pieces[period[row], group[row], label[row]].append(piece.copy())

    def finish(self, pos_label: Any, usual_class: Any = None) -> Log:
        """The arguments are as for `classes_of`."""
        check_rows_left(["y_score"], self._n_rows, self._n_rows - self._n_omitted)
        periods = self.period_coder.periods()
        classes = classes_of(self.label_coder.values, pos_label, usual_class)
        group_names = [*map(name_of, self.group_coder.values), None]
        pieces: list[dict[str | None, list[list[Array]]]] = [
            defaultdict(lambda: [[] for _ in range(_N_STATES)]) for _ in periods.names
        ]
        while self._pieces:
            (period, group, label), parts = self._pieces.popitem()
            pieces[periods.places[period]][group_names[group]][classes.states[label]] += parts
        scores = [
            {group: list(map(_sorted, by_group.pop(group))) for group in sorted(by_group, key=str)}
            for by_group in pieces
        ]
        return Log(periods, scores, classes, self._n_omitted)


def check_same_levels(levels: Sequence[str], of_policy: Sequence[str]) -> None:
    if tuple(levels) != tuple(of_policy):
        raise InputError(
            f"the policy must be for this kind of score, but {spelled('y_score')} has the levels "
            f"{list_values(levels)}, and the policy {list_values(of_policy)}"
        )


def _sliceable(name: str, values: Any) -> Any:
    is_column = hasattr(values, "dtype") or hasattr(values, "type")
    return values if is_column and getattr(values, "ndim", 1) == 1 else as_column(name, values)


def _sorted(pieces: list[Array]) -> Array:
    scores = np.concatenate([np.zeros(0), *pieces])
    scores.sort()
    return scores
