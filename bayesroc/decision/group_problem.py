"""Choosing a threshold for each group: a `Problem` for each, tied by any joint limits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.groups import renamed
from bayesroc.data.scale import Place
from bayesroc.decision.constraints import MaxGap, as_constraints
from bayesroc.decision.estimates import Estimate, estimate
from bayesroc.decision.guarantees import Guarantee, guarantees_at
from bayesroc.decision.joint_limits import Gap, JointLimit, Judges, joint_limits
from bayesroc.decision.joint_search import Search
from bayesroc.decision.problem import Problem, as_options, tied_best
from bayesroc.decision.reliability import few_cases, model_only
from bayesroc.decision.rules import (
    RuleProblem,
    Verdict,
    Worth,
    about,
    in_doubles,
    make_policy,
    moved_warnings,
    places,
    with_intervals,
)
from bayesroc.decision.tied import Tied
from bayesroc.decision.utility import Metric, Objective, as_objective
from bayesroc.errors import InputError, ReliabilityWarning, errors_for, warnings_for
from bayesroc.models.base import Fit
from bayesroc.models.outcomes import Outcomes
from bayesroc.models.partial import too_thin_to_sum
from bayesroc.options import check_combination
from bayesroc.policy.rule import Policy

GROUP_OPTIONS = ("joint", "shares")
# A draw's own optimum shows about two thirds of what choosing on a sample flatters it by.
_FLATTERY = 1.5


class PooledRate(Objective):
    """A group's part in a rate over all the groups, whose prevalence is given."""

    linear_in = "outcomes"

    def __init__(self, rate: Metric, prevalence: Array) -> None:
        self.rate, self.prevalence = rate, np.array(prevalence)
        self.label = f"Part in overall {rate.label}"

    def gain(self, outcomes: Outcomes, values: Mapping[str, Any]) -> Array:
        p = self.prevalence
        return self.rate.gain(Outcomes(outcomes.tp / p, outcomes.fp / (1 - p), p), values)

    def __repr__(self) -> str:
        return repr(self.rate)


