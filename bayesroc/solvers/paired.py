"""Draws of what two rules flag, from one draw of each case's weight."""

from dataclasses import dataclass, replace

import numpy as np

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.cases import Cases
from bayesroc.data.counts import tabulate
from bayesroc.data.tally import tail_sums
from bayesroc.models.outcomes import Outcomes

# Which unseen cases count: for a negative and a positive, one that only the new rule flags, and
# one that only the old rule does. As in the test of a limit, a claim must survive the worst.
WORST = np.array([[1, 0], [0, 1]])
BEST = 1 - WORST
BOTH_WAYS = WORST + BEST  # for intervals, as in Bonett and Price's
HALFWAY = (WORST + BOTH_WAYS) / 2  # half a case against a claim, as in a mid-p test
_CLASSES_IN = {"fpr": [0], "tpr": [1], "share_flagged": [0, 1]}


@dataclass(frozen=True, eq=False)
class Paired:
    """The weights of the negatives and the positives that each rule flags.

    Attributes
    ----------
    old
        Shape (class, draws).
    new
        At each of the new score's thresholds, from everybody to nobody: (class, draws, thresholds).
    unseen
        Of cases that only the new rule flags, and only the old one: (class, 2, draws).
    hidden
        Like `unseen`, of cases that were seen but have no label: (2,).
    """

    old: Array
    new: Array
    unseen: Array
    hidden: Array

    @classmethod
    def of(cls, masses: Array, unseen: Array, hidden: Array | None = None) -> "Paired":
        """From shape (class, draws, whether the old rule flags, bins of the new score)."""
        old, new = masses[:, :, 1].sum(axis=2), tail_sums(masses.sum(axis=2))
        return cls(old, new, unseen, np.zeros(2) if hidden is None else hidden)

    def as_copy(self, position: int) -> "Paired":
        """If the two rules are one, so that they can't disagree on unseen cases either."""
        return Paired(self.new[..., position], self.new, 0 * self.unseen, np.zeros(2))

    def with_more_cases(self, size_ratio: float) -> "Paired":
        """As if so many times the cases had shown the same."""

        def narrowed(draws: Array) -> Array:
            mean = draws.mean(axis=1, keepdims=True)
            return np.asarray(mean + (draws - mean) / np.sqrt(size_ratio))

        unseen, hidden = self.unseen / size_ratio, self.hidden / size_ratio
        return Paired(narrowed(self.old), narrowed(self.new), unseen, hidden)

    def _extra(self, unseen_counts: Array) -> tuple[Array, Array, Array]:
        """What only the new rule flags, what only the old one does, and each class's total."""
        extra = unseen_counts[..., None] * self.unseen
        if self.hidden.any():
            extra = extra + self.hidden[:, None] * extra / extra.sum(axis=0)
        return extra[:, 0], extra[:, 1], self.new[..., 0] + extra.sum(axis=1)

    def outcomes(self, unseen_counts: Array, position: Array | int) -> tuple[Outcomes, Outcomes]:
        """The old rule's and the new one's. A `position` by draw may lie between two thresholds."""
        only_new, only_old, total = self._extra(unseen_counts)
        draws = np.arange(self.old.shape[1])
        before = np.minimum(np.floor(position).astype(int), self.new.shape[2] - 2)
        across = position - before
        new = (1 - across) * self.new[:, draws, before] + across * self.new[:, draws, before + 1]
        prevalence, total = total[1] / total.sum(axis=0), np.maximum(total, TINY)
        old_fpr, old_tpr = (self.old + only_old) / total
        new_fpr, new_tpr = (new + only_new) / total
        return Outcomes(old_tpr, old_fpr, prevalence), Outcomes(new_tpr, new_fpr, prevalence)

    def matching(self, unseen_counts: Array, rate: str) -> Array:
        """In each draw, the position at which the new score has the old rule's rate."""
        only_new, only_old, _ = self._extra(unseen_counts)
        classes = _CLASSES_IN[rate]
        curve = self.new[classes].sum(axis=0)
        target = (self.old + only_old - only_new)[classes].sum(axis=0)
        after = np.count_nonzero(curve > target[:, None], axis=1).clip(1, curve.shape[1] - 1)
        higher, lower = (curve[np.arange(len(curve)), index] for index in (after - 1, after))
        step = np.maximum(higher - lower, TINY)
        return np.asarray(after - 1 + np.clip(higher - target, 0, step) / step)


def draw_cells(
    cases: Cases, cell: Array, n_cells: int, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws of each cell's weight, (class, draws, cells), and `Paired.unseen`.

    The cells stand in for a score, so that the cases' own `Sampling` draws them.
    """
    coded = replace(cases, score=cell.astype(float), higher_is_positive=True, levels=(), group=None)
    counts = tabulate(coded, np.arange(1, n_cells) - 0.5)
    masses = counts.sampling.bare_weights(counts, None, size, rng)
    # A class with no cases has no design effect of its own.
    heaviest = np.maximum(counts.unseen.heaviest, TINY)
    return masses, heaviest[:, None, None] * rng.standard_exponential((2, 2, size))
