"""Loading a CSV against `pandas.read_csv`, and how preparing a fold grows with its rows.

Times are of the processor, so a busy machine changes them little.
"""

# ruff: noqa: E402

from benchmarks.harness import SMOKE, table, use_cores

use_cores(1)

import multiprocessing
import resource
import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from qverdict.data import load_dataset, read_chunks, read_table
from qverdict.splits.oversampling import with_synthetic_rows
from qverdict.splits.preprocessing import Preprocessor

ROWS = 2_000 if SMOKE else 285_000
FOLD_ROWS = 2_000 if SMOKE else 1_000_000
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


def cpu_seconds(work: Callable[[], object]) -> float:
    """The fastest of three calls, of which the first warms caches."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def added_memory(reader: str, path: Path, warm_up: Path) -> int:
    """How far one read raises the peak of a process whose libraries are already loaded."""
    READERS[reader](warm_up)
    before = peak_bytes()
    READERS[reader](path)
    return peak_bytes() - before


def prepare(features: pd.DataFrame, labels: np.ndarray) -> None:
    """A fold's work: fit on 80% of the rows, oversample 64%, and encode them all."""
    n_train, n_fitted = int(0.64 * len(labels)), int(0.8 * len(labels))
    fitted = Preprocessor.fit(features[:n_fitted], "standard")
    fitted.transform(features[n_train:])
    encoded, smote = fitted.encode(features[:n_train]), {"k_neighbors": 5, "sampling_strategy": 1.0}
    rows, _ = with_synthetic_rows(encoded, labels[:n_train], len(fitted.numeric), 0, **smote)
    fitted.one_hot(rows)


def fold_cost(n_rows: int, share: float) -> tuple[float, int]:
    """Seconds and added bytes for 10 numbers and two categories, of 6 and 3 levels."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("x")
    for name, levels in (("region", list("abcdef")), ("plan", list("xyz"))):
        features[name] = pd.array(levels, dtype="str").take(rng.integers(len(levels), size=n_rows))
    labels = (rng.random(n_rows) < share).astype(np.int64)
    before = peak_bytes()
    return cpu_seconds(partial(prepare, features, labels)), peak_bytes() - before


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
            seconds, tenth = (cpu_seconds(partial(read, path)) for path in (large, small))
            baseline = baseline or seconds
            memory = pool.apply(added_memory, (name, large, tiny))
            row(name, seconds, seconds / baseline, seconds / tenth, memory / 1e6, memory / size)

        print(f"\nA fold of {FOLD_ROWS:,} rows with two categories")
        row = table("positives", "seconds", "x a tenth of the rows", "added MB")
        for share in (0.015, 0.1, 0.3):
            seconds, memory = pool.apply(fold_cost, (FOLD_ROWS, share))
            tenth, _ = pool.apply(fold_cost, (FOLD_ROWS // 10, share))
            row(f"{share:.1%}", seconds, seconds / tenth, memory / 1e6)


if __name__ == "__main__":
    main()
