"""What a rule did in each period of a log, and the evidence against each of its limits."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from bayesroc._types import Array
from bayesroc.data.columns import list_values
from bayesroc.data.lending import Stratum, lend
from bayesroc.data.log import PeriodScores
from bayesroc.errors import InputError
from bayesroc.limits.constraints import Constraint
from bayesroc.limits.evidence import (
    Evidence,
    case_factors,
    counted_cases,
    log_factor,
    needs_classes,
)
from bayesroc.limits.rates import CELLS, needs_labels
from bayesroc.models.outcomes import ratio
from bayesroc.policy.rule import Policy
from bayesroc.solvers.estimates import tails
from bayesroc.solvers.problem import FLAGGED_RATES
from bayesroc.spelling import spelled

# A period is passed over if this many cases on one side of the threshold have no label among them.
# Fewer count in the rule's favour: passing over small periods would select them by their scores.
_BLIND_CASES = 30
_DECIMALS = 6  # of the evidence needed, which drops the rounding error of 1 - probability
_MEMORY = 5  # periods: the half-life of what is remembered of how labels were sampled


class Breach(NamedTuple):
    """A limit, the period that first showed it broken, and the likeliest start: positions."""

    limit: Constraint
    alarm: int
    since: int


class Watch:
    """A policy's thresholds cut the scores into bands: two, or one for each action.

    Attributes
    ----------
    strata
        For each period and band, one for each group.
    counts
        The negatives, the positives and the unlabelled cases: (periods, bands, 3).
    n_mature
        The periods, from the first, whose labels are used.
    """

    def __init__(
        self,
        periods: Sequence[PeriodScores],
        policy: Policy,
        limits: Sequence[Constraint],
        n_mature: int,
    ) -> None:
        self.policy, self.limits, self.n_mature = policy, limits, n_mature
        self.n_bands = len(policy.actions) or 2
        self.strata = [self._in_bands(by_group) for by_group in periods]
        self.counts = self._summed("counts", 3)
        self.has_cases = self.counts.any(axis=(1, 2))
        self.is_mature = np.arange(len(self.strata)) < n_mature

    def _in_bands(self, by_group: PeriodScores) -> list[list[Stratum]]:
        bands: list[list[Stratum]] = [[] for _ in range(self.n_bands)]
        for group, scores in by_group.items():
            cuts = np.array([-np.inf, *self._cuts(group), np.inf])
            ends = np.array([np.searchsorted(sorted_scores, cuts) for sorted_scores in scores])
            for band, (starts, stops) in zip(bands, pairwise(ends.T), strict=True):
                parts = zip(scores, starts, stops, strict=True)
                band.append(lend(*(part[start:stop] for part, start, stop in parts)))
        return bands

    def _cuts(self, group: str | None) -> list[float]:
        thresholds = self.policy.thresholds
        if self.policy.groups:
            if group not in thresholds:
                raise InputError(
                    f"{spelled('groups')} must be among the policy's, "
                    f"{list_values(self.policy.groups)}; got {group!r}"
                )
            thresholds = thresholds[group]
        return [cut if self.policy.higher_is_positive else -cut for cut in thresholds]

    def _summed(self, field: str, size: int) -> Array:
        """Over the groups: (periods, bands, size)."""
        totals = np.zeros((len(self.strata), self.n_bands, size))
        for period, bands in enumerate(self.strata):
            for band, strata in enumerate(bands):
                for stratum in strata:
                    totals[period, band] += getattr(stratum, field)
        return totals

    @cached_property
    def _weight_sums(self) -> Array:
        return self._summed("weight_sums", 2)

    def flagged_bands(self, action: str | None) -> Array:
        """With actions, a rate is about the cases that get one of them."""
        flagged = 1 if action is None else self.policy.actions.index(action)
        return np.asarray(np.arange(self.n_bands) == flagged)

    def shown_rates(self) -> list[tuple[str, str | None]]:
        """Each with its action, if the rule has any: the usual ones, and those under a limit."""
        actions: Sequence[str | None] = self.policy.actions or [None]
        usual = [(rate, action) for action in actions for rate in FLAGGED_RATES.values()]
        return list(dict.fromkeys([*usual, *((limit.rate, limit.action) for limit in self.limits)]))

    @cached_property
    def _earlier_risks(self) -> Array:
        """In each band, before each period: (periods, bands). One made-up case starts it off."""
        guess = np.arange(self.n_bands) / self.n_bands
        before = np.pad(self._weight_sums[:-1].cumsum(axis=0), [(1, 0), (0, 0), (0, 0)])
        return np.asarray((before[..., 1] + guess) / (before.sum(axis=2) + 1))

    def _earlier_design_effects(self, limit: Constraint) -> Array:
        """How many times noisier sampling the labels made the evidence, just before each period."""
        if not needs_labels(limit.rate):
            return np.ones(len(self.strata))
        variances = np.log(self._factors(limit)[..., 0]) ** 2  # of a case, by band and class
        as_sampled, if_all_labelled = (
            pd.Series((moments * variances).sum(axis=(1, 2))).ewm(halflife=_MEMORY).sum().shift()
            for moments in (self._summed("squared_weights", 2), self._weight_sums)
        )
        return np.asarray((as_sampled / if_all_labelled).fillna(1))

    def _factors(self, limit: Constraint, design_effect: float = 1) -> Array:
        """Of one case: (bands, class, sizes)."""
        flagged = self.flagged_bands(limit.action)
        return np.array([case_factors(limit, is_flagged, design_effect) for is_flagged in flagged])

    def bands_of(self, limit: Constraint) -> list[bool]:
        """Whether the limit needs the classes of each band's cases."""
        return list(map(needs_classes, self._factors(limit)))

    def is_judged(self, limit: Constraint) -> Array:
        """Whether each period bears on the limit."""
        if not needs_labels(limit.rate):
            return np.asarray(self.has_cases)
        counts = self.counts[:, self.bands_of(limit)]
        is_blind = ~counts[..., :2].any(axis=2) & (counts[..., 2] >= _BLIND_CASES)
        return np.asarray(self.has_cases & self.is_mature & ~is_blind.any(axis=1))

    def share_counted(self, limit: Constraint) -> tuple[float, float]:
        """How much of the odds of a case against the limit the evidence sees; from how many labels.

        It is under 1 where labels are sparse, since they are lent in the rule's favour.
        """
        factors, is_judged = self._factors(limit), self.is_judged(limit)
        counted = np.zeros((self.n_bands, 2))
        for period in np.flatnonzero(is_judged):
            for band, strata in enumerate(self.strata[period]):
                counted[band] += sum(counted_cases(stratum, factors[band]) for stratum in strata)
        estimated = self._weight_sums[is_judged].sum(axis=0)
        is_against, is_for = factors[..., 0] > 1, factors[..., 0] < 1
        odds = [
            ratio(table[is_against].sum(), table[is_for].sum()) for table in (counted, estimated)
        ]
        n_labels = self.counts[is_judged, :, :2].sum(axis=0)[is_against].sum()
        return float(ratio(*odds)), float(n_labels)

    def _process(self, limit: Constraint) -> Evidence:
        """Over the periods that have cases."""
        is_judged, design_effects = self.is_judged(limit), self._earlier_design_effects(limit)

        def of_period(period: int) -> Array | float:
            factors = self._factors(limit, design_effects[period])
            bands = zip(self.strata[period], factors, self._earlier_risks[period], strict=True)
            return sum(
                log_factor(stratum, factor, risk)
                for strata, factor, risk in bands
                for stratum in strata
            )

        periods = np.flatnonzero(self.has_cases).tolist()
        return Evidence.of([of_period(period) if is_judged[period] else 0.0 for period in periods])

    @cached_property
    def _processes(self) -> list[Evidence]:
        return list(map(self._process, self.limits))

    @cached_property
    def evidence(self) -> Array:
        """Against each limit, up to each period: (limits, periods). NaN where it is too young."""
        periods_so_far = self.has_cases.cumsum()
        evidence = np.array([np.r_[1, each.values()][periods_so_far] for each in self._processes])
        by_labels = np.array([needs_labels(limit.rate) for limit in self.limits])
        evidence[np.ix_(by_labels, self.has_cases & ~self.is_mature)] = np.nan
        return evidence

    @property
    def needed(self) -> Array:
        """The evidence at which each limit raises the alarm."""
        return np.array([1 / (1 - limit.probability) for limit in self.limits]).round(_DECIMALS)

    def breaches(self) -> Iterator[Breach]:
        periods = np.flatnonzero(self.has_cases)
        is_shown = self.evidence[:, periods] >= self.needed[:, None]
        for limit, process, shown in zip(self.limits, self._processes, is_shown, strict=True):
            if shown.any():
                first = int(shown.argmax())
                yield Breach(limit, periods[first], periods[process.likeliest_start(first)])

    @cached_property
    def is_blind(self) -> Array:
        """Whether a long stretch of scores has no label: (periods, bands)."""
        return np.asarray(self._summed("is_blind", 1)[..., 0] > 0)

    def _moments(self, cells: Sequence[str], flagged: Array, by_labels: bool) -> list[Array]:
        """Some cells' total weight, and their squared weights; NaN if not known: (periods,)."""
        by_band = np.where(flagged[:, None], ["fp", "tp"], ["tn", "fn"])
        chosen = np.isin(by_band, cells)
        if not by_labels:
            return [self.counts[:, chosen[:, 0]].sum(axis=(1, 2))] * 2
        is_known = self.is_mature & ~self.is_blind[:, chosen.any(axis=1)].any(axis=1)
        return [
            np.where(is_known, values[:, chosen].sum(axis=1), np.nan)
            for values in (self._weight_sums, self._summed("squared_weights", 2))
        ]

    def rate(self, rate: str, action: str | None, ci_prob: float) -> Array:
        """Each period's own, with its interval: (3, periods).

        Where every case has its label, that is Clopper and Pearson's. Otherwise each side of the
        ratio is a Gamma with the moments of its weights, and the unseen case has a typical weight.
        """
        flagged, by_labels = self.flagged_bands(action), needs_labels(rate)
        (up, up_squares), (down, down_squares) = (
            self._moments(cells, flagged, by_labels) for cells in CELLS[rate]
        )
        up_unseen, down_unseen = (self._unseen(cells, flagged, by_labels) for cells in CELLS[rate])
        tail = tails(ci_prob)[0]
        low = _least_share(up, up_squares, down + down_unseen, down_squares + down_unseen**2, tail)
        high = 1 - _least_share(down, down_squares, up + up_unseen, up_squares + up_unseen**2, tail)
        shares = np.where(up + down > 0, [ratio(up, up + down), low, high], np.nan)
        return 2 * shares / (1 + shares) if rate == "f1" else shares

    def _unseen(self, cells: Sequence[str], flagged: Array, by_labels: bool) -> Array:
        """The cases that one more label would stand for, in the bands of some cells."""
        has_flagged, has_others = ({*cells} & side for side in ({"fp", "tp"}, {"tn", "fn"}))
        bands = np.where(flagged, bool(has_flagged), bool(has_others))
        labels = self.counts[..., :2].sum(axis=2).clip(1)
        stands_for = (self.counts.sum(axis=2) / labels)[:, bands].max(axis=1).clip(1)
        return np.asarray(stands_for if by_labels else np.ones(len(labels)))


def _least_share(
    part: Array, part_squares: Array, rest: Array, rest_squares: Array, tail: float
) -> Array:
    """A low quantile of one Gamma's share of its sum with another."""
    scale, rest_scale = ratio(part_squares, part), ratio(rest_squares, rest)
    share = betaincinv(ratio(part, scale), ratio(rest, rest_scale), tail)
    return np.where(part > 0, ratio(scale * share, scale * share + rest_scale * (1 - share)), 0.0)
