"""What `Prior.from_study` takes from a posterior or from counts."""

from dataclasses import replace
from typing import Any

from bayesroc import _checks
from bayesroc.data.counts import Counts
from bayesroc.data.earlier import study_from
from bayesroc.errors import InputError
from bayesroc.options import EARLIER_STUDY, check_combination
from bayesroc.posterior import Posterior, fit_of
from bayesroc.priors import Study


def study_of(earlier: Any, weight: float) -> Study:
    if isinstance(earlier, Counts):
        return study_from(earlier, weight)
    if not isinstance(earlier, Posterior):
        raise _checks.refuse("earlier", "a Posterior or Counts", earlier)
    fit = fit_of(earlier)
    if fit.new_period:
        check_combination(EARLIER_STUDY, "adapt")
    counts = fit.modelled or fit.group
    if counts is None:
        raise InputError(f"earlier must come with its counts; got {earlier!r}")
    if fit.settings and fit.settings.has_own_prior and fit.settings.prior.earlier is None:
        raise InputError(
            f"earlier must rest on cases alone; got one with the prior {fit.settings.prior}, "
            "which would be lost. Pass its .counts"
        )
    is_outside = fit.curves.outside_prevalence is not None
    return replace(study_from(counts, weight), had_outside_prevalence=is_outside)
