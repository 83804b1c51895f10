"""Quantum kernels for scikit-learn, on the fast simulator."""

from qverdict.kernels.quantum import QuantumKernel

__all__ = ["QuantumKernel"]
