"""A limit on some rule, and how sure it is to hold."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from bayesroc.data.scale import Place
from bayesroc.limits.bounds import broken_by_model, chance_at
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.rates import CLASS_RATES, MONOTONE
from bayesroc.models.base import Fit

ROUNDING_COST = 1e-12  # of the gain: a limit that costs less than this does not bind
_TIE = 1e-9  # two probabilities that differ by less are one figure, rounded twice


class _Fields(NamedTuple):
    constraint: Constraint
    probability: float
    binds: bool = False
    cost: float = 0.0


class Guarantee(_Fields):
    """A constraint on some rule.

    `probability` is how sure it is to hold. `binds` says that it moved the pick, and `cost` is the
    utility per case that dropping it alone would gain: NaN if the aim is a rate that flagging
    everybody or nobody would then maximise. In an audit, `probability_broken` is how sure it is not
    to hold, and `group` is the one that it is about, if any.

    For a limit on one threshold, `posterior_probability` is the model's own figure. `probability`
    is lower where the test on the counts is less sure, and `decided_by` says which of them it is.
    """

    posterior_probability: float | None = None
    probability_broken: float | None = None
    group: str | None = None

    @classmethod
    def tested(
        cls, limit: Constraint, probability: float, broken: float | None, group: str | None = None
    ) -> "Guarantee":
        guarantee = cls(limit, probability)
        guarantee.probability_broken, guarantee.group = broken, group
        return guarantee

    def with_posterior(self, probability: float | None) -> "Guarantee":
        guarantee = copy(self)
        guarantee.posterior_probability = probability
        return guarantee

    @property
    def decided_by(self) -> str | None:
        if self.posterior_probability is None:
            return None
        return "counts" if self.probability < self.posterior_probability - _TIE else "posterior"

    @property
    def required(self) -> float:
        return self.constraint.probability

    @property
    def met(self) -> bool:
        return self.probability >= self.required

    @property
    def broken(self) -> bool:
        return (self.probability_broken or 0) >= self.constraint.opposite().probability

    def subject(self, constraint: Constraint | None = None) -> str:
        where = "" if self.group is None else f" in {self.group!r}"
        return f"{constraint or self.constraint}{where}"

    def to_dict(self) -> dict[str, object]:
        constraint = replace(self.constraint, _alias="")  # programs get one name for each rate
        record = self._asdict() | {
            "constraint": self.subject(constraint),
            "required": self.required,
        }
        if self.posterior_probability is not None:
            record["posterior_probability"] = self.posterior_probability
            record["decided_by"] = self.decided_by
        if self.probability_broken is not None:
            record["probability_broken"] = self.probability_broken
        return record


def posterior_chance(fit: Fit, limit: Constraint, place: Place) -> float:
    """By the model alone, with no unseen case and no allowance for a search."""
    if limit.rate in CLASS_RATES:  # whose chance may have a closed form
        return 1 - float(broken_by_model(fit, limit, place.beyond)[place.position])
    return float(limit.holds(fit.curves.at(place)).mean())


def chance_across(fit: Fit, limit: Constraint, edges: Sequence[Place]) -> float:
    """At a threshold that these cases did not choose: its place, or both edges of its bin."""
    # Across a bin of the user's own, which may be wide, only a monotone rate is known.
    if len(edges) > 1 and fit.scale.fixed and limit.rate not in MONOTONE:
        return 0.0
    return min(chance_at(fit, limit, edge) for edge in edges)


def guarantees_at(
    fit: Fit, limits: Sequence[Constraint], edges: Sequence[Place], group: str | None = None
) -> list[Guarantee]:
    """At a threshold that these cases did not choose, so that a breach can be shown too."""
    guarantees = []
    for limit in limits:
        chance_held = chance_across(fit, limit, edges)
        chance_broken = chance_across(fit, limit.opposite(), edges)
        by_posterior = min(posterior_chance(fit, limit, edge) for edge in edges)
        guarantee = Guarantee.tested(limit, chance_held, chance_broken, group)
        guarantees.append(guarantee.with_posterior(by_posterior))
    return guarantees
