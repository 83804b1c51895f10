"""Run one step on the warm server, or cold in this process where there is none.

It starts once per job, as `python -IS client.py LOG ARGUMENT...`, so it imports only built-ins.
"""

import _socket
import marshal
import os
import sys

ADDRESS = "QVERDICT_SERVER"
KILLED = 137


def is_own_user(connection: _socket.socket) -> bool:
    credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.getuid()


def ask_server(arguments: list[str]) -> int | None:
    """The step's exit code, or None if no server of ours answers."""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect("\0" + os.environ[ADDRESS])
    except (KeyError, OSError):
        return None
    if not is_own_user(connection):
        return None
    request = marshal.dumps(arguments)
    try:
        connection.sendall(len(request).to_bytes(4) + request)
        answer = connection.recv(1)
    except OSError:
        answer = b""
    return answer[0] if answer else KILLED


if __name__ == "__main__":
    code = ask_server(sys.argv[1:])
    if code is None:
        os.execv(sys.executable, [sys.executable, "-Pm", "qverdict.steps", *sys.argv[1:]])
    if code == KILLED:
        with open(sys.argv[1], "a") as log:  # noqa: PTH123
            log.write("The job was killed, perhaps for using too much memory.\n")
    os._exit(code)
