"""Probabilities, variances and matrix observables, as eigenvalues and eigenvectors."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP, VarianceMP

from qverdict.arrays import Floats
from qverdict.circuits.simulator.recorder import UntraceableError

Complexes = NDArray[np.complexfloating]
MOST_MATRIX_QUBITS = 8


class Spectral(NamedTuple):
    """A measurement as the chances of the eigenvectors of an observable on some qubits."""

    qubits: tuple[int, ...]
    basis: Complexes | None = None  # conjugated eigenvectors as columns; None if it is diagonal
    eigenvalues: Floats | None = None  # None gives the chances themselves
    is_variance: bool = False

    @property
    def n_sums(self) -> int:
        return 2 ** len(self.qubits) if self.eigenvalues is None else 1 + self.is_variance

    def factors(self) -> Floats:
        """Eigenvectors x sums: each chance, the mean, or the mean square and then the mean."""
        if (values := self.eigenvalues) is None:
            return np.eye(self.n_sums)
        if not self.is_variance:
            return values[:, None]
        # A variance is the same about any origin, and loses fewest digits about this one.
        return (values - (values.min() + values.max()) / 2)[:, None] ** [2, 1]


def spectral(measurement: MeasurementProcess, wires: Sequence[Hashable]) -> Spectral:
    own, observable = measurement.wires or wires, measurement.obs
    qubits = tuple(map(wires.index, own))
    if isinstance(measurement, ProbabilityMP) and observable is None:
        return Spectral(qubits)
    if not isinstance(measurement, ExpectationMP | VarianceMP) or observable is None:
        raise UntraceableError(f"it measures {measurement}")
    if len(qubits) > MOST_MATRIX_QUBITS:
        raise UntraceableError(f"it needs a matrix on more than {MOST_MATRIX_QUBITS} qubits")
    matrix = np.asarray(qml.matrix(observable, wire_order=own), complex)
    if not np.allclose(matrix, matrix.conj().T):
        raise UntraceableError("an observable is not Hermitian")
    eigenvalues, basis = matrix.diagonal().real, None
    if (matrix != np.diag(eigenvalues)).any():
        eigenvalues, vectors = np.linalg.eigh(matrix)
        basis = vectors.conj()
    return Spectral(qubits, basis, eigenvalues, isinstance(measurement, VarianceMP))
