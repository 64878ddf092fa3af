"""Choosing the threshold."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesroc import _checks, _released
from bayesroc._pickles import FORMAT_VERSION, PickledByName, check_version
from bayesroc._types import Array
from bayesroc.decision.accuracy import accuracy_table
from bayesroc.decision.drawn import HasDraws
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.findings import Finding, beyond
from bayesroc.limits.constraints import Constraint
from bayesroc.options import DEFAULT_CI_PROB
from bayesroc.posterior import Posterior, fit_of
from bayesroc.solvers.choice import Choice, figures_from, figures_record
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.estimates import as_record
from bayesroc.solvers.provenance import basis_record
from bayesroc.text.choices import Commentary, choice_summary, commentary_on, option_notes
from bayesroc.text.findings import as_warnings, warn
from bayesroc.text.phrases import rule_words
from bayesroc.text.summary import Summarised, Summary
from bayesroc.utility.objective import PayoffLike

if TYPE_CHECKING:
    import xarray as xr

_RECORDED = (
    "threshold",
    "threshold_interval",
    "out_of_sample",
    "rates",
    "utility",
    "utility_nobody",
    "utility_everybody",
    "implied_eer",
    "expected_regret",
    "regret_sources",
    "guarantees",
    "near_best",
    "utility_quantile",
    "per_case_gain",
    "ci_prob",
    "warnings",
)


class Decision(PickledByName, Summarised, HasDraws, Choice):
    """The threshold to ship, and how sure that is. `decide` returns one; print it.

    Whatever needs the posterior's draws is worked out on first use.

    Attributes
    ----------
    threshold : float
        In the user's units. ``inf`` flags nobody and ``-inf`` everybody, or the reverse under
        ``higher_is_positive=False``. For ordered categories, a level's position from 0.
    policy : Policy
        The rule alone, for JSON or SQL.
    per_case_gain : float or None
        After a fit with amounts, what `per_case_policy` would gain over this threshold, per case.
        None if there are limits, which it can't hold.
    threshold_interval : Interval
        Where the threshold that is best for the whole population lies.
    expected_utility : xarray.DataArray of shape (thresholds,)
        What was maximised, per case: the pick is its highest point among those that the
        coordinate ``allowed`` marks as within the limits. By default it follows the curve of risk.
        With ``quantile``, it is that quantile.
    rates : pandas.DataFrame
        The table of `rates` at the threshold. In-sample.
    out_of_sample : pandas.DataFrame of shape (7, 3)
        What the threshold will do on new cases, corrected for having been chosen on these. Rows
        ``gain`` (over flagging nobody), ``utility``, ``tpr``, ``fpr``, ``tnr``, ``precision`` and
        ``npv``; columns ``mean``, ``low`` and ``high``. That ``mean`` is a corrected estimate, and
        no posterior mean.
    accuracy : pandas.DataFrame of shape (7, 11)
        For a paper: sensitivity, specificity, PPV, NPV, the likelihood ratios (as medians) and AUC,
        each with its ``meaning``, ``estimate``, ``low``, ``high`` and the counts ``observed``. The
        columns ``new_estimate``, ``new_low`` and ``new_high`` are corrected as `out_of_sample`
        is. ``estimate_is`` says whether ``estimate`` is a posterior mean or median; ``ci_prob`` and
        ``rule`` say what the figures are of.
    datatree : xarray.DataTree
        For ArviZ. Its ``posterior`` has the model's own draws, over (chain, draw):
        ``best_threshold``, ``implied_eer``, ``utility``, ``regret``, ``tpr``, ``fpr``,
        ``precision``, ``prevalence`` and ``auc``. ``widened`` has those behind the intervals that
        allow for unseen cases. A pickled decision has none.
    utility, utility_nobody, utility_everybody : Estimate
        Per case. The first is in-sample: the cases that chose the threshold flatter it.
    implied_eer : Estimate
        The costs for which the threshold is best.
    expected_regret : float
        Per case, what knowing the true rates would gain. In-sample too.
    regret_sources : named tuple of costs, prevalence, rates
        What learning each alone would gain, per case.
    guarantees : tuple of named tuples of constraint, probability, binds, cost
        One for each constraint. ``probability`` is the lower of its ``posterior_probability`` and
        that of a test on the counts; ``decided_by`` says which.
    near_best : named tuple of max_loss, probability, intervals, roundest; or None
        With ``max_loss``, the thresholds that are practically as good as the best.
    utility_quantile : float or None
        With ``quantile``, the value that was maximised.
    payoff : Payoff or Utility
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

    @cached_property
    def warnings(self) -> tuple[ReliabilityWarning, ...]:
        return as_warnings(self.findings)

    @property
    def expected_utility(self) -> "xr.DataArray":
        import xarray as xr  # slow to import

        if self._utilities is None:
            raise InputError(
                "a decision that the first release pickled has no expected_utility; call decide on "
                "its posterior again"
            )
        utilities, allowed = self._utilities
        coords = {"threshold": self.scale.thresholds, "allowed": ("threshold", allowed.copy())}
        return xr.DataArray(utilities.copy(), coords, ["threshold"], "expected_utility")

    @cached_property
    def _utilities(self) -> tuple[Array, Array] | None:
        return self.curve.expected_utility, self.curve.allowed

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        fit = self.curve.fit
        return accuracy_table(fit, self.threshold, self.rates, self.ci_prob, self.new_cases)

    def _tree(self) -> "xr.DataTree | None":
        from bayesroc.decision.tree import decision_tree  # xarray is slow to import

        return decision_tree(self.curve, self.new_cases) if hasattr(self, "curve") else None

    def predict(self, scores: Any) -> Any:
        """Apply the threshold.

        Parameters
        ----------
        scores : array-like of shape (n,), or one score
            Finite numbers, or levels if the fit's scores were ordered categories.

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
        return self.policy.predict(scores)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as data for strict JSON: "inf" and "-inf" are strings, NaN is None.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.decide(br.fit([1, 0, 0, 0], [1, 2, 3, 4]), br.Payoff.from_eer(1)).to_dict()["rule"]
        'flag nobody'
        """
        return as_record(
            self,
            _RECORDED,
            rule=rule_words(self.scale, self.threshold),
            higher_is_positive=self.scale.higher_is_positive,
            **self._basis,
        )

    @cached_property
    def _basis(self) -> dict[str, Any]:
        return {"eer": self.curve.eer, **basis_record(self.curve.fit)}

    @cached_property
    def option_notes(self) -> list[str]:
        return list(option_notes(self))

    @cached_property
    def _commentary(self) -> Commentary:
        return commentary_on(self)

    def summary(self) -> Summary:
        return choice_summary(self, self._commentary)

    def __getstate__(self) -> dict[str, Any]:
        """Everything that needs the draws is worked out, and they stay behind."""
        return {
            "format_version": FORMAT_VERSION,
            **figures_record(self),
            "accuracy": self.accuracy.to_dict("tight"),
            "expected_utility": self._utilities,
            "warnings": [warning.to_dict() for warning in self.warnings],
            "basis": self._basis,
            "commentary": self._commentary._asdict(),
        }

    def __setstate__(self, record: dict[str, Any]) -> None:
        if "format_version" not in record:
            record = _released.decision_record(record)
        check_version(record["format_version"])
        commentary = Commentary(**record["commentary"])
        vars(self).update(
            figures_from(record),
            accuracy=pd.DataFrame.from_dict(record["accuracy"], "tight"),
            findings=tuple(Finding.stored(**warning) for warning in record["warnings"]),
            option_notes=commentary.option_notes,
            _utilities=record["expected_utility"],
            _basis=record["basis"],
            _commentary=commentary,
        )


