"""Exact expectations of a circuit under one-qubit noise channels."""

from qverdict.circuits.noise.channels import CHANNELS, POSITIONS, Noise
from qverdict.circuits.noise.expectations import (
    MAX_NOISY_QUBITS,
    check_noisy_size,
    noisy_expectations,
)

__all__ = [
    "CHANNELS",
    "MAX_NOISY_QUBITS",
    "POSITIONS",
    "Noise",
    "check_noisy_size",
    "noisy_expectations",
]
