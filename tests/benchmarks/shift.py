"""Prevalence in a new period, from an old fit, the new scores and a few new labels.

    python tests/benchmarks/shift.py FOLDER [--labels 50] [--repeats 100]

FOLDER is as for study.py. The months are the groups of bank_marketing, each against all the others.
"""

import argparse
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import threadpool_limits

import bayesroc as br

OLD, NEW = 2000, 2000


class GivenChances(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.c_[1 - X[:, 0], X[:, 0]]

    def predict(self, X):
        return (X[:, 0] > 0.5).astype(int)


def pacc(labels, scores, new):
    from quapy.method.aggregative import PACC

    model = GivenChances().fit(None, None)
    counter = PACC(model, fit_classifier=False, val_split=(scores[:, None], labels))
    return counter.fit(scores[:, None], labels).predict(new[:, None])[1]


def cases(path):
    """Each kind of shift, with the chances of a row being old and being new."""
    frame = pd.read_csv(path)
    if not {"label", "score"} <= set(frame) or "proxy" in frame:
        return
    y, s = frame["label"].to_numpy(), frame["score"].to_numpy(float)
    rank, even = frame["score"].rank(pct=True).to_numpy(), np.ones(len(y))
    kinds = {
        "none": [even],
        "classes": [0.4**y, 2.5**y],
        "scores": [np.exp(-2 * rank), np.exp(2 * rank), 1 + 3 * (rank > 0.7)],
        "both": [2.0**y * np.exp(-1.5 * rank)],
        # The risk doubles at every score, and the scores stay about as they were.
        "risk": [2.0**y / (1 + pd.Series(y).groupby(np.ceil(rank * 30)).transform("mean").values)],
    }
    if s.min() < 0 or s.max() > 1:
        s = expit((s - s.mean()) / s.std() + logit(y.mean()))  # the peers need probabilities
    for kind, shifts in kinds.items():
        for index, chances in enumerate(shifts):
            yield kind, f"{path.name} {index}", y, s, even, chances
    if "bank" in path.name:
        for month in frame["group"].unique():
            inside = (frame["group"] == month).to_numpy(float)
            yield "months", month, y, s, 1 - inside, inside


def run(case, options):
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    kind, name, y, s, before, after = case
    truth, rows, n = after @ y / after.sum(), [], options.labels
    for repeat in range(options.repeats):
        rng = np.random.default_rng([options.seed, zlib.crc32(f"{kind}{name}".encode()), repeat])
        old = rng.choice(len(y), OLD, p=before / before.sum())
        new = rng.choice(len(y), NEW, p=after / after.sum())
        posterior = br.fit(y[old], s[old], draws=250, rng=rng)
        shift = br.adapt(posterior, s[new[n:]], y[new[:n]], s[new[:n]], rng=rng).shift
        mean, low, high = shift.prevalence.loc["now"]
        estimates = {
            "adapt": mean,
            "PACC": pacc(y[old], s[old], s[new]),
            "mean score": s[new].mean(),
        }
        alone = np.sqrt(truth * (1 - truth) / (n or 50))
        rows.append(
            {"kind": kind, "name": name, "repeat": repeat, "covered": low <= truth <= high}
            | {"shifted": shift.scores_shifted, "explained": shift.prevalence_explains}
            | {method: ((own - truth) / alone) ** 2 for method, own in estimates.items()}
        )
    return pd.DataFrame(rows)


def summary(rows):
    """Root mean squared errors, over that of the labels alone; each a mean over the scenarios."""
    each = rows.drop(columns="repeat").groupby(["kind", "name"], sort=False).mean()
    each[["adapt", "PACC", "mean score"]] **= 0.5
    kinds = each.groupby("kind", sort=False)
    return kinds.mean().assign(worst=kinds["adapt"].max(), least_covered=kinds["covered"].min())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", metavar="FOLDER", type=Path)
    parser.add_argument("--kinds", nargs="+", help="of shift; by default all")
    parser.add_argument("--labels", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    every = [case for path in sorted(options.real.glob("*.csv*")) for case in cases(path)]
    every = [case for case in every if case[0] in (options.kinds or case[:1])]
    with ProcessPoolExecutor(options.jobs) as pool:
        rows = pd.concat(pool.map(partial(run, options=options), every))
    left_out = pd.concat(summary(rows[rows["repeat"] % 5 != b]) for b in range(5))
    errors = 2 * left_out.groupby("kind")[["adapt", "covered"]].std(ddof=0)
    print(summary(rows).join(errors.add_suffix("_se")).round(3).to_string())


if __name__ == "__main__":
    main()
