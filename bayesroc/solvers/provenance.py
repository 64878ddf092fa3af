"""The policy that a fit gives: its thresholds in doubles, and a record of where it came from."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bayesroc.data.labels import class_key
from bayesroc.data.scale import Scale, as_float32
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.limits.constraints import AtLeast, AtMost, Constraint
from bayesroc.models.base import Fit
from bayesroc.policy.rule import Policy
from bayesroc.spelling import spelled

_NAMES = {"score": "score_name", "group": "group_name", "positive_class": "positive_class"}


def in_doubles(scale: Scale, threshold: float) -> float:
    """A threshold that flags the same float32 scores, even once they are read as float64."""
    if not scale.float32:
        return float(threshold)
    rounded = float(as_float32(threshold))
    return min(threshold, rounded) if scale.higher_is_positive else max(threshold, rounded)


def as_compared(scale: Scale, threshold: float) -> float:
    """A policy compares in float64. This threshold flags the same scores in float32."""
    if not scale.float32:
        return threshold
    rounded = as_float32(threshold)
    if scale.sign * rounded >= scale.sign * threshold:
        return threshold
    return float(np.nextafter(np.float32(rounded), np.float32(scale.sign * np.inf)))


def _shared(values: Iterable[Any]) -> Any:
    """The value that all have; None if they differ, or it is blank."""
    first, *rest = values
    return first if all(value == first for value in rest) and first != "" else None


def _names(fits: Sequence[Fit]) -> dict[str, Any]:
    counts = [fit.evidence or fit.counts for fit in fits]
    return {
        key: _shared(getattr(cases, name, None) for cases in counts) for key, name in _NAMES.items()
    }


def basis_record(fit: Fit) -> dict[str, str | float | None]:
    counts = fit.evidence or fit.counts
    positives, negatives = counts.seen if counts else (None, None)
    record = {"model": fit.name, "n_positives": positives, "n_negatives": negatives}
    if counts and counts.unlabelled is not None:
        record["n_unlabelled"] = float(counts.unlabelled.sum())
    if counts and counts.stated:
        figures = counts.stated.sensitivity, counts.stated.specificity
        record["stated_accuracy"] = "sensitivity {}, specificity {}".format(*figures)
    if counts and counts.follow_up:
        record |= {
            "horizon": counts.follow_up[0].horizon,
            "n_censored": counts.follow_up[0].censored,
        }
    return record


def basis_of(fits: Sequence[Fit]) -> dict[str, Any]:
    """The model and the numbers of cases, of one fit or of several with no cases in common."""
    records = pd.DataFrame(map(basis_record, fits))
    basis = {
        name: _shared(records.pop(name))
        for name in ("model", "horizon", "stated_accuracy")
        if name in records
    }
    return basis | dict(records.astype(float).sum(skipna=False).to_dict())


def about(fits: Sequence[Fit], **asked: Any) -> dict[str, Any]:
    """Where a policy came from, and what was `asked` of it."""
    origin = _names(fits)
    if (limit := _shared(fit.scale.detection_limit for fit in fits)) is not None:
        origin["detection_limit"] = limit
    settings = [
        asdict(fit.settings) | {"prior": str(fit.settings.prior)} if fit.settings else None
        for fit in fits
    ]
    options = {
        name: list(map(repr, value)) if isinstance(value, tuple) else value
        for name, value in asked.items()
    }
    return origin | basis_of(fits) | {"settings": (_shared(settings) or {}) | options}


def check_positive_class(name: str, policy: Policy, given: str, negatives: Sequence[str]) -> None:
    positive = policy.about.get("positive_class")
    if positive and class_key(str(positive)) in map(class_key, negatives):
        raise InputError(
            f"{name} must have the policy's positive class, {positive!r}; got {given!r}, with "
            f"{positive!r} as a negative. Check {spelled('pos_label')}"
        )


def another_score(policy: Policy, score_name: str) -> list[Finding]:
    """If the policy was made for a score of another name."""
    made_for = policy.about.get("score")
    if not (made_for and score_name) or made_for == score_name:
        return []
    renamed = (("score", made_for, score_name),)
    return [Finding("policy-differs", renamed=renamed, prevalence=None, limits=())]


def recorded_limits(policy: Policy) -> list[Constraint]:
    """Those that a policy was chosen under, from the reprs that `about` keeps."""
    settings = policy.about.get("settings")
    reprs = settings.get("constraints") if isinstance(settings, dict) else None
    limits = []
    for text in reprs or ():
        try:
            call: Any = ast.parse(text, mode="eval").body
            fields = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            kind = {"AtMost": AtMost, "AtLeast": AtLeast}[call.func.id]
            limits.append(kind(fields["rate"], fields["limit"], action=fields.get("action")))
        except (AttributeError, KeyError, SyntaxError, TypeError, ValueError):
            raise InputError(
                f"constraints must be given, as the policy's own can't be read; got {text!r}"
            ) from None
    return limits


def differences(policy: Policy, fit: Fit, has_limits: bool) -> Iterator[Finding]:
    """Where an audit leaves out what a saved rule says that it was chosen under."""
    settings = policy.about.get("settings")
    settings = settings if isinstance(settings, dict) else {}
    if counts := fit.evidence or fit.counts:
        check_positive_class(
            "the posterior", policy, counts.positive_class, counts.negative_classes
        )
    names = _names([fit])
    renamed = tuple(
        (key, policy.about[key], names[key])
        for key in ("score", "positive_class")
        if names[key] and policy.about.get(key) not in (None, names[key])
    )
    prevalence = settings.get("prevalence") if fit.curves.outside_prevalence is None else None
    limits = [limit for key in ("constraints", "joint") for limit in settings.get(key) or ()]
    left_out = () if has_limits else tuple(limits)
    if renamed or prevalence or left_out:
        yield Finding("policy-differs", renamed=renamed, prevalence=prevalence, limits=left_out)


def make_policy(scale: Scale, origin: dict[str, Any], thresholds: Any, **rule: Any) -> Policy:
    return Policy(
        thresholds=thresholds,
        higher_is_positive=scale.higher_is_positive,
        levels=scale.levels,
        about=origin if isinstance(thresholds, dict) else origin | {"group": None},
        **rule,
    )
