"""Real NUTS runs, against the closed form and the fast path."""

import functools
import itertools
import signal

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayesroc as br
from bayesroc.models import nuts
from bayesroc.models.convergence import convergence_findings
from tests.helpers import EVEN, binormal, codes, flat

pytestmark = pytest.mark.slow  # they sample with NUTS

Y, S = binormal(80)
CUTS = [-0.5, 0.25, 1, 1.01]  # each has a negative above it, as Haldane's Beta needs
PRIOR = br.Prior(tpr=br.Beta(3, 0.5), fpr=br.Beta(0, 0), prevalence=br.Beta(2, 6))


def assert_means_agree(draws, expected, other_error=0):
    error = arviz_stats.mcse(draws.to_dataset(name="x").astype(float))["x"]
    assert (
        abs(draws.mean(("chain", "draw")) - expected) <= 4.5 * np.hypot(error, other_error)
    ).all()


@pytest.mark.parametrize("sampler", ["nuts", pytest.param("nutpie", marks=pytest.mark.one_stack)])
def test_beta_binomial_has_the_exact_marginals(sampler, tmp_path):
    posterior = br.fit(Y, S, prior=PRIOR, thresholds=CUTS, sampler=sampler, rng=0)
    tree, counts = posterior.datatree, posterior.counts
    tp, fp = counts.tp[1:-1], counts.fp[1:-1]
    for name, exact in {
        "tpr": stats.beta(tp + 3, Y.sum() - tp + 0.5),
        "fpr": stats.beta(fp, (1 - Y).sum() - fp),
        "prevalence": stats.beta(Y.sum() + 2, (1 - Y).sum() + 6),
    }.items():
        draws = tree["posterior"][name]
        draws = draws if name == "prevalence" else draws.sel(threshold=CUTS)
        assert_means_agree(draws, exact.mean())
        for level in (0.1, 0.9):
            assert_means_agree(draws < exact.ppf(level), level)
    assert {"diverging", "energy"} <= set(tree["sample_stats"])
    assert (tree["posterior_predictive"]["positives"].sum("bin") == Y.sum()).all()
    assert tree["observed_data"]["negatives"].sum() == (1 - Y).sum()
    assert "log_likelihood" not in tree
    posterior.save(tmp_path / "nuts.nc")
    assert br.load(tmp_path / "nuts.nc").datatree.identical(tree)


def test_the_curve_of_risk_agrees_with_the_fast_path():
    slow = br.fit(Y, S, sampler="nuts", rng=0)
    fast = br.fit(Y, S, draws=10_000, rng=0)
    inner = {"threshold": slice(10, -10, 10)}
    for name in ("tpr", "fpr", "prevalence"):
        draws, reference = (
            p.datatree["risk_curve/posterior"][name].isel(inner, missing_dims="ignore")
            for p in (slow, fast)
        )
        centre = reference.mean(("chain", "draw"))
        for statistic in (lambda x: x, lambda x, centre=centre: (x - centre) ** 2):
            expected = statistic(reference)
            error = arviz_stats.mcse(expected.to_dataset(name="x"))["x"]
            assert_means_agree(statistic(draws), expected.mean(("chain", "draw")), error)
    assert not slow.warnings
    assert 1 < arviz_stats.loo(slow.datatree).p < 6  # about a line's two parameters
    assert len(arviz_stats.psense_summary(slow.datatree, var_names=["prevalence"])) == 1


def test_poor_sampling_warns(monkeypatch):
    with pytest.warns(br.ReliabilityWarning, match="effective sample size.*Raise draws"):
        br.fit(Y, S, prior=PRIOR, thresholds=CUTS, sampler="nuts", draws=30, chains=2, rng=0)
    # Steps far too long for the posterior make real divergences.
    run = nuts.run_nuts
    monkeypatch.setattr(nuts, "run_nuts", lambda *given: run(*given, target_accept=0.01))
    posterior = br.fit(Y, S, prior=PRIOR, thresholds=CUTS, sampler="nuts", draws=200, rng=0)
    assert "poor-sampling" in codes(posterior)
    assert "divergence(s)" in str(posterior.warnings[-1])
    assert not list(convergence_findings(br.fit(Y, S, rng=0)._fit))


def test_fractional_weights_are_refused():
    with pytest.raises(br.InputError, match="whole numbers"):
        br.fit(Y, S, sample_weight=np.full(80, 0.55), sampler="nuts")


def bare_tree(posterior, thresholds=slice(1, -1)):
    draws = posterior.datatree["posterior"].to_dataset().isel(threshold=thresholds)
    return xr.DataTree.from_dict({"posterior": draws.copy(deep=True)})


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tree_of_rates_alone_gets_a_decision(sign, tmp_path):
    own = br.fit(Y, sign * S, higher_is_positive=sign > 0, rng=0)
    posterior = br.Posterior.from_datatree(bare_tree(own))
    p = flat(own, "prevalence")[:, None]
    gain = (p * flat(own, "tpr") - (1 - p) * flat(own, "fpr")).mean(axis=0)
    posterior.save(tmp_path / "own.nc")
    decision = br.decide(br.load(tmp_path / "own.nc"), EVEN)
    assert decision.threshold == own.thresholds[gain.argmax()]
    assert br.audit(posterior, sign * 0.1, EVEN).regret.value > decision.expected_regret
    assert br.auc(posterior).low < br.auc(own).value < br.auc(posterior).high


def test_edited_draws_overrule_the_exact_means():
    own = br.fit(Y, S, rng=0)
    assert br.Posterior.from_datatree(own.datatree).datatree.identical(own.datatree)
    tree = own.datatree.copy(deep=True)
    tree["posterior"]["prevalence"] = tree["posterior"]["prevalence"] * 0 + 0.9999
    assert br.decide(br.Posterior.from_datatree(tree), EVEN).threshold == -np.inf


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.drop_vars("fpr"), "must have fpr"),
        (lambda d: d.drop_vars("threshold"), "threshold coordinate"),
        (lambda d: d.assign(tpr=d["tpr"] * 2), "from 0 to 1"),
        (lambda d: d.assign(prevalence=d["prevalence"] * np.nan), "from 0 to 1"),
        (lambda d: d.assign(fpr=d["fpr"].roll(threshold=3)), "must not rise"),
    ],
)
def test_bad_trees(edit, message):
    draws = bare_tree(br.fit(Y, S, draws=5))["posterior"].to_dataset()
    with pytest.raises(br.InputError, match=message):
        br.Posterior.from_datatree(xr.DataTree.from_dict({"posterior": edit(draws)}))


@pytest.mark.parametrize("at_draw", [5, 1070])
def test_ctrl_c_stops_the_fit(at_draw, monkeypatch):
    sample, draws = nuts.pm.sample, itertools.count(1)

    def press_ctrl_c(**_):
        if next(draws) == at_draw:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(nuts.pm, "sample", functools.partial(sample, callback=press_ctrl_c))
    # A job in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            br.fit(Y, S, prior=PRIOR, thresholds=CUTS, sampler="nuts", draws=50, rng=0)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert next(draws) == at_draw + 1
