"""Probabilities, variances and matrix observables, which torch computes from the final state."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pennylane as qml
import torch
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP, VarianceMP
from torch import Tensor

from qverdict.circuits.simulator.recorder import UntraceableError

MOST_MATRIX_QUBITS = 8


class Spectral(NamedTuple):
    """A measurement as the chances of the eigenvectors of an observable on some qubits."""

    qubits: tuple[int, ...]
    basis: Tensor | None = None  # conjugated eigenvectors as columns; None if it is diagonal
    eigenvalues: Tensor | None = None  # None gives the chances themselves
    is_variance: bool = False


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
        basis = torch.tensor(vectors.conj())
    return Spectral(qubits, basis, torch.tensor(eigenvalues), isinstance(measurement, VarianceMP))


def measure(pairs: Tensor, measurements: Sequence[Spectral]) -> Tensor:
    """The results side by side, from rows of each amplitude's real and imaginary part."""
    states = torch.view_as_complex(pairs.unflatten(1, (-1, 2)))
    squares, columns = _squares(states), []
    for qubits, basis, eigenvalues, is_variance in measurements:
        if basis is None:
            chances = _by_qubits(squares, qubits).sum(1)
        else:
            chances = _squares(_by_qubits(states, qubits) @ basis.to(states)).sum(1)
        if eigenvalues is None:
            columns.append(chances)
            continue
        values = eigenvalues.to(chances)
        mean = chances @ values[:, None]
        columns.append((chances * (values - mean) ** 2).sum(1, True) if is_variance else mean)
    return torch.cat(columns, 1)


def _squares(amplitudes: Tensor) -> Tensor:
    return (amplitudes * amplitudes.conj()).real


def _by_qubits(values: Tensor, qubits: tuple[int, ...]) -> Tensor:
    """Rows x the other qubits' states x the states of `qubits`."""
    n_qubits = values.shape[1].bit_length() - 1
    order = [*(qubit for qubit in range(n_qubits) if qubit not in qubits), *qubits]
    axes = values.unflatten(1, [2] * n_qubits).permute(0, *(qubit + 1 for qubit in order))
    return axes.reshape(len(values), -1, 2 ** len(qubits))
