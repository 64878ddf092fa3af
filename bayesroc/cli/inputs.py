"""What a command's options stand for: its cases, posterior, payoff and rule."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, redirect_stdout, suppress
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bayesroc as br
from bayesroc.cli.options import NUMBER, Options
from bayesroc.options import EARLIER_STUDY, NOISY_LABELS, check_combination

if TYPE_CHECKING:
    from bayesroc.files.batch import Source
    from bayesroc.files.cases import CaseFile


def payoff_from(options: Options, needed: bool = True) -> Any:
    def given(*names: str) -> Options:
        return {name: options[name] for name in names if options.get(name) not in (None, ())}

    payoff: Any
    needed = needed and not given("sensitivity", "specificity")
    match list(given("cost_fp", "cost_fn", "eer", "alarm_costs", "maximize", "actions")):
        case ["actions"]:
            payoff = list(options["actions"])
        case ["cost_fp", "cost_fn"]:
            payoff = br.Payoff.from_costs(
                false_positive=options["cost_fp"], false_negative=options["cost_fn"]
            )
        case ["eer"]:
            payoff = br.Payoff.from_eer(options["eer"])
        case ["cost_fn", "alarm_costs"]:
            payoff = br.escalating_alarms(
                false_alarms=options["alarm_costs"], false_negative=options["cost_fn"]
            )
        case ["maximize"]:
            payoff = options["maximize"]
        case [] if not needed:
            payoff = None
        case _:
            raise click.UsageError(
                "Give one of: --cost-fp and --cost-fn; --eer; --alarm-costs and --cost-fn; "
                "--maximize" + "; --action" * ("actions" in options) + "."
            )
    if team := given("capacity", "overflow_cost", "step_cost"):
        if "capacity" not in team or not isinstance(payoff, br.Payoff):
            raise click.UsageError(
                "--capacity goes with --overflow-cost or --step-cost, and two costs or --eer."
            )
        return br.review_capacity(payoff, **team)
    return payoff


def decide_options_from(options: Options) -> Options:
    """The keywords of `decide` that were given."""
    names = ("quantile", "max_loss", "loss_probability", "joint_probability")
    keywords = {
        name: options.get(name) for name in (*names, "sensitivity", "specificity", "probability")
    }
    joint = (options.get(name, ()) for name in ("overall_at_most", "overall_at_least", "max_gap"))
    keywords["joint"] = tuple(chain(*joint)) or None
    if keywords["joint"] and not options["groups"]:
        raise click.UsageError("--overall-at-most, --overall-at-least and --max-gap need --groups.")
    keywords["constraints"] = (*options.get("at_most", ()), *options.get("at_least", ())) or None
    return {name: value for name, value in keywords.items() if value is not None}


def progress_on_stderr() -> AbstractContextManager[Any]:
    """PyMC draws its progress bar on standard output, which is kept for the result."""
    return redirect_stdout(sys.stderr)


def settings_from(options: Options) -> Options:
    """The keywords of `fit_counts` that were given."""
    keywords = {
        name: options.get(name) for name in ("model", "prior", "prevalence", "sampler", "draws")
    }
    return {
        name: value
        for name, value in (keywords | {"rng": options["seed"]}).items()
        if value is not None
    }


def source_from(options: Options) -> "Source":
    from bayesroc.files.batch import Source

    settings = {field.name: options[field.name] for field in fields(Source)[1:]}
    return Source(options["file"], **settings)


def _beside(source: "Source", path: str) -> "Source":
    """The options of reading describe a format, so they hold for another file of that format."""
    from bayesroc.files.batch import Source

    alike = Path(path).suffixes == Path(source.path).suffixes
    return replace(source, path=path) if alike else Source(path, where=source.where)


def _check_outcome(options: Options) -> None:
    def given(*names: str) -> list[bool]:
        return [options.get(name) not in (None, ()) for name in names]

    if any(given("noisy_sensitivity", "noisy_specificity")) and not any(given("noisy_label")):
        raise click.UsageError("--noisy-sensitivity and --noisy-specificity need --noisy-label.")
    if not any(given("time", "event", "horizon", "cause", "censored")):
        if options["label"] is None and not any(given("noisy_label")):
            raise click.UsageError("Missing option '--label'; or --time, --event and --horizon.")
    elif not all(given("time", "event", "horizon")) or any(given("label", "pos_label")):
        raise click.UsageError(
            "--time, --event and --horizon go together, and take the place of --label. So does "
            "--cause of --pos-label."
        )


def case_file(
    options: Options,
    scores: Sequence[str],
    classes: Sequence[str] | None = None,
    label_needed: bool = True,
    source: "Source | None" = None,
) -> "CaseFile":
    from bayesroc.data.cases import ID_COLUMNS, NUMBER_COLUMNS
    from bayesroc.files.batch import Source
    from bayesroc.files.cases import CaseFile

    _check_outcome(options)
    extras = {
        name: options[name]
        for name in NUMBER_COLUMNS + ID_COLUMNS
        if options.get(name) not in (None, ())
    }
    filled, others = [*map(Source, options.get("filled", ()))], options.get("unlabelled")
    noisy = options.get("noisy_label")
    if noisy and others:
        raise click.UsageError("With --noisy-label, FILE must hold all the cases.")
    unlabelled = others is not None or bool(filled) or bool(noisy)
    check_combination(*extras, *[NOISY_LABELS if noisy else "unlabelled"] * unlabelled)
    groups = extras.pop("groups", ())
    if len(set(groups)) < len(groups):
        raise click.UsageError("Each --groups must name another column.")
    if options.get("clip_amounts") and "amount" not in extras:
        raise click.UsageError("--clip-amounts needs --amount.")
    source = source or source_from(options)
    if others:
        if not (Path(others).is_file() or Path(others).is_dir()):
            raise click.UsageError(f"--unlabelled needs a saved file or none; got {others!r}.")
        others = _beside(source, others)
    return CaseFile(
        source,
        options["label"],
        scores,
        extras,
        options["nan_policy"],
        classes,
        options["pos_label"],
        bool(options.get("clip_amounts")),
        unlabelled=unlabelled,
        others=others or None,
        filled=filled,
        label_needed=label_needed and not filled,
        detection_limit=options.get("detection_limit"),
        groups=groups,
        noisy=noisy,
    )


def cases_from(
    options: Options, scores: Sequence[str], classes: Sequence[str] | None = None
) -> tuple[Any, Options, Options]:
    """The file's labels, its scores by column, and the keywords of `fit` that concern the cases."""
    file = case_file(options, scores, classes)
    labels, by_column, cases = file.gather(file.batches())
    cases |= {name: options[name] for name in ("higher_is_positive", "nan_policy")}
    if classes is None:  # by name, for the printout
        cases["pos_label"], names = file.positive_class, dict(enumerate(file.labels.values()))
        return [names.get(code) for code in labels.tolist()], by_column, cases
    if options["pos_label"] is not None:
        cases["pos_label"] = options["pos_label"]  # for the library to refuse
    return labels, by_column, cases


