"""Exact expectations of a circuit under one-qubit noise channels."""

import numpy as np
import pennylane as qml

from qverdict.arrays import Floats
from qverdict.circuits.noise.channels import CHANNELS, POSITIONS, Noise
from qverdict.errors import InputError

__all__ = ["CHANNELS", "POSITIONS", "Noise", "check_noisy_size", "noisy_expectations", "warm_up"]


def check_noisy_size(tape: qml.tape.QuantumScript) -> None:
    if len(tape.wires) > 12:
        raise InputError(f"Noisy simulation takes at most 12 qubits, not {len(tape.wires)}.")


def noisy_expectations(tape: qml.tape.QuantumScript, noise: Noise) -> Floats:
    check_noisy_size(tape)
    [tape], _ = qml.transforms.convert_to_numpy_parameters(tape)
    [noisy], _ = qml.noise.insert(tape, CHANNELS[noise.channel], noise.p, position=noise.position)
    [results] = qml.execute([noisy], qml.device("default.mixed"))
    return np.reshape(results, (len(tape.measurements), -1)).T


def warm_up() -> None:
    """Run one tiny circuit, so that later calls pay no set-up."""
    noisy_expectations(qml.tape.QuantumScript([qml.X(0)], [qml.expval(qml.Z(0))]), Noise(0.1))
