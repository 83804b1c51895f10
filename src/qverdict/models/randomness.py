"""Seeding that leaves the caller's random state as it was, and holds in threads."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from qverdict.circuits.generator import GENERATOR

_GLOBAL_GENERATORS = threading.RLock()


@contextmanager
def seeded(seed: int | None, *, private: bool = False) -> Iterator[None]:
    """Make the draws of a block depend on `seed` alone. None changes nothing.

    The package's own models need only `private`, a generator for this thread. Users' code draws
    from the global generators, so without it those are seeded and put back, a thread at a time.
    Our models draw the same numbers either way.
    """
    with ExitStack() as stack:
        if seed is not None:
            generator = torch.Generator().manual_seed(int(seed)) if private else None
            stack.callback(GENERATOR.reset, GENERATOR.set(generator))
            if not private:
                stack.enter_context(_globally_seeded(seed))
        yield


@contextmanager
def _globally_seeded(seed: int) -> Iterator[None]:
    with _GLOBAL_GENERATORS:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        torch_state = torch.get_rng_state()
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
            torch.set_rng_state(torch_state)
