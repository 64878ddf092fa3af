"""The utility of every threshold, in the mean and in each draw."""

from functools import cached_property

import numpy as np

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.scale import Place
from bayesroc.decision.estimates import Estimate, estimate
from bayesroc.decision.outcomes import Outcomes, mean_outcomes, outcomes_at
from bayesroc.decision.payoff import Payoff
from bayesroc.posterior import State

_CHUNK_VALUES = 2**16  # a block of draws that stays in the processor's cache


class Valuation:
    """A payoff applied to a posterior.

    Thresholds are compared by their gain over flagging nobody, so that a large constant in the
    payoff can't round the differences away.
    """

    def __init__(self, state: State, payoff: Payoff) -> None:
        _checks.instance("payoff", payoff, Payoff)
        self.state, self.payoff = state, payoff

    def gain(self, outcomes: Outcomes) -> Array:
        payoff, prevalence = self.payoff, outcomes.prevalence
        caught = outcomes.tpr * (prevalence * (payoff.tp - payoff.fn))
        return np.asarray(caught - outcomes.fpr * ((1 - prevalence) * (payoff.tn - payoff.fp)))

    def baseline(self, prevalence: Array) -> Array:
        return np.asarray(prevalence * self.payoff.fn + (1 - prevalence) * self.payoff.tn)

    @cached_property
    def mean_gain(self) -> Array:
        return self.gain(mean_outcomes(self.state))

    @cached_property
    def pick(self) -> int:
        return best_position(self.mean_gain, self.state.scale.candidate)

    @property
    def slope(self) -> float:
        """The ROC slope that the payoff asks for, at the mean prevalence."""
        return self.payoff.optimal_slope(float(self.state.means["prevalence"]))

    @cached_property
    def optima(self) -> tuple[Array, Array]:
        """Each draw's best position, and its gain there."""
        draws, candidate = self.state.draws, self.state.scale.candidate
        positions, gains = np.empty(self.state.size, dtype=np.intp), np.empty(self.state.size)
        step = max(1, _CHUNK_VALUES // len(candidate))
        for start in range(0, self.state.size, step):
            rows = slice(start, start + step)
            gain = self.gain(
                Outcomes(draws["tpr"][rows], draws["fpr"][rows], draws["prevalence"][rows, None])
            )
            gain[:, ~candidate] = -np.inf
            positions[rows] = best = gain.argmax(axis=1)
            gains[rows] = gain[np.arange(len(gain)), best]
        # The true optimum may lie beyond the observed scores, in the gap that ends at an infinity.
        for end in (0, len(candidate) - 1):
            positions[self.gain_at(Place(end, beyond=True)) > gains] = end
        return positions, gains

    def gain_at(self, place: Place) -> Array:
        return self.gain(outcomes_at(self.state, place))

    def regret_at(self, place: Place) -> Array:
        """What each draw's own best threshold gains over this one."""
        return np.asarray(np.maximum(self.optima[1] - self.gain_at(place), 0))

    def utility_at(self, place: Place, ci_prob: float) -> Estimate:
        draws = self.baseline(self.state.draws["prevalence"]) + self.gain_at(place)
        mean = self.baseline(self.state.means["prevalence"]) + self.mean_gain[place.position]
        return estimate(draws, ci_prob, None if place.beyond else float(mean))


def best_position(gain: Array, allowed: Array) -> int:
    """The allowed position of highest gain. Of tied ones, the middle; of two, the stricter."""
    rounding = 1e-13 * np.abs(gain).max()
    tied = np.flatnonzero(allowed & (gain >= gain[allowed].max() - rounding))
    return int(tied[len(tied) // 2])
