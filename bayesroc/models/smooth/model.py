"""From counts to draws of the smooth model, and whether its curve agrees with them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from bayesroc._types import Array
from bayesroc.data.binning import even_runs
from bayesroc.data.counts import Counts
from bayesroc.models.curves import Curves, Means, at_thresholds
from bayesroc.models.settings import Settings
from bayesroc.models.smooth.family import Family, bends_for, build_family
from bayesroc.models.smooth.goodness import Misfit, misfit
from bayesroc.models.smooth.inference import Regression, approximate
from bayesroc.models.smooth.sandwich import (
    Clustering,
    clustering,
    hat_functions,
    newton_draws,
    row_weights,
)
from bayesroc.models.weights import Weights, draw_weights, gamma_draws, with_end_bins
from bayesroc.priors import Beta, Prior

_CELLS_PER_BEND = 5
_MEAN_PAIRS = 512
_LARGEST_LOG_ODDS = 200.0


class SmoothModel:
    """The smooth model set up for some counts; both samplers start from it.

    Masses run over the bins and an extra one at each end. `point` maps each to the nearest bin
    with cases, whose risk it takes. A `family` over those bins replaces the usual prior.
    """

    def __init__(self, counts: Counts, prior: Prior, family: Family | None = None) -> None:
        self.counts, self.labelled, self.unseen = (
            counts,
            counts.labelled or counts,
            prior.prevalence,
        )
        # Where no case has a label, only a prior from other labels can say much of the curve.
        self.blind = not family and bool(counts.labelled and counts.imputation.stretches)
        cases = counts.positives + counts.negatives
        self.filled = np.flatnonzero(cases)
        self.shapes = with_end_bins(
            cases / np.mean(counts.design.effects if counts.design else 1), self.unseen
        )
        self.point = np.searchsorted(self.filled[:-1], np.arange(-1, len(cases) + 1))
        self.family = family or build_family(counts, self.filled)
        offsets, columns = self.family.offsets[:, self.point], self.family.columns[:, self.point]
        self.by_mass = Family(self.family.log_weights, offsets, columns)
        # Neighbouring bins have almost the same risk, so the likelihood pools them into cells.
        runs = (
            even_runs(
                own.positives[self.filled],
                own.negatives[self.filled],
                _CELLS_PER_BEND * bends_for(counts),
            )
            for own in (counts, self.labelled)
        )
        self.starts = np.union1d(*runs)
        # The weight, in each bin, that says as much about risk as one independent case.
        self.dispersion = np.ones(len(cases))
        self.clustering = Clustering(1.0, 1.0, np.empty((len(cases), 0)))
        self.regression = self._regress()
        for _ in range(2 if counts.design and counts.design.sources else 0):
            self._estimate_dispersion()
            self.regression = self._regress()

    def _in_cells(self, weights: Array) -> Array:
        """From weights of shape (..., bins) to independent cases of shape (..., cells)."""
        return np.add.reduceat((weights / self.dispersion)[..., self.filled], self.starts, axis=-1)

    def _regress(self) -> Regression:
        positives, cases = (
            self.labelled.positives,
            self.labelled.positives + self.labelled.negatives,
        )
        noise = np.tile(self.clustering.noise[self.filled], (len(self.family.columns), 1, 1))
        family = replace(self.family, columns=np.dstack([self.family.columns, noise]))
        family = family.averaged(self.starts, (cases / self.dispersion)[self.filled].clip(1e-100))
        return approximate(family, self._in_cells(positives), self._in_cells(cases))

    def _estimate_dispersion(self) -> None:
        """From the residuals of the most probable curve."""
        counts, best = self.counts, self.regression.probabilities.argmax()
        log_odds = np.log(self.odds(self.regression.kept[[best]], self.regression.modes[[best]]))
        risk = expit(log_odds[0, 1:-1])
        negative, positive = row_weights(counts)
        by_row = risk * negative + (1 - risk) * positive
        if counts.design is not None and "clusters" in counts.design.sources:
            cases = counts.positives + counts.negatives
            self.clustering = clustering(counts.design, risk, cases, by_row)
        self.dispersion = self.clustering.fine * by_row

    def _coefficients(
        self, weights: Weights, settings: Settings, rng: np.random.Generator
    ) -> tuple[Array, Array, float]:
        """Each draw's curve and coefficients, and the share of the sampler's moves accepted."""
        if self.counts.design is None:
            chain, acceptance = self.regression.sample(settings.chains, settings.draws, rng)
            return chain.curves, chain.coefficients, acceptance

        def positives_and_cases(negatives: Array, positives: Array) -> Array:
            return np.array([self._in_cells(positives), self._in_cells(positives + negatives)])

        bins, matrix = len(self.dispersion), self.counts.design.matrix
        units = positives_and_cases(
            matrix[:, :bins].toarray(), matrix[:, bins : 2 * bins].toarray()
        )
        drawn = positives_and_cases(weights.negatives[:, 1:-1], weights.positives[:, 1:-1])
        return *newton_draws(self.regression, drawn, units, self.family.columns.shape[2], rng), 1.0

    def odds(self, curves: Array, coefficients: Array) -> Array:
        """The odds of a positive in each mass: shape (draws, bins + 2)."""
        odds = self.by_mass.log_odds(curves, coefficients[:, : self.family.columns.shape[2]])
        np.clip(odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS, out=odds)
        return np.asarray(np.exp(odds, out=odds))

    def _doubt_stretches(self, odds: Array, rng: np.random.Generator) -> None:
        if self.blind:
            doubt_stretches(self.counts, odds, rng)

    @cached_property
    def _weighted_risks(self) -> tuple[Array, Array, Array]:
        """A fixed importance sample, so that the means and the choice ignore the user's seed."""
        proposals = self.regression.propose(_MEAN_PAIRS, np.random.default_rng(0), mirrored=True)
        odds = self.odds(proposals.curves, proposals.coefficients)
        self._doubt_stretches(odds, np.random.default_rng(0))
        return softmax(proposals.log_weights), odds / (1 + odds), 1 / (1 + odds)

    def means(self) -> Means:
        weights, *chances = self._weighted_risks
        means = {}
        for joint, rate, chance in zip(("tp", "fp"), ("tpr", "fpr"), chances, strict=True):
            masses = chance * self.shapes
            means[joint] = at_thresholds(weights @ masses / self.shapes.sum())
            # The mean of a Dirichlet-weighted share, to second order.
            masses /= masses.sum(axis=1, keepdims=True) + chance
            means[rate] = at_thresholds((weights / masses.sum(axis=1)) @ masses)
            means[rate] /= means[rate][0]
        return Means(**means, prevalence=np.array(means["tp"][0]))

    def expected_masses(self, masses: Array) -> Array:
        negatives, positives, *amounts = masses
        cases = negatives + positives
        fits = self.regression.refitted(self._in_cells(positives), self._in_cells(cases))
        risk = np.zeros_like(cases)
        if self.counts.labelled is not None:
            cases = self.shapes[1:-1]
        for curve, chance, modes in zip(*fits, strict=True):
            odds = self.odds(np.full(len(modes), curve), modes)[:, 1:-1]
            risk += chance[:, None] * odds / (1 + odds)
        worth = [cases * risk * self.per_positive(sums, positives) for sums in amounts]
        return np.array([cases * (1 - risk), cases * risk, *worth])

    def mean_risk(self) -> Array:
        """In each mass: shape (bins + 2,)."""
        weights, risks, _ = self._weighted_risks
        return np.asarray((weights @ risks).clip(1e-15, 1 - 1e-15))

    def misfit(self) -> Misfit:
        # A long run of bins varies as the curve's level does.
        dispersion = self.dispersion * self.clustering.broad / self.clustering.fine
        return misfit(self.labelled, self.mean_risk()[1:-1], dispersion)

    def draw(self, settings: Settings, rng: np.random.Generator) -> tuple[Curves, Array, float]:
        """The curves, each one's coefficients, and the share of the sampler's moves accepted."""
        weights = self._weights(settings.draws * settings.chains, rng)
        chosen, coefficients, acceptance = self._coefficients(weights, settings, rng)
        self._doubt_stretches(odds := self.odds(chosen, coefficients), rng)
        curves = self._curves(weights, odds)
        return replace(curves, exact=self.means()), coefficients, acceptance

    def draw_prior(self, size: int, rng: np.random.Generator) -> Curves:
        """Given the scores, and the share of positives on which the curves are centred."""
        chosen = rng.choice(len(self.family.log_weights), size, p=np.exp(self.family.log_weights))
        coefficients = rng.standard_normal((size, self.family.columns.shape[2]))
        return self._curves(self._weights(size, rng), self.odds(chosen, coefficients))

    def _weights(self, size: int, rng: np.random.Generator) -> Weights:
        half = Beta(self.unseen.a / 2, self.unseen.b / 2)  # the classes' weights are pooled
        if self.counts.labelled is None:
            return draw_weights(self.counts, Prior(half, half), size, rng)
        cases = gamma_draws(self.shapes, size, rng)
        return Weights(cases, np.zeros_like(cases), None, np.zeros(size))

    def _curves(self, weights: Weights, odds: Array) -> Curves:
        bin_amount, amounts = self._amounts(weights)
        negative = np.add(weights.negatives, weights.positives, out=weights.negatives)
        negative /= np.add(odds, 1, out=weights.positives)
        positive = np.multiply(negative, odds, out=odds)
        positives, negatives = positive.sum(axis=1), negative.sum(axis=1)
        amounts = None if amounts is None else amounts * positive
        curves = Weights(
            negative, positive, amounts, positives / (positives + negatives)
        ).into_curves()
        return replace(curves, bin_amount=bin_amount)

    def _amounts(self, weights: Weights) -> tuple[Array, Array] | tuple[None, None]:
        """A positive's mean amount in each bin, and its draws with the end bins."""
        if self.counts.amounts is None or weights.amounts is None:
            return None, None
        draws = self.per_positive(weights.amounts[:, 1:-1], weights.positives[:, 1:-1])
        mean = self.per_positive(self.counts.amounts[0], self.counts.positives)
        return mean, np.pad(draws, [(0, 0), (1, 1)], "edge")

    def per_positive(self, sums: Array, positives: Array) -> Array:
        """A ratio by bin. Bins with no positive have mass too, so neighbours are pooled."""
        worth = self.counts.effective
        # Pooled more widely, the bias would outgrow the interval on a large test set.
        hats = hat_functions(worth.positives, least=min(worth.n_positives / 25, 150))
        return np.asarray(sums @ hats.T / np.maximum(positives @ hats.T, 1e-300) @ hats)


def doubt_stretches(counts: Counts, odds: Array, rng: np.random.Generator) -> None:
    """Where there are no labels, every other draw leaves the curve for what is really known."""
    imputation, own = counts.imputation, odds[::2, 1:-1]
    weights = gamma_draws(np.pad(counts.observed, [(0, 0), (1, 1)]), len(own), rng)
    imputation.fill_stretches(weights, risks := np.zeros(own.shape), rng)
    risks = risks[:, imputation.blind].clip(1e-12, 1 - 1e-12)
    own[:, imputation.blind] = risks / (1 - risks)
