"""The threshold on a new score that keeps a rate of the old rule."""

from functools import cached_property

import numpy as np

from bayesroc._types import Array
from bayesroc.data.pairs import Pairs, Sample, TooFewLabels, labelled_sample
from bayesroc.data.scale import Scale, cuts_between
from bayesroc.data.tally import tail_sums

_ROUNDING = 1e-9  # relative, of a sum of weights
_BIN_GROWTH = 1.2  # bins of the new score widen by this with their distance from the threshold


class Ranking:
    """The cases in the new score's order. A position flags those of that rank and higher.

    Attributes
    ----------
    sample
        The labelled cases. If they can't speak for all, it is None, and `obstacle` says why.
    """

    def __init__(self, pairs: Pairs, old_threshold: float) -> None:
        self.pairs = pairs
        self._old_cut = old_threshold if pairs.old.higher_is_positive else -old_threshold
        self.was_flagged = pairs.old.score.astype(float) >= self._old_cut
        self.scores, self.rank = np.unique(pairs.new.score.astype(float), return_inverse=True)
        self.sample: Sample | None = None
        self.obstacle: TooFewLabels | None = None
        try:
            is_flagged = self.rank >= self.matched("share_flagged")
            self.sample = labelled_sample(pairs, self.was_flagged, is_flagged)
        except TooFewLabels as obstacle:
            self.obstacle = obstacle

    @cached_property
    def _shares(self) -> tuple[Array, float]:
        return self._rates(slice(None), self.pairs.weight)

    def _rates(self, rows: Array | slice, weight: Array) -> tuple[Array, float]:
        flagged = tail_sums(np.bincount(self.rank[rows], weight, len(self.scores)))
        return flagged / flagged[0], float(weight @ self.was_flagged[rows] / flagged[0])

    def rates(self, rate: str) -> tuple[Array, float]:
        """The new score's "fpr", "tpr" or "share_flagged" at each position, and the old rule's."""
        if rate == "share_flagged":
            return self._shares
        assert self.sample is not None
        rows, cases, _ = self.sample
        in_class = (cases.positive == (rate == "tpr")).astype(float)
        return self._rates(rows, in_class if cases.weight is None else in_class * cases.weight)

    def matched(self, rate: str) -> int:
        """As near to the old rate as ties allow, and never on its wrong side.

        Of several positions with that rate, the best would flatter the new model. This is the one
        that flags most nearly as many cases as the old rule.
        """
        new, old = self.rates(rate)
        slack = new - old if rate == "tpr" else old - new
        slack[slack < -_ROUNDING * old] = np.inf
        nearest = np.flatnonzero(slack == slack.min())
        new_shares, old_share = self._shares
        return int(nearest[np.abs(new_shares[nearest] - old_share).argmin()])

    def rescaled_threshold(self) -> float:
        """Of a new score in the old order: as far across its gap as the old threshold is."""
        old_gap, new_gap = (
            [cases.score[~self.was_flagged].max(), cases.score[self.was_flagged].min()]
            for cases in (self.pairs.old, self.pairs.new)
        )
        cut = float(np.interp(self._old_cut, old_gap, new_gap))
        return cut if self.pairs.new.higher_is_positive else -cut

    def changes(self, position: int) -> tuple[float, float]:
        """The cases that only the new rule flags, and that only the old one does."""
        is_flagged, repeats = self.rank >= position, self.pairs.repeats
        gained, lost = is_flagged & ~self.was_flagged, self.was_flagged & ~is_flagged
        return float(repeats @ gained), float(repeats @ lost)

    def edges_around(self, position: int) -> Array:
        """Positions from everybody to nobody: each one nearby, and ever fewer further off."""
        n_steps = np.ceil(np.log(len(self.scores)) / np.log(_BIN_GROWTH))
        reach = np.ceil(_BIN_GROWTH ** np.arange(n_steps + 1)).astype(int)
        return np.unique((position + np.r_[-reach, 0, reach]).clip(0, len(self.scores)))

    def scale(self, edges: Array) -> Scale:
        cases = self.pairs.new
        below, above = np.r_[-np.inf, self.scores][edges], np.r_[self.scores, np.inf][edges]
        cuts = np.r_[-np.inf, cuts_between(below[1:-1], above[1:-1]), np.inf]
        is_float32 = cases.score.dtype == np.float32
        return Scale(cuts, below, above, cases.higher_is_positive, False, is_float32, cases.levels)
