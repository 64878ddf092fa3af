"""A prior from an earlier study, and one at a threshold, against pooling and closed forms."""

import pickle

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import bayesroc as br
from bayesroc.data.earlier import on_shared_bins
from bayesroc.limits import bounds
from bayesroc.models.conflict import prior_conflict
from bayesroc.models.registry import fit_as_saved
from bayesroc.models.settings import Settings
from bayesroc.posterior import fit_of
from tests.helpers import codes

pytestmark = pytest.mark.filterwarnings("ignore::bayesroc.ReliabilityWarning")

MODELS = ["auto", "beta-binomial", "smooth"]
PAYOFF = br.Payoff.from_eer(0.5)
FEW = {"draws": 100, "rng": 0}


def sample(size, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    labels = rng.random(size) < 0.3
    return labels, rng.normal(size=size) + 1.4 * labels + shift


def study(cases, weight=1.0, **options):
    return br.Prior.from_study(br.Counts.from_cases(*cases, **options), weight=weight)


NEW, OLD = sample(80, 1), sample(240, 2)
BOTH = np.r_[NEW[0], OLD[0]], np.r_[NEW[1], OLD[1]]
STUDY = study(OLD, 0.5)
AT = 0.9
ANCHOR = br.Prior(tpr=br.Beta(70, 41), fpr=br.Beta(40, 185), at=AT)


def assert_same_posterior(one, other):
    np.testing.assert_array_equal(one.thresholds, other.thresholds)
    fits = fit_of(one), fit_of(other)
    for part in (fits, [fit.chooser for fit in fits]):
        for rate in ("tpr", "fpr"):
            np.testing.assert_array_equal(*(getattr(fit.curves, rate).flagged for fit in part))
        np.testing.assert_array_equal(*(fit.curves.prevalence for fit in part))
    first, second = br.decide(one, PAYOFF), br.decide(other, PAYOFF)
    assert first.threshold == second.threshold
    assert first.threshold_interval == second.threshold_interval
    pd.testing.assert_frame_equal(first.rates, second.rates)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "options", [{}, {"thresholds": np.linspace(-1, 2.5, 15)}, {"higher_is_positive": False}]
)
def test_weight_one_is_pooling(model, options):
    sign = 1 if options.get("higher_is_positive", True) else -1
    new, old, both = ((labels, sign * scores) for labels, scores in (NEW, OLD, BOTH))
    informed = br.fit(*new, prior=study(old, **options), model=model, **options, **FEW)
    assert_same_posterior(informed, br.fit(*both, model=model, **options, **FEW))
    assert sum(informed.counts.seen) == len(NEW[0])


@pytest.mark.parametrize("model", MODELS)
def test_weight_zero_is_leaving_it_out(model):
    without = br.fit(*NEW, model=model, **FEW)
    informed = br.fit(*NEW, prior=study(OLD, 0), model=model, **FEW)
    assert_same_posterior(informed, without)
    assert str(br.decide(informed, PAYOFF)) == str(br.decide(without, PAYOFF))


@pytest.mark.parametrize("model", MODELS)
def test_two_copies_at_half_weight_are_one(model):
    twice = study((np.tile(OLD[0], 2), np.tile(OLD[1], 2)), 0.5)
    halved = br.fit(*NEW, prior=twice, model=model, **FEW)
    assert_same_posterior(halved, br.fit(*BOTH, model=model, **FEW))


@pytest.mark.parametrize(("n_new", "n_old"), [(80, 240), (80, 6000), (6000, 240), (5000, 6000)])
def test_rates_are_those_of_the_weighted_cases_whatever_the_bins(n_new, n_old):
    new, old = sample(n_new, 3), sample(n_old, 4)
    posterior = br.fit(*new, prior=study(old, 0.3), model="beta-binomial", draws=10, rng=0)
    thresholds = posterior.thresholds[1:-1]
    assert len(thresholds) > 200

    def flagged(cases):
        return (cases[1][cases[0], None] >= thresholds).sum(axis=0)

    expected = (flagged(new) + 0.3 * flagged(old) + 1) / (new[0].sum() + 0.3 * old[0].sum() + 2)
    np.testing.assert_allclose(fit_of(posterior).curves.means.tpr[1:-1], expected)
    np.testing.assert_array_equal(posterior.counts.tp[1:-1], flagged(new))


