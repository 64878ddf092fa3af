"""A paragraph on the methods, which a paper could quote.

Each sentence is written from the fit and the problem. What they don't record is left unsaid.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from bayesroc._version import __version__
from bayesroc.data.counts import Counts
from bayesroc.data.sampling.judged import Judged
from bayesroc.data.scale import Scale
from bayesroc.data.tally import FollowUp
from bayesroc.limits.constraints import Constraint
from bayesroc.models.abilities import Conjugate, StatesPrior
from bayesroc.models.base import Fit
from bayesroc.priors import NAMED_PRIORS, Beta, Prior
from bayesroc.solvers.actions import TriageSolution
from bayesroc.solvers.by_case import PerCaseSolution
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.groups import GroupSolution
from bayesroc.solvers.new_cases import judging_counts
from bayesroc.solvers.problem import Solution
from bayesroc.solvers.threshold import ThresholdSolution
from bayesroc.text.numbers import count_words, number, percent
from bayesroc.utility.objective import Metric, Uncertain, as_objective
from bayesroc.utility.payoff import Payoff


class _Model(NamedTuple):
    """What a fit of this name is, and any Markov chain that draws it when no sampler is named."""

    name: str
    words: str
    chain: str = ""


_COUNTED = "a Beta-binomial model of the counts"
_CURVE = "a Bayesian average of logistic curves of risk against score"
_MODELS = (
    _Model("auto", _COUNTED),
    _Model("beta-binomial", _COUNTED),
    _Model("one-class", f"{_COUNTED}, in which the rate of the absent class is its prior's"),
    _Model("smooth", _CURVE, "an independence Metropolis sampler"),
    _Model("partly pooled smooth", "a curve of risk against score, partly pooled between groups"),
    _Model("corrected smooth", f"{_CURVE}, fitted to the noisy label and corrected in that way"),
    _Model("hierarchical", "a hierarchical model with normal effects between groups", "NUTS"),
    _Model("adapted", "a curve of risk whose prior was an earlier fit, with room for drift"),
    _Model("own draws", "a model that was fitted outside bayesroc"),
)
MODELS = {model.name: model for model in _MODELS}
_BIVARIATE = (
    "a bivariate model, with binomial counts in each study, and logits of sensitivity and "
    "specificity that are jointly normal between studies"
)
_BY_COUNTS = ("auto", "beta-binomial", "one-class")
_DIFFERENCE = (
    "a Bayesian bootstrap of a difference estimator, in which a logistic model of {} predicted "
    "the missing classes, and its residuals were weighted by the inverse of the estimated chance "
    "of a true label"
)
_DESIGNS = {
    "clusters": "clustering",
    "design_weight": "the sampling weights",
    "censoring": "the weights for censoring",
}
_OUTCOMES = {
    "tp": "a true positive",
    "fn": "a false negative",
    "fp": "a false positive",
    "tn": "a true negative",
}
_CLOSING = (
    "Credible intervals are equal-tailed, and may be wider than the posterior's own, by "
    "allowances that the software's manual lists.",
    f"The analysis used bayesroc {__version__}.",
)


def methods_of_rule(solution: Solution[Any]) -> str:
    """The cases, the model, and how the rule was chosen."""
    return " ".join([*_sentences(solution), *_CLOSING])


def methods_of_fit(fit: Fit) -> str:
    """Where no rule was chosen."""
    return " ".join([*_cases(fit), *_posterior(fit, compares=False), *_CLOSING])


def _listed(parts: Iterable[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def _count(value: float, noun: str) -> str:
    digits = count_words(value)
    return f"{digits} {noun}" if digits == "1" else f"{digits} {noun}s"


def _cases(fit: Fit) -> Iterator[str]:
    if (counts := fit.evidence or fit.counts) is not None:
        yield _sizes(fit, counts)
        if counts.omitted:
            yield f"The analysis left out {_count(counts.omitted, 'row')} with a missing value."
        if fit.scale.detection_limit is not None:
            yield f"The score had a detection limit of {fit.scale.detection_limit:g}."
        if counts.follow_up:
            yield from _follow_up(counts.follow_up[0])
        yield from _noisy(counts) if counts.judged or counts.stated else _unlabelled(counts)
        yield from _design(counts)
    yield from _prevalence(fit)


def _sizes(fit: Fit, counts: Counts) -> str:
    positives, negatives = counts.seen
    if not positives + negatives:
        return "No case had a label."
    sizes = f"{_count(positives, 'positive')} and {_count(negatives, 'negative')}"
    if (counts.observed % 1).any():
        sizes += ", as sums of weights"
    if counts.judged or counts.stated:
        sizes += " among the cases that were checked" if counts.judged else " by a noisy label"
    if counts.groups:
        sizes += f", in {len(counts.groups)} {'studies' if fit.bivariate else 'groups'}"
    return f"The data were {sizes}."


def _follow_up(record: FollowUp) -> Iterator[str]:
    yield f"A positive was a case that had event {record.cause} by time {record.horizon:,g}."
    if record.competing:
        yield f"The negatives included {_count(record.competing, 'case')} with a competing event."
    if record.censored:
        yield (
            f"To stand for {_count(record.censored, 'further case')} censored before that time, "
            "the others were weighted by the inverse of their Kaplan-Meier chance of remaining "
            "uncensored."
        )


def _unlabelled(counts: Counts) -> Iterator[str]:
    if counts.unlabelled is None:
        return
    scores = _count(counts.unlabelled.sum(), "unlabelled score")
    if not sum(counts.seen):
        yield f"The data were {scores}."
    elif counts.labelled is None:
        yield f"Labels were taken as sampled by class, so {scores} only checked the prevalence."
    else:
        given = "score and group" if counts.groups else "score"
        yield (
            f"The fit also used {scores}, and assumed that whether a case had a label depended "
            f"only on its {given}."
        )


def _noisy(counts: Counts) -> Iterator[str]:
    if stated := counts.stated:
        both = "score and the group" if counts.groups else "score"
        yield (
            f"No case was checked. The noisy label was assumed to have a sensitivity of "
            f"{stated.sensitivity} and a specificity of {stated.specificity}, and all results rest "
            "on those figures. At each threshold, the true positives were given a prior that "
            f"reached a little past two bounds: that the {both} said nothing once the noisy label "
            f"was known, and that the label's errors were independent of the {both} (Rogan and "
            "Gladen's correction)."
        )
    elif judged := counts.judged:
        given = "score, noisy label and group" if counts.groups else "score and noisy label"
        yield (
            f"Those and {_count(judged.unlabelled.sum(), 'unchecked case')} had a noisy label, "
            "whose errors were allowed to depend on the score. Whether a case was checked was "
            f"assumed to depend only on its {given}. All rates refer to the true classes."
        )


def _design(counts: Counts) -> Iterator[str]:
    if not counts.sampling.sources:
        return
    sources = _listed(_DESIGNS[source] for source in counts.sampling.sources)
    positives = _count(round(counts.effective.n_positives), "positive")
    negatives = _count(round(counts.effective.n_negatives), "negative")
    yield (
        f"The posterior allowed approximately for {sources}; the effective sample size was "
        f"{positives} and {negatives}."
    )


def _prevalence(fit: Fit) -> Iterator[str]:
    if (draws := fit.curves.outside_prevalence) is None:
        return
    given = fit.settings.prevalence if fit.settings else None
    mean = number(float(fit.curves.means.prevalence))
    if isinstance(given, Beta):
        yield f"Prevalence was taken from outside these data, as {given}."
    elif np.ptp(draws) == 0:
        yield f"Prevalence was taken from outside these data, and fixed at {draws[0]:g}."
    else:  # a group's, which follows that of all the groups
        yield f"Prevalence was moved to a mean of {mean}, to agree with an outside figure."


def _posterior(fit: Fit, compares: bool = True) -> Iterator[str]:
    """`compares` says that thresholds were compared, which is a second curve's only use."""
    whom = ""
    if fit.new_group:
        whom = " in a new study" if fit.bivariate else " in a new group"
    yield f"The rates at each threshold{whom} were estimated by {_model(fit)}{_draws(fit)}."
    yield from _prior(fit)
    if compares and (curve := fit.risk_curve) is not None:
        yield f"Thresholds were compared by a second model, {_model(curve)}{_draws(curve)}."
    has_curve = compares and not fit.chooser.saturated
    if has_curve and fit.settings is not None and fit.settings.prior.at is not None:
        yield "The curves were fitted without that prior, and then updated approximately to agree."


