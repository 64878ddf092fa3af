"""What constraints did to a decision: which bind, what they cost."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesroc.data.scale import Place
from bayesroc.decision import summary
from bayesroc.decision.constraints import Constraint, cases_needed, holding_probability_beyond
from bayesroc.decision.valuation import Valuation
from bayesroc.errors import ReliabilityWarning


class Guarantee(NamedTuple):
    """A constraint at some threshold.

    `probability` is how sure it is to hold there. `binds` says that it moved the pick, and `cost`
    is the utility per case that dropping it alone would gain.
    """

    constraint: Constraint
    probability: float
    binds: bool
    cost: float

    def to_dict(self) -> dict[str, object]:
        constraint = self.constraint
        return self._asdict() | {"constraint": str(constraint), "required": constraint.probability}

    def words(self) -> str:
        effect = f"It binds, at a cost of {summary.number(self.cost)}." if self.binds else ""
        if self.probability < self.constraint.probability:
            effect = "It is not met."
        return (
            f"Guarantee {self.constraint}: holds with probability "
            f"{summary.percent(math.floor(1000 * self.probability) / 1000)} "
            f"({summary.percent(self.constraint.probability)} required). {effect}"
        ).strip()


def guarantees_at(valuation: Valuation, place: Place) -> tuple[Guarantee, ...]:
    worth, pick, count = valuation.criterion, valuation.pick, len(valuation.constraints)
    costs = [float(worth[valuation.allowed_without(i)].max() - worth[pick]) for i in range(count)]
    binding = [cost > 1e-12 * np.abs(worth).max() for cost in costs]
    if count and not any(binding):
        # Two constraints can each hide the other's effect.
        free = np.where(valuation.state.scale.candidate, worth, -np.inf).argmax()
        binding = [worth[free] > worth[pick] and not met[free] for met in valuation.met]
    return tuple(
        Guarantee(
            constraint,
            holding_probability_beyond(valuation.state, constraint, place)
            if place.beyond
            else float(chance[place.position]),
            bool(binds),
            cost if binds else 0.0,
        )
        for constraint, chance, binds, cost in zip(
            valuation.constraints, valuation.chances, binding, costs, strict=True
        )
    )


def constraint_doubts(valuation: Valuation) -> Iterator[ReliabilityWarning]:
    state, scale = valuation.state, valuation.state.scale
    finite = np.isfinite(scale.cuts)
    if not valuation.constraints or (valuation.allowed & finite).any():
        return
    advice = []
    for constraint, met in zip(valuation.constraints, valuation.met, strict=True):
        if (met & finite & scale.candidate).any() or not (need := cases_needed(state, constraint)):
            continue
        name, have, least = need
        if have < least:
            advice.append(
                f"Showing {constraint} takes at least {least:,} {name}, "
                f"{least - math.floor(have):,} more than the test set has."
            )
        else:
            advice.append(
                f"There are enough {name} to show {constraint} ({least:,}), but too many share the "
                "most extreme score or bin: finer scores would help more than new cases."
            )
    rules = (summary.rule_words(scale, end) for end in scale.thresholds[valuation.allowed])
    yield ReliabilityWarning(
        " ".join([f"Only the choice to {' or '.join(rules)} meets the constraints.", *advice]),
        "only-trivial-choice",
    )
