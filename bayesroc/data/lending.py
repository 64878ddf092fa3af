"""How many cases each label stands for, where their scores decided which cases got one.

A label is lent to the unlabelled cases between it and the next. If risk rises with the score,
lending upwards can only understate the positives, and lending downwards only overstate them.
"""

from typing import NamedTuple

import numpy as np

from bayesroc._types import Array

# A gap between labels is blind if it holds this share of the cases, and this many usual gaps:
# luck would leave such a gap about once in three million.
_BLIND_SHARE, _BLIND_GAPS = 0.25, 15


class Loans(NamedTuple):
    """Labels that are lent one way.

    Attributes
    ----------
    weights, labels
        For the negatives and the positives: the distinct numbers of cases that a label stands
        for, itself included, and how many labels stand for each.
    n_uncovered
        The cases with no label on that side of them.
    """

    weights: list[Array]
    labels: list[Array]
    n_uncovered: int


class Stratum(NamedTuple):
    """Cases of one period and group that a rule treats alike.

    Attributes
    ----------
    counts
        The negatives, the positives and the cases with no label: (3,).
    weight_sums, squared_weights
        Of the labels' weights if each is lent halfway in both directions, by class: (2,).
    is_blind
        Whether so long a stretch has no label that `weight_sums` would be a guess.
    """

    counts: Array
    upward: Loans
    downward: Loans
    weight_sums: Array
    squared_weights: Array
    is_blind: bool


def lend(negatives: Array, positives: Array, unlabelled: Array) -> Stratum:
    """From sorted scores. Labels with the same score share its unlabelled cases evenly."""
    counts = np.array([len(negatives), len(positives), len(unlabelled)])
    known = counts[:2].astype(float)
    if not (len(unlabelled) and known.any()):
        loans = Loans([np.ones(1)] * 2, list(known[:, None]), len(unlabelled))
        return Stratum(counts, loans, loans, known, known, bool(len(unlabelled)))
    merged = np.concatenate([negatives, positives])
    order = merged.argsort(kind="stable")
    scores, is_positive = merged[order], order >= len(negatives)
    starts = np.flatnonzero(np.r_[True, scores[1:] > scores[:-1]])
    n_labels = np.diff(starts, append=len(scores))
    under, up_to = (np.searchsorted(unlabelled, scores[starts], side) for side in ("left", "right"))
    gaps = np.append(under, len(unlabelled)) - np.append(0, up_to)

    def by_class(n_borrowers: Array) -> list[Array]:
        weights = np.repeat(1 + (up_to - under + n_borrowers) / n_labels, n_labels)
        return [weights[~is_positive], weights[is_positive]]

    def loans_of(n_borrowers: Array, n_uncovered: int) -> Loans:
        tallies = [np.unique(weights, return_counts=True) for weights in by_class(n_borrowers)]
        return Loans([tally[0] for tally in tallies], [tally[1] for tally in tallies], n_uncovered)

    halves = gaps / 2
    halves[[0, -1]] *= 2  # beyond the ends there is only one label to borrow
    halfway = by_class(halves[:-1] + halves[1:])
    return Stratum(
        counts,
        loans_of(gaps[1:], gaps[0]),
        loans_of(gaps[:-1], gaps[-1]),
        np.array([weights.sum() for weights in halfway]),
        np.array([weights @ weights for weights in halfway]),
        is_blind(gaps.max(), counts.sum(), (counts.sum() - gaps.max()) / len(scores)),
    )


def is_blind(gap: float, n_cases: float, usual_gap: float) -> bool:
    """Whether a run of cases with no label is too long to be luck, and to be guessed at."""
    return bool(gap >= _BLIND_SHARE * n_cases and gap >= _BLIND_GAPS * usual_gap)
