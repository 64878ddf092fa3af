"""The decision over a grid of other assumptions."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import xarray as xr
from tqdm.auto import tqdm

from bayesroc import _checks
from bayesroc._random import fixed_rng
from bayesroc._types import Array
from bayesroc.data.noisy import as_figure, with_accuracy
from bayesroc.data.scale import Position, Scale
from bayesroc.decision.posing import given, pose
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.models.base import Fit
from bayesroc.models.prevalence import with_prevalence
from bayesroc.models.registry import fit_as_saved, refit
from bayesroc.options import DEFAULT_CI_PROB, MODELS
from bayesroc.policy.rule import Policy
from bayesroc.posterior import Posterior, fit_of
from bayesroc.priors import as_prevalence, as_prior, as_weight, reweighted
from bayesroc.solvers.curve import GainCurve, tied_best
from bayesroc.solvers.grey_zone import GREY_OPTIONS
from bayesroc.solvers.hulls import Hulls
from bayesroc.solvers.problem import Problem
from bayesroc.solvers.threshold import ThresholdProblem
from bayesroc.spelling import spelled
from bayesroc.text.findings import warn
from bayesroc.text.numbers import number
from bayesroc.text.summary import Row, Summarised, Summary
from bayesroc.utility.objective import PayoffLike, as_objective, mean_of
from bayesroc.utility.payoff import Payoff, Reweighed

MAX_CELLS = 100_000
_MOST_WITHOUT_HULLS = 15  # cells that share their draws; for more, the hulls are worth building
_CHECKS: dict[str, Callable[[Any], Any]] = {
    "prior": as_prior,
    "weight": as_weight,
    "prevalence": as_prevalence,
    "eer": lambda eer: _checks.positive("each eer", eer),
    "model": lambda model: _checks.choice("model", model, MODELS),
    "sensitivity": partial(as_figure, "sensitivity"),
    "specificity": partial(as_figure, "specificity"),
}
_FIGURES = ("sensitivity", "specificity")  # of a noisy label; a grey zone's aims share the names


class _RobustFields(NamedTuple):
    threshold: float
    worst_regret: float
    baseline_threshold: float
    baseline_worst_regret: float
    baseline_allowed: bool


class RobustChoice(Summarised, _RobustFields):
    """The threshold whose worst regret over a sweep is least, beside `decide`'s own."""

    scale: Scale

    def summary(self) -> Summary:
        robust, baseline = map(self.scale.text, (self.threshold, self.baseline_threshold))
        regret = number(self.baseline_worst_regret)
        rows = [
            Row(f"Robust choice, {robust}", number(self.worst_regret)),
            Row(
                f"Baseline, {baseline}", regret if self.baseline_allowed else "breaks a constraint"
            ),
        ]
        lead = f"Over these assumptions, the threshold {robust} risks least."
        return Summary([lead], rows, heading="Worst regret per case")


Kind = TypeVar("Kind", bound=Problem)