def _model(fit: Fit) -> str:
    if fit.bivariate:
        return _BIVARIATE
    counts = fit.evidence
    if counts is not None and isinstance(counts.sampling, Judged):
        if fit.name in _BY_COUNTS:
            guess = "the score and the noisy label" if counts.judged else "the score"
            return _DIFFERENCE.format(guess)
        return f"{MODELS[fit.name].words}, fitted by quasi-likelihood to the estimated classes"
    if counts is not None and counts.stated and fit.name in _BY_COUNTS:
        return "a Bayesian bootstrap of the noisy labels, corrected by those figures"
    return MODELS[fit.name].words if fit.name in MODELS else f"the {fit.name} model"


def _draws(fit: Fit) -> str:
    draws = _count(fit.size, "posterior draw")
    if sampler := _sampler(fit):
        return f" ({draws} in {_count(fit.chains, 'chain')}, by {sampler})"
    return f" ({draws})"


def _sampler(fit: Fit) -> str:
    """Empty if the draws are from no Markov chain, or not from one alone."""
    if fit.settings is not None and fit.settings.sampler is not None:
        return "NUTS in nutpie" if fit.settings.sampler == "nutpie" else "NUTS in PyMC"
    counts = fit.counts
    if counts is not None and (counts.design is not None or (counts.partial and counts.groups)):
        return ""
    return MODELS[fit.name].chain if fit.name in MODELS else ""


