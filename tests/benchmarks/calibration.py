"""Simulation-based calibration of the fast sampler for the curve of risk.

    python tests/benchmarks/calibration.py [--repeats 1000]

The prior is scaled to a test set, so a pilot sample fixes it. Each repeat draws a curve from that
prior, labels from the curve, and 99 thinned draws from the posterior. If the sampler is right, the
true value's rank among them is uniform. The uncorrected proposals show that this can fail.
"""

import argparse

import numpy as np
from populations import SHAPES, Simulated
from scipy import stats
from scipy.special import expit

import bayesroc as br
from bayesroc.models.smooth.inference import regress
from bayesroc.models.smooth.jumps import with_jumps
from bayesroc.models.smooth.model import SmoothModel

DRAWS, THINNING = 99, 5


def quantities(log_odds, cases):
    """Log-odds low, middle and high on the scale, and prevalence."""
    points = np.searchsorted(cases.cumsum() / cases.sum(), [0.2, 0.6, 0.95])
    return np.c_[log_odds[:, points], expit(log_odds) @ cases / cases.sum()]


def ranks(counts, repeats, rng):
    pilot = SmoothModel(counts, br.Prior())
    positives = counts.positives[pilot.filled]
    cases = positives + counts.negatives[pilot.filled]
    curves = pilot.curves + with_jumps(pilot.jumping, pilot.shares, positives, cases).curves
    weights = np.array([curve.weight for curve in curves])
    no_noise = np.empty((len(cases), 0))
    by_sampler = {"corrected": [], "uncorrected": []}
    for _ in range(repeats):
        curve = curves[rng.choice(len(curves), p=weights / weights.sum())]
        truth = curve.log_odds(rng.standard_normal((1, curve.columns.shape[1])))
        labels = rng.binomial(cases.astype(int), expit(truth[0]))
        regression = regress(curves, labels, cases, pilot.starts, no_noise)
        chain = regression.sample(1, DRAWS * THINNING, rng)
        plain = regression.propose(DRAWS * THINNING, rng)
        for name, draws in (("corrected", chain), ("uncorrected", plain)):
            log_odds = regression.log_odds(draws.slots[::THINNING], draws.coefficients[::THINNING])
            under = quantities(log_odds, cases) < quantities(truth, cases)
            by_sampler[name].append(under.sum(axis=0))
    return {name: np.array(values) for name, values in by_sampler.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats, rng = parser.parse_args().repeats, np.random.default_rng(0)
    print("Chi-squared p-values of uniform ranks, and the share inside the central 90%")
    for shape, prevalence, n in (
        ("binormal", 0.05, 150),
        ("logistic", 0.3, 150),
        ("gamma", 0.3, 1000),
    ):
        counts = br.Counts.from_cases(*Simulated(*SHAPES[shape], prevalence).sample(n, rng))
        for name, table in ranks(counts, repeats, rng).items():
            p_values = [stats.chisquare(np.bincount(r // 10, minlength=10)).pvalue for r in table.T]
            inside = np.mean((table >= 5) & (table < 95))
            print(f"{shape} p={prevalence} n={n} {name:<11} {np.round(p_values, 3)} {inside:.3f}")


if __name__ == "__main__":
    main()
