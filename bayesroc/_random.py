"""Fixed random numbers, so that an answer is a pure function of its posterior and its question."""

import zlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

Drawn = TypeVar("Drawn")

_SPAWN_TAG = 0xDEC1DE  # arbitrary: it sets these streams apart from those of a user's seed
_SEED_LIMIT = 2**63  # any seed that an int64 holds


def fixed_rng(purpose: str) -> np.random.Generator:
    """The same stream for the same purpose, apart from any that a user's seed can give."""
    key = (_SPAWN_TAG, zlib.crc32(purpose.encode()))
    return np.random.default_rng(np.random.SeedSequence(0, spawn_key=key))


def seeded(
    draw: Callable[[np.random.Generator], Drawn], rng: np.random.Generator
) -> Callable[[], Drawn]:
    """Put a draw off until it is needed. It gives the same result whenever it is made."""
    seed = rng.integers(_SEED_LIMIT)
    return lambda: draw(np.random.default_rng(seed))
