"""Reading the cases in a user's file, with errors that name its rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesroc._types import Array
from bayesroc.data.cases import NUMBER_COLUMNS, raised_to, screen_rows
from bayesroc.data.columns import MAX_COLUMNS, as_scores, list_values
from bayesroc.data.events import in_days
from bayesroc.data.groups import crossed
from bayesroc.errors import InputError, errors_for
from bayesroc.files.batch import Batch, Source, Wanted
from bayesroc.files.filled import SOURCE_ROW, Filled
from bayesroc.files.parsing import (
    MISSING,
    NumberReader,
    as_texts,
    class_named,
    event_key,
    label_key,
    positive_key,
    read_names,
)
from bayesroc.files.reading import has_column, read_batches

NO_LABEL = -2
_LARGEST_ROUND = 2**21  # bytes


@dataclass(frozen=True)
class Rows:
    """Checked rows. Classes are coded 0, 1, ... in the order met; missing labels are NaN.

    If cases need no label, a blank one is `NO_LABEL`. `free` then has the numbers of the rows that
    could be sent to be labelled, and 0 for the others.
    """

    labels: Array
    scores: dict[str, Array]
    extras: dict[str, Array]
    complete: Array
    counted: Array
    free: Array
    numbers: Array  # of the rows in their file


@dataclass
class CaseFile:
    """The columns that a command wants from a file.

    `extras` maps arguments of `fit` to columns, but for the `groups`, of which several are crossed.
    `classes` names the classes, if there are many. With `unlabelled`, rows need no label, and
    `others` is a file of more. `filled` are copies of rows of the `origin`, with their labels.
    """

    source: Source
    label: str
    scores: Sequence[str]
    extras: Mapping[str, str] = field(default_factory=dict)
    nan_policy: str = "raise"
    classes: Sequence[str] | None = None
    pos_label: str | None = None
    clip_amounts: bool = False
    unlabelled: bool = False
    others: Source | None = None
    filled: Sequence[Source] = ()
    label_needed: bool = True
    detection_limit: float | None = None
    groups: Sequence[str] = ()
    noisy: str | None = None  # a column of labels that may be wrong, which `extras` get as text
    # The labels met so far: each one's key, and its first spelling. And each score's levels.
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict, init=False)
    labels: dict[str, str] = field(default_factory=dict, init=False)
    durations: bool = field(default=False, init=False)  # whether the times were, and are now days

    @property
    def origin(self) -> Source:
        """The file that rows to label are copied from."""
        return self.others or self.source

    def batches(self) -> Iterator[Rows]:
        """Read each file once, a batch at a time."""
        if self.label is None:  # there are times or noisy labels in its place
            if self.filled:
                raise InputError("--filled needs --label, the column that was filled in; got none")
            yield from self._file_batches(self.source, False, None)
            return
        if not self.others:
            self._check_is_no_copy()
        copies, score = list(self.filled), self.scores[0]
        if self.others and self.is_copy():
            copies.append(self.source)
        elif self.others:
            yield from self._file_batches(self.source, True, None)
        filled = Filled(copies, self.label, score, self._read_labels) if self.unlabelled else None
        with errors_for(self.others.path) if self.others else nullcontext():
            needed = self.label_needed and not self.others
            labelled = needed or has_column(self.origin, self.label, score)
            yield from self._file_batches(self.origin, labelled, filled)
        if filled and not self.origin.where:
            filled.check_all_found()

    def is_copy(self) -> bool:
        """Whether its rows were copied out to be labelled."""
        saved = Path(self.source.path).is_file()  # a pipe can't be looked into first
        return saved and has_column(self.source, SOURCE_ROW, self.scores[0])

    def _check_is_no_copy(self) -> None:
        # A round of labels is small. Other files need not be looked into, nor be sound throughout.
        path, is_copy = Path(self.source.path), False
        with suppress(InputError):
            is_copy = path.is_file() and path.stat().st_size < _LARGEST_ROUND and self.is_copy()
        if is_copy:
            raise InputError(
                f"FILE must hold all the cases; got rows that to-label chose, as their column "
                f"{SOURCE_ROW!r} shows. Alone they would bias every rate. Read the file that they "
                "came from, and give this one as --filled; or if they are a random sample, rename "
                "that column"
            )

    def _file_batches(
        self, source: Source, labelled: bool, filled: Filled | None
    ) -> Iterator[Rows]:
        value_columns = dict.fromkeys([*self.scores, *self.extras.values(), *self.groups])
        if self.noisy:
            value_columns[self.noisy] = None
        wanted = Wanted(list(value_columns), self.label if labelled else None)
        numeric = [column for name, column in self.extras.items() if name in NUMBER_COLUMNS]
        reader, rows = NumberReader([*self.scores, *numeric], source.decimal), None
        reader.levels = self.levels
        if self.detection_limit is not None:
            reader.limits = dict.fromkeys(self.scores, self.detection_limit)
        for batch in read_batches(source, wanted):
            labels = self._read_labels(batch) if labelled else np.full(len(batch.rows), np.nan)
            batch = self._with_days(batch)
            numbers, free = reader.read(batch), np.zeros(len(labels), dtype=bool)
            if filled:
                copied_out = filled.put_back(batch.rows, labels, numbers[self.scores[0]])
                free = ~copied_out & np.isnan(labels)
            if self.unlabelled:
                labels = np.nan_to_num(labels, nan=NO_LABEL)
            rows = self._checked(batch, labels, numbers, free)
            yield rows
        if rows is None:
            raise InputError(f"FILE must have rows under its header; got none in {source.name}")

    def _with_days(self, batch: Batch) -> Batch:
        """If the times are durations, as Parquet and Excel can store them."""
        name = self.extras.get("time")
        if name is None:
            return batch
        column = batch.columns[name]
        if isinstance(column, np.ndarray):
            times = pd.Series(column).infer_objects()
        else:
            times = column.to_pandas()
        if times.dtype.kind != "m":
            return batch
        self.durations = True
        days = in_days("time", times)
        return replace(batch, columns={**batch.columns, name: pa.array(days)})

    @property
    def positive_code(self) -> int:
        """The positive class's code, once every batch is read; -1 if no row has it."""
        key = positive_key(self.labels, self.pos_label)
        return list(self.labels).index(key) if key in self.labels else -1

    @property
    def positive_class(self) -> str:
        """Its label as the file spells it."""
        key = positive_key(self.labels, self.pos_label)
        return self.labels.get(key, key)

    def gather(self, batches: Iterable[Rows]) -> tuple[Array, Any, Any]:
        """Join the batches into labels, scores by column, and keywords of `fit`."""
        parts = list(batches)
        labels = np.concatenate([part.labels for part in parts])
        scores = {
            name: np.concatenate([part.scores[name] for part in parts]) for name in self.scores
        }
        extras = {
            name: np.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras
        }
        for name in filter(self.levels.get, self.scores):
            codes = np.nan_to_num(scores[name], nan=-1).astype(int)
            scores[name] = pd.Categorical.from_codes(codes, self.levels[name], ordered=True)
        return labels, scores, extras

    def _checked(self, batch: Batch, labels: Array, numbers: dict[str, Array], free: Array) -> Rows:
        scores = {
            name: raised_to(self.detection_limit, numbers[name], self.levels.get(name, ()))
            for name in self.scores
        }
        extras = {}
        columns = {"label": self.label, **{f"score {name}": name for name in scores}, **self.extras}
        missing = {} if "time" in self.extras else {"label": pd.isna(labels)}
        missing |= {f"score {name}": ~np.isfinite(score) for name, score in scores.items()}
        for name, column in self.extras.items():
            if name in NUMBER_COLUMNS:
                if self.levels.get(column):
                    raise InputError(f"column {column!r} must hold numbers; got categories")
                extras[name], missing[name] = numbers[column], ~np.isfinite(numbers[column])
                if name == "amount" and self.clip_amounts:
                    extras[name] = np.where(missing[name], np.nan, extras[name].clip(0))
                continue
            extras[name] = read_names(batch, column, event_key if name == "event" else str)
            missing[name] = pd.isna(extras[name])
        if self.noisy:
            columns["y_noisy"], extras["y_noisy"] = self.noisy, self._read_noisy(batch, self.noisy)
            missing["y_noisy"] = pd.isna(extras["y_noisy"])
        if self.groups:
            parts = {column: read_names(batch, column) for column in self.groups}
            columns |= {f"group {column}": column for column in parts}
            missing |= {f"group {column}": pd.isna(part) for column, part in parts.items()}
            extras["groups"] = crossed("groups", list(parts.values()))
        rules, complete, counted = screen_rows(missing, extras, self.nan_policy)
        for rule in rules:
            if rule.broken.any():
                column = columns[rule.name]
                first, more = int(rule.broken.argmax()), np.count_nonzero(rule.broken) - 1
                others = f", and {more:,} more up to {batch.describe_row(-1)}" if more else ""
                if rule.name == "label" and self.classes is None and len(self.scores) == 1:
                    rule = rule._replace(hint=f"{rule.hint}, or --unlabelled to count their scores")
                raise rule.error(f"column {column!r}", batch.describe_cell(column, first) + others)
        return Rows(
            labels,
            scores,
            extras,
            complete,
            counted,
            batch.rows * (free & counted) if self.unlabelled else free,
            batch.rows,
        )

    def _read_noisy(self, batch: Batch, name: str) -> Array:
        """As text, since only the whole column shows whether it has classes or grades."""
        column = batch.columns[name]
        if getattr(getattr(column, "type", None), "ordered", False):
            self.levels[name] = as_scores(f"column {name!r}", column)[1]
        return read_names(batch, name, lambda text: None if label_key(text) in MISSING else text)

    def _read_labels(self, batch: Batch) -> Array:
        codes, texts = as_texts(self.label, batch.columns[self.label])
        if self.classes is not None:
            return np.array([class_named(text, self.classes) for text in texts], object)[codes]
        coded = np.full(len(texts), np.nan, dtype=np.float32)
        most = 2 if self.pos_label is None else MAX_COLUMNS
        for index, text in enumerate(texts):
            if (key := label_key(text)) in MISSING:
                continue
            if key not in self.labels and len(self.labels) == most:
                raise InputError(
                    f"column {self.label!r} must hold two classes; got {text!r} at "
                    f"{batch.describe_row(int(np.argmax(codes == index)))}, after "
                    f"{list_values([*self.labels.values()])}. Check that labels and scores are "
                    "not swapped. For more classes, pass --pos-label or use bayesroc classes"
                )
            self.labels.setdefault(key, text)
            coded[index] = list(self.labels).index(key)
        return np.asarray(coded[codes])
