"""The printout of a verdict on a new model."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bayesroc.solvers.swap import Swap
from bayesroc.text.blocks import Table
from bayesroc.text.numbers import chance, count_words, number, percent
from bayesroc.text.phrases import guarantee_words, interval_words, rule_words
from bayesroc.text.summary import Row, Summary

RATE_NAMES = {
    "tpr": "Recall",
    "fpr": "FPR",
    "precision": "Precision",
    "share_flagged": "Share flagged",
    "utility": "Utility",
}
_AIMS = {
    "fpr": "keeps the FPR",
    "tpr": "keeps the recall",
    "share_flagged": "keeps the share flagged",
    "payoff": "is best for the payoff",
}


def _signed(value: float, low: float, high: float) -> list[str]:
    """A difference and its interval, with as many digits as that calls for."""
    return [("+" if end > 0 else "") + number(end, high - low) for end in (value, low, high)]


def replacement_summary(result: Any, swap: Swap) -> Summary:
    """`result` is a `Replacement`."""
    scale, curve = swap.scale, swap.criterion.curve
    if curve is not None and not swap.is_copy:
        scale = curve.fit.scale
    aim = "flags the same cases" if swap.is_copy else _AIMS[result.match]
    headline = [
        f"Verdict: {result.verdict}. {_reason(result, swap)}",
        f"New rule: {rule_words(scale, result.threshold)}, which {aim}.",
    ]
    if unmet := [str(each.constraint) for each in result.guarantees if not each.met]:
        headline[0] += f" It does not pass, as it is not shown to meet {' and '.join(unmet)}."
    rows = [
        Row(
            "Threshold",
            scale.text(result.threshold),
            interval_words(scale, result.threshold_interval),
        ),
        *_differences(result.table),
        Row("Cases newly flagged", count_words(result.newly_flagged)),
        Row("Cases no longer flagged", count_words(result.no_longer_flagged)),
    ]
    return Summary(headline, rows, list(_notes(result, swap)), result.warnings, result.ci_prob)


def _differences(table: pd.DataFrame) -> Iterator[Row]:
    for rate, name in RATE_NAMES.items():
        if rate in table.index and not math.isnan(table["difference"][rate]):
            old, new, *figures = table.loc[rate]
            difference, low, high = _signed(*figures)
            label = f"{name}, from {number(old)} to {number(new)}"
            yield Row(label, difference, f"{low} to {high}")


def _margin_words(result: Any, swap: Swap) -> str:
    if result.match == "tpr":
        return f"{result.margin:g} in FPR"
    if result.match != "payoff":
        return f"{result.margin:g} of recall"
    utility = number(result.margin * swap.criterion.recall_utility)
    return f"{utility} per case (the worth of {result.margin:g} of recall)"


def _reason(result: Any, swap: Swap) -> str:
    if swap.is_copy:
        return "The new score puts every case in the old order, so it is taken as a rescaling."
    if swap.ranking.sample is None:
        return "Without labels, it can't be shown which model is better."
    margin = _margin_words(result, swap)
    if result.verdict == "better":
        return f"The new rule gains, with probability {chance(result.probability_better)}."
    if result.verdict == "worse":
        return f"With probability {chance(result.probability_worse)}, it loses more than {margin}."
    how_sure = chance(result.probability_no_worse)
    if result.verdict == "no worse":
        return f"With probability {how_sure}, it loses less than {margin}."
    if how_sure == percent(result.probability):  # only by rounding
        how_sure = f"just under {how_sure}"
    return (
        f"The probability that it loses less than {margin} is {how_sure}, and "
        f"{percent(result.probability)} is required."
    )


def _notes(result: Any, swap: Swap) -> Iterator[str]:
    if result.labels_needed == math.inf:
        yield "It loses about the margin itself, so no practical number of labels would settle it."
    elif swap.forecast is not None:
        yield (
            f"About {result.labels_needed:,.0f} more labels would settle it as "
            f'"{swap.forecast.verdict}", if they show the same difference.'
        )
    if swap.is_copy and result.n_positives:
        # The most that could all be missing from the test set, by the exact binomial bound.
        unseen_share = 1 - (1 - result.probability) ** (1 / result.n_positives)
        if unseen_share > result.margin:
            yield (
                f"If it is no mere rescaling, it may differ on up to {unseen_share:.0%} of the "
                "positives, as so few of them are here to show it."
            )
    if result.match == "payoff" and swap.is_copy:
        yield "The best threshold for the payoff was not shown to be no worse, so the rule stays."
    elif result.match == "payoff":
        optimism = number(swap.optimism * swap.criterion.recall_utility)
        yield f"The difference in utility has {optimism} taken off, as these cases chose the rule."
    yield from map(guarantee_words, result.guarantees)
    if result.groups is not None and not result.losing_groups:
        yield f"None of the {len(result.groups)} groups is shown to lose."
    if not result.n_positives + result.n_negatives:
        yield f"From {count_words(result.n_unlabelled)} cases. Differences are new less old."
        return
    basis = f"{count_words(result.n_positives)} positives and {count_words(result.n_negatives)}"
    rest = f", with {count_words(result.n_unlabelled)} unlabelled" if result.n_unlabelled else ""
    yield f"From {basis} negatives{rest}. Differences are new less old."


def groups_table(groups: pd.DataFrame) -> Table:
    def cell(row: pd.Series, rate: str) -> str:
        value, low, high = _signed(*row[[rate, f"{rate}_low", f"{rate}_high"]])
        return value if math.isnan(row[rate]) else f"{value} ({low} to {high})"

    rows = [
        (str(name), cell(row, "tpr"), cell(row, "fpr"), "yes" if row["loses"] else "")
        for name, row in groups.iterrows()
    ]
    return Table(("Group", "Change in recall", "Change in FPR", "Shown to lose"), rows)
