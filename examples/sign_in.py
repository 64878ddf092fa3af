"""A sign-in check on simulated scores. One false alarm annoys; a third in a row loses the user."""

import numpy as np

import bayesroc as br

rng = np.random.default_rng(0)
impostor = np.repeat([1, 0], [300, 3000])
posterior = br.fit(impostor, rng.normal(1.8 * impostor), prevalence=0.01, rng=0)

for name, payoff in {
    "Constant": br.Payoff.from_costs(false_positive=1, false_negative=200),
    "Escalating": br.escalating_alarms(false_alarms=[1, 5, 100], false_negative=200),
}.items():
    decision = br.decide(posterior, payoff)
    fpr = decision.rates.loc["fpr", "mean"]
    print(f"{name} costs: flag from {decision.threshold:.2f}, stopping {fpr:.1%} of genuine users")
