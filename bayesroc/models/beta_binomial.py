"""The default model: one Dirichlet per class, whose tail sums have exact Beta marginals."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.models.curves import independent_means, rates_from_masses
from bayesroc.posterior import Settings, State
from bayesroc.priors import Beta, Prior


def concentration(cases: Array, prior: Beta) -> Array:
    """The bins' counts, with the prior's pseudo-counts in an extra bin at each end."""
    return np.concatenate([[prior.b], cases, [prior.a]])


def prevalence_posterior(counts: Counts, prior: Prior) -> tuple[float, float]:
    return counts.n_positives + prior.prevalence.a, counts.n_negatives + prior.prevalence.b


def exact_quantities(counts: Counts, prior: Prior) -> dict[str, Array]:
    def mean_rate(flagged: Array, beta: Beta) -> Array:
        inner = (flagged[1:-1] + beta.a) / (flagged[0] + beta.a + beta.b)
        return np.concatenate([[1.0], inner, [0.0]])

    a, b = prevalence_posterior(counts, prior)
    tpr, fpr = mean_rate(counts.tp, prior.tpr), mean_rate(counts.fp, prior.fpr)
    return independent_means(tpr, fpr, a / (a + b)) | {
        "tpr_prior": np.array([prior.tpr.a, prior.tpr.b]),
        "fpr_prior": np.array([prior.fpr.a, prior.fpr.b]),
    }


def sample(counts: Counts, settings: Settings, rng: np.random.Generator) -> State:
    size, prior = settings.draws * settings.chains, settings.prior
    draws = {"prevalence": rng.beta(*prevalence_posterior(counts, prior), size)}

    def draw(rate: str, shapes: Array, stream: np.random.Generator) -> dict[str, Array]:
        return rates_from_masses(rate, draw_masses(shapes, size, stream))

    shapes = concentration(counts.positives, prior.tpr), concentration(counts.negatives, prior.fpr)
    with ThreadPoolExecutor(2) as pool:  # each class has its own stream, so the order is free
        for rates in pool.map(draw, ("tpr", "fpr"), shapes, rng.spawn(2)):
            draws |= rates
    return State(
        scale=counts.scale,
        chains=settings.chains,
        draws=draws,
        exact=exact_quantities(counts, prior),
        curve="steps",
        counts=counts,
    )


def draw_masses(shapes: Array, size: int, rng: np.random.Generator) -> Array:
    """Dirichlet draws, up to each row's scale: shape (size, bins). Zero shapes get zero mass."""
    if shapes.sum() < 1:
        # Gamma draws this small can all underflow to zero; dirichlet has its own way round.
        return rng.dirichlet(shapes, size)
    return rng.standard_gamma(shapes, (size, len(shapes)))
