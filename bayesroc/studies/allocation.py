"""Where along the scores new labels would help a decision most. docs/method.md says why."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.limits.actions import EndLimit
from bayesroc.limits.constraints import Constraint, as_constraints
from bayesroc.limits.rates import safe_side
from bayesroc.models.base import Fit
from bayesroc.models.outcomes import Outcomes
from bayesroc.solvers.actions import TriageProblem
from bayesroc.solvers.curve import GainCurve
from bayesroc.utility.actions import are_actions

# Cells, evenly spaced in the logit of a case's rank.
_STEP, _FURTHEST_LOGIT = 0.05, 12
RANKS = np.r_[0, expit(np.arange(-_FURTHEST_LOGIT, _FURTHEST_LOGIT, _STEP)), 1]
_WIDTHS, _MIDDLES = np.diff(RANKS), (RANKS[1:] + RANKS[:-1]) / 2
_BLUR = 0.35  # in that logit: how far labels spread round the best threshold's rank
# Whatever the model believes, these shares of all labels, and of each round's, are spread out.
_SPREAD, _LEAST_SPREAD = 0.15, 0.04
_BROAD = -np.diff(np.sqrt(1 - RANKS))
_DRAWS = 1000  # of the best threshold's rank
# An optimum beyond these ranks is settled by the last few scores.
_LOWEST_RANK, _HIGHEST_RANK = 0.02, 0.998
_SAFE_END = 0.48  # how far from the middle rank a limit's safe end is taken to lie
# The first round's density is (distance from the end + offset) ** power, which is finite there.
_TILT_OFFSET, _TILT_POWER = 0.005, -0.7
_TILT_SHARE, _GUESS_SHARE = 0.7, 0.3  # of the first round, if the scores claim a threshold
_LEAST_VARIANCE = 0.25  # of a label, against that at the prevalence: a risk seen as 0 may not be
_MOST_LOG_LABELS, _HALVINGS = 80.0, 60  # the bracket and steps of the bisection in `running`
_NUDGE = 1e-6  # the share of cases in a finite difference
_NO_INFLUENCE = 1e-6  # under this, a finite difference is only rounding
_LEAST_INFLUENCE = 1e-9  # so that the cells' weights never sum to 0


class Allocation(NamedTuple):
    """For each cell: the share of all labels that it should have, and those that it has.

    `edges` counts the unlabelled cases under each cell's edges.
    """

    wanted: Array
    labels: Array
    edges: Array

    def running(self, size: float) -> Array:
        """How many of `size` new labels go under each edge. They fill the worst gaps first."""
        room = np.diff(self.edges)
        low, high = 0.0, _MOST_LOG_LABELS
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            gaps = np.expm1(middle) * self.wanted - self.labels
            new = gaps.clip(_LEAST_SPREAD * size * _BROAD, room)
            if new.sum() >= size:
                high = middle
            else:
                low = middle
        return np.asarray(np.r_[0, new.cumsum()] * min(size, room.sum()) / max(new.sum(), TINY))


def first_allocation(pool: int, guesses: Sequence[float], constraints: Any) -> Allocation:
    """With no labels yet. `guesses` are the ranks at which the scores claim a threshold to be."""
    limits = as_constraints(constraints, actions=True)
    # Positives are seldom common, so most thresholds are high; a floor on NPV is the exception.
    density = (1 + _TILT_OFFSET - _MIDDLES) ** _TILT_POWER
    if any(safe_side(limit) < 0 and limit.rate in ("npv", "lr_negative") for limit in limits):
        density = density + (_TILT_OFFSET + _MIDDLES) ** _TILT_POWER
    tilted = _shares(_WIDTHS * density)
    if inside := [rank for rank in guesses if _LOWEST_RANK < rank < _HIGHEST_RANK]:
        tilted = _TILT_SHARE * tilted + _GUESS_SHARE * _around(np.array(inside), 2 * _BLUR)
    return Allocation(tilted, 0 * tilted, np.rint(pool * RANKS))


def allocation(fit: Fit, payoff: Any, constraints: Any, pool: Array) -> Allocation:
    """`pool` counts the unlabelled cases under each of the fit's thresholds."""
    seen = np.zeros(len(pool) - 1)
    if fit.evidence and not fit.evidence.stated:
        seen = fit.evidence.observed.sum(axis=0)
    labels = np.r_[0, seen.cumsum()]
    ranks = (pool + labels) / (pool[-1] + labels[-1])
    edges, labels = (np.interp(RANKS, ranks, cumulative) for cumulative in (pool, labels))
    # Single labels would make the gaps look random.
    labels = gaussian_filter1d(np.diff(labels) / _WIDTHS, _BLUR / _STEP / 2) * _WIDTHS
    means = fit.chooser.curves.means
    positives, cases = (
        gaussian_filter1d(-np.diff(np.interp(RANKS, ranks, flagged)), _BLUR / _STEP)
        for flagged in (means.tp, means.tp + means.fp)
    )
    risk = positives / cases.clip(TINY)
    least_variance = means.prevalence * (1 - means.prevalence) * _LEAST_VARIANCE
    noise = _WIDTHS * np.sqrt((risk * (1 - risk)).clip(least_variance))
    parts = [_shares(noise)]
    if payoff is not None or as_constraints(constraints, actions=True):
        parts = [
            _focus(*threshold, ranks, noise) for threshold in _thresholds(fit, payoff, constraints)
        ]
    wanted = (1 - _SPREAD) * np.mean(parts, axis=0) + _SPREAD * _BROAD
    return Allocation(wanted, labels, np.rint(edges))


