"""Whom should a bank call? Data: UCI Bank Marketing (Moro, Rita and Cortez), CC BY 4.0."""

import bayesroc as br

bank = br.datasets.load_bank_marketing()
payoff = br.Payoff.from_costs(false_positive=100, false_negative=450)
posterior = br.fit(bank["label"], bank["score"], rng=0)

decision = br.decide(posterior, payoff)
print(decision, end="\n\n")
print(br.rates(posterior, decision.threshold).round(3).to_string(), end="\n\n")
print("AUC {:.3f} ({:.3f} to {:.3f})\n".format(*br.auc(posterior)))

# What does the usual 0.5 cost?
print(br.audit(posterior, 0.5, payoff), end="\n\n")

# Next quarter only about 5% are expected to subscribe.
leaner = br.fit(bank["label"], bank["score"], prevalence=br.Beta(10, 190), rng=0)
print(f"At a prevalence near 5%, call from {br.decide(leaner, payoff).threshold:.3f}")
