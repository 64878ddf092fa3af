"""How far each group's log-odds stand from the pooled curve's: a logistic random-effects model.

A group's contrast is a level, a slope and some bends, each normal between groups. Their three
spreads lie on a grid, weighed by Laplace's approximation to the evidence. Groups meet only in the
effects' means, so the work is linear in their number. Any one group may be an outlier, which has
the widest spreads: a score can fail in one market alone.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from bayesroc._types import Array

BENDS = 5


class _ContrastPrior(NamedTuple):
    """Spreads between groups in log-odds, each with its weight; the first is "no difference".

    `outlier` is each group's chance of being one.
    """

    levels: dict[float, float]
    slopes: dict[float, float]
    bends: dict[float, float]
    outlier: float


_PRIOR = _ContrastPrior(
    levels={0: 0.3, 0.1: 0.15, 0.2: 0.17, 0.35: 0.15, 0.6: 0.12, 1: 0.07, 2: 0.04},
    slopes={0: 0.45, 0.1: 0.2, 0.2: 0.17, 0.4: 0.12, 1: 0.06},
    bends={0: 0.65, 0.15: 0.25, 0.6: 0.1},
    outlier=0.03,
)
_MEAN_SD = np.array([3, 2, *[1] * BENDS])  # the prior on the groups' mean level, slope and bends
_WIDEST = -1  # the grid's last point, which has an outlier's spreads
_RANK_IN_SLOPE = 0.5  # so that groups may differ in slope even if the pooled curve is flat
_LEAST_SLOPE_SD = 0.05  # keeps the standardised slope finite
_MOST_STEPS, _MOST_HALVINGS = 50, 30  # of Newton's method
_CONVERGED = 1e-3  # the log density that the last step gained
_DENSITY_ROUNDING = 1e-10  # relative: a smaller fall in the log density is no reason to halve


def basis(log_odds: Array, information: Array) -> Array:
    """The level, the slope and the bends at each bin, centred where the labels say most."""
    share = information / information.sum()
    rank = share.cumsum() - share / 2
    slope = log_odds - share @ log_odds + _RANK_IN_SLOPE * (rank - 0.5)
    slope /= max(np.sqrt(share @ slope**2), _LEAST_SLOPE_SD)
    waves = np.arange(2, BENDS + 2)
    bends = np.cos(np.pi * np.outer(rank, waves)) * 2 / waves
    return np.column_stack([np.ones(len(rank)), slope, bends])


class Contrasts:
    """The groups' coefficients on `columns`, from counts of shape (groups, cells)."""

    def __init__(self, offset: Array, columns: Array, positives: Array, cases: Array) -> None:
        choices = product(_PRIOR.levels.items(), _PRIOR.slopes.items(), _PRIOR.bends.items())
        grid = np.array(list(choices))  # (points, kinds of term, spread and weight)
        self.spreads = grid[..., 0].repeat([1, 1, BENDS], axis=1)[:, None]
        spreads, terms = self.spreads, columns.shape[1]
        products = (columns[:, :, None] * columns[:, None]).reshape(len(columns), -1)

        def evaluate(mean: Array, effects: Array) -> tuple[Array, Array]:
            log_odds = offset + (mean[:, None] + spreads * effects) @ columns.T
            log_likelihood = _log_likelihood(log_odds, positives, cases).sum(axis=(1, 2))
            effects_penalty = (effects**2).sum(axis=(1, 2)) / 2
            mean_penalty = mean**2 @ _MEAN_SD**-2.0 / 2
            return log_odds, log_likelihood - effects_penalty - mean_penalty

        mean, effects = np.zeros((len(grid), terms)), np.zeros((len(grid), len(cases), terms))
        log_odds, density = evaluate(mean, effects)
        for _ in range(_MOST_STEPS):
            risk = expit(log_odds)
            score = (positives - cases * risk) @ columns
            self.information = ((cases * risk * (1 - risk)) @ products).reshape(*score.shape, terms)
            # Newton's step for the means, with each group's own effects solved out.
            link = spreads[..., None] * self.information
            self.within = np.linalg.inv(link * spreads[:, :, None] + np.eye(terms))
            self.follow = self.within @ link
            effects_step = _times(self.within, spreads * score - effects)
            precision = (self.information - link.mT @ self.follow).sum(axis=1)
            self.between = np.linalg.inv(precision + np.diag(_MEAN_SD**-2.0))
            gradient = (score - _times(link.mT, effects_step)).sum(axis=1) - mean / _MEAN_SD**2
            mean_step = _times(self.between, gradient)
            effects_step -= _times(self.follow, mean_step[:, None])
            before = density
            for _ in range(_MOST_HALVINGS):
                log_odds, density = evaluate(mean + mean_step, effects + effects_step)
                worse = density < before - _DENSITY_ROUNDING * np.abs(before)
                if not worse.any():
                    break
                mean_step[worse] /= 2
                effects_step[worse] /= 2
            mean, effects = mean + mean_step, effects + effects_step
            if (density - before).max() < _CONVERGED:
                break
        volumes = np.linalg.slogdet(self.within)[1] / 2
        group_evidence = _log_likelihood(log_odds, positives, cases).sum(axis=2)
        group_evidence += volumes - (effects**2).sum(axis=2) / 2
        outlier_log_odds = group_evidence[_WIDEST] - group_evidence + logit(_PRIOR.outlier)
        self.outliers = expit(outlier_log_odds)
        evidence = density + (volumes + np.logaddexp(0, outlier_log_odds)).sum(axis=1)
        evidence += np.linalg.slogdet(self.between)[1] / 2
        self.chances = softmax(np.log(grid[..., 1]).sum(axis=1) + evidence)
        # What all the groups share is left to the pooled curve and its prior.
        self.modes = (mean - mean[0])[:, None] + spreads * effects

    def draw(self, size: int, rng: np.random.Generator, mirrored: bool = False) -> Array:
        """Shape (groups, draws, terms). `mirrored` pairs them up, to steady a mean.

        The noise that is common to all groups is left to the pooled curve.
        """
        slots = np.searchsorted(self.chances.cumsum()[:-1], (rng.permutation(size) + 0.5) / size)
        is_outlier = rng.random((self.modes.shape[1], size)) < self.outliers[slots].T
        usual = self._draw(slots, rng, mirrored)
        wide = self._draw(np.full_like(slots, _WIDEST), rng, mirrored)
        if mirrored:
            is_outlier = np.tile(is_outlier, (1, 2))
        return np.where(is_outlier[..., None], wide, usual)

    def _draw(self, slots: Array, rng: np.random.Generator, mirrored: bool) -> Array:
        draws = rng.standard_normal((self.modes.shape[1], len(slots), self.modes.shape[2]))
        for slot in np.unique(slots):
            rows, information = slots == slot, self.information[slot]
            mean_root = np.linalg.cholesky(self.between[slot])
            mean = rng.standard_normal(draws[0, rows].shape) @ mean_root.T
            noise = draws[:, rows] @ np.linalg.cholesky(self.within[slot]).mT
            noise = self.spreads[slot] * (noise - mean @ self.follow[slot].mT)
            total = information.sum(axis=0) + np.diag(_MEAN_SD**-2.0)
            common = (noise @ information).sum(axis=0) @ np.linalg.inv(total)
            draws[:, rows] = self.modes[slot][:, None] + noise - common
        if not mirrored:
            return draws
        return np.hstack([draws, 2 * self.modes[slots].swapaxes(0, 1) - draws])


def _log_likelihood(log_odds: Array, positives: Array, cases: Array) -> Array:
    """Binomial, for each cell."""
    return np.asarray(positives * log_odds - cases * np.logaddexp(0, log_odds))


def _times(matrices: Array, vectors: Array) -> Array:
    return np.asarray((matrices @ vectors[..., None])[..., 0])
