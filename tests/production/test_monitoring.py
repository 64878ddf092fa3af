"""The monitor: its e-process by exact enumeration, and every kind of log."""

import datetime
import json
import pickle
from itertools import product

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import binom, binomtest, norm

import bayesroc as br
from bayesroc.data.lending import lend
from bayesroc.limits.evidence import Evidence, case_factors, log_factor
from bayesroc.limits.rates import CELLS
from bayesroc.models.outcomes import Outcomes
from bayesroc.solvers.watch import Watch

pytestmark = pytest.mark.filterwarnings("ignore::bayesroc.ReliabilityWarning")
FLOOR, THRESHOLD = br.AtLeast("recall", 0.5), 1.5
EVIDENCE = "evidence: recall >= 0.5"


def simulated(recalls, per_week=400, seed=0):
    rng = np.random.default_rng(seed)
    week = np.repeat(np.arange(1, len(recalls) + 1), per_week)
    y = (rng.random(len(week)) < 0.2).astype(float)
    score = rng.normal(y * (THRESHOLD + norm.ppf(recalls)[week - 1]))
    return pd.DataFrame({"week": week, "y": y, "score": score})


@pytest.fixture(scope="module")
def log():
    return simulated([0.7] * 8 + [0.25] * 4)


def watch(log, policy=THRESHOLD, limits=FLOOR, **options):
    return br.monitor(policy, log["week"], log["y"], log["score"], limits, **options)


@pytest.mark.parametrize("design_effect", [1, 20])
@pytest.mark.parametrize(("rate", "kind"), list(product(CELLS, [br.AtLeast, br.AtMost])))
def test_a_case_has_a_mean_factor_of_one_at_the_limit_and_less_within_it(rate, kind, design_effect):
    truth = Outcomes(np.array(0.6), np.array(0.2), np.array(0.3))
    cells = np.array([truth.tn, truth.fn, truth.fp, truth.tp])

    def mean_factor(slack):
        limit = kind(rate, float(getattr(truth, rate)) + (slack if kind.is_cap else -slack))
        factors = [case_factors(limit, flagged, design_effect) for flagged in (False, True)]
        return cells @ np.concatenate(factors)

    assert mean_factor(0) == pytest.approx(1)
    assert (mean_factor(0.05) < 1).all()
    assert (mean_factor(-0.05)[:5] > 1).all()


def test_the_mixture_has_a_mean_of_one():
    caught, missed = (np.log(case_factors(FLOOR, flagged)[1]) for flagged in (True, False))
    mean = 0
    for counts in product(range(4), repeat=3):
        evidence = Evidence(np.array([k * caught + (3 - k) * missed for k in counts]))
        mean += binom.pmf(counts, 3, 0.5).prod() * evidence.values()
    assert mean == pytest.approx(np.ones(3))


@pytest.mark.parametrize("limit", [FLOOR, br.AtMost("fpr", 0.1), br.AtLeast("accuracy", 0.8)])
@pytest.mark.parametrize(("flagged", "guess"), [(False, 0.0), (False, 0.9), (True, 0.4)])
def test_lent_labels_never_give_more_evidence_than_every_label_would(limit, flagged, guess):
    scores = np.r_[np.arange(30.0), 7, 7, 20]
    risk, labelled = (scores / 30) ** 2, np.array([7, 8, 20, 27, 32])
    factors, mean = case_factors(limit, flagged), 0
    for labels in map(np.array, product([False, True], repeat=len(labelled))):
        parts = scores[labelled[~labels]], scores[labelled[labels]], np.delete(scores, labelled)
        chance = np.where(labels, risk[labelled], 1 - risk[labelled]).prod()
        mean += chance * np.exp(log_factor(lend(*map(np.sort, parts)), factors, guess))
    with_every_label = (factors[0] + risk[:, None] * (factors[1] - factors[0])).prod(axis=0)
    assert (mean <= with_every_label * (1 + 1e-9)).all()
    assert mean[0] == pytest.approx(with_every_label[0], rel=0.03)


