"""Cases that all have a noisy label, and of which some were checked.

Each unchecked case counts by a guess at its risk. Each checked one counts by its truth, and adds
its residual from that guess for all the cases that it stands for. This is the difference estimator
of survey sampling, under the Bayesian bootstrap.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, ndtri

from bayesroc._floats import TINY, TINY_COUNT, TINY_WEIGHT
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.sampling.base import Drawn, Folds, Sampling, Unseen
from bayesroc.data.sampling.checking import unchecked_per_check
from bayesroc.data.sampling.clustered_checks import ClusteredChecks, by_class
from bayesroc.data.sampling.design import Design
from bayesroc.data.sampling.gammas import end_counts, gamma_draws
from bayesroc.data.sampling.imputation import Imputation
from bayesroc.data.sampling.independent import INDEPENDENT
from bayesroc.data.sampling.partial import PartlyLabelled
from bayesroc.data.sampling.residuals import as_classes, shared_out, unseen_errors
from bayesroc.data.sampling.working_model import guessed_risks
from bayesroc.data.sampling.worth import Worth
from bayesroc.data.tally import Tally
from bayesroc.priors import Prior

# Unseen errors of the guess, for each of the prior's unseen cases. In simulation a quarter covered
# too little where checks are thin, and a half made a good judge's intervals a tenth wider.
_UNSEEN_SHARE = 1 / 3
# Where nothing was checked, the guess may be off by any of these log-odds: normal, with an SD of 2.
_BLIND_SHIFTS = 2 * ndtri((np.arange(64) + 0.5) / 64)
_EVEN_RISK = 0.5  # a check on the other side of it from its guess is an error of the guess


@dataclass(frozen=True, eq=False, kw_only=True)
class Judged(PartlyLabelled):
    """With no `grades` there is no judge: these are clustered rows, of which some have labels.

    Attributes
    ----------
    cells
        The checked negatives, the checked positives and the unchecked cases:
        (3, groups or else 1, grades or else 1, bins).
    grades
        The lowest noisy label in each grade.
    guesses
        At P(positive), the best and then others that the checks allow:
        (guesses, grades or else 1, bins).
    stands_for
        Like one of the `cells`, the unchecked cases for each check; infinite where there is none.
    units
        With clusters, a sparse matrix of each one's cases in the flattened `cells`.
    """

    cells: Array
    grades: Array
    guesses: Array
    stands_for: Array
    units: Any = None

    @classmethod
    def fitted(cls, cells: Array, grades: Array, units: Any) -> Self:
        guesses = guessed_risks(cells.sum(axis=1), grades)
        stands_for = unchecked_per_check(cells[0] + cells[1], cells[2])
        return cls.of(cells, grades, units, guesses, stands_for)

    @classmethod
    def of(cls, cells: Array, grades: Array, units: Any, guesses: Array, stands_for: Array) -> Self:
        by_group = cells.sum(axis=2)
        return cls(
            labelled=by_group[:2],
            unlabelled=by_group[2],
            cells=cells,
            grades=grades,
            guesses=guesses,
            stands_for=stands_for,
            units=units,
        )

    @property
    def sources(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.units is None else ("clusters",)

    @property
    def effects(self) -> Array:  # type: ignore[override]
        """Those of the scores alone."""
        return np.full(2, self._clusters.score_effect if self._clusters else 1.0)

    @property
    def risks(self) -> Array:
        """The best guess."""
        return np.asarray(self.guesses[0])

    @cached_property
    def strata(self) -> list[Array]:
        """The weights of the checks already allow for the groups."""
        return [np.arange(len(self.unlabelled))]

    @property
    def imputations(self) -> list[Imputation]:
        return [self.imputation]

    @property
    def is_uneven(self) -> bool:
        """A curve sees the cases only through `worth`, which is itself an estimate."""
        return True

    @cached_property
    def blind(self) -> Array:
        """Like one of the `cells`, the unchecked cases for which no check stands."""
        return np.where(np.isinf(self.stands_for), self.cells[2], 0)

    @cached_property
    def residual_weights(self) -> Array:
        """What a check's residual counts for: `stands_for`, with 0 where there is no check."""
        return np.where(np.isinf(self.stands_for), 0, self.stands_for)

    @cached_property
    def outcomes(self) -> Array:
        """Like `cells`, what one such case adds to the positives. The rest of 1 is negatives."""
        weights = self.residual_weights
        guess = np.broadcast_to(self.risks, weights.shape)
        return np.array([-weights * guess, 1 + weights * (1 - guess), guess])

    @cached_property
    def _covered(self) -> Array:
        """The `cells` without the `blind` cases."""
        return np.array([*self.cells[:2], self.cells[2] - self.blind])

    @cached_property
    def _clusters(self) -> ClusteredChecks | None:
        if self.units is None:
            return None
        is_covered = sparse.diags_array((self._covered > 0).ravel().astype(float))
        return ClusteredChecks.of(self.units @ is_covered, self.outcomes, self.residual_weights)

    @cached_property
    def _sums(self) -> Array:
        """The estimated positives, and all the cases: (2, groups or else 1, bins)."""
        return np.asarray(np.sum([self.cells * self.outcomes, self.cells], axis=(1, 3)))

    @cached_property
    def completed(self) -> Array:
        by_group = as_classes(*self._sums)
        if len(self.unlabelled) == 1:
            return by_group
        return shared_out(as_classes(*self._sums.sum(axis=1))[1], by_group)

    @cached_property
    def _unseen_errors(self) -> Array:
        """What each adds to the positives: (negative and positive, low and high end, bins)."""
        unchecked, weights, risks = self._covered[2], self.residual_weights, self.risks
        fewer = unseen_errors(unchecked * risks, weights * risks)
        more = unseen_errors(unchecked * (1 - risks), weights * (1 - risks))
        return np.array([-fewer, more])

    @cached_property
    def _guess_errors(self) -> Array:
        """What each other guess would add to the positives: (guesses, bins).

        It is next to nothing once the checks lie as the other cases do, and much where they don't.
        """
        uncorrected = self._covered[2] - self.residual_weights * (self.cells[0] + self.cells[1])
        changes = ((self.guesses[1:] - self.risks) * uncorrected.sum(axis=0)).sum(axis=1)
        return np.asarray(changes - changes.mean(axis=0))

    def expected(self, prior: Prior) -> Array:
        ends = end_counts(prior)
        positives, cases = self._sums.sum(axis=1)
        positives = positives + _UNSEEN_SHARE * np.tensordot(ends, self._unseen_errors, 2)
        masses = np.pad(as_classes(positives, cases), [(0, 0), (1, 1)])
        masses[:, [0, -1]] = ends
        return masses

    def weights(
        self, tally: Tally, prior: Prior, size: int, rng: np.random.Generator, blind: bool = True
    ) -> Drawn:
        # A rate with no error among the checks may be as good as it looks. So each class's unseen
        # cases count twice in half of the draws, and not at all in the others.
        shapes = 2 * rng.integers(2, size=(2, size, 1)) * end_counts(prior)[:, None]
        masses = np.empty((2, len(self.risks[0]) + 2, size)).swapaxes(1, 2)
        masses[..., [0, -1]] = self.effects[0] * rng.standard_gamma(shapes)
        masses[..., 1:-1] = self._classes(shapes, None, size, rng, blind)
        masses[..., 1] += TINY_WEIGHT  # a group need have no case of either class
        negatives, positives = masses.sum(axis=2)
        return masses[0], masses[1], None, positives / (positives + negatives)

    def unit_weights(self, size: int, rng: np.random.Generator) -> Array | None:
        return self._clusters.unit_weights(size, rng) if self._clusters else None

    def bare_weights(
        self, tally: Tally, shared: Array | None, size: int, rng: np.random.Generator
    ) -> Array:
        no_prior = np.zeros((2, size, 2))
        return self._classes(no_prior, shared, size, rng, blind=True) + TINY_WEIGHT

    def _classes(
        self, unseen: Array, shared: Array | None, size: int, rng: np.random.Generator, blind: bool
    ) -> Array:
        """Draws of the negatives and the positives: (2, draws, bins).

        `unseen` has the prior's cases of each class: (2, draws, low and high end).
        """
        if self._clusters:
            positives, cases = self._clusters.sums(shared, size, rng)
        else:
            positives, cases = self._independent_sums(size, rng)
        errors = rng.standard_gamma(_UNSEEN_SHARE * unseen)
        positives += np.tensordot(self._unseen_errors, errors, ((0, 1), (0, 2))).T
        positives += _one_for_each_draw(self._guess_errors, size)
        masses = as_classes(positives, cases)
        if blind and self.blind.any():
            masses += self._blind_classes(size, rng)
        return masses

    def _independent_sums(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of the estimated positives and of the cases: (draws, bins) each.

        Like cases in a bin share one Gamma weight, and normal noise stands for their differences.
        The guess's errors are kinds of their own, since they are few and their sum is skewed.
        """
        cells, outcomes = self._covered, self.outcomes
        is_high = self.risks > _EVEN_RISK
        kinds = [(state, side) for state in (0, 1) for side in (is_high, ~is_high)] + [(2, True)]
        counts, totals, squares = (
            np.array(
                [
                    (cells[state] * side * outcomes[state] ** power).sum(axis=(0, 1))
                    for state, side in kinds
                ]
            )
            for power in range(3)
        )
        means, is_filled = totals / counts.clip(TINY), counts > 0
        bins, n_bins = np.nonzero(is_filled)[1], counts.shape[1]
        by_bin = sparse.csr_array(
            (np.ones(len(bins)), (bins, range(len(bins)))), (n_bins, len(bins))
        )
        drawn = gamma_draws(counts[is_filled], size, rng).T
        positives = (by_bin * means[is_filled]) @ drawn
        noise = rng.standard_normal(positives.shape, np.float32)
        noise *= np.sqrt((squares - totals * means).sum(axis=0).clip(0))[:, None]
        positives += noise
        return positives.T, (by_bin @ drawn).T

    def _blind_classes(self, size: int, rng: np.random.Generator) -> Array:
        by_grade = self.blind.sum(axis=0)
        shifted = expit(logit(self.risks) + _BLIND_SHIFTS[:, None, None])
        by_shift = (by_grade * shifted).sum(axis=1) / by_grade.sum(axis=0).clip(TINY)
        risks = _one_for_each_draw(by_shift, size)
        return np.asarray(gamma_draws(by_grade.sum(axis=0), size, rng) * [1 - risks, risks])

    def out_of_sight(self) -> tuple[Array, Array]:
        heaviest = 1 + (self.residual_weights * (self.cells[2] > 0)).max(axis=(0, 1))
        return self.blind.sum(axis=(0, 1)), np.maximum(heaviest, self.effects[0])

    def unseen(self, tally: Tally) -> Unseen:
        hidden, heaviest = self.out_of_sight()
        return Unseen(np.ones((2, 2)), np.full(2, max(hidden.sum(), heaviest.max())), self.effects)

    @cached_property
    def worth(self) -> Worth:
        return Worth.of(self.cells, self.risks, self.stands_for)

    def effective(self, tally: Tally) -> Array:
        classes = self.completed.sum(axis=1) + TINY_WEIGHT
        worth = self.worth.in_all
        if self._clusters:
            worth /= self._clusters.label_effect(classes[1] / classes.sum(axis=0))
        return np.asarray(classes * worth / classes.sum())

    def as_labels(self) -> tuple[Array, Sampling]:
        """The true labels that these cases are worth, of shape (2, bins), and their sampling."""
        by_cell = self.worth.as_labels(self.outcomes, self.residual_weights)
        positives, labels = (by_cell * self.cells).sum(axis=(1, 2, 3))
        totals = as_classes(positives, labels.clip(0))
        if self.units is None:
            return totals, INDEPENDENT
        return totals, Design(
            self.sources, by_class(self.units, *by_cell), totals, np.ones(2), totals
        )

    def folds(self, tally: Tally, n_folds: int, repeats: int, rng: np.random.Generator) -> Folds:
        """Of the cases `as_labels`."""
        whole, rows = self.as_labels()
        if rows is INDEPENDENT or whole.sum(axis=1).min() < 1:  # as in a group with no check
            whole, rows = (
                whole + TINY_COUNT * (self.completed.sum(axis=1) + TINY_COUNT),
                INDEPENDENT,
            )
            # Slivers of a label would fall into the folds far more evenly than whole ones do.
            scale = np.maximum(1 / whole.sum(axis=1, keepdims=True).clip(TINY), 1)
            whole = np.diff(np.rint(scale * whole.cumsum(axis=1)), prepend=0)
        labels = replace(tally, negatives=whole[0], positives=whole[1])
        folds = rows.folds(labels, n_folds, repeats, rng)
        kept = whole[:, None] - folds.held_out
        held_out = whole[:, None] - as_classes(kept[1], kept.sum(axis=0).clip(0))
        return Folds(whole, held_out, 1 / self.worth.per_case)

    def completed_from(self, labels: Array, prior: Prior) -> Array:
        return np.asarray(labels / self.worth.per_case + TINY_WEIGHT)

    def of_group(self, index: int) -> Self:
        """With the guess of all the groups, which the group's own checks correct."""
        units = self.units
        if units is not None:
            units = units[:, np.arange(self.cells.size).reshape(self.cells.shape)[:, index].ravel()]
        cells, stands_for = self.cells[:, [index]], self.stands_for[[index]]
        return self.of(cells, self.grades, units, self.guesses, stands_for)

    def by_grade(self) -> Self:
        """The same cases with the noisy label for their score, to draw the judge's own rates."""
        swapped = np.arange(self.cells.size).reshape(self.cells.shape).swapaxes(2, 3)
        units = None if self.units is None else self.units[:, swapped.ravel()]
        guesses, stands_for = self.guesses.swapaxes(1, 2), self.stands_for.swapaxes(1, 2)
        return self.of(self.cells.swapaxes(2, 3), np.zeros(0), units, guesses, stands_for)


def _one_for_each_draw(rows: Array, size: int) -> Array:
    """A row for each draw. It is the same in every group, or their errors would cancel."""
    return rows.T.take(fixed_rng("stretches").integers(len(rows), size=size), axis=1).T
