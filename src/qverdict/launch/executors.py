"""Snakemake executors for the study's jobs. Any other job goes to the executor that was asked for.

A workflow's profile overrides `--profile`, and a module has none, so neither can name an executor
of ours. Each installed executor plugin is instead registered again, under its own name, as a
subclass: `--executor slurm` and all of its options then stay what they are.
"""

import heapq
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from typing import Any

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from qverdict.launch.execution import Executing
from qverdict.launch.submissions import Packing

_executors: dict[Any, list[Executing]] = defaultdict(list)


def register() -> None:
    plugins = ExecutorPluginRegistry().plugins
    for name, plugin in plugins.items():
        ours = Packing if plugin.common_settings.non_local_exec else _LOCAL.get(name)
        if ours and not issubclass(plugin.executor, Executing):
            executor = type("Executor", (_Registered, ours, plugin.executor), {})
            plugins[name] = replace(plugin, executor=executor)


def will_queue(dag: Any, jobs: Iterable[Any], limits: Mapping[str, int | str]) -> bool:
    """Have the executors keep to `limits` themselves, if they run all of `jobs` that do work."""
    executors = _executors[dag]
    if not executors or not all(executors[0].execution_of(job) or not job.output for job in jobs):
        return False
    for executor in executors:
        executor.limits = {name: most for name, most in limits.items() if isinstance(most, int)}
    return True


class _Registered(Executing):
    def __post_init__(self) -> None:
        super().__post_init__()
        _executors[self.dag].append(self)


class Warm(Executing):
    """Runs jobs on this machine's warm workers, by priority and then in order of arrival."""

    def __post_init__(self) -> None:
        super().__post_init__()
        settings = self.workflow.resource_settings
        cores = settings.cores if self.workflow.local_exec else settings.local_cores
        self.runners = ThreadPoolExecutor(cores or 1)
        self.waiting: list[tuple[int, int, Any]] = []
        self.arrivals = count()
        self.used: Counter[str] = Counter()
        self.changed = threading.Condition()

    def take(self, jobs: list[Any]) -> None:
        # Neighbours share their data, which a worker keeps from one job to the next.
        for job in sorted(jobs, key=lambda job: job.output.stamp):
            with self.changed:
                heapq.heappush(self.waiting, (-job.priority, next(self.arrivals), job))
            self.runners.submit(self._run_next)

    def shutdown(self) -> None:
        self.runners.shutdown(cancel_futures=True)
        super().shutdown()

    def _run_next(self) -> None:
        try:
            with self.changed:
                self.changed.wait_for(lambda: self._fits(self.waiting[0][-1]))
                job = heapq.heappop(self.waiting)[-1]
                self.used.update(needs := self._needs(job))
            try:
                self._run(job)
            finally:
                with self.changed:
                    self.used.subtract(needs)
                    self.changed.notify_all()
        except Exception as error:
            self.workflow.scheduler.executor_error_callback(error)

    def _run(self, job: Any) -> None:
        execution = self.execution_of(job)
        if not execution.interrupted:
            self.printjob(job)
            self.conclude(job, execution.run(execution.own(job), job.threads))

    def _needs(self, job: Any) -> dict[str, int]:
        return {name: job.scheduler_resources.get(name, 0) for name in self.limits}

    def _fits(self, job: Any) -> bool:
        needs = self._needs(job).items()
        return all(self.used[name] + need <= self.limits[name] for name, need in needs)


class Touching(Executing):
    """`--touch`: stamps, not times, say what is current, so it renews those."""

    def take(self, jobs: list[Any]) -> None:
        for job in jobs:
            ours = self.execution_of(job).own(job)
            if not ours.jobs.stamps.renew(ours):
                self.logger.warning(f"Not touched, since files are missing: {job.output.stamp}")
            self.report_job_success(SubmittedJobInfo(job))


_LOCAL = {"local": Warm, "touch": Touching}
