"""Deciding, once for each circuit, whether the fast simulator may take it."""

import logging
import math
from collections.abc import Hashable
from functools import lru_cache
from itertools import compress

import numpy as np
import pennylane as qml
import torch
from pennylane.tape import QuantumScript
from torch import Tensor

from qverdict.circuits.ansatz import Ansatz
from qverdict.circuits.backend import MAX_QUBITS, Backend
from qverdict.circuits.circuit import Circuit, expand, is_gate, same_in_a_batch, select_rows
from qverdict.circuits.isolation import pennylane_lock, random_state_kept, random_states
from qverdict.circuits.simulator.cones import Cones
from qverdict.circuits.simulator.guards import snapshot
from qverdict.circuits.simulator.recorder import UntraceableError
from qverdict.circuits.simulator.simulator import Simulator
from qverdict.circuits.simulator.tracer import trace
from qverdict.circuits.simulator.widths import check_cones
from qverdict.errors import InputError

DTYPES: dict[torch.dtype, np.dtype] = {
    torch.float32: np.dtype(np.float32),
    torch.float64: np.dtype(np.float64),
}
# Of a circuit too wide for default.qubit, so many cones of at most this width are compared with it.
CHECKED_CONES, MOST_CHECKED_QUBITS = 8, 14
logger = logging.getLogger("qverdict.circuits")


def simulator_for(
    circuit: Circuit, dtype: torch.dtype, n_rows: int = 1, shots: int | None = None
) -> Simulator | str:
    """The simulator for a batch of `n_rows`, or why that has to run on PennyLane."""
    chosen = _choose(circuit, dtype, n_rows, shots)
    if isinstance(chosen, str) and len(circuit.wires) > MAX_QUBITS:
        raise InputError(
            f"{len(circuit.wires)} qubits are too many for this circuit, because {chosen}. It "
            f"cannot be split into light cones, and for a whole state the limit is {MAX_QUBITS}."
        )
    return chosen


def _choose(
    circuit: Circuit, dtype: torch.dtype, n_rows: int, shots: int | None
) -> Simulator | str:
    if dtype not in DTYPES:
        return f"it computes in {dtype}"
    if isinstance(circuit.function, Ansatz):
        return _built_in(circuit, dtype)
    try:
        simulator = _custom(circuit, dtype, snapshot(circuit.function))
    except UntraceableError as reason:
        return str(reason)
    if isinstance(simulator, str):
        return simulator
    if shots and simulator.trace.spectra:
        return "it takes shots of more than expectations of Pauli words"
    if _sees_batches(circuit) and not _holds_for(simulator, circuit, dtype, n_rows):
        return "its gates depend on the size of the batch"
    return simulator


@lru_cache(maxsize=128)
def _built_in(circuit: Circuit, dtype: torch.dtype) -> Simulator:
    return _traced(circuit, dtype)


@lru_cache(maxsize=32)
def _custom(circuit: Circuit, dtype: torch.dtype, guards: Hashable) -> Simulator | str:
    try:
        with random_state_kept():
            before = random_states()
            simulator = _traced(circuit, dtype)
            # Another thread may have drawn meanwhile, but hardly during each of many calls.
            if random_states() != before and all(_draws(circuit, dtype) for _ in range(20)):
                raise UntraceableError("it draws random numbers")
            # The trace is of one row.
            if _sees_batches(circuit) and not same_in_a_batch(circuit, 5, dtype):
                raise UntraceableError("a row's angles depend on the other rows")
            if simulator.is_wide:
                check_cones(simulator.cones)
            _check_against_pennylane(simulator, circuit, dtype)
    except InputError:
        raise
    except Exception as error:  # If the fault is the circuit's own, PennyLane will report it.
        reason = str(error) if isinstance(error, UntraceableError) else f"tracing it gave {error!r}"
        logger.info("%s runs on PennyLane: %s", circuit.function, reason)
        return reason
    return simulator


def _sees_batches(circuit: Circuit) -> bool:
    return circuit.takes_batches and not circuit.keeps_rows_apart


@lru_cache(maxsize=1024)
def _holds_for(simulator: Simulator, circuit: Circuit, dtype: torch.dtype, n_rows: int) -> bool:
    return n_rows < 2 or same_in_a_batch(circuit, n_rows, dtype, scales=[1.0])


@torch.no_grad()
def _draws(circuit: Circuit, dtype: torch.dtype) -> bool:
    rows, weights = circuit.example(1, dtype)
    before = random_states()
    list(expand(circuit.record(circuit.one_row(rows), weights).operations, is_gate))
    return random_states() != before


@pennylane_lock()
def _traced(circuit: Circuit, dtype: torch.dtype) -> Simulator:
    with torch.inference_mode(False), torch.enable_grad():
        return Simulator(trace(circuit, dtype), DTYPES[dtype])


@torch.no_grad()
def _check_against_pennylane(simulator: Simulator, circuit: Circuit, dtype: torch.dtype) -> None:
    """On other inputs and weights than the trace saw. A decomposition can be approximate."""
    rows, weights = circuit.example(2, dtype, seed=1)
    ours = simulator.run(rows, weights, None, None)
    if simulator.is_wide:
        pairs = _on_cones(circuit, rows[:1], weights, ours[0])
    else:
        pairs = [(ours, Backend().run(circuit, rows, weights, None, None))]
    if not all(torch.allclose(*pair, 2e-5, 2e-5) for pair in pairs):
        raise UntraceableError("its trace does not agree with default.qubit")


@pennylane_lock()
def _on_cones(
    circuit: Circuit, row: Tensor, weights: list[Tensor], ours: Tensor
) -> list[tuple[Tensor, Tensor]]:
    """Our results and PennyLane's, for a spread of the measurements whose cones it can hold."""
    tape = select_rows(circuit.tape(row, weights), 0)
    ops = list(expand(tape.operations, is_gate))
    cones = Cones.of_tape(tape.copy(operations=ops), circuit.wires)
    results = ours.split([math.prod(own.shape(None, 0)) for own in tape.measurements])
    narrow = np.flatnonzero(cones.has_wire.sum(1) <= MOST_CHECKED_QUBITS)
    pairs = []
    for place in narrow[:: len(narrow) // CHECKED_CONES + 1]:
        small = QuantumScript(compress(ops, cones.has_gate[place]), [tape.measurements[place]])
        [expected] = qml.execute([small], qml.device("default.qubit", seed=0), diff_method=None)
        pairs.append((results[place], torch.as_tensor(expected).to(ours).reshape(-1)))
    return pairs
