"""Run the benchmarks, and print the tables of docs/benchmarks.md as Markdown."""

import argparse
import sys
import time
from pathlib import Path

from . import (
    accuracy,
    amounts,
    calibration,
    designs,
    explore,
    groups,
    guarantees,
    held_out,
    joint,
    labels,
    noisy,
    planning,
    priors,
    replacing,
    shift,
    speed,
    survival,
    triage,
    watching,
)
from .running import LeftOut, Run, quietly

# In the order of the page.
STUDIES = {
    "regret": accuracy.regret,
    "held-out": held_out.held_out,
    "jumps": accuracy.jumps,
    "strong": accuracy.strong,
    "coverage": accuracy.coverage,
    "sampler": calibration.sampler,
    "new-cases": accuracy.new_cases,
    "guarantees": guarantees.guarantees,
    "floor": guarantees.floor,
    "gate": guarantees.gate,
    "joint": joint.joint,
    "replace": replacing.replace,
    "monitor": watching.monitor,
    "log-speed": watching.log_speed,
    "speed": speed.speed,
    "tasks": speed.tasks,
    "apply": speed.apply,
    "explore": explore.explore,
    "designs": designs.designs,
    "groups": groups.groups,
    "triage": triage.triage,
    "amounts": amounts.amounts,
    "labels": labels.labels,
    "noisy": noisy.noisy,
    "shift": shift.shift,
    "priors": priors.priors,
    "survival": survival.survival,
    "planning": planning.planning,
}
ROUGH = (
    "Quick mode: these figures are rough, from few repeats and small sizes, and a ratio can be "
    "infinite. Don't publish them."
)


def parse(arguments):
    listing = [f"  {name:<12}{study.__doc__}" for name, study in STUDIES.items()]
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description=__doc__,
        epilog="\n".join(["studies:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="studies to run; by default all")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="rough figures in minutes, where a full run takes hours",
    )
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="CSV files of real scores, as docs/benchmarks.md describes",
    )
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="processes; by default 2")
    options = parser.parse_args(arguments)
    for name in options.names:
        if name not in STUDIES:
            parser.error(f"NAME must be among {', '.join(STUDIES)}; got {name!r}")
    if options.jobs < 1:
        parser.error(f"--jobs must be at least 1; got {options.jobs}")
    if options.data and not any(options.data.glob("*.csv*")):
        parser.error(f"--data must be a folder with CSV files; got {str(options.data)!r}")
    return options


def print_study(name, run):
    study = STUDIES[name]
    print(f"## {name}\n\n{study.__doc__}\n")
    if run.is_quick:
        print(ROUGH, end="\n\n")
    try:
        for block in study(run):
            print(block, end="\n\n", flush=True)
    except LeftOut as reason:
        print(reason, end="\n\n", flush=True)


def main(arguments=None):
    options = parse(arguments)
    run = Run(options.quick, options.data, options.jobs)
    for name in options.names or STUDIES:
        start = time.perf_counter()
        with quietly():
            print_study(name, run)
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
