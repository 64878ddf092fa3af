"""What audits, sweeps and reports ask of a rule that is more than one threshold."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesroc._types import Array
from bayesroc.data.labels import class_key
from bayesroc.data.scale import Place, Scale, as_float32
from bayesroc.decision.estimates import Estimate
from bayesroc.decision.problem import Problem
from bayesroc.decision.reliability import place_warnings
from bayesroc.decision.summary import basis_record
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.models.base import Fit
from bayesroc.policy.rule import Policy


class Worth(NamedTuple):
    """A rule's utility per case, up to a constant: its posterior mean, and its draws."""

    mean: float
    draws: Array


class Verdict(NamedTuple):
    """How sure it is that a rule meets a limit, and that it breaks it."""

    constraint: str
    required: float
    probability: float
    probability_broken: float

    @property
    def broken(self) -> bool:
        return self.probability_broken >= max(self.required, 0.95)


class RuleProblem(ABC):
    """Several `Problem`s, one for each threshold, whose choices are tied together.

    Attributes
    ----------
    dim, names
        What the thresholds are of, such as "group", and the keys of `parts`.
    """

    dim: str
    names: Sequence[str] = ()
    fit: Fit | None
    payoff: Any

    @abstractmethod
    def vary(self, fit: Fit, payoff: Any) -> "RuleProblem":
        """The same options with another fit and payoff."""

    @property
    @abstractmethod
    def parts(self) -> Mapping[str, Problem]:
        """Each threshold's problem, with the pick that suits the whole."""

    @property
    @abstractmethod
    def policy(self) -> Policy:
        """The best rule. If no rule meets the limits, an `InputError`."""

    @abstractmethod
    def worth(self, policy: Policy) -> Worth:
        """By the curves that compare rules. Only differences in it are shown."""

    @abstractmethod
    def utility(self, policy: Policy, ci_prob: float) -> Estimate:
        """What one rule does, by the fit's own curves."""

    @property
    @abstractmethod
    def best_draws(self) -> Worth:
        """The utility of each draw's own best rule; and, as the mean, how far that flatters."""

    @property
    @abstractmethod
    def trivial(self) -> float:
        """The utility of the best way to ignore the score."""

    def verdicts(self, policy: Policy, chosen: bool) -> list[Verdict]:
        """One for each limit. `chosen` says that these cases had a part in choosing the rule."""
        return []

    @abstractmethod
    def table(self, policy: Policy, ci_prob: float) -> pd.DataFrame:
        """A row for each action or group; each figure with its ``_low`` and ``_high``."""

    @abstractmethod
    def doubts(self, policy: Policy) -> Iterable[ReliabilityWarning]:
        """The warnings on an audit of the rule."""


def places(
    policy: Policy, scales: Sequence[Scale], thresholds: Sequence[float]
) -> list[list[Place]]:
    """Where the thresholds fall; then, if some are inside bins, at the edges on either side."""
    for scale in scales:
        if (policy.higher_is_positive, policy.levels) != (scale.higher_is_positive, scale.levels):
            raise InputError(
                f"the policy must be for the posterior's kind of score, with higher_is_positive="
                f"{scale.higher_is_positive} and the levels {list(scale.levels)}; got "
                f"{policy.higher_is_positive} and {list(policy.levels)}"
            )
    pairs = [
        (scale, as_compared(scale, own)) for scale, own in zip(scales, thresholds, strict=True)
    ]
    nearest = [scale.locate(threshold) for scale, threshold in pairs]
    edges = [[scale.around(threshold)[side] for scale, threshold in pairs] for side in (0, -1)]
    return [nearest, *edges] if any(place.moved for place in nearest) else [nearest]


def moved_warnings(fits: Iterable[Fit], thresholds: Iterable[float]) -> list[ReliabilityWarning]:
    return [
        warning
        for fit, threshold in zip(fits, thresholds, strict=True)
        for warning in place_warnings(fit, threshold, fit.scale.locate(threshold))
    ]


