"""The entry points that fit a model."""

from numbers import Integral
from typing import Any

from bayesroc import _checks
from bayesroc._types import Seed
from bayesroc.data.columns import LARGEST_EXACT_INTEGER
from bayesroc.data.counts import Counts
from bayesroc.errors import Unsupported, errors_for
from bayesroc.findings import findings_about
from bayesroc.models.abilities import InPyMC
from bayesroc.models.anchor import check_is_anchored
from bayesroc.models.base import Fit
from bayesroc.models.registry import FITS, check_inputs, check_memory, fit_model
from bayesroc.models.settings import Settings
from bayesroc.options import MODELS, SAMPLERS, check_combination
from bayesroc.posterior import Posterior
from bayesroc.priors import Beta, Prior, as_prevalence, as_prior, edges_of
from bayesroc.text.findings import warn


def fit(
    y_true: Any,
    y_score: Any,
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
    unlabelled: Any = None,
    unlabelled_groups: Any = None,
    unlabelled_clusters: Any = None,
    sampler: str | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> Posterior:
    """Draw TPR, FPR and prevalence at every threshold from a labelled test set.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        The true classes.
    y_score : array-like of shape (n,)
        Numbers on any scale, or ordered categories. A case is flagged when ``score >= threshold``.
    model : {"auto", "beta-binomial", "smooth", "hierarchical"}
        With "auto", what one threshold does comes from its counts, and which threshold is best
        from a curve of risk through them. "beta-binomial" takes both from the counts, and "smooth"
        both from the curve. "hierarchical" describes a new group, from known `groups`.
    prior : {"laplace", "jeffreys", "haldane"}, Beta or Prior
        Beta(1, 1), Beta(1/2, 1/2) or Beta(0, 0) on each rate and on prevalence, or your own.
        With "haldane" or your own, "auto" is the plain Beta-binomial. For the smooth model it
        must be one of the names, and is the prior on the share flagged. The exceptions are
        ``Prior(..., at=threshold)`` and `Prior.from_study`, which inform the curve of risk too.
    prevalence : float or Beta, optional
        The share of positives in production, if the test set was not sampled like it. It
        replaces the test set's share. With `groups`, each one's odds move by the same factor; for
        the hierarchical model, it is the new group's.
    pos_label : optional
        The positive class. Needed unless the labels are 0/1, -1/1 or booleans. Of three or more
        classes, it is judged against the rest.
    higher_is_positive : bool, default True
        If False, a case is flagged when ``score <= threshold``.
    nan_policy : {"raise", "omit"}
        What to do about rows with a missing or infinite value.
    sample_weight : array-like of shape (n,), optional
        How many times each row counts. Weights that are not whole numbers are a `design_weight`.
    design_weight : array-like of shape (n,), optional
        One over each row's chance of being sampled, on any scale.
    thresholds : array-like of shape (k,), optional
        The candidates, besides nobody and everybody. By default, the gaps between scores.
    detection_limit : float, optional
        Scores up to this one were not detected. They count as one tie, whatever number was put in
        their place, and no threshold falls among them.
    groups : array-like of shape (n,) or (n, columns), optional
        Each row's site, market or month: from 2 to 200 groups, which get posteriors of their own.
        Each has its own counts, and a curve of risk that follows the others' as far as they agree.
        Several columns, in a frame, dict or list, are crossed into groups such as ``"F | old"``.
    clusters : array-like of shape (n,), optional
        Each row's subject or account. Rows that share one are drawn together.
    amount : array-like of shape (n,), optional
        What each case is worth, 0 or more. A payoff's utilities for positives are then per unit of
        amount, and the draws take 8 more bytes each.
    unlabelled : array-like of shape (m,), optional
        The scores of the cases that have no label. Which cases got one may depend on their scores
        and groups, and on earlier labels, but on nothing else. All results then refer to all the
        cases, and `prevalence` is checked against them.
    unlabelled_groups : array-like of shape (m,) or (m, columns), optional
        With `groups`, those of the unlabelled cases.
    unlabelled_clusters : array-like of shape (m,), optional
        With `clusters`, those of the unlabelled cases. A cluster may have cases of both kinds.
    sampler : {None, "nuts", "nutpie"}
        None is the model's fastest. The others go through PyMC, and add ArviZ's sampler groups.
    draws, chains : int
        Draws per chain, and chains. The draws may take up to 2 GiB, at 16 bytes for each draw
        and threshold (64 through PyMC); those of "auto"'s curve take as much again.
    rng : int or numpy.random.Generator, optional
        Seeds the draws.

    Returns
    -------
    Posterior

    Raises
    ------
    InputError
        If an argument breaks a rule, or the draws would pass the memory limit.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> br.fit(bank["label"], bank["score"], rng=0)
    <Posterior: auto model, 4,000 draws at ... thresholds, ...>
    """
    settings = as_settings(model, prior, prevalence, sampler, draws, chains, rng)
    counts = Counts.from_cases(
        y_true,
        y_score,
        pos_label=pos_label,
        higher_is_positive=higher_is_positive,
        nan_policy=nan_policy,
        sample_weight=sample_weight,
        thresholds=thresholds,
        detection_limit=detection_limit,
        design_weight=design_weight,
        groups=groups,
        clusters=clusters,
        amount=amount,
        unlabelled=unlabelled,
        unlabelled_groups=unlabelled_groups,
        unlabelled_clusters=unlabelled_clusters,
        edges=edges_of(settings.prior),
    )
    return fit_and_warn(counts, settings)


def fit_counts(
    counts: Counts,
    *,
    model: str = "auto",
    prior: str | Beta | Prior = "laplace",
    prevalence: float | Beta | None = None,
    sampler: str | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> Posterior:
    """Fit counts that come without their cases.

    Parameters
    ----------
    counts : Counts
    model, prior, prevalence, sampler, draws, chains, rng
        As for `fit`.

    Returns
    -------
    Posterior

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior = br.fit_counts(br.Counts.from_confusion(tp=39, fn=9, fp=30, tn=920))
    >>> float(br.rates(posterior, 0.5).loc["tpr", "mean"])
    0.8
    """
    _checks.instance("counts", counts, Counts)
    return fit_and_warn(counts, as_settings(model, prior, prevalence, sampler, draws, chains, rng))


def build_model(
    counts: Counts, *, model: str = "auto", prior: str | Beta | Prior = "laplace"
) -> Any:
    """Build the unsampled PyMC model, to inspect or extend.

    Parameters
    ----------
    counts : Counts
        From `Counts.from_cases`, for example.
    model, prior
        As for `fit`. "auto" gives the model of its rates, which is the Beta-binomial; its curve
        of risk is "smooth".

    Returns
    -------
    pymc.Model
        With ``tpr`` and ``fpr`` over the dimension ``threshold``, and a scalar ``prevalence``.
        Sample it, and pass the result to `Posterior.from_datatree`. Under a proper prior,
        ``pymc.sample_prior_predictive`` takes it too. The hierarchical model has the groups'
        ``effects`` instead of rates.

    Examples
    --------
    >>> import bayesroc as br
    >>> model = br.build_model(br.Counts.from_cases([0, 1, 0, 1], [1, 2, 3, 4]))
    >>> model.named_vars_to_dims["tpr"]
    ('threshold',)
    """
    _checks.instance("counts", counts, Counts)
    settings = as_settings(model, prior, None, None, 1, 1, 0)
    check_inputs(counts, settings, "build_model")
    check_is_anchored(counts, settings.prior)
    kind = FITS[model]
    if not issubclass(kind, InPyMC):
        raise Unsupported(f"model must be one that is written in PyMC; got {model!r}")
    return kind.pymc_model(counts, settings.prior)


def as_settings(
    model: Any, prior: Any, prevalence: Any, sampler: Any, draws: Any, chains: Any, rng: Seed
) -> Settings:
    """Check the arguments that concern the model."""
    # Every fit gets a seed that can be written down, so that any result can be repeated.
    generator = _checks.generator(rng)
    seed = int(rng) if isinstance(rng, Integral) else int(generator.integers(LARGEST_EXACT_INTEGER))
    settings = Settings(
        model=_checks.choice("model", model, MODELS),
        prior=as_prior(prior),
        prevalence=as_prevalence(prevalence),
        sampler=None if sampler is None else _checks.choice("sampler", sampler, SAMPLERS),
        draws=_checks.whole("draws", draws),
        chains=_checks.whole("chains", chains),
        seed=seed,
    )
    check_combination(*settings.options)
    return settings


def fit_and_warn(counts: Counts, settings: Settings) -> Posterior:
    fitted = fit_model(counts, settings)
    warn(fitted.findings)
    return Posterior(fitted)


def fit_each(counts: dict[str, Counts], settings: dict[str, Settings]) -> dict[str, Fit]:
    """Fit several sets of counts, with each one's name in its errors and warnings."""
    check_memory(list(counts.values()), next(iter(settings.values())))
    fits = {}
    for name, named_counts in counts.items():
        with errors_for(name):
            fits[name] = fit_model(named_counts, settings[name])
        warn(findings_about(name, fits[name].findings))
    return fits
