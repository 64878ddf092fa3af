"""From counts to draws of the smooth model."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bayesroc._types import Array
from bayesroc.data.binning import even_runs
from bayesroc.data.counts import Counts, tail_sums
from bayesroc.errors import ReliabilityWarning
from bayesroc.models.beta_binomial import concentration, draw_masses
from bayesroc.models.curves import rates_from_masses
from bayesroc.models.smooth.family import bends_for, build_family
from bayesroc.models.smooth.goodness import misfit
from bayesroc.models.smooth.inference import approximate
from bayesroc.posterior import Settings, State
from bayesroc.priors import Prior

_CELLS_PER_BEND = 5
_MEAN_PAIRS = 512
_LEAST_ACCEPTANCE = 0.1
_LARGEST_LOG_ODDS = 200.0


class SmoothFit:
    """The smooth model set up for some counts; both samplers start from it.

    Masses run over the bins and an extra one at each end. `point` maps each to the nearest bin
    with cases, whose risk it takes.
    """

    def __init__(self, counts: Counts, prior: Prior) -> None:
        self.counts = counts
        cases = counts.positives + counts.negatives
        self.filled = np.flatnonzero(cases)
        self.shapes = concentration(cases, prior.prevalence)
        self.point = np.searchsorted(self.filled[:-1], np.arange(-1, len(cases) + 1))
        self.family = build_family(counts, self.filled)
        positives, cases = counts.positives[self.filled], cases[self.filled]
        # Neighbouring bins have almost the same risk, so the likelihood pools them into cells.
        starts = even_runs(positives, cases - positives, _CELLS_PER_BEND * bends_for(counts))
        self.regression = approximate(
            self.family.averaged(starts, cases),
            np.add.reduceat(positives, starts),
            np.add.reduceat(cases, starts),
        )

    def odds(self, curves: Array, coefficients: Array) -> Array:
        """The odds of a positive in each mass: shape (draws, bins + 2)."""
        odds = self.family.log_odds(curves, coefficients).take(self.point, axis=1)
        np.clip(odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS, out=odds)
        return np.asarray(np.exp(odds, out=odds))

    @cached_property
    def _weighted_risks(self) -> tuple[Array, Array, Array]:
        """A fixed importance sample, so that the means, and so the pick, ignore the user's seed."""
        proposals = self.regression.propose(_MEAN_PAIRS, np.random.default_rng(0), mirrored=True)
        odds = self.odds(proposals.curves, proposals.coefficients)
        return softmax(proposals.log_weights), odds / (1 + odds), 1 / (1 + odds)

    def means(self) -> dict[str, Array]:
        weights, *chances = self._weighted_risks
        means = {}
        for joint, rate, chance in zip(("tp", "fp"), ("tpr", "fpr"), chances, strict=True):
            masses = chance * self.shapes
            means[joint] = _at_thresholds(weights @ masses / self.shapes.sum())
            # The mean of a Dirichlet-weighted share, to second order.
            masses /= masses.sum(axis=1, keepdims=True) + chance
            means[rate] = _at_thresholds((weights / masses.sum(axis=1)) @ masses)
            means[rate] /= means[rate][0]
        return means | {"prevalence": np.array(means["tp"][0])}

    def doubts(self) -> Iterator[ReliabilityWarning]:
        weights, risks, _ = self._weighted_risks
        if problem := misfit(self.counts, (weights @ risks)[1:-1]).problem:
            yield ReliabilityWarning(
                f"The smooth curve contradicts the counts: {problem}. Use the default, "
                "model='beta-binomial', which assumes nothing about the curve's shape.",
                "poor-fit",
            )


def sample(counts: Counts, settings: Settings, rng: np.random.Generator) -> State:
    fit = SmoothFit(counts, settings.prior)
    chain, acceptance = fit.regression.sample(settings.chains, settings.draws, rng)
    odds = fit.odds(chain.curves, chain.coefficients)
    negative = draw_masses(fit.shapes, len(odds), rng)
    negative /= odds + 1
    positive = np.multiply(negative, odds, out=odds)
    positives, negatives = positive.sum(axis=1), negative.sum(axis=1)
    doubts = list(fit.doubts())
    if acceptance < _LEAST_ACCEPTANCE:
        doubts.append(
            ReliabilityWarning(
                f"The fast sampler accepted only {acceptance:.0%} of its moves, so the intervals "
                "are rough. Pass sampler='nuts'.",
                "poor-sampling",
            )
        )
    return State(
        scale=counts.scale,
        chains=settings.chains,
        draws={
            "prevalence": positives / (positives + negatives),
            "log_prior": -(chain.coefficients**2).sum(axis=1) / 2,
            **rates_from_masses("tpr", positive),
            **rates_from_masses("fpr", negative),
        },
        exact=fit.means(),
        curve="smooth",
        counts=counts,
        warnings=tuple(doubts),
    )


def _at_thresholds(masses: Array) -> Array:
    """The mass flagged at each threshold, from that of the bins and the two ends."""
    sums = tail_sums(masses)
    return np.concatenate([sums[:1], sums[2:-2], [0.0]])
