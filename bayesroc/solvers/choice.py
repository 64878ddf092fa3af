"""The figures on the best single threshold. `Decision` documents them."""

import math
from dataclasses import asdict
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from bayesroc.data.scale import Place, Scale
from bayesroc.limits.guarantees import Guarantee
from bayesroc.models.curves import Means
from bayesroc.policy.rule import Policy
from bayesroc.solvers.binding import Loosened, guarantees_of, loosened
from bayesroc.solvers.by_case import per_case_gain
from bayesroc.solvers.curve import MATERIAL_LOSS, GainCurve
from bayesroc.solvers.doubts import answer_findings
from bayesroc.solvers.estimates import Estimate, Frozen, Interval
from bayesroc.solvers.new_cases import NewCases, OverTrivial, new_case_draws, summarise
from bayesroc.solvers.rates import eer_estimate, rates_table
from bayesroc.solvers.regret import NearBest, RegretSources, near_best, regret_sources
from bayesroc.solvers.threshold import policy_of
from bayesroc.utility.objective import Metric

# The figures in a pickle, by how they are stored.
_AS_THEY_ARE = (
    "threshold",
    "ci_prob",
    "payoff",
    "expected_regret",
    "utility_quantile",
    "per_case_gain",
)
_TABLES = ("rates", "out_of_sample")
_TUPLES = {
    "threshold_interval": Interval,
    "utility": Estimate,
    "utility_nobody": Estimate,
    "utility_everybody": Estimate,
    "implied_eer": Estimate,
    "regret_sources": RegretSources,
    "means": Means,
}


class Choice(Frozen):
    """The pick of one curve, which may be a group's or a rival's."""

    def __init__(self, curve: GainCurve, ci_prob: float) -> None:
        self.curve, self.ci_prob = curve, ci_prob
        self.scale, self.payoff = curve.fit.scale, curve.payoff
        self.threshold = curve.threshold
        self.findings = answer_findings(curve, self._pick)
        by_quantile = curve.quantile is not None
        self.utility_quantile = float(curve.criterion[curve.pick]) if by_quantile else None

    @property
    def _pick(self) -> Place:
        return Place(self.curve.pick)

    @cached_property
    def threshold_interval(self) -> Interval:
        return self.curve.optimum_interval(self.ci_prob)

    @cached_property
    def rates(self) -> pd.DataFrame:
        return rates_table(self.curve.fit, self._pick, self.ci_prob)

    @cached_property
    def utility(self) -> Estimate:
        return self.curve.utility_at(self._pick, self.ci_prob)

    @cached_property
    def utility_nobody(self) -> Estimate:
        return self.curve.utility_at(Place(len(self.scale.cuts) - 1), self.ci_prob)

    @cached_property
    def utility_everybody(self) -> Estimate:
        return self.curve.utility_at(Place(0), self.ci_prob)

    @cached_property
    def implied_eer(self) -> Estimate:
        return eer_estimate(self.curve.fit, self._pick, self.ci_prob)

    @cached_property
    def expected_regret(self) -> float:
        return float(self.curve.regret_at(self._pick).mean())

    @cached_property
    def near_best(self) -> NearBest | None:
        return near_best(self.curve)

    @cached_property
    def policy(self) -> Policy:
        return policy_of(self.curve)

    @cached_property
    def means(self) -> Means:
        return self.curve.fit.curves.means

    @cached_property
    def regret_sources(self) -> RegretSources:
        return regret_sources(self.curve)

    @cached_property
    def per_case_gain(self) -> float | None:
        return per_case_gain(self.curve)

    @cached_property
    def is_per_case_gain_material(self) -> bool:
        """Whether it is large, and more than optimism explains."""
        if not self.per_case_gain:
            return False
        return self.per_case_gain > MATERIAL_LOSS * self.curve.at_stake + 2 * self.curve.optimism

    @cached_property
    def loosened(self) -> list[Loosened | None]:
        """For each limit whose cost has no meaning, what a looser one would gain."""
        return [
            loosened(self.curve, index) if math.isnan(guarantee.cost) else None
            for index, guarantee in enumerate(self.guarantees)
        ]

    @cached_property
    def guarantees(self) -> tuple[Guarantee, ...]:
        return guarantees_of(self.curve)

    @cached_property
    def new_cases(self) -> NewCases:
        return new_case_draws(self.curve)

    @cached_property
    def out_of_sample(self) -> pd.DataFrame:
        return summarise(self.new_cases.means, self.new_cases.draws, self.ci_prob)

    @cached_property
    def over_trivial(self) -> OverTrivial | None:
        """None where ignoring the score is no rival: under limits, or for a rate, or if it won."""
        if isinstance(self.payoff, Metric) or self.curve.constraints or np.isinf(self.threshold):
            return None
        return self.new_cases.over_trivial


def figures_record(choice: Choice) -> dict[str, Any]:
    """The figures as plain data, for a pickle. docs/file-format.md has the layout."""
    record = {name: getattr(choice, name) for name in _AS_THEY_ARE}
    record |= {name: getattr(choice, name).to_dict("tight") for name in _TABLES}
    record |= {name: tuple(getattr(choice, name)) for name in _TUPLES}
    record["policy"] = choice.policy.to_json()
    record["scale"] = asdict(choice.scale)
    record["guarantees"] = [tuple(guarantee) for guarantee in choice.guarantees]
    record["posterior_probabilities"] = [each.posterior_probability for each in choice.guarantees]
    record["near_best"] = None
    if choice.near_best is not None:
        max_loss, probability, intervals, roundest = choice.near_best
        record["near_best"] = max_loss, probability, list(map(tuple, intervals)), roundest
    return record


def figures_from(record: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `figures_record`, as a choice's attributes."""
    figures = {name: record[name] for name in _AS_THEY_ARE}
    figures |= {name: pd.DataFrame.from_dict(record[name], "tight") for name in _TABLES}
    figures |= {name: kind(*record[name]) for name, kind in _TUPLES.items()}
    figures["policy"] = Policy.from_json(record["policy"])
    figures["scale"] = Scale(**record["scale"])
    pairs = zip_longest(record["guarantees"], record.get("posterior_probabilities", ()))
    figures["guarantees"] = tuple(
        Guarantee(*fields).with_posterior(probability) for fields, probability in pairs
    )
    figures["near_best"] = None
    if record["near_best"] is not None:
        max_loss, probability, ends, roundest = record["near_best"]
        intervals = tuple(Interval(*pair) for pair in ends)
        figures["near_best"] = NearBest(max_loss, probability, intervals, roundest)
    return figures
