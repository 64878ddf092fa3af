"""Plots of the cases' scores, and of the risk that goes with them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.models.outcomes import ratio
from bayesroc.models.slopes import UNSEEN_PART
from bayesroc.options import DEFAULT_CI_PROB
from bayesroc.plots.axes import (
    BLUE,
    CHOSEN,
    CURRENT,
    FEW_LEVELS,
    GREEN,
    GREY,
    ORANGE,
    VERMILION,
    axes_or_new,
    draw_band,
    finish,
    label_score,
)
from bayesroc.plots.scene import Plot, Scene, draw_marks, mark_thresholds, solution_plots
from bayesroc.posterior import Posterior, fit_of
from bayesroc.solvers.actions import TriageProblem, TriageSolution
from bayesroc.solvers.estimates import quantiles, tails
from bayesroc.utility.actions import Action, are_actions
from bayesroc.utility.objective import PayoffLike

_RISK_POINTS = 40
_CROWDED = 0.45  # of a class in one bar, beyond any one score, at which ranks show more
_RUNS = 10
_LONGEST_ACTION = 16  # characters of a name, so that three fit across the legend


def scores(
    posterior: Posterior,
    payoff: PayoffLike,
    *,
    current_threshold: float | None = None,
    ax: Axes | None = None,
    **decide_options: Any,
) -> Axes:
    """Plot each class's scores, with the chosen threshold.

    Parameters
    ----------
    posterior, payoff, current_threshold, ax, **decide_options
        As for `roc`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> br.plots.scores(br.fit([0, 1, 0, 1], [1, 2, 3, 4]), "youden").get_ylabel()
    'Share of the class'
    """
    scene = Scene.of(posterior, payoff, DEFAULT_CI_PROB, decide_options, current_threshold)
    return draw_scores(scene, axes_or_new(ax))


def draw_scores(scene: Scene, ax: Axes) -> Axes:
    counts = scene.fit.evidence or scene.fit.inputs()[0]
    shares = {"Negatives": counts.negatives, "Positives": counts.positives}
    shares = {name: cases / max(cases.sum(), 1e-300) for name, cases in shares.items()}
    styles: tuple[dict[str, Any], ...] = (
        {"color": BLUE},
        {"facecolor": ORANGE, "edgecolor": "black"},
    )
    if counts.fixed or len(counts.cuts) <= FEW_LEVELS:
        places = _by_level(scene, ax)
        for (name, share), style, side in zip(shares.items(), styles, (-0.2, 0.2), strict=True):
            ax.bar(places + side, share, 0.4, alpha=0.6, label=name, **style)
    else:
        scores, edges = _histogram(scene, counts, shares["Negatives"] + shares["Positives"], ax)
        for (name, share), style in zip(shares.items(), styles, strict=True):
            look = {"histtype": "stepfilled", "alpha": 0.5, "label": name, **style}
            ax.hist(scores, list(edges), weights=share, **look)
        if (limit := counts.detection_limit) is not None and limit >= edges[0]:
            ax.axvline(limit, color=GREY, linewidth=1, linestyle="--", label="Detection limit")
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return finish(ax, columns=4, ylabel="Share of the class")


def _histogram(scene: Scene, counts: Counts, weights: Array, ax: Axes) -> tuple[Array, Array]:
    """Set up the axis, and return each bin's score and the bars' edges, one at the threshold.

    The outer bars take in the last 0.5% of the cases at each end.
    """
    scale, threshold = counts.scale, scene.curve.threshold
    scores = scale.sign * np.nan_to_num(counts.lowest / 2 + counts.highest / 2)
    levels = [0.005, 0.5, 0.995]
    low, middle, high = np.quantile(scores, levels, weights=weights, method="inverted_cdf")
    bars = int(np.clip(2.5 * np.cbrt(sum(counts.seen)), 8, 40))
    logs = low > 0 and high - middle > 5 * (middle - low)
    forth, back = (np.log, np.exp) if logs else (np.asarray, np.asarray)
    step, anchor = (forth(high) - forth(low)) / bars or 1.0, np.clip(threshold, low, high)
    if scale.whole_numbers and not logs:
        step, anchor = np.ceil(step), anchor - scale.sign / 2
    first, last = (forth(np.array([low, high])) - forth(anchor)) // step
    edges, scores = back(forth(anchor) + step * np.arange(first, last + 2)), scores.clip(low, high)
    if np.histogram(scores, edges, weights=weights)[0].max() - weights.max() > _CROWDED:
        axis = scene.axis
        _rank_axis(scene, ax)
        units = np.sort(np.linspace(axis.unit[1], axis.unit[-2], bars + 1))
        edges = np.union1d(axis.from_unit(units), axis.x[[scene.curve.finite_pick]])
        return axis.from_unit((axis.unit[1:] + axis.unit[:-1]) / 2).clip(*edges[[0, -1]]), edges
    if logs:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    in_use = scene.in_use.threshold if scene.in_use else None
    for value, dash, look in ((threshold, "-", CHOSEN), (in_use, ":", CURRENT)):
        if value is not None and edges[0] <= value <= edges[-1]:
            ax.axvline(value, linewidth=1.2, linestyle=dash, **look)
    label_score(ax, scene.score_name)
    return scores, edges


def risk(
    posterior: Posterior,
    payoff: PayoffLike | Sequence[Action],
    *,
    current_threshold: float | None = None,
    ci_prob: float = DEFAULT_CI_PROB,
    ax: Axes | None = None,
    **decide_options: Any,
) -> Axes:
    """Plot the chance of a positive against the score, with its band and the observed shares.

    Parameters
    ----------
    posterior, payoff, current_threshold, ci_prob, ax, **decide_options
        As for `roc`. With the actions and options of `triage`, each action's band is shaded.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> br.plots.risk(br.fit([0, 1, 0, 1], [1, 2, 3, 4]), "youden").get_ylabel()
    'Risk = P(positive | score)'
    """
    if are_actions(payoff):
        solution = TriageProblem.of(fit_of(posterior), payoff, **decide_options).solve()
        first = next(iter(solution.parts.values()))
        scene = Scene.of(posterior, first.payoff, ci_prob, {}, current_threshold)
        return draw_bands(scene, solution, axes_or_new(ax))
    scene = Scene.of(posterior, payoff, ci_prob, decide_options, current_threshold)
    return draw_risk(scene, axes_or_new(ax))


def draw_risk(scene: Scene, ax: Axes) -> Axes:
    fit, axis, counts = scene.fit, scene.axis, scene.fit.evidence

    def runs(count: int) -> tuple[Array, Array]:
        """The positions between runs of bins, and where each run is drawn."""
        if axis.few:
            return np.arange(len(axis.x)), np.arange(len(axis.x) - 1)
        inner = axis.spread(count + 1)
        middles = axis.from_unit((axis.unit[inner[1:]] + axis.unit[inner[:-1]]) / 2)
        return np.r_[0, inner[1:-1], len(axis.x) - 1], middles

    curves = fit.chooser.curves
    edges, places = runs(_RUNS if fit.saturated else _RISK_POINTS)
    positive, negative = (-np.diff(rate.flagged[:, edges]) for rate in (curves.tpr, curves.fpr))
    if fit.saturated and counts is not None:
        # Half an unseen case of each class, or a run of one class would look certain.
        unseen = fixed_rng("unseen risks").standard_gamma(UNSEEN_PART, (2, *positive.shape))
        positive = positive + unseen[0] / counts.effective.n_positives
        negative = negative + unseen[1] / counts.effective.n_negatives
    prevalence = curves.prevalence[:, None]
    risks = ratio(prevalence * positive, prevalence * positive + (1 - prevalence) * negative)
    figures = quantiles(risks, [0.5, *tails(scene.ci_prob)])
    draw_band(ax, places, figures, axis.few or fit.saturated, "Median", scene.ci_prob)
    if counts is not None and fit.curves.outside_prevalence is None:
        edges, places = runs(_RUNS)
        labelled = counts if counts.judged else counts.known  # checks may follow the noisy label
        positives, others = (-np.diff(flagged[edges]) for flagged in (labelled.tp, labelled.fp))
        seen = ratio(positives, positives + others)
        ax.plot(
            places,
            seen,
            "x",
            color="black",
            markersize=4,
            label="Estimated" if counts.judged or counts.stated else "Observed",
        )
    if axis.few:
        _by_level(scene, ax)
    else:
        _rank_axis(scene, ax)
    ax.set_ylim(-0.02, None)
    return finish(ax, ylabel="Risk = P(positive | score)")


def draw_bands(scene: Scene, solution: TriageSolution, ax: Axes) -> Axes:
    draw_risk(replace(scene, marks_pick=False), ax)
    axis, limits = scene.axis, ax.get_xlim()
    positions = np.array([0, *(part.pick for part in solution.parts.values()), len(axis.x) - 1])
    edges = positions - 0.5 if axis.few else axis.x[positions]
    colours = GREEN, ORANGE, VERMILION, BLUE
    for index, name in enumerate(solution.problem.actions):
        if positions[index] < positions[index + 1]:
            shown = "".join(c if c.isprintable() else " " for c in name[:_LONGEST_ACTION]).replace(
                "$", r"\$"
            )
            ax.axvspan(
                *edges[index : index + 2],
                color=colours[index % len(colours)],
                alpha=0.15,
                linewidth=0,
                label=f" {shown}",
                zorder=0,
            )
    ax.set_xlim(limits)
    return finish(ax)


@solution_plots.register
def _band_plots(solution: TriageSolution, ci_prob: float, score_name: str | None) -> list[Plot]:
    scene = Scene(next(iter(solution.parts.values())), ci_prob, score_name=score_name)
    draw = partial(draw_bands, scene, solution)
    return [Plot("Risk against score", "Each shaded band has one action.", draw)]


def _by_level(scene: Scene, ax: Axes) -> Array:
    """Lay the bins out side by side, and return their places."""
    scale = scene.fit.scale
    edges = list(map(scale.text, scale.thresholds))
    looser, stricter = "<≥" if scale.higher_is_positive else ">≤"
    names = [f"{start} to {looser}{stop}" for start, stop in pairwise(edges)]
    if len(names) > 1:
        names[0], names[-1] = f"{looser} {edges[1]}", f"{stricter} {edges[-2]}"
    for index in np.flatnonzero(scale.above[:-1] == scale.below[1:]):  # one score alone
        names[index] = scale.text(scale.sign * scale.above[index] + 0.0)
    places = np.arange(len(names))
    shown = places[:: math.ceil(len(names) / (FEW_LEVELS + 1))]
    turned = sum(len(names[index]) for index in shown) > 28
    ax.set_xticks(shown, [names[i] for i in shown], parse_math=False, rotation=60 if turned else 0)
    draw_marks(scene, ax, np.arange(len(edges)) - 0.5)
    label_score(ax, scene.score_name)
    return places


def _rank_axis(scene: Scene, ax: Axes) -> None:
    mark_thresholds(scene, ax)
    ax.set_xticks(ax.get_xticks()[1:-1], [label.get_text() for label in ax.get_xticklabels()[1:-1]])
    ax.set_xlim(*sorted(scene.axis.x[[1, -2]]))
    label_score(ax, scene.score_name, is_by_rank=True)
