"""Noisy expectations of a tape, and the limits on its size."""

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qverdict.arrays import Floats
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise.channels import Noise
from qverdict.circuits.noise.lowering import Circuit, UnsupportedError, lower
from qverdict.circuits.noise.mixed import on_default_mixed
from qverdict.circuits.noise.simulate import simulate
from qverdict.errors import InputError

MAX_NOISY_QUBITS = 12  # a register of 1 GiB
_MOST_GATES_AT_FULL_WIDTH = 400  # each has 4 MiB of masks


def noisy_expectations(tape: QuantumScript, noise: Noise) -> Floats:
    """Exact expectations under `noise`, rows x measurements. Broadcast parameters are the rows."""
    circuit = _lower_within_limits(tape, noise)
    return on_default_mixed(tape, noise) if circuit is None else simulate(circuit)


def check_noisy_size(tape: QuantumScript) -> None:
    """Refuse a circuit whose noisy simulation would not fit in memory."""
    _lower_within_limits(tape, Noise(0))


@pennylane_lock()
def warm_up() -> None:
    """Load every kernel, so that forks of this process need not. Starts no threads."""
    gates = [qml.RX(np.ones(1), 0), qml.CNOT([0, 1])]
    noisy_expectations(QuantumScript(gates, [qml.expval(qml.Z(1))]), Noise(0.1))


@pennylane_lock()
def _lower_within_limits(tape: QuantumScript, noise: Noise) -> Circuit | None:
    """The circuit for our simulator, or None if only `default.mixed` can run it."""
    # PennyLane defers each mid-circuit measurement onto a qubit of its own.
    width = len(tape.wires) + sum(isinstance(gate, qml.ops.MidMeasure) for gate in tape.operations)
    if width > MAX_NOISY_QUBITS:
        raise InputError(
            f"Noisy simulation takes at most {MAX_NOISY_QUBITS} qubits, and this circuit needs "
            f"{width} (memory grows fourfold with each). Use fewer qubits, or no noise."
        )
    try:
        circuit = lower(tape, noise)
    except UnsupportedError:
        return None
    gates = sum(len(step.qubits) == 2 or step.angles is not None for step in circuit.steps)
    if gates > (most := _MOST_GATES_AT_FULL_WIDTH * 4 ** (MAX_NOISY_QUBITS - width)):
        raise InputError(
            f"Noisy simulation of {width} qubits takes at most {most:,} two-qubit and encoding "
            f"gates, and this circuit has {gates:,}. Use fewer layers or qubits, or no noise."
        )
    return circuit
