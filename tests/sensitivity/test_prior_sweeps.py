"""Sweeps over priors and over a study's weight, against fits made one by one."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import bayesroc as br
from bayesroc.cli import main
from tests.models.test_informative_priors import ANCHOR, FEW, NEW, OLD, PAYOFF, STUDY, sample, study

pytestmark = pytest.mark.filterwarnings("ignore::bayesroc.ReliabilityWarning")

PRIORS = {"vague": "laplace", "last year": STUDY, "paper": ANCHOR}


def decided(prior):
    return br.decide(br.fit(*NEW, prior=prior, **FEW), PAYOFF)


@pytest.mark.parametrize("baseline", PRIORS)
def test_each_named_prior_gives_what_its_own_fit_does(baseline):
    cells = br.sensitivity.sweep(br.fit(*NEW, prior=PRIORS[baseline], **FEW), PAYOFF, prior=PRIORS)
    for name, prior in PRIORS.items():
        cell, decision = cells.sel(prior=name), decided(prior)
        assert cell["best_threshold"] == decision.threshold
        assert (cell["low"], cell["high"]) == decision.threshold_interval
    assert cells["regret_of_baseline"].sel(prior=baseline) == 0


def test_each_weight_gives_what_its_own_fit_does_and_is_plotted():
    weights = [0, 0.1, 1]
    cells = br.sensitivity.sweep(br.fit(*NEW, prior=STUDY, **FEW), PAYOFF, weight=weights)
    expected = [decided(study(OLD, weight)).threshold for weight in weights]
    assert cells["best_threshold"].values.tolist() == expected
    ax = br.plots.prior_sweep(cells, ax=Figure().subplots())
    assert ax.lines[0].get_xdata().tolist() == expected
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0", "0.1", "1"]
    with pytest.raises(br.InputError, match="needs a prior from an earlier study"):
        br.sensitivity.sweep(br.fit(*NEW, **FEW), PAYOFF, weight=weights)


def test_the_robust_choice_has_the_regret_that_a_sweep_gives_it():
    posterior = br.fit(*NEW, prior=STUDY, **FEW)
    robust = br.sensitivity.robust_choice(posterior, PAYOFF, prior=PRIORS)
    policy = br.Policy(thresholds=[robust.threshold])
    cells = br.sensitivity.sweep(posterior, PAYOFF, prior=PRIORS, policy=policy)
    assert robust.worst_regret == pytest.approx(cells["regret_of_baseline"].max().item())


@pytest.mark.slow
def test_the_choice_tips_at_the_weight_that_is_given():
    posterior = br.fit(*NEW, prior=study(sample(400, 9, shift=1.5)), **FEW)
    tipping = br.sensitivity.tipping_weight(posterior, PAYOFF)
    low, high = tipping.weight
    assert 0 < low < high == 1
    regret = br.sensitivity.sweep(posterior, PAYOFF, weight=[0.95 * low, low])["regret_of_baseline"]
    assert regret[0] > tipping.max_loss >= regret[1]
    assert f"from {low:.2g} to 1" in " ".join(str(tipping).split())


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (labels, scores) in {"new": NEW, "old": OLD}.items():
        pd.DataFrame({"y": labels, "s": scores}).to_csv(f"{name}.csv", index=False)
    br.fit(*OLD, **FEW).save("old.nc")
    usual = "new.csv --label y --score s --eer 0.5 --draws 100 --seed 0 --json"
    return lambda command, flags: CliRunner().invoke(main, f"{command} {usual} {flags}".split())


@pytest.mark.parametrize(
    ("flags", "prior"),
    [
        ("--prior-study old.csv --prior-weight 0.5", STUDY),
        ("--prior-study old.nc --prior-weight 0.5", STUDY),
        ("--prior-tpr beta:70,41 --prior-fpr beta:40,185 --prior-at 0.9", ANCHOR),
    ],
)
def test_the_flags_give_the_librarys_answer(run, flags, prior):
    record, decision = json.loads(run("decide", flags).stdout), decided(prior)
    assert record["threshold"] == pytest.approx(decision.threshold)
    np.testing.assert_allclose(
        [*record["threshold_interval"].values()], decision.threshold_interval
    )


@pytest.mark.slow
def test_the_command_sweeps_the_weight(run):
    record = json.loads(run("sweep", "--prior-study old.csv --prior-weights 0,0.5").stdout)
    expected = [decided(prior).threshold for prior in ("laplace", STUDY)]
    assert [cell["best_threshold"] for cell in record["cells"]] == pytest.approx(expected)
    assert record["tipping_weight"]["high"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--prior-weight 0.5", "needs --prior-study"),
        ("--prior-at 0.9", "needs --prior-tpr"),
        ("--prior-tpr beta:70,41", "--prior-fpr and --prior-at"),
        ("--prior-study old.csv --prior jeffreys", "not several"),
        ("--prior-study old.csv --groups y", "can't be combined"),
    ],
)
def test_flags_that_would_be_ignored_are_refused(run, flags, message):
    result = run("decide", flags)
    assert result.exit_code
    assert message in " ".join(result.output.split())


def test_plots_of_a_sweep_name_ordered_levels():
    grades = pd.cut(NEW[1], [-9, 0, 1, 2, 9], labels=["1", "2", "3", "4"])
    posterior = br.fit(NEW[0], grades, **FEW)
    best = grades.categories[int(br.decide(posterior, PAYOFF).threshold)]
    here = {"prevalence": [float(NEW[0].mean())], "eer": [0.5]}
    (cell,) = br.plots.sweep_map(br.sensitivity.sweep(posterior, PAYOFF, **here)).texts
    assert cell.get_text() == best
    ax = br.plots.prior_sweep(br.sensitivity.sweep(posterior, PAYOFF, prior=["laplace"]))
    assert [label.get_text() for label in ax.get_xticklabels()] == list(grades.categories)
