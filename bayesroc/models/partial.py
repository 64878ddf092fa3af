"""Cases of which only some have labels: findings, and what an outside prevalence means for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr

from bayesroc._floats import TINY_COUNT
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.binning import even_runs
from bayesroc.data.counts import Counts
from bayesroc.data.sampling.imputation import Imputation
from bayesroc.data.sampling.independent import Independent
from bayesroc.data.sampling.judged import Judged
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.models.weights import draw_weights
from bayesroc.priors import Beta, Prior

_LEVEL = 0.005  # of the tests of an outside prevalence
_UNSEEN_LABELS = 1.5  # the mean move in `spread_by_a_check`, as for the Beta-binomial's unseen case
_MANY_GROUPS = 4  # with fewer, their biases are not checked
_LABELS_PER_PART = 2  # the effective labels that a typical part needs, for each part in the sum
_CHECK_DRAWS = 1000  # of prevalence, in its test
_QUOTED_QUANTILES = (0.025, 0.975)  # a 95% interval
_CASES_PER_RUN, _MIN_RUNS, _MAX_RUNS = 8, 2, 10  # runs of scores on which a mixture is fitted
_REWEIGHTINGS = 5  # the least-squares weights depend on the share that they estimate
_LEAST_INFORMATION = 1e-9  # keeps the share finite if the classes have the same scores


def stretch_findings(counts: Counts, has_old_fit: bool = False) -> Iterator[Finding]:
    if counts.partial is None:
        return
    if isinstance(counts.sampling, Judged):
        if n_cases := float(counts.sampling.blind.sum()):
            share = n_cases / float(counts.table.sum())
            yield Finding("unlabelled-stretch", "unchecked", n_cases=n_cases, share=share)
        return
    stretches = []
    for index, name in enumerate(counts.groups or [""]):
        sampling = counts.partial.of_group(index) if counts.groups else counts.partial
        imputation = sampling.imputation
        for stretch in imputation.stretches:
            filled = stretch.bins.start + np.flatnonzero(imputation.unlabelled[stretch.bins])
            oriented = counts.lowest[filled[0]], counts.highest[filled[-1]]
            scores = sorted(float(counts.scale.sign * end) + 0.0 for end in oriented)  # not -0
            ends = [counts.levels[int(score)] for score in scores] if counts.levels else scores
            n_cases = float(imputation.unlabelled[stretch.bins].sum())
            share = n_cases / float(imputation.unlabelled.sum() + imputation.labels.sum())
            stretches.append((*ends, name, n_cases, share))
    if stretches:
        yield Finding("unlabelled-stretch", stretches=tuple(stretches), has_old_fit=has_old_fit)


def spread_by_a_check(counts: Counts | None, positions: Array) -> Array:
    """Move each draw's optimum, up or down, past about the cases that one true label is worth.

    Thresholds run between all the cases, far more finely than the checks can tell them apart.
    """
    if counts is None or not isinstance(counts.sampling, Judged):
        return positions
    labels_under = np.r_[0, (counts.totals.sum(axis=0) * counts.sampling.worth.per_case).cumsum()]
    steps = fixed_rng("unseen check").laplace(0, _UNSEEN_LABELS, len(positions))
    targets = labels_under[positions] + steps
    last = len(labels_under) - 1
    moved = np.searchsorted((labels_under[1:] + labels_under[:-1]) / 2, targets)
    # An infinity already stands for everything beyond the scores; moving it would only narrow.
    return np.where((positions <= 0) | (positions == last), positions, moved)


def too_thin_to_sum(parts: Sequence[Imputation]) -> bool:
    """Lending a label to far neighbours biases each part alike, while their errors cancel."""
    if len(parts) < _MANY_GROUPS:
        return False
    sizes = [part.unlabelled.sum() + TINY_COUNT for part in parts]
    effective_labels = np.average([part.worth for part in parts], weights=sizes)
    return bool(effective_labels < _LABELS_PER_PART * len(parts))


def check_strata(counts: Counts) -> None:
    if counts.partial and too_thin_to_sum(counts.partial.imputations):
        raise InputError(
            "with unlabelled, groups must have had like chances of a label, or have enough labels "
            f"each; got {len(counts.partial.strata)} sets of groups with chances of their own, and "
            "too few labels for figures over them all. Join some groups, or label more"
        )


def reconciled(counts: Counts, prevalence: float | Beta | None) -> tuple[Counts, list[Finding]]:
    """Check an outside prevalence against the unlabelled scores.

    Labels that were sampled by class can't be lent to their neighbours. If that alone explains
    the prevalence, the rates rest on the labelled cases.
    """
    if prevalence is None or (counts.labelled is None and counts.stated is None):
        return counts, []
    if isinstance(prevalence, Beta):
        total = prevalence.a + prevalence.b
        mean = prevalence.a / total
        variance = mean * (1 - mean) / (total + 1)
    else:
        mean, variance = prevalence, 0.0
    rng = fixed_rng("prevalence check")
    draws = draw_weights(counts, Prior(), _CHECK_DRAWS, rng).prevalence
    share_below = np.mean(draws + np.sqrt(variance) * rng.standard_normal(len(draws)) < mean)
    if min(share_below, 1 - share_below) > _LEVEL / 2:
        return counts, []
    by_score = tuple(np.quantile(draws, _QUOTED_QUANTILES).tolist())
    if counts.stated or isinstance(counts.sampling, Judged):
        return counts, [Finding("prevalence-contradicted", "cases", given=mean, implied=by_score)]
    assert counts.labelled is not None
    assert counts.unlabelled is not None
    share, error, fits = mixing_share(counts.labelled, counts.unlabelled.sum(axis=0))
    if fits and ndtr(-abs(share - mean) / np.sqrt(error**2 + variance)) > _LEVEL / 2:
        return replace(counts.labelled, sampling=Independent(counts.unlabelled)), []
    finding = Finding(
        "prevalence-contradicted",
        given=mean,
        by_score=by_score,
        by_class=float(np.clip(share, 0, 1)) if fits else None,
    )
    return counts, [finding]


def mixing_share(labelled: Counts, unlabelled: Array) -> tuple[float, float, bool]:
    """The mix of the two classes nearest to these scores, its error, and whether it is near."""
    fewest_cases = min(*labelled.seen, unlabelled.sum())
    n_runs = int(np.clip(fewest_cases / _CASES_PER_RUN, _MIN_RUNS, _MAX_RUNS))
    starts = even_runs(labelled.positives, labelled.negatives, n_runs)
    cases = np.add.reduceat([labelled.negatives, labelled.positives, unlabelled], starts, axis=1)
    sizes = cases.sum(axis=1)
    negative, positive, mixture = cases / sizes[:, None]
    share = 0.5
    for _ in range(_REWEIGHTINGS):
        variance = np.array([(1 - share) ** 2, share**2, 1]) / sizes**2 @ (cases + 0.5)
        information = max(((positive - negative) ** 2 / variance).sum(), _LEAST_INFORMATION)
        share = float(((positive - negative) * (mixture - negative) / variance).sum() / information)
    misfit = ((mixture - negative - share * (positive - negative)) ** 2 / variance).sum()
    degrees = len(starts) - 2
    fits = degrees < 1 or chdtrc(degrees, misfit) > _LEVEL
    return share, information**-0.5, fits
