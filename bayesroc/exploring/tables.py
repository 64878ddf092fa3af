"""All that the page's script looks up, as data for JSON. scripts/lookup.js reads it.

A view is the fit at one prevalence, with its answers by ROC slope. The first is the posterior as it
is. As a rule one more view serves for every stated prevalence; but if a limit or the model depends
on the prevalence, each of a few has its own.
"""

import json
import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.scale import Place, Scale
from bayesroc.exploring.candidates import Candidates, label, score_bounds
from bayesroc.findings import Finding
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.worst_case import share_broken
from bayesroc.models.base import Fit
from bayesroc.models.outcomes import ratio
from bayesroc.models.prevalence import with_prevalence
from bayesroc.solvers.by_slope import (
    SLOPES,
    BySlope,
    Ends,
    Steps,
    curves_follow_prevalence,
    depends_on_prevalence,
    is_about_costs,
)
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.doubts import choice_findings, eer_findings
from bayesroc.solvers.estimates import quantiles, tails
from bayesroc.solvers.problem import Cut
from bayesroc.solvers.provenance import in_doubles
from bayesroc.solvers.rates import rate_interval_draws
from bayesroc.solvers.threshold import policy_of
from bayesroc.text.findings import sentence
from bayesroc.text.phrases import interval_ends

_RARE = np.outer(10.0 ** np.arange(-6, -1), [1, 2, 5]).ravel()
_ROUND_PREVALENCES = np.r_[_RARE, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 1 - _RARE[::-1]].round(6)
_ON_EACH_SIDE = 2  # round prevalences that get a view; each takes some tenths of a second
_EVEN_PREVALENCE = 0.5  # of the view for every prevalence; any other would do
# Significant digits: of a rate that is shown, of a slope from bisection, and of an exact one.
_RATE_DIGITS, _BISECTED_DIGITS, _EXACT_DIGITS = 5, 7, 13
_CURVE_DECIMALS = 10  # one case in ten million still has three digits
_RATES = ("tpr", "fpr", "precision", "npv")
_MOST_ODDS = 1e30  # stands in for an infinity, which JSON lacks

Record = dict[str, Any]


def tabulate(curve: GainCurve, in_use: Cut | None, ci_prob: float) -> Record:
    """`curve` has the analyst's costs and limits, and `in_use` any threshold of theirs."""
    fit, scale = curve.fit, curve.fit.scale
    stepped_by = _why_stepped(curve)
    fitted = BySlope(curve)
    prevalences = _round_prevalences(curve) if stepped_by else [_EVEN_PREVALENCE]
    moved = [curve.vary(with_prevalence(fit, p, fixed_rng("prevalence"))) for p in prevalences]
    hulls = None if stepped_by else fitted.hulls
    stated = [BySlope(other, hulls) if other.allowed.any() else None for other in moved]

    picks = [{pick.position for pick in view.picks.answers} for view in (fitted, *stated) if view]
    wanted = [curve.pick, *([in_use.place.position] if in_use else [])]
    candidates = Candidates(fit, picks, wanted)
    views = _Views(candidates, ci_prob, curves_follow_prevalence(fit))
    return {
        "scale": _scale_record(scale),
        "candidates": _candidates_record(curve, candidates),
        "fitted": views.record(fitted),
        "stated": [
            views.record(view) if view else {"prevalence": prevalence}
            for view, prevalence in zip(stated, prevalences, strict=True)
        ],
        "curves": views.curves,
        "rates": views.rates,
        "steppedBy": stepped_by,
        "slopes": SLOPES._asdict(),
        # Unlike the tables, this allows for any uncertainty in the costs.
        "openingInterval": views.printed_interval(curve, curve.optimum_ends(ci_prob)),
        "inUse": in_use and _in_use_record(in_use, candidates),
        "policy": json.loads(policy_of(curve).to_json()),
    }


