"""Extending a model: the test set's labels are sometimes wrong.

A quarter of the positives were labelled negative, and 2% of the negatives positive. A random 600
of the 3,000 cases were checked again, so their true class is known.
"""

import numpy as np
import pymc as pm
import xarray as xr
from scipy import stats

import bayesroc as br

rng = np.random.default_rng(0)
truth = rng.random(3000) < 0.3
score = rng.normal(1.5 * truth)
label = (rng.random(3000) < np.where(truth, 0.75, 0.02)).astype(int)
checked = slice(600)

payoff = br.Payoff.from_eer(1)
cuts = np.arange(-1, 3.01, 0.1).round(1)
counts = br.Counts.from_cases(label, score, thresholds=cuts)
middles = np.r_[-1.5, (cuts[1:] + cuts[:-1]) / 2, 3.5]

with br.build_model(counts) as model:
    # The rechecked cases show P(truly positive | label, score).
    intercept = pm.Normal("intercept", 0, 3, shape=2)
    slope = pm.Normal("slope", 0, 3)
    log_odds = intercept[label[checked]] + slope * score[checked]
    pm.Bernoulli("rechecked", logit_p=log_odds, observed=truth[checked])

    # The model's own rates are against the labels. Share each bin's cases between the true classes.
    p, tpr, fpr = model["prevalence"], model["tpr"], model["fpr"]
    labelled = [(1 - p) * (fpr[:-1] - fpr[1:]), p * (tpr[:-1] - tpr[1:])]
    positive = sum(labelled[k] * pm.math.sigmoid(intercept[k] + slope * middles) for k in (0, 1))
    pm.Deterministic("true_prevalence", positive.sum())
    for name, mass in (("true_tpr", positive), ("true_fpr", sum(labelled) - positive)):
        flagged = pm.math.concatenate([mass[::-1].cumsum()[::-1] / mass.sum(), [0.0]])
        pm.Deterministic(name, flagged, dims="threshold")

    trace = pm.sample(500, chains=2, cores=1, nuts_sampler="pymc", random_seed=0, progressbar=False)

draws = xr.Dataset({name: trace.posterior[f"true_{name}"] for name in ("tpr", "fpr", "prevalence")})
corrected = br.Posterior.from_datatree(xr.DataTree.from_dict({"posterior": draws}))

best = 0.75 + np.log(0.7 / 0.3) / 1.5
print(f"The truth: flag from {best:.2f}, for a TPR of {stats.norm.sf(best, 1.5):.2f}")
for name, posterior in (("Trusting", br.fit_counts(counts, rng=0)), ("Correcting", corrected)):
    decision = br.decide(posterior, payoff)
    low, high = decision.threshold_interval
    verdict = "holds" if low <= best <= high else "misses"
    print(f"{name} the labels {verdict} it: flag from {decision.threshold} ({low} to {high})")
