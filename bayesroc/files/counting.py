"""Counting a file, in memory if it is small and a batch at a time if it is not."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesroc._types import Array
from bayesroc.data.cases import (
    UNLABELLED,
    Cases,
    are_whole,
    check_largest_amount,
    check_rows_left,
    read_cases,
)
from bayesroc.data.counts import Counts, tabulate
from bayesroc.data.events import as_horizon, read_events
from bayesroc.data.follow_up import count_follow_up
from bayesroc.data.groups import MAX_GROUPS, column_names, group_names
from bayesroc.data.labels import against_the_rest, negative_classes
from bayesroc.data.noisy import as_accuracy, count_noisy, read_judged
from bayesroc.errors import InputError
from bayesroc.files.batch import progress
from bayesroc.files.cases import NO_LABEL, CaseFile, Rows
from bayesroc.files.parsing import event_key, label_key, readings, tidied
from bayesroc.options import check_combination

MAX_ROWS_IN_MEMORY = 2_000_000
_NEED_ROWS = {"clusters", "design_weight"}


def count_file(file: CaseFile, higher_is_positive: bool, asked: Sequence[float] = ()) -> Counts:
    """Count the file's one score column. If it fits in memory, no bin holds a threshold `asked`."""
    counts = _count(file, higher_is_positive, asked)
    positive = file.positive_class
    negatives = negative_classes(f"column {file.label!r}", [*file.labels.values()], positive)
    return replace(
        _described(counts, file),
        positive_class=positive,
        negative_classes=negatives,
        findings=(*counts.findings, *against_the_rest(negatives, positive)),
    )


def count_timed_file(
    file: CaseFile,
    higher_is_positive: bool,
    asked: Sequence[float],
    horizon: Any,
    cause: str | None,
    censored: Sequence[str],
) -> Counts:
    """As `count_file`, if the file has times and events in place of labels."""
    batches = list(file.batches())
    _, scores, extras = file.gather(batches)
    given = {"y_score": (scores[file.scores[0]], higher_is_positive)}
    (cases,) = read_cases(
        UNLABELLED, given, pos_label=None, nan_policy=file.nan_policy, batch=False, **extras
    )
    rows = np.concatenate([batch.numbers[batch.counted] for batch in batches])
    # Typed values are read as the cells are.
    if cause:
        cause = event_key(cause) or cause
    censored_keys = [event_key(text) or text for text in censored] or None
    events = read_events(cases, rows, cause, censored_keys)
    horizon, splits = as_horizon(horizon, file.durations), _splits(asked, higher_is_positive)
    return _described(count_follow_up(cases, horizon, events, None, splits, file.durations), file)


def count_noisy_file(
    file: CaseFile,
    higher_is_positive: bool,
    asked: Sequence[float],
    sensitivity: Any,
    specificity: Any,
) -> Counts:
    """As `count_file`, if every row has a noisy label. The columns are held in memory."""
    accuracy = as_accuracy(sensitivity, specificity)
    labels, scores, extras = file.gather(file.batches())
    noisy = noisy_column(file, extras.pop("y_noisy"))
    names = np.array([*file.labels.values(), None], dtype=object)
    cases, is_checked = read_judged(
        noisy,
        scores[file.scores[0]],
        names[np.where(labels >= 0, labels, -1).astype(int)],
        pos_label=file.positive_class,
        higher_is_positive=higher_is_positive,
        nan_policy=file.nan_policy,
        **extras,
    )
    splits = _splits(asked, higher_is_positive)
    return _described(count_noisy(cases, is_checked, accuracy, None, splits), file)


def noisy_column(file: CaseFile, texts: Array) -> Any:
    """Grades; or classes, spelled as the true ones are. With no true ones, they set the classes."""
    codes, distinct = pd.factorize(texts)
    keys = [*map(label_key, distinct)]
    levels = file.levels.get(str(file.noisy), ())
    if len(levels) > 2:
        return pd.Categorical(texts, levels, ordered=True)
    if len(set(keys)) > 2 and len(file.labels) <= 2:
        for mark in file.source.decimal or ".,":
            grades = readings(tidied(pa.array(distinct)), mark).cast(pa.float64())
            if not grades.null_count:
                return np.r_[grades, np.nan][codes]
    if not file.labels:
        file.labels.update(zip(keys, distinct, strict=True))
    spellings = [file.labels.get(key, text) for key, text in zip(keys, distinct, strict=True)]
    return np.array([*spellings, None], dtype=object)[codes]


def _described(counts: Counts, file: CaseFile) -> Counts:
    return replace(
        counts,
        score_name=file.scores[0],
        group_name=column_names(file.groups),
        levels=file.levels.get(file.scores[0], ()),
        detection_limit=file.detection_limit,
    )


def _splits(asked: Sequence[float], higher_is_positive: bool) -> list[float]:
    finite = filter(np.isfinite, asked)
    return [threshold if higher_is_positive else -threshold for threshold in finite]


