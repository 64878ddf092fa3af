"""Each check fails on the fault that it is for, and a sound fit passes."""

import json
from dataclasses import replace

import arviz_stats
import numpy as np
import pytest
import xarray as xr

import bayesroc as br
from bayesroc.models.curves import Curves
from bayesroc.models.groups import by_chain
from bayesroc.models.psis import leave_one_out
from tests.helpers import CHURN, EVEN, binormal, codes, counted, striped

Y, S = binormal(300)


def having(status, diagnostics):
    return set(diagnostics.checks.index[diagnostics.checks["status"] == status])


def foreign(edit=lambda draws: draws, **groups):
    draws = br.fit(Y, S, thresholds=[0, 1, 2], rng=0).datatree["posterior"].to_dataset()
    tree = xr.DataTree.from_dict({"posterior": edit(draws.copy(deep=True)), **groups})
    return br.Posterior.from_datatree(tree)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["beta-binomial", "smooth"])
@pytest.mark.parametrize("seed", range(3))
def test_a_sound_fit_passes(model, seed):
    posterior = br.fit(*binormal(200, seed=seed), model=model, rng=seed)
    diagnostics = br.diagnose(posterior, CHURN)
    assert diagnostics.passed
    assert diagnostics.threshold == br.decide(posterior, CHURN).threshold
    assert {"ess_bulk", "prior", "models"} <= having("pass", diagnostics)
    assert ({"r_hat", "fit", "pareto_k"} <= having("pass", diagnostics)) == (model == "smooth")
    assert (diagnostics.loo is None) == (model == "beta-binomial")


def test_draws_without_counts_say_what_was_not_checked():
    diagnostics = br.diagnose(foreign(), EVEN)
    assert diagnostics.passed
    assert having("pass", diagnostics) == {"r_hat", "ess_bulk", "ess_tail", "gain"}
    assert "without its counts" in diagnostics.checks.loc["models", "detail"]


@pytest.mark.parametrize("eer", [1, 1000], ids=["finite pick", "flag nobody"])
def test_a_stuck_chain_fails(eer):
    def stick(draws):
        for rate in ("tpr", "fpr"):
            draws[rate][0] = draws[rate][0, 0].to_numpy()
        return draws

    diagnostics = br.diagnose(foreign(stick), br.Payoff.from_eer(eer))
    assert "r_hat" in having("fail", diagnostics)
    assert "poor-sampling" in codes(diagnostics)
    assert not diagnostics.passed


