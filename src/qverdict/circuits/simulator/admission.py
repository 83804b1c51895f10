"""Deciding, once for each circuit, whether the fast simulator may take it."""

import logging
from collections.abc import Hashable
from functools import lru_cache

import numpy as np
import torch

from qverdict.circuits.ansatz import Ansatz
from qverdict.circuits.backend import Backend
from qverdict.circuits.circuit import Circuit, expand, is_gate
from qverdict.circuits.isolation import pennylane_lock, random_state_kept, random_states
from qverdict.circuits.simulator.recorder import UntraceableError
from qverdict.circuits.simulator.simulator import Simulator
from qverdict.circuits.simulator.surroundings import snapshot
from qverdict.circuits.simulator.tracer import trace
from qverdict.errors import InputError

DTYPES: dict[torch.dtype, np.dtype] = {
    torch.float32: np.dtype(np.float32),
    torch.float64: np.dtype(np.float64),
}
logger = logging.getLogger("qverdict.circuits")


def simulator_for(circuit: Circuit, dtype: torch.dtype) -> Simulator | None:
    """None if the circuit has to run on PennyLane."""
    if isinstance(circuit.function, Ansatz):
        return _built_in(circuit, dtype)
    try:
        return _custom(circuit, dtype, snapshot(circuit.function))
    except (UntraceableError, TypeError):  # the last, if it cannot be hashed
        return None


@lru_cache(maxsize=128)
def _built_in(circuit: Circuit, dtype: torch.dtype) -> Simulator | None:
    return _traced(circuit, dtype) if dtype in DTYPES else None


@lru_cache(maxsize=32)
def _custom(circuit: Circuit, dtype: torch.dtype, surroundings: Hashable) -> Simulator | None:
    try:
        with random_state_kept():
            before = random_states()
            simulator = _traced(circuit, dtype)
            # Another thread may have drawn meanwhile, but hardly during each of many calls.
            if random_states() != before and all(_draws(circuit) for _ in range(20)):
                raise UntraceableError("it draws random numbers")
            _check_rows_are_independent(circuit, dtype)
            _check_against_pennylane(simulator, circuit, dtype)
    except InputError:
        raise
    except Exception as reason:  # If the fault is the circuit's own, PennyLane will report it.
        logger.info("%s runs on PennyLane: %s", circuit.function, reason)
        return None
    return simulator


@torch.no_grad()
def _draws(circuit: Circuit) -> bool:
    rows, weights = circuit.example(1)
    before = random_states()
    list(expand(circuit.record(circuit.one_row(rows), weights).operations, is_gate))
    return random_states() != before


@pennylane_lock()
def _traced(circuit: Circuit, dtype: torch.dtype) -> Simulator:
    with torch.inference_mode(False), torch.enable_grad():
        return Simulator(trace(circuit, dtype), DTYPES[dtype])


@torch.no_grad()
def _check_rows_are_independent(circuit: Circuit, dtype: torch.dtype) -> None:
    """The trace is of one row, so a row's angles must not depend on its batch."""
    if not circuit.takes_batches:
        return
    rows, weights = circuit.example(5, dtype)
    alone = circuit.record(rows[:1], weights).get_parameters(trainable_only=False)
    # Companions of any size and sign, since a clamp might hide mild ones.
    for scale in (1.0, -1e-4, 1e4, -1e4):
        batch = torch.cat([rows[1:3] * scale, rows[:1], rows[3:] * scale])
        together = circuit.record(batch, weights).get_parameters(trainable_only=False)
        for own, shared in zip(alone, together, strict=True):
            own, shared = np.asarray(own), np.asarray(shared)
            if not np.allclose(own, shared if own.shape == shared.shape else shared[2], 1e-4, 1e-6):
                raise UntraceableError("a row's angles depend on the other rows")


@torch.no_grad()
def _check_against_pennylane(simulator: Simulator, circuit: Circuit, dtype: torch.dtype) -> None:
    """On other inputs and weights than the trace saw. A decomposition can be approximate."""
    rows, weights = circuit.example(2, dtype, seed=1)
    expected = Backend().run(circuit, rows, weights, None, None)
    if not torch.allclose(simulator.run(rows, weights, None, None), expected, 2e-5, 2e-5):
        raise UntraceableError("its trace does not agree with default.qubit")
