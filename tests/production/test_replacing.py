"""The gate on a new model, against brute force and exact tests."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta, norm

import bayesroc as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesroc.ReliabilityWarning")
RATES = ["fpr", "recall", "share_flagged"]


@pytest.fixture(scope="module")
def cases(bank):
    return bank["label"].to_numpy(), bank["score_b"].to_numpy(), bank["score"].to_numpy()


def rates(y, flagged):
    return {"fpr": flagged[y == 0].mean(), "recall": flagged[y == 1].mean()} | {
        "share_flagged": flagged.mean(),
        "precision": y[flagged].mean() if flagged.any() else np.nan,
    }


@pytest.mark.parametrize("decimals", [9, 1])
@pytest.mark.parametrize("match", RATES)
def test_the_threshold_is_the_nearest_on_the_safe_side(cases, match, decimals):
    y, old, new = cases
    new = new.round(decimals)
    gate = br.replace_model(y, old, new, 0.2, match)
    flagged, was_flagged = gate.policy.predict(new), old >= 0.2
    before, after = rates(y, was_flagged), rates(y, flagged)
    scores = np.sort(new[{"fpr": y == 0, "recall": y == 1}.get(match, y >= 0)])
    possible = 1 - np.searchsorted(scores, np.unique(new)) / len(scores)
    slack = possible - before[match] if match == "recall" else before[match] - possible
    assert abs(after[match] - before[match]) == pytest.approx(slack[slack > -1e-12].min(), abs=1e-9)
    for rate in after:
        assert gate.difference(rate).value == pytest.approx(after[rate] - before[rate])
    assert gate.newly_flagged == (flagged & ~was_flagged).sum()
    assert gate.no_longer_flagged == (was_flagged & ~flagged).sum()
    assert gate.threshold_interval.low <= gate.threshold <= gate.threshold_interval.high


def test_the_verdict_is_on_the_coarse_rule_that_ships():
    """The new score is better at either of its steps, but neither is near the old FPR."""
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % 2
    old, better = rng.normal(y), rng.normal(1.2 * y)
    gate = br.replace_model(y, old, np.digitize(better, [1.1, 2]), 1.28)
    assert gate.verdict == "worse"
    assert [warning.code for warning in gate.warnings] == ["rate-not-matched"]
    assert br.replace_model(y, old, better, 1.28).verdict == "better"


@pytest.mark.parametrize(("n_positives", "n_lost"), [(60, 0), (140, 0), (170, 0), (400, 3)])
def test_few_discordant_cases_get_the_exact_binomial_test(n_positives, n_lost):
    y = np.r_[np.zeros(5000), np.ones(n_positives)]
    old = np.r_[np.linspace(0, 1, 5000), np.full(n_positives, 2.0)]
    new = old.copy()
    new[[0, 1]] = new[[1, 0]]  # so that it is no mere rescaling
    new[5000 : 5000 + n_lost] = -1
    gate = br.replace_model(y, old, new, 0.9)
    exact = beta.cdf(0.02, n_lost + 1, n_positives - n_lost)
    # The draws' second test, at the true FPR, may take off a little more.
    assert exact - 0.04 <= gate.probability_no_worse <= exact + 4 * np.sqrt(0.25 / 4000)
    assert gate.passed == (exact > 0.95)


@pytest.mark.parametrize("match", [*RATES, br.Payoff.from_eer(0.2)], ids=str)
@pytest.mark.parametrize("decimals", [9, 1])
def test_a_rescaled_copy_passes_on_few_labels(cases, match, decimals):
    y, old = cases[0][:200], cases[1][:200].round(decimals)
    higher = {"old": True, "new": False}
    gate = br.replace_model(y, old, -np.exp(old), 0.2, match, higher_is_positive=higher)
    assert (gate.verdict, gate.is_rescaling) == ("no worse", True)
    assert gate.difference("recall") == (0, 0, 0)
    assert f"up to {beta.ppf(0.95, 1, y.sum()):.0%} of the positives" in " ".join(str(gate).split())
    assert (gate.policy.predict(-np.exp(old)) == (old >= 0.2)).all()


def test_the_same_score_keeps_its_threshold_but_agreeing_predictions_are_no_copy(cases):
    y, old, _ = cases
    assert br.replace_model(y, old, old, 0.2).threshold == 0.2
    assert br.replace_model(y[:100], old[:100], 100 * old[:100], 0.2).threshold == 20
    flags = (old[:300] >= 0.2).astype(int)
    assert br.replace_model(y[:300], flags, flags, 1).verdict == "unclear"


@pytest.mark.one_stack
def test_a_model_that_is_worse_by_the_margin_seldom_passes():
    rng, repeats, threshold = np.random.default_rng(0), 80, norm.isf(0.1)
    y = (np.arange(1000) < 300).astype(int)
    separation = threshold + norm.ppf(norm.cdf(1.5 - threshold) - 0.02)
    passes = 0
    for _ in range(repeats):
        old, new = rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], len(y)).T
        passes += br.replace_model(y, old + 1.5 * y, new + separation * y, threshold).passed
    assert passes / repeats <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / repeats)


def test_as_many_labels_as_it_asks_for_settle_it(cases):
    y, new, old = cases
    gate = br.replace_model(y, old, new, 0.3)
    assert gate.verdict == "unclear"
    times = 1 + gate.labels_needed / len(y)

    def verdict(repeats):
        return br.replace_model(y, old, new, 0.3, sample_weight=np.full(len(y), repeats)).verdict

    assert verdict(int(times / 2)) == "unclear"
    assert verdict(int(times * 2)) == "no worse"
    assert 'would settle it as "no worse"' in str(gate)


@pytest.mark.one_stack
def test_repeated_rows_count_in_full_and_clusters_once(cases):
    def width(gate):
        _, low, high = gate.difference("recall")
        return high - low

    rows = np.repeat(np.arange(3000), 4)
    repeated = [column[rows] for column in cases]
    once, weighted = (br.replace_model(*cases, 0.2, sample_weight=w) for w in (None, [4] * 3000))
    assert width(weighted) == pytest.approx(width(br.replace_model(*repeated, 0.2)), rel=0.06)
    assert width(weighted) == pytest.approx(width(once) / 2, rel=0.2)
    blank = np.r_[np.nan, cases[0][1:]]
    with_a_blank = br.replace_model(blank, *cases[1:], 0.2, sample_weight=[4] * 3000)
    assert width(with_a_blank) == pytest.approx(width(weighted), rel=0.1)
    clustered = br.replace_model(*repeated, 0.2, clusters=rows)
    assert width(clustered) == pytest.approx(width(once), rel=0.1)


def test_design_weights_set_the_match_and_the_rates(cases):
    y, old, new = cases
    weight = np.where(old < 0.1, 3.0, 1.0)
    gate = br.replace_model(y, old, new, 0.2, design_weight=weight)
    change = gate.policy.predict(new).astype(int) - (old >= 0.2)
    for rate, rows in (("recall", y == 1), ("fpr", y == 0)):
        expected = np.average(change[rows], weights=weight[rows])
        assert gate.difference(rate).value == pytest.approx(expected, abs=1e-6)
    assert -3 / weight[y == 0].sum() <= gate.difference("fpr").value <= 1e-9


@pytest.mark.one_stack
def test_labels_chosen_by_the_old_score_stand_for_all_the_cases():
    rng = np.random.default_rng(0)
    y = (rng.random(60_000) < 0.2).astype(float)
    old, new = rng.normal(1.5 * y), rng.normal(1.5 * y)
    some = np.where((old >= 1.3) | (rng.random(len(y)) < 0.2 * norm.cdf(old) + 0.02), y, np.nan)
    gate = br.replace_model(some, old, new, 1.3)
    truth = (new >= gate.threshold)[y == 1].mean() - (old >= 1.3)[y == 1].mean()
    value, low, high = gate.difference("recall")
    assert abs(value - truth) < high - low
    known = ~np.isnan(some)
    biased = br.replace_model(y[known], old[known], new[known], 1.3)
    for result, is_right in ((gate, True), (biased, False)):
        error = norm.sf(result.threshold) - norm.sf(1.3)
        assert (abs(error) < 2 * gate.difference("fpr").high) == is_right


def test_the_share_flagged_needs_no_labels_and_uses_every_score(cases):
    y, old, new = cases
    gate = br.replace_model(None, old, new, 0.2, "share_flagged")
    assert gate.policy.predict(new).sum() == (old >= 0.2).sum()
    assert (gate.verdict, gate.labels_needed) == ("unclear", None)
    assert np.isnan(gate.difference("recall").value)
    first = [column[:500] for column in cases]
    pooled = br.replace_model(*first, 0.2, "share_flagged", unlabelled=(old[500:], new[500:]))
    assert (pooled.threshold, pooled.n_unlabelled) == (gate.threshold, 2500)
    only_flagged = np.where(old >= 0.2, y, np.nan)
    blind = br.replace_model(only_flagged, old, new, 0.2, "share_flagged")
    assert (blind.verdict, blind.warnings[0].code) == ("unclear", "unlabelled-stretch")
    with pytest.raises(br.InputError, match="labels throughout the scores"):
        br.replace_model(only_flagged, old, new, 0.2)


@pytest.mark.parametrize("names", [("score_b", "score"), ("old", "new")])
def test_a_table_of_unlabelled_scores_is_read_by_name(bank, cases, names):
    first, rest = bank[:200], bank[200:]
    pool = pd.DataFrame({names[1]: rest["score"], names[0]: rest["score_b"]})
    gate = br.replace_model(
        None, first["score_b"], first["score"], 0.2, "share_flagged", unlabelled=pool
    )
    assert gate.policy.predict(cases[2]).sum() == (cases[1] >= 0.2).sum()


def test_the_rule_in_use_may_be_a_result_that_knows_its_positive_class(cases):
    y, old, new = (column[:500] for column in cases)
    words = np.where(y, "fraud", "sound")
    first = br.replace_model(words, old, new, 0.2, pos_label="fraud")
    second = br.replace_model(words, new, old, first)
    assert (second.old_threshold, second.n_positives) == (first.threshold, y.sum())


@pytest.mark.one_stack
def test_a_payoff_gets_the_pick_of_decide_whatever_its_unit(cases):
    y, old, new = cases
    payoffs = [br.Payoff.from_costs(false_positive=c, false_negative=5 * c) for c in (1, 100)]
    small, large = (br.replace_model(y, old, new, 0.2, payoff) for payoff in payoffs)
    assert small.threshold == pytest.approx(br.decide(br.fit(y, new), payoffs[0]).threshold, 0.03)
    assert small.probability_no_worse == large.probability_no_worse
    assert large.difference("utility") == pytest.approx(100 * np.array(small.difference("utility")))
    seen = ((small.policy.predict(new).astype(int) - (old >= 0.2)) * np.where(y, 5, -1)).mean()
    assert 0.8 * seen < small.difference("utility").value < seen


def test_limits_are_tested_as_an_audit_tests_them(cases):
    y, _, new = cases
    floor = br.AtLeast("recall", 0.45)
    gate = br.replace_model(*cases, 0.2, constraints=floor)
    audit = br.audit(br.fit(y, new, thresholds=[gate.threshold]), gate.policy, constraints=floor)
    assert gate.guarantees[0].probability == pytest.approx(audit.guarantees[0].probability)
    assert (gate.verdict, gate.passed) == ("better", False)


def test_only_the_group_that_loses_is_named(cases):
    y, old, _ = cases
    group = np.array(["a", "b", "c"])[np.arange(3000) % 3]
    gate = br.replace_model(y, old, np.where(group == "b", old / 4, old), 0.2, groups=group)
    assert gate.losing_groups == ("b",)
    assert "lose recall: 'b'" in str(gate)


def test_frames_policies_words_and_levels(bank, cases):
    expected = br.replace_model(*cases, 0.2)
    frame = pl.from_pandas(bank.assign(label=bank["label"].map({0: "no", 1: "yes"}))).lazy()
    policy = br.Policy(thresholds=0.2)
    gate = br.replace_model("label", "score_b", "score", policy, data=frame, pos_label="yes")
    assert gate.to_dict() == json.loads(json.dumps(expected.to_dict(), allow_nan=False))
    assert br.Policy.from_json(gate.policy.to_json()).about["score"] == "score"
    assert str(pickle.loads(pickle.dumps(gate))) == str(gate)
    grades = pd.cut(bank["score"], [0, 0.1, 0.22, 0.5, 1], labels=list("abcd"))
    graded = br.replace_model(cases[0], cases[1], grades, 0.2)
    assert (graded.policy.predict(grades) == (grades >= "c")).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"threshold": 20}, "must flag some of the cases"),
        ({"threshold": br.Policy(thresholds={"a": 0.2})}, "must be one threshold"),
        ({"match": "precision"}, "match must be"),
        ({"margin": -0.1}, "margin must be"),
        ({"probability": 0.4}, "probability must be"),
        ({"y_true": None}, "both classes"),
        ({"y_true": [0, 1]}, "same length"),
        ({"unlabelled": [0.1, 0.2, 0.3]}, "two columns"),
    ],
)
def test_slips_are_refused(cases, changes, message):
    arguments = dict(zip(("y_true", "old_score", "new_score"), cases, strict=True))
    with pytest.raises(br.InputError, match=message):
        br.replace_model(**arguments | {"threshold": 0.2} | changes)
