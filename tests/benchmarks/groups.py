"""Regret of partially pooled thresholds, beside one pooled threshold and separate fits.

    python tests/benchmarks/groups.py FILE [--rows 3000] [--repeats 10]

FILE is a CSV population with the columns `label`, `score` and `group`. Each sample is judged on
the whole file, against each group's own best threshold, at EERs of 1 and 3 times the odds.
"""

import argparse
import io
import logging
import warnings
from contextlib import redirect_stdout

import numpy as np
import pandas as pd

import bayesroc as br


def loss(frame, thresholds, eer):
    total = 0.0
    for name, own in frame.groupby("group"):
        worth = (
            pd.Series(np.where(own["label"] == 1, 1, -eer)).groupby(own["score"].to_numpy()).sum()
        )
        total += max(worth[::-1].cumsum().max(), 0) - worth[worth.index >= thresholds[name]].sum()
    return total / len(frame)


def choices(sample, names, payoffs, rng):
    """For each method and payoff, a threshold for every group."""

    def picks(posterior):
        return [br.decide(posterior, payoff).threshold for payoff in payoffs]

    with redirect_stdout(io.StringIO()):
        both = br.fit(
            sample["label"],
            sample["score"],
            groups=sample["group"],
            model="hierarchical",
            chains=1,
            rng=rng,
        )
    found = {"partially pooled": {name: picks(both.groups.get(name, both)) for name in names}}
    for model in ("beta-binomial", "smooth"):
        pooled = picks(br.fit(sample["label"], sample["score"], model=model, draws=10, rng=rng))
        found[f"pooled, {model}"] = dict.fromkeys(names, pooled)
        # A group that lacks a class can't be fitted alone, and falls back on the pooled threshold.
        found[f"separate, {model}"] = dict.fromkeys(names, pooled) | {
            name: picks(br.fit(own["label"], own["score"], model=model, draws=10, rng=rng))
            for name, own in sample.groupby("group")
            if own["label"].nunique() == 2
        }
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=10)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    frame = pd.read_csv(options.file)
    eers = np.array([1, 3]) * frame["label"].mean() / (1 - frame["label"].mean())
    rows = []
    for _ in range(options.repeats):
        sample = frame.sample(options.rows, replace=True, random_state=rng)
        found = choices(sample, frame["group"].unique(), list(map(br.Payoff.from_eer, eers)), rng)
        rows.append(
            {
                method: 1000
                * np.mean(
                    [
                        loss(frame, {g: t[i] for g, t in picks.items()}, eer)
                        for i, eer in enumerate(eers)
                    ]
                )
                for method, picks in found.items()
            }
        )
    table = pd.DataFrame(rows)
    excess = table.sub(table["partially pooled"], axis=0)
    print("Regret per 1,000 cases, in false negatives")
    print(
        pd.DataFrame(
            {"regret": table.mean(), "excess": excess.mean(), "its error": excess.sem()}
        ).round(3)
    )


if __name__ == "__main__":
    main()