def _thresholds(
    fit: Fit, payoff: Any, constraints: Any
) -> Iterator[tuple[GainCurve, Sequence[Constraint], Array]]:
    """For each one: its problem, its limits, and its best position by draw, or -1 for none."""
    if are_actions(payoff):
        whole = TriageProblem.of(fit, payoff, constraints=constraints)
        positions, gains = whole.best_by_draw(fit.chooser.curves.take(slice(_DRAWS)))
        for index, step in enumerate(whole.steps):
            ends = [limit for limit in whole.limits if isinstance(limit, EndLimit)]
            binding = [limit.limit for limit in ends if limit.index == index]
            yield step, binding, np.where(gains > -np.inf, positions[index], -1)
        return
    limits = as_constraints(constraints)
    aims = [(payoff, list(limits))]
    if payoff is None:  # each threshold goes as far as its limit allows
        aims = [("tpr" if safe_side(limit) >= 0 else "tnr", [limit]) for limit in limits]
    for aim, aim_limits in aims:
        problem = GainCurve(fit, aim, constraints=aim_limits)
        positions, gains, _ = problem.scan(problem.curves.take(slice(_DRAWS)))
        yield problem, aim_limits, np.where(gains > -np.inf, positions, -1)


def _focus(
    problem: GainCurve, limits: Sequence[Constraint], best: Array, ranks: Array, noise: Array
) -> Array:
    """Around the best threshold; and, as far as a limit binds, over the cases in its rate."""
    curves, rows = problem.curves, slice(len(best))
    # Where no threshold meets the limits, the safe end comes closest.
    safe_end = 0.5 + _SAFE_END * np.sign(sum(map(safe_side, limits)))
    at = np.where(best >= 0, ranks[best], safe_end)
    free = problem.payoff.gain(curves.outcomes(rows, slice(None)), problem.values((rows, None)))
    unlimited = curves.outcomes(np.arange(len(best)), free.argmax(axis=1))
    flagged = np.searchsorted(np.sort(at), _MIDDLES) / len(at)
    middle = np.clip(np.searchsorted(ranks, np.median(at)), 1, len(ranks) - 2)
    binding, parts = [], []
    for limit in limits:
        over, under = _influence(limit, curves.mean_outcomes().at(middle))
        if over + under > _NO_INFLUENCE:  # the share flagged needs no labels
            binding.append(1 - limit.holds(unlimited).mean())
            influence = over * flagged + under * (1 - flagged) + _LEAST_INFLUENCE
            parts.append(_shares(noise * influence))
    weights = np.array(binding) / max(sum(binding), 1)
    return np.asarray(np.array([*weights, 1 - weights.sum()]) @ [*parts, _around(at, _BLUR)])


def _influence(limit: Constraint, at: Outcomes) -> Array:
    """How far a label moves the limit's rate, if its case is flagged and if it is not."""
    # The base; then a flagged negative turned positive; then an unflagged one turned positive.
    tp = at.tp + np.array([1, 2, 1]) * _NUDGE
    fp = at.fp + np.array([2, 1, 2]) * _NUDGE
    prevalence = at.prevalence + np.array([0, 1, 1]) * _NUDGE
    base, *moved = getattr(Outcomes(tp / prevalence, fp / (1 - prevalence), prevalence), limit.rate)
    return np.asarray(np.nan_to_num(np.abs(moved - base) / _NUDGE))


def _around(ranks: Array, blur: float) -> Array:
    cells = np.searchsorted(logit(RANKS[1:-1]), logit(ranks.clip(_LOWEST_RANK, _HIGHEST_RANK)))
    return _shares(
        gaussian_filter1d(np.bincount(cells, minlength=len(_WIDTHS)) * 1.0, blur / _STEP)
    )


def _shares(weights: Array) -> Array:
    return np.asarray(weights / weights.sum())
