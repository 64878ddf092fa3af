"""The result of asking whether a new model can replace the one in use."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from bayesroc import _checks
from bayesroc.data.scale import Position
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.findings import Finding
from bayesroc.limits.guarantees import Guarantee
from bayesroc.models.outcomes import ALIASES, MEANINGS
from bayesroc.policy.rule import Policy
from bayesroc.solvers.estimates import Estimate, Interval, OnRequest, as_record
from bayesroc.solvers.swap import PASSING, Swap
from bayesroc.text.findings import as_warnings
from bayesroc.text.replacement import replacement_summary
from bayesroc.text.summary import Summarised, Summary

_RECORDED = (
    *("verdict", "passed", "threshold", "threshold_interval", "old_threshold", "match", "margin"),
    *("probability", "probability_better", "probability_no_worse", "probability_worse"),
    *("labels_needed", "newly_flagged", "no_longer_flagged", "is_rescaling", "table", "groups"),
    *("losing_groups", "guarantees", "n_positives", "n_negatives", "n_unlabelled", "ci_prob"),
    "warnings",
)


class Replacement(Summarised, OnRequest):
    """A new model's threshold, and the verdict on shipping it. `replace_model` returns one.

    Attributes
    ----------
    verdict : {"better", "no worse", "unclear", "worse"}
        "no worse" if the new rule is shown to lose less than `margin`, and "worse" if more.
    passed : bool
        Whether it is one of the first two, and any `guarantees` are met.
    threshold : float
    threshold_interval : Interval
        For the threshold that keeps the rate, or is best, in the population.
    policy : Policy
        The new rule.
    old_threshold : float
    probability_better, probability_no_worse, probability_worse : float
        How sure each verdict is, allowing for one unseen case of each class that tells against it.
    labels_needed : float or None
        If the verdict is "unclear", about how many more labels would settle it, were they to show
        the same difference. It is ``inf`` if a thousand times as many would not.
    table : pandas.DataFrame
        A row for each rate, and for a payoff's "utility": the test set's ``old`` and ``new``, and
        their ``difference`` with its ``low`` and ``high``.
    newly_flagged, no_longer_flagged : float
        The cases that change sides, with or without a label.
    is_rescaling : bool
        Whether the new score puts all the cases in the old order, and flags the same ones. It is
        then taken to be the old model, and passes on any number of labels.
    groups : pandas.DataFrame or None
        Each group's differences in ``tpr`` and ``fpr``, with ``_low`` and ``_high``, and ``loses``.
    losing_groups : tuple of str
        Those shown to lose anything of what `margin` measures. They don't change the verdict.
    guarantees : tuple
        For each of the ``constraints``, as in `Decision`.
    match : str
        "fpr", "tpr", "share_flagged" or "payoff".
    margin, probability, ci_prob, n_positives, n_negatives, n_unlabelled : float
    warnings : tuple of ReliabilityWarning

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> same = br.replace_model(bank["label"], bank["score"], 100 * bank["score"], 0.2)
    >>> same.verdict, same.newly_flagged
    ('no worse', 0.0)
    """

    not_pickled = ("_swap",)

    def __init__(
        self,
        swap: Swap,
        policy: Policy,
        old_threshold: float,
        guarantees: tuple[Guarantee, ...],
        findings: Sequence[Finding],
        ci_prob: float,
    ) -> None:
        self._swap, self._findings = swap, findings
        self.policy, self.old_threshold, self.guarantees = policy, old_threshold, guarantees
        self.ci_prob, self.verdict, self.is_rescaling = ci_prob, swap.verdict, swap.is_copy
        self.match = swap.criterion.kept or "payoff"
        self.margin, self.probability = swap.criterion.margin, swap.criterion.probability
        self.probability_better, self.probability_no_worse, self.probability_worse = swap.chances
        self.newly_flagged, self.no_longer_flagged = swap.ranking.changes(swap.position)
        self.n_positives, self.n_negatives, self.n_unlabelled = swap.ranking.pairs.counts

    @property
    def passed(self) -> bool:
        return self.verdict in PASSING and all(guarantee.met for guarantee in self.guarantees)

    @property
    def threshold(self) -> float:
        (threshold,) = self.policy.thresholds
        return Position(threshold) if self.policy.levels else float(threshold)

    @cached_property
    def threshold_interval(self) -> Interval:
        low, high = self._swap.threshold_interval(self.ci_prob)
        return Interval(min(low, self.threshold), max(high, self.threshold))

    @cached_property
    def labels_needed(self) -> float | None:
        forecast = self._swap.forecast
        return None if forecast is None else forecast.more_labels

    @cached_property
    def table(self) -> pd.DataFrame:
        quantities = [*MEANINGS, "utility"] if self.match == "payoff" else MEANINGS
        rows = {
            name: [*self._swap.values(name), *self._swap.difference(name, self.ci_prob)]
            for name in quantities
        }
        columns = ["old", "new", "difference", "low", "high"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns)

    def difference(self, rate: str) -> Estimate:
        """The new rule's rate less the old one's, from paired draws.

        Parameters
        ----------
        rate : str
            A row of `rates`, "recall", "sensitivity", "specificity" or "ppv"; or for a payoff,
            "utility", from which the optimism of choosing the threshold is taken off.

        Returns
        -------
        Estimate
            NaN if it needs labels and there are none.

        Examples
        --------
        >>> import bayesroc as br
        >>> bank = br.datasets.load_bank_marketing()
        >>> gate = br.replace_model(bank["label"], bank["score_b"], bank["score"], 0.2)
        >>> gate.difference("recall").value > 0
        True
        """
        _checks.choice("rate", rate, [*MEANINGS, *ALIASES, "utility"])
        if rate == "utility" and self.match != "payoff":
            raise InputError(f"a utility needs a payoff as match; got {self.match!r}")
        figures = self.table.loc[ALIASES.get(rate, rate), ["difference", "low", "high"]]
        return Estimate(*map(float, figures))

    @cached_property
    def groups(self) -> pd.DataFrame | None:
        return self._swap.groups(self.ci_prob)

    @property
    def losing_groups(self) -> tuple[str, ...]:
        return () if self.groups is None else tuple(self.groups.index[self.groups["loses"]])

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return (*self._findings, *self._on_groups())

    def _on_groups(self) -> Iterator[Finding]:
        if self.losing_groups:
            yield Finding("group-loses", groups=self.losing_groups, match=self.match)

    @property
    def warnings(self) -> tuple[ReliabilityWarning, ...]:
        return as_warnings(self.findings)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as data for strict JSON: "inf" and "-inf" are strings, NaN is None."""
        return as_record(self, _RECORDED, higher_is_positive=self.policy.higher_is_positive)

    def summary(self) -> Summary:
        return self._summary

    @cached_property
    def _summary(self) -> Summary:
        return replacement_summary(self, self._swap)
