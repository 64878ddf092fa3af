"""The public face of a fit, and collections of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayesroc import _checks
from bayesroc._names import name_of
from bayesroc._random import fixed_rng
from bayesroc._types import Array, FilePath
from bayesroc.data.counts import Counts
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.findings import Finding
from bayesroc.models.base import Fit
from bayesroc.models.prevalence import with_prevalence
from bayesroc.posterior.shift import Shift
from bayesroc.text.findings import as_warnings
from bayesroc.text.judge import Judge

if TYPE_CHECKING:
    import xarray as xr

_MOST_NAMED = 8  # members that a repr lists


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Joint draws of TPR, FPR and prevalence at every threshold. `fit` and `load` return one.

    Attributes
    ----------
    datatree : xarray.DataTree
        For ArviZ. Its ``posterior`` group has ``tpr`` and ``fpr`` of shape (chain, draw,
        threshold) and ``prevalence`` of shape (chain, draw). The draws are read-only. Where the
        model has them, ``prior``, ``log_prior``, ``observed_data``, ``posterior_predictive`` and
        ``log_likelihood`` come too; the last three are by case, in the rows' order.
    thresholds : ndarray of shape (thresholds,)
        In the user's units, from "flag everybody" to "flag nobody".
    counts : Counts or None
        The data that were fitted.
    groups : Posteriors
        After a fit with ``groups``, each one's. The posterior itself is that of all the groups
        together; for the hierarchical model, that of a new group.
    shift : Shift
        After `adapt`, what moved, and how much rests on assumption.
    judge : Judge
        After `fit_noisy` with some cases checked: how good the noisy label is, and its worth.
    warnings : tuple of ReliabilityWarning
        Those raised by the fit.

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior = br.fit([0, 0, 1, 1], [1, 2, 2, 3], rng=0)
    >>> posterior.datatree["posterior"]["tpr"].shape
    (4, 1000, 4)
    """

    _fit: Fit

    @classmethod
    def from_datatree(
        cls, tree: Any, counts: Counts | None = None, *, higher_is_positive: bool | None = None
    ) -> Posterior:
        """Take draws from your own model, for use with `decide` and the rest.

        Without `counts`, all rests on the draws alone. It can't be refitted. An unchanged
        ``posterior.datatree`` or ``posterior.to_arviz()`` comes back whole, and so does a selection
        of its chains or draws. Of one that was edited, only the ``posterior`` group counts: to
        choose by the default's curve of risk, pass ``tree["risk_curve"]``.

        Parameters
        ----------
        tree : xarray.DataTree, or what ``pymc.sample`` returns
            Its ``posterior`` group needs ``tpr`` and ``fpr`` over (chain, draw, threshold), with
            the thresholds as that coordinate, and ``prevalence`` over (chain, draw). Every draw
            must be monotone. "Nobody" and "everybody" are added if they are missing. Any other
            variables are kept, and their convergence is checked.
        counts : Counts, optional
            The cases that your model was fitted to, at the tree's thresholds. Guarantees must then
            pass the test on the counts too, and figures for new cases are cross-validated. Leave
            it out if your model corrects the labels or the prevalence.
        higher_is_positive : bool, optional
            By default, read from the way that the rates run; True if there is one threshold.

        Returns
        -------
        Posterior

        Warns
        -----
        ReliabilityWarning
            If one of your other variables has not converged.

        Examples
        --------
        >>> import bayesroc as br
        >>> tree = br.fit([0, 0, 1, 1], [1, 2, 3, 4]).datatree
        >>> br.Posterior.from_datatree(tree.sel(draw=slice(0, 99)))
        <Posterior: auto model, 400 draws at 5 thresholds, 2 positives (class '1'), 2 negatives>
        """
        from bayesroc.posterior.own_draws import from_own_tree

        return cls(from_own_tree(tree, counts, higher_is_positive))

    @cached_property
    def datatree(self) -> xr.DataTree:
        from bayesroc.posterior.trees import posterior_tree

        return posterior_tree(self._fit)

    def to_arviz(self) -> Any:
        """Return `datatree` as the type that the installed ``arviz`` takes.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.fit([0, 1, 1], [1, 2, 3]).to_arviz().posterior["prevalence"].shape
        (4, 1000)
        """
        from bayesroc.posterior.inference_data import for_arviz

        return for_arviz(self.datatree)

    @property
    def thresholds(self) -> Array:
        return self._fit.scale.thresholds

    @property
    def counts(self) -> Counts | None:
        return self._fit.counts

    @property
    def warnings(self) -> tuple[ReliabilityWarning, ...]:
        return as_warnings(self._fit.findings)

    @cached_property
    def groups(self) -> Posteriors:
        if not self._fit.members:
            raise InputError(f"posterior must be fitted with groups= to have groups; got {self!r}")
        return Posteriors("groups", self._fit.members)

    @cached_property
    def shift(self) -> Shift:
        return Shift.of(self._fit)

    @cached_property
    def judge(self) -> Judge:
        return Judge.of(self._fit.evidence)

    def at_prevalence(self, prevalence: float) -> Posterior:
        """Return the posterior for a known share of positives, with no new fit.

        Examples
        --------
        >>> import bayesroc as br
        >>> rare = br.fit([0, 0, 1, 1], [1, 2, 3, 4]).at_prevalence(0.25)
        >>> float(rare.datatree["posterior"]["prevalence"].mean())
        0.25
        """
        prevalence = _checks.probability("prevalence", prevalence)
        return Posterior(with_prevalence(self._fit, prevalence, fixed_rng("prevalence")))

    def save(self, path: FilePath) -> None:
        """Write a netCDF file for `load`. If the write fails, an older file stays whole.

        Parameters
        ----------
        path : str or path-like

        Examples
        --------
        >>> import bayesroc as br
        >>> br.fit([0, 1, 1], [1, 2, 3]).save("posterior.nc")
        """
        from bayesroc.posterior.storage import write

        write(self._fit, path)

    def __repr__(self) -> str:
        fit = self._fit
        parts = [f"{fit.size:,} draws at {len(self.thresholds):,} thresholds"]
        if counts := fit.counts or fit.group:
            label = f" (class {counts.positive_class!r})" if counts.positive_class else ""
            parts.insert(0, f"{fit.name} model")
            parts.append(f"{counts.seen[0]:,.10g} positives{label}")
            parts.append(f"{counts.seen[1]:,.10g} negatives")
            if counts.stated:
                parts[-1] += " by a noisy label"
            if counts.unlabelled is not None:
                kind = "with only a noisy label" if counts.judged else "unlabelled"
                parts.append(f"{counts.unlabelled.sum():,.10g} {kind}")
            if counts.follow_up:
                parts.append(f"{counts.follow_up[0].censored:,} censored")
        if fit.bivariate:
            sensitivity, specificity = fit.bivariate.medians()
            parts[1] = (
                f"{len(fit.members)} studies, pooled sensitivity {sensitivity:.3g} and "
                f"specificity {specificity:.3g}"
            )
        return f"<Posterior: {', '.join(parts)}>"


