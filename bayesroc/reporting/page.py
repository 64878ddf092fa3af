"""One HTML page that defends a rule."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import matplotlib.style

from bayesroc import _checks
from bayesroc._atomic import check_target, write_bytes
from bayesroc._types import FilePath
from bayesroc.decision.posing import given, pose_to_solve
from bayesroc.errors import InputError
from bayesroc.limits.constraints import Constraint
from bayesroc.options import DEFAULT_CI_PROB
from bayesroc.posterior import Posterior, Posteriors, fit_of
from bayesroc.production.monitoring import Monitoring
from bayesroc.production.replacement import Replacement
from bayesroc.reporting import (
    check_sections,
    collection_sections,
    data_sections,
    meta_sections,
    production_sections,
    rule_sections,
    study_sections,
    threshold_sections,
)
from bayesroc.reporting.blocks import Block, outcome_of_checks, warnings_beyond
from bayesroc.reporting.diagnostics import Diagnostics, joined
from bayesroc.reporting.subject import Request, Scope, Subject
from bayesroc.text.blocks import Text

Written = list[tuple[str, list[Block]]]


class Section(NamedTuple):
    heading: str
    write: Callable[[Subject], Iterable[Block]]
    scope: Scope


_ANY_THRESHOLD = Scope.THRESHOLD | Scope.MEMBER
_ANY_RULE = Scope.THRESHOLD | Scope.OTHER_RULE
# In the page's order. A section that yields nothing is left out.
SECTIONS = [
    Section("Pooled accuracy", meta_sections.meta_analysis, Scope.THRESHOLD | Scope.NO_RULE),
    Section("Verdict", threshold_sections.verdict, _ANY_THRESHOLD),
    Section("Recommendation", rule_sections.recommendation, Scope.OTHER_RULE),
    Section("The data", data_sections.data, _ANY_RULE | Scope.MEMBER | Scope.NO_RULE),
    Section("Accuracy", threshold_sections.accuracy, _ANY_THRESHOLD),
    Section("Recommendation", threshold_sections.recommendation, _ANY_THRESHOLD),
    Section("The threshold in use", threshold_sections.in_use, _ANY_THRESHOLD),
    Section("The rule in use", rule_sections.in_use, Scope.OTHER_RULE),
    Section("The rule in production", production_sections.monitoring, _ANY_RULE),
    Section("The new model", production_sections.replacement, _ANY_RULE),
    Section("The known groups", threshold_sections.known_groups, Scope.THRESHOLD),
    Section("Costs by case", threshold_sections.costs_by_case, Scope.THRESHOLD),
    Section("Evidence", threshold_sections.evidence, _ANY_THRESHOLD),
    Section("Evidence", rule_sections.evidence, Scope.OTHER_RULE),
    Section("Other prevalences", rule_sections.other_prevalences, Scope.OTHER_RULE),
    Section("Checks", check_sections.checks, _ANY_RULE | Scope.NO_RULE),
    Section("Sampling", check_sections.sampling, Scope.THRESHOLD),
    Section("Model fit", check_sections.model_fit, Scope.THRESHOLD | Scope.NO_RULE),
    Section("Other costs and prevalences", study_sections.costs, Scope.THRESHOLD),
    Section("Net benefit", study_sections.net_benefit, Scope.THRESHOLD),
    Section("The prior", study_sections.prior, Scope.THRESHOLD),
    Section("More data", study_sections.more_data, Scope.THRESHOLD),
    Section("Methods", data_sections.methods, _ANY_RULE | Scope.MEMBER | Scope.NO_RULE),
    Section("To reproduce", data_sections.reproduction, _ANY_RULE | Scope.MEMBER),
    Section("Appendix", rule_sections.to_ship, _ANY_RULE),
]
_VERDICTS = (threshold_sections.verdict, rule_sections.recommendation)
_MOST_WITH_PLOTS = 6  # members; each adds eight plots to the page
# The page ignores the user's style. Text stays text, and the same input gives the same bytes.
_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "bayesroc"}]


def report(
    posterior: Posterior | Posteriors | Replacement | Monitoring,
    payoff: Any = None,
    path: FilePath | None = None,
    current_threshold: Any = None,
    *,
    ci_prob: float = DEFAULT_CI_PROB,
    title: str | None = None,
    score_name: str | None = None,
    constraints: Constraint | Iterable[Constraint] = (),
    quantile: float | None = None,
    max_loss: float | None = None,
    loss_probability: float | None = None,
    joint_probability: float | None = None,
    joint: Constraint | Iterable[Constraint] | None = None,
    shares: Mapping[Any, float] | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    probability: float | None = None,
    replacement: Replacement | None = None,
    monitoring: Monitoring | None = None,
) -> Diagnostics:
    """Write the decision, its checks and its sensitivity as one HTML file that needs no network.

    Warnings go on the page and in the result, and are not raised. If anything fails, an older
    file stays whole.

    Parameters
    ----------
    posterior : Posterior, Posteriors, Replacement or Monitoring
        Several posteriors get an overview and a short section each. A result of `replace_model` or
        `monitor` gets a page of its own, and needs only a `path`.
    payoff : Payoff, Utility, callable, str or list of Action
        For classes, also a dict with one for each. For a meta-analysis, it may be None.
    path : str or path-like
    current_threshold : float, Policy, or a dict by group or rival, optional
        A rule in use, to audit. With limits or ``max_loss``, that is the check ``in_use``.
    ci_prob : float, default 0.95
    title : str, optional
        The page's heading.
    score_name : str, optional
        What to call the score on the axes.
    constraints, quantile, max_loss, loss_probability, joint_probability : optional
        As for `decide`, or for `triage`.
    joint, shares : optional
        As for `decide_each`. The page is then about a threshold for each group.
    sensitivity, specificity, probability : float, optional
        As for `grey_zone`, with a payoff of None.
    replacement : Replacement, optional
    monitoring : Monitoring, optional
        Each gets a section, and a check that fails unless it passed.

    Returns
    -------
    Diagnostics
        As from `diagnose`.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], rng=0)
    >>> br.report(posterior, br.Payoff.from_eer(0.2), "report.html", 0.5).passed
    True
    """
    for name, text in (("title", title), ("score_name", score_name)):
        if not isinstance(text, str | None):
            raise _checks.refuse(name, "a string", text)
    ci_prob = _checks.probability("ci_prob", ci_prob)
    if path is None:
        raise InputError("path must name the page to write; got none")
    check_target(path)
    limits = given(
        constraints=constraints,
        quantile=quantile,
        joint_probability=joint_probability,
        joint=joint,
        shares=shares,
        sensitivity=sensitivity,
        specificity=specificity,
        probability=probability,
    )
    loss = given(max_loss=max_loss, loss_probability=loss_probability)
    results = given(replacement=replacement, monitoring=monitoring)
    for name, kind in (("replacement", Replacement), ("monitoring", Monitoring)):
        if name in results:
            _checks.instance(name, results[name], kind)
    request = Request(payoff, current_threshold, ci_prob, score_name, limits, loss, results)
    with matplotlib.style.context(_STYLE):
        if isinstance(posterior, Replacement | Monitoring):
            default_title, written, diagnostics = production_sections.alone(posterior, request)
        else:
            default_title, written, diagnostics = _on_posterior(posterior, request)
    page = _render(written, default_title if title is None else title)
    write_bytes(path, page.encode(errors="replace"))
    return diagnostics


def _on_posterior(
    posterior: Posterior | Posteriors, request: Request
) -> tuple[str, Written, Diagnostics]:
    """The page's default title, its sections and its checks."""
    if _only_pools_studies(posterior, request):
        problem, title = None, "Meta-analysis"
    else:
        payoff, in_use = request.payoff, request.current_threshold
        problem = pose_to_solve(posterior, payoff, request.limits, request.loss, in_use)
        title = "Choice of threshold"
    if problem is None and request.results:
        raise InputError(
            f"{next(iter(request.results))} needs a page on one rule. Give it to report alone"
        )
    if problem is None and isinstance(posterior, Posteriors):
        return title, *_write_each(posterior, request)
    subject = Subject(posterior, problem, request)
    return title, _write(subject), subject.diagnostics


