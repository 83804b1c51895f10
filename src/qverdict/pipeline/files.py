"""Running one job on files, as a Snakemake rule asks."""

import os
import sys
import time
import traceback
from contextlib import nullcontext
from functools import cache, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

from qverdict import circuits
from qverdict.compiling import fills_a_cache
from qverdict.data import Dataset, load_dataset
from qverdict.errors import InputError
from qverdict.evaluate import bootstrap
from qverdict.pipeline import artifacts
from qverdict.pipeline.execution import execute
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.process import measured, use_threads
from qverdict.pipeline.snapshot import Snapshot
from qverdict.pipeline.stamps import content, installed_version
from qverdict.pipeline.steps import STEPS
from qverdict.pipeline.work.checks import check_study
from qverdict.pipeline.work.table_checks import Checked
from qverdict.storage.files import file_digest, read_json
from qverdict.training import loop
from qverdict.usercode import Loaded, recording

_LOOK_EVERY_SECONDS = 1
_snapshot = lru_cache(maxsize=1)(Snapshot.read)
_installed = cache(installed_version)


class Files:
    """The outputs of current jobs, in the study's folder."""

    def has(self, job: Job) -> bool:
        return job.is_current()

    def load(self, job: Job, artifact: str) -> Any:
        if artifact == "dataset":
            return _dataset(job)
        return _of_fold(job, artifact) if job.step == "fold" else _read(job, artifact)


def preload() -> None:
    """Load what nearly every job needs, starting no threads."""
    for module in ("prepare", "train", "score", "aggregate"):
        import_module(f"qverdict.pipeline.work.{module}")
    circuits.warm_up()
    # The rest will be missing too, and a core is idle. Later forks would try to join a `Process`.
    if fills_a_cache() and cpu_count() > 1 and not os.fork():
        try:
            _compile_ahead()
        finally:
            os._exit(0)
    loop.warm_up()


def _compile_ahead() -> None:
    """The other kernels that every study comes to need."""
    circuits.QuantumLayer(4, 4).numpy_step(np.zeros((1, 4), np.float32))
    bootstrap.warm_up()


def run(arguments: list[str]) -> int:
    """`LOG SNAPSHOT THREADS STEP NAME=VALUE...`; returns the exit code."""
    log, snapshot, threads, step, *pairs = arguments
    try:
        Path(log).parent.mkdir(parents=True, exist_ok=True)
        with Path(log).open("wb", buffering=0) as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        use_threads(int(threads))
        _run_step(snapshot, step, dict(pair.split("=", 1) for pair in pairs))
    except InputError as error:
        print(error, flush=True)
        return 2
    except (Exception, SystemExit):  # A user's model may call `sys.exit`.
        traceback.print_exc()
        return 1
    sys.stdout.flush()
    return 0


def _run_step(snapshot: str, step: str, at: dict[str, str]) -> None:
    jobs, latency = _snapshot(snapshot)
    jobs.stamps.forget()
    if step == "preflight":
        passed = [Checked(*table) for table in read_json(at["passed"])]
        for note in check_study(jobs.study, partial(_stored_or_read, jobs), passed):
            print(note)
        return
    job = jobs.find(step, at)
    for file in filter(os.path.lexists, (job.stamp_file, *job.output_files)):
        Path(file).unlink()
    if "partial" in at:  # No stamp, so the next run makes it again.
        _execute(job)
        return
    with measured(step):
        _await_inputs(job, latency)
        _check_versions(job)
        loaded = _execute(job)
        _check_unchanged(job, loaded, snapshot)
        jobs.stamps.write(job, loaded)


def _execute(job: Job) -> Loaded | None:
    with recording(*job.code) if job.code else nullcontext() as loaded:
        for artifact, value in execute(job, Files()).items():
            artifacts.write(artifact, value, job.paths)
    return loaded


def _await_inputs(job: Job, latency: float) -> None:
    stamps, deadline = job.jobs.stamps, time.monotonic() + latency
    while not all(map(stamps.is_current, job.after)):
        if time.monotonic() >= deadline:
            late = job.first_failure()
            advice = " If this node is slow to see files, raise --latency-wait." * bool(latency)
            raise InputError(
                f"It needs the {late.step} job in {Path(late.stamp_file).parent}, but "
                f"{stamps.reason(late)}. Run again.{advice}"
            )
        time.sleep(_LOOK_EVERY_SECONDS)
        stamps.forget()


def _check_versions(job: Job) -> None:
    for library in STEPS[job.step].libraries:
        planned, found = job.jobs.stamps.version(library), _installed(library)
        if planned not in (found, found and found.partition("+")[0]):  # A pin names no build.
            raise InputError(
                f"The run began with {library} {planned}, and this job has {found}. Run again."
            )


def _check_unchanged(job: Job, loaded: Loaded | None, snapshot: str) -> None:
    """A stamp must not vouch for outputs made from anything but what it names."""
    stamps = job.jobs.stamps
    changed = [f for f in stamps.named_files(job) if file_digest(f) != stamps.digest_of_file(f)]
    changed += [f for f, digest in (loaded.files if loaded else {}).items() if content(f) != digest]
    if changed:
        raise InputError(f"{changed[0]} changed during the run. Run again.")
    if not Path(snapshot).exists():
        raise InputError(f"Another run has taken over {job.paths.root}. Run again when it ends.")


def _stored_or_read(jobs: Jobs, name: str) -> Dataset:
    if (job := jobs("dataset", name)).is_current():
        return _dataset(job)
    return load_dataset(name, **job.settings["source"].model_dump())


def _read(made_by: Job, artifact: str) -> Any:
    return artifacts.read(artifact, made_by.paths)


# A warm worker runs many jobs on one dataset, and one fold's in a row. Jobs are keys, so those of
# another run are read anew.
_dataset = lru_cache(maxsize=8)(partial(_read, artifact="dataset"))
_of_fold = lru_cache(maxsize=5)(_read)
