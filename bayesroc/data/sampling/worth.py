"""What checked and unchecked cases together say of the risk, counted in true labels."""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bayesroc._floats import TINY
from bayesroc._types import Array

_SMOOTHING = 1 / 25  # of the bins: the width over which the mix of grades is averaged
_LEAST_WORTH = 1e-9  # of a case, so that it can divide


def _mix_of_grades(cases: Array) -> Array:
    """From cases of shape (..., bins), their shares of those near each bin."""
    nearby = gaussian_filter1d(cases, _SMOOTHING * cases.shape[-1], mode="constant") + TINY
    return np.asarray(nearby / nearby.reshape(-1, cases.shape[-1]).sum(axis=0))


class Worth(NamedTuple):
    """Each of the arrays has the shape (bins,).

    Attributes
    ----------
    risk
        The guess at it, whatever the noisy label.
    per_case
        The true labels that would say as much of that risk as one case does.
    by_checks
        The part of that which the checked cases would have without any noisy label.
    in_all
        As many true labels, on cases picked at random, would say as much of the positives.
    """

    risk: Array
    per_case: Array
    by_checks: Array
    in_all: float

    @classmethod
    def of(cls, cells: Array, risks: Array, stands_for: Array) -> Self:
        """The arguments are those of `Judged`."""
        mix, cases = _mix_of_grades(cells.sum(axis=0)), cells.sum(axis=(0, 1, 2))
        risk = (mix * risks).sum(axis=(0, 1))
        label_variance = risk * (1 - risk)
        # However well the judge did, the next check might have shown an error.
        unseen_share = 1 / (1 + cells[:2].sum(axis=(0, 1, 2)) @ label_variance)
        residual_variance = (1 - unseen_share) * risks * (1 - risks) + unseen_share * label_variance
        is_blind = np.isinf(stands_for)
        weights = mix * np.where(is_blind, cells[2][is_blind].sum(), stands_for)
        estimate_variance = label_variance + (weights * residual_variance).sum(axis=(0, 1))
        per_case = (label_variance / estimate_variance).clip(_LEAST_WORTH)
        by_checks = np.minimum(1 / (1 + weights.sum(axis=(0, 1))), per_case)
        in_all = cases.sum() * (cases @ label_variance) / max(cases @ estimate_variance, TINY)
        return cls(risk, per_case, by_checks, float(in_all))

    def as_labels(self, outcomes: Array, weights: Array) -> Array:
        """The positives and the labels that one case in each cell makes: (2, *outcomes.shape).

        The checks' own part lies where they do, so that no guess fills a gap between them.
        """
        moved = self.by_checks * np.array([weights, weights, np.full(weights.shape, -1.0)])
        return np.array([self.per_case * outcomes + self.risk * moved, self.per_case + moved])
