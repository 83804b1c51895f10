"""A warm server: it imports the library once, and forks workers that run job after job.

Importing takes seconds and a typical job a fraction of one, so this is most of our speed.
"""

import gc
import os
import resource
import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection

NUMBER_BYTES = 4
READY = b"."
SIGNALLED = 128  # As in a shell, an exit code of 128 + n means death by signal n.
_MOST_GROWTH_KB = 400_000  # A worker that has grown by more gives its memory back.

Run = Callable[[list[str]], int]


def exit_code(returncode: int) -> int:
    return SIGNALLED - returncode if returncode < 0 else returncode


def serve(control: socket.socket, run: Run) -> None:
    """Answer a pipe with the id of a new worker on it, and an id with how that worker ended."""
    control.sendall(READY)
    while True:
        request, pipes, *_ = socket.recv_fds(control, NUMBER_BYTES, 1)
        if not request:
            return
        if pipes:
            with Connection(pipes[0]) as pipe:
                if not (answer := os.fork()):
                    control.close()
                    _work(pipe, run)
        else:
            answer = exit_code(os.waitstatus_to_exitcode(os.waitpid(int.from_bytes(request), 0)[1]))
        control.sendall(answer.to_bytes(NUMBER_BYTES))


def _work(pipe: Connection, run: Run) -> None:
    try:
        # A process that a user's model starts must not keep the pipe open after we die.
        os.set_inheritable(pipe.fileno(), False)
        os.register_at_fork(after_in_child=pipe.close)
        stays, limit = True, _peak_kb() + _MOST_GROWTH_KB
        while stays:
            code = run(pipe.recv())
            # A failure may have left anything behind, so the next job gets a fresh fork.
            stays = not code and _peak_kb() < limit
            pipe.send((code, stays))
    finally:
        os._exit(1)


def _peak_kb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    gc.disable()
    try:
        from qverdict.pipeline.files import preload, run

        preload()
    except Exception as error:
        sys.exit(f"The warm server did not start ({error!r}), so each job starts cold.")
    gc.freeze()
    gc.enable()
    serve(socket.socket(fileno=int(sys.argv[1])), run)


if __name__ == "__main__":
    main()
