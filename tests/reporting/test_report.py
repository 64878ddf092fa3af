"""The page: what it says, that it stands alone, and that a failure harms nothing."""

import base64
import html
import json
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from matplotlib import pyplot
from sklearn.metrics import confusion_matrix, roc_auc_score

import bayesroc as br
from bayesroc.cli import main
from bayesroc.plots import rates as rate_plots
from bayesroc.reporting import page
from bayesroc.reporting.subject import Scope
from tests.helpers import CHURN, EVEN, binormal

Y, S = binormal(150)
POSTERIOR = br.fit(Y, S, draws=250, rng=0)
HOSTILE = "<script>$\\nope{ & $ 分\x00"


def write(folder, posterior, payoff=EVEN, *arguments, **options):
    diagnostics = br.report(posterior, payoff, folder / "page.html", *arguments, **options)
    return diagnostics, (folder / "page.html").read_text("utf-8")


def figure_texts(source):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', source)
    return ["".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in images]


@pytest.fixture
def short_page(monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", page.SECTIONS[:7])


@pytest.mark.slow
def test_the_whole_page(tmp_path):
    pyplot.get_backend()  # Matplotlib settles this on first use
    with matplotlib.rc_context({"text.usetex": True}):
        before = dict(matplotlib.rcParams.copy()), pyplot.get_fignums()
        diagnostics, source = write(
            tmp_path, POSTERIOR, CHURN, 2, ci_prob=0.8, title=HOSTILE, score_name=HOSTILE
        )
        assert (dict(matplotlib.rcParams.copy()), pyplot.get_fignums()) == before
    assert diagnostics.to_dict() == br.diagnose(POSTERIOR, CHURN).to_dict()
    absent = "Pooled accuracy", "The known groups", "Costs by case"
    absent += "The new model", "The rule in production"
    headings = [
        name for name, _, scope in page.SECTIONS if Scope.THRESHOLD in scope and name not in absent
    ]
    assert re.findall("<h2>(.*)</h2>", source) == headings
    text = html.unescape(source)
    for result in (
        br.decide(POSTERIOR, CHURN, ci_prob=0.8),
        br.audit(POSTERIOR, 2, CHURN, ci_prob=0.8),
    ):
        summary = result.summary()
        assert all(line in text for line in summary.headline)
        rows = [row for row in summary.rows if not re.match("TPR|FPR|Prec|NPV|LR", row.label)]
        assert all(f"<td>{row.value}</td><td>{row.interval}</td>" in text for row in rows)
    for words in (
        "comes from its counts",
        "rng=0",
        "Power-scaling w",
    ):
        assert words in text
    assert "Traces</h3>" in source
    assert all(url.startswith(("data:", "#")) for url in re.findall('(?:src|href)="(.*?)"', source))
    assert "<script" not in source
    assert f"<h1>{HOSTILE}</h1>" in text
    assert any(HOSTILE[:-1] in figure for figure in figure_texts(source))


@pytest.mark.slow
def test_independent_draws_get_no_traces(tmp_path):
    _, source = write(tmp_path, br.fit(Y, S, model="beta-binomial", draws=200, rng=0))
    assert "These draws are independent" in source
    assert "Traces</h3>" not in source


@pytest.mark.slow
def test_the_smooth_model_with_lower_scores_flagged(tmp_path):
    posterior = br.fit(Y, -S, model="smooth", higher_is_positive=False, chains=1, rng=0)
    diagnostics, source = write(tmp_path, posterior)
    assert "flag when score &lt;= " in source
    assert f"labels is {diagnostics.loo['elpd']:.1f}" in source
    assert all(f"{name}</h3>" in source for name in ("Pareto k", "Traces", "of the model"))
    assert "there is only one" in source
    assert "The threshold in use" not in source


@pytest.mark.slow
def test_draws_from_another_sampler(tmp_path):
    noise = (("chain", "draw"), np.random.default_rng(0).normal(size=(4, 250)))
    stats = xr.Dataset({"energy": noise, "diverging": (noise[0], noise[1] > 2)})
    groups = {"posterior": POSTERIOR.datatree["posterior"].to_dataset(), "sample_stats": stats}
    _, source = write(tmp_path, br.Posterior.from_datatree(xr.DataTree.from_dict(groups)))
    assert source.index("Warning: NUTS had") < source.index("<h2>Evidence")
    assert "Energy</h3>" in source
    assert "came without their cases" in source


@pytest.mark.slow
def test_one_confusion_matrix_and_flagging_nobody(tmp_path):
    posterior = br.fit_counts(br.Counts.from_confusion(tp=40, fn=10, fp=300, tn=650), rng=0)
    diagnostics, source = write(tmp_path, posterior, EVEN, 0.5)
    assert diagnostics.threshold == np.inf
    assert "Decision: flag nobody" in source
    assert not re.search(
        r"\bnan\b", re.sub('src=".*?"', "", source) + "".join(figure_texts(source))
    )


def test_a_failing_figure_raises_and_leaves_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setattr(rate_plots, "draw_roc", lambda *_: 1 / 0)
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(ZeroDivisionError):
        write(tmp_path, POSTERIOR)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "bad",
    [{"ci_prob": 95}, {"current_threshold": "high"}, {"title": 3}, {"path": "no/such/a.html"}],
)
def test_bad_arguments(tmp_path, bad):
    with pytest.raises(br.InputError, match=f"{next(iter(bad))} must"):
        br.report(POSTERIOR, EVEN, **{"path": tmp_path / "page.html", **bad})


