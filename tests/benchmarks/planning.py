"""How near `plan` comes to studies that are run with the public functions.

    python tests/benchmarks/planning.py [--repeats 400]

Figures are ratios of planned to simulated. Only the first shape is the one that `plan` assumes.
"""

import argparse
import itertools
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import bayesroc as br

AUC, PREVALENCE, EER = 0.8, 0.2, 0.25
# The negatives' scores, and the positives'.
SHAPES = {
    "binormal": (stats.norm(), stats.norm(np.sqrt(2) * stats.norm.ppf(AUC))),
    "unequal variances": (stats.norm(), stats.norm(np.hypot(1, 1.5) * stats.norm.ppf(AUC), 1.5)),
    "exponential": (stats.expon(), stats.expon(0, AUC / (1 - AUC))),
}


def simulated(shape, model, size, repeats):
    (negatives, positives), rng, rows = SHAPES[shape], np.random.default_rng(size), []

    def utility(at):
        return PREVALENCE * positives.sf(at) - EER * (1 - PREVALENCE) * negatives.sf(at)

    best = utility(np.linspace(-5, 20, 20_000)).max()
    for _ in range(repeats):
        y = rng.random(size) < PREVALENCE
        score = np.where(
            y, *(own.rvs(size=size, random_state=rng) for own in (positives, negatives))
        )
        posterior = br.fit(y, score, model=model, draws=100, rng=rng)
        decision = br.decide(posterior, br.Payoff.from_eer(EER))
        widths = (decision.rates["high"] - decision.rates["low"])[["tpr", "fpr", "precision"]]
        ends, area = decision.threshold_interval, br.auc(posterior)
        share = PREVALENCE * positives.sf(ends) + (1 - PREVALENCE) * negatives.sf(ends)
        others = {"auc_width": area.high - area.low, "threshold_width": np.ptp(share)}
        rows.append(
            {"regret": best - utility(decision.threshold), **widths.add_suffix("_width"), **others}
        )
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--models", nargs="+", default=["auto"])
    options, table = parser.parse_args(), {}
    warnings.simplefilter("ignore", br.ReliabilityWarning)
    for model, size in itertools.product(options.models, (200, 1000)):
        plan = br.sensitivity.plan(br.Payoff.from_eer(EER), AUC, PREVALENCE, [size], model=model)
        planned = plan.to_dataframe().iloc[0]
        for shape in SHAPES:
            rows = simulated(shape, model, size, options.repeats)
            ratios = planned[rows.columns] / rows.mean()
            errors = (
                planned["regret_mcse"] / planned["regret"],
                rows["regret"].sem() / rows["regret"].mean(),
            )
            table[shape, model, size] = {
                **ratios,
                "regret's se": ratios["regret"] * np.hypot(*errors),
            }
    print(pd.DataFrame(table).T.sort_index().round(2).to_string())


if __name__ == "__main__":
    main()
