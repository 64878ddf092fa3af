"""Power-scaling: how the posterior moves when the prior or the likelihood counts a little more."""

import warnings
from dataclasses import replace
from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from scipy.special import betainc, betaincinv, xlogy

from bayesroc._types import Array
from bayesroc.data.scale import Place
from bayesroc.decision.outcomes import outcomes_at
from bayesroc.decision.utility import PayoffLike
from bayesroc.decision.valuation import Valuation, as_options
from bayesroc.errors import InputError
from bayesroc.models.predictive import by_chain, likelihood_groups
from bayesroc.posterior import Posterior, State, state_of
from bayesroc.sensitivity.variants import fitted_from

NOTABLE = 0.05  # ArviZ's own cut-off
_POWERS = (0.99, 1.01)
_COMPONENTS = ("prior", "likelihood")


def power_scale(posterior: Posterior, payoff: PayoffLike, **options: Any) -> xr.Dataset:
    """Measure how much TPR, FPR and prevalence at the pick owe to the prior and to the data.

    The smooth model goes through ArviZ's ``psense``. For the Beta-binomial, whose draws defeat
    importance sampling, the same distance is taken between exact refits with the pseudo-counts or
    the counts scaled. If the pick is "nobody" or "everybody", the best finite threshold stands in.

    Parameters
    ----------
    posterior : Posterior
    payoff : Payoff, Utility, callable or str
    **options
        As for `decide`.

    Returns
    -------
    xarray.Dataset
        ``sensitivity`` over (component, quantity), where over 0.05 is notable, and a
        ``diagnosis`` over quantity: "sound", "prior and data conflict" or "prior dominates". An
        outside prevalence is not among the quantities.

    References
    ----------
    Kallioinen, Paananen, Bürkner and Vehtari (2024), doi:10.1007/s11222-023-10366-5.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], rng=0)
    >>> br.sensitivity.power_scale(posterior, br.Payoff.from_eer(0.2))["diagnosis"].values.tolist()
    ['sound', 'sound', 'sound']
    """
    state = state_of(posterior)
    settings = fitted_from(state, "power-scaling")[1]
    valuation = Valuation(state, payoff, **as_options(options))
    position = valuation.finite_pick
    finite = bool(np.isfinite(state.scale.cuts[position]))
    quantities = ["tpr", "fpr"] * finite + ["prevalence"] * (settings.prevalence is None)
    if "tpr_prior" in state.exact:
        table = _by_refits(state, position, quantities)
    elif "log_prior" in state.draws:
        table = _by_importance(state, position, quantities)
    else:
        raise InputError(
            "posterior must be a smooth one, or a Beta-binomial one of independent cases, for "
            f"power-scaling; got {posterior!r}"
        )
    diagnosis = np.select(
        [table[0] <= NOTABLE, table[1] > NOTABLE],
        ["sound", "prior and data conflict"],
        "prior dominates",
    )
    return xr.Dataset(
        {"sensitivity": (("component", "quantity"), table), "diagnosis": ("quantity", diagnosis)},
        coords={"component": list(_COMPONENTS), "quantity": quantities},
        attrs={"threshold": float(state.scale.thresholds[position])},
    )


def _by_importance(state: State, position: int, quantities: list[str]) -> Array:
    outcomes = outcomes_at(state, Place(position))
    draws = by_chain(state, "", **{name: getattr(outcomes, name) for name in quantities})
    groups, counts = likelihood_groups(state), fitted_from(state, "power-scaling")[0]
    # The scores are data too. Only their share over the threshold is scaled: the whole Dirichlet
    # would add a noisy weight for every bin.
    sampled = state.draws.get("sample_prevalence", outcomes.prevalence)
    share = replace(outcomes, prevalence=sampled).share_flagged.clip(1e-300, 1 - 1e-16)
    flagged, cases = counts.tp[position] + counts.fp[position], counts.tp[0] + counts.fp[0]
    scores = by_chain(state, "", scores=xlogy(flagged, share) + xlogy(cases - flagged, 1 - share))
    labels = groups["log_likelihood"]["positives"].sum("bin")
    groups["log_likelihood"] = (labels + scores["scores"]).to_dataset(name="cases")
    tree = xr.DataTree.from_dict({"posterior": draws, **groups})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ 1 uses names that xarray is retiring
        found = [arviz_stats.psense(tree, group=name, alphas=_POWERS) for name in _COMPONENTS]
    return np.array([[float(values[name]) for name in quantities] for values in found])


def _by_refits(state: State, position: int, quantities: list[str]) -> Array:
    counts, settings = fitted_from(state, "power-scaling")
    seen = {
        "tpr": (counts.tp[position], counts.n_positives - counts.tp[position]),
        "fpr": (counts.fp[position], counts.n_negatives - counts.fp[position]),
        "prevalence": (counts.n_positives, counts.n_negatives),
    }
    table = np.zeros((2, len(quantities)))
    for column, name in enumerate(quantities):
        prior = getattr(settings.prior, name)
        parts = np.array([(prior.a, prior.b), seen[name]])
        shapes = parts.sum(axis=0)
        for row, part in enumerate(parts if shapes.all() else []):
            slopes = [_distance(shapes, shapes + (p - 1) * part) / abs(np.log2(p)) for p in _POWERS]
            table[row, column] = np.mean(slopes)
    return table


def _distance(first: Array, second: Array) -> float:
    """The cumulative Jensen-Shannon distance of two Betas, over the range of 4,000 draws."""
    low, high = betaincinv(*first, [1 / 4001, 4000 / 4001])
    grid = np.linspace(low, high, 500)
    lower, other = betainc(*first, grid), betainc(*second, grid)
    distances = []
    for p, q in ((lower, other), (1 - lower, 1 - other)):
        middle = np.maximum((p + q) / 2, 1e-300)
        divergence = np.sum(xlogy(p, p / middle) + xlogy(q, q / middle)) / np.log(2)
        distances.append(np.sqrt(max(divergence, 0) / np.sum(2 * middle)))
    return float(max(distances))
