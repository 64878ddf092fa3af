"""Watching a rule for a year: false alarms, the delay of true ones, and speed."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom, rankdata

import bayesroc as br

from .monte_carlo import scenario_means
from .populations import data_set_name, real_files
from .printing import Table, mean_with_error, number, prints
from .running import LeftOut, left_out, rng_for
from .timing import python_usage

WEEKS, FIRST_BAD_WEEK, LEVEL = 52, 11, 0.05
REPEATS, QUICK_REPEATS = 150, 2
BOOTSTRAPS = 200
# Each case's chance of a label, from its rank and the threshold's.
LABELLING = {
    "all": lambda rank, cut: np.ones(len(rank)),
    "flagged cases, and 5% of the rest": lambda rank, cut: np.where(rank >= cut, 1, 0.05),
    "a chance that rises with the score": lambda rank, cut: 0.02 + 0.9 * rank**4,
    "mostly near the threshold": lambda rank, cut: np.where(abs(rank - cut) < 0.02, 1, 0.1),
}
# The labelling, the positives in a week, and the recall from the first bad week, if it falls.
AT_THE_FLOOR = [(name, 24, None) for name in LABELLING]
AT_THE_FLOOR += [(name, 120, None) for name in list(LABELLING)[1:3]]
FALLS = [("all", 24, 0.37), ("all", 24, 0.25), (list(LABELLING)[1], 120, 0.25)]
FALSE_ALARMS = Table(
    "labels", "positives a week", "false alarms", "in the worst population", "a weekly exact test"
)
DELAYS = Table("labels", "positives a week", "recall falls to", "median weeks", "caught by then")
SPEED = Table("100 periods", "CPU seconds", "times one fit", "peak memory, GB")


def run_population(path, repeats):
    frame = pd.read_csv(path)
    positive, scores = frame["label"].to_numpy(bool), frame["score"].to_numpy()
    threshold = np.quantile(scores[positive], 0.5, method="higher")
    flagged, rank = scores >= threshold, rankdata(scores) / len(scores)
    floor = flagged[positive].mean()
    cells = [np.flatnonzero(rows) for rows in (~positive, positive & ~flagged, positive & flagged)]
    for labelling, n_positives, fall in AT_THE_FLOOR + FALLS:
        if fall and abs(floor - 0.5) > 0.01:
            continue  # ties allow no rule with a recall of one half
        rng = rng_for(f"{path.name} {labelling} {n_positives} {fall}")
        chance = LABELLING[labelling](rank, rank[flagged].min())
        n_cases = round(n_positives / positive.mean())
        week = np.repeat(np.arange(1, WEEKS + 1), n_cases)
        is_positive = np.tile(np.arange(n_cases) < n_positives, WEEKS)
        recall = np.where(week >= FIRST_BAD_WEEK, fall or floor, floor)
        for _ in range(repeats if n_positives == 24 else repeats // 3 + 1):
            cell = is_positive * (1 + (rng.random(len(week)) < recall))
            rows = np.empty(len(week), dtype=int)
            for index, members in enumerate(cells):
                rows[cell == index] = rng.choice(members, np.count_nonzero(cell == index))
            labelled = rng.random(len(week)) < chance[rows]
            labels = np.where(labelled, is_positive, np.nan)
            watch = br.monitor(threshold, week, labels, scores[rows], br.AtLeast("recall", floor))
            caught, seen = (np.bincount(week, labelled & (cell >= least)) for least in (2, 1))
            yield {
                "scenario": data_set_name(path),
                "design": (labelling, n_positives, fall),
                "alarm": watch.alarm or np.inf,
                "raised": not watch.passed,
                "weekly": (binom.cdf(caught, seen, floor) <= LEVEL).any(),
            }


def false_alarm_row(design, rows):
    worst = scenario_means(rows, "raised").idxmax()
    figures = rows["raised"], rows["raised"][rows["scenario"] == worst], rows["weekly"]
    return [design[0], str(design[1]), *(mean_with_error(values, ".3f") for values in figures)]


def delay_row(design, rows):
    """The first bad week counts as one."""
    delays = rows["alarm"][rows["alarm"] >= FIRST_BAD_WEEK] - FIRST_BAD_WEEK + 1
    median = np.quantile(delays, 0.5, method="inverted_cdf")
    caught = mean_with_error(delays <= median, ".3f")
    return [design[0], str(design[1]), str(design[2]), number(median, ".0f"), caught]


@prints(FALSE_ALARMS, DELAYS)
def monitor(run):
    """False alarms in a year with recall at its floor, and how soon a fall is caught."""
    if not (paths := list(real_files(run.data))):
        raise LeftOut(left_out("this study"))
    rows = run.rows(run_population, run.thin(paths, 2), repeats=run.choose(REPEATS, QUICK_REPEATS))
    by_design = dict(list(rows.groupby(rows["design"].map(str))))
    yield FALSE_ALARMS.filled(false_alarm_row(each, by_design[str(each)]) for each in AT_THE_FLOOR)
    yield DELAYS.filled(delay_row(each, by_design[str(each)]) for each in FALLS)


def cpu_seconds(function, repeats):
    def once():
        start = time.process_time()
        function()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


LAZILY = """
import sys, polars as pl, bayesroc as br
log = pl.scan_parquet(sys.argv[1])
print(br.monitor(0.5, "week", "y", "s", br.AtLeast("recall", 0.5), data=log))
"""


@prints(SPEED)
def log_speed(run):
    """A log of 10 million rows in no order, beside one fit on as many."""
    size, repeats, rng = run.choose(10_000_000, 200_000), run.choose(3, 1), rng_for("log")
    labels = rng.random(size) < 0.1
    scores, week = rng.normal(labels), rng.integers(100, size=size)
    some = np.where((scores >= 0.5) | (rng.random(size) < 0.05), labels, np.nan)
    fit = cpu_seconds(lambda: br.fit(labels, scores), repeats + 1)
    table = [["one fit, on every label", number(fit), "1", "-"]]
    with tempfile.TemporaryDirectory() as folder:
        log, rule = Path(folder, "log.parquet"), Path(folder, "rule.json")
        rule.write_text(br.Policy(thresholds=0.5).to_json())
        for name, y, floor in (
            ("every case labelled", labels, 0.5),
            ("the same, with an alarm to mend", labels, 0.8),
            ("flagged cases labelled, and 5% of the rest", some, 0.5),
            ("the same, with an alarm to mend", some, 0.8),
        ):
            limit = br.AtLeast("recall", floor)
            seconds = cpu_seconds(
                lambda y=y, limit=limit: str(br.monitor(0.5, week, y, scores, limit)), repeats
            )
            pd.DataFrame({"week": week, "y": y, "s": scores}).to_parquet(log)
            flags = ["--period", "week", "--label", "y", "--score", "s"]
            flags += ["--at-least", f"recall={floor}"]
            by_command = python_usage("-m", "bayesroc", "monitor", rule, log, *flags)
            peaks = f"{by_command.peak_bytes / 1e9:.2f} from a file"
            if floor == 0.5:
                peaks += (
                    f", {python_usage('-c', LAZILY, log).peak_bytes / 1e9:.2f} from a lazy frame"
                )
            table.append([name, number(seconds), number(seconds / fit, ".1f"), peaks])
    yield SPEED.filled(table)
