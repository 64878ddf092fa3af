"""Forward draws from `build_model`, against the priors as they are stated."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit

import bayesroc as br
from tests.helpers import binormal

pytestmark = pytest.mark.slow  # they compile PyMC models

Y, S = binormal(80)
COUNTS = br.Counts.from_cases(Y, S, thresholds=[-0.5, 0.25, 1])
PRIOR = br.Prior(tpr=br.Beta(3, 0.5), fpr=br.Beta(1, 2), prevalence=br.Beta(2, 6))
LEVEL = 1e-4  # of each test of a distribution


def forward(model, draws=1000):
    return pm.sample_prior_predictive(draws, model=model, random_seed=0)


def follows(draws, distribution):
    return stats.kstest(draws.to_numpy().ravel(), distribution.cdf).pvalue > LEVEL


def test_the_beta_binomial_draws_its_betas():
    drawn = forward(br.build_model(COUNTS, prior=PRIOR))
    for threshold in (-0.5, 1):
        assert follows(drawn.prior["tpr"].sel(threshold=threshold), stats.beta(3, 0.5))
        assert follows(drawn.prior["fpr"].sel(threshold=threshold), stats.beta(1, 2))
    assert follows(drawn.prior["prevalence"], stats.beta(2, 6))
    exact, positives = stats.betabinom(80, 2, 6), drawn.prior_predictive["n_positives"]
    assert abs(positives.mean() - exact.mean()) < 4.5 * exact.std() / np.sqrt(positives.size)


def test_the_density_of_prevalence_is_its_beta_posterior():
    model = br.build_model(COUNTS, prior=PRIOR)
    log_density = model.compile_logp([model["prevalence_z"], model["n_positives"]])
    positives, negatives = Y.sum(), 80 - Y.sum()
    spread = np.sqrt(1 / positives + 1 / negatives)
    for z in (-2.0, 0.0, 3.0):
        p = expit(np.log(positives / negatives) + spread * z)
        joint = stats.beta(2, 6).pdf(p) * stats.binom(80, p).pmf(positives)
        found = log_density(model.initial_point() | {"prevalence_z": np.array(z)})
        assert found == pytest.approx(np.log(joint * p * (1 - p) * spread))


def test_an_improper_prior_has_no_forward_draws():
    with pytest.raises(NotImplementedError, match="flat"):
        forward(br.build_model(COUNTS, prior="haldane"), draws=1)


def test_the_smooth_model_draws_the_prior_of_its_tree():
    y, s = binormal(400)
    grid = np.linspace(-1.5, 2, 15)
    drawn = forward(br.build_model(br.Counts.from_cases(y, s, thresholds=grid), model="smooth"))
    tree = br.fit(y, s, thresholds=grid, model="smooth", rng=0).datatree
    for rate in ("tpr", "fpr", "prevalence"):
        pair = [prior[rate].to_numpy() for prior in (drawn.prior, tree["prior"])]
        middles = [draws[..., 8] if draws.ndim == 3 else draws for draws in pair]
        assert stats.ks_2samp(*map(np.ravel, middles)).pvalue > LEVEL
    # The labels follow the very curve that the rates do.
    share_positive = drawn.prior_predictive["positives"].sum("cell") / 400
    assert (share_positive - drawn.prior["prevalence"]).std() < 2 * np.sqrt(0.25 / 400)


@pytest.mark.parametrize("scores", [S, S > 0.5], ids=["scores", "tables"])
def test_groups_scatter_normally_round_their_mean(scores):
    counts = br.Counts.from_cases(Y, scores, groups=np.arange(80) % 4)
    prior = forward(br.build_model(counts, model="hierarchical"), draws=250).prior
    scatter = (prior["effects"] - prior["mean"]) / prior["spread"]
    assert follows(scatter.isel(effect=0), stats.norm())
