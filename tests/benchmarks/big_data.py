"""Time and peak memory of choosing a threshold from a large Parquet file.

    python tests/benchmarks/big_data.py [--rows 10000000 100000000] [--ways command polars duckdb]

Each run is a process of its own, imports included. The target for 100 million rows is 60 s and
2 GB on 2 cores. The files go in a temporary folder, which needs about 2 GB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

LIBRARY = """
import json, sys, {0}, bayesroc as br
counts = br.count_frame({0}.{1}(sys.argv[1]), "label", "score")
print(json.dumps(br.decide(br.fit_counts(counts, rng=0), br.Payoff.from_eer(0.25)).to_dict()))
"""
FLAGS = ["--label", "label", "--score", "score", "--eer", "0.25", "--seed", "0", "--json"]
WAYS = {
    "command": ["-m", "bayesroc", "decide", *FLAGS],
    "polars": ["-c", LIBRARY.format("polars", "scan_parquet")],
    "duckdb": ["-c", LIBRARY.format("duckdb", "read_parquet")],
}


def write(path, rows):
    """Calibrated scores, so that the best threshold is 0.25 / 1.25 = 0.2."""
    rng = np.random.default_rng(0)
    schema = pa.schema({"label": pa.int8(), "score": pa.float64()})
    with parquet.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, 10**6):
            score = 1 / (1 + np.exp(rng.normal(3, 1.5, min(10**6, rows - start))))
            label = (rng.random(len(score)) < score).astype(np.int8)
            writer.write_table(pa.table([label, score], schema=schema))


def measure(way, path):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *WAYS[way], path], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    threshold = json.loads(output[output.index(b"{") :])["threshold"]
    return f"{wall:.1f} | {cpu:.1f} | {peak:.2f} | {threshold:.4f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**7, 10**8])
    parser.add_argument("--ways", choices=WAYS, nargs="+", default=list(WAYS))
    options = parser.parse_args()
    print("| rows | way | wall, s | CPU, s | peak, GB | threshold |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scores.parquet")
        for rows in options.rows:
            write(path, rows)
            for way in options.ways:
                print(f"| {rows:,} | {way} | {measure(way, path)} |", flush=True)


if __name__ == "__main__":
    main()
