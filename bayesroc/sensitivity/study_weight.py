"""How far an earlier study's weight may move before another threshold is better."""

from typing import Any, NamedTuple

import numpy as np

from bayesroc.data.scale import Scale
from bayesroc.models.registry import refit
from bayesroc.posterior import Posterior, fit_of
from bayesroc.priors import reweighted, study_in
from bayesroc.sensitivity.sweeps import judged_in
from bayesroc.sensitivity.tipping import edge_between, tolerated_loss
from bayesroc.solvers.curve import GainCurve, as_options
from bayesroc.solvers.estimates import Interval
from bayesroc.text.numbers import number
from bayesroc.text.summary import Summarised, Summary
from bayesroc.utility.objective import PayoffLike

# The weights that are tried before bisecting. A large study gains its hold at a small weight.
_TRIED = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1])
_HALVINGS = 6  # each is a refit; these give about two digits


class _WeightFields(NamedTuple):
    threshold: float
    max_loss: float
    weight: Interval


class TippingWeight(Summarised, _WeightFields):
    """The weights of an earlier study at which `threshold` loses at most `max_loss` per case."""

    scale: Scale

    def summary(self) -> Summary:
        low, high = self.weight
        lead = (
            f"The threshold {self.scale.text(self.threshold)} loses at most "
            f"{number(self.max_loss)} per case if the earlier study's weight is from {low:.2g} to "
            f"{high:.2g}."
        )
        if low == 0:
            lead += " So the choice stands without that study."
        else:
            lead += " So the choice rests on that study."
        return Summary([lead], [])


def tipping_weight(
    posterior: Posterior, payoff: PayoffLike, *, max_loss: float | None = None, **options: Any
) -> TippingWeight:
    """Find the weights of an earlier study for which the chosen threshold is nearly the best.

    Parameters
    ----------
    posterior : Posterior
        Fitted with a prior from `Prior.from_study`.
    payoff, max_loss, **options
        As for `tipping_points`.

    Returns
    -------
    named tuple
        ``threshold``, ``max_loss``, and the interval ``weight`` round the prior's own. At an end
        other than 0 or 1, the choice tips.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> old, new = bank[:600], bank[600:800]
    >>> prior = br.Prior.from_study(br.Counts.from_cases(old["label"], old["score"]), weight=0.5)
    >>> posterior = br.fit(new["label"], new["score"], prior=prior, rng=0)
    >>> weights = br.sensitivity.tipping_weight(posterior, br.Payoff.from_eer(0.2)).weight
    >>> weights.low < 0.5 < weights.high
    True
    """
    fit = fit_of(posterior)
    prior = fit.inputs()[1].prior
    own_weight = study_in(prior).weight
    baseline = GainCurve(fit, payoff, max_loss=max_loss, **as_options(options))
    tolerated = tolerated_loss(baseline, max_loss)

    def holds(weight: float) -> bool:
        cell = baseline.vary(refit(fit, prior=reweighted(prior, weight)))
        if not cell.allowed.any():
            return False
        regret, allowed = judged_in(cell, fit.scale)
        return bool(allowed[baseline.pick] and regret[baseline.pick] <= tolerated)

    def end_along(weights: list[float]) -> float:
        good = own_weight
        for weight in weights:
            if not holds(weight):
                return edge_between(holds, good, weight, _HALVINGS)
            good = weight
        return good

    low = end_along(_TRIED[own_weight > _TRIED][::-1].tolist())
    high = end_along(_TRIED[own_weight < _TRIED].tolist())
    tipping = TippingWeight(baseline.threshold, tolerated, Interval(low, high))
    tipping.scale = fit.scale
    return tipping
