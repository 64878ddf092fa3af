"""Caps and floors."""

import pickle

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayesroc as br
from bayesroc.posterior import fit_of
from bayesroc.solvers.curve import GainCurve
from tests.helpers import EVEN, binormal, codes, counted, flat, laplace_utility

Y, S = binormal(400)
CAP, FLOOR = br.AtMost("fpr", 0.05), br.AtLeast("precision", 0.7)


def order_statistic(negatives, limit=0.05, probability=0.95):
    """The Neyman-Pearson threshold: flag what lies above this negative."""
    ranks = np.arange(1, len(negatives) + 1)
    safe = stats.binom.sf(ranks - 1, len(negatives), 1 - limit) <= 1 - probability
    return np.sort(negatives)[safe.argmax()]


@pytest.mark.parametrize("prior", ["laplace", "jeffreys", "haldane"])
@pytest.mark.parametrize("seed", range(3))
def test_highest_recall_sits_just_above_the_order_statistic(prior, seed):
    labels, scores = binormal(400, seed=seed)
    decision = br.decide(br.fit(labels, scores, prior=prior, draws=50), "recall", [CAP])
    edge = order_statistic(scores[labels == 0])
    assert 0 < (decision.threshold - edge) / (scores[scores > edge].min() - edge) < 0.031
    printed = float(str(decision).splitlines()[0].split()[-1])
    assert decision.threshold <= printed < decision.threshold + 1e-3
    assert decision.guarantees[0].binds


def test_floor_on_recall_and_lower_scores_mirror_the_cap():
    floor = br.decide(br.fit(Y, S, draws=50), "specificity", br.AtLeast("recall", 0.9))
    assert 0 < -order_statistic(-S[Y == 1], limit=0.1) - floor.threshold < 1e-4
    mirrored = br.decide(br.fit(Y, -S, higher_is_positive=False, draws=50), "recall", [CAP])
    assert 0 < -mirrored.threshold - order_statistic(S[Y == 0]) < 1e-4
    same = br.decide(br.fit(Y, S, draws=50), "recall", [br.AtLeast("specificity", 0.95)])
    assert same.threshold == -mirrored.threshold


def test_a_stricter_prior_overrules_the_order_statistic():
    wary = br.fit(Y, S, prior=br.Prior(fpr=br.Beta(5, 5)), draws=50)
    assert br.decide(wary, "recall", [CAP]).threshold > order_statistic(S[Y == 0]) + 0.01


def test_several_constraints_equal_brute_force():
    posterior, payoff = counted(Y, S, rng=0), br.Payoff.from_eer(0.2)
    tpr, fpr, p = (
        flat(posterior, "tpr"),
        flat(posterior, "fpr"),
        flat(posterior, "prevalence")[:, None],
    )
    share = p * tpr + (1 - p) * fpr
    precise = ((p * tpr >= 0.65 * share) & (share > 0)).mean(axis=0) >= 0.9
    few = (share <= 0.6).mean(axis=0) >= 0.95
    utility = np.array([laplace_utility(Y, S, t, payoff) for t in posterior.thresholds])
    best = np.where(precise & few, utility, -np.inf).argmax()
    limits = [br.AtLeast("precision", 0.65, probability=0.9), br.AtMost("share_flagged", 0.6)]
    decision = br.decide(posterior, payoff, constraints=limits)
    assert decision.threshold == posterior.thresholds[best]
    assert [g.binds for g in decision.guarantees] == [True, False]
    assert decision.guarantees[0].cost == pytest.approx(utility[few].max() - utility[best])
    assert "It binds" in " ".join(str(decision).split())
    assert "It is not met" in br.audit(posterior, 0, payoff, constraints=limits)._repr_html_()


def test_slack_constraint_changes_nothing():
    posterior = br.fit(Y, S, model="smooth", rng=0)
    decision = br.decide(posterior, EVEN, [br.AtMost("fpr", 0.9)])
    assert decision.threshold == br.decide(posterior, EVEN).threshold
    assert not decision.guarantees[0].binds


def test_refusal_gives_the_best_limit_within_reach():
    posterior, floor = br.fit(Y, S, rng=0), br.AtLeast("recall", 0.9)
    with pytest.raises(br.InputError, match="best limit within reach") as error:
        br.decide(posterior, EVEN, [CAP, floor])
    reach = float(str(error.value).split(" is ")[1].split(",")[0])
    assert br.decide(posterior, EVEN, [br.AtMost("fpr", reach + 0.001), floor]).guarantees
    with pytest.raises(br.InputError):
        br.decide(posterior, EVEN, [br.AtMost("fpr", reach - 0.001), floor])
    with pytest.raises(br.InputError, match="For precision"):
        br.decide(posterior, EVEN, [br.AtLeast("precision", 0.999)])


