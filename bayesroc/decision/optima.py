"""The distribution of the best threshold, behind its interval, plot and probabilities."""

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.decision.estimates import Interval, layer_rng, quantiles, tails
from bayesroc.decision.valuation import Valuation
from bayesroc.posterior import State

# The mean weight of the unseen case. docs/method.md gives the trade of coverage against width.
_UNSEEN_WEIGHT = 1.5


def optimum_draws(valuation: Valuation) -> Array:
    """Draws of the position of the population's best threshold."""
    state, positions = valuation.state, _feasible_optima(valuation)
    if state.evidence is not None and state.curve == "steps":
        positions = _spread(state.evidence, positions, valuation.slope)
    elif state.evidence is not None and state.curve == "smooth":
        # Some optima come from the counts alone, in case the true curve has a step.
        rough, curves = valuation.curves.rough_at(state), valuation.curves.rough
        others = Valuation(rough, valuation.payoff, curves, constraints=valuation.constraints)
        positions = np.concatenate([positions, _feasible_optima(others)])
    return positions if positions.size else np.array([valuation.pick])


def _feasible_optima(valuation: Valuation) -> Array:
    positions, gains = valuation.optima
    return np.asarray(positions[gains > -np.inf])


def _spread(counts: Counts, positions: Array, slope: float | None) -> Array:
    """Move each draw's optimum as far as one unseen case could pull it: shape (draws,).

    A step curve has no mass between cases, so its optimum always sits just under a positive and
    just over a negative, and is too sure of itself. Half the draws go down through that run of
    negatives and half go up through the positives, until the run ends or the cases passed have
    cost what the unseen case of the other class would gain.
    """
    rng = layer_rng(0)
    rank = np.r_[0, np.cumsum(counts.positives + counts.negatives)]
    index, last = np.arange(len(rank)), len(rank) - 1
    run_start = np.maximum.accumulate(np.where(np.r_[True, counts.positives > 0], index, 0))
    run_end = np.minimum.accumulate(np.where(np.r_[counts.negatives > 0, True], index, last)[::-1])
    negatives_per_positive = counts.n_negatives / (counts.n_positives * slope) if slope else 1
    unseen = rng.exponential(_UNSEEN_WEIGHT, len(positions))
    start = rank[positions]
    target = np.where(
        np.arange(len(positions)) % 2,
        np.maximum(rank[run_start[positions]], start - unseen * negatives_per_positive),
        np.minimum(rank[run_end[::-1][positions]], start + unseen / negatives_per_positive),
    )
    moved = np.searchsorted((rank[1:] + rank[:-1]) / 2, target)
    # An infinity already stands for everything beyond the scores; moving it would only narrow.
    stays = (rank[moved] == start) | (positions == 0) | (positions == last)
    return np.where(stays, positions, moved)


def optimum_interval(state: State, optima: Array, pick: int, ci_prob: float) -> Interval:
    """The central interval of the optima, over whole gaps, and stretched to hold the pick."""
    first, last = map(int, quantiles(optima, tails(ci_prob)))
    rung = rungs(state)
    inside = np.flatnonzero((rung >= rung[min(first, pick)]) & (rung <= rung[max(last, pick)]))
    return Interval(*state.scale.span(inside[0], inside[-1]))


def rungs(state: State) -> Array:
    """A rank for each threshold, shared by those with nothing between them."""
    return np.concatenate([[0], np.cumsum(np.diff(state.means["tpr"] + state.means["fpr"]) < 0)])
