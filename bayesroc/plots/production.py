"""What a new model would change, and what a rule did period by period."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesroc import _checks
from bayesroc._names import name_of
from bayesroc.plots.axes import (
    BLUE,
    FIGURE_SIZE,
    GREEN,
    GREY,
    ORANGE,
    VERMILION,
    axes_or_new,
    draw_band,
    finish,
    height_for,
    panels_or_new,
    printable,
)
from bayesroc.production.monitoring import Monitoring
from bayesroc.production.replacement import Replacement
from bayesroc.text.numbers import percent
from bayesroc.text.replacement import RATE_NAMES

_WIDTH, _PANEL_HEIGHT = 7.0, 1.9  # inches
_FEW_PERIODS = 60  # which get a bar each
_MOST_LABELS = 6  # of periods, which may be as long as dates
_HEADROOM = 100  # times the evidence that raises the alarm: any more runs off the plot
_LINES = ((BLUE, "-"), (ORANGE, "--"), (GREEN, "-."), (GREY, ":"))


def replacement(result: Replacement, *, ax: Axes | None = None) -> Axes:
    """Plot the new rule's rates less the old one's, with the margin and any groups.

    Parameters
    ----------
    result : Replacement
        From `replace_model`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> gate = br.replace_model(bank["label"], bank["score_b"], bank["score"], 0.2)
    >>> br.plots.replacement(gate).get_xlabel()
    'New less old'
    """
    _checks.instance("result", result, Replacement)
    if ax is None:
        ax = axes_or_new(None)
        ax.figure.set_size_inches(replacement_size(result))  # type: ignore[union-attr]
    return draw_replacement(result, axes_or_new(ax))


def replacement_size(result: Replacement) -> tuple[float, float]:
    n_groups = 0 if result.groups is None else len(result.groups)
    return FIGURE_SIZE[0], height_for(len(RATE_NAMES) + n_groups)


def draw_replacement(result: Replacement, ax: Axes) -> Axes:
    judged = "fpr" if result.match == "tpr" else "tpr"
    rates = result.table.loc[[rate for rate in RATE_NAMES if rate != "utility"]].dropna()
    names = [RATE_NAMES[rate] for rate in rates.index]
    figures = rates[["difference", "low", "high"]].to_numpy()
    colours = [BLUE] * len(names)
    if (groups := result.groups) is not None:
        names += [f"{RATE_NAMES[judged]} in {printable(name)}" for name in groups.index]
        figures = np.r_[figures, groups[[judged, f"{judged}_low", f"{judged}_high"]].to_numpy()]
        colours += [VERMILION if loses else GREY for loses in groups["loses"]]
    rows = np.arange(len(names))
    label = f"{percent(result.ci_prob)} interval"
    ax.hlines(rows, *figures.T[1:], color=colours, alpha=0.4, linewidth=5, label=label)
    ax.scatter(figures[:, 0], rows, color=colours, s=16, zorder=3)
    if result.losing_groups:
        ax.scatter([], [], color=VERMILION, s=16, label="Shown to lose")
    ax.axvline(0, color="black", linewidth=0.8)
    if result.match != "payoff" and judged in rates.index:
        row, edge = rates.index.get_loc(judged), result.margin * (1 if judged == "fpr" else -1)
        ax.plot([edge] * 2, [row - 0.4, row + 0.4], color=VERMILION, linestyle="--", label="Margin")
    ax.set_yticks(rows, names, fontsize="small", parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return finish(ax, xlabel="New less old")


def monitoring(result: Monitoring, *, axes: Any = None) -> list[Axes]:
    """Plot each limited rate by period, and under them the evidence that raises the alarm.

    Parameters
    ----------
    result : Monitoring
        From `monitor`.
    axes : sequence of matplotlib.axes.Axes, optional
        One for each limit, and one more.

    Returns
    -------
    list of matplotlib.axes.Axes

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> week = bank.index // 200
    >>> watch = br.monitor(0.2, week, bank["label"], bank["score"], br.AtMost("fpr", 0.2))
    >>> br.plots.monitoring(watch)[-1].get_ylabel()
    'Evidence'
    """
    _checks.instance("result", result, Monitoring)
    count, size = len(result.limits) + 1, monitoring_size(result)
    if axes is None:
        from matplotlib import pyplot  # only here, since it picks a backend

        axes = pyplot.figure(figsize=size, layout="constrained").subplots(count, sharex=True)
    return draw_monitoring(result, panels_or_new(axes, count, size))


def monitoring_size(result: Monitoring) -> tuple[float, float]:
    return _WIDTH, _PANEL_HEIGHT * (len(result.limits) + 1) + 0.5


def draw_monitoring(result: Monitoring, axes: Sequence[Axes]) -> list[Axes]:
    table, x = result.table, np.arange(len(result.table))
    *panels, last = axes
    for index, (limit, ax) in enumerate(zip(result.limits, panels, strict=True)):
        figures = table[[limit.column, f"{limit.column}_low", f"{limit.column}_high"]].to_numpy().T
        draw_band(ax, x, figures, len(x) <= _FEW_PERIODS, "Each period", result.ci_prob)
        ax.axhline(limit.constraint.limit, color="black", linewidth=1, label="Limit")
        if limit.alarm is not None:
            since, alarm = map(table.index.get_loc, (limit.since, limit.alarm))
            ax.axvline(since, color=VERMILION, linestyle=":", label="Likely start")
            ax.axvline(alarm, color=VERMILION, label="Alarm")
        if result.n_immature and np.isnan(figures[0, ~table["mature"]]).all():
            start = table["mature"].sum() - 0.5
            ax.axvspan(start, len(x) - 0.5, color=GREY, alpha=0.12, linewidth=0, label="Too young")
        finish(ax, columns=6)
        ax.set_ylabel(printable(str(limit.constraint)), parse_math=False)
        colour, dashes = _LINES[index % len(_LINES)]
        evidence = table[f"evidence: {limit.constraint}"]
        name = printable(str(limit.constraint)).replace("$", r"\$")
        last.plot(x, evidence, color=colour, linestyle=dashes, label=name)
    for index, needed in enumerate({limit.needed for limit in result.limits}):
        last.axhline(needed, color=VERMILION, linewidth=1, label=None if index else "Alarm level")
    ticks = x[:: math.ceil(len(x) / _MOST_LABELS)]
    names = [printable(name_of(period)) for period in table.index[ticks]]
    last.set_xticks(ticks, names, fontsize="small", parse_math=False)
    last.set_yscale("log")
    highest = _HEADROOM * max(limit.needed for limit in result.limits)
    last.set_ylim(np.fmin(table.filter(like="evidence: ").min().min(), 1) / 2, highest)
    finish(last, columns=4, xlabel="Period", ylabel="Evidence")
    return list(axes)
