"""Snakemake executors for the study's jobs. Any other job goes to the executor that was asked for.

A workflow's profile overrides `--profile`, and a module has none, so neither can name an executor
of ours. Each installed executor plugin is instead registered again, under its own name, as a
subclass: `--executor slurm` and all of its options then stay what they are.
"""

from __future__ import annotations

import heapq
import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

from snakemake.settings.enums import Quietness
from snakemake_interface_executor_plugins.executors.base import AbstractExecutor, SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from qverdict.launch.execution import Executing
from qverdict.launch.submissions import Packing

if TYPE_CHECKING:
    from snakemake.dag import DAG
    from snakemake.jobs import Job as RuleJob

_REPORT_EVERY_SECONDS = 0.5
_JOBS_IN_HAND = 8  # For each core: enough to last while Snakemake finds more.


def register() -> None:
    plugins = ExecutorPluginRegistry().plugins
    for name, plugin in plugins.items():
        ours = Packing if plugin.common_settings.non_local_exec else _LOCAL.get(name)
        if ours and not issubclass(plugin.executor, ours):
            plugins[name] = replace(plugin, executor=type("Executor", (ours, plugin.executor), {}))


def will_queue(dag: DAG, jobs: Iterable[RuleJob], limits: Mapping[str, int | str]) -> bool:
    """Have the executors keep to `limits` themselves, if they run all of `jobs` that do work."""
    executors = Executing.of_dag[dag]
    if not executors or not all(executors[0].execution_of(job) or not job.output for job in jobs):
        return False
    for executor in executors:
        executor.limits = {name: most for name, most in limits.items() if isinstance(most, int)}
    return True


class Warm(Executing):
    """Runs jobs on this machine's warm workers, by priority and then in order of arrival.

    Snakemake goes through all remaining jobs each time that it hears of one's end. So while there
    is work in hand, it hears of many at once.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        settings = self.workflow.resource_settings
        cores = settings.cores if self.workflow.local_exec else settings.local_cores
        self.runners, self.reporter = ThreadPoolExecutor(cores or 1), ThreadPoolExecutor(1)
        self.waiting: list[tuple[int, bool, int, RuleJob]] = []
        self.ended: list[tuple[RuleJob, bool]] = []
        self.in_hand, self.reported_at = _JOBS_IN_HAND * (cores or 1), 0.0
        self.arrivals = count()
        self.used: Counter[str] = Counter()
        self.changed = threading.Condition()

    def take(self, jobs: list[RuleJob]) -> None:
        # Neighbours share their data, which a worker keeps from one job to the next.
        for job in sorted(jobs, key=lambda job: job.output.stamp):
            # Nothing waits for the final fits, so they can keep the report company.
            rank = -job.priority, self.execution_of(job).own(job).step == "final"
            with self.changed:
                heapq.heappush(self.waiting, (*rank, next(self.arrivals), job))
            self.runners.submit(self._run_next)

    def shutdown(self) -> None:
        self.runners.shutdown(cancel_futures=True)
        self.reporter.shutdown(wait=False)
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

    def _run(self, job: RuleJob) -> None:
        execution = self.execution_of(job)
        if not execution.interrupted:
            if execution.describes_jobs:
                self.printjob(job)
            self._note(job, execution.run(execution.own(job), job.threads))

    def _note(self, job: RuleJob, succeeded: bool) -> None:
        with self.changed:
            self.ended.append((job, succeeded))
            busy = len(self.waiting) > self.in_hand and not self.waiting[0][1]
            if succeeded and busy and time.monotonic() < self.reported_at + _REPORT_EVERY_SECONDS:
                return
            ended, self.ended, self.reported_at = self.ended, [], time.monotonic()
        self.reporter.submit(self._report, ended)  # It waits for Snakemake, and a core must not.

    def _report(self, ended: list[tuple[RuleJob, bool]]) -> None:
        try:
            for job, succeeded in ended:
                self.conclude(job, succeeded)
        except Exception as error:
            self.workflow.scheduler.executor_error_callback(error)

    def _needs(self, job: RuleJob) -> dict[str, int]:
        return {name: job.scheduler_resources.get(name, 0) for name in self.limits}

    def _fits(self, job: RuleJob) -> bool:
        needs = self._needs(job).items()
        return all(self.used[name] + need <= self.limits[name] for name, need in needs)


class Touching(Executing):
    """`--touch`: stamps, not times, say what is current, so it renews those."""

    def take(self, jobs: list[RuleJob]) -> None:
        for job in jobs:
            ours = self.execution_of(job).own(job)
            if not ours.jobs.stamps.renew(ours):
                self.logger.warning(f"Not touched, since files are missing: {job.output.stamp}")
            self.report_job_success(SubmittedJobInfo(job))


class Foretelling(AbstractExecutor):
    """`--dry-run`: with `--quiet rules`, it words no account of each job only to drop it."""

    def printjob(self, job: RuleJob) -> None:
        shown = self.workflow.output_settings
        if shown.log_handler_settings or Quietness.RULES not in (shown.quiet or ()):
            super().printjob(job)


_LOCAL: dict[str, type] = {"local": Warm, "touch": Touching, "dryrun": Foretelling}
