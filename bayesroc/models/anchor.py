"""A prior on the rates at one threshold: a Polya tree of one level.

Each class's Beta says how it splits at the threshold, and the model how each side is shared out.
The model is fitted with at most Laplace's unseen cases, and the rest join the two sides here.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from bayesroc._floats import LEAST_CHANCE, TINY
from bayesroc._random import seeded
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.scale import Scale
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.models.curves import Curves, Draws, Means, TailSums
from bayesroc.models.kernels import log_kernel
from bayesroc.models.weights import Weights
from bayesroc.priors import LAPLACE, Beta, Prior
from bayesroc.spelling import spelled

# The most cases that a Beta on a rate may stand for with no threshold. They lie beyond the scores
# at both ends, so that more would flatten the curve of a test set of ordinary size. A small class
# bears only half its own number, but never fewer than the first figure.
_UNANCHORED_CASES = 10, 20
_LEAST_SIDE = 1e-12  # of a class: tail sums can't resolve how less is shared out


def has_one_threshold(counts: Counts) -> bool:
    """If so, a Beta on a rate can only be about that one."""
    return int(counts.scale.candidate[1:-1].sum()) <= 1


def check_is_anchored(counts: Counts, prior: Prior) -> None:
    if prior.at is not None or has_one_threshold(counts):
        return
    classes = ("TPR", prior.tpr, counts.seen[0]), ("FPR", prior.fpr, counts.seen[1])
    for name, beta, seen in classes:
        max_cases = np.clip(seen // 2, *_UNANCHORED_CASES)
        if beta.a + beta.b > max_cases:
            example = spelled("Prior(tpr=..., fpr=..., at=threshold)")
            raise InputError(
                f"a prior worth over {max_cases:g} cases must say which threshold it is "
                f"about; got {beta} on {name} at all {len(counts.cuts):,} of them, which would "
                f"flatten the ROC curve. Use {example}"
            )


def anchor_position(scale: Scale, prior: Prior) -> int:
    threshold = scale.read("the prior's at", prior.at)
    place = scale.locate(threshold)
    if place.moved and scale.fixed:
        raise InputError(
            f"the prior's at must be among the thresholds that were counted; got {prior.at!r}. "
            "Count again, with this one among them"
        )
    if not (np.isfinite(scale.cuts[place.position]) and scale.candidate[place.position]):
        raise InputError(
            f"the prior's at must have cases on both sides; got {prior.at!r}, which is beyond the "
            "scores. Check its units"
        )
    return place.position


def with_anchor_as_cut(counts: Counts, prior: Prior) -> Counts:
    """The prior's rates hold at its own threshold, and not elsewhere in that gap between scores."""
    is_flat = prior.tpr == prior.fpr == LAPLACE
    if prior.at is None or is_flat or counts.fixed or counts.levels:
        return counts
    scale = counts.scale
    threshold = scale.read("the prior's at", prior.at)
    if scale.locate(threshold).moved:
        return counts
    cuts = counts.cuts.copy()
    cuts[anchor_position(scale, prior) - 1] = scale.sign * threshold
    return replace(counts, cuts=cuts)


def anchor_findings(scale: Scale, prior: Prior) -> Iterator[Finding]:
    if prior.at is None:
        return
    threshold = scale.read("the prior's at", prior.at)
    if scale.locate(threshold).moved:
        edge = scale.text(scale.thresholds[anchor_position(scale, prior)])
        yield Finding("threshold-moved", "prior", threshold=float(threshold), edge=edge)


def at_the_ends(prior: Prior) -> Prior:
    """The part of a prior that lies beyond the scores."""
    if prior.at is None:
        return prior
    return Prior(*(Beta(min(beta.a, 1), min(beta.b, 1)) for beta in prior.betas))


class _Split(NamedTuple):
    """The cases behind a share so far, and those that the prior adds to it and to the rest."""

    fitted: float
    inside: float
    outside: float

    @classmethod
    def of(cls, beta: Beta, seen: float) -> "_Split":
        inside, outside = max(beta.a - 1, 0), max(beta.b - 1, 0)
        return cls(seen + beta.a + beta.b - inside - outside, inside, outside)

    @property
    def mean_parts(self) -> Array:
        return np.asarray(np.array(self) / sum(self))

    def drawn_parts(self, size: int, rng: np.random.Generator) -> Array:
        """The three as shares of all the cases: shape (3, draws, 1)."""
        return rng.dirichlet(self, size).T[..., None]


def _updated(share: Array, parts: Array) -> Array:
    """If `share` is Beta with the `fitted` number of cases, this is its conjugate update."""
    return np.asarray(parts[0] * share + parts[1])


def _splits(counts: Counts, prior: Prior) -> list[_Split]:
    seen = counts.n_positives, counts.n_negatives, counts.n_positives + counts.n_negatives
    return list(map(_Split.of, prior.betas, seen))


