"""Churn, in both directions: what a threshold implies, and what the payoffs ask for.

Five customers in a hundred leave, and the model's ROC curve is a quarter circle.
"""

import numpy as np

import bayesroc as br

PREVALENCE = 0.05
# A customer is worth 1,000. An offer costs 100, and keeps half of those who would have left.
payoff = br.Payoff(tp=450, fn=0, fp=900, tn=1000)


def roc(fpr):
    return np.sqrt(2 * fpr - fpr**2)


# With the curve known. The team chose a false positive rate of 0.1 by feel.
slope = (1 - 0.1) / roc(0.1)
by_feel = payoff.expected_utility(tpr=roc(0.1), fpr=0.1, prevalence=PREVALENCE)
print(f"By feel: slope {slope:.4f}, implied EER {br.eer_from_slope(slope, PREVALENCE):.5f}")
print(f"  TPR {roc(0.1):.4f}, utility {by_feel:.3f}")

best = br.optimum_on_roc(roc, payoff, PREVALENCE)
print(f"From the payoffs: EER {payoff.eer:.5f}, slope {payoff.optimal_slope(PREVALENCE):.4f}")
print(f"  FPR {best.fpr:.5f}, TPR {best.tpr:.5f}, utility {best.utility:.3f}\n")

# With only a test set from that curve, on which a threshold's FPR is 1 - threshold.
rng = np.random.default_rng(0)
left = rng.random(20_000) < PREVALENCE
uniform = rng.random(left.size)
posterior = br.fit(left, np.where(left, np.sqrt(1 - uniform**2), uniform), rng=0)

print(br.audit(posterior, 0.9, payoff), end="\n\n")
print(br.decide(posterior, payoff))