def test_a_posterior_brings_its_own_study_along():
    third = sample(50, 5)
    chained = br.Prior.from_study(br.fit(*NEW, prior=study(OLD), **FEW))
    at_once = br.fit(*third, prior=study(BOTH), **FEW)
    assert_same_posterior(br.fit(*third, prior=chained, **FEW), at_once)
    with pytest.raises(br.InputError, match="would be lost"):
        br.Prior.from_study(br.fit(*NEW, prior=ANCHOR, **FEW))


def test_each_case_keeps_its_own_label_and_bin():
    counts = br.fit(*NEW, prior=STUDY, **FEW).counts
    labels, bins = np.divmod(counts.cells[0], len(counts.positives))
    np.testing.assert_array_equal(labels, NEW[0][counts.cells[1]])
    np.testing.assert_array_equal(counts.lowest[bins], NEW[1][counts.cells[1]])


@pytest.mark.parametrize(
    "limit",
    [
        br.AtLeast("tpr", 0.7),
        br.AtMost("fpr", 0.2),
        br.AtLeast("precision", 0.5),
        br.AtLeast("npv", 0.85),
        br.AtLeast("lr_positive", 2),
    ],
)
def test_no_prior_makes_a_guarantee_surer(limit):
    labels, scores = sample(600, 6)
    glowing = study((labels, scores + 2 * labels - 1))
    anchored = br.Prior(tpr=br.Beta(990, 10), fpr=br.Beta(10, 990), at=AT)
    plain = fit_of(br.fit(*NEW, **FEW))
    without = bounds.chances(plain, limit)
    for prior in (glowing, anchored):
        fit = fit_of(br.fit(*NEW, prior=prior, **FEW))
        places = list(map(plain.scale.locate, fit.scale.thresholds))
        inside = np.array([not place.beyond for place in places])
        # The bootstrap behind a likelihood ratio has 4,000 draws, and other bins give others.
        error = 0.03 if limit.rate == "lr_positive" else 1e-9
        same_cases = without[[place.position for place in places]]
        assert (bounds.chances(fit, limit) <= same_cases + error)[inside].all()


@pytest.mark.parametrize("prior", [STUDY, ANCHOR])
def test_the_printout_and_the_policy_name_the_prior(prior):
    decision = br.decide(br.fit(*NEW, prior=prior, **FEW), PAYOFF, [br.AtLeast("tpr", 0.5)])
    printed = " ".join(str(decision).split())
    assert f"The prior is {prior}. Guarantees rest on the new counts alone" in printed
    assert decision.policy.about["settings"]["prior"] == str(prior)


@pytest.mark.slow
@pytest.mark.parametrize("prior", [STUDY, ANCHOR])
def test_the_prior_is_saved_with_the_fit(prior, tmp_path):
    posterior = br.fit(*NEW, prior=prior, **FEW)
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert fit_of(loaded).settings.prior == prior == pickle.loads(pickle.dumps(prior))
    assert_same_posterior(loaded, posterior)
    assert str(br.decide(loaded, PAYOFF)) == str(br.decide(posterior, PAYOFF))


def test_the_estimator_keeps_a_study_through_a_pickle():
    model = LogisticRegression().fit(OLD[1][:, None], OLD[0])
    prior = study((OLD[0], model.predict_proba(OLD[1][:, None])[:, 1]), 0.5)
    estimator = br.BayesianThresholdClassifier(
        model, payoff=PAYOFF, prior=prior, cv="prefit", refit=False, random_state=0
    ).fit(NEW[1][:, None], NEW[0])
    assert_same_posterior(pickle.loads(pickle.dumps(estimator)).posterior_, estimator.posterior_)


