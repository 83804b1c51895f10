"""Jobs packed into submissions, for any of Snakemake's remote executors.

Snakemake's own groups are fixed before the run and fail as a whole, so one bad job would hold back
all that follows its neighbours. Here the executor submits packs, formed from the jobs that are
ready, while Snakemake sees single jobs, each with its own outcome and retries.
"""

from __future__ import annotations

import contextlib
import math
import shlex
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from qverdict.launch.batch import Batch
from qverdict.launch.estimates import time_limit, work_within
from qverdict.launch.execution import Executing
from qverdict.launch.workers import STOPPED
from qverdict.storage.files import write_json

if TYPE_CHECKING:
    from snakemake.jobs import Job as RuleJob

DEFAULT_PACK_MINUTES = 10
_MOST_JOBS = 1000
_GATHER_SECONDS = 0.3  # The jobs that one submission sets free reach us one by one.
# Every other resource, such as a partition, must be the same throughout a submission.
_MERGED = {
    f"{name}{unit}" for name in ("mem", "disk", "runtime", "tmpdir") for unit in ("", "_mb", "_mib")
}


class _Resources(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"A submission has no resource {name}.")
        return self[name]


class Pack:
    """A group job to an executor. In all that is not defined here, it is its first job."""

    def __init__(self, jobs: list[RuleJob], resources: dict[str, Any]) -> None:
        self.jobs, self.resources = jobs, _Resources(resources)
        self.name = "_".join(["qverdict", *sorted({job.name for job in jobs})])
        self.output = [file for job in jobs for file in job.output]
        self.accepted = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.jobs[0], name)

    def is_group(self) -> bool:
        return True

    def log_info(self) -> None:
        for job in self.jobs:
            job.log_info()

    def format_wildcards(self, string: str, **variables: Any) -> str:
        ours = {"resources": self.resources, "name": self.name, "output": self.output}
        return self.jobs[0].format_wildcards(string, **ours | variables)

    def properties(self, **properties: Any) -> str:
        resources = {name: value for name, value in self.resources.items() if name[0] != "_"}
        ours = {"type": "group", "resources": resources, "output": self.output}
        return self.jobs[0].properties(**ours | properties)


