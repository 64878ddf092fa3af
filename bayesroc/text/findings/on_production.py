"""Sentences for what was found while replacing a model, or watching a rule."""

from collections.abc import Sequence

from bayesroc.spelling import spelled
from bayesroc.text.findings.catalogue import words

_RATES = {"fpr": "FPR", "tpr": "recall", "share_flagged": "share flagged"}


@words("rate-not-matched")
def _rate_not_matched(rate: str, old: float, new: float) -> str:
    return (
        f"Ties in the new score let no threshold keep the {_RATES[rate]} of {old:.3g}. The nearest "
        f"on the safe side gives {new:.3g}, and the verdict gives no credit for the difference."
    )


@words("group-loses")
def _group_loses(groups: Sequence[str], match: str) -> str:
    loss = {"tpr": "have a higher FPR", "payoff": "lose utility"}.get(match, "lose recall")
    return f"Under the new rule, these groups are shown to {loss}: {', '.join(map(repr, groups))}."


@words("unlabelled-stretch", "pairs")
def _labels_unused() -> str:
    return (
        "The labels lack a class, or a long stretch of scores has none, so they can't speak for "
        "all the cases. Only the share flagged is known."
    )


@words("unlabelled-stretch", "periods")
def _periods_passed_over(limit: object, n_periods: int) -> str:
    return (
        f"{n_periods:,} period(s) say nothing on {limit}, as they have no label on a side of the "
        "threshold that it needs."
    )


@words("unlabelled-stretch", "blind")
def _blind_stretches(limit: object, n_periods: int) -> str:
    return (
        f"In {n_periods:,} period(s), a long stretch of scores has no label. A breach of {limit} "
        "that lies there would be missed."
    )


@words("labels-sparse")
def _sparse_labels(limit: object, share: float) -> str:
    return (
        f"Each period has so few labels that the evidence counts only about {share:.0%} of the "
        f"cases against {limit}, and a slight breach would never show. Use longer periods, or "
        "label more cases near the threshold."
    )


@words("labels-late")
def _labels_late(n_periods: int) -> str:
    return (
        f"The last {n_periods:,} period(s) whose labels are used have fewer of them, and those are "
        f"more often positive. If more are to come, raise {spelled('maturity')}: late labels bias "
        "every rate but the share flagged."
    )


@words("no-cases-beyond", "log")
def _all_on_one_side() -> str:
    return "The rule treats every case in the log alike. Check that it was made for this score."
