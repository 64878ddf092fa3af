"""How many unchecked cases each checked one stands for.

The cases are split by noisy label, score and group, for as long as the share that was checked
plainly differs. So checks made at random weigh alike, and a rule such as "all that the judge
flagged over 0.5" is found to the bin.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from bayesroc._types import Array

_GROUPS, _GRADES, _BINS = range(3)
# The deviance that a split must gain, besides twice the log of the number of places tried. Checks
# made at random then pass it in about one set of cases in a hundred.
_LEAST_DEVIANCE = 6.0
_BLIND_DEVIANCE = 30.0  # scores are left with no check only if about 15 were due among them
_ENOUGH_CHECKS = 10  # on each side of a split that is made without evidence

Box = tuple[Array, ...]  # the groups, grades and bins of some cases


def unchecked_per_check(checked: Array, unchecked: Array) -> Array:
    """From cases of shape (groups, grades, bins). It is infinite where none was checked."""
    ratios = np.zeros(checked.shape)
    boxes = list(_first_boxes(checked))
    while boxes:
        box = boxes.pop()
        inside = np.array([checked[np.ix_(*box)], unchecked[np.ix_(*box)]])
        if parts := _split(box, inside):
            boxes += parts
            continue
        n_checked, n_unchecked = inside.sum(axis=(1, 2, 3))
        ratios[np.ix_(*box)] = n_unchecked / n_checked if n_checked else np.inf
    return ratios


def _first_boxes(checked: Array) -> Iterator[Box]:
    """Low and high grades start apart, or checks of where judge and score disagree could hide."""
    groups, grades, bins = map(np.arange, checked.shape)
    under = checked.sum(axis=(_GROUPS, _BINS)).cumsum()
    fewer = np.minimum(under, under[-1] - under)
    is_split = fewer.max() >= _ENOUGH_CHECKS
    for part in np.split(grades, [fewer.argmax() + 1] if is_split else []):
        yield groups, part, bins


def _split(box: Box, cases: Array) -> list[Box]:
    """Its two parts, by the cut with the strongest evidence; none if no cut has enough."""
    best, parts = 0.0, []
    for axis, members in enumerate(box):
        margins = cases.sum(axis=tuple(1 + other for other in range(3) if other != axis))
        order, n_checked = np.arange(len(members)), margins[0].sum()
        n_tried = min(np.count_nonzero(margins.sum(axis=0)) - 1, n_checked)
        if n_tried < 1:
            continue
        penalty = _LEAST_DEVIANCE + 2 * np.log(n_tried)
        if axis == _GROUPS:  # they have no order but that of their shares, which flatters a cut
            order = np.argsort(margins[0] / margins.sum(axis=0).clip(1), kind="stable")
            penalty += n_tried
        under = margins[:, order].cumsum(axis=1)
        under, whole = under[:, :-1], under[:, -1:]
        deviance = 2 * (_log_likelihood(under) + _log_likelihood(whole - under))
        deviance -= 2 * _log_likelihood(whole)
        if axis == _BINS:
            leaves_none = (under[0] == 0) | (under[0] == n_checked)
            deviance[leaves_none & (deviance < _BLIND_DEVIANCE)] = 0
        evidence = deviance - penalty
        if evidence.max() > best:
            best, sides = evidence.max(), np.split(members[order], [evidence.argmax() + 1])
            parts = [(*box[:axis], side, *box[axis + 1 :]) for side in sides]
    return parts


def _log_likelihood(cases: Array) -> Array:
    """Of the checked and the unchecked cases, at their own shares: from (2, ...) to (...)."""
    total = cases.sum(axis=0)
    return np.asarray(xlogy(cases, cases).sum(axis=0) - xlogy(total, total))
