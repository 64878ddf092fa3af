"""Which groups may lend each other their labels, for the figures over all of them.

A group with few labels must lend each to far neighbours. That biases every such group the same way,
while their errors cancel. But groups that had the same chances of a label can be taken together,
whatever their risks.
"""

import math

import numpy as np
from scipy.special import chdtrc

from bayesroc._types import Array

# Lending biases TPR by about 1.8 over a group's labels, and its error is about 1.4 over the root of
# all labels. So with this many times that root in each group, the bias is a third of the error.
_ENOUGH = 4
_LEVEL = 0.05  # a needless split costs little
_BANDS = 3  # of scores, in each of which a group may have been labelled more or less than others


def label_strata(labels: Array, unlabelled: Array) -> list[Array]:
    """The groups in each stratum, from their cases with and without a label: (groups, bins)."""
    groups = np.arange(len(labels))
    labels_each = labels.sum(axis=1).clip(1)
    bias = unlabelled.sum(axis=1) @ (1 / labels_each) / max(unlabelled.sum(), 1)
    if bias * _ENOUGH * math.sqrt(labels.sum()) <= 1:
        return list(groups[:, None])
    return _split(groups, labels, labels + unlabelled)


def _split(groups: Array, labels: Array, cases: Array) -> list[Array]:
    """Halve the groups by how often they got labels, until each part could have had one chance."""
    seen, everyone = labels[groups], cases[groups]
    chance = seen.sum(axis=0) / everyone.sum(axis=0).clip(1e-300)
    running = seen.sum(axis=0).cumsum()
    bands = np.eye(_BANDS)[(running * _BANDS // (running[-1] + 1)).astype(int)]
    excess, variance = (seen - everyone * chance) @ bands, everyone * chance * (1 - chance) @ bands
    varies = variance > 0
    freedom = np.count_nonzero(varies) - np.count_nonzero(varies.any(axis=0))
    if freedom < 1 or chdtrc(freedom, (excess[varies] ** 2 / variance[varies]).sum()) > _LEVEL:
        return [groups]
    excess, variance = excess.sum(axis=1), variance.sum(axis=1).clip(1e-9)
    order = np.argsort(excess / variance, kind="stable")
    under, over = variance[order].cumsum()[:-1], variance[order][::-1].cumsum()[-2::-1]
    cut = 1 + np.argmax(excess[order].cumsum()[:-1] ** 2 * (1 / under + 1 / over))
    halves = np.sort(groups[order[:cut]]), np.sort(groups[order[cut:]])
    return [stratum for half in halves for stratum in _split(half, labels, cases)]
