"""Pooling the 2x2 tables of several studies."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayesroc as br
from tests.cli.test_cli import run
from tests.helpers import codes

pytestmark = pytest.mark.slow  # they sample with NUTS

TABLES = pd.DataFrame(
    {"tp": [40, 25, 61, 12], "fn": [9, 0, 20, 3], "fp": [20, 31, 15, 9], "tn": [150, 90, 240, 60]}
)
NAMES = ["<b>Oslo</b>", "$Lyon$", "007", "Graz"]


@pytest.fixture(scope="module")
def posterior(tmp_path_factory):
    counts = br.Counts.from_confusion(**TABLES, groups=NAMES)
    path = tmp_path_factory.mktemp("meta") / "fit.nc"
    br.fit_counts(counts, model="hierarchical", draws=300, chains=2, rng=0).save(path)
    return br.load(path)


def test_each_figure_is_named_for_what_it_is(posterior):
    meta = br.meta_analysis(posterior)
    pooled, new = (meta.table.loc[f"{kind}_sensitivity"] for kind in ("pooled", "predicted"))
    assert new["low"] < pooled["low"] < 138 / 170 < pooled["high"] < new["high"]
    for printout in (meta, posterior, br.decide(posterior, "youden")):
        assert f"ooled sensitivity {pooled['median']:.3g} and" in "".join(
            str(printout).split("\n")[:2]
        )
    exact = stats.binomtest(25, 25).proportion_ci()
    assert [*meta.studies.loc["$Lyon$", "sensitivity_low":"sensitivity_high"]] == pytest.approx(
        exact
    )
    assert "few-studies" in codes(meta)
    assert json.loads(json.dumps(meta.to_dict(), allow_nan=False))["studies"]["007"]["tp"] == 61
    assert meta.to_metrics()["studies.007.tp"] == 61


def test_a_table_has_no_threshold_and_no_auc(posterior):
    single = br.fit_counts(br.Counts.from_confusion(tp=40, fn=9, fp=20, tn=150), rng=0)
    for own in (posterior, single):
        decision = br.decide(own, "youden")
        assert decision.to_dict()["rule"] == "flag when the test is positive"
        assert "AUC" not in decision.accuracy.index
        assert "auc" not in decision.datatree["posterior"]
        with pytest.warns(br.ReliabilityWarning, match="single point"):
            assert np.isnan(br.auc(own).value)
    with pytest.raises(br.InputError, match="hierarchical"):
        br.meta_analysis(single)


def test_the_plots_show_the_studies(posterior):
    meta = br.meta_analysis(posterior)
    points = br.plots.summary_roc(meta).collections[0].get_offsets()
    assert points[0].tolist() == pytest.approx([20 / 170, 40 / 49])
    left, right = br.plots.paired_forest(meta)
    assert [label.get_text() for label in left.get_yticklabels()] == [
        *NAMES,
        "Pooled",
        "A new study",
    ]
    assert right.lines[0].get_xdata() == pytest.approx(TABLES["tn"] / (TABLES["tn"] + TABLES["fp"]))


def test_the_report_leads_with_the_pooled_rates(posterior, tmp_path):
    br.report(posterior, "youden", page := tmp_path / "page.html")
    text = page.read_text()
    assert text.index("Pooled sensitivity") < text.index("Decision:")
    assert "&lt;b&gt;Oslo" in text
    assert "= 0.5" not in text


def test_the_command(posterior, tmp_path, monkeypatch):
    def fitted(counts, **settings):  # sampling again would take a minute
        assert counts.groups == posterior.counts.groups
        assert np.array_equal(counts.by_group, posterior.counts.by_group)
        return posterior

    monkeypatch.setattr(br, "fit_counts", fitted)
    table = TABLES.assign(name=NAMES).rename(columns=str.upper)
    table.to_csv(file := tmp_path / "studies.csv", sep=";", index=False)
    result = run("meta", file, "--study", "name", "--report", page := tmp_path / "page.html")
    assert result.stdout.strip() == str(br.meta_analysis(posterior))
    assert "Decision" not in page.read_text()
    table.assign(TP=[1, 2, 0.5, 4]).to_csv(file, index=False)
    assert "counts of cases; got '0.5' at row 4" in run("meta", file).output


@pytest.mark.one_stack
def test_a_study_with_no_diseased_says_nothing_of_sensitivity():
    tp, fn = np.array([16, 24, 8, 32, 40, 0]), np.array([4, 6, 2, 8, 10, 0])
    counts = br.Counts.from_confusion(tp=tp, fn=fn, fp=[0] * 6, tn=[50, 40, 30, 60, 70, 50])
    posterior = br.fit_counts(counts, model="hierarchical", draws=500, rng=0)
    found = br.meta_analysis(posterior).table.loc["pooled_sensitivity"]

    # By quadrature over the first five studies. With no false positive, specificity adds little.
    mean, sd = np.linspace(-1, 4, 251)[:, None, None], np.linspace(0.005, 3, 150)[:, None]
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    density = stats.norm.pdf(mean[..., 0], 0, 5) * stats.expon.pdf(sd[:, 0])
    for caught, missed in zip(tp[:5], fn[:5], strict=True):
        density *= stats.binom.pmf(caught, caught + missed, expit(mean + sd * nodes)) @ weights
    below = density.sum(axis=1).cumsum() / density.sum()
    exact = expit(np.interp([0.5, 0.025, 0.975], below, mean.ravel()))
    assert found["low"] > 0.69
    assert found.tolist() == pytest.approx(exact, abs=0.02)  # three Monte Carlo errors of an end
