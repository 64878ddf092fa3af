"""The Bayesian bootstrap: random weights for a test set's rows, summed by class and bin.

Independent rows get independent weights, and the rows of a unit share one. Models build their
draws on the sums.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from bayesroc._floats import TINY, TINY_WEIGHT
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.design import Design
from bayesroc.models.curves import Curves, Draws, TailSums
from bayesroc.models.outcomes import ratio
from bayesroc.priors import Beta, Prior, as_prior

SEED_LIMIT = 2**63  # the range of a signed 64-bit integer
_BLOCK = 250  # draws of every unit's weight that are held at once
_LEAST_SHAPE = 0.3  # of the units' Gamma weights: caps how far few units widen an interval
_WIDENING = 6  # the shape falls under 1 by up to this over the effective number of units
_NEARLY_EXPONENTIAL = 0.99  # a shape over this is taken as 1
_VARIANCE_ROUNDING = 1e-12  # relative: amounts that vary less are all the same
_SEVERAL, _HEAVY_SHARE = 3, 1 / 30  # an unseen case past both would move its class's rates


class Weights(NamedTuple):
    """Draws of the weight in each bin, and in an end bin at either side: (draws, bins + 2) each.

    `amounts` counts each positive by its amount. `prevalence` has shape (draws,).
    """

    negatives: Array
    positives: Array
    amounts: Array | None
    prevalence: Array

    def scale_ends(self, factors: Array) -> None:
        """Multiply the end bins by `unseen_weights`, and let prevalence follow."""
        before = self.positives.sum(axis=1) / self.negatives.sum(axis=1)
        negative, positive = factors
        scaled = (self.negatives, negative), (self.positives, positive), (self.amounts, positive)
        for masses, factor in scaled:
            if masses is not None:
                masses[:, [0, -1]] *= factor
        odds = self.positives.sum(axis=1) / self.negatives.sum(axis=1) / before * self.prevalence
        self.prevalence[:] = odds / (odds + 1 - self.prevalence)

    def split_at(self, position: int) -> "Weights":
        """In two bins, on either side of one threshold."""
        is_flagged = np.arange(self.negatives.shape[1] - 2) >= position
        new_bins = np.r_[0, np.where(is_flagged, 2, 1), 3]  # the end bins stay as they are
        sides = np.eye(4)[new_bins]
        return Weights(self.negatives @ sides, self.positives @ sides, None, self.prevalence)

    def into_draws(self) -> Draws:
        """The rates that these weights give. The weights are overwritten."""
        caught = None
        if self.amounts is not None:
            caught = TailSums.from_masses(self.amounts, self.positives.sum(axis=1))
        tpr, fpr = map(TailSums.from_masses, (self.positives, self.negatives))
        return Draws(tpr, fpr, self.prevalence, caught)

    def into_curves(self) -> Curves:
        return Curves.of(self.into_draws())


def with_end_bins(cases: Array, prior: Beta) -> Array:
    """The bins' counts, with the prior's pseudo-counts in an extra bin at each end."""
    return np.concatenate([[prior.b], cases, [prior.a]])


def draw_weights(counts: Counts, prior: Prior, size: int, rng: np.random.Generator) -> Weights:
    """A pseudo-count weighs as much as one independent case, and has a typical amount."""
    if counts.labelled is not None:
        return partial_weights(counts, prior, size, rng)
    if counts.design is None:
        return _by_row(counts, prior, size, rng)
    return _by_unit(counts, counts.design, prior, size, rng)


def shared_weights(
    members: Sequence[Counts], whole: Counts | None, size: int, rng: np.random.Generator
) -> Iterator[Array]:
    """For each group, draws of its `totals` with no prior: shape (2 or 3, draws, bins).

    If they are the parts of a `whole`, a cluster has one weight in all of them.
    """

    def unit_weights(counts: Counts) -> Array:
        assert counts.design is not None
        shape, units = _unit_shape(counts.design), counts.design.matrix.shape[0]
        return np.asarray(rng.standard_gamma(shape, (units, size)) / shape)

    shared = unit_weights(whole) if whole and whole.design else None
    for counts in members:
        if counts.labelled is not None:
            yield np.array(partial_weights(counts, as_prior("haldane"), size, rng)[:2])[..., 1:-1]
            continue
        if counts.design is not None:
            weights = unit_weights(counts) if shared is None else shared
            yield counts.design.summed(weights[counts.design.units])
            continue
        drawn = gamma_draws(totals(counts)[:2], size, rng)
        if counts.amounts is not None:
            bin_amounts = _mean_amounts(np.array([counts.positives, *counts.amounts]), size, rng)
            drawn = np.concatenate([drawn, [drawn[1] * bin_amounts]])
        yield drawn


def unseen_weights(counts: Counts) -> Array:
    """How many times its class's usual weight an unseen case might have: (classes, low and high).

    A thinly sampled stretch of scores may show none of a class. The other class's rows there show
    what one would have weighed, unless the weights follow the class itself.
    """
    if counts.design is None or not (
        counts.design.weighted and counts.n_positives and counts.n_negatives
    ):
        return np.ones((2, 2))
    masses, squares = totals(counts)[:2], counts.design.squares
    weights = np.ones((2, 2))
    lightest = np.nanmin(ratio(squares, masses), axis=1)
    for unseen_class, other_class in ((0, 1), (1, 0)):
        middle = np.searchsorted(masses[unseen_class].cumsum(), masses[unseen_class].sum() / 2)
        for end, side in enumerate((slice(middle + 1), slice(middle, None))):
            typical = squares[other_class, side].sum() / max(masses[other_class, side].sum(), TINY)
            weights[unseen_class, end] = typical * min(
                lightest[unseen_class] / lightest[other_class], 1
            )
    return np.asarray(np.maximum(weights / counts.design.effects[:, None], 1))


def thinly_sampled(counts: Counts) -> Array:
    """For the negatives and the positives, whether one unseen case could outweigh several seen."""
    sizes = np.array([counts.effective.n_negatives, counts.effective.n_positives])
    return np.asarray(
        unseen_weights(counts).max(axis=1) > np.maximum(_SEVERAL, sizes * _HEAVY_SHARE)
    )


def heaviest_case(counts: Counts) -> Array:
    """The most that an unseen negative, and an unseen positive, might weigh."""
    if counts.imputations:
        hidden = (
            max(part.stands_for.max(), part.unlabelled @ part.blind) for part in counts.imputations
        )
        return np.full(2, max(1, *hidden))
    if counts.design is None:
        return np.ones(2)
    return np.asarray(counts.design.effects * unseen_weights(counts).max(axis=1))


def held_out(counts: Counts, folds: int, repeats: int, rng: np.random.Generator) -> Array:
    """Split the rows, or the clusters, at random: shape (masses, folds * repeats, bins).

    The masses are those of `totals`.
    """
    whole = totals(counts)
    if counts.design is not None:
        units = counts.design.matrix.shape[0]
        in_turn = np.tile(np.arange(units) % folds, (repeats, 1, 1))
        fold = rng.permuted(in_turn, axis=2)
        parts = (fold == np.arange(folds)[:, None]).reshape(-1, units) @ counts.design.matrix
        return np.asarray(parts.reshape(len(parts), len(whole), -1).swapaxes(0, 1))
    fractions, rows = np.modf(whole[:2])
    parts = rng.multinomial(rows.astype(np.int64), [1 / folds] * folds, (repeats, *rows.shape))
    # What is left of a row goes whole to one fold.
    fraction_folds = rng.integers(folds, size=parts.shape[:-1])
    parts = parts + fractions[..., None] * np.eye(folds)[fraction_folds]
    parts = parts.transpose(1, 0, 3, 2).reshape(2, folds * repeats, -1)
    amounts = whole[2:, None] * parts[1] / np.maximum(whole[1], TINY)
    return np.concatenate([parts, amounts])


def totals(counts: Counts) -> Array:
    """The negatives, the positives and any amounts: shape (2 or 3, bins)."""
    amounts = [] if counts.amounts is None else [counts.amounts[0]]
    return np.array([counts.negatives, counts.positives, *amounts])


def _by_row(counts: Counts, prior: Prior, size: int, rng: np.random.Generator) -> Weights:
    """A bin's rows have exponential weights, so their sum is one Gamma draw."""
    shapes = with_end_bins(counts.negatives, prior.fpr), with_end_bins(counts.positives, prior.tpr)
    masses = [gamma_draws(cases, size, rng) for cases in shapes]
    negatives, positives = masses
    for class_shapes, drawn in zip(shapes, masses, strict=True):
        # Gamma draws this small can all underflow; dirichlet has a way round.
        if class_shapes.sum() < 1:
            total = drawn.sum(axis=1, keepdims=True) + TINY_WEIGHT
            drawn[:] = rng.dirichlet(class_shapes, size) * total
    beta = prior.prevalence
    prevalence = rng.beta(counts.n_positives + beta.a, counts.n_negatives + beta.b, size)
    amounts = None
    if counts.amounts is not None:
        # A stream of their own, so that amounts change no other draw.
        amounts = positives * _mean_amounts(amount_moments(counts, prior.tpr), size, *rng.spawn(1))
    return Weights(negatives, positives, amounts, prevalence)


