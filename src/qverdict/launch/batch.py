"""What a submission does on its node: run its jobs in turn, on one warm server."""

import os
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from qverdict.launch.workers import Interpreter, Workers
from qverdict.storage.files import read_json

_CHECK_EVERY_SECONDS = 1
_OVER = "The run that submitted these jobs is over."


class Batch(NamedTuple):
    """A manifest: the working directory, and the arguments of each job."""

    folder: str
    interpreter: Interpreter
    jobs: list[list[str]]


def main(manifest: Path, latency: float) -> int:
    """The manifest may show up `latency` seconds late, and lasts only as long as its run."""
    deadline = time.monotonic() + latency
    while not manifest.exists():
        if time.monotonic() > deadline:
            sys.exit(f"{_OVER} Or this node cannot see {manifest}: raise --latency-wait.")
        time.sleep(_CHECK_EVERY_SECONDS)
    batch = Batch(*read_json(manifest))
    os.chdir(batch.folder)
    threading.Thread(target=_end_with, args=[manifest], daemon=True).start()
    workers = Workers(Interpreter(*batch.interpreter))
    try:
        codes = [workers.run(arguments) for arguments in batch.jobs]
    finally:
        workers.stop()
    return int(any(codes))


def _end_with(manifest: Path) -> None:
    while manifest.exists():
        time.sleep(_CHECK_EVERY_SECONDS)
    print(_OVER, file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), float(sys.argv[2])))