def test_a_fall_is_dated_and_mended(log):
    result = watch(log)
    assert (result.passed, result.since) == (False, 9)
    assert result.alarm == result.table.index[result.table[EVIDENCE] >= 20][0] <= 10
    assert result.table["alarm"].tolist() == [week >= result.alarm for week in range(1, 13)]
    scores = log["score"][(log["week"] >= 9) & (log["y"] == 1)]
    caught = int((scores >= result.threshold).sum())
    p_values = binom.sf([caught - 1, caught - 2], len(scores), 0.5)
    assert p_values[0] <= 0.05 < p_values[1]
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_each_period_has_its_own_rates_with_exact_intervals(log):
    row = watch(log).table.loc[3]
    flagged = log["score"][(log["week"] == 3) & (log["y"] == 1)] >= THRESHOLD
    interval = binomtest(flagged.sum(), len(flagged)).proportion_ci()
    assert row[["tpr", "tpr_low", "tpr_high"]].tolist() == pytest.approx(
        [flagged.mean(), *interval]
    )


def test_neither_later_periods_nor_the_order_of_rows_change_the_evidence(log):
    rng = np.random.default_rng(1)
    log = log.assign(y=log["y"].where((log["score"] > 1) | (rng.random(len(log)) < 0.3)))
    whole = watch(log).table
    pd.testing.assert_frame_equal(watch(log[log["week"] <= 9]).table, whole.loc[:9])
    pd.testing.assert_frame_equal(watch(log.sample(frac=1, random_state=0)).table, whole)


def test_limits_share_the_chance_of_a_false_alarm(log):
    limits = [FLOOR, br.AtMost("fpr", 0.2), br.AtMost("share_flagged", 0.3, probability=0.999)]
    needed = [limit.needed for limit in watch(log, limits=limits, probability=0.9).limits]
    assert needed == pytest.approx([30, 30, 1000])


@pytest.mark.one_stack
@pytest.mark.parametrize(
    "chance",
    [
        lambda score: np.where(score >= THRESHOLD, 1, 0.05),
        lambda score: np.where(abs(score - THRESHOLD + 0.4) < 0.4, 1, 0.1),
        lambda score: 0.02 + 0.9 * norm.cdf(score - 1),
    ],
)
def test_labelling_by_score_neither_raises_an_alarm_nor_hides_one(chance):
    log = simulated([0.52] * 10 + [0.2] * 5, per_week=5000)
    log["y"] = log["y"].where(np.random.default_rng(1).random(len(log)) < chance(log["score"]))
    result = watch(log)
    assert 11 <= result.alarm <= 13
    healthy = result.table["tpr"].loc[:10]
    assert abs(healthy.mean() - 0.52) < 4 * healthy.sem()
    assert 0.5 <= norm.sf(result.threshold, THRESHOLD + norm.ppf(0.2)) < 0.7


def audited(log, share, seed=1):
    """With labels for the flagged cases, and a share of the rest."""
    is_sampled = np.random.default_rng(seed).random(len(log)) < share
    return log.assign(y=log["y"].where((log["score"] >= THRESHOLD) | is_sampled))


def test_bets_shrink_by_the_design_effect_of_the_periods_before():
    """Each week catches 40 positives, and has 2 labels that stand for 20 missed ones each."""
    week = {None: [np.zeros(8), np.r_[np.zeros(2), np.full(40, 2.0)], np.zeros(190)]}
    rule = br.Policy(thresholds=THRESHOLD)
    effects = Watch([week] * 3, rule, [FLOOR], 3)._earlier_design_effects(FLOOR)
    assert effects == pytest.approx([1, 10.5, 10.5], rel=0.01)


