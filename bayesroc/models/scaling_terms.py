"""The terms that ArviZ's power-scaling needs, where rates and risk come from two models.

ArviZ reweights every variable by one log prior and one log likelihood. The default's rates are
independent of its curve of risk, so by the curve's terms alone they would seem to rest on nothing.
"""

import numpy as np

from bayesroc._types import Array
from bayesroc.data.scale import Place
from bayesroc.models.abilities import Conjugate, StatesPrior
from bayesroc.models.base import Fit
from bayesroc.models.kernels import log_kernel


def log_prior_terms(fit: Fit, position: int | None) -> dict[str, Array]:
    """Of all the draws, for one threshold or for every one; or no terms, if some are unknown."""
    if fit.prior_knows_scores and not isinstance(fit, Conjugate):
        return {}  # rates from a curve rest on where the scores lie too, which no term holds
    terms = fit.log_prior(position) if isinstance(fit, StatesPrior) else {}
    if not terms or position is not None or fit.risk_curve is None:
        return terms
    settings = fit.inputs()[1]
    if settings.has_own_prior:
        return {}
    # A named prior's cases lie in the end bins, whatever the threshold.
    for name in ("tpr", "fpr"):
        beta, beyond = getattr(settings.prior, name), getattr(fit.curves, name).beyond
        terms[name] = log_kernel(beta.a, beyond[:, 1], beta.b, 1 - beyond[:, 0])
    beta, prevalence = settings.prior.prevalence, fit.curves.draws.prevalence
    terms["prevalence"] = log_kernel(beta.a, prevalence, beta.b, 1 - prevalence)
    return terms


def counted_log_likelihood(fit: Fit, position: int | None) -> Array:
    """Of the classes' sizes and of any one threshold's 2x2 table, less its mean: shape (draws,)."""
    counts, prevalence = fit.inputs()[0], fit.curves.draws.prevalence
    total = log_kernel(counts.n_positives, prevalence, counts.n_negatives, 1 - prevalence)
    if position is not None:
        outcomes = fit.curves.at(Place(position))
        for flagged, rate in ((counts.tp, outcomes.tpr), (counts.fp, outcomes.fpr)):
            total += log_kernel(flagged[position], rate, flagged[0] - flagged[position], 1 - rate)
    return np.asarray(total - total.mean())
