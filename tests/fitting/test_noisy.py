"""Labels that are sometimes wrong, with some cases checked or with a stated accuracy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesroc as br
from bayesroc.data.sampling.checking import unchecked_per_check
from bayesroc.data.sampling.logistic import Logistic
from bayesroc.data.sampling.residuals import as_classes
from tests.helpers import EVEN, codes, flat

FEW = {"draws": 100, "rng": 0}
COUNTED = {"model": "beta-binomial", "rng": 0}


def judged(n, lean=1.0, strength=3.0, seed=0):
    """True labels, scores in a few dozen steps, and a judge's grade, which is positive over 0."""
    rng = np.random.default_rng(seed)
    labels = rng.random(n) < 0.3
    scores = rng.normal(1.5 * labels).round(1)
    return labels, scores, strength * (labels - 0.5) + lean * (scores - 0.5) + rng.normal(size=n)


def checked(labels, chance, seed=1):
    return np.where(np.random.default_rng(seed).random(len(labels)) < chance, labels, np.nan)


def width(posterior, rate="tpr", threshold=1.0):
    row = br.rates(posterior, threshold).loc[rate]
    return row["high"] - row["low"]


Y, S, GRADE = judged(3000)
JUDGE, TRUTH = GRADE > 0, checked(Y, 0.1)
IS_CHECKED = ~np.isnan(TRUTH)
ACCURACY = {"sensitivity": JUDGE[Y].mean(), "specificity": 1 - JUDGE[~Y].mean()}


@pytest.fixture(scope="module")
def posterior():
    return br.fit_noisy(JUDGE, S, TRUTH, rng=0)


@pytest.fixture(scope="module")
def stated():
    return br.fit_noisy(JUDGE, S, **ACCURACY, **FEW)


