"""ArviZ's groups for checking a model, computed from its draws."""

import numpy as np
import xarray as xr
from scipy.special import gammaln, xlog1py, xlogy

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.posterior import State


def class_masses(state: State, rate: str) -> Array:
    """Each bin's share of one class, without the mass beyond the scores: (draws, bins)."""
    curve = state.draws[rate].copy()
    curve[:, [0, -1]] = state.draws[f"{rate}_beyond"]
    return np.asarray(np.maximum(-np.diff(curve), 0))


def risks(state: State) -> Array:
    """P(positive | bin) in the test set: shape (draws, bins). It is 1/2 in an empty bin."""
    prevalence = state.draws.get("sample_prevalence", state.draws["prevalence"])[:, None]
    # Differences of tail sums can't resolve less than this.
    positive = prevalence * class_masses(state, "tpr") + 1e-17
    return np.asarray(positive / (positive + (1 - prevalence) * class_masses(state, "fpr") + 1e-17))


def replicate(state: State, counts: Counts, rng: np.random.Generator) -> tuple[Array, Array]:
    """Positives and negatives per bin in a new test set for each draw: (draws, bins) each.

    The smooth model relabels the same scores; the Beta-binomial draws new scores for each class.
    """
    if state.curve == "smooth":
        cases = np.rint(counts.positives + counts.negatives).astype(np.int64)
        positives = rng.binomial(cases, risks(state))
        return positives, cases - positives

    def draw(rate: str, total: float) -> Array:
        masses = class_masses(state, rate)
        return rng.multinomial(round(total), masses / masses.sum(axis=1, keepdims=True))

    return draw("tpr", counts.n_positives), draw("fpr", counts.n_negatives)


def predictive_groups(state: State, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    assert state.counts is not None
    counts, bins = state.counts, {"bin": np.arange(len(state.counts.positives))}
    positives, negatives = replicate(state, counts, rng)
    observed = {"positives": counts.positives, "negatives": counts.negatives}
    return {
        "observed_data": xr.Dataset(
            {name: ("bin", np.rint(cases).astype(np.int64)) for name, cases in observed.items()},
            bins,
        ),
        "posterior_predictive": by_chain(
            state, "bin", positives=positives, negatives=negatives
        ).assign_coords(bins),
    }


def likelihood_groups(state: State) -> dict[str, xr.Dataset]:
    """For the smooth model: each bin's binomial likelihood, and the coefficients' prior."""
    assert state.counts is not None
    positives, negatives, risk = state.counts.positives, state.counts.negatives, risks(state)
    ways = gammaln(positives + negatives + 1) - gammaln(positives + 1) - gammaln(negatives + 1)
    pointwise = ways + xlogy(positives, risk) + xlog1py(negatives, -risk.clip(max=1 - 1e-16))
    return {
        "log_likelihood": by_chain(state, "bin", positives=pointwise),
        "log_prior": by_chain(state, "", coefficients=state.draws["log_prior"]),
    }


def by_chain(state: State, dim: str, /, **draws: Array) -> xr.Dataset:
    """Flat draws as a Dataset over chain and draw. `dim` names a further axis, if they have one."""
    shape = (state.chains, state.size // state.chains)
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    variables = {
        name: (("chain", "draw", dim)[: values.ndim + 1], values.reshape(shape + values.shape[1:]))
        for name, values in draws.items()
    }
    dataset = xr.Dataset(variables, coords)
    return (
        dataset.assign_coords({dim: np.arange(dataset.sizes[dim])})
        if dim in dataset.dims
        else dataset
    )
