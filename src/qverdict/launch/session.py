"""One call of Snakemake on one study. Every use of Snakemake's internals is in this folder."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from snakemake.io import strip_wildcard_constraints
from snakemake.logging import logger
from snakemake_interface_storage_plugins.io import Mtime

from qverdict.errors import InputError
from qverdict.launch import client, server
from qverdict.launch.console import QuietConsole
from qverdict.storage.layout import wildcards_of
from qverdict.study.jobs import AGGREGATES, SOURCES, Job, Jobs
from qverdict.study.settings import Study

_CLIENT = [sys.executable, "-IS", client.__file__]
# Steps that read none of the user's files or models, and so need no check before they run.
_HARMLESS = {*AGGREGATES, "calibrate", "calibration_control", "plan"}
_SAME_AGE = Mtime(local=1.0)


class Session:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow = workflow
        try:
            self.study = Study.checked(dict(config))
            self.jobs = Jobs(self.study)
            self.jobs.pin_digests()
        except InputError as error:
            sys.exit(str(error))
        self.layout = self.jobs.layout
        study = self.study.model_dump(mode="json")
        self.state = json.dumps({"study": study, "digests": self.jobs.digests})
        self.server = None if workflow.dryrun else server.start()
        self.console = QuietConsole(self.show_results)
        shown = workflow.output_settings
        if workflow.is_main_process and not (
            workflow.dryrun or shown.verbose or shown.printshellcmds
        ):
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(self.console)

    def command(self, step: str) -> str:
        """A rule's shell line. The study comes in as a global, which Snakemake does not track."""
        where = [f"{name}={{wildcards.{name}:q}}" for name in wildcards_of(step)]
        return " ".join(["{CLIENT} {log:q} {STUDY:q} {threads}", step, *where])

    @property
    def client(self) -> str:
        return shlex.join(_CLIENT)

    def files(self, jobs: Iterable[Job], *names: str) -> list[str]:
        """The files of `jobs` that the layout calls `names`."""
        return [getattr(job.paths, name) for job in jobs for name in names]

    def upstream(self, step: str) -> Callable[[Any], list[str]]:
        """An input function: the stamps of the jobs that a job of `step` comes after."""
        return lambda at: [job.paths.stamp(job.step) for job in self.jobs.find(step, at).after]

    def everything(self) -> Callable[[Any], list[str]]:
        """An input function: every file of every job of the study."""

        def outputs(_: Any) -> list[str]:
            patterns = {rule.name: _patterns(rule) for rule in self.workflow.rules}
            return [
                pattern.format_map(job.at)
                for job in self.jobs.report().with_upstream()
                for pattern in patterns[job.step]
            ]

        return outputs

    def rerun_by_stamps(self) -> None:
        """Let stamps, not times or `.snakemake/`, say what is stale. Call after the last rule."""
        for rule in self.workflow.rules:
            if rule.name in SOURCES and self.workflow.is_main_process:
                rule.set_input(self._judge(rule))

    def _judge(self, rule: Any) -> Callable[[Any], list[str]]:
        # An input function, because it runs for just the jobs that the targets need.
        patterns = _patterns(rule)

        def judge(wildcards: Any) -> list[str]:
            at = dict(wildcards.items())
            outputs = [pattern.format_map(at) for pattern in patterns]
            if self.jobs.find(rule.name, at).is_current():
                self.workflow.iocache.mtime.update(dict.fromkeys(outputs, _SAME_AGE))
            else:
                self.workflow.dag.forcefiles.update(outputs)
            return []

        return judge

    def check_inputs(self) -> None:
        """Stop on any bad input before the first job, which would remove its old outputs."""
        steps = {job.rule.name for job in self.workflow.dag.needrun_jobs()}
        if steps & set(SOURCES) - _HARMLESS:
            failed, text = self._run("preflight")
            if failed:
                sys.exit(text.strip())
            print(text, end="", file=sys.stderr)

    def show_results(self) -> None:
        self.console.progress.close()
        steps = {job.rule.name for job in self.workflow.dag.jobs}
        for step, path in (("plan", self.layout.plan_text), ("summary", self.layout.verdicts)):
            if step in steps and Path(path).is_file():
                print(f"\n{Path(path).read_text(encoding='utf-8')}", flush=True)
        if "report" in steps and Path(self.layout.report).is_file():
            print(f"The report: {self.layout.report}", flush=True)

    def salvage(self) -> None:
        """After failures, report what did finish, through the same code as the rules."""
        self.console.progress.close()
        planned = {job.rule.name for job in self.workflow.dag.jobs}
        for step in (step for step in AGGREGATES if step in planned):
            if not self.jobs.find(step, {}).is_current():
                self._run(step, "partial=yes")
        self.show_results()

    def _run(self, step: str, *options: str) -> tuple[bool, str]:
        log = Path(self.layout.log(step))
        try:
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text("")
        except OSError as error:
            sys.exit(f"output_dir: cannot write {log} ({error.strerror}). Choose another folder.")
        done = subprocess.run([*_CLIENT, log, self.state, "1", step, *options], check=False)
        return bool(done.returncode), log.read_text(encoding="utf-8", errors="replace")


def _patterns(rule: Any) -> list[str]:
    return [strip_wildcard_constraints(str(pattern)) for pattern in rule.output]
