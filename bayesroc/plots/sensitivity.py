"""Plots of what the prior, other assumptions or more cases would change."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.special import xlog1py, xlogy

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.scale import Place
from bayesroc.errors import InputError
from bayesroc.models.abilities import StatesPrior
from bayesroc.models.base import Fit
from bayesroc.plots.axes import (
    BLUE,
    GREEN,
    GREY,
    MOST_LABELS,
    ORANGE,
    VERMILION,
    axes_or_new,
    finish,
    labelled_ticks,
    panels_or_new,
)
from bayesroc.policy.rule import Policy
from bayesroc.posterior import Posterior, fit_of
from bayesroc.priors import Beta
from bayesroc.solvers.doubts import place_findings
from bayesroc.text.findings import warn
from bayesroc.text.numbers import number, percent

_SHADES = LinearSegmentedColormap.from_list("shades", ["#F4F8FB", "#56A6D8"])
_PLAN_PANEL_WIDTH, _PLAN_PANEL_HEIGHT = 3.7, 3.3  # inches
_PRIOR_AXES = {"prior": "Prior", "weight": "Weight of the earlier study"}
_MARGIN = 0.1  # of the finite thresholds' range, which sets an infinity apart from them
_NAME_WIDTH = 28  # characters in a line of a prior's name


def prior_posterior(posterior: Posterior, threshold: float, *, ax: Axes | None = None) -> Axes:
    """Plot each Beta prior against its posterior, at one threshold.

    Those are the priors of TPR, FPR and prevalence; with "smooth", of the share flagged.

    Parameters
    ----------
    posterior : Posterior
        From `fit`, since other draws come without their prior.
    threshold : float
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> br.plots.prior_posterior(br.fit([0, 1, 0, 1], [1, 2, 3, 4]), 3).get_xlabel()
    'Probability'
    """
    fit = fit_of(posterior)
    place = fit.scale.locate(fit.scale.read("threshold", threshold))
    if not (pairs := beta_priors(fit, place)):
        raise InputError(
            "posterior must have a known Beta prior on something that is uncertain at the "
            f"threshold; got {posterior!r} and {threshold!r}"
        )
    warn(place_findings(fit, threshold, place))
    return draw_prior_posterior(pairs, axes_or_new(ax))


def beta_priors(fit: Fit, place: Place) -> dict[str, tuple[Beta, Array]]:
    """Leave out the quantities that are certain at this threshold."""
    pairs = fit.beta_priors(place) if isinstance(fit, StatesPrior) else {}
    return {label: pair for label, pair in pairs.items() if np.ptp(pair[1]) > 0}


def draw_prior_posterior(pairs: dict[str, tuple[Beta, Array]], ax: Axes) -> Axes:
    grid, shared = np.linspace(0.005, 0.995, 400), len({beta for beta, _ in pairs.values()}) == 1
    styles = zip(pairs.items(), (BLUE, ORANGE, GREEN), ("", "////", "...."), strict=False)
    for index, ((label, (beta, draws)), colour, hatch) in enumerate(styles):
        heights, edges = np.histogram(draws, 25)
        ax.stairs(
            heights / heights.max(),
            edges,
            fill=True,
            alpha=0.6,
            fc=colour,
            hatch=hatch,
            label=label,
        )
        if index == 0 or not shared:
            # Unnormalised, so that the improper Beta(0, 0) can be drawn too.
            log_density = xlogy(beta.a - 1, grid) + xlog1py(beta.b - 1, -grid)
            density = np.exp(log_density - log_density.max())
            ax.plot(grid, density, "--", color=GREY if shared else colour, label=f"Prior {beta}")
    ax.set(xlim=(-0.01, 1.01), ylim=(0, 1.05))
    return finish(ax, columns=2, xlabel="Probability", ylabel="Density, relative to its peak")


def prior_sweep(sweep: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Plot the best threshold and its interval under each prior, or each weight of a study.

    An interval that reaches "nobody" or "everybody" ends in a pale arrow at the edge of the plot,
    and such a choice is a dark one there.

    Parameters
    ----------
    sweep : xarray.Dataset
        From `sensitivity.sweep`, over prior or weight. Select one value of any other axis.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior, payoff = br.fit([0, 1, 0, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1)
    >>> sweep = br.sensitivity.sweep(posterior, payoff, prior=["laplace", "jeffreys"])
    >>> br.plots.prior_sweep(sweep).get_ylabel()
    'Prior'
    """
    if not isinstance(sweep, xr.Dataset) or "best_threshold" not in sweep:
        raise _checks.refuse("sweep", "a Dataset from sensitivity.sweep", type(sweep))
    dims = [str(name) for name in sweep["best_threshold"].dims]
    varied = [name for name in dims if sweep.sizes[name] > 1] or dims[:1]
    if len(varied) != 1 or varied[0] not in _PRIOR_AXES:
        raise _checks.refuse("sweep", "over prior or weight alone (use .sel)", tuple(dims))
    (dim,) = varied
    figures = np.array([sweep[name].values.ravel() for name in ("best_threshold", "low", "high")])
    baseline = sweep.attrs.get("baseline_threshold", np.nan)
    shown = np.r_[figures.ravel(), baseline]
    finite = shown[np.isfinite(shown)] if np.isfinite(shown).any() else np.zeros(1)
    margin = _MARGIN * (np.ptp(finite) or 1)
    left, right = finite.min() - margin, finite.max() + margin
    best, low, high = figures.clip(left, right)
    ax, rows = axes_or_new(ax), np.arange(len(best))
    label = f"{percent(sweep.attrs['ci_prob'])} interval"
    ax.hlines(rows, low, high, color=BLUE, alpha=0.35, linewidth=5, label=label)
    is_finite = np.isfinite(figures[0])
    ax.plot(best[is_finite], rows[is_finite], "o", color=BLUE, label="Best threshold")
    for marker, end in (("<", -np.inf), (">", np.inf)):
        is_open = (figures[1:] == end).any(axis=0)
        edge = np.full(is_open.sum(), np.clip(end, left, right))
        ax.plot(edge, rows[is_open], marker, color=BLUE, alpha=0.35, markersize=11, clip_on=False)
        is_at_end = figures[0] == end
        ax.plot(best[is_at_end], rows[is_at_end], marker, color=BLUE, clip_on=False)
    if np.isfinite(baseline):
        ax.axvline(baseline, linestyle="--", color=GREY, label="Baseline")
    names = [f"{value:g}" if dim == "weight" else value for value in sweep[dim].values.tolist()]
    ax.set_yticks(rows, [fill(name, _NAME_WIDTH) for name in names], parse_math=False)
    if levels := level_names(sweep):
        ax.set_xticks(list(levels), list(levels.values()), parse_math=False)
    ax.set(xlim=(left, right), ylim=(len(rows) - 0.5, -0.5))
    return finish(ax, xlabel="Threshold", ylabel=_PRIOR_AXES[dim])


