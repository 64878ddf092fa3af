"""Cases with only a noisy label, whose sensitivity and specificity are stated.

Those figures fix how many of the cases with each label are positives, but not which. If the
judge's errors are unrelated to the score, the positives lie high among both; if the judge merely
follows the score, they may lie anywhere. The draws range over both, and somewhat past each.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtr, ndtri

from bayesroc._floats import LEAST_CHANCE, TINY, TINY_WEIGHT
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.sampling.base import Drawn, Folds, Sampling
from bayesroc.data.sampling.working_model import normal_ranks
from bayesroc.data.tally import Tally
from bayesroc.errors import InputError
from bayesroc.priors import Beta, Prior
from bayesroc.spelling import spelled

_MEAN_DRAWS = 400  # behind the `completed` table
_LEAST_POSSIBLE = 0.05  # the share of draws that must give a prevalence between 0 and 1
_STEEPER = 1.5  # the steepest slope of risk, over that if errors are unrelated to the score
# A judge that leans hard on the score puts its false alarms over its hits. So the AUC among the
# cases with one label may fall under a half, by this share of the most that it may rise.
_REVERSED = 0.3
_LEAST_WITHIN = 0.1  # of the ranks' variance that lies within the classes: keeps that slope finite
_SUREST_AUC = 1 - 1e-6  # among the cases with one label
_LABELS_DIFFER = 0.15  # the SD of each label's place in the range of slopes, about a shared one
# The log-odds need be no line: they may bend by this SD, from about once to thrice over the ranks.
_BEND_SD, _FREQUENCIES = 0.6, (0.5, 2.5)
_GRID_STEP = 0.1  # of the normal ranks on which an intercept is found
_WIDEST_LOG_ODDS, _HALVINGS = 40.0, 16  # the bracket and the steps of that bisection


@dataclass(frozen=True, eq=False)
class Stated(Sampling):
    """Its tally has the `completed` table.

    Attributes
    ----------
    judged
        The counts that take the noisy labels as true.
    rows
        How those rows were sampled.
    """

    judged: Tally
    rows: Sampling
    sensitivity: float | Beta
    specificity: float | Beta

    @property
    def sources(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.rows.sources

    @property
    def effects(self) -> Array:  # type: ignore[override]
        return self.rows.effects

    @cached_property
    def risks(self) -> Array:
        """The mean chance that a case with each noisy label is a positive: (2, bins)."""
        rng = fixed_rng("stated accuracy")
        labels = self.rows.bare_weights(self.judged, None, _MEAN_DRAWS, rng)[:2]
        return np.asarray(self._draw_risks(labels, rng)[1].mean(axis=1))

    @cached_property
    def completed(self) -> Array:
        """Like the table of `judged`, by the true classes."""
        table = self.judged.table
        positives = (table * self.risks[:, None]).sum(axis=0)
        return np.array([table.sum(axis=0) - positives, positives])

    def observed(self, tally: Tally) -> Array:
        return self.rows.observed(self.judged)

    def weights(self, tally: Tally, prior: Prior, size: int, rng: np.random.Generator) -> Drawn:
        masses = np.empty((2, len(tally.positives) + 2, size)).swapaxes(1, 2)
        masses[..., 1:-1] = self.bare_weights(tally, None, size, rng)
        ends = np.array([[prior.fpr.b, prior.fpr.a], [prior.tpr.b, prior.tpr.a]])
        unseen = rng.standard_gamma(ends[:, None], (2, size, 2))
        masses[..., [0, -1]] = self.effects[:, None, None] * unseen
        negatives, positives = masses.sum(axis=2)
        return masses[0], masses[1], None, positives / (positives + negatives)

    def unit_weights(self, size: int, rng: np.random.Generator) -> Array | None:
        return self.rows.unit_weights(size, rng)

    def bare_weights(
        self, tally: Tally, shared: Array | None, size: int, rng: np.random.Generator
    ) -> Array:
        return self.corrected(self.rows.bare_weights(self.judged, shared, size, rng)[:2], rng)

    def corrected(self, labels: Array, rng: np.random.Generator) -> Array:
        """From draws of the cases by noisy label to those by true class: (2, draws, bins) each."""
        labels, risks = self._draw_risks(labels, rng, must_agree=False)
        positives = (labels * risks).sum(axis=0)
        return np.asarray(np.maximum([labels.sum(axis=0) - positives, positives], TINY_WEIGHT))

    def _draw_risks(
        self, labels: Array, rng: np.random.Generator, must_agree: bool = True
    ) -> tuple[Array, Array]:
        """The draws of `labels` that the figures allow, and their risks: (2, draws, bins) each."""
        size, totals = labels.shape[1], labels.sum(axis=2).clip(TINY)
        # The same in every group, or their errors would cancel out.
        shared = fixed_rng("stated figures")
        sensitivity, specificity = (
            draws_of(figure, size, shared) for figure in (self.sensitivity, self.specificity)
        )
        share = totals[1] / totals.sum(axis=0)
        is_possible = (1 - specificity < share) & (share < sensitivity)
        if must_agree and is_possible.mean() < _LEAST_POSSIBLE:
            raise self._contradiction()
        if not is_possible.all() and is_possible.any():
            rows = np.where(is_possible, range(size), rng.choice(np.flatnonzero(is_possible), size))
            labels, share = labels[:, rows], share[rows]
            sensitivity, specificity = sensitivity[rows], specificity[rows]
        prevalence = (share + specificity - 1) / (sensitivity + specificity - 1).clip(TINY)
        prevalence = prevalence.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        shares = np.array([1 - share, share]).clip(TINY)
        means = (prevalence * [1 - sensitivity, sensitivity] / shares).clip(0, 1)
        ranks = normal_ranks(self.judged.totals[:2].sum(axis=0))
        slopes = _draw_slopes(labels, ranks, means, prevalence, shared)
        rises = slopes[..., None] * ranks + _draw_bends(ranks, size, shared)
        return labels, _logistic_with_means(labels, ranks, rises, means)

    def _contradiction(self) -> InputError:
        share = self.judged.n_positives / (self.judged.n_positives + self.judged.n_negatives)
        low, high = 1 - mean_of(self.specificity), mean_of(self.sensitivity)
        return InputError(
            f"{spelled('sensitivity and specificity')} must agree with the noisy "
            f"labels; got figures by which {low:.1%} to {high:.1%} of any cases are labelled "
            f"positive, and {share:.1%} of these are. Check some cases, or give other figures"
        )

    def folds(self, tally: Tally, n_folds: int, repeats: int, rng: np.random.Generator) -> Folds:
        held_out = self.rows.folds(self.judged, n_folds, repeats, rng).held_out[:2]
        positives = (held_out * self.risks[:, None]).sum(axis=0)
        return Folds(tally.totals, np.array([held_out.sum(axis=0) - positives, positives]))

    def of_group(self, index: int) -> "Stated":
        """The figures are taken to hold in each group."""
        negatives, positives = self.judged.by_group[:, index]
        judged = replace(self.judged, negatives=negatives, positives=positives, groups=())
        return replace(self, judged=judged, rows=self.rows.of_group(index))

    def merged(self, joins: Array) -> None:
        """The risks need the ranks."""


def mean_of(figure: float | Beta) -> float:
    return figure.a / (figure.a + figure.b) if isinstance(figure, Beta) else figure


def draws_of(figure: float | Beta, size: int, rng: np.random.Generator) -> Array:
    """One uniform number a draw whatever the figure, so that a sweep's cells share their noise."""
    quantiles = rng.random(size)
    if isinstance(figure, Beta):
        return np.asarray(betaincinv(figure.a, figure.b, quantiles))
    return np.full(size, figure)


