"""What a posterior's means would become after more labelled cases."""

from collections.abc import Callable

import numpy as np

from bayesroc._floats import TINY, TINY_COUNT
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.models.curves import Curves
from bayesroc.models.matrices import positive_power
from bayesroc.models.outcomes import Outcomes

MOST_SIMULATIONS = 4000
_MOST_OBSERVED = 60  # thresholds at which the new cases' rates are read
_RUNS = 30  # runs of bins, with about as many new labels each, in which their risk is read
# Relative eigenvalues under which a covariance is taken to be singular.
_RATES_CUTOFF, _RISKS_CUTOFF = 1e-12, 1e-14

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
    unit = np.maximum(np.linalg.norm(root, axis=0), TINY)
    root, seen = root / unit, (seen - seen.mean(axis=0)) / unit
    root = positive_power(root.T @ root, 0.5)
    errors = fixed_rng("new cases").standard_normal((len(seen), len(root))) @ root
    truth, mean = _truth_and_mean(curves, positions)
    covariance = seen.T @ seen
    noise = root.T @ root * len(seen)
    cross = seen.T @ (truth - mean)

    def forecast(size: int) -> tuple[Outcomes, Outcomes]:
        gain = np.linalg.pinv(covariance + noise / size, _RATES_CUTOFF, hermitian=True) @ cross
        expected = mean + (seen + errors / np.sqrt(size)) @ gain
        return _unstacked(expected, len(positions)), _unstacked(truth, len(positions))

    return forecast


def chosen_forecast(curves: Curves, positions: Array, labels: Callable[[int], Array]) -> Forecast:
    """The same step for new labels of known scores; `labels` says how many fall in each bin."""
    curves = curves.take(slice(MOST_SIMULATIONS))
    truth, mean = _truth_and_mean(curves, positions)
    in_sample = curves.in_sample
    positives = in_sample.prevalence[:, None] * in_sample.tpr.masses()[:, 1:-1]
    cases = positives + (1 - in_sample.prevalence[:, None]) * in_sample.fpr.masses()[:, 1:-1]

    def forecast(size: int) -> tuple[Outcomes, Outcomes]:
        new = labels(size)
        run = np.floor((new.cumsum() - new / 2) / max(new.sum(), TINY) * _RUNS)
        starts = np.flatnonzero(np.diff(run, prepend=-1))
        labels_per_mass = new / cases.mean(axis=0).clip(TINY)
        new_positives, new_cases = (
            np.add.reduceat(part * labels_per_mass, starts, axis=1) for part in (positives, cases)
        )
        risk = new_positives / new_cases.clip(TINY)
        noise = (risk * (1 - risk)).mean(axis=0) / np.add.reduceat(new, starts).clip(TINY_COUNT)
        seen = risk - risk.mean(axis=0)
        errors = fixed_rng("new cases").standard_normal(seen.shape) * np.sqrt(noise)
        total = seen.T @ seen + np.diag(noise) * len(seen)
        gain = np.linalg.pinv(total, _RISKS_CUTOFF, hermitian=True) @ seen.T @ (truth - mean)
        expected = mean + (seen + errors) @ gain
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
    prevalence = mean.prevalence
    ones, zeros = np.ones((len(flags), 1)), np.zeros_like(flags)
    masses = -np.diff([mean.fp, mean.tp]).clip(max=0)
    negatives, positives = np.sqrt(dispersion * masses)[..., None]
    # What a case of each class, in each bin, adds to prevalence, the TPRs and the FPRs.
    of_negative = np.c_[-prevalence * ones, zeros, (flags - mean.fpr[positions]) / (1 - prevalence)]
    of_positive = np.c_[(1 - prevalence) * ones, (flags - mean.tpr[positions]) / prevalence, zeros]
    root = np.r_[negatives * of_negative, positives * of_positive]
    if mean.caught is not None and curves.bin_amount is not None and squares is not None:
        typical = positives * (curves.bin_amount[:, None] * flags - mean.caught[positions])
        spread = positives * np.sqrt((squares - curves.bin_amount**2).clip(0))[:, None] * flags
        # The spread of amounts within a bin is further noise, which moves no rate.
        of_rates = np.r_[root, np.zeros_like(root[: len(flags)])]
        of_amounts = np.r_[zeros, typical, spread] / prevalence
        root = np.c_[of_rates, of_amounts]
    return np.asarray(root)