class Packing(Executing):
    """Queues the study's jobs, and keeps at most `--jobs` packs of them with the scheduler."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.queue: list[RuleJob] = []
        self.open: set[Pack] = set()
        self.refusals: set[str] = set()
        self.guarded, self.news = threading.Lock(), threading.Event()
        self.over = False
        threading.Thread(target=self._keep_submitting, daemon=True).start()

    def take(self, jobs: list[RuleJob]) -> None:
        with self.guarded:
            self.queue += jobs
        self.news.set()

    def shutdown(self) -> None:
        self.over = True
        super().shutdown()

    def cancel(self) -> None:
        self.over = True
        super().cancel()

    def format_job_exec(self, job: RuleJob) -> str:
        """No second Snakemake: it would plan again, and read a study that may have been edited."""
        if not isinstance(job, Pack):
            return super().format_job_exec(job)
        execution = self.execution_of(job.jobs[0])
        manifest = execution.scratch.absolute() / f"{job.jobid}-{time.monotonic_ns()}.json"
        calls = [execution.arguments(execution.own(each), each.threads) for each in job.jobs]
        write_json(Batch(str(Path.cwd()), execution.interpreter, calls), manifest)
        latency = str(self.workflow.execution_settings.latency_wait)
        parts = [
            self.get_envvar_declarations().removesuffix(" &&"),
            self.workflow.remote_execution_settings.precommand,
            shlex.join([sys.executable, "-Pm", "qverdict.launch.batch", str(manifest), latency]),
            self.get_job_exec_suffix(job),
        ]
        return " && ".join(filter(None, parts))

    def report_job_submission(self, job_info: SubmittedJobInfo, register_job: bool = True) -> None:
        # Registered outputs count as incomplete after a crash, even those that were finished.
        if packed := isinstance(job_info.job, Pack):
            job_info.job.accepted = True
        super().report_job_submission(job_info, register_job=register_job and not packed)

    def report_job_success(self, job_info: SubmittedJobInfo) -> None:
        if not isinstance(pack := job_info.job, Pack):
            return super().report_job_success(job_info)
        for job in pack.jobs:
            self.conclude(job, True)
        return self._close(pack, [])

    def report_job_error(
        self, job_info: SubmittedJobInfo, msg: str | None = None, **details: Any
    ) -> None:
        if not isinstance(pack := job_info.job, Pack):
            return super().report_job_error(job_info, msg, **details)
        execution = self.execution_of(pack.jobs[0])
        logs = {job: Path(execution.own(job).log) for job in pack.jobs}
        finished = execution.finished(map(execution.own, pack.jobs))
        left = [job for job in pack.jobs if execution.own(job) not in finished]
        # If none so much as started, the submission itself is at fault, and all pay an attempt.
        blamed = [job for job in left if logs[job].exists()] or left
        cause = self._announce(job_info, len(pack.jobs) - len(left), msg or "")
        for job in pack.jobs:
            if job in blamed:
                _explain(logs[job], cause, details.get("aux_logs") or [])
            if job in blamed or job not in left:
                self.conclude(job, job not in left)
        return self._close(pack, [job for job in left if job not in blamed])

    def _announce(self, job_info: SubmittedJobInfo, finished: int, message: str) -> str:
        """Say at once what became of a submission, and return it for the logs of its jobs."""
        if job_info.job.accepted:
            self.logger.warning(
                f"Submission {job_info.external_jobid} finished {finished} of its "
                f"{len(job_info.job.jobs)} jobs."
            )
            return f"The submission ended before this job did. {message}"
        # What follows is the command, which differs from one submission to the next.
        refusal = f"The scheduler refused a submission. {message.partition('sbatch call:')[0]}"
        if refusal not in self.refusals:
            self.refusals.add(refusal)
            self.logger.warning(refusal.strip())
        return refusal

    def _close(self, pack: Pack, unstarted: list[RuleJob]) -> None:
        with self.guarded:
            self.open.discard(pack)
        self.take(unstarted)

    def _keep_submitting(self) -> None:
        try:
            while self.news.wait():
                while self.news.is_set():
                    self.news.clear()
                    time.sleep(_GATHER_SECONDS)
                for pack in self._next_packs():
                    if self.over:
                        return
                    self._submit(pack)
        except Exception as error:
            self.workflow.scheduler.executor_error_callback(error)

    def _next_packs(self) -> list[Pack]:
        with self.guarded:
            room = self.workflow.resource_settings.nodes - len(self.open)
            packs = list(islice(self._packs(self.queue), room))
            packed = {job for pack in packs for job in pack.jobs}
            self.queue = [job for job in self.queue if job not in packed]
            self.open.update(packs)
        return packs

    def _submit(self, pack: Pack) -> None:
        for job in map(self.execution_of(pack.jobs[0]).own, pack.jobs):
            for file in (job.stamp_file, job.log):  # These will say how far the job got.
                Path(file).unlink(missing_ok=True)
        self.pass_on([pack])

    def _packs(self, ready: list[RuleJob]) -> Iterator[Pack]:
        alike: dict[tuple[Any, ...], list[RuleJob]] = defaultdict(list)
        for job in sorted(ready, key=lambda job: (-job.priority, job.output.stamp)):
            memory_class = int(math.log2(job.resources.get("mem_mb") or 1))
            kind = self.execution_of(job), job.attempt, memory_class, self._given_minutes(job)
            alike[*kind, *_shared(job).items()].append(job)
        for (_, attempt, _, given, *shared), jobs in alike.items():
            most = min(given or math.inf, jobs[0].resources.get("max_minutes", math.inf))
            budget = 60 * jobs[0].resources.get("pack_minutes", DEFAULT_PACK_MINUTES)
            for members in pack(jobs, self._seconds, min(budget, work_within(most))):
                minutes = given or time_limit(sum(map(self._seconds, members)), attempt)
                memory = max(job.resources.get("mem_mb", 0) for job in members)
                yield Pack(members, dict(shared, mem_mb=memory, runtime=min(minutes, most)))

    def _given_minutes(self, job: RuleJob) -> int | None:
        """The job's time limit if the user set it, whether above or below the estimate."""
        minutes = job.resources.get("runtime")
        return None if minutes == time_limit(self._seconds(job), job.attempt) else minutes

    def _seconds(self, job: RuleJob) -> float:
        execution = self.execution_of(job)
        return execution.estimates.of(execution.own(job)).seconds


def pack(
    jobs: list[RuleJob], seconds: Callable[[RuleJob], float], budget: float
) -> Iterator[list[RuleJob]]:
    """Runs of consecutive jobs within `budget` seconds. A longer job goes alone."""
    packed: list[RuleJob] = []
    total = 0.0
    for job in jobs:
        if packed and (total + seconds(job) > budget or len(packed) == _MOST_JOBS):
            yield packed
            packed, total = [], 0.0
        packed.append(job)
        total += seconds(job)
    if packed:
        yield packed


def _shared(job: RuleJob) -> dict[str, Any]:
    return {name: value for name, value in sorted(job.resources.items()) if name not in _MERGED}


def _explain(log: Path, cause: str, scheduler_logs: list[str]) -> None:
    """A job that the scheduler killed or refused had no chance to say so itself."""
    if not log.exists() or log.read_text(errors="replace").strip() in ("", STOPPED):
        words = [*cause.split(), *(f"See {path}" for path in scheduler_logs)]
        with contextlib.suppress(OSError):  # The disk may be full.
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(" ".join(words) + "\n")
