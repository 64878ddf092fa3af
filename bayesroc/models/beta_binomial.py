"""One Dirichlet per class, whose tail sums have exact Beta marginals."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import betainc, betaincinv, xlogy

from bayesroc._floats import TINY
from bayesroc._random import fixed_rng, seeded
from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.earlier import earlier_cases, with_earlier_cases
from bayesroc.data.sampling.design import Design
from bayesroc.data.sampling.gammas import amount_moments, with_end_bins
from bayesroc.data.sampling.independent import INDEPENDENT, Independent
from bayesroc.data.scale import Place
from bayesroc.errors import Unsupported
from bayesroc.models.abilities import (
    POWERS,
    ChecksFit,
    Conjugate,
    Forecasts,
    InPyMC,
    LeavesOneOut,
    StatesPrior,
)
from bayesroc.models.anchor import add_anchored_cases, anchor_position, anchored, at_the_ends
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves, Means, at_thresholds
from bayesroc.models.forecast import MOST_SIMULATIONS, Forecast
from bayesroc.models.kernels import log_kernel
from bayesroc.models.labels import independent_cases
from bayesroc.models.members import with_prior_share
from bayesroc.models.outcomes import MEANINGS, Outcomes
from bayesroc.models.partial import spread_by_a_check
from bayesroc.models.settings import Settings
from bayesroc.models.slopes import odds_beside
from bayesroc.models.weights import Weights, draw_weights
from bayesroc.priors import Beta, Prior

# The mean weight of the unseen case. docs/method.md gives the trade of coverage against width.
_UNSEEN_WEIGHT = 1.5
_RANGE_DRAWS = 4000  # a default fit's, over whose expected range two Betas are compared
_GRID_POINTS = 500  # within that range


class BetaBinomial(Conjugate, StatesPrior, Forecasts, InPyMC):
    """Step curves, with mass on the observed cases and the prior's pseudo-counts alone."""

    name = "beta-binomial"
    other_priors = ("haldane", "jeffreys")
    other_model = "smooth"
    saturated = True
    refusals: ClassVar[Mapping[type, str]] = {
        ChecksFit: "With a parameter for every bin, the model fits any counts.",
        LeavesOneOut: "LOO does not apply: a case is often all that its bin's parameter rests on.",
    }

    @classmethod
    def sample(cls, counts: Counts, settings: Settings, rng: np.random.Generator) -> Fit:
        prior, size = at_the_ends(settings.prior), settings.draws * settings.chains
        modelled = with_earlier_cases(counts, prior)
        bin_amount = None
        if counts.amounts is not None:
            # The means count each end bin with its neighbour.
            starts = np.r_[0, 2 : len(counts.positives) + 1]
            moments = amount_moments(counts, prior.tpr, counts.effective.n_positives)
            cases, total, _ = np.add.reduceat(moments, starts, axis=1)
            bin_amount = total / np.maximum(cases, TINY)
        make = seeded(lambda stream: draw_weights(modelled, prior, size, stream).into_draws(), rng)
        curves = Curves(make, size, bin_amount is not None, _means(modelled, prior), bin_amount)
        curves = anchored(curves, counts, settings.prior, rng, are_steps=True)
        fit = cls.drawn(counts, settings, curves)
        if settings.sampler is None:
            return fit
        from bayesroc.models import nuts  # PyMC takes seconds to import

        return nuts.resample(fit, rng)

    @classmethod
    def pymc_model(cls, counts: Counts, prior: Prior) -> Any:
        from bayesroc.models import nuts

        return nuts.beta_binomial_model(counts, prior)

    def _modelled_inputs(self) -> tuple[Counts, Settings]:
        counts, settings = self.inputs()
        return self.modelled or counts, settings

    def _betas_at(self, position: int) -> dict[str, Beta]:
        """The priors at one threshold that are Betas. Away from an anchor, the rates' are not."""
        counts, settings = self.inputs()
        prior, earlier = settings.prior, earlier_cases(counts, settings.prior)
        betas = {}
        if prior.at is None or position == anchor_position(self.scale, prior):
            betas["tpr"] = prior.tpr.after(earlier.tp[position], earlier.n_positives)
            betas["fpr"] = prior.fpr.after(earlier.fp[position], earlier.n_negatives)
        cases = earlier.n_positives + earlier.n_negatives
        return betas | {"prevalence": prior.prevalence.after(earlier.n_positives, cases)}

    def optimum_draws(self, best: Callable[[Curves], Array], slope: float | None) -> Array:
        counts = self._modelled_inputs()[0]
        return spread_by_a_check(counts, spread_optima(counts.effective, best(self.curves), slope))

    def odds_draws(self, position: int) -> Array:
        return odds_beside(self.curves, position, self.effective_counts)

    def marginal(self, rate: str) -> tuple[Array, Array] | None:
        counts, settings = self._modelled_inputs()
        if not isinstance(counts.sampling, Independent) or settings.prior.at is not None:
            return None
        flagged = counts.tp if rate == "tpr" else counts.fp
        beta = getattr(settings.prior, rate)
        return flagged + beta.a, flagged[0] - flagged + beta.b

    @property
    def is_laxer_than_tests(self) -> bool:
        # The tests put one case on the wrong side. A named prior puts at most one on each.
        counts, settings = self.inputs()
        return counts.plain and not settings.has_own_prior

    def second_opinion(self, place: Place) -> Outcomes | None:
        # In a thinly sampled stretch, an unseen case weighs far more than the prior's does.
        if not any(self.inputs()[0].thinly_sampled) or np.isinf(self.scale.cuts[place.position]):
            return None
        return self.counted(Prior(), place.position).at(Place(1))

    def expected_masses(self, masses: Array) -> Array:
        counts, settings = self.inputs()
        prior, effective = settings.prior, counts.effective
        if counts.partial is not None:
            return counts.partial.completed_from(masses, prior)
        unseen = np.zeros((len(masses), 1, masses.shape[2]))
        # For the negatives, the positives and their amounts.
        betas = prior.fpr, prior.tpr, prior.tpr
        sizes = effective.n_negatives, effective.n_positives, effective.n_positives
        for index in range(len(masses)):
            per_case = counts.totals[index].sum() / sizes[index]
            unseen[index, 0, [0, -1]] = per_case * betas[index].b, per_case * betas[index].a
        return np.asarray(masses + unseen)

    def auc(self, areas: Array) -> float:
        counts, settings = self._modelled_inputs()
        if settings.prior.at is None:
            return counts.empirical_auc()
        ends = at_the_ends(settings.prior)
        negatives = with_end_bins(counts.negatives, ends.fpr)
        positives = with_end_bins(counts.positives, ends.tpr)
        weights = Weights(negatives[None], positives[None], None, np.zeros(1))
        add_anchored_cases(weights, counts, settings.prior)
        # As for the counts alone, the unseen cases beyond the scores are left out.
        negatives, positives = weights.negatives[0, 1:-1], weights.positives[0, 1:-1]
        return replace(counts, negatives=negatives, positives=positives).empirical_auc()

    @property
    def pseudo_counts(self) -> float:
        prior = at_the_ends(self.inputs()[1].prior)
        return max(prior.tpr.a, prior.tpr.b, prior.fpr.a, prior.fpr.b)

    def as_part(self, share: float) -> Fit:
        return with_prior_share(self, share, self.inputs()[1].prior.prevalence)

    def forecast(self, positions: Array) -> Forecast:
        """The exact update: simulated cases join the counts."""
        counts, settings = self._modelled_inputs()
        if counts.stated:
            raise Unsupported(
                "What checked cases would add can't be foreseen before there are any."
            )
        size = min(self.size, MOST_SIMULATIONS)

        def forecast(rows: int) -> tuple[Outcomes, Outcomes]:
            rng = fixed_rng("new cases")
            if counts.design is None:
                weights = _with_new_rows(
                    counts, at_the_ends(settings.prior), self.curves, rows, rng
                )
                add_anchored_cases(weights, counts, settings.prior)
            else:
                weights = _with_new_units(counts, counts.design, settings.prior, rows, size, rng)
            if self.curves.outside_prevalence is not None:  # new labels can't teach this one
                weights.prevalence[:] = self.curves.means.prevalence
            expected = weights.into_curves().outcomes(slice(None), positions)
            return expected, expected

        return forecast

    def power_scaling(self, position: int, quantities: list[str]) -> Array:
        """By exact refits, since a parameter for every bin defeats importance sampling."""
        counts, betas = independent_cases(self), self._betas_at(position)
        if not betas.keys() >= set(quantities):
            raise Unsupported("A prior at one threshold can't be power-scaled at another.")
        seen = {
            "tpr": (counts.tp[position], counts.n_positives - counts.tp[position]),
            "fpr": (counts.fp[position], counts.n_negatives - counts.fp[position]),
            "prevalence": (counts.n_positives, counts.n_negatives),
        }
        table = np.zeros((2, len(quantities)))
        for column, name in enumerate(quantities):
            prior = betas[name]
            parts = np.array([(prior.a, prior.b), seen[name]])
            shapes = parts.sum(axis=0)
            if not shapes.all():  # an improper posterior has no CDF to compare
                continue
            for row, part in enumerate(parts):
                slopes = [
                    _distance(shapes, shapes + (power - 1) * part) / abs(np.log2(power))
                    for power in POWERS
                ]
                table[row, column] = np.mean(slopes)
        return np.array([table, np.zeros_like(table)])

    @property
    def independent_draws(self) -> bool:
        return self.inputs()[1].sampler is None

    def prior_weights(self) -> dict[str, float]:
        counts, settings = self.inputs()
        # Only an anchor has a threshold of its own. Other priors weigh the same at each.
        position = 0 if settings.prior.at is None else anchor_position(self.scale, settings.prior)
        betas = self._betas_at(position)
        positives, negatives = counts.effective.n_positives, counts.effective.n_negatives
        updated = {"TPR": (betas["tpr"], positives), "FPR": (betas["fpr"], negatives)}
        if settings.prevalence is None:
            updated["prevalence"] = betas["prevalence"], positives + negatives
        return {name: 1 - seen / (beta.a + beta.b + seen) for name, (beta, seen) in updated.items()}

    def beta_priors(self, place: Place) -> dict[str, tuple[Beta, Array]]:
        outcomes, settings = self.curves.at(place), self.inputs()[1]
        betas = self._betas_at(place.position)
        prevalence = betas.pop("prevalence")
        pairs = {MEANINGS[rate]: (beta, getattr(outcomes, rate)) for rate, beta in betas.items()}
        if settings.prevalence is None:
            pairs["P(positive)"] = prevalence, outcomes.prevalence
        return pairs

    def prior_curves(self) -> Curves | None:
        counts, settings = self.inputs()[0].effective, self.inputs()[1]
        if not all(beta.a and beta.b for beta in settings.prior.betas):
            return None
        earlier = replace(earlier_cases(counts, settings.prior), sampling=INDEPENDENT, amounts=None)
        prior, rng = settings.prior, fixed_rng("prior")
        curves = draw_weights(earlier, at_the_ends(prior), self.size, rng).into_curves()
        # The scores stay, since they place the anchor.
        unlabelled = replace(earlier, lowest=counts.lowest, highest=counts.highest)
        return anchored(curves, unlabelled, prior, rng, are_steps=True)

    def log_prior(self, position: int | None) -> dict[str, Array]:
        """On the log-odds scale, where a Beta's parameters are its pseudo-counts."""
        counts, settings = self.inputs()
        if position is None or not isinstance(counts.sampling, Independent):
            return {}
        if settings.prior.at is not None:  # it reaches every threshold through that one
            position = anchor_position(self.scale, settings.prior)
        place = Place(position, beyond=position in (0, len(self.scale.cuts) - 1))
        names = ("tpr", "fpr", "prevalence")
        return {
            name: log_kernel(beta.a, draws, beta.b, 1 - draws)
            for name, (beta, draws) in zip(names, self.beta_priors(place).values(), strict=False)
        }


