"""A phone's face unlock on simulated match scores. A positive is the owner; a flag unlocks."""

import numpy as np

import bayesroc as br

rng = np.random.default_rng(0)
owner = np.repeat([1, 0], [2000, 10_000])
match = rng.normal(4 * owner)
posterior = br.fit(owner, match, prevalence=0.9, rng=0)

payoff = br.Payoff(tp=1, fn=-1, fp=-10, tn=1)
print(f"EER {payoff.eer:g}: unlock from {br.decide(posterior, payoff).threshold:.2f}\n")

# What does it cost to promise that at most one stranger in a thousand gets in?
print(br.decide(posterior, payoff, [br.AtMost("fpr", 0.001)]))
