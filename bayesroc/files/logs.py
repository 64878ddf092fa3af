"""Reading a log, or two models' scores, from a file in which any label may be blank."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesroc._types import Array
from bayesroc.data.columns import level_positions
from bayesroc.data.log import Log, LogBuilder, check_same_levels
from bayesroc.files.batch import Batch, Wanted
from bayesroc.files.cases import NO_LABEL, CaseFile, Rows
from bayesroc.files.parsing import NumberReader, label_key, read_names
from bayesroc.files.reading import read_batches


class SparselyLabelledFile(CaseFile):
    """A blank label is no fault, and nor is a `label` of None."""

    def batches(self) -> Iterator[Rows]:
        self.unlabelled = True
        return self._file_batches(self.source, self.label is not None, None)

    def named_labels(self, codes: Array) -> pd.Categorical:
        """As the file first spelt them."""
        known = np.where(codes == NO_LABEL, -1, codes).astype(int)
        return pd.Categorical.from_codes(known, list(self.labels.values()))

    def positive_name(self, usual: Any = None) -> str | None:
        """`usual` stands in for `pos_label`, if that is None and a label spells it."""
        if self.pos_label is None and isinstance(usual, str) and label_key(usual) in self.labels:
            return self.labels[label_key(usual)]
        return self.positive_class if self.labels else None

    def read_log(self, period: str, builder: LogBuilder, usual_class: Any) -> tuple[Log, list[str]]:
        """The log, and the names of all the file's columns."""
        (score,) = self.scores
        wanted = Wanted(list(dict.fromkeys([score, period, *self.groups])), self.label)
        reader = NumberReader([] if builder.levels else [score], self.source.decimal)
        if self.detection_limit is not None:
            reader.limits[score] = self.detection_limit
        columns: list[str] = []
        for batch in read_batches(self.source, replace(wanted, levels=builder.levels)):
            columns = batch.schema.names
            if builder.levels:
                names = read_names(batch, score)
                numbers = {score: level_positions(f"column {score!r}", names, builder.levels)}
            else:
                numbers = reader.read(batch)
                check_same_levels(reader.levels.get(score, ()), ())
            self._add(batch, numbers, period, builder)
        log = builder.finish(self.positive_name(usual_class))
        return replace(log, periods=log.periods._replace(names=_typed(log.periods.names))), columns

    def _add(
        self, batch: Batch, numbers: dict[str, Array], period: str, builder: LogBuilder
    ) -> None:
        blank = np.full(len(batch.rows), np.nan)
        codes = np.nan_to_num(
            blank if self.label is None else self._read_labels(batch), nan=NO_LABEL
        )
        rows = self._checked(batch, codes, numbers, np.zeros(len(codes), dtype=bool))
        scores, groups = rows.scores[self.scores[0]], rows.extras.get("groups")
        builder.add(
            batch.columns[period], self.named_labels(codes), scores, groups, batch.describe_row
        )


def _typed(periods: list[Any]) -> list[Any]:
    """Whole numbers are the same periods whether or not the file's format has types."""
    are_whole = all(isinstance(name, str) and label_key(name).isdecimal() for name in periods)
    return [int(label_key(name)) for name in periods] if are_whole else periods
