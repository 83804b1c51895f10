"""Keeping our calls of a circuit apart from other threads and from the caller's random state."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
                python_state, (kind, key, place, has_gauss, gauss), torch_state = before
                random.setstate(python_state)
                np.random.set_state((kind, np.frombuffer(key, np.uint32), place, has_gauss, gauss))
                torch.set_rng_state(torch.frombuffer(bytearray(torch_state), dtype=torch.uint8))


def random_states() -> tuple[Any, ...]:
    """The global generators' states, which differ after any draw."""
    numpy_state: Any = np.random.get_state()
    kind, key, *rest = numpy_state
    return random.getstate(), (kind, key.tobytes(), *rest), torch.get_rng_state().numpy().tobytes()
