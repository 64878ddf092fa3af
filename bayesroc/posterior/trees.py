"""Trees for ArviZ."""

import warnings
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import xarray as xr

from bayesroc.models.base import Fit
from bayesroc.models.groups import by_chain, derived_groups
from bayesroc.posterior.storage import groups_of, to_tree

NO_LIKELIHOOD = "no_log_likelihood"


def with_groups(tree: xr.DataTree, groups: Mapping[str, xr.Dataset], reason: str) -> xr.DataTree:
    """Add to a tree. Its own variables stay, and so does a likelihood that it already has."""
    for name, group in groups.items():
        if name not in tree.children:
            tree[name] = group
        elif name != "log_likelihood":
            tree[name] = group.assign(tree[name].to_dataset().data_vars)
    if "log_likelihood" not in tree.children:
        tree.attrs[NO_LIKELIHOOD] = reason
    return tree


def posterior_tree(fit: Fit) -> xr.DataTree:
    """What is saved, and what follows from it."""
    groups, reason = derived_groups(fit, None)
    if prior := fit.prior_curves():
        prevalence = (
            prior.prevalence if fit.curves.outside_prevalence is None else fit.curves.prevalence
        )
        rates = {"tpr": prior.tpr.flagged, "fpr": prior.fpr.flagged, "prevalence": prevalence}
        drawn = by_chain(fit.chains, "threshold", **rates)
        groups["prior"] = drawn.assign_coords(threshold=fit.scale.thresholds)
    return with_groups(to_tree(fit), groups, reason)


def for_arviz(tree: xr.DataTree) -> Any:
    """ArviZ 1 takes a DataTree, and earlier versions an InferenceData."""
    if not version("arviz").startswith("0."):
        return tree
    with warnings.catch_warnings(action="ignore"):  # about groups that it does not know
        import arviz

        groups: dict[str, Any] = groups_of(tree)
        return arviz.InferenceData(attrs=dict(tree.attrs), **groups)
