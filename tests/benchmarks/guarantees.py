"""How often guarantees break, and how well intervals cover with skewed amounts.

    python tests/benchmarks/guarantees.py [--repeats 1000] [--amounts FILE]

FILE is a CSV population with the columns `label`, `score` and `amount`.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from populations import SHAPES, Simulated
from scipy import stats

import bayesroc as br

FITS = {name: {"prior": name} for name in ("laplace", "jeffreys", "haldane")}
FITS["smooth"] = {"model": "smooth"}


def guarantees(shape, n, repeats, rng):
    population, rows = Simulated(*SHAPES[shape], 0.3), []
    for _ in range(repeats):
        labels, scores = population.sample(n, rng)
        negatives = np.sort(scores[labels == 0])
        safe = stats.binom.sf(np.arange(len(negatives)), len(negatives), 0.95) <= 0.05
        tpr, fpr = population.rates(negatives[safe.argmax()])
        rows.append({"fit": "order statistic", "cap broken": fpr > 0.05, "recall": tpr})
        for name, options in FITS.items():
            posterior = br.fit(labels, scores, draws=250, rng=rng, **options)
            tpr, fpr = population.rates(
                br.decide(posterior, "recall", br.AtMost("fpr", 0.05)).threshold
            )
            row = {"fit": name, "cap broken": fpr > 0.05, "recall": tpr}
            try:
                floor = br.decide(posterior, "recall", br.AtLeast("precision", 0.7))
                tpr, fpr = population.rates(floor.threshold)
                row |= {"floor broken": 0.3 * tpr < 0.7 * (0.3 * tpr + 0.7 * fpr), "refused": False}
            except br.InputError:
                row |= {"floor broken": False, "refused": True}
            rows.append(row)
    return pd.DataFrame(rows).set_index("fit").astype(float).groupby("fit", sort=False).mean()


def amounts(path, repeats, rng, n=1000):
    frame = pd.read_csv(path)
    labels, scores, amount = (
        frame["label"].to_numpy(),
        frame["score"].to_numpy(),
        frame["amount"].clip(0).to_numpy(),
    )
    alarm = 0.4 * amount[labels == 1].mean()
    payoff, rows = br.Payoff.from_costs(false_positive=alarm, false_negative=1), []
    order = np.argsort(scores)
    worth = np.where(labels == 1, amount, -alarm)[order]
    gains = np.r_[worth[::-1].cumsum()[::-1], 0] / len(labels)
    best = scores[order][gains.argmax()]
    for _ in range(repeats):
        rows_drawn = rng.integers(len(labels), size=n)
        for model in ("beta-binomial", "smooth"):
            sample = labels[rows_drawn], scores[rows_drawn]
            posterior = br.fit(*sample, amount=amount[rows_drawn], model=model, draws=250, rng=rng)
            decision = br.decide(posterior, payoff)
            nobody, (low, high) = decision.utility_nobody, decision.threshold_interval
            rows.append(
                {
                    "model": model,
                    "regret / best gain": 1
                    - gains[np.searchsorted(scores[order], decision.threshold)] / gains.max(),
                    "threshold covered": low <= best <= high,
                    "total loss covered": nobody.low <= -(labels * amount).mean() <= nobody.high,
                }
            )
    return pd.DataFrame(rows).groupby("model").mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--amounts", metavar="FILE")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore", br.ReliabilityWarning)
    print(f"Monte Carlo error of a 5% rate: {np.sqrt(0.05 * 0.95 / options.repeats):.3f}")
    for shape, n in (("binormal", 150), ("gamma", 400)):
        print(
            f"\n{shape}, n={n}\n{guarantees(shape, n, options.repeats, rng).round(3)}", flush=True
        )
    if options.amounts:
        print(f"\nAmounts\n{amounts(options.amounts, options.repeats // 5, rng).round(3)}")


if __name__ == "__main__":
    main()
