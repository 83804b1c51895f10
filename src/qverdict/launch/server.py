"""A warm server: it imports the library once, and runs steps in forks that it keeps for reuse.

Importing takes seconds and a typical job a fraction of one, so this is most of our speed.
"""

import contextlib
import ctypes
import gc
import marshal
import os
import resource
import select
import signal
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe

from qverdict.launch.client import ACCEPTED, exit_code, is_own_user

_MOST_GROWTH_KB = 400_000  # A worker that has grown by more gives its memory back.
_PR_SET_PDEATHSIG = 1

Step = Callable[[list[str]], int]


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
        while True:
            clients = {worker.client: worker for worker in self.workers if worker.client}
            ready = _readable([self.listener, *self.workers, *clients])
            for worker in list(self.workers):
                if worker.client in ready:  # A client that hangs up has been cancelled.
                    os.kill(worker.pid, signal.SIGKILL)
                    self.answer(worker, self.bury(worker))
                elif worker in ready:
                    self.finish(worker)
            if self.listener in ready:
                self.accept()

    def accept(self) -> None:
        client = self.listener.accept()[0]
        if not (request := _take_request(client)):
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
            self.answer(worker, self.bury(worker) or 1)  # Even `os._exit(0)` is not finishing.
            return
        self.answer(worker, code)
        if not stays:
            self.bury(worker)

    def answer(self, worker: Worker, code: int) -> None:
        if worker.client:
            with worker.client, contextlib.suppress(OSError):
                worker.client.send(bytes([code]))
            worker.client = None

    def bury(self, worker: Worker) -> int:
        self.workers.remove(worker)
        worker.pipe.close()
        return exit_code(os.waitpid(worker.pid, 0)[1])

    def fork(self, client: socket.socket) -> Worker:
        ours, theirs = Pipe()
        if pid := os.fork():
            theirs.close()
            self.workers.append(Worker(pid, ours))
            return self.workers[-1]
        try:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            # A process that a user's model forks must not keep the pipe open after we die.
            os.register_at_fork(after_in_child=theirs.close)
            others = [end for w in self.workers for end in (w.pipe, w.client) if end]
            for inherited in (self.listener, client, ours, *others):
                inherited.close()
            self.work(theirs)
        finally:
            os._exit(1)

    def work(self, pipe: Connection) -> None:
        stays, limit = True, _peak_kb() + _MOST_GROWTH_KB
        while stays:
            code = self.run(marshal.loads(pipe.recv_bytes()))
            # A failure may have left anything behind, so the next job gets a fresh fork.
            stays = not code and _peak_kb() < limit
            pipe.send((code, stays))


def _readable(ends: list[socket.socket | Worker]) -> set[socket.socket | Worker]:
    poll = select.poll()  # `select` stops at descriptor 1,023, which a large node reaches.
    by_number = {end.fileno(): end for end in ends}
    for number in by_number:
        poll.register(number, select.POLLIN)
    return {by_number[number] for number, _ in poll.poll()}


def _take_request(client: socket.socket) -> bytes | None:
    with contextlib.suppress(OSError):
        size = int.from_bytes(client.recv(4, socket.MSG_WAITALL)) if is_own_user(client) else 0
        if size and len(request := client.recv(size, socket.MSG_WAITALL)) == size:
            client.send(ACCEPTED)
            return request
    return None


def _peak_kb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    gc.disable()
    try:
        from qverdict.pipeline.files import preload, run

        preload()
    except Exception as error:
        sys.exit(f"The warm server did not start ({error!r}), so each job starts cold.")
    gc.freeze()
    gc.enable()
    Server(listener, run).serve()


if __name__ == "__main__":
    main()
