"""Coverage and regret when half of the cases are censored before the horizon.

    python tests/benchmarks/survival.py [--repeats 200]

Each population has a known risk at each score. Its events come early or late, and may compete.
"""

import argparse
import itertools
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from study import geometric_mean
from threadpoolctl import threadpool_limits

import bayesroc as br

RANKS = (np.arange(20_000) + 0.5) / 20_000
Z = special.ndtri(RANKS)
# The score, the risk by the horizon of 1, the Weibull shape, and the competing hazard.
POPULATIONS = {
    "proportional": (Z, -np.expm1(-0.3 * np.exp(Z)), 1, 0),
    "skewed, late": (np.exp(Z), special.expit(-1.5 + 1.4 * Z), 2, 0),
    "competing, early": (Z, -np.expm1(-0.5 * np.exp(0.8 * Z)), 0.7, 0.3),
    "kinked": (special.expit(Z), special.expit(-2 + 2 * np.logaddexp(0, 3 * Z) / 3), 1, 0),
}
# What each score adds to the log hazard of censoring.
CENSORING = {
    "independent": 0 * Z,
    "high scores": 0.7 * Z,
    "low scores": -0.7 * Z,
    "a step": 1.0 * (Z > 0.3),
}


def follow(population, lean, rate, n, rng):
    score, risk, shape, competing = POPULATIONS[population]
    rows = rng.integers(len(Z), size=n)
    own = (rng.exponential(size=n) / -np.log1p(-risk[rows])) ** (1 / shape)
    other = rng.exponential(size=n) / max(competing, 1e-12)
    lost = rng.exponential(size=n) / (rate * np.exp(lean[rows]))
    times = np.array([lost, own, other])
    return times.min(axis=0), times.argmin(axis=0), score[rows]


def true_rates(population):
    """Each threshold's TPR and FPR, and the prevalence."""
    _, risk, shape, competing = POPULATIONS[population]
    times = (np.arange(200)[:, None] + 0.5) / 200
    by_time = np.diff(1 - (1 - risk) ** (np.linspace(0, 1, 201)[:, None] ** shape), axis=0)
    risk = (by_time * np.exp(-competing * times)).sum(axis=0)
    tpr, fpr = (np.r_[own[::-1].cumsum()[::-1], 0] / own.sum() for own in (risk, 1 - risk))
    return tpr, fpr, risk.mean()


def weighted_optimum(time, event, score, eer):
    """With the usual weights, from one Kaplan-Meier curve of the censoring times."""
    curve = stats.ecdf(stats.CensoredData.right_censored(time, event != 0)).sf
    known = (event != 0) | (time >= 1)
    weight = known / curve.evaluate(time.clip(max=1) - 1e-12)
    order = np.argsort(-score)[known[np.argsort(-score)]]
    gains = np.r_[0, (weight * np.where((event == 1) & (time <= 1), 1, -eer))[order].cumsum()]
    edges = np.r_[np.inf, (score[order][1:] + score[order][:-1]) / 2, -np.inf]
    return edges[gains.argmax()]


def repeated(scenario, options):
    warnings.simplefilter("ignore", br.ReliabilityWarning)
    threadpool_limits(1)
    population, censoring, n = scenario
    lean, levels = CENSORING[censoring], POPULATIONS[population][0]

    def excess(rate):
        time, event, _ = follow(population, lean, rate, 50_000, np.random.default_rng(0))
        return np.mean((event == 0) & (time < 1)) - 0.5

    rate, (tpr, fpr, prevalence) = optimize.brentq(excess, 0.1, 10), true_rates(population)
    eer = 1.5 * prevalence / (1 - prevalence)
    utility = prevalence * tpr - eer * (1 - prevalence) * fpr
    best, rows = utility.argmax(), []
    for repeat in range(options.repeats):
        rng = np.random.default_rng([options.seed, zlib.crc32(str(scenario).encode()), repeat])
        time, event, score = follow(population, lean, rate, n, rng)
        kept, y = (event != 0) | (time >= 1), (event == 1) & (time <= 1)
        fits = {
            "default": br.fit_survival(time, event, score, 1, draws=150, rng=rng),
            "dropped": br.fit(y[kept], score[kept], draws=150, rng=rng),
        }
        picks = {"weighted empirical": (weighted_optimum(time, event, score, eer), {})}
        for name, posterior in fits.items():
            decision = br.decide(posterior, br.Payoff.from_eer(eer))
            table = br.rates(posterior, levels[best])
            risk = np.quantile(posterior.datatree["posterior"]["prevalence"], [0.025, 0.975])
            ends = {
                "tpr": (tpr[best], *table.loc["tpr", ["low", "high"]]),
                "fpr": (fpr[best], *table.loc["fpr", ["low", "high"]]),
                "risk": (prevalence, *risk),
                "threshold": (levels[best], *decision.threshold_interval),
            }
            covered = {key: low <= true <= high for key, (true, low, high) in ends.items()}
            warned = any(own.code == "few-at-horizon" for own in posterior.warnings)
            picks[name] = decision.threshold, covered | {"warned": warned}
        for name, (threshold, covered) in picks.items():
            regret = utility[best] - utility[np.searchsorted(levels, threshold)]
            key = {"censoring": censoring, "scenario": f"{population}, {n}", "method": name}
            rows.append(key | {"repeat": repeat, "regret": regret} | covered)
    return pd.DataFrame(rows)


def regret_ratios(rows):
    table = rows.pivot_table("regret", ["censoring", "scenario"], "method")
    ratios = table.div(table["weighted empirical"], axis=0)
    return ratios.groupby("censoring").agg(geometric_mean).stack()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 1500])
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    scenarios = itertools.product(POPULATIONS, CENSORING, options.sizes)
    with ProcessPoolExecutor(options.jobs) as pool:
        rows = pd.concat(pool.map(partial(repeated, options=options), scenarios), ignore_index=True)
    keys = [rows[name] for name in ("censoring", "method", "scenario")]
    each = rows[["tpr", "fpr", "risk", "threshold", "warned"]].astype(float).groupby(keys).mean()
    table = each.groupby(["censoring", "method"]).agg(["mean", "min"])
    left_out = pd.DataFrame([regret_ratios(rows[rows["repeat"] % 10 != b]) for b in range(10)])
    table["regret", "ratio"], table["regret", "se"] = regret_ratios(rows), 3 * left_out.std(ddof=0)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
