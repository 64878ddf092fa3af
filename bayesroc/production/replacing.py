"""Asking whether a new model can take the place of the one in use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesroc import _checks
from bayesroc._random import fixed_rng
from bayesroc._types import Seed
from bayesroc.data.cases import Cases
from bayesroc.data.coding import named_in
from bayesroc.data.counts import tabulate
from bayesroc.data.pairs import Pairs, read_pairs
from bayesroc.data.scale import Place, as_float32, as_threshold
from bayesroc.errors import InputError
from bayesroc.fitting.binary import as_settings
from bayesroc.limits.constraints import Constraint, as_constraints
from bayesroc.limits.guarantees import Guarantee
from bayesroc.models.outcomes import ALIASES, MEANINGS
from bayesroc.models.registry import fit_model
from bayesroc.options import DEFAULT_CI_PROB, DEFAULT_MODEL
from bayesroc.policy.rule import Policy
from bayesroc.production.replacement import Replacement
from bayesroc.solvers.matching import Ranking
from bayesroc.solvers.provenance import another_score, check_positive_class, in_doubles, make_policy
from bayesroc.solvers.swap import PASSING, Criterion, Swap
from bayesroc.solvers.threshold import ThresholdProblem
from bayesroc.text.findings import warn
from bayesroc.utility.objective import as_objective

_RATE_TO_KEEP = {"fpr": "fpr", "tnr": "fpr", "tpr": "tpr", "fnr": "tpr"}
_RATE_TO_KEEP |= dict.fromkeys(("share_flagged", "share"), "share_flagged")
_AGES = ("old", "new")
_DIGITS = 12  # of a rescaled threshold, which drops the rounding error of finding it
_MAX_PROBABILITY = 0.999  # past this, the draws would take too much memory
_DRAWS, _CHAINS = 1000, 4  # as in `fit`


def replace_model(
    y_true: Any,
    old_score: Any,
    new_score: Any,
    threshold: Any,
    match: Any = "fpr",
    margin: float = 0.02,
    probability: float = 0.95,
    *,
    data: Any = None,
    constraints: Constraint | Iterable[Constraint] = (),
    pos_label: Any = None,
    higher_is_positive: bool | Mapping[str, bool] | None = None,
    nan_policy: str = "raise",
    sample_weight: Any = None,
    design_weight: Any = None,
    groups: Any = None,
    clusters: Any = None,
    unlabelled: Any = None,
    ci_prob: float = DEFAULT_CI_PROB,
    rng: Seed = None,
) -> Replacement:
    """Find a new model's threshold, and say whether it is no worse there than the rule in use.

    Parameters
    ----------
    y_true : array-like of shape (n,), or None
        The true classes. A missing one marks a case with no label; which cases got one may depend
        on their old scores and groups. With none, only "share_flagged" can be matched.
    old_score, new_score : array-like of shape (n,)
        Both models' scores of the same cases, on any scales. Neither was trained on these cases.
    threshold : float, a level of an ordered score, Policy, or a result that has one
        The old model's, which these cases did not choose.
    match : {"fpr", "recall", "share_flagged"}, or a payoff
        The rate that the new threshold keeps; or, as for `decide`, a payoff that it is best for.
        Where ties allow no exact match, it flags no more than before; or for "recall", no fewer.
    margin : float, default 0.02
        The loss that still counts as no worse: of recall, or for ``match="recall"`` a rise in FPR.
        For a payoff, it is the utility that so much recall is worth.
    probability : float, default 0.95
        How sure a verdict must be, from 0.5 to 0.999.
    data : data frame, optional
        Of any engine that `count_frame` takes. The arguments for columns are then their names.
    constraints : sequence of AtMost and AtLeast
        The new rule must also be shown to meet these. A payoff's best is sought within them.
    pos_label, nan_policy : optional
        As for `fit`, except that a missing label is no fault, and a Policy knows its class.
    higher_is_positive : bool, or a dict with the keys "old" and "new", optional
        By default True, or as the Policy says.
    sample_weight, design_weight, clusters : array-like of shape (n,), optional
        As for `fit`.
    groups : array-like of shape (n,) or (n, columns), optional
        Each gets its own differences, at the one new threshold.
    unlabelled : two array-likes of shape (m,), or a table, optional
        The old and the new scores of further cases with no label. A table's columns are found by
        the scores' names, or as "old" and "new"; or else in that order.
    ci_prob : float, default 0.95
    rng : int or numpy.random.Generator, optional
        Seeds the draws. Without it, the same input always gets the same verdict.

    Returns
    -------
    Replacement

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> br.replace_model(bank["label"], bank["score_b"], bank["score"], 0.2).passed
    True
    """
    margin = _checks.share("margin", margin)
    if not 0.5 < _checks.probability("probability", probability) <= _MAX_PROBABILITY:
        rule = f"over 0.5, and at most {_MAX_PROBABILITY}"
        raise _checks.refuse("probability", rule, probability)
    ci_prob = _checks.probability("ci_prob", ci_prob)
    limits, (kept, payoff) = as_constraints(constraints), _rate_or_payoff(match)
    generator = fixed_rng("replacement") if rng is None else _checks.generator(rng)
    in_use = getattr(threshold, "policy", threshold)
    old_policy = in_use if isinstance(in_use, Policy) else None
    columns = {"y_true": y_true, "old_score": old_score, "new_score": new_score}
    columns |= {"sample_weight": sample_weight, "design_weight": design_weight}
    columns |= {"groups": groups, "clusters": clusters}
    if data is not None:
        columns, _ = named_in(data, columns)
    higher = _directions(higher_is_positive, old_policy)
    pairs = read_pairs(
        scores={f"{age}_score": (columns.pop(f"{age}_score"), higher[age]) for age in _AGES},
        names=() if data is None else (old_score, new_score),
        pos_label=pos_label,
        usual_class=old_policy and old_policy.about.get("positive_class"),
        nan_policy=nan_policy,
        unlabelled=unlabelled,
        **columns,
    )
    old_threshold = _old_threshold(in_use, pairs)
    ranking = Ranking(pairs, old_threshold)
    _check_splits(ranking, old_threshold)
    needs_labels = kept != "share_flagged" or limits or pairs.labelled.all()
    if ranking.obstacle and needs_labels:
        raise InputError(str(ranking.obstacle))

    problem = _problem(ranking, payoff, limits, generator) if payoff or limits else None
    curve = problem.curve if problem and payoff else None
    criterion = Criterion(kept, curve, margin, float(probability))
    origin = _origin(pairs, match=kept or repr(payoff), margin=margin, probability=probability)
    if limits:
        origin["settings"]["constraints"] = list(map(repr, limits))
    swap, policy, guarantees = _new_rule(ranking, criterion, problem, origin, generator)
    findings = list(swap.findings())
    findings += another_score(old_policy, pairs.old.score_name) if old_policy else ()
    findings += problem.fit.findings if problem else ()
    result = Replacement(swap, policy, old_threshold, tuple(guarantees), findings, ci_prob)
    warn(result.findings)
    return result


def _rate_or_payoff(match: Any) -> tuple[str | None, Any]:
    """The rate to keep, or else the payoff."""
    if not isinstance(match, str):
        return None, as_objective(match)
    if kept := _RATE_TO_KEEP.get(ALIASES.get(match, match)):
        return kept, None
    try:
        # "precision" would be maximised, where its user meant it to be kept.
        payoff = None if ALIASES.get(match, match) in MEANINGS else as_objective(match)
    except InputError:
        payoff = None
    if payoff is None:
        raise _checks.refuse("match", "'fpr', 'recall', 'share_flagged' or a payoff", match)
    return None, payoff


def _directions(higher_is_positive: Any, old_policy: Policy | None) -> dict[str, Any]:
    if isinstance(higher_is_positive, Mapping):
        return _checks.per_name("higher_is_positive", higher_is_positive, _AGES)
    if higher_is_positive is None:
        higher_is_positive = old_policy.higher_is_positive if old_policy else True
    return dict.fromkeys(_AGES, higher_is_positive)


def _old_threshold(threshold: Any, pairs: Pairs) -> float:
    """As a policy would hold it, to be compared in float64."""
    old = pairs.old
    if not isinstance(threshold, Policy):
        number = as_threshold("threshold", threshold, old.levels)
        rounded = float(as_float32(number)) if old.score.dtype == np.float32 else number
        return min(number, rounded) if old.higher_is_positive else max(number, rounded)
    if threshold.actions or threshold.groups or threshold.odds:
        raise InputError(
            f"the policy must be one threshold here; got {threshold!r}. Ask about each of its "
            "thresholds in turn, or each group's on its own cases"
        )
    if (threshold.higher_is_positive, threshold.levels) != (old.higher_is_positive, old.levels):
        raise InputError(
            f"the policy must be for the old score, with its direction and the levels "
            f"{list(old.levels)}; got {threshold!r}, with {list(threshold.levels)}"
        )
    new = pairs.new
    check_positive_class("the labels", threshold, new.positive_class, new.negative_classes)
    return float(threshold.thresholds[0])


def _check_splits(ranking: Ranking, old_threshold: float) -> None:
    if ranking.was_flagged.all() or not ranking.was_flagged.any():
        old = ranking.pairs.old
        scores = old.score if old.higher_is_positive else -old.score
        raise InputError(
            f"threshold must flag some of the cases by their old score, and not all; got "
            f"{old_threshold:g}, with scores from {scores.min():g} to {scores.max():g}"
        )


def _problem(
    ranking: Ranking, payoff: Any, limits: Sequence[Constraint], rng: np.random.Generator
) -> ThresholdProblem:
    """On the new score. No bin straddles a threshold that may be matched."""
    assert ranking.sample is not None
    cases: Cases = replace(ranking.sample.cases, group=None, omitted=0, findings=())
    matched = [ranking.matched(rate) for rate in dict.fromkeys(_RATE_TO_KEEP.values())]
    splits = [ranking.scores[at] for at in matched if at < len(ranking.scores)]
    settings = as_settings(DEFAULT_MODEL, "laplace", None, None, _DRAWS, _CHAINS, rng)
    fit = fit_model(tabulate(cases, splits=splits), settings)
    return ThresholdProblem(fit, payoff, constraints=limits)


def _origin(pairs: Pairs, **asked: Any) -> dict[str, Any]:
    cases = pairs.new
    return {
        "score": cases.score_name or None,
        "positive_class": cases.positive_class or None,
        "settings": asked,
    }


def _new_rule(
    ranking: Ranking,
    criterion: Criterion,
    problem: ThresholdProblem | None,
    origin: dict[str, Any],
    rng: np.random.Generator,
) -> tuple[Swap, Policy, Sequence[Guarantee]]:
    """The new rule, and its guarantees."""
    position = ranking.matched(criterion.kept or "share_flagged")
    is_copy = not any(ranking.changes(position)) and ranking.pairs.rank_alike()

    def matched() -> tuple[Swap, Policy, Sequence[Guarantee]]:
        swap = Swap(ranking, position, criterion, is_copy, rng)
        scale, threshold = swap.scale, swap.scale.thresholds[swap.at]
        if is_copy and not scale.levels:
            # Anywhere else in its gap, the new rule would differ from the old on future cases.
            rescaled = float(f"{ranking.rescaled_threshold():.{_DIGITS}g}")
            threshold = rescaled if scale.locate(rescaled) == Place(swap.at) else threshold
        policy = make_policy(scale, origin, in_doubles(scale, threshold))
        return swap, policy, problem.evaluate(policy).guarantees() if problem else ()

    if problem is None or criterion.curve is None:
        return matched()
    solution = problem.solve()
    cut = problem.fit.scale.sign * solution.policy.thresholds[0]
    best = Swap(ranking, int(np.searchsorted(ranking.scores, cut)), criterion, False, rng)
    if is_copy and best.verdict not in PASSING:
        # The old rule is then on offer too, and is surely no worse than itself.
        swap, policy, guarantees = matched()
        if all(guarantee.met for guarantee in guarantees):
            return swap, policy, guarantees
    about = {
        **solution.policy.about,
        "settings": solution.policy.about["settings"] | origin["settings"],
    }
    return best, replace(solution.policy, about=about), solution.guarantees
