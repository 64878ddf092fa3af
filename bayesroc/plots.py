"""Matplotlib plots of a decision and of its sensitivity. Each takes and returns axes."""

from bayesroc.reporting.plots import (
    best_threshold,
    confusion,
    implied_eer,
    prior_posterior,
    roc,
    sweep_map,
    utility,
    value_of_data,
)
from bayesroc.reporting.several_plots import decision_curve, forest

__all__ = [
    "best_threshold",
    "confusion",
    "decision_curve",
    "forest",
    "implied_eer",
    "prior_posterior",
    "roc",
    "sweep_map",
    "utility",
    "value_of_data",
]
