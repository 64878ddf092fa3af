"""What `explore` writes and refuses. test_in_browser.py runs the page."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import bayesroc as br
from bayesroc.cli import main
from bayesroc.exploring.candidates import LEAST_CASES
from tests.exploring.pages import COSTS, KINDS, fitted, marks_between, page_of, tables_of
from tests.helpers import binormal, codes


def test_counts_are_only_at_thresholds_several_cases_apart():
    (_, scores), _, _ = KINDS["plain"]
    in_use = np.nextafter(np.sort(scores)[scores.size - 2], np.inf)  # it flags a single case
    tables = tables_of(br.explore(fitted("plain"), COSTS, current_threshold=in_use))
    thresholds = np.array(tables["candidates"]["thresholds"], dtype=float)
    marks = thresholds[tables["candidates"]["marks"]]
    cases = np.histogram(scores, marks)[0]
    assert LEAST_CASES <= cases.min() <= cases.max() < 2 * LEAST_CASES
    assert {len(rates["tpr"]) for rates in tables["rates"]} == {len(marks)}
    assert br.decide(fitted("plain"), COSTS).threshold in marks


def test_draws_that_come_without_counts_are_spaced_by_their_spread():
    (_, scores), _, _ = KINDS["plain"]
    own = br.Posterior.from_datatree(fitted("plain").datatree.sel(draw=slice(0, 99)))
    candidates = tables_of(br.explore(own, COSTS))["candidates"]
    marks = np.array(candidates["thresholds"], dtype=float)[candidates["marks"]]
    assert np.median(np.histogram(scores, marks)[0]) in (LEAST_CASES, LEAST_CASES + 1)


def test_the_finer_curve_gives_away_no_label():
    (labels, scores), _, _ = KINDS["plain"]
    tables = tables_of(page_of("plain"))
    thresholds = np.array(tables["candidates"]["thresholds"], dtype=float)
    cases, positives = (np.histogram(some, thresholds)[0] for some in (scores, scores[labels == 1]))
    rises, runs = (-np.diff(tables["curves"][0][rate]) for rate in ("tpr", "fpr"))
    risks, shares = rises / (rises + runs), positives / cases
    assert np.count_nonzero(np.diff(shares) < 0) > 10
    assert (np.diff(risks) > 0).mean() > 0.95  # it rises whatever the next labels are


def test_the_scores_cannot_be_worked_back_from_the_thresholds():
    """Each midpoint would give the next score from the last, if no gap were left out."""
    (_, scores), _, _ = KINDS["plain"]
    tables = tables_of(page_of("plain"))
    cases = np.histogram(scores, np.array(tables["candidates"]["thresholds"], dtype=float))[0]
    assert cases.max() == 3  # so that the pick is at most two cases off
    assert np.count_nonzero(cases[1:-1] == 1) <= 2  # beside the outermost, or the opening pick
    assert len(tables["fitted"]["picks"]["answers"]) <= len(cases) + 1


def test_no_interval_but_the_opening_one_ends_at_a_score():
    (_, scores), _, _ = KINDS["plain"]
    tables = tables_of(page_of("plain"))
    views = tables["fitted"], *tables["stated"]
    ends = {end for view in views for answer in view["intervals"]["answers"] for end in answer[2:]}
    assert len(ends) > 20
    assert ends <= {*tables["candidates"]["labels"], *(f"{x:g}" for x in tables["scale"]["bounds"])}
    assert not {f"{score:.4g}" for score in (scores.min(), scores.max())} & ends


@pytest.mark.parametrize("unit", [5e-324, 1e-3, 1e6, 1.7e307])
def test_the_bounds_hold_the_scores_at_any_size(unit):
    scores = unit * np.arange(1.0, 11)
    posterior = br.fit([0, 0, 0, 1, 0, 1, 0, 1, 1, 1], scores, draws=10, rng=0)
    lowest, highest = map(float, tables_of(br.explore(posterior, COSTS))["scale"]["bounds"])
    assert lowest <= scores[0] < scores[-1] <= highest


def test_an_end_of_the_interval_is_not_rounded_past_a_candidate():
    labels, scores = binormal(100)
    posterior = br.fit(labels, 100 * expit(12 * scores), draws=100, rng=0)
    page = br.explore(posterior, payoff := br.Payoff.from_eer(0.6))
    decision = br.decide(posterior, payoff)
    assert str(decision).count(" to 100\n") == 1
    shown = float(tables_of(page)["openingInterval"][-1])
    assert marks_between(page, 100, decision.threshold_interval.high) > 0
    assert marks_between(page, shown, decision.threshold_interval.high) == 0


def test_no_score_is_on_the_page():
    (_, scores), _, _ = KINDS["plain"]
    assert not [score for score in scores if f"{abs(score):.10f}"[:-2] in page_of("plain").html]


def test_it_names_no_address_and_forbids_requests():
    page = page_of("plain").html
    assert re.findall(r"https?://[^\"']*", page) == ["http://www.w3.org/2000/svg"]
    assert "default-src 'none'" in page
    assert "unsafe" not in page


def test_the_file_is_the_page_and_a_refusal_leaves_it_whole(tmp_path):
    path = tmp_path / "page.html"
    page = br.explore(fitted("levels"), COSTS, path, title="Zürich \ud800")
    with pytest.raises(br.InputError, match="current_threshold must be one of"):
        br.explore(fitted("levels"), COSTS, path, "grave")
    assert path.read_bytes().decode() == page.html
    assert list(tmp_path.iterdir()) == [path]


def test_warnings_are_those_of_decide():
    page = page_of("useless")
    assert "no-better-than-chance" in codes(page)
    assert codes(page) == codes(br.decide(fitted("useless"), COSTS))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"payoff": "youden"}, "needs a cost for each error; got 'youden'"),
        ({"payoff": lambda outcomes: outcomes.f1}, "needs a cost for each error"),
        ({"payoff": [br.Action("pass", positive=0, negative=1)]}, "For several actions"),
        ({"payoff": None}, "payoff must be"),
        ({"payoff": br.Payoff.from_eer(1e12)}, "ROC slope from"),
        ({"posterior": br.fit_confusion([[8, 2], [1, 9]])}, "needs one Posterior"),
        ({"posterior": br.fit([0, 1, 1], [1, 2, 3], amount=[1, 2, 3])}, "fit with amounts"),
        ({"posterior": "scores.csv"}, "posterior must be"),
        ({"constraints": br.AtLeast("precision", 0.999)}, "must leave a threshold"),
        ({"constraints": br.MaxGap("tpr", 0.1)}, "decide_each"),
        ({"current_threshold": br.Policy(thresholds={"de": 0.3})}, "must be one threshold"),
        ({"current_threshold": float("nan")}, "current_threshold must be a number"),
        ({"cases_per_month": 0}, "cases_per_month must be"),
        ({"cases_per_month": 10**16}, "cases_per_month must be at most"),
        ({"title": 3}, "title must be a string"),
        ({"path": "no-such-folder/page.html"}, "folder that exists"),
    ],
)
def test_what_it_cannot_show_is_refused(changes, message):
    with pytest.raises(br.InputError, match=message):
        br.explore(**{"posterior": fitted("plain"), "payoff": COSTS} | changes)


def test_too_many_thresholds_are_refused():
    grid = np.linspace(-3, 3, 5001)
    posterior = br.fit(*binormal(50), thresholds=grid, model="beta-binomial", draws=10)
    with pytest.raises(br.InputError, match="at most 5,000 thresholds"):
        br.explore(posterior, COSTS)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels, scores = binormal(200)
    pd.DataFrame({"y": labels, "s": scores.round()}).to_csv("cases.csv", index=False)
    start = "explore cases.csv --label y --score s --seed 0 --draws 50"
    return lambda flags: CliRunner().invoke(main, f"{start} {flags}".split())


def test_the_command_writes_what_python_does(run, tmp_path):
    result = run(
        "--cost-fp 100 --cost-fn 450 --threshold 2 --at-most fpr=0.3 --cases-per-month 70 "
        "--title Calls --ci-prob 0.8 --out page.html"
    )
    assert result.stderr.startswith("Wrote page.html")
    cases = pd.read_csv("cases.csv")
    posterior = br.fit(cases["y"], cases["s"], draws=50, rng=0)
    limit, options = br.AtMost("fpr", 0.3), {"cases_per_month": 70, "ci_prob": 0.8}
    page = br.explore(posterior, COSTS, None, 2, limit, title="Calls", **options)
    assert (tmp_path / "page.html").read_text("utf-8") == page.html


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--eer 1 --out cases.csv", "would overwrite the input"),
        ("--cost-fp 1 --out page.html", "Give --cost-fp and --cost-fn, or --eer"),
        ("--eer 1 --threshold high --out page.html", "expected NUMBER"),
    ],
)
def test_the_command_refuses(run, tmp_path, flags, message):
    result = run(flags)
    assert result.exit_code in (1, 2)
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cases.csv"]


@pytest.mark.one_stack
def test_the_demo_offers_the_page_and_writes_it(tmp_path):
    assert "demo --explore" in CliRunner().invoke(main, ["demo"]).stdout
    result = CliRunner().invoke(main, ["demo", "--explore", str(tmp_path / "page.html")])
    assert "Decision: flag when" in result.stdout
    assert "<h1>Whom should a bank call?</h1>" in (tmp_path / "page.html").read_text("utf-8")
