"""One short function per rule: read files, call the library, write files."""

import json
import os
import sys
import time
import traceback
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from qverdict.errors import InputError
from qverdict.storage.files import write_json
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.study.jobs import AGGREGATES, Job, Jobs, file_digest
from qverdict.study.settings import Study

# The module in which each step is a function of that name.
MODULES = {
    "preflight": "preflight",
    "plan": "preflight",
    "dataset": "prepare",
    "split": "prepare",
    "fold": "prepare",
    "tune": "train",
    "train": "train",
    "noise": "score",
    "shots": "score",
    "probe": "score",
    "calibrate": "score",
    "summary": "aggregate",
    "tables": "aggregate",
    "stream": "streams",
    "streams": "streams",
    "report": "report",
    "calibration_control": "report",
}


def preload() -> None:
    """Load what nearly every job needs, starting no threads."""
    for module in ("preflight", "prepare", "train", "score", "aggregate"):
        import_module(f"{__name__}.{module}")
    import_module("qverdict.circuits").warm_up()


def run(arguments: list[str]) -> int:
    """`LOG STUDY THREADS STEP NAME=VALUE...`; returns the exit code."""
    log, state, threads, step, *pairs = arguments
    try:
        with Path(log).open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        _use_threads(int(threads))
        _run_step(_jobs(state), step, dict(pair.split("=", 1) for pair in pairs))
    except InputError as error:
        print(error)
        return 2
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


def _run_step(jobs: Jobs, step: str, at: dict[str, str]) -> None:
    function = getattr(import_module(f"{__name__}.{MODULES[step]}"), step)
    if step == "preflight":
        function(jobs)
        return
    job, start = jobs.find(step, at), time.perf_counter()
    job.stamp_file.unlink(missing_ok=True)
    if "partial" in at and step in AGGREGATES:
        function(job, jobs)
        return
    _check_unchanged(job, jobs)
    function(job, jobs)
    if job.file:
        _check_unchanged(job, jobs)
    write_json({"format_version": FORMAT_VERSION, "stamp": job.stamp}, job.stamp_file, None)
    print(f"{step} finished in {time.perf_counter() - start:.2f} s")


def _check_unchanged(job: Job, jobs: Jobs) -> None:
    """A cluster job reads the study anew, so an edit made halfway must not mix two versions."""
    edited = job.file and file_digest(job.file) != jobs.digest_of_file(job.file)
    if edited or not all(upstream.is_current() for upstream in job.after):
        raise InputError(
            f"{job.file if edited else 'The study'} changed during the run. Run again."
        )


@lru_cache(maxsize=1)
def _jobs(state: str) -> Jobs:
    given = json.loads(state)
    return Jobs(Study.checked(given["study"]), given["digests"])


@lru_cache(maxsize=1)
def _use_threads(count: int) -> None:
    import threadpoolctl
    import torch

    torch.set_num_threads(count)
    threadpoolctl.threadpool_limits(count)
