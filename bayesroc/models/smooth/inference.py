"""The posterior over the family of curves: Laplace proposals, corrected to be exact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln, logit, softmax

from bayesroc._floats import TINY_COUNT, TINY_WEIGHT
from bayesroc._types import Array
from bayesroc.models.risk_curve import risk_of
from bayesroc.models.smooth.family import Curve

_NEGLIGIBLE = 1e-5  # a curve's posterior probability, under which it is dropped
_UNLIKELY = 50  # times less than the best curve: a refit by one step leaves such a curve out
_TAIL_DEGREES = 30  # Student proposals, because the posterior's tails outlast a normal's
_WARM_UP, _THINNING = 50, 2  # steps of each Metropolis chain
_MOST_STEPS, _MOST_HALVINGS = 100, 40  # of Newton's method, which mostly takes five steps
_CONVERGED = 1e-2  # twice the log density that a further step would gain
_DENSITY_ROUNDING = 1e-12  # relative: a smaller fall in the log density is no reason to halve


class Laplace(NamedTuple):
    """One curve's normal approximation, which ``mode + z @ root`` follows for standard normal z.

    `curve` runs over all the points, and `in_cells` over the likelihood's cells.
    """

    curve: Curve
    in_cells: Curve
    mode: Array
    root: Array
    log_volume: float
    log_evidence: float


class Proposals(NamedTuple):
    """Each draw's index among the approximations, and its coefficients, padded with zeros."""

    slots: Array
    coefficients: Array
    log_weights: Array


@dataclass(frozen=True, eq=False)
class Regression:
    """Binomial counts in some cells, and the plausible curves with their probabilities."""

    positives: Array
    cases: Array
    approximations: Sequence[Laplace]
    probabilities: Array

    @property
    def dimensions(self) -> int:
        return max(len(laplace.mode) for laplace in self.approximations)

    def slots_at(self, quantiles: Array) -> Array:
        return np.searchsorted(self.probabilities.cumsum()[:-1], quantiles)

    def by_slot(self, slots: Array) -> Iterator[tuple[Laplace, Array]]:
        """Each approximation that is in use, with the rows that use it."""
        order = slots.argsort(kind="stable")
        ends = np.bincount(slots).cumsum()
        for laplace, rows in zip(self.approximations, np.split(order, ends[:-1]), strict=False):
            if rows.size:
                yield laplace, rows

    def log_odds(self, slots: Array, coefficients: Array) -> Array:
        """Shape (draws, points), in single precision."""
        points = len(self.approximations[0].curve.offset)
        log_odds = np.empty((len(slots), points), np.float32)
        for laplace, rows in self.by_slot(slots):
            curve = laplace.curve
            log_odds[rows] = curve.log_odds(coefficients[rows, : curve.columns.shape[1]])
        return log_odds

    def propose(self, size: int, rng: np.random.Generator, mirrored: bool = False) -> Proposals:
        """Draws with their importance weights. `mirrored` pairs them up, to steady a mean."""
        normal = rng.standard_normal((size, self.dimensions))
        normal *= np.sqrt(_TAIL_DEGREES / rng.chisquare(_TAIL_DEGREES, (size, 1)))
        if mirrored:
            slots = self.slots_at((np.arange(size) + 0.5) / size)
            normal, slots = np.r_[normal, -normal], np.r_[slots, slots]
        else:
            slots = self.slots_at(rng.random(size))
        coefficients, log_weights = np.zeros_like(normal), np.empty(len(slots))
        for laplace, rows in self.by_slot(slots):
            z = normal[rows, : len(laplace.mode)]
            drawn = laplace.mode + z @ laplace.root
            target = _log_density(
                laplace.in_cells.log_odds(drawn), drawn, self.positives, self.cases
            )
            target += np.log(laplace.curve.weight)
            proposal = laplace.log_evidence - laplace.log_volume + _log_student(z)
            coefficients[rows, : z.shape[1]] = drawn
            log_weights[rows] = target - proposal
        return Proposals(slots, coefficients, log_weights)

    def sample(self, chains: int, draws: int, rng: np.random.Generator) -> Proposals:
        """Independence Metropolis chains, one after another."""
        steps = _WARM_UP + draws * _THINNING
        proposals = self.propose(chains * steps, rng)
        weights = proposals.log_weights.tolist()
        tolerated_drops = rng.standard_exponential(len(weights)).tolist()
        path, current = [], 0
        for step, (weight, tolerated_drop) in enumerate(zip(weights, tolerated_drops, strict=True)):
            starts_chain = step % steps == 0
            if starts_chain or weights[current] - weight < tolerated_drop:
                current = step
            path.append(current)
        rows = np.reshape(path, (chains, steps))[:, _WARM_UP::_THINNING].ravel()
        return Proposals(*(column[rows] for column in proposals))

    def refitted_risks(self, positives: Array, cases: Array) -> Array:
        """About the mean risk at each point, for each row of other counts: (rows, points).

        The counts must be like the fitted ones, since each mode moves by a single Newton step.
        """
        likely = np.flatnonzero(self.probabilities > self.probabilities.max() / _UNLIKELY).tolist()
        evidence, modes = [], []
        for laplace in (self.approximations[slot] for slot in likely):
            log_odds = laplace.in_cells.log_odds(laplace.mode)
            gradient = (positives - cases * expit(log_odds)) @ laplace.in_cells.columns
            step = (gradient - laplace.mode) @ laplace.root.T
            change = (positives - self.positives) @ log_odds
            change -= (cases - self.cases) @ np.logaddexp(0, log_odds)
            evidence.append(laplace.log_evidence + change + (step**2).sum(axis=1) / 2)
            modes.append(laplace.mode + step @ laplace.root)
        risks = np.zeros(())
        for slot, chances, moved in zip(likely, softmax(evidence, axis=0), modes, strict=True):
            curve = self.approximations[slot].curve
            log_odds = curve.log_odds(moved[:, : curve.columns.shape[1]])
            risks = risks + chances[:, None] * risk_of(log_odds.astype(np.float32))
        return risks


