"""The hierarchical model in PyMC, and curves for the known groups and a new one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit, softmax

from bayesroc._types import Array
from bayesroc.data.counts import Counts, tail_sums
from bayesroc.models.convergence import sampling_doubts
from bayesroc.models.hierarchical.layout import EFFECTS, Layout
from bayesroc.models.predictive import by_chain
from bayesroc.models.sampling import run_nuts, sample_stats
from bayesroc.posterior import Settings, State

_SPREAD_SCALE = 0.5  # the prior mean of how much groups differ in each effect
_PAIRS = ((1, 0), (2, 0), (2, 1))


def hierarchical_model(layout: Layout, groups: tuple[str, ...]) -> Any:
    coords = {
        "group": groups,
        "effect": EFFECTS,
        "cell": np.arange(len(layout.starts)),
        "term": np.arange(layout.bend.shape[1] - 1),
        "pair": [f"{EFFECTS[i]} on {EFFECTS[j]}" for i, j in _PAIRS],
    }
    with pm.Model(coords=coords) as model:
        terms = pt.concatenate([[1.0], pm.Normal("curve", dims="term", initval=layout.start)])
        slope, level = ((row * terms).sum() for row in layout.line)
        means = pm.Deterministic(
            "mean", pt.stack([pm.Normal("mean_shift", 0, 2), slope, level]), dims="effect"
        )
        # Each effect regresses on those before it, which correlates them without a matrix inverse.
        spread = pm.Exponential("spread", 1 / _SPREAD_SCALE, dims="effect")
        leaning = pm.Normal("leaning", 0, 1, dims="pair")
        log_base = pt.as_tensor(layout.log_base)
        if layout.base_directions.size:
            free = pm.Normal("base", 0, 100, shape=layout.base_directions.shape[1])
            log_base = log_base + (layout.base_directions * free).sum(axis=1)
        pm.Deterministic("log_base", log_base, dims="cell")
        sizes, damping = layout.cell_cases.sum(axis=1), 1.0
        if layout.dispersed:
            likeness = pm.LogNormal("likeness", np.log(1000), 2)
            damping = likeness / (likeness + sizes)

        z, effects = pm.Flat("z", dims=("effect", "group")), list[Any]()
        for i, name in enumerate(EFFECTS):
            leans = (
                leaning[k] * (effects[j] - means[j]) for k, (a, j) in enumerate(_PAIRS) if a == i
            )
            expected = means[i] + sum(leans)
            # Sampled around its rough conditional posterior, so large and small groups both mix.
            own = layout.precisions[i] * (damping if i == 0 else 1)
            precision = spread[i] ** -2 + own
            centre = expected + own * (layout.estimates[i] - expected) / precision
            effects.append(centre + z[i] / pt.sqrt(precision))
            density = (
                pm.logp(pm.Normal.dist(expected, spread[i]), effects[i]) - pt.log(precision) / 2
            )
            pm.Potential(f"{name}_prior", density.sum())
        pm.Deterministic("effects", pt.stack(effects), dims=("effect", "group"))

        shift, slope, level = (effect[:, None] for effect in effects)
        log_odds = (
            (layout.per_cell(layout.bend) * terms).sum(axis=1) + level + slope * layout.cell_x
        )
        cases, dims = layout.cell_cases.astype(np.int64), ("group", "cell")
        pm.Binomial(
            "positives",
            cases,
            logit_p=log_odds,
            observed=layout.cell_positives.astype(np.int64),
            dims=dims,
        )
        shares = pt.special.softmax(
            log_base + shift * layout.cell_x + pt.softplus(log_odds), axis=1
        )
        if layout.dispersed:
            # A group's scores can differ in shape, beyond a shift.
            pm.DirichletMultinomial(
                "cases", cases.sum(axis=1), likeness * shares, observed=cases, dims=dims
            )
        else:
            pm.Multinomial("cases", cases.sum(axis=1), shares, observed=cases, dims=dims)
    return model


def sample(counts: Counts, settings: Settings, rng: np.random.Generator) -> State:
    layout = Layout(counts)
    tree = run_nuts(hierarchical_model(layout, counts.groups), settings, rng)
    posterior = tree["posterior"].to_dataset()
    flat = {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in posterior.items()}
    curves = _Curves(layout, counts, settings.chains, flat, rng)

    members = {
        name: curves.state(flat["effects"][..., index], layout.cases[index])
        for index, name in enumerate(counts.groups)
    }
    # Effects are mean + factor @ noise, where the factor undoes their regressions on each other.
    lower = np.tile(np.eye(3), (len(flat["mean"]), 1, 1))
    lower[:, *np.transpose(_PAIRS)] = -flat["leaning"]
    factor = np.linalg.inv(lower) * flat["spread"][:, None]
    unseen = flat["mean"] + (factor @ rng.standard_normal((len(factor), 3, 1)))[..., 0]
    state = curves.state(unseen, np.zeros(len(layout.filled)))

    x = np.zeros(len(counts.positives))
    x[layout.filled] = layout.x
    spreads = {f"{name}_spread": flat["spread"][:, i] for i, name in enumerate(EFFECTS)}
    centres = {f"{name}_mean": flat["mean"][:, i] for i, name in enumerate(EFFECTS)}
    state = replace(
        state,
        draws={**state.draws, "tilt": _tilt(state, x, factor @ factor.transpose(0, 2, 1))},
        exact={"tilt_score": x},
        counts=counts,
        members=members,
        extras={
            "sample_stats": sample_stats(tree),
            "hyperparameters": by_chain(state, "", **centres, **spreads),
        },
    )
    return replace(state, warnings=tuple(sampling_doubts(state)))


class _Curves:
    """Turns draws of one group's effects into its rates at every threshold."""

    def __init__(
        self,
        layout: Layout,
        counts: Counts,
        chains: int,
        flat: dict[str, Array],
        rng: np.random.Generator,
    ) -> None:
        self.layout, self.counts, self.chains, self.flat, self.rng = (
            layout,
            counts,
            chains,
            flat,
            rng,
        )
        self.terms = np.c_[np.ones(len(flat["curve"])), flat["curve"]]

    def state(self, effects: Array, seen: Array) -> State:
        layout, (shift, slope, level) = self.layout, np.hsplit(effects, 3)
        in_cells = self.terms @ layout.per_cell(layout.bend).T + level + slope * layout.cell_x
        cells = softmax(
            self.flat["log_base"] + shift * layout.cell_x + np.logaddexp(0, in_cells), axis=1
        )
        within = layout.pooled / np.add.reduceat(layout.pooled, layout.starts)[layout.cell_of]
        shares = cells[:, layout.cell_of] * within
        if layout.dispersed:
            shares = (
                self.rng.standard_gamma(self.flat["likeness"][:, None] * shares + seen) + 1e-200
            )
        log_odds = (self.terms @ layout.bend.T + level + slope * layout.x).clip(-200, 200)
        masses = np.zeros((2, len(effects), len(self.counts.positives)))
        masses[..., layout.filled] = shares * expit([log_odds, -log_odds])
        tp, fp = tail_sums(masses)
        draws = {
            "tpr": tp / tp[:, :1],
            "fpr": fp / fp[:, :1],
            "prevalence": tp[:, 0] / (tp[:, 0] + fp[:, 0]),
        }
        return State(scale=self.counts.scale, chains=self.chains, draws=draws, curve="smooth")


def _tilt(state: State, x: Array, covariance: Array) -> Array:
    """How the positives' and negatives' scores shift per unit of logit prevalence: (draws, 2)."""
    positive, negative = (-np.diff(state.draws[rate]) @ x for rate in ("tpr", "fpr"))
    gradient = np.c_[positive - negative, positive, np.ones(state.size)]
    along = (covariance @ gradient[..., None])[..., 0]
    along /= (along * gradient).sum(axis=1, keepdims=True)
    return np.column_stack([along[:, 0] + along[:, 1], along[:, 0]])
