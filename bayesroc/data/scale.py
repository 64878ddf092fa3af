"""The candidate thresholds, and where any other threshold falls among them."""

from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_UP, Context
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bayesroc import _checks
from bayesroc._floats import TINY
from bayesroc._names import name_of
from bayesroc._types import Array

_TABLE_THRESHOLD = 0.5  # the default of `Counts.from_confusion`
# How far across its gap a threshold near the loose or the strict edge is tried, nearest first.
_NEAR_LOOSE_EDGE, _NEAR_STRICT_EDGE = (0.001, 0.03), (0.999, 0.97)
_SHOWN_DIGITS = range(4, 17)  # tried in turn; past these, repr is exact
_FLOAT32_DIGITS, _FLOAT64_DIGITS = 6, 13  # of a midpoint, which the sum's rounding leaves alone
_MAX_DECIMALS = 22  # 1e22 is the largest power of ten that a float holds exactly
_GAP_PARTS = 20  # shortening may move a midpoint by one such part of its gap
_BLUR = 1e-14  # relative: more than rounding to 15 digits moves a number


class Place(NamedTuple):
    """Where a threshold falls.

    `beyond` marks a finite threshold outside the observed scores, which shares `position` with
    an infinity. `moved` marks one inside a bin, for which that bin's nearer edge stands in.
    """

    position: int
    beyond: bool = False
    moved: bool = False


@dataclass(frozen=True, eq=False)
class Scale:
    """Thresholds from "everybody" to "nobody", each in a gap between observed scores.

    Arrays are oriented: scores are negated if lower ones are more positive, so that every layer
    flags ``score >= cut``. Any threshold in ``(below, above]`` flags the same test cases as the
    cut. `fixed` says that the user named the cuts, so that answers must be among them.
    `float32` says that the scores had that type, in which 0.7 is a little under 0.7.
    `levels` names the scores 0, 1, ... if they stand for ordered categories.
    """

    cuts: Array
    below: Array
    above: Array
    higher_is_positive: bool
    fixed: bool
    float32: bool = False
    levels: tuple[str, ...] = ()
    detection_limit: float | None = None

    @property
    def sign(self) -> float:
        return 1.0 if self.higher_is_positive else -1.0

    @property
    def thresholds(self) -> Array:
        """The cuts in the user's units."""
        return self.sign * self.cuts + 0.0  # adding zero turns -0.0 into 0.0

    @cached_property
    def candidate(self) -> Array:
        """False for finite cuts beyond the observed scores, which only the prior could favour."""
        inside: Array = np.isfinite(self.below) & np.isfinite(self.above)
        inside[[0, -1]] = True
        return inside

    @property
    def from_table(self) -> bool:
        """Whether only a confusion matrix is known, and so a single point of the ROC curve."""
        largest = np.finfo(float).max
        return bool(self.above[0] == -largest and self.below[-1] == largest)

    @property
    def unnamed(self) -> bool:
        """Whether the one threshold is a mere stand-in for the test's own."""
        return self.from_table and self.cuts[1] == _TABLE_THRESHOLD

    def read(self, name: str, value: Any) -> float:
        """Check a user's threshold."""
        threshold = as_threshold(name, value, self.levels)
        check_detectable(name, threshold, self.detection_limit, self.higher_is_positive)
        return threshold

    def locate(self, threshold: float) -> Place:
        """Find a threshold, given in the user's units."""
        cut = self.sign * threshold
        after = int(np.searchsorted(self.cuts, cut))
        if self.cuts[after] == cut:
            return Place(after)
        compared = float(as_float32(cut)) if self.float32 else cut
        for position in (after, after - 1):
            if self.below[position] < compared <= self.above[position]:
                return Place(position, beyond=position in (0, len(self.cuts) - 1))
        # An infinity never stands in for a threshold that flags some cases but not all.
        edges = self.cuts[after - 1 : after + 1]
        return Place(after - 1 + int(np.abs(edges - cut).argmin()), moved=True)

    def around(self, threshold: float) -> list[Place]:
        """Where a threshold falls; or, if it is inside a bin, both of that bin's edges."""
        place = self.locate(threshold)
        if not place.moved:
            return [place]
        after = int(np.searchsorted(self.cuts, self.sign * threshold))
        return [Place(after - 1), Place(after)]

    def span(self, first: int, last: int) -> tuple[float, float]:
        """The thresholds, in the user's units, that the gaps `first` to `last` reach over.

        A bin of several scores hides gaps of its own, so its nearer half counts too.
        """
        low, high = self.edge(first, -1), self.edge(last, 1)
        if not self.fixed:
            if first > 0 and np.isfinite(low) and self.above[first - 1] < self.below[first]:
                low = self.sign * self._middle(first - 1) + 0.0
            if np.isfinite(high):
                high = self.sign * self._middle(last) + 0.0
        return min(low, high), max(low, high)

    def edge(self, position: int, side: int) -> float:
        """In the user's units, the loosest (side -1) or strictest (+1) threshold in a gap."""
        cut = self.cuts[position]
        if np.isfinite(cut) and not self.fixed:
            below = np.float32(self.below[position]) if self.float32 else self.below[position]
            step = 1 if self.whole_numbers else 0
            loosest = max(float(below) + step, float(np.nextafter(below, np.inf)))
            cut = loosest if side < 0 else self.above[position]
        return float(self.sign * cut + 0.0)

    def near_edge(self, position: int, side: int) -> float:
        """As near to `edge` as a threshold can be, if it is to survive rounding."""
        below, above = self.below[position], self.above[position]
        if self.fixed or self.whole_numbers or not np.isfinite([below, above]).all():
            return self.edge(position, side)
        fractions = np.array(_NEAR_LOOSE_EDGE if side < 0 else _NEAR_STRICT_EDGE)
        tried = np.r_[(1 - fractions) * below + fractions * above, self.cuts[position]]
        safe = survives_rounding(tried, below, above)
        return float(self.sign * tried[safe.argmax() if safe.any() else -1] + 0.0)

    def _middle(self, bin_index: int) -> float:
        lowest, highest = self.above[bin_index], self.below[bin_index + 1]
        middle = max(lowest / 2 + highest / 2, lowest) if lowest < highest else lowest
        return float(np.ceil(middle) if self.whole_numbers else middle)

    @cached_property
    def whole_numbers(self) -> bool:
        return _all_whole(self.below) and _all_whole(self.above)

    def text(self, threshold: float) -> str:
        """A short spelling that, read back, flags the same test cases."""
        if not np.isfinite(threshold):
            return f"{threshold:g}"
        if self.unnamed and threshold == _TABLE_THRESHOLD:
            return "the test's own"
        level = self.sign * np.ceil(self.sign * threshold)
        if 0 <= level < len(self.levels):
            return repr(self.levels[int(level)])
        place = self.locate(threshold)
        # A threshold at the very edge of its gap must be rounded inwards.
        for digits, rounding in product(_SHOWN_DIGITS, (ROUND_HALF_EVEN, ROUND_UP, ROUND_DOWN)):
            short = float(Context(digits, rounding).create_decimal_from_float(threshold))
            exact = self.fixed or self.whole_numbers or place.moved
            ends = self.below[place.position], self.above[place.position]
            inside = survives_rounding(np.array(self.sign * short), *ends)
            if short == threshold or (not exact and inside and self.locate(short) == place):
                return repr(short).removesuffix(".0")
        return repr(float(threshold))


