"""From counts to draws of the smooth model, and whether its curve agrees with them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, softmax

from bayesroc._floats import LEAST_CHANCE, LEAST_RISK, TINY
from bayesroc._random import seeded
from bayesroc._types import Array
from bayesroc.data.binning import even_runs
from bayesroc.data.counts import Counts
from bayesroc.data.sampling.gammas import gamma_draws, with_end_bins
from bayesroc.models.curves import Curves, Draws, Means, at_thresholds
from bayesroc.models.records import Misfit
from bayesroc.models.risk_curve import draws_along, grain_of, risk_of
from bayesroc.models.settings import Settings
from bayesroc.models.smooth.family import Curve, bends_for, build_family, level_points
from bayesroc.models.smooth.goodness import misfit
from bayesroc.models.smooth.inference import Regression, regress
from bayesroc.models.smooth.jumps import TOTAL_JUMP_WEIGHT, prior_jumps, with_jumps
from bayesroc.models.smooth.sandwich import (
    Clustering,
    clustering,
    hat_functions,
    newton_draws,
    row_weights,
)
from bayesroc.models.weights import Weights, draw_weights
from bayesroc.priors import Beta, Prior

_CELLS_PER_BEND = 5  # the likelihood's resolution, beside the spline's
_MEAN_PAIRS = 512  # antithetic pairs in the importance sample behind the means
_DISPERSION_ROUNDS = 2  # the dispersion and the pilot curve each depend on the other
# Mean amounts are smoothed over this many positives, or more where that would take too many hat
# functions. Smoothed more widely, the bias would outgrow the interval on a large test set.
_POSITIVES_PER_HAT, _MAX_AMOUNT_HATS = 25, 150


class SmoothModel:
    """The smooth model set up for some counts; both samplers start from it.

    Masses run over the bins and an extra one at each end. `point` maps each to the nearest bin
    with cases, whose risk it takes. Given `curves` over those bins replace the usual prior.
    """

    def __init__(self, counts: Counts, prior: Prior, curves: Sequence[Curve] = ()) -> None:
        self.counts, self.labelled = counts, counts.for_curve
        self.unseen = prior.prevalence
        # Where no case has a label, only a prior from other labels can say much of the curve.
        self.blind = not curves and bool(counts.partial and counts.partial.imputation.stretches)
        cases = counts.positives + counts.negatives
        self.filled = np.flatnonzero(cases)
        self.shares = cases[self.filled] / cases.sum()
        design_effect = np.mean(counts.sampling.effects)
        self.shapes = with_end_bins(cases / design_effect, self.unseen)
        self.point = np.searchsorted(self.filled[:-1], np.arange(-1, len(cases) + 1))
        self.curves = curves
        self.jumping: list[Curve] = []
        if not curves:
            self.curves, self.jumping = build_family(counts, self.filled)
        # Neighbouring bins have almost the same risk, so the likelihood pools them into cells.
        max_cells = _CELLS_PER_BEND * bends_for(counts)
        runs = [
            even_runs(seen.positives[self.filled], seen.negatives[self.filled], max_cells)
            for seen in (counts, self.labelled)
        ]
        levels = level_points(counts, self.filled)
        after_levels = levels[levels + 1 < len(self.filled)] + 1  # each level is a cell by itself
        self.starts = np.unique(np.r_[*runs, levels, after_levels])
        # The weight, in each bin, that says as much about risk as one independent case.
        self.dispersion = np.ones(len(cases))
        self.clustering = Clustering(1.0, 1.0, np.empty((len(cases), 0)))
        if counts.sampling.sources:
            for _ in range(_DISPERSION_ROUNDS):
                self._estimate_dispersion(self._regress(self.curves))
        jumps = with_jumps(self.jumping, self.shares, *self._labels())
        self.starts = np.union1d(self.starts, jumps.places)
        self.regression = self._regress([*self.curves, *jumps.curves])
        self._summarise()

    def _labels(self) -> tuple[Array, Array]:
        """The positives and all the labels at each point, in independent cases."""
        positives = (self.labelled.positives / self.dispersion)[self.filled]
        return positives, positives + (self.labelled.negatives / self.dispersion)[self.filled]

    def _in_cells(self, weights: Array) -> Array:
        """From weights of shape (..., bins) to independent cases of shape (..., cells)."""
        return np.add.reduceat((weights / self.dispersion)[..., self.filled], self.starts, axis=-1)

    def _regress(self, curves: Sequence[Curve]) -> Regression:
        return regress(curves, *self._labels(), self.starts, self.clustering.noise[self.filled])

    def _estimate_dispersion(self, pilot: Regression) -> None:
        """From the residuals of the most probable curve."""
        counts, best = self.labelled, pilot.approximations[int(pilot.probabilities.argmax())]
        log_odds = best.curve.log_odds(best.mode[: best.curve.columns.shape[1]])
        risk = expit(log_odds[self.point[1:-1]])
        negative, positive = row_weights(counts)
        by_row = risk * negative + (1 - risk) * positive
        if counts.design is not None and "clusters" in counts.design.sources:
            cases = counts.positives + counts.negatives
            self.clustering = clustering(counts.design, risk, cases, by_row)
        self.dispersion = self.clustering.fine * by_row

    def _follow(self, weights: Weights, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each draw's curve and coefficients, under that draw's weights for the design's units."""
        assert self.counts.design is not None

        def positives_and_cases(negatives: Array, positives: Array) -> Array:
            return np.array([self._in_cells(positives), self._in_cells(positives + negatives)])

        bins, matrix = len(self.dispersion), self.counts.design.matrix
        units = positives_and_cases(
            matrix[:, :bins].toarray(), matrix[:, bins : 2 * bins].toarray()
        )
        drawn = positives_and_cases(weights.negatives[:, 1:-1], weights.positives[:, 1:-1])
        return newton_draws(self.regression, drawn, units, rng)

    def log_odds(self, slots: Array, coefficients: Array, rng: np.random.Generator) -> Array:
        """Of a positive in each bin: shape (draws, bins)."""
        log_odds = self.regression.log_odds(slots, coefficients)
        if len(self.filled) < len(self.dispersion):
            log_odds = log_odds[:, self.point[1:-1]]
        if self.blind:
            redraw_stretches(self.counts, log_odds, rng)
        return log_odds

    def _summarise(self) -> None:
        """By a fixed importance sample, so that the means and the choice ignore the user's seed."""
        rng = np.random.default_rng(0)
        slots, coefficients, log_weights = self.regression.propose(_MEAN_PAIRS, rng, mirrored=True)
        log_odds = np.pad(self.log_odds(slots, coefficients, rng), [(0, 0), (1, 1)], "edge")
        weights, shapes = softmax(log_weights), self.shapes
        means = {}
        for joint, rate, sign in (("fp", "fpr", -1), ("tp", "tpr", 1)):
            chances = risk_of(sign * log_odds).astype(float)
            mean_chance = weights @ chances
            means[joint] = at_thresholds(mean_chance * shapes / shapes.sum())
            # The mean of a Dirichlet-weighted share, to second order.
            chances /= (chances @ shapes)[:, None] + chances
            means[rate] = at_thresholds((weights / (chances @ shapes)) @ chances * shapes)
            means[rate] /= means[rate][0]
        self.means = Means(**means, prevalence=np.array(means["tp"][0]))
        self.mean_risk: Array = mean_chance.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)  # in each mass
        # The share of the sample that its uneven weights leave in effect.
        self.efficiency = float(1 / (weights @ weights) / len(weights))

    def expected_masses(self, masses: Array) -> Array:
        negatives, positives, *amounts = masses
        cases = negatives + positives
        risk = self.regression.refitted_risks(self._in_cells(positives), self._in_cells(cases))
        risk = risk[:, self.point[1:-1]]
        if self.counts.partial is not None:
            cases = self.shapes[1:-1]
        amount_masses = [cases * risk * self.per_positive(sums, positives) for sums in amounts]
        return np.array([cases * (1 - risk), cases * risk, *amount_masses])

    def misfit(self) -> Misfit:
        # A long run of bins varies as the curve's level does.
        dispersion = self.dispersion * self.clustering.broad / self.clustering.fine
        return misfit(self.labelled, self.mean_risk[1:-1], dispersion)

    @cached_property
    def grain(self) -> Array:
        return grain_of(self.counts)

    def posterior(self, settings: Settings, rng: np.random.Generator) -> Curves:
        size = settings.draws * settings.chains

        def draw(stream: np.random.Generator) -> Draws:
            weights = self._weights(size, stream)
            log_odds, log_prior = self.draw_log_odds(settings, stream, weights)
            return self._draws(weights, log_odds, stream)._replace(log_prior=log_prior)

        bin_amount = None
        if self.counts.amounts is not None:
            bin_amount = self.per_positive(self.counts.amounts[0], self.counts.positives)
        return Curves(seeded(draw, rng), size, bin_amount is not None, self.means, bin_amount)

    def draw_log_odds(
        self, settings: Settings, rng: np.random.Generator, weights: Weights | None = None
    ) -> tuple[Array, Array | None]:
        """Draws of the curve by bin, and of its log prior. Under a design they follow `weights`."""
        if self.counts.design is None:
            slots, coefficients, _ = self.regression.sample(settings.chains, settings.draws, rng)
            return self.log_odds(slots, coefficients, rng), -(coefficients**2).sum(axis=1) / 2
        weights = weights or self._weights(settings.draws * settings.chains, rng)
        return self.log_odds(*self._follow(weights, rng), rng), None

    def draw_prior(self, size: int, rng: np.random.Generator) -> Curves:
        """Given the scores, and the share of positives on which the curves are centred."""
        curves = [*self.curves, *self.jumping]
        weights = np.array([curve.weight for curve in curves])
        weights[len(self.curves) :] *= TOTAL_JUMP_WEIGHT
        draws_per_curve = rng.multinomial(size, weights / weights.sum())
        log_odds = []
        for curve, n_draws in zip(curves, draws_per_curve, strict=True):
            coefficients = rng.standard_normal((n_draws, curve.columns.shape[1]))
            log_odds.append(curve.log_odds(coefficients))
        drawn = np.vstack(log_odds)
        n_jumping = draws_per_curve[len(self.curves) :].sum()
        drawn[size - n_jumping :] += prior_jumps(self.shares, n_jumping, rng)
        drawn = rng.permutation(drawn)[:, self.point[1:-1]].astype(np.float32)
        return Curves.of(self._draws(self._weights(size, rng), drawn, rng))

    def _weights(self, size: int, rng: np.random.Generator) -> Weights:
        """Independent rows need no weights by class, since the curve shares each bin's out."""
        if self.counts.design is None:
            cases = gamma_draws(self.shapes, size, rng)
            return Weights(cases, np.zeros((size, 1)), None, np.zeros(size))
        return self._weights_by_class(size, rng)

    def _weights_by_class(self, size: int, rng: np.random.Generator) -> Weights:
        half = Beta(self.unseen.a / 2, self.unseen.b / 2)
        return draw_weights(self.counts, Prior(half, half), size, rng)

    def _draws(self, weights: Weights, log_odds: Array, rng: np.random.Generator) -> Draws:
        amounts = None
        if self.counts.amounts is not None:
            rows = weights
            if self.counts.design is None:
                # A separate stream, so that amounts change no other draw.
                rows = self._weights_by_class(len(log_odds), *rng.spawn(1))
            assert rows.amounts is not None
            amounts = self.per_positive(rows.amounts[:, 1:-1], rows.positives[:, 1:-1])
        cases = np.add(weights.negatives, weights.positives, out=weights.negatives)
        return draws_along(cases, log_odds, self.grain, rng, amounts)

    def per_positive(self, sums: Array, positives: Array) -> Array:
        """A ratio by bin. Bins with no positive have mass too, so neighbours are pooled."""
        effective = self.counts.effective
        min_hats = min(effective.n_positives / _POSITIVES_PER_HAT, _MAX_AMOUNT_HATS)
        hats = hat_functions(effective.positives, least=min_hats)
        return np.asarray(sums @ hats.T / np.maximum(positives @ hats.T, TINY) @ hats)


def redraw_stretches(counts: Counts, log_odds: Array, rng: np.random.Generator) -> None:
    """In stretches with no label, every other draw takes its risk from the labels beside them."""
    assert counts.partial is not None
    imputation, alternate_draws = counts.partial.imputation, log_odds[::2]
    weights = gamma_draws(np.pad(counts.observed, [(0, 0), (1, 1)]), len(alternate_draws), rng)
    risks = np.zeros(alternate_draws.shape)
    imputation.fill_stretches(weights, risks, rng)
    blind_risks = risks[:, imputation.blind].clip(LEAST_RISK, 1 - LEAST_RISK)
    alternate_draws[:, imputation.blind] = logit(blind_risks)
