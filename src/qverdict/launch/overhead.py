"""Snakemake's own cost per job, which in a large study would exceed that of the jobs."""

import gc
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice
from typing import Any

import snakemake.common
import snakemake.rules
from snakemake.scheduling.job_scheduler import JobScheduler

_FEWEST_CANDIDATES = 8


def plan_lightly(workflow: Any) -> None:
    gc.set_threshold(200_000)  # The graph is millions of objects, and none is garbage.
    snakemake.common.get_function_params = snakemake.rules.get_function_params = _parameters
    build = workflow._build_dag

    def build_once_per_file() -> None:
        find, known = workflow.dag.file2jobs, {}

        async def file2jobs(file: str, wildcards_dict: Any = None) -> list[Any]:
            if (name := str(file)) not in known:
                known[name] = await find(file, wildcards_dict)
            return known[name]

        workflow.dag.file2jobs = file2jobs
        workflow.dag.check_directory_outputs = lambda: None  # We have none.
        build()

    workflow._build_dag = build_once_per_file


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return _signature(getattr(function, "__func__", function), inspect.ismethod(function))


@cache
def _signature(function: Callable[..., Any], bound: bool) -> Mapping[str, inspect.Parameter]:
    return dict(list(inspect.signature(function).parameters.items())[bound:])


class _LightScheduler(JobScheduler):
    """Snakemake's looks at every waiting job each time that one ends."""

    @property
    def open_jobs(self) -> list[Any]:
        count = max(_FEWEST_CANDIDATES, self.resources["_cores"])
        return list(islice(self.workflow.dag.ready_jobs, count))

    @property
    def remaining_jobs(self) -> list[Any]:
        return []  # They matter only for ranking temporary files, and we have none.


def schedule_lightly(scheduler: Any) -> None:
    scheduler.__class__ = _LightScheduler
    # With a rate limit, every job that ends adds a timer that wakes the scheduler each second.
    scheduler.job_rate_limiter = None
