"""The curve of gain over one fit's thresholds, within limits. Every solver is built on these."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesroc import _checks
from bayesroc._floats import TINY
from bayesroc._types import Array
from bayesroc.data.scale import Place, Position
from bayesroc.errors import Infeasible, InputError
from bayesroc.limits.bounds import chances, within_reach
from bayesroc.limits.constraints import Constraint, as_constraints
from bayesroc.limits.rates import safe_side
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves
from bayesroc.models.outcomes import Outcomes
from bayesroc.options import check_combination
from bayesroc.solvers.estimates import Estimate, Interval, estimate, quantiles, tails
from bayesroc.solvers.hulls import Hulls
from bayesroc.solvers.optimism import Optima
from bayesroc.spelling import spelled
from bayesroc.utility.actions import Step
from bayesroc.utility.objective import Metric, Uncertain, as_objective, mean_of
from bayesroc.utility.payoff import Payoff, Reweighed

OPTIONS = ("constraints", "quantile", "max_loss", "loss_probability", "joint_probability")
LOSS_OPTIONS = ("max_loss", "loss_probability")
MATERIAL_LOSS = 0.1  # of what is at stake
ROUNDING_GAIN = 1e-13  # of the largest gain: thresholds that differ by less are tied
_DEFAULT_LOSS_PROBABILITY = 0.9
_SLOPE_STEP = 0.01  # in TPR and FPR, for the finite differences of a utility


def as_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for `decide`, made fit to use again: an iterator would be empty the second time."""
    if unknown := sorted(options.keys() - set(OPTIONS)):
        raise InputError(f"options must be among {', '.join(OPTIONS)}; got {', '.join(unknown)}")
    return {
        name: as_constraints(value, actions=True) if name == "constraints" else value
        for name, value in options.items()
    }


def limits_in(options: Mapping[str, Any]) -> tuple[Constraint, ...]:
    return as_constraints(options.get("constraints", ()), options.get("joint_probability"))


def loss_options(max_loss: Any = None, loss_probability: Any = None) -> tuple[float | None, float]:
    if loss_probability is not None and max_loss is None:
        raise InputError(
            f"{spelled('loss_probability')} needs {spelled('max_loss')}; got only "
            f"{loss_probability!r}"
        )
    if max_loss is not None:
        max_loss = _checks.non_negative("max_loss", max_loss)
    if loss_probability is None:
        loss_probability = _DEFAULT_LOSS_PROBABILITY
    return max_loss, _checks.probability("loss_probability", loss_probability)


def check_has_a_trade_off(payoff: Any, constraints: Sequence[Constraint]) -> None:
    aim = as_objective(payoff)
    if isinstance(aim, Metric) and aim.name in ("tpr", "tnr") and not constraints:
        example = spelled("AtMost('fpr', 0.05)")
        raise InputError(
            f"the payoff {payoff!r} needs a constraint, such as {example}, or flagging everybody "
            "or nobody wins; got none"
        )


