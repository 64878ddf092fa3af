"""The smooth model's groups: each has its own scores, and the pooled risk plus a contrast."""

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from scipy.special import expit, logit

from bayesroc._floats import LEAST_RISK, TINY, TINY_WEIGHT
from bayesroc._random import fixed_rng, seeded
from bayesroc._types import Array
from bayesroc.data.binning import even_runs
from bayesroc.data.counts import Counts
from bayesroc.data.sampling.gammas import SEED_LIMIT, gamma_draws
from bayesroc.models.abilities import Forecasts
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves, Draws, Means, at_thresholds
from bayesroc.models.forecast import Forecast, linear_forecast
from bayesroc.models.members import sample_alone
from bayesroc.models.risk_curve import RiskCurveFit, draws_along, grain_of
from bayesroc.models.smooth.contrasts import Contrasts, basis
from bayesroc.models.smooth.family import Curve
from bayesroc.models.smooth.goodness import misfit
from bayesroc.models.smooth.jumps import log_factor_of_a_jump
from bayesroc.models.smooth.model import SmoothModel, redraw_stretches
from bayesroc.models.smooth.sandwich import row_weights
from bayesroc.models.weights import Weights, shared_weights

_CELLS = 40  # runs of bins on which the contrasts are fitted
_MEAN_DRAWS = 256  # antithetic pairs behind each group's mean risk
_LEAST_UNSEEN = 0.01  # cases, so that a group has a risk even where it has no scores
_LEAST_UNSEEN_DRAW = 1e-3  # a Gamma of so small a shape can underflow
_LEEWAY = 0.2  # in log-odds: how far a contrast may move to make up for a jump, in its test
_LOG_ODDS_AGAINST_JUMP = math.log(10)  # a jump that one group has and the others lack
_MOST_LABELS = 1e8  # more would add nothing to a contrast but rounding error


class PooledGroup(RiskCurveFit, Forecasts):
    """One group's curves. They rest on the other groups too, so it can't be refitted alone."""

    name = "partly pooled smooth"
    borrows_labels = True

    def forecast(self, positions: Array) -> Forecast:
        """For new cases of this group alone."""
        assert self.group is not None
        counts, squares = self.group, None
        if counts.amounts is not None and self.curves.bin_amount is not None:
            # A group has too few positives to show how the spread of amounts moves with the score.
            expected = counts.positives @ self.curves.bin_amount**2
            square_ratio = max(counts.amounts[1].sum() / expected, 1) if expected else 1
            squares = square_ratio * self.curves.bin_amount**2
        return linear_forecast(self.curves, positions, counts.sampling.effects[:, None], squares)


def pooled_groups(fit: Fit, model: SmoothModel, rng: np.random.Generator) -> dict[str, Fit]:
    """A group whose labels contradict its share of the pooled curve is fitted alone."""
    pooling = _Pooling(fit, model, rng)
    members = {}
    for index, name in enumerate(fit.inputs()[0].groups):
        if pooling.needs_separate_fit(index):
            members[name] = sample_alone(fit, index, rng)
            continue
        curves, group = pooling.curves(index, rng), pooling.members[index]
        members[name] = PooledGroup(scale=fit.scale, chains=fit.chains, curves=curves, group=group)
    return members