def standing_findings(curve: GainCurve) -> list[Finding]:
    """Those that hold whatever the costs."""
    findings = (*curve.fit.findings, *choice_findings(curve))
    return [finding for finding in findings if not is_about_costs(finding)]


def _why_stepped(curve: GainCurve) -> str | None:
    if any(map(depends_on_prevalence, curve.constraints)):
        return "limits"
    return "model" if curves_follow_prevalence(curve.fit) else None


def _round_prevalences(curve: GainCurve) -> list[float]:
    after = int(np.searchsorted(_ROUND_PREVALENCES, curve.curves.means.prevalence))
    return list(
        map(float, _ROUND_PREVALENCES[max(after - _ON_EACH_SIDE, 0) : after + _ON_EACH_SIDE])
    )


def _scale_record(scale: Scale) -> Record:
    return {
        "sign": scale.sign,
        "levels": scale.levels,
        "isUnnamed": bool(scale.unnamed),
        "detectionLimit": scale.detection_limit,
        "bounds": [_spelled(bound) for bound in score_bounds(scale)],
    }


def _spelled(value: float) -> float | str:
    """JSON has no infinities, but JavaScript's Number reads these names."""
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


def _shipped(scale: Scale, threshold: float) -> float | str:
    """As a policy has it."""
    return _spelled(in_doubles(scale, threshold))


def _candidates_record(curve: GainCurve, candidates: Candidates) -> Record:
    fit, scale, listed = curve.fit, candidates.scale, candidates.listed
    thresholds = scale.thresholds[listed].tolist()
    ties = (candidates.tied_score(*pair) for pair in pairwise(listed))
    thin_marks = {mark for mark in candidates.marks if any(eer_findings(fit, Place(mark)))}
    nearest_marks = map(candidates.nearest_mark, listed)
    return {
        "thresholds": [_shipped(scale, threshold) for threshold in thresholds],
        "labels": [label(scale, threshold) for threshold in thresholds],
        "tiedScores": {index: score for index, score in enumerate(ties) if score is not None},
        "marks": list(map(candidates.index, candidates.marks)),
        "isThin": _bits(mark is None or mark in thin_marks for mark in nearest_marks),
        "hasHiddenNeighbour": _bits({at - 1, at + 1} & candidates.hidden for at in listed),
    }


def _in_use_record(cut: Cut, candidates: Candidates) -> Record:
    scale, place = candidates.scale, cut.place
    is_exact = place.position in candidates.listed and not (place.moved or place.beyond)
    is_named = scale.levels or scale.unnamed or math.isinf(cut.threshold)
    return {
        "text": label(scale, cut.threshold)
        if is_named
        else f"{cut.threshold!r}".removesuffix(".0"),
        "index": candidates.index(place.position) if is_exact else None,
    }


