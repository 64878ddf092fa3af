"""Sentences for what was found while reading and counting the cases."""

from collections.abc import Sequence

from bayesroc.priors import Beta
from bayesroc.spelling import spelled
from bayesroc.text.findings.catalogue import words

_MOST_LISTED = 3  # groups or stretches; the rest are only counted

# Its lowest and highest score or level, its group if any, its cases, and their share of all.
Stretch = tuple[float | str, float | str, str, float, float]


@words("rows-omitted")
def _rows_omitted(n_rows: int) -> str:
    return f"{n_rows:,} row(s) with a missing or infinite value were omitted."


@words("one-against-rest")
def _one_against_rest(positive: str, negatives: Sequence[str]) -> str:
    from bayesroc.data.columns import list_values  # NumPy is slow to import

    return (
        f"The class {positive!r} is judged against the rest: {list_values(negatives)} "
        "all count as negatives."
    )


@words("class-left-out")
def _class_left_out(classes: Sequence[str]) -> str:
    return (
        f"No threshold is fitted for {', '.join(map(repr, classes))}: the test set needs "
        "cases both with that class and without it."
    )


@words("doubtful-cluster")
def _doubtful_cluster(cluster: str, n_rows: int) -> str:
    return (
        f"The {n_rows:,} row(s) whose cluster is {cluster!r} count as "
        "one cluster. If that means unknown, leave those values empty instead."
    )


@words("reversed-score")
def _reversed_score(auc: float, higher_is_positive: bool) -> str:
    other_way = spelled(f"higher_is_positive={not higher_is_positive}")
    return (
        f"The score ranks negatives ahead of positives (AUC {auc:.3f}). If it runs the other "
        f"way, pass {other_way}; otherwise check {spelled('pos_label')}. Nothing was flipped."
    )


@words("thresholds-beyond-scores")
def _thresholds_beyond_scores() -> str:
    return (
        "All of the thresholds lie beyond the observed scores, so the only choice is between "
        "flagging nobody and everybody. Check their units."
    )


@words("few-at-horizon", "few remain")
def _few_remain(groups: Sequence[tuple[str, int, int]]) -> str:
    descriptions = [
        f"{n_remaining:,} for {n_censored:,} censored{_in_group(name)}"
        for name, n_remaining, n_censored in groups[:_MOST_LISTED]
    ]
    listed = "; ".join(descriptions)
    if len(groups) > _MOST_LISTED:
        listed += f"; and so in {len(groups) - _MOST_LISTED} more groups"
    return (
        "Few cases remain event-free at the horizon to stand in for the others: "
        f"{listed}. Intervals may be too narrow. Choose an earlier horizon."
    )


@words("few-at-horizon", "stranded")
def _stranded(n_cases: int, low: float, high: float) -> str:
    return (
        f"Among {n_cases:,} cases with scores from {low:.4g} to {high:.4g}, hardly any was "
        "followed to the horizon. Cases with other scores stand in for them. Choose an earlier "
        "horizon."
    )


@words("unlabelled-stretch")
def _unlabelled_stretch(stretches: Sequence[Stretch], has_old_fit: bool) -> str:
    listed = "; ".join(_stretch(*stretch) for stretch in stretches[:_MOST_LISTED])
    if len(stretches) > _MOST_LISTED:
        listed += f", and {len(stretches) - _MOST_LISTED} more stretches"
    if has_old_fit:
        meaning = "The risk there rests on the old fit"
    else:
        meaning = (
            "Intervals allow any risk there between those on either side, and guarantees any risk "
            "at all. Estimates that depend on it are guesses"
        )
    return f"No case has a label among the scores {listed}. {meaning}: label some cases there."


@words("unlabelled-stretch", "unchecked")
def _unchecked_stretch(n_cases: float, share: float) -> str:
    return (
        f"{n_cases:,.0f} cases ({share:.0%}) have scores, noisy labels or groups among which no "
        "case has a true label. Intervals allow a wide range of risks there, and guarantees any "
        "risk at all. Estimates that depend on it are guesses: add some labels at random."
    )


@words("stated-accuracy")
def _stated_accuracy(sensitivity: float | Beta, specificity: float | Beta, has_groups: bool) -> str:
    by_group = ", and on its being no more lenient in one group than another" if has_groups else ""
    return (
        "No case was checked, so every figure and guarantee rests on the noisy label's stated "
        f"sensitivity, {sensitivity}, and specificity, {specificity}{by_group}. Sweep those "
        "figures, or check some cases."
    )


@words("reversed-judge")
def _reversed_judge(auc: float) -> str:
    return (
        f"The noisy label runs against the true one: its AUC is {auc:.2f}. The rates allow for "
        "that, but if the true labels are the ones that are swapped, they are all wrong."
    )


@words("prevalence-contradicted", "cases")
def _prevalence_contradicted_by_cases(given: float, implied: tuple[float, float]) -> str:
    return (
        f"These cases contradict a prevalence of {given:.3g}: they imply {implied[0]:.2g} to "
        f"{implied[1]:.2g}. The given one is used."
    )


def _stretch(low: float | str, high: float | str, group: str, n_cases: float, share: float) -> str:
    start, stop = (repr(end) if isinstance(end, str) else f"{end:.4g}" for end in (low, high))
    return f"from {start} to {stop}{_in_group(group)} ({n_cases:,.0f} cases, {share:.0%})"


def _in_group(name: str) -> str:
    return f" in {name!r}" if name else ""


@words("prevalence-contradicted")
def _prevalence_contradicted(
    given: float, by_score: tuple[float, float], by_class: float | None
) -> str:
    low, high = by_score
    if_by_class = "no prevalence at all" if by_class is None else f"about {by_class:.2g}"
    return (
        f"The unlabelled scores contradict a prevalence of {given:.3g}. If labelled cases were "
        f"picked by score, they imply {low:.2g} to {high:.2g}; if by class, {if_by_class}. The "
        "given one is used. If the scores are from another period or site, use adapt."
    )
