"""One call of Snakemake on one study. Every use of Snakemake's internals is in this folder."""

import json
import logging
import secrets
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from qverdict.config.files import read_study
from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.launch.console import MOST_FAILURES, QuietConsole, failure, last_words
from qverdict.launch.estimates import Estimates
from qverdict.launch.overhead import plan_lightly, schedule_lightly
from qverdict.launch.staleness import Staleness
from qverdict.launch.submissions import Submissions
from qverdict.launch.workers import CLIENT, Workers
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps import AGGREGATES, STEPS
from qverdict.storage.layout import wildcards_of

# Steps that read none of the user's files or models, and so need no check before they run.
_HARMLESS = {*AGGREGATES, "calibrate", "calibration_control", "plan"}

Inputs = Callable[[Any], list[str]]


class Session:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow = workflow
        try:
            for file in workflow.overwrite_configfiles or ():
                read_study(file)  # Snakemake lets a repeated key replace the first.
            self.study = Study.checked(dict(config))
            self.jobs = Jobs(self.study)
            self.jobs.pin()
        except InputError as error:
            sys.exit(str(error))
        if workflow.execution_settings and workflow.execution_settings.no_hooks:
            sys.exit("This workflow starts its workers in a hook. Leave out --no-hooks.")
        self.layout, self.estimates = self.jobs.layout, Estimates(self.jobs)
        plan_lightly(workflow)
        self.client = shlex.join(CLIENT)
        # The study as it was at the start. Jobs read this file, and stop when it is gone.
        self.state = Path(self.layout.path(f"jobs/.run-{secrets.token_hex(8)}.json"))
        self.interrupted = False
        self.console = QuietConsole(self.show_results)
        logging.raiseExceptions = False  # Else a full disk costs a traceback for each message.
        workflow.log_missing_metadata_info = lambda: None  # Untrue here: stamps trigger reruns.
        shown = workflow.output_settings
        if not (workflow.dryrun or shown.verbose or shown.printshellcmds):
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(self.console)

    def command(self, step: str) -> str:
        """A rule's shell line. The study comes in as a global, which Snakemake does not track."""
        where = [f"{name}={{wildcards.{name}:q}}" for name in wildcards_of(step)]
        return " ".join(["{CLIENT} {log:q} {STUDY:q} {threads}", step, *where, "-- {output:q}"])

    def files(self, jobs: Iterable[Job], *names: str) -> Inputs:
        """An input function: the files of `jobs` that the layout calls `names`."""
        listed = cache(lambda: [getattr(job.paths, name) for job in jobs for name in names])
        return lambda _: listed()

    def stamps(self, jobs: Callable[[], Iterable[Job]]) -> Inputs:
        """An input function. A stamp stands for all of its job's files."""
        return lambda _: [job.paths.stamp(job.step) for job in jobs()]

    def upstream(self, step: str) -> Inputs:
        """An input function: the stamps of the jobs that a job of `step` comes after."""
        return lambda at: [job.paths.stamp(job.step) for job in self.jobs.find(step, at).after]

    def resources(self, step: str) -> dict[str, Any]:
        """A rule's `resources`, where a cluster or `--resources mem_mb=...` will heed them."""
        limits = self.workflow.resource_settings
        heeded = limits.nodes or any(name.startswith("mem") for name in limits.resources.keys())  # noqa: SIM118
        return self.estimates.resources(step) if heeded else {}

    def everything(self) -> Inputs:
        return self.stamps(lambda: [self.jobs("report")])

    def rerun_by_stamps(self) -> None:
        """Call after the last rule."""
        self.staleness = Staleness(self.workflow, self.jobs)
        for rule in self.workflow.rules:
            rule.group = None  # `Submissions` forms the groups.

    def start(self) -> None:
        """Stop on any bad input before the first job, which would remove its old outputs."""
        needed = self.workflow.dag.needrun_jobs()
        running = {self._ours(job) for job in needed if job.rule.name in STEPS}
        works = bool({job.step for job in running} - _HARMLESS)
        self.workers = Workers(self.state)
        try:
            self._write_state(supersede=works)
            self.staleness.disown_damaged()
            if works:
                self._preflight()
            self.staleness.withdraw_findings(running)
        except OSError as error:
            sys.exit(
                f"output_dir: cannot write in {self.layout.root} ({error.strerror}). "
                "Make room there, or choose another folder."
            )
        self._steer_scheduler()

    def finish(self) -> None:
        self.workers.stop()
        self.show_results()

    def show_results(self) -> None:
        self.console.progress.close()
        steps = {job.rule.name for job in self.workflow.dag.jobs}
        texts = {"plan": self.layout.plan_text, "summary": self.layout.verdicts}
        texts["streams"] = self.layout.stream_table
        for step, path in texts.items():
            if step in steps and Path(path).is_file():
                print(f"\n{Path(path).read_text(encoding='utf-8')}", flush=True)
        if "report" in steps and Path(self.layout.report).is_file():
            print(f"The report: {self.layout.report}", flush=True)

    def salvage(self) -> None:
        """After failures, report what did finish, through the same code as the rules."""
        self.console.progress.close()
        failed = [self._ours(job) for job in self.workflow.scheduler.failed]
        if self.interrupted or not failed:
            self.workers.stop()
            print("Stopped. Run the same command to go on from here.", file=sys.stderr)
            return
        planned = {job.rule.name for job in self.workflow.dag.jobs} - {job.step for job in failed}
        for job in (self.jobs.find(step, {}) for step in AGGREGATES if step in planned):
            if job.outputs and not job.is_current() and not self._run(job.step, "partial=yes"):
                failed.append(job)
        self.finish()
        for job in sorted(failed, key=lambda job: job.log)[:MOST_FAILURES]:
            print(failure(job.step, job.log), file=sys.stderr)
        count = f"{len(failed):,} job{'s' * (len(failed) > 1)}"
        print(
            f"{count} failed, so the results are incomplete. "
            "The same command runs only what is missing.",
            file=sys.stderr,
        )

    def _write_state(self, supersede: bool) -> None:
        self.state.parent.mkdir(parents=True, exist_ok=True)
        # After a crash of this machine, the last run's submissions may still be in the queue.
        for earlier in self.state.parent.glob(".run-*.json") if supersede else ():
            earlier.unlink(missing_ok=True)
        state = {
            "study": self.study.model_dump(mode="json"),
            "digests": self.jobs.stamps.digests,
            "shapes": self.jobs.shapes,
        }
        self.state.write_text(json.dumps(state))

    def _preflight(self) -> None:
        passed, log = self._run("preflight"), Path(self.layout.log("preflight"))
        text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
        if not passed:
            sys.exit(text.strip() or last_words(log))
        print(text, end="", file=sys.stderr)

    def _steer_scheduler(self) -> None:
        workflow, executor = self.workflow, self.workflow.scheduler._executor
        # Snakemake marks a job incomplete until it has seen it end, and after a crash would run
        # again all that a submission had finished. Stamps know better.
        workflow.persistence.started = lambda *_, **__: None
        cancel = executor.cancel

        def interrupt() -> None:
            self.interrupted = True
            self.console.failures_shown = False
            self.workers.stop()
            cancel()

        executor.cancel = interrupt
        if workflow.local_exec:
            schedule_lightly(workflow.scheduler)
        else:
            Submissions(workflow, self.estimates, self.state, self._ours, self._call).take_over()

    def _ours(self, job: Any) -> Job:
        return self.jobs.find(job.rule.name, job.wildcards_dict)

    def _call(self, job: Any) -> list[str]:
        return shlex.split(job.shellcmd)[len(CLIENT) :]

    def _run(self, step: str, *options: str) -> bool:
        log = Path(self.layout.log(step))
        try:
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text("")
        except OSError:
            return False
        command = [*CLIENT, str(log), str(self.state), "1", step, *options, "--"]
        return subprocess.run(command, check=False).returncode == 0