def decide(
    posterior: Posterior,
    payoff: PayoffLike,
    constraints: Constraint | Iterable[Constraint] = (),
    ci_prob: float = DEFAULT_CI_PROB,
    *,
    quantile: float | None = None,
    max_loss: float | None = None,
    loss_probability: float | None = None,
    joint_probability: float | None = None,
) -> Decision:
    """Choose the threshold with the highest posterior expected utility.

    Of several tied thresholds it takes the middle one, and of two the one that flags fewer.

    Parameters
    ----------
    posterior : Posterior
    payoff : Payoff, Utility, callable or str
        What to maximise. With no costs to give, name a rate: "youden", "balanced_accuracy",
        "accuracy", "precision", "mcc", F-beta as "f1" or "f0.5", or under a constraint "recall" or
        "specificity".
    constraints : sequence of AtMost and AtLeast
        Each must hold with its own probability. If no threshold qualifies, the InputError gives
        the best that can be reached.
    ci_prob : float, default 0.95
        The probability inside each interval.
    quantile : float, optional
        For risk aversion, maximise this lower quantile of utility instead of its mean.
    max_loss : float, optional
        Also find the thresholds that lose at most this much per case against the best.
    loss_probability : float, optional
        How sure that must be; 0.9 if left out.
    joint_probability : float, optional
        How sure it must be that all the constraints hold at once.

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
    fit = fit_of(posterior)
    curve = GainCurve(
        fit,
        payoff,
        constraints=constraints,
        quantile=quantile,
        max_loss=max_loss,
        loss_probability=loss_probability,
        joint_probability=joint_probability,
    )
    decision = Decision(curve, _checks.probability("ci_prob", ci_prob))
    warn(beyond(decision.findings, fit.findings))
    return decision
