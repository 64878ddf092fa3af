"""Fitting labels that are sometimes wrong."""

from typing import Any

from bayesroc._types import Seed
from bayesroc.data.binning import as_cuts
from bayesroc.data.noisy import as_accuracy, count_noisy, read_judged
from bayesroc.fitting.binary import as_settings, fit_and_warn
from bayesroc.posterior import Posterior
from bayesroc.priors import Beta, Prior, edges_of


def fit_noisy(
    y_noisy: Any,
    y_score: Any,
    y_true: Any = None,
    sensitivity: float | Beta | None = None,
    specificity: float | Beta | None = None,
    *,
    model: str = "auto",
    prior: str | Beta | Prior = "laplace",
    prevalence: float | Beta | None = None,
    pos_label: Any = None,
    higher_is_positive: bool = True,
    nan_policy: str = "raise",
    sample_weight: Any = None,
    design_weight: Any = None,
    thresholds: Any = None,
    detection_limit: float | None = None,
    groups: Any = None,
    clusters: Any = None,
    amount: Any = None,
    sampler: str | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> Posterior:
    """Draw the true rates, from labels by an LLM judge or an imperfect reference standard.

    Give the truth for the cases that were checked; or else, if none was, how accurate the noisy
    label is. Its errors may depend on the score. With every case checked, this is `fit`.

    Parameters
    ----------
    y_noisy : array-like of shape (n,)
        A class for every case, spelled as in `y_true`; or a grade, as numbers or ordered
        categories. More than 48 distinct grades are merged into at most that many.
    y_score : array-like of shape (n,)
        As for `fit`.
    y_true : array-like of shape (n,), optional
        The true classes, with NaN or None where a case was not checked. Which were checked may
        depend on their scores, noisy labels and groups, but on nothing else.
    sensitivity, specificity : float or Beta, optional
        With no checked case: the shares of these positives, and of these negatives, that the noisy
        label gets right. Every result then rests on them.
    model, prior, prevalence, pos_label, higher_is_positive, nan_policy, sample_weight
        As for `fit`. The prior must be one of the names.
    thresholds, detection_limit, groups, clusters, draws, chains, rng
        As for `fit`.
    design_weight, amount, sampler
        As for `fit`, but refused unless every case was checked.

    Returns
    -------
    Posterior
        All of its rates refer to the truth. Its ``judge`` describes the noisy label.

    Raises
    ------
    InputError
        If the two kinds of label don't match, if no checked case has one of the classes or one of
        the noisy labels, or if the noisy labels contradict the stated figures.

    Examples
    --------
    A simulated judge is wrong about one case in ten, and one case in ten is checked.

    >>> import numpy as np
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> judge = bank["label"] ^ (np.random.default_rng(0).random(len(bank)) < 0.1)
    >>> checked = bank["label"].where(np.arange(len(bank)) % 10 == 0)
    >>> br.fit_noisy(judge, bank["score"], checked, rng=0)
    <Posterior: auto model, 4,000 draws at ... thresholds, ... with only a noisy label>
    """
    settings = as_settings(model, prior, prevalence, sampler, draws, chains, rng)
    accuracy = as_accuracy(sensitivity, specificity)
    cases, is_checked = read_judged(
        y_noisy,
        y_score,
        y_true,
        pos_label=pos_label,
        higher_is_positive=higher_is_positive,
        nan_policy=nan_policy,
        detection_limit=detection_limit,
        sample_weight=sample_weight,
        design_weight=design_weight,
        groups=groups,
        clusters=clusters,
        amount=amount,
    )
    cuts = as_cuts(thresholds, cases.higher_is_positive, cases.levels, cases.detection_limit)
    sign = 1 if cases.higher_is_positive else -1
    splits = [sign * edge for edge in edges_of(settings.prior)]
    return fit_and_warn(count_noisy(cases, is_checked, accuracy, cuts, splits), settings)
