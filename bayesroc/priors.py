"""Priors on the rates and on prevalence: Betas, at one threshold or none, and earlier studies."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from pkgutil import resolve_name
from typing import Any

from bayesroc import _checks
from bayesroc._pickles import PickledByName
from bayesroc.errors import InputError


@dataclass(frozen=True)
class Beta(PickledByName):
    """A Beta distribution, read as `a` successes and `b` failures already seen.

    Wherever one is asked for, SciPy's ``stats.beta(a, b)`` and PreliZ's ``Beta`` will do too.

    Parameters
    ----------
    a, b : float
        Pseudo-counts, 0 or more.

    Examples
    --------
    >>> import bayesroc as br
    >>> br.Beta(5, 95)  # about 5%, known as well as from 100 cases
    Beta(a=5.0, b=95.0)
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        for name in ("a", "b"):
            value = _checks.non_negative(f"Beta's {name}", getattr(self, name))
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return f"Beta({self.a:g}, {self.b:g})"

    def after(self, successes: float, trials: float) -> "Beta":
        """Return the posterior, after some `successes` in some `trials`.

        Examples
        --------
        >>> import bayesroc as br
        >>> br.Beta(1, 1).after(69, 109)
        Beta(a=70.0, b=41.0)
        """
        failures = trials - successes
        if math.isclose(successes, trials):  # sums of weighted cases differ by rounding
            failures = 0
        return Beta(self.a + float(successes), self.b + float(failures))


def as_beta(value: Any) -> Beta | None:
    """Ours, SciPy's or PreliZ's; None for anything else. Neither library need be imported."""
    if isinstance(value, Beta):
        return value
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    if library == "preliz" and kind.__name__ == "Beta":
        shapes = value.alpha, value.beta
    elif library == "scipy" and repr(value)[:5] == "Beta(":
        # From stats.make_distribution, whose classes all have one name.
        shapes = value.a, value.b
    elif library == "scipy" and getattr(getattr(value, "dist", None), "name", "") == "beta":
        given = dict(zip(("a", "b", "loc", "scale"), value.args, strict=False)) | value.kwds
        if given.get("loc", 0) != 0 or given.get("scale", 1) != 1:
            raise _checks.refuse("a SciPy beta", "on 0 to 1, with no loc or scale", given)
        shapes = given["a"], given["b"]
    else:
        return None
    a, b = (shape.item() if getattr(shape, "size", 0) == 1 else shape for shape in shapes)
    return Beta(a, b)


LAPLACE = Beta(1, 1)
NAMED_PRIORS = {"laplace": LAPLACE, "jeffreys": Beta(0.5, 0.5), "haldane": Beta(0, 0)}


@dataclass(frozen=True, repr=False)
class Study(PickledByName):
    """An earlier test set's bins that hold cases, as `Counts` has them, and what a case weighs.

    Plain tuples, so that a prior can be compared, hashed and written as JSON.
    """

    weight: float
    positives: tuple[float, ...]
    negatives: tuple[float, ...]
    lowest: tuple[float, ...]
    highest: tuple[float, ...]
    higher_is_positive: bool
    float32: bool
    levels: tuple[str, ...]
    detection_limit: float | None
    positive_class: str
    had_outside_prevalence: bool = False  # so that its share of positives is not the population's

    def __str__(self) -> str:
        return (
            f"an earlier study of {sum(self.positives):,.10g} positives and "
            f"{sum(self.negatives):,.10g} negatives, at weight {self.weight:g}"
        )

    def __repr__(self) -> str:
        return f"<{self}>"


