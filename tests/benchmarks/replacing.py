"""The gate on a new model: how often it passes one that is worse by just the margin, and others."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

import bayesroc as br

from .monte_carlo import scenario_means
from .populations import data_set_name, real_files
from .printing import MISSING, Table, mean_with_error, prints
from .running import LeftOut, left_out, rng_for

MARGIN = 0.02
REPEATS, QUICK_REPEATS = 120, 2
SETTINGS = (500, 0.1), (3000, 0.05)  # the cases, and the old rule's FPR
BANK_REPEATS = 1000
LABELLED_SHARE = 0.2  # of the unflagged cases, where labels are sampled
HALVINGS = 14
FEW_POSITIVES = 150  # under which a test set may well lack all of a margin's worth
# Each row's damage, its match, and the share of the repeats that it gets.
ROWS = {
    "noisier, at equal FPR": ("noise", "fpr", 1),
    "random for a slice of the cases, at equal FPR": ("slice", "fpr", 1),
    "noisier, at equal recall": ("noise", "recall", 0.5),
    "noisier, at an equal share flagged": ("noise", "share_flagged", 0.5),
    "noisier, each at its best for a payoff": ("noise", "payoff", 0.15),
    "noisier, with labels for flagged cases and a fifth of the rest": ("sampled", "fpr", 0.25),
    "noisier, in clusters of 1 to 5 repeats of a case": ("clustered", "fpr", 0.2),
    "the same but for some positives, at equal FPR": ("positives", "fpr", 0.5),
    "a rescaled copy": ("none", "fpr", 0.1),
}
GATE = Table(
    "the new model", "passes", "in the worst scenario", "coverage", "in the worst scenario"
)
POWER = Table("bank marketing, 3,000 cases, 10% FPR", "passes", "coverage")


class Population(NamedTuple):
    positive: np.ndarray
    old: np.ndarray
    threshold: float

    def rates(self, scores, threshold):
        flagged = scores >= threshold
        return flagged[~self.positive].mean(), flagged[self.positive].mean()

    def roc(self, scores):
        """From nobody to everybody."""
        rank = np.unique(-scores, return_inverse=True)[1]
        sums = [
            np.r_[0, np.bincount(rank, rows).cumsum()] for rows in (~self.positive, self.positive)
        ]
        return sums[0] / sums[0][-1], sums[1] / sums[1][-1]

    @property
    def slope(self):
        """Of a payoff for which the old threshold is about the best."""
        fpr, tpr = self.roc(self.old)
        at = self.rates(self.old, self.threshold)[0] * np.array([0.5, 1.5])
        return float(np.diff(np.interp(at, fpr, tpr))[0] / np.diff(at)[0])

    def loss(self, new, match):
        """In the margin's units. Between two thresholds, the ROC curve is taken as straight."""
        (old_fpr, old_tpr), (fpr, tpr) = self.rates(self.old, self.threshold), self.roc(new)
        if match == "recall":
            return np.interp(old_tpr, tpr, fpr) - old_fpr
        if match == "payoff":
            return old_tpr - self.slope * old_fpr - (tpr - self.slope * fpr).max()
        share = self.positive.mean() * (match == "share_flagged")
        kept = share * old_tpr + (1 - share) * old_fpr
        return old_tpr - np.interp(kept, share * tpr + (1 - share) * fpr, tpr)


def at_fpr(frame, column, fpr):
    positive, scores = frame["label"].to_numpy(bool), frame[column].to_numpy()
    return Population(positive, scores, np.quantile(scores[~positive], 1 - fpr, method="higher"))


def worse_by_margin(population, damage, match, rng):
    """A new score on another scale, with the old one's ties."""
    old, size = population.old, len(population.old)
    noise, chance, others = rng.normal(size=size), rng.random(size), rng.permutation(old)
    normal = norm.ppf(rankdata(old) / (size + 1))

    def damaged(amount):
        if damage == "slice":
            return np.where(chance < amount, others, old)
        if damage == "positives":
            return np.where(population.positive & (chance < amount), old.min(), old)
        return np.sort(old)[(normal + 2 * amount * noise).argsort().argsort()]

    low, high = 0.0, 1.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if population.loss(damaged(middle), match) < MARGIN else (low, middle)
        )
    return rescaled(damaged(high))


