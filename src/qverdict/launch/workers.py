"""The processes that run steps on one machine, none of which outlives the run."""

import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

from qverdict.launch import client

CLIENT = [sys.executable, "-IS", client.__file__]
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

# Its input closes however its parent ends, `kill -9` included. It then kills its process group.
_GUARD = 'read _; rm -f -- "$@"; kill -9 0'


class Workers:
    def __init__(self, *temporary: Path) -> None:
        """Let clients started from here on run steps. `temporary` files go when the run does."""
        self.guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "qverdict-guard", *temporary],
            stdin=subprocess.PIPE,
            process_group=0,
        )
        os.environ[client.GROUP] = str(self.guard.pid)
        os.environ.pop(client.ADDRESS, None)
        # Some of River's models walk sets of text labels, whose order would differ in every run.
        os.environ["PYTHONHASHSEED"] = "0"
        _find_kernel_cache()
        # Elsewhere, system libraries do not survive a fork, and sockets do not name their peer.
        warm = sys.platform == "linux" and not os.environ.get("QVERDICT_COLD")
        self.server = self._start_server() if warm else None

    def stop(self) -> None:
        if self.guard.returncode is None:
            self.guard.communicate()
        if self.server:
            self.server.wait()

    def _start_server(self) -> subprocess.Popen[bytes]:
        os.environ[client.ADDRESS] = name = f"qverdict-{secrets.token_hex(16)}"
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("\0" + name)  # An abstract address leaves no file behind after a kill.
            listener.listen(1024)
            return subprocess.Popen(
                [sys.executable, "-Pm", "qverdict.launch.server", str(listener.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1"),  # Thread pools do not fork.
                process_group=self.guard.pid,
            )


def _find_kernel_cache() -> None:
    """Numba caches beside the source or under the home folder, and fails if it can do neither."""
    if not any(os.access(folder, os.W_OK) for folder in (Path(__file__).parent, Path.home())):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(".snakemake/numba").absolute()))
