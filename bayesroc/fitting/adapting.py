"""Following a fit into a new period or site."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayesroc._types import Seed
from bayesroc.data.cases import Cases, read_cases
from bayesroc.data.columns import as_column, level_positions, list_values
from bayesroc.data.counts import tabulate
from bayesroc.data.labels import class_key, unknown_classes
from bayesroc.data.overlap import check_rows_differ
from bayesroc.data.pool import read_pool
from bayesroc.errors import InputError
from bayesroc.fitting.binary import as_settings
from bayesroc.models.adapted import adapted
from bayesroc.models.base import Fit
from bayesroc.models.partial import stretch_findings
from bayesroc.models.registry import check_memory, data_findings, with_risk_curve
from bayesroc.options import STATED_ACCURACY, check_combination
from bayesroc.posterior import Posterior, fit_of
from bayesroc.posterior.shift import Shift
from bayesroc.spelling import spelled
from bayesroc.text.findings import warn


def adapt(
    posterior: Posterior,
    unlabelled: Any,
    y_true: Any = None,
    y_score: Any = None,
    *,
    pos_label: Any = None,
    nan_policy: str = "raise",
    rng: Seed = None,
) -> Posterior:
    """Carry a fit over to a new period or site, from its scores and any new labels.

    The classes may have moved, or the scores, or both, or the risk at each score. The new scores
    and labels weigh these readings, and the draws keep whatever doubt is left.

    Parameters
    ----------
    posterior : Posterior
        From the old cases. If it has no curve of risk, one is fitted.
    unlabelled : array-like of shape (m,)
        The scores of the new cases that have no label.
    y_true, y_score : array-like of shape (n,), optional
        The other new cases. Which ones got labels may depend on their scores.
    pos_label : optional
        By default, the positive class of `posterior`.
    nan_policy, rng
        As for `fit`.

    Returns
    -------
    Posterior
        For the new cases, to `audit` or `decide` on. Its ``shift`` says what moved, and how much
        rests on assumption. Limits are tested on the new cases alone.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> old, new = bank[:1000], bank[1000:]
    >>> posterior = br.fit(old["label"], old["score"], rng=0)
    >>> now = br.adapt(posterior, new["score"][50:], new["label"][:50], new["score"][:50])
    >>> now.shift.scores_shifted
    False
    """
    given_fit = fit_of(posterior)
    if given_fit.prior_knows_scores:
        check_combination("adapt", *given_fit.inputs()[1].options)
    if given_fit.evidence and given_fit.evidence.stated:
        check_combination("adapt", STATED_ACCURACY)
    check_rows_differ(y_score, unlabelled)
    pool = read_pool("unlabelled", unlabelled, given_fit.scale, nan_policy=nan_policy)
    cases = _labelled(given_fit, pool, y_true, y_score, pos_label, nan_policy)
    if not len(pool.score) + len(cases.score):
        raise InputError("unlabelled must hold the new cases' scores; got none")
    old = with_risk_curve(given_fit)
    settings = as_settings("smooth", "laplace", None, None, old.size // old.chains, old.chains, rng)
    # The old thresholds stay, to be audited. Inside bins of the user's own, nothing more is known.
    splits = old.scale.cuts[1:-1]
    cuts = splits if old.scale.fixed else None
    counts = tabulate(cases, cuts, splits.tolist(), pool=pool)
    check_memory([counts], settings)
    fit = adapted(old, counts, settings, np.random.default_rng(settings.seed))
    findings = [*data_findings(counts, ranking=False), *Shift.of(fit).findings(), *fit.findings]
    if len(cases.score):
        findings += stretch_findings(counts, has_old_fit=True)
    warn(findings)
    return Posterior(replace(fit, findings=tuple(findings)))


def _labelled(
    fit: Fit, pool: Cases, y_true: Any, y_score: Any, pos_label: Any, nan_policy: str
) -> Cases:
    if (y_true is None) != (y_score is None):
        raise InputError(
            f"{spelled('y_true')} and {spelled('y_score')} must come together; got only one"
        )
    counts, levels = fit.evidence or fit.counts, fit.scale.levels
    names: dict[str, Any] = {
        key: getattr(counts, key, "") for key in ("positive_class", "score_name")
    }
    old_negatives = names["negative_classes"] = counts.negative_classes if counts else ()
    labels = None if y_true is None else as_column("y_true", y_true)
    if labels is None or len(labels) + len(y_score) == 0:
        return replace(pool, positive=pool.positive[:0], score=pool.score[:0], omitted=0, **names)
    timed = counts is not None and counts.follow_up  # its class has a description, not a label
    if pos_label is None and not timed and names["positive_class"] not in ("", "1", "True"):
        pos_label = names["positive_class"]
        if pos_label == "False":
            pos_label = 0.0
        if labels.dtype.kind in "biuf":
            with suppress(ValueError):  # the labels' own check then names the mismatch
                pos_label = float(pos_label)
    scores = level_positions("y_score", y_score, levels) if levels else y_score
    given = {"y_score": (scores, pool.higher_is_positive)}
    (cases,) = read_cases(
        y_true,
        given,
        pos_label=pos_label,
        nan_policy=nan_policy,
        batch=True,
        detection_limit=pool.detection_limit,
    )
    if labels.dtype != bool and class_key(cases.positive_class) in map(class_key, old_negatives):
        raise InputError(
            f"{spelled('pos_label')} must be the old fit's positive class, "
            f"{names['positive_class']!r}; got {cases.positive_class!r}, which was a negative"
        )
    # With a pos_label of their own, the new labels may be coded afresh.
    has_new_name = class_key(names["positive_class"]) != class_key(cases.positive_class)
    is_recoded = has_new_name and (bool(cases.positive.any()) or labels.dtype == bool)
    if not is_recoded and (unknown := unknown_classes(cases.negative_classes, old_negatives)):
        old_labels = list_values([names["positive_class"], *old_negatives])
        raise InputError(
            f"{spelled('y_true')} must have the old fit's labels, {old_labels}; "
            f"got {list_values(unknown)}. Mend that, or give the labels as True and False with "
            f"{spelled('pos_label')}=True"
        )
    return replace(cases, levels=levels, negative_classes=cases.negative_classes or old_negatives)