def rescaled(scores):
    return np.log(rankdata(scores, "dense"))


def trial(population, new, n, match, rng, damage=None):
    rows, clusters = rng.integers(len(new), size=n), None
    if damage == "clustered":
        clusters = np.repeat(np.arange(n), rng.integers(1, 6, n))
        rows = rows[clusters]
    labels, old = population.positive[rows].astype(float), population.old[rows]
    if damage == "sampled":
        labels[(old < population.threshold) & (rng.random(n) > LABELLED_SHARE)] = np.nan
    if match == "payoff":
        prevalence = population.positive.mean()
        match = br.Payoff.from_eer(population.slope * prevalence / (1 - prevalence))
    gate = br.replace_model(
        labels, old, new[rows], population.threshold, match, MARGIN, clusters=clusters, rng=rng
    )
    before = population.rates(population.old, population.threshold)
    row = {"passed": gate.passed}
    for rate, old_rate, new_rate in zip(
        ("fpr", "tpr"), before, population.rates(new, gate.threshold), strict=True
    ):
        _, low, high = gate.difference(rate)
        row[rate] = low <= new_rate - old_rate <= high
    return row


def run_scenario(job, repeats):
    path, (n, fpr) = job
    name, population = f"{data_set_name(path)} {n}", at_fpr(pd.read_csv(path), "score", fpr)
    for row, (damage, match, share) in ROWS.items():
        rng = rng_for(f"{name} {row}")
        if damage == "none":
            new = rescaled(population.old)
        else:
            new = worse_by_margin(population, damage, match, rng)
            if population.loss(new, match) < MARGIN:
                continue  # the old rule gains less than the margin over flagging nobody
        if damage == "positives":
            is_few = n * population.positive.mean() < FEW_POSITIVES
            row += f": {'under' if is_few else 'over'} {FEW_POSITIVES} positives"
        for _ in range(max(round(share * repeats), 1)):
            outcome = trial(population, new, n, match, rng, damage)
            yield {"scenario": name, "row": row} | outcome


def gate_row(name, rows):
    by_scenario = scenario_means(rows, ["passed", "fpr", "tpr"])
    is_copy = name == "a rescaled copy"
    worst = by_scenario["passed"].idxmin() if is_copy else by_scenario["passed"].idxmax()
    passes = [rows["passed"], rows["passed"][rows["scenario"] == worst]]
    rate, scenario = by_scenario[["fpr", "tpr"]].unstack().idxmin()
    covers = [rows[["fpr", "tpr"]].mean(axis=1), rows[rate][rows["scenario"] == scenario]]
    cells = [mean_with_error(values, ".3f") for values in passes + covers]
    return [name, *cells[:2], *([MISSING] * 2 if is_copy else cells[2:])]


@prints(GATE, POWER)
def replace(run):
    """How often a new model passes the gate, and whether its intervals cover."""
    if not (paths := list(real_files(run.data))):
        raise LeftOut(left_out("this study"))
    jobs = run.thin([(path, setting) for path in paths for setting in SETTINGS], 3)
    rows = run.rows(run_scenario, jobs, repeats=run.choose(REPEATS, QUICK_REPEATS))
    order = {name: index for index, name in enumerate(ROWS)}
    names = sorted(rows["row"].unique(), key=lambda name: (order[name.split(":")[0]], name))
    yield GATE.filled(gate_row(name, rows[rows["row"] == name]) for name in names)

    bank, rng = run.read("bank_marketing"), rng_for("bank gate")
    population, new = at_fpr(bank, "score_b", 0.1), bank["score"].to_numpy()
    trials = pd.DataFrame(
        trial(population, new, 3000, "fpr", rng) for _ in range(run.choose(BANK_REPEATS, 10))
    )
    cells = [mean_with_error(trials[column], ".3f") for column in ("passed", "tpr")]
    yield POWER.filled([["`score` in place of `score_b`", *cells]])