def test_a_single_chain_is_judged_by_its_sample_size():
    sound = br.diagnose(foreign(lambda draws: draws.isel(chain=[0])), EVEN)
    assert sound.passed
    assert "r_hat" in having("skipped", sound)
    for rows in (np.arange(1000) // 50, np.zeros(1000, int)):
        slow = foreign(lambda draws, rows=rows: draws.isel(chain=[0], draw=rows))
        assert "ess_bulk" in having("fail", br.diagnose(slow, EVEN))


@pytest.mark.parametrize("fault", [None, "divergences", "energy"])
def test_the_records_of_nuts(fault):
    noise = np.random.default_rng(0).normal(size=(4, 1000))
    diverging = np.zeros((4, 1000), bool)
    diverging[2, 7] = fault == "divergences"
    energy = noise.cumsum(axis=1) if fault == "energy" else noise
    dims = ("chain", "draw")
    stats = xr.Dataset({"diverging": (dims, diverging), "energy": (dims, energy)})
    diagnostics = br.diagnose(foreign(sample_stats=stats), EVEN)
    assert having("fail", diagnostics) == {fault} - {None}
    assert not {"divergences", "energy"} & having("skipped", diagnostics)


@pytest.mark.slow
def test_a_badly_fitting_model_fails():
    labels, scores = striped(6000)
    diagnostics = br.diagnose(br.fit(labels, scores, model="smooth", rng=0), EVEN)
    assert "fit" in having("fail", diagnostics)
    assert diagnostics.checks.loc["fit", "value"] < diagnostics.checks.loc["fit", "limit"]
    # The fault is the curve's, so it must not count against a model that has none.
    other = br.diagnose(counted(labels, scores, rng=0), EVEN)
    assert other.passed
    assert "models" in having("skipped", other)


@pytest.mark.filterwarnings("ignore:The new cases conflict with the prior")
def test_a_dominating_prior_fails_only_if_it_is_wrong_or_lies_beyond_the_scores():
    harmless_to_the_pick = br.fit(Y, S, prior=br.Prior(prevalence=br.Beta(300, 700)), rng=0)
    assert not having("fail", br.diagnose(harmless_to_the_pick, EVEN))
    misleading = br.fit(Y, S, prior=br.Prior(prevalence=br.Beta(9000, 1000)), rng=0)
    diagnostics = br.diagnose(misleading, EVEN)
    assert {"prior_conflict", "prior"} <= having("fail", diagnostics)
    assert {"prior-conflict", "prior-decides"} <= codes(diagnostics)
    flattening = br.fit(Y[:30], S[:30], prior=br.Prior(tpr=br.Beta(5, 5)), rng=0)
    assert "strong-prior" in codes(br.diagnose(flattening, EVEN))


def test_models_that_disagree_fail():
    # Draws from scores shifted by 1.5 stand in for a model that puts the optimum far off.
    cuts = np.linspace(-1, 3, 17)
    right, wrong = (br.fit(Y, S + shift, thresholds=cuts, rng=0)._fit for shift in (0, 1.5))
    posterior = br.Posterior(replace(wrong, counts=right.counts))
    diagnostics = br.diagnose(posterior, EVEN)
    assert "models" in having("fail", diagnostics)
    assert "models-disagree" in codes(diagnostics)


def test_few_cases_and_a_useless_score_fail():
    posterior = br.fit([0, 1, 0, 0] * 5, np.arange(20), rng=0)
    assert {"cases", "signal"} <= having("fail", br.diagnose(posterior, EVEN))


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_leaves_out_one_case_not_one_bin():
    labels, scores = Y[:60], S[:60].round()
    fit = br.fit(labels, scores, model="smooth", rng=0)._fit
    risk = fit.curves.risks()[:, np.unique(scores, return_inverse=True)[1]]
    by_case = by_chain(fit.chains, "case", y=np.log(np.where(labels, risk, 1 - risk)))
    expected = arviz_stats.loo(xr.DataTree.from_dict({"log_likelihood": by_case}), reff=1.0)
    loo = leave_one_out(fit, 1.0)
    assert len(loo.cases) < 15
    assert (loo.elpd, loo.p_loo) == pytest.approx((expected.elpd, expected.p))
    assert loo.se == pytest.approx(expected.se, rel=0.02)  # ArviZ's releases differ in ddof


def test_cases_that_sway_the_fit_fail_pareto_k():
    fit = br.fit(Y[:60], S[:60].round(), model="smooth", rng=0)._fit
    # Risks that are sometimes all but 0 give the positives' weights a very heavy tail.
    draws = fit.curves.draws
    falls = 3 * np.random.default_rng(0).standard_exponential((fit.size, 1))
    wild = replace(fit, curves=Curves.of(draws._replace(log_odds=draws.log_odds - falls)))
    assert "pareto_k" in having("fail", br.diagnose(br.Posterior(wild), EVEN))


def test_json_is_strict():
    diagnostics = br.diagnose(counted(Y, S, rng=0), br.Payoff.from_eer(1000))
    record = json.loads(json.dumps(diagnostics.to_dict(), allow_nan=False))
    assert (record["threshold"], record["passed"]) == ("inf", False)
    assert record["checks"]["r_hat"]["value"] is None
    assert "checks failed: prior" in repr(diagnostics)


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="colour"):
        br.diagnose(foreign(), EVEN, colour="red")