def labelled_shapes(counts: Counts, prior: Prior) -> Array:
    """The labelled cases, with end bins that the strata share out: (class, strata, bins + 2)."""
    assert counts.labelled is not None
    sizes = counts.by_stratum(counts.table).sum(axis=(0, 2))
    shapes = np.pad(counts.by_stratum(counts.labelled.table), [(0, 0), (0, 0), (1, 1)])
    ends = np.array([[prior.fpr.b, prior.fpr.a], [prior.tpr.b, prior.tpr.a]])
    shapes[..., [0, -1]] = ends[:, None] * (sizes / sizes.sum())[:, None]
    return shapes


def partial_weights(
    counts: Counts, prior: Prior, size: int, rng: np.random.Generator, blind: bool = True
) -> Weights:
    """Each stratum's unlabelled cases take their risk from its own labels' weights.

    Unless `blind`, the stretches that have no label are left out.
    """
    masses: Array | None = None
    by_stratum = labelled_shapes(counts, prior).swapaxes(0, 1)
    for imputation, shapes in zip(counts.imputations, by_stratum, strict=True):
        drawn = gamma_draws(shapes, size, rng)
        unlabelled = gamma_draws(imputation.unlabelled, size, rng)
        if not blind:
            unlabelled[:, imputation.blind] = 0
        positives = imputation.risks(drawn, rng)
        positives *= unlabelled
        unlabelled -= positives
        drawn[0, :, 1:-1] += unlabelled
        drawn[1, :, 1:-1] += positives
        masses = drawn if masses is None else np.add(masses, drawn, out=masses)
    assert masses is not None
    masses[..., 1] += TINY_WEIGHT  # no label need be of either class
    negatives, positives = masses.sum(axis=2)
    return Weights(masses[0], masses[1], None, positives / (positives + negatives))


