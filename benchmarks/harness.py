"""What every benchmark shares: a clock, one core, and a Markdown table."""

import os
import sys
import time
from collections.abc import Callable, Sequence

# `--smoke` shrinks a benchmark to seconds, to check that it runs; its figures mean nothing.
SMOKE = "--smoke" in sys.argv


def best_seconds(
    work: Callable[[], object], budget: float = 0.5, at_least: int = 3, warm: bool = False
) -> float:
    """The fastest of repeated calls. Unless `warm`, a first one warms caches and compilers."""
    if not warm:
        work()
    times: list[float] = []
    while len(times) < at_least or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def use_cores(count: int) -> None:
    """Confine this process and its children to `count` cores. Call before importing torch."""
    for variable in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{variable}_NUM_THREADS"] = str(count)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def table(*headings: str) -> Callable[..., None]:
    """Print a table's header, and return the function that prints each row as it is measured."""

    def line(cells: Sequence[object]) -> None:
        print("| " + " | ".join(_format(cell) for cell in cells) + " |", flush=True)

    print()
    line(headings)
    line(["---"] * len(headings))
    return lambda *cells: line(cells)


def _format(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return "" if cell is None else str(cell)
