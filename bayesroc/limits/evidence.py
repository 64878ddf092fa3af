"""Evidence that a limit is broken, which adds up over periods and may be looked at for ever.

A case that counts against the limit multiplies the evidence by a likelihood ratio over 1, and one
that counts for it by a ratio under 1. While the limit holds, at whatever rate in each period, the
mean factor is at most 1. So is that of a mixture over the size of a breach and its first period.
By Ville's inequality, such an e-process ever reaches 1 / level with a chance of at most the level.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.lending import Loans, Stratum
from bayesroc.errors import InputError
from bayesroc.limits.constraints import Constraint, as_constraints
from bayesroc.limits.rates import CELLS, sides
from bayesroc.spelling import spelled

# Sizes of a breach, in log-odds: from one that takes a million cases to show, to a collapse.
_SIZES = np.geomspace(0.005, 5, 25)
# Most weight is on about a doubling of the odds of an error. A slighter breach shows only in very
# many cases, where a small weight costs little time.
_USUAL_SIZE, _SIZE_SPREAD, _EVEN_SHARE = 0.65, 0.6, 0.1
_HALF_LIFE = 20  # periods, which get half of the weight on a breach's start; the rest falls as 1/t
_LEAST_TANGENT = 0.5  # as a share of the least factor, however many cases a label stands for
_LARGEST_LOG = 80.0  # whose exponential is still a float32, as some stores of metrics hold


def _log_size_weights() -> Array:
    bell = np.exp(-((np.log(_SIZES / _USUAL_SIZE) / _SIZE_SPREAD) ** 2) / 2)
    return np.asarray(np.log((1 - _EVEN_SHARE) * bell / bell.sum() + _EVEN_SHARE / len(_SIZES)))


_LOG_SIZE_WEIGHTS = _log_size_weights()


def watched_limits(limits: Sequence[Constraint], probability: float) -> tuple[Constraint, ...]:
    """They share the chance of a false alarm equally. One may ask to be surer still."""
    if not limits:
        example = spelled("AtMost('fpr', 0.05)")
        raise InputError(f"constraints must give a limit to watch, such as {example}; got none")
    distinct = {(limit.rate, limit.limit, limit.is_cap, limit.action): limit for limit in limits}
    watched = []
    for limit in distinct.values():
        _checks.choice("the rate of a limit to watch", limit.rate, CELLS)
        is_stricter = limit.probability > Constraint.probability
        watched.append(limit if is_stricter else replace(limit, probability=probability))
    return as_constraints(watched, probability, actions=True)


def case_factors(limit: Constraint, is_flagged: bool, design_effect: float = 1) -> Array:
    """What one negative, and one positive, multiplies the evidence by: (2, sizes).

    Evidence grows fastest if the sizes shrink by the `design_effect` of sampling the labels. Any
    value is valid, so long as it does not depend on the cases that the factors are for.
    """
    good, bad, least_good = sides(limit)
    odds_ratios = np.exp(_SIZES / design_effect)
    good_factor = 1 / (least_good + (1 - least_good) * odds_ratios)
    by_cell = dict.fromkeys(good, good_factor) | dict.fromkeys(bad, good_factor * odds_ratios)
    cells = ("fp", "tp") if is_flagged else ("tn", "fn")
    return np.array([by_cell.get(cell, np.ones(len(_SIZES))) for cell in cells])


def needs_classes(factors: Array) -> bool:
    return bool(factors[0, 0] != factors[1, 0])


def _favourable_loans(stratum: Stratum, factors: Array) -> Loans:
    return stratum.upward if factors[1, 0] > factors[0, 0] else stratum.downward


def counted_cases(stratum: Stratum, factors: Array) -> Array:
    """The negatives and the positives that `log_factor` takes a stratum to have."""
    loans = _favourable_loans(stratum, factors)
    totals = np.array(list(map(np.dot, loans.weights, loans.labels)))
    totals[factors[:, 0].argmin()] += loans.n_uncovered
    return totals


def log_factor(stratum: Stratum, factors: Array, risk: float) -> Array:
    """Of all of a stratum's cases: (sizes,). Its mean is no more than if each had its own label.

    Labels are lent in the direction that favours the rule, and a case with none to borrow gets the
    class that does. A label that stands for w cases of risk r may then have a mean factor of up to
    m(r) ** w, where m is that of one case. This is convex in r, so any tangent lies under it.
    `risk` is where the tangent touches: a guess, which must not depend on these labels.
    """
    loans = _favourable_loans(stratum, factors)
    least_factor = factors.min(axis=0)
    total = loans.n_uncovered * np.log(least_factor)
    for factor, weights, labels in zip(factors, loans.weights, loans.labels, strict=True):
        n_borrowers = weights[:, None] - 1
        # The tangent must stay above 0 for a label of either class.
        headroom = (1 - _LEAST_TANGENT) / np.maximum(n_borrowers, _LEAST_TANGENT)
        mean = np.minimum(
            factors[0] + risk * (factors[1] - factors[0]), least_factor * (1 + headroom)
        )
        tangent = factor + n_borrowers * (factor - mean)
        total += labels @ (n_borrowers * np.log(mean) + np.log(tangent))
    return np.asarray(total)


class Evidence(NamedTuple):
    """An e-process, from each period's log factors: (periods, sizes)."""

    log_factors: Array

    @classmethod
    def of(cls, log_factors: Sequence[Array | float]) -> "Evidence":
        by_size = [np.broadcast_to(period, _SIZES.shape) for period in log_factors]
        return cls(np.reshape(by_size, (-1, len(_SIZES))))

    @property
    def _unspent(self) -> Array:
        """The weight on a start in each period or later, and one more."""
        return _HALF_LIFE / (_HALF_LIFE + np.arange(len(self.log_factors) + 1))

    @property
    def _log_start_weights(self) -> Array:
        return np.asarray(np.log(-np.diff(self._unspent)))

    def values(self) -> Array:
        """After each period. Later ones leave it as it is."""
        running = np.full(len(_SIZES), -np.inf)
        by_size = np.empty(self.log_factors.shape)
        for period, log_weight in enumerate(self._log_start_weights):
            running = np.logaddexp(running, log_weight) + self.log_factors[period]
            by_size[period] = running
        started = logsumexp(by_size + _LOG_SIZE_WEIGHTS, axis=1)
        return np.asarray(np.exp(np.minimum(started, _LARGEST_LOG)) + self._unspent[1:])

    def likeliest_start(self, last: int) -> int:
        """Of a breach that lasts up to the period `last`."""
        since = self.log_factors[last::-1].cumsum(axis=0)[::-1]
        support = logsumexp(since + _LOG_SIZE_WEIGHTS, axis=1) + self._log_start_weights[: last + 1]
        return int(support.argmax())
