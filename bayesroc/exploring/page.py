"""One HTML page on which a reader tries other costs, prevalences and thresholds."""

import base64
import hashlib
import html
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2

from bayesroc import _checks
from bayesroc._atomic import check_target, write_bytes
from bayesroc._types import FilePath
from bayesroc._version import __version__
from bayesroc.data.scale import Place
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.exploring.tables import Record, tabulate
from bayesroc.limits.constraints import Constraint
from bayesroc.models.base import Fit
from bayesroc.options import DEFAULT_CASES_PER_MONTH, DEFAULT_CI_PROB
from bayesroc.posterior import Posterior, Posteriors, fit_of
from bayesroc.sensitivity.tipping import TOLERATED_SHARE
from bayesroc.solvers.by_slope import SLOPES
from bayesroc.solvers.curve import GainCurve
from bayesroc.solvers.doubts import answer_findings, check_is_near_an_edge
from bayesroc.solvers.problem import Cut
from bayesroc.solvers.threshold import ThresholdProblem
from bayesroc.text.basis import basis_words
from bayesroc.text.findings import as_warnings
from bayesroc.text.numbers import number, percent
from bayesroc.utility.objective import as_objective
from bayesroc.utility.payoff import Payoff

MAX_THRESHOLDS = 5000  # each may be some costs' pick, and adds about 150 bytes
MAX_CASES_PER_MONTH = 10**15  # JavaScript's whole numbers are exact a little further
_SCRIPTS = (
    "format",
    "lookup",
    "settings",
    "words",
    "outcomes",
    "charts",
    "rule",
    "controls",
    "main",
)
_STYLES = ("theme", "layout", "controls", "figures")
_FRAME_HEIGHT = 760  # pixels in a notebook: the first screen
_PLAIN_CLASSES = ("1", "1.0", "true", "yes", "none")  # which tell a reader nothing
# What a limit is about, for a reader who knows no ROC curves.
_PLAIN_RATES = {
    "tpr": "the share of positives that are caught",
    "fnr": "the share of positives that are missed",
    "fpr": "the share of negatives that are flagged",
    "tnr": "the share of negatives that are left alone",
    "precision": "the share of flags that are right",
    "npv": "the share of unflagged cases that are negative",
    "share_flagged": "the share of all cases that are flagged",
    "accuracy": "the share of all answers that are right",
    "f1": "the F1 score",
    "lr_positive": "the likelihood ratio of a flag",
    "lr_negative": "the likelihood ratio of no flag",
}


@dataclass(frozen=True, repr=False)
class Exploration:
    """The page that `explore` made. As a notebook cell's last value, it shows inline.

    Attributes
    ----------
    html : str
        The whole page.
    warnings : tuple of ReliabilityWarning
        Those of `decide` at the settings with which it opens.

    Examples
    --------
    >>> import bayesroc as br
    >>> page = br.explore(br.fit([0, 0, 1, 1], [1, 2, 3, 4], draws=50), br.Payoff.from_eer(1))
    >>> page.html[:15]
    '<!DOCTYPE html>'
    """

    html: str
    warnings: tuple[ReliabilityWarning, ...]

    def __repr__(self) -> str:
        return f"<Exploration: a page of {len(self.html.encode()) / 1000:,.0f} kB>"

    def _repr_html_(self) -> str:
        # A frame of its own keeps its ids and styles apart from the notebook's and other pages'.
        return (
            '<iframe title="Explore the threshold" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: {_FRAME_HEIGHT}px; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def explore(
    posterior: Posterior,
    payoff: Payoff,
    path: FilePath | None = None,
    current_threshold: Any = None,
    constraints: Constraint | Iterable[Constraint] = (),
    *,
    cases_per_month: int = DEFAULT_CASES_PER_MONTH,
    ci_prob: float = DEFAULT_CI_PROB,
    joint_probability: float | None = None,
    title: str | None = None,
    score_name: str | None = None,
) -> Exploration:
    """Make one HTML page with sliders for the costs, the prevalence and a threshold.

    It needs no network, and holds no row of the test set. It opens at the threshold of
    `decide`. At other settings it may be up to two test cases off, so that single scores stay
    private. Warnings go on the page and in the result, and are not raised. If anything fails, an
    older file stays whole.

    Parameters
    ----------
    posterior : Posterior
        Of at most 5,000 thresholds, and fitted without ``amount``.
    payoff : Payoff
        The page opens at these values. Once a reader changes a setting, uncertain ones count as
        known.
    path : str or path-like, optional
        The file to write. A notebook needs none.
    current_threshold : float, level or Policy, optional
        The reader's own threshold, to begin with.
    constraints : sequence of AtMost and AtLeast
        As for `decide`. If one depends on the prevalence, as precision does, the page offers the
        posterior's prevalence and four round ones near it.
    cases_per_month : int, default 1000
    ci_prob : float, default 0.95
    joint_probability : float, optional
        As for `decide`.
    title : str, optional
        The page's heading.
    score_name : str, optional
        What to call the score; by default, its column's name.

    Returns
    -------
    Exploration

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], draws=100, rng=0)
    >>> br.explore(posterior, br.Payoff.from_eer(0.2), "page.html", current_threshold=0.5)
    <Exploration: a page of ... kB>
    """
    for name, text in (("title", title), ("score_name", score_name)):
        if not isinstance(text, str | None):
            raise _checks.refuse(name, "a string", text)
    ci_prob = _checks.probability("ci_prob", ci_prob)
    cases_per_month = _checks.whole("cases_per_month", cases_per_month)
    if cases_per_month > MAX_CASES_PER_MONTH:
        raise _checks.refuse("cases_per_month", "at most 1e15", cases_per_month)
    if path is not None:
        check_target(path)
    fit = _shown_fit(posterior)
    problem = ThresholdProblem(
        fit, _shown_payoff(payoff), constraints=constraints, joint_probability=joint_probability
    )
    curve = problem.curve
    curve.check_feasible()
    _check_slope(payoff.optimal_slope(float(curve.curves.means.prevalence)))
    in_use = None if current_threshold is None else _cut_of(problem, current_threshold)

    data = tabulate(curve, in_use, ci_prob) | _settings_record(curve, cases_per_month, ci_prob)
    page = _render(curve, data, title, score_name)
    if path is not None:
        write_bytes(path, page.encode())
    return Exploration(page, as_warnings(answer_findings(curve, Place(curve.pick))))