def _prior(fit: Fit) -> Iterator[str]:
    if fit.settings is None or not isinstance(fit, StatesPrior):
        return
    prior = str(fit.settings.prior)
    if prior not in NAMED_PRIORS:
        yield f"The prior was {prior}."
        yield from _informative(fit.settings.prior)
        return
    named = f"{prior.title()}'s, {NAMED_PRIORS[prior]}"
    if not isinstance(fit, Conjugate):
        yield f"The prior on the share of cases flagged was {named}."
    elif fit.counts is not None and (fit.counts.partial or fit.counts.stated):
        yield f"The prior was {named}."  # the rates follow from the risk, so it is not on them
    elif fit.curves.outside_prevalence is None:
        yield f"The prior on the true and false positive rates and on prevalence was {named}."
    else:
        yield f"The prior on the true and false positive rates was {named}."


def _informative(prior: Prior) -> Iterator[str]:
    if prior.earlier is not None:
        yield "That study entered as a power prior: its likelihood was raised to its weight."
    elif prior.at is not None:
        yield "It was conjugate at that threshold."


@singledispatch
def _sentences(solution: Solution[Any]) -> Iterator[str]:
    """A kind of rule that registers no words has only its fits described."""
    for fit in solution.problem.fits:
        yield from _cases(fit)
        yield from _posterior(fit, compares=False)


@_sentences.register
def _of_threshold(solution: ThresholdSolution) -> Iterator[str]:
    curve = solution.problem.curve
    yield from _cases(curve.fit)
    yield from _posterior(curve.fit)
    if not solution.problem.is_one_threshold:  # a subclass chooses in some other way
        return
    aim = _aim(curve.payoff, curve.quantile, curve.fit.has_amounts)
    yield f"The rule was chosen from {_candidates(curve.fit.scale)}, to maximise {aim}."
    yield from _limits(curve.constraints, [curve.fit])
    yield from _new_cases(curve)


@_sentences.register
def _of_actions(solution: TriageSolution) -> Iterator[str]:
    problem = solution.problem
    yield from _cases(problem.fit)
    yield from _posterior(problem.fit, compares=not problem.is_grey_zone)
    if problem.is_grey_zone:
        yield "Thresholds to rule out and to rule in were set by limits, with a grey zone between."
    else:
        utilities = _listed(
            f"{_value(action.positive)} and {_value(action.negative)} under {action.name!r}"
            for action in problem.payoff
        )
        positive = "each unit of a positive's amount" if problem.fit.has_amounts else "a positive"
        yield (
            "The thresholds between actions were chosen together, to maximise posterior expected "
            f"utility. The utilities for {positive} and for a negative were {utilities}."
        )
    yield from _limits(problem.constraints, [problem.fit])


