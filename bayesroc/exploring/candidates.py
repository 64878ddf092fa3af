"""Which thresholds the page has figures for.

The counts at two thresholds give away the labels of the cases between them. So the page has counts
only at its marks, which lie several cases apart.
"""

import bisect
import math
from collections.abc import Iterable
from itertools import chain

import numpy as np

from bayesroc._floats import TINY_WEIGHT
from bayesroc._types import Array
from bayesroc.data.scale import Scale
from bayesroc.models.base import Fit

LEAST_CASES = 5  # between two marks: the usual rule for a cell of a published table
_LONGER_DIGITS = range(5, 18)  # a printout has at least 4, and 17 give any float exactly


class Candidates:
    """The `listed` positions: the `marks`, and every one that some costs would pick.

    The `wanted` positions become marks first, in their order, as far as there is room.
    """

    def __init__(self, fit: Fit, picks: Iterable[int], wanted: Iterable[int]) -> None:
        self.scale, picks = fit.scale, set(picks)
        self._cases_under = _cases_under(fit)
        marks = {0, len(self.scale.cuts) - 1}
        if fit.chooser.saturated:
            marks |= picks  # its choices themselves show the counts at the hull's corners
        others = np.flatnonzero(self.scale.candidate)
        self.marks = self._with_room(sorted(marks), [*wanted, *others])
        if fit.risk_curve is not None and self.scale.whole_numbers:
            picks |= set(others)  # a reader expects every grade, and the curve holds no counts
        self.listed = np.union1d(self.marks, sorted(picks))

    def _with_room(self, marks: list[int], positions: list[int]) -> Array:
        for position in positions:
            after = bisect.bisect_left(marks, position)
            if marks[after] != position:
                around = self._cases_under[[marks[after - 1], position, marks[after]]]
                if np.diff(around).min() >= LEAST_CASES:
                    marks.insert(after, position)
        return np.array(marks)

    def index(self, position: int) -> int:
        """Among the `listed`: its own, or else that of the next stricter one."""
        return int(np.searchsorted(self.listed, position))

    def stand_in(self, position: int) -> int | None:
        """Among the `marks`, the nearest. An infinity stands in for no other threshold."""
        if position in self.marks:
            return int(np.searchsorted(self.marks, position))
        distances = np.abs(self._cases_under[self.marks[1:-1]] - self._cases_under[position])
        return 1 + int(distances.argmin()) if len(distances) else None

    def end_label(self, end: float, printed: str) -> str:
        """An interval's end as it is `printed`; with more digits if those would pass a mark."""
        scale = self.scale
        if scale.levels or scale.unnamed or math.isinf(end):
            return label(scale, end)
        cuts = scale.cuts[self.marks]
        for text in chain([printed], (f"{end:.{digits}g}" for digits in _LONGER_DIGITS)):
            shown, exact = cuts.searchsorted([scale.sign * float(text), scale.sign * end])
            if shown == exact:
                break
        return text

    def tied_score(self, position: int, following: int) -> float | None:
        """The one score between two listed positions, if it is no secret.

        With it, any threshold between the two can be placed exactly.
        """
        scale, score = self.scale, self.scale.above[position]
        if following != position + 1 or score != scale.below[following]:
            return None
        cases = self._cases_under[following] - self._cases_under[position]
        if not (cases >= LEAST_CASES or scale.levels or score == scale.cuts[position]):
            return None
        # A reader would type 0.7, which as a float32 is a little less.
        return float(scale.sign * float(str(np.float32(score)) if scale.float32 else score))


def _cases_under(fit: Fit) -> Array:
    """By position, the labelled cases that it leaves unflagged."""
    counts = fit.evidence or fit.counts
    if counts is None:
        return _implied_cases(fit.curves.tpr.flagged) + _implied_cases(fit.curves.fpr.flagged)
    # A new period's curves come from an older fit, and it may have no labels at all.
    cases = counts.table.sum(axis=(0, 1)) if fit.new_period else counts.known.observed.sum(axis=0)
    return np.asarray(np.r_[0, cases.cumsum()])


def _implied_cases(rates: Array) -> Array:
    """The unflagged cases of a class whose size would give these draws their spread."""
    means = rates.mean(axis=0)
    size = (means * (1 - means)).sum() / max(rates.var(axis=0).sum(), TINY_WEIGHT)
    return np.asarray(size * (1 - means))


def label(scale: Scale, threshold: float) -> str:
    """A threshold as the page shows it, and as a reader may type it."""
    if math.isinf(threshold):
        return "flag nobody" if scale.sign * threshold > 0 else "flag everybody"
    if scale.unnamed:
        return "the test is positive"
    level = scale.sign * math.ceil(scale.sign * threshold)
    return scale.levels[int(level)] if 0 <= level < len(scale.levels) else scale.text(threshold)
