"""Cases of which only some have labels, where the scores decided which."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesroc._floats import TINY, TINY_WEIGHT
from bayesroc._types import Array
from bayesroc.data.sampling.base import Drawn, Folds, Sampling, Unseen
from bayesroc.data.sampling.gammas import end_counts, gamma_draws
from bayesroc.data.sampling.imputation import RISK_DECIMALS, Imputation
from bayesroc.data.sampling.independent import INDEPENDENT
from bayesroc.data.sampling.strata import label_strata
from bayesroc.data.tally import Tally
from bayesroc.priors import Prior, as_prior

_OBSERVED_SHARE = 1e-6  # of the fitted labels, added to others so that none has a weight of 0
_MIN_SEEN = 0.5  # cases, so that a class with no label keeps some weight


@dataclass(frozen=True, eq=False, kw_only=True)
class PartlyLabelled(Sampling):
    """Its tally has the `completed` table.

    Attributes
    ----------
    labelled
        The negatives and the positives that have labels: (2, groups or else 1, bins).
    rows
        How those rows were sampled, apart from their scores.
    """

    sources = ()
    effects = np.ones(2)
    labelled: Array
    unlabelled: Array
    rows: Sampling = INDEPENDENT

    def __post_init__(self) -> None:
        self.unlabelled.flags.writeable = False

    @cached_property
    def strata(self) -> list[Array]:
        """The groups that share their labels."""
        return label_strata(self.labelled, self.unlabelled)

    def _by_stratum(self, by_group: Array) -> Array:
        """From shape (..., groups or else 1, bins) to (..., strata, bins)."""
        return np.stack([by_group[..., rows, :].sum(axis=-2) for rows in self.strata], axis=-2)

    @cached_property
    def imputation(self) -> Imputation:
        """For the cases of all the groups together."""
        return Imputation(self.labelled.sum(axis=(0, 1)), self.unlabelled.sum(axis=0))

    @cached_property
    def imputations(self) -> list[Imputation]:
        """One for each of the `strata`."""
        labels = self._by_stratum(self.labelled.sum(axis=0))
        return [*map(Imputation, labels, self._by_stratum(self.unlabelled))]

    @property
    def is_uneven(self) -> bool:
        """Whether some scores, or some groups, had far less chance of a label than others."""
        return len(self.strata) > 1 or any(
            part.uneven or part.stretches for part in self.imputations
        )

    @cached_property
    def completed(self) -> Array:
        """Like `labelled`, with the other cases shared out as their neighbours' labels are."""
        padded = np.pad(self._by_stratum(self.labelled), [(0, 0), (0, 0), (1, 1)])
        table = self.labelled.copy()
        for index, (rows, imputation) in enumerate(zip(self.strata, self.imputations, strict=True)):
            risks = imputation.risks(padded[:, [index]]).round(RISK_DECIMALS)
            table[:, rows] += self.unlabelled[rows] * np.array([1 - risks, risks])
        return table

    def shapes(self, prior: Prior) -> Array:
        """The labels, with end bins that the strata share out: (class, strata, bins + 2)."""
        sizes = self._by_stratum(self.completed).sum(axis=(0, 2))
        shapes = np.pad(self._by_stratum(self.labelled), [(0, 0), (0, 0), (1, 1)])
        shapes[..., [0, -1]] = end_counts(prior)[:, None] * (sizes / sizes.sum())[:, None]
        return shapes

    def expected(self, prior: Prior) -> Array:
        """The mean negatives and positives under a prior: (2, bins + 2)."""
        parts = zip(self.imputations, self.shapes(prior).swapaxes(0, 1), strict=True)
        return np.asarray(sum(part.completed(shapes[:, None])[:, 0] for part, shapes in parts))

    def completed_from(self, labels: Array, prior: Prior) -> Array:
        """All the cases, had the labels been others, as from `folds`: (2, rows, bins) each."""
        ends = self.shapes(prior).sum(axis=1, keepdims=True)[..., [0, -1]]
        nonzero = labels + _OBSERVED_SHARE * self.labelled.sum(axis=1, keepdims=True)
        padded = np.pad(nonzero, [(0, 0), (0, 0), (1, 1)])
        padded[..., [0, -1]] = ends
        return self.imputation.completed(padded)[..., 1:-1]

    def out_of_sight(self) -> tuple[Array, Array]:
        """In each bin, the cases that no label stands for, and the most that one stands for."""
        parts = self.imputations
        hidden = np.sum([np.where(part.blind, part.unlabelled, 0) for part in parts], axis=0)
        return hidden, np.max([part.stands_for for part in parts], axis=0).clip(1)

    def observed(self, tally: Tally) -> Array:
        return self.rows.observed(tally.with_table(self.labelled))

    def effective(self, tally: Tally) -> Array:
        classes = tally.table.sum(axis=1)
        n_seen = self.observed(tally).sum(axis=1, keepdims=True).clip(_MIN_SEEN)
        return np.asarray(classes * n_seen / classes.sum(axis=1, keepdims=True).clip(TINY))

    def unseen(self, tally: Tally) -> Unseen:
        """One label may stand for many cases, or a whole stretch may have none."""
        hidden = (
            max(part.stands_for.max(), part.unlabelled @ part.blind) for part in self.imputations
        )
        return super().unseen(tally)._replace(heaviest=np.full(2, max(1, *hidden)))

    def weights(
        self, tally: Tally, prior: Prior, size: int, rng: np.random.Generator, blind: bool = True
    ) -> Drawn:
        """Each stratum's unlabelled cases take their risk from its own labels' weights.

        Unless `blind`, the stretches that have no label are left out.
        """
        masses: Array | None = None
        by_stratum = self.shapes(prior).swapaxes(0, 1)
        for imputation, shapes in zip(self.imputations, by_stratum, strict=True):
            drawn = gamma_draws(shapes, size, rng)
            unlabelled = gamma_draws(imputation.unlabelled, size, rng)
            if not blind:
                unlabelled[:, imputation.blind] = 0
            positives = imputation.risks(drawn, rng)
            positives *= unlabelled
            unlabelled -= positives
            drawn[0, :, 1:-1] += unlabelled
            drawn[1, :, 1:-1] += positives
            masses = drawn if masses is None else np.add(masses, drawn, out=masses)
        assert masses is not None
        masses[..., 1] += TINY_WEIGHT  # no label need be of either class
        negatives, positives = masses.sum(axis=2)
        return masses[0], masses[1], None, positives / (positives + negatives)

    def bare_weights(
        self, tally: Tally, shared: Array | None, size: int, rng: np.random.Generator
    ) -> Array:
        return np.array(self.weights(tally, as_prior("haldane"), size, rng)[:2])[..., 1:-1]

    def folds(self, tally: Tally, n_folds: int, repeats: int, rng: np.random.Generator) -> Folds:
        folds = self.rows.folds(tally.with_table(self.labelled), n_folds, repeats, rng)
        return folds._replace(stands_for=self.imputation.stands_for)

    def of_group(self, index: int) -> "PartlyLabelled":
        """From the group's own labels alone."""
        labelled, unlabelled = self.labelled[:, [index]], self.unlabelled[[index]]
        rows = self.rows.of_group(index)
        return replace(self, labelled=labelled, unlabelled=unlabelled, rows=rows)

    def merged(self, joins: Array) -> None:
        """Unlabelled cases need their neighbours' labels."""
