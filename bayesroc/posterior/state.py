"""What a posterior holds, as plain arrays. Models fill it in, and the decision layer reads it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.scale import Scale
from bayesroc.errors import ReliabilityWarning
from bayesroc.priors import Beta, Prior

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Settings:
    """The arguments of a fit, kept so that it can be repeated or varied."""

    model: str
    prior: Prior
    prevalence: float | Beta | None
    sampler: str | None
    draws: int
    chains: int
    seed: int


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """Joint draws, and whatever else their model knows. All but the rates is optional.

    Attributes
    ----------
    draws
        Arrays whose first axis runs over all chains' draws: ``tpr`` and ``fpr`` (draw,
        threshold) and ``prevalence`` (draw,). ``tpr_beyond`` and ``fpr_beyond`` (draw, 2) are
        the rates at finite thresholds under and over every observed score; without them, such a
        threshold flags everybody or nobody. ``sample_prevalence`` is that of the test set, kept
        when ``prevalence`` has been replaced. ``log_prior`` is for power-scaling. With amounts,
        ``caught`` is like ``tpr``, but counts each positive by its amount.
    exact
        Quantities free of Monte Carlo error. ``tpr``, ``fpr``, ``prevalence``, ``tp`` and ``fp``
        are posterior means, the last two of the joint outcome probabilities; the draws' means
        stand in for any that is absent. ``tpr_prior`` and ``fpr_prior`` are pseudo-counts (a, b),
        present only if each finite threshold's rate is that Beta updated by the counts.
        ``bin_amount`` is the mean amount of a positive in each bin.
    curve
        ``"steps"``: draws put mass on the observed cases alone, so optima are spread over the
        gaps and slopes come from the concave hull. ``"smooth"``: a draw's own slopes hold, and
        some optima come from the counts, in case the true curve is rougher.
        ``"unknown"``: slopes come from the hull, and optima stay where they are.
    members
        The known groups of a hierarchical fit, on the same scale. The state itself is then a new
        group, whose ``tilt`` and ``tilt_score`` say how its curves move with its prevalence.
    extras
        Further groups for ArviZ, such as ``sample_stats``.
    """

    scale: Scale
    chains: int
    draws: Mapping[str, Array]
    exact: Mapping[str, Array] = field(default_factory=dict)
    curve: str = "unknown"
    counts: Counts | None = None
    settings: Settings | None = None
    warnings: tuple[ReliabilityWarning, ...] = ()
    members: Mapping[str, State] = field(default_factory=dict)
    extras: Mapping[str, xr.Dataset] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (*self.draws.values(), *self.exact.values()):
            array.flags.writeable = False

    @property
    def size(self) -> int:
        """The number of draws, over all chains."""
        return len(self.draws["prevalence"])

    @property
    def evidence(self) -> Counts | None:
        """The counts in independent cases, for whatever depends on the sample's size."""
        return self.counts and self.counts.effective

    @cached_property
    def means(self) -> Mapping[str, Array]:
        """Posterior means of the rates and of the joint outcome probabilities."""
        if "tp" in self.exact:
            return self.exact
        tpr, fpr, prevalence = (self.draws[name] for name in ("tpr", "fpr", "prevalence"))
        return {
            "tpr": tpr.mean(axis=0),
            "fpr": fpr.mean(axis=0),
            "prevalence": prevalence.mean(),
            "tp": prevalence @ tpr / self.size,
            "fp": (1 - prevalence) @ fpr / self.size,
        }
