"""One short function per rule: read files, call the library, write files."""

import os
import sys
import traceback
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps.process import measured, share_kernel_cache, use_threads
from qverdict.storage.files import file_digest, read_json, write_json
from qverdict.storage.layout import FORMAT_VERSION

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
    share_kernel_cache()
    for module in ("preflight", "prepare", "train", "score", "aggregate"):
        import_module(f"{__name__}.{module}")
    import_module("qverdict.circuits").warm_up()


def run(arguments: list[str]) -> int:
    """`LOG STATE THREADS STEP NAME=VALUE... -- OUTPUT...`; returns the exit code."""
    log, state, threads, step, *rest = arguments
    pairs, outputs = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    try:
        with Path(log).open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        share_kernel_cache()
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
    jobs, function = _jobs(state), getattr(import_module(f"{__name__}.{MODULES[step]}"), step)
    if step == "preflight":
        function(jobs)
        return
    job = jobs.find(step, at)
    job.stamp_file.unlink(missing_ok=True)
    if "partial" in at:  # No stamp, so the next run makes it again.
        function(job, jobs)
        return
    _check_unchanged(job, jobs, state)
    with measured(step):
        function(job, jobs)
    _check_unchanged(job, jobs, state)
    sizes = [Path(file).stat().st_size for file in outputs if Path(file) != job.stamp_file]
    stamp = {"format_version": FORMAT_VERSION, "stamp": job.stamp, "sizes": sizes}
    write_json(stamp, job.stamp_file, None)


def _check_unchanged(job: Job, jobs: Jobs, state: str) -> None:
    """A stamp must not vouch for outputs made from anything but what it names."""
    if job.file and file_digest(job.file) != jobs.digest_of_file(job.file):
        raise InputError(f"{job.file} changed during the run. Run again.")
    if not Path(state).exists() or not all(upstream.is_current() for upstream in job.after):
        raise InputError(f"Another run has taken over {jobs.layout.root}. Run again when it ends.")


@lru_cache(maxsize=1)
def _jobs(state: str) -> Jobs:
    given = read_json(state)
    return Jobs(Study.checked(given["study"]), given["digests"])