@pytest.mark.parametrize("model", ["auto", "beta-binomial"])
@pytest.mark.parametrize("tpr", [br.Beta(70, 41), br.Beta(12, 0.5)])
def test_an_anchor_is_conjugate_at_its_threshold(model, tpr):
    prior = br.Prior(tpr, br.Beta(40, 185), br.Beta(30, 60), at=AT)
    posterior = br.fit(*NEW, prior=prior, model=model, rng=0)
    fit, (labels, scores) = fit_of(posterior), NEW
    assert fit.name == model
    drawn, table = fit.curves.at(fit.scale.locate(AT)), br.rates(posterior, AT)
    hits = {"tpr": scores[labels] >= AT, "fpr": scores[~labels] >= AT, "prevalence": labels}
    for (name, hit), beta in zip(hits.items(), prior.betas, strict=True):
        exact = stats.beta(beta.a + hit.sum(), beta.b + (~hit).sum())
        assert stats.kstest(getattr(drawn, name), exact.cdf).pvalue > 1e-4
        if name != "prevalence":
            assert table.loc[name, "mean"] == pytest.approx(exact.mean())


def test_an_anchor_shares_each_side_out_by_its_own_cases():
    fit = fit_of(br.fit(*NEW, prior=ANCHOR, model="beta-binomial", rng=0))
    positives, thresholds = NEW[1][NEW[0]], fit.scale.thresholds[1:-1]
    flagged, over = (positives[:, None] >= thresholds).sum(axis=0), (positives >= AT).sum()
    missed, under = len(positives) - flagged, len(positives) - over
    total = 111 + len(positives)
    stricter = (flagged + 1) * (1 + 69 / (over + 2)) / total
    looser = 1 - (missed + 1) * (1 + 40 / (under + 2)) / total
    side = np.arange(len(thresholds)) + 1 - fit.scale.locate(AT).position
    expected = np.select([side > 0, side < 0], [stricter, looser], (70 + over) / total)
    np.testing.assert_allclose(fit.curves.means.tpr[1:-1], expected)
    draws = fit.curves.tpr.flagged[:, 1:-1]
    assert (abs(draws.mean(axis=0) - expected) < 4.5 * draws.std(axis=0) / len(draws) ** 0.5).all()
    assert (np.diff(fit.curves.tpr.flagged) <= 1e-12).all()


@pytest.mark.parametrize("model", MODELS)
def test_a_flat_anchor_changes_nothing_and_a_glowing_one_draws_the_choice(model):
    plain, flat = (br.fit(*NEW, prior=p, model=model, **FEW) for p in ("laplace", br.Prior(at=AT)))
    np.testing.assert_allclose(*(fit_of(each).chooser.curves.tpr.flagged for each in (plain, flat)))
    assert br.decide(flat, PAYOFF).threshold == br.decide(plain, PAYOFF).threshold
    glowing = br.Prior(br.Beta(950, 50), br.Beta(30, 970), at=1.5)
    posterior = br.fit(*NEW, prior=glowing, model=model, **FEW)
    scale = fit_of(posterior).scale
    chosen = scale.locate(br.decide(posterior, PAYOFF).threshold).position
    assert abs(chosen - scale.locate(1.5).position) <= (2 if model == "beta-binomial" else 0)


def test_the_draws_from_the_prior_are_its_betas():
    flagged = (OLD[1][OLD[0]] >= AT).sum()
    by_study = stats.beta(1 + flagged / 2, 1 + (OLD[0].sum() - flagged) / 2)
    for prior, exact in ((ANCHOR, stats.beta(70, 41)), (STUDY, by_study)):
        fit = fit_of(br.fit(*NEW, prior=prior, model="beta-binomial", rng=0))
        drawn = fit.prior_curves().at(fit.scale.locate(AT)).tpr
        assert stats.kstest(drawn, exact.cdf).pvalue > 1e-4


def test_before_the_new_labels_the_curve_is_the_studys_posterior():
    grid = {"thresholds": np.linspace(-1, 2.5, 15), "model": "smooth", "rng": 0}
    earlier = fit_of(br.fit(*OLD, **grid)).curves.risks()
    prior = fit_of(br.fit(*NEW, prior=study(OLD), **grid)).prior_curves().risks()
    # The two families of curves are centred on other samples, which moves them a little.
    assert (np.abs(prior.mean(axis=0) - earlier.mean(axis=0)) < earlier.std(axis=0) / 3).all()
    np.testing.assert_allclose(prior.std(axis=0), earlier.std(axis=0), rtol=0.2)