class _Pooling:
    """What the groups share, from which each one's draws are made when they are read."""

    def __init__(self, fit: Fit, model: SmoothModel, rng: np.random.Generator) -> None:
        self.counts, settings = fit.inputs()
        self.pooled, self.model = fit.curves, model
        self.members = [self.counts.of_group(index) for index in range(len(self.counts.groups))]
        self.dispersions = _dispersions(model, self.members)
        contrasts, columns = _contrasts(model, self.dispersions)
        self.columns = columns[model.filled[model.point]]  # for each mass
        # The prior's unseen cases are spread like the scores of all the groups.
        self.unseen = max(model.unseen.a + model.unseen.b, _LEAST_UNSEEN)
        self.spread = model.shapes / model.shapes.sum()
        # Means come from fixed draws, so that the chosen threshold ignores the user's seed.
        fixed_effects = contrasts.draw(_MEAN_DRAWS, fixed_rng("contrasts"), mirrored=True)
        self.effects = cache(seeded(partial(contrasts.draw, fit.size), rng))
        self.log_odds = cache(seeded(partial(model.draw_log_odds, settings), rng))
        self.units_seed = rng.integers(SEED_LIMIT)
        self.risks = [
            expit(logit(model.mean_risk) + effects @ self.columns.T).mean(axis=0)
            for effects in fixed_effects
        ]

    def needs_separate_fit(self, index: int) -> bool:
        """Whether the group has a jump, or risks, that no smooth contrast can give it."""
        group, dispersion = self.members[index], self.dispersions[index]
        labelled = group.for_curve
        filled = np.flatnonzero(group.table.sum(axis=(0, 1)))
        if not (labelled.n_positives and labelled.n_negatives) or len(filled) < 2:
            return False
        risk = self.risks[index][1:-1].clip(LEAST_RISK, 1 - LEAST_RISK)
        if misfit(labelled, risk, dispersion).run:
            return True
        positives = (labelled.positives / dispersion)[filled]
        labels = positives + (labelled.negatives / dispersion)[filled]
        scores = (group.positives + group.negatives)[filled]
        curve = Curve(1.0, logit(risk[filled]), _LEEWAY * self.columns[1:-1][filled])
        log_factor = log_factor_of_a_jump(curve, scores / scores.sum(), positives, labels)
        return log_factor > _LOG_ODDS_AGAINST_JUMP

    def curves(self, index: int, rng: np.random.Generator) -> Curves:
        group, bin_amount = self.members[index], self.pooled.bin_amount
        cases = _unseen_weight(group) * self.unseen * self.spread
        cases += np.pad(group.positives + group.negatives, 1)
        risks = self.risks[index]
        tp, fp = (at_thresholds(cases * chance / cases.sum()) for chance in (risks, 1 - risks))
        means = Means(tp / tp[0], fp / fp[0], np.array(tp[0]), tp, fp)
        if bin_amount is not None:
            assert group.amounts is not None
            usual = self._usual_amount(group)
            factor = (group.amounts[0].sum() + usual) / (group.positives @ bin_amount + usual)
            bin_amount = bin_amount * factor
        make = seeded(partial(self._draw, index), rng)
        return Curves(make, self.pooled.size, bin_amount is not None, means, bin_amount)

    def _draw(self, index: int, rng: np.random.Generator) -> Draws:
        group, size = self.members[index], self.pooled.size
        amounts = None
        has_units = group.design is not None or bool(group.sampling.sources)
        if not has_units and group.amounts is None:
            cases = gamma_draws(np.pad(group.positives + group.negatives, 1), size, rng)
        else:
            # A cluster has one weight in all of its groups.
            stream = np.random.default_rng(self.units_seed) if has_units else rng
            (drawn,) = shared_weights([group], self.counts, size, stream)
            cases = np.pad(drawn[0] + drawn[1], [(0, 0), (1, 1)])
            if group.amounts is not None:
                amounts = self._amounts(group, drawn, rng)
        unseen = rng.standard_gamma(self.unseen, size).clip(_LEAST_UNSEEN_DRAW)
        unseen *= _unseen_weight(group)
        for masses, share in zip(cases.T, self.spread, strict=True):  # without a second table
            masses += share * unseen
        effects = self.effects()[index].astype(np.float32)
        log_odds = effects @ self.columns[1:-1].T.astype(np.float32)
        log_odds += self.log_odds()[0]
        if group.partial and group.partial.imputation.stretches:
            redraw_stretches(group, log_odds, rng)
        return draws_along(cases, log_odds, grain_of(group), rng, amounts)

    def _usual_amount(self, group: Counts) -> float:
        """That of one unseen positive, which stands for the other groups."""
        return _unseen_weight(group) * float(self.pooled.mean_outcomes().amount)

    def _amounts(self, group: Counts, drawn: Array, rng: np.random.Generator) -> Array:
        """Draws of a positive's amount by bin: the pooled one, times a factor for the group."""
        pooled, usual = self.pooled, self._usual_amount(group)
        assert pooled.caught is not None
        bin_amounts = pooled.caught.masses()[:, 1:-1] / pooled.tpr.masses()[:, 1:-1].clip(TINY)
        unseen, relative_amount = rng.standard_exponential((2, len(bin_amounts)))
        seen, expected = drawn[2].sum(axis=1), (drawn[1] * bin_amounts).sum(axis=1)
        factors = (seen + usual * unseen * relative_amount) / (expected + usual * unseen)
        return np.asarray(bin_amounts * factors[:, None])


def _unseen_weight(group: Counts) -> float:
    return float(group.sampling.effects.mean())


def _dispersions(model: SmoothModel, members: list[Counts]) -> Array:
    """The weight that says as much as one independent case: shape (groups, bins)."""
    pooled = model.dispersion * model.clustering.broad / model.clustering.fine
    # A group's rows may weigh more or less than the others' at the same scores.
    usual = row_weights(model.labelled)
    relative_weights = np.ones(len(members))
    for index, group in enumerate(members):
        if group.design:
            relative_weights[index] = group.design.squares.sum() / (usual * group.table[:, 0]).sum()
    return np.outer(relative_weights, pooled)


def _contrasts(model: SmoothModel, dispersions: Array) -> tuple[Contrasts, Array]:
    """Fit the contrasts on runs of bins. Their columns come too: shape (bins, terms)."""
    counts, filled, risk = model.labelled, model.filled, model.mean_risk[1:-1]
    pooled = counts.positives + counts.negatives
    table = counts.by_group / dispersions
    columns = basis(logit(risk), table.sum(axis=(0, 1)) * risk * (1 - risk))
    table = table[..., filled] * min(_MOST_LABELS / table.sum(), 1)
    starts = even_runs(counts.positives[filled], counts.negatives[filled], _CELLS)
    negatives, positives = np.add.reduceat(table, starts, axis=2)
    pooled = pooled.clip(TINY_WEIGHT)
    sums = np.add.reduceat((pooled[:, None] * np.c_[risk, columns])[filled], starts)
    means = sums / np.add.reduceat(pooled[filled], starts)[:, None]
    return Contrasts(logit(means[:, 0]), means[:, 1:], positives, positives + negatives), columns


def together(members: Sequence[Curves], cases: Array) -> Curves:
    """The curves of all the groups' cases, of which each has this many."""
    size = members[0].size

    def make() -> Draws:
        negatives = positives = np.zeros(())
        shares = fixed_rng("groups").dirichlet(cases, size).T
        for member, share in zip(members, shares, strict=True):
            tpr, fpr, prevalence, *_ = member.make()
            negatives = negatives + (share * (1 - prevalence))[:, None] * fpr.masses()
            positives = positives + (share * prevalence)[:, None] * tpr.masses()
        return Weights(negatives, positives, None, positives.sum(axis=1)).into_draws()

    joint_means = [(member.means.tp, member.means.fp) for member in members]
    tp, fp = np.tensordot(cases / cases.sum(), joint_means, 1)
    return Curves(make, size, exact=Means(tp / tp[0], fp / fp[0], np.array(tp[0]), tp, fp))
