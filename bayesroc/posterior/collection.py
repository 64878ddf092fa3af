"""Several posteriors that belong together."""

from collections.abc import Iterator, Mapping
from typing import Any

from bayesroc._types import FilePath
from bayesroc.posterior.result import Posterior
from bayesroc.posterior.state import State


class Posteriors(Mapping[str, Posterior]):
    """A read-only dict of posteriors: one for each class, rival model or group.

    Keys are text, and are looked up as text: ``posteriors[3]`` is ``posteriors["3"]``.

    Attributes
    ----------
    kind : {"classes", "models", "groups"}

    Examples
    --------
    >>> import bayesroc as br
    >>> br.fit_confusion([[8, 2], [1, 9]], classes=["cat", "dog"])
    <Posteriors of 2 classes: 'cat', 'dog'>
    """

    def __init__(self, kind: str, states: Mapping[str, State]) -> None:
        self.kind = kind
        self._members = {name: Posterior(state) for name, state in states.items()}

    def __getitem__(self, name: Any) -> Posterior:
        return self._members[str(name)]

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
        from bayesroc.posterior.tree import collection_tree

        write(collection_tree(self.kind, {name: p._state for name, p in self.items()}), path)

    def __repr__(self) -> str:
        names = ", ".join([*map(repr, list(self)[:8]), *["..."] * (len(self) > 8)])
        return f"<Posteriors of {len(self)} {self.kind}: {names}>"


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

    found = read(path)
    return Posterior(found) if isinstance(found, State) else Posteriors(*found)
