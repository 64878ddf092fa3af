"""The public face of a posterior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayesroc import _checks
from bayesroc._types import Array, FilePath
from bayesroc.data.counts import Counts
from bayesroc.errors import InputError, ReliabilityWarning
from bayesroc.posterior.state import State

if TYPE_CHECKING:
    import xarray as xr

    from bayesroc.posterior.collection import Posteriors


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Joint draws of TPR, FPR and prevalence at every threshold. `fit` and `load` return one.

    Attributes
    ----------
    datatree : xarray.DataTree
        For ArviZ. Its ``posterior`` group has ``tpr`` and ``fpr`` of shape (chain, draw,
        threshold) and ``prevalence`` of shape (chain, draw). The draws are read-only.
    thresholds : ndarray of shape (thresholds,)
        In the user's units, from "flag everybody" to "flag nobody".
    counts : Counts or None
        The data that were fitted.
    groups : Posteriors
        Only for the hierarchical model: each known group's. The posterior itself is a new group's.
    warnings : tuple of ReliabilityWarning
        Those raised by the fit.

    Examples
    --------
    >>> import bayesroc as br
    >>> posterior = br.fit([0, 0, 1, 1], [1, 2, 2, 3], rng=0)
    >>> posterior.datatree["posterior"]["tpr"].shape
    (4, 1000, 4)
    """

    _state: State

    @classmethod
    def from_datatree(cls, tree: Any, *, higher_is_positive: bool | None = None) -> Posterior:
        """Take draws from your own model, for use with `decide` and the rest.

        Intervals then rest on the draws alone, and the posterior can't be refitted. An unchanged
        ``posterior.datatree`` comes back whole.

        Parameters
        ----------
        tree : xarray.DataTree, or what ``pymc.sample`` returns
            Its ``posterior`` group needs ``tpr`` and ``fpr`` over (chain, draw, threshold), with
            the thresholds as that coordinate, and ``prevalence`` over (chain, draw). Every draw
            must be monotone. "Nobody" and "everybody" are added if they are missing.
        higher_is_positive : bool, optional
            By default, read from the way that the rates run; True if there is one threshold.

        Returns
        -------
        Posterior

        Examples
        --------
        >>> import bayesroc as br
        >>> tree = br.fit([0, 0, 1, 1], [1, 2, 3, 4]).datatree
        >>> br.Posterior.from_datatree(tree.sel(draw=slice(0, 99)))
        <Posterior: 400 draws at 5 thresholds>
        """
        from bayesroc.posterior.foreign import from_foreign_tree

        return cls(from_foreign_tree(tree, higher_is_positive))

    @cached_property
    def datatree(self) -> xr.DataTree:
        from bayesroc.posterior.tree import to_tree  # xarray is slow to import

        return to_tree(self._state)

    @property
    def thresholds(self) -> Array:
        return self._state.scale.thresholds

    @property
    def counts(self) -> Counts | None:
        return self._state.counts

    @property
    def warnings(self) -> tuple[ReliabilityWarning, ...]:
        return self._state.warnings

    @cached_property
    def groups(self) -> Posteriors:
        from bayesroc.posterior.collection import Posteriors

        if not self._state.members:
            raise InputError(f"posterior must be hierarchical to have groups; got {self!r}")
        return Posteriors("groups", self._state.members)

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
        from bayesroc.posterior.tree import to_tree

        write(to_tree(self._state), path)

    def __repr__(self) -> str:
        state = self._state
        parts = [f"{state.size:,} draws at {len(self.thresholds):,} thresholds"]
        if state.settings is not None:
            parts.insert(0, f"{state.settings.model} model")
        if state.counts is not None:
            parts.append(f"{state.counts.n_positives:,.10g} positives")
            parts.append(f"{state.counts.n_negatives:,.10g} negatives")
        return f"<Posterior: {', '.join(parts)}>"


def state_of(posterior: Posterior) -> State:
    """Check a ``posterior`` argument, and open it for the package's own use."""
    _checks.instance("posterior", posterior, Posterior)
    return posterior._state
