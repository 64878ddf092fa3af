"""What any fit predicts of its cases' labels, and which cases have a likelihood."""

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.errors import Unsupported
from bayesroc.models.base import Fit
from bayesroc.models.curves import TailSums
from bayesroc.models.records import Replicates


def independent_cases(fit: Fit) -> Counts:
    """The counts, for a method that needs their likelihood."""
    counts = fit.inputs()[0]
    if counts.design is not None:
        raise Unsupported("Rows that are weighted, clustered or paired have no likelihood.")
    if counts.judged or counts.stated:
        raise Unsupported("This check is not made with noisy labels.")
    if counts.partial is not None:
        raise Unsupported("This check is not made with unlabelled cases.")
    return counts


def single_cases(fit: Fit, what: str) -> Counts:
    """The counts, for a method that needs whole, independent cases."""
    counts = fit.inputs()[0]
    if counts.design is not None or not counts.as_judged.whole:
        raise Unsupported(f"Rows that are weighted, clustered or paired have no {what}.")
    return independent_cases(fit)


def label_risks(fit: Fit, rows: slice) -> Array:
    """Draws of P(positive) by group and bin: shape (draws, groups or else 1, bins)."""
    if fit.new_group:  # whose own curves describe none of the cases
        by_group = [member.curves.take(rows).risks() for member in fit.members.values()]
        return np.stack(by_group, axis=1)
    single_cases(fit, "likelihood by case")
    return fit.chooser.curves.take(rows).risks()[:, None]


def replicate(fit: Fit, rows: slice, rng: np.random.Generator) -> Replicates:
    """From each of some draws, new labels for the same scores.

    A saturated fit would only repeat the labels, so it gives new scores for each class instead.
    """
    counts = single_cases(fit, "predictive check")

    def new_scores(rate: TailSums, total: float) -> Array:
        masses = rate.take(rows).masses()[:, 1:-1]
        return rng.multinomial(round(total), masses / masses.sum(axis=1, keepdims=True))

    if fit.saturated:
        positives = new_scores(fit.curves.tpr, counts.n_positives)
        return Replicates(positives, new_scores(fit.curves.fpr, counts.n_negatives))
    cases = counts.table.sum(axis=0).astype(np.int64)
    positives = rng.binomial(cases, label_risks(fit, rows)).sum(axis=1)
    return Replicates(positives, cases.sum(axis=0) - positives)
