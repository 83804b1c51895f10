"""Our only overrides of Snakemake's internals. A release that lacks their names is just slower.

Gains in planning are CPU time, on 2,000 jobs.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import snakemake.common
import snakemake.rules

if TYPE_CHECKING:
    from snakemake.dag import DAG


def plan_lightly(dag: DAG) -> None:
    _remember_parameters()
    # 1.1 s: it sorts every output, in search of one that lies within another.
    if not inspect.iscoroutinefunction(getattr(dag, "check_directory_outputs", None)):
        dag.check_directory_outputs = lambda *_, **__: None
    # 0.2 s: it fetches every file's time ahead, though those of ancient inputs are never needed.
    times = type(getattr(dag.workflow, "iocache", None))
    if inspect.iscoroutinefunction(getattr(times, "mtime_inventory", None)):
        times.mtime_inventory = _nothing  # type: ignore[union-attr]


def end_promptly(scheduler: Any) -> None:
    """No option lifts the limit on the rate of jobs, whose timer holds up the exit by a second."""
    if hasattr(scheduler, "job_rate_limiter"):
        scheduler.job_rate_limiter = None


@cache
def _remember_parameters() -> None:
    """0.3 s: it inspects the function behind each input and resource anew for every job."""
    if not (inspected := getattr(snakemake.common, "get_function_params", None)):
        return
    known = {}

    def parameters(function: Callable[..., Any]) -> Any:
        plain = getattr(function, "__func__", function)
        if not inspect.isfunction(plain) or vars(plain):  # An attribute may give others.
            return inspected(function)
        if (key := (plain.__code__, plain is function)) not in known:
            known[key] = inspected(function)
        return known[key]

    for module in (snakemake.common, snakemake.rules):
        vars(module)["get_function_params"] = parameters


async def _nothing(*_: object, **__: object) -> None:
    pass
