"""Matplotlib plots. Each draws on the axes given, or on a new pyplot figure, and returns them."""

from bayesroc.plots.cases import risk, scores
from bayesroc.plots.forests import forest
from bayesroc.plots.meta_analysis import paired_forest, summary_roc
from bayesroc.plots.production import monitoring, replacement
from bayesroc.plots.rates import confusion, precision_recall, roc
from bayesroc.plots.sensitivity import plan, prior_posterior, prior_sweep, sweep_map, value_of_data
from bayesroc.plots.thresholds import best_threshold, decision_curve, implied_eer, utility

__all__ = [
    "best_threshold",
    "confusion",
    "decision_curve",
    "forest",
    "implied_eer",
    "monitoring",
    "paired_forest",
    "plan",
    "precision_recall",
    "prior_posterior",
    "prior_sweep",
    "replacement",
    "risk",
    "roc",
    "scores",
    "summary_roc",
    "sweep_map",
    "utility",
    "value_of_data",
]
