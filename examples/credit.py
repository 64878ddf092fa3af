"""Simulated credit lines, where a missed default costs a share of its own balance."""

import numpy as np
from scipy.special import expit

import bayesroc as br

rng = np.random.default_rng(0)
risk = expit(rng.normal(-1.8, 1.2, 5000))
defaulted = rng.random(5000) < risk
balance = rng.lognormal(8 + 2 * risk, 1.1)  # riskier clients owe more

# Freezing a good client's line loses 1,000. A default loses 40% of the balance.
with_amounts = br.fit(defaulted, risk, amount=balance, rng=0)
payoff = br.Payoff.from_costs(false_positive=1000, false_negative=0.4)
print(br.decide(with_amounts, payoff), end="\n\n")

# Pricing every default at the average balance gives another threshold, and claims too much.
average = br.Payoff.from_costs(false_positive=1000, false_negative=0.4 * balance[defaulted].mean())
flat = br.decide(br.fit(defaulted, risk, rng=0), average)
loss = br.audit(with_amounts, flat.threshold, payoff).gain_from_switching.value
print(f"At the average balance: flag from {flat.threshold:.3f}, which loses {loss:.1f} a client")
