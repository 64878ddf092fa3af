"""An infection test on a simulated marker: uncertain costs, an outside prevalence, a guarantee."""

import numpy as np
from scipy import stats

import bayesroc as br

# A case-control study: its share of infected people says nothing about the clinic's, near 10%.
rng = np.random.default_rng(0)
infected = np.repeat([1, 0], 200)
marker = rng.lognormal(1.2 * infected, 0.7)
posterior = br.fit(infected, marker, prevalence=br.Beta(10, 90), rng=0)

payoff = br.Payoff(tp=1, fn=-10, fp=-1, tn=1)
print(f"EER {payoff.eer:.3f}: flag from {br.decide(posterior, payoff).threshold:.2f}\n")

# Nobody knows the harm of a missed infection that well. What is most worth finding out?
unsure = br.Payoff(tp=1, fn=stats.uniform(-17, 14), fp=-1, tn=1)
print(br.decide(posterior, unsure, max_loss=0.1), end="\n\n")

# The regulator wants 90% of infections found.
print(br.decide(posterior, payoff, [br.AtLeast("recall", 0.9)]))
