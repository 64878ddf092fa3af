"""The log likelihood of two counts, which is also a Beta's log density on the log-odds scale."""

import numpy as np
from scipy.special import xlogy

from bayesroc._floats import TINY
from bayesroc._types import Array


def log_kernel(first_cases: float, first: Array, second_cases: float, second: Array) -> Array:
    """For draws of the two shares."""
    return np.asarray(xlogy(first_cases, first.clip(TINY)) + xlogy(second_cases, second.clip(TINY)))