def test_labels_too_sparse_for_their_periods_are_reported():
    log = audited(simulated([0.6] * 60, per_week=100), 0.04)
    log = pd.concat([log, log.assign(week=log["week"] + 60)])
    assert "labels-sparse" in [warning.code for warning in watch(log).warnings]
    assert not watch(log.assign(week=(log["week"] - 1) // 30)).warnings


def test_the_mend_follows_a_breach_that_deepens():
    result = watch(simulated([0.42] * 8 + [0.15] * 3, per_week=1000))
    assert result.since == 1
    assert norm.sf(result.threshold, THRESHOLD + norm.ppf(0.15)) >= 0.5
    assert "On the cases since period 9" in " ".join(str(result).split())


def test_a_breach_that_is_over_needs_no_new_threshold():
    result = watch(simulated([0.7, 0.2] + [0.7] * 10))
    assert (result.alarm, result.threshold) == (2, THRESHOLD)
    assert "may be over" in str(result)
    assert "To mend it" not in str(result)


@pytest.mark.one_stack
def test_the_mend_weighs_groups_by_their_own_rates_of_labelling():
    """The broken group has few labels, so that pooled labels would hide much of the breach."""
    sound, broken = simulated([0.7] * 2, 5000), audited(simulated([0.05] * 2, 5000, seed=2), 0.1)
    result = watch(pd.concat([sound, broken], ignore_index=True), groups=np.repeat([0, 1], 10_000))
    recall = norm.sf(result.threshold, THRESHOLD + norm.ppf([0.7, 0.05])).mean()
    assert 0.5 <= recall < 0.6


def test_the_limits_are_by_default_those_that_chose_the_rule(log):
    healthy = log[log["week"] <= 8]
    posterior = br.fit(healthy["y"], healthy["score"], model="beta-binomial", draws=100)
    decision = br.decide(
        posterior, br.Payoff.from_eer(5), br.AtLeast("recall", 0.5, probability=0.99)
    )
    for rule in decision, br.Policy.from_json(decision.policy.to_json()):
        (limit,) = watch(log, rule, ()).limits
        assert (str(limit.constraint), limit.needed, limit.since) == ("recall >= 0.5", 20, 9)


def test_labels_that_cannot_show_a_limit_are_refused(log):
    only_flagged = log.assign(y=log["y"].where(log["score"] >= THRESHOLD))
    with pytest.raises(br.InputError, match="needs labels among all the cases"):
        watch(only_flagged)
    result = watch(only_flagged, limits=br.AtLeast("precision", 0.7))
    assert result.table["tpr"].isna().all()
    assert result.alarm >= 9
    with pytest.raises(br.InputError, match="known only for positives"):
        watch(log.assign(y=log["y"].where(log["y"] == 1)))
    cut_off = watch(log.assign(y=log["y"].where(log["score"] >= 0.5)))
    assert cut_off.table["tpr"].isna().all()
    assert "would be missed" in str(cut_off)


def test_late_labels_need_a_maturity():
    log = simulated([0.6] * 12)
    is_late = (log["week"] > 9) & (log["y"] == 0) & (log.index % 10 > 0)
    log["y"] = log["y"].mask(is_late)
    with pytest.raises(br.InputError, match=r"maturity must say .* last 3 period"):
        watch(log)
    result = watch(log, limits=[FLOOR, br.AtMost("share_flagged", 0.5)], maturity=3)
    assert (result.passed, result.n_immature, result.warnings) == (True, 3, ())
    assert result.table.loc[10:, ["tpr", EVIDENCE]].isna().all().all()
    assert result.table["evidence: share_flagged <= 0.5"].notna().all()
    assert watch(log, maturity=1).warnings[0].code == "labels-late"
    dates = pd.Timestamp("2025-01-06") + pd.to_timedelta(7 * log["week"], "D")
    assert watch(log.assign(week=dates), maturity="15 days").n_immature == 3
    assert watch(log, limits=br.AtLeast("recall", 0.9)).alarm == 1  # before any label is late
    too_young = watch(log, maturity=50)
    assert too_young.n_immature == 12
    assert "no period is yet old enough" in str(too_young)


def test_the_share_flagged_needs_no_labels(log):
    scores = log["score"] + (log["week"] > 5)
    result = br.monitor(THRESHOLD, log["week"], None, scores, br.AtMost("share_flagged", 0.25))
    assert (result.alarm, result.since) == (6, 6)
    since = scores[log["week"] >= 6]
    most, flagged = binom.ppf(0.05, len(since), 0.25) - 1, (since >= result.threshold).sum()
    assert most - len(since) / 128 <= flagged <= most  # so many scores are binned


def monday(week):
    return datetime.date(2024, 12, 2) + datetime.timedelta(7 * week)


@pytest.mark.parametrize(
    "name",
    [
        "week {}".format,
        str,
        lambda week: f"{2024 + week // 6}-W{week % 6}",
        monday,
        lambda week: monday(week).isoformat(),
        lambda week: pd.Timestamp(monday(week)),
        lambda week: pd.Period(monday(week), "W"),
    ],
)
def test_periods_come_in_order_of_time_as_they_were_named(log, name):
    result = watch(log.assign(week=log["week"].map(name))[::-1])
    assert result.alarm == name(int(watch(log).alarm))
    assert result.table[EVIDENCE].tolist() == watch(log).table[EVIDENCE].tolist()
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "spell",
    [
        lambda times: times,
        lambda times: times.dt.tz_localize("Asia/Tokyo"),
        lambda times: times.astype(str),
        lambda times: times.dt.strftime("%Y/%m/%d %H:%M"),
    ],
)
def test_times_are_joined_into_days_or_weeks(log, spell):
    hours = pd.to_timedelta(log.index % 168, "h")
    times = pd.to_datetime(log["week"].map(monday)) + hours
    timed = log.assign(week=spell(times))
    assert len(watch(timed).table) == 7 * 12
    weekly = watch(timed, every="week")
    assert pd.Timestamp(weekly.alarm).date() == monday(int(watch(log).alarm))
    assert weekly.table[EVIDENCE].tolist() == watch(log).table[EVIDENCE].tolist()


@pytest.mark.parametrize(("every", "n_empty"), [("day", 76), ("week", 10), ("month", 1)])
def test_a_gap_in_the_calendar_shows_as_empty_periods(log, every, n_empty):
    ends = log[log["week"].isin([2, 12])]
    dates = ends["week"].map({2: "2025-01-06", 12: "2025-03-24"})
    result = watch(ends.assign(week=dates), every=every)
    assert result.table["cases"].tolist() == [400, *[0] * n_empty, 400]
    assert result.limits[0].evidence == watch(ends).limits[0].evidence


def test_empty_periods_and_single_classes(log):
    log = log[(log["week"] != 2) & ((log["week"] != 4) | (log["y"] == 0))]
    log = log[(log["week"] != 5) | (log["y"] == 1)]
    result = watch(log.assign(week=pd.Categorical(log["week"], range(1, 14), ordered=True)))
    table = result.table
    assert table["cases"][[2, 13]].tolist() == [0, 0]
    assert table["tpr"].isna().tolist()[:5] == [False, True, False, True, False]
    assert np.isnan(table["fpr"][5])
    assert table[EVIDENCE].drop([2, 13]).tolist() == watch(log).table[EVIDENCE].tolist()
    assert (result.alarm, result.n_immature) == (watch(log).alarm, 0)
    assert watch(log[log["week"] == 4]).passed


@pytest.mark.parametrize(
    "frame",
    [lambda log: log, pa.table, lambda log: pl.from_pandas(log).lazy(), duckdb.from_df],
    ids=["pandas", "arrow", "polars", "duckdb"],
)
def test_any_frame_gives_the_same(log, frame, monkeypatch):
    log = log.assign(week=log["week"].map(monday), y=log["y"].mask(log.index % 7 == 0))[:3000]
    expected = watch(log).to_dict()
    monkeypatch.setattr("bayesroc.data.log._BATCH_ROWS", 1000)
    assert br.monitor(THRESHOLD, "week", "y", "score", FLOOR, data=frame(log)).to_dict() == expected


def test_each_kind_of_rule_is_applied_as_it_ships(log):
    group = np.where(log.index % 2, "a", "b")
    by_group = br.Policy(thresholds={"a": 1.0, "b": 2.0})
    flags = by_group.predict(log["score"], group).astype(int)
    expected = watch(log.assign(score=flags), 0.5).table
    pd.testing.assert_frame_equal(watch(log, by_group, groups=group).table, expected)

    mirrored = br.Policy(thresholds=-THRESHOLD, higher_is_positive=False)
    result, plain = watch(log.assign(score=-log["score"]), mirrored), watch(log)
    assert (result.alarm, result.threshold) == (plain.alarm, -plain.threshold)

    actions = br.Policy(thresholds=[0.5, 1.5], actions=["pass", "review", "block"])
    table = watch(log, actions, br.AtMost("risk", 0.2, action="review")).table
    reviewed = log[actions.predict(log["score"]) == "review"]
    assert table["review: precision"].tolist() == reviewed.groupby("week")["y"].mean().tolist()

    grades = pd.cut(log["score"], [-9, 0, THRESHOLD, 9], labels=list("cba"))
    graded = br.Policy(thresholds=2, levels=list("cba"), about={"positive_class": "ill"})
    words = log.assign(score=grades, y=log["y"].map({0: "well", 1: "ill"}))
    assert watch(words, graded).table[EVIDENCE].tolist() == plain.table[EVIDENCE].tolist()


def test_a_rule_for_another_score(log):
    policy = br.Policy(thresholds=THRESHOLD, about={"score": "old"})
    assert watch(log, policy).warnings[0].code == "policy-differs"
    with pytest.raises(br.InputError, match="has 'old' too"):
        br.monitor(policy, "week", "y", "score", FLOOR, data=log.assign(old=0))
    with pytest.raises(br.InputError, match="all on one side"):
        watch(log.assign(score=log["score"] / 100), policy)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"period": ["may", "june"]}, "must show the order of time"),
        ({"period": ["01/02/2025", "02/01/2025"]}, "must show the order of time"),
        ({"period": ["2025.9", "2025.10"]}, "must be whole"),
        ({"period": [1, None]}, "period must have no missing"),
        ({"period": [1]}, "same length"),
        ({"y_score": [1, np.nan]}, "y_score must have no missing"),
        ({"y_score": pd.Categorical(["a", "b"], ordered=True)}, "for this kind of score"),
        ({"period": [], "y_true": [], "y_score": []}, "must not be empty"),
        ({"constraints": ()}, "must give a limit"),
        (
            {
                "constraints": (),
                "policy": br.Policy(thresholds=1, about={"settings": {"constraints": ["exit()"]}}),
            },
            "own can't be read",
        ),
        ({"constraints": br.AtLeast("lr_positive", 2)}, "rate of a limit to watch"),
        ({"maturity": "30 days"}, "unless they are dates"),
        ({"maturity": "30"}, "whole number of periods"),
        ({"every": "day", "period": ["1970-01-01", "2025-01-01"]}, "must span at most"),
        ({"every": "week"}, "needs periods that are dates"),
        ({"policy": br.Policy(thresholds={"a": 1})}, "groups must be given"),
        ({"policy": br.Policy(thresholds={"a": 1}), "groups": ["a", "b"]}, "among the policy's"),
        ({"policy": br.Policy(thresholds=1, odds=[1, 2])}, "not costs by case"),
        ({"policy": br.Policy(thresholds=1, actions=["a", "b"])}, "a limit's action"),
        (
            {"policy": br.Policy(thresholds=1, about={"positive_class": "0"}), "pos_label": 1},
            "class",
        ),
    ],
)
def test_slips_are_refused(changes, message):
    arguments = {"policy": 1.5, "period": [1, 2], "y_true": [0, 1], "y_score": [1, 2]}
    with pytest.raises(br.InputError, match=message):
        br.monitor(**arguments | {"constraints": FLOOR} | changes)
