"""The processes that run jobs on one machine, none of which outlives the run."""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import IO, NamedTuple

from qverdict.launch.server import NUMBER_BYTES, READY, SIGNALLED, exit_code

COLD = ["-Pm", "qverdict.pipeline"]
SERVER = ["-Pm", "qverdict.launch.server"]
STOPPED = "The job was stopped from outside, along with the server that ran it."
_SERVER_GONE = 255

# Its input, which may name a folder to remove, closes however its parent ends, `kill -9` included.
# It then kills its process group.
_GUARD = 'rm -rf -- "$(cat)"; kill -9 0'
_ENVIRONMENT = {
    # Thread pools do not survive a fork, so a job starts its own.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Some of River's models walk sets of text labels, whose order would differ in every run.
    "PYTHONHASHSEED": "0",
}


class Interpreter(NamedTuple):
    """The Python that runs jobs, and the variables that it needs beyond ours."""

    python: str = sys.executable
    env: Mapping[str, str] = {}


OURS = Interpreter()


class _Worker(NamedTuple):
    pid: int
    pipe: Connection


class Workers:
    """Runs jobs for any number of threads."""

    def __init__(self, interpreter: Interpreter = OURS) -> None:
        self.python, self.folder = interpreter.python, Path.cwd()
        self.env = _environment(interpreter)
        self.guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "qverdict-guard"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.idle: list[_Worker] = []
        self.asking, self.greeted = threading.Lock(), False
        self.control, self.server = self._start_server()

    def run(self, arguments: list[str]) -> int:
        """The exit code of the job that `arguments` describe. The first of them is its log."""
        try:
            worker = self._worker()
            code = self._warm(worker, arguments) if worker else self._cold(arguments)
            if code > SIGNALLED:
                with _opened(arguments[0], "a") as file:
                    print(_cause_of_death(code), file=file)
        except OSError:  # The disk is full, or the run is over.
            return 1
        return code

    def are_importing(self) -> bool:
        return not (self.greeted or wait([self.control], timeout=0))

    def remove_at_end(self, scratch: Path) -> None:
        assert self.guard.stdin
        self.guard.stdin.write(os.fsencode(scratch.absolute()))

    def stop(self) -> None:
        if self.guard.returncode is None:
            self.guard.communicate()
        if self.server:
            self.server.wait()

    def _start_server(self) -> tuple[socket.socket, subprocess.Popen[bytes] | None]:
        ours, theirs = socket.socketpair()
        with theirs:
            # Elsewhere, system libraries do not survive a fork.
            if sys.platform != "linux" or os.environ.get("QVERDICT_COLD"):
                return ours, None
            return ours, subprocess.Popen(
                [self.python, *SERVER, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=self.env,
                process_group=self.guard.pid,
            )

    def _worker(self) -> _Worker | None:
        with contextlib.suppress(IndexError):
            while (worker := self.idle.pop()).pipe.poll():  # It was killed while it had no job.
                self._bury(worker)
            return worker
        ours, theirs = Pipe()
        with theirs:
            pid = self._ask(0, theirs.fileno())
        return _Worker(pid, ours) if pid else None

    def _warm(self, worker: _Worker, arguments: list[str]) -> int:
        try:
            worker.pipe.send(arguments)
            code, stays = worker.pipe.recv()
        except (EOFError, OSError):
            return self._bury(worker) or 1  # Even `os._exit(0)` is not finishing.
        if stays:
            self.idle.append(worker)
        else:
            self._bury(worker)
        return code

    def _cold(self, arguments: list[str]) -> int:
        with _opened(arguments[0], "w") as log:  # A broken installation explains itself there.
            done = subprocess.run(
                [self.python, *COLD, *arguments],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=self.env,
                process_group=self.guard.pid,
                check=False,
            )
        return exit_code(done.returncode)

    def _bury(self, worker: _Worker) -> int:
        worker.pipe.close()
        code = self._ask(worker.pid)
        return _SERVER_GONE if code is None else code

    def _ask(self, number: int, *pipes: int) -> int | None:
        """The server's answer, or None if there is no server."""
        with self.asking, contextlib.suppress(OSError):
            self.greeted = self.greeted or self.control.recv(len(READY)) == READY
            socket.send_fds(self.control, [number.to_bytes(NUMBER_BYTES)], pipes)
            if answer := self.control.recv(NUMBER_BYTES):
                return int.from_bytes(answer)
        return None


_early: list[Workers] = []


def start_early() -> None:
    """Have the server import the library while the caller finds out whether any job must run."""
    if not _early and sys.platform == "linux":
        _early.append(Workers())
        atexit.register(_early[0].stop)


def started(interpreter: Interpreter = OURS) -> Workers:
    """Those of `start_early`, if they are what new ones would be."""
    if _early:
        early = _early.pop()
        wanted = interpreter.python, Path.cwd(), _environment(interpreter)
        if (early.python, early.folder, early.env) == wanted:
            return early
        early.stop()
    return Workers(interpreter)


def _environment(interpreter: Interpreter) -> dict[str, str]:
    return {**_kernel_cache(), **os.environ, **_ENVIRONMENT, **interpreter.env}


def _opened(log: str, mode: str) -> IO[str]:
    Path(log).parent.mkdir(parents=True, exist_ok=True)
    return Path(log).open(mode)


def _cause_of_death(code: int) -> str:
    if code == _SERVER_GONE:
        return STOPPED
    if (number := code - SIGNALLED) == signal.SIGKILL:
        return "The job was killed, perhaps for using too much memory."
    return f"The job was killed by signal {number}."


def _kernel_cache() -> dict[str, str]:
    """Numba caches beside the source or under the home folder. Without, each job would compile."""
    if any(os.access(folder, os.W_OK) for folder in (Path(__file__).parent, Path.home())):
        return {}
    return {"NUMBA_CACHE_DIR": str(Path(".snakemake/numba").absolute())}
