"""The process that a step runs in: its threads, and what it has used."""

import contextlib
import os
import resource
import sys
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path


def use_threads(count: int) -> None:
    import torch

    _limit_pools(count)
    torch.set_num_threads(count)  # For every job, since a user's model may have set its own.


@lru_cache(maxsize=1)
def _limit_pools(count: int) -> None:
    import threadpoolctl

    # BLAS splits a sum by its number of threads, which would change the last digits.
    threadpoolctl.threadpool_limits({"blas": 1, "openmp": count})


@contextlib.contextmanager
def measured(step: str) -> Iterator[None]:
    """Log time and memory. Snakemake's `benchmark:` would see only the client."""
    with contextlib.suppress(OSError):  # A reused worker forgets its last job's peak.
        Path("/proc/self/clear_refs").write_text("5")
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    try:
        yield
    finally:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
        print(
            f"{step}: {time.perf_counter() - start:.2f} s, {sum(os.times()[:4]) - cpu:.2f} s of "
            f"CPU, {megabytes:.0f} MB at most",
            flush=True,
        )
