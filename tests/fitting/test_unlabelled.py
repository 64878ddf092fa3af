"""Fits in which only some cases have labels, picked by their scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesroc as br
from bayesroc.data import lazy_binning
from tests.data.test_frames import ENGINES, held_by
from tests.helpers import binormal, codes, flat

MODELS = ["beta-binomial", "smooth"]
PAYOFF = br.Payoff.from_eer(0.5)


def flagged_and_some(share, n=4000, seed=0):
    """Labels for every score from 1.5, and for a share of the rest."""
    y, s = binormal(n, 0.2, seed=seed)
    return y, s, (s >= 1.5) | (np.random.default_rng([seed, 1]).random(n) < share)


def fitted(y, s, known, groups=None, **options):
    if groups is not None:
        options |= {"groups": groups[known], "unlabelled_groups": groups[~known]}
    return br.fit(y[known], s[known], unlabelled=s[~known], **{"rng": 0, "draws": 250} | options)


def test_discrete_scores_give_the_begg_and_greenes_correction():
    y, s = [1] * 80 + [0] * 20 + [1] * 10 + [0] * 90, [2] * 100 + [1] * 100
    posterior = br.fit(y, s, unlabelled=[1] * 900, prior="haldane", rng=0)
    assert posterior.counts.positives == pytest.approx([100, 80])
    assert posterior.counts.negatives == pytest.approx([900, 20])
    # The risk under the threshold is Beta(10, 90); the mix of scores adds a little.
    exact = stats.beta(10, 90).std() * 1000 / 1100
    assert flat(posterior, "prevalence").std() == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.one_stack
def test_recall_is_covered_when_mostly_flagged_cases_have_labels(model):
    tables = [
        br.rates(fitted(*flagged_and_some(0.05, 2000, seed), model=model, draws=100), 1.5).loc[
            "tpr"
        ]
        for seed in range(30)
    ]
    found = pd.DataFrame(tables)
    assert ((found["low"] < 0.5) & (found["high"] > 0.5)).sum() >= stats.binom.ppf(0.002, 30, 0.95)
    assert found["mean"].mean() == pytest.approx(0.5, abs=0.02 + 3 * found["mean"].sem())


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_a_stretch_without_labels_is_named_and_promises_nothing(model):
    y, s, known = flagged_and_some(0)
    posterior = fitted(y, s, known, model=model)
    (warning,) = (str(own) for own in posterior.warnings if own.code == "unlabelled-stretch")
    assert f"to {s[~known].max():.4g}" in warning
    low, high = br.rates(posterior, 1.5).loc["tpr", ["low", "high"]]
    assert low < 0.4 < 0.9 < high
    assert not br.audit(posterior, 1.5, constraints=[br.AtLeast("recall", 0.3)]).passed
    assert br.audit(posterior, 1.5, constraints=[br.AtLeast("precision", 0.5)]).passed


@pytest.mark.parametrize("model", MODELS)
def test_a_cap_on_the_share_uses_all_the_scores(model):
    y, s = binormal(200_000, 0.1)
    posterior = fitted(y, s, np.arange(len(y)) < 500, model=model)
    threshold = br.decide(posterior, "recall", constraints=br.AtMost("share", 0.02)).threshold
    assert 0.018 < (s >= threshold).mean() <= 0.02
    assert "unlabelled-stretch" not in codes(posterior)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_groups_count_by_their_cases_and_not_their_labels(model):
    rng = np.random.default_rng(0)
    groups = np.repeat(["few", "many"], [1000, 9000])
    y = rng.random(10_000) < np.where(groups == "few", 0.5, 0.1)
    known = rng.random(10_000) < np.where(groups == "few", 0.8, 0.05)
    posterior = fitted(y, rng.normal(y), known, groups, model=model)
    for own, truth in ((posterior, 0.14), (posterior.groups["many"], 0.1)):
        draws = flat(own, "prevalence")
        assert draws.mean() == pytest.approx(truth, abs=3 * draws.std())
        assert draws.std() < 0.02
    joint = [br.AtMost("share", 0.1), br.MaxGap("tpr", 0.4)]
    assert set(br.decide_each(posterior, PAYOFF, joint=joint).policy.groups) == {"few", "many"}


def test_a_given_prevalence_is_checked_against_the_scores():
    y, s = binormal(20_000, 0.1)
    at_random = np.arange(len(y)) < 1000
    contradicted = fitted(y, s, at_random, prevalence=0.3)
    assert "prevalence-contradicted" in codes(contradicted)
    assert not codes(br.fit_counts(contradicted.counts, prevalence=0.1, rng=0))
    assert not codes(fitted(y, s, at_random, prevalence=0.1))
    # As many of each class: the true prevalence then shows that labels went by class.
    by_class = pd.Series(y).groupby(y).cumcount().to_numpy() < 300
    posterior = fitted(y, s, by_class, prevalence=0.1)
    assert not codes(posterior)
    assert br.rates(posterior, 1.5).loc["tpr", "mean"] == pytest.approx(0.5, abs=0.09)


def test_lower_scores_and_no_unlabelled_ones():
    y, s, known = flagged_and_some(0.1)
    mirrored = fitted(y, -s, known, higher_is_positive=False)
    assert (
        br.decide(mirrored, PAYOFF).threshold == -br.decide(fitted(y, s, known), PAYOFF).threshold
    )
    empty = br.fit(y, s, unlabelled=[], draws=5, rng=0)
    np.testing.assert_equal(flat(empty, "tpr"), flat(br.fit(y, s, draws=5, rng=0), "tpr"))


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("grouped", [False, True])
def test_saved_and_carried_through_every_question(model, grouped, tmp_path):
    y, s, known = flagged_and_some(0.2, 1000)
    posterior = fitted(y, s.round(1), known, np.arange(1000) % 2 if grouped else None, model=model)
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert br.decide(loaded, PAYOFF).to_dict() == br.decide(posterior, PAYOFF).to_dict()
    assert br.decide(loaded, PAYOFF).to_dict()["n_unlabelled"] == (~known).sum()
    actions = [br.Action("a", positive=-9, negative=0), br.Action("b", positive=-2, negative=-1)]
    actions += [br.Action("c", positive=0, negative=-5)]
    limits = [br.AtMost("share", 0.2, action="b"), br.AtLeast("risk", 0.5, action="c")]
    assert all(own.met for own in br.triage(loaded, actions, constraints=limits).guarantees)
    assert br.sensitivity.sweep(loaded, PAYOFF, prior=["jeffreys"])["best_threshold"].size == 1
    assert br.diagnose(loaded, PAYOFF).passed


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"clusters": [1, 2, 3, 4]}, "must come together"),
        ({"design_weight": [1, 2, 3, 4]}, "can't be combined"),
        ({"sampler": "nuts"}, "can't be combined"),
        ({"groups": [1, 1, 2, 2]}, "must come together"),
        ({"unlabelled": [1, np.nan]}, "unlabelled must have no missing"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(br.InputError, match=words):
        br.fit([0, 1, 0, 1], [1, 2, 3, 4], **{"unlabelled": [1, 2]} | options)


def test_wide_bins_that_hide_uneven_labelling_are_refused():
    with pytest.raises(br.InputError, match="labelling is even"):
        fitted(*flagged_and_some(0.05), thresholds=[0, 3])


@pytest.mark.filterwarnings("ignore:.*[Dd]ask")
@pytest.mark.parametrize("engine", ENGINES)
def test_frames_count_blank_labels_or_a_second_frame(engine):
    y, s, known = flagged_and_some(0.1, 600)
    frame = pd.DataFrame(
        {"y": np.where(known, y, np.nan), "s": s.round(1), "g": np.arange(600) % 2}
    )
    expected = fitted(y, s.round(1), known, frame["g"].to_numpy()).counts
    parts = (frame, True), (frame[known], held_by(engine, frame[~known][["g", "s"]]))
    for first, unlabelled in parts:
        found = br.count_frame(held_by(engine, first), "y", "s", groups="g", unlabelled=unlabelled)
        np.testing.assert_equal(found.thresholds, expected.thresholds)
        np.testing.assert_equal(found.by_group, expected.by_group)
        np.testing.assert_equal(found.unlabelled, expected.unlabelled)


def test_large_frames_and_batches_are_exact_at_their_thresholds(monkeypatch):
    monkeypatch.setattr(lazy_binning, "MAX_CELLS", 500)
    y, s, known = flagged_and_some(0.05, 20_000)
    frame = pd.DataFrame({"y": np.where(known, y, np.nan), "s": s})
    grid = {"unlabelled": True, "thresholds": np.arange(-2, 4, 0.25)}
    batches = (frame[known], frame[~known][:5000], frame[~known][5000:])
    added = sum(br.count_frame(own, "y", "s", **grid) for own in batches)
    for counts in (br.count_frame(frame, "y", "s", unlabelled=True), added):
        over = s[:, None] >= counts.thresholds
        np.testing.assert_allclose(counts.tp + counts.fp, over.sum(axis=0))
        np.testing.assert_equal(counts.labelled.tp, over[known & (y == 1)].sum(axis=0))


@pytest.mark.parametrize("model", MODELS)
def test_a_group_whose_flagged_cases_have_no_labels_promises_no_precision(model):
    y, s = binormal(4000, 0.3, seed=0)
    groups = np.where(np.arange(len(y)) < 500, "seen", "blind")
    known = (groups == "seen") | (s < 0.5)
    limit = [br.AtLeast("precision", 0.4)]
    assert br.audit(fitted(y, s, known | True, model=model), 1.5, constraints=limit).passed
    assert not br.audit(fitted(y, s, known, groups, model=model), 1.5, constraints=limit).passed


@pytest.mark.one_stack
def test_thin_labels_leave_room_for_positives_that_the_curve_does_not_expect():
    # A calibrated probability, but for some positives that it misses altogether.
    covered = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        s = np.r_[rng.uniform(0.001, 0.003, 3600), rng.uniform(0.1, 1, 400)]
        y = rng.random(4000) < np.maximum(s, 0.01)
        known = (s >= 0.1) | (rng.random(4000) < 0.05)
        low, high = br.rates(fitted(y, s, known, model="smooth"), 0.1).loc["tpr", ["low", "high"]]
        covered += low < 220 / (220 + 36) < high
    assert covered >= stats.binom.ppf(0.002, 20, 0.95)


@pytest.mark.parametrize("model", MODELS)
def test_a_stretch_in_one_group_is_not_filled_from_another(model):
    y, s, known = flagged_and_some(0)
    groups = np.where(np.arange(len(y)) < 300, "all seen", "flagged only")
    posterior = fitted(y, s, known | (groups == "all seen"), groups, model=model)
    assert "in 'flagged only'" in str(posterior.warnings)
    for own in (posterior, posterior.groups["flagged only"]):
        low, high = br.rates(own, 1.5).loc["tpr", ["low", "high"]]
        assert low < 0.4 < 0.8 < high


def test_a_small_unlabelled_block_of_the_highest_scores_is_a_stretch():
    y, s = binormal(20_000, 0.02)
    posterior = fitted(y, s, s < (top := np.sort(s)[-60]))
    assert "unlabelled-stretch" in codes(posterior)
    assert br.rates(posterior, top).loc["precision", "high"] > y[s >= top].mean()


def test_a_plain_mix_of_labels_and_groups_raises_no_warning():
    y, s, known = flagged_and_some(0.05)
    assert not codes(fitted(y, s.round(2), known, np.arange(len(y)) % 2, draws=5))


@pytest.mark.parametrize("eer", [1e-4, 1e4])
def test_a_choice_of_nobody_or_everybody_prints(eer):
    decision = br.decide(fitted(*flagged_and_some(0.05), draws=50), br.Payoff.from_eer(eer))
    assert f"flag {'nobody' if eer > 1 else 'everybody'}" in str(decision)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_empty_label_in_a_frame_is_no_label(engine):
    frame = pd.DataFrame({"y": ["fraud", "ok", "", "", "ok"], "s": [5.0, 1, 2, 3, 4]})
    counts = br.count_frame(held_by(engine, frame), "y", "s", pos_label="fraud", unlabelled=True)
    assert (*counts.seen, counts.unlabelled.sum()) == (1, 2, 2)


def test_a_saved_file_keeps_its_unlabelled_cases(bank):
    counts = br.load(Path(__file__).parents[1] / "fixtures/format-2/unlabelled.nc").counts
    assert (counts.seen[0], counts.unlabelled.sum()) == (bank["label"][:60].sum(), 140)


@pytest.mark.parametrize("model", ["auto", "smooth"])
def test_many_groups_with_like_chances_of_a_label_change_no_overall_figure(model):
    y, s = binormal(6000, 0.12)
    known, groups = np.arange(6000) < 900, np.arange(6000) % 50
    grouped, plain = (
        br.rates(fitted(y, s, known, each, model=model), 1.0) for each in (groups, None)
    )
    # Groups have coarser bins, which move a rate by a case or two.
    assert grouped.loc["tpr", "mean":"high"].tolist() == pytest.approx(
        plain.loc["tpr", "mean":"high"].tolist(), abs=0.02
    )


@pytest.mark.slow
def test_groups_with_other_chances_of_a_label_are_kept_apart():
    rng = np.random.default_rng([0, 1])  # apart from the labels' stream
    y, s = binormal(20_000, 0.2)
    # The first ten groups are riskier at each score, and are labelled five times as often.
    is_watched = rng.random(20_000) < np.where(y, 0.6, 0.2)
    groups = rng.integers(10, size=20_000) + 10 * ~is_watched
    known = rng.random(20_000) < np.where(is_watched, 0.05, 0.01)
    posterior = fitted(y, s, known, groups)
    assert 2 <= len(posterior.counts.partial.strata) < 5
    low, high = np.quantile(flat(posterior, "prevalence"), [0.005, 0.995])
    assert low < 0.2 < high
    assert np.quantile(flat(fitted(y, s, known), "prevalence"), 0.005) > 0.2
    with pytest.raises(br.InputError, match="too rough to be summed"):
        br.decide_each(posterior, PAYOFF, joint=[br.AtLeast("recall", 0.5)])


@pytest.mark.one_stack
def test_the_smooth_model_covers_overall_tpr_if_the_groups_nearly_are_the_classes():
    repeats, misses = 60, 0
    for seed in range(repeats):
        y, s = binormal(3000, 0.12, seed=seed)
        s = np.floor(20 * s) / 20  # fewer bins are quicker, and a threshold of 1 flags the same
        groups = np.random.default_rng([seed, 1]).random(3000) < np.where(y, 0.99, 0.02)
        posterior = fitted(y, s, np.arange(3000) < 200, groups, model="smooth", draws=50)
        low, high = br.rates(posterior, 1.0).loc["tpr", ["low", "high"]]
        misses += not low <= stats.norm.sf(1, 1.5) <= high
    assert misses <= stats.binom.ppf(0.99, repeats, 0.05)
