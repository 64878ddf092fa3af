"""Drawing the checks of the sampler and of the model.

ArviZ's own versions go through pyplot, and its rank plot takes seconds in one supported release
and refuses a single chain in another.
"""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from bayesroc._types import Array
from bayesroc.decision.estimates import layer_rng, quantiles, tails
from bayesroc.decision.summary import percent
from bayesroc.models.predictive import replicate
from bayesroc.reporting.axes import BLUE, GREEN, GREY, ORANGE, VERMILION, ThresholdAxis, finish
from bayesroc.reporting.loo import Loo
from bayesroc.reporting.subject import Subject

QUANTITIES = {
    "tpr": "TPR",
    "fpr": "FPR",
    "prevalence": "Prevalence",
    "gain": "Gain",
    "regret": "Regret",
}
_CHAIN_COLOURS = (BLUE, ORANGE, GREEN, VERMILION)
_TRACE_POINTS = 500
_RANK_BINS = 20
_REPLICATES = 1000
_GROUPS = 12
_STREAM = 40


def _panels(subject: Subject, figure: Figure) -> list[tuple[Axes, Array]]:
    """An axes for each watched quantity, with its draws of shape (chains, draws)."""
    rows = figure.subplots(len(subject.drivers), sharex=True, squeeze=False)[:, 0]
    for ax, name in zip(rows, subject.drivers, strict=True):
        finish(ax, legend=False).set_prop_cycle(color=_CHAIN_COLOURS)
        ax.set_ylabel(QUANTITIES[name], fontsize="small")
        ax.tick_params(labelsize="small")
    figure.align_ylabels()
    chains = [draws.reshape(subject.state.chains, -1) for draws in subject.drivers.values()]
    return list(zip(rows, chains, strict=True))


def draw_traces(subject: Subject, figure: Figure) -> None:
    for ax, chains in _panels(subject, figure):
        shown = np.arange(0, chains.shape[1], -(-chains.shape[1] // _TRACE_POINTS))
        ax.plot(shown, chains[:, shown].T, linewidth=0.5, alpha=0.7)
    figure.axes[-1].set_xlabel("Draw")


def draw_ranks(subject: Subject, figure: Figure) -> None:
    edges = np.linspace(0, 1, _RANK_BINS + 1)
    for ax, chains in _panels(subject, figure):
        # Ties, such as a regret of 0, are broken at random; otherwise they would make a spike.
        order = np.lexsort([layer_rng(_STREAM).random(chains.size), chains.ravel()])
        ranks = (order.argsort().reshape(chains.shape) + 0.5) / chains.size
        low, high = stats.binom.interval(0.99, chains.shape[1], 1 / _RANK_BINS)
        ax.axhspan(low, high, color=GREY, alpha=0.15, linewidth=0)
        for chain in ranks:
            ax.plot((edges[1:] + edges[:-1]) / 2, np.histogram(chain, edges)[0], linewidth=1)
    figure.axes[-1].set_xlabel("Rank among all chains' draws")


def draw_energy(subject: Subject, ax: Axes) -> Axes:
    energy = subject.state.extras["sample_stats"]["energy"]
    for values, label, colour, dash in (
        (energy - energy.mean("draw"), "Energy, centred", BLUE, "-"),
        (energy.diff("draw"), "Change in one step", ORANGE, "--"),
    ):
        flat = values.to_numpy().ravel()
        ax.hist(flat, 40, density=True, histtype="step", color=colour, linestyle=dash, label=label)
    return finish(ax, xlabel="Energy", ylabel="Density")


def draw_predictive(subject: Subject, name: str, ax: Axes) -> Axes:
    """The "positives" or "negatives" in runs of bins, against those of replicated test sets."""
    state, counts, axis = subject.state, subject.state.counts, ThresholdAxis(subject.state)
    assert counts is not None
    step = max(state.size // _REPLICATES, 1)
    thinned = replace(state, draws={key: draws[::step] for key, draws in state.draws.items()})
    replicates = replicate(thinned, counts, layer_rng(_STREAM))[name == "negatives"]
    starts = np.r_[0, axis.spread(_GROUPS + 1)[slice(None) if axis.few else slice(1, -1)]]
    predicted = np.add.reduceat(replicates, starts, axis=1)
    x = axis.from_unit((axis.unit[starts] + axis.unit[np.r_[starts[1:], -1]]) / 2)
    low, high = quantiles(predicted, tails(subject.ci_prob))
    label = f"{percent(subject.ci_prob)} of replicates"
    ax.vlines(x, low, high, color=BLUE, alpha=0.35, linewidth=8, label=label)
    observed = np.add.reduceat(getattr(counts, name), starts)
    ax.plot(x, observed, "o", color="black", markersize=4, label="Observed")
    axis.apply(ax)
    ax.locator_params(axis="y", integer=True)
    return finish(ax, ylabel=f"{name.title()} between thresholds")


def draw_pareto_k(subject: Subject, loo: Loo, ax: Axes) -> Axes:
    axis = ThresholdAxis(subject.state)
    x = axis.from_unit((axis.unit[loo.bins] + axis.unit[loo.bins + 1]) / 2)
    ax.plot(x[~loo.unreliable], loo.pareto_k[~loo.unreliable], ".", color=BLUE, markersize=3)
    if (bad := loo.unreliable).any():
        ax.plot(x[bad], loo.pareto_k[bad], "x", color=VERMILION, label="Unreliable")
    ax.axhline(loo.good_k, color=ORANGE, linestyle="--", label=f"Limit, {loo.good_k:.2g}")
    axis.apply(ax)
    return finish(ax, ylabel="Pareto k of leaving one case out")
