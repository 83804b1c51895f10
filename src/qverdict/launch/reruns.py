"""Stamps, and not times or `.snakemake/`, say which jobs must run.

Rules mark their inputs `ancient`, so that Snakemake ignores the times of those. A job that must
run has one more input, the copy of the study that it will read, which is newer than any result.
"""

import os
import time
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from qverdict.errors import InputError
from qverdict.launch.execution import Execution
from qverdict.pipeline.jobs import Job

USERS_FILES = "files"


class Reruns:
    def __init__(self, execution: Execution) -> None:
        self.execution, self.workflow = execution, execution.workflow
        self.jobs, self.imported = execution.jobs, execution.imported
        self._after_forced: dict[Job, bool] = {}
        self._has_begun = cache(_begun_at)

    def triggers(self, job: Job) -> list[str]:
        """The inputs of a job whose times count."""
        self.execution.planned[job.stamp_file] = job
        if not self._is_due(job):
            return self._ties(job) if self.imported else []
        study = self._study_file()
        if _begun_at(job) >= _time(study):
            raise InputError(
                f"{job.stamp_file} is dated in the future, so Snakemake would not make it again. "
                "Check the clock, or touch the results."
            )
        # After a job that runs, Snakemake looks at no times, and follows only inputs like these.
        # It is sure to run a due job that has left files. One without may wait to be asked for.
        due = [*filter(self._is_due, job.after)]
        before = next(chain(filter(self._has_begun, due), due), None)
        return [study, *([before.stamp_file] if before else _declarable(job.files))]

    def matters(self, job: Job) -> bool:
        """Whether Snakemake must know what lies behind a job. To run the rest, it need not."""
        asked = self.workflow.dag_settings
        whole = self.imported or asked.until or asked.omit_from or asked.batch
        running = self.workflow.execution_settings and not self.execution.closed
        return bool(whole or not running or self._is_due(job))

    def inputs(self, job: Job, name: str) -> list[str]:
        """The files behind one of a job's inputs, or the user's own."""
        if name == USERS_FILES:
            # The check before the first job reads them all, and an importer may be making them.
            every = self.imported and not job.after
            files = _declarable(
                self.jobs.file_digests() if every else job.jobs.stamps.named_files(job)
            )
        # Only some jobs of a rule keep final trials or a circuit, so it cannot promise those.
        elif job.step == "final" and name in job.inputs:
            files = [each.stamp_file for each in job.after if each.step == "final"]
        else:
            return [file for file in job.input_files(name) if not file.endswith(".py")]
        # Listed twice, a trigger might count as `ancient`.
        triggers = self.triggers(job) if files else ()
        return [file for file in files if file not in triggers]

    def _study_file(self) -> str:
        # With `--report-after-run`, Snakemake plans once more when the run is over.
        if self.execution.closed or not self.workflow.execution_settings or self.workflow.dryrun:
            return f"{self._stand_in.name}/study.json"
        self.execution.open()
        return str(self.execution.snapshot)

    @cached_property
    def _stand_in(self) -> TemporaryDirectory[str]:
        """For a call that runs nothing, and so must not write among the results."""
        folder = TemporaryDirectory(prefix="qverdict-")
        Path(folder.name, "study.json").touch()
        return folder

    def _is_due(self, job: Job) -> bool:
        return not job.is_current() or self._is_forced(job)

    def _is_forced(self, job: Job) -> bool:
        """Snakemake forces a job itself, but stops at the `ancient` inputs of those after it."""
        steps, files = self._forced
        if self.execution.closed or not (steps or files):
            return False
        if job not in self._after_forced:
            own = map(os.path.abspath, [*_products(job), job.log])
            self._after_forced[job] = (
                job.step in steps
                or not files.isdisjoint(own)
                or any(map(self._is_forced, job.after))
            )
        return self._after_forced[job]

    @cached_property
    def _forced(self) -> tuple[set[str], set[str]]:
        asked = self.workflow.dag_settings
        names = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
        # A module's rules may be renamed, but their stamps are not.
        rules = [rule for rule in self.workflow.rules if asked.forceall or rule.name in names]
        stamps = [str(rule.output.get("stamp", "")) for rule in rules]
        ours = [stamp for stamp in stamps if stamp.startswith(self.jobs.layout.path(""))]
        return {Path(stamp).stem for stamp in ours if stamp}, set(map(os.path.abspath, names))

    def _ties(self, job: Job) -> list[str]:
        """The importing workflow may be about to remake our data, which times must then pass on."""
        made = min(map(_time, _products(job)))
        before = _declarable(self.jobs.stamps.named_files(job))
        before += [each.stamp_file for each in job.after]
        return [file for file in before if _time(file) <= made]


def _begun_at(job: Job) -> float:
    """The time of its oldest file, or 0 if it has none."""
    if job.at and not _time(job.stamp_file.rpartition("/")[0]):  # That folder has them all.
        return 0
    return min(filter(None, map(_time, _products(job))), default=0)


def _products(job: Job) -> list[str]:
    return [job.stamp_file, *job.output_files]


def _declarable(files: Iterable[str]) -> list[str]:
    """Snakemake expands {wildcards} and <pathvars>, and fails a job whose input is dated later."""
    paths = map(os.path.expanduser, files)
    return [path for path in paths if set("{}<").isdisjoint(path) and _time(path) <= time.time()]


def _time(path: str) -> float:
    try:
        return os.stat(path).st_mtime  # noqa: PTH116
    except OSError:
        return 0