class GroupProblem(RuleProblem):
    """`parent` is the fit that the groups are the members of, if there is one."""

    dim = "group"

    def __init__(
        self, fits: Mapping[str, Fit], parent: Fit | None, payoff: Any, /, **options: Any
    ) -> None:
        self.fits, self.fit, self.payoff = fits, parent, payoff
        self.names = list(fits)
        self.given = {name: options.pop(name, None) for name in GROUP_OPTIONS}
        self.options = as_options(options)
        self.sure = self.options.get("joint_probability")
        self.joint = as_constraints(self.given["joint"] or (), gaps=True)
        if self.joint:
            self._share_probability()
        if self._too_thin and not all(isinstance(limit, MaxGap) for limit in self.joint):
            raise InputError(
                f"joint needs more labels in each of these {len(fits)} groups, whose rates are too "
                "rough to be summed. Join some groups, or label more"
            )
        if not isinstance(payoff, Mapping):
            payoff = dict.fromkeys(fits, payoff)
        self.free = {}
        for name, own in _checks.per_name("payoff", payoff, fits).items():
            with errors_for(name):
                self.free[name] = Problem(fits[name], self._pooled(own), **self.options)
        self.free = {name: self.free[name] for name in fits}
        if self.given["shares"] is not None:
            self.shares  # noqa: B018  (checked at once)

    @cached_property
    def _too_thin(self) -> bool:
        counts = [fit.evidence for fit in self.fits.values() if fit.evidence]
        return too_thin_to_sum([group.imputation for group in counts if group.labelled])

    def _share_probability(self) -> None:
        if unfit := {"quantile", "max_loss"} & {
            k for k, v in self.options.items() if v is not None
        }:
            raise InputError(
                f"{unfit.pop()} is about one threshold alone, so it can't go with joint"
            )
        if self.sure is not None:
            own = self.options.get("constraints", ())
            shared = as_constraints([*self.joint, *own * len(self.fits)], self.sure, gaps=True)
            self.joint, own = shared[: len(self.joint)], shared[len(self.joint) :][: len(own)]
            self.options = {"constraints": own}

    def _pooled(self, payoff: Any) -> Any:
        """Under joint limits, a rate that is to be maximised is the one over all the groups."""
        rate = as_objective(payoff)
        if not (self.joint and isinstance(rate, Metric) and rate.linear_in == "rates"):
            return rate
        if any(fit.has_amounts for fit in self.fits.values()):
            check_combination("amount", "a payoff by name")
        return PooledRate(
            rate, self.shares @ [f.curves.means.prevalence for f in self.fits.values()]
        )

    def vary(self, fit: Fit, payoff: Any) -> "GroupProblem":
        return GroupProblem(
            fit.members, fit, payoff, **self.options, joint=self.joint, shares=self.given["shares"]
        )

    @cached_property
    def shares(self) -> Array:
        """Each group's share of the cases to come."""
        if (given := self.given["shares"]) is not None:
            found = _checks.per_name("shares", given, self.fits)
            sizes = np.array([_checks.positive("each share", found[name]) for name in self.fits])
            return np.asarray(sizes / sizes.sum())
        counts = [fit.evidence for fit in self.fits.values() if fit.evidence]
        if len(counts) < len(self.fits):
            raise InputError(
                "shares must be given if a posterior came without its counts; got none"
            )
        if not self.fit and any("design_weight" in own.options for own in counts):
            raise InputError(
                "shares must be given for separate fits with design_weight, since each keeps its "
                "weights only in proportion; got none"
            )
        by_class = np.array([own.table.sum(axis=(1, 2)) for own in counts])
        if self.fit and not self.fit.new_group and self.fit.curves.outside_prevalence is not None:
            prevalence = self.fit.curves.means.prevalence
            by_class = by_class / by_class.sum(axis=0) * [1 - prevalence, prevalence]
        return np.asarray(by_class.sum(axis=1) / by_class.sum())

    @cached_property
    def summed(self) -> list[Problem]:
        """The groups' problems for totals, in which each one's prior would add to the others'."""

        def part(fit: Fit) -> Fit:
            own = set(fit.settings.options if fit.settings and not self.fit else ())
            meant = own & {"prevalence", "a prior of your own"}
            return fit if meant else fit.as_part(1 / len(self.fits))

        return [own.vary(part(own.fit)) for own in self.free.values()]

    @cached_property
    def _judges(self) -> Judges:
        fixed = self.given["shares"] is not None
        return Judges([own.fit for own in self.summed], self.fit, self.shares, fixed, self.joint)

    @cached_property
    def limits(self) -> list[JointLimit]:
        return joint_limits(self.joint, self._judges, chosen=True)

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(len(fit.scale.cuts) for fit in self.fits.values())])[:-1]

    @cached_property
    def _gain(self) -> Array:
        for name, own in self.free.items():
            with errors_for(name):
                own.pick  # noqa: B018  (it raises if the group's own limits leave nothing)
        pairs = zip(self.shares, self.free.values(), strict=True)
        return np.concatenate(
            [np.where(own.allowed, w * own.mean_gain, -np.inf) for w, own in pairs]
        )

    def _same_for_all(self) -> Array:
        """Rows that give every group one position; only the infinities, if their scales differ."""
        cuts = [fit.scale.cuts for fit in self.fits.values()]
        if self.fit:
            return np.asarray(self._starts + np.arange(len(cuts[0]))[:, None])
        return np.array([self._starts, self._starts + [len(own) - 1 for own in cuts]])

    def _searched(self, limits: Sequence[JointLimit]) -> Search:
        search = Search(self._gain, self._starts, limits)
        search.index = self._starts + [own.pick for own in self.free.values()]
        return search.run(self._same_for_all()) if limits else search

    @cached_property
    def search(self) -> Search:
        search = self._searched(self.limits)
        if search.miss == 0 and not all(isinstance(own, Gap) for own in self.limits):
            each = [own.flattery() for own in self._tied(search).values()]
            for limit, flattery in zip(self.limits, np.sum(each, axis=0), strict=True):
                limit.flattery = _FLATTERY * max(flattery, 0)
            if any(own.margin(search.index[None]) <= 0 for own in self.limits):
                search = self._searched(self.limits)
        wanted = " and ".join(map(str, self.joint))
        if search.miss > 0:
            raise InputError(
                f"joint must leave some thresholds; none meet {wanted}.{self._offers()}"
            )
        if self._ignores_score(search.index) and (offers := self._offers()):
            raise InputError(
                f"joint must leave thresholds that are of use; under {wanted}, none beats "
                f"flagging nobody or everybody.{offers}"
            )
        return search

    def _ignores_score(self, index: Array) -> bool:
        ends = self._same_for_all()[[0, -1]]
        return bool((index == ends).all(axis=1).any())

    def _offers(self) -> str:
        """The gaps that could be shown in place of any that can't, near the best thresholds."""
        free, offers = self._searched([]), []
        for limit in self.limits if not self._ignores_score(free.index) else ():
            if isinstance(limit, Gap):
                rates = limit.mean[free.index]
                level = np.average(np.nan_to_num(rates), weights=self.shares)
                index = [
                    own[np.nan_to_num(abs(limit.mean[own] - level), nan=9).argmin()]
                    for own in free.choices
                ]
                reach = limit.given.limit - float(limit.margin(np.array([index]))[0])
                if limit.given.limit <= reach:
                    unit = 10.0 ** (math.floor(math.log10(reach)) - 1)
                    shown = (
                        f"a gap in {limit.given.name} of {min((reach // unit + 1) * unit, 1):.2g}"
                    )
                    offers.append(
                        f" Near the best thresholds, these cases can show {shown}, "
                        f"but not {limit.given.limit:g}."
                    )
        return "".join(offers)

    @cached_property
    def parts(self) -> Mapping[str, Problem]:
        return self._tied(self.search) if self.joint else self.free

    def _tied(self, search: Search) -> dict[str, Tied]:
        groups = enumerate(self.free.items())
        return {name: Tied(own, self.shares[i], search, i) for i, (name, own) in groups}

    @cached_property
    def policy(self) -> Policy:
        scales = [fit.scale for fit in self.fits.values()]
        if len({(own.higher_is_positive, own.levels) for own in scales}) > 1:
            raise InputError("a policy needs scores that run the same way, on the same levels")
        asked = {"payoff": repr(self.payoff), "joint": self.joint, **self.options}
        if self.given["shares"] is not None:
            asked["shares"] = dict(zip(self.fits, self.shares, strict=True))
        origin = about([self.fit] if self.fit else list(self.fits.values()), **asked)
        thresholds = {}
        for name, own in self.parts.items():
            with errors_for(name):
                thresholds[name] = in_doubles(own.fit.scale, own.threshold)
        return make_policy(scales[0], origin, thresholds)

    def guarantees(self) -> tuple[Guarantee, ...]:
        index, found = self.search.index, []
        for limit in self.limits:
            others = self._searched([own for own in self.limits if own is not limit])
            cost = float(self._gain[others.index].sum() - self._gain[index].sum())
            binds = cost > 0 and limit.margin(others.index[None])[0] <= 0
            unbounded = isinstance(self.payoff, str) and self._ignores_score(others.index)
            cost = math.nan if unbounded else cost if binds else 0.0
            found.append(Guarantee(limit.given, limit.chance(index), bool(binds), cost))
        return tuple(found)

    def warnings(self) -> Iterator[ReliabilityWarning]:
        """Those that the joint limits call for."""
        if blind := [fit for fit in self.fits.values() if fit.evidence is None]:
            yield from model_only(blind[0], self.joint)
        if self._ignores_score(self.search.index) and not self._ignores_score(
            self._searched([]).index
        ):
            message = "Under the joint limits, no thresholds beat flagging nobody or everybody."
            yield ReliabilityWarning(message, "only-trivial-choice")
        if offers := self._offers():
            yield ReliabilityWarning(
                f"{offers.strip()} It holds here only because the thresholds moved to where the "
                "rate is surer. Label more cases of the smallest groups, or allow a wider gap.",
                "gap-beyond-data",
            )

    def single(self) -> int | None:
        """The best position for all the members of one fit, within every limit; if there is one."""
        assert self.fit is not None
        problems = list(self.free.values())
        allowed = np.all([self.fit.scale.candidate, *(m for own in problems for m in own.met)], 0)
        for limit in self.limits:
            allowed &= limit.margin(self._same_for_all()) > 0
        if not allowed.any():
            return None
        worth = self.shares @ [own.criterion for own in problems]
        if not self.fit.new_group and self.given["shares"] is None and not self.joint:
            # Each group's prior would add to the others'.
            worth = Problem(self.fit, self.payoff, **self.options).criterion
        tied = tied_best(worth, allowed)
        return int(tied[len(tied) // 2])

    def _thresholds(self, policy: Policy) -> list[float]:
        own = policy.thresholds if policy.groups else dict.fromkeys(self.fits, policy.thresholds)
        if policy.groups and self.fit and self.fit.counts:
            columns = policy.about.get("group"), self.fit.counts.group_name
            own = {renamed(group, *columns): thresholds for group, thresholds in own.items()}
        if policy.actions or policy.odds or self.fits.keys() - own.keys():
            raise InputError(
                f"the policy must have one threshold for each of the groups {list(self.fits)[:8]}; "
                f"got {policy!r}"
            )
        return [own[name][0] for name in self.fits]

    def _places(self, policy: Policy) -> list[list[Place]]:
        return places(policy, [fit.scale for fit in self.fits.values()], self._thresholds(policy))

    def total(self, draws: Sequence[Array]) -> Array:
        """Per case, over all the groups."""
        size = min(map(len, draws))
        return np.asarray(self.shares @ [own[:size] for own in draws])

    def gain_over(self, single: int) -> tuple[Array, float]:
        """Draws of what their own thresholds gain over one for all, and how far that flatters."""
        pairs = list(zip(self.summed, self.parts.values(), strict=True))
        gains = [own.gain_at(Place(part.pick)) - own.gain_at(Place(single)) for own, part in pairs]
        return self.total(gains), _FLATTERY * self.best_draws.mean

    def worth(self, policy: Policy) -> Worth:
        pairs = list(zip(self.summed, self._places(policy)[0], strict=True))
        means = [group.mean_gain[place.position] for group, place in pairs]
        draws = [group.gain_at(place) for group, place in pairs]
        return Worth(float(self.shares @ means), self.total(draws))

    def utility(self, policy: Policy, ci_prob: float) -> Estimate:
        # The groups' curves share their labels, and so have no bias to add up.
        groups = (
            [own.vary(own.fit.chooser) for own in self.summed] if self._too_thin else self.summed
        )
        if self._too_thin and not any(own.fit.borrows_labels for own in groups):
            return Estimate(math.nan, math.nan, math.nan)
        pairs = list(zip(groups, self._places(policy)[0], strict=True))
        means = [group.utility_at(place, ci_prob).value for group, place in pairs]
        draws = [group.utility_draws_at(place) for group, place in pairs]
        return estimate(self.total(draws), ci_prob, float(self.shares @ means))

    @property
    def best_draws(self) -> Worth:
        parts = self.parts.values()
        gains = [
            np.nan_to_num(own.optima[1] - own.gain_at(Place(own.pick)), neginf=0) for own in parts
        ]
        optimism = float(self.shares @ [own.optimism for own in parts])
        return Worth(optimism, self.worth(self.policy).draws + self.total(gains))

    @property
    def trivial(self) -> float:
        ends = [[group.mean_gain[end] for group in self.summed] for end in (0, -1)]
        return float(np.max(ends @ self.shares))

    def verdicts(self, policy: Policy, chosen: bool) -> list[Verdict]:
        found, verdicts = self._places(policy), []
        indexes = [self._starts + [place.position for place in row] for row in found]
        certain = not any(place.beyond for place in found[0])
        limits = self.limits if chosen else joint_limits(self.joint, self._judges, False, certain)
        opposite_limits = [
            limit.opposite() for limit in self.joint if not isinstance(limit, MaxGap)
        ]
        breaches = iter(joint_limits(opposite_limits, self._judges, False, certain))
        for given, limit in zip(self.joint, limits, strict=True):
            chance_broken = limit.chance_broken if isinstance(limit, Gap) else next(breaches).chance
            broken = min(map(chance_broken, indexes))
            verdicts.append(
                Verdict(str(given), given.probability, min(map(limit.chance, indexes)), broken)
            )
        for (name, own), *at in zip(self.free.items(), *found, strict=True):
            opposites = guarantees_at(own.fit, [limit.opposite() for limit in own.constraints], at)
            held = [g.probability for g in guarantees_at(own.fit, own.constraints, at)]
            if chosen:
                held = [float(chance[at[0].position]) for chance in own.chances]
            verdicts += [
                Verdict(f"{limit} in {name!r}", limit.probability, holds, opposite.probability)
                for limit, holds, opposite in zip(own.constraints, held, opposites, strict=True)
            ]
        return verdicts

    def table(self, policy: Policy, ci_prob: float) -> pd.DataFrame:
        at = self._places(policy)[0]
        drawn = [fit.curves.at(place) for fit, place in zip(self.fits.values(), at, strict=True)]
        rows = {name: _rates(own, ci_prob) for name, own in zip(self.fits, drawn, strict=True)}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("group")

    def overall(self, policy: Policy, ci_prob: float) -> pd.Series:
        """The rates over all the groups' cases, and the gaps that are limited."""
        positions = [np.array([0, place.position]) for place in self._places(policy)[0]]
        masses = np.array([self._judges.flagged(*pair) for pair in enumerate(positions)], float)

        def outcomes(own: Array) -> Outcomes:
            (negatives, fp), (positives, tp) = own
            return Outcomes(tp / positives, fp / negatives, positives / (positives + negatives))

        found, groups = _rates(outcomes(masses.sum(axis=0)), ci_prob), list(map(outcomes, masses))
        for gap in (own for own in self.joint if isinstance(own, MaxGap)):
            widths = np.ptp([getattr(own, gap.rate) for own in groups], axis=0)
            found |= with_intervals({f"gap_{gap.rate}": estimate(widths, ci_prob)})
        return pd.Series(found)

    def doubts(self, policy: Policy) -> list[ReliabilityWarning]:
        found = list(self.fit.warnings if self.fit else ())
        for (name, own), threshold in zip(self.free.items(), self._thresholds(policy), strict=True):
            fit, limits = own.fit, (*own.constraints, *self.joint)
            doubts = [*fit.warnings, *model_only(fit, limits), *few_cases(fit)]
            found += warnings_for(name, [*doubts, *moved_warnings([fit], [threshold])])
        return found


def _rates(outcomes: Outcomes, ci_prob: float) -> dict[str, float]:
    names = {"share": "share_flagged", "tpr": "tpr", "fpr": "fpr", "precision": "precision"}
    return with_intervals(
        {k: estimate(getattr(outcomes, name), ci_prob) for k, name in names.items()}
    )
