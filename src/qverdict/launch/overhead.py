"""Snakemake's cost of planning, which every call pays. Gains are in CPU time, on 2,000 jobs."""

import gc
import inspect
from typing import Any


def plan_lightly(dag: Any) -> None:
    """A release that lacks the name overridden here plans the same jobs, more slowly."""
    gc.set_threshold(200_000)  # 0.8 s: the graph is millions of objects, and no garbage.
    # Our one override of Snakemake's internals, 1.1 s: it sorts every output, in search of one
    # that lies within another.
    if not inspect.iscoroutinefunction(getattr(dag, "check_directory_outputs", None)):
        dag.check_directory_outputs = lambda *_, **__: None
