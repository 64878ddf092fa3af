"""Counts of each class between thresholds: all that a model needs of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesroc import _checks
from bayesroc._types import Array
from bayesroc.data.adding import added, in_groups
from bayesroc.data.binning import as_cuts
from bayesroc.data.cases import Cases, read_cases
from bayesroc.data.confusion import confusion_fields
from bayesroc.data.groups import group_names
from bayesroc.data.overlap import check_counted_once, check_rows_differ
from bayesroc.data.pool import read_pool
from bayesroc.data.sampling.base import Sampling, Unseen
from bayesroc.data.sampling.censored import Losses
from bayesroc.data.sampling.design import Design
from bayesroc.data.sampling.independent import INDEPENDENT
from bayesroc.data.sampling.judged import Judged
from bayesroc.data.sampling.partial import PartlyLabelled
from bayesroc.data.sampling.stated import Stated
from bayesroc.data.sampling.units import sources_of
from bayesroc.data.summing import labelled_fields, partly_labelled_fields
from bayesroc.data.tally import Tally
from bayesroc.errors import InputError, Unsupported
from bayesroc.options import NOISY_LABELS, STATED_ACCURACY, check_combination
from bayesroc.spelling import spelled

_SEVERAL, _HEAVY_SHARE = 3, 1 / 30  # an unseen case past both would move its class's rates
# A large bin holds a hundredth of the cases, and at least a handful.
_LARGE_BIN_DIVISOR, _LARGE_BIN_CASES = 100, 5


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Tally):
    """Positives and negatives in each bin of the score, from least to most suspect.

    Build one with `from_cases`, `from_confusion` or `count_frame`, and fit it with `fit_counts`.
    Counts on the same thresholds add up, with ``+`` or `sum`.

    Attributes
    ----------
    thresholds : ndarray of shape (bins + 1,)
        The bins' edges in the user's units, from "flag everybody" to "flag nobody".
    positives, negatives : ndarray of shape (bins,)
        Cases in each bin. Those without a label are shared out as their neighbours' labels are.
    labelled : Counts or None
        If some cases have no label, the others, in the same bins.
    unlabelled : ndarray of shape (groups or else 1, bins), or None
    tp, fp : ndarray of shape (bins + 1,)
        Positives and negatives flagged at each threshold.
    groups : tuple of str
        The groups' names, if there are any.
    omitted : int
        Rows left out under ``nan_policy="omit"``.
    follow_up : tuple of named tuples
        After `fit_survival`, for all the cases and then each group: the ``horizon``, the ``cause``,
        and the numbers ``censored``, ``competing`` and ``remaining``. `positives` and `negatives`
        are then weighted to make up for the censored cases.

    Examples
    --------
    >>> import bayesroc as br
    >>> counts = br.Counts.from_cases([0, 0, 1, 1], [1, 2, 2, 3])
    >>> counts.thresholds, counts.tp
    (array([-inf,   2.,   3.,  inf]), array([2., 2., 1., 0.]))
    """

    sampling: Sampling = INDEPENDENT
    # The same cases on a grid of their own, if the user's thresholds hide how they rank.
    finest: "Counts | None" = None

    @classmethod
    def from_cases(
        cls,
        y_true: Any,
        y_score: Any,
        *,
        pos_label: Any = None,
        higher_is_positive: bool = True,
        nan_policy: str = "raise",
        sample_weight: Any = None,
        thresholds: Any = None,
        design_weight: Any = None,
        groups: Any = None,
        clusters: Any = None,
        amount: Any = None,
        unlabelled: Any = None,
        unlabelled_groups: Any = None,
        unlabelled_clusters: Any = None,
        detection_limit: float | None = None,
        edges: Sequence[float] = (),
    ) -> "Counts":
        """Count labelled, scored cases. The arguments are those of `fit`, and one more.

        Parameters
        ----------
        edges : sequence of float, optional
            Thresholds that no bin is to straddle, if the scores are so many that they are binned.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Counts.from_cases([0, 1, 1], [0.2, 0.5, 0.9], thresholds=[0.5])
        <Counts: 2 positives and 1 negatives in 2 bins>
        """
        (cases,) = read_cases(
            y_true,
            {"y_score": (y_score, higher_is_positive)},
            pos_label=pos_label,
            nan_policy=nan_policy,
            sample_weight=sample_weight,
            design_weight=design_weight,
            groups=groups,
            clusters=clusters,
            amount=amount,
            batch=thresholds is not None,
            detection_limit=detection_limit,
        )
        cuts = as_cuts(thresholds, cases.higher_is_positive, cases.levels, cases.detection_limit)
        pool = None
        if unlabelled is not None:
            _check_may_have_pool(cases)
            check_rows_differ(y_score, unlabelled)
            pool = read_pool(
                "unlabelled", unlabelled, cases, unlabelled_groups, nan_policy, unlabelled_clusters
            )
        elif unlabelled_groups is not None or unlabelled_clusters is not None:
            name = "clusters" if unlabelled_groups is None else "groups"
            raise InputError(f"unlabelled_{name} needs unlabelled; got no unlabelled scores")
        sign = 1 if cases.higher_is_positive else -1
        splits = [sign * _checks.number("each of edges", edge) for edge in edges]
        return tabulate(cases, cuts, splits, pool=pool)

    @classmethod
    def from_confusion(
        cls, *, tp: Any, fn: Any, fp: Any, tn: Any, threshold: float = 0.5, groups: Any = None
    ) -> "Counts":
        """Wrap one confusion matrix, or one for each study.

        Parameters
        ----------
        tp, fn, fp, tn : int, or array-like of shape (studies,)
            The numbers of true positives, false negatives, false positives and true negatives.
        threshold : float, default 0.5
            The threshold that produced them. The default suits predictions of 0 and 1.
        groups : array-like of shape (studies,), optional
            The studies' names; by default 0, 1, ...

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Counts.from_confusion(tp=40, fn=10, fp=30, tn=920)
        <Counts: 50 positives and 950 negatives in 2 bins>
        """
        return cls(**confusion_fields(tp, fn, fp, tn, threshold, groups))

    @property
    def design(self) -> Design | None:
        """The `sampling`, if rows share their weights by unit."""
        return self.sampling if isinstance(self.sampling, Design) else None

    @property
    def partial(self) -> PartlyLabelled | None:
        """The `sampling`, if some cases take their classes from others' labels."""
        return self.sampling if isinstance(self.sampling, PartlyLabelled) else None

    @property
    def judged(self) -> Judged | None:
        """The `sampling`, if every case has a noisy label and some were checked."""
        sampling = self.sampling
        return sampling if isinstance(sampling, Judged) and len(sampling.grades) else None

    @property
    def stated(self) -> Stated | None:
        """The `sampling`, if every case has a noisy label and none was checked."""
        return self.sampling if isinstance(self.sampling, Stated) else None

    @property
    def as_judged(self) -> "Counts":
        """These counts; but under `stated` accuracy, with the noisy labels taken as true."""
        if self.stated is None:
            return self
        return replace(self, sampling=self.stated.rows).with_table(self.stated.judged.table)

    @cached_property
    def for_curve(self) -> "Counts":
        """The labels that a curve of risk is fitted to: those `known`, or what a judge is worth."""
        if self.stated:
            raise Unsupported("A curve of risk needs true labels, and no case was checked.")
        if not isinstance(self.sampling, Judged):
            return self.known
        (negatives, positives), rows = self.sampling.as_labels()
        labels = replace(self.known, negatives=negatives, positives=positives, sampling=rows)
        if not self.groups:
            return labels
        groups = map(self.sampling.of_group, range(len(self.groups)))
        return replace(
            labels, by_group=np.stack([group.as_labels()[0] for group in groups], axis=1)
        )

    @property
    def plain(self) -> bool:
        """Whether the counts are of independent cases, each with its label."""
        return not (self.partial or self.stated or self.sampling.sources)

    @cached_property
    def labelled(self) -> "Counts | None":
        if self.partial is None:
            return None
        bare = replace(self, sampling=self.partial.rows, finest=None)
        return bare.with_table(self.partial.labelled)

    @property
    def unlabelled(self) -> Array | None:
        return self.sampling.unlabelled

    @property
    def known(self) -> "Counts":
        """The cases whose classes are known: as a rule, all of them."""
        return self.labelled or self

    @property
    def observed(self) -> Array:
        """The negatives and the positives without any design weights: (2, bins)."""
        return self.sampling.observed(self)

    @property
    def seen(self) -> tuple[float, float]:
        """The `observed` numbers of positives and of negatives."""
        negatives, positives = self.observed
        return float(positives.sum()), float(negatives.sum())

    @cached_property
    def effective(self) -> "Counts":
        """The same rates, in as many independent cases as would pin them down as well."""
        if self.plain:
            return self
        negatives, positives = self.sampling.effective(self)
        return replace(self.known, positives=positives, negatives=negatives)

    @property
    def in_cases(self) -> "Counts":
        """Like `effective`, but a case counts in full even if it has no label."""
        if self.partial is None:
            return self.effective
        if not self.sampling.sources:
            return self
        return self.with_table(self.table / self.sampling.effects[:, None, None])

    @cached_property
    def unseen(self) -> Unseen:
        return self.sampling.unseen(self)

    @property
    def thinly_sampled(self) -> Array:
        """For the negatives and the positives, whether one unseen case could outweigh several."""
        sizes = np.array([self.effective.n_negatives, self.effective.n_positives])
        heaviest = self.unseen.at_ends.max(axis=1)
        return np.asarray(heaviest > np.maximum(_SEVERAL, sizes * _HEAVY_SHARE))

    @property
    def options(self) -> tuple[str, ...]:
        """The options that these counts came with, as `check_combination` names them."""
        given = {
            "amount": self.amounts is not None,
            "groups" if self.groups else "a test set without groups": True,
            "rows that count in part": not self.whole and self.design is None,
            "unlabelled": self.unlabelled is not None,
            "time": bool(self.follow_up),
            NOISY_LABELS: self.judged is not None,
            STATED_ACCURACY: self.stated is not None,
        }
        return (*(name for name, is_given in given.items() if is_given), *self.sampling.sources)

    @property
    def coarse(self) -> bool:
        """Whether most cases are in large bins that no threshold can split."""
        cases = self.observed.sum(axis=0)
        large = cases >= max(cases.sum() / _LARGE_BIN_DIVISOR, _LARGE_BIN_CASES)
        indivisible = self.fixed | (self.lowest == self.highest)
        return bool(cases @ (large & indivisible) > cases.sum() / 2)

    @property
    def whole(self) -> bool:
        """False if rows count in part, as one does that the estimator holds out repeatedly."""
        table = self.known.table
        return bool((table == np.rint(table)).all())

    def sampled_as(self, sampling: Sampling) -> "Counts":
        """The same labels under another sampling, with any cases that it shares out."""
        counts = replace(self, sampling=sampling)
        shares_out = counts.partial or counts.stated
        return counts.with_table(shares_out.completed) if shares_out else counts

    def of_group(self, index: int) -> "Counts":
        """One group's cases, which may lack a class, in the bins of them all."""
        negatives, positives = self.by_group[:, index]
        empty = negatives + positives == 0
        group = replace(
            self,
            positives=positives,
            negatives=negatives,
            lowest=np.where(empty, np.nan, self.lowest),
            highest=np.where(empty, np.nan, self.highest),
            amounts=None if self.group_amounts is None else self.group_amounts[:, index],
            follow_up=self.follow_up[index + 1 : index + 2],
            finest=self.finest and self.finest.of_group(index),
            groups=(),
            by_group=np.zeros((2, 0, 0)),
            group_amounts=None,
            by_amount=None,
            cells=None,
            findings=(),
            omitted=0,
        )
        return group.sampled_as(self.sampling.of_group(index))

    def split_at(self, position: int) -> "Counts | None":
        """The cases in two bins, on either side of one threshold, if the sampling allows that.

        Their scores are forgotten.
        """
        sides = np.eye(2)[(np.arange(len(self.positives)) >= position).astype(int)]
        sampling = self.sampling.merged(sides)
        if sampling is None:
            return None
        amounts = None if self.amounts is None else self.amounts @ sides
        positives, negatives = self.positives @ sides, self.negatives @ sides
        unknown = np.zeros(2)
        return Counts(
            positives, negatives, unknown[1:], unknown, unknown, amounts=amounts, sampling=sampling
        )

    def require_both_classes(self) -> None:
        """A batch may have one class or one group; the total that is fitted must have more."""
        if self.groups:
            group_names(list(self.groups))
        for name, total in zip(("positive", "negative"), self.seen, strict=True):
            if total == 0 and self.stated is None:
                raise InputError(
                    f"the test set ({spelled('y_true')}) must hold both classes; got no {name} "
                    f"cases among {sum(self.seen):,g}"
                )

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        check_combination("adding counts", *self.options, *other.options)
        both = replace(added(self.known, other.known), sampling=INDEPENDENT, finest=None)
        pools = [
            in_groups(both.groups, batch, batch.unlabelled)
            for batch in (self, other)
            if batch.unlabelled is not None
        ]
        if not pools:
            return both
        return both.sampled_as(
            PartlyLabelled(labelled=both.table, unlabelled=np.sum(pools, axis=0))
        )

    def __radd__(self, other: int) -> "Counts":
        # The built-in sum starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        labelled = self.as_judged.known
        rest = ", by noisy labels," if self.stated else ""
        if self.unlabelled is not None:
            rest = f", with {self.unlabelled.sum():,.10g} unlabelled,"
        return (
            f"<Counts: {labelled.n_positives:,.10g} positives and {labelled.n_negatives:,.10g} "
            f"negatives{rest} in {len(self.positives):,} bins>"
        )


