"""What `fit_noisy` found out about the noisy label."""

import textwrap
from dataclasses import dataclass

from bayesroc.data.counts import Counts
from bayesroc.data.tally import area_under
from bayesroc.errors import Unsupported
from bayesroc.models.judge import judge_rates, score_trend
from bayesroc.options import DEFAULT_CI_PROB
from bayesroc.solvers.estimates import Estimate, estimate

_LEVEL = 0.05  # of the test of whether its errors follow the score
_LINE_WIDTH = 80


@dataclass(frozen=True, eq=False, repr=False)
class Judge:
    """How good a noisy label is: ``fit_noisy(...).judge``. Print it.

    Attributes
    ----------
    sensitivity, specificity : Estimate
        Against the truth, over all the cases, with 95% intervals.
    auc : Estimate
        The same for its ranking of the cases, which is what counts for a grade.
    grade : float, str or None
        For a grade, the one from which it is read as "positive": that with the best sum of
        sensitivity and specificity. The fit itself uses every grade.
    follows_score : bool
        Whether, within each true class, it rises with the score, at the 5% level. Its errors then
        flatter the score, if it is taken as true. The fit allows for that either way.
    p_value : float
        Of that test, which is two-sided.
    checked : float
        The number of cases that were checked.
    worth : float
        The true labels, on cases picked at random, that would say as much of the risk as those
        and all the noisy ones. Clusters take their toll on both alike.

    Examples
    --------
    >>> import numpy as np
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> checked = bank["label"].where(np.arange(len(bank)) % 5 == 0)
    >>> br.fit_noisy(bank["score"] > 0.3, bank["score"], checked).judge.follows_score
    True
    """

    sensitivity: Estimate
    specificity: Estimate
    auc: Estimate
    grade: float | str | None
    follows_score: bool
    p_value: float
    checked: float
    worth: float

    @classmethod
    def of(cls, counts: Counts | None) -> "Judge":
        if counts is None or (judged := counts.judged) is None:
            raise Unsupported(
                "posterior must come from fit_noisy, with some cases checked and some not, to "
                "have a judge; got one that does not"
            )
        if not all(counts.seen):
            raise Unsupported("A group's judge is measured by its own checks, which lack a class.")
        fpr, tpr = judge_rates(counts, judged)
        grades = judged.grades
        grade: float | str | None = None
        if len(grades) == 1:  # it calls every case the same
            cut = 0 if grades[0] else 1
        else:
            cut = 1 + int((tpr - fpr)[:, 1:-1].mean(axis=0).argmax())
        if len(grades) > 1 and counts.noisy_levels:
            grade = counts.noisy_levels[int(grades[cut])]
        elif len(grades) > 2:
            grade = float(grades[cut])
        z, p_value = score_trend(judged)
        return cls(
            sensitivity=estimate(tpr[:, cut], DEFAULT_CI_PROB),
            specificity=estimate(1 - fpr[:, cut], DEFAULT_CI_PROB),
            auc=estimate(area_under(tpr, fpr), DEFAULT_CI_PROB),
            grade=grade,
            follows_score=z > 0 and p_value < _LEVEL,
            p_value=p_value,
            checked=sum(counts.seen),
            worth=judged.worth.in_all,
        )

    @property
    def verdict(self) -> str:
        """All of that, in words."""
        subject = "The noisy label"
        if self.grade is not None:
            name = repr(self.grade) if isinstance(self.grade, str) else f"{self.grade:.3g}"
            subject += f" has an AUC of {_interval(self.auc)}. From the grade {name} up, it"
        if self.p_value >= _LEVEL:
            errors = "The checks don't show that its errors follow the score"
        elif self.follows_score:
            errors = "Its errors follow the score, so taken as true it would flatter the score"
        else:
            errors = "Its errors run against the score"
        return (
            f"{subject} has a sensitivity of {_interval(self.sensitivity)} and a specificity of "
            f"{_interval(self.specificity)}. {errors} (p = {self.p_value:.2g}). With it, the "
            f"{self.checked:,.0f} checked cases are worth about {_two_digits(self.worth)} true "
            "labels picked at random from the same cases."
        )

    def __repr__(self) -> str:
        return textwrap.fill(self.verdict, _LINE_WIDTH)


def judge_words(counts: Counts) -> str:
    """The verdict on checked noisy labels, or why a group has none."""
    try:
        return Judge.of(counts).verdict
    except Unsupported as reason:
        return str(reason)


def _two_digits(labels: float) -> str:
    """For a number of labels that is only an estimate."""
    return f"{float(f'{labels:.2g}'):,.0f}"


def _interval(figure: Estimate) -> str:
    return f"{figure.value:.2f} ({figure.low:.2f} to {figure.high:.2f})"
