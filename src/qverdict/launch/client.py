"""Run one step on the warm server, or cold where there is none.

It starts once per job, as `python -IS client.py LOG ARGUMENT...`, so it imports only built-ins.
"""

import _signal
import _socket
import marshal
import os
import sys

ADDRESS = "QVERDICT_SERVER"
GROUP = "QVERDICT_PROCESS_GROUP"
ACCEPTED = b"+"
SIGNALLED = 128  # As in a shell, an exit code of 128 + n means death by signal n.
SERVER_GONE = 255
STOPPED = "The job was stopped from outside, along with the server that ran it."


def exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return SIGNALLED - code if code < 0 else code


def is_own_user(connection: _socket.socket) -> bool:
    credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.getuid()


def ask_server(arguments: list[str]) -> int | None:
    """The step's exit code, or None if no server of ours took the step on."""
    connection, request = _socket.socket(_socket.AF_UNIX), marshal.dumps(arguments)
    try:
        connection.connect("\0" + os.environ[ADDRESS])
        if not is_own_user(connection):
            return None
        connection.sendall(len(request).to_bytes(4) + request)
        if connection.recv(1) != ACCEPTED:
            return None
    except (KeyError, OSError):
        return None
    try:
        return connection.recv(1)[0]
    except (IndexError, OSError):
        return SERVER_GONE


def run_cold(arguments: list[str]) -> int:
    if pid := os.fork():
        return exit_code(os.waitpid(pid, 0)[1])
    try:
        os.setpgid(0, int(os.environ[GROUP]))  # It fails once the run is over, and then so do we.
        log = os.open(arguments[0], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        os.dup2(log, 2)  # A broken installation explains itself in the job's log.
        os.execv(sys.executable, [sys.executable, "-Pm", "qverdict.pipeline", *arguments])
    finally:
        os._exit(1)


def cause_of_death(code: int) -> str:
    if code == SERVER_GONE:
        return STOPPED
    if (number := code - SIGNALLED) == _signal.SIGKILL:
        return "The job was killed, perhaps for using too much memory."
    return f"The job was killed by signal {number}."


def main(arguments: list[str]) -> int:
    code = ask_server(arguments)
    if code is None:
        code = run_cold(arguments)
    if code > SIGNALLED:
        with open(arguments[0], "a") as log:  # noqa: PTH123
            print(cause_of_death(code), file=log)
    return code


if __name__ == "__main__":
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # Ctrl-C needs no traceback from each job.
    os._exit(main(sys.argv[1:]))
