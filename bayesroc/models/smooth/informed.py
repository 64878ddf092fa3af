"""What an earlier study, or a prior at one threshold, says of the curve before any new label."""

from dataclasses import replace

import numpy as np

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.earlier import earlier_cases
from bayesroc.data.sampling.gammas import gamma_draws
from bayesroc.models.anchor import anchor_log_prior, anchored
from bayesroc.models.curves import Curves
from bayesroc.models.groups import log_chances
from bayesroc.models.risk_curve import draws_along
from bayesroc.models.smooth.inference import regress
from bayesroc.models.smooth.jumps import with_jumps
from bayesroc.models.smooth.model import SmoothModel
from bayesroc.priors import Prior


def informed_prior(
    model: SmoothModel, counts: Counts, prior: Prior, size: int, rng: np.random.Generator
) -> Curves:
    """Draws given the scores. `counts` are the new cases, whose labels are left out."""
    earlier = earlier_cases(counts, prior)
    if prior.earlier is not None:
        return _given_labels(model, earlier, size, rng)
    # The scores stay, since they place the anchor.
    unlabelled = replace(earlier, lowest=counts.lowest, highest=counts.highest)
    return anchored(model.draw_prior(size, rng), unlabelled, prior, rng, are_steps=False)


def _given_labels(
    model: SmoothModel, labelled: Counts, size: int, rng: np.random.Generator
) -> Curves:
    positives = labelled.positives[model.filled]
    cases = positives + labelled.negatives[model.filled]
    jumps = with_jumps(model.jumping, model.shares, positives, cases)
    starts = np.union1d(model.starts, jumps.places)
    regression = regress([*model.curves, *jumps.curves], positives, cases, starts, np.empty(0))
    slots, coefficients, _ = regression.sample(1, size, rng)
    log_odds = regression.log_odds(slots, coefficients)[:, model.point[1:-1]]
    scores = gamma_draws(model.shapes, size, rng)
    return Curves.of(draws_along(scores, log_odds, model.grain, rng))


def informed_log_prior(curves: Curves, counts: Counts, prior: Prior) -> dict[str, Array]:
    """What it adds to the log prior of each draw."""
    if prior.at is not None:
        return {"curve_at_anchor": anchor_log_prior(curves, counts, prior)}
    if prior.earlier is None:
        return {}
    earlier, risks = earlier_cases(counts, prior), curves.risks()
    of_positives = log_chances(risks, 1) @ earlier.positives
    of_negatives = log_chances(risks, 0) @ earlier.negatives
    return {"earlier_labels": of_positives + of_negatives}