def level_names(sweep: xr.Dataset) -> dict[float, str]:
    """On ordered categories, a sweep's thresholds are the positions of these levels."""
    if "baseline_policy" not in sweep.attrs:
        return {}
    levels = Policy.from_json(sweep.attrs["baseline_policy"]).levels
    return {float(position): name for position, name in enumerate(levels)}


def sweep_map(
    sweep: xr.Dataset, variable: str = "best_threshold", *, ax: Axes | None = None
) -> Axes:
    """Map one variable of a sweep over prevalence and EER.

    Parameters
    ----------
    sweep : xarray.Dataset
        From `sensitivity.sweep`, over (prevalence, eer). Select one value of any other axis.
    variable : {"best_threshold", "low", "high", "regret_of_baseline"}
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior, payoff = br.fit([0, 1, 0, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1)
    >>> sweep = br.sensitivity.sweep(posterior, payoff, prevalence=[0.2, 0.5], eer=[0.5, 1])
    >>> br.plots.sweep_map(sweep).get_title()
    'Best threshold'
    """
    if not isinstance(sweep, xr.Dataset):
        raise _checks.refuse("sweep", "a Dataset from sensitivity.sweep", type(sweep))
    grid = sweep[_checks.choice("variable", variable, list(map(str, sweep.data_vars)))]
    map_dims = {"prevalence", "eer"}
    lone_dims = [name for name in grid.dims if name not in map_dims and grid.sizes[name] == 1]
    grid = grid.squeeze(lone_dims)
    if set(grid.dims) != map_dims:
        raise _checks.refuse("sweep", "over prevalence and eer alone (use .sel)", grid.dims)
    names = None if variable == "regret_of_baseline" else level_names(sweep)
    ax = draw_map(grid, axes_or_new(ax), names)
    ax.set_title(variable.replace("_", " ").capitalize(), parse_math=False)
    return ax


def draw_map(grid: xr.DataArray, ax: Axes, names: Mapping[float, str] | None = None) -> Axes:
    """Cells over prevalence and EER, shaded by rank so that an infinity takes an end shade.

    `names` has words to show in place of some values.
    """
    values = grid.transpose("prevalence", "eer").to_numpy()
    levels, ranks = np.unique(values, return_inverse=True)
    mesh = ax.pcolormesh(
        np.ma.masked_where(np.isnan(values), ranks.reshape(values.shape)),
        cmap=_SHADES,
        vmin=0,
        vmax=max(len(levels) - 1, 1),
    )
    texts = [
        (names or {}).get(level, text)
        for level, text in zip(levels, _distinct_texts(levels), strict=True)
    ]
    if max(values.shape) <= MOST_LABELS and max(map(len, texts)) <= 9:
        for (row, column), rank in np.ndenumerate(ranks.reshape(values.shape)):
            style = {"ha": "center", "va": "center", "fontsize": "small", "color": "black"}
            ax.text(column + 0.5, row + 0.5, texts[rank], style, parse_math=False)
    else:
        shown = labelled_ticks(len(levels))
        colour_bar = ax.figure.colorbar(mesh, ax=ax)
        colour_bar.set_ticks(shown.tolist(), labels=[texts[i] for i in shown], parse_math=False)
    for axis, name in ((ax.xaxis, "eer"), (ax.yaxis, "prevalence")):
        labels = [number(v) if isinstance(v, float) else str(v) for v in grid[name].values.tolist()]
        shown = labelled_ticks(len(labels))
        axis.set_ticks(shown + 0.5, [labels[i] for i in shown], fontsize="small", parse_math=False)
    ax.set(xlabel="EER = cost of FP / cost of FN", ylabel="Prevalence = P(positive)")
    return ax


