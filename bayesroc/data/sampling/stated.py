"""Cases with only a noisy label, whose sensitivity and specificity are stated.

Those figures fix how many of the cases are positives, but not which. At any threshold, the true
positives have two bounds. The lower holds if the score says nothing once the noisy label is known.
The upper is Rogan and Gladen's correction, which holds if the label's errors ignore the score.
Errors that follow the score put the truth between them. The draws range a little past both.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from bayesroc._floats import LEAST_CHANCE, TINY, TINY_WEIGHT
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.sampling.base import Drawn, Folds, Sampling
from bayesroc.data.sampling.gammas import end_counts
from bayesroc.data.sampling.residuals import as_classes, shared_out
from bayesroc.data.tally import Tally, mid_ranks
from bayesroc.errors import InputError
from bayesroc.priors import Beta, Prior
from bayesroc.spelling import spelled

_MEAN_DRAWS = 400  # behind `expected_classes`
_LEAST_POSSIBLE = 0.05  # the share of draws that must give a prevalence between 0 and 1
# A draw's place, from 0 at the lower bound to 1 at the upper. A judge that leans hard on the score
# ranks its false alarms over its hits, so the range goes further under the lower one.
_LOWEST_PLACE, _HIGHEST_PLACE = -0.3, 1.2
# The place need not be the same at every threshold: a wave has this SD, and this many periods.
_WAVE_SD, _WAVE_PERIODS = 0.2, (0.5, 1.5)


@dataclass(frozen=True, eq=False)
class Stated(Sampling):
    """Its tally has the `completed` table.

    Attributes
    ----------
    judged
        The counts that take the noisy labels as true.
    rows
        How those rows were sampled.
    overall_share
        For a group: the share labelled positive in all the groups, of which the figures are stated.
    """

    judged: Tally
    rows: Sampling
    sensitivity: float | Beta
    specificity: float | Beta
    overall_share: Beta | None = None

    @property
    def sources(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.rows.sources

    @property
    def effects(self) -> Array:  # type: ignore[override]
        return self.rows.effects

    @cached_property
    def _label_totals(self) -> Array:
        """Draws of the cases with each noisy label: (2, draws)."""
        rng = fixed_rng("stated accuracy")
        drawn = self.rows.bare_weights(self.judged, None, _MEAN_DRAWS, rng)
        return np.asarray(drawn[:2].sum(axis=2).clip(TINY))

    @property
    def _label_shares(self) -> Array:
        """Draws of the share labelled positive."""
        return np.asarray(self._label_totals[1] / self._label_totals.sum(axis=0))

    def check_agreement(self) -> None:
        """Refuse figures that no prevalence can square with the noisy labels."""
        figures = self._draw_figures(self._label_shares, fixed_rng("stated figures"))
        if _is_possible(*figures).mean() >= _LEAST_POSSIBLE:
            return
        share = self.judged.n_positives / (self.judged.n_positives + self.judged.n_negatives)
        low, high = 1 - mean_of(self.specificity), mean_of(self.sensitivity)
        raise InputError(
            f"{spelled('sensitivity and specificity')} must agree with the noisy "
            f"labels; got figures by which {low:.1%} to {high:.1%} of any cases are labelled "
            f"positive, and {share:.1%} of these are. Check some cases, or give other figures"
        )

    @property
    def risk_by_label(self) -> Array:
        """The mean chance that a case with each noisy label is a positive: (2,)."""
        figures = self._draw_figures(self._label_shares, fixed_rng("stated figures"))
        return np.asarray(_risks_by_label(*figures)[:, _is_possible(*figures)].mean(axis=1))

    @cached_property
    def completed(self) -> Array:
        """Like the table of `judged`, by the true classes."""
        positives = self.expected_classes(self.judged.totals[:2])[1]
        return shared_out(positives, self.judged.table)

    def expected_classes(self, labels: Array) -> Array:
        """About the mean of `corrected`, whatever the seed: from (2, bins) to (2, bins)."""
        factors = self._label_totals / self._label_totals.mean(axis=1, keepdims=True)
        classes = self.corrected(factors[..., None] * labels[:, None]).sum(axis=1)
        return np.asarray(labels.sum(axis=0) * classes / classes.sum(axis=0))

    def corrected(self, labels: Array) -> Array:
        """From draws of the cases by noisy label to those by true class: (2, draws, bins) each."""
        rng = fixed_rng("stated figures")  # the same in every group, or their errors would cancel
        totals = labels.sum(axis=2).clip(TINY)
        figures = self._draw_figures(totals[1] / totals.sum(axis=0), rng)
        places = _draw_places(len(figures[0]), rng)
        waves = _draw_waves(self.judged.totals[:2], len(places), rng)
        is_possible = _is_possible(*figures)
        if is_possible.any() and not is_possible.all():
            others = rng.choice(np.flatnonzero(is_possible), len(places))
            kept = np.where(is_possible, np.arange(len(places)), others)
            labels, figures = labels[:, kept], figures[:, kept]
        cases = labels.sum(axis=0)
        lower = (labels * _risks_by_label(*figures)[..., None]).sum(axis=0)
        sensitivity, specificity, _ = figures[..., None]
        upper = as_classes(_rogan_gladen(labels[1], cases, sensitivity, specificity), cases)[1]
        gap = upper - lower
        # The wave moves positives between scores, and leaves their number as it is.
        level = gap.sum(axis=1, keepdims=True) / cases.sum(axis=1, keepdims=True).clip(TINY)
        moved_under = waves * (gap - level * cases).cumsum(axis=1)
        positives = lower + places * gap + np.diff(moved_under, prepend=0)
        return np.asarray(as_classes(positives, cases).clip(TINY_WEIGHT))

    def _draw_figures(self, shares: Array, rng: np.random.Generator) -> Array:
        """The sensitivity, the specificity and the overall share labelled positive: (3, draws)."""
        if self.overall_share is not None:
            shares = _draws_of(self.overall_share, len(shares), fixed_rng("overall share"))
        sensitivity = _draws_of(self.sensitivity, len(shares), rng)
        specificity = _draws_of(self.specificity, len(shares), rng)
        return np.array([sensitivity, specificity, shares])

    def observed(self, tally: Tally) -> Array:
        return self.rows.observed(self.judged)

    def weights(self, tally: Tally, prior: Prior, size: int, rng: np.random.Generator) -> Drawn:
        masses = np.empty((2, len(tally.positives) + 2, size)).swapaxes(1, 2)
        masses[..., 1:-1] = self.bare_weights(tally, None, size, rng)
        unseen = rng.standard_gamma(end_counts(prior)[:, None], (2, size, 2))
        masses[..., [0, -1]] = self.effects[:, None, None] * unseen
        negatives, positives = masses.sum(axis=2)
        return masses[0], masses[1], None, positives / (positives + negatives)

    def unit_weights(self, size: int, rng: np.random.Generator) -> Array | None:
        return self.rows.unit_weights(size, rng)

    def bare_weights(
        self, tally: Tally, shared: Array | None, size: int, rng: np.random.Generator
    ) -> Array:
        return self.corrected(self.rows.bare_weights(self.judged, shared, size, rng)[:2])

    def folds(self, tally: Tally, n_folds: int, repeats: int, rng: np.random.Generator) -> Folds:
        """A held-out case takes its share of its bin's classes."""
        held_out = self.rows.folds(self.judged, n_folds, repeats, rng).held_out[:2].sum(axis=0)
        shares = tally.totals / tally.totals.sum(axis=0).clip(TINY)
        return Folds(tally.totals, shares[:, None] * held_out)

    def of_group(self, index: int) -> "Stated":
        """The errors may depend on the group as they may on the score."""
        negatives, positives = self.judged.by_group[:, index]
        judged = replace(self.judged, negatives=negatives, positives=positives, groups=())
        mean, variance = self._label_shares.mean(), self._label_shares.var()
        n_cases = mean * (1 - mean) / max(variance, TINY)
        overall = Beta(float(n_cases * mean), float(n_cases * (1 - mean)))
        return replace(self, judged=judged, rows=self.rows.of_group(index), overall_share=overall)

    def merged(self, joins: Array) -> None:
        """The bounds need every bin."""


