"""What each outcome is worth."""

from dataclasses import dataclass

from bayesroc import _checks
from bayesroc.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Payoff:
    """The utility of each outcome, in any one unit. Higher is better.

    Parameters
    ----------
    tp, fn : float
        A positive case that is flagged, and one that is missed. `tp` must be the larger.
    fp, tn : float
        A negative case that is flagged, and one that is not. `tn` must be the larger.

    Examples
    --------
    >>> import bayesroc as br
    >>> round(br.Payoff(tp=450, fn=0, fp=900, tn=1000).eer, 4)
    0.2222
    """

    tp: float
    fn: float
    fp: float
    tn: float

    def __post_init__(self) -> None:
        for name in ("tp", "fn", "fp", "tn"):
            object.__setattr__(self, name, _checks.finite(name, getattr(self, name)))
        for right, wrong in (("tp", "fn"), ("tn", "fp")):
            if getattr(self, right) <= getattr(self, wrong):
                raise InputError(
                    f"a payoff must prefer right answers to wrong ones, so {right} must exceed "
                    f"{wrong}; got {right}={getattr(self, right):g} and "
                    f"{wrong}={getattr(self, wrong):g}. These are utilities; for costs, use "
                    "Payoff.from_costs"
                )
        if not 1e-100 <= self.eer <= 1e100:
            raise _checks.refuse("the payoff's EER", "from 1e-100 to 1e100", self.eer)

    @classmethod
    def from_costs(cls, *, false_positive: float, false_negative: float) -> "Payoff":
        """A payoff in which right answers are worth 0 and each error has a cost above 0.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Payoff.from_costs(false_positive=100, false_negative=450)
        Payoff(tp=0.0, fn=-450.0, fp=-100.0, tn=0.0)
        """
        fp = _checks.positive("false_positive", false_positive)
        return cls(tp=0, fn=-_checks.positive("false_negative", false_negative), fp=-fp, tn=0)

    @classmethod
    def from_eer(cls, eer: float) -> "Payoff":
        """A payoff in which a false negative costs 1 and a false positive costs `eer`.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Payoff.from_eer(0.25).eer
        0.25
        """
        return cls.from_costs(false_positive=_checks.positive("eer", eer), false_negative=1)

    @property
    def eer(self) -> float:
        """The error exchange rate (not the "equal error rate"): an FP's cost over an FN's."""
        return (self.tn - self.fp) / (self.tp - self.fn)

    def optimal_slope(self, prevalence: float) -> float:
        """The ROC curve's slope at the best threshold: EER (1 - prevalence) / prevalence.

        Examples
        --------
        >>> import bayesroc as br
        >>> round(br.Payoff(tp=450, fn=0, fp=900, tn=1000).optimal_slope(0.05), 4)
        4.2222
        """
        prevalence = _checks.probability("prevalence", prevalence)
        return self.eer * (1 - prevalence) / prevalence

    def expected_utility(self, *, tpr: float, fpr: float, prevalence: float) -> float:
        """The utility per case at known rates.

        Examples
        --------
        >>> import bayesroc as br
        >>> churn = br.Payoff(tp=450, fn=0, fp=900, tn=1000)
        >>> round(churn.expected_utility(tpr=0.4359, fpr=0.1, prevalence=0.05), 3)
        950.308
        """
        prevalence = _checks.probability("prevalence", prevalence)
        tpr, fpr = _checks.share("tpr", tpr), _checks.share("fpr", fpr)
        if_positive = tpr * self.tp + (1 - tpr) * self.fn
        if_negative = fpr * self.fp + (1 - fpr) * self.tn
        return prevalence * if_positive + (1 - prevalence) * if_negative
