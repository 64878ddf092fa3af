"""Choose a classifier's threshold under uncertainty.

The names exported here are the public interface; modules and other names are internal.
"""

from bayesroc import datasets
from bayesroc._version import __version__
from bayesroc.data.counts import Counts
from bayesroc.decision.auditing import Audit, audit
from bayesroc.decision.choice import Decision, decide
from bayesroc.decision.eer import implied_eer
from bayesroc.decision.estimates import Estimate, Interval
from bayesroc.decision.metrics import auc, rates
from bayesroc.decision.payoff import Payoff
from bayesroc.decision.rule import eer_from_slope, optimum_on_roc
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.models.fitting import build_model, fit, fit_counts
from bayesroc.posterior import Posterior, load
from bayesroc.priors import Beta, Prior

__all__ = [
    "Audit",
    "Beta",
    "Counts",
    "Decision",
    "Estimate",
    "InputError",
    "Interval",
    "Payoff",
    "Posterior",
    "Prior",
    "ReliabilityWarning",
    "__version__",
    "auc",
    "audit",
    "build_model",
    "datasets",
    "decide",
    "eer_from_slope",
    "fit",
    "fit_counts",
    "implied_eer",
    "load",
    "optimum_on_roc",
    "rates",
]
