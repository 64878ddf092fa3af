"""`from_datatree`: what it keeps of a user's tree, and what it checks."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesroc as br
from tests.helpers import EVEN, binormal, codes, counted

Y, S = binormal(120)
FITTED = counted(Y, S, thresholds=[-0.5, 0, 0.5, 1, 1.5], rng=0)
SAMPLE_DIMS = ("chain", "draw")


def own_tree(**variables):
    draws = FITTED.datatree["posterior"].to_dataset().isel(threshold=slice(1, -1))
    return xr.DataTree.from_dict({"posterior": draws.assign(variables)})


def noise(*shape):
    return np.random.default_rng(0).normal(size=(4, 1000, *shape))


@pytest.mark.slow
def test_own_variables_are_kept_through_a_file_and_a_tree(tmp_path):
    sites = pd.CategoricalIndex(["north", "south"], name="site")
    effect = xr.DataArray(noise(2), {"site": sites}, (*SAMPLE_DIMS, "site"))
    tree = own_tree(effect=effect, fixed=(SAMPLE_DIMS, np.ones((4, 1000))))
    tree["posterior"]["youden"] = tree["posterior"]["tpr"] - tree["posterior"]["fpr"]
    posterior = br.Posterior.from_datatree(tree)
    assert not posterior.warnings
    posterior.save(tmp_path / "own.nc")
    for kept in (br.load(tmp_path / "own.nc"), br.Posterior.from_datatree(posterior.datatree)):
        draws = kept.datatree["posterior"]
        assert (draws["effect"].sel(site="south") == noise(2)[..., 1]).all()
        assert (draws["youden"] == draws["tpr"] - draws["fpr"]).sel(threshold=[-0.5, 1]).all()
    assert "effect" in br.decide(posterior, EVEN).datatree["parameters"]
    assert "effect" in tree["posterior"]


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "name"), [((), "theta"), ((20, 10), r"theta\[3, 4\]")])
def test_a_variable_whose_chains_disagree_fails_the_checks(shape, name):
    draws = noise(*shape)
    dims = (*SAMPLE_DIMS, "row", "column")[: draws.ndim]
    assert not br.Posterior.from_datatree(own_tree(theta=(dims, draws))).warnings
    draws[(0, slice(None), 3, 4)[: draws.ndim]] += 5
    with pytest.warns(br.ReliabilityWarning, match=f"{name}: .*R-hat of 1.[45]"):
        posterior = br.Posterior.from_datatree(own_tree(theta=(dims, draws)))
    diagnostics = br.diagnose(posterior, EVEN)
    assert not diagnostics.passed
    assert diagnostics.checks.loc["r_hat", "status"] == "fail"
    assert "theta" in diagnostics.checks.loc["r_hat", "detail"]
    assert len(br.Posterior.from_datatree(posterior.datatree).warnings) == 1


def test_a_single_slow_chain_is_judged_by_its_sample_size():
    tree = own_tree(theta=(SAMPLE_DIMS, noise().cumsum(axis=1))).isel(chain=[0])
    assert "poor-sampling" in codes(br.Posterior.from_datatree(tree))


def test_a_variable_added_to_a_fits_tree_leaves_the_fit_whole():
    tree = FITTED.datatree.copy()
    tree["posterior"]["odds"] = 1 / tree["posterior"]["prevalence"] - 1
    posterior = br.Posterior.from_datatree(tree)
    assert posterior.counts.n_positives == Y.sum()
    assert "odds" in posterior.datatree["posterior"]


@pytest.mark.slow
def test_what_goes_to_arviz_comes_back_whole():
    grouped = br.fit(Y, S, groups=np.arange(120) % 2, draws=20, rng=0)
    own = br.Posterior.from_datatree(own_tree(theta=(SAMPLE_DIMS, noise())))
    for posterior in (grouped, own):
        back = br.Posterior.from_datatree(posterior.to_arviz())
        assert back.datatree.identical(posterior.datatree)
    selected = br.Posterior.from_datatree(grouped.to_arviz().sel(chain=[1, 2])).datatree
    expected = grouped.datatree["posterior"]["tpr"][1:3]
    np.testing.assert_array_equal(selected["posterior"]["tpr"], expected)
    assert selected["log_likelihood"]["chain"].equals(selected["posterior"]["chain"])


def test_a_tree_without_its_curve_of_risk_is_taken_as_draws():
    tree = br.fit(Y, S, draws=10, rng=0).datatree.drop_nodes("risk_curve")
    assert br.Posterior.from_datatree(tree).counts is None


def test_with_counts_the_draws_get_the_fits_guarantees_and_new_cases(tmp_path):
    br.Posterior.from_datatree(own_tree(), counts=FITTED.counts).save(tmp_path / "own.nc")
    posterior, floor = br.load(tmp_path / "own.nc"), br.AtLeast("tpr", 0.7)
    own, fitted = br.decide(posterior, EVEN, floor), br.decide(FITTED, EVEN, floor)
    assert own.threshold == fitted.threshold
    # Near 1, the model's share of 4,000 draws has a standard error under 0.004.
    assert own.guarantees[0].probability == pytest.approx(
        fitted.guarantees[0].probability, abs=0.015
    )
    # Both are the counts' own rates, less an optimism of about 0.01 that each estimates.
    assert own.out_of_sample.to_numpy() == pytest.approx(fitted.out_of_sample.to_numpy(), abs=0.02)
    assert "log_likelihood" not in own.datatree
    assert br.Posterior.from_datatree(posterior.datatree).counts is not None


def test_counts_overrule_draws_that_are_too_sure():
    tree = own_tree()
    tree["posterior"]["tpr"] = 1 - (1 - tree["posterior"]["tpr"]) / 100
    floor = br.AtLeast("tpr", 0.97)  # which 120 cases can't show
    alone, judged = (br.Posterior.from_datatree(tree, counts) for counts in (None, FITTED.counts))
    assert np.isfinite(br.decide(alone, EVEN, floor).threshold)
    assert br.decide(judged, EVEN, floor).threshold == -np.inf


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (Y, {"thresholds": [0, 1]}, "the tree's thresholds"),
        (Y, {"groups": np.arange(120) % 2}, "no groups"),
        (np.arange(120) < 5, {}, "cases that the draws describe"),
    ],
)
def test_counts_of_other_cases_are_refused(labels, options, message):
    counts = br.Counts.from_cases(labels, S, **{"thresholds": FITTED.thresholds[1:-1]} | options)
    with pytest.raises(br.InputError, match=message):
        br.Posterior.from_datatree(own_tree(), counts)


@pytest.mark.slow
def test_draws_with_counts_get_a_report(tmp_path):
    posterior = br.Posterior.from_datatree(own_tree(), FITTED.counts)
    br.report(posterior, EVEN, tmp_path / "page.html")
    assert "without its counts" not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("selection", [{"chain": [1, 2]}, {"draw": slice(1, None)}])
def test_a_selection_of_draws_keeps_the_fit_unless_they_were_edited(selection):
    whole = br.fit(Y, S, draws=200, rng=0)
    tree = whole.datatree.sel(selection)
    selected = br.Posterior.from_datatree(tree)
    assert br.decide(selected, EVEN).threshold == br.decide(whole, EVEN).threshold
    assert selected.counts.n_positives == Y.sum()
    assert selected.datatree["risk_curve/posterior"].sizes == tree["posterior"].sizes
    tree["posterior"]["tpr"] = tree["posterior"]["tpr"] ** 2
    assert br.Posterior.from_datatree(tree).counts is None
