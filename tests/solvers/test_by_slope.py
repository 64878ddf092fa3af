"""The tables by slope against a plain `GainCurve` at each one, which scans every draw."""

from bisect import bisect

import numpy as np
import pytest

import bayesroc as br
from bayesroc.posterior import fit_of
from bayesroc.solvers.by_slope import BySlope, depends_on_prevalence
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.doubts import choice_findings
from tests.helpers import EVEN, binormal

LIMITS = {
    "none": [],
    "two caps": [br.AtMost("fpr", 0.4), br.AtMost("fnr", 0.8)],
    "a floor with holes": [br.AtLeast("precision", 0.6, probability=0.6)],
    "often infeasible": [br.AtLeast("accuracy", 0.78, probability=0.01)],
}


def at(steps, slope):
    return steps.answers[bisect(steps.breaks, slope)]


def priced(curve, slope):
    prevalence = curve.curves.means.prevalence
    return curve.vary(payoff=br.Payoff.from_eer(slope * prevalence / (1 - prevalence)))


@pytest.mark.parametrize("model", ["auto", "beta-binomial"])
@pytest.mark.parametrize("limits", LIMITS)
def test_each_step_is_that_of_a_plain_curve(model, limits):
    fit = fit_of(br.fit(*binormal(100), model=model, draws=100, rng=0))
    curve = GainCurve(fit, EVEN, constraints=LIMITS[limits])
    tables, marks = BySlope(curve), np.arange(0, 101, 3)
    intervals, shortages = tables.interval_ends(0.9, marks), tables.shortages()
    for slope in np.exp(np.random.default_rng(0).normal(0, 2.5, 40)):
        plain = priced(curve, slope)
        assert at(tables.picks, slope) == (plain.pick, plain.threshold)
        np.testing.assert_array_equal(tables.at(slope).optimum_draws, plain.optimum_draws)
        ends = [at(intervals, slope), plain.optimum_ends(0.9)]
        assert np.ptp(marks.searchsorted(ends), axis=0).max() <= 1
        codes = {finding.code for finding in choice_findings(plain)}
        assert bool(at(shortages, slope)) == ("prior-decides" in codes)


def test_without_some_picks_the_best_of_the_rest_is_picked():
    curve = GainCurve(fit_of(br.fit(*binormal(100), draws=20, rng=0)), EVEN)
    left_out = {position for position in range(10, 90) if position % 3}
    picks = BySlope(curve).picks_without(left_out)
    for slope in np.exp(np.random.default_rng(0).normal(0, 2, 60)):
        gains = priced(curve, slope).criterion.copy()
        gains[list(left_out)] = -np.inf
        assert at(picks, slope).position == gains.argmax()


def test_an_exact_tie_has_the_pick_of_decide():
    posterior = br.fit([0, 0, 1, 0, 1, 0, 1, 1], range(8), prior="haldane", draws=20)
    picks = BySlope(GainCurve(fit_of(posterior), EVEN)).picks
    thresholds = [at(picks, slope).threshold for slope in (0.999, 1, 1.001)]
    assert thresholds == [2, 4, 6]
    assert br.decide(posterior, EVEN).threshold == 4


@pytest.mark.parametrize("rate", ["tpr", "fnr", "tnr", "lr_positive", "lr_negative", "npv", "f1"])
def test_a_limit_depends_on_prevalence_just_if_its_chances_do(rate):
    posterior = br.fit(*binormal(200), draws=50, rng=0)
    limit = br.AtLeast(rate, 2 if rate == "lr_positive" else 0.6)
    rare, common = (
        GainCurve(fit_of(posterior.at_prevalence(share)), EVEN, constraints=limit).chances[0]
        for share in (0.1, 0.6)
    )
    assert np.allclose(rare, common) != depends_on_prevalence(limit)