def mean_of(figure: float | Beta) -> float:
    return figure.a / (figure.a + figure.b) if isinstance(figure, Beta) else figure


def _draws_of(figure: float | Beta, size: int, rng: np.random.Generator) -> Array:
    """One uniform number a draw whatever the figure, so that a sweep's cells share their noise."""
    quantiles = rng.random(size)
    if isinstance(figure, Beta):
        return np.asarray(betaincinv(figure.a, figure.b, quantiles))
    return np.full(size, figure)


def _is_possible(sensitivity: Array, specificity: Array, share: Array) -> Array:
    return np.asarray((1 - specificity < share) & (share < sensitivity))


def _rogan_gladen(
    labelled: Array, cases: Array | float, sensitivity: Array, specificity: Array
) -> Array:
    """The positives among some `cases`, of which so many are `labelled` positive."""
    youden = (sensitivity + specificity - 1).clip(LEAST_CHANCE)
    return np.asarray((labelled - (1 - specificity) * cases) / youden)


def _risks_by_label(sensitivity: Array, specificity: Array, share: Array) -> Array:
    """One less the noisy label's NPV, and its precision: (2, draws)."""
    prevalence = _rogan_gladen(share, 1, sensitivity, specificity)
    prevalence = prevalence.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
    positives = prevalence * [1 - sensitivity, sensitivity]
    return np.asarray((positives / np.maximum([1 - share, share], TINY)).clip(0, 1))


def _draw_places(size: int, rng: np.random.Generator) -> Array:
    """Most thickly at the ends of their range, so that an interval spans it: (draws, 1)."""
    shares = np.sin(np.pi / 2 * rng.random((size, 1))) ** 2
    return np.asarray(_LOWEST_PLACE + (_HIGHEST_PLACE - _LOWEST_PLACE) * shares)


def _draw_waves(labels: Array, size: int, rng: np.random.Generator) -> Array:
    """Of random height, length and phase, along ranks in which both labels count alike."""
    ranks = mid_ranks((labels / labels.sum(axis=1, keepdims=True).clip(TINY)).sum(axis=0))
    height = rng.normal(0, _WAVE_SD, (size, 1))
    turns = rng.uniform(*_WAVE_PERIODS, (size, 1)) * ranks + rng.random((size, 1))
    return np.asarray(height * np.sin(2 * np.pi * turns.astype(np.float32)))
