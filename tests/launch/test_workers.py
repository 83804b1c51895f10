"""The real server and workers, around a toy job."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from qverdict.launch import workers
from qverdict.launch.console import last_words

SERVE = """
import os, socket, sys, time
from qverdict.launch.server import serve

def run(arguments):
    log, code = arguments
    with open(log, "w") as file:
        print(os.getpid(), file=file)
    return eval(code) or 0

serve(socket.socket(fileno=int(sys.argv[1])), run)
"""


@pytest.fixture
def ask(tmp_path, monkeypatch):
    def ask(code):
        return pool.run([str(tmp_path / "log"), code]), (tmp_path / "log").read_text()

    monkeypatch.setattr(workers, "SERVER", ["-c", SERVE])
    monkeypatch.setattr(workers, "COLD", ["-c", "raise ImportError('a broken installation')"])
    ask.pool = pool = workers.Workers()
    yield ask
    pool.stop()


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


def test_a_worker_killed_between_jobs_costs_no_job(ask):
    os.kill(int(ask("0")[1]), signal.SIGKILL)
    ask.pool.idle[0].pipe.poll(60)
    assert ask("0")[0] == 0


def test_a_job_that_just_exits_has_not_succeeded(ask):
    assert ask("os._exit(0)")[0] == 1


def test_a_job_runs_cold_once_the_server_is_gone(ask):
    ask.pool.server.kill()
    ask.pool.server.wait()
    code, log = ask("0")
    assert code == 1
    assert "a broken installation" in log
    assert "killed" not in log


def test_stopping_ends_the_workers(ask):
    worker = psutil.Process(int(ask("0")[1]))
    ask.pool.stop()
    assert not psutil.wait_procs([worker], timeout=60)[1] or worker.status() == "zombie"


def test_stopping_ends_a_cold_job_and_removes_the_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("QVERDICT_COLD", "1")
    monkeypatch.setattr(workers, "COLD", ["-c", "import time; open('up', 'w'); time.sleep(600)"])
    monkeypatch.chdir(tmp_path)
    (scratch := tmp_path / "a $cratch\nfolder").mkdir()
    pool = workers.Workers()
    pool.remove_at_end(scratch)
    with ThreadPoolExecutor() as threads:
        code = threads.submit(pool.run, ["log"])
        while not (code.done() or (tmp_path / "up").exists()):
            time.sleep(0.01)
        pool.stop()
    assert code.result() == 128 + signal.SIGKILL
    assert not scratch.exists()


def test_workers_started_early_serve_only_the_folder_that_they_began_in(ask, tmp_path, monkeypatch):
    for moved in (False, True):
        workers.start_early()
        (early,) = workers._early
        if moved:
            monkeypatch.chdir(tmp_path)
        pool = workers.started()
        assert (pool is early, pool.folder) == (not moved, Path.cwd())
        pool.stop()
        assert early.server.returncode is not None


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ('a.csv, row 3: "x" is no number.\nFix it.', 'a.csv, row 3: "x" is no number.\nFix it.'),
        ("Traceback (most recent call last):\n  File\nKeyError: 1", "KeyError: 1"),
    ],
)
def test_a_message_for_the_user_is_shown_whole_and_a_traceback_by_its_end(tmp_path, ending, words):
    (tmp_path / "log").write_text(f"chatter\nplan: 0.10 s, 0.10 s of CPU, 9 MB at most\n{ending}\n")
    assert last_words(tmp_path / "log") == words
