"""Choosing the thresholds between several actions: a `Problem` for each, kept in order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesroc._types import Array
from bayesroc.data.scale import Place
from bayesroc.decision.action_limits import BandLimit, EndLimit, action_limit
from bayesroc.decision.actions import Action, Step
from bayesroc.decision.chain import Window, best_chain, overlap
from bayesroc.decision.constraints import as_constraints
from bayesroc.decision.estimates import Estimate, estimate
from bayesroc.decision.guarantees import Guarantee
from bayesroc.decision.problem import Problem
from bayesroc.decision.reliability import choice_warnings, few_cases, model_only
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
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves
from bayesroc.models.outcomes import Outcomes
from bayesroc.policy.rule import Policy

Limit = EndLimit | BandLimit


def _without_amounts(fit: Fit) -> Fit:
    return replace(fit, curves=replace(fit.curves, has_amounts=False, bin_amount=None))


class Boundary(Problem):
    """One threshold, between the actions that get cases on either side, and `within` its room."""

    def __init__(self, whole: "TriageProblem", index: int, block: range, within: Array) -> None:
        self.whole, self.index, self.within = whole, index, within
        self.limits = [
            own for own in whole.limits if isinstance(own, EndLimit) and own.index in block
        ]
        step = Step(whole.actions, block.start, block.stop)
        super().__init__(whole.fit, step, constraints=[own.limit for own in self.limits])

    @cached_property
    def chances(self) -> list[Array]:
        return [own.chances for own in self.limits]

    @cached_property
    def allowed(self) -> Array:
        return np.asarray(self.allowed_without(None) & self.within)

    def _solve(self, curves: Curves) -> tuple[Array, Array]:
        if self.whole.apart:  # each cut-off has its own limit, even where the two were joined
            limits = [limit.limit for limit in self.limits if limit.index == self.index]
            payoff = self.whole.steps[self.index].payoff
            return Problem(self.fit, payoff, constraints=limits)._solve(curves)
        positions, gains = self.whole.solve(curves)
        own = positions[self.index]
        if not self.whole.limits:
            rows = np.arange(curves.size)
            step = self.payoff.gain(curves.outcomes(rows, own), self.values(rows))
            own = self._or_beyond(curves, own, step)
        return own, gains


class TriageProblem(RuleProblem):
    """`apart` marks a grey zone: its limits alone set each threshold, even if the two cross."""

    dim = "action"

    def __init__(
        self, fit: Fit, actions: Sequence[Action], apart: bool = False, /, **options: Any
    ) -> None:
        if unknown := options.keys() - {"constraints", "joint_probability"}:
            raise InputError(f"with actions, only limits can be given; got {', '.join(unknown)}")
        if apart:  # it counts cases, whatever their amounts
            fit = fit.changed(_without_amounts)
        self.fit: Fit = fit
        self.payoff = self.actions = tuple(actions)
        self.apart, self.labels = apart, [action.name for action in actions]
        self.names = self.labels[1:]
        self.joint_probability = options.get("joint_probability")
        self.constraints = as_constraints(
            options.get("constraints", ()), self.joint_probability, actions=True
        )
        self.limits = [action_limit(fit, own, self.labels) for own in self.constraints]
        self.steps = [Problem(fit, Step(actions, i, i + 1)) for i in range(len(actions) - 1)]
        self._solved: dict[Curves, tuple[Array, Array]] = {}

    def vary(self, fit: Fit, payoff: Any) -> "TriageProblem":
        return TriageProblem(
            fit,
            payoff,
            self.apart,
            constraints=self.constraints,
            joint_probability=self.joint_probability,
        )

    def _windows(
        self, limits: Iterable[Limit], block: Outcomes | None = None
    ) -> list[Window | None]:
        """By the limits' chances; or in each draw of a `block`."""
        bands = [own for own in limits if isinstance(own, BandLimit)]
        found = [(own.index, own.window_in(block) if block else own.window) for own in bands]
        return [overlap([w for i, w in found if i == index]) for index in range(1, len(self.steps))]

    def _best(self, limits: Sequence[Limit]) -> tuple[Array, float]:
        """The positions with the highest mean gain under these limits, and that gain."""
        gains = [np.where(self.fit.scale.candidate, step.mean_gain, -np.inf) for step in self.steps]
        for own in limits:
            if isinstance(own, EndLimit):
                gains[own.index][own.chances < own.given.probability] = -np.inf
        positions, gain = best_chain([own[None] for own in gains], self._windows(limits))
        return positions[:, 0], float(gain[0])

    def solve(self, curves: Curves) -> tuple[Array, Array]:
        """Each draw's best positions, of shape (thresholds, draws), and their gain."""
        if curves in self._solved:
            return self._solved[curves]
        candidate, found = self.fit.scale.candidate, []
        for rows, block in curves.blocks():
            values = self.steps[0].values((rows, None))
            gains = [np.where(candidate, s.payoff.gain(block, values), -np.inf) for s in self.steps]
            for limit in self.limits:
                if isinstance(limit, EndLimit):
                    gains[limit.index][~limit.holds(block)] = -np.inf
            found.append(best_chain(gains, self._windows(self.limits, block)))
        positions, totals = zip(*found, strict=True)
        return self._solved.setdefault(curves, (np.hstack(positions), np.concatenate(totals)))

    def _room(self, positions: Array, block: range) -> Array:
        """Where some equal thresholds may move together, while the others stay."""
        index = np.arange(len(self.fit.scale.cuts))
        trial = [
            index if i in block else np.full_like(index, own) for i, own in enumerate(positions)
        ]
        room = np.ones(len(index), dtype=bool)
        for (lower, upper), window in zip(pairwise(trial), self._windows(self.limits), strict=True):
            first, last = (end[0, upper] for end in window) if window else (0, upper)
            room &= (first <= lower) & (lower <= last)
        return room

    @cached_property
    def parts(self) -> Mapping[str, Boundary]:
        positions, gain = self._best(self.limits)
        if gain == -np.inf:
            raise self._refusal()
        # A band that gains nothing is closed, or it would get cases in production.
        total = sum(np.abs(step.mean_gain).max() for step in self.steps)
        for index in range(len(positions) - 1):
            for block in self._blocks(positions):
                if index in block and index + 1 not in block:
                    trial = np.where(positions == positions[index], positions[index + 1], positions)
                    same = self._gain(trial) >= gain - 1e-13 * total
                    if same and self._boundary(index, block, positions).allowed[trial[index]]:
                        positions = trial
        parts: dict[str, Boundary] = {}
        for block in self._blocks(positions):
            own = {self.labels[i + 1]: self._boundary(i, block, positions) for i in block}
            positions[block] = own[self.labels[block.stop]].pick
            parts |= own
        return parts

    def _boundary(self, index: int, block: range, positions: Array) -> Boundary:
        return Boundary(self, index, block, self._room(positions, block))

    @staticmethod
    def _blocks(positions: Array) -> list[range]:
        """The runs of equal thresholds."""
        runs = (list(run) for _, run in groupby(range(len(positions)), positions.__getitem__))
        return [range(run[0], run[-1] + 1) for run in runs]

    def _gain(self, positions: Iterable[int]) -> float:
        return float(sum(s.mean_gain[at] for s, at in zip(self.steps, positions, strict=True)))

    def _refusal(self) -> InputError:
        alone = [str(own.given) for own in self.limits if self._best([own])[1] == -np.inf]
        cause = f"even {' or '.join(alone)} alone" if alone else "them all at once"
        return InputError(
            f"constraints must leave some thresholds; none meet {cause}, with the probability asked"
        )

    @cached_property
    def thresholds(self) -> tuple[float, ...]:
        found = [own.threshold for own in self.parts.values()]
        sign = self.fit.scale.sign
        # Two that share a gap may each lean to an edge of it.
        return tuple(max(found[: i + 1], key=lambda own: sign * own) for i in range(len(found)))

    @cached_property
    def policy(self) -> Policy:
        scale, asked = self.fit.scale, {} if self.apart else {"actions": self.actions}
        origin = about([self.fit], **asked, constraints=self.constraints)
        thresholds = [in_doubles(scale, own) for own in self.thresholds]
        return make_policy(scale, origin, thresholds, actions=self.labels)

    def _places(self, policy: Policy) -> list[list[Place]]:
        if list(policy.actions) != self.labels or policy.groups:
            raise InputError(
                f"the policy must have the actions {self.labels} and no groups; got {policy!r}"
            )
        return places(policy, [self.fit.scale] * len(self.steps), policy.thresholds)

    def _bands(self, at: Sequence[Place], outcomes: Any) -> Iterator[Outcomes]:
        """Each action's rates, as if its cases were the flagged ones."""
        edges = map(outcomes, [Place(0), *at, Place(len(self.fit.scale.cuts) - 1)])
        for lower, upper in pairwise(edges):
            yield replace(
                lower, tpr=(lower.tpr - upper.tpr).clip(0), fpr=(lower.fpr - upper.fpr).clip(0)
            )

    def worth(self, policy: Policy) -> Worth:
        at = self._places(policy)[0]
        draws = sum(
            (s.gain_at(place) for s, place in zip(self.steps, at, strict=True)), self._base.draws
        )
        return Worth(self._base.mean + self._gain(place.position for place in at), draws)

    def utility(self, policy: Policy, ci_prob: float) -> Estimate:
        first, curves = self.steps[0], self.fit.curves
        drawn_values = first.values(slice(None))
        mean = first.payoff.baseline(curves.mean_outcomes(), first.values())
        draws = first.payoff.baseline(curves.at(Place(0)), drawn_values)
        for step, place in zip(self.steps, self._places(policy)[0], strict=True):
            mean = mean + step.mean_counted_gain[place.position]
            draws = draws + step.payoff.gain(curves.at(place), step.values(slice(None)))
        return estimate(draws, ci_prob, float(mean))

    @cached_property
    def _base(self) -> Worth:
        """If every case got the first action."""
        first, curves = self.steps[0], self.fit.chooser.curves
        mean = first.payoff.baseline(curves.mean_outcomes(), first.values())
        return Worth(
            float(mean), first.payoff.baseline(curves.at(Place(0)), first.values(slice(None)))
        )

    @cached_property
    def best_draws(self) -> Worth:
        positions, gains = self.solve(self.fit.chooser.curves)
        means = sum(s.mean_gain[own] for s, own in zip(self.steps, positions, strict=True))
        claims = (gains - means)[gains > -np.inf]
        return Worth(max(float(claims.mean()), 0) if claims.size else 0.0, self._base.draws + gains)

    @property
    def trivial(self) -> float:
        return self._base.mean + float(np.cumsum([0, *(s.mean_gain[0] for s in self.steps)]).max())

    def verdicts(self, policy: Policy, chosen: bool) -> list[Verdict]:
        found = self._places(policy)
        # Inside bins, a band is narrowest and widest at opposite edges.
        found += [
            [found[1 + (i + turn) % 2][i] for i in range(len(self.steps))]
            for turn in range(len(found) - 1)
        ]
        return [
            Verdict(
                str(own.given),
                own.given.probability,
                *(
                    min(own.chance(at, chosen, against) for at in found)
                    for against in (False, True)
                ),
            )
            for own in self.limits
        ]

    def guarantees(self) -> tuple[Guarantee, ...]:
        at, best = [Place(own.pick) for own in self.parts.values()], self._best(self.limits)[1]
        others = ([own for own in self.limits if own is not skipped] for skipped in self.limits)
        costs = [self._best(rest)[1] - best for rest in others]
        return tuple(
            Guarantee(
                own.given,
                own.chance(at, chosen=True),
                binds := cost > 1e-12 * abs(best),
                cost * binds,
            )
            for own, cost in zip(self.limits, costs, strict=True)
        )

    def table(self, policy: Policy, ci_prob: float) -> pd.DataFrame:
        at, curves, rows = self._places(policy)[0], self.fit.curves, {}
        means = self._bands(at, lambda place: curves.mean_outcomes().at(place.position))
        for name, drawn, mean in zip(self.labels, self._bands(at, curves.at), means, strict=True):
            exact = not any(place.beyond for place in at)
            figures = {
                label: estimate(
                    getattr(drawn, rate), ci_prob, getattr(mean, rate) if exact else None
                )
                for label, rate in (
                    ("share", "share_flagged"),
                    ("risk", "precision"),
                    ("tpr", "tpr"),
                    ("fpr", "fpr"),
                )
            }
            # By its median: a few huge draws can double its mean.
            median = estimate(drawn.lr_positive, 0).low
            figures["likelihood_ratio"] = estimate(drawn.lr_positive, ci_prob, median)
            rows[name] = with_intervals(figures)
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("action")

    def doubts(self, policy: Policy) -> list[ReliabilityWarning]:
        fit = self.fit
        moved = moved_warnings([fit] * len(self.steps), policy.thresholds)
        return [*fit.warnings, *model_only(fit, self.constraints), *few_cases(fit), *moved]

    def warnings(self) -> tuple[ReliabilityWarning, ...]:
        found = {str(own): own for own in self.doubts(self.policy)}
        for name, part in self.parts.items():
            for own in choice_warnings(part):
                if own.code in ("prior-decides", "only-trivial-choice"):
                    words = f"At the threshold where {name!r} begins: {own}"
                    found.setdefault(str(own), ReliabilityWarning(words, own.code))
                else:
                    found.setdefault(str(own), own)
        return tuple(found.values())
