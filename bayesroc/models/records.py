"""What a fit can tell the layers above, beyond its curves."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bayesroc._types import Array


class Replicates(NamedTuple):
    """Simulated counts of shape (draws, bins)."""

    positives: Array
    negatives: Array


class Bivariate(NamedTuple):
    """Draws of how logit sensitivity and logit specificity are distributed between studies.

    `mean` and `sd` have shape (2, draws), and `correlation` (draws,).
    """

    mean: Array
    sd: Array
    correlation: Array

    def words(self) -> str:
        sensitivity, specificity = expit(np.quantile(self.mean, 0.5, 1, method="inverted_cdf"))
        return f"pooled sensitivity {sensitivity:.3g} and specificity {specificity:.3g}"


class Check(NamedTuple):
    """A finding of `diagnose`. `passed` is None if the check can't be made.

    `code` is that of the warning that a failure raises.
    """

    name: str
    passed: bool | None
    detail: str
    value: float = math.nan
    limit: float = math.nan
    code: str = ""


class Loo(NamedTuple):
    """Totals over cases; then, for each class in each bin that has cases, one entry an array."""

    elpd: float
    se: float
    p_loo: float
    good_k: float
    bins: Array
    cases: Array
    pareto_k: Array
    unreliable: Array

    def totals(self) -> dict[str, float]:
        return {
            "elpd": self.elpd,
            "se": self.se,
            "p_loo": self.p_loo,
            "max_pareto_k": float(np.fmax.reduce(self.pareto_k)),
            "unreliable_cases": float(self.cases[self.unreliable].sum()),
        }