class _Grid(Generic[Kind]):
    """The cells of a sweep, around the decision that the posterior and payoff give as they are."""

    def __init__(self, baseline: Kind, axes: dict[str, Any]) -> None:
        if baseline.fit is None:
            raise InputError(
                "a sweep by group needs one posterior, fitted with groups; got several"
            )
        self.baseline: Kind = baseline
        self.fit: Fit = baseline.fit
        self.given = {
            name: _listed(name, values) for name, values in axes.items() if values is not None
        }
        self.prior_names: list[str] = []
        if isinstance(named := axes.get("prior"), Mapping):
            self.prior_names = list(map(str, named))
            self.given["prior"] = list(named.values())
        self.axes = {name: list(map(_CHECKS[name], values)) for name, values in self.given.items()}
        self.shape = tuple(map(len, self.axes.values()))
        if not self.axes:
            raise InputError(
                "a sweep must have at least one of prior, prevalence, eer and model, or weight"
            )
        if math.prod(self.shape) > MAX_CELLS:
            raise InputError(f"a sweep must have at most {MAX_CELLS:,} cells; got {self.shape}")
        if "eer" in self.axes and not isinstance(baseline.payoff, Payoff):
            raise InputError(f"eer can only be swept for a Payoff; got {self.baseline.payoff!r}")
        if self.axes.keys() & _FIGURES and not (self.fit.counts and self.fit.counts.stated):
            raise InputError(
                f"{spelled('sensitivity and specificity')} can only be swept for "
                "noisy labels that were fitted with them; got a posterior that was not"
            )

    def coords(self) -> dict[str, list[Any]]:
        coords = {name: list(values) for name, values in self.axes.items()}
        for name, values in coords.items():
            if name == "prior" and self.prior_names:
                coords[name] = self.prior_names
            elif not all(isinstance(value, float) for value in values):
                coords[name] = ["sample" if value is None else str(value) for value in values]
            if len(set(coords[name])) < len(values):
                raise _checks.refuse(name, "free of repeats", coords[name])
        return coords

    def cells(self, progress: bool | None) -> Iterator[tuple[tuple[int, ...], Kind]]:
        hidden = progress is not None and not _checks.flag("progress", progress)
        total = math.prod(self.shape)
        yield from tqdm(
            self._cells(), total=total, disable=hidden, delay=0 if progress else 2, leave=False
        )

    def _cells(self) -> Iterator[tuple[tuple[int, ...], Kind]]:
        def steps(*names: str) -> Iterator[dict[str, int]]:
            swept = [name for name in names if name in self.axes]
            for index in product(*(range(len(self.axes[name])) for name in swept)):
                yield dict(zip(swept, index, strict=True))

        payoff, payoffs = self.baseline.payoff, []
        if isinstance(payoff, Payoff):
            # Costs that sum to 1 make regrets comparable between EERs.
            miss = mean_of(payoff.tp) - mean_of(payoff.fn)
            for eer in self.axes.get("eer", []):
                payoffs.append(Reweighed(payoff, eer, 1 / (miss * (1 + eer))))
        prevalences = self.axes.get("prevalence", [])
        n_sharing = math.prod(
            len(self.axes[name]) for name in ("prevalence", "eer") if name in self.axes
        )
        hulls = Hulls() if n_sharing > _MOST_WITHOUT_HULLS else None
        for outer in steps(*_FIGURES, "model", "prior", "weight"):
            changes = {name: self.axes[name][index] for name, index in outer.items()}
            figures = {name: changes.pop(name) for name in _FIGURES if name in changes}
            if "weight" in changes:
                prior = changes.get("prior") or self.fit.inputs()[1].prior
                changes["prior"] = reweighted(prior, changes.pop("weight"))
            if None in prevalences:
                changes["prevalence"] = None
            fitted = refit(self.fit, **changes)
            if figures:
                fitted = _under_figures(fitted, figures)
            for middle in steps("prevalence"):
                prevalence = prevalences[middle["prevalence"]] if middle else None
                fit = fitted
                fitted_prevalence = fit.settings.prevalence if fit.settings else None
                if prevalence not in (None, fitted_prevalence):
                    fit = with_prevalence(fit, prevalence, fixed_rng("prevalence"))
                for inner in steps("eer"):
                    priced = payoffs[inner["eer"]] if inner else payoff
                    index = outer | middle | inner
                    cell = self.baseline.vary(fit, priced)
                    if hulls and cell.is_one_threshold:
                        cell.terms[0][1].hulls = hulls
                    yield tuple(index[name] for name in self.axes), cell


def _under_figures(fit: Fit, figures: dict[str, Any]) -> Fit:
    """The same noisy labels and seed, under another stated sensitivity or specificity."""
    counts, settings = fit.inputs()
    stated = {name: getattr(counts.stated, name) for name in _FIGURES}
    if stated | figures == stated:
        return fit
    return fit_as_saved(with_accuracy(counts, **stated | figures), settings)


def _figure_axes(options: dict[str, Any], posterior: Posterior, payoff: Any) -> dict[str, Any]:
    """Take out a noisy label's figures. With no payoff, one number is a grey zone's aim instead."""
    counts = fit_of(posterior).counts if isinstance(posterior, Posterior) else None
    takes_numbers = payoff is not None and counts is not None and counts.stated is not None
    names = [name for name in _FIGURES if name in options]
    return {name: options.pop(name) for name in names if takes_numbers or np.ndim(options[name])}


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    if options.get("max_loss") is not None:
        raise InputError(
            f"{spelled('max_loss')} has no meaning in a sweep; tipping_points takes it"
        )
    return given(**options)


def _listed(name: str, values: Any) -> list[Any]:
    listed = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    if not listed:
        raise _checks.refuse(name, "one or more values", values)
    return listed