@pytest.mark.parametrize("options", [{}, {"clusters": np.arange(3000) // 3, "amount": np.exp(S)}])
def test_with_every_case_checked_it_is_fit(options):
    noisy, plain = br.fit_noisy(JUDGE, S, Y, **options, **FEW), br.fit(Y, S, **options, **FEW)
    assert np.array_equal(flat(noisy, "tpr"), flat(plain, "tpr"))
    assert br.decide(noisy, EVEN).to_dict() == br.decide(plain, EVEN).to_dict()


def test_large_cells_give_the_two_phase_estimate_and_its_variance():
    # By score and noisy label: the checked positives, the checked negatives, and the rest.
    cells = np.array([[[20, 380, 7600], [240, 160, 400]], [[120, 280, 1600], [1800, 200, 1000]]])
    score, judge, state = np.indices(cells.shape).reshape(3, -1)
    truth = np.array([1, 0, np.nan])[state]
    fitted = br.fit_noisy(judge, score, truth, sample_weight=cells.ravel(), rng=0)
    sizes, checks = cells[1].sum(axis=1), cells[1, :, :2].sum(axis=1)
    risks, shares = cells[1, :, 0] / checks, sizes / sizes.sum()
    precision = shares @ risks
    variance = shares**2 @ (risks * (1 - risks) / checks)
    variance += shares @ (risks - precision) ** 2 / sizes.sum()
    row = br.rates(fitted, 1).loc["precision"]
    assert row["mean"] == pytest.approx(precision, abs=0.1 * variance**0.5)
    assert row["high"] - row["low"] == pytest.approx(2 * 1.96 * variance**0.5, rel=0.06)


@pytest.mark.one_stack
@pytest.mark.parametrize("design", ["mostly flagged", "clusters"])
def test_intervals_cover(design):
    true_precision = 0.3 * stats.norm.sf(-0.55)
    true_precision /= true_precision + 0.7 * stats.norm.sf(0.95)
    covered = []
    for seed in range(80):
        labels, scores, grade = judged(1000, seed=seed)
        truth = checked(labels, np.where(grade > 0, 0.3, 0.08), seed + 1000)
        copies = 4 if design == "clusters" else 1
        columns = (column.repeat(copies) for column in (grade > 0, scores, truth))
        clusters = np.arange(1000).repeat(copies) if copies > 1 else None
        fitted = br.fit_noisy(*columns, clusters=clusters, draws=75, **COUNTED)
        row = br.rates(fitted, 1).loc["precision"]
        covered.append(row["low"] <= true_precision <= row["high"])
    assert sum(covered) >= stats.binom.ppf(0.001, 80, 0.95)


def test_a_judge_that_follows_the_score_is_corrected(posterior):
    truth = Y[S >= 1].mean()
    trusting, corrected = (
        br.rates(fitted, 1).loc["precision"] for fitted in (br.fit(JUDGE, S, **FEW), posterior)
    )
    assert corrected["low"] < truth < corrected["high"] < trusting["low"]
    judge = posterior.judge
    assert judge.follows_score
    for name, value in ACCURACY.items():
        assert getattr(judge, name).low < value < getattr(judge, name).high
    assert judge.verdict in " ".join(str(br.decide(posterior, EVEN)).split())


def test_a_judge_counts_by_its_evidence():
    alone = br.fit(Y[IS_CHECKED], S[IS_CHECKED], **COUNTED)
    good, useless = (
        br.fit_noisy(judged(3000, 0, strength)[2] > 0, S, TRUTH, rng=0) for strength in (4, 0)
    )
    assert width(good) < 0.7 * width(alone)
    assert good.judge.worth > 2 * good.judge.checked
    assert useless.judge.worth == pytest.approx(useless.judge.checked, rel=0.05)
    # What the curve sees of a useless judge is the checked labels.
    assert useless.counts.for_curve.tp == pytest.approx(useless.counts.labelled.tp, abs=2)
    assert not good.judge.follows_score


def test_a_flawless_record_does_not_make_a_judge_certain():
    perfect = br.fit_noisy(Y, S, checked(Y, 0.03), **COUNTED)
    assert width(perfect) > 1.5 * width(br.fit(Y, S, **COUNTED))
    assert perfect.judge.sensitivity.low < 0.97


def test_a_grade_says_more_than_its_sign_however_it_is_held(posterior):
    assert br.fit_noisy(GRADE, S, TRUTH, **COUNTED).judge.worth > posterior.judge.worth
    steps = np.digitize(GRADE, [-1, 0, 1])
    named = pd.Categorical.from_codes(steps, ["no", "unlikely", "likely", "yes"], ordered=True)
    by_number, by_name = (br.fit_noisy(grade, S, TRUTH, **COUNTED) for grade in (steps, named))
    assert np.array_equal(by_number.counts.positives, by_name.counts.positives)
    assert by_name.judge.grade == named.categories[int(by_number.judge.grade)]


def test_spellings_directions_and_missing_rows_change_nothing(posterior):
    def words(labels):
        return pd.Series(labels).map({0: "fine", 1: "toxic"})

    missing = pd.array([*np.where(IS_CHECKED, Y, None), True], "boolean")
    for fitted in (
        br.fit_noisy(words(JUDGE * 1), S, words(TRUTH), pos_label="toxic", **COUNTED),
        br.fit_noisy(words(JUDGE * 1), S, words(TRUTH).fillna(""), pos_label="toxic", **COUNTED),
        br.fit_noisy(JUDGE, -S, TRUTH, higher_is_positive=False, **COUNTED),
        br.fit_noisy([*JUDGE, None], [*S, 0], missing, nan_policy="omit", **COUNTED),
    ):
        assert fitted.counts.positives == pytest.approx(posterior.counts.positives)
    assert fitted.counts.omitted == 1
    reversed_judge = br.fit_noisy(~JUDGE, S, TRUTH, **COUNTED)
    assert reversed_judge.counts.positives == pytest.approx(posterior.counts.positives)
    assert codes(reversed_judge) == {"reversed-judge"}


@pytest.mark.one_stack
def test_copies_in_a_cluster_add_nothing(posterior):
    noisy, scores, truth = (column.repeat(4) for column in (JUDGE, S, TRUTH))
    clusters, known = np.arange(3000).repeat(4), ~np.isnan(truth)
    copied = br.fit_noisy(noisy, scores, truth, clusters=clusters, **COUNTED)
    assert width(copied) == pytest.approx(width(posterior), rel=0.1)
    pool = {"unlabelled": scores[~known], "unlabelled_clusters": clusters[~known].astype(str)}
    copied = br.fit(truth[known], scores[known], clusters=clusters[known], **pool, **COUNTED)
    single = br.fit(Y[IS_CHECKED], S[IS_CHECKED], unlabelled=S[~IS_CHECKED], **COUNTED)
    assert width(copied) == pytest.approx(width(single), rel=0.15)


def test_each_group_is_corrected_by_its_own_checks():
    group = np.arange(3000) % 2
    judge = np.where(group, GRADE > -2.5, JUDGE)  # far too quick to flag, in one group
    fitted = br.fit_noisy(judge, S, checked(Y, 0.1 + 0.3 * group), groups=group, **FEW)
    assert fitted.counts.table.sum(axis=(0, 2)) == pytest.approx([1500, 1500])
    for index, member in enumerate(fitted.groups.values()):
        draws = flat(member, "prevalence")
        assert draws.mean() == pytest.approx(Y[group == index].mean(), abs=3 * draws.std())


def test_a_group_with_no_check_gets_an_answer_and_no_guarantee():
    group = np.arange(3000) % 2
    fitted = br.fit_noisy(JUDGE, S, np.where(group, np.nan, TRUTH), groups=group, **COUNTED)
    unchecked = fitted.groups[1]
    assert np.isfinite(br.decide(unchecked, EVEN).out_of_sample.to_numpy()).all()
    assert not br.audit(unchecked, 0, constraints=br.AtLeast("tpr", 0.5)).guarantees[0].met
    assert "lack a class" in " ".join(str(br.decide(unchecked, EVEN)).split())


def test_scores_with_no_check_can_hold_any_risk_in_a_guarantee():
    fitted = br.fit_noisy(JUDGE, S, checked(Y, 0.3 * (S > 0)), **COUNTED)
    assert "unlabelled-stretch" in codes(fitted)
    assert Y[S >= 0.1].sum() / Y.sum() > 0.9
    assert not br.audit(fitted, 0.1, constraints=br.AtLeast("tpr", 0.6)).guarantees[0].met


def test_the_next_checks_lean_to_what_the_judge_leaves_in_doubt(posterior):
    options = {"posterior": posterior, "payoff": EVEN, "exclude": IS_CHECKED, "rng": 0}
    by_score = br.cases_to_label(S, 400, **options)
    by_both = br.cases_to_label(S, 400, y_noisy=JUDGE, **options)
    assert len(set(by_both)) == 400
    assert not IS_CHECKED[by_both].any()
    assert (JUDGE != Y)[by_both].sum() > (JUDGE != Y)[by_score].sum()
    everyone = br.cases_to_label(S, int((~IS_CHECKED).sum()), y_noisy=JUDGE, **options)
    assert np.array_equal(np.sort(everyone), np.flatnonzero(~IS_CHECKED))
    with pytest.raises(br.InputError, match="a label for each"):
        br.cases_to_label(S, 10, y_noisy=JUDGE[1:])


def test_the_first_checks_lean_to_the_rarer_noisy_label():
    is_rare = np.random.default_rng(0).random(3000) < 0.04
    chosen = br.cases_to_label(S, 500, y_noisy=np.where(is_rare, "toxic", "fine"), rng=0)
    assert is_rare[chosen].sum() > stats.binom.ppf(0.999, 500, is_rare.mean())


def test_stated_figures_give_rogan_and_gladens_prevalence(stated):
    draws = flat(stated, "prevalence")
    youden = sum(ACCURACY.values()) - 1
    assert draws.mean() == pytest.approx(Y.mean(), abs=0.003)
    assert draws.std() == pytest.approx(JUDGE.std() / 3000**0.5 / youden, rel=0.15)
    # Their correction of a precision assumes errors that ignore the score, and so runs high.
    row = br.rates(stated, 1).loc["precision"]
    assert row["low"] < Y[S >= 1].mean() < row["high"]
    assert row["mean"] < (JUDGE[S >= 1].mean() + ACCURACY["specificity"] - 1) / youden


def test_stated_intervals_reach_a_little_past_both_bounds():
    # By score and noisy label. A prevalence of 0.25 gives the label a precision of 0.75.
    cases = 100_000 * np.array([[44, 6], [26, 24]])
    score, judge = np.indices(cases.shape).reshape(2, -1)
    fitted = br.fit_noisy(judge, score, None, 0.9, 0.9, sample_weight=cases.ravel(), rng=0)
    by_label_alone = (24 * 0.75 + 26 * 0.025 / 0.7) / 50
    rogan_gladen = (24 / 50 - 0.1) / 0.8
    gap, row = rogan_gladen - by_label_alone, br.rates(fitted, 1).loc["precision"]
    assert by_label_alone - 0.6 * gap < row["low"] < by_label_alone - 0.2 * gap
    assert rogan_gladen + 0.1 * gap < row["high"] < rogan_gladen + 0.5 * gap


@pytest.mark.parametrize("is_stated", [False, True])
def test_a_flawless_score_for_rare_positives_is_within_the_intervals(is_stated):
    ranks = np.arange(5000)
    labels = ranks >= 4850
    judge = np.where(labels, ranks % 10 > 0, ranks % 100 == 7)
    evidence = (None, 0.9, 0.99) if is_stated else (np.where(ranks % 49, np.nan, labels),)
    fitted = br.fit_noisy(judge, ranks // 50, *evidence, **COUNTED)
    highest = br.rates(fitted, 97).loc[["tpr", "precision"], "high"]
    assert (highest > 0.99).all()


def test_stated_figures_need_not_hold_in_each_group():
    # The judge follows the score, so it flags under 1 - specificity of the low scores.
    group = np.where(S < 0, "low", "high")
    assert JUDGE[S < 0].mean() < 1 - ACCURACY["specificity"]
    fitted = br.fit_noisy(JUDGE, S, **ACCURACY, groups=group, **COUNTED)
    assert "no more lenient" in str(fitted.warnings[0])
    positives = 0
    for name, member in fitted.groups.items():
        draws = flat(member, "prevalence")
        assert np.quantile(draws, 0.025) < Y[group == name].mean() < np.quantile(draws, 0.975)
        positives += draws.mean() * np.sum(group == name)
    assert positives == pytest.approx(Y.sum(), rel=0.05)


def test_scipys_betas_are_ours():
    ours, scipys = (
        br.fit_noisy(JUDGE, S, None, beta(95, 5), 0.85, **COUNTED) for beta in (br.Beta, stats.beta)
    )
    assert np.array_equal(ours.counts.positives, scipys.counts.positives)


def test_a_flawless_stated_judge_is_taken_at_its_word():
    flawless = br.fit_noisy(JUDGE, S, sensitivity=1, specificity=1, **COUNTED)
    assert flawless.counts.tp == pytest.approx(br.Counts.from_cases(JUDGE, S).tp, abs=0.01)


def test_guarantees_name_the_stated_figures(stated):
    decision = br.decide(stated, "tpr", br.AtLeast("precision", 0.6))
    assert "stated-accuracy" in codes(decision)
    assert "stated_accuracy" in decision.policy.to_json()
    assert Y[decision.threshold <= S].mean() > 0.6
    with pytest.raises(br.InputError, match="only bound the risk"):
        br.adapt(stated, S[:500])


def test_a_sweep_over_the_figures_repeats_their_fits(stated):
    others = [0.7, ACCURACY["specificity"]]
    cells = br.sensitivity.sweep(stated, EVEN, specificity=others)
    refitted = br.fit_noisy(JUDGE, S, **ACCURACY | {"specificity": 0.7}, **FEW)
    picks = [br.decide(fitted, EVEN).threshold for fitted in (refitted, stated)]
    assert cells["best_threshold"].to_numpy().tolist() == picks
    assert picks[0] > picks[1]
    with pytest.raises(br.InputError, match="can only be swept"):
        br.sensitivity.sweep(br.fit(Y, S, **COUNTED), EVEN, specificity=others)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"y_noisy": pd.cut(GRADE, 3, labels=["low", "mid", "high"]), "y_true": TRUTH},
        {"y_noisy": JUDGE, "sensitivity": br.Beta(95, 5), "specificity": 0.85},
    ],
)
def test_it_is_saved_whole(options, tmp_path):
    design = {"groups": np.arange(3000) % 2, "clusters": np.arange(3000) // 30}
    fitted = br.fit_noisy(y_score=S, **options, **design, draws=25)
    fitted.save(tmp_path / "noisy.nc")
    loaded = br.load(tmp_path / "noisy.nc")
    for one, other in ((fitted, loaded), (fitted.groups[1], loaded.groups[1])):
        assert br.decide(one, EVEN).to_dict() == br.decide(other, EVEN).to_dict()
        assert "y_true" not in options or str(one.judge) == str(other.judge)
    unpickled = pickle.loads(pickle.dumps(fitted))
    assert br.decide(unpickled, EVEN).to_dict() == br.decide(fitted, EVEN).to_dict()


@pytest.mark.one_stack
def test_the_report_describes_the_judge(tmp_path):
    br.report(br.fit_noisy(JUDGE, S, TRUTH, draws=50), EVEN, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Its errors follow the score" in page
    assert "difference estimator" in page
    assert ">Checked<" in page


@pytest.mark.one_stack
def test_corrected_counts_are_not_drawn_as_observed(stated):
    assert "Observed" not in br.plots.roc(stated, EVEN).get_legend_handles_labels()[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y_true": None}, "got neither"),
        ({"y_true": np.full(3000, np.nan)}, "got neither"),
        ({"y_true": TRUTH[:300]}, "same length"),
        ({"y_true": np.where(Y, np.nan, TRUTH)}, "got no positive among"),
        ({"y_true": np.where(Y, TRUTH, np.nan)}, "got no negative among"),
        ({"y_true": np.where(JUDGE, TRUTH, np.nan)}, "that it calls negative"),
        ({"y_noisy": np.where(JUDGE, "yes", "no")}, "must hold the classes of y_true"),
        ({"y_true": np.nan_to_num(TRUTH, nan=-1), "pos_label": 1}, "must be missing where"),
        ({"y_true": np.where(IS_CHECKED, Y, 9), "pos_label": 1, "y_noisy": GRADE}, "be missing"),
        (
            {
                "y_noisy": np.where(JUDGE, "yes", "no"),
                "y_true": np.where(IS_CHECKED, np.where(Y, "yes", "no"), "unchecked"),
                "pos_label": "yes",
            },
            r"must be missing where .* got \['unchecked'\]",
        ),
        ({"y_noisy": pd.Series(JUDGE)[::-1], "groups": pd.Series(S > 0)}, "same pandas index"),
        (
            {"y_true": None, "y_noisy": np.resize([*"abc"], 3000), "pos_label": "a", **ACCURACY},
            "must hold two classes",
        ),
        ({"clusters": np.where(IS_CHECKED, 0, np.arange(3000))}, "must lie in 3 or more"),
        ({"y_noisy": JUDGE + 1}, "must hold the classes of y_true"),
        ({"y_noisy": np.where(IS_CHECKED, np.nan, JUDGE)}, "y_noisy must have no missing"),
        (ACCURACY, "must be left out"),
        ({"y_true": None, "sensitivity": 0.9}, "must come together"),
        ({"y_true": None, "sensitivity": 90, "specificity": 0.9}, "at most 1"),
        ({"y_true": None, "sensitivity": 0.4, "specificity": 0.5}, "sum to more than 1"),
        ({"y_true": None, "sensitivity": 0.9, "specificity": 0.5}, "must agree with the noisy"),
        ({"y_true": None, "y_noisy": GRADE, **ACCURACY}, "Cut any grades"),
        ({"y_true": None, "model": "smooth", **ACCURACY}, "can't be combined"),
        ({"amount": np.ones(3000)}, "can't be combined"),
        ({"design_weight": np.ones(3000)}, "can't be combined"),
        ({"sampler": "nuts"}, "can't be combined"),
        ({"prior": br.Beta(2, 2)}, "can't be combined"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(br.InputError, match=words):
        br.fit_noisy(**{"y_noisy": JUDGE, "y_score": S, "y_true": TRUTH} | options)


def test_noisy_counts_are_neither_added_nor_an_earlier_study(posterior, stated):
    for fitted in (posterior, stated):
        with pytest.raises(br.InputError, match="can't be combined"):
            fitted.counts + fitted.counts
        with pytest.raises(br.InputError, match="can't be combined"):
            br.Prior.from_study(fitted)


def test_a_rule_of_checking_is_found_to_the_bin():
    checks = np.full((1, 2, 10), 5.0)
    checks[0, 1, 6:] = 100
    assert np.array_equal(unchecked_per_check(checks, 100 - checks), (100 - checks) / checks)


def test_the_guesses_follow_the_skew_of_separated_classes():
    regression = Logistic(np.array([[-10.0], [10.0]]), np.array([3, 0]), np.array([0, 3]))
    grid = np.linspace(-2, 6, 4001)
    mass = (stats.norm.pdf(grid) * stats.logistic.cdf(10 * grid) ** 6).cumsum()
    low, high = np.interp([0.025, 0.975], mass / mass[-1], grid)
    drawn = regression.draws(np.array([[-1.96], [1.96]]))[:, 0]
    assert 0 < drawn[0] < low  # a symmetric draw would give the slope the wrong sign
    assert drawn[1] == pytest.approx(high, rel=0.15)


def test_positives_move_only_if_their_bin_cannot_hold_them():
    cases = np.full(5, 2.0)
    assert as_classes(np.array([0, 1, 0.5, 2, 1]), cases)[1].tolist() == [0, 1, 0.5, 2, 1]
    assert as_classes(np.array([0, 0, 4.0, 0, 0]), cases)[1].tolist() == [0, 1, 2, 1, 0]
    draws = np.random.default_rng(0).normal(1, 1, (400, 5)).clip(-1, 2)
    together = as_classes(draws, np.tile(cases, (400, 1)))
    assert together[:, 7] == pytest.approx(as_classes(draws[7], cases))
    assert together.min() >= 0
    assert together[1].sum(axis=1) == pytest.approx(draws.sum(axis=1).clip(0))