def anchored(
    curves: Curves, counts: Counts, prior: Prior, rng: np.random.Generator, *, are_steps: bool
) -> Curves:
    """From the curves under `at_the_ends`, those under the whole prior.

    Step curves have no mass between cases, and a side may have none of a class. So the added cases
    follow Laplace's rule within their side, with an unseen case beside the anchor too.
    """
    if prior.at is None:
        return curves
    position = anchor_position(counts.scale, prior)
    sides = np.sign(np.arange(len(counts.tp)) - position)
    of_tpr, of_fpr, of_prevalence = _splits(counts, prior)

    def cases_by_side(flagged: Array) -> Array:
        """Over the anchor and under it, each with the unseen case at its end."""
        return np.array([flagged[position] + 1, flagged[0] - flagged[position] + 1])

    def drawn(
        sums: TailSums, split: _Split, flagged: Array, stream: np.random.Generator
    ) -> TailSums:
        parts, beside = split.drawn_parts(curves.size, stream), np.zeros(2)
        if are_steps:
            beside = stream.beta(1, cases_by_side(flagged), (curves.size, 2)).T[..., None]
        at_anchor = sums.flagged[:, [position]]
        return TailSums(
            _through(sums.flagged, sides, at_anchor, parts, beside),
            _through(sums.beyond, np.array([-1, 1]), at_anchor, parts, beside),
        )

    def draw(stream: np.random.Generator) -> Draws:
        before = curves.make()
        tpr = drawn(before.tpr, of_tpr, counts.tp, stream)
        fpr = drawn(before.fpr, of_fpr, counts.fp, stream)
        parts = of_prevalence.drawn_parts(curves.size, stream)[..., 0]
        after = Draws(tpr, fpr, _updated(before.prevalence, parts))
        log_odds = _moved_log_odds(before, after, position)
        return after._replace(log_odds=log_odds, log_prior=before.log_prior)

    def mean(rate: Array, split: _Split, flagged: Array) -> Array:
        beside = 1 / (cases_by_side(flagged) + 1) if are_steps else np.zeros(2)
        return _through(rate, sides, rate[position], split.mean_parts, beside)

    own, joint = curves.mean_outcomes(joint=False), curves.mean_outcomes()
    prevalence = _updated(own.prevalence, of_prevalence.mean_parts)
    means = Means(
        tpr=mean(own.tpr, of_tpr, counts.tp),
        fpr=mean(own.fpr, of_fpr, counts.fp),
        prevalence=prevalence,
        tp=prevalence * mean(joint.tpr, of_tpr, counts.tp),
        fp=(1 - prevalence) * mean(joint.fpr, of_fpr, counts.fp),
    )
    return Curves(seeded(draw, rng), curves.size, exact=means)


def anchor_log_prior(curves: Curves, counts: Counts, prior: Prior) -> Array:
    """The log likelihood of the cases that `anchored` added: shape (draws,)."""
    position, draws = anchor_position(counts.scale, prior), curves.draws
    shares = draws.tpr.flagged[:, position], draws.fpr.flagged[:, position], draws.prevalence
    total = np.zeros(curves.size)
    for split, share in zip(_splits(counts, prior), shares, strict=True):
        total += log_kernel(split.inside, share, split.outside, 1 - share)
    return total


def add_anchored_cases(weights: Weights, counts: Counts, prior: Prior) -> None:
    """Add the rest of the prior to a step curve's expected cases under `at_the_ends`."""
    if prior.at is None:
        return
    first_over = anchor_position(counts.scale, prior) + 1  # after the end bin
    of_tpr, of_fpr, of_prevalence = _splits(counts, prior)
    cases = weights.positives[0].sum() + weights.negatives[0].sum()
    new_cases = cases - of_tpr.fitted - of_fpr.fitted
    grown = of_prevalence._replace(fitted=of_prevalence.fitted + new_cases)
    weights.prevalence[:] = _updated(weights.prevalence, grown.mean_parts)
    for masses, split in ((weights.positives, of_tpr), (weights.negatives, of_fpr)):
        # Each side runs away from the anchor.
        over, under = masses[:, first_over:], masses[:, first_over - 1 :: -1]
        for side, added in ((over, split.inside), (under, split.outside)):
            per_case = added / (side.sum(axis=1, keepdims=True) + 1)
            side *= 1 + per_case
            side[:, :1] += per_case


def _through(flagged: Array, sides: Array, at_anchor: Array, parts: Array, beside: Array) -> Array:
    """Rates with the added cases, where `sides` is 1 over the anchor, 0 at it and -1 under it.

    Over it and under it, a share of them lies `beside` it. The rest keep their side's shape.
    """
    after = _updated(at_anchor, parts)
    still_flagged = flagged / np.maximum(at_anchor, TINY)
    # The cases of a side that had next to none all go beside the anchor.
    missed = np.where(1 - at_anchor < _LEAST_SIDE, 0, 1 - flagged)
    still_missed = missed / np.maximum(1 - at_anchor, TINY)
    over = (after - parts[1] * beside[0]) * still_flagged.clip(0, 1)
    under = 1 - (1 - after - parts[2] * beside[1]) * still_missed.clip(0, 1)
    return np.asarray(np.select([sides > 0, sides < 0], [over, under], after).clip(0, 1))


def _moved_log_odds(before: Draws, after: Draws, position: int) -> Array | None:
    """A curve of risk moves, on each side, as the odds of that side do."""
    if before.log_odds is None:
        return None

    def by_side(draws: Draws) -> Array:
        shares = draws.tpr.flagged[:, position], draws.fpr.flagged[:, position], draws.prevalence
        tpr, fpr, prevalence = np.clip(shares, LEAST_CHANCE, 1 - LEAST_CHANCE)
        return np.asarray(np.log([(1 - tpr) / (1 - fpr), tpr / fpr]) + logit(prevalence)).T

    side = (np.arange(before.log_odds.shape[1]) >= position).astype(int)
    shifts = (by_side(after) - by_side(before)).astype(before.log_odds.dtype)
    return np.asarray(before.log_odds + shifts[:, side])
