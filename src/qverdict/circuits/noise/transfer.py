"""Gates and channels as real matrices on Pauli strings, with letters in the order I, X, Y, Z."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qverdict.arrays import Floats

LETTERS = "IXYZ"
PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_BASES = {2: PAULIS, 4: np.array([np.kron(a, b) for a in PAULIS for b in PAULIS])}
_SWAPPED = np.arange(16).reshape(4, 4).T.ravel()
_IDENTITY = np.eye(4)

Wires = tuple[Hashable, ...]
Word = frozenset[tuple[Hashable, str]]  # each wire with its letter, but for I
Observable = dict[Word, float]


class Superoperator(NamedTuple):
    """A map on one or two wires.

    With no `angle` it is `terms[0]`. With one, it is `terms[0] + cos(angle) terms[1] +
    sin(angle) terms[2]`. The angle is a gate's own parameter until the circuit's angles are
    numbered, and its number from then on.
    """

    wires: Wires
    terms: Floats
    angle: Any = None

    def at(self, angle: float) -> "Superoperator":
        terms = self.terms[:1] + np.cos(angle) * self.terms[1] + np.sin(angle) * self.terms[2]
        return Superoperator(self.wires, without_round_off(terms))

    def on(self, wires: Wires) -> "Superoperator":
        """The same map written for `wires`, which include its own."""
        if self.wires == wires:
            return self
        if len(self.wires) == 2:
            return Superoperator(wires, self.terms[:, _SWAPPED[:, None], _SWAPPED], self.angle)
        if self.wires[0] == wires[0]:
            terms = self.terms[:, :, None, :, None] * _IDENTITY[:, None, :]
        else:
            terms = self.terms[:, None, :, None, :] * _IDENTITY[:, None, :, None]
        return Superoperator(wires, terms.reshape(-1, 16, 16), self.angle)


def reset(wire: Hashable) -> Superoperator:
    """Whatever was on the wire becomes |0>."""
    return Superoperator((wire,), np.outer([1.0, 0, 0, 1], [1, 0, 0, 0])[None])


def misreading(shrink: float, shift: float = 0) -> Floats:
    """The terms of a readout whose mean is `shrink` times the true one plus `shift`, whichever of
    X, Y and Z it measures."""
    terms = np.diag([1.0, shrink, shrink, shrink])
    terms[1:, 0] = shift
    return terms[None]


def without_round_off(values: Floats, below: float = 1e-14) -> Floats:
    """Round-off would hide the zeros that keep the simulation sparse."""
    return np.where(np.abs(values) < below, 0, values)


def transfer_terms(kraus: Sequence[ArrayLike]) -> Floats:
    """The single term of the map with these Kraus operators: tr(P_i K P_j K+) / d, summed."""
    operators = np.asarray(kraus, dtype=complex)[:, None]
    size = operators.shape[-1]
    basis = _BASES[size]
    images = (operators @ basis @ operators.conj().swapaxes(-1, -2)).sum(axis=0)
    matrix = (basis.reshape(size**2, -1).conj() @ images.reshape(size**2, -1).T).real / size
    return without_round_off(matrix)[None]


@cache
def rotation_terms(word: str) -> Floats:
    """Those of exp(-i angle word / 2)."""
    size = 2 ** len(word)
    pauli = _BASES[size][int("".join(str(LETTERS.index(letter)) for letter in word), 4)]
    identity, half_turn = np.eye(size**2), transfer_terms([pauli])
    quarter_turn = transfer_terms([(np.eye(size) - 1j * pauli) / np.sqrt(2)]).round()
    commuting = (identity + half_turn) / 2
    return np.concatenate([commuting, identity - commuting, quarter_turn - commuting])


def matrix_of(weights: Floats) -> NDArray[Any]:
    """The sum of all Pauli strings times their weights, in the computational basis."""
    n_qubits = len(weights).bit_length() // 2
    entries = _letter_by_letter(weights, PAULIS.reshape(4, 4))
    return (
        entries.reshape((2, 2) * n_qubits).transpose(_rows_first(n_qubits)).reshape(2**n_qubits, -1)
    )


def traces_with(matrix: NDArray[Any]) -> Floats:
    """The real part of tr(P matrix) for every Pauli string P."""
    n_qubits = len(matrix).bit_length() - 1
    entries = matrix.reshape((2, 2) * n_qubits).transpose(np.argsort(_rows_first(n_qubits)))
    return _letter_by_letter(entries.ravel(), PAULIS.reshape(4, 4).conj().T).real


def _letter_by_letter(entries: NDArray[Any], change: NDArray[Any]) -> NDArray[Any]:
    change = change.astype(np.result_type(entries.dtype, np.complex64))
    for _ in range(entries.size.bit_length() // 2):  # The leading digit, changed, goes last.
        entries = entries.reshape(4, -1).T @ change
    return entries.ravel()


def _rows_first(n_qubits: int) -> list[int]:
    return [*range(0, 2 * n_qubits, 2), *range(1, 2 * n_qubits, 2)]
