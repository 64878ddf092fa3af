"""The commands, plots and pages of both, and every result's flat numbers."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import bayesroc as br
from bayesroc._json import flat_numbers
from bayesroc.cli import main
from bayesroc.text.summary import Summarised

pytestmark = pytest.mark.filterwarnings("ignore::bayesroc.ReliabilityWarning")
FLOOR = br.AtLeast("recall", 0.6)
REPLACE = "replace log.csv --label label --old-score score_b --new-score score"
MONITOR = "monitor rule.json log.csv --period week --label label"


@pytest.fixture
def log(bank, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = bank.assign(week=bank.index // 250 + 1)
    log.to_csv("log.csv", index=False)
    (tmp_path / "rule.json").write_text(
        br.Policy(thresholds=0.2, about={"score": "score"}).to_json()
    )
    settings = {"constraints": [repr(br.AtLeast("recall", 0.9))]}
    limited = br.Policy(thresholds=0.2, about={"score": "score", "settings": settings})
    (tmp_path / "limited.json").write_text(limited.to_json())
    return log


@pytest.fixture(scope="module")
def gate(bank):
    groups = bank["group"].replace("may", "<b>$\\frac$")
    return br.replace_model(bank["label"], bank["score_b"], bank["score"], 0.2, groups=groups)


@pytest.fixture(scope="module")
def watch(bank):
    return br.monitor(0.2, bank.index // 250, bank["label"], bank["score"], FLOOR, maturity=1)


def run(command):
    return CliRunner().invoke(main, command.split())


@pytest.mark.one_stack
def test_replace_prints_what_python_does_and_writes_the_rule(log, tmp_path):
    result = run(f"{REPLACE} --threshold 0.2 --groups group --strict --json --policy new.json")
    gate = br.replace_model("label", "score_b", "score", 0.2, groups="group", data=log)
    assert (result.exit_code, json.loads(result.stdout)) == (0, gate.to_dict())
    assert br.Policy.from_json((tmp_path / "new.json").read_text()) == gate.policy


def test_a_model_that_fails_the_gate_gets_no_rule(log, tmp_path):
    command = "replace log.csv --old-score score --new-score score_b --old-policy rule.json"
    for flags in ("--label label", "--match share_flagged"):
        result = run(f"{command} {flags} --strict --policy new.json")
        assert result.exit_code == 3
        assert "the verdict is 'unclear'" in result.stderr
    assert not (tmp_path / "new.json").exists()
    assert run(f"{command} --label label").exit_code == 0


@pytest.mark.one_stack
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_monitor_prints_what_python_does(log, suffix):
    days = pd.Timestamp("2025-01-06") + pd.to_timedelta(log.index, "h")
    labels = log["label"].map({0: "no", 1: "yes"}).mask(log.index % 9 == 0)
    log = log.assign(week=days, label=labels)[["week", "label", "score"]][:1500]
    getattr(log, f"to_{suffix.replace('xlsx', 'excel')}")(f"dated.{suffix}", index=False)
    flags = "--at-least recall=0.7 --every week --maturity 7D --strict --json"
    result = run(f"{MONITOR.replace('log.csv', f'dated.{suffix}')} {flags}")
    options = {"every": "week", "maturity": "7 days", "pos_label": "yes", "data": log}
    watch = br.monitor(0.2, "week", "label", "score", br.AtLeast("recall", 0.7), **options)
    assert (result.exit_code, json.loads(result.stdout)) == (3, watch.to_dict())


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (f"{MONITOR} --at-least recall=0.3 --strict", 0, "No alarm"),
        (f"{MONITOR} --at-least recall=0.3 --csv log.csv", 2, "would overwrite the input"),
        (f"{MONITOR} --at-least recall=0.3 --score score_b", 1, "has 'score' too"),
        (MONITOR, 2, "--at-least"),
        (f"{MONITOR.replace('rule', 'limited')} --strict", 3, "recall >= 0.9 is shown to be"),
        ("monitor rule.json log.csv --period week --at-most share_flagged=0.05", 0, "period 1"),
        ("monitor rule.json log.csv --period group --at-most share_flagged=0.5", 1, "--period"),
        (f"{REPLACE} --old-policy rule.json --policy rule.json", 2, "would overwrite the input"),
        (REPLACE, 2, "--threshold or --old-policy"),
        (f"{REPLACE} --threshold 0.2 --match fpr --eer 0.2", 2, "not both"),
    ],
)
def test_statuses(log, command, status, message):
    result = run(command)
    assert result.exit_code == status
    assert message in result.output


@pytest.mark.one_stack
@pytest.mark.parametrize(
    "command", [f"{MONITOR} --at-least recall=0.6", f"{REPLACE} --threshold 0.2 --eer 0.2"]
)
def test_commands_write_their_files(log, tmp_path, command):
    result = run(f"{command} --report page.html --plot plot.png --csv table.csv")
    assert result.stdout.split(".")[0] in (tmp_path / "page.html").read_text().replace("&gt;", ">")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv("table.csv").shape[0] == 12


def test_plots_show_the_results_figures(gate, watch):
    ax = br.plots.replacement(gate, ax=Figure().add_subplot())
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == list(gate.difference("tpr")[1:])
    _, evidence = br.plots.monitoring(watch, axes=Figure().subplots(2))
    np.testing.assert_array_equal(evidence.lines[0].get_ydata(), watch.table[f"evidence: {FLOOR}"])


@pytest.mark.one_stack
def test_each_gets_a_section_and_a_check(gate, watch, tmp_path):
    page, payoff = tmp_path / "page.html", br.Payoff.from_eer(0.2)
    posterior = br.fit_counts(br.Counts.from_confusion(tp=40, fn=9, fp=20, tn=150), draws=100)
    checks = br.report(posterior, payoff, page, replacement=gate, monitoring=watch).checks
    assert checks["status"][["replacement", "monitoring"]].tolist() == ["pass", "fail"]
    text = page.read_text()
    assert all(words in text for words in ("The new model", "Alarm in period", "&lt;b&gt;$"))
    with pytest.raises(br.InputError, match="takes only path"):
        br.report(gate, payoff, page)


@pytest.mark.one_stack
def test_every_result_gives_numbers_that_mlflow_takes(bank, gate, watch):
    y, scores, payoff = (
        bank["label"][:600],
        bank[["score", "score_b"]][:600],
        br.Payoff.from_eer(0.2),
    )
    posterior = br.fit(y, scores["score"], draws=100, rng=0)
    groups = np.where(y.index % 2, "a/../b (é)", "a b é")
    prior = br.Prior.from_study(br.Counts.from_cases(bank["label"][600:], bank["score"][600:]))
    results = [
        gate,
        watch,
        br.decide(posterior, payoff, FLOOR),
        br.audit(posterior, 0.2, payoff, FLOOR),
        br.decide_each(br.fit(y, scores["score"], groups=groups, draws=100), payoff),
        br.grey_zone(posterior, 0.8, 0.8),
        br.compare(y, scores, payoff, draws=100),
        br.diagnose(posterior, payoff),
        br.sensitivity.tipping_points(posterior, payoff),
        br.sensitivity.robust_choice(posterior, payoff, eer=[0.1, 0.3]),
        br.sensitivity.tipping_weight(br.fit(y, scores["score"], prior=prior, draws=100), payoff),
    ]
    # A meta-analysis needs PyMC, so it is tried among its own tests.
    assert {br.MetaAnalysis, *map(type, results)} >= set(Summarised.__subclasses__())
    for result in results:
        metrics = result.to_metrics("run 1")
        assert metrics, type(result)
        assert all(re.fullmatch(r"run_1(\.[\w-]+)+", key) and len(key) <= 250 for key in metrics)
        assert all(type(value) is float and math.isfinite(value) for value in metrics.values())
    assert results[2].to_metrics()["threshold"] == results[2].threshold
    assert results[3].to_metrics()["guarantees.tpr_min_0_6.required"] == 0.95


def test_flat_numbers_lose_none_and_keep_their_keys(bank, watch):
    record = {"a b": 1, "a/b": [True, None, "inf", {"name": "x <= -1", "n": 2}], "a_b": 3}
    assert flat_numbers(record) == {"a_b": 1, "a_b.0": 1, "a_b.x_max_-1.n": 2, "a_b_2": 3}
    early = br.monitor(0.2, bank.index[:50] // 25, bank["label"][:50], bank["score"][:50], FLOOR)
    assert early.to_metrics().keys() == watch.to_metrics().keys() - {"threshold"}