def test_a_cap_needs_59_negatives():
    def decide(negatives):
        return br.decide(br.fit([0] * negatives + [1] * 40, range(negatives + 40)), "recall", [CAP])

    with pytest.warns(br.ReliabilityWarning, match="flag nobody.*at least 59 negatives, 1 more"):
        assert decide(58).threshold == np.inf
    assert decide(59).threshold == 59
    assert "only-trivial-choice" not in codes(decide(59))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: br.AtMost("fdr", 0.1), "rate must be one of.*precision"),
        (lambda: br.AtMost("fpr", 5), "limit on fpr"),
        (lambda: br.AtLeast("tpr", 0.5, probability=1), "probability"),
        (lambda: br.decide(br.fit(Y, S, draws=5), EVEN, ["fpr"]), "AtMost"),
    ],
)
def test_bad_constraints(make, message):
    with pytest.raises(br.InputError, match=message):
        make()


def test_a_threshold_beyond_the_scores_is_not_certain():
    audit = br.audit(br.fit(Y, S, draws=5), S.max() + 1, EVEN, constraints=[br.AtMost("fpr", 1e-4)])
    assert audit.guarantees[0].probability == pytest.approx(1 - (1 - 1e-4) ** (1 - Y).sum())


def test_constraints_from_an_iterator_hold_every_time():
    rivals = br.compare(
        Y, {"a": S, "b": S}, br.Payoff.from_eer(0.2), constraints=iter([CAP]), draws=20
    )
    assert rivals.difference("a", "b") == (0, 0, 0)
    assert "b: Guarantee fpr" in str(rivals)
    posterior = br.fit(Y, S, draws=20)
    cells = br.sensitivity.sweep(posterior, EVEN, eer=[0.1, 0.2], constraints=iter([CAP]))
    assert (cells["best_threshold"] > order_statistic(S[Y == 0])).all()
    with pytest.raises(TypeError, match="constraint"):
        br.audit(posterior, 1, EVEN, constraint=[CAP])


@pytest.mark.parametrize("model", ["beta-binomial", "smooth"])
@pytest.mark.one_stack
def test_the_search_over_thresholds_does_not_break_a_floor(model):
    """Every threshold misses each floor by a hair, so any answer is wrong."""
    floors = [br.AtLeast("precision", 0.301), br.AtLeast("npv", 0.701)]
    floors += [br.AtLeast("lr_positive", 1.005)]
    repeats, broken = 200 if model != "smooth" else 80, np.zeros(3)
    for seed in range(repeats):
        fit = fit_of(br.fit(*binormal(200, shift=0, seed=seed), model=model, draws=50, rng=0))
        broken += [GainCurve(fit, EVEN, constraints=floor).allowed.any() for floor in floors]
    assert broken.max() <= stats.binom.ppf(0.999, repeats, 0.05)


def test_a_few_flagged_cases_promise_nothing_whatever_the_curve_says():
    labels, scores = binormal(1000, prevalence=0.06, shift=1)
    labels[scores.argsort()[-4:]] = 1
    with pytest.raises(br.InputError, match=r"For precision.*within reach is 0\.[1-5]") as error:
        br.decide(posterior := br.fit(labels, scores, model="smooth", rng=0), "recall", FLOOR)
    reach = float(str(error.value).split(" is ")[1].split(",")[0])
    assert br.decide(posterior, "recall", br.AtLeast("precision", reach)).guarantees[0].met


def test_a_cap_on_the_share_flagged_is_the_order_statistic_of_all_scores():
    decision = br.decide(
        br.fit(Y, S, model="smooth", rng=0), "recall", br.AtMost("share_flagged", 0.2)
    )
    assert (decision.predict(S) == (order_statistic(S, limit=0.2) < S)).all()


def test_limits_that_hold_together_share_the_risk():
    posterior, limits = br.fit(Y, S, rng=0), [br.AtMost("fpr", 0.2), br.AtLeast("recall", 0.4)]
    decision = br.decide(posterior, "recall", limits, joint_probability=0.95)
    assert (decision.predict(S) == (order_statistic(S[Y == 0], 0.2, 0.975) < S)).all()
    assert "Together they hold with probability 95%" in " ".join(str(decision).split())
    with pytest.raises(br.InputError, match="joint_probability needs constraints"):
        br.decide(posterior, EVEN, joint_probability=0.95)


def test_own_draws_say_that_only_the_model_stands_behind_a_limit():
    posterior = br.fit(Y, S, draws=100, rng=0)
    assert "model-only" not in codes(br.decide(posterior, EVEN, CAP))
    own = br.Posterior.from_datatree(
        xr.DataTree.from_dict({"posterior": posterior.datatree["posterior"].dataset})
    )
    assert "model-only" in codes(br.decide(own, EVEN, CAP))
    assert "model-only" in codes(br.audit(own, 2, constraints=CAP))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize("limit", [br.AtMost("fpr", 0.2), br.AtLeast("recall", 0.8)], ids=str)