def _prior_from(options: Options) -> "br.Prior | None":
    """The informative prior that the flags describe, if they describe one."""
    typed = {"tpr": options.get("prior_tpr"), "fpr": options.get("prior_fpr")}
    betas = {rate: beta for rate, beta in typed.items() if beta is not None}
    at, study, weight = (options.get(f"prior_{name}") for name in ("at", "study", "weight"))
    if weight is not None and study is None:
        raise click.UsageError("--prior-weight needs --prior-study.")
    if at is not None and not betas:
        raise click.UsageError("--prior-at needs --prior-tpr or --prior-fpr.")
    if not betas and study is None:
        return None
    if options["prior"] != "laplace" or (betas and study is not None):
        raise click.UsageError(
            "Give one of --prior, --prior-study, and --prior-tpr or --prior-fpr; not several."
        )
    if study is not None:
        earlier = _earlier_study(study, options)
        return br.Prior.from_study(earlier, weight=1 if weight is None else weight)
    if at is not None:
        with suppress(ValueError):  # it names a level
            at = float(at)
    return br.Prior(**betas, at=at)


def _earlier_study(path: str, options: Options) -> Any:
    from bayesroc.data.cases import ID_COLUMNS, NUMBER_COLUMNS
    from bayesroc.files.counting import count_file

    if Path(path).suffix == ".nc":
        return br.load(path)
    given = [name for name in NUMBER_COLUMNS + ID_COLUMNS if options.get(name) not in (None, ())]
    if options.get("unlabelled") is not None or options.get("filled"):
        given.append("unlabelled")
    if options.get("noisy_label"):
        given.append(NOISY_LABELS)
    check_combination(EARLIER_STUDY, *given)
    file = case_file(options, [options["score"]], source=_beside(source_from(options), path))
    return count_file(file, options["higher_is_positive"], ())


def posterior_from(options: Options, label_needed: bool = True) -> "br.Posterior":
    from bayesroc.files.counting import count_file, count_noisy_file, count_timed_file
    from bayesroc.priors import edges_of

    file = case_file(options, [options["score"]], label_needed=label_needed)
    policy = options.get("rule") and policy_from(options["rule"])
    if policy and policy.groups and not options["groups"]:
        raise click.UsageError("--policy has thresholds by group, so give --groups.")
    asked = () if not policy or policy.odds else policy.thresholds
    asked = [*chain(*asked.values())] if isinstance(asked, dict) else asked
    settings = settings_from(options)
    if (prior := _prior_from(options)) is not None:
        settings["prior"] = prior
        asked = [*asked, *edges_of(prior)]
    if "time" in file.extras:
        outcome = options["horizon"], options["cause"], options["censored"]
        counts = count_timed_file(file, options["higher_is_positive"], asked, *outcome)
    elif file.noisy:
        figures = options["noisy_sensitivity"], options["noisy_specificity"]
        counts = count_noisy_file(file, options["higher_is_positive"], asked, *figures)
    else:
        counts = count_file(file, options["higher_is_positive"], asked)
    if prior is not None and prior.at is not None and counts.levels:
        settings["prior"] = replace(prior, at=options["prior_at"])  # as typed, since it is a name
    with progress_on_stderr():
        return br.fit_counts(counts, **settings)


def policy_from(path: str) -> "br.Policy":
    try:
        return br.Policy.from_json(Path(path).read_bytes())
    except (br.InputError, OSError) as error:
        raise click.ClickException(f"could not read the RULE {path!r}: {error}") from error


def threshold_from(options: Options, posterior: "br.Posterior") -> Any:
    """The rule in use, if one was given."""
    if options["rule"] is not None:
        if options["threshold"] is not None:
            raise click.UsageError("Give --threshold or --policy, not both.")
        return policy_from(options["rule"])
    if (typed := options["threshold"]) is None or (posterior.counts and posterior.counts.levels):
        return typed
    return NUMBER.convert(typed, None, click.get_current_context())
