"""Coverage and regret with clusters and design weights, and what ignoring them gives.

    python tests/benchmarks/designs.py [--real FOLDER] [--repeats 400]

TPR and FPR are judged at the population's best threshold. Regret is a ratio to that of the default
model on the same test sets. FOLDER is as for study.py.
"""

import argparse
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from populations import FRESH_SHAPES, SHAPES, Scenario, Simulated, real
from scipy import stats
from study import geometric_mean, judge
from threadpoolctl import threadpool_limits

import bayesroc as br


def scores_at(population, labels, levels):
    """The scores at these quantiles of each row's own class."""
    tpr, fpr = population.rates(grid := population.grid[1:-1])
    positive, negative = (grid[np.searchsorted(-r[1:], levels - 1)] for r in (tpr, fpr))
    return np.where(labels, positive, negative)


def subjects(scenario, rng):
    """About 10 rows a subject, who has one class and 60% of the variance of the scores' ranks."""
    count = scenario.n // 4
    subject = np.repeat(np.arange(count), 1 + rng.poisson(9, count))
    labels = (rng.random(count) < scenario.population.prevalence)[subject]
    latent = rng.normal(rng.normal(0, 0.6**0.5, count)[subject], 0.4**0.5)
    return (
        labels,
        scores_at(scenario.population, labels, stats.norm.cdf(latent)),
        {"clusters": subject},
    )


def accounts(scenario, rng):
    """Accounts of very unequal size, whose rows are somewhat alike in score and in class."""
    count = scenario.n // 4
    account = np.repeat(np.arange(count), rng.geometric(1 / 8, count))
    shared = rng.normal(0, 0.5**0.5, (2, count))[:, account]
    risk, level = stats.norm.cdf(rng.normal(shared, 0.5**0.5))
    labels = risk < scenario.population.prevalence
    return labels, scores_at(scenario.population, labels, level), {"clusters": account}


def _kept(scenario, rng, chance_of):
    labels, scores = scenario.population.sample(4 * scenario.n, rng)
    chance = chance_of(labels, scores)
    kept = rng.random(len(labels)) < chance
    return labels[kept], scores[kept], {"design_weight": 1 / chance[kept]}


def by_score(scenario, rng):
    """The top fifth of the scores is 8 times as likely to be labelled."""
    cut = scenario.probe[0]
    return _kept(scenario, rng, lambda labels, scores: np.where(scores >= cut, 0.8, 0.1))


def hard_cases(scenario, rng):
    """Cases on the wrong side of the top third's edge are 5 times as likely to be kept."""
    cut = scenario.population.odds_at_share(1 / 3)[0]
    return _kept(
        scenario, rng, lambda labels, scores: np.where((scores >= cut) != labels, 0.75, 0.15)
    )


def survey(scenario, rng):
    """Subjects are kept with chances that depend on their class and on luck."""
    labels, scores, options = subjects(replace(scenario, n=3 * scenario.n), rng)
    subject = options["clusters"]
    luck, draw = rng.random((2, subject.max() + 1))[:, subject]
    chance = np.where(labels, 0.7, 0.3) * (0.3 + luck)
    kept = draw < chance
    return (
        labels[kept],
        scores[kept],
        {"clusters": subject[kept], "design_weight": 1 / chance[kept]},
    )


DESIGNS = {design.__name__: design for design in (subjects, accounts, by_score, hard_cases, survey)}
METHODS = {"beta-binomial": {"model": "beta-binomial"}, "default": {}, "ignored": None}


def run(job, repeats, seed):
    design, scenario = job
    warnings.simplefilter("ignore", br.ReliabilityWarning)
    threadpool_limits(1)
    rng = np.random.default_rng([seed, zlib.crc32((design + scenario.name).encode())])
    payoff, rows = br.Payoff.from_eer(scenario.eer), []
    while len(rows) < len(METHODS) * repeats:
        labels, scores, options = DESIGNS[design](scenario, rng)
        for method, model in METHODS.items() if 0 < labels.sum() < len(labels) else ():
            given = {} if model is None else options | model
            posterior = br.fit(labels, scores, draws=250, rng=rng, **given)
            decision, table = br.decide(posterior, payoff), br.rates(posterior, scenario.best)
            row = judge(scenario, decision.threshold, decision.threshold_interval)
            truth = scenario.population.rates(table.attrs["threshold"])
            for rate, value in zip(("tpr", "fpr"), truth, strict=True):
                row[rate] = table.loc[rate, "low"] <= value <= table.loc[rate, "high"]
            row["poor_fit"] = "poor-fit" in {warning.code for warning in posterior.warnings}
            rows.append(row | {"design": design, "scenario": scenario.name, "method": method})
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", metavar="FOLDER")
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS))
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    options, shapes = parser.parse_args(), SHAPES | FRESH_SHAPES
    scenarios = [
        Scenario("simulated", f"{name} p={p} n={n}", Simulated(*shapes[name], p), n, eer)
        for name, p, eer, n in (
            ("binormal", 0.3, 1, 160),
            ("binormal", 0.3, 1, 800),
            ("gamma", 0.1, 0.3, 600),
            ("two-peaked", 0.3, 1, 300),
            ("beta", 0.5, 0.5, 200),
            ("student", 0.12, 0.4, 600),
        )
    ]
    if options.real:
        scenarios += [s for s in real(options.real) if s.name.endswith("x1") and s.n < 1000]
    jobs = [(design, scenario) for design in options.designs for scenario in scenarios]
    with ProcessPoolExecutor(2) as pool:
        rows = pd.concat(pool.map(partial(run, repeats=options.repeats, seed=options.seed), jobs))
    table = rows.groupby(["design", "method", "scenario"], sort=False).mean().astype(float)
    table["regret"] /= (
        table["regret"]
        .xs("beta-binomial", level="method")
        .reindex(table.index.droplevel("method"))
        .to_numpy()
    )
    print(table.xs("default", level="method").round(3).to_string(), end="\n\n")
    figures = {name: ["mean", "min"] for name in ("tpr", "fpr", "covered")}
    figures |= {"regret": [geometric_mean, "max"], "poor_fit": ["mean"]}
    print(table.groupby(["design", "method"], sort=False).agg(figures).round(3).to_string())
    print(f"Monte Carlo error of one scenario at 95%: {np.sqrt(0.0475 / options.repeats):.3f}")


if __name__ == "__main__":
    main()