def in_doubles(scale: Scale, threshold: float) -> float:
    """A threshold that flags the same float32 scores, even once they are read as float64."""
    if not scale.float32:
        return float(threshold)
    rounded = float(as_float32(threshold))
    return min(threshold, rounded) if scale.higher_is_positive else max(threshold, rounded)


def as_compared(scale: Scale, threshold: float) -> float:
    """A policy compares in float64. This threshold flags the same scores in float32."""
    if (
        not scale.float32
        or scale.sign * (rounded := as_float32(threshold)) >= scale.sign * threshold
    ):
        return threshold
    return float(np.nextafter(np.float32(rounded), np.float32(scale.sign * np.inf)))


def about(fits: Sequence[Fit], **asked: Any) -> dict[str, Any]:
    """Where a policy came from: one fit, or several with no cases in common."""

    def shared(values: Iterable[Any]) -> Any:
        first, *rest = values
        return first if all(own == first for own in rest) and first != "" else None

    counts = [fit.evidence or fit.counts for fit in fits]
    names = {"score": "score_name", "group": "group_name", "positive_class": "positive_class"}
    found = {key: shared(getattr(own, name, None) for own in counts) for key, name in names.items()}
    if (limit := shared(fit.scale.detection_limit for fit in fits)) is not None:
        found["detection_limit"] = limit
    records = pd.DataFrame(map(basis_record, fits))
    found |= {name: shared(records.pop(name)) for name in ("model", "horizon") if name in records}
    found |= records.astype(float).sum(skipna=False).to_dict()
    settings = [
        fit.settings and asdict(fit.settings) | {"prior": str(fit.settings.prior)} for fit in fits
    ]
    options = {
        name: list(map(repr, value)) if isinstance(value, tuple) else value
        for name, value in asked.items()
    }
    return found | {"settings": (shared(settings) or {}) | options}


def differences(rule: Any, fit: Fit | None, options: Mapping[str, Any]) -> list[ReliabilityWarning]:
    """Where an audit leaves out what a saved rule says that it was chosen under."""
    if not isinstance(rule, Policy) or fit is None:
        return []
    now, found = about([fit]), []
    settings = rule.about.get("settings")
    then = settings if isinstance(settings, dict) else {}
    counts, positive = fit.evidence or fit.counts, rule.about.get("positive_class")
    if counts and positive and class_key(str(positive)) in map(class_key, counts.negative_classes):
        raise InputError(
            f"the posterior must have the policy's positive class, {positive!r}; got "
            f"{counts.positive_class!r}, with {positive!r} as a negative. Check pos_label"
        )
    for name in ("score", "positive_class"):
        if now[name] and rule.about.get(name) not in (None, now[name]):
            found.append(f"the {name.replace('_', ' ')} {rule.about[name]!r}, not {now[name]!r}")
    if then.get("prevalence") and fit.curves.outside_prevalence is None:
        found.append(f"a prevalence of {then['prevalence']}, and none was given here")
    limits = [own for name in ("constraints", "joint") for own in then.get(name) or ()]
    if limits and not options.keys() & {"constraints", "joint", "sensitivity", "specificity"}:
        found.append(f"the limits {', '.join(map(str, limits))}, and none was given here")
    message = f"The policy was chosen with {'; and with '.join(found)}. The verdict ignores that."
    return [ReliabilityWarning(message, "policy-differs")] * bool(found)


def make_policy(scale: Scale, origin: dict[str, Any], thresholds: Any, **rule: Any) -> Policy:
    return Policy(
        thresholds=thresholds,
        higher_is_positive=scale.higher_is_positive,
        levels=scale.levels,
        about=origin if isinstance(thresholds, dict) else origin | {"group": None},
        **rule,
    )


def with_intervals(figures: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """A row of `RuleProblem.table`, from each figure's value and interval."""
    ends = ("", "_low", "_high")
    return {name + end: own[i] for name, own in figures.items() for i, end in enumerate(ends)}


def share_held(holds: Array) -> Array:
    """The share of draws, along the last axis, in which something holds."""
    return np.asarray(np.count_nonzero(holds, axis=-1) / holds.shape[-1])
