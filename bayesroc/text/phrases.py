"""Rules, costs and limits in words, for printouts, warnings, plots and the page alike."""

import math

from bayesroc.data.scale import Scale
from bayesroc.limits.guarantees import Guarantee
from bayesroc.models.records import Bivariate
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.estimates import Estimate, Interval
from bayesroc.solvers.new_cases import OverTrivial
from bayesroc.solvers.regret import NearBest
from bayesroc.text.costs import eer_words
from bayesroc.text.numbers import chance, number, percent

_RUNS_SHOWN = 4
_ROUNDING = 1e-9  # so that a probability of a whole number of thousandths is not rounded down
_NEARLY_CERTAIN = 0.9995  # would round to 100%, which no test can show


def rule_words(scale: Scale, threshold: float) -> str:
    if math.isinf(threshold):
        return "flag nobody" if scale.sign * threshold > 0 else "flag everybody"
    if scale.unnamed and 0 < threshold <= 1:
        return "flag when the test is positive"
    return f"flag when score {'>=' if scale.higher_is_positive else '<='} {scale.text(threshold)}"


def interval_words(scale: Scale, interval: Interval, rule: bool = True) -> str:
    return " to ".join(dict.fromkeys(interval_ends(scale, interval, rule)))


def interval_ends(scale: Scale, interval: Interval, rule: bool = True) -> list[str]:
    def end(value: float) -> str:
        if math.isinf(value):
            return f"{value:g} ({rule_words(scale, value)})" if rule else f"{value:g}"
        if scale.fixed or scale.whole_numbers:
            return scale.text(value)
        # Enough digits to place it within a tenth of its gap, or a small part of the interval.
        position = scale.locate(value).position
        gap = scale.above[position] / 2 - scale.below[position] / 2
        slack = max(gap, width / 40)
        if 0 < value < 1:  # probabilities crowd near 1, and 1 itself is another rule
            slack = min(slack, 1 - value)
        for digits in range(4, 17):
            short = f"{value:.{digits}g}"
            if abs(float(short) - value) <= slack / 5:
                return short if abs(value) > 1e-300 else "0"
        return repr(value)

    width = interval.high - interval.low if all(map(math.isfinite, interval)) else 0.0
    return list(map(end, interval))


def candidates_words(scale: Scale, otherwise: str = "threshold") -> str:
    return f"of {len(scale.cuts):,} given choices" if scale.fixed else otherwise


def implied_eer_words(eer: Estimate, scale: Scale, threshold: float, amounts: bool) -> str:
    if math.isinf(threshold):
        side = "above" if scale.sign * threshold > 0 else "below"
        limit = eer.low if side == "above" else eer.high
        return (
            f"This choice needs an EER {side} the odds at the last case, which are roughly "
            f"{number(eer.value)} and surely {side} {number(limit)}."
        )
    return f"This threshold acts as if {eer_words(eer.value, amounts)}."


def band_words(scale: Scale, lower: float, upper: float) -> str:
    if lower == upper:
        return "no cases"
    passes, fails = (">=", "<") if scale.higher_is_positive else ("<=", ">")
    sides = [
        f"{sign} {scale.text(end)}"
        for sign, end in ((passes, lower), (fails, upper))
        if math.isfinite(end)
    ]
    return f"score {' and '.join(sides)}" if sides else "every case"


def position_words(curve: GainCurve, position: int) -> str:
    return rule_words(curve.fit.scale, curve.threshold_at(position))


def _sureness(probability: float) -> str:
    thousandths = min(math.floor(1000 * probability + _ROUNDING), 999)
    sure = percent(thousandths / 1000)
    return f"over {sure}" if probability >= _NEARLY_CERTAIN else sure


def guarantee_words(guarantee: Guarantee) -> str:
    sure = _sureness(guarantee.probability)
    how_sure = f"with probability {sure} ({percent(guarantee.required)} required)"
    if guarantee.met:
        words = f"Guarantee {guarantee.subject()}: holds {how_sure}."
    else:
        words = f"Guarantee {guarantee.subject()}: shown only {how_sure}. It is not met."
    if guarantee.met and guarantee.binds:
        cost = f", at a cost of {number(guarantee.cost)}" if guarantee.cost > 0 else ""
        words += f" It binds{cost}."
    if guarantee.posterior_probability is not None and guarantee.decided_by == "counts":
        by_posterior = _sureness(guarantee.posterior_probability)
        if by_posterior != sure:
            words += f" The posterior gives {by_posterior}; the counts' stricter test decides."
    return words


def joint_probability_words(probability: float) -> str:
    return f"Together they hold with probability {percent(probability)} or more."


def near_best_words(near: NearBest, scale: Scale) -> str:
    claim = f"within {near.max_loss:g} of the best with probability {percent(near.probability)}"
    if near.roundest is None:
        return f"No threshold is {claim}."
    runs = [interval_words(scale, interval) for interval in near.intervals]
    more = f" and {len(runs) - _RUNS_SHOWN} more runs" if len(runs) > _RUNS_SHOWN else ""
    shown = ", ".join(runs[:_RUNS_SHOWN])
    return f"Thresholds {claim}: {shown}{more}. The roundest is {scale.text(near.roundest)}."


def over_trivial_words(rival: OverTrivial) -> str:
    verb = "should" if rival.is_shown else "may not"
    return (
        f"On new cases, this threshold {verb} beat flagging {rival.whom}: the chance that it does "
        f"is {chance(rival.probability)}."
    )


def pooled_words(studies: Bivariate, n_studies: int) -> str:
    sensitivity, specificity = studies.medians()
    return (
        f"Pooled sensitivity {sensitivity:.3g} and specificity {specificity:.3g}, from "
        f"{n_studies} studies"
    )
