"""Factors of matrices that have one value, so that a seed gives the same draws on any processor.

An eigenvector's sign, or a triangular root of a singular matrix, can turn on the last bit.
"""

import numpy as np

from bayesroc._types import Array


def positive_power(symmetric: Array, power: float) -> Array:
    """A power of the matrix's positive part."""
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray((vectors * values.clip(0) ** power) @ vectors.T)


def signed(columns: Array) -> Array:
    """The same directions, each with a sign that follows from its own shape."""
    cubes = columns * columns * columns  # a power of a negative number is far slower
    return np.asarray(columns * np.sign(np.arange(1, len(columns) + 1) ** 2.0 @ cubes))
