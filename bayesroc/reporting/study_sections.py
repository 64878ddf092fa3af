"""The sections on what other assumptions, or more data, would change for one threshold."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit, logit

from bayesroc import sensitivity
from bayesroc.data.scale import Place
from bayesroc.errors import Unsupported
from bayesroc.limits.rates import CLASS_RATES
from bayesroc.models.base import Fit
from bayesroc.plots.model_checks import QUANTITIES
from bayesroc.plots.scene import Plot
from bayesroc.plots.sensitivity import (
    beta_priors,
    draw_map,
    draw_prior_posterior,
    draw_value_of_data,
    level_names,
    prior_sweep,
)
from bayesroc.plots.thresholds import draw_decision_curve
from bayesroc.reporting import posterior_pictures
from bayesroc.reporting.blocks import Block, Gallery, gallery
from bayesroc.reporting.subject import Subject
from bayesroc.sensitivity.more_data import MAX_SIZE
from bayesroc.sensitivity.sweeps import sweep_problem
from bayesroc.solvers.curve import LOSS_OPTIONS, GainCurve
from bayesroc.studies.net_benefit import decision_curve
from bayesroc.text.blocks import Table, Text
from bayesroc.text.numbers import number
from bayesroc.text.phrases import position_words, rule_words
from bayesroc.utility.objective import Metric

_FACTORS = np.array([0.25, 0.5, 1, 2, 4])
_UNITS = "in units where the costs of the two errors sum to 1"
_STUDY_WEIGHTS = (0, 0.1, 0.5, 1)
_MORE_DATA = np.array([0.25, 1, 4, 16])


def prevalences_around(fit: Fit, factors: Any) -> list[float]:
    """Those whose odds are these multiples of the fit's."""
    return list(expit(logit(fit.curves.means.prevalence) + np.log(factors)).tolist())


def _rules(curve: GainCurve) -> dict[str, Any]:
    """The options that bear on the pick. The others only ask for more figures about it."""
    options = curve.options.items()
    return {name: value for name, value in options if name not in LOSS_OPTIONS and value}


def costs(subject: Subject) -> Iterator[Block]:
    curve = subject.review.curve
    scale, eer, rules = subject.fit.scale, curve.eer, _rules(curve)
    by_class = all(limit.rate in CLASS_RATES for limit in curve.constraints)
    if curve.payoff.linear_in == "rates" and by_class and not subject.fit.new_group:
        return  # the aim has no costs in it, and ignores prevalence
    tipping = sensitivity.tipping_points(
        subject.posterior, curve.payoff, max_loss=curve.max_loss, **rules
    )
    ranges = f"a prevalence {_span(*tipping.prevalence)}"
    if tipping.eer is not None:
        ranges = f"an EER {_span(*tipping.eer)} at this prevalence, and for {ranges} at this EER"
    loss = (
        f"loses at most {number(tipping.max_loss)} per case against" if tipping.max_loss else "is"
    )
    yield Text(f"The recommendation {loss} the best threshold for {ranges}.")

    prevalences = prevalences_around(subject.fit, _FACTORS)
    eers = None if eer is None else (eer * _FACTORS).tolist()
    # Its only finding is of empty cells, which the page shows.
    sweep, _ = sweep_problem(subject.problem, {"prevalence": prevalences, "eer": eers})
    if eers is None:
        rows = [
            (number(share), "none qualifies" if np.isnan(best) else rule_words(scale, best))
            for share, best in zip(prevalences, sweep["best_threshold"].values, strict=True)
        ]
        yield Table(("Prevalence", "Best rule"), rows, "words")
        return
    yield _safest(subject, eers[1], eers[-2])
    ends = {scale.thresholds[0]: "everybody", scale.thresholds[-1]: "nobody"}
    broken = (
        " It is below 0 where keeping it breaks a constraint." if "constraints" in rules else ""
    )
    figures = {
        "best_threshold": (
            "The best threshold elsewhere",
            "Your case is in the middle. A word means that flagging nobody or everybody is best.",
        ),
        "regret_of_baseline": (
            "The cost of keeping the recommendation",
            f"Expected loss per case against each cell's own best threshold, {_UNITS}.{broken}",
        ),
    }
    names = {"best_threshold": level_names(sweep) | ends}
    yield gallery(
        Plot(title, caption, partial(draw_map, sweep[name], names=names.get(name)))
        for name, (title, caption) in figures.items()
    )


def net_benefit(subject: Subject) -> Iterator[Block]:
    if subject.fit.has_amounts:
        return
    curve = decision_curve(subject.posterior, np.arange(1, 50) / 50, ci_prob=subject.ci_prob)
    caption = "At each risk threshold the model has its own best cut-off, chosen on these cases."
    yield gallery([Plot("Decision curve", caption, partial(draw_decision_curve, curve))])


