"""`python -m MODULE`, in a fork of a process that has imported everything and run a study once.

Imports take most of a small study's time. `python forking.py SOCKET` serves such calls until its
input closes, `Forked` makes one, and `python forking.py SOCKET MODULE ...` makes one from a shell.
"""

import atexit
import gc
import importlib
import json
import os
import resource
import runpy
import select
import signal
import socket
import sys
import threading
import traceback
from pathlib import Path
from types import SimpleNamespace

# What a run would import when it first needs it.
LATER = ["clevercsv", "skops.io", "torch.fx.experimental.symbolic_shapes", "smart_open"]
LATER += ["qverdict.cli.commands", "qverdict.launch.session", "qverdict.launch.batch"]
LATER += ["qverdict.pipeline.work.report", "qverdict.pipeline.work.streams"]


class Forked:
    """A running call, which leads a session of its own. `streams` are its output and errors."""

    def __init__(self, address, words, cwd, env, streams, most_bytes=None):
        call = {"words": list(map(str, words)), "cwd": str(cwd), "env": env, "most": most_bytes}
        self.connection = socket.socket(socket.AF_UNIX)
        self.connection.connect(str(address))
        socket.send_fds(self.connection, [b"."], streams)
        self.connection.sendall(json.dumps(call).encode() + b"\n")
        self.pid, self.returncode = self._number(), None

    def poll(self):
        ended = self.returncode is not None or select.select([self.connection], [], [], 0)[0]
        return self.wait() if ended else None

    def wait(self):
        if self.returncode is None:
            self.connection.settimeout(900)
            with self.connection:
                self.returncode = self._number()
        return self.returncode

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)

    def _number(self):
        return int(self.connection.recv(8, socket.MSG_WAITALL))


def warm_up():
    from snakemake.cli import get_argument_parser

    from qverdict import run_study, usercode
    from qverdict.pipeline import files

    files.preload()
    usercode._providers("sklearn")  # A search of all that is installed, which tests may add to.
    usercode._by_package.cache_clear()
    for module in LATER:
        importlib.import_module(module)
    get_argument_parser()
    models = {"hybrid": {"kind": "serial", "n_qubits": 2, "n_layers": 1}}
    study = {"datasets": {"glass": {"bundled": "glass0"}}, "models": models, "noise_levels": [0.1]}
    quick = {"n_splits": 2, "n_repeats": 1, "max_epochs": 1}
    run_study(study | quick, progress=False)._repr_html_()
    gc.freeze()


def fork_server():
    """Before Snakemake starts any thread, and so in place of the first that the run would start."""
    from qverdict.launch import server, workers
    from qverdict.pipeline import files

    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        ours.close()
        try:
            server.serve(theirs, files.run)
        finally:
            os._exit(0)
    theirs.close()
    real, here = workers.Workers._start_server, Path.cwd()

    def start(self):
        workers.Workers._start_server = real
        if (self.python, Path.cwd()) != (sys.executable, here) or os.environ.get("QVERDICT_COLD"):
            return real(self)
        os.setpgid(pid, self.guard.pid)
        return ours, SimpleNamespace(wait=lambda: None)

    workers.Workers._start_server = start


def run(streams, words, cwd, env, most):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env | {"FORKED_PID": str(os.getpid())})
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    importlib.invalidate_caches()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    if most:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    for number, stream in enumerate([os.open(os.devnull, os.O_RDONLY), *streams]):
        os.dup2(stream, number)
    module, *sys.argv[1:] = words
    if module == "qverdict.launch.batch":
        os.chdir(env["STUDY_FOLDER"])  # Where it would start its server.
        del sys.modules[module]
    fork_server()
    os.chdir(cwd)
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
            return 1
        return int(stop.code or 0)
    finally:
        atexit._run_exitfuncs()
        timers = [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]
        assert all(timer.interval <= 1 for timer in timers), "Python would wait for these to exit."
    return 0


def answer(connection):
    """With the id of the call's process, and later with its status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(connection, 1, 2)[1]
    with connection.makefile() as lines:
        call = json.loads(lines.readline())
    if not (child := os.fork()):
        connection.close()
        os._exit(run(streams, **call))
    connection.sendall(b"%8d" % child)
    connection.sendall(b"%8d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def serve(address):
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        warm_up()
        print("ready", flush=True)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            with listener.accept()[0] as connection:
                if not os.fork():
                    try:
                        listener.close()
                        answer(connection)
                    except BaseException:
                        traceback.print_exc()
                        os._exit(1)
                    os._exit(0)
    os._exit(0)


if __name__ == "__main__":
    address, *words = sys.argv[1:]
    if not words:
        serve(address)
    status = Forked(address, words, Path.cwd(), dict(os.environ), [1, 2]).wait()
    sys.exit(status if status >= 0 else 128 - status)
