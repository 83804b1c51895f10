import gc
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def _imbalanced(n_rows=240, n_features=4, n_positives=48, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_rows) < n_positives).astype(int)
    return rng.normal(size=(n_rows, n_features)) + 1.2 * labels[:, None], labels


@pytest.fixture(scope="session")
def imbalanced():
    """Makes `(X, y)` in which the positives are rare and can be learned."""
    return _imbalanced


class Forks:
    """Runs `python -m MODULE` without its imports; see `forking.py`."""

    script = Path(__file__).with_name("forking.py")

    def __init__(self, address):
        self.address, self.Forked = address, runpy.run_path(str(self.script))["Forked"]
        self.command = [sys.executable, "-S", str(self.script), address]

    def start(self, *words, cwd, output, errors=None, env=None, **options):
        streams = [output.fileno(), (errors or output).fileno()]
        return self.Forked(self.address, words, cwd, os.environ | (env or {}), streams, **options)

    def run(self, *words, cwd, env=None):
        """As `subprocess.run` with its output captured as text."""
        with tempfile.TemporaryFile("a+") as output, tempfile.TemporaryFile("a+") as errors:
            status = self.start(*words, cwd=cwd, output=output, errors=errors, env=env).wait()
            output.seek(0), errors.seek(0)
            return subprocess.CompletedProcess(words, status, output.read(), errors.read())


@pytest.fixture(scope="session")
def forks():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        command = [sys.executable, "-uP", Forks.script, f"{folder}/socket"]
        with subprocess.Popen(command, env=os.environ | {"PYTHONHASHSEED": "0"}, **pipes) as server:
            assert server.stdout.readline()
            yield Forks(command[-1])


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The libraries are millions of objects, which every search for garbage would walk again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Whole runs go early, so that quick tests fill the time in which they wait.

    While the first of them compiles the kernels, the other workers take tests that need none.
    """
    order = ["workflow/test_study", "data/", "config/", "splits/", "compare/", "stats/", "launch/"]
    order += ["workflow/", "test_docs", "test_package", "cli/", "report/", ""]
    items.sort(
        key=lambda item: [part in item.nodeid.partition("::")[0] for part in order].index(True)
    )
