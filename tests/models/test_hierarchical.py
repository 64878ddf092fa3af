"""The hierarchical model, with real sampling, on groups whose truth is known."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayesroc as br
from bayesroc.models.convergence import curve_convergence
from bayesroc.models.labels import replicate
from bayesroc.posterior import fit_of
from tests.helpers import EVEN, codes, flat

pytestmark = pytest.mark.slow  # they sample with NUTS

# Sicker sites have higher scores in both classes. The last two have few or no positives to show.
SHIFTS = np.r_[np.linspace(-0.8, 0.8, 8), 0, -0.4]
SIZES = [800] * 8 + [25, 12]
PREVALENCES = expit(-1 + SHIFTS)
BEST = SHIFTS + 0.75 - logit(PREVALENCES) / 1.5
SAMPLING = {"model": "hierarchical", "chains": 2, "rng": 0}


@pytest.fixture(scope="module")
def sites():
    rng = np.random.default_rng(0)
    site = np.repeat(range(10), SIZES)
    labels = (rng.random(len(site)) < PREVALENCES[site]) & (site != 9)
    return br.fit(labels, rng.normal(SHIFTS[site] + 1.5 * labels), groups=site, **SAMPLING)


def test_groups_recover_their_truth(sites):
    for site, own in enumerate(sites.groups.values()):
        assert (np.diff(flat(own, "tpr")) <= 0).all()
        assert (np.diff(flat(own, "fpr")) <= 0).all()
        table = br.rates(own, 1, ci_prob=0.999)
        true_tpr = stats.norm.sf(table.attrs["threshold"], SHIFTS[site] + 1.5)
        assert table.loc["tpr", "low"] < true_tpr < table.loc["tpr", "high"]
        low, high = br.decide(own, EVEN, ci_prob=0.999).threshold_interval
        assert low < BEST[site] < high
    # With no positive of its own, a group's TPR comes from the others, not from a flat prior.
    assert flat(sites.groups[9], "tpr")[:, np.searchsorted(sites.thresholds, 1)].std() < 0.2


def test_a_known_group_is_held_to_its_own_counts_and_a_new_one_says_it_has_none(sites):
    cap = br.AtMost("fpr", 0.05)
    small = br.decide(sites.groups[8], EVEN, cap)  # under the 59 negatives that the cap takes
    assert small.threshold == np.inf
    assert "few-cases" in codes(small)
    assert "model-only" not in codes(small)
    assert "model-only" in codes(br.decide(sites, EVEN, cap))


def test_the_predictive_check_and_the_likelihood_follow_each_group(sites):
    replicates = replicate(fit_of(sites), slice(None), np.random.default_rng(0))
    low, high = np.quantile(replicates.positives, [0.005, 0.995], axis=0)
    assert np.mean((low <= sites.counts.positives) & (sites.counts.positives <= high)) > 0.95
    tree, site = br.decide(sites, EVEN).datatree, np.repeat(range(10), SIZES)
    drawn = tree["posterior_predictive"]["label"].mean(("chain", "draw")).to_numpy()
    assert np.bincount(site, drawn)[:8] / 800 == pytest.approx(PREVALENCES[:8], abs=0.05)
    assert tree["log_likelihood"]["label"].shape == (2, 1000, sum(SIZES))


def test_the_checks_and_the_warning_judge_the_same_chains(sites):
    checks = br.diagnose(sites, EVEN).checks
    assert checks.loc["r_hat", "value"] >= curve_convergence(fit_of(sites))["r_hat"].max()
    failed = (
        checks.loc[["r_hat", "ess_bulk", "ess_tail", "divergences"], "status"] == "fail"
    ).any()
    assert (checks.loc["sampler", "status"] == "pass") != failed
    assert "sampler=None" not in str(sites.warnings)


def test_one_threshold_and_the_gain_of_many_equal_brute_force(sites):
    gains = []
    for own in sites.groups.values():
        p = flat(own, "prevalence")[:, None]
        gains.append((p * flat(own, "tpr") - (1 - p) * flat(own, "fpr")).mean(axis=0))
    overall = np.average(gains, axis=0, weights=SIZES)
    decisions = br.decide_each(sites, EVEN)
    assert decisions.overall_threshold == sites.thresholds[overall.argmax()]
    assert decisions.gain.value == pytest.approx(
        np.average(np.max(gains, axis=1), weights=SIZES) - overall.max()
    )
    assert np.ptp(decisions.new_group.threshold_interval) > np.ptp(decisions[3].threshold_interval)
    assert "For a new group" in str(decisions)
    assert [label.get_text() for label in br.plots.forest(decisions).get_yticklabels()][-2:] == [
        "9",
        "(a new group)",
    ]


def test_a_new_sites_curve_moves_with_its_prevalence(sites):
    cells = br.sensitivity.sweep(sites, EVEN, prevalence=PREVALENCES[[0, 7]], ci_prob=0.99)
    assert ((cells["low"] < BEST[[0, 7]]) & (BEST[[0, 7]] < cells["high"])).all()
    # With a fixed curve the rarer site would need the higher threshold; here it is the reverse.
    assert cells["best_threshold"][0] < cells["best_threshold"][1]


def test_it_saves_and_reports(sites, tmp_path):
    sites.save(tmp_path / "sites.nc")
    loaded = br.load(tmp_path / "sites.nc")
    assert loaded.datatree.identical(sites.datatree)
    assert br.decide_each(loaded, EVEN).to_dict() == br.decide_each(sites, EVEN).to_dict()
    assert br.report(loaded, EVEN, tmp_path / "page.html").checks.loc["energy", "status"] == "pass"
    assert "One threshold for all 10 groups" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.one_stack
def test_large_studies_give_their_own_mean_and_correlation():
    rng = np.random.default_rng(0)
    logits = rng.multivariate_normal([1.5, -1.5], [[0.6, 0.3], [0.3, 0.3]], 40)
    positives, negatives = rng.integers(2000, 6000, (2, 40))
    tp, fp = rng.binomial([positives, negatives], expit(logits.T))
    counts = br.Counts.from_confusion(tp=tp, fn=positives - tp, fp=fp, tn=negatives - fp)
    posterior = br.fit_counts(counts, **SAMPLING)
    new = logit([flat(posterior, "tpr")[:, 1], flat(posterior, "fpr")[:, 1]])
    assert new.mean(axis=1) == pytest.approx(
        logits.mean(axis=0), abs=4 * new.std(axis=1).max() / np.sqrt(2000)
    )
    # The priors and the unknown mean move these by under their standard error in 40 studies.
    assert new.std(axis=1) == pytest.approx(logits.std(axis=0), rel=1 / np.sqrt(80))
    assert np.corrcoef(new)[0, 1] == pytest.approx(
        np.corrcoef(logits.T)[0, 1], abs=0.5 / np.sqrt(40)
    )
    table = br.meta_analysis(posterior).table["median"]
    errors = 4 * 1.25 * logits.std(axis=0) / np.sqrt(40 * 500)
    pooled = logit(table[["pooled_sensitivity", "pooled_specificity"]].to_numpy()) * [1, -1]
    assert (np.abs(pooled - logits.mean(axis=0)) < errors + 0.01).all()
    spreads = table[["sd_logit_sensitivity", "sd_logit_specificity"]].to_numpy()
    assert spreads == pytest.approx(logits.std(axis=0), rel=1 / np.sqrt(80))
    assert -table["correlation"] == pytest.approx(
        np.corrcoef(logits.T)[0, 1], abs=0.5 / np.sqrt(40)
    )


def test_adapting_to_like_scores_keeps_the_prevalence(sites):
    counts = sites.counts
    scores = np.repeat(counts.lowest, (counts.positives + counts.negatives).astype(int))
    now = br.adapt(sites, scores, rng=0).shift.prevalence.loc["now", "mean"]
    assert now == pytest.approx(counts.n_positives / len(scores), abs=0.03)