def test_an_anchor_holds_the_curves_prior_near_its_betas():
    fit = fit_of(br.fit(*NEW, prior=ANCHOR, model="smooth", rng=0))
    drawn, exact = fit.prior_curves().at(fit.scale.locate(AT)).tpr, stats.beta(70, 41)
    assert abs(drawn.mean() - exact.mean()) < 2 / 111  # the vague curves count as two cases
    assert drawn.std() == pytest.approx(exact.std(), rel=0.1)


def scaled_anchor(power):
    tpr, fpr = (br.Beta(beta.a * power, beta.b * power) for beta in ANCHOR.betas[:2])
    return br.Prior(tpr=tpr, fpr=fpr, at=AT)


@pytest.mark.parametrize("scaled", [scaled_anchor, lambda power: study(OLD, power / 2)])
def test_the_log_prior_predicts_a_refit_under_a_stronger_prior(scaled):
    """The slope of a posterior mean in the prior's power is its covariance with the log prior."""
    labels, scores = NEW[0], NEW[1] - 0.8 * NEW[0]  # so that the prior pulls
    grid = [-0.5, 0, 0.45, AT, 1.5]
    weaker, fit, stronger = (
        fit_of(br.fit(labels, scores, prior=scaled(power), thresholds=grid, rng=0))
        for power in (0.9, 1, 1.1)
    )
    place = fit.scale.locate(AT)
    draws = fit.curves.at(place).tpr
    log_prior = sum(fit.log_prior(place.position).values())
    products = (draws - draws.mean()) * (log_prior - log_prior.mean())
    slope = (stronger.curves.means.tpr - weaker.curves.means.tpr)[place.position] / 0.2
    assert abs(products.mean() - slope) < 4 * stats.sem(products) < slope / 2


def test_a_side_with_no_case_of_a_class_stays_in_doubt():
    labels, scores = NEW[0], NEW[1] + 3 * NEW[0]
    assert scores[labels].min() > AT
    tpr = br.rates(br.fit(labels, scores, prior=ANCHOR, rng=0), -1).loc["tpr"]
    assert tpr["low"] < 0.75
    assert tpr["high"] > 0.98


def test_the_smooth_models_means_are_those_of_its_draws_under_an_anchor():
    curves = fit_of(br.fit(*NEW, prior=ANCHOR, model="smooth", rng=0)).curves
    for rate in ("tpr", "fpr"):
        draws = getattr(curves, rate).flagged
        # The means are ratios of means, which is right to a fraction of a posterior SD.
        error = abs(draws.mean(axis=0) - getattr(curves.means, rate))
        assert (error <= 0.2 * draws.std(axis=0) + 1e-12).all()


def test_an_anchor_may_name_a_level_or_lie_among_many_scores():
    grades = pd.Categorical.from_codes(np.digitize(NEW[1], [0, 0.5, 1]), list("abcd"), ordered=True)
    tpr = br.rates(br.fit(NEW[0], grades, prior=br.Prior(br.Beta(70, 41), at="c"), **FEW), "c")
    caught = (NEW[1][NEW[0]] >= 0.5).sum()
    assert tpr.loc["tpr", "mean"] == pytest.approx((70 + caught) / (111 + NEW[0].sum()))
    with pytest.raises(br.InputError, match="the level's name"):
        br.Prior(at=br.decide(br.fit(NEW[0], grades, **FEW), PAYOFF).threshold)
    labels, scores = sample(5000, 7)
    prior = br.Prior(br.Beta(700, 300), at=0.8765)
    tpr = br.rates(br.fit(labels, scores, prior=prior, model="beta-binomial", **FEW), 0.8765)
    caught = (scores[labels] >= 0.8765).sum()
    assert tpr.loc["tpr", "mean"] == pytest.approx((700 + caught) / (1000 + labels.sum()))