def fit_of(posterior: Posterior) -> Fit:
    """Check a ``posterior`` argument, and open it for the package's own use."""
    _checks.instance("posterior", posterior, Posterior)
    return posterior._fit


class Posteriors(Mapping[str, Posterior]):
    """A read-only dict of posteriors: one for each class, rival model or group.

    Keys are text, and are looked up as text: ``posteriors[3]`` is ``posteriors["3"]``.

    Attributes
    ----------
    kind : {"classes", "models", "groups"}
    left_out : tuple of str
        The classes that could not be fitted, since no case has them or every case does.
    warnings : tuple of ReliabilityWarning
        One that names those, if there are any. Each posterior has its own besides.

    Examples
    --------
    >>> import bayesroc as br
    >>> br.fit_confusion([[8, 2], [1, 9]], classes=["cat", "dog"])
    <Posteriors of 2 classes: 'cat', 'dog'>
    """

    def __init__(self, kind: str, fits: Mapping[str, Fit], left_out: tuple[str, ...] = ()) -> None:
        self.kind, self.left_out = kind, left_out
        self._members = {name: Posterior(fit) for name, fit in fits.items()}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (Finding("class-left-out", classes=self.left_out),) if self.left_out else ()

    @property
    def warnings(self) -> tuple[ReliabilityWarning, ...]:
        return as_warnings(self.findings)

    def __getitem__(self, name: Any) -> Posterior:
        return self._members[str(name) if str(name) in self._members else name_of(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def save(self, path: FilePath) -> None:
        """Write them all to one netCDF file for `load`.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.fit_confusion([[8, 2], [1, 9]]).save("classes.nc")
        >>> list(br.load("classes.nc"))
        ['0', '1']
        """
        from bayesroc.posterior.storage import write

        fits = {name: posterior._fit for name, posterior in self.items()}
        write((self.kind, fits, self.left_out), path)

    def __repr__(self) -> str:
        names = ", ".join(map(repr, list(self)[:_MOST_NAMED]))
        if len(self) > _MOST_NAMED:
            names += ", ..."
        without = f"; without {', '.join(map(repr, self.left_out))}" if self.left_out else ""
        return f"<Posteriors of {len(self)} {self.kind}: {names}{without}>"


def load(path: FilePath) -> Any:
    """Read a file written by `Posterior.save` or `Posteriors.save`.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Posterior or Posteriors
        Whichever was saved.

    Raises
    ------
    InputError
        If the file is missing, damaged, not bayesroc's, or from a newer release.

    Examples
    --------
    >>> import bayesroc as br
    >>> br.fit([0, 1, 1], [1, 2, 3]).save("posterior.nc")
    >>> br.load("posterior.nc").thresholds
    array([-inf,   2.,   3.,  inf])
    """
    from bayesroc.posterior.storage import read

    saved = read(path)
    return Posterior(saved) if isinstance(saved, Fit) else Posteriors(*saved)
