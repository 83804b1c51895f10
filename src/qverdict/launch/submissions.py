"""Jobs packed into submissions, for any of Snakemake's remote executors.

Snakemake's own groups are fixed before the run and fail as a whole, so one bad job would hold back
all that follows its neighbours. Here the executor sees groups, formed from the jobs that are ready,
while the scheduler sees single jobs, each with its own outcome and retries.
"""

import contextlib
import json
import math
import secrets
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from snakemake.jobs import GroupJob
from snakemake.logging import logger

from qverdict.launch.client import STOPPED
from qverdict.launch.estimates import Estimates, time_limit
from qverdict.pipeline.jobs import Job

DEFAULT_PACK_MINUTES = 10
_MOST_JOBS = 1000
# Every other resource, such as a partition, must be the same throughout a submission.
_MERGED = ("mem", "disk", "runtime", "tmpdir")


class Submissions:
    def __init__(
        self,
        workflow: Any,
        estimates: Estimates,
        state: Path,
        ours: Callable[[Any], Job],
        arguments: Callable[[Any], list[str]],
    ) -> None:
        """`ours` and `arguments` turn a Snakemake job into the study's, and into a client's."""
        self.workflow, self.estimates, self.state = workflow, estimates, state
        self.ours, self.arguments = ours, arguments
        self.scheduler, self.executor = workflow.scheduler, workflow.scheduler._executor
        self.chosen: list[GroupJob] = []
        self.open: set[GroupJob] = set()

    def take_over(self) -> None:
        scheduler, executor, submit = self.scheduler, self.executor, self.executor.run_jobs
        scheduler.subsample = scheduler.job_rate_limiter = None
        scheduler.job_selector = self.select
        executor.run_jobs = lambda _: submit(self.chosen)
        executor.format_job_exec = self.command
        executor.report_job_success = self.succeeded
        executor.report_job_error = self.failed

    def select(self, ready: Iterable[Any]) -> list[Any]:
        """The ready jobs that can start now; `--jobs` limits submissions."""
        local = [job for job in ready if job.is_local]
        room = (self.workflow.nodes or sys.maxsize) - len(self.open)
        packs = self._packs(job for job in ready if not job.is_local)
        self.chosen = [self._group(pack) for _, pack in zip(range(room), packs, strict=False)]
        self.open.update(self.chosen)
        members = [job for group in self.chosen for job in group]
        for job in map(self.ours, members):  # These two files will say how far each job got.
            job.stamp_file.unlink(missing_ok=True)
            Path(job.log).parent.mkdir(parents=True, exist_ok=True)
            Path(job.log).unlink(missing_ok=True)
        return local + members

    def command(self, group: GroupJob) -> str:
        """No second Snakemake: it would plan again, and read a study that may have been edited."""
        manifest = Path(self.executor.tmpdir, f"{secrets.token_hex(8)}.json")
        batch = {"folder": str(Path.cwd()), "state": str(self.state), "threads": group.threads}
        manifest.write_text(json.dumps(batch | {"jobs": [*map(self.arguments, group)]}))
        parts = [
            self.executor.get_envvar_declarations().removesuffix(" &&"),
            self.workflow.remote_execution_settings.precommand,
            shlex.join([sys.executable, "-Pm", "qverdict.launch.batch", str(manifest)]),
            self.executor.get_job_exec_suffix(group),
        ]
        return " && ".join(filter(None, parts))

    def succeeded(self, submission: Any) -> None:
        self.open.discard(submission.job)
        for job in submission.job:
            self.scheduler.finish_callback(job)

    def failed(self, submission: Any, msg: str | None = None, **details: Any) -> None:
        group = submission.job
        left = [job for job in group if not self.ours(job).is_current()]
        # If none so much as started, the submission itself is at fault, and all pay an attempt.
        started = [job for job in group if Path(self.ours(job).log).exists()]
        blamed = set(left) & set(started or left)
        logger.warning(
            f"Submission {submission.external_jobid} finished {len(group) - len(left)} of its "
            f"{len(group)} jobs."
        )
        self.open.discard(group)
        for job in group:
            if job in blamed:
                _explain(Path(self.ours(job).log), msg, details.get("aux_logs") or [])
                job.log_error(msg)
            elif job in left:
                job.attempt -= 1  # Its turn never came, so this attempt does not count.
            (self.scheduler.error_callback if job in left else self.scheduler.finish_callback)(job)

    def _packs(self, ready: Iterable[Any]) -> Iterator[list[Any]]:
        alike = defaultdict(list)
        for job in sorted(ready, key=lambda job: tuple(job.output)):
            memory_class = int(math.log2(job.resources.get("mem_mb") or 1))
            alike[job.attempt, memory_class, *_shared(job).items()].append(job)
        for jobs in alike.values():
            budget = 60 * jobs[0].resources.get("pack_minutes", DEFAULT_PACK_MINUTES)
            yield from pack(jobs, self._seconds, budget)

    def _group(self, jobs: list[Any]) -> GroupJob:
        group = GroupJob("qverdict", frozenset(jobs), self.workflow.global_resources)
        group.toposorted = [jobs]
        together = time_limit(sum(map(self._seconds, jobs)), jobs[0].attempt)
        group._resources = _shared(jobs[0]) | {
            "mem_mb": max(job.resources.get("mem_mb", 0) for job in jobs),
            "runtime": max(together, *(job.resources.get("runtime", 0) for job in jobs)),
        }
        return group

    def _seconds(self, job: Any) -> float:
        return self.estimates.of(self.ours(job)).seconds


def pack(jobs: list[Any], seconds: Callable[[Any], float], budget: float) -> Iterator[list[Any]]:
    """Runs of consecutive jobs within `budget` seconds. A longer job goes alone."""
    packed: list[Any] = []
    total = 0.0
    for job in jobs:
        if packed and (total + seconds(job) > budget or len(packed) == _MOST_JOBS):
            yield packed
            packed, total = [], 0.0
        packed.append(job)
        total += seconds(job)
    if packed:
        yield packed


def _shared(job: Any) -> dict[str, Any]:
    merged = {f"{name}{unit}" for name in _MERGED for unit in ("", "_mb", "_mib")}
    return {name: value for name, value in sorted(job.resources.items()) if name not in merged}


def _explain(log: Path, message: str | None, scheduler_logs: list[str]) -> None:
    """A job that the scheduler killed had no chance to say so itself."""
    if not log.exists() or log.read_text(errors="replace").strip() in ("", STOPPED):
        words = ["The submission ended before this job did.", *(message or "").split()]
        with contextlib.suppress(OSError):  # The disk may be full.
            log.write_text(" ".join([*words, *(f"See {path}" for path in scheduler_logs)]) + "\n")
