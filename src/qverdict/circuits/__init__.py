"""Quantum circuits as torch layers, on a fast simulator or on any PennyLane device."""

from qverdict.circuits.builtin import QuantumLayer, warm_up
from qverdict.circuits.custom import TorchLayer, load_circuit
from qverdict.circuits.imported import from_qiskit
from qverdict.circuits.layer import CircuitLayer, MixedStateError
from qverdict.circuits.noise import Noise
from qverdict.hardware import DeviceNoise

__all__ = [
    "CircuitLayer",
    "DeviceNoise",
    "MixedStateError",
    "Noise",
    "QuantumLayer",
    "TorchLayer",
    "from_qiskit",
    "load_circuit",
    "warm_up",
]