def tabulate(
    cases: Cases,
    cuts: Array | None = None,
    splits: Sequence[float] = (),
    *,
    pool: Cases | None = None,
    losses: Losses | None = None,
    paired: bool = False,
) -> Counts:
    """Count checked rows between `cuts`; or else on a grid in which no bin holds one of `splits`.

    `pool` has further cases with no label, and `losses` says which of the `cases` were censored.
    Rows that are `paired` with another score's get a design, by which the two share their weights.
    """
    batch = cuts is not None
    if pool is not None and len(pool.score):
        _check_may_have_pool(cases)
        if cases.noisy is None:  # or else the two come from one table
            check_counted_once(cases, pool)
    else:
        pool = None

    def count(edges: Array | None) -> Counts:
        if pool is None:
            return Counts(**labelled_fields(cases, edges, splits, batch, paired, losses))
        return Counts(**partly_labelled_fields(cases, pool, edges, splits, batch))

    counts = count(cuts)
    if counts.fixed and counts.unranked_pairs:
        return replace(counts, finest=replace(count(None), cells=None))
    return counts


def _check_may_have_pool(cases: Cases) -> None:
    options = ["unlabelled", *sources_of(cases)]
    if cases.amount is not None:
        options.append("amount")
    if cases.noisy is not None:
        options.append(NOISY_LABELS)
    check_combination(*options)


def count_paired(rivals: Sequence[Cases], splits: Sequence[Sequence[float]]) -> list[Counts]:
    """Several scores of the same rows."""
    pairs = zip(rivals, splits, strict=True)
    counts = [tabulate(cases, splits=edges, paired=True) for cases, edges in pairs]
    # The prior on prevalence must weigh the same for every score, or its draws would differ.
    shared = np.mean([rival.sampling.effects for rival in counts], axis=0)
    return [
        rival.sampled_as(replace(rival.design, effects=shared)) for rival in counts if rival.design
    ]
