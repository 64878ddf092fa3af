"""What an answer rests on, in words: the model, and the cases."""

from collections.abc import Mapping, Sequence

from bayesroc.models.base import Fit, OwnDraws
from bayesroc.text.judge import judge_words

_SOURCES = (
    "What a threshold does (rates, utility, guarantees) comes from its counts; which one is best "
    "(choice, implied EER, regret) from a curve of risk through them."
)

_SOURCES_WITH_PRIOR = (
    "What a threshold does (rates, utility) comes from its counts and the prior; which one is best "
    "(choice, implied EER, regret) from a curve of risk through both."
)
_GUARANTEES = (
    "Guarantees rest on the new counts alone: the prior can withhold one, but never grant it"
)


def basis_words(fit: Fit) -> str:
    """The model, and the cases that it rests on."""
    if (counts := fit.evidence or fit.counts) is None:
        return "From your own draws, of unknown cases."
    source = "your own draws" if isinstance(fit, OwnDraws) else f"the {fit.name} model"
    label = f" (class {counts.positive_class!r})" if counts.positive_class else ""
    words = f"From {source}, on {_cases(counts.seen, label)}"
    if counts.follow_up and (lost := counts.follow_up[0].censored):
        words += f", with {lost:,} more censored before then"
    if counts.stated:
        words += " by a noisy label"
    elif counts.judged:
        n_unchecked = counts.judged.unlabelled.sum()
        words += f" that were checked, and {n_unchecked:,.0f} cases with only a noisy label"
    elif counts.unlabelled is not None:
        words += f", with {counts.unlabelled.sum():,.0f} unlabelled scores"
        if counts.labelled is None:
            words += ". These show that labels were sampled by class, so they only check prevalence"
    if counts.sampling.sources:
        effective = counts.effective.n_positives, counts.effective.n_negatives
        words += f"; as independent cases, they are worth {_cases(effective)}"
    if counts.stated:
        words += (
            ". All figures and guarantees rest on the label's stated sensitivity, "
            f"{counts.stated.sensitivity}, and specificity, {counts.stated.specificity}"
        )
    if fit.settings and (fit.settings.has_own_prior or fit.prior_knows_scores):
        words += f". The prior is {fit.settings.prior}"
    if fit.prior_knows_scores:
        words += f". {_GUARANTEES}"
    return f"{words}. {judge_words(counts)}" if counts.judged else f"{words}."


def basis_lines(fit: Fit) -> list[str]:
    """The model and its cases; and, if there are two sources, which figures each gives."""
    if fit.risk_curve is None:
        return [basis_words(fit)]
    return [basis_words(fit), _SOURCES_WITH_PRIOR if fit.prior_knows_scores else _SOURCES]


def basis_by_name(bases: Mapping[str, list[str]]) -> list[str]:
    """The `basis_lines` of several fits. What is true of them all is said once."""
    models = list({lines[0] for lines in bases.values()})
    if len(models) > 1:
        models = [f"{name}: {lines[0]}" for name, lines in bases.items()]
    has_curve = any(_SOURCES in lines for lines in bases.values())
    return [*models, _SOURCES] if has_curve else models


def _cases(sizes: Sequence[float], label: str = "") -> str:
    positives, negatives = (f"{n:,.0f}" if n >= 10 else f"{n:.2g}" for n in sizes)
    return f"{positives} positives{label} and {negatives} negatives"
