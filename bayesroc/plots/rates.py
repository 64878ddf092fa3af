"""Plots of the rates: ROC, precision and recall, and the confusion matrix."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from bayesroc.data.scale import Place
from bayesroc.models.outcomes import MEANINGS, Outcomes
from bayesroc.options import DEFAULT_CI_PROB
from bayesroc.plots.axes import BLUE, CHOSEN, CURRENT, GREY, ORANGE, axes_or_new, draw_band, finish
from bayesroc.plots.scene import CURVE_POINTS, Scene
from bayesroc.posterior import Posterior
from bayesroc.solvers.estimates import estimate, quantiles, tails
from bayesroc.solvers.rates import rates_table
from bayesroc.text.numbers import number, percent
from bayesroc.utility.objective import PayoffLike

_BAND_DRAWS = 1000  # more would not move a band visibly
_OBSERVED_POINTS = 60  # more would hide the curve


def roc(
    posterior: Posterior,
    payoff: PayoffLike,
    *,
    current_threshold: float | None = None,
    ci_prob: float = DEFAULT_CI_PROB,
    ax: Axes | None = None,
    **decide_options: Any,
) -> Axes:
    """Plot the ROC curve with its band, the observed points, the chosen one and the best slope.

    Parameters
    ----------
    posterior : Posterior
    payoff : Payoff, Utility, callable or str
    current_threshold : float, optional
        A threshold in use, to mark.
    ci_prob : float, default 0.95
    ax : matplotlib.axes.Axes, optional
    **decide_options
        Further arguments of `decide`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> ax = br.plots.roc(br.fit([0, 1, 0, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1))
    >>> ax.get_xlabel()
    'FPR = P(flagged | negative)'
    """
    scene = Scene.of(posterior, payoff, ci_prob, decide_options, current_threshold)
    return draw_roc(scene, axes_or_new(ax))


def draw_roc(scene: Scene, ax: Axes) -> Axes:
    fit, axis = scene.fit, scene.axis
    tpr, fpr = fit.curves.means.tpr, fit.curves.means.fpr
    # Read each draw at common FPRs, so that the band holds the doubt about both rates.
    grid = np.sin(np.linspace(0, np.pi / 2, CURVE_POINTS)) ** 2
    rows = slice(None, None, max(fit.size // _BAND_DRAWS, 1))
    pairs = zip(fit.curves.fpr.flagged[rows, ::-1], fit.curves.tpr.flagged[rows, ::-1], strict=True)
    curves = [np.interp(grid, x, y) for x, y in pairs]
    low, high = quantiles(np.array(curves), tails(scene.ci_prob))
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle=":")
    ax.plot(fpr, tpr, color=BLUE, marker="." if axis.few else "", label="Mean")
    band = f"{percent(scene.ci_prob)} band"
    ax.fill_between(grid, low, high, color=BLUE, alpha=0.2, linewidth=0, label=band)
    _observed_points(scene, ax, "fpr", "tpr")
    point, slope = (fpr[scene.pick], tpr[scene.pick]), scene.curve.slope
    if slope is not None:
        ax.axline(point, slope=slope, color=ORANGE, linestyle="--", label=f"Slope {number(slope)}")
    ax.plot(*point, "o", clip_on=False, **CHOSEN)
    if (current := scene.current) is not None:
        ax.plot(fpr[current], tpr[current], "s", fillstyle="none", clip_on=False, **CURRENT)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    return finish(ax, xlabel=f"FPR = {MEANINGS['fpr']}", ylabel=f"TPR = {MEANINGS['tpr']}")


def precision_recall(
    posterior: Posterior,
    payoff: PayoffLike,
    *,
    current_threshold: float | None = None,
    ci_prob: float = DEFAULT_CI_PROB,
    ax: Axes | None = None,
    **decide_options: Any,
) -> Axes:
    """Plot precision against recall, with its interval at each threshold and the observed points.

    Parameters
    ----------
    posterior, payoff, current_threshold, ci_prob, ax, **decide_options
        As for `roc`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> br.plots.precision_recall(br.fit([0, 1, 0, 1], [1, 2, 3, 4]), "youden").get_xlabel()
    'Recall = P(flagged | positive)'
    """
    scene = Scene.of(posterior, payoff, ci_prob, decide_options, current_threshold)
    return draw_precision_recall(scene, axes_or_new(ax))


def draw_precision_recall(scene: Scene, ax: Axes) -> Axes:
    fit, axis, means = scene.fit, scene.axis, scene.fit.curves.mean_outcomes()
    positions = np.r_[0, axis.spread(CURVE_POINTS, scene.pick, scene.current)]
    draws = fit.curves.outcomes(slice(None, None, max(fit.size // _BAND_DRAWS, 1)), positions)
    with warnings.catch_warnings(action="ignore"):  # precision is undefined if nobody is flagged
        ends = np.nanquantile(draws.precision, tails(scene.ci_prob), axis=0)
    figures = np.array([means.precision[positions], *ends])
    draw_band(ax, means.tpr[positions], figures, axis.few, "Mean", scene.ci_prob)
    _observed_points(scene, ax, "tpr", "precision")
    ax.axhline(float(means.prevalence), color=GREY, linewidth=0.6, linestyle=":")
    pick = scene.pick
    ax.plot(means.tpr[pick], means.precision[pick], "o", clip_on=False, **CHOSEN)
    if (current := scene.current) is not None:
        ax.plot(means.tpr[current], means.precision[current], "s", fillstyle="none", **CURRENT)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    return finish(
        ax, xlabel=f"Recall = {MEANINGS['tpr']}", ylabel=f"Precision = {MEANINGS['precision']}"
    )


def _observed_points(scene: Scene, ax: Axes, x: str, y: str) -> None:
    if (counts := scene.fit.evidence) is None or counts.labelled is not None or counts.stated:
        return
    seen = Outcomes.of_masses(counts.table[:, 0])
    if scene.fit.curves.outside_prevalence is not None:
        seen = replace(seen, prevalence=scene.fit.curves.means.prevalence)
    shown = scene.axis.spread(_OBSERVED_POINTS)
    points = getattr(seen, x)[shown], getattr(seen, y)[shown]
    ax.plot(*points, "x", color="black", markersize=3, markeredgewidth=0.6, label="Observed")


def confusion(
    posterior: Posterior,
    payoff: PayoffLike,
    *,
    ci_prob: float = DEFAULT_CI_PROB,
    ax: Axes | None = None,
    **decide_options: Any,
) -> Axes:
    """Plot the confusion matrix at the chosen threshold, with intervals.

    Parameters
    ----------
    posterior, payoff, ci_prob, ax, **decide_options
        As for `roc`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> ax = br.plots.confusion(br.fit([0, 1, 0, 1], [1, 2, 3, 4]), br.Payoff.from_eer(1))
    >>> ax.texts[0].get_text()
    'P(flagged | positive)'
    """
    scene = Scene.of(posterior, payoff, ci_prob, decide_options)
    return draw_confusion(scene, axes_or_new(ax))


def draw_confusion(scene: Scene, ax: Axes) -> Axes:
    outcomes = scene.fit.curves.at(Place(scene.pick))
    cells = {"tp": "tpr", "fn": "fnr", "fp": "fpr", "tn": "tnr"}
    table = rates_table(scene.fit, Place(scene.pick), scene.ci_prob)
    rates = table.loc[list(cells.values()), ["mean", "low", "high"]]
    shades = LinearSegmentedColormap.from_list("shades", ["#F4F8FB", "#8CC3E6"])
    means = rates["mean"].to_numpy().reshape(2, 2)
    ax.pcolormesh(means, cmap=shades, vmin=0, vmax=1, edgecolors="white")
    for index, (joint, name) in enumerate(cells.items()):
        x, y = index % 2 + 0.5, index // 2 + 0.5
        mean, low, high = (f"{value:.1%}" for value in rates.loc[name])
        share = [number(1000 * v) for v in estimate(getattr(outcomes, joint), scene.ci_prob)]
        for offset, text, size in (
            (-0.32, MEANINGS[name], "small"),
            (-0.12, mean, "x-large"),
            (0.06, f"{low} to {high}", "small"),
            (0.3, f"{share[0]} in 1,000 cases\n{share[1]} to {share[2]}", "small"),
        ):
            ax.text(x, y + offset, text, ha="center", va="center", fontsize=size, color="black")
    ax.set_xticks([0.5, 1.5], ["Flagged", "Not flagged"])
    ax.set_yticks([0.5, 1.5], ["Positive", "Negative"], rotation=90, va="center")
    ax.set_ylim(2, 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax
