"""A logistic guess at the truth from the score and the noisy label.

The checked cases' residuals correct it, so a poor guess costs precision and brings no bias.
"""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, ndtri, softmax

from bayesroc._floats import LEAST_CHANCE, LEAST_RISK
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.sampling.logistic import Logistic
from bayesroc.data.tally import mid_ranks

# Prior standard deviations, in log-odds. A slope is per standard deviation of the normal rank.
_INTERCEPT_SD, _SLOPE_SD, _BEND_SD = 4.0, 2.5, 0.7
_SHAPE_SD = 1.0  # of the factor on the noisy label's own log-odds at each score
_SMOOTHING, _LEAST_CASES = 0.01, 0.02  # for those: a share of the bins, and the cases added to each
# Factors on all of those SDs, and their prior chances. The second suits a nearly flawless score.
_SCORE_SCALES = {1.0: 0.75, 4.0: 0.25}
_KNOT_QUANTILES = (0.2, 0.5, 0.8)  # of the rarer class
# What the highest grade adds to the lowest, for a useless judge, a weak one and a strong one.
_JUDGE_SDS = (0.0, 1.5, 5.0)
# As shares of that: how unevenly the grades rise, and how their effect moves with the score.
_UNEVEN_SHARE, _INTERACTION_SHARE = 0.3, 0.1
_PAIRS = 16  # of mirrored draws from the posterior


def _normal_ranks(cases: Array) -> Array:
    """The bins' places on a scale on which the cases would be standard normal."""
    half_a_case = max(0.5 / cases.sum(), LEAST_CHANCE)
    return np.asarray(ndtri(mid_ranks(cases).clip(half_a_case, 1 - half_a_case)))


def guessed_risks(cells: Array, grades: Array) -> Array:
    """From the negatives, positives and unchecked cases, each of shape (grades, bins).

    The best guess comes first, and then draws of others: (guesses, grades, bins). Judges of each
    strength are averaged by their evidence, so a useless one drops out.
    """
    ranks = _normal_ranks(cells.sum(axis=(0, 1)))
    rarer = min(cells[:2].sum(axis=1), key=np.sum)
    knots = ranks[np.searchsorted(rarer.cumsum()[:-1], rarer.sum() * np.array(_KNOT_QUANTILES))]
    ranks, knots = ranks - knots.mean(), knots - knots.mean()
    bends = _BEND_SD * (np.abs(ranks[:, None] - knots) - np.abs(knots))
    by_grade = _grade_columns(cells.sum(axis=(0, 2)), grades)
    shape = _judged_log_odds(cells.sum(axis=0), by_grade[:, 0] + 0.5)
    shape = _SHAPE_SD * (shape - rarer @ shape / rarer.sum())
    by_bin = np.column_stack([np.full(len(ranks), _INTERCEPT_SD), _SLOPE_SD * ranks, bends, shape])
    interaction = _INTERACTION_SHARE * np.outer(by_grade[:, 0], ranks)
    grade, bin_index = np.nonzero(cells[0] + cells[1])
    judge = np.column_stack([by_grade[grade], interaction[grade, bin_index]])
    labels = cells[:2, grade, bin_index]
    priors = list(product(_SCORE_SCALES, _JUDGE_SDS))
    fits = [
        Logistic(np.column_stack([scale * by_bin[bin_index], judge_sd * judge]), *labels)
        for scale, judge_sd in priors
    ]
    log_priors = np.log([_SCORE_SCALES[scale] for scale, _ in priors])
    chances = softmax(log_priors + [fitted.log_evidence for fitted in fits])

    def risks_of(index: int, coefficients: Array) -> Array:
        scale, judge_sd = priors[index]
        of_bin, of_grade, of_both = np.split(coefficients, [by_bin.shape[1], -1])
        by_judge = (by_grade @ of_grade)[:, None] + interaction * of_both
        return np.asarray(expit(scale * by_bin @ of_bin + judge_sd * by_judge))

    best = sum(chances[index] * risks_of(index, fitted.mode) for index, fitted in enumerate(fits))
    guesses = [best]
    normals = fixed_rng("other guesses").standard_normal((_PAIRS, len(fits[0].mode)))
    prior_of_pair = np.searchsorted(chances.cumsum()[:-1], (np.arange(_PAIRS) + 0.5) / _PAIRS)
    for index in np.unique(prior_of_pair):
        halves = normals[prior_of_pair == index]
        guesses += [risks_of(index, draw) for draw in fits[index].draws(np.r_[halves, -halves])]
    return np.array(guesses).clip(LEAST_RISK, 1 - LEAST_RISK)


def _judged_log_odds(cases: Array, grades: Array) -> Array:
    """Of the mean grade, from 0 to 1, near each bin. It shows where the risk may turn sharply."""
    sums = np.array([1 - grades, grades]) @ cases
    low, high = gaussian_filter1d(sums, _SMOOTHING * cases.shape[1]) + _LEAST_CASES
    return np.asarray(np.log(high / low))


def _grade_columns(cases: Array, grades: Array) -> Array:
    """A line through the grades' values, and a random walk about it: (grades, terms)."""
    if len(cases) < 2:
        return np.zeros((1, 1))
    scaled = grades / np.abs(grades).max()  # so that their range is no overflow
    line = (scaled - scaled[0]) / np.ptp(scaled) - 0.5
    if len(cases) == 2:
        return np.asarray(line[:, None])
    widths = (np.diff(line) + np.diff(mid_ranks(cases))) / 2
    steps = np.tri(len(cases), len(cases) - 1, -1) - 0.5
    return np.column_stack([line, _UNEVEN_SHARE * np.sqrt(widths) * steps])
