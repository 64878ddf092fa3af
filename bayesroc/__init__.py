"""Choose a classifier's threshold under uncertainty.

The names exported here are the public interface; modules and other names are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesroc import datasets
from bayesroc._version import __version__
from bayesroc.comparison import Comparison, compare
from bayesroc.data.counts import Counts
from bayesroc.decision.auditing import Audit, audit
from bayesroc.decision.choice import Decision, decide
from bayesroc.decision.constraints import AtLeast, AtMost
from bayesroc.decision.eer import implied_eer
from bayesroc.decision.escalation import escalating_alarms, review_capacity
from bayesroc.decision.estimates import Estimate, Interval
from bayesroc.decision.metrics import auc, rates
from bayesroc.decision.net_benefit import decision_curve
from bayesroc.decision.payoff import Payoff
from bayesroc.decision.rule import eer_from_slope, optimum_on_roc
from bayesroc.decision.several import Decisions, decide_each
from bayesroc.decision.utility import Utility
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.models.fitting import build_model, fit, fit_counts
from bayesroc.models.many import fit_classes, fit_confusion
from bayesroc.posterior import Posterior, Posteriors, load
from bayesroc.priors import Beta, Prior

if TYPE_CHECKING:
    from bayesroc import plots, sensitivity
    from bayesroc.data.frames import count_frame
    from bayesroc.estimator import BayesianThresholdClassifier as BayesianThresholdClassifier
    from bayesroc.reporting.diagnostics import Diagnostics, diagnose
    from bayesroc.reporting.page import report

# These need libraries that are slow to import.
_LAZY_MODULES = ("plots", "sensitivity")
_LAZY_NAMES = {
    "BayesianThresholdClassifier": "estimator",
    "count_frame": "data.frames",
    "Diagnostics": "reporting.diagnostics",
    "diagnose": "reporting.diagnostics",
    "report": "reporting.page",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"bayesroc.{name}")
    if name in _LAZY_NAMES:
        return getattr(import_module(f"bayesroc.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'bayesroc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY_NAMES})


# The estimator is left out, so that `import *` works without scikit-learn.
__all__ = [
    "AtLeast",
    "AtMost",
    "Audit",
    "Beta",
    "Comparison",
    "Counts",
    "Decision",
    "Decisions",
    "Diagnostics",
    "Estimate",
    "InputError",
    "Interval",
    "Payoff",
    "Posterior",
    "Posteriors",
    "Prior",
    "ReliabilityWarning",
    "Utility",
    "__version__",
    "auc",
    "audit",
    "build_model",
    "compare",
    "count_frame",
    "datasets",
    "decide",
    "decide_each",
    "decision_curve",
    "diagnose",
    "eer_from_slope",
    "escalating_alarms",
    "fit",
    "fit_classes",
    "fit_confusion",
    "fit_counts",
    "implied_eer",
    "load",
    "optimum_on_roc",
    "plots",
    "rates",
    "report",
    "review_capacity",
    "sensitivity",
]