def _only_pools_studies(posterior: Posterior | Posteriors, request: Request) -> bool:
    """Whether it is a meta-analysis, and nothing asks for a rule."""
    if request.payoff is not None or request.current_threshold is not None:
        return False
    is_meta_analysis = isinstance(posterior, Posterior) and fit_of(posterior).bivariate is not None
    return is_meta_analysis and not (request.limits or request.loss)


def _sections(scope: Scope) -> list[Section]:
    return [section for section in SECTIONS if scope in section.scope]


def _write(subject: Subject) -> Written:
    sections = _sections(subject.scope)
    written = [(section.heading, list(section.write(subject))) for section in sections]
    for index, section in enumerate(sections):
        if section.write in _VERDICTS:
            _, verdict = written[index]
            verdict += list(_later_doubts(written[index + 1 :], verdict))
    return written


def _later_doubts(later: Written, verdict: list[Block]) -> Iterator[Text]:
    """A line for each section that has warnings which the verdict lacks."""
    for heading, blocks in later:
        texts = [block for block in blocks if isinstance(block, Text) and block not in verdict]
        if doubts := [text.text for text in texts if text.style == "warning"]:
            others = f" That section has {len(doubts) - 1} more." if doubts[1:] else ""
            yield Text(f'{doubts[0]} (From "{heading}".{others})', "warning")


def _write_each(posteriors: Posteriors, request: Request) -> tuple[Written, Diagnostics]:
    """An overview, then each member's sections under its name; and all their checks as one."""
    lead, *overview = collection_sections.overview(posteriors, request)
    sections = _sections(Scope.MEMBER)
    if len(posteriors) > _MOST_WITH_PLOTS:
        sections = [
            section for section in sections if section.write is not threshold_sections.evidence
        ]
    written, by_member = [], {}
    for name, subject in collection_sections.members(posteriors, request):
        written.append((name, [block for section in sections for block in section.write(subject)]))
        by_member[name] = subject.diagnostics
    diagnostics = joined(by_member)
    top = [lead, outcome_of_checks(diagnostics), *warnings_beyond(diagnostics, overview)]
    return [("Overview", [*top, *overview]), *written], diagnostics


def _render(written: Written, title: str) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(
        files("bayesroc.reporting").joinpath("page.html").read_text("utf-8")
    )
    return template.render(title=title, sections=[section for section in written if section[1]])
