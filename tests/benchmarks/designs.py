"""Coverage with clusters and design weights, and what ignoring them gives.

python tests/benchmarks/designs.py [--repeats 400]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import bayesroc as br

THRESHOLD, SHIFT, PREVALENCE = 1.0, 1.5, 0.3
TPR, FPR = stats.norm.sf(THRESHOLD, SHIFT), stats.norm.sf(THRESHOLD)
TRUTH = pd.Series(
    {
        "tpr": TPR,
        "fpr": FPR,
        "precision": PREVALENCE * TPR / (PREVALENCE * TPR + (1 - PREVALENCE) * FPR),
    }
)


def clustered(subjects, rng):
    """About 10 rows a subject, who has one class and 60% of the score's variance."""
    subject = np.repeat(np.arange(subjects), 1 + rng.poisson(9, subjects))
    labels = (rng.random(subjects) < PREVALENCE)[subject]
    scores = rng.normal(SHIFT * labels + rng.normal(0, 0.6**0.5, subjects)[subject], 0.4**0.5)
    return labels, scores, {"clusters": subject}


def oversampled(population, rng):
    """Hard cases, on the wrong side of 0.75, are 5 times as likely to be kept."""
    labels = rng.random(population) < PREVALENCE
    scores = rng.normal(SHIFT * labels)
    chance = np.where((scores > 0.75) != labels, 0.5, 0.1)
    kept = rng.random(population) < chance
    return labels[kept], scores[kept], {"design_weight": 1 / chance[kept]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    repeats, rng, rows = parser.parse_args().repeats, np.random.default_rng(0), {}
    warnings.simplefilter("ignore", br.ReliabilityWarning)
    for design, size in (
        (clustered, 40),
        (clustered, 200),
        (oversampled, 1000),
        (oversampled, 4000),
    ):
        for _ in range(repeats):
            labels, scores, options = design(size, rng)
            for name, given in (("honoured", options), ("ignored", {})):
                posterior = br.fit(
                    labels, scores, thresholds=[THRESHOLD], draws=250, rng=rng, **given
                )
                table = br.rates(posterior, THRESHOLD).loc[TRUTH.index]
                rows.setdefault((design.__name__, size, name), []).append(
                    TRUTH.between(table["low"], table["high"])
                )
    print(pd.DataFrame({key: pd.DataFrame(found).mean() for key, found in rows.items()}).T.round(3))
    print(f"Monte Carlo error at 95%: {np.sqrt(0.05 * 0.95 / repeats):.3f}")


if __name__ == "__main__":
    main()
