"""The default: rates by the Beta-binomial, and the choice by the smooth model's curve of risk."""

from dataclasses import fields, replace

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.models.base import Fit
from bayesroc.models.beta_binomial import BetaBinomial
from bayesroc.models.records import Check, Loo, Replicates
from bayesroc.models.settings import Settings
from bayesroc.models.smooth.fit import Smooth
from bayesroc.priors import NAMED_PRIORS, Prior, as_prior

_LEAST_SCORES = 4  # with fewer, a curve has as many coefficients as there are risks
_CURVE_STREAM = 1  # apart from the rates' stream, which so stays the plain Beta-binomial's


class Auto(BetaBinomial):
    """A Beta-binomial with a `risk_curve`, which also predicts the labels."""

    name = "auto"
    other_model = BetaBinomial.name
    working_bytes = Smooth.working_bytes

    @classmethod
    def model_for(cls, counts: Counts, settings: Settings) -> str:
        """The plain Beta-binomial if there is no curve to fit, or the prior asks for the counts."""
        scores = np.count_nonzero(counts.positives + counts.negatives)
        prior = settings.prior
        as_they_are = str(prior) not in NAMED_PRIORS or prior == as_prior("haldane")
        return BetaBinomial.name if scores < _LEAST_SCORES or as_they_are else cls.name

    @classmethod
    def fitted(cls, counts: Counts, settings: Settings, rng: np.random.Generator) -> Fit:
        counted = BetaBinomial.fitted(counts, settings, rng)
        prior = settings.prior if str(settings.prior) in NAMED_PRIORS else Prior()
        stream = np.random.default_rng([settings.seed, _CURVE_STREAM])
        smooth = Smooth.fitted(counts, replace(settings, model=Smooth.name, prior=prior), stream)
        return cls.joined(counted, smooth)

    @classmethod
    def joined(cls, counted: Fit, smooth: Fit) -> Fit:
        """Give a fit, and each of its members, its curve of risk."""
        parts = {field.name: getattr(counted, field.name) for field in fields(counted)}
        parts["risk_curve"] = replace(smooth, members={})
        parts["warnings"] = (*counted.warnings, *smooth.warnings)
        parts["members"] = {
            name: cls.joined(member, smooth.members[name])
            for name, member in counted.members.items()
        }
        kind = cls if isinstance(counted, BetaBinomial) else type(counted)
        return kind(**parts)

    @property
    def independent_draws(self) -> bool:
        return super().independent_draws and self.chooser.independent_draws

    def check_fit(self) -> Check:
        return self.chooser.check_fit()

    def log_prior(self, position: int | None) -> dict[str, Array]:
        return super().log_prior(position) | self.chooser.log_prior(position)

    @property
    def saturated(self) -> bool:
        return False

    def leave_one_out(self, efficiency: float) -> Loo:
        from bayesroc.models.smooth.checks import leave_one_out

        self._single_cases("single case to leave out")
        return leave_one_out(self, efficiency)

    def replicate(self, rows: slice, rng: np.random.Generator) -> Replicates:
        return Fit.replicate(self, rows, rng)