@pytest.mark.slow
@pytest.mark.usefixtures("short_page")
@pytest.mark.parametrize(
    ("eer", "flags", "status"), [(1, ["--strict"], 0), (1000, [], 0), (1000, ["--strict"], 3)]
)
def test_the_command(tmp_path, eer, flags, status):
    data, out = tmp_path / "data.csv", tmp_path / "page.html"
    np.savetxt(data, np.c_[Y, S], fmt=["%d", "%.17g"], delimiter=",", header="y,s", comments="")
    arguments = ["report", data, "--label", "y", "--score", "s", "--eer", eer, "--seed", 0, *flags]

    def run(*more):
        return CliRunner().invoke(main, list(map(str, [*arguments, *more])), catch_exceptions=False)

    result = run("--out", out, "--threshold", 2, "--json")
    assert result.exit_code == status
    expected = br.diagnose(br.fit(Y, S, rng=0), br.Payoff.from_eer(eer))
    assert json.loads(result.stdout) == expected.to_dict()
    assert "Audit of: flag when score &gt;= 2" in out.read_text("utf-8")
    assert "would overwrite" in run("--out", data).stderr


@pytest.mark.slow
@pytest.mark.parametrize("payoff", [CHURN, "recall"])
def test_the_options_of_decide_reach_every_section(tmp_path, payoff):
    cap = br.AtMost("fpr", 0.1, probability=0.9)
    diagnostics, source = write(tmp_path, POSTERIOR, payoff, constraints=iter([cap]))
    decision = br.decide(POSTERIOR, payoff, [cap])
    assert diagnostics.threshold == decision.threshold != br.decide(POSTERIOR, CHURN).threshold
    assert decision.summary().headline[0] in html.unescape(source)
    assert diagnostics.checks.loc["prior", "status"] == "pass"
    assert "more cases and choosing again would gain" in source
    if payoff is CHURN:  # no cost can loosen a cap that binds
        assert "for an EER from 0 to" in source


@pytest.mark.slow
def test_the_page_opens_with_the_real_counts_and_leaves_out_what_does_not_apply(tmp_path):
    scores = np.where(np.arange(150) == 0, np.nan, S)
    posterior = br.fit(Y, scores, design_weight=3.7 - Y, nan_policy="omit", draws=250, rng=0)
    limit = br.AtLeast("specificity", 0.6)
    diagnostics, source = write(tmp_path, posterior, "youden", score_name="IL-6", constraints=limit)
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", source.split("<main>")[1])).split())
    flagged, labels = S[1:] >= diagnostics.threshold, Y[1:]
    tp, fp = labels[flagged].sum(), (1 - labels)[flagged].sum()
    expected = ["Verdict", "specificity >= 0.6", "Cases 149", "1 row(s) with a missing", "IL-6"]
    expected += [f"Flagged {tp} {fp} {tp + fp} ", "Sensitivity = P(flagged | positive)", "AUC ="]
    places = [
        text.index(words, 0 if index < 3 else text.index("Cases 149"))
        for index, words in enumerate(expected)
    ]
    assert places == sorted(places)
    assert not re.search(r"must be|tnr >=|Other costs|Model fit|\.\d{5,} positives", text)


def test_the_table_of_accuracy_leads_with_new_cases(tmp_path, short_page):
    _, source = write(tmp_path, POSTERIOR)
    first = re.search(r"Sensitivity = .*?<td>([\d.]+) ", source, re.DOTALL)[1]
    decision = br.decide(POSTERIOR, EVEN)
    assert first == f"{decision.out_of_sample.loc['tpr', 'mean']:.3f}"
    assert first != f"{decision.accuracy.loc['Sensitivity', 'estimate']:.3f}"


def test_the_table_of_accuracy_equals_the_counts_and_reaches_a_file(tmp_path):
    audit = br.audit(br.fit(Y, S, prior="haldane", rng=0), 1)
    (tn, fp), (fn, tp) = confusion_matrix(Y, S >= 1)
    sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
    expected = [sensitivity, specificity, tp / (tp + fp), tn / (tn + fn)]
    expected += [sensitivity / (1 - specificity), (1 - sensitivity) / specificity]
    assert audit.accuracy["estimate"].tolist() == pytest.approx(
        [*expected, roc_auc_score(Y, S)], rel=0.03
    )
    assert audit.accuracy.loc["NPV", "observed"] == f"{tn} of {tn + fn}"
    pd.DataFrame({"y": Y, "s": S}).to_csv(data := tmp_path / "data.csv")
    flags = ["--label", "y", "--score", "s", "--eer", "1", "--seed", "0", "--csv"]
    CliRunner().invoke(main, ["decide", str(data), *flags, str(tmp_path / "table.csv")])
    table, decision = (
        pd.read_csv(tmp_path / "table.csv", index_col=0),
        br.decide(br.fit(Y, S, rng=0), EVEN),
    )
    assert table["low"].to_dict() == pytest.approx(decision.accuracy["low"].to_dict())
    assert table.loc["PPV", "new_high"] == pytest.approx(
        decision.out_of_sample.loc["precision", "high"]
    )


def test_every_result_prints_in_a_terminal_and_a_notebook():
    for result, words in [
        (br.diagnose(POSTERIOR, EVEN), "checks passed"),
        (br.sensitivity.tipping_points(POSTERIOR, EVEN), "Prevalence"),
        (br.sensitivity.robust_choice(POSTERIOR, EVEN, eer=[0.5, 2]), "Worst regret"),
    ]:
        assert words in str(result)
        assert max(map(len, str(result).splitlines())) <= 80
        assert words in "".join(ElementTree.fromstring(result._repr_html_()).itertext())
