"""One run of a study's jobs: the folder's lock, the workers, and how each job ended."""

from __future__ import annotations

import atexit
import secrets
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from shutil import rmtree
from typing import TYPE_CHECKING, Any, ClassVar

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.real import RealExecutor

from qverdict.errors import InputError
from qverdict.launch import environment
from qverdict.launch.console import last_words
from qverdict.launch.estimates import Estimates
from qverdict.launch.workers import Interpreter, Workers, started
from qverdict.pipeline.folder import Folder
from qverdict.pipeline.jobs import Job
from qverdict.pipeline.snapshot import Snapshot
from qverdict.pipeline.steps import AGGREGATES
from qverdict.storage.files import write_json
from qverdict.storage.ownership import locked, unwritable

if TYPE_CHECKING:
    from snakemake.dag import DAG
    from snakemake.jobs import Job as RuleJob
    from snakemake.workflow import Workflow

    from qverdict.pipeline.work.table_checks import Checked

# Steps that read none of the user's files or models, and so need no check before they run.
_UNCHECKED = {*AGGREGATES, "calibrate", "calibration_control", "plan"}

# A workflow that imports ours as a module may do so for several studies.
_executions: dict[int, list[Execution]] = defaultdict(list)


class Execution:
    def __init__(self, workflow: Workflow, folder: Folder, imported: bool) -> None:
        self.workflow, self.folder, self.imported = workflow, folder, imported
        self.jobs, self.estimates = folder.jobs, Estimates(folder.jobs)
        self.planned: dict[str, Job] = {}
        """The jobs that the targets need, by the names of their stamps."""
        self.failed: set[Job] = set()
        self.opened = self.started = self.interrupted = self.closed = False
        self.describes_jobs = True
        """Whether anyone sees Snakemake's account of each job, which costs more than some jobs."""
        self.interpreter = Interpreter()
        self.scratch = Path(self.jobs.layout.path(f"jobs/.run-{secrets.token_hex(8)}"))
        # The study as it was at the start. Jobs read this file, and stop when it is gone.
        self.snapshot = self.scratch / "study.json"
        self._workers: Workers | None = None
        self._held, self._looking = ExitStack(), threading.Lock()
        _executions[id(workflow)].append(self)

    def own(self, job: RuleJob) -> Job:
        """The study's job for one of Snakemake's."""
        return self.planned[job.output.stamp]

    def runs(self, job: RuleJob) -> bool:
        return not job.is_group() and job.output.get("stamp") in self.planned

    def open(self) -> None:
        """Lock the folder, as soon as it is known that a job must run."""
        if self.opened:
            return
        self.opened = True
        atexit.register(self.close)
        with self._closing_on_error():
            self._held.enter_context(locked(self.jobs.layout.root))
            self.scratch.mkdir()
            self._held.callback(rmtree, self.scratch, ignore_errors=True)
            self.snapshot.touch()
            if not (self.workflow.touch or environment.uses_conda(self.workflow)):
                self._start_workers()  # They import the library while Snakemake plans.

    def start(self) -> None:
        """Stop on any bad input before the first job, which would remove its old outputs."""
        if self.started:
            return
        self.started = True
        if not (needed := list(filter(self.runs, self.workflow.dag.needrun_jobs()))):
            return
        self.open()
        running = set(map(self.own, needed))
        with self._closing_on_error():
            if self.imported:
                self._pin_again()
            self.folder.check()
            if not self.workflow.touch:
                self._prepare_workers(needed[0])
                if {job.step for job in running} - _UNCHECKED:
                    self._preflight()
            self.folder.claim(running)
            self._held.callback(self.folder.settle)
            if not self.workflow.touch:
                self.folder.clear_for(running)

    def arguments(self, job: Job, threads: int, *options: str) -> list[str]:
        where = [f"{name}={value}" for name, value in job.at.items()]
        return [job.log, str(self.snapshot), str(threads), job.step, *where, *options]

    def run(self, job: Job, threads: int = 1, *options: str) -> bool:
        assert self._workers
        return self._workers.run(self.arguments(job, threads, *options)) == 0

    def finished(self, jobs: Iterable[Job]) -> set[Job]:
        """Those of `jobs` that are current now."""
        with self._looking:
            self.jobs.stamps.forget()
            return {job for job in jobs if job.is_current()}

    def interrupt(self) -> None:
        self.interrupted = True
        self._stop_workers()

    def close(self) -> None:
        self.closed = True
        self._stop_workers()
        self._held.close()
        self.jobs.stamps.forget()

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise unwritable(self.jobs.layout.root, error) from None
            raise

    def _pin_again(self) -> None:
        """The importing workflow may have made our data since the jobs were planned."""
        jobs = self.jobs
        jobs.stamps.pins.files.clear()
        jobs.stamps.forget()
        for name in jobs.study.datasets:
            planned = jobs.folds(name), jobs.shapes.pop(name).task
            if planned != (jobs.folds(name), jobs.shape(name).task):
                raise InputError(f"The data of {name}, now made, calls for other jobs. Run again.")
        jobs.pin()

    def _start_workers(self) -> None:
        self._workers = started(self.interpreter)
        self._workers.remove_at_end(self.scratch)

    def _stop_workers(self) -> None:
        if self._workers:
            self._workers.stop()

    def _prepare_workers(self, job: RuleJob) -> None:
        # After a crash of this machine, the last run's submissions may still be in the queue.
        for earlier in set(self.scratch.parent.glob(".run-*")) - {self.scratch}:
            rmtree(earlier, ignore_errors=True)
        late = 0 if self.workflow.local_exec else self.workflow.execution_settings.latency_wait
        Snapshot(self.jobs, late).write(self.snapshot)
        if not self._workers:
            self.interpreter = environment.of_conda(job, self.scratch)
            self._start_workers()

    def _preflight(self) -> None:
        assert self._workers
        log, passed = self.scratch / "preflight.log", self.scratch / "passed.json"
        write_json(list(self._tables_checked_meanwhile(self._workers)), passed)
        words = [str(log), str(self.snapshot), "1", "preflight", f"passed={passed}"]
        code = self._workers.run(words)
        text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
        if code:
            raise InputError(text.strip() or last_words(log))
        print(text, end="", file=sys.stderr)

    def _tables_checked_meanwhile(self, workers: Workers) -> Iterator[Checked]:
        """What needs no torch, on a core that would wait for the server to import it."""
        study, alone = self.jobs.study, self.workflow.resource_settings.cores == 1
        needs_torch = study.constraints or any(each.generated for each in study.datasets.values())
        if alone or needs_torch or not (study.datasets and workers.are_importing()):
            return
        from qverdict.data import load_dataset
        from qverdict.pipeline.work.table_checks import checked_tables

        tables = checked_tables(study, lambda n: load_dataset(n, **study.datasets[n].model_dump()))
        while workers.are_importing() and (checked := next(tables, None)):
            yield checked


