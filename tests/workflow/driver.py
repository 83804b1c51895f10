"""Snakemake's own command, in forks of a process that has imported everything once.

Imports take most of a small study's time. Each line of input is a call, answered by its status.
"""

import atexit
import gc
import importlib
import json
import os
import socket
import sys
import threading
import traceback
from types import SimpleNamespace

from snakemake.cli import main

from qverdict.launch import server, session, workers  # noqa: F401
from qverdict.pipeline import files

# What workers would import when a job first needs it.
LATER = ["clevercsv", "skops.io", "torch.fx.experimental.symbolic_shapes"]
LATER += ["qverdict.pipeline.work.report", "qverdict.pipeline.work.streams"]


def fork_server():
    """Before Snakemake starts any thread, and so in place of the one that it would start."""
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        ours.close()
        try:
            server.serve(theirs, files.run)
        finally:
            os._exit(0)
    theirs.close()

    def start(self):
        os.setpgid(pid, self.guard.pid)
        return ours, SimpleNamespace(wait=lambda: None)

    workers.Workers._start_server = start


def snakemake(arguments, folder, env, output):
    os.setsid()
    os.chdir(folder)
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    importlib.invalidate_caches()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND), 1)
    os.dup2(1, 2)
    fork_server()
    try:
        main(arguments)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code)
        return int(bool(stop.code))
    finally:
        atexit._run_exitfuncs()
        timers = [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]
        assert all(timer.interval <= 1 for timer in timers), "Python would wait for these to exit."


if __name__ == "__main__":
    files.preload()
    for module in LATER:
        importlib.import_module(module)
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            status = 1
            try:
                status = snakemake(**json.loads(line))
            except BaseException:
                traceback.print_exc()
            os._exit(status)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