def _safest(subject: Subject, low: float, high: float) -> Text:
    curve = subject.review.curve
    robust = sensitivity.robust_choice(
        subject.posterior, curve.payoff, eer=[low, high], progress=False, **_rules(curve)
    )
    lead = f"If all you know is that the EER is {_span(low, high)}"
    if robust.worst_regret >= robust.baseline_worst_regret:
        return Text(f"{lead}, the recommendation is also the safest choice.")
    return Text(
        f"{lead}, the safest choice is to {rule_words(subject.fit.scale, robust.threshold)}. "
        f"At worst it loses {number(robust.worst_regret)} per case and the recommendation "
        f"{number(robust.baseline_worst_regret)}, {_UNITS}."
    )


def _span(low: float, high: float) -> str:
    return (
        f"of {number(low)} or more" if np.isinf(high) else f"from {number(low)} to {number(high)}"
    )


def prior(subject: Subject) -> Iterator[Block]:
    curve = subject.review.curve
    yield from _weight_of_study(subject)
    yield from _power_scaling(subject)
    if picture := posterior_pictures.prior_posterior(subject):
        yield Gallery([picture])
    elif pairs := beta_priors(subject.fit, Place(curve.finite_pick)):
        rule = position_words(curve, curve.finite_pick)
        caption = (
            f'For "{rule}". Posteriors are filled. One that is much '
            "narrower than its dashed prior is set by the data."
        )
        draw = partial(draw_prior_posterior, pairs)
        yield gallery([Plot("Prior against posterior", caption, draw)])


def _weight_of_study(subject: Subject) -> Iterator[Block]:
    curve, settings = subject.review.curve, subject.fit.settings
    if settings is None or (study := settings.prior.earlier) is None:
        return
    tipping = sensitivity.tipping_weight(
        subject.posterior, curve.payoff, max_loss=curve.max_loss, **_rules(curve)
    )
    (words,) = tipping.summary().headline
    yield Text(words, "warning") if tipping.weight.low > 0 else Text(words)
    weights = sorted({*_STUDY_WEIGHTS, study.weight})
    sweep, _ = sweep_problem(subject.problem, {"weight": weights})
    caption = "At a weight of 0 the new cases stand alone, and at 1 the two samples are pooled."
    draw = partial(_draw_weights, sweep)
    yield gallery([Plot("The best threshold at other weights", caption, draw)])


def _draw_weights(sweep: Any, ax: Axes) -> Axes:
    return prior_sweep(sweep, ax=ax)


def _power_scaling(subject: Subject) -> Iterator[Block]:
    curve = subject.review.curve
    try:
        study = sensitivity.power_scale(subject.posterior, curve.payoff, **_rules(curve))
    except Unsupported:  # this fit has no prior and likelihood to weigh apart
        return
    yield Text(
        "Power-scaling weighs the prior, or the data, a little more and a little less, and "
        "measures how far each posterior moves. Over 0.05 under Prior means that the prior "
        "shapes that rate, which need not change the choice: a sweep over priors tests that."
    )
    rows = [
        (
            QUANTITIES.get(name, str(name)),
            *(
                number(float(study["sensitivity"].sel(quantity=name, component=component)), 0.01)
                for component in ("prior", "likelihood")
            ),
            str(study["diagnosis"].sel(quantity=name).item()),
        )
        for name in study["quantity"].to_numpy()
    ]
    yield Table(("", "Prior", "Likelihood", "Reading"), rows, "words")


def more_data(subject: Subject) -> Iterator[Block]:
    counts, curve = subject.fit.counts, subject.review.curve
    if curve.quantile is not None or curve.payoff.linear_in is None or counts is None:
        return
    n_cases = float(f"{counts.n_positives + counts.n_negatives:.1g}")
    sizes = np.unique(np.ceil(n_cases * _MORE_DATA).astype(int)).tolist()
    if sizes[-1] > MAX_SIZE:
        return
    try:
        study = sensitivity.value_of_data(
            subject.posterior, curve.payoff, sizes, constraints=curve.constraints
        )
    except Unsupported:  # this model has no forecast
        return
    ceiling, example = subject.review.decision.expected_regret, study.sel(size=sizes[1])
    unit = f"in {curve.payoff.label}" if isinstance(curve.payoff, Metric) else "per decision"
    yield Text(
        f"Labelling {sizes[1]:,} more cases and choosing again would gain about "
        f"{number(float(example['evsi']))} {unit}. Knowing the true rates would gain "
        f"about {number(ceiling)}."
    )
    caption = "Multiply by the number of decisions to come, and compare with the price of labels."
    draw = partial(draw_value_of_data, study, ceiling=ceiling)
    yield gallery([Plot("The value of more data", caption, draw)])
