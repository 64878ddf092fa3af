"""Options that several commands share, and the objects that they stand for."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import click

import bayesroc as br
from bayesroc._checks import DEFAULT_CI_PROB
from bayesroc.data.files import match_label, numeric, read_columns
from bayesroc.models.fitting import MODELS, SAMPLERS

Command = Callable[..., None]
Options = dict[str, Any]


def combine(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


class NumbersOrName(click.ParamType):  # type: ignore[type-arg]
    """A value that may also be written "A,B", for Beta(A, B)."""

    def __init__(self, name: str, single: Callable[[str], Any]) -> None:
        self.name, self.single = name, single

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            if value.startswith("beta:"):
                a, b = map(float, value.removeprefix("beta:").split(","))
                return br.Beta(a, b)
            return self.single(value)
        except ValueError as error:
            self.fail(f"expected {self.name}, got {value!r} ({error})", param, ctx)


PRIOR = NumbersOrName("NAME|beta:A,B", str)
PREVALENCE = NumbersOrName("P|beta:A,B", float)

data_options = combine(
    click.argument("file", type=click.Path(exists=True, dir_okay=False)),
    click.option("--label", required=True, metavar="COL", help="Column of true classes."),
    click.option("--score", required=True, metavar="COL", help="Column of scores."),
    click.option("--pos-label", help="The positive class, unless labels are 0/1 or true/false."),
    click.option("--sample-weight", metavar="COL", help="Column of how often each row counts."),
    click.option(
        "--higher-is-positive/--lower-is-positive", default=True, help="Which scores are flagged."
    ),
    click.option(
        "--nan-policy",
        type=click.Choice(["raise", "omit"]),
        default="raise",
        help="What to do about rows with a missing value.",
    ),
)
model_options = combine(
    click.option("--model", type=click.Choice(list(MODELS)), default="beta-binomial"),
    click.option(
        "--prior", type=PRIOR, default="laplace", help="laplace, jeffreys, haldane or a Beta."
    ),
    click.option(
        "--prevalence", type=PREVALENCE, help="Share of positives in production, if not the file's."
    ),
    click.option("--sampler", type=click.Choice(SAMPLERS), help="Sample through PyMC (slower)."),
    click.option("--draws", type=int, default=1000, help="Draws in each of 4 chains."),
    click.option("--seed", type=click.IntRange(min=0), help="Makes the intervals repeatable."),
)
payoff_options = combine(
    click.option("--cost-fp", type=float, help="Cost of a false positive."),
    click.option("--cost-fn", type=float, help="Cost of a false negative."),
    click.option("--eer", type=float, help="Instead of the two costs: the first over the second."),
)
output_options = combine(
    click.option("--ci-prob", type=float, default=DEFAULT_CI_PROB, help="Mass of each interval."),
    click.option("--json", "as_json", is_flag=True, help="Print strict JSON."),
)


def payoff_from(options: Options) -> br.Payoff:
    given = [name for name in ("cost_fp", "cost_fn", "eer") if options[name] is not None]
    if given == ["eer"]:
        return br.Payoff.from_eer(options["eer"])
    if given != ["cost_fp", "cost_fn"]:
        raise click.UsageError("Give both --cost-fp and --cost-fn, or --eer alone.")
    return br.Payoff.from_costs(
        false_positive=options["cost_fp"], false_negative=options["cost_fn"]
    )


def posterior_from(options: Options) -> br.Posterior:
    # PyMC draws its progress bar on standard output, which is kept for the result.
    with redirect_stdout(sys.stderr):
        return _fit(options)


def _fit(options: Options) -> br.Posterior:
    weight = options["sample_weight"]
    frame = read_columns(
        options["file"], [options["label"], options["score"], *filter(None, [weight])]
    )
    labels = frame[options["label"]]
    return br.fit(
        labels,
        numeric(frame[options["score"]]),
        pos_label=match_label(labels, options["pos_label"]),
        sample_weight=numeric(frame[weight]) if weight else None,
        rng=options["seed"],
        **{
            name: options[name]
            for name in (
                "model",
                "prior",
                "prevalence",
                "sampler",
                "draws",
                "higher_is_positive",
                "nan_policy",
            )
        },
    )
