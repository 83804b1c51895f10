"""Running one job on files, as a Snakemake rule asks."""

import os
import sys
import traceback
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from qverdict.config.settings import Study
from qverdict.data import Dataset, load_dataset
from qverdict.errors import InputError
from qverdict.pipeline import artifacts
from qverdict.pipeline.execution import execute
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.process import measured, use_threads
from qverdict.pipeline.work.checks import check_study
from qverdict.storage.files import file_digest, read_json, write_json
from qverdict.storage.layout import FORMAT_VERSION


class Files:
    """The outputs of current jobs, in the study's folder."""

    def __init__(self) -> None:
        self.has = cache(Job.is_current)

    def load(self, job: Job, artifact: str) -> Any:
        return _dataset(job) if artifact == "dataset" else artifacts.read(artifact, job.paths)


def preload() -> None:
    """Load what nearly every job needs, starting no threads."""
    for module in ("prepare", "train", "score", "aggregate"):
        import_module(f"qverdict.pipeline.work.{module}")
    import_module("qverdict.circuits").warm_up()


def run(arguments: list[str]) -> int:
    """`LOG STATE THREADS STEP NAME=VALUE... -- OUTPUT...`; returns the exit code."""
    log, state, threads, step, *rest = arguments
    pairs, outputs = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    try:
        with Path(log).open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        use_threads(int(threads))
        _run_step(state, step, dict(pair.split("=", 1) for pair in pairs), outputs)
    except InputError as error:
        print(error, flush=True)
        return 2
    except (Exception, SystemExit):  # A user's model may call `sys.exit`.
        traceback.print_exc()
        return 1
    sys.stdout.flush()
    return 0


def _run_step(state: str, step: str, at: dict[str, str], outputs: list[str]) -> None:
    jobs = _jobs(state)
    if step == "preflight":
        for note in check_study(jobs.study, lambda name: _stored_or_read(jobs("dataset", name))):
            print(note)
        return
    job = jobs.find(step, at)
    job.stamp_file.unlink(missing_ok=True)
    if "partial" in at:  # No stamp, so the next run makes it again.
        _execute(job)
        return
    _check_unchanged(job, jobs, state)
    with measured(step):
        _execute(job)
    _check_unchanged(job, jobs, state)
    sizes = [Path(file).stat().st_size for file in outputs if Path(file) != job.stamp_file]
    stamp = {"format_version": FORMAT_VERSION, "stamp": job.stamp, "sizes": sizes}
    write_json(stamp, job.stamp_file, None)


def _execute(job: Job) -> None:
    for artifact, value in execute(job, Files()).items():
        artifacts.write(artifact, value, job.paths)


def _check_unchanged(job: Job, jobs: Jobs, state: str) -> None:
    """A stamp must not vouch for outputs made from anything but what it names."""
    circuit = jobs.study.circuit_file(job.at["model"]) if job.step in ("tune", "train") else None
    for file in filter(None, [*job.files, circuit]):
        if file_digest(file) != jobs.stamps.digest_of_file(file):
            raise InputError(f"{file} changed during the run. Run again.")
    if not Path(state).exists() or not all(upstream.is_current() for upstream in job.after):
        raise InputError(f"Another run has taken over {jobs.layout.root}. Run again when it ends.")


def _stored_or_read(job: Job) -> Dataset:
    if job.is_current() and all(Path(file).is_file() for file in job.output_files):
        return _dataset(job)
    return load_dataset(job.at["dataset"], **job.settings["source"].model_dump())


# A warm worker runs many jobs on one dataset. Jobs are keys, so a changed one is read anew.
@lru_cache(maxsize=8)
def _dataset(made_by: Job) -> Dataset:
    return artifacts.read("dataset", made_by.paths)


@lru_cache(maxsize=1)
def _jobs(state: str) -> Jobs:
    given = read_json(state)
    return Jobs(Study.checked(given["study"]), given["digests"], given["shapes"])
