"""Watching a rule for a year: false alarms, the delay of true ones, and speed."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc
from scipy.stats import rankdata

import bayesroc as br

from .monte_carlo import scenario_means
from .populations import data_set_name, real_files
from .printing import MISSING, Table, mean_with_error, number, prints
from .running import LeftOut, left_out, rng_for
from .timing import python_usage

WEEKS, FIRST_BAD_WEEK, LEVEL = 52, 11, 0.05
REPEATS, QUICK_REPEATS = 100, 1
ALL, AUDIT, RISING, NEAR = (
    "all",
    "flagged cases, and 5% of the rest",
    "a chance that rises with the score",
    "mostly near the threshold",
)
# Each case's chance of a label, from its rank and the threshold's.
LABELLING = {
    ALL: lambda rank, cut: np.ones(len(rank)),
    AUDIT: lambda rank, cut: np.where(rank >= cut, 1, 0.05),
    RISING: lambda rank, cut: 0.02 + 0.9 * rank**4,
    NEAR: lambda rank, cut: np.where(abs(rank - cut) < 0.02, 1, 0.1),
}
FALSE_ALARMS = Table(
    "limit",
    "labels",
    "positives a week",
    "false alarms",
    "in the worst population",
    "a weekly test",
)
DELAYS = Table(
    "labels", "positives a week", "recall falls to", "median weeks", "caught by then", "by week 52"
)
SPEED = Table("100 periods", "CPU seconds", "times one fit", "peak memory, GB")


class Design(NamedTuple):
    """`fall` is the recall from the first bad week. If `is_sunk`, missed positives score lowest."""

    labelling: str
    n_positives: int
    fall: float | None = None
    rate: str = "recall"
    is_sunk: bool = False

    @property
    def labels(self):
        return self.labelling + "; missed positives score lowest" * self.is_sunk


AT_THE_LIMIT = [
    *(Design(labelling, 24) for labelling in LABELLING),
    Design(AUDIT, 120),
    Design(RISING, 120),
    Design(AUDIT, 120, is_sunk=True),
    *(Design(RISING, 120, rate=rate) for rate in ("fpr", "precision", "npv", "share_flagged")),
]
FALLS = [
    Design(ALL, 24, 0.37),
    Design(ALL, 24, 0.25),
    Design(AUDIT, 24, 0.25),
    Design(AUDIT, 120, 0.37),
    Design(AUDIT, 120, 0.25),
    Design(AUDIT, 120, 0.25, is_sunk=True),
]


def limit_at_the_truth(rate, positive, flagged):
    kind, value = {
        "recall": (br.AtLeast, flagged[positive].mean()),
        "fpr": (br.AtMost, flagged[~positive].mean()),
        "precision": (br.AtLeast, positive[flagged].mean()),
        "npv": (br.AtLeast, 1 - positive[~flagged].mean()),
        "share_flagged": (br.AtMost, flagged.mean()),
    }[rate]
    return kind(rate, value)


def run_population(path, repeats):
    frame = pd.read_csv(path)
    positive, scores = frame["label"].to_numpy(bool), frame["score"].to_numpy()
    threshold = np.quantile(scores[positive], 0.5, method="higher")
    flagged, rank = scores >= threshold, rankdata(scores) / len(scores)
    floor, missed = flagged[positive].mean(), positive & ~flagged
    cells = [np.flatnonzero(rows) for rows in (~positive, missed, positive & flagged)]
    for design in AT_THE_LIMIT + FALLS:
        if design.fall and abs(floor - 0.5) > 0.01:
            continue  # ties allow no rule with a recall of one half
        rng, limit = (
            rng_for(f"{path.name} {design}"),
            limit_at_the_truth(design.rate, positive, flagged),
        )
        chance = LABELLING[design.labelling](rank, rank[flagged].min())
        logged = scores - design.is_sunk * missed * np.ptp(scores)
        n_cases = round(design.n_positives / positive.mean())
        week = np.repeat(np.arange(1, WEEKS + 1), n_cases)
        is_positive = np.tile(np.arange(n_cases) < design.n_positives, WEEKS)
        recall = np.where(week >= FIRST_BAD_WEEK, design.fall or floor, floor)
        for _ in range(repeats if design.n_positives == 24 else repeats // 3 + 1):
            if design.rate != "recall":  # which alone is the same at any prevalence
                is_positive = rng.random(len(week)) < positive.mean()
            cell = is_positive * (1 + (rng.random(len(week)) < recall))
            rows = np.empty(len(week), dtype=int)
            for index, members in enumerate(cells):
                rows[cell == index] = rng.choice(members, np.count_nonzero(cell == index))
            labelled = rng.random(len(week)) < chance[rows]
            labels = np.where(labelled, is_positive, np.nan)
            watch = br.monitor(threshold, week, labels, logged[rows], limit)
            row = {"alarm": watch.alarm or np.inf, "raised": not watch.passed}
            if design.rate == "recall":
                row["weekly"] = weekly_alarm(
                    week, labelled & is_positive, cell == 2, chance[rows], floor
                )
            yield {"scenario": data_set_name(path), "design": str(design)} | row


def weekly_alarm(week, is_seen, is_caught, chance, floor):
    """A one-sided binomial test each week, of the recall that is weighted by the true chances.

    It takes the effective number of positives. With every label, that is the exact test.
    """
    weight = is_seen / chance
    total, caught, squares = (
        np.bincount(week, values)[1:] for values in (weight, weight * is_caught, weight**2)
    )
    scale = total / squares.clip(1)
    n_caught, n_missed = caught * scale, (total - caught) * scale
    return bool((betainc(n_missed, n_caught + 1, 1 - floor)[n_missed > 0] <= LEVEL).any())


def false_alarm_row(design, rows):
    worst = scenario_means(rows, "raised").idxmax()
    figures = rows["raised"], rows["raised"][rows["scenario"] == worst]
    weekly = (
        mean_with_error(rows["weekly"].astype(float), ".2f") if design.rate == "recall" else MISSING
    )
    cells = [mean_with_error(values, ".3f") for values in figures]
    return [design.rate, design.labels, str(design.n_positives), *cells, weekly]


def delay_row(design, rows):
    """The first bad week counts as one."""
    delays = rows["alarm"][rows["alarm"] >= FIRST_BAD_WEEK] - FIRST_BAD_WEEK + 1
    median = np.quantile(delays, 0.5, method="inverted_cdf")
    shares = [mean_with_error(caught, ".2f") for caught in (delays <= median, np.isfinite(delays))]
    if np.isinf(median):
        return [
            design.labels,
            str(design.n_positives),
            str(design.fall),
            MISSING,
            MISSING,
            shares[1],
        ]
    return [
        design.labels,
        str(design.n_positives),
        str(design.fall),
        number(median, ".0f"),
        *shares,
    ]


@prints(FALSE_ALARMS, DELAYS)
def monitor(run):
    """False alarms in a year with a rate at its limit, and how soon a fall in recall is caught."""
    if not (paths := list(real_files(run.data))):
        raise LeftOut(left_out("this study"))
    rows = run.rows(run_population, run.thin(paths, 2), repeats=run.choose(REPEATS, QUICK_REPEATS))
    by_design = dict(list(rows.groupby("design")))
    yield FALSE_ALARMS.filled(false_alarm_row(each, by_design[str(each)]) for each in AT_THE_LIMIT)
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
        logs = [
            ("every case labelled", labels, 0.5),
            ("the same, with an alarm to mend", labels, 0.8),
            ("flagged cases labelled, and 5% of the rest", some, 0.5),
            ("the same, with an alarm to mend", some, 0.8),
        ]
        for name, y, floor in run.thin(logs, 1):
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
