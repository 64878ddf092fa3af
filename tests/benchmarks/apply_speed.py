"""Time and peak memory of ``bayesroc apply``, beside another checkout if one is given.

    python tests/benchmarks/apply_speed.py [--rows 3000000] [--against FOLDER]

Each run is a process of its own, imports included, and the best of three counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).parents[2]
# In the oldest format, so that every checkout reads it.
RULE = """{"format": "bayesroc policy", "format_version": 1, "score": "score", "odds": [],
"higher_is_positive": true, "levels": [], "actions": ["approve", "review", "decline"],
"thresholds": [0.2, 0.7]}"""
JOBS = [("plain.csv", "out.csv"), ("quoted.csv", "out.csv"), ("plain.parquet", "out.parquet")]
REPEATS = 3


def write(folder, rows):
    """Six columns. In `quoted.csv`, a quarter of the notes need quotes."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows) + 10**7,
            "score": rng.random(rows).round(6),
            "market": rng.choice(["de", "fr", "uk", "us"], rows),
            "amount": rng.lognormal(4, 1, rows).round(2),
            "day": np.datetime64("2024-01-01") + rng.integers(0, 365, rows),
            "note": rng.choice(["", "new card", "seen before", "called back"], rows),
        }
    )
    frame.to_csv(folder / "plain.csv", index=False)
    frame.to_parquet(folder / "plain.parquet")
    quoted = frame.replace({"note": {"called back": "Lee, Jo"}})
    quoted.to_csv(folder / "quoted.csv", index=False)
    (folder / "rule.json").write_text(RULE)


def measure(checkout, folder, source, target):
    command = [sys.executable, "-m", "bayesroc", "apply", "rule.json", source, "--out", target]
    # With bytecode kept, as after an install.
    environment = os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 2**20
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--against", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    print("| from | to | checkout | wall, s | CPU, s | peak, MiB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        # In another process, since a child's peak starts at the size of its parent.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, Path(folder), options.rows).result()
        for source, target in JOBS:
            for checkout in (PROJECT, *options.against):
                runs = [measure(checkout.resolve(), folder, source, target) for _ in range(REPEATS)]
                wall, cpu, peak = min(runs)
                figures = f"{wall:.2f} | {cpu:.2f} | {peak:.0f}"
                print(f"| {source} | {target} | {checkout.name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