class _Views:
    """Writes each view's record, the fitted one first. They share `curves` and `rates` by index."""

    def __init__(self, candidates: Candidates, ci_prob: float, curves_move: bool) -> None:
        self.candidates, self.ci_prob, self.curves_move = candidates, ci_prob, curves_move
        self.curves: list[Record] = []
        self.rates: list[Record] = []

    def record(self, view: BySlope) -> Record:
        curve, candidates = view.curve, self.candidates
        intervals = view.interval_ends(self.ci_prob, candidates.marks)
        picks = view.picks_without(candidates.hidden)
        breaches = [_is_likely_broken(curve.fit, limit) for limit in curve.constraints]
        return {
            "prevalence": float(curve.curves.means.prevalence),
            "curve": self._curve_index(curve),
            "picks": _steps(picks, _EXACT_DIGITS, lambda pick: self._pick(*pick)),
            "intervals": _steps(intervals, _BISECTED_DIGITS, partial(self.interval, curve)),
            "shortages": _steps(view.shortages(), _BISECTED_DIGITS, lambda counted: counted),
            "met": [_bits(met[candidates.listed]) for met in curve.met],
            "likelyBroken": [_bits(broken[candidates.listed]) for broken in breaches],
            "rates": self._rates_index(curve.fit),
            "warnings": list(map(sentence, standing_findings(curve))),
        }

    def _curve_index(self, curve: GainCurve) -> int:
        means = curve.curves.mean_outcomes().at(self.candidates.listed)
        record = {
            rate: getattr(means, rate).round(_CURVE_DECIMALS).tolist() for rate in ("tpr", "fpr")
        }
        if record not in self.curves:
            self.curves.append(record)
        return self.curves.index(record)

    def _rates_index(self, fit: Fit) -> int:
        """The first stated prevalence serves for the others, if the curves stay the same."""
        if len(self.rates) < 2 or self.curves_move:
            self.rates.append(_rates_record(fit, self.candidates.marks, self.ci_prob))
        return len(self.rates) - 1

    def _pick(self, position: int, threshold: float) -> int | list[Any]:
        """Its index; and its own threshold, if a limit pushes that to the edge of its gap."""
        scale, index = self.candidates.scale, self.candidates.index(position)
        if threshold == scale.thresholds[position]:
            return index
        return [index, _shipped(scale, threshold), label(scale, threshold)]

    def printed_interval(self, curve: GainCurve, ends: Ends) -> list[Any]:
        """The first and last listed index in it, and its loose and strict ends in words."""
        scale, index = self.candidates.scale, self.candidates.index
        (first, last), interval = ends, curve.interval_between(*ends)
        words = list(map(self.candidates.end_label, interval, interval_ends(scale, interval)))
        return [index(first), index(last + 1) - 1, *words[:: int(scale.sign)]]

    def interval(self, curve: GainCurve, ends: Ends) -> list[Any]:
        """The same, but that no end is one case's score."""
        first, last, loose, strict = self.printed_interval(curve, ends)
        outer_label = self.candidates.outer_label
        return [first, last, outer_label(ends[0], -1) or loose, outer_label(ends[1], 1) or strict]


def _is_likely_broken(fit: Fit, limit: Constraint) -> Array:
    """By position, from the model alone: a test on the counts is too slow for each view."""
    breach = limit.opposite()
    return 1 - share_broken(fit.curves, breach, beyond=False) >= breach.probability


def _rates_record(fit: Fit, marks: Array, ci_prob: float) -> Record:
    """By mark. The predictive values' ends are odds, which another prevalence only multiplies."""
    ranks = quantiles(np.arange(fit.size), tails(ci_prob))

    def ends_at(mark: int) -> Array:
        draws = rate_interval_draws(fit, Place(mark))
        return np.sort([draws[rate] for rate in _RATES])[:, ranks]

    tpr, fpr, precision, npv = np.transpose(list(map(ends_at, marks)), (1, 0, 2))
    means = fit.curves.mean_outcomes(joint=False).at(marks)
    columns = {
        "tpr": np.c_[means.tpr, tpr],
        "fpr": np.c_[means.fpr, fpr],
        "precisionOdds": ratio(precision, 1 - precision).clip(max=_MOST_ODDS),
        "npvOdds": ratio(npv, 1 - npv).clip(max=_MOST_ODDS),
    }
    rounded = {name: _rounded(values, _RATE_DIGITS) for name, values in columns.items()}
    return {"prevalence": float(means.prevalence), **rounded}


def _steps(steps: Steps[Any], digits: int, write: Callable[[Any], Any]) -> Record:
    breaks = _rounded(np.array(steps.breaks), digits)
    return {"breaks": breaks, "answers": list(map(write, steps.answers))}


def _rounded(values: Array, digits: int) -> list[Any]:
    """As nested lists, with None for what is undefined."""
    if values.ndim > 1:
        return [_rounded(row, digits) for row in values]
    return [None if math.isnan(value) else float(f"{value:.{digits}g}") for value in values]


def _bits(flags: Iterable[Any]) -> str:
    return "".join("1" if flag else "0" for flag in flags)
