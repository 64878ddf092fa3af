"""Which thresholds the page has figures for, so that it gives away no case.

The counts at two thresholds give away the labels of the cases between them. So the page has counts
only at its marks, which lie several cases apart. And the midpoints of all the gaps between scores
give away the scores, so where cases lie one by one the page leaves out every second gap or more.
"""

import bisect
import math
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from bayesroc._floats import TINY_WEIGHT
from bayesroc._types import Array
from bayesroc.data.scale import Scale
from bayesroc.models.base import Fit

LEAST_CASES = 5  # between two marks: the usual rule for a cell of a published table
_LONGER_DIGITS = range(5, 18)  # a printout has at least 4, and 17 give any float exactly
_WIDEST_SPREAD = 1e300  # of the scores; rounding them must not overflow


class Candidates:
    """The `listed` positions: the `marks`, and the `picks` of each view but the `hidden` ones.

    The `wanted` positions become marks first, in their order, as far as there is room.
    """

    def __init__(self, fit: Fit, picks: Sequence[set[int]], wanted: Collection[int]) -> None:
        scale = self.scale = fit.scale
        self._cases_under = _cases_under(fit)
        # By bin: whether it has one score, which is one case's own.
        self._is_lone = (scale.above[:-1] == scale.below[1:]) & (np.diff(self._cases_under) < 2)
        if scale.fixed or scale.levels:
            self._is_lone[:] = False  # these thresholds were not made from the scores
        marks, all_picks = {0, len(scale.cuts) - 1}, set[int]().union(*picks)
        if fit.chooser.saturated:
            marks |= all_picks  # its choices themselves show the counts at the hull's corners
        others = np.flatnonzero(scale.candidate)
        self.marks = self._with_room(sorted(marks), [*wanted, *others])
        listed = all_picks | set(self.marks)
        if fit.risk_curve is not None and scale.whole_numbers:
            # A reader expects every grade, and the curve holds no counts.
            listed |= set(others) - self._between_lone_cases()
        outermost = 1, len(scale.cuts) - 2  # so that a trivial rule never stands in for another
        self.hidden = self._to_hide(picks, listed, {*self.marks, *wanted, *outermost})
        self.listed = np.array(sorted(listed - self.hidden))

    def _between_lone_cases(self) -> set[int]:
        return set(1 + np.flatnonzero(self._is_lone[:-1] & self._is_lone[1:]))

    def _to_hide(self, picks: Sequence[set[int]], listed: set[int], needed: set[int]) -> set[int]:
        """Each of these lies next to a pick that stays, so at most two lie together."""
        spare = (listed & self._between_lone_cases()) - needed
        for of_view in picks:
            spare -= {pick for pick in of_view if not {pick - 1, pick + 1} <= of_view}
        kept = listed - spare
        for position in sorted(spare):
            if not {position - 1, position + 1} & kept:
                kept.add(position)
        return spare - kept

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

    def nearest_mark(self, position: int) -> int | None:
        """An infinity stands in for no other threshold, so there may be none."""
        if position in self.marks:
            return position
        finite = self.marks[1:-1]
        distances = np.abs(self._cases_under[finite] - self._cases_under[position])
        return int(finite[distances.argmin()]) if len(finite) else None

    def outer_label(self, position: int, side: int) -> str | None:
        """For an interval that ends at one case's score: the next threshold on the page.

        `position` is the interval's last on that `side`. None if the end is no secret.
        """
        scale, beyond = self.scale, position + side
        if np.isinf(scale.cuts[position]) or not self._is_lone[min(position, beyond)]:
            return None
        outer = self.listed[self.index(beyond) if side > 0 else self.index(position) - 1]
        lowest, highest = score_bounds(scale)
        bound = scale.sign * (highest if side > 0 else lowest)
        if np.isinf(scale.cuts[outer]) and math.isfinite(bound):
            return repr(bound + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0
        return label(scale, scale.thresholds[outer])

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


def score_bounds(scale: Scale) -> tuple[float, float]:
    """Round cuts, under the lowest score and over the highest, that give neither away."""
    lowest, highest = float(scale.above[0]), float(scale.below[-1])
    spread = highest - lowest
    if not 1 / _WIDEST_SPREAD < spread < _WIDEST_SPREAD:
        return -math.inf, math.inf
    decimals = -math.floor(math.log10(spread))
    unit = 10.0**-decimals
    low, high = math.floor(lowest / unit) * unit, math.ceil(highest / unit) * unit
    return min(round(low, decimals), lowest), max(round(high, decimals), highest)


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
