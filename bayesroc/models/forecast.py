"""What a posterior's means would become after more labelled cases."""

from collections.abc import Callable

import numpy as np

from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.models.curves import Curves
from bayesroc.models.matrices import positive_power
from bayesroc.models.outcomes import Outcomes

MOST_SIMULATIONS = 4000
_MOST_OBSERVED, _RUNS = 60, 30

# For a number of new cases, in each simulation: the rates that the new posterior would expect, and
# those by which to judge its choice. Both have shape (simulations, positions).
Forecast = Callable[[int], tuple[Outcomes, Outcomes]]


def linear_forecast(
    curves: Curves, positions: Array, dispersion: Array | float = 1.0, squares: Array | None = None
) -> Forecast:
    """A Kalman step: each draw in turn is the truth, and the new cases' rates have normal noise.

    A linear estimate can promise more than it delivers, so a choice is judged by the truth.
    `dispersion`, by class and bin, is the variance of new rows over that of independent ones.
    `squares` is a positive's mean squared amount in each bin.
    """
    curves = curves.take(slice(MOST_SIMULATIONS))
    observed = np.unique(positions[np.linspace(0, len(positions) - 1, _MOST_OBSERVED).astype(int)])
    root = _sampling_noise(curves.in_sample, observed, dispersion, squares)
    seen = _stacked(curves.in_sample.outcomes(slice(None), slice(None)), observed)
    unit = np.maximum(np.linalg.norm(root, axis=0), 1e-300)
    root, seen = root / unit, (seen - seen.mean(axis=0)) / unit
    root = positive_power(root.T @ root, 0.5)
    errors = fixed_rng("new cases").standard_normal((len(seen), len(root))) @ root
    truth, mean = _truth_and_mean(curves, positions)
    covariance, noise, cross = seen.T @ seen, root.T @ root * len(seen), seen.T @ (truth - mean)

    def forecast(size: int) -> tuple[Outcomes, Outcomes]:
        shrink = np.linalg.pinv(covariance + noise / size, 1e-12, True) @ cross
        expected = mean + (seen + errors / np.sqrt(size)) @ shrink
        return _unstacked(expected, len(positions)), _unstacked(truth, len(positions))

    return forecast


def chosen_forecast(curves: Curves, positions: Array, labels: Callable[[int], Array]) -> Forecast:
    """The same step for new labels of known scores; `labels` says how many fall in each bin."""
    curves = curves.take(slice(MOST_SIMULATIONS))
    truth, mean = _truth_and_mean(curves, positions)
    own = curves.in_sample
    positives = own.prevalence[:, None] * own.tpr.masses()[:, 1:-1]
    cases = positives + (1 - own.prevalence[:, None]) * own.fpr.masses()[:, 1:-1]

    def forecast(size: int) -> tuple[Outcomes, Outcomes]:
        new = labels(size)
        run = np.floor((new.cumsum() - new / 2) / max(new.sum(), 1e-300) * _RUNS)
        starts = np.flatnonzero(np.diff(run, prepend=-1))
        each = new / cases.mean(axis=0).clip(1e-300)
        found, tried = (np.add.reduceat(part * each, starts, axis=1) for part in (positives, cases))
        risk = found / tried.clip(1e-300)
        noise = (risk * (1 - risk)).mean(axis=0) / np.add.reduceat(new, starts).clip(1e-9)
        seen = risk - risk.mean(axis=0)
        errors = fixed_rng("new cases").standard_normal(seen.shape) * np.sqrt(noise)
        total = seen.T @ seen + np.diag(noise) * len(seen)
        shrink = np.linalg.pinv(total, 1e-14, True) @ seen.T @ (truth - mean)
        expected = mean + (seen + errors) @ shrink
        return _unstacked(expected, len(positions)), _unstacked(truth, len(positions))

    return forecast


def _truth_and_mean(curves: Curves, positions: Array) -> tuple[Array, Array]:
    """The draws, centred on the exact means, and those means."""
    mean = _stacked(curves.mean_outcomes(), positions)
    truth = _stacked(curves.outcomes(slice(None), slice(None)), positions)
    truth += mean - truth.mean(axis=0)
    if curves.outside_prevalence is not None:
        truth[:, 0] = mean[0]  # new labels can't teach an outside prevalence
    return truth, mean


def _stacked(outcomes: Outcomes, positions: Array) -> Array:
    """Prevalence, then each rate at the positions, side by side."""
    rates = [rate for rate in (outcomes.tpr, outcomes.fpr, outcomes.caught) if rate is not None]
    return np.hstack([outcomes.prevalence, *(rate[..., positions] for rate in rates)])


def _unstacked(table: Array, positions: int) -> Outcomes:
    prevalence, tpr, fpr, *caught = np.hsplit(table, range(1, table.shape[1], positions))
    return Outcomes(tpr, fpr, prevalence, *caught)


def _sampling_noise(
    curves: Curves, positions: Array, dispersion: Array | float, squares: Array | None
) -> Array:
    """A root of the covariance of one new row's effect on the stacked rates."""
    mean = curves.mean_outcomes()
    flags = (np.arange(len(mean.tpr) - 1)[:, None] >= positions).astype(float)
    p, ones = mean.prevalence, np.ones((len(flags), 1))
    negatives, positives = np.sqrt(dispersion * -np.diff([mean.fp, mean.tp]).clip(max=0))[..., None]
    # What a case of each class, in each bin, adds to each estimate.
    root = np.r_[
        negatives * np.c_[-p * ones, 0 * flags, (flags - mean.fpr[positions]) / (1 - p)],
        positives * np.c_[(1 - p) * ones, (flags - mean.tpr[positions]) / p, 0 * flags],
    ]
    if mean.caught is not None and curves.bin_amount is not None and squares is not None:
        typical = positives * (curves.bin_amount[:, None] * flags - mean.caught[positions])
        spread = positives * np.sqrt((squares - curves.bin_amount**2).clip(0))[:, None] * flags
        root = np.c_[np.r_[root, 0 * root[: len(flags)]], np.r_[0 * flags, typical, spread] / p]
    return np.asarray(root)
