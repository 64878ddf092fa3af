"""A small logistic regression, whose coefficients have standard normal priors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from bayesroc._types import Array

_MOST_STEPS, _MOST_HALVINGS, _CONVERGED = 50, 30, 1e-6  # of Newton's method
_WIDEST_LOG_STRETCH, _BISECTIONS = 3.0, 10  # the bracket and the steps of the search in `draws`


@dataclass(frozen=True, eq=False)
class Logistic:
    """`columns` has a row for each of the counts of `negatives` and of `positives`."""

    columns: Array
    negatives: Array
    positives: Array

    def _log_density(self, coefficients: Array) -> Array:
        """From shape (..., columns) to (...)."""
        log_odds = coefficients @ self.columns.T
        likelihood = log_expit(log_odds) @ self.positives + log_expit(-log_odds) @ self.negatives
        return np.asarray(likelihood - (coefficients**2).sum(axis=-1) / 2)

    def _gradient_and_precision(self, coefficients: Array) -> tuple[Array, Array]:
        cases, risk = self.negatives + self.positives, expit(self.columns @ coefficients)
        gradient = (self.positives - cases * risk) @ self.columns - coefficients
        information = (self.columns.T * (cases * risk * (1 - risk))) @ self.columns
        return gradient, information + np.eye(len(coefficients))

    @cached_property
    def mode(self) -> Array:
        mode = np.zeros(self.columns.shape[1])
        density = self._log_density(mode)
        for _ in range(_MOST_STEPS):
            gradient, precision = self._gradient_and_precision(mode)
            step = np.linalg.solve(precision, gradient)
            if gradient @ step < _CONVERGED:
                break
            for _ in range(_MOST_HALVINGS):
                if (reached := self._log_density(mode + step)) >= density:
                    break
                step /= 2
            mode, density = mode + step, reached
        return mode

    @cached_property
    def _root(self) -> Array:
        """Of the covariance in Laplace's approximation."""
        return np.linalg.inv(np.linalg.cholesky(self._gradient_and_precision(self.mode)[1]))

    @property
    def log_evidence(self) -> float:
        return float(self._log_density(self.mode) + np.log(self._root.diagonal()).sum())

    def draws(self, normals: Array) -> Array:
        """Rough draws of the coefficients, from standard normal ones: (draws, columns) each.

        Each of Laplace's is stretched until the density has fallen as far as a normal one would.
        Where the classes hardly overlap, the symmetric draws would contradict the labels.
        """
        directions = normals @ self._root
        wanted = self._log_density(self.mode) - (normals**2).sum(axis=1) / 2
        log_stretch, step = np.zeros((len(normals), 1)), _WIDEST_LOG_STRETCH / 2
        for _ in range(_BISECTIONS):
            density = self._log_density(self.mode + np.exp(log_stretch) * directions)
            log_stretch += np.where(density > wanted, step, -step)[:, None]
            step /= 2
        return np.asarray(self.mode + np.exp(log_stretch) * directions)
