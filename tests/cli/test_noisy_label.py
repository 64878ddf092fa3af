"""--noisy-label gives the answers of `fit_noisy`."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesroc as br
from tests.cli.test_cli import run
from tests.fitting.test_noisy import GRADE, JUDGE, TRUTH, S, Y
from tests.helpers import EVEN

FLAGS = ["--score", "s", "--eer", 1, "--seed", 0]
STATED = ["--noisy-sensitivity", "beta:95,5", "--noisy-specificity", 0.85]


@pytest.fixture
def file(tmp_path):
    columns = {
        "s": S,
        "judge": np.where(JUDGE, "Yes", "No"),
        "grade": GRADE.round(1),
        "percent": [f"{grade:.0f},0 %" for grade in 10 * GRADE.round(1)],
        "truth": pd.Series(TRUTH).map({0: "no", 1: "yes"}),
        "other": np.where(JUDGE, "toxic", "fine"),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "cases.csv", index=False)
    return tmp_path / "cases.csv"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["judge", "--label", "truth"], {"y_noisy": JUDGE, "y_true": TRUTH}),
        (["grade", "--label", "truth"], {"y_noisy": GRADE.round(1), "y_true": TRUTH}),
        (["percent", "--label", "truth"], {"y_noisy": GRADE.round(1), "y_true": TRUTH}),
        (
            ["judge", *STATED],
            {"y_noisy": JUDGE, "sensitivity": br.Beta(95, 5), "specificity": 0.85},
        ),
    ],
)
def test_decide(file, flags, options):
    result = run("decide", file, *FLAGS, "--draws", 50, "--json", "--noisy-label", *flags)
    decision = br.decide(br.fit_noisy(y_score=S, **options, draws=50, rng=0), EVEN)
    printed = json.loads(result.stdout)
    assert printed["threshold"] == decision.threshold
    assert printed["expected_regret"] == pytest.approx(decision.expected_regret)


@pytest.mark.one_stack
def test_a_round_of_checks_finds_its_way_back(file):
    flags = *FLAGS, "--noisy-label", "judge", "--label", "truth"
    out = file.with_name("round.csv")
    assert run("to-label", file, *flags, "-n", 50, "--out", out).exit_code == 0
    rows = pd.read_csv(out)
    assert rows["truth"].isna().all()
    rows.assign(truth=np.where(Y[rows["source_row"] - 2], "yes", "no")).to_csv(out, index=False)
    printed = json.loads(run("decide", file, *flags, "--filled", out, "--json").stdout)
    assert printed["n_unlabelled"] == np.isnan(TRUTH).sum() - 50


@pytest.mark.one_stack
def test_sweep(file):
    flags = "--noisy-label", "judge", *STATED, "--noisy-specificities", "0.7,0.9", "--draws", 50
    cells = json.loads(run("sweep", file, *FLAGS, *flags, "--json").stdout)["cells"]
    assert [cell["specificity"] for cell in cells] == [0.7, 0.9]
    assert cells[0]["best_threshold"] > cells[1]["best_threshold"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--noisy-label", "judge"], "or else their --noisy-sensitivity and --noisy-specificity"),
        (
            ["--noisy-label", "other", "--label", "truth"],
            "--noisy-label must hold the classes of --label",
        ),
        (["--noisy-label", "truth", *STATED], "column 'truth' must have no missing"),
        (["--label", "judge", *STATED], "need --noisy-label"),
    ],
)
def test_refusals(file, flags, words):
    result = run("decide", file, *FLAGS, *flags)
    assert result.exit_code
    assert words in result.stderr