def gamma_draws(shapes: Array, size: int, rng: np.random.Generator) -> Array:
    """From shapes (..., bins) to draws (..., size, bins). This is most of a fit's time.

    NumPy is quickest with one shape at a time and with SFC64. Two threads each take every other
    bin, with a stream of their own, so the result does not depend on their timing.
    """
    flat, draws = shapes.ravel(), np.zeros((shapes.size, size))

    def fill(first: int, seed: int) -> None:
        stream = np.random.Generator(np.random.SFC64(seed))
        for row in first + 2 * np.flatnonzero(flat[first::2]):
            stream.standard_gamma(flat[row], out=draws[row])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, (0, 1), rng.integers(SEED_LIMIT, size=2)))
    return draws.reshape(*shapes.shape, size).swapaxes(-1, -2)


def amount_moments(counts: Counts, prior: Beta) -> Array:
    """The positives, their amounts and their squared amounts, with end bins: (3, bins + 2)."""
    assert counts.amounts is not None
    moments = np.array([counts.positives, *counts.amounts])
    typical = moments.sum(axis=1) / counts.effective.n_positives
    return np.asarray(np.c_[prior.b * typical, moments, prior.a * typical])


def _mean_amounts(moments: Array, size: int, rng: np.random.Generator) -> Array:
    """Gamma draws of each bin's mean amount, as varied as its rows' own weights would make it."""
    mean, square = moments[1:] / np.maximum(moments[0], TINY)
    variance = (square - mean**2) / (moments[0] + 1)
    draws = np.tile(mean[:, None], size).T
    varied = (variance > _VARIANCE_ROUNDING * mean**2) & (mean > 0)
    shapes = mean[varied] ** 2 / variance[varied]
    draws[:, varied] *= gamma_draws(shapes, size, rng) / shapes
    return draws


