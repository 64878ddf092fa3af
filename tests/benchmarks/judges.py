"""Populations that have a noisy label besides the true one, and test sets drawn from them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

from bayesroc.models.outcomes import Outcomes

POOL = 5000
GRID = ndtri((np.arange(20_000) + 0.5) / 20_000)
FILES = ("noisy_llmjudge", "noisy_ecg", "noisy_mmlu")
GRADED_FILE = "noisy_llmjudge"  # which also has a `proxy_grade`
# The chance that a judge says "positive", given the true class and the standardised score.
JUDGES = {
    "good": lambda label, z: np.where(label, 0.92, 0.04),
    "leaning": lambda label, z: ndtr(1.3 * label + 1.1 * z - 1.3),
    "useless": lambda label, z: ndtr(z - 0.8),
}


class Population(NamedTuple):
    """Rows with a `label`, a `score`, a `proxy` and a `weight`; and perhaps a `cluster`."""

    rows: pd.DataFrame
    eer: float
    is_simulated: bool = False

    def outcomes(self, threshold):
        label, score, weight = (self.rows[name].to_numpy() for name in ("label", "score", "weight"))
        positives, negatives = weight * label, weight * (1 - label)
        tpr, fpr = (part[score >= threshold].sum() / part.sum() for part in (positives, negatives))
        return Outcomes(tpr, fpr, positives.sum() / weight.sum())

    def gain(self, threshold):
        outcomes = self.outcomes(threshold)
        return float(outcomes.tp - self.eer * outcomes.fp)

    def best(self):
        rows = self.rows
        gains = (
            (rows["weight"] * np.where(rows["label"], 1, -self.eer)).groupby(rows["score"]).sum()
        )
        return gains[::-1].cumsum().idxmax()

    def sample(self, rng):
        """With replacement. A file keeps its number of clusters, or else of rows."""
        rows = self.rows
        if "cluster" not in rows:
            size = POOL if self.is_simulated else len(rows)
            cases = rows.sample(size, replace=True, weights="weight", random_state=rng)
            return cases.reset_index(drop=True)
        members = list(rows.groupby("cluster").indices.values())
        chosen = [members[index] for index in rng.integers(len(members), size=len(members))]
        cases = rows.iloc[np.concatenate(chosen)].reset_index(drop=True)
        return cases.assign(cluster=np.arange(len(chosen)).repeat([*map(len, chosen)]))


def simulated(judge, intercept=-1.6, eer=0.6):
    """Normal scores, with a risk that bends: 24% are positives, at the default intercept."""
    risk = expit(intercept + 1.5 * GRID + 0.3 * np.sin(2 * GRID))
    parts = []
    for label, share in enumerate((1 - risk, risk)):
        says_positive = JUDGES[judge](label, GRID)
        for proxy, chance in enumerate((1 - says_positive, says_positive)):
            columns = {"label": label, "score": GRID, "proxy": proxy, "weight": share * chance}
            parts.append(pd.DataFrame(columns))
    return Population(pd.concat(parts, ignore_index=True), eer, is_simulated=True)


def from_file(path, proxy):
    rows = pd.read_csv(path)
    return Population(rows.assign(proxy=rows[proxy], weight=1.0), eer=1.0)