class Executing(RealExecutor):
    """Put before another executor, it takes the study's jobs and passes on the rest."""

    of_dag: ClassVar[dict[DAG, list[Executing]]] = defaultdict(list)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.limits: dict[str, int] = {}
        self.of_dag[self.dag].append(self)

    def execution_of(self, job: RuleJob) -> Any:
        return next((each for each in _executions[id(self.workflow)] if each.runs(job)), None)

    def take(self, jobs: list[RuleJob]) -> None:
        raise NotImplementedError

    def pass_on(self, jobs: list[RuleJob]) -> None:
        super().run_jobs(jobs)

    def run_jobs(self, jobs: Iterable[RuleJob]) -> None:
        ours = {job: execution for job in jobs if (execution := self.execution_of(job))}
        try:
            for execution in ours.values():
                execution.start()  # In a module no hook has done so.
        except InputError as error:
            raise WorkflowError(str(error)) from None
        self.take(list(ours))
        self.pass_on([job for job in jobs if job not in ours])

    def conclude(self, job: RuleJob, succeeded: bool) -> None:
        execution = self.execution_of(job)
        if succeeded:
            execution.failed.discard(execution.own(job))
            super().report_job_success(SubmittedJobInfo(job))
        elif not execution.interrupted:
            execution.failed.add(execution.own(job))
            super().report_job_error(SubmittedJobInfo(job))

    def handle_job_success(self, job: RuleJob) -> None:
        super().handle_job_success(job)
        # Without our profile Snakemake records inputs, and would take the `due` ones for a change.
        if self.workflow.execution_settings.keep_metadata and self.execution_of(job):
            for file in job.output:
                self.workflow.persistence.cleanup_metadata(file)

    def cancel(self) -> None:
        for execution in _executions[id(self.workflow)]:
            execution.interrupt()
        super().cancel()
