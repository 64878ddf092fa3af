"""Choose a threshold on the bank's first five months, then check it each month on 30 new labels."""

import matplotlib.pyplot as plt
import numpy as np

import bayesroc as br

bank = br.datasets.load_bank_marketing()
payoff = br.Payoff.from_costs(false_positive=100, false_negative=450)
past = bank[bank["group"].isin(["jan", "feb", "mar", "apr", "may"])]
posterior = br.fit(past["label"], past["score"], rng=0)
in_use = br.decide(posterior, payoff).threshold

months = ["jun", "jul", "aug", "sep", "oct", "nov"]
figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(7, 5.5), layout="constrained")
for x, month in enumerate(months):
    cases = bank[bank["group"] == month]
    known, rest = cases[:30], cases[30:]
    now = br.adapt(posterior, rest["score"], known["label"], known["score"], rng=0)
    verdict = br.audit(now, in_use, payoff).verdict
    print(f"{month}: {verdict}. {now.shift.verdict}")

    decision, first = br.decide(now, payoff), x == 0
    for axes, (mean, low, high) in (
        (top, now.shift.prevalence.loc["now"]),
        (bottom, (decision.threshold, *np.clip(decision.threshold_interval, 0, 1))),
    ):
        axes.vlines(x, low, high, color="C0", label="95% interval" if first else None)
        axes.plot(x, np.clip(mean, 0, 1), "oC0")
    top.plot(
        x + 0.1, cases["label"].mean(), "xk", label="all the month's labels" if first else None
    )
    months[x] += f"\n{verdict}"

bottom.axhline(in_use, color="C1", linestyle="--", label="in use")
top.set(ylabel="Prevalence", ylim=0, title="Should the threshold move this month?")
bottom.set(ylabel="Best threshold", xticks=range(len(months)), xticklabels=months)
top.legend(loc="upper left")
bottom.legend()
figure.savefig("monthly_watch.png", dpi=100)
