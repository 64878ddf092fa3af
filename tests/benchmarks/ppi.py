"""PPI++'s 95% intervals on TPR, FPR and precision. It runs in an environment of its own.

It reads a JSON list of test sets from standard input, and prints their intervals. Each test set is
a list of rows: flagged, noisy label, true label or -1, chance of a check, and number of cases.
"""

import json
import sys
import warnings

import numpy as np
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate


def intervals(rows):
    rows = np.array(rows)
    flagged, noisy, truth, chance = rows[:, :4].repeat(rows[:, 4].astype(int), axis=0).T
    checked = truth >= 0

    def mean(method, true_values, guesses, among=True, **options):
        seen, rest = checked & among, ~checked & among
        weights = {"w": 1 / chance[seen], "w_unlabeled": 1 / (1 - chance[rest])}
        values = true_values[seen], guesses[seen], guesses[rest]
        return np.ravel(method(*values, **weights, **options))

    def rate_in_class(is_in, seems_in):
        """A ratio of two means, by the delta method."""
        size = mean(ppi_mean_pointestimate, is_in, seems_in)
        rate = mean(ppi_mean_pointestimate, is_in * flagged, seems_in * flagged) / size
        centred = flagged - rate
        return rate + mean(ppi_mean_ci, is_in * centred, seems_in * centred, alpha=0.05) / size

    rates = {
        "tpr": lambda: rate_in_class(truth, noisy),
        "fpr": lambda: rate_in_class(1 - truth, 1 - noisy),
        "precision": lambda: mean(ppi_mean_ci, truth, noisy, flagged > 0, alpha=0.05),
    }
    by_rate = {}
    for name, interval in rates.items():
        try:
            by_rate[name] = interval().clip(0, 1).tolist()
        except (ValueError, ZeroDivisionError, np.linalg.LinAlgError):  # too few checked cases
            by_rate[name] = [np.nan, np.nan]
    return by_rate


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump([intervals(rows) for rows in json.load(sys.stdin)], sys.stdout)