@dataclass(frozen=True, repr=False)
class Prior(PickledByName):
    """A Beta prior for each rate. One that is left out is Laplace's, Beta(1, 1).

    For the cases of an earlier test set, see `from_study`.

    Parameters
    ----------
    tpr, fpr : Beta, optional
        The prior of that rate at the threshold `at`. Without one, it holds at every finite
        threshold. So unless there is only one, it may be worth at most 20 cases, or as few as 10
        if the test set has under 40 of that class.
    prevalence : Beta, optional
        The prior of prevalence, which the test set then updates. To replace the test set's
        prevalence, pass ``prevalence=`` to `fit`.
    at : float or str, optional
        The threshold, or the level, that `tpr` and `fpr` are about. How each class is spread on
        either side of it is left to the test set.

    Examples
    --------
    >>> import bayesroc as br
    >>> print(br.Prior(fpr=br.Beta(0.5, 0.5)))
    TPR Beta(1, 1), FPR Beta(0.5, 0.5), prevalence Beta(1, 1)
    >>> print(br.Prior(tpr=br.Beta(70, 41), fpr=br.Beta(40, 185), at=128))
    TPR Beta(70, 41) and FPR Beta(40, 185) at 128
    """

    tpr: Beta = LAPLACE
    fpr: Beta = LAPLACE
    prevalence: Beta = LAPLACE
    _: KW_ONLY
    # The first release's pickles lack these two, and so get the defaults.
    at: float | str | None = None
    study: Study | None = None

    def __post_init__(self) -> None:
        for name in ("tpr", "fpr", "prevalence"):
            given = getattr(self, name)
            beta = as_beta(given) or given
            _checks.instance(f"Prior's {name}", beta, Beta)
            object.__setattr__(self, name, beta)
        if self.at is not None and not isinstance(self.at, str):
            # A decision's threshold among levels is a position, which a saved prior would forget.
            if type(self.at).__name__ == "Position":
                raise _checks.refuse("Prior's at", "the level's name, not its position", self.at)
            number = _checks.number("Prior's at", self.at)
            if math.isinf(number):
                raise _checks.refuse("Prior's at", "a finite threshold", self.at)
            # On a scale of levels, a whole number names one and a float is a position.
            is_whole = hasattr(self.at, "__index__")
            object.__setattr__(self, "at", int(number) if is_whole else number)
        if self.study is not None:
            _checks.instance("Prior's study", self.study, Study)
            if self.at is not None or set(self.betas) != {LAPLACE}:
                raise InputError("a prior from a study must have no Beta and no at; got both")

    @classmethod
    def from_study(cls, earlier: Any, *, weight: float = 1.0) -> "Prior":
        """Take the cases of an earlier test set as the prior, at a discount.

        They inform the rates, prevalence and the choice, but no guarantee. The fit warns if the
        new cases conflict with them.

        Parameters
        ----------
        earlier : Posterior or Counts
            Of the same score, on other cases. A posterior that had a study as its own prior
            brings that one's cases too, at the weight that they had. If it was fitted with
            ``prevalence=``, the new fit needs that option too.
        weight : float, default 1
            What an earlier case counts for: 1 pools the two samples, and 0 leaves it out.

        Returns
        -------
        Prior

        Examples
        --------
        >>> import bayesroc as br
        >>> last_year = br.Counts.from_cases([0, 0, 1, 0, 1], [1, 2, 3, 4, 5])
        >>> print(br.Prior.from_study(last_year, weight=0.5))
        an earlier study of 2 positives and 3 negatives, at weight 0.5
        """
        # Counts and posteriors are built on this module, so it can't import them.
        study_of = resolve_name("bayesroc.fitting.earlier:study_of")
        return cls(study=study_of(earlier, as_weight(weight)))

    @property
    def betas(self) -> tuple[Beta, Beta, Beta]:
        """Those of TPR, FPR and prevalence."""
        return self.tpr, self.fpr, self.prevalence

    @property
    def earlier(self) -> Study | None:
        """The study, if there is one and it has any weight."""
        return self.study if self.study and self.study.weight else None

    @property
    def knows_scores(self) -> bool:
        """Whether it says where on the score the classes lie, by a study or at a threshold."""
        return self.at is not None or self.earlier is not None

    def __repr__(self) -> str:
        if self.study is not None:
            return f"Prior(study={self.study!r})"
        at = "" if self.at is None else f", at={self.at!r}"
        return f"Prior(tpr={self.tpr!r}, fpr={self.fpr!r}, prevalence={self.prevalence!r}{at})"

    def __str__(self) -> str:
        if self.earlier is not None:
            return str(self.earlier)
        if self.at is not None:
            rest = "" if self.prevalence == LAPLACE else f", prevalence {self.prevalence}"
            at = repr(self.at).removesuffix(".0")
            return f"TPR {self.tpr} and FPR {self.fpr} at {at}{rest}"
        if self.tpr == self.fpr == self.prevalence:
            names = {beta: name for name, beta in NAMED_PRIORS.items()}
            return names.get(self.tpr, str(self.tpr))
        return f"TPR {self.tpr}, FPR {self.fpr}, prevalence {self.prevalence}"


def as_weight(weight: Any) -> float:
    """Check a study's weight."""
    if not 0 <= (number := _checks.number("weight", weight)) <= 1:
        raise _checks.refuse("weight", "from 0 to 1", weight)
    return number


def study_in(prior: Prior) -> Study:
    """The one whose weight is to be varied."""
    if prior.study is None:
        raise InputError(f"a weight needs a prior from an earlier study; got the prior {prior}")
    return prior.study


def reweighted(prior: Prior, weight: float) -> Prior:
    """The same study at another weight."""
    return Prior(study=replace(study_in(prior), weight=weight))


def edges_of(prior: Prior) -> list[float]:
    """The thresholds, in the user's units, that no bin of a large test set should straddle."""
    if (study := prior.earlier) is not None:
        sign = 1 if study.higher_is_positive else -1
        return [sign * score for score in study.lowest[1:]]
    return [] if prior.at is None or isinstance(prior.at, str) else [float(prior.at)]


def as_prior(prior: Any) -> Prior:
    """Resolve the ``prior`` argument: a name, one Beta for all three, or a Prior."""
    if isinstance(prior, Prior):
        return prior
    beta = NAMED_PRIORS.get(prior) if isinstance(prior, str) else as_beta(prior)
    if beta is None:
        raise _checks.refuse("prior", "'laplace', 'jeffreys', 'haldane', a Beta or a Prior", prior)
    return Prior(beta, beta, beta)


def as_prevalence(prevalence: Any) -> float | Beta | None:
    """Resolve the ``prevalence`` argument; None stands for the test set's own."""
    if prevalence is None:
        return None
    if (beta := as_beta(prevalence)) is None:
        return _checks.probability("prevalence", prevalence)
    if min(beta.a, beta.b) == 0:
        raise _checks.refuse("prevalence", "a Beta with both a and b above 0", prevalence)
    return beta
