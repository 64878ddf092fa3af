"""Draws from a user's own model, checked and turned into a posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import betaincinv

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.errors import InputError
from bayesroc.models.base import Fit, OwnDraws
from bayesroc.models.curves import Curves, Draws, TailSums
from bayesroc.models.groups import NUMERIC_KINDS, PARAMETERS
from bayesroc.posterior.inference_data import as_tree
from bayesroc.posterior.storage import (
    OWN_GROUPS,
    RATES,
    bare_scale,
    from_tree,
    groups_of,
    is_intact,
    metadata_of,
)
from bayesroc.solvers.estimates import tails
from bayesroc.text.findings import sentence, warn

_ROUNDING = 1e-5  # of sums in float32
_SAME_PREVALENCE = 0.999  # the interval on the counts' prevalence that must hold the draws' mean
# Draws that were only selected lie within so many SDs and Monte Carlo errors of their exact means.
_SAME_MEAN_SDS, _SAME_MEAN_ERRORS = 0.25, 6
_FROM_THE_PRIOR = ("prior", "prior_predictive", "log_prior")


def from_own_tree(given: Any, counts: Counts | None, higher_is_positive: bool | None) -> Fit:
    tree = as_tree(given)
    if counts is not None:
        _checks.instance("counts", counts, Counts)
        higher_is_positive = _direction_of(counts, higher_is_positive)
    parameters = _take_parameters(tree)
    fit = _unchanged_fit(tree)
    if fit is None or higher_is_positive not in (None, fit.scale.higher_is_positive):
        fit = _fit_of_draws(groups_of(tree), higher_is_positive)
    if counts is not None:
        fit = _with_counts(fit, counts)
    if not parameters:
        return fit
    from bayesroc.models.convergence import parameter_findings  # ArviZ is slow to import

    fit = replace(fit, arviz_groups={**fit.arviz_groups, PARAMETERS: parameters})
    known = set(map(sentence, fit.findings))
    findings = [finding for finding in parameter_findings(fit) if sentence(finding) not in known]
    warn(findings)
    return replace(fit, findings=(*fit.findings, *findings))


def _direction_of(counts: Counts, higher_is_positive: bool | None) -> bool:
    if higher_is_positive not in (None, counts.higher_is_positive):
        rule = f"that of the counts, {counts.higher_is_positive}"
        raise _checks.refuse("higher_is_positive", rule, higher_is_positive)
    return counts.higher_is_positive


def _with_counts(fit: Fit, counts: Counts) -> Fit:
    """With the cases behind the draws, which then test limits and judge the choice."""
    if not np.array_equal(fit.scale.thresholds, counts.thresholds):
        raise InputError(
            "counts must have the tree's thresholds; count the cases with thresholds= set to "
            f"those. Got {counts!r} for {len(fit.scale.cuts) - 1:,} bins"
        )
    if fit.counts is not None and np.array_equal(fit.counts.table, counts.table):
        return fit
    if not isinstance(fit, OwnDraws):
        raise InputError(f"counts must be left out for a tree from fit; got other ones, {counts!r}")
    if counts.groups or counts.amounts is not None:
        raise InputError("counts must have no groups and no amounts, since the draws have none")
    counts.require_both_classes()
    _check_prevalence(fit, counts)
    return replace(fit, counts=counts, scale=counts.scale)


def _check_prevalence(fit: Fit, counts: Counts) -> None:
    """Figures for new cases take the counts' prevalence, so the draws must not be at another."""
    effective, drawn = counts.effective, float(fit.curves.means.prevalence)
    seen = counts.n_positives / (counts.n_positives + counts.n_negatives)
    cases = effective.n_positives + effective.n_negatives
    low, high = betaincinv(seen * cases + 1, (1 - seen) * cases + 1, tails(_SAME_PREVALENCE))
    if not low <= drawn <= high:
        raise InputError(
            f"counts must be the cases that the draws describe; got a prevalence of {seen:.3g} in "
            f"them and of {drawn:.3g} in the draws. If your model corrects the labels or the "
            "prevalence, leave counts out"
        )


def _take_parameters(tree: xr.DataTree) -> xr.Dataset:
    """Move the user's own variables out of the posterior group, in a form that can be saved."""
    if "posterior" not in tree.children:
        return xr.Dataset()
    posterior = tree["posterior"].to_dataset()
    tree["posterior"] = posterior[[name for name in RATES if name in posterior]]
    names = [
        name
        for name, variable in posterior.items()
        if name not in RATES
        and {"chain", "draw"} <= set(variable.dims)
        and variable.dtype.kind in NUMERIC_KINDS
    ]
    parameters = _renumbered(posterior[names].drop_attrs())
    # netCDF holds no categories, and no objects but text.
    as_text = {
        name: (coord.dims, coord.to_numpy().astype(str))
        for name, coord in parameters.coords.items()
        if coord.dtype.kind == "O"
    }
    return parameters.drop_vars(as_text).assign_coords(as_text)


def _renumbered(group: xr.Dataset) -> xr.Dataset:
    """With chains and draws counted from 0 as the rates' are, after any selection."""
    sample_dims = {"chain", "draw"} & set(group.dims)
    return group.assign_coords({dim: np.arange(group.sizes[dim]) for dim in sample_dims})


