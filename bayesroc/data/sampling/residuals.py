"""Positives by bin that are a guess plus weighted residuals, and so may not fit their bins."""

import numpy as np

from bayesroc._floats import TINY
from bayesroc._types import Array

# An unseen error is spread over this many checks' worth of cases. So it leaves the very last
# scores as likely to be in one class as in the other.
_UNSEEN_REACH = 2.0
_LONG_ROW = 300  # values, past which a loop over rows pays


def as_classes(positives: Array, cases: Array) -> Array:
    """Pass what a bin can't hold to its nearest neighbours: from (..., bins) to (2, ..., bins).

    Each bin keeps its number of cases. A threshold's counts move only if they must.
    """
    # Bins run along the first axis from here, so that each one's draws lie together in memory.
    positives, cases = (np.ascontiguousarray(np.moveaxis(a, -1, 0)) for a in (positives, cases))
    positives_under = _rising(_running(np.add, positives))
    negatives_under = _rising(_running(np.add, cases) - positives_under)
    classes = np.empty((2, *cases.shape))
    classes[0, 0] = negatives_under[0]
    np.subtract(negatives_under[1:], negatives_under[:-1], out=classes[0, 1:])
    np.minimum(classes[0], cases, out=classes[0])
    np.subtract(cases, classes[0], out=classes[1])
    return np.moveaxis(classes, 1, -1)


def _rising(sums: Array) -> Array:
    """Midway between the rising curves just under and over these, which are overwritten."""
    np.minimum(sums, sums[-1], out=sums)
    np.maximum(sums, 0, out=sums)
    middle = _running(np.maximum, sums)
    middle += _running(np.minimum, sums[::-1])[::-1]
    middle /= 2
    return middle


def _running(operation: np.ufunc, values: Array) -> Array:
    """As `operation.accumulate`, which is several times slower for long rows."""
    if values[0].size < _LONG_ROW:
        return np.asarray(operation.accumulate(values))
    running = np.empty_like(values)
    running[0] = values[0]
    for before, value, after in zip(running, values[1:], running[1:], strict=False):
        operation(before, value, out=after)
    return running


def shared_out(positives: Array, by_group: Array) -> Array:
    """Move a table of shape (2, groups, bins) so that its groups have these positives in all."""
    excess = positives - by_group[1].sum(axis=0)
    room = np.where(excess > 0, by_group[0], by_group[1])
    moved = excess * room / room.sum(axis=0).clip(TINY)
    return np.asarray((by_group + np.array([-moved, moved])).clip(0))


def unseen_errors(masses: Array, residuals: Array) -> Array:
    """The cases that would change class, had one more check near either end been a surprise.

    `masses` are the unchecked cases that are guessed to be of one class, and `residuals` the
    weighted residual of a check that says otherwise: shape (..., bins) each. The result has the
    shape (low and high, bins).
    """
    sums = np.array([masses, masses * residuals]).reshape(2, -1, masses.shape[-1]).sum(axis=1)
    ends = []
    for inward in (slice(None), slice(None, None, -1)):
        passed, weighted = sums[:, inward].cumsum(axis=1)
        weight = np.maximum.accumulate(weighted / passed.clip(TINY))
        changed = -weight * np.expm1(-passed / (_UNSEEN_REACH * weight).clip(TINY))
        ends.append(np.diff(changed, prepend=0)[inward])
    return np.array(ends)
