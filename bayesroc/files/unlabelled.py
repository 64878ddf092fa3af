"""Reading what a rule needs from a file with no labels, with errors that name its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesroc._types import Array
from bayesroc.data.cases import raised_to
from bayesroc.data.columns import list_values
from bayesroc.data.groups import crossed
from bayesroc.errors import InputError
from bayesroc.files.batch import Batch, Source, Wanted
from bayesroc.files.parsing import NumberReader, read_names, spaced
from bayesroc.files.reading import read_batches


@dataclass(frozen=True, kw_only=True)
class UnlabelledFile:
    """The columns that a rule wants, and the `levels` and `groups` that it knows.

    `costs` are those of a false positive, and of missing a unit of `amount`.
    """

    source: Source
    score: str
    levels: Sequence[str] = ()
    group_columns: Sequence[str] = ()
    groups: Sequence[str] = ()
    eer: str | None = None
    amount: str | None = None
    costs: tuple[float, float] = (1.0, 1.0)
    clip_amounts: bool = False
    detection_limit: float | None = None

    def batches(self) -> Iterator[tuple[Batch, dict[str, Array]]]:
        """Whole rows, and the keywords of `Policy.predict` for them."""
        numeric = _given(None if self.levels else self.score, self.eer, self.amount)
        reader = NumberReader(numeric, self.source.decimal)
        if self.detection_limit is not None:
            reader.limits[self.score] = self.detection_limit
        names = _given(self.score, *self.group_columns, self.eer, self.amount)
        for batch in read_batches(self.source, Wanted(names, whole=True, levels=self.levels)):
            numbers = reader.read(batch)
            if reader.limits:
                numbers[self.score] = raised_to(self.detection_limit, numbers[self.score], ())
            for name in numeric:
                if reader.levels.get(name):
                    raise InputError(f"column {name!r} must hold numbers; got categories")
            yield batch, self._checked(batch, numbers)

    def _checked(self, batch: Batch, numbers: dict[str, Array]) -> dict[str, Array]:
        if self.levels:
            keywords = {"scores": _among(batch, [self.score], self.levels, "levels")}
        else:
            keywords = {"scores": numbers[self.score]}
            _require(batch, self.score, np.isfinite(keywords["scores"]), "a finite score")
        if self.group_columns:
            keywords["groups"] = _among(batch, self.group_columns, self.groups, "groups")
        if self.eer is not None:
            keywords["eer"] = numbers[self.eer]
            _require(batch, self.eer, keywords["eer"] >= 0, "an EER of 0 or more")
        if self.amount is not None:
            amounts = numbers[self.amount].astype(float)
            _require(batch, self.amount, np.isfinite(amounts), "a finite amount")
            if not self.clip_amounts:
                hint = ". To count it as 0, pass --clip-amounts"
                _require(batch, self.amount, amounts >= 0, "an amount of 0 or more", hint)
            false_positive_cost, miss_cost = self.costs
            with np.errstate(all="ignore"):
                eer = false_positive_cost / (miss_cost * amounts)
                keywords["eer"] = np.where(amounts > 0, eer, np.inf)
        return keywords


def _given(*names: str | None) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def _require(batch: Batch, name: str, good: Array, rule: str, hint: str = "") -> None:
    if not good.all():
        got = batch.describe_cell(name, int(good.argmin()))
        raise InputError(f"column {name!r} must have {rule} in every row; got {got}{hint}")


def _among(batch: Batch, columns: Sequence[str], known: Sequence[str], kind: str) -> Array:
    """Each row's name as the rule spells it. One made in Python may have padding."""
    spelling = {spaced(name): name for name in known}
    if len(spelling) < len(known):
        raise InputError(
            f"the policy's {kind} must differ in more than spaces; got {list_values(known)}"
        )
    names = crossed(kind, [read_names(batch, column) for column in columns])
    codes, texts = pd.factorize(names, use_na_sentinel=False)
    good = np.array([text in spelling for text in texts], dtype=bool)[codes]
    rule = f"one of the policy's {kind} {list_values(known)}"
    if len(columns) > 1 and not good.all():
        first = int(good.argmin())
        raise InputError(
            f"columns {list_values(columns)} must have {rule} in every row; got {names[first]!r} "
            f"at {batch.describe_row(first)}"
        )
    _require(batch, columns[0], good, rule)
    return np.asarray(np.array([spelling[text] for text in texts], dtype=object)[codes])