def regress(
    curves: Sequence[Curve], positives: Array, cases: Array, starts: Array, noise: Array
) -> Regression:
    """Fit counts by point. Points from each of `starts` on share their mean log-odds in a cell.

    `noise` has further columns, which bear on these labels but are no part of any curve.
    """
    cell = np.searchsorted(starts, np.arange(len(cases)), "right") - 1
    weights = cases.clip(TINY_WEIGHT)
    shares = weights / np.add.reduceat(weights, starts)[cell]
    averages = sparse.csr_array((shares, (cell, np.arange(len(cases)))))
    in_cells = [
        Curve(curve.weight, averages @ curve.offset, averages @ curve.columns) for curve in curves
    ]
    if noise.size:
        in_cells = [curve.plus(averages @ noise) for curve in in_cells]
    positives, cases = np.add.reduceat(positives, starts), np.add.reduceat(cases, starts)
    fitted = approximate(in_cells, positives, cases)
    probabilities = softmax([laplace.log_evidence for laplace in fitted])
    kept = np.flatnonzero(probabilities > _NEGLIGIBLE)
    approximations = [fitted[index]._replace(curve=curves[index]) for index in kept.tolist()]
    return Regression(
        positives, cases, approximations, probabilities[kept] / probabilities[kept].sum()
    )


def approximate(curves: Sequence[Curve], positives: Array, cases: Array) -> list[Laplace]:
    """Laplace's approximation for each curve. Those of one width are solved together."""
    widths = np.array([curve.columns.shape[1] for curve in curves])
    fitted: dict[int, Laplace] = {}
    for width in np.unique(widths):
        batch = np.flatnonzero(widths == width).tolist()
        offsets = np.array([curves[index].offset for index in batch])
        columns = np.array([curves[index].columns for index in batch])
        modes, precisions, densities = _newton(offsets, columns, positives, cases)
        # A mode that Newton missed costs efficiency only: the importance weights correct for it.
        roots = np.linalg.inv(np.linalg.cholesky(precisions))
        log_volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        for row, index in enumerate(batch):
            curve = curves[index]
            evidence = np.log(curve.weight) + densities[row] + log_volumes[row]
            fitted[index] = Laplace(
                curve, curve, modes[row], roots[row], log_volumes[row], evidence
            )
    return [fitted[index] for index in range(len(curves))]


def _newton(
    offsets: Array, columns: Array, positives: Array, cases: Array
) -> tuple[Array, Array, Array]:
    """Each curve's mode, and the precision and the log density there."""
    transposed, identity = columns.transpose(0, 2, 1), np.eye(columns.shape[2])

    def evaluate(coefficients: Array) -> tuple[Array, Array]:
        log_odds = offsets + (columns @ coefficients[..., None])[..., 0]
        return log_odds, _log_density(log_odds, coefficients, positives, cases)

    # Start from least squares on softened frequencies: an offset alone can be far out.
    cell_risk = (positives + 0.5) / (cases + 1)
    overall_risk = (positives.sum() + TINY_COUNT) / (cases.sum() + 2 * TINY_COUNT)
    risk = cell_risk / 2 + overall_risk / 2
    weights = cases * risk * (1 - risk)
    target = transposed @ (weights * (logit(risk) - offsets))[..., None]
    modes = np.linalg.solve((transposed * weights) @ columns + identity, target)[..., 0]
    log_odds, density = evaluate(modes)
    for _ in range(_MOST_STEPS):
        risk = expit(log_odds)
        precision = (transposed * (cases * risk * expit(-log_odds))[:, None]) @ columns + identity
        gradient = (transposed @ (positives - cases * risk)[..., None])[..., 0] - modes
        step = np.linalg.solve(precision, gradient[..., None])[..., 0]
        if (gradient * step).sum(axis=1).max() < _CONVERGED:
            break
        least_density = density - _DENSITY_ROUNDING * np.abs(density)
        for _ in range(_MOST_HALVINGS):
            log_odds, density = evaluate(modes + step)
            worse = density < least_density
            if not worse.any():
                break
            step[worse] /= 2
        modes = modes + step
    return modes, precision, density


def _log_density(log_odds: Array, coefficients: Array, positives: Array, cases: Array) -> Array:
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return np.asarray(log_odds @ positives - softplus @ cases - (coefficients**2).sum(axis=1) / 2)


def _log_student(z: Array) -> Array:
    """The log density of each row, without the factor that it shares with a normal's."""
    half, dimensions = _TAIL_DEGREES / 2, z.shape[1]
    constant = gammaln(half + dimensions / 2) - gammaln(half) - dimensions / 2 * np.log(half)
    spread = np.log1p((z**2).sum(axis=1) / _TAIL_DEGREES)
    return np.asarray(constant - (half + dimensions / 2) * spread)