def _distinct_texts(levels: Array) -> list[str]:
    """Three digits, or more if the levels are so close that most would read the same."""
    for digits in range(3, 18):
        texts = [f"{float(f'{level:.{digits}g}')!r}".removesuffix(".0") for level in levels]
        if len(set(texts)) >= min(0.75 * len(levels), MOST_LABELS):
            break
    return [text.replace("nan", "none") for text in texts]


def value_of_data(study: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Plot the expected gain from labelling more cases, with its Monte Carlo error.

    Parameters
    ----------
    study : xarray.Dataset
        From `sensitivity.value_of_data`: ``evsi`` and ``mcse`` of shape (size,).
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior, payoff = br.fit([0, 1, 0, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1)
    >>> study = br.sensitivity.value_of_data(posterior, payoff, sizes=[10, 100])
    >>> br.plots.value_of_data(study).get_xlabel()
    'Further labelled cases'
    """
    if not isinstance(study, xr.Dataset) or not {"evsi", "mcse", "size"} <= set(study.variables):
        raise _checks.refuse("study", "a Dataset from sensitivity.value_of_data", type(study))
    return draw_value_of_data(study, axes_or_new(ax))


def draw_value_of_data(study: xr.Dataset, ax: Axes, ceiling: float | None = None) -> Axes:
    study = study.sortby("size")
    ax.errorbar(
        study["size"],
        study["evsi"],
        2 * study["mcse"],
        color=BLUE,
        marker="o",
        markersize=4,
        label="EVSI ± 2 MCSE",
    )
    if ceiling is not None:
        ax.axhline(ceiling, color=VERMILION, linestyle="--", label="Perfect information")
    if (sizes := study["size"].to_numpy()).min() > 0:
        ax.set_xscale("log")
        ax.minorticks_off()
    shown = sizes[labelled_ticks(len(sizes))]
    ax.set_xticks(shown, [f"{size:,.0f}" for size in shown], fontsize="small")
    ax.update_datalim([(sizes[0], 0)])
    ax.autoscale_view()
    return finish(ax, xlabel="Further labelled cases", ylabel="Expected gain per decision")


def plan(study: xr.Dataset, *, axes: Any = None) -> list[Axes]:
    """Plot regret, the intervals' widths, and any chance of certifying limits, against size.

    Parameters
    ----------
    study : xarray.Dataset
        From `sensitivity.plan`.
    axes : sequence of matplotlib.axes.Axes, optional
        Two; or three, if the plan has constraints.

    Returns
    -------
    list of matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> len(br.plots.plan(br.sensitivity.plan("youden", sizes=[100, 200], repeats=5)))
    2
    """
    if not isinstance(study, xr.Dataset) or "tpr_width" not in study:
        raise _checks.refuse("study", "a Dataset from sensitivity.plan", type(study))
    n_panels = 3 if "certified" in study else 2
    size = _PLAN_PANEL_WIDTH * n_panels, _PLAN_PANEL_HEIGHT
    return list(_draw_plan(study, panels_or_new(axes, n_panels, size)))


def _draw_plan(study: xr.Dataset, axes: Sequence[Axes]) -> Sequence[Axes]:
    sizes = study["size"].to_numpy()
    look: dict[str, Any] = {"marker": "o", "markersize": 4, "color": BLUE}
    axes[0].errorbar(sizes, study["regret"], 2 * study["regret_mcse"], **look)
    finish(axes[0], legend=False, ylabel="Expected regret per case")
    names = {"tpr": "TPR", "fpr": "FPR", "precision": "Precision", "auc": "AUC"}
    styles = zip(names.items(), (BLUE, ORANGE, GREEN, VERMILION), "os^D", strict=True)
    for (name, label), colour, marker in styles:
        axes[1].plot(sizes, study[f"{name}_width"], marker + "-", color=colour, ms=4, label=label)
    finish(axes[1], columns=4, ylabel=f"Width of the {percent(study.ci_prob)} interval")
    if "certified" in study:
        axes[2].plot(sizes, study["certified"], clip_on=False, **look)
        finish(axes[2], legend=False, ylabel="Chance of certifying the limits").set_ylim(top=1)
    for ax in axes:
        ax.set(xscale="log", xlabel="Cases in the study", ylim=(0, None))
        ax.minorticks_off()
        shown = sizes[labelled_ticks(len(sizes))]
        ax.set_xticks(shown, [f"{size:,}" for size in shown], fontsize="small")
    return axes