def _unchanged_fit(tree: xr.DataTree) -> Fit | None:
    """Exact means would overrule edited draws, so they are kept only with their own draws."""
    try:
        if "posterior" not in tree.children or not (is_intact(tree) or _is_selection(tree)):
            return None
    except KeyError:  # it is not ours, or a nested posterior is gone
        return None
    fit = from_tree(tree)
    if fit.settings is None:
        return fit
    # What follows from the draws is made again, and so never saved.
    kept = {
        name: group.drop_vars(["label", "case"], errors="ignore")
        for name, group in fit.arviz_groups.items()
        if name not in _FROM_THE_PRIOR and list(group) != ["label"]
    }
    return replace(fit, arviz_groups=kept)


def _is_selection(tree: xr.DataTree) -> bool:
    """Whether it has some of a fit's chains or draws, which still centre on that fit's means."""
    posterior, settings = tree["posterior"].to_dataset(), metadata_of(tree)["settings"]
    if not (settings and {"chain", "draw", "threshold"} <= set(posterior.dims)):
        return False
    if posterior.sizes["chain"] * posterior.sizes["draw"] >= settings["chains"] * settings["draws"]:
        return False
    fit = from_tree(tree)
    if not np.array_equal(fit.scale.thresholds, posterior["threshold"]):
        return False
    return _centre_on_exact_means(fit.curves) and _centre_on_exact_means(fit.chooser.curves)


def _centre_on_exact_means(curves: Curves) -> bool:
    if curves.exact is None:
        return True
    drawn = curves.tpr.flagged, curves.fpr.flagged, curves.prevalence
    exact = curves.exact.tpr, curves.exact.fpr, curves.exact.prevalence
    max_sds = _SAME_MEAN_SDS + _SAME_MEAN_ERRORS / np.sqrt(curves.size)
    return all(
        (np.abs(draws.mean(axis=0) - means) <= max_sds * draws.std(axis=0) + _ROUNDING).all()
        for draws, means in zip(drawn, exact, strict=True)
    )


def _fit_of_draws(groups: dict[str, xr.Dataset], higher_is_positive: bool | None) -> Fit:
    if "caught" in groups.get("auxiliary", xr.Dataset()):
        raise InputError("tree must be unchanged if it was fitted with amount, which would be lost")
    posterior = _checked_layout(groups.get("posterior", xr.Dataset()))
    thresholds = posterior["threshold"].to_numpy().astype(float)
    draws = {
        name: posterior[name].to_numpy().astype(float).reshape(-1, *posterior[name].shape[2:])
        for name in RATES
    }
    _check_range(draws)
    higher = _direction(draws["tpr"] + draws["fpr"], higher_is_positive)
    sign = 1 if higher else -1
    order = slice(None, None, sign)
    finite = np.isfinite(thresholds[order])
    rates = []
    for name in ("tpr", "fpr"):
        curves = draws[name][:, order][:, finite].clip(0, 1)
        if (np.diff(curves) > _ROUNDING).any():
            raise InputError(
                f"tree's {name} must not rise as the threshold gets stricter, in any draw; got a "
                f"rise of {np.diff(curves).max():.3g} with higher_is_positive={higher}"
            )
        curves = np.minimum.accumulate(curves, axis=1)
        everybody, nobody = np.ones(len(curves)), np.zeros(len(curves))
        rates.append(TailSums.without_end_bins(np.c_[everybody, curves, nobody]))
    return OwnDraws(
        scale=bare_scale(np.r_[-sign * np.inf, thresholds[order][finite], sign * np.inf], higher),
        chains=posterior.sizes["chain"],
        curves=Curves.of(Draws(rates[0], rates[1], draws["prevalence"].clip(0, 1))),
        arviz_groups={
            name: _renumbered(group.drop_attrs())
            for name, group in groups.items()
            if name not in OWN_GROUPS
        },
    )


def _checked_layout(posterior: xr.Dataset) -> xr.Dataset:
    for name in RATES:
        wanted = ("chain", "draw") if name == "prevalence" else ("chain", "draw", "threshold")
        if name not in posterior or set(posterior[name].dims) != set(wanted):
            got = posterior[name].dims if name in posterior else "no such variable"
            raise InputError(f"tree's posterior group must have {name} over {wanted}; got {got}")
    thresholds = posterior.indexes.get("threshold")
    if (
        thresholds is None
        or thresholds.dtype.kind not in "iuf"
        or thresholds.hasnans
        or not thresholds.is_unique
    ):
        raise _checks.refuse("tree's threshold coordinate", "distinct numbers", thresholds)
    return posterior[list(RATES)].sortby("threshold").transpose("chain", "draw", "threshold")


def _check_range(draws: dict[str, Array]) -> None:
    for name, values in draws.items():
        in_range = (values >= -_ROUNDING) & (values <= 1 + _ROUNDING)
        if not in_range.all():
            raise _checks.refuse(
                f"tree's {name}", "from 0 to 1 in every draw", values[~in_range][0]
            )
    _checks.probability("tree's mean prevalence", draws["prevalence"].mean())


def _direction(flagged: Array, higher_is_positive: bool | None) -> bool:
    if higher_is_positive is not None:
        return _checks.flag("higher_is_positive", higher_is_positive)
    return bool(flagged[:, 0].mean() >= flagged[:, -1].mean())
