"""How far the costs or the prevalence may move before another threshold is better."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.scale import Scale
from bayesroc.models.prevalence import shift_prevalence
from bayesroc.posterior import Posterior, fit_of
from bayesroc.solvers.curve import GainCurve, as_options
from bayesroc.solvers.estimates import Interval
from bayesroc.text.numbers import number
from bayesroc.text.summary import Row, Summarised, Summary
from bayesroc.utility.objective import PayoffLike
from bayesroc.utility.payoff import Payoff, Reweighed

TOLERATED_SHARE = 0.05  # of what is at stake: the loss that is tolerated, if none is given
# Steps of the bisection. A criterion that needs a pass over the draws gets fewer digits.
_HALVINGS, _SLOW_HALVINGS = 40, 8
_STEPS = 0.25 * 2.0 ** np.arange(8)  # in log-odds; the last counts as no limit


class _TippingFields(NamedTuple):
    threshold: float
    max_loss: float
    eer: Interval | None
    prevalence: Interval


class TippingPoints(Summarised, _TippingFields):
    """The ranges over which `threshold` loses at most `max_loss` per case."""

    scale: Scale

    def summary(self) -> Summary:
        ranges = {"EER": self.eer, "Prevalence": self.prevalence}
        rows = [
            Row(name, "", " to ".join(map(number, ends))) for name, ends in ranges.items() if ends
        ]
        lead = (
            f"The threshold {self.scale.text(self.threshold)} loses at most "
            f"{number(self.max_loss)} per case within each of these ranges, if all else stays "
            "the same."
        )
        return Summary([lead], rows, heading="")


def tipping_points(
    posterior: Posterior, payoff: PayoffLike, *, max_loss: float | None = None, **options: Any
) -> TippingPoints:
    """Find the EERs, and the prevalences, for which the chosen threshold is nearly the best.

    Parameters
    ----------
    posterior : Posterior
    payoff : Payoff, Utility, callable or str
    max_loss : float, optional
        The expected loss per case that is tolerable, in the payoff's units. By default, 5% of
        what the threshold gains over the better of flagging nobody and everybody.
    **options
        ``constraints`` and ``quantile``, as for `decide`. A range also ends where the threshold
        stops meeting a constraint.

    Returns
    -------
    named tuple
        ``threshold``, ``max_loss``, and the intervals ``eer`` and ``prevalence``. Each varies one
        thing and keeps its uncertainty; for EER, the cost of a false positive.
        ``eer`` is None unless given a `Payoff`.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], rng=0)
    >>> points = br.sensitivity.tipping_points(posterior, br.Payoff.from_eer(0.2), max_loss=0.001)
    >>> points.eer.low < 0.2 < points.eer.high
    True
    """
    fit, options = fit_of(posterior), as_options(options)
    baseline = GainCurve(fit, payoff, max_loss=max_loss, **options)
    pick = baseline.pick
    tolerated = tolerated_loss(baseline, max_loss)
    halvings = _HALVINGS if baseline.payoff.linear_in and not options else _SLOW_HALVINGS

    def holds(cell: GainCurve) -> bool:
        if not cell.allowed[pick]:
            return False
        return bool(cell.criterion[cell.pick] - cell.criterion[pick] <= tolerated)

    def with_prevalence(shift: float) -> bool:
        return holds(baseline.vary(shift_prevalence(fit, shift)))

    ends = logit(baseline.curves.means.prevalence) + _range(with_prevalence, halvings)
    prevalence, eer = Interval(*map(float, expit(ends))), None
    if isinstance(costs := baseline.payoff, Payoff):

        def with_eer(shift: float) -> bool:
            return holds(baseline.vary(payoff=Reweighed(costs, costs.eer * np.exp(shift))))

        eer = Interval(*map(float, costs.eer * np.exp(_range(with_eer, halvings))))
    points = TippingPoints(baseline.threshold, tolerated, eer, prevalence)
    points.scale = fit.scale
    return points


def tolerated_loss(baseline: GainCurve, max_loss: float | None) -> float:
    if max_loss is None:
        max_loss = TOLERATED_SHARE * baseline.at_stake
    return _checks.non_negative("max_loss", max(max_loss, 0))


def edge_between(holds: Callable[[float], bool], good: float, bad: float, halvings: int) -> float:
    """By bisection, the furthest value towards `bad` that was seen to hold."""
    for _ in range(halvings):
        middle = (good + bad) / 2
        if holds(middle):
            good = middle
        else:
            bad = middle
    return good


def _range(holds: Callable[[float], bool], halvings: int) -> Array:
    """Step out from no shift, where the pick is the best, until the test fails, then bisect."""
    ends = []
    for side in (-1, 1):
        good, bad = 0.0, side * np.inf
        for step in _STEPS:
            trial = side * step
            if not holds(trial):
                bad = trial
                break
            good = trial
        if np.isinf(bad):
            ends.append(bad)
            continue
        ends.append(edge_between(holds, good, bad, halvings))
    return np.array(ends)
