"""The models by name, and the steps that every fit takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesroc.data.counts import Counts
from bayesroc.data.earlier import on_shared_bins, without_shared_bins
from bayesroc.errors import InputError, Unsupported
from bayesroc.findings import Finding
from bayesroc.models.adapted import Adapted
from bayesroc.models.anchor import anchor_findings, check_is_anchored, with_anchor_as_cut
from bayesroc.models.auto import Auto, model_for
from bayesroc.models.base import Fit, OwnDraws
from bayesroc.models.beta_binomial import BetaBinomial
from bayesroc.models.conflict import conflict_findings
from bayesroc.models.curves import DrawCache
from bayesroc.models.hierarchical.fit import Hierarchical
from bayesroc.models.judge import judge_findings
from bayesroc.models.members import OneClass, with_members
from bayesroc.models.partial import check_strata, reconciled, stretch_findings
from bayesroc.models.prevalence import with_prevalence
from bayesroc.models.risk_curve import RiskCurveFit
from bayesroc.models.settings import Settings
from bayesroc.models.smooth.corrected import Corrected
from bayesroc.models.smooth.fit import Smooth
from bayesroc.models.smooth.pooling import PooledGroup
from bayesroc.options import check_combination
from bayesroc.priors import Prior
from bayesroc.spelling import spelled

FITS: dict[str, type[Fit]] = {
    kind.name: kind
    for kind in (
        Auto,
        BetaBinomial,
        Smooth,
        Hierarchical,
        OwnDraws,
        OneClass,
        PooledGroup,
        Adapted,
        Corrected,
    )
}
_GIB = 2**30
MAX_DRAW_BYTES = 2 * _GIB
_KEPT_FOR_GROUPS = 2**26  # bytes of their draws; any more are made again when they are read
_BYTES_PER_VALUE = 16  # a TPR and an FPR
_BYTES_PER_PYMC_VALUE = 64  # the trace, the predictions and the likelihood are held too
_BYTES_PER_AMOUNT = 8
_OTHER_COLUMNS = 3  # what a draw holds besides its thresholds' rates
_IMPUTATION_COPIES = 4  # of the draws, as working space for unlabelled cases
_AUC_ROUNDING = 1e-9  # so that an AUC of one half is not taken for less


def check_inputs(counts: Counts, settings: Settings, *further: str) -> None:
    counts.require_both_classes()
    check_combination(*counts.options, *settings.options, *further)
    study = settings.prior.earlier
    if study is not None and study.had_outside_prevalence and settings.prevalence is None:
        raise InputError(
            f"{spelled('prevalence')} must be given, as it was for the earlier study, whose share "
            "of positives would otherwise pass for the population's"
        )


def fit_model(counts: Counts, settings: Settings) -> Fit:
    """Fit checked settings. Findings are recorded, not raised."""
    check_is_anchored(counts, settings.prior)
    return fit_as_saved(counts, settings)


def fit_as_saved(counts: Counts, settings: Settings) -> Fit:
    """Like `fit_model`, but with any prior that an earlier release took."""
    counts = _in_fitted_bins(counts, settings)
    settings = replace(settings, model=model_for(counts, settings))
    _check_fittable(counts, settings)
    return _fit_as_named(counts, settings)


def _in_fitted_bins(counts: Counts, settings: Settings) -> Counts:
    if settings.prior.earlier is not None:
        check_inputs(counts, settings)  # first, since only plain counts can be binned again
    return with_anchor_as_cut(on_shared_bins(counts, settings.prior), settings.prior)


def _check_fittable(counts: Counts, settings: Settings) -> None:
    check_inputs(counts, settings)
    check_memory([counts], settings)
    check_strata(counts)


def _fit_as_named(counts: Counts, settings: Settings) -> Fit:
    rng = np.random.default_rng(settings.seed)
    counts, contradictions = reconciled(counts, settings.prevalence)
    fit = with_members(FITS[settings.model].sample(counts, settings, rng), rng)
    bytes_per_member = _BYTES_PER_VALUE * fit.size * len(counts.thresholds)
    cache = DrawCache(max(_KEPT_FOR_GROUPS // bytes_per_member, 1))

    def share_cache(member: Fit) -> Fit:
        return replace(member, curves=replace(member.curves, cache=cache))

    members = {name: member.changed(share_cache) for name, member in fit.members.items()}
    on_cases = (
        *counts.findings,
        *contradictions,
        *data_findings(counts),
        *stretch_findings(counts),
        *judge_findings(counts),
        *anchor_findings(fit.scale, settings.prior),
        *conflict_findings(counts, settings),
    )
    fit = replace(fit, members=members, findings=(*on_cases, *fit.findings))
    return fit if settings.prevalence is None else with_prevalence(fit, settings.prevalence, rng)


def refit(fit: Fit, **changes: Any) -> Fit:
    """The same counts under other settings; the fit itself if they are the ones that it has.

    It takes the fastest sampler and the same seed, so that draws differ no more than they must.
    Settings that do not suit the counts are `Unsupported`.
    """
    if not changes:
        return fit
    counts, settings = fit.inputs()
    wanted = replace(settings, **changes)
    if wanted == settings:
        return fit
    wanted = replace(wanted, sampler=None)
    # Whether a curve chooses was settled by the first prior, so only another model asks again.
    # A group's curve rests on the other groups too, so it stays.
    keeps_curve = wanted.model == settings.model and fit.chooser.borrows_labels
    if keeps_curve:
        wanted = replace(
            wanted, model=BetaBinomial.name, draws=settings.draws, chains=settings.chains
        )
    if settings.prior.earlier is not None:
        counts = without_shared_bins(counts)
    try:
        if wanted.prior != settings.prior:
            check_is_anchored(counts, wanted.prior)
        if keeps_curve and wanted.prior.knows_scores:
            check_combination("groups", *wanted.options)
        counts = _in_fitted_bins(counts, wanted)
        if not keeps_curve and wanted.model != settings.model:
            wanted = replace(wanted, model=model_for(counts, wanted))
        _check_fittable(counts, wanted)
    except InputError as refusal:
        raise Unsupported(str(refusal)) from None
    refitted = _fit_as_named(counts, wanted)
    return Auto.joined(refitted, fit.chooser) if keeps_curve else refitted


def with_risk_curve(fit: Fit) -> Fit:
    """One whose draws give a risk at each score. A step curve's is 0 or 1 at each case."""
    if isinstance(fit.chooser, RiskCurveFit | OwnDraws) and not fit.new_group:
        return fit.chooser
    counts, settings = fit.inputs()
    # The groups are not needed, and take most of the time.
    prior = settings.prior if fit.prior_knows_scores else Prior()
    settings = replace(settings, model=Smooth.name, prior=prior, sampler=None)
    rng = np.random.default_rng(settings.seed)
    smooth = Smooth.sample(counts, settings, rng)
    if counts.groups and counts.partial is not None:
        smooth = with_members(smooth, rng)
    if settings.prevalence is None:
        return smooth
    return with_prevalence(smooth, settings.prevalence, rng)


