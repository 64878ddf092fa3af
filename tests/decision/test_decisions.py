"""The decision layer, against brute force and closed forms."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import isotonic_regression
from sklearn.metrics import roc_curve

import bayesroc as br
from bayesroc.models.slopes import hull_slopes
from tests.helpers import (
    CHURN,
    EVEN,
    binormal,
    codes,
    counted,
    curve_draws,
    empirical,
    laplace_utility,
    quarter_circle,
    raised_codes,
)

ROWS = st.lists(st.tuples(st.booleans(), st.integers(-8, 8), st.integers(0, 3)), max_size=25).map(
    lambda rows: tuple(map(np.array, zip(*rows, (True, 1, 1), (False, 0, 1), strict=True)))
)
PAYOFFS = st.sampled_from([0.1, 0.25, 0.5, 1, 2, 7]).map(br.Payoff.from_eer)


def flags(labels, scores, payoff, **options):
    return br.decide(br.fit(labels, scores, draws=5, **options), payoff).predict(scores)


@given(ROWS, PAYOFFS)
def test_pick_equals_brute_force(rows, payoff):
    labels, scores, _ = rows
    decision = br.decide(counted(labels, scores, draws=5), payoff)
    candidates = [-np.inf, *np.unique(scores)[1:], np.inf]
    best = max(laplace_utility(labels, scores, t, payoff) for t in candidates)
    assert laplace_utility(labels, scores, decision.threshold, payoff) == pytest.approx(best)
    assert decision.utility.value == pytest.approx(best)
    assert decision.threshold in candidates


@pytest.mark.slow
@given(ROWS, PAYOFFS, st.randoms())
def test_invariances(rows, payoff, random):
    labels, scores, _ = rows
    expected = flags(labels, scores, payoff)
    order = random.sample(range(len(labels)), len(labels))
    assert (flags(labels[order], scores[order], payoff) == expected[order]).all()
    by_counts = flags(labels, scores, payoff, model="beta-binomial")
    assert (flags(labels, np.exp(scores / 3), payoff, model="beta-binomial") == by_counts).all()
    assert (flags(labels, -scores, payoff, higher_is_positive=False) == expected).all()
    affine = br.Payoff(
        **{name: 0.37 * getattr(payoff, name) + 5 for name in ("tp", "fn", "fp", "tn")}
    )
    assert (flags(labels, scores, affine) == expected).all()


@pytest.mark.slow
@given(ROWS)
def test_weight_equals_repeated_rows(rows):
    labels, scores, weights = rows
    weighted = br.fit(labels, scores, sample_weight=weights, draws=20, rng=0)
    repeated = br.fit(labels.repeat(weights), scores.repeat(weights), draws=20, rng=0)
    assert br.decide(weighted, EVEN).to_dict() == br.decide(repeated, EVEN).to_dict()


def test_weight_equals_repeated_rows_when_binned():
    labels, scores = binormal(6000)
    weights = np.random.default_rng(0).integers(0, 4, 6000)
    weighted = br.fit(labels, scores, sample_weight=weights, draws=5, rng=0)
    repeated = br.fit(labels.repeat(weights), scores.repeat(weights), draws=5, rng=0)
    assert weighted.datatree.identical(repeated.datatree)


@pytest.mark.parametrize("eer", [0.03, 0.3, 1, 20])
def test_binning_does_not_hide_the_optimum(eer):
    labels, scores = binormal(30_000)
    fpr, tpr, _ = roc_curve(labels, scores)
    best = (tpr * labels.sum() - eer * fpr * (1 - labels).sum()).max()
    flagged = empirical(labels, scores, br.Payoff.from_eer(eer)).predict(scores)
    assert np.where(labels, 1, -eer) @ flagged == pytest.approx(best)


def test_worked_example_without_data():
    slope = 0.9 / np.sqrt(0.19)
    assert br.eer_from_slope(slope, 0.05) == pytest.approx(0.10867, abs=5e-6)
    by_feel = CHURN.expected_utility(tpr=np.sqrt(0.19), fpr=0.1, prevalence=0.05)
    assert by_feel == pytest.approx(950.308, abs=5e-4)
    wanted = CHURN.optimal_slope(0.05)
    assert (CHURN.eer, wanted) == pytest.approx((2 / 9, 38 / 9))
    best = br.optimum_on_roc(lambda a: np.sqrt(2 * a - a * a), CHURN, 0.05)
    assert best.fpr == pytest.approx(1 - wanted / np.hypot(1, wanted), abs=1e-7)
    assert (best.tpr, best.utility) == pytest.approx((0.23047, 952.628), rel=2e-5)


def test_optimum_on_awkward_curves():
    assert br.optimum_on_roc(lambda a: a, br.Payoff.from_eer(2), 0.5)[:2] == (0, 0)
    assert br.optimum_on_roc(lambda a: a, br.Payoff.from_eer(0.5), 0.5)[:2] == (1, 1)
    two_humps = lambda a: np.interp(a, [0, 0.05, 0.4, 0.5, 1], [0, 0.3, 0.31, 0.95, 1])  # noqa: E731
    assert br.optimum_on_roc(two_humps, EVEN, 0.5).fpr == pytest.approx(0.5)
    for broken in (lambda a: 1 - a, lambda a: 2 * a, lambda a: np.nan):
        with pytest.raises(br.InputError, match="roc"):
            br.optimum_on_roc(broken, EVEN, 0.5)


def test_quarter_circle_recovers_the_worked_example():
    posterior = br.fit(*quarter_circle(2_000_000), rng=0)
    decision = br.decide(posterior, CHURN, ci_prob=0.999)
    audit = br.audit(posterior, 0.9, CHURN, ci_prob=0.999)
    for interval, truth, width in [
        (decision.threshold_interval, 0.97308, 0.01),
        (decision.utility[1:], 952.628, 1),
        (audit.utility[1:], 950.308, 1),
        (audit.implied_eer[1:], 0.10867, 0.04),
        (audit.regret[1:], 952.628 - 950.308, 0.6),
    ]:
        assert interval[0] <= truth <= interval[1] < interval[0] + width
    assert audit.probability_too_low == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: br.Payoff(tp=0, fn=0, fp=0, tn=1),
        lambda: br.Payoff(tp=1, fn=0, fp=2, tn=1),
        lambda: br.Payoff(tp=np.inf, fn=0, fp=0, tn=1),
        lambda: br.Payoff(tp="1", fn=0, fp=0, tn=1),
        lambda: br.Payoff.from_costs(false_positive=-1, false_negative=1),
        lambda: br.Payoff.from_eer(0),
        lambda: br.Payoff.from_eer(1e308),
        lambda: br.load(None),
        lambda: EVEN.optimal_slope(1),
        lambda: br.decide(br.fit([0, 1], [0, 1]), 0.5),
        lambda: br.decide([0, 1], EVEN),
        lambda: br.decide(br.fit([0, 1], [0, 1]), EVEN, ci_prob=95),
        lambda: br.rates(br.fit([0, 1], [0, 1]), np.nan),
    ],
)
def test_bad_arguments(make):
    with pytest.raises(br.InputError, match="must"):
        make()


def test_rates_against_independent_draws():
    table = br.rates(
        br.fit_counts(br.Counts.from_confusion(tp=40, fn=10, fp=30, tn=120), rng=0), 0.5
    )
    rng = np.random.default_rng(1)
    r, a, p = rng.beta(41, 11, 200_000), rng.beta(31, 121, 200_000), rng.beta(51, 151, 200_000)
    tp, fn, fp, tn = p * r, p * (1 - r), (1 - p) * a, (1 - p) * (1 - a)
    expected = [r, a, 1 - a, 1 - r, tp / (tp + fp), tn / (tn + fn), r / a, (1 - r) / (1 - a)]
    expected += [tp + tn, 2 * tp / (2 * tp + fp + fn), tp + fp]
    for row, draws in zip(table.itertuples(), expected, strict=True):
        assert row.mean == pytest.approx(draws.mean(), abs=4 * draws.std() / np.sqrt(4000))
        inside = np.mean((draws >= row.low) & (draws <= row.high))
        assert inside == pytest.approx(0.95, abs=4 * np.sqrt(0.95 * 0.05 / 4000))


def test_rates_at_the_edges():
    posterior = br.fit([0] * 5 + [1] * 5, range(1, 11), rng=0)
    table = br.rates(posterior, 6)
    assert table.loc["tpr", ["low", "high"]].tolist() == pytest.approx([0.541, 0.996], abs=5e-4)
    assert table.loc["lr_positive", "mean"] == np.inf
    assert br.rates(posterior, 99).loc["tpr", "mean"] == pytest.approx(1 / 7)
    assert br.rates(posterior, 1).loc["fpr", "mean"] == pytest.approx(6 / 7)
    nobody = br.rates(posterior, np.inf)
    assert nobody.loc["tpr", "high"] == 0
    assert np.isnan(nobody.loc["precision", "mean"])
    assert 0.5 < br.auc(posterior).low < 1 == br.auc(posterior).high


def test_auc_interval_agrees_with_delong():
    labels, scores = binormal(1000)
    wins = scores[labels == 1][:, None] > scores[labels == 0]
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    auc = br.auc(br.fit(labels, scores, rng=0))
    assert auc.value == pytest.approx(wins.mean())
    assert auc[1:] == pytest.approx(stats.norm(wins.mean(), error).interval(0.95), abs=0.4 * error)


def test_hull_slopes_equal_isotonic_regression():
    rise, run = np.random.default_rng(0).exponential(size=(2, 50, 30))
    tpr, fpr = (np.c_[m[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros(50)] for m in (rise, run))
    expected = np.array(
        [isotonic_regression(y / x, weights=x).x for y, x in zip(rise, run, strict=True)]
    )
    for split in (1, 12, 30):
        slopes = hull_slopes(tpr[:, :split], fpr[:, :split], tpr[:, split:], fpr[:, split:])
        assert slopes == pytest.approx(expected[:, split - 1])


def test_implied_eer_spans_the_odds_of_two_levels():
    weights = np.array([9, 1, 8, 2, 2, 8]) * 100_000
    posterior = br.fit([0, 1] * 3, [1, 1, 2, 2, 3, 3], sample_weight=weights, rng=0)
    assert br.implied_eer(posterior, 3)[1:] == pytest.approx((0.25, 4), rel=0.01)
    assert br.implied_eer(posterior, np.inf) == pytest.approx((4, 4, np.inf), rel=0.01)


def test_expected_regret_equals_brute_force(bank_posterior):
    tpr, fpr, p = (curve_draws(bank_posterior, name) for name in ("tpr", "fpr", "prevalence"))
    gain = 450 * p[:, None] * tpr - 100 * (1 - p[:, None]) * fpr
    decision = br.decide(bank_posterior, CHURN)
    at_pick = gain[:, bank_posterior.thresholds == decision.threshold][:, 0]
    assert decision.expected_regret == pytest.approx((gain.max(axis=1) - at_pick).mean())
    audit = br.audit(bank_posterior, decision.threshold, CHURN)
    assert audit.regret.value == pytest.approx(decision.expected_regret)
    assert audit.gain_from_switching == (0, 0, 0)


def test_interval_and_audit_share_one_distribution(bank_posterior):
    low, high = br.decide(bank_posterior, CHURN, ci_prob=0.8).threshold_interval
    assert br.audit(bank_posterior, high, CHURN).probability_too_low <= 0.1
    beyond = bank_posterior.thresholds[bank_posterior.thresholds > high][0]
    assert br.audit(bank_posterior, beyond, CHURN).probability_too_high >= 0.9
    assert br.audit(bank_posterior, low, CHURN).probability_too_high <= 0.1


def test_every_interval_follows_ci_prob(bank_posterior):
    def widths(ci_prob):
        decision = br.decide(bank_posterior, CHURN, ci_prob=ci_prob)
        intervals = [
            decision.threshold_interval,
            decision.utility,
            decision.implied_eer,
            br.auc(bank_posterior, ci_prob=ci_prob),
            br.implied_eer(bank_posterior, 0.2, ci_prob=ci_prob),
            br.audit(bank_posterior, 0.5, CHURN, ci_prob=ci_prob).regret,
            *br.rates(bank_posterior, 0.2, ci_prob=ci_prob).itertuples(),
        ]
        return np.array([interval.high - interval.low for interval in intervals])

    assert (widths(0.5) < widths(0.95)).all()


def test_separated_classes_get_a_narrow_interval():
    posterior = br.fit([0] * 1000 + [1] * 1000, range(1, 2001), rng=0)
    decision = br.decide(posterior, EVEN)
    assert 980 <= decision.threshold_interval.low < 1001 < decision.threshold_interval.high <= 1020
    assert raised_codes(br.implied_eer, posterior, 1500) == {"eer-beyond-data"}


@pytest.mark.parametrize(
    ("prevalence", "pick", "needed"), [(0.005, np.inf, "negatives"), (0.995, -np.inf, "positives")]
)
def test_warns_when_the_prior_decides(prevalence, pick, needed):
    def decide(n):
        return br.decide(counted([0] * n + [1] * n, range(2 * n), prevalence=prevalence), EVEN)

    with pytest.warns(br.ReliabilityWarning, match=f"prior decides.*about 600 {needed}"):
        assert decide(100).threshold == pick
    enough = decide(600)
    assert enough.threshold == 600
    assert "prior-decides" not in codes(enough)


def test_warns_of_noise_and_few_cases_but_not_of_sound_data(bank_posterior):
    assert "no-better-than-chance" in codes(br.decide(br.fit(*binormal(300, shift=0)), EVEN))
    assert "few-cases" in raised_codes(br.decide, br.fit(*binormal(20)), EVEN)
    assert not raised_codes(br.decide, bank_posterior, CHURN)


def test_nobody_survives_words_and_json():
    decision = empirical([1, 0, 0, 0], [1, 2, 3, 4])
    record = json.loads(json.dumps(decision.to_dict(), allow_nan=False))
    assert record["threshold"] == record["threshold_interval"]["high"] == "inf"
    assert record["rates"]["precision"]["mean"] is None
    assert "flag nobody" in str(decision)
    assert "flag nobody" in decision._repr_html_()


def test_summary_reads_in_a_terminal_and_a_notebook(bank_posterior):
    decision = br.decide(bank_posterior, CHURN)
    assert max(map(len, str(decision).splitlines())) <= 80
    for words in ("P(flagged | positive)", "flagging nobody", "Implied EER", "4.5 false positives"):
        assert words in str(decision)
        assert words in decision._repr_html_()
    assert "score &gt;=" in decision._repr_html_()


def test_a_likelihood_ratio_is_printed_by_its_median():
    counts = br.Counts.from_confusion(tp=20, fn=5, fp=1, tn=58)
    audit = br.audit(br.fit_counts(counts, prior="jeffreys", rng=0), 0.5)
    rng = np.random.default_rng(0)
    ratios = rng.beta(20.5, 5.5, 100_000) / rng.beta(1.5, 58.5, 100_000)
    median = audit.rates.loc["lr_positive", "median"]
    assert np.mean(ratios < median) == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(4000))
    assert f" {median:.3g} " in next(line for line in str(audit).splitlines() if "LR+" in line)
    assert audit.rates.loc["lr_positive", "mean"] == pytest.approx(20.5 / 26 * 59 / 0.5)


def test_costs_in_the_wrong_units_are_not_blamed_on_the_test_set():
    labels, scores = binormal(20_000)
    posterior = br.fit(labels, scores, amount=np.full(20_000, 50_000), draws=50)
    with pytest.warns(br.ReliabilityWarning, match="per case, and a miss's is per unit of amount"):
        br.decide(posterior, br.Payoff.from_costs(false_positive=0.1, false_negative=0.4))


def test_implied_eer_warns_in_a_stretch_with_almost_no_positives():
    labels = np.isin(np.arange(1000), [3, 480, *range(900, 1000, 2)])
    posterior = br.fit(labels, range(1000), draws=50)
    assert raised_codes(br.implied_eer, posterior, 500) == {"eer-beyond-data"}
    assert not raised_codes(br.implied_eer, posterior, 940)


def test_a_printed_interval_keeps_its_distance_from_one():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.5
    scores = 1 / (1 + np.exp(-12 - 8 * rng.normal(y - 0.5)))
    decision = br.decide(br.fit(y, scores, draws=200, rng=0), EVEN)
    printed = str(decision).splitlines()[1].split(": ")[1].split(" to ")
    distances = [1 - float(end) for end in printed]
    assert distances == pytest.approx([1 - end for end in decision.threshold_interval], rel=0.2)
