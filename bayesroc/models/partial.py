"""Cases of which only some have labels: warnings, and what an outside prevalence means for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr

from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.binning import even_runs
from bayesroc.data.counts import Counts, tail_sums
from bayesroc.data.imputation import Imputation
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.models.base import Fit
from bayesroc.models.outcomes import Outcomes
from bayesroc.models.weights import draw_weights
from bayesroc.priors import Beta, Prior

_LEVEL = 0.005
_MOST_NAMED, _MANY_GROUPS = 3, 4
_ALLOWANCE = (
    "Intervals allow any risk there between those on either side, and guarantees any risk at all. "
    "Estimates that depend on it are guesses"
)


def stretch_warnings(counts: Counts, meaning: str = _ALLOWANCE) -> Iterator[ReliabilityWarning]:
    if counts.labelled is None:
        return
    named = dict(zip(counts.groups, counts.group_imputations, strict=False))
    found = []
    for name, own in (named or {"": counts.imputation}).items():
        for stretch in own.stretches:
            filled = stretch.bins.start + np.flatnonzero(own.unlabelled[stretch.bins])
            ends = counts.lowest[filled[0]], counts.highest[filled[-1]]
            low, high = sorted(counts.scale.sign * end + 0.0 for end in ends)
            if counts.levels:
                where = f"from {counts.levels[int(low)]!r} to {counts.levels[int(high)]!r}"
            else:
                where = f"from {low:.4g} to {high:.4g}"
            cases = own.unlabelled[stretch.bins].sum()
            share = cases / (own.unlabelled.sum() + own.labels.sum())
            found.append(f"{where}{f' in {name!r}' * bool(name)} ({cases:,.0f} cases, {share:.0%})")
    if found:
        more = f", and {len(found) - _MOST_NAMED} more stretches" * (len(found) > _MOST_NAMED)
        yield ReliabilityWarning(
            f"No case has a label among the scores {'; '.join(found[:_MOST_NAMED])}{more}. "
            f"{meaning}: label some cases there.",
            "unlabelled-stretch",
        )


def too_thin_to_sum(parts: Sequence[Imputation]) -> bool:
    """Lending a label to far neighbours biases each part alike, while their errors cancel."""
    if len(parts) < _MANY_GROUPS:
        return False
    sizes = [part.unlabelled.sum() + 1e-9 for part in parts]
    return bool(np.average([part.worth for part in parts], weights=sizes) < 2 * len(parts))


def check_strata(counts: Counts) -> None:
    if too_thin_to_sum(counts.imputations):
        raise InputError(
            "with unlabelled, groups must have had like chances of a label, or have enough labels "
            f"each; got {len(counts.strata)} sets of groups with chances of their own, and too few "
            "labels for figures over them all. Join some groups, or label more"
        )


def reconciled(counts: Counts, prevalence: float | Beta | None) -> Counts:
    """Check an outside prevalence against the unlabelled scores.

    Labels that were sampled by class can't be lent to their neighbours. If that alone explains
    the prevalence, the rates rest on the labelled cases.
    """
    if prevalence is None or counts.labelled is None:
        return counts
    if isinstance(prevalence, Beta):
        mean = prevalence.a / (total := prevalence.a + prevalence.b)
        variance = mean * (1 - mean) / (total + 1)
    else:
        mean, variance = prevalence, 0.0
    rng = fixed_rng("prevalence check")
    draws = draw_weights(counts, Prior(), 1000, rng).prevalence
    beyond = np.mean(draws + np.sqrt(variance) * rng.standard_normal(len(draws)) < mean)
    if min(beyond, 1 - beyond) > _LEVEL / 2:
        return counts
    assert counts.unlabelled is not None
    share, error, fits = mixing_share(counts.labelled, counts.unlabelled.sum(axis=0))
    if fits and ndtr(-abs(share - mean) / np.sqrt(error**2 + variance)) > _LEVEL / 2:
        return replace(counts.labelled, unlabelled=counts.unlabelled)
    low, high = np.quantile(draws, [0.025, 0.975])
    by_class = f"about {np.clip(share, 0, 1):.2g}" if fits else "no prevalence at all"
    warning = ReliabilityWarning(
        f"The unlabelled scores contradict a prevalence of {mean:.3g}. If labelled cases were "
        f"picked by score, they imply {low:.2g} to {high:.2g}; if by class, {by_class}. The given "
        "one is used. If the scores are from another period or site, use adapt.",
        "prevalence-contradicted",
    )
    others = (own for own in counts.warnings if own.code != warning.code)  # after a refit
    return replace(counts, warnings=(*others, warning))


def mixing_share(labelled: Counts, unlabelled: Array) -> tuple[float, float, bool]:
    """The mix of the two classes nearest to these scores, its error, and whether it is near."""
    runs = int(np.clip(min(*labelled.seen, unlabelled.sum()) / 8, 2, 10))
    starts = even_runs(labelled.positives, labelled.negatives, runs)
    cases = np.add.reduceat([labelled.negatives, labelled.positives, unlabelled], starts, axis=1)
    sizes = cases.sum(axis=1)
    (negative, positive, seen), share = cases / sizes[:, None], 0.5
    for _ in range(5):
        variance = np.array([(1 - share) ** 2, share**2, 1]) / sizes**2 @ (cases + 0.5)
        information = max(((positive - negative) ** 2 / variance).sum(), 1e-9)
        share = float(((positive - negative) * (seen - negative) / variance).sum() / information)
    misfit = ((seen - negative - share * (positive - negative)) ** 2 / variance).sum()
    return share, information**-0.5, len(starts) < 3 or chdtrc(len(starts) - 2, misfit) > _LEVEL


def worst_outcomes(fit: Fit, counts: Counts, flagged: list[bool], beyond: bool) -> Outcomes:
    """Draws by threshold in which whatever the labels can't show goes one way.

    `flagged` says, for positives and for negatives, on which side of the threshold that is. Each
    class gets one more case there, as heavy as any label on that side, and all blind stretches.
    """
    own, parts = fit.known_curves, counts.imputations
    hidden = np.sum([part.unlabelled * part.blind for part in parts], axis=0)
    heaviest = np.max([part.stands_for for part in parts], axis=0).clip(1)
    total = counts.table.sum() - hidden.sum()
    unseen, rates, sizes = fixed_rng("unseen label").standard_exponential((2, own.size, 1)), [], []
    classes = (own.tpr, own.prevalence), (own.fpr, 1 - own.prevalence)
    for (sums, share), over, extra in zip(classes, flagged, unseen, strict=True):
        masses = tail_sums(-np.diff(sums.flagged)) * (total * share[:, None])
        side = slice(None, None, -1 if over else 1)
        added = extra * np.r_[beyond, np.maximum.accumulate(heaviest[side])][side]
        added += np.r_[0, hidden[side].cumsum()][side]
        sizes.append(masses[:, :1] + added + 1e-300)
        rates.append((masses + over * added) / sizes[-1])
    prevalence = sizes[0] / np.add(*sizes)
    if fit.curves.outside_prevalence is not None:
        prevalence = np.resize(fit.curves.prevalence, (own.size, 1))
    return Outcomes(rates[0], rates[1], prevalence)
