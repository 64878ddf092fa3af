"""Options that several commands share, and how they are typed."""

import re
from collections.abc import Callable
from typing import Any

import click

import bayesroc as br
from bayesroc.cli.guard import INPUT, INPUT_FILE, OPTIONAL_INPUT, OUTPUT
from bayesroc.options import DEFAULT_CI_PROB, DEFAULT_MODEL, DIALECTS, FORMATS, MODELS, SAMPLERS

FAILED_CHECK = 3  # 1 is a bad input and 2 a bad command line


class Parsed(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self.parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value)
        except ValueError as error:
            self.fail(f"expected {self.name}, got {value!r} ({error})", param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name


def _or_beta(plain: Callable[[str], Any]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not text.startswith("beta:"):
            return plain(text)
        a, b = map(float, text.removeprefix("beta:").split(","))
        return br.Beta(a, b)

    return parse


def _no_beta(text: str) -> Any:
    raise ValueError("it must start with beta:")


def limit(kind: str) -> Parsed:
    def parse(text: str) -> Any:
        subject, _, rest = text.rpartition("=")
        (action, _, rate), (bound, _, probability) = subject.rpartition(":"), rest.partition("@")
        sureness = {"probability": float(probability)} if probability else {}
        return getattr(br, kind)(rate, float(bound), action=action or None, **sureness)

    return Parsed("RATE=LIMIT[@PROB]", parse)


def list_of(item: Parsed) -> Parsed:
    def parse(text: str) -> list[Any]:
        return [item.parse(part.strip()) for part in re.findall(r" *beta:[^,]*,[^,]*|[^,]+", text)]

    return Parsed("A,B,...", parse)


NUMBER = Parsed("NUMBER", float)
NAME = Parsed("NAME", str)
# A level of an ordered score stays text.
THRESHOLD = Parsed("NUMBER|LEVEL", str)
PRIOR = Parsed("NAME|beta:A,B", _or_beta(str))
BETA = Parsed("beta:A,B", _or_beta(_no_beta))
PREVALENCE = ACCURACY = Parsed("P|beta:A,B", _or_beta(float))
COST = Parsed(
    "X|LOW..HIGH", lambda text: tuple(map(float, text.split(".."))) if ".." in text else float(text)
)


def _horizon(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        import pandas as pd  # slow to import

        return pd.Timedelta(text)


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not (column and equals) or column.endswith(("!", "<", ">")):
        raise ValueError("it can only say that a column equals a value")
    return column, value


def _separator(text: str) -> str:
    mark = "\t" if text in ("tab", "\\t") else text
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise ValueError("it must be one mark, such as ;")
    return mark


def _action(text: str) -> Any:
    name, _, utilities = text.rpartition("=")
    positive, negative = map(COST.parse, utilities.split(","))
    return br.Action(name, positive=positive, negative=negative)


Command = Callable[..., None]
Options = dict[str, Any]


def combine(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


format_options = combine(
    click.option(
        "--where",
        type=Parsed("COL=VALUE", _condition),
        multiple=True,
        help="Read only these rows. Repeat it for more columns, or for more values of one.",
    ),
    click.option("--no-header", is_flag=True, help="Name the columns by number, from 1."),
    click.option("--format", type=click.Choice(FORMATS), help="If its first bytes mislead."),
    click.option("--quotes", type=click.Choice(["standard", "none"]), help="If they are in doubt."),
    click.option(
        "--separator", type=Parsed("CHAR|tab", _separator), help="Of cells, if it is in doubt."
    ),
    click.option("--sheet", metavar="NAME", help="The Excel sheet, if several have the columns."),
    click.option("--encoding", metavar="NAME", help="A text file's encoding, if not UTF-8."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is in doubt."
    ),
)
reading_options = combine(click.argument("file", type=INPUT), format_options)
file_options = combine(
    click.option("--label", required=True, metavar="COL", help="Column of true classes."),
    reading_options,
)
orientation_options = combine(
    click.option(
        "--pos-label", help="The positive class, unless labels are 0/1, yes/no or the like."
    ),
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
case_options = combine(
    orientation_options,
    click.option("--sample-weight", metavar="COL", help="Column of how often each row counts."),
    click.option("--design-weight", metavar="COL", help="Column of 1 / chance of being sampled."),
    click.option("--clusters", metavar="COL", help="Column of subjects or accounts that repeat."),
    click.option(
        "--groups",
        metavar="COL",
        multiple=True,
        help="Column of sites, markets or months; repeat it to cross several.",
    ),
    click.option("--amount", metavar="COL", help="Column of what each case is worth."),
    click.option("--clip-amounts", is_flag=True, help="Count a negative --amount as 0."),
)
unlabelled_options = combine(
    click.option(
        "--unlabelled",
        type=OPTIONAL_INPUT,
        is_flag=False,
        flag_value="",
        metavar="[OTHERS]",
        help="Count the rows whose label is blank, and those of the file OTHERS.",
    ),
    click.option(
        "--filled",
        type=INPUT_FILE,
        multiple=True,
        help="Rows from to-label, with their labels filled in; repeat it for each round.",
    ),
)
noisy_options = combine(
    click.option(
        "--noisy-label",
        metavar="COL",
        help="Column of a judge's labels or grades; --label may then be blank.",
    ),
    click.option(
        "--noisy-sensitivity", type=ACCURACY, help="With no --label: that of --noisy-label."
    ),
    click.option(
        "--noisy-specificity", type=ACCURACY, help="With no --label: that of --noisy-label."
    ),
)
data_options = combine(
    click.option(
        "--label", metavar="COL", help="Column of true classes, unless they have a --time."
    ),
    reading_options,
    click.option("--score", required=True, metavar="COL", help="Column of scores."),
    click.option("--time", metavar="COL", help="Column of times to an event or to censoring."),
    click.option("--event", metavar="COL", help="Column of how follow-up ended: codes or words."),
    click.option(
        "--horizon",
        type=Parsed("TIME", _horizon),
        help="A positive has the event by this --time; for durations, such as '90 days'.",
    ),
    click.option(
        "--cause", metavar="EVENT", help="The --event of interest; others compete.  [default: 1]"
    ),
    click.option(
        "--censored",
        metavar="EVENT",
        multiple=True,
        help="The --event that means none happened; repeat it for several.  [default: 0]",
    ),
    click.option("--detection-limit", type=float, help="Scores up to this were not detected."),
    case_options,
    unlabelled_options,
    noisy_options,
)
model_options = combine(
    click.option("--model", type=click.Choice(list(MODELS)), default=DEFAULT_MODEL),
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
# These describe one score's ROC curve, so commands for several scores or classes lack them.
prior_options = combine(
    click.option("--prior-tpr", type=BETA, help="What is believed of TPR at --prior-at."),
    click.option("--prior-fpr", type=BETA, help="What is believed of FPR at --prior-at."),
    click.option("--prior-at", type=THRESHOLD, help="The threshold that those two are about."),
    click.option(
        "--prior-study",
        type=INPUT_FILE,
        help="An earlier test set, with the same columns as FILE; or a saved posterior (.nc).",
    ),
    click.option(
        "--prior-weight", type=float, help="What each of its cases counts for.  [default: 1]"
    ),
)
bound_options = combine(
    click.option(
        "--at-most",
        type=limit("AtMost"),
        multiple=True,
        help="Such as fpr=0.05@0.95, or for an action review:share=0.1.",
    ),
    click.option("--at-least", type=limit("AtLeast"), multiple=True, help="Such as recall=0.8."),
)
joint_probability_option = click.option(
    "--joint-probability", type=float, help="How sure all limits must be at once."
)
limit_options = combine(bound_options, joint_probability_option)
action_list_option = click.option(
    "--action",
    "actions",
    type=Parsed("NAME=POSITIVE,NEGATIVE", _action),
    multiple=True,
    help="An action's utilities, such as review=-60,-20. Repeat it, from low scores to high.",
)
action_options = combine(
    action_list_option,
    click.option(
        "--sensitivity", type=float, help="Instead, for a grey zone: to rule out.  [default: 0.95]"
    ),
    click.option("--specificity", type=float, help="For a grey zone: to rule in.  [default: 0.95]"),
    click.option("--probability", type=float, help="How sure those two must be.  [default: 0.95]"),
)
joint_options = combine(
    click.option(
        "--overall-at-most",
        type=limit("AtMost"),
        multiple=True,
        help="A cap over all --groups together.",
    ),
    click.option(
        "--overall-at-least",
        type=limit("AtLeast"),
        multiple=True,
        help="A floor over all --groups together.",
    ),
    click.option(
        "--max-gap", type=limit("MaxGap"), multiple=True, help="Between --groups, such as tpr=0.1."
    ),
)
# For the commands that study a rule of any kind.
rule_options = combine(
    action_options,
    joint_options,
    click.option(
        "--policy",
        "rule",
        type=INPUT_FILE,
        help="The JSON policy in use.",
    ),
)
sql_option = click.option(
    "--sql", type=click.Choice(DIALECTS), help="Print the rule as an expression of this SQL."
)
shipping_options = combine(
    click.option("--policy", type=OUTPUT, help="Also write the rule to this JSON file."), sql_option
)
rows_option = click.option(
    "--out",
    type=OUTPUT,
    help="Instead of printing CSV, write a .csv, .csv.gz, .tsv, .jsonl, .json, .parquet or .xlsx.",
)
cost_options = combine(
    click.option("--cost-fp", type=COST, help="Cost of a false positive."),
    click.option(
        "--cost-fn", type=COST, help="Cost of a false negative, or of a unit of --amount."
    ),
    click.option("--eer", type=COST, help="Instead of the two costs: the first over the second."),
)
aim_options = combine(
    cost_options,
    click.option(
        "--alarm-costs",
        type=list_of(COST),
        help="Instead of --cost-fp: the costs of a user's false alarms in a row.",
    ),
    click.option("--maximize", metavar="RATE", help="Instead of costs: recall, youden, f1, ..."),
    click.option("--capacity", type=COST, help="Share of cases that reviewers can handle."),
    click.option("--overflow-cost", type=COST, help="Extra cost of a flag past --capacity."),
    click.option("--step-cost", type=COST, help="Cost per case once past --capacity."),
    bound_options,
)
payoff_options = combine(
    aim_options,
    joint_probability_option,
    click.option("--quantile", type=float, help="Maximise this lower quantile of utility."),
    click.option("--max-loss", type=float, help="Find the thresholds that lose at most this."),
    click.option("--loss-probability", type=float, help="How sure that must be.  [default: 0.9]"),
)
ci_prob_option = click.option(
    "--ci-prob", type=float, default=DEFAULT_CI_PROB, help="Mass of each interval."
)
output_options = combine(
    ci_prob_option,
    click.option("--json", "as_json", is_flag=True, help="Print strict JSON."),
)
strict_option = click.option(
    "--strict",
    is_flag=True,
    help=f"Exit with status {FAILED_CHECK}, and save no rule, if it ignores the score, a limit is "
    "not met, or a warning casts doubt on the choice.",
)
report_option = click.option("--report", "out", type=OUTPUT, help="Also write this HTML page.")


csv_option = click.option("--csv", type=OUTPUT, help="Also write the table to this CSV file.")
