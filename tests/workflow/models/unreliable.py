"""A classifier that misbehaves while the working directory has a file named after its fault."""

import os
import signal
import time
from pathlib import Path

from sklearn.naive_bayes import GaussianNB


class Unreliable(GaussianNB):
    def __init__(self, fault="raises"):
        super().__init__()
        self.fault = fault

    def fit(self, X, y):
        if Path(self.fault).exists():
            FAULTS[self.fault]()
        return super().fit(X, y)


def raises():
    raise RuntimeError("the model fell over")


def dies():
    os.kill(os.getpid(), signal.SIGKILL)


def hangs():
    Path("hanging").touch()
    time.sleep(600)


def kills_snakemake():
    os.kill(os.getsid(0), signal.SIGKILL)  # Tests start it as the leader of its own session.
    time.sleep(600)


def ends_its_submission():
    """As a scheduler does at the time limit, once."""
    Path("ends_its_submission").unlink()
    os.kill(int(os.environ["FORKED_PID"]), signal.SIGKILL)
    time.sleep(600)


def needs_memory():
    """More than a first attempt may have, and less than a second."""
    held = b"x" * 1_600_000_000
    time.sleep(5)
    return held


ALL = raises, dies, hangs, kills_snakemake, ends_its_submission, needs_memory
FAULTS = {fault.__name__: fault for fault in ALL}