def with_new_units(
    counts: Counts, prior: Prior, growth: float, size: int, rng: np.random.Generator
) -> Weights:
    """Simulate the weights once the test set has gained `growth` times its units.

    A draw of the weights is the truth, from which the new units repeat the old.
    """

    def repeated(truth: Array, seen: Array | float) -> Array:
        return np.asarray(seen + rng.poisson(growth * truth))

    assert counts.design is not None
    return _by_unit(counts, counts.design, prior, size, rng, repeated)


def _by_unit(
    counts: Counts,
    design: Design,
    prior: Prior,
    size: int,
    rng: np.random.Generator,
    weigh: Callable[[Array, Array | float], Array] = lambda drawn, mean: drawn,
) -> Weights:
    """The random numbers don't depend on the bins, so scores with one seed share every weight."""
    width, shape = len(counts.positives), _unit_shape(design)

    share = prior.prevalence
    # For each class: the low end bin, the high one, and its part in prevalence.
    pseudo = np.array([[prior.fpr.b, prior.fpr.a, share.b], [prior.tpr.b, prior.tpr.a, share.a]])
    unseen = weigh(rng.standard_gamma(pseudo, (size, *pseudo.shape)), pseudo)
    unseen = (design.effects[:, None] * unseen).swapaxes(0, 1)
    n_masses = design.matrix.shape[1] // width
    masses = np.empty((n_masses, width + 2, size)).swapaxes(1, 2)
    class_totals = unseen[..., 2].copy()
    masses[:2, :, [0, -1]] = unseen[..., :2]
    for start in range(0, size, _BLOCK):
        block = slice(start, min(start + _BLOCK, size))
        draws = rng.standard_gamma(shape, (len(design.units), block.stop - start)) / shape
        summed = design.summed(weigh(draws, 1))
        masses[:, block, 1:-1] = summed
        class_totals[:, block] += summed[:2].sum(axis=2)
    amounts = None
    if counts.amounts is not None:
        amounts = masses[2]
        amounts[:, [0, -1]] = unseen[1, :, :2] * counts.amounts[0].sum() / counts.n_positives
    return Weights(masses[0], masses[1], amounts, class_totals[1] / class_totals.sum(axis=0))


def _unit_shape(design: Design) -> float:
    width = design.cases.shape[1]
    by_class = [design.matrix[:, start : start + width].sum(axis=1) for start in (0, width)]
    shape = min(map(_weight_shape, by_class, design.effects))
    if design.censoring is None:
        return shape
    # Each further stratum costs a degree of freedom, and a few heavy cases leave few to spend.
    squares = np.add(*by_class) ** 2
    spent = (design.censoring.strata - 1) * (squares @ squares) / squares.sum() ** 2
    return min(shape, max(1 / (1 + float(spent)), _LEAST_SHAPE))


def _weight_shape(unit_totals: Array, design_effect: float) -> float:
    """The Gamma shape of the units' weights. Under 1, it widens intervals as Student's t does.

    That is called for when few units show how much units vary; but not if each acts as a single
    case, since then the rate itself fixes the variance and the Beta is exact.
    """
    if not unit_totals.any():
        return 1.0
    typical = unit_totals @ unit_totals / unit_totals.sum()
    estimated = max(1 - design_effect / typical, 0)
    shape = max(1 - _WIDENING * estimated * typical / unit_totals.sum(), _LEAST_SHAPE)
    return 1.0 if shape > _NEARLY_EXPONENTIAL else float(shape)
