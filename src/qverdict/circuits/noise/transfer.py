"""Gates and channels as real matrices on Pauli strings, with letters in the order I, X, Y, Z."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qverdict.arrays import Floats

LETTERS = "IXYZ"
PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_BASES = {2: PAULIS, 4: np.array([np.kron(a, b) for a in PAULIS for b in PAULIS])}


class Superoperator(NamedTuple):
    """A map on one or two qubits.

    With no `angles` it is `terms[0]` for every row. With them, a row's matrix is
    `terms[0] + cos(angle) terms[1] + sin(angle) terms[2]`.
    """

    qubits: tuple[int, ...]
    terms: Floats
    angles: Floats | None = None


def transfer_terms(kraus: Sequence[ArrayLike]) -> Floats:
    """The single term of the map with these Kraus operators: tr(P_i K P_j K+) / d, summed."""
    operators = np.asarray(kraus, dtype=complex)[:, None]
    size = operators.shape[-1]
    basis = _BASES[size]
    images = (operators @ basis @ operators.conj().swapaxes(-1, -2)).sum(axis=0)
    matrix = (basis.reshape(size**2, -1).conj() @ images.reshape(size**2, -1).T).real / size
    # Single-precision round-off would hide the zeros that keep the simulation sparse.
    return np.where(np.abs(matrix) < 2e-7, 0, matrix)[None]


def rotation(word: str, qubits: tuple[int, ...], angle: Floats) -> Superoperator:
    """exp(-i angle word / 2), for one angle or one per row."""
    terms = _rotation_terms(word)
    if angle.ndim:
        return Superoperator(qubits, terms, angle)
    return Superoperator(qubits, terms[:1] + np.cos(angle) * terms[1] + np.sin(angle) * terms[2])


@cache
def _rotation_terms(word: str) -> Floats:
    size = 2 ** len(word)
    pauli = _BASES[size][int("".join(str(LETTERS.index(letter)) for letter in word), 4)]
    identity, half_turn = np.eye(size**2), transfer_terms([pauli])
    quarter_turn = transfer_terms([(np.eye(size) - 1j * pauli) / np.sqrt(2)]).round()
    commuting = (identity + half_turn) / 2
    return np.concatenate([commuting, identity - commuting, quarter_turn - commuting])
