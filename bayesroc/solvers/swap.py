"""What would change if a new rule took the place of the old one, and the verdict on that."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesroc._floats import TINY
from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.groups import group_names
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.models.outcomes import Outcomes
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.estimates import Estimate, Interval, estimate, quantiles, tails
from bayesroc.solvers.matching import Ranking
from bayesroc.solvers.paired import BEST, BOTH_WAYS, HALFWAY, WORST, Paired, draw_cells

PASSING = ("better", "no worse")
_USUAL_DRAWS, _TAIL_DRAWS = 4000, 40  # and the fewest that lie beyond the probability asked for
_LARGER_SAMPLES = np.geomspace(1.05, 1000, 100)  # times the present one: those tried for a verdict
# Ties have spoilt a match if it is off by this share of the rate, and by more than a few cases.
_OFF_SHARE, _OFF_CASES = 0.05, 3


class Criterion(NamedTuple):
    """How the new model is judged: with a `kept` rate, or else by a payoff's `curve`."""

    kept: str | None
    curve: GainCurve | None
    margin: float
    probability: float

    def advantage(self, old: Outcomes, new: Outcomes) -> Array:
        """The new rule's, in the margin's units: recall, or FPR if recall is what is kept.

        A utility is put in units of recall, by what it is worth to catch every positive.
        """
        if self.curve is None:
            return np.asarray(old.fpr - new.fpr if self.kept == "tpr" else new.tpr - old.tpr)
        values, gain = self.curve.values(), self.curve.payoff.gain
        return np.asarray((gain(new, values) - gain(old, values)) / self.recall_utility)

    @property
    def recall_utility(self) -> float:
        """The utility per case of catching every positive over none, at the chosen FPR."""
        assert self.curve is not None
        means = self.curve.fit.curves.mean_outcomes()
        ends = Outcomes(np.array([1.0, 0.0]), means.fpr[[self.curve.pick] * 2], means.prevalence)
        caught, missed = self.curve.payoff.gain(ends, self.curve.values())
        if not caught > missed:
            raise InputError(
                "the payoff in match must gain from catching positives, since margin is in units "
                f"of recall; got {self.curve.payoff!r}"
            )
        return float(caught - missed)


class Forecast(NamedTuple):
    more_labels: float
    verdict: str