def sweep(
    posterior: Posterior,
    payoff: Any,
    *,
    prior: Any = None,
    weight: Any = None,
    prevalence: Any = None,
    eer: Any = None,
    model: Any = None,
    policy: Policy | None = None,
    ci_prob: float = DEFAULT_CI_PROB,
    progress: bool | None = None,
    **options: Any,
) -> xr.Dataset:
    """Repeat the decision for every mix of the given assumptions, up to 100,000 of them.

    Only another prior, model or accuracy is refitted. Cells that differ in prevalence or EER share
    their draws, so that noise can't pass for sensitivity.

    Parameters
    ----------
    posterior : Posterior
    payoff : Payoff, Utility, callable, str or list of Action
        With `posterior`, it gives the baseline choice.
    prior, prevalence, model : sequence, optional
        Values of the arguments of `fit`. A prevalence of None is the test set's own. The priors
        may be a dict, whose keys then name them.
    weight : sequence of float, optional
        Weights for the earlier study, if the prior is from `Prior.from_study`.
    eer : sequence of float, optional
        Each reprices a false positive, and scales the two costs to sum to 1; regret is then in
        those units.
    policy : Policy, optional
        A baseline in place of the best rule. Each cell's best rule is then of the same kind.
    ci_prob : float, default 0.95
    progress : bool, optional
        Whether to show a progress bar. By default one appears after 2 seconds.
    **options
        ``constraints`` and ``quantile``, as for `decide`; or the limits of `triage`, `grey_zone`
        or `decide_each`. With ``joint``, even an empty one, each group gets a threshold.
        After `fit_noisy` with no checked case, a sequence of numbers or Betas for ``sensitivity``
        or ``specificity`` is one more axis.

    Returns
    -------
    xarray.Dataset
        Over the axes given: ``best_threshold`` with ``low`` and ``high``, and
        ``regret_of_baseline``, what the baseline choice loses per case in that cell. With
        constraints, ``baseline_allowed`` too; a cell in which no threshold meets them is NaN.
        Several thresholds have a further axis: ``group``, or the ``action`` that each leads to.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], rng=0)
    >>> cells = br.sensitivity.sweep(posterior, br.Payoff.from_eer(0.2), eer=[0.1, 0.2, 0.4])
    >>> cells["regret_of_baseline"].sel(eer=0.2).item()
    0.0
    """
    ci_prob = _checks.probability("ci_prob", ci_prob)
    axes = {"prior": prior, "weight": weight, "prevalence": prevalence, "eer": eer, "model": model}
    axes |= _figure_axes(options, posterior, payoff)
    if payoff is None and not options.keys() & GREY_OPTIONS:
        raise _checks.refuse("payoff", "given, unless the rule is a grey zone", payoff)
    problem = pose(posterior, payoff, _checked(options), policy)
    swept, findings = sweep_problem(problem, axes, policy, ci_prob, progress)
    warn(findings)
    return swept


def sweep_problem(
    baseline: Problem,
    axes: dict[str, Any],
    policy: Policy | None = None,
    ci_prob: float = DEFAULT_CI_PROB,
    progress: bool | None = False,
) -> tuple[xr.Dataset, list[Finding]]:
    """`sweep` for a problem of any kind, with its findings beside it."""
    grid = _Grid(baseline, axes)
    coords, dims = grid.coords(), tuple(grid.axes)
    if "prevalence" in dims and not baseline.follows_prevalence:
        raise InputError("prevalence can't be swept for this model's known groups; got it")
    kept = baseline.solve().policy if policy is None else baseline.evaluate(policy).policy
    figures = np.full((*grid.shape, len(baseline.names), 3), np.nan)
    regret, allowed = np.full(grid.shape, np.nan), np.zeros(grid.shape, dtype=bool)
    for index, cell in grid.cells(progress):
        rule = cell.evaluate(kept)
        guarantees = rule.guarantees(chosen=policy is None)
        allowed[index] = all(guarantee.met for guarantee in guarantees)
        if solution := cell.solve_if_feasible():
            regret[index] = solution.criterion - rule.criterion
            for column, part in enumerate(solution.parts.values()):
                figures[(*index, column)] = part.threshold, *part.optimum_interval(ci_prob)
    n_empty = np.count_nonzero(np.isnan(regret))
    findings = [Finding("no-threshold-qualifies", n_cells=n_empty)] if n_empty else []
    variables = _thresholds(baseline, dims, figures)
    variables["regret_of_baseline"] = dims, np.where(allowed, regret.clip(0), regret)
    if guarantees:
        variables["baseline_allowed"] = dims, allowed
    attrs: dict[str, Any] = {"baseline_policy": kept.to_json(), "ci_prob": ci_prob}
    if baseline.is_one_threshold:
        threshold = kept.thresholds[0]
        if policy is None:  # as `decide` gives it, not rounded for float32 scores
            threshold = baseline.terms[0][1].threshold
        attrs["baseline_threshold"] = threshold
    elif baseline.dim and baseline.names:
        coords[baseline.dim] = list(baseline.names)
    return xr.Dataset(variables, coords, attrs), findings