def _shown_fit(posterior: Any) -> Fit:
    if isinstance(posterior, Posteriors):
        raise InputError(
            f"the page shows one threshold, so it needs one Posterior; got {posterior!r}. Make a "
            "page for each"
        )
    fit = fit_of(posterior)
    if fit.has_amounts:
        raise InputError(
            "the page can't show a fit with amounts: its sliders price every miss alike, and its "
            "tables would give away single cases' amounts. Fit without them, or write a report"
        )
    if len(fit.scale.cuts) > MAX_THRESHOLDS:
        raise InputError(
            f"the page holds at most {MAX_THRESHOLDS:,} thresholds; got {len(fit.scale.cuts):,}. "
            "Fit with fewer"
        )
    return fit


def _shown_payoff(payoff: Any) -> Payoff:
    if isinstance(payoff, list | tuple):
        raise InputError(
            "the page shows one threshold, so it needs a Payoff; got a list. For several actions, "
            "write a report"
        )
    if not isinstance(objective := as_objective(payoff), Payoff):
        raise InputError(
            f"the page's sliders are costs, so it needs a cost for each error; got {objective!r}, "
            "which has no fixed ones. For that, write a report"
        )
    return objective


def _check_slope(slope: float) -> None:
    if not SLOPES.low <= slope <= SLOPES.high:
        raise InputError(
            f"the page shows costs that ask for an ROC slope from {SLOPES.low:g} to "
            f"{SLOPES.high:g}; got {slope:.3g}"
        )


def _cut_of(problem: ThresholdProblem, threshold: Any) -> Cut:
    (cut,) = problem.evaluate(threshold, "current_threshold").cuts
    check_is_near_an_edge(cut.fit, cut.threshold, cut.place)
    return cut


def _settings_record(curve: GainCurve, cases_per_month: int, ci_prob: float) -> Record:
    return {
        "payoff": curve.values(),
        "hasUncertainCosts": bool(curve.value_draws),
        "cases": cases_per_month,
        "ciProb": ci_prob,
        "toleratedShare": TOLERATED_SHARE,
        "limitCalls": [f"br.{limit!r}" for limit in curve.constraints],
    }


def _limit_words(limit: Constraint) -> str:
    is_share = not limit.rate.startswith(("lr_", "f1"))
    bound = percent(limit.limit) if is_share else number(limit.limit)
    side = "at most" if limit.is_cap else "at least"
    return f"Keep {_PLAIN_RATES[limit.rate]} to {side} {bound}"


def _source(name: str) -> str:
    return files("bayesroc.exploring").joinpath(name).read_text("utf-8")


def _without_imports(module: str) -> str:
    """Each script is a module, for the linter's sake. In the page they share one scope."""
    while module.lstrip().startswith("import "):
        module = module.partition(";\n")[2]
    return module


def _digest(source: str) -> str:
    """By which the page's security policy allows its own script and styles, and nothing else."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _render(curve: GainCurve, data: Record, title: str | None, score_name: str | None) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"digest": _digest, "percent": percent, "limit_words": _limit_words}
    positive_class = data["policy"]["positive_class"]
    page = environment.from_string(_source("page.html")).render(
        title=title or "Where should the threshold be?",
        score_name=score_name or data["policy"]["score"] or "score",
        positive_class=None if str(positive_class).lower() in _PLAIN_CLASSES else positive_class,
        basis=basis_words(curve.fit),
        limits=curve.constraints,
        version=__version__,
        data=data,
        script="".join(_without_imports(_source(f"scripts/{name}.js")) for name in _SCRIPTS),
        styles="".join(_source(f"styles/{name}.css") for name in _STYLES),
    )
    return page.encode(errors="replace").decode()  # half a surrogate pair can't be stored
