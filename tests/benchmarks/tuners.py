"""Held-out cost of BayesianThresholdClassifier beside TunedThresholdClassifierCV.

    python tests/benchmarks/tuners.py [--real FOLDER] [--repeats 30]

Both get the same classifier, 5 folds and costs, and a training set of at most 500 rows. FOLDER
holds CSV files with `label`, `score` and `score_b`, whose two scores serve as the features.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesroc as br


def data_sets(folder):
    features, benign = datasets.load_breast_cancer(return_X_y=True)
    yield "breast cancer", features, 1 - benign
    features, digit = datasets.load_digits(return_X_y=True)
    yield "digits, 8 or not", features, (digit == 8).astype(int)
    features, progression = datasets.load_diabetes(return_X_y=True)
    yield "diabetes, over 200", features, (progression > 200).astype(int)
    for path in sorted(Path(folder).glob("*.csv*")) if folder else ():
        frame = pd.read_csv(path)
        if {"label", "score", "score_b"} <= set(frame) and "proxy" not in frame:
            yield (
                path.name.split(".")[0],
                frame[["score", "score_b"]].to_numpy(),
                frame["label"].to_numpy(),
            )


def cost(labels, flagged):
    """Per 1,000 cases, when a false negative costs 4 false positives."""
    return 1000 * np.mean(np.where(labels == 1, 4 * (flagged == 0), flagged == 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=30)
    options, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore", br.ReliabilityWarning)
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    tuners = {
        "bayesroc": br.BayesianThresholdClassifier(
            classifier, payoff=br.Payoff.from_eer(0.25), random_state=0
        ),
        "scikit-learn": TunedThresholdClassifierCV(
            classifier, scoring=make_scorer(cost, greater_is_better=False)
        ),
    }
    for name, features, labels in data_sets(options.real):
        found = []
        for seed in range(options.repeats):
            size = min(500, len(labels) // 2)
            X, X_test, y, y_test = train_test_split(
                features, labels, train_size=size, stratify=labels, random_state=seed
            )
            found.append(
                {
                    key: cost(y_test, tuner.fit(X, y).predict(X_test))
                    for key, tuner in tuners.items()
                }
            )
        table = pd.DataFrame(found)
        saving = table["scikit-learn"] - table["bayesroc"]
        rows[name] = {**table.mean(), "saving": saving.mean(), "its error": saving.sem()}
    print(pd.DataFrame(rows).T.round(1))


if __name__ == "__main__":
    main()