class Swap:
    """The new rule flags from `position` of the ranking. If it `is_copy`, it is the old rule."""

    def __init__(
        self,
        ranking: Ranking,
        position: int,
        criterion: Criterion,
        is_copy: bool,
        rng: np.random.Generator,
    ) -> None:
        self.ranking, self.position = ranking, position
        self.criterion, self.is_copy = criterion, is_copy
        self.size = max(_USUAL_DRAWS, round(_TAIL_DRAWS / (1 - criterion.probability)))
        edges = ranking.edges_around(position)
        self.scale, self.at = ranking.scale(edges), int(np.searchsorted(edges, position))
        n_bins = len(edges) - 1
        cell = n_bins * ranking.was_flagged + np.searchsorted(edges, ranking.rank, "right") - 1

        def paired(masses: Array, unseen: Array, hidden: Array | None = None) -> Paired:
            draws = Paired.of(masses.reshape(2, self.size, 2, n_bins), unseen, hidden)
            return draws.as_copy(self.at) if is_copy else draws

        self._labelled: Paired | None = None
        if (sample := ranking.sample) is not None:
            drawn = draw_cells(sample.cases, cell[sample.rows], 2 * n_bins, self.size, rng)
            self._labelled = paired(*drawn, sample.hidden)
        if self._labelled is not None and ranking.pairs.labelled.all():
            self._everyone = self._labelled
        else:  # for the share flagged, to which classes are nothing
            everyone = replace(ranking.pairs.new, positive=np.zeros(len(cell), dtype=bool))
            masses, unseen = draw_cells(everyone, cell, 2 * n_bins, self.size, rng)
            self._everyone = paired(masses, unseen * np.array([1, 0])[:, None, None])
        self._group_rng = rng

    def _draws_for(self, rate: str) -> Paired | None:
        return self._everyone if rate == "share_flagged" else self._labelled

    def _matching(self, unseen_counts: Array, size_ratio: float = 1) -> Array | None:
        """Where each draw keeps the rate. None for a payoff, or a copy, whose place is known."""
        if self.criterion.kept is None or self.is_copy:
            return None
        source = self._draws_for(self.criterion.kept)
        assert source is not None
        return _enlarged(source, size_ratio).matching(unseen_counts, self.criterion.kept)

    @cached_property
    def _positions(self) -> Array | None:
        return self._matching(BOTH_WAYS)

    @cached_property
    def optimism(self) -> float:
        """How much choosing its threshold on these cases flatters the new rule's advantage."""
        if self.criterion.curve is None or self.is_copy:
            return 0.0
        return self.criterion.curve.optimism / self.criterion.recall_utility

    def _chances(self, size_ratio: float = 1) -> tuple[float, float, float]:
        """That the new rule is better, that it is no worse, and that it is worse.

        The rule that ships must pass in the worst case. The new score must also pass at the old
        rule's true rate, or a threshold that overshoots it by chance could buy a pass.
        """
        if self.is_copy or self._labelled is None:
            return 0.0, float(self.is_copy), 0.0
        draws, criterion = _enlarged(self._labelled, size_ratio), self.criterion
        tests = [draws.outcomes(WORST, self.at)]
        if (positions := self._matching(HALFWAY, size_ratio)) is not None:
            tests.append(draws.outcomes(HALFWAY, positions))
        worst_cases = np.array([criterion.advantage(*outcomes) for outcomes in tests])
        worst_cases -= self.optimism / size_ratio
        best_case = criterion.advantage(*draws.outcomes(BEST, self.at))
        better = (worst_cases > 0).mean(axis=1).min()
        no_worse = (worst_cases > -criterion.margin).mean(axis=1).min()
        return float(better), float(no_worse), float((best_case < -criterion.margin).mean())

    @cached_property
    def chances(self) -> tuple[float, float, float]:
        return self._chances()

    def _verdict_of(self, chances: tuple[float, float, float]) -> str:
        for verdict, chance in zip((*PASSING, "worse"), chances, strict=True):
            if chance >= self.criterion.probability:
                return verdict
        return "unclear"

    @property
    def verdict(self) -> str:
        return self._verdict_of(self.chances)

    @cached_property
    def forecast(self) -> Forecast | None:
        """How an unclear verdict would be settled, if more labels showed the same difference."""
        if self.verdict != "unclear" or self.ranking.sample is None:
            return None

        def verdict_at(size_ratio: float) -> str:
            return self._verdict_of(self._chances(size_ratio))

        ratios = _LARGER_SAMPLES.tolist()
        first = bisect_left(ratios, True, key=lambda ratio: verdict_at(ratio) != "unclear")
        if first == len(ratios):
            return Forecast(math.inf, "unclear")
        n_positives, n_negatives, _ = self.ranking.pairs.counts
        more = (ratios[first] - 1) * (n_positives + n_negatives)
        return Forecast(float(f"{math.ceil(more):.2g}"), verdict_at(ratios[first]))

    def threshold_interval(self, ci_prob: float) -> Interval:
        """For the threshold that keeps the rate, or is best, in the population."""
        if self.criterion.curve is not None and not self.is_copy:
            return self.criterion.curve.optimum_interval(ci_prob)
        positions = self._positions
        low, high = (self.at,) * 2 if positions is None else quantiles(positions, tails(ci_prob))
        first, last = min(math.floor(low), self.at), max(math.ceil(high), self.at)
        return Interval(*self.scale.span(first, last))

    @cached_property
    def _observed(self) -> tuple[Outcomes, Outcomes] | None:
        if (sample := self.ranking.sample) is None:
            return None
        return self._observed_by_group(np.zeros(len(sample.rows), dtype=int), 1)[0]

    def _cells(self, group: Array) -> Array:
        """Of the labelled rows: four for each group, by what the two rules do."""
        assert self.ranking.sample is not None
        rows = self.ranking.sample.rows
        is_flagged = self.ranking.rank[rows] >= self.position
        return np.asarray(4 * group + 2 * self.ranking.was_flagged[rows] + is_flagged)

    def _observed_by_group(self, group: Array, n_groups: int) -> list[tuple[Outcomes, Outcomes]]:
        """Each group's old and new rates in the test set; NaN for a class that it lacks."""
        assert self.ranking.sample is not None
        cases = self.ranking.sample.cases
        index = 2 * self._cells(group) + cases.positive
        tables = np.bincount(index, cases.weight, 8 * n_groups).reshape(n_groups, 2, 2, 2)

        def outcomes(flagged: Array, total: Array) -> Outcomes:
            fpr, tpr = flagged / np.where(total > 0, total, np.nan)
            return Outcomes(tpr, fpr, total[1] / max(total.sum(), TINY))

        return [
            (outcomes(table[1].sum(axis=0), total), outcomes(table[:, 1].sum(axis=0), total))
            for table, total in zip(tables, tables.sum(axis=(1, 2)), strict=True)
        ]

    def values(self, quantity: str) -> tuple[float, float]:
        """The old rule's and the new one's, in the test set: a rate, or "utility"."""
        if quantity == "share_flagged":
            new, old = self.ranking.rates(quantity)
            return old, old if self.is_copy else float(new[self.position])
        if self._observed is None:
            return math.nan, math.nan
        before, after = (float(self._value_of(outcomes, quantity)) for outcomes in self._observed)
        return before, after

    def _value_of(self, outcomes: Outcomes, quantity: str) -> Array:
        if quantity != "utility":
            return np.asarray(getattr(outcomes, quantity))
        assert self.criterion.curve is not None
        return self.criterion.curve.utility(outcomes, self.criterion.curve.values())

    @cached_property
    def _interval_draws(self) -> dict[Paired, list[tuple[Outcomes, Outcomes]]]:
        """Both rules' outcomes at the threshold that ships, and at any that keeps the rate."""
        places: list[Array | int] = [self.at]
        if self._positions is not None:
            places.append(self._positions)
        sources = [source for source in {self._labelled, self._everyone} if source is not None]
        return {source: [source.outcomes(BOTH_WAYS, at) for at in places] for source in sources}

    def difference(self, quantity: str, ci_prob: float) -> Estimate:
        """New less old, for the rule that ships. It also allows for the error of the match."""
        old, new = self.values(quantity)
        source = self._draws_for(quantity)
        if source is None or math.isnan(new - old):
            return Estimate(math.nan, math.nan, math.nan)

        value = low = high = new - old
        for before, after in self._interval_draws[source]:
            with np.errstate(invalid="ignore"):  # two infinite likelihood ratios
                differences = self._value_of(after, quantity) - self._value_of(before, quantity)
            figure = estimate(differences, ci_prob)
            low, high = np.fmin(low, figure.low), np.fmax(high, figure.high)
        if quantity == "utility":
            optimism = self.optimism * self.criterion.recall_utility
            value, low = value - optimism, low - optimism
        return Estimate(value, float(low), float(high))

    def groups(self, ci_prob: float) -> pd.DataFrame | None:
        """Each group's differences, and whether it is shown to lose, allowing for their number."""
        sample = self.ranking.sample
        if sample is None or sample.cases.group is None:
            return None
        group, labels = pd.factorize(sample.cases.group, sort=True)
        names = group_names(list(labels), batch=True)
        size, rng = self.size, self._group_rng
        masses, unseen = draw_cells(sample.cases, self._cells(group), 4 * len(names), size, rng)
        by_group = masses.reshape(2, size, len(names), 2, 2)
        level = (1 - self.criterion.probability) / len(names)
        rows = {}
        for index, (old, new) in enumerate(self._observed_by_group(group, len(names))):
            draws = Paired.of(by_group[:, :, index], unseen)
            draws = draws.as_copy(1) if self.is_copy else draws
            before, after = draws.outcomes(BOTH_WAYS, 1)
            row: dict[str, float] = {}
            for rate in ("tpr", "fpr"):
                value = float(getattr(new, rate) - getattr(old, rate))
                figure = estimate(getattr(after, rate) - getattr(before, rate), ci_prob, value)
                ends = [math.nan] * 3 if math.isnan(value) else figure
                row |= dict(zip((rate, f"{rate}_low", f"{rate}_high"), ends, strict=True))
            holds_up = self.criterion.advantage(*draws.outcomes(BEST, 1)) >= 0
            rows[name_of(labels[index])] = row | {"loses": bool(holds_up.mean() < level)}
        return pd.DataFrame.from_dict(rows, orient="index")

    def findings(self) -> Iterator[Finding]:
        cases, kept = self.ranking.pairs.new, self.criterion.kept
        if cases.omitted:
            yield Finding("rows-omitted", n_rows=cases.omitted)
        yield from cases.findings
        if self.ranking.obstacle and self.ranking.pairs.labelled.any():
            yield Finding("unlabelled-stretch", "pairs")
        if kept is None:
            return
        old, new = self.values(kept)
        counts = self.ranking.pairs.counts
        n_cases = {"tpr": counts[0], "fpr": counts[1]}.get(kept, sum(counts))
        if abs(new - old) > max(_OFF_SHARE * min(old, 1 - old), _OFF_CASES / n_cases):
            yield Finding("rate-not-matched", rate=kept, old=old, new=new)


def _enlarged(draws: Paired, size_ratio: float) -> Paired:
    return draws if size_ratio == 1 else draws.with_more_cases(size_ratio)
