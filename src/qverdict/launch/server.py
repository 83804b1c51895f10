"""A warm server: it imports the library once, and runs steps in forks that it keeps for reuse.

Importing takes seconds and a typical job a fraction of one, so this is most of the workflow's speed.
"""

import contextlib
import ctypes
import gc
import marshal
import os
import resource
import secrets
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe

from qverdict.launch.client import ADDRESS, KILLED, is_own_user

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_RETIRE_ABOVE_KB = 900_000  # A worker that has grown this far gives its memory back.
_PR_SET_PDEATHSIG = 1

Step = Callable[[list[str]], int]


def start() -> subprocess.Popen[bytes] | None:
    """Start a server that lasts as long as the returned object; None where forking is unsafe."""
    os.environ.pop(ADDRESS, None)
    if sys.platform != "linux" or os.environ.get("QVERDICT_COLD"):
        return None
    name = f"qverdict-{secrets.token_hex(16)}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0" + name)  # An abstract address leaves no file behind after a kill.
        listener.listen(1024)
        server = subprocess.Popen(
            [sys.executable, "-Pm", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1"),  # Thread pools do not fork.
            start_new_session=True,
        )
    os.environ[ADDRESS] = name
    return server


@dataclass(eq=False)
class Worker:
    pid: int
    pipe: Connection
    client: socket.socket | None = None

    def fileno(self) -> int:
        return self.pipe.fileno()


class Server:
    def __init__(self, listener: socket.socket, run: Step) -> None:
        self.listener, self.run = listener, run
        self.workers: list[Worker] = []

    def serve(self) -> None:
        """Until standard input closes, which is when Snakemake is gone."""
        while True:
            clients = {worker.client: worker for worker in self.workers if worker.client}
            ready = select.select([sys.stdin, self.listener, *self.workers, *clients], [], [])[0]
            if sys.stdin in ready:
                return
            for client in clients.keys() & ready:  # A client that hangs up has been cancelled.
                os.kill(clients[client].pid, signal.SIGKILL)
            for worker in [worker for worker in self.workers if worker in ready]:
                self.finish(worker)
            if self.listener in ready:
                self.accept()

    def accept(self) -> None:
        client = self.listener.accept()[0]
        size = int.from_bytes(client.recv(4, socket.MSG_WAITALL)) if is_own_user(client) else 0
        if not size or len(request := client.recv(size, socket.MSG_WAITALL)) < size:
            client.close()
            return
        worker = next((w for w in self.workers if not w.client), None) or self.fork(client)
        worker.client = client
        with contextlib.suppress(OSError):  # `finish` answers for a worker that has just died.
            worker.pipe.send_bytes(request)

    def finish(self, worker: Worker) -> None:
        try:
            code, stays = worker.pipe.recv()
        except (EOFError, OSError):
            code, stays = KILLED, False
        if worker.client:
            with worker.client, contextlib.suppress(OSError):
                worker.client.send(bytes([code]))
            worker.client = None
        if not stays:
            self.workers.remove(worker)
            worker.pipe.close()
            os.waitpid(worker.pid, 0)

    def fork(self, client: socket.socket) -> Worker:
        ours, theirs = Pipe()
        if pid := os.fork():
            theirs.close()
            self.workers.append(Worker(pid, ours))
            return self.workers[-1]
        try:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            others = [end for w in self.workers for end in (w.pipe, w.client) if end]
            for inherited in (self.listener, client, ours, *others):
                inherited.close()
            self.work(theirs)
        finally:
            os._exit(0)

    def work(self, pipe: Connection) -> None:
        stays = True
        while stays:
            code = self.run(marshal.loads(pipe.recv_bytes()))
            # A failure may have left anything behind, so the next job gets a fresh fork.
            stays = (
                not code and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < _RETIRE_ABOVE_KB
            )
            pipe.send((code, stays))


def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    # Import only once a job asks, so that a run with nothing to do pays nothing.
    if sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        gc.disable()
        from qverdict.steps import preload, run

        preload()
        gc.freeze()
        gc.enable()
        Server(listener, run).serve()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
