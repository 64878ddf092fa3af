"""What the checked cases show of a noisy label itself."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, stdtr

from bayesroc._floats import TINY
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.sampling.judged import Judged
from bayesroc.data.tally import area_under, mid_ranks, tail_sums
from bayesroc.findings import Finding
from bayesroc.models.weights import COUNTED_DRAWS
from bayesroc.priors import Prior

_REVERSED_LEVEL = 0.001  # one-sided, so that a useless judge is seldom called reversed
_LEAST_SPREAD = 1e-9  # a statistic whose terms are smaller is rounding error


def judge_findings(counts: Counts) -> Iterator[Finding]:
    if counts.stated:
        figures = counts.stated.sensitivity, counts.stated.specificity
        yield Finding(
            "stated-accuracy",
            sensitivity=figures[0],
            specificity=figures[1],
            has_groups=bool(counts.groups),
        )
    if (judged := counts.judged) is None:
        return
    is_positive = np.array([0.0, 1.0])[:, None, None, None]
    checks = _weighted_checks(judged)
    prevalence = checks[1].sum() / checks.sum()
    grades = mid_ranks(checks.sum(axis=(0, 1, 3)))[:, None] - 0.5
    if ndtr(_z_score(judged, (is_positive - prevalence) * grades)[0]) < _REVERSED_LEVEL:
        fp, tp = tail_sums(checks.sum(axis=(1, 3)))
        yield Finding("reversed-judge", auc=float(area_under(tp / tp[0], fp / fp[0])))


def judge_rates(counts: Counts, judged: Judged) -> tuple[Array, Array]:
    """Draws of its FPR and TPR, had it flagged from each grade up: (draws, grades + 1) each."""
    by_grade, rng = judged.by_grade(), fixed_rng("judge")
    masses = np.array(by_grade.weights(counts, Prior(), COUNTED_DRAWS, rng)[:2])[..., 1:-1]
    flagged = tail_sums(masses)
    fpr, tpr = flagged / flagged[..., :1]
    return fpr, tpr


def score_trend(judged: Judged) -> tuple[float, float]:
    """Whether the noisy label rises with the score within each true class: z, and its p-value."""
    checks = _weighted_checks(judged).sum(axis=1)
    grades = mid_ranks(checks.sum(axis=(0, 2)))[:, None]
    scores = mid_ranks(checks.sum(axis=(0, 1)))

    def centred(values: Array) -> Array:
        means = (checks * values).sum(axis=(1, 2)) / checks.sum(axis=(1, 2)).clip(TINY)
        return np.asarray(values - means[:, None, None])

    z, n_units = _z_score(judged, (centred(grades) * centred(scores))[:, None])
    return z, float(2 * stdtr(max(n_units - 1, 1), -abs(z)))


def _weighted_checks(judged: Judged) -> Array:
    return np.asarray(judged.cells[:2] * (1 + judged.residual_weights))


def _z_score(judged: Judged, terms: Array) -> tuple[float, float]:
    """Of the checked cases' weighted sum of `terms`, against 0; and the units that add to it."""
    by_case = np.zeros(judged.cells.shape)
    by_case[:2] = terms * (1 + judged.residual_weights)
    if judged.units is None:
        squares, n_units = (judged.cells * by_case**2).sum(), judged.cells[:2].sum()
    else:
        by_unit = judged.units @ by_case.ravel()
        squares, n_units = by_unit @ by_unit, np.count_nonzero(by_unit)
    spread = np.sqrt(squares)
    z = (judged.cells * by_case).sum() / spread if spread > _LEAST_SPREAD else 0.0
    return float(z), float(n_units)
