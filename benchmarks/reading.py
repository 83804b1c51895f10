"""Loading a CSV of 30 features against `pandas.read_csv`: time, peak memory and growth."""

# ruff: noqa: E402

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

use_cores(1)

import multiprocessing
import resource
import sys
from collections import deque
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from qverdict.data import load_dataset, read_chunks, read_table

ROWS = 2_000 if SMOKE else 285_000
FEATURES = 30

READERS = {
    "pandas.read_csv": pd.read_csv,
    "read_table": read_table,
    "read_chunks": lambda path: deque(read_chunks(path), maxlen=0),
    "load_dataset": lambda path: load_dataset("benchmark", path=path, target="Class"),
}


def write_sample(path: Path, n_rows: int) -> None:
    """Shaped like the credit card fraud table: long decimals and rare positives."""
    rng = np.random.default_rng(0)
    columns = {f"V{index}": rng.normal(size=n_rows).round(14) for index in range(FEATURES)}
    labels = (rng.random(n_rows) < 0.02).astype(int)
    pyarrow.csv.write_csv(pa.table(columns | {"Class": labels}), path)


def peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def added_memory(reader: str, path: Path, warm_up: Path) -> int:
    """How far one read raises the peak of a process whose libraries are already loaded."""
    READERS[reader](warm_up)
    before = peak_bytes()
    READERS[reader](path)
    return peak_bytes() - before


def main() -> None:
    # A child inherits its parent's peak, so each task is forked from a server that did nothing.
    pool = multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1)
    with TemporaryDirectory() as folder, pool:
        tiny, small, large = (Path(folder, f"{name}.csv") for name in ("tiny", "small", "large"))
        pool.starmap(write_sample, [(tiny, 500), (small, ROWS // 10), (large, ROWS)])
        size = large.stat().st_size
        print(f"{ROWS:,} rows x {FEATURES} features, {size / 1e6:,.0f} MB on disk")
        row = table(
            "reader", "seconds", "x pandas", "x a tenth of the rows", "added MB", "x the file"
        )
        baseline = None
        for name, read in READERS.items():
            seconds, tenth = (
                best_seconds(partial(read, path), budget=0, at_least=2) for path in (large, small)
            )
            baseline = baseline or seconds
            memory = pool.apply(added_memory, (name, large, tiny))
            row(name, seconds, seconds / baseline, seconds / tenth, memory / 1e6, memory / size)


if __name__ == "__main__":
    main()