def test_a_strong_prior_needs_a_threshold_unless_there_is_one_or_it_was_saved(tmp_path):
    strong = br.Prior(tpr=br.Beta(70, 41))
    with pytest.raises(br.InputError, match="at=threshold"):
        br.fit(*NEW, prior=strong)
    with pytest.raises(br.InputError, match="at=threshold"):
        br.sensitivity.sweep(br.fit(*NEW, **FEW), PAYOFF, prior=[strong])
    br.fit(*NEW, prior=strong, thresholds=[AT], **FEW)
    br.fit(*NEW, prior=br.Beta(2, 3), **FEW)
    settings = Settings("auto", strong, None, None, 100, 4, 0)
    br.Posterior(fit_as_saved(br.Counts.from_cases(*NEW), settings)).save(tmp_path / "old.nc")
    br.sensitivity.sweep(br.load(tmp_path / "old.nc"), PAYOFF, eer=[0.5, 1], prevalence=[None, 0.1])


def test_other_libraries_betas_are_accepted():
    preliz_like = type("Beta", (), {"__module__": "preliz.distributions.beta"})()
    preliz_like.alpha, preliz_like.beta = np.array(7.0), np.array(4.0)
    newer = stats.make_distribution(stats.beta)(a=7, b=4) if hasattr(stats, "Normal") else None
    for beta in filter(None, (stats.beta(7, 4), stats.beta(7, b=4), newer, preliz_like)):
        assert br.Prior(tpr=beta) == br.Prior(tpr=br.Beta(7, 4))
        settings = fit_of(br.fit(*NEW, prior=beta, prevalence=beta, **FEW)).settings
        assert settings.prevalence == settings.prior.fpr == br.Beta(7, 4)
    for other in (stats.beta(7, 4, scale=2), stats.gamma(7, 4), stats.beta([7, 8], 4)):
        with pytest.raises(br.InputError):
            br.Prior(tpr=other)


HALVES = np.arange(len(NEW[0])) % 2
REFUSED = {
    "groups": lambda prior: br.fit(*NEW, prior=prior, groups=HALVES),
    "clusters": lambda prior: br.fit(*NEW, prior=prior, clusters=np.arange(80) // 2),
    "design_weight": lambda prior: br.fit(*NEW, prior=prior, design_weight=HALVES + 1.5),
    "unlabelled": lambda prior: br.fit(*NEW, prior=prior, unlabelled=OLD[1]),
    "amount": lambda prior: br.fit(*NEW, prior=prior, amount=HALVES + 1),
    "time": lambda prior: br.fit_survival(np.where(NEW[0], 1, 3), NEW[0], NEW[1], 2, prior=prior),
    "sampler": lambda prior: br.fit(*NEW, prior=prior, sampler="nuts"),
    "build_model": lambda prior: br.build_model(br.Counts.from_cases(*NEW), prior=prior),
    "compare": lambda prior: br.compare(NEW[0], {"a": NEW[1], "b": -NEW[1]}, PAYOFF, prior=prior),
    "adapt": lambda prior: br.adapt(br.fit(*NEW, prior=prior, **FEW), OLD[1]),
    "several classes": lambda prior: br.fit_confusion([[8, 2], [1, 9]], prior=prior),
}


@pytest.mark.parametrize("prior", [STUDY, ANCHOR])
@pytest.mark.parametrize("option", REFUSED)
def test_what_has_no_sound_meaning_is_refused(option, prior):
    with pytest.raises(br.InputError, match=f"a prior .* and {option} can't be combined"):
        REFUSED[option](prior)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: study(OLD, 1.5), "from 0 to 1"),
        (lambda: br.Prior.from_study(OLD), "a Posterior or Counts"),
        (lambda: study(NEW, groups=HALVES), "and groups"),
        (lambda: study(NEW, clusters=np.arange(80) // 2), "and clusters"),
        (lambda: br.fit(*NEW, prior=study(OLD, higher_is_positive=False)), "the other way"),
        (lambda: br.fit(*NEW, prior=study(OLD, thresholds=[AT])), "line up"),
        (lambda: br.fit(*NEW, prior=study(OLD, thresholds=[AT]), thresholds=[0]), "inside one"),
        (lambda: br.fit(*NEW, prior=study(NEW, 0.5)), "count twice"),
        (lambda: br.fit(*NEW, prior=ANCHOR, thresholds=[0, 2]), "among the thresholds"),
        (lambda: br.fit(*NEW, prior=br.Prior(br.Beta(7, 4), at=128)), "beyond the scores"),
    ],
)
def test_a_prior_that_does_not_suit_the_cases_is_refused(attempt, message):
    with pytest.raises(br.InputError, match=message):
        attempt()


