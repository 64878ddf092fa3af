"""The options' allowed values, and the one table of those that can't be combined.

The command reads this to print its help, so it imports nothing slow.
"""

from bayesroc.errors import InputError
from bayesroc.spelling import spelled

DEFAULT_MODEL = "auto"
UNGROUPED_MODELS = (DEFAULT_MODEL, "beta-binomial", "smooth")
MODELS = (*UNGROUPED_MODELS, "hierarchical")
SAMPLERS = ("nuts", "nutpie")
DEFAULT_CI_PROB = 0.95
DEFAULT_CASES_PER_MONTH = 1000
FORMATS = ("csv", "jsonl", "excel", "parquet", "feather", "stata", "spss", "sas", "xport")
PERIOD_LENGTHS = ("day", "week", "month")
DIALECTS = ("duckdb", "sqlite", "postgres", "mysql", "spark", "bigquery", "snowflake", "tsql")

EARLIER_STUDY, ANCHORED_PRIOR = "a prior from an earlier study", "a prior at one threshold"

NOISY_LABELS, STATED_ACCURACY = "noisy labels", "noisy labels with no checked case"

_NOISY = (STATED_ACCURACY, NOISY_LABELS)
_ON_SCORES = (EARLIER_STUDY, ANCHORED_PRIOR)
_DESIGNS = ("clusters", "design_weight", "censoring")
_SMOOTH, _HIERARCHICAL = "model='smooth'", "model='hierarchical'"
_UNPOOLED_GROUPS = f"groups without {_HIERARCHICAL}"
_PYMC = ("sampler", "build_model", _HIERARCHICAL)


def _models_but(*names: str) -> tuple[str, ...]:
    """So that a new model refuses an option until it is named."""
    return tuple(f"model={name!r}" for name in MODELS if name not in names)


# Any option on the left excludes any in the middle, for the reason on the right.
CONFLICTS: list[tuple[tuple[str, ...], tuple[str, ...], str]] = [
    (
        _ON_SCORES,
        ("groups", _HIERARCHICAL, "several classes"),
        "the prior describes one ROC curve, and each has its own. Fit them one by one",
    ),
    (_ON_SCORES, ("compare",), "the prior describes one score, and each rival has its own"),
    (
        _ON_SCORES,
        (*_NOISY, "time", *_DESIGNS, "unlabelled"),
        "the prior is counted in independent cases with known labels, and so must the rows be",
    ),
    (_ON_SCORES, ("amount",), "the prior says nothing of amounts"),
    (_ON_SCORES, _PYMC, "the PyMC models have no part for such a prior"),
    (_ON_SCORES, ("adapt",), "each carries old evidence over in its own way. Use one of them"),
    (
        (EARLIER_STUDY,),
        (
            "a score that runs the other way",
            "a score with other levels",
            "another detection limit",
            "float32 scores in only one sample",
        ),
        "a threshold must mean the same in both samples. Count them alike",
    ),
    (
        _NOISY,
        ("time", "compare", "several classes"),
        "only one score and two classes are corrected",
    ),
    (_NOISY, ("amount",), "a noisy label's errors may depend on the amount, which is not modelled"),
    (_NOISY, ("design_weight",), "the cases with a noisy label must be a random sample"),
    (_NOISY, _PYMC, "the PyMC models take every label as true"),
    (_NOISY, ("adding counts",), "the correction needs all of the rows. Count them at once"),
    (
        _NOISY,
        ("a prior of your own",),
        "prior must be 'laplace', 'jeffreys' or 'haldane', since the rates follow from the risk",
    ),
    (
        (STATED_ACCURACY,),
        ("adapt",),
        "the stated figures only bound the risk at each score. Fit the new cases' own noisy labels",
    ),
    ((STATED_ACCURACY,), (_SMOOTH,), "its rates rest on true labels. Leave out model"),
    (
        ("sample_weight",),
        ("design_weight",),
        "one repeats a row and the other stands for rows not sampled. Repeat the rows instead",
    ),
    (
        ("sample_weight", "groups", "sampler", _HIERARCHICAL),
        ("compare",),
        "rivals are paired by one random weight for each row, which this option has no place for",
    ),
    (
        _DESIGNS,
        _PYMC,
        "a PyMC model's likelihood counts independent cases. Use the default, with no sampler",
    ),
    (("time",), ("sample_weight",), "each row has its own follow-up. Repeat the rows instead"),
    (("time",), ("unlabelled",), "give such cases a time of 0 and an event of 0 instead"),
    (
        (*_DESIGNS, "time"),
        ("adding counts",),
        "it ties rows to the rest of their test set. Count all of the rows at once",
    ),
    (
        ("rows that count in part",),
        _PYMC,
        "a PyMC model's likelihood counts whole cases",
    ),
    (
        ("unlabelled",),
        ("amount",),
        "this would have to be known, and modelled, for the unlabelled cases too. Leave them out, "
        "and give the others a {design_weight}",
    ),
    (("unlabelled",), ("design_weight",), "the unlabelled scores take the place of such weights"),
    (("unlabelled",), _PYMC, "the PyMC models have no part for unlabelled cases"),
    (
        ("unlabelled",),
        ("a prior of your own",),
        "prior must be 'laplace', 'jeffreys' or 'haldane', since the rates follow from the risk",
    ),
    (
        (_UNPOOLED_GROUPS,),
        ("sampler", "build_model"),
        "the other models draw their groups without PyMC",
    ),
    (("sampler",), _models_but(*UNGROUPED_MODELS, "hierarchical"), "it has no PyMC model"),
    (("a test set without groups",), (_HIERARCHICAL,), "it and groups must go together"),
    (("amount",), (_HIERARCHICAL,), "it has no part for amounts. Leave out model"),
    (("amount",), ("build_model",), "amounts are drawn outside the PyMC model"),
    (("amount",), ("a payoff by name",), "a rate counts cases, whatever their amounts"),
    (("amount",), ("decision_curve",), "net benefit counts cases, whatever their amounts"),
    (
        ("a prior of your own",),
        (_SMOOTH,),
        "its rates follow from its curve, so prior must be 'laplace', 'jeffreys' or 'haldane'",
    ),
    (
        ("prior",),
        (_HIERARCHICAL,),
        "the other groups are each group's prior, so prior must be left at its default",
    ),
    (
        ("a prior on prevalence",),
        ("prevalence",),
        "prevalence must be left out when the prior has its own, which it would replace",
    ),
]


def check_combination(*options: str) -> None:
    """Refuse options, named as in `CONFLICTS`, that have no sound meaning together."""
    if "groups" in options and _HIERARCHICAL not in options:
        options = (*options, _UNPOOLED_GROUPS)
    for firsts, seconds, reason in CONFLICTS:
        first = next((name for name in firsts if name in options), None)
        second = next((name for name in seconds if name in options), None)
        if first and second:
            if "design_weight" in (first, second) and first != "sample_weight":
                reason += ". Any weights that are not whole numbers count as design weights"
            reason = reason.format(design_weight=spelled("design_weight"))
            raise InputError(f"{_named(first)} and {_named(second)} can't be combined: {reason}")


def _named(option: str) -> str:
    if option == _UNPOOLED_GROUPS:
        return f"groups without {spelled(_HIERARCHICAL)}"
    return spelled(option)
