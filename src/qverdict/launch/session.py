"""One call of Snakemake on one study: what the Snakefile and its rules use."""

from __future__ import annotations

import atexit
import gc
import logging
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.io import ancient, report
from snakemake.logging import logger

from qverdict.config.files import read_study
from qverdict.config.settings import Study
from qverdict.errors import InputError, counted
from qverdict.launch import environment, executors, overhead, workers
from qverdict.launch.console import MOST_LINES, Console, failure, last_words, why_again
from qverdict.launch.execution import Execution
from qverdict.launch.nulls import with_nulls
from qverdict.launch.reruns import Reruns
from qverdict.pipeline.folder import Folder
from qverdict.pipeline.jobs import Job, Jobs, Shape
from qverdict.pipeline.stamps import NEW
from qverdict.pipeline.steps import AGGREGATES
from qverdict.storage.layout import wildcards_of

if TYPE_CHECKING:
    from snakemake.workflow import Workflow

Inputs = Callable[[Any], list[str]]

_sessions: dict[tuple[int, str], Session] = {}


def session_of(workflow: Workflow, config: Mapping[str, Any], conda_file: str) -> Session:
    """The study's one session. Each `use rule` of a module reads the Snakefile again."""
    if (key := (id(workflow), repr(config))) not in _sessions:
        with _refusing():
            _sessions[key] = Session(workflow, config, conda_file)
    return _sessions[key]