def test_a_threshold_flags_the_same_cases_once_stored(sign, dtype, limit):
    scores = (sign * (S.round(1) / 7 + 0.1)).astype(dtype)
    posterior = br.fit(Y, scores, higher_is_positive=sign > 0, draws=20)
    decision = br.decide(posterior, "recall" if limit.is_cap else "specificity", limit)
    threshold, expected = decision.threshold, decision.predict(scores)
    assert ((sign * scores >= sign * threshold) == expected).all()
    assert ((sign * scores.astype(float) >= sign * float(f"{threshold:.15g}")) == expected).all()
    assert ((sign * scores.astype("f4") >= sign * np.float32(threshold)) == expected).all()


def test_neighbouring_float16_scores_are_told_apart():
    labels = np.arange(40) >= 20
    scores = np.where(labels, np.nextafter(np.float16(0.5), np.float16(1)), np.float16(0.5))
    assert ((scores >= br.decide(br.fit(labels, scores), EVEN).threshold) == labels).all()


def test_one_extreme_positive_is_not_blamed_on_ties():
    labels, scores = np.arange(113) < 41, np.r_[0, 30:70, 0, 1:72]
    decision = br.decide(br.fit(labels, scores), "specificity", br.AtLeast("sensitivity", 0.9))
    needed = next(n for n in range(41, 99) if stats.binom.cdf(1, n, 0.1) <= 0.05)
    assert (
        f"1 of 41 positives against sensitivity >= 0.9. Showing it then takes at least {needed} "
        in str(decision.warnings)
    )


def test_a_limit_on_a_rate_aim_has_no_cost_but_a_price_for_loosening():
    posterior = counted(Y, S, rng=0)
    tight, loose = (br.decide(posterior, "recall", br.AtMost("fpr", cap)) for cap in (0.1, 0.15))
    assert np.isnan(tight.guarantees[0].cost)
    gain = loose.utility.value - tight.utility.value
    assert f"Loosening it to 0.15 would add {gain:.3g}" in " ".join(str(tight).split())


@pytest.mark.one_stack
def test_a_thin_stratum_with_no_positive_in_it_does_not_break_a_floor():
    labels, scores = binormal(100_000, prevalence=0.02, shift=3.5)
    rng, floor, broken, warned = np.random.default_rng(0), br.AtLeast("recall", 0.95), 0, 0
    strata = [np.flatnonzero(side) for side in (scores >= 2.5, scores < 2.5)]
    for _ in range(40):
        rows = np.r_[rng.choice(strata[0], 300), rng.choice(strata[1], 100)]
        weights = np.repeat([len(strata[0]) / 300, len(strata[1]) / 100], [300, 100])
        posterior = br.fit(labels[rows], scores[rows], design_weight=weights, draws=50, rng=rng)
        decision = br.decide(posterior, "specificity", floor)
        broken += decision.predict(scores[labels == 1]).mean() < 0.95
        warned += "thin-sampling" in codes(decision)
    assert broken <= stats.binom.ppf(0.999, 40, 0.05) < warned


def test_weights_that_follow_the_class_cost_a_floor_nothing():
    floor = br.AtLeast("recall", 0.8)
    plain, weighted = (
        br.decide(br.fit(Y, S, design_weight=weights, rng=0), "specificity", floor)
        for weights in (None, 30 - 29 * Y)
    )
    assert abs(plain.predict(S[Y == 1]).sum() - weighted.predict(S[Y == 1]).sum()) <= 2
    assert not codes(weighted)


def test_a_guarantee_shows_the_posteriors_figure_and_which_decided():
    table = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [28, 2, 20, 80], axis=1)
    posterior = br.fit(*table, rng=0)
    limit, payoff = br.AtLeast("recall", 0.8), br.Payoff.from_eer(0.5)
    decision = br.decide(posterior, payoff, limit)
    audit = br.audit(posterior, decision.threshold, constraints=limit)
    for result in (decision, pickle.loads(pickle.dumps(decision)), audit):
        (guarantee,) = result.guarantees
        assert guarantee.probability == pytest.approx(stats.binom(30, 0.8).cdf(27))
        assert guarantee.posterior_probability == pytest.approx(stats.beta(29, 3).sf(0.8))
        assert result.to_dict()["guarantees"][0]["decided_by"] == "counts"
        assert "posterior gives 96.2%; the counts' stricter test" in " ".join(str(result).split())
    gloomy = br.fit(*table, prior=br.Prior(tpr=br.Beta(5, 5)), rng=0)
    (guarantee,) = br.audit(gloomy, decision.threshold, constraints=limit).guarantees
    assert guarantee.decided_by == "posterior"
    assert guarantee.probability == pytest.approx(stats.beta(33, 7).sf(0.8))