def _means(counts: Counts, prior: Prior) -> Means:
    """Exact for independent rows; under a design, the weighted rates that the draws centre on."""
    if counts.partial is not None:
        masses = counts.partial.expected(prior)
        fpr, tpr = (at_thresholds(of_class / of_class.sum()) for of_class in masses)
        return Means.independent(tpr, fpr, masses[1].sum() / masses.sum())

    def mean_rate(flagged: Array, beta: Beta) -> Array:
        inner = (flagged[1:-1] + beta.a) / (flagged[0] + beta.a + beta.b)
        return np.concatenate([[1.0], inner, [0.0]])

    effective = counts.effective
    effects = counts.sampling.effects
    negatives = counts.n_negatives + effects[0] * prior.prevalence.b
    positives = counts.n_positives + effects[1] * prior.prevalence.a
    tpr, fpr = mean_rate(effective.tp, prior.tpr), mean_rate(effective.fp, prior.fpr)
    return Means.independent(tpr, fpr, positives / (positives + negatives))


def _with_new_rows(
    counts: Counts, prior: Prior, curves: Curves, rows: int, rng: np.random.Generator
) -> Weights:
    """The counts and pseudo-counts, plus some new rows from each draw."""
    curves = curves.in_sample.take(slice(MOST_SIMULATIONS))
    new_positives = rng.binomial(rows, curves.prevalence)

    def into_bins(cases: Array, masses: Array) -> Array:
        return rng.multinomial(cases, masses / masses.sum(axis=1, keepdims=True))

    negatives = into_bins(rows - new_positives, curves.fpr.masses())
    positives = into_bins(new_positives, curves.tpr.masses())
    amounts = None
    if curves.caught is not None:
        bin_amounts = curves.caught.masses() / np.maximum(curves.tpr.masses(), TINY)
        amounts = amount_moments(counts, prior.tpr, counts.n_positives)[1] + positives * bin_amounts
    seen = counts.n_positives + counts.n_negatives + prior.prevalence.a + prior.prevalence.b
    return Weights(
        with_end_bins(counts.negatives, prior.fpr) + negatives,
        with_end_bins(counts.positives, prior.tpr) + positives,
        amounts,
        (counts.n_positives + prior.prevalence.a + new_positives) / (seen + rows),
    )


