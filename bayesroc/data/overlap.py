"""Telling whether the labelled cases were left among the unlabelled ones too."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammainccinv, gammaln

from bayesroc._types import Array
from bayesroc.data.cases import Cases
from bayesroc.data.scale import as_float32
from bayesroc.errors import InputError

_FALSE_ALARM = 1e-4  # about the chance that either test refuses sound data
# Labelling every other case, in order of score, splits pairs too. But it leaves at most 55% of the
# labelled scores in such pairs; and where it leaves a fifth, ties of three are common as well.
_MOST_SPLIT, _MANY_SPLIT, _FEW_TRIPLES = 0.6, 0.2, 0.05
# Of direction along the shared rows, so that sorted columns can't agree by chance.
_LEAST_CHANGES = 10
_FLOAT32_ERROR = 1e-6  # relative: one copy may have been saved as float32
_COUNTED_TWICE = (
    "unlabelled must hold only the cases that have no label; got the labelled cases' scores among "
    "them, so that those would count twice. Leave them out there"
)


def check_rows_differ(labelled: Any, unlabelled: Any) -> None:
    """Refuse pandas columns of scores that have the same values under the same index."""
    columns = labelled, unlabelled
    if not all(isinstance(column, pd.Series) and column.index.is_unique for column in columns):
        return
    if not all(map(pd.api.types.is_numeric_dtype, columns)):
        return
    shared = labelled.index.intersection(unlabelled.index)
    one, other = (column.loc[shared].to_numpy(float, na_value=np.nan) for column in columns)
    steps = np.sign(np.diff(one))
    changes = np.count_nonzero(np.diff(steps[steps != 0]))
    if changes < _LEAST_CHANGES:
        return
    if np.allclose(one, other, rtol=_FLOAT32_ERROR, atol=0, equal_nan=True):
        raise InputError(_COUNTED_TWICE)


def check_counted_once(cases: Cases, pool: Cases) -> None:
    """Refuse scores that recur in the pool more exactly than chance allows."""
    if cases.score.dtype != pool.score.dtype:  # one copy may have been saved as float32
        cases = replace(cases, score=as_float32(cases.score))
        pool = replace(pool, score=as_float32(pool.score))
    recurring = pd.Series(pool.score).isin(cases.score).to_numpy()
    if not recurring.any():
        return
    labelled = _cases_by_score(cases, slice(None))
    unlabelled = _cases_by_score(pool, recurring).reindex(labelled.index, fill_value=0)
    pool_size = len(pool.score) if pool.weight is None else pool.weight.sum()
    by_score = labelled.to_numpy(), unlabelled.to_numpy()
    if _repeats_ties(*by_score, pool_size) or _splits_pairs(*by_score, pool, ~recurring):
        raise InputError(_COUNTED_TWICE)


def _cases_by_score(cases: Cases, rows: Array | slice) -> pd.Series:
    if cases.weight is None:
        return pd.Series(cases.score[rows]).value_counts(sort=False)
    return pd.Series(cases.weight[rows]).groupby(cases.score[rows]).sum()


def _splits_pairs(labelled: Array, unlabelled: Array, pool: Cases, others: Array) -> bool:
    """Whether too many scores occur just twice, once with a label and once without.

    If each case of a pair gets its label independently, by any chance, the split pairs are
    expected to number at most twice the geometric mean of those with two labels and with none.
    """

    def most_expected(pairs: Array) -> float:
        return float(gammainccinv(np.count_nonzero(pairs) + 1, _FALSE_ALARM))

    split = np.count_nonzero((labelled == 1) & (unlabelled == 1))
    share = split / max(int(np.count_nonzero(labelled == 1)), 1)
    triples = np.count_nonzero(labelled + unlabelled == 3)
    if share < _MANY_SPLIT or (share < _MOST_SPLIT and triples > _FEW_TRIPLES * split):
        return False
    both = most_expected((labelled == 2) & (unlabelled == 0))
    if split <= 2 * math.sqrt(both * most_expected(np.zeros(0))):
        return False  # whatever the rest of the pool holds, which is slow to count
    neither = most_expected(_cases_by_score(pool, others).to_numpy() == 2)
    return bool(split > 2 * math.sqrt(both * neither))


def _repeats_ties(labelled: Array, unlabelled: Array, pool_size: float) -> bool:
    """Whether tied scores recur just as often, as where every case had a label, and none less."""
    # Exactly half of each score may have been labelled on purpose.
    if (unlabelled < labelled).any() or pool_size <= labelled.sum() + len(labelled):
        return False
    ties = labelled[(labelled == unlabelled) & (labelled > 1)]
    log_chance_of_even_splits = gammaln(2 * ties + 1) - 2 * gammaln(ties + 1) - ties * math.log(4)
    return bool(log_chance_of_even_splits.sum() < math.log(_FALSE_ALARM))
