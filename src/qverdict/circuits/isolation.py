"""Keeping our calls of a circuit apart from other threads and from the caller's random state."""

import pickle
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_pennylane = threading.RLock()


@contextmanager
def pennylane_lock() -> Iterator[None]:
    """PennyLane has one queue for the process, which would take in another thread's gates."""
    with _pennylane:
        yield


@contextmanager
def random_state_kept() -> Iterator[None]:
    """Hold PennyLane, and undo what a user's code draws while it runs for our purposes."""
    with _pennylane:
        before = random_states()
        try:
            yield
        finally:
            # From one of several threads, this would undo its neighbours' draws as well.
            if threading.current_thread() is threading.main_thread() and random_states() != before:
                python_state, numpy_state, torch_state = pickle.loads(before)
                random.setstate(python_state)
                np.random.set_state(numpy_state)
                torch.set_rng_state(torch.from_numpy(torch_state))


def random_states() -> bytes:
    """The global generators' states, which differ after any draw."""
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))