def _with_new_units(
    counts: Counts, design: Design, prior: Prior, rows: int, size: int, rng: np.random.Generator
) -> Weights:
    """A draw of the weights is the truth, from which new units repeat the old."""
    growth = rows / (counts.n_positives + counts.n_negatives)

    def repeated(truth: Array, seen: Array | float) -> Array:
        return np.asarray(seen + rng.poisson(growth * truth))

    return Weights(*design.weights(counts, prior, size, rng, repeated))


def spread_optima(counts: Counts, positions: Array, slope: float | None) -> Array:
    """Move each draw's optimum as far as one unseen case could pull it: shape (draws,).

    A step curve has no mass between cases, so its optimum always sits just under a positive and
    just over a negative, and is too sure of itself. Half the draws go down through that run of
    negatives and half go up through the positives, until the run ends or the cases passed have
    cost what the unseen case of the other class would gain.
    """
    rng = fixed_rng("unseen case")
    rank = np.r_[0, np.cumsum(counts.positives + counts.negatives)]
    index, last = np.arange(len(rank)), len(rank) - 1
    run_start = np.maximum.accumulate(np.where(np.r_[True, counts.positives > 0], index, 0))
    run_stops = np.where(np.r_[counts.negatives > 0, True], index, last)
    run_end = np.minimum.accumulate(run_stops[::-1])[::-1]
    negatives_per_positive = counts.n_negatives / (counts.n_positives * slope) if slope else 1
    unseen = rng.exponential(_UNSEEN_WEIGHT, len(positions))
    start = rank[positions]
    down = np.maximum(rank[run_start[positions]], start - unseen * negatives_per_positive)
    up = np.minimum(rank[run_end[positions]], start + unseen / negatives_per_positive)
    goes_down = np.arange(len(positions)) % 2 == 1
    target = np.where(goes_down, down, up)
    moved = np.searchsorted((rank[1:] + rank[:-1]) / 2, target)
    # An infinity already stands for everything beyond the scores; moving it would only narrow.
    stays = (rank[moved] == start) | (positions <= 0) | (positions == last)
    return np.where(stays, positions, moved)


def _distance(first: Array, second: Array) -> float:
    """The cumulative Jensen-Shannon distance of two Betas, over the range of a sample of draws."""
    low, high = betaincinv(*first, [1 / (_RANGE_DRAWS + 1), _RANGE_DRAWS / (_RANGE_DRAWS + 1)])
    grid = np.linspace(low, high, _GRID_POINTS)
    first_cdf, second_cdf = betainc(*first, grid), betainc(*second, grid)
    distances = []
    for p, q in ((first_cdf, second_cdf), (1 - first_cdf, 1 - second_cdf)):
        middle = np.maximum((p + q) / 2, TINY)
        divergence = np.sum(xlogy(p, p / middle) + xlogy(q, q / middle)) / np.log(2)
        distances.append(np.sqrt(max(divergence, 0) / np.sum(2 * middle)))
    return float(max(distances))
