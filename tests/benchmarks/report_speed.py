"""Time and size of a report on 10,000 rows, and how often a sound fit fails a check.

    python tests/benchmarks/report_speed.py [--alarms]

Each report runs in a new process, and its time includes the imports and the fit.
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from speed import sample

import bayesroc as br

REPEATS = 30


def report_speed(folder):
    data, out = folder / "data.csv", folder / "page.html"
    table = np.column_stack(sample(10_000))
    np.savetxt(data, table, fmt=["%d", "%.17g"], delimiter=",", header="y,s", comments="")
    command = [sys.executable, "-m", "bayesroc", "report", data, "--out", out]
    command += ["--label=y", "--score=s", "--eer=0.25", "--threshold=2", "--seed=0"]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    print(f"{time.perf_counter() - start:.1f} s, {out.stat().st_size / 1e6:.2f} MB")


def false_alarms():
    for rows in (100, 400):
        failures = Counter()
        for seed in range(REPEATS):
            rng = np.random.default_rng(seed)
            labels = rng.random(rows) < 0.3
            posterior = br.fit(labels, rng.normal(1.5 * labels), rng=rng)
            result = br.diagnose(posterior, br.Payoff.from_eer(0.25 * 2 ** (seed % 3)))
            failures.update(result.checks.index[result.checks["status"] == "fail"])
            failures["any"] += not result.passed
        print(f"{rows} rows, failures in {REPEATS}: {dict(failures)}")


if __name__ == "__main__":
    if "--alarms" in sys.argv:
        false_alarms()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            report_speed(Path(scratch))