class Position(float):
    """A threshold that was returned on a scale of levels, some of which may be numbers too."""


def as_threshold(name: str, value: Any, levels: tuple[str, ...]) -> float:
    """A user's threshold: one of the `levels`, or else a number."""
    if isinstance(value, Position):
        return value
    if levels and (name_of(value) in levels or not isinstance(value, float)):
        return Position(levels.index(_checks.choice(name, name_of(value), levels)))
    return _checks.number(name, value)


def check_detectable(name: str, threshold: float, limit: float | None, higher: bool) -> None:
    if limit is not None and (-np.inf < threshold < limit or (higher and threshold == limit)):
        side = "over" if higher else "at or over"
        rule = f"{side} the detection limit of {limit:g}, up to which scores can't be told apart"
        raise _checks.refuse(name, rule, threshold)


def as_float32(values: Array | float) -> Array:
    """Thresholds as NumPy compares them with float32 scores."""
    largest = float(np.finfo(np.float32).max)
    rounded = np.clip(values, -largest, largest).astype(np.float32).astype(float)
    return np.where(np.abs(values) > largest, values, rounded)


def _all_whole(scores: Array) -> bool:
    return bool((scores == np.floor(scores)).all())


def cuts_between(below: Array, above: Array) -> Array:
    """The threshold that reports each gap: its midpoint, or the level above for whole numbers."""
    if _all_whole(below) and _all_whole(above):
        return above
    # Between neighbouring floats of a narrower type, the midpoint can round down.
    top = np.minimum(above, as_float32(above))
    middle = below / 2 + above / 2  # halved first, so that huge scores don't overflow
    # Without the last digits of the sum, so that 0.2 and 0.21 give 0.205.
    narrow = (as_float32(below) == below).all() and (as_float32(above) == above).all()
    size = np.ceil(np.log10(np.maximum(np.maximum(abs(below), abs(above)), TINY)))
    digits = _FLOAT32_DIGITS if narrow else _FLOAT64_DIGITS
    unit = 10.0 ** np.clip(digits - size, 0, _MAX_DECIMALS)
    short = np.rint(middle * unit) / unit
    max_shift = above / _GAP_PARTS - below / _GAP_PARTS
    short = np.where(abs(short - middle) <= max_shift, short, middle)
    upper_quarter = below / 4 + above * 0.75
    under_top = top - np.abs(top) * (2 * _BLUR)
    tried = [short, middle, upper_quarter, under_top]
    safe = [survives_rounding(cuts, below, above) for cuts in tried]
    return np.select(safe, tried, np.where((middle > below) & (middle <= above), middle, above))


def survives_rounding(cuts: Array, below: Array, above: Array) -> Array:
    """Whether cuts stay in their gaps at 15 digits, and in each float type that keeps the gap."""
    with np.errstate(over="ignore", invalid="ignore"):
        blur = np.abs(cuts) * _BLUR
        safe = (below < cuts - blur) & (cuts + blur <= above)
        for dtype in (np.float32, np.float16):
            low, cut, high = (
                np.asarray(values).astype(dtype).astype(float) for values in (below, cuts, above)
            )
            # Scores are often saved as float32, but are float16 only if they began so.
            applies = low < high if dtype is np.float32 else (low == below) & (high == above)
            safe &= ~applies | ((low < np.minimum(cut, cuts - blur)) & (cuts + blur <= high))
    return np.asarray(safe)