def conflict_of(posterior):
    return prior_conflict(*fit_of(posterior).inputs())


def test_the_p_value_of_conflict_is_the_beta_binomials():
    counts = br.Counts.from_confusion(tp=9, fn=21, fp=5, tn=65)
    posterior = br.fit_counts(counts, prior=br.Prior(tpr=br.Beta(70, 41)), **FEW)
    chances = stats.betabinom(30, 70, 41).pmf(np.arange(31))
    assert conflict_of(posterior).p_value == pytest.approx(chances[chances <= chances[9]].sum())
    (warning,) = posterior.warnings
    assert warning.code == "prior-conflict"
    assert "a TPR of 0.3 (9 of 30), where the prior expects 0.63" in str(warning)


def test_a_strong_prior_that_agrees_is_no_conflict_by_power_scaling():
    scaled = br.sensitivity.power_scale(br.fit(*NEW, prior=STUDY, **FEW), PAYOFF)
    assert scaled["diagnosis"].sel(quantity="tpr") == "both matter"


@pytest.mark.slow
@pytest.mark.parametrize("prior", [STUDY, ANCHOR], ids=["study", "anchor"])
def test_arviz_scales_an_informative_prior_as_the_exact_refits_do(prior):
    posterior = br.fit(*NEW, prior=prior, thresholds=[AT], model="beta-binomial", rng=0)
    exact = br.sensitivity.power_scale(posterior, PAYOFF)["sensitivity"].to_pandas()
    rates = ["tpr", "fpr", "prevalence"]
    default = br.decide(br.fit(*NEW, prior=prior, thresholds=[-2, -1, AT, 3], rng=0), PAYOFF)
    assert default.threshold == AT
    found = arviz_stats.psense_summary(default.datatree, var_names=rates)
    # Three times the Monte Carlo error that the manual gives.
    np.testing.assert_allclose(found.loc[rates, exact.index], exact[rates].T, atol=0.06)
    assert "prior_predictive" in default.datatree.children


def test_a_flat_prior_never_conflicts():
    separated = np.arange(400) >= 398, np.arange(400)
    for prior in ("laplace", "jeffreys", br.Prior(at=200), study(OLD, 0)):
        assert conflict_of(br.fit(*separated, prior=prior, model="beta-binomial", **FEW)) is None
    scaled = br.sensitivity.power_scale(br.fit(*sample(25, 8), **FEW), PAYOFF)
    assert "both matter" in scaled["diagnosis"]
    assert "prior and data conflict" not in scaled["diagnosis"]


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, 3])
def test_diagnose_reports_the_weight_and_checks_for_conflict(shift):
    # Copies of the new cases can't conflict with them by chance.
    prior = study((np.tile(NEW[0], 4), np.tile(NEW[1], 4) + shift))
    checks = br.diagnose(br.fit(*NEW, prior=prior, rng=0), PAYOFF).checks
    assert checks.loc["prior_weight", "status"] == "pass"
    assert checks.loc["prior_weight", "value"] > 0.8
    assert checks.loc["prior_conflict", "status"] == ("fail" if shift else "pass")


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("prior", [STUDY, br.Prior(br.Beta(30, 70), br.Beta(6, 194), at=1.9)])
def test_the_rest_of_the_toolkit_takes_the_fit(model, prior, tmp_path):
    posterior = br.fit(*NEW, prior=prior, model=model, **FEW)
    auc = br.auc(posterior)
    assert auc.low < auc.value < auc.high
    br.audit(posterior, 0.5, PAYOFF, constraints=[br.AtLeast("precision", 0.3)])
    assert br.sensitivity.value_of_data(posterior, PAYOFF, [100]) is not None
    assert br.Posterior.from_datatree(posterior.datatree).counts.seen == posterior.counts.seen
    br.report(posterior, PAYOFF, tmp_path / "report.html")
    assert str(prior) in (tmp_path / "report.html").read_text("utf-8")


