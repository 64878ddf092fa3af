"""One threshold's choice for all costs at once.

For a linear payoff it depends on the ROC slope EER (1 - prevalence) / prevalence alone. Each
answer is a step function of that slope, and every step is read from a `GainCurve`.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import isotonic_regression

from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.findings import Finding
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.rates import CLASS_RATES
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.doubts import choice_findings
from bayesroc.solvers.estimates import Interval
from bayesroc.solvers.limited_hulls import LimitedHulls
from bayesroc.utility.payoff import Payoff, Reweighed

SLOPES = Interval(1e-9, 1e9)  # further out, one error's cost is lost in the other's rounding
_FIRST_SLOPES = np.geomspace(*SLOPES, 85)  # a factor of 1.6 apart
# In the slope's logarithm: how closely a bisection places a small change of answer, and a jump.
_SMALL_CHANGE_WIDTH, _JUMP_WIDTH = 0.08, 1e-4
_TIE_WIDTH = 1e-10  # relative: a slope this near to a breakpoint is on it
_EVEN_COSTS = Payoff.from_eer(1)

Answer = TypeVar("Answer")
Ends = tuple[int, int]  # the loosest and the strictest position in an interval


class Steps(NamedTuple, Generic[Answer]):
    """A step function of the slope: `answers[i]` holds from `breaks[i - 1]` up to `breaks[i]`."""

    breaks: list[float]
    answers: list[Answer]

    @classmethod
    def joined(cls, breaks: Iterable[float], answers: Sequence[Answer]) -> "Steps[Answer]":
        """Without the breaks at which nothing changes."""
        steps = cls([], [answers[0]])
        for slope, answer in zip(breaks, answers[1:], strict=True):
            if answer != steps.answers[-1]:
                steps.breaks.append(float(slope))
                steps.answers.append(answer)
        return steps


class Pick(NamedTuple):
    position: int
    threshold: float


def depends_on_prevalence(limit: Constraint) -> bool:
    return limit.rate not in (*CLASS_RATES, "lr_positive", "lr_negative")


def curves_follow_prevalence(fit: Fit) -> bool:
    """Whether the model moves the ROC curve itself when the prevalence moves."""
    return fit.curves_at(fit.curves.prevalence) is not fit.curves


class _AtSlope(GainCurve):
    """A curve at other costs, which shares its tests of limits and needs no pass over the draws."""

    def __init__(self, base: GainCurve, slope: float, hulls: LimitedHulls) -> None:
        prevalence = float(base.curves.means.prevalence)
        self.costs = Reweighed(_EVEN_COSTS, slope * prevalence / (1 - prevalence))
        super().__init__(base.fit, self.costs)
        self.constraints, self.met, self.allowed = base.constraints, base.met, base.allowed
        self.slope, self.limited_hulls = slope, hulls

    def _solve(self, curves: Curves) -> tuple[Array, Array]:
        """An interval asks no more of a draw's gain than whether it has one."""
        hulls, prevalence = self.limited_hulls, curves.prevalence.clip(TINY)
        positions = hulls.best_positions(self.costs.eer * (1 - prevalence) / prevalence)
        return positions, np.where(hulls.is_feasible, 0, -np.inf)


