"""The real server and client, around a toy step."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from qverdict.launch import client, server
from qverdict.launch.workers import CLIENT

SERVE = """
import os, socket, sys, time
from qverdict.launch.server import Server

def step(arguments):
    log, code = arguments
    with open(log, "w") as file:
        print(os.getpid(), file=file)
    return eval(code) or 0

Server(socket.socket(fileno=int(sys.argv[1])), step).serve()
"""


@pytest.fixture
def listener(monkeypatch):
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind("")  # A free abstract address.
        listening.listen()
        monkeypatch.setenv(client.ADDRESS, listening.getsockname()[1:].decode())
        yield listening


@pytest.fixture
def ask(listener, tmp_path):
    def ask(code):
        done = subprocess.run([*CLIENT, tmp_path / "log", code], timeout=60, check=False)
        return done.returncode, (tmp_path / "log").read_text()

    number = listener.fileno()
    with subprocess.Popen([sys.executable, "-c", SERVE, str(number)], pass_fds=[number]) as process:
        yield ask
        process.kill()


def test_a_worker_is_reused_until_a_job_fails_in_it(ask):
    (_, first), (code, second), (_, third) = ask("0"), ask("3"), ask("0")
    assert code == 3
    assert first == second != third


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGKILL, "too much memory"), (signal.SIGTERM, "signal 15")]
)
def test_a_dead_worker_is_explained_and_replaced(ask, number, words):
    code, log = ask(f"os.kill(os.getpid(), {number:d})")
    assert code == 128 + number
    assert words in log
    assert ask("0")[0] == 0


def test_a_job_that_just_exits_has_not_succeeded(ask):
    assert ask("os._exit(0)")[0] == 1


def test_another_users_request_is_not_taken(listener, monkeypatch):
    def taken():
        with socket.socket(socket.AF_UNIX) as caller:
            caller.connect(listener.getsockname())
            caller.sendall((3).to_bytes(4) + b"job")
            with listener.accept()[0] as connection:
                return server._take_request(connection)

    assert taken() == b"job"
    other = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other)
    assert taken() is None
    assert client.ask_server(["log"]) is None


def test_a_job_runs_cold_when_the_server_dies_starting(listener, tmp_path):
    (tmp_path / "qverdict.py").write_text("raise ImportError('a broken installation')")
    env = os.environ | {client.GROUP: str(os.getpgrp()), "PYTHONPATH": str(tmp_path)}
    with subprocess.Popen([*CLIENT, tmp_path / "log"], env=env) as job:
        listener.accept()[0].close()
    assert job.returncode == 1
    log = (tmp_path / "log").read_text()
    assert "a broken installation" in log
    assert "killed" not in log
