"""What its limits did to one curve's pick: which bind, and what they cost."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesroc.data.scale import Place
from bayesroc.limits.guarantees import ROUNDING_COST, Guarantee, posterior_chance
from bayesroc.solvers.curve import GainCurve, tied_best
from bayesroc.utility.objective import Metric

_LOOSER = 1.5  # half as many errors again


def guarantees_of(curve: GainCurve) -> tuple[Guarantee, ...]:
    """At the pick."""
    criterion, pick, last = curve.criterion, curve.pick, len(curve.allowed) - 1
    tied = [tied_best(criterion, curve.allowed_without(i)) for i in range(len(curve.constraints))]
    costs = [float(criterion[best].max() - criterion[pick]) for best in tied]
    binding = [cost > ROUNDING_COST * np.abs(criterion).max() for cost in costs]
    if tied and not any(binding):
        # Two constraints can each hide the other's effect.
        free = np.where(curve.fit.scale.candidate, criterion, -np.inf).argmax()
        binding = [criterion[free] > criterion[pick] and not met[free] for met in curve.met]
    for index, best in enumerate(tied):
        if isinstance(curve.payoff, Metric) and (best[0] == 0 or best[-1] == last):
            costs[index] = math.nan
    guarantees = []
    for tested, binds, cost in zip(chosen_guarantees(curve, pick), binding, costs, strict=True):
        guarantee = tested._replace(binds=bool(binds), cost=cost if binds else 0.0)
        guarantees.append(guarantee.with_posterior(tested.posterior_probability))
    return tuple(guarantees)


def chosen_guarantees(curve: GainCurve, position: int, group: str | None = None) -> list[Guarantee]:
    """At a position that these cases chose: its tests allow for that, and no breach is sought."""
    guarantees = []
    for limit, chances in zip(curve.constraints, curve.chances, strict=True):
        guarantee = Guarantee.tested(limit, float(chances[position]), None, group)
        by_posterior = posterior_chance(curve.fit, limit, Place(position))
        guarantees.append(guarantee.with_posterior(by_posterior))
    return guarantees


class Loosened(NamedTuple):
    """A limit that allows half as many errors again, and what the aim would gain under it."""

    limit: float
    gain: float


def loosened(curve: GainCurve, index: int) -> Loosened:
    limits, constraint = list(curve.constraints), curve.constraints[index]
    if constraint.rate.startswith("lr_"):
        limit = constraint.limit * (_LOOSER if constraint.is_cap else 1 / _LOOSER)
    else:
        slack = min(constraint.limit, 1 - constraint.limit) * (_LOOSER - 1)
        limit = constraint.limit + slack if constraint.is_cap else constraint.limit - slack
    limits[index] = replace(constraint, limit=float(f"{limit:.6g}"))
    looser = GainCurve(curve.fit, curve.payoff, constraints=limits, quantile=curve.quantile)
    best = looser.criterion[looser.allowed].max(initial=-np.inf)
    return Loosened(limits[index].limit, best - curve.criterion[curve.pick])
