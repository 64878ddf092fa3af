"""What a noisy label gains and what it risks, beside the checked cases alone and PPI++."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayesroc as br

from . import judges
from .monte_carlo import jackknife, rate_error
from .printing import MISSING, Table, listed, mean_with_error, number, prints, with_error
from .running import DRAWS, left_out, rng_for
from .study import covers, threshold_within

REPEATS, QUICK_REPEATS, QUICK_SCENARIOS = 120, 2, 6
CHECKS = (100, 800)
RATES = ("tpr", "fpr", "precision")
RECALLS = (0.4, 0.8)  # rates are judged at the thresholds that have these
FLAGGED_ODDS = 8  # of a check, over the other cases', where mostly the judge's positives get one
MOSTLY_FLAGGED, CHOSEN = "mostly flagged", "chosen"
PPI_PYTHON = "PPI_PYTHON"  # the variable that names an interpreter with ppi-python
LIMITS_EVERY = 2  # test sets, since a limit takes most of the time
LEAST_COVERAGE = 0.92
HONESTY = Table(
    "judge, checked cases",
    "coverage: TPR, FPR, precision",
    "of the threshold",
    "limits broken: recall, precision",
    "precision refused",
)
GAINS = Table(
    "judge, checked cases",
    "regret over the checked cases'",
    "width of TPR over theirs",
    "PPI++'s coverage: TPR, FPR, precision",
    "width over PPI++'s, where it covers",
)
SPEED = Table("noisy label", "CPU time over `fit`'s", "with a printed decision")
TIMED_KINDS = ("classes, some checked", "a fine grade, some checked", "classes, none checked")


class Scenario(NamedTuple):
    """With no `checks`, the judge's true sensitivity and specificity are stated.

    The checks are picked at random, `MOSTLY_FLAGGED` or `CHOSEN`.
    """

    judge: str
    checks: int
    path: Path | None = None
    how: str = ""
    is_rare: bool = False
    is_graded: bool = False

    @property
    def name(self):
        parts = [self.judge]
        if self.is_rare:
            parts.append("5% positives")
        if self.is_graded:
            parts.append("graded")
        return ", ".join([*parts, f"{self.checks or 'none'} {self.how}".strip()])

    def population(self):
        if self.path:
            return judges.from_file(self.path, "proxy_grade" if self.is_graded else "proxy")
        if self.is_rare:
            return judges.simulated(self.judge, intercept=-4, eer=0.2)
        return judges.simulated(self.judge)


def scenarios(run):
    paths = {name: path for name in judges.FILES if (path := run.file(name))}
    graded = [(name, path) for name, path in paths.items() if name == judges.GRADED_FILE]
    return [
        *(Scenario(judge, checks) for judge in judges.JUDGES for checks in CHECKS),
        Scenario("good", 300, is_rare=True),
        Scenario("leaning", 300, how=MOSTLY_FLAGGED),
        Scenario("leaning", 300, how=CHOSEN),
        *(Scenario(name, checks, path) for name, path in paths.items() for checks in CHECKS),
        *(Scenario(name, 300, path, is_graded=True) for name, path in graded),
        *(Scenario(judge, 0) for judge in ("good", "leaning")),
        *(Scenario(name, 0, path) for name, path in paths.items()),
    ]


def with_checks(population, scenario, rng):
    """A test set whose checked cases have both classes, as `fit_noisy` asks."""
    while True:
        cases = population.sample(rng)
        odds = np.where(cases["proxy"], FLAGGED_ODDS if scenario.how == MOSTLY_FLAGGED else 1, 1)
        chance = scenario.checks * odds / odds.sum()
        truth = cases["label"].where(rng.random(len(cases)) < chance)
        clusters = cases.get("cluster")
        if truth.nunique() == 2 or not scenario.checks:
            return cases.assign(truth=truth, chance=chance), clusters


def chosen_checks(cases, n_checks, payoff, rng):
    """The truth for the cases that `cases_to_label` picks, in two rounds."""
    noisy, score = cases["proxy"], cases["score"]
    first = br.cases_to_label(score, n_checks // 2, None, payoff, rng=rng, y_noisy=noisy)
    truth = cases["label"].where(cases.index.isin(first))
    posterior = br.fit_noisy(noisy, score, truth, draws=DRAWS, rng=rng)
    options = {"rng": rng, "exclude": first, "y_noisy": noisy}
    second = br.cases_to_label(score, n_checks // 2, posterior, payoff, **options)
    return cases["label"].where(cases.index.isin([*first, *second]))


def fits(population, scenario, cases, clusters, rng):
    options = {"draws": DRAWS, "rng": rng}
    if not scenario.checks:
        rows = population.rows
        agrees = (rows["weight"] * (rows["label"] == rows["proxy"])).groupby(rows["label"]).sum()
        specificity, sensitivity = agrees / rows.groupby("label")["weight"].sum()
        options |= {"sensitivity": sensitivity, "specificity": specificity}
        return br.fit_noisy(cases["proxy"], cases["score"], clusters=clusters, **options), None
    truth = cases["truth"]
    if scenario.how == CHOSEN:  # the other methods keep as many checks at random
        truth = chosen_checks(cases, scenario.checks, br.Payoff.from_eer(population.eer), rng)
    noisy = br.fit_noisy(cases["proxy"], cases["score"], truth, clusters=clusters, **options)
    checked = cases.dropna(subset="truth")
    if scenario.how == MOSTLY_FLAGGED:
        options["design_weight"] = 1 / checked["chance"]
    alone = br.fit(checked["truth"], checked["score"], clusters=checked.get("cluster"), **options)
    return noisy, alone


def one_scenario(scenario, repeats):
    population = scenario.population()
    rows, payoff = population.rows, br.Payoff.from_eer(population.eer)
    positives = rows[rows["label"] == 1]
    probes = np.quantile(
        positives["score"],
        1 - np.array(RECALLS),
        weights=positives["weight"],
        method="inverted_cdf",
    )
    truths, best = [*map(population.outcomes, probes)], population.best()
    best_share, best_gain = population.outcomes(best).share_flagged, population.gain(best)
    limits = {
        "recall": ("tnr", br.AtLeast("tpr", RECALLS[1])),
        "precision": ("tpr", br.AtLeast("precision", round(float(truths[1].precision), 2))),
    }
    for repeat in repeats:
        rng = rng_for(f"noisy {scenario.name}", repeat)
        cases, clusters = with_checks(population, scenario, rng)
        which = {"scenario": scenario.name, "repeat": repeat, "is refused": False}
        try:
            noisy, alone = fits(population, scenario, cases, clusters, rng)
        except br.InputError:
            yield which | {"is refused": True}
            continue
        decision = br.decide(noisy, payoff)
        most, least = (
            population.outcomes(end).share_flagged for end in decision.threshold_interval
        )
        row = which | {"covers threshold": least <= best_share <= most}
        row["regret"] = best_gain - population.gain(decision.threshold)
        if alone:
            row["regret alone"] = best_gain - population.gain(br.decide(alone, payoff).threshold)
        for name, (aim, limit) in limits.items() if repeat % LIMITS_EVERY == 0 else ():
            threshold = threshold_within(noisy, aim, limit)
            is_refused = row[f"refuses {name}"] = threshold is None or np.isinf(threshold)
            row[f"breaks {name}"] = not (is_refused or limit.holds(population.outcomes(threshold)))
        yield row
        for probe, truth in zip(probes, truths, strict=True):
            yield which | judge_rates(cases, noisy, alone, probe, truth)


def judge_rates(cases, noisy, alone, threshold, truth):
    """A rate that is exactly 0 or 1 in the population is left out: no interval reaches it."""
    rates, row = br.rates(noisy, threshold), {}
    for rate in RATES:
        if 0 < (true_rate := float(getattr(truth, rate))) < 1:
            row[f"true {rate}"] = true_rate
            row[f"covers {rate}"] = covers(rates.loc[rate], true_rate)
            row[f"width {rate}"] = rates.loc[rate, "high"] - rates.loc[rate, "low"]
    if alone:
        recall = br.rates(alone, threshold).loc["tpr"]
        row["width alone"] = recall["high"] - recall["low"]
        proxy = cases["proxy"] / cases["proxy"].max()  # PPI++ wants a guess at the label
        columns = [cases["score"] >= threshold, proxy, cases["truth"].fillna(-1), "chance"]
        row["cells"] = [[*map(float, key), n] for key, n in cases.groupby(columns).size().items()]
    return row


def with_ppi(rows, python):
    """The rows, with the coverage and width of PPI++ on the same test sets."""
    cells = rows["cells"].dropna()
    command = [python, Path(__file__).with_name("ppi.py")]
    output = subprocess.check_output(command, input=json.dumps(cells.tolist()), text=True)
    intervals = pd.DataFrame(json.loads(output), cells.index)
    for rate in RATES:
        low, high = (intervals[rate].str[end] for end in (0, 1))
        truth = rows.loc[cells.index, f"true {rate}"]
        rows[f"ppi covers {rate}"] = ((low <= truth) & (truth <= high)).where(truth.notna())
        rows[f"ppi width {rate}"] = high - low
    return rows


def honesty_line(name, rows):
    def mean(column):
        return rows[column].astype(float).mean()

    coverage = listed([mean(f"covers {rate}") for rate in RATES])
    broken = listed([mean("breaks recall"), mean("breaks precision")])
    threshold = mean_with_error(rows["covers threshold"])
    return name, coverage, threshold, broken, number(mean("refuses precision"))


def gains_line(name, rows):
    def ratios(part):
        regret = part["regret"].mean() / part["regret alone"].mean()
        return pd.Series([regret, part["width tpr"].mean() / part["width alone"].mean()])

    line = name, *map(with_error, *jackknife(ratios, rows))
    if "ppi covers tpr" not in rows:
        return *line, MISSING, MISSING
    coverages, widths = [], []
    for rate in RATES:
        coverages.append(rows[f"ppi covers {rate}"].astype(float).mean())
        ours, theirs = rows[[f"width {rate}", f"ppi width {rate}"]].dropna().mean()
        widths.append(ours / theirs if coverages[-1] >= LEAST_COVERAGE else np.nan)
    return *line, listed(coverages), listed(widths)


def cpu_seconds(function, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        seconds.append(time.process_time() - start)
    return min(seconds)


def speed_line(kind, n_cases, repeats):
    rng = rng_for("noisy speed")
    label = rng.random(n_cases) < 0.2
    score, judge = rng.normal(1.5 * label), label ^ (rng.random(n_cases) < 0.05)
    truth = np.where(np.arange(n_cases) < max(CHECKS), label, np.nan)
    arguments = {
        "classes, some checked": (judge, score, truth),
        "a fine grade, some checked": (rng.normal(3 * label), score, truth),
        "classes, none checked": (judge, score, None, 0.95, 0.95),
    }[kind]
    payoff, ratios = br.Payoff.from_eer(1), []
    for then in (lambda posterior: None, lambda posterior: str(br.decide(posterior, payoff))):
        plain = cpu_seconds(lambda then=then: then(br.fit(label, score)), repeats)
        noisy = cpu_seconds(lambda then=then: then(br.fit_noisy(*arguments)), repeats)
        ratios.append(f"{noisy / plain:.1f} ({noisy:.2f} s)")
    return kind, *ratios


@prints(HONESTY, GAINS, SPEED)
def noisy(run):
    """Noisy labels: coverage, limits and regret, beside the checked cases alone and PPI++."""
    repeats = run.choose(REPEATS, QUICK_REPEATS)
    rows = run.rows(one_scenario, run.thin(scenarios(run), QUICK_SCENARIOS), repeats=range(repeats))
    if python := os.environ.get(PPI_PYTHON):
        rows = with_ppi(rows, python)
    answered = rows[~rows["is refused"]]
    by_scenario = list(answered.groupby("scenario", sort=False))
    yield HONESTY.filled([honesty_line(*part) for part in [*by_scenario, ("all", answered)]])
    checked = [(name, part) for name, part in by_scenario if part["regret alone"].notna().any()]
    yield GAINS.filled([gains_line(*part) for part in checked])
    yield (
        f"Each row has {repeats} test sets, and `fit_noisy` refused {rows['is refused'].sum()} in "
        f"all. A row's coverage of a rate is good to ± {rate_error(repeats):.3f} or better, and "
        f"its limits broken to ± {rate_error(repeats / LIMITS_EVERY):.3f}."
    )
    size = run.choose((1_000_000, 3), (100_000, 1))
    yield SPEED.filled([speed_line(kind, *size) for kind in run.thin(TIMED_KINDS, 1)])
    if not python:
        yield left_out("PPI++", PPI_PYTHON)
    if not all(map(run.file, judges.FILES)):
        yield left_out("the real judges")