def check_memory(counts: Sequence[Counts], settings: Settings) -> None:
    thresholds = 0
    for sample in counts:
        thresholds += (len(sample.thresholds) + _OTHER_COLUMNS) * (1 + len(sample.groups))
    first = counts[0]
    if first.partial or first.stated:
        thresholds += _IMPUTATION_COPIES * len(first.thresholds)
    per_value = _BYTES_PER_PYMC_VALUE if settings.sampler and not first.groups else _BYTES_PER_VALUE
    if first.amounts is not None:
        per_value += _BYTES_PER_AMOUNT
    per_draw, per_chain = FITS[settings.model].working_bytes
    needed = settings.chains * (per_chain + settings.draws * (per_draw + per_value * thresholds))
    if needed > MAX_DRAW_BYTES:
        limit = MAX_DRAW_BYTES // _GIB
        raise InputError(
            f"draws x chains x thresholds must fit the memory limit of {limit} GiB; "
            f"got {settings.draws:,} x {settings.chains:,} x {thresholds:,}, which needs "
            f"{needed / _GIB:,.1f} GiB. Ask for fewer draws or thresholds"
        )


def data_findings(counts: Counts, ranking: bool = True) -> Iterator[Finding]:
    """`ranking` says that the labels are enough to judge the score's direction by."""
    if counts.omitted:
        yield Finding("rows-omitted", n_rows=counts.omitted)
    auc = (counts.finest or counts).empirical_auc() if ranking else None
    if auc is not None and auc < 0.5 - _AUC_ROUNDING:
        yield Finding("reversed-score", auc=auc, higher_is_positive=counts.higher_is_positive)
    if len(counts.cuts) and not counts.scale.candidate[1:-1].any():
        yield Finding("thresholds-beyond-scores")
