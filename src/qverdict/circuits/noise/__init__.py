"""Circuits under noise: exact values and gradients, from the density matrix in the Pauli basis."""

from qverdict.circuits.noise.channels import CHANNELS, POSITIONS, Noise
from qverdict.circuits.noise.expectations import (
    check_noisy_size,
    hardware_counts,
    noisy_expectations,
)
from qverdict.circuits.noise.fidelities import noisy_fidelities
from qverdict.circuits.noise.program import MAX_NOISY_QUBITS

__all__ = [
    "CHANNELS",
    "MAX_NOISY_QUBITS",
    "POSITIONS",
    "Noise",
    "check_noisy_size",
    "hardware_counts",
    "noisy_expectations",
    "noisy_fidelities",
]