def _count(file: CaseFile, higher_is_positive: bool, asked: Sequence[float]) -> Counts:
    batches, head, n_rows = file.batches(), [], 0
    for batch in batches:
        head.append(batch)
        n_rows += len(batch.labels)
        if n_rows > MAX_ROWS_IN_MEMORY and not _NEED_ROWS & file.extras.keys():
            try:
                with tempfile.TemporaryFile() as scratch:
                    spool = _Spool(scratch, higher_is_positive)
                    spool.write(chain(head, batches))
                    _check_some_labels(file)
                    return spool.count(file.positive_code)
            except OSError as error:
                raise InputError(
                    f"TMPDIR must have room for the file's columns; got {tempfile.gettempdir()!r}: "
                    f"{error}"
                ) from error
    labels, scores, extras = file.gather(head)
    head.clear()
    score, blank = scores[file.scores[0]], labels == NO_LABEL
    rules: dict[str, Any] = {"pos_label": None, "nan_policy": file.nan_policy, "batch": False}

    def read(rows: Array | slice, y_true: Any) -> Cases:
        columns = {name: column[rows] for name, column in extras.items()}
        given = {"y_score": (score[rows], higher_is_positive)}
        return read_cases(y_true, given, **rules, **columns)[0]

    _check_some_labels(file)
    positive = np.where(np.isnan(labels), labels, labels == file.positive_code)
    splits = _splits(asked, higher_is_positive)
    if blank.any():
        cases = read(~blank, positive[~blank])
        return tabulate(cases, splits=splits, pool=read(blank, UNLABELLED))
    return tabulate(read(slice(None), positive), splits=splits)


def _check_some_labels(file: CaseFile) -> None:
    if file.unlabelled and not file.labels:
        raise InputError(f"column {file.label!r} must have some labels; got none. See to-label")


class _Spool:
    """The checked columns on disk: counting takes a few passes, and parsing only one."""

    def __init__(self, scratch: IO[bytes], higher_is_positive: bool) -> None:
        self.scratch, self.higher_is_positive = scratch, higher_is_positive
        self.read = self.rows = self.omitted = 0
        self.groups: set[str] = set()
        self.largest_amounts: dict[int, float] = {}
        self.float32 = True
        self.by_design = self.unlabelled = False

    def write(self, batches: Iterable[Rows]) -> None:
        tables = map(self._table, batches)
        first = next(tables)
        with pa.ipc.new_stream(self.scratch, first.schema) as writer:
            for table in chain([first], tables):
                writer.write(table)

    def _table(self, batch: Rows) -> Any:
        (score,) = batch.scores.values()
        kept = batch.counted
        self.read += len(kept)
        self.rows += int(kept.sum())
        self.omitted += int(np.count_nonzero(~batch.complete))
        self.float32 &= score.dtype == np.float32
        oriented = score[kept].astype(float) * (1 if self.higher_is_positive else -1) + 0.0
        columns = {"y": batch.labels[kept].astype(np.int16), "s": oriented}
        for short, name in (("w", "sample_weight"), ("a", "amount")):
            if name in batch.extras:
                columns[short] = batch.extras[name][kept].astype(float)
        self.by_design |= "w" in columns and not are_whole(columns["w"])
        self.unlabelled |= bool((columns["y"] == NO_LABEL).any())
        if "a" in columns:
            for code, top in pd.Series(columns["a"]).groupby(columns["y"]).max().items():
                self.largest_amounts[code] = max(top, self.largest_amounts.get(code, 0))
        if "groups" in batch.extras:
            groups = pa.array(batch.extras["groups"][kept], pa.string())
            self.groups.update(groups.unique().to_pylist())
            if len(self.groups) > MAX_GROUPS:
                group_names(list(self.groups))
            columns["g"] = groups
        return pa.record_batch(columns)

    def count(self, positive: int) -> Counts:
        import narwhals as nw

        from bayesroc.data.lazy_binning import UNLABELLED_CODE, count_parts

        check_rows_left(["FILE"], self.read, self.rows)
        if positive in self.largest_amounts:
            check_largest_amount(self.largest_amounts[positive])
        if self.by_design and self.unlabelled:
            check_combination("design_weight", "unlabelled")
        passes = count(1)

        def parts() -> Iterator[Any]:
            self.scratch.seek(0)
            with progress(f"Counting, pass {next(passes)}", self.rows, " rows") as bar:
                for batch in pa.ipc.open_stream(self.scratch):
                    codes = batch["y"].to_numpy()
                    y = (codes == positive) + (codes == NO_LABEL) * np.int8(UNLABELLED_CODE)
                    yield nw.from_native(pa.table(batch).set_column(0, "y", [y])).lazy()
                    bar.update(len(batch))

        return count_parts(
            parts,
            rows=self.rows,
            groups=len(self.groups),
            amounts=bool(self.largest_amounts),
            cuts=None,
            higher_is_positive=self.higher_is_positive,
            float32=self.float32,
            omitted=self.omitted,
            by_design=self.by_design,
        )
