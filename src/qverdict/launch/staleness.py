"""Stamps, and not times or `.snakemake/`, say which jobs must run."""

import json
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from snakemake.io import strip_wildcard_constraints
from snakemake_interface_storage_plugins.io import Mtime

from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps import AGGREGATES, STEPS

_SAME_AGE = Mtime(local=1.0)


class Staleness:
    def __init__(self, workflow: Any, jobs: Jobs) -> None:
        self.workflow, self.jobs = workflow, jobs
        self.damaged: set[Job] = set()
        self.patterns = {
            rule.name: [strip_wildcard_constraints(str(pattern)) for pattern in rule.output]
            for rule in workflow.rules
            if rule.name in STEPS
        }
        for step in self.patterns:
            workflow.get_rule(step).set_input(self._judge(step))

    def _judge(self, step: str) -> Callable[[Any], list[str]]:
        # An input function, because it runs for just the jobs that the targets need.
        def judge(wildcards: Any) -> list[str]:
            job = self.jobs.find(step, wildcards)
            outputs = [pattern.format_map(job.at) for pattern in self.patterns[step]]
            if job.is_current():
                if is_whole(job, outputs):
                    self.workflow.iocache.mtime.update(dict.fromkeys(outputs, _SAME_AGE))
                    return []
                self.damaged.add(job)
            self.workflow.dag.forcefiles.update(outputs)
            return []

        return judge

    def disown_damaged(self) -> None:
        for job in self.damaged:
            job.stamp_file.unlink(missing_ok=True)

    def withdraw_findings(self, running: Collection[Job]) -> None:
        """Remove what sums up runs that are about to change, whether or not it is a target.

        However this run ends, no table or report is then left to describe another study.
        """
        findings = self.jobs("report").with_upstream().keys()
        if findings.isdisjoint(running):
            return
        for job in (job for job in findings if job.step in AGGREGATES):
            if not (job.is_current() and job.with_upstream().keys().isdisjoint(running)):
                for file in reversed(self._files(job.step)):  # The stamp first.
                    Path(file).unlink(missing_ok=True)

    def _files(self, step: str) -> list[str]:
        layout = self.jobs.layout
        # An earlier study may have had tables that this one lacks.
        optional = [layout.calibration_differences, layout.noise, layout.noise_summary]
        optional += [layout.shots, layout.learning_curves, layout.shifts, layout.constraints]
        return [*(optional if step == "summary" else ()), *self.patterns[step]]


def is_whole(job: Job, outputs: list[str]) -> bool:
    """Whether each output has the size it was made with, as after a power cut it may not."""
    try:
        sizes = json.loads(job.stamp_file.read_bytes())["sizes"]
        stamp = job.paths.stamp(job.step)
        return sizes == [os.stat(file).st_size for file in outputs if file != stamp]  # noqa: PTH116
    except (OSError, ValueError, KeyError):
        return False
