"""A study's results folder: what the study may write there, and what it clears away."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps import AGGREGATES
from qverdict.storage.files import read_json
from qverdict.storage.layout import STEP_FOLDERS
from qverdict.storage.ownership import Ledger, Owner

_BY_DATASET = {folder.partition("/")[0] for folder in STEP_FOLDERS.values()}


class Folder:
    """`study_files` are the files that the study's settings came from."""

    def __init__(self, jobs: Jobs, study_files: Iterable[str]) -> None:
        self.jobs, self.study_files = jobs, list(map(str, study_files))

    def check(self) -> None:
        """Refuse another study's folder, and any file in the way that is not ours to replace."""
        self.ledger = ledger = Ledger(self.jobs.layout.root)
        with suppress(OSError, ValueError, KeyError, TypeError):
            if not ledger.owner and "record.json" in ledger.files:
                record = read_json(self.jobs.layout.record)
                ledger.owner = Owner("", sources=self._sources(record["study"], record["files"]))
        digests = self.jobs.file_digests()
        self.owner = Owner(
            self.jobs.layout.root,
            sorted(map(ledger.relative, self.study_files)),
            self._sources(self.jobs.study.model_dump(), digests),
        )
        ledger.check(self.owner, self._files, [*digests, *self.study_files])

    def claim(self, running: Iterable[Job]) -> None:
        """Take the folder, which must be checked and locked, and the files of these jobs."""
        # After failures the aggregates run outside the plan.
        self.ledger.claim(self.owner, self._files_of([*running, *self._aggregates]))

    def settle(self) -> None:
        """Give up the names that nothing was written to, so that the user may have them."""
        with suppress(OSError):  # The disk may be full.
            self.ledger.claim(self.owner, ())

    def clear_for(self, running: Collection[Job]) -> None:
        """Remove what would describe another study once these jobs have run, target or not."""
        if self._study_jobs.keys().isdisjoint(running):
            return
        outdated = [
            job
            for job in self._aggregates
            if not (job.is_current() and job.with_upstream().keys().isdisjoint(running))
        ]
        self.ledger.remove(self._files_of(outdated, logs=False))
        # What the study no longer has stays, for the day it is added again, while it is still true.
        remade = [job for job in running if job.was_stamped() and not job.is_current()]
        split_anew = {job.at["dataset"] for job in remade if job.step == "split"}
        retrained = {
            Path(self._inner(job.stamp_file)).parent
            for job in remade
            if job.step in ("train", "final")
        }
        self.ledger.remove(
            name
            for name in self.ledger.files - self._files
            if _dataset_of(Path(name)) in {None, *split_anew} or Path(name).parent in retrained
        )

    @cached_property
    def _study_jobs(self) -> dict[Job, None]:
        return self.jobs.whole_study()

    @property
    def _aggregates(self) -> list[Job]:
        return [job for job in self._study_jobs if job.step in AGGREGATES]

    @cached_property
    def _files(self) -> set[str]:
        others = map(self.jobs, ("plan", "calibration_control"))
        return set(self._files_of([*self._study_jobs, *others]))

    def _files_of(self, jobs: Iterable[Job], logs: bool = True) -> list[str]:
        """Each stamp comes before the files that it vouches for."""
        return [
            self._inner(file)
            for job in jobs
            for file in (job.stamp_file, *job.output_files, *[job.log] * logs)
        ]

    def _inner(self, path: str) -> str:
        return path.removeprefix(self.jobs.layout.path(""))

    def _sources(self, study: Mapping[str, Any], digests: Mapping[str, str]) -> list[str]:
        streams = (study.get("streams") or {}).get("datasets") or {}
        found = set()
        for source in [*study["datasets"].values(), *streams.values()]:
            path = source.get("path")
            places = [self.ledger.relative(path), digests.get(path)] if path else []
            places += [source.get("bundled"), source.get("openml")]
            found |= {f"{source.get('target')} in {place}" for place in places if place}
        return sorted(found)


def _dataset_of(file: Path) -> str | None:
    """The dataset that a result belongs to, or None if it is one of the whole study."""
    top, *rest = file.parts
    if "stream" in (top.removesuffix("_runs"), *rest[:1] * (top == "logs")):
        return ""  # A stream's runs do not depend on any split.
    if top == "logs" and len(rest) > 1:
        return rest[1].removesuffix(".log")
    return rest[0] if top in _BY_DATASET else None