def test_a_study_that_had_an_outside_prevalence_needs_one_again(tmp_path):
    prior = br.Prior.from_study(br.fit(*OLD, prevalence=0.05, **FEW), weight=0.5)
    with pytest.raises(br.InputError, match="prevalence must be given, as it was"):
        br.fit(*NEW, prior=prior, **FEW)
    br.fit(*NEW, prior=prior, prevalence=0.05, **FEW).save(tmp_path / "fit.nc")
    assert fit_of(br.load(tmp_path / "fit.nc")).settings.prior == prior


def test_a_small_class_bears_less_of_a_prior_with_no_threshold():
    prior = br.Prior(tpr=br.Beta(14, 6))
    assert br.fit(*OLD, prior=prior, **FEW).counts.n_positives > 40
    with pytest.raises(br.InputError, match="worth over 10 cases must say which threshold"):
        br.fit(*sample(40, 1), prior=prior, **FEW)


@pytest.mark.parametrize("decimals", [2, 8])
def test_samples_that_share_their_cases_are_refused(decimals):
    new, old, both = ((labels, scores.round(decimals)) for labels, scores in (NEW, OLD, BOTH))
    chained = br.Prior.from_study(br.fit(*new, prior=study(old, 0.5), **FEW))
    pairs = [(both, study(old))]
    if decimals > 2:  # or else most of the shared scores are ties
        pairs += [(new, study(both)), (new, chained)]
    for cases, prior in pairs:
        with pytest.raises(br.InputError, match="count twice"):
            br.fit(*cases, prior=prior, **FEW)


def test_ties_between_independent_samples_are_not_taken_for_shared_cases():
    for seed in range(0, 60, 2):
        new, old = (sample(200, seed + step) for step in (0, 1))
        counts = br.Counts.from_cases(new[0], new[1].round(2))
        shared = on_shared_bins(counts, study((old[0], old[1].round(2))))
        assert shared.n_positives == counts.n_positives


@pytest.mark.parametrize("sign", [1, -1])
def test_an_anchor_is_itself_the_threshold_of_its_gap(sign):
    labels, scores = [0, 0, 1, 0, 1, 0, 1, 1], sign * np.array([1, 2, 5, 9, 14, 15, 16, 17])
    prior = br.Prior(tpr=br.Beta(850, 150), fpr=br.Beta(100, 900), at=sign * 10)
    posterior = br.fit(labels, scores, prior=prior, higher_is_positive=sign > 0, **FEW)
    assert br.decide(posterior, br.Payoff.from_eer(1)).threshold == sign * 10


def test_the_studys_cases_count_against_a_warning_of_few():
    few = sample(25, 3)
    assert "few-cases" in codes(br.decide(br.fit(*few, **FEW), PAYOFF))
    assert "few-cases" not in codes(br.decide(br.fit(*few, prior=STUDY, **FEW), PAYOFF))


@pytest.mark.slow
def test_the_verdict_says_if_the_choice_rests_on_the_study(tmp_path):
    shifted = study(sample(2000, 2, shift=1.0))
    br.report(br.fit(*NEW, prior=shifted, **FEW), PAYOFF, tmp_path / "report.html")
    verdict = (tmp_path / "report.html").read_text("utf-8").partition(">The data</h2>")[0]
    assert "It also rests on the prior: an earlier study of" in verdict
    assert "So the choice rests on that study" in verdict


def test_a_printout_names_any_prior_that_has_no_name():
    counts = br.Counts.from_confusion(tp=40, fn=9, fp=20, tn=150)

    def printed(prior):
        decision = br.decide(br.fit_counts(counts, prior=prior, draws=100), "youden")
        return " ".join(str(decision).split())

    assert "The prior is Beta(2, 3)." in printed(br.Beta(2, 3))
    assert "The prior is" not in printed("jeffreys")
