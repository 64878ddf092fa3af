"""Curves with jumps, as under a business rule: a finite sum over the places where they may be.

A jump may lie in any gap between scores, which is too many to fit one by one. So a score test says
about how likely each place is, and an even sample of places stands for them all, each with the
prior weight of those that it replaces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax

from bayesroc._types import Array
from bayesroc.models.smooth.family import Curve
from bayesroc.models.smooth.inference import Laplace, approximate


class _JumpPrior(NamedTuple):
    """A jump's normal size in log-odds, and the weight of one more jump beside that of stopping."""

    mean: float
    sd: float
    another: float


# Mostly upward, and often large enough to set the threshold.
_PRIOR = _JumpPrior(mean=1.0, sd=1.6, another=0.4)
_MOST_JUMPS = 6
TOTAL_JUMP_WEIGHT = 1 / (1 - _PRIOR.another)  # of any number of jumps, beside that of just one
_LEAST_WIDTH = 1e-12  # of a gap, which keeps the log of its prior finite
# The Bayes factor at which a jump is shown. Its place then gets a finer sum, and a further jump is
# looked for; until then, curves with a further one have too little weight to matter.
_SHOWN_BAYES_FACTOR = 3.0
_FEW_PLACES, _MANY_PLACES = 16, 48
_TEMPER = 0.5  # spreads the sample wider than the score test would, since that is only a guide


class Jumps(NamedTuple):
    """The curves, and every point at which one of them jumps."""

    curves: list[Curve]
    places: Array


def with_jumps(bases: Sequence[Curve], shares: Array, positives: Array, cases: Array) -> Jumps:
    """From the labels at each point, and each point's share of all the scores."""
    curves: list[Curve] = []
    places: list[int] = []
    prior = _place_prior(shares)
    parents, weight = approximate(bases, positives, cases), 1.0
    max_jumps = min(_MOST_JUMPS, len(prior)) if bases else 0
    for _ in range(max_jumps):
        log_factors = np.array([_log_factors(parent, positives, cases) for parent in parents])
        chances = softmax([parent.log_evidence for parent in parents])
        is_shown = logsumexp(log_factors, b=np.outer(chances, prior)) > np.log(_SHOWN_BAYES_FACTOR)
        # Half by the parents' evidence and half evenly: a poor parent may gain most from a jump.
        by_parent = (chances + 1 / len(parents)) / 2
        by_gap = softmax(np.log(prior) + _TEMPER * log_factors, axis=1)
        sampling_chances = by_parent[:, None] * by_gap
        n_places = _MANY_PLACES if is_shown else _FEW_PLACES
        children = []
        for gap, parent, stands_for in _even_sample(sampling_chances, n_places):
            prior_weight = weight * prior[gap] * stands_for
            children.append(_jumping(parents[parent].curve, gap + 1, shares, prior_weight))
            places.append(gap + 1)
        curves += children
        if not is_shown:
            break
        parents, weight = approximate(children, positives, cases), _PRIOR.another
    return Jumps(curves, np.unique(places).astype(np.intp))


def log_factor_of_a_jump(curve: Curve, shares: Array, positives: Array, cases: Array) -> float:
    """The log Bayes factor of one jump from a curve, anywhere, by the score test."""
    (parent,) = approximate([curve], positives, cases)
    return float(logsumexp(_log_factors(parent, positives, cases), b=_place_prior(shares)))


def prior_jumps(shares: Array, size: int, rng: np.random.Generator) -> Array:
    """Draws of what one jump or more add to the log-odds: shape (size, points)."""
    rises = np.zeros((size, len(shares)))
    if len(shares) > 1:
        rows = np.arange(size).repeat(rng.geometric(1 - _PRIOR.another, size))
        places = 1 + rng.choice(len(shares) - 1, len(rows), p=_place_prior(shares))
        np.add.at(rises, (rows, places), rng.normal(_PRIOR.mean, _PRIOR.sd, len(rows)))
    steps = rises.cumsum(axis=1)
    return np.asarray(steps - (steps @ shares)[:, None])


def _place_prior(shares: Array) -> Array:
    """For each gap: even in the arcsine of the rank, so that the tails get a larger share."""
    middles = np.arcsin(np.sqrt((shares.cumsum() - shares / 2).clip(0, 1)))
    widths = np.diff(middles).clip(_LEAST_WIDTH)
    return np.asarray(widths / widths.sum())


def _log_factors(parent: Laplace, positives: Array, cases: Array) -> Array:
    """The log Bayes factor of a jump in each gap, if the log likelihood were quadratic."""

    def over_each_gap(values: Array) -> Array:
        return values[::-1].cumsum(axis=0)[-2::-1]

    risk = expit(parent.curve.log_odds(parent.mode))
    variance = cases * risk * (1 - risk)
    score = over_each_gap(positives - cases * risk)
    # The curve's own coefficients could make up some of a jump.
    absorbed = over_each_gap(variance[:, None] * parent.curve.columns) @ parent.root.T
    information = (over_each_gap(variance) - (absorbed**2).sum(axis=1)).clip(0)
    precision = information + _PRIOR.sd**-2
    shifted_score = score + _PRIOR.mean / _PRIOR.sd**2
    quadratic_gain = shifted_score**2 / precision - (_PRIOR.mean / _PRIOR.sd) ** 2
    return np.asarray((quadratic_gain - np.log(precision * _PRIOR.sd**2)) / 2)


def _even_sample(chances: Array, size: int) -> list[tuple[int, int, float]]:
    """A systematic sample along the gaps: gap, parent, and one over its chance of being taken."""
    by_gap = chances.T.ravel()
    taken = np.unique(np.searchsorted(by_gap.cumsum()[:-1], (np.arange(size) + 0.5) / size))
    gaps, parents = np.divmod(taken, len(chances))
    return list(zip(gaps, parents, 1 / np.minimum(size * by_gap[taken], 1), strict=True))


def _jumping(curve: Curve, place: int, shares: Array, prior_weight: float) -> Curve:
    """With a step up at this point, centred so that the curve's mean level stays."""
    step = (np.arange(len(shares)) >= place) - shares[place:].sum()
    stepped = Curve(curve.weight * prior_weight, curve.offset + _PRIOR.mean * step, curve.columns)
    return stepped.plus(_PRIOR.sd * step)
