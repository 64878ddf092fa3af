"""Choosing the threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.columns import as_numbers, describe_rows
from bayesroc.data.scale import Place, Scale
from bayesroc.decision import summary
from bayesroc.decision.doubts import pick_doubts
from bayesroc.decision.eer import eer_doubts, eer_estimate
from bayesroc.decision.estimates import Estimate, Interval, jsonable
from bayesroc.decision.metrics import rates_table
from bayesroc.decision.optima import optimum_draws, optimum_interval
from bayesroc.decision.payoff import Payoff
from bayesroc.decision.valuation import Valuation
from bayesroc.errors import InputError, ReliabilityWarning, emit
from bayesroc.posterior import Posterior, state_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Decision(summary.Summarised):
    """The threshold to ship, and how sure that is. `decide` returns one; print it.

    Attributes
    ----------
    threshold : float
        In the user's units. ``inf`` flags nobody and ``-inf`` everybody, or the reverse under
        ``higher_is_positive=False``.
    threshold_interval : Interval
        Where the threshold that is best for the whole population lies.
    rates : pandas.DataFrame
        The table of `rates` at the threshold.
    utility, utility_nobody, utility_everybody : Estimate
        Per case. The first is in-sample: the cases that chose the threshold flatter it.
    implied_eer : Estimate
        The costs for which the threshold is best.
    expected_regret : float
        Per case, what knowing the true rates would gain. In-sample too.
    payoff : Payoff
    ci_prob : float
    warnings : tuple of ReliabilityWarning
        Those of the fit and of the decision.

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior = br.fit([0, 0, 1, 1], [40, 41, 42, 43])
    >>> br.decide(posterior, br.Payoff.from_eer(1)).threshold
    42.0
    """

    threshold: float
    threshold_interval: Interval
    rates: pd.DataFrame
    utility: Estimate
    utility_nobody: Estimate
    utility_everybody: Estimate
    implied_eer: Estimate
    expected_regret: float
    payoff: Payoff
    ci_prob: float
    warnings: tuple[ReliabilityWarning, ...]
    _scale: Scale

    def predict(self, scores: Any) -> Array:
        """Apply the threshold.

        Parameters
        ----------
        scores : array-like of shape (n,)
            Finite scores.

        Returns
        -------
        ndarray of bool, shape (n,)
            True for each flagged case.

        Examples
        --------
        >>> import bayesroc as br
        >>> decision = br.decide(br.fit([0, 0, 1, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1))
        >>> decision.predict([2, 3])
        array([False,  True])
        """
        values = as_numbers("scores", scores)
        if not self._scale.float32:
            values = values.astype(float, copy=False)
        if (missing := ~np.isfinite(values)).any():
            raise InputError(f"scores must be finite; got {describe_rows(missing, values)}")
        if self._scale.higher_is_positive:
            return values >= self.threshold
        return values <= self.threshold

    def to_dict(self) -> dict[str, Any]:
        """Return the result as data for strict JSON: "inf" and "-inf" are strings, NaN is None.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.decide(br.fit([1, 0, 0, 0], [1, 2, 3, 4]), br.Payoff.from_eer(1)).to_dict()["rule"]
        'flag nobody'
        """
        record: dict[str, Any] = jsonable(
            {
                "threshold": self.threshold,
                "threshold_interval": self.threshold_interval,
                "rule": summary.rule_words(self._scale, self.threshold),
                "higher_is_positive": self._scale.higher_is_positive,
                "rates": self.rates.to_dict("index"),
                "utility": self.utility,
                "utility_nobody": self.utility_nobody,
                "utility_everybody": self.utility_everybody,
                "eer": self.payoff.eer,
                "implied_eer": self.implied_eer,
                "expected_regret": self.expected_regret,
                "ci_prob": self.ci_prob,
                "warnings": [warning.to_dict() for warning in self.warnings],
            }
        )
        return record

    def _summary(self) -> summary.Summary:
        scale, step = self._scale, self.utility.high - self.utility.low
        shown = f" (threshold {self.threshold:g})" if np.isinf(self.threshold) else ""
        return summary.Summary(
            headline=[
                f"Decision: {summary.rule_words(scale, self.threshold)}{shown}",
                f"{summary.percent(self.ci_prob)} credible interval for the best "
                f"{summary.candidates_words(scale)}: "
                + summary.interval_words(scale, self.threshold_interval),
            ],
            rows=[
                *summary.rate_rows(self.rates),
                summary.estimate_row("Utility per case (in-sample)", self.utility, step),
                summary.estimate_row("  flagging nobody", self.utility_nobody, step),
                summary.estimate_row("  flagging everybody", self.utility_everybody, step),
                summary.Row("Expected regret (in-sample)", summary.number(self.expected_regret)),
                summary.estimate_row("Implied EER", self.implied_eer),
            ],
            notes=[
                summary.EER_DEFINITION,
                f"Yours is {summary.number(self.payoff.eer)}: "
                f"{summary.eer_words(self.payoff.eer)}.",
            ],
            warnings=self.warnings,
            ci_prob=self.ci_prob,
        )


def decide(
    posterior: Posterior, payoff: Payoff, *, ci_prob: float = _checks.DEFAULT_CI_PROB
) -> Decision:
    """Choose the threshold with the highest posterior expected utility.

    Of several tied thresholds it takes the middle one, and of two the one that flags fewer.

    Parameters
    ----------
    posterior : Posterior
    payoff : Payoff
    ci_prob : float, default 0.95
        The probability inside each interval.

    Returns
    -------
    Decision

    Warns
    -----
    ReliabilityWarning
        If the test set is too small for these costs, or the score may be useless.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], rng=0)
    >>> print(br.decide(posterior, br.Payoff(tp=450, fn=0, fp=900, tn=1000)))
    Decision: flag when score >= 0.1...
    """
    state = state_of(posterior)
    decision = make_decision(Valuation(state, payoff), _checks.probability("ci_prob", ci_prob))
    emit(decision.warnings[len(state.warnings) :])
    return decision


def make_decision(valuation: Valuation, ci_prob: float) -> Decision:
    """`decide` on checked arguments. Warnings are recorded, not raised."""
    state, pick = valuation.state, Place(valuation.pick)
    optima = optimum_draws(valuation)
    return Decision(
        threshold=float(state.scale.thresholds[pick.position]),
        threshold_interval=optimum_interval(state, optima, pick.position, ci_prob),
        rates=rates_table(state, pick, ci_prob),
        utility=valuation.utility_at(pick, ci_prob),
        utility_nobody=valuation.utility_at(Place(len(state.scale.cuts) - 1), ci_prob),
        utility_everybody=valuation.utility_at(Place(0), ci_prob),
        implied_eer=eer_estimate(state, pick, ci_prob),
        expected_regret=float(valuation.regret_at(pick).mean()),
        payoff=valuation.payoff,
        ci_prob=ci_prob,
        warnings=(
            *state.warnings,
            *pick_doubts(state, pick.position, valuation.slope),
            *eer_doubts(state, pick),
        ),
        _scale=state.scale,
    )