def _thresholds(baseline: Problem, dims: tuple[str, ...], figures: Array) -> dict[str, Any]:
    """`figures` has the shape (*dims, thresholds, 3). One threshold needs no axis of its own."""
    if not baseline.names:
        return {}
    if baseline.dim is None:
        figures = figures[..., 0, :]
    else:
        dims = (*dims, baseline.dim)
    names = ("best_threshold", "low", "high")
    return {name: (dims, figures[..., column]) for column, name in enumerate(names)}


def judged_in(cell: GainCurve, scale: Scale) -> tuple[Array, Array]:
    """What each of the baseline's thresholds loses in a cell, and whether it is allowed there.

    An earlier study adds thresholds of its own, so the cell's may be others.
    """
    regret, own_scale = cell.criterion[cell.pick] - cell.criterion, cell.fit.scale
    if np.array_equal(own_scale.cuts, scale.cuts):
        return regret, cell.allowed
    regrets, allowed = np.empty(len(scale.cuts)), scale.candidate.copy()
    for index, threshold in enumerate(scale.thresholds):
        edges = own_scale.around(threshold)
        regrets[index] = max(regret[edge.position] for edge in edges)
        if cell.constraints:
            # An infinity meets a limit for certain, unlike a finite threshold beyond the scores.
            allowed[index] &= all(cell.allowed[edge.position] and not edge.beyond for edge in edges)
    return regrets, allowed


def robust_choice(
    posterior: Posterior,
    payoff: PayoffLike,
    *,
    prior: Any = None,
    weight: Any = None,
    prevalence: Any = None,
    eer: Any = None,
    model: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> RobustChoice:
    """Find the threshold with the least worst-case regret over a sweep.

    It suits costs or a prevalence known only as a range. Regret is convex in either, so the two
    ends of a range are enough. The arguments and the units of regret are those of `sweep`.

    Returns
    -------
    named tuple
        ``threshold`` and its ``worst_regret``; ``baseline_threshold`` and
        ``baseline_worst_regret`` for `decide`'s choice. The threshold meets any constraints in
        every cell; ``baseline_allowed`` says whether the baseline does.

    Examples
    --------
    >>> import bayesroc as br
    >>> bank = br.datasets.load_bank_marketing()
    >>> posterior = br.fit(bank["label"], bank["score"], rng=0)
    >>> choice = br.sensitivity.robust_choice(posterior, br.Payoff.from_eer(0.2), eer=[0.1, 1])
    >>> choice.worst_regret < choice.baseline_worst_regret
    True
    """
    axes = {"prior": prior, "weight": weight, "prevalence": prevalence, "eer": eer, "model": model}
    axes |= _figure_axes(options, posterior, payoff)
    problem = ThresholdProblem(fit_of(posterior), as_objective(payoff), **_checked(options))
    grid, baseline, scale = _Grid(problem, axes), problem.curve, problem.fit.scale
    thresholds = scale.thresholds
    worst, allowed = np.zeros(len(thresholds)), np.ones(len(thresholds), dtype=bool)
    for index, problem in grid.cells(progress):
        cell = problem.curve
        if not cell.allowed.any():
            where = {
                name: values[i] for (name, values), i in zip(grid.given.items(), index, strict=True)
            }
            raise InputError(
                f"constraints must leave a threshold in each cell; got none at {where}"
            )
        regret, allowed_here = judged_in(cell, scale)
        worst = np.maximum(worst, regret)
        allowed &= allowed_here
    if not allowed.any():
        raise InputError(
            "constraints must leave one threshold in every cell of the sweep; got none"
        )
    tied = tied_best(-worst, allowed)
    pick = tied[len(tied) // 2]
    choice = RobustChoice(
        Position(thresholds[pick]) if scale.levels else float(thresholds[pick]),
        float(worst[pick]),
        baseline.threshold,
        float(worst[baseline.pick]),
        bool(allowed[baseline.pick]),
    )
    choice.scale = scale
    return choice
