"""Label in rounds, where it helps most, until more labels are no longer worth their price.

The bank sample has every label, so looking one up stands in for asking somebody.
"""

import numpy as np

import bayesroc as br

bank = br.datasets.load_bank_marketing()
score, ask = bank["score"].to_numpy(), bank["label"].to_numpy().take
payoff = br.Payoff.from_costs(false_positive=100, false_negative=450)
ROUND, PRICE, VOLUME = 75, 20, 50_000

done, labels, posterior = np.zeros(0, dtype=int), np.zeros(0, dtype=int), None
while len(done) + ROUND < len(score):
    new = br.cases_to_label(score, ROUND, posterior, payoff, rng=0, exclude=done)
    done, labels = np.r_[done, new], np.r_[labels, ask(new)]
    rest = np.delete(score, done)
    posterior = br.fit(labels, score[done], unlabelled=rest, rng=0)
    decision = br.decide(posterior, payoff)
    low, high = decision.threshold_interval
    value = br.sensitivity.value_of_data(posterior, payoff, [ROUND], price=PRICE, volume=VOLUME)
    print(
        f"{len(done):4} labels: flag from {decision.threshold:.3f} ({low:.3f} to {high:.3f}); "
        f"another round would net {value['net_value'].item():,.0f}"
    )
    if value["best_size"] == 0:
        break

everything = br.decide(br.fit(bank["label"], score, rng=0), payoff)
print(f"With all {len(bank):,} labels: flag from {everything.threshold:.3f}")
