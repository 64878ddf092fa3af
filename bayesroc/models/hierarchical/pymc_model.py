"""The hierarchical model in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesroc.models.hierarchical.layout import EFFECT_PAIRS, EFFECTS, Layout

_SPREAD_SCALE = 0.5  # the prior mean of how much groups differ in each effect
_LEAST_PRECISION = 1e-9  # on a constant that is all zeros, PyTensor's rewriting never ends


def group_effect(name: str, z: Any, expected: Any, sd: Any, estimate: Any, precision: Any) -> Any:
    """An effect that is normal between groups, in terms of the flat variable `z`.

    It is sampled around its rough conditional posterior, given each group's own `estimate` and its
    `precision`, so that large and small groups both mix.
    """
    precision = precision + _LEAST_PRECISION
    total = sd**-2 + precision
    effect = expected + precision * (estimate - expected) / total + z / pt.sqrt(total)
    density = pm.logp(pm.Normal.dist(expected, sd), effect) - pt.log(total) / 2
    pm.Potential(f"{name}_prior", density.sum())
    return effect


def hierarchical_model(layout: Layout, groups: tuple[str, ...]) -> Any:
    coords = {
        "group": groups,
        "effect": EFFECTS,
        "cell": np.arange(len(layout.starts)),
        "term": np.arange(layout.bend.shape[1] - 1),
        "pair": [f"{EFFECTS[i]} on {EFFECTS[j]}" for i, j in EFFECT_PAIRS],
    }
    with pm.Model(coords=coords) as model:
        terms = pt.concatenate([[1.0], pm.Normal("curve", dims="term", initval=layout.start)])
        slope, level = ((row * terms).sum() for row in layout.line)
        means = pm.Deterministic(
            "mean", pt.stack([pm.Normal("mean_shift", 0, 2), slope, level]), dims="effect"
        )
        # Each effect regresses on those before it, which correlates them without a matrix inverse.
        spread = pm.Exponential("spread", 1 / _SPREAD_SCALE, dims="effect")
        regression = pm.Normal("regression", 0, 1, dims="pair")
        log_base = pt.as_tensor(layout.log_base)
        if layout.base_directions.size:
            free = pm.Normal("base", 0, 100, shape=layout.base_directions.shape[1])
            log_base = log_base + (layout.base_directions * free).sum(axis=1)
        pm.Deterministic("log_base", log_base, dims="cell")
        sizes, damping = layout.cell_cases.sum(axis=1), 1.0
        if layout.dispersed:
            concentration = pm.LogNormal("concentration", np.log(1000), 2)
            damping = concentration / (concentration + sizes)

        z, effects = pm.Flat("z", dims=("effect", "group")), list[Any]()
        for i, name in enumerate(EFFECTS):
            pulls = (
                regression[k] * (effects[j] - means[j])
                for k, (a, j) in enumerate(EFFECT_PAIRS)
                if a == i
            )
            expected = means[i] + sum(pulls)
            precision = layout.precisions[i] * (damping if i == 0 else 1)
            effects.append(
                group_effect(name, z[i], expected, spread[i], layout.estimates[i], precision)
            )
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
                "cases", cases.sum(axis=1), concentration * shares, observed=cases, dims=dims
            )
        else:
            pm.Multinomial("cases", cases.sum(axis=1), shares, observed=cases, dims=dims)
    return model