@_sentences.register
def _of_groups(solution: GroupSolution) -> Iterator[str]:
    problem = solution.problem
    if problem.fit is not None:
        yield from _cases(problem.fit)
    # Groups that were treated alike share their sentences.
    names_by_words: dict[str, list[str]] = {}
    for name, fit in problem.members.items():
        cases = _cases(fit) if problem.fit is None else ()
        names_by_words.setdefault(" ".join([*cases, *_posterior(fit)]), []).append(repr(name))
    for words, names in names_by_words.items():
        whom = "each group" if len(names_by_words) == 1 else _listed(names)
        yield f"For {whom}: {words}"
    fits = list(problem.members.values())
    aim = "the posterior mean of a payoff that was given for each group"
    if not isinstance(problem.payoff, Mapping):
        has_amounts = any(fit.has_amounts for fit in fits)
        aim = _aim(as_objective(problem.payoff), problem.options.get("quantile"), has_amounts)
    if problem.joint:
        yield f"A threshold for each group was sought by a joint search, to maximise {aim}."
    else:
        yield f"A threshold was chosen for each group, to maximise {aim}."
    yield from _limits(problem.constraints, fits, " in each group")
    yield from _limits(problem.joint, fits, " over the groups together")


@_sentences.register
def _of_costs_by_case(solution: PerCaseSolution) -> Iterator[str]:
    yield from _cases(solution.problem.fit)
    yield from _posterior(solution.problem.fit)
    yield (
        "The rule weighs the odds of a positive at a case's score against that case's own costs. "
        "It assumes that, given the score, those costs say nothing of the label."
    )


def _candidates(scale: Scale) -> str:
    trivial = "flagging nobody and flagging everybody"
    if scale.unnamed:
        return f"following the test, {trivial}"
    noun = "given threshold" if scale.fixed else "threshold"
    side = "above" if scale.higher_is_positive else "below"
    finite = _count(scale.candidate[1:-1].sum(), noun)
    return f"{finite} (scores at or {side} a threshold are flagged), {trivial}"


def _aim(payoff: Any, quantile: float | None, has_amounts: bool) -> str:
    summary = "mean" if quantile is None else f"{percent(quantile)} quantile"
    if isinstance(payoff, Metric):
        return f"the posterior {summary} of {payoff.label}"
    if not isinstance(payoff, Payoff):
        return f"the posterior {summary} of a utility function that the analyst gave"
    utilities = _listed(
        f"{_value(payoff.parameters[name])} for {outcome}" for name, outcome in _OUTCOMES.items()
    )
    unit = " (those of positives per unit of amount)" if has_amounts else ""
    return f"the posterior {summary} of utility, at {utilities}{unit}"


def _value(utility: float | Uncertain) -> str:
    if isinstance(utility, Uncertain):
        return f"an uncertain value of mean {utility.mean:z,.6g}"
    return f"{utility:z,.12g}"


def _limits(limits: Sequence[Constraint], fits: Sequence[Fit], where: str = "") -> Iterator[str]:
    if not limits:
        return
    stated = _listed(f"{limit} with probability {percent(limit.probability)}" for limit in limits)
    judges = "in the posterior"
    if all(fit.evidence is not None for fit in fits):
        judges = "both in the posterior and in a test on the counts alone"
    yield f"The rule had to meet {stated}{where}, {judges}."


def _new_cases(curve: GainCurve) -> Iterator[str]:
    fit = curve.fit
    if fit.new_group or np.isinf(curve.threshold):
        return  # the choice flatters no figure
    if fit.new_period:
        yield "Figures for new cases were not corrected for the choice of threshold."
    elif (counts := judging_counts(fit)) is not None:
        folds = " over whole clusters" if "clusters" in counts.sampling.sources else ""
        yield (
            "Figures for new cases are not posterior means: they are the sample's rates, less "
            "the optimism of choosing the threshold on the same cases, which was estimated by "
            f"repeated cross-validation{folds}."
        )
    else:
        yield (
            "Figures for new cases were corrected for the optimism of choosing the threshold on "
            "the same cases."
        )
