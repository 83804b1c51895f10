"""A private one-node SLURM, for `make test-cluster`."""

import contextlib
import os
import runpy
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
new_project = runpy.run_path(str(HERE.parent / "workflow/conftest.py"))["new_project"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, folder):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail("\n".join(log.read_text() for log in folder.glob("*.out")))
        time.sleep(0.2)


@contextlib.contextmanager
def daemon(folder, env, *command):
    with (folder / f"{command[0]}.out").open("w") as log:
        process = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def slurm():
    """Runs a SLURM command and returns its output; `slurm.env` points at the cluster."""
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        pytest.exit("Run as root, after: apt-get install slurmctld slurmd slurm-client munge", 1)

    def run(*command):
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        run.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        env = os.environ | run.env
        settings = (HERE / "slurm.conf").read_text()
        names = {"host": socket.gethostname().partition(".")[0], "folder": folder}
        ports = {"controller_port": free_port(), "node_port": free_port()}
        (folder / "slurm.conf").write_text(settings.format(**names, **ports))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
        stack.enter_context(daemon(folder, env, "munged", "--foreground", "--force", *munge))
        wait_until((folder / "munge.sock").exists, folder)
        stack.enter_context(daemon(folder, env, "slurmctld", "-D"))
        stack.enter_context(daemon(folder, env, "slurmd", "-D"))
        wait_until(lambda: run("sinfo", "--noheader", "--format=%t") == "idle", folder)
        yield run
        run("scancel", "--partition=main")
        wait_until(lambda: not run("squeue", "--noheader"), folder)
