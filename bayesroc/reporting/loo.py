"""Leave-one-out cross-validation of the smooth model, one case at a time."""

import warnings
from typing import NamedTuple

import arviz_stats
import numpy as np
import xarray as xr
from scipy.special import logsumexp

from bayesroc._types import Array
from bayesroc.models.predictive import by_chain, risks
from bayesroc.posterior import State

LEAST_DRAWS = 100
_SMALLEST_RISK = 1e-15
# Weights that span less than a factor of e can't spoil an average, whatever their tail's shape.
_HARMLESS_SPAN = 1.0


class Loo(NamedTuple):
    """Totals over cases; then, for each (bin, class) cell with cases, arrays of shape (cells,)."""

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


def leave_one_out(state: State, efficiency: float) -> Loo:
    """PSIS-LOO of each label given its score. `efficiency` is the ESS per draw.

    Cases of one class in one bin have the same likelihood, so one column stands for them all.
    """
    assert state.counts is not None
    cells = np.stack([state.counts.negatives, state.counts.positives])
    positive, bins = np.nonzero(cells)
    cases = cells[positive, bins]
    chance = risks(state).take(bins, axis=1)
    np.subtract(1, chance, out=chance, where=positive == 0)
    log_likelihood = np.log(chance.clip(min=_SMALLEST_RISK))

    fitted = logsumexp(log_likelihood, axis=0) - np.log(state.size)
    elpd = np.log(state.size) - logsumexp(-log_likelihood, axis=0)
    pareto_k, span = np.full(len(bins), np.nan), np.ptp(log_likelihood, axis=0)
    # ArviZ refuses a column whose largest weights are all equal; those keep their plain weights.
    tail = int(min(state.size / 5, 3 * np.sqrt(state.size)))
    ties = (log_likelihood <= log_likelihood.min(axis=0) + 1e-12).sum(axis=0)
    if (varied := ties < tail).any():
        group = by_chain(state, "cell", label=log_likelihood[:, varied])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # high k is judged below
            tree = xr.DataTree.from_dict({"log_likelihood": group})
            result = arviz_stats.loo(tree, pointwise=True, reff=efficiency)
        elpd[varied], pareto_k[varied] = result.elpd_i, result.pareto_k

    good_k = min(1 - 1 / np.log10(state.size), 0.7)
    return Loo(
        elpd=float(cases @ elpd),
        se=float(np.sqrt(cases @ (elpd - np.average(elpd, weights=cases)) ** 2)),
        p_loo=float(cases @ (fitted - elpd)),
        good_k=float(good_k),
        bins=bins,
        cases=cases,
        pareto_k=pareto_k,
        unreliable=~(pareto_k <= good_k) & (span > _HARMLESS_SPAN),
    )