class GainCurve:
    """A fit, a payoff and the options of `decide`. Every answer is worked out on demand.

    Thresholds are compared by their gain, without the baseline that all share, so that a large
    constant in the payoff can't round the differences away.
    """

    def __init__(
        self,
        fit: Fit,
        payoff: Any,
        /,
        *,
        constraints: Any = (),
        quantile: float | None = None,
        max_loss: float | None = None,
        loss_probability: float | None = None,
        joint_probability: float | None = None,
    ) -> None:
        self.fit, self.payoff = fit, as_objective(payoff)
        self.hulls: Hulls | None = None  # a sweep shares them between its cells
        self.constraints = as_constraints(constraints, joint_probability)
        self.quantile = None if quantile is None else _checks.probability("quantile", quantile)
        self.max_loss, self.loss_probability = loss_options(max_loss, loss_probability)
        given = self.constraints or None, quantile, max_loss, loss_probability, joint_probability
        pairs = zip(OPTIONS, given, strict=True)
        self.options: dict[str, Any] = {name: value for name, value in pairs if value is not None}
        if self.quantile is not None and self.quantile > 0.5:
            raise _checks.refuse("quantile", "a lower one, at most 0.5", quantile)
        check_has_a_trade_off(payoff, self.constraints)
        if isinstance(self.payoff, Metric) and fit.has_amounts:
            check_combination("amount", "a payoff by name")

    def vary(self, fit: Fit | None = None, payoff: Any = None) -> "GainCurve":
        """The same options with another fit or payoff."""
        return GainCurve(fit or self.fit, payoff or self.payoff, **self.options)

    @property
    def curves(self) -> Curves:
        """Those by which thresholds are compared. What one threshold does is in the fit's own."""
        return self.fit.chooser.curves

    @property
    def eer(self) -> float | None:
        """The payoff's error exchange rate; None for a utility that has no single one."""
        return self.payoff.eer if isinstance(self.payoff, Payoff | Reweighed | Step) else None

    @cached_property
    def value_draws(self) -> dict[str, Array]:
        """Draws of the payoff's uncertain parameters: each (draws,)."""
        return {
            name: quantity.draws(self.fit.size, stream)
            for stream, (name, quantity) in enumerate(self.payoff.parameters.items())
            if isinstance(quantity, Uncertain)
        }

    def values(self, rows: Any = None) -> dict[str, Any]:
        """The parameters at their means, or with the uncertain ones indexed by `rows`."""
        means = {name: mean_of(quantity) for name, quantity in self.payoff.parameters.items()}
        if rows is None:
            return means
        return means | {name: draws[rows] for name, draws in self.value_draws.items()}

    def aim(self, outcomes: Outcomes, values: Mapping[str, Any]) -> Array:
        """What the pick goes by: the gain, unless limits on other thresholds put a price on it."""
        return self.payoff.gain(outcomes, values)

    def utility(self, outcomes: Outcomes, values: Mapping[str, Any]) -> Array:
        return np.asarray(
            self.payoff.baseline(outcomes, values) + self.payoff.gain(outcomes, values)
        )

    def utility_draws(self) -> Array:
        """Shape (draws, thresholds)."""
        draws = np.empty(self.curves.tpr.flagged.shape)
        for rows, block in self.curves.blocks():
            draws[rows] = self.utility(block, self.values((rows, None)))
        return draws

    @cached_property
    def mean_gain(self) -> Array:
        if self.payoff.linear_in is None:
            return self._own_scan[2]
        return self._gain_of_means(self.curves)

    @cached_property
    def mean_counted_gain(self) -> Array:
        """Like `mean_gain`, but by the fit's own curves."""
        if self.fit.curves is self.curves:
            return self.mean_gain
        if self.payoff.linear_in is None:
            return self.scan(self.fit.curves)[2]
        return self._gain_of_means(self.fit.curves)

    def _gain_of_means(self, curves: Curves) -> Array:
        means = curves.mean_outcomes(joint=self.payoff.linear_in == "outcomes")
        return self.payoff.gain(means, self.values())

    @property
    def expected_utility(self) -> Array:
        """The `criterion` with its baseline."""
        if self.quantile is not None:
            return self.criterion
        return np.asarray(self._mean_baseline(self.curves) + self.criterion)

    def _mean_baseline(self, curves: Curves) -> Array:
        return self.payoff.baseline(curves.mean_outcomes(), self.values())

    @cached_property
    def criterion(self) -> Array:
        """What the pick maximises."""
        if self.quantile is None:
            return self.mean_gain
        return quantiles(self.utility_draws(), self.quantile)

    @cached_property
    def chances(self) -> list[Array]:
        return [chances(self.fit, constraint) for constraint in self.constraints]

    @cached_property
    def met(self) -> list[Array]:
        pairs = zip(self.constraints, self.chances, strict=True)
        return [chance >= constraint.probability for constraint, chance in pairs]

    def allowed_without(self, skipped: int | None) -> Array:
        others = [met for index, met in enumerate(self.met) if index != skipped]
        return np.asarray(np.all([self.fit.scale.candidate, *others], axis=0))

    @cached_property
    def allowed(self) -> Array:
        return self.allowed_without(None)

    def check_feasible(self) -> None:
        if not self.allowed.any():
            wanted = " and ".join(map(str, self.constraints))
            offers = "".join(map(self._offer, range(len(self.constraints))))
            raise Infeasible(f"constraints must leave a threshold; none meets {wanted}.{offers}")

    @cached_property
    def pick(self) -> int:
        self.check_feasible()
        tied = tied_best(self.criterion, self.allowed)
        # Thresholds that tie on the test set differ in the population: go as far as is allowed.
        for position, side in ((tied[0], -1), (tied[-1], 1)):
            if self._blocked(position, side):
                return int(position)
        return int(tied[len(tied) // 2])

    def _offer(self, index: int) -> str:
        """What could be had in place of a limit that can't be met."""
        scale, constraint = self.fit.scale, self.constraints[index]
        # An infinity meets any class rate trivially, which is no offer.
        finite = scale.candidate & np.isfinite(scale.cuts)
        pool = self.allowed_without(index) & finite
        jointly = pool.any()
        reach = within_reach(self.fit, constraint, pool if jointly else finite)
        if not reach:
            return ""
        given = " while the rest hold" if jointly and len(self.constraints) > 1 else ""
        return (
            f" For {constraint.name} with probability {constraint.probability:g}, the best limit "
            f"within reach{given} is {reach[0]:g}, at the threshold "
            f"{scale.text(scale.thresholds[reach[1]])}."
        )

    @cached_property
    def finite_pick(self) -> int:
        """The pick; or the best finite threshold, since at an infinity every draw is the same."""
        finite = np.isfinite(self.fit.scale.cuts) & self.fit.scale.candidate
        if finite[self.pick] or not finite.any():
            return self.pick
        return int(np.where(finite, self.criterion, -np.inf).argmax())

    @property
    def at_stake(self) -> float:
        """What the pick gains over the better allowed way of ignoring the score."""
        criterion = self.criterion
        trivial = [criterion[end] for end in (0, -1) if self.allowed[end]]
        return float(criterion[self.pick] - max(trivial, default=min(criterion[0], criterion[-1])))

    @property
    def lean(self) -> int:
        """The side on which a limit stops the pick from going further; 0 if none does, or both."""
        return sum(side for side in (-1, 1) if self._blocked(self.pick, side))

    def _blocked(self, position: int, side: int) -> bool:
        """Whether a limit stops the threshold from going on to this side."""
        return 0 <= position + side < len(self.allowed) and any(
            safe_side(constraint) == -side and not met[position + side]
            for constraint, met in zip(self.constraints, self.met, strict=True)
        )

    @cached_property
    def threshold(self) -> float:
        """The pick in the user's units. Against a guarantee, near the edge of its gap."""
        scale, pick = self.fit.scale, self.pick
        if scale.levels:
            return Position(scale.thresholds[pick])
        free = tied_best(self.criterion, scale.candidate)
        for side, wanted in ((-1, free[0] < pick), (1, free[-1] > pick)):
            if wanted and self._blocked(pick, side):
                return scale.near_edge(pick, side)
        return float(scale.thresholds[pick])

    def threshold_at(self, position: int) -> float:
        return self.threshold if position == self.pick else self.fit.scale.thresholds[position]

    @cached_property
    def slope(self) -> float | None:
        """The ROC slope that the utility asks for at the pick; None if it trades no errors."""
        means, step = self.curves.mean_outcomes(), _SLOPE_STEP
        tpr, fpr = (np.clip(rate[self.pick], step, 1 - step) for rate in (means.tpr, means.fpr))
        nudges = step * np.array([[1, -1, 0, 0], [0, 0, -1, 1]])
        near = Outcomes(tpr + nudges[0], fpr + nudges[1], means.prevalence)
        if means.caught is not None:
            near = replace(near, caught=near.tpr * means.amount, amount=means.amount)
        up, down, left, right = self.payoff.gain(near, self.values())
        return float((left - right) / (up - down)) if up > down and left > right else None

    def scan(self, curves: Curves) -> tuple[Array, Array, Array]:
        """One pass over the draws: each one's best position and gain, and the mean gain."""
        candidate = self.fit.scale.candidate
        positions, gains = np.empty(curves.size, dtype=np.intp), np.empty(curves.size)
        total = np.zeros(len(candidate))
        for rows, block in curves.blocks():
            gain = self.payoff.gain(block, self.values((rows, None)))
            if self.payoff.linear_in is None:
                total += gain.sum(axis=0)
            gain[:, ~candidate] = -np.inf
            for constraint in self.constraints:
                np.putmask(gain, ~constraint.holds(block), -np.inf)
            positions[rows] = best = gain.argmax(axis=1)
            gains[rows] = gain[np.arange(len(gain)), best]
        return positions, gains, total / curves.size

    @cached_property
    def _own_scan(self) -> tuple[Array, Array, Array]:
        return self.scan(self.curves)

    def _solve(self, curves: Curves) -> tuple[Array, Array]:
        if self.hulls and self.eer is not None and not (self.value_draws or self.constraints):
            prevalence, candidates = curves.prevalence.clip(TINY), self.fit.scale.candidate
            slopes = self.eer * (1 - prevalence) / prevalence
            positions = self.hulls.tangent_points(curves, np.flatnonzero(candidates), slopes)
            gains = self.payoff.gain(
                curves.outcomes(np.arange(curves.size), positions), self.values()
            )
        else:
            positions, gains, _ = self._own_scan if curves is self.curves else self.scan(curves)
        if not self.constraints:
            positions = self._or_beyond(curves, positions, gains)
        return positions, gains

    def _or_beyond(self, curves: Curves, positions: Array, gains: Array) -> Array:
        """The true optimum may lie beyond the scores, in the gap that ends at an infinity."""
        for end in (0, len(self.allowed) - 1):
            beyond = self.payoff.gain(curves.at(Place(end, True)), self.values(slice(curves.size)))
            positions = np.where(beyond > gains, end, positions)
        return positions

    @cached_property
    def optima(self) -> tuple[Array, Array]:
        """Each draw's best position within the constraints, and its gain; -inf if it has none."""
        return self._solve(self.curves)

    @cached_property
    def optimum_draws(self) -> Array:
        """Positions of the population's best threshold: behind its interval, plot and chances."""

        def best(curves: Curves) -> Array:
            positions, gains = self.optima if curves is self.curves else self._solve(curves)
            return np.where(gains > -np.inf, positions, -1)

        positions = self.fit.chooser.optimum_draws(best, self.slope)
        # A draw in which no threshold meets the limits repeats another's.
        return np.resize(
            positions[positions >= 0] if positions.max() >= 0 else self.pick, self.fit.size
        )

    def optimum_ends(self, ci_prob: float) -> tuple[int, int]:
        """The positions at the ends of their central interval, stretched to hold the pick."""
        draws = self.optimum_draws  # counting finds their quantiles faster than sorting does
        wanted = np.multiply(tails(ci_prob), len(draws))
        first, last = np.bincount(draws).cumsum().searchsorted(wanted)
        return min(int(first), self.pick), max(int(last), self.pick)

    def optimum_interval(self, ci_prob: float) -> Interval:
        return self.interval_between(*self.optimum_ends(ci_prob))

    def interval_between(self, first: int, last: int) -> Interval:
        """In the user's units, and over whole gaps."""
        ranks = self.curves.threshold_ranks
        low, high = ranks[first], ranks[last]
        inside = np.flatnonzero((ranks >= low) & (ranks <= high))
        return Interval(*self.fit.scale.span(inside[0], inside[-1]))

    def gain_at(self, place: Place) -> Array:
        return self.payoff.gain(self.curves.at(place), self.values(slice(None)))

    @cached_property
    def optimism(self) -> float:
        positions, gains = self.optima
        return Optima.of(gains, self.mean_gain[positions]).optimism

    def regret_at(self, place: Place) -> Array:
        """What each draw's own best threshold gains over this one."""
        return np.asarray(np.maximum(self.optima[1] - self.gain_at(place), 0))

    def utility_draws_at(self, place: Place) -> Array:
        """By the fit's own curves, as is all that one threshold does."""
        return self.utility(self.fit.curves.at(place), self.values(slice(None)))

    def utility_at(self, place: Place, ci_prob: float) -> Estimate:
        draws = self.utility_draws_at(place)
        if place.beyond:
            return estimate(draws, ci_prob)
        mean = self._mean_baseline(self.fit.curves) + self.mean_counted_gain[place.position]
        return estimate(draws, ci_prob, float(mean))


def tied_best(gain: Array, allowed: Array) -> Array:
    """The allowed positions of highest gain, up to rounding."""
    least = gain[allowed].max() - ROUNDING_GAIN * np.abs(gain).max()
    return np.flatnonzero(allowed & (gain >= least))
