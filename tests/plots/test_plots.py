"""The plots show the numbers that the rest of the package reports."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.metrics import precision_recall_curve

import bayesroc as br
from tests.helpers import CHURN, EVEN, binormal, counted

Y, S = binormal(200)
POSTERIOR = br.fit(Y, S, draws=250, rng=0)
SCALES = {
    "saturated": 1 / (1 + np.exp(-25 * S)),
    "skewed": np.exp(8 * S),
    "tiny": S * 1e-200,
    "offset": 1e9 + S / 100,
    "few levels": S.round(),
    "one level": np.ones_like(S),
}


@pytest.fixture
def ax():
    return Figure().add_subplot()


def line(ax, label):
    (match,) = (line for line in ax.lines if line.get_label().startswith(label))
    return match


def test_importing_the_package_leaves_the_slow_libraries_alone():
    code = "import sys, bayesroc.cli; assert not {'matplotlib', 'pymc'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_roc(ax):
    assert br.plots.roc(POSTERIOR, CHURN, current_threshold=2, ax=ax) is ax
    for label, threshold in (("Chosen", br.decide(POSTERIOR, CHURN).threshold), ("In use", 2)):
        expected = br.rates(POSTERIOR, threshold).loc[["fpr", "tpr"], "mean"]
        assert line(ax, label).get_xydata()[0] == pytest.approx(expected.to_numpy())
    slope = CHURN.optimal_slope(float(POSTERIOR.datatree["risk_curve/exact"]["prevalence"]))
    assert line(ax, "Slope").get_slope() == pytest.approx(slope)


def test_the_band_follows_ci_prob():
    def area(ci_prob):
        ax = br.plots.roc(POSTERIOR, CHURN, ci_prob=ci_prob, ax=Figure().add_subplot())
        x, y = ax.collections[0].get_paths()[0].vertices.T
        return abs(np.trapezoid(y, x))

    assert area(0.95) / area(0.5) == pytest.approx(1.96 / 0.674, rel=0.2)


def test_utility_peaks_at_the_decision(ax):
    decision = br.decide(POSTERIOR, CHURN)
    br.plots.utility(POSTERIOR, CHURN, ax=ax)
    x, by_curve = line(ax, "Risk curve").get_data()
    _, by_counts = line(ax, "Counts").get_data()
    assert x[by_curve.argmax()] == pytest.approx(decision.threshold)
    assert by_curve.max() == pytest.approx(decision.expected_utility.max().item())
    assert by_counts[by_curve.argmax()] == pytest.approx(decision.utility.value)


def test_implied_eer(ax):
    decision = br.decide(POSTERIOR, CHURN)
    x, y = line(br.plots.implied_eer(POSTERIOR, CHURN, ax=ax), "Median").get_data()
    assert y[x == decision.threshold] == pytest.approx(decision.implied_eer.value)
    assert line(ax, "Your EER").get_ydata()[0] == CHURN.eer


@pytest.mark.parametrize("higher", [True, False])
@pytest.mark.parametrize(("eer", "end"), [(1e4, "nobody"), (1e-4, "everybody")])
def test_mass_on_an_infinity_stands_over_its_label(ax, higher, eer, end):
    posterior = counted(Y, S if higher else -S, higher_is_positive=higher, rng=0)
    br.plots.best_threshold(posterior, br.Payoff.from_eer(eer), ax=ax)
    tallest = max(ax.patches, key=lambda bar: bar.get_height())
    (tick,) = (label for label in ax.get_xticklabels() if end in label.get_text())
    assert tallest.get_height() > 0.9
    assert 0 < tick.get_position()[0] - tallest.get_x() < tallest.get_width()
    assert (tick.get_position()[0] > 0) == (higher == (end == "nobody"))


@pytest.mark.parametrize("name", SCALES)
def test_any_scale_fills_the_axis(ax, name):
    posterior = br.fit(Y, SCALES[name], draws=50, rng=0)
    br.plots.utility(posterior, EVEN, ax=ax).figure.draw_without_rendering()

    def along(x):
        return (ax.transData - ax.transAxes).transform(np.c_[x, np.zeros(len(x))])[:, 0]

    assert np.diff(along(ax.get_xticks())).min() > 0.05
    if len(posterior.thresholds) > 20:
        assert np.ptp(along(np.quantile(SCALES[name], [0.25, 0.75]))) > 0.2


def test_confusion(ax):
    posterior = br.fit_counts(br.Counts.from_confusion(tp=39, fn=9, fp=29, tn=69), rng=0)
    br.plots.confusion(posterior, br.Payoff.from_eer(0.5), ax=ax)
    texts = [text.get_text() for text in ax.texts]
    assert texts[1::4] == ["80.0%", "20.0%", "30.0%", "70.0%"]
    assert texts[4] == "P(not flagged | positive)"


def test_prior_against_posterior(ax):
    posterior = br.fit(Y, S, prior=br.Prior(tpr=br.Beta(9, 3)), rng=0)
    x, y = line(br.plots.prior_posterior(posterior, 1, ax=ax), "Prior Beta(9, 3)").get_data()
    assert x[y.argmax()] == pytest.approx(0.8, abs=0.01)
    edges = ax.patches[0].get_data().edges
    assert edges[0] < br.rates(posterior, 1).loc["tpr", "mean"] < edges[-1]
    bare_draws = br.Posterior.from_datatree(posterior.datatree.drop_nodes("counts"))
    with pytest.raises(br.InputError, match="known Beta prior"):
        br.plots.prior_posterior(bare_draws, 1)


def test_sweep_map(ax):
    values = (("eer", "prevalence"), [[-np.inf, 0.2], [0.3, 0.4], [0.5, np.inf]])
    sweep = xr.Dataset({"best_threshold": values}, {"eer": [1.0, 2, 3], "prevalence": [0.1, 0.2]})
    br.plots.sweep_map(sweep, ax=ax)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert (cells[0.5, 0.5], cells[2.5, 0.5], cells[2.5, 1.5]) == ("-inf", "0.5", "inf")
    with pytest.raises(br.InputError, match="prevalence and eer alone"):
        br.plots.sweep_map(sweep.expand_dims(prior=["laplace", "haldane"]), ax=ax)


def test_a_large_sweep_gets_a_colour_bar(ax):
    sweep = br.sensitivity.sweep(POSTERIOR, EVEN, prevalence=[0.2, 0.3], eer=np.arange(1, 10) / 4)
    br.plots.sweep_map(sweep, ax=ax)
    lowest = float(ax.figure.axes[1].get_yticklabels()[0].get_text())
    assert lowest == pytest.approx(float(sweep["best_threshold"].min()), rel=0.01)


def test_value_of_data(ax):
    study = br.sensitivity.value_of_data(POSTERIOR, EVEN, sizes=[50, 500])
    br.plots.value_of_data(study, ax=ax)
    assert ax.lines[0].get_xydata() == pytest.approx(np.c_[[50, 500], study["evsi"]])


def test_precision_recall_and_the_observed_points(ax):
    br.plots.precision_recall(POSTERIOR, CHURN, ax=ax)
    precision, recall, _ = precision_recall_curve(Y, S)
    seen = np.c_[recall, precision]
    for point in line(ax, "Observed").get_xydata():
        assert abs(seen - point).sum(axis=1).min() < 1e-12
    expected = br.decide(POSTERIOR, CHURN).rates.loc[["tpr", "precision"], "mean"]
    assert line(ax, "Chosen").get_xydata()[0] == pytest.approx(expected.to_numpy(), abs=0.01)


@pytest.mark.parametrize("amount", [None, np.full(20_000, 50)])
def test_risk_follows_the_true_curve_whatever_the_amounts(ax, amount):
    posterior = br.fit(*binormal(20_000), model="smooth", amount=amount, draws=100, rng=0)
    x, risk = line(br.plots.risk(posterior, CHURN, ax=ax), "Median").get_xydata()[1:-1].T
    assert risk == pytest.approx(1 / (1 + 7 / 3 * np.exp(-1.5 * (x - 0.75))), abs=0.03)


@pytest.mark.parametrize(
    ("options", "names"), [({}, ["1", "2", "5"]), ({"thresholds": [3]}, ["< 3", "5"])]
)
def test_a_few_scores_get_a_bar_each(ax, options, names):
    br.plots.scores(br.fit([0, 0, 0, 1, 1], [1, 1, 2, 2, 5], **options), CHURN, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == names
    assert [bar.get_height() for bar in ax.patches][-1] == 0.5


def test_risk_may_fall_as_the_score_rises(ax):
    labels = np.concatenate([np.arange(200) < positives for positives in (20, 140, 40, 160)])
    br.plots.risk(br.fit(labels, np.repeat([1, 2, 3, 4], 200), rng=0), CHURN, ax=ax)
    assert ax.lines[0].get_ydata() == pytest.approx([0.1, 0.7, 0.2, 0.8], abs=0.01)


@pytest.mark.parametrize(
    "transform", [np.asarray, np.exp, lambda s: expit(25 * s - 30), np.negative]
)
def test_the_bars_beyond_the_threshold_are_the_flagged_cases(ax, transform):
    scores, sign = transform(S), -1 if transform is np.negative else 1
    posterior = br.fit(Y, scores, higher_is_positive=sign > 0, draws=20)
    decision = br.decide(posterior, CHURN)
    corners = br.plots.scores(posterior, CHURN, ax=ax).patches[1].get_xy()
    tops = corners[1 : 1 + 2 * (len(corners) // 4)].reshape(-1, 2, 2)
    beyond = sign * tops[..., 0].mean(axis=1) > sign * decision.threshold
    assert tops[beyond, 0, 1].sum() == pytest.approx(decision.predict(scores[Y == 1]).mean())
    assert tops[:, 0, 1].max() < 0.5


def test_risk_shades_each_action_up_to_its_threshold(ax):
    utilities = {"pass": (-9, 0), "check": (-2, -1), "stop": (0, -5)}
    actions = [br.Action(name, positive=p, negative=n) for name, (p, n) in utilities.items()]
    bands = br.plots.risk(POSTERIOR, actions, ax=ax).patches
    assert "Chosen" not in [drawn.get_label() for drawn in ax.lines]
    assert [band.get_label().strip() for band in bands] == [*utilities]
    assert [band.get_x() for band in bands[1:]] == [*br.triage(POSTERIOR, actions).thresholds]


def test_scores_mark_the_detection_limit(ax):
    br.plots.scores(br.fit(Y, S, detection_limit=-0.5, draws=100, rng=0), EVEN, ax=ax)
    assert line(ax, "Detection limit").get_xdata()[0] == -0.5


@pytest.mark.parametrize("quantity", ["threshold", "tpr"])
def test_a_forest_of_pickled_decisions(ax, quantity):
    decisions = br.decide_each(counted(Y, S, groups=np.arange(200) % 2, draws=50, rng=0), EVEN)
    br.plots.forest(pickle.loads(pickle.dumps(decisions)), quantity, ax=ax)
    assert ax.lines[-1].get_xdata() == pytest.approx(decisions.table[quantity].to_numpy())
