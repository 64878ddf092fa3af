"""The entry point for outcomes that take time, and may be censored."""

from typing import Any

from bayesroc._types import Seed
from bayesroc.data.binning import as_cuts
from bayesroc.data.cases import UNLABELLED, read_cases
from bayesroc.data.follow_up import count_follow_up
from bayesroc.errors import InputError
from bayesroc.fitting import as_settings, fit_and_warn
from bayesroc.options import check_combination
from bayesroc.posterior import Posterior
from bayesroc.priors import Beta, Prior


def fit_survival(
    time: Any,
    event: Any,
    score: Any,
    horizon: float,
    cause: int = 1,
    *,
    model: str = "auto",
    prior: str | Beta | Prior = "laplace",
    prevalence: float | Beta | None = None,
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
    sampler: str | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> Posterior:
    """Fit an outcome that may be censored. A positive is a case with the event by the horizon.

    A case that is event-free at the horizon, or has had a competing event, is a negative.
    Censoring may depend on the score and the group, but given those, not on the outcome.

    Parameters
    ----------
    time : array-like of shape (n,)
        From the score's measurement to the first event, or to the end of follow-up; 0 or more.
    event : array-like of shape (n,)
        0 or False if follow-up ended with no event; else a whole number for the kind of event.
    score : array-like of shape (n,)
        As ``y_score`` of `fit`.
    horizon : float
        In the units of `time`. Some case must have been followed that long.
    cause : int, default 1
        The event of interest. The other kinds compete with it.
    model, prior, prevalence, higher_is_positive, nan_policy, design_weight, thresholds
        As for `fit`. Prevalence is the risk of the event by the horizon.
    detection_limit, groups, clusters, amount, sampler, draws, chains, rng
        As for `fit`. If any case is censored, a model that goes through PyMC is refused.
    sample_weight, unlabelled
        Refused, with the way to get the same effect.

    Returns
    -------
    Posterior

    Warns
    -----
    ReliabilityWarning
        If few cases remain at the horizon.

    Examples
    --------
    >>> import bayesroc as br
    >>> time, event = [1, 2, 3, 4, 6, 7], [1, 0, 1, 0, 0, 1]
    >>> br.fit_survival(time, event, [6, 5, 4, 3, 2, 1], horizon=5).counts.follow_up[0]
    FollowUp(horizon=5.0, cause=1, censored=2, competing=0, remaining=2)
    """
    settings = as_settings(model, prior, prevalence, sampler, draws, chains, rng)
    check_combination("time", *["unlabelled"] * (unlabelled is not None))
    if time is None or event is None:
        raise InputError("time and event must each hold one value a row; got None")
    (cases,) = read_cases(
        UNLABELLED,
        {"score": (score, higher_is_positive)},
        pos_label=None,
        nan_policy=nan_policy,
        batch=False,
        detection_limit=detection_limit,
        time=time,
        event=event,
        sample_weight=sample_weight,
        design_weight=design_weight,
        groups=groups,
        clusters=clusters,
        amount=amount,
    )
    cuts = as_cuts(thresholds, cases.higher_is_positive, cases.levels, cases.detection_limit)
    return fit_and_warn(count_follow_up(cases, horizon, cause, cuts), settings)