class BySlope:
    """A curve's fit and limits under every `Payoff` of known costs. Some threshold must qualify.

    Curves may share their `hulls` if they differ in no more than a prevalence that neither the
    limits nor the ROC curve depend on.
    """

    def __init__(self, curve: GainCurve, hulls: LimitedHulls | None = None) -> None:
        self.curve, self.hulls = curve, hulls or LimitedHulls(curve)

    def at(self, slope: float) -> GainCurve:
        return _AtSlope(self.curve, slope, self.hulls)

    @cached_property
    def picks(self) -> Steps[Pick]:
        """Exact: the pick changes only at the slope of an edge of the mean curve's hull."""
        # Where a limit stops the pick, its threshold also depends on where it would have gone.
        pools = self.curve.allowed, self.curve.fit.scale.candidate
        slopes = np.unique(np.concatenate([self._hull_slopes(pool) for pool in pools]))
        slopes = slopes[(slopes > SLOPES.low) & (slopes < SLOPES.high)]
        slopes = slopes[np.diff(np.log(slopes), prepend=-np.inf) > 2 * _TIE_WIDTH]
        if self.curve.fit.chooser.saturated:
            # Round costs can tie exactly on counts, and a tie has a pick of its own.
            slopes = np.outer(slopes, [1 - _TIE_WIDTH, 1 + _TIE_WIDTH]).ravel()
        ends = pairwise([SLOPES.low, *slopes, SLOPES.high])
        curves = (self.at(math.sqrt(low * high)) for low, high in ends)
        return Steps.joined(slopes, [Pick(curve.pick, curve.threshold) for curve in curves])

    def picks_without(self, positions: Collection[int]) -> Steps[Pick]:
        """Where the pick is among these, the better of the picks on either side takes its place."""
        (breaks, picks), means = self.picks, self.curve.curves.mean_outcomes()
        kept = [step for step, pick in enumerate(picks) if pick.position not in positions]
        slopes = []
        for before, after in pairwise(kept):
            if after == before + 1:
                slopes.append(breaks[before])
                continue
            looser, stricter = picks[before].position, picks[after].position
            rise = means.tpr[looser] - means.tpr[stricter]
            slopes.append(float(rise / (means.fpr[looser] - means.fpr[stricter])))
        return Steps(slopes, [picks[step] for step in kept])

    def _hull_slopes(self, pool: Array) -> Array:
        means = self.curve.curves.mean_outcomes()
        rises, runs = -np.diff(means.tpr[pool]), -np.diff(means.fpr[pool])
        has_mass = rises + runs > 0
        rises, runs = rises[has_mass], runs[has_mass]
        if not has_mass.any():
            return rises
        starts = isotonic_regression(rises / (rises + runs), weights=rises + runs).blocks[:-1]
        return np.asarray(np.add.reduceat(rises, starts) / np.add.reduceat(runs, starts).clip(TINY))

    def interval_ends(self, ci_prob: float, marks: Array) -> Steps[Ends]:
        """Those of the best threshold's interval. Each is right to within one of the `marks`."""

        def is_small(ends: Ends, others: Ends) -> bool:
            return bool(np.abs(marks.searchsorted(ends) - marks.searchsorted(others)).max() <= 1)

        return _bisected(lambda slope: self.at(slope).optimum_ends(ci_prob), is_small)

    def shortages(self) -> Steps[str | None]:
        """The class, if any, of which the test set has too few cases to weigh such costs."""

        def shortage(slope: float) -> str | None:
            findings = filter(is_about_costs, choice_findings(self.at(slope)))
            return next((finding.facts["shortage"].counted for finding in findings), None)

        return _bisected(shortage, lambda *_: False)


def is_about_costs(finding: Finding) -> bool:
    return finding.code == "prior-decides"


def _bisected(
    answer_at: Callable[[float], Answer], is_small: Callable[[Answer, Answer], bool]
) -> Steps[Answer]:
    """Halve each stretch of slopes whose ends differ; for longer, unless the change `is_small`."""
    ahead = [(float(slope), answer_at(slope)) for slope in _FIRST_SLOPES[::-1]]
    low, answer = ahead.pop()
    breaks, answers = [], [answer]
    while ahead:
        high, other = ahead[-1]
        middle, width = math.sqrt(low * high), math.log(high / low)
        is_placed = width < _JUMP_WIDTH or (width < _SMALL_CHANGE_WIDTH and is_small(answer, other))
        if answer == other or is_placed:
            low, answer = ahead.pop()
            breaks.append(middle)
            answers.append(answer)
        else:
            ahead.append((middle, answer_at(middle)))
    return Steps.joined(breaks, answers)
