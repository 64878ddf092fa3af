"""The call with no options: rates from the counts, and the choice from a curve of risk."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import bayesroc as br
from bayesroc.models.curves import DrawCache
from tests.helpers import (
    CHURN,
    EVEN,
    binormal,
    codes,
    counted,
    curve_draws,
    empirical,
    flat,
    striped,
)

Y, S = binormal(400)
DESIGNS = {
    "plain": {},
    "prevalence": {"prevalence": br.Beta(2, 30)},
    "clusters": {"clusters": np.arange(400) // 2},
    "design_weight": {"design_weight": 1 + (S > 0)},
    "amount": {"amount": np.exp(S / 2)},
    "groups": {"groups": np.arange(400) % 2},
    "unlabelled": {"unlabelled": binormal(2000, seed=1)[1]},
}


@pytest.mark.slow
@pytest.mark.parametrize("options", DESIGNS.values(), ids=DESIGNS)
def test_rates_are_the_beta_binomials_and_the_choice_is_the_curves(options, tmp_path):
    default, by_counts, by_curve = (
        br.fit(Y, S, draws=100, rng=0, **options, **model)
        for model in ({}, {"model": "beta-binomial"}, {"model": "smooth"})
    )
    default.save(tmp_path / "default.nc")
    for posterior in default, br.load(tmp_path / "default.nc"):
        assert br.decide(posterior, EVEN).to_dict()["model"] == "auto"
        for name in ("tpr", "fpr", "prevalence"):
            np.testing.assert_array_equal(flat(posterior, name), flat(by_counts, name))
        assert br.rates(posterior, 1).equals(br.rates(by_counts, 1))
        assert br.auc(posterior) == br.auc(by_counts)
        assert br.decide(posterior, EVEN).threshold == br.decide(by_curve, EVEN).threshold


def test_the_rates_at_a_threshold_follow_laplaces_rule():
    posterior = br.fit(Y, S, rng=0)
    for position in (1, 100, 300, 399):
        flagged = posterior.thresholds[position] <= S
        for name, rows in (("tpr", Y == 1), ("fpr", Y == 0)):
            exact = stats.beta(flagged[rows].sum() + 1, (~flagged[rows]).sum() + 1)
            assert stats.kstest(flat(posterior, name)[:, position], exact.cdf).pvalue > 1e-4


def test_guarantees_are_those_of_the_counts():
    limits = [br.AtMost("fpr", 0.1), br.AtLeast("precision", 0.6)]
    default, by_counts = (
        br.audit(posterior, 1.4, EVEN, constraints=limits)
        for posterior in (br.fit(Y, S, rng=0), counted(Y, S, rng=0))
    )
    for ours, theirs in zip(default.guarantees, by_counts.guarantees, strict=True):
        assert (ours.probability, ours.met) == (theirs.probability, theirs.met)


@pytest.mark.parametrize(
    ("scores", "options"),
    [
        (S > 1, {}),
        (np.digitize(S, [0, 1]), {}),
        (S, {"prior": "haldane"}),
        (S, {"prior": br.Beta(2, 2)}),
    ],
)
def test_it_is_the_beta_binomial_with_no_curve_to_fit_or_none_wanted(scores, options):
    assert "beta-binomial" in str(br.fit(Y, scores, draws=5, **options))


def test_a_sweep_over_priors_keeps_the_curve():
    posterior = br.fit(Y, S, draws=100, rng=0)
    cells = br.sensitivity.sweep(posterior, EVEN, prior=["laplace", "haldane"])
    smooth = br.fit(Y, S, model="smooth", prior="haldane", draws=100, rng=0)
    assert cells["best_threshold"].sel(prior="haldane") == br.decide(smooth, EVEN).threshold


@pytest.mark.parametrize(
    "prior",
    [br.Prior(prevalence=br.Beta(900, 100)), br.Prior(tpr=br.Beta(20, 20), fpr=br.Beta(1, 900))],
)
def test_a_sweep_gives_the_curve_a_prior_of_your_own(prior, monkeypatch):
    # Only a prior past the limit moves the choice by enough to tell.
    monkeypatch.setattr("bayesroc.models.anchor._UNANCHORED_CASES", (1000, 1000))
    # Unseen cases at the ends change the slope that the costs ask of the curve.
    positives, negatives = Y.sum(), 400 - Y.sum()
    odds = (positives + prior.prevalence.a) / (negatives + prior.prevalence.b)
    odds *= (positives + 2) / (positives + prior.tpr.a + prior.tpr.b)
    odds /= (negatives + 2) / (negatives + prior.fpr.a + prior.fpr.b)
    posterior = br.fit(Y, S, draws=100, rng=0)
    cell = br.sensitivity.sweep(posterior, EVEN, prior=[prior])["best_threshold"].item()
    same = br.decide(posterior, br.Payoff.from_eer(positives / negatives / odds)).threshold
    assert cell == pytest.approx(same, abs=0.05)
    assert abs(cell - br.decide(posterior, EVEN).threshold) > 0.2


def test_no_rule_is_expected_to_cost_more_than_it_can():
    costs = br.Payoff.from_costs(false_positive=1, false_negative=1000)
    labels = np.arange(505) < 5
    scores = expit(3 * np.random.default_rng(0).normal(3 * labels) - 8)
    utility = br.decide(br.fit(labels, scores), costs).expected_utility
    assert (utility <= 0).all()
    assert utility.sel(threshold=-np.inf) >= -1


def test_a_threshold_that_beats_flagging_everybody_is_not_said_not_to():
    labels = np.arange(5020) < 20
    scores = np.random.default_rng(0).normal(4.37 * labels)
    decision = br.decide(br.fit(labels, scores, draws=100, rng=0), br.Payoff.from_eer(1e-4))
    beyond_everybody = decision.out_of_sample.loc["utility", "mean"] + 1e-4 * 5000 / 5020
    assert beyond_everybody > 0
    assert f"adds about {beyond_everybody:.3g}" in " ".join(str(decision).split())


@pytest.mark.parametrize("design", ["plain", "clusters", "amount"])
def test_a_group_has_a_value_of_data(design):
    posterior = br.fit(Y, S, groups=np.arange(400) % 2, draws=250, rng=0, **DESIGNS[design])
    few, many = br.sensitivity.value_of_data(posterior.groups[0], EVEN, [50, 50_000])["evsi"]
    regret = br.decide(posterior.groups[0], EVEN).expected_regret
    assert few < regret / 2 < many < 1.1 * regret


def test_rivals_with_different_models_each_name_theirs():
    words = str(br.compare(Y, {"flag": S > 1, "score": S}, EVEN, draws=50, rng=0))
    assert "flag: From the beta-binomial model" in words
    assert "score: From the auto model" in words


def test_a_thinned_curve_of_risk_still_chooses():
    posterior = br.fit(Y, S, rng=0)
    thinned = br.Posterior.from_datatree(posterior.datatree.isel(chain=[0, 1])["risk_curve"])
    expected = br.decide(posterior, EVEN).threshold
    assert br.decide(thinned, EVEN).threshold == pytest.approx(expected, abs=0.05)


def test_expected_utility_is_the_curves_and_peaks_at_the_pick():
    posterior = br.fit(Y, S, rng=0)
    decision = br.decide(posterior, CHURN)
    utility = decision.expected_utility
    assert utility.idxmax("threshold") == decision.threshold
    tpr, fpr, p = (curve_draws(posterior, name) for name in ("tpr", "fpr", "prevalence"))
    gains = 450 * p[:, None] * tpr - 100 * (1 - p[:, None]) * fpr
    # The means' own importance sample is worth about 1,000 draws, and these 2,500.
    error = gains.std(axis=0) * np.sqrt(1 / 1000 + 1 / 2500)
    assert (abs(utility - utility[-1] - gains.mean(axis=0)) <= 4.5 * error + 1e-9).all()

    capped = br.decide(posterior, CHURN, br.AtMost("fpr", 0.05))
    allowed = capped.expected_utility.sel(threshold=slice(capped.threshold, None))
    assert capped.threshold > decision.threshold
    assert allowed.argmax("threshold") == 0


def test_the_threshold_needs_no_draws(monkeypatch):
    made, fetch = set(), DrawCache.fetch
    monkeypatch.setattr(
        DrawCache, "fetch", lambda cache, make: made.add(make) or fetch(cache, make)
    )
    decision = br.decide(br.fit(Y, S), EVEN)
    assert np.isfinite(decision.threshold)
    assert not made
    assert decision.threshold_interval.low < decision.threshold
    assert len(made) == 1


def test_a_strong_score_with_lopsided_costs_gets_a_real_threshold():
    def loss(threshold):
        return 20 * stats.norm.cdf(threshold, 4.37) + 0.5 * stats.norm.sf(threshold)

    labels, picks = np.arange(5020) < 20, []
    for seed in range(10):
        scores = np.random.default_rng(seed).normal(4.37 * labels)
        picks.append(br.decide(br.fit(labels, scores), br.Payoff.from_eer(1e-4)).threshold)
    assert np.isfinite(picks).all()
    assert loss(np.array(picks)).mean() < loss(-np.inf) / 2


@pytest.mark.parametrize("steps", [[0.8], [-0.3, 0.8]])
def test_the_pick_lands_on_a_jump_in_risk(steps):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    log_odds = -1.5 + 3 * (np.digitize(scores, steps) - len(steps) + 1)
    posterior = br.fit(rng.random(20_000) < expit(log_odds), scores, draws=100, rng=0)
    decision = br.decide(posterior, EVEN)
    assert decision.threshold == pytest.approx(0.8, abs=0.01)
    assert decision.threshold_interval.low <= 0.8 <= decision.threshold_interval.high
    assert not codes(posterior)


def test_levels_keep_risks_of_their_own():
    risks = np.array([0.05, 0.1, 0.3, 0.15, 0.2, 0.25, 0.3, 0.65, 0.55, 0.6, 0.9, 0.7])
    scores = np.arange(12).repeat(2000)
    labels = np.random.default_rng(0).random(len(scores)) < risks[scores]
    posterior = br.fit(labels, scores, draws=250, rng=0)
    fitted = expit(posterior.datatree["risk_curve/auxiliary"]["log_odds"]).mean(("chain", "draw"))
    assert (abs(fitted - risks) < 4 * np.sqrt(risks * (1 - risks) / 2000)).all()
    assert br.decide(posterior, EVEN).threshold == empirical(labels, scores).threshold == 7


def test_a_group_with_a_jump_of_its_own_gets_its_own_pick():
    rng = np.random.default_rng(0)
    scores, groups = rng.normal(size=60_000), np.arange(60_000) % 3
    log_odds = np.where(groups == 0, -2 + 4 * (scores > 0.3), 1.5 * scores - 1.5)
    posterior = br.fit(rng.random(60_000) < expit(log_odds), scores, groups=groups, draws=50, rng=0)
    assert br.decide(posterior.groups[0], EVEN).threshold == pytest.approx(0.3, abs=0.02)
    assert br.decide(posterior.groups[1], EVEN).threshold == pytest.approx(1, abs=0.15)


@pytest.mark.one_stack
def test_the_gain_on_new_cases_holds_where_the_classes_are_apart():
    labels, hits = np.arange(200) < 100, []
    for seed in range(40):
        scores = np.random.default_rng(seed).normal(4.0 * labels)
        decision = br.decide(br.fit(labels, scores, prevalence=0.01, draws=100, rng=0), EVEN)
        tpr, fpr = stats.norm.sf(decision.threshold, [4, 0])
        low, high = decision.out_of_sample.loc["gain", ["low", "high"]]
        hits.append(low <= 0.01 * tpr - 0.99 * fpr <= high)
    assert np.mean(hits) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / len(hits))


def test_a_curve_that_the_counts_contradict_does_not_choose():
    cases = striped(30_000)
    posterior, payoff = br.fit(*cases, draws=25), br.Payoff.from_eer(0.6)
    assert not posterior.warnings
    assert br.decide(posterior, payoff).threshold == br.decide(counted(*cases), payoff).threshold
    assert br.decide(posterior, payoff).to_dict()["model"] == "beta-binomial"