@contextmanager
def _refusing() -> Iterator[None]:
    """Snakemake would wrap any other exception in a traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(str(error))


def _reported(file: str) -> str:
    """Flagged for `snakemake --report`, if it is for people to read."""
    kinds = {".csv": "Tables", ".pdf": "Figures", ".html": "Report"}
    kind = kinds.get(Path(file).suffix)
    return report(file, category=kind) if kind else file


class Session:
    def __init__(self, workflow: Workflow, config: Mapping[str, Any], conda_file: str) -> None:
        self.workflow = workflow
        self.imported = not workflow.modifier.is_main_snakefile()
        if not self.imported:
            # The graph is millions of objects, and no garbage to search for, even at the exit.
            gc.set_threshold(2_000_000)
            atexit.register(gc.freeze)
        if workflow.modifier.modify_path("results", "output") != "results":
            raise InputError("qverdict takes no prefix as a module. Set the study's output_dir.")
        for file in () if self.imported else workflow.overwrite_configfiles or ():
            read_study(file)  # Snakemake lets a repeated key replace the first.
        self.study = Study.checked(with_nulls(config, workflow.config_settings.config_args))
        pins = environment.pins(conda_file) if environment.uses_conda(workflow) else None
        self.jobs = Jobs(self.study, pins)
        self.layout = self.jobs.layout
        finished = Path(self.layout.stamp("report")).exists()
        if not (finished or pins or self.imported or workflow.output_settings.dryrun):
            workers.start_early()
        if self.imported:
            self._expect_files()
        self.jobs.pin()
        folder = Folder(self.jobs, workflow.configfiles or [workflow.main_snakefile])
        folder.check()
        self.execution = Execution(workflow, folder, self.imported)
        self.reruns, self.estimates = Reruns(self.execution), self.execution.estimates
        self._targets: list[Job] = []
        executors.register()
        self._watch_console()

    def command(self, step: str) -> str:
        """A rule's shell line. A warm worker takes the same arguments in place of a new Python."""
        python = shlex.join([sys.executable, *workers.COLD]).replace("{", "{{").replace("}", "}}")
        study = shlex.quote(str(self.execution.snapshot))
        where = [f"{name}={{wildcards.{name}:q}}" for name in wildcards_of(step)]
        return " ".join([python, "{log:q}", study, "{threads}", step, *where])

    def if_due(self, step: str) -> Inputs:
        """An input function: this run's copy of the study, for a job that must run."""

        def study_if_due(wildcards: Any) -> list[str]:
            if not (self.imported or self.execution.planned):
                overhead.plan_lightly(self.workflow.dag)
            with _refusing():
                return self.reruns.triggers(self.jobs.find(step, wildcards))

        return study_if_due

    def declared(self, step: str, *names: str) -> dict[str, Any]:
        """An input function for those of a step's inputs whose number depends on the study."""

        def as_declared(wildcards: Any) -> list[str]:
            with _refusing():
                job = self.jobs.find(step, wildcards)
                wanted = names if self.reruns.matters(job) else ()
                return [file for name in wanted for file in self.reruns.inputs(job, name)]

        return {"_".join(names): ancient(as_declared)}

    def target(self, *steps: str) -> Inputs:
        """An input function: the stamps of all that the study asks of these steps."""

        def stamps(_: Any) -> list[str]:
            wanted = [job for job in self.jobs.whole_study() if job.step in steps]
            self._targets += wanted
            return [job.stamp_file for job in wanted if self.reruns.matters(job)] or [
                job.stamp_file for job in wanted[:1]
            ]

        return stamps

    def outputs(self, step: str, *names: str) -> dict[str, list[str]]:
        """Those of a step's outputs that the study has."""
        if step == "streams" and not self.study.streams:
            return {}
        job = self.jobs(step)
        files = {name: job.files_of(name) for name in names if name in job.outputs}
        return {name: list(map(_reported, each)) for name, each in files.items()}

    def resources(self, step: str) -> dict[str, Any]:
        """A rule's `resources`, where a cluster or `--resources mem_mb=...` will heed them."""
        limits = self.workflow.resource_settings
        heeded = limits.nodes or any(name.startswith("mem") for name in limits.resources.keys())  # noqa: SIM118
        return self.estimates.resources(step) if heeded else {}

    def start(self) -> None:
        # Snakemake would wait for every job that the executor has queued.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        overhead.end_promptly(self.workflow.scheduler)
        with _refusing():
            self.execution.start()

    def finish(self) -> None:
        self.execution.close()
        self.console.progress.close()
        texts = {"plan": self.layout.plan_text, "summary": self.layout.verdicts}
        texts["streams"] = self.layout.stream_table
        steps = self._steps
        for step, path in texts.items():
            if step in steps and Path(path).is_file():
                print(f"\n{Path(path).read_text(encoding='utf-8')}", flush=True)
        if "report" in steps and Path(self.layout.report).is_file():
            print(f"The report: {self.layout.report}", flush=True)

    def salvage(self) -> None:
        """After failures, report what did finish, through the same code as the rules."""
        self.console.progress.close()
        execution = self.execution
        if execution.interrupted or not execution.failed:
            self.execution.close()
            print("Stopped. Run the same command to go on from here.", file=sys.stderr)
            return
        self._aggregate_what_finished()
        self.finish()
        failed = sorted(execution.failed, key=lambda job: job.log)
        if [job.step for job in failed] == ["plan"]:  # It fails as the check before a run does.
            sys.exit(last_words(Path(failed[0].log)))
        for job in failed[:MOST_LINES]:
            print(failure(job.step, job.log), file=sys.stderr)
        print(
            f"{counted(len(failed), 'job')} failed, so the results are incomplete. "
            "The same command runs only what is missing.",
            file=sys.stderr,
        )

    def _aggregate_what_finished(self) -> None:
        execution = self.execution
        wanted = [self.jobs(step) for step in AGGREGATES if step in self._steps]
        settled = execution.failed | execution.finished(wanted)
        for job in wanted:
            if job not in settled and not execution.run(job, 1, "partial=yes"):
                execution.failed.add(job)

    @property
    def _steps(self) -> set[str]:
        needed: dict[Job, None] = {}
        for job in (*self._targets, *self.execution.planned.values()):
            job.with_upstream(needed)
        return {job.step for job in needed}

    def _expect_files(self) -> None:
        """The importing workflow's rules may have yet to make the study's data."""
        for job in map(partial(self.jobs, "dataset"), self.study.datasets):
            for file in job.files:
                if not Path(file).expanduser().exists():
                    self.jobs.stamps.pins.files[file] = ""
                    self.jobs.shapes[job.at["dataset"]] = Shape(1, "binary")
        for source in self.study.streams.sources.values() if self.study.streams else ():
            if source.path and not Path(source.path).expanduser().exists():
                self.jobs.stamps.pins.files[source.path] = ""

    def _watch_console(self) -> None:
        shown = self.workflow.output_settings
        brief = not (self.imported or shown.dryrun or shown.verbose or shown.printshellcmds)
        self.console = Console(brief, self._say_why, self.finish)
        self.execution.describes_jobs = not brief or bool(shown.log_handler_settings)
        logging.raiseExceptions = False  # Else a full disk costs a traceback for each message.
        for handler in logger.handlers:
            if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                handler.addFilter(self.console)

    def _say_why(self) -> None:
        """Of the first jobs to run again. The rest follow from them."""
        stamps, planned = self.jobs.stamps, self.execution.planned.values()
        first = (job for job in planned if all(map(stamps.is_current, job.after)))
        own = [(job.step, why) for job in first if (why := stamps.reason(job)) and why != NEW]
        print(why_again(own), end="", file=sys.stderr, flush=True)
