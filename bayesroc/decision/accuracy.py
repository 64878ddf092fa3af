"""The table of a diagnostic accuracy study."""

import numpy as np
import pandas as pd

from bayesroc._types import Array
from bayesroc.models.base import Fit
from bayesroc.models.outcomes import ratio
from bayesroc.solvers.new_cases import NewCases, summarise
from bayesroc.solvers.rates import auc_estimate
from bayesroc.text.phrases import rule_words

_ROWS = {
    "Sensitivity": "tpr",
    "Specificity": "tnr",
    "PPV": "precision",
    "NPV": "npv",
    "LR+": "lr_positive",
    "LR-": "lr_negative",
}


def observed_table(fit: Fit, position: int) -> Array | None:
    """The cases seen: rows flagged and not, columns positive and negative."""
    if (counts := fit.evidence or fit.counts) is None:
        return None
    by_class = counts.observed[::-1]
    return np.array([by_class[:, position:].sum(axis=1), by_class[:, :position].sum(axis=1)])


def _with_ratios(figures: dict[str, Array]) -> dict[str, Array]:
    return figures | {
        "lr_positive": ratio(figures["tpr"], figures["fpr"]),
        "lr_negative": ratio(1 - figures["tpr"], figures["tnr"]),
    }


def accuracy_table(
    fit: Fit,
    threshold: float,
    rates: pd.DataFrame,
    ci_prob: float,
    new_cases: NewCases | None = None,
) -> pd.DataFrame:
    """From the table of `rates` at a threshold, with `new_cases` if these ones chose it."""
    table = rates.loc[list(_ROWS.values()), ["meaning", "mean", "low", "high"]]
    table.loc["lr_positive":, "mean"] = rates["median"]
    table = table.rename(columns={"mean": "estimate"})
    table.loc["auc"] = "P(a positive outranks a negative)", *auc_estimate(fit, ci_prob)
    if fit.curves.outside_prevalence is not None:
        given = f" at a prevalence of {float(fit.curves.means.prevalence):.3g}"
        table.loc[["precision", "npv"], "meaning"] += given
    if (seen := observed_table(fit, fit.scale.locate(threshold).position)) is not None:
        (tp, fp), (fn, tn) = seen.round(1)
        shares = [(tp, tp + fn), (tn, tn + fp), (tp, tp + fp), (tn, tn + fn)]
        which = ""
        if fit.evidence and fit.evidence.follow_up and fit.evidence.follow_up[0].censored:
            which = " known"
        elif fit.evidence and fit.evidence.labelled:
            which = " labelled"
        elif fit.evidence and fit.evidence.stated:
            which = " by the noisy label"
        observed = [f"{part:.10g} of {whole:.10g}{which}" for part, whole in shares]
        table["observed"] = [*observed, "", "", ""]  # the likelihood ratios and AUC are no shares
    if new_cases and not fit.new_group:  # a new group had no part in the choice
        new = summarise(_with_ratios(new_cases.means), _with_ratios(new_cases.draws), ci_prob)
        table = table.join(new.set_axis(["new_estimate", "new_low", "new_high"], axis=1))
    table["estimate_is"] = ["median" if name.startswith("lr_") else "mean" for name in table.index]
    table["ci_prob"], table["rule"] = ci_prob, rule_words(fit.scale, threshold)
    table = table.set_axis(pd.Index([*_ROWS, "AUC"], name="measure"))
    if fit.scale.from_table:  # one point of the ROC curve gives no AUC
        return table.iloc[:-1]
    return table
