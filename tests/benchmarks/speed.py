"""Time and memory of `fit` plus `decide` at 4,000 draws, beside scikit-learn and pROC.

    python tests/benchmarks/speed.py

The pROC row needs Rscript with pROC (Debian: r-cran-proc).
"""

import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import roc_curve

import bayesroc as br

SAMPLES = 9  # of 10,000 rows: one that seems to show a jump takes longer
PAYOFF = br.Payoff.from_costs(false_positive=100, false_negative=450)
RICHER = {
    "a cap on FPR": (PAYOFF, [br.AtMost("fpr", 0.05)]),
    "a cap on FPR and a floor on precision": (
        PAYOFF,
        [br.AtMost("fpr", 0.05), br.AtLeast("precision", 0.5)],
    ),
    "uncertain costs": (
        br.Payoff.from_costs(false_positive=(50, 150), false_negative=stats.gamma(9, scale=50)),
    ),
}
PROC = """
data <- read.csv(commandArgs(TRUE)[1], header = FALSE)
suppressMessages(library(pROC))
curve <- roc(data[[1]], data[[2]], quiet = TRUE)
seconds <- replicate(3, system.time(ci.coords(
    curve, "best", ret = "threshold", best.weights = c(4.5, mean(data[[1]])),
    best.policy = "random", boot.n = 1000, progress = "none"))[["elapsed"]])
cat(median(seconds))
"""


def sample(rows, prevalence=0.1, seed=0):
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < prevalence).astype(np.int64)
    return labels, rng.normal(1.5 * labels)


def seconds(function, repeats=7):
    """The median time, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def choose(labels, scores):
    return br.decide(br.fit(labels, scores, rng=0), PAYOFF)


TASKS = {
    "the threshold": lambda *data: choose(*data).threshold,
    "with its interval": lambda *data: choose(*data).threshold_interval,
    "the whole printout": lambda *data: str(choose(*data)),
}


def proc_seconds(labels, scores):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(data := Path(folder, "data.csv"), np.c_[labels, scores], delimiter=",")
        (script := Path(folder, "time.R")).write_text(PROC)
        return float(subprocess.check_output(["Rscript", script, data], text=True))


def main():
    for name, words in (("bayesroc --help", "-m bayesroc --help"), ("Python alone", "-c pass")):
        run = partial(subprocess.check_output, [sys.executable, *words.split()])
        print(f"{name}: {seconds(run):.3f} s")
    data = sample(10_000)
    peer = proc_seconds(*data) if shutil.which("Rscript") else np.nan
    print(f"10,000 rows: pROC ci.coords {peer:.2f} s")
    samples = [sample(10_000, seed=seed) for seed in range(SAMPLES)]
    for name, task in TASKS.items():
        times = [seconds(partial(task, *cases), 3) for cases in samples]
        ours, slowest = np.median(times), max(times)
        print(f"  {name}: {ours:.3f} s, {peer / ours:.1f} times as fast; at most {slowest:.3f} s")
    posterior, base = br.fit(*data, rng=0), seconds(partial(choose, *data), 15)
    axes = {
        "prior": ["laplace", "jeffreys", "haldane"],
        "prevalence": np.geomspace(0.01, 0.5, 20),
        "eer": np.geomspace(0.05, 5, 20),
    }
    swept = seconds(partial(br.sensitivity.sweep, posterior, PAYOFF, progress=False, **axes), 3)
    print(f"  sweep of 3 x 20 x 20: {swept:.2f} s, {swept / base:.1f} times one fit plus decide")
    plain = seconds(lambda: str(br.decide(posterior, PAYOFF)), 25)
    print(f"  decide and print: {plain:.3f} s")
    for name, arguments in RICHER.items():
        richer = seconds(lambda given=arguments: str(br.decide(posterior, *given)), 25)
        print(f"    with {name}: {richer / plain:.2f} times as long")
    for prevalence in (0.1, 0.5):
        data = sample(10_000_000, prevalence)
        peer = seconds(partial(roc_curve, *data), 3)
        print(f"10,000,000 rows, prevalence {prevalence}: roc_curve {peer:.2f} s")
        for name, task in TASKS.items():
            ours = seconds(partial(task, *data), 5)
            memory = peak_bytes(partial(task, *data)) / sum(c.nbytes for c in data)
            print(
                f"  {name}: {ours:.3f} s, {peer / ours:.1f} times as fast, "
                f"peak extra memory {memory:.2f} times the input"
            )


if __name__ == "__main__":
    main()
