"""Whether a log can speak for a rule: its scores, and labels that are late or one-sided."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesroc._types import Array
from bayesroc.data.coding import NO_LABEL
from bayesroc.data.labels import against_the_rest
from bayesroc.data.log import Log
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.limits.rates import needs_labels
from bayesroc.models.outcomes import ratio
from bayesroc.solvers.provenance import another_score
from bayesroc.solvers.watch import Watch
from bayesroc.spelling import spelled

# Labels look late if the last periods have clearly fewer, and those are more often positive. The
# first bar is high, as every split of every run is tried. The second is low, so that a bias is
# caught well before it could raise an alarm.
_FEWER_Z, _FEWER_RATIO, _MORE_POSITIVE_Z = 5.5, 0.95, 2.5
_LEAST_POSITIVES = 5  # with no negative beside them, before that looks like more than luck
# Labels are too sparse if the evidence sees under this share of the odds against a limit, by
# enough labels of such cases that it is no accident of where they fell.
_LEAST_SHARE_COUNTED, _LABELS_TO_TELL = 0.7, 20


def score_findings(watch: Watch, score_name: str, columns: Sequence[Any]) -> Iterator[Finding]:
    """Another name may be the same score. With a second sign that it is not, that is an error."""
    made_for = watch.policy.about.get("score")
    renaming = another_score(watch.policy, score_name)
    splits_cases = np.count_nonzero(watch.counts.any(axis=(0, 2))) > 1
    if renaming and (made_for in columns or not splits_cases):
        sign = f"has {made_for!r} too" if made_for in columns else "is all on one side of the rule"
        raise InputError(
            f"the policy must be for this score; got one that was made for {made_for!r}, and the "
            f"score {score_name!r} of a log that {sign}"
        )
    yield from renaming
    if not splits_cases:
        yield Finding("no-cases-beyond", "log")


def label_findings(watch: Watch, log: Log, maturity: Any) -> Iterator[Finding]:
    """Whatever would make the verdict on a limit wrong or empty is an error."""
    if log.omitted:
        yield Finding("rows-omitted", n_rows=log.omitted)
    yield from against_the_rest(log.classes.negatives, log.classes.positive)
    counts = watch.counts[: watch.n_mature]
    _check_has_negatives(counts)
    by_labels = [limit for limit in watch.limits if needs_labels(limit.rate)]
    if n_late := _count_late(counts):
        is_settled = any(breach.alarm < len(counts) - n_late for breach in watch.breaches())
        if maturity is None and by_labels and not is_settled:
            raise InputError(
                f"{spelled('maturity')} must say how long labels take to come in; got none, and "
                f"the last {n_late:,} period(s) have fewer labels, which are more often positive. "
                "Late labels look like that, and would bias every rate. Give the number of periods "
                "to leave out, or 0 if no more labels will come"
            )
        yield Finding("labels-late", n_periods=n_late)
    n_due = np.count_nonzero(watch.has_cases & watch.is_mature)
    for limit in by_labels:
        is_judged = watch.is_judged(limit)
        n_judged = np.count_nonzero(is_judged)
        totals = counts[:, watch.bands_of(limit)].sum(axis=0)
        lacks_labels = totals.any(axis=1) & ~totals[:, :NO_LABEL].any(axis=1)
        if n_due and (not n_judged or lacks_labels.any()):
            raise InputError(
                f"the limit {limit} needs labels among all the cases that it is about; got no "
                "period with some on each such side of the threshold. Label a few there, even 1 "
                f"in 100. If they are yet to come, give a {spelled('maturity')}"
            )
        if n_judged < n_due:
            yield Finding("unlabelled-stretch", "periods", limit=limit, n_periods=n_due - n_judged)
        if n_blind := np.count_nonzero(
            is_judged & watch.is_blind[:, watch.bands_of(limit)].any(axis=1)
        ):
            yield Finding("unlabelled-stretch", "blind", limit=limit, n_periods=n_blind)
        share, n_labels = watch.share_counted(limit)
        if share < _LEAST_SHARE_COUNTED and n_labels >= _LABELS_TO_TELL:
            yield Finding("labels-sparse", limit=limit, share=share)


def _check_has_negatives(counts: Array) -> None:
    negatives, positives, unlabelled = counts.sum(axis=(0, 1))
    if unlabelled and not negatives and positives >= _LEAST_POSITIVES:
        raise InputError(
            f"{spelled('y_true')} must not be known only for positives; got {positives:,.0f} of "
            f"them, no negative, and {unlabelled:,.0f} cases with no label. If a missing label "
            f"comes to mean a negative, fill it in, and give a {spelled('maturity')}"
        )


def _count_late(counts: Array) -> int:
    """How many of the last periods look as if their positives had come in first.

    Each band is taken alone, since labelling may follow the score.
    """
    earlier = counts.cumsum(axis=0)[:-1]
    later = counts.sum(axis=0) - earlier
    labels = [part[..., :NO_LABEL].sum(axis=2) for part in (earlier, later)]
    cases = [part.sum(axis=2) for part in (earlier, later)]
    fewer_z = -_rise_in_z(labels, cases)
    is_fewer = labels[1] * cases[0] < _FEWER_RATIO * labels[0] * cases[1]
    positive_z = _rise_in_z([earlier[..., 1], later[..., 1]], labels)
    is_late = is_fewer & (fewer_z > _FEWER_Z) & (positive_z > _MORE_POSITIVE_Z)
    if not is_late.any():
        return 0
    return len(earlier) - int(np.where(is_late, fewer_z, 0).max(axis=1).argmax())


def _rise_in_z(successes: Sequence[Array], trials: Sequence[Array]) -> Array:
    """From the first proportion to the second, by the score test; 0 where it is undefined."""
    pooled = ratio(successes[0] + successes[1], trials[0] + trials[1])
    variance = ratio(pooled * (1 - pooled) * (trials[0] + trials[1]), trials[0] * trials[1])
    rise = ratio(successes[1], trials[1]) - ratio(successes[0], trials[0])
    return np.asarray(np.nan_to_num(ratio(rise, np.sqrt(variance))))
