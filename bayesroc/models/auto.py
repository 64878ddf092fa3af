"""The default: rates by the Beta-binomial, and the choice by the smooth model's curve of risk."""

from dataclasses import fields, replace

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.earlier import with_earlier_cases
from bayesroc.models.abilities import ChecksFit, LeavesOneOut, StatesPrior
from bayesroc.models.base import Fit
from bayesroc.models.beta_binomial import BetaBinomial
from bayesroc.models.curves import Curves, Draws, Means, with_heavier_ends
from bayesroc.models.members import with_members
from bayesroc.models.records import Misfit
from bayesroc.models.settings import Settings
from bayesroc.models.smooth.corrected import Corrected
from bayesroc.models.smooth.fit import Smooth
from bayesroc.priors import Beta, Prior, as_prior

_LEAST_SCORES = 4  # with fewer, a curve has as many coefficients as there are risks
_CURVE_STREAM = 1  # a separate stream, so that the rates' draws stay the plain Beta-binomial's


def model_for(counts: Counts, settings: Settings) -> str:
    """The default is the plain Beta-binomial with no curve to fit, or if the prior asks for it."""
    if settings.model != Auto.name:
        return settings.model
    modelled = with_earlier_cases(counts, settings.prior)
    scores = np.count_nonzero(modelled.positives + modelled.negatives)
    prior_wants_counts = settings.has_own_ends or settings.prior == as_prior("haldane")
    return BetaBinomial.name if scores < _LEAST_SCORES or prior_wants_counts else Auto.name


class Auto(BetaBinomial, ChecksFit, LeavesOneOut):
    """A Beta-binomial with a `risk_curve`, which also predicts the labels."""

    name = "auto"
    other_model = BetaBinomial.name
    saturated = False
    working_bytes = Smooth.working_bytes

    @classmethod
    def sample(cls, counts: Counts, settings: Settings, rng: np.random.Generator) -> Fit:
        counted = with_members(BetaBinomial.sample(counts, settings, rng), rng)
        prior = Prior() if settings.has_own_ends else settings.prior
        stream = np.random.default_rng([settings.seed, _CURVE_STREAM])
        kind = Corrected if counts.stated else Smooth
        smooth = kind.sample(counts, replace(settings, model=Smooth.name, prior=prior), stream)
        return cls.joined(counted, with_members(smooth, stream))

    @classmethod
    def joined(cls, counted: Fit, smooth: Fit) -> Fit:
        """Give a fit, and each of its members, any curve of risk that its counts allow."""
        members = {
            name: cls.joined(member, smooth.members[name])
            for name, member in counted.members.items()
        }
        if any(warning.code == "poor-fit" for warning in smooth.findings):
            return replace(counted, members=members)
        parts = {field.name: getattr(counted, field.name) for field in fields(counted)}
        parts["risk_curve"] = replace(smooth, members={}, curves=_under_prior(smooth, counted))
        parts["findings"] = (*counted.findings, *smooth.findings)
        parts["members"] = members
        kind = cls if isinstance(counted, BetaBinomial) else type(counted)
        return kind(**parts)

    @property
    def independent_draws(self) -> bool:
        return super().independent_draws and self.chooser.independent_draws

    def check_fit(self) -> Misfit:
        return ChecksFit.of(self.chooser).check_fit()

    def log_prior(self, position: int | None) -> dict[str, Array]:
        terms = super().log_prior(position)
        if isinstance(self.chooser, StatesPrior):
            terms |= self.chooser.log_prior(position)
        return terms


def _under_prior(smooth: Fit, counted: Fit) -> Curves:
    """The curves, with any unseen cases that the counts' prior has beyond Laplace's.

    Only a sweep gives a curve such a prior. They join each class as they join its counts.
    """
    curves, counts, settings = smooth.curves, counted.effective_counts, counted.settings
    if counts is None or settings is None or not settings.has_own_ends:
        return curves

    def shares(beta: Beta, cases: float) -> tuple[float, float]:
        """What goes to the low and to the high end. Laplace's prior has one case at each."""
        return max(beta.b - 1, 0) / (cases + 2), max(beta.a - 1, 0) / (cases + 2)

    to_tpr = shares(settings.prior.tpr, counts.n_positives)
    to_fpr = shares(settings.prior.fpr, counts.n_negatives)
    negatives, positives = shares(
        settings.prior.prevalence, counts.n_positives + counts.n_negatives
    )

    def prevalence_of(before: Array) -> Array:
        return (before + positives) / (1 + negatives + positives)

    def make() -> Draws:
        tpr, fpr, prevalence, caught, *_ = curves.draws
        return Draws(
            tpr.with_heavier_ends(*to_tpr),
            fpr.with_heavier_ends(*to_fpr),
            prevalence_of(prevalence),
            caught and caught.with_heavier_ends(*to_tpr),
        )

    means = curves.mean_outcomes()
    tpr, fpr = with_heavier_ends(means.tpr, *to_tpr), with_heavier_ends(means.fpr, *to_fpr)
    from_outside = curves.outside_prevalence is not None
    prevalence = means.prevalence if from_outside else prevalence_of(means.prevalence)
    return replace(curves, make=make, exact=Means.independent(tpr, fpr, float(prevalence)))
