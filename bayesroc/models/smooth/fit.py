"""The smooth model's side of the protocol."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.earlier import earlier_cases, with_earlier_cases
from bayesroc.data.scale import Place
from bayesroc.errors import Unsupported
from bayesroc.findings import Finding
from bayesroc.models.abilities import (
    ChecksFit,
    Forecasts,
    InPyMC,
    LeavesOneOut,
    PoolsGroups,
    StatesPrior,
)
from bayesroc.models.anchor import anchored, at_the_ends
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves
from bayesroc.models.forecast import Forecast, linear_forecast
from bayesroc.models.outcomes import MEANINGS, Outcomes
from bayesroc.models.records import Misfit
from bayesroc.models.risk_curve import RiskCurveFit
from bayesroc.models.settings import Settings
from bayesroc.models.smooth.informed import informed_log_prior, informed_prior
from bayesroc.models.smooth.model import SmoothModel
from bayesroc.models.smooth.pooling import pooled_groups, together
from bayesroc.models.smooth.sandwich import row_weights
from bayesroc.priors import Beta, Prior

_LEAST_EFFICIENCY = 0.02  # under which the chains stick for dozens of draws


class Smooth(RiskCurveFit, StatesPrior, Forecasts, ChecksFit, LeavesOneOut, PoolsGroups, InPyMC):
    """A Dirichlet over the pooled scores, and a curve for the risk at each score."""

    name = "smooth"
    other_priors = ("haldane", "jeffreys")
    other_model = judge_of_rivals = "beta-binomial"
    working_bytes = 2000, 50_000  # for each draw, and for each chain

    @classmethod
    def sample(cls, counts: Counts, settings: Settings, rng: np.random.Generator) -> Fit:
        model = _set_up(counts, settings.prior)
        curves = model.posterior(settings, rng)
        curves = anchored(curves, counts, settings.prior, rng, are_steps=False)
        findings = []
        if run := model.misfit().run:
            findings.append(Finding("poor-fit", "curve of risk", **run._asdict()))
        if model.efficiency < _LEAST_EFFICIENCY and settings.sampler is None:
            findings.append(Finding("poor-sampling", "fast sampler", efficiency=model.efficiency))
        fit = cls.drawn(counts, settings, curves, findings=tuple(findings))
        vars(fit)["_model"] = model  # so that its groups and checks need not set it up again
        if settings.sampler is None:
            return fit
        from bayesroc.models import nuts  # PyMC takes seconds to import

        # The importance sample behind the exact means fails where the fast sampler does.
        return nuts.resample(replace(fit, curves=replace(curves, exact=None)), rng)

    @classmethod
    def pymc_model(cls, counts: Counts, prior: Prior) -> Any:
        from bayesroc.models.smooth.pymc_model import smooth_model

        return smooth_model(SmoothModel(counts, prior))

    def with_pooled_members(self, rng: np.random.Generator) -> Fit:
        counts, members = self.inputs()[0], pooled_groups(self, self._model, rng)
        if counts.partial is None or len(counts.partial.strata) < 2:
            return replace(self, members=members)
        # One curve through all the labels would favour the groups that have most of them.
        parts = [member.curves for member in members.values()]
        cases = counts.table.sum(axis=(0, 2))
        return replace(self, members=members, curves=together(parts, cases))

    @cached_property
    def _model(self) -> SmoothModel:
        counts, settings = self.inputs()
        return _set_up(counts, settings.prior)

    def second_opinion(self, place: Place) -> Outcomes | None:
        # Where labels are thin, too few of them can't overrule a wrong curve, or a group's.
        counts = self.inputs()[0]
        if not np.isfinite(self.scale.cuts[place.position]):
            return None
        is_uneven = counts.partial is not None and counts.partial.is_uneven
        if not (is_uneven or any(counts.thinly_sampled)):
            return None
        return self.counted(Prior(), place.position).at(Place(1))

    def expected_masses(self, masses: Array) -> Array:
        return self._model.expected_masses(masses)

    def forecast(self, positions: Array) -> Forecast:
        counts, model = self.inputs()[0], self._model
        squares = None
        if counts.amounts is not None:
            squares = model.per_positive(counts.amounts[1], counts.positives)
        dispersion = model.clustering.broad * row_weights(counts)
        return linear_forecast(self.curves, positions, dispersion, squares)

    def power_scaling(self, position: int, quantities: list[str]) -> Array:
        from bayesroc.models.psis import power_scaling  # ArviZ is slow to import

        if self.prior_knows_scores:  # it bears on where the scores lie too, which is not scaled
            raise Unsupported("The smooth model can't be power-scaled under this prior. Sweep it.")
        return power_scaling(self, position, quantities)

    @property
    def independent_draws(self) -> bool:
        return self.inputs()[0].design is not None

    def check_fit(self) -> Misfit:
        return self._model.misfit()

    def beta_priors(self, place: Place) -> dict[str, tuple[Beta, Array]]:
        counts, settings = self.inputs()
        if settings.prior.at is not None:
            return {}
        earlier = earlier_cases(counts, settings.prior)
        flagged_before = earlier.tp + earlier.fp
        beta = settings.prior.prevalence.after(flagged_before[place.position], flagged_before[0])
        return {MEANINGS["share_flagged"]: (beta, self.curves.in_sample.at(place).share_flagged)}

    def prior_curves(self) -> Curves | None:
        counts, settings = self.inputs()
        return informed_prior(self._model, counts, settings.prior, self.size, fixed_rng("prior"))

    def log_prior(self, position: int | None) -> dict[str, Array]:
        counts, settings = self.inputs()
        if (of_coefficients := self.curves.draws.log_prior) is None:
            return {}
        informed = informed_log_prior(self.curves, counts, settings.prior)
        return {"coefficients": of_coefficients, **informed}


def _set_up(counts: Counts, prior: Prior) -> SmoothModel:
    return SmoothModel(with_earlier_cases(counts, prior), at_the_ends(prior))
