"""Noisy expectations of a tape, and the limits on its size."""

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qverdict.arrays import Floats
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise.channels import Noise
from qverdict.circuits.noise.exponentials import without_exponentials
from qverdict.circuits.noise.lowering import NoisyCircuit, UnsupportedError, lower
from qverdict.circuits.noise.mixed import on_default_mixed
from qverdict.circuits.noise.simulate import simulate
from qverdict.errors import InputError

MAX_NOISY_QUBITS = 12  # a register of 1 GiB
_MOST_GATES_AT_FULL_WIDTH = 400  # each has 4 MiB of masks


def noisy_expectations(tape: QuantumScript, noise: Noise) -> Floats:
    """Exact expectations under noise, as rows x measurements.

    Parameters
    ----------
    tape
        A PennyLane tape. Its broadcast parameters are the rows; with none, it is one row.
    noise
        The channel, its strength and its position.
    """
    parts = []
    for part in without_exponentials(tape):
        circuit = _lower_within_limits(part, noise)
        parts.append(on_default_mixed(part, noise) if circuit is None else simulate(circuit))
    return np.vstack(parts)


@pennylane_lock()
def check_noisy_size(tape: QuantumScript) -> None:
    """Refuse a circuit whose noisy simulation would not fit in memory.

    Parameters
    ----------
    tape
        A PennyLane tape, which is not run.
    """
    _lower_within_limits(without_exponentials(tape)[0], Noise(0))


@pennylane_lock()
def _lower_within_limits(tape: QuantumScript, noise: Noise) -> NoisyCircuit | None:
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