def _draw_slopes(
    labels: Array, ranks: Array, means: Array, prevalence: Array, rng: np.random.Generator
) -> Array:
    """Of the log-odds along the `ranks`, among the cases with each label: (2, draws).

    They are spread by the AUC that they give there, most thickly at the ends of its range.
    """
    low, high = labels @ ranks / labels.sum(axis=2).clip(TINY)
    # If errors are unrelated to the score, each label's cases are a mix of the two classes.
    distance = (high - low) / (means[1] - means[0]).clip(LEAST_CHANCE)
    within = (1 - prevalence * (1 - prevalence) * distance**2).clip(_LEAST_WITHIN)
    best_auc = ndtr(_STEEPER * distance / within / np.sqrt(2)).clip(1 - _SUREST_AUC, _SUREST_AUC)
    places = rng.random(len(distance)) + rng.normal(0, _LABELS_DIFFER, means.shape)
    shares = (1 + _REVERSED) * np.sin(np.pi / 2 * places) ** 2 - _REVERSED
    return np.asarray(np.sqrt(2) * ndtri(0.5 + (best_auc - 0.5) * shares))


def _draw_bends(ranks: Array, size: int, rng: np.random.Generator) -> Array:
    """A wave of random height, length and phase along the ranks: (draws, bins)."""
    height, frequency = rng.normal(0, _BEND_SD, (size, 1)), rng.uniform(*_FREQUENCIES, (size, 1))
    angles = frequency * ranks + rng.uniform(0, 2 * np.pi, (size, 1))
    return np.asarray(height * np.sin(angles.astype(np.float32)))


def _logistic_with_means(labels: Array, ranks: Array, rises: Array, means: Array) -> Array:
    """Risks whose log-odds are `rises` and an intercept, with these means over the `labels`."""
    starts = np.flatnonzero(np.diff(np.floor(ranks / _GRID_STEP), prepend=-np.inf))
    cases = np.add.reduceat(labels, starts, axis=2)
    on_grid = np.add.reduceat(labels * rises, starts, axis=2) / cases.clip(TINY)
    wanted = means * cases.sum(axis=2)
    intercepts, step = logit(means.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)), _WIDEST_LOG_ODDS / 2
    for _ in range(_HALVINGS):
        positives = (cases * expit(intercepts[..., None] + on_grid)).sum(axis=2)
        intercepts += np.where(positives > wanted, -step, step)
        step /= 2
    return np.asarray(expit(intercepts[..., None] + rises))
