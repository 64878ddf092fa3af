"""Data and slow, obvious references for the tests."""

import warnings

import numpy as np

import bayesroc as br

EVEN = br.Payoff.from_eer(1)
CHURN = br.Payoff(tp=450, fn=0, fp=900, tn=1000)


def binormal(n, prevalence=0.3, shift=1.5, seed=0):
    rng = np.random.default_rng(seed)
    labels = (rng.random(n) < prevalence).astype(int)
    return labels, rng.normal(shift * labels)


def quarter_circle(n, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.random(n) < 0.05
    return labels, np.where(labels, np.sqrt(1 - rng.random(n) ** 2), rng.random(n))


def striped(n):
    """Risk that is high and low in turn, over more stretches than a curve may have jumps."""
    rng = np.random.default_rng(0)
    scores = rng.uniform(0, 60, n)
    return rng.random(n) < 0.1 + scores / 200 + 0.4 * (scores.astype(int) % 2), scores


def counted(labels, scores, **options):
    """A fit whose choice, too, rests on the counts alone."""
    return br.fit(labels, scores, model="beta-binomial", **options)


def empirical(labels, scores, payoff=EVEN, **options):
    return br.decide(br.fit(labels, scores, prior="haldane", draws=50, rng=0, **options), payoff)


def flat(posterior, name):
    draws = posterior.datatree["posterior"][name].to_numpy()
    return draws.reshape(-1, *draws.shape[2:])


def curve_draws(posterior, name):
    """Like `flat`, for the curve of risk that makes the default's choice."""
    draws = posterior.datatree["risk_curve/posterior"][name].to_numpy()
    return draws.reshape(-1, *draws.shape[2:])


def codes(result):
    return {warning.code for warning in result.warnings}


def raised_codes(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*args, **kwargs)
    return {w.message.code for w in caught if w.category is br.ReliabilityWarning}


def laplace_utility(labels, scores, threshold, payoff):
    """Posterior expected utility at one threshold, by counting."""
    labels, flagged = np.asarray(labels, bool), np.asarray(scores) >= threshold
    tpr, fpr = ((flagged[rows].sum() + 1) / (rows.sum() + 2) for rows in (labels, ~labels))
    if np.isinf(threshold):
        tpr = fpr = float(threshold < 0)
    prevalence = (labels.sum() + 1) / (len(labels) + 2)
    return payoff.expected_utility(tpr=tpr, fpr=fpr, prevalence=prevalence)
