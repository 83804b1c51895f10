"""What a submission does on its node: run its jobs in turn, on one warm server."""

import json
import os
import subprocess
import sys
from pathlib import Path

from qverdict.launch.workers import CLIENT, THREAD_VARIABLES, Workers

_CHECK_EVERY_SECONDS = 1


def main(manifest: Path) -> int:
    batch = json.loads(manifest.read_bytes())
    os.chdir(batch["folder"])
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(batch["threads"])))
    state, workers = Path(batch["state"]), Workers()
    try:
        codes = [_run(arguments, state) for arguments in batch["jobs"]]
    finally:
        workers.stop()
    return int(any(codes))


def _run(arguments: list[str], state: Path) -> int:
    """One job's exit code. The state file lasts only as long as the run that submitted it."""
    job = None
    while state.exists():
        job = job or subprocess.Popen([*CLIENT, *arguments])
        try:
            return job.wait(_CHECK_EVERY_SECONDS)
        except subprocess.TimeoutExpired:
            continue
    if job:
        job.kill()
    sys.exit("The run that submitted these jobs is over.")


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
