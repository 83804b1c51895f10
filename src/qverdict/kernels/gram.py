"""Gram matrices from states or features. Without a second set of rows, half the work is spared."""

import math
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs

from qverdict.arrays import Floats
from qverdict.compiling import kernel
from qverdict.errors import InputError

States = NDArray[np.complexfloating]

MOST_ROWS = 20_000  # 3.2 GB
MOST_AMPLITUDES = 2**27  # 2 GiB
_TILE = 64
_CACHED_ENTRIES = 2**16


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MOST_ROWS**2:
        raise InputError(
            f"A Gram matrix of {n_rows:,} by {n_columns:,} rows needs "
            f"{n_rows * n_columns * 8 / 1e9:,.1f} GB, and the limit is {MOST_ROWS:,} by "
            f"{MOST_ROWS:,}. Train on a sample of the rows, and predict a part at a time."
        )


def check_states(n_rows: int, n_qubits: int) -> None:
    if n_rows > (most := MOST_AMPLITUDES >> n_qubits):
        raise InputError(
            f"A fidelity kernel holds every row's state, and at {n_qubits} qubits the limit is "
            f"{most:,} rows, not {n_rows:,}. Use fewer qubits or rows, or the projected kernel."
        )


def check_widths(gamma: object = None, **others: object) -> None:
    for name, value in (others if gamma is None else others | {"gamma": gamma}).items():
        if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise InputError(f"{name} must be a number above 0, not {value!r}.")


def fidelities(states: States, others: States | None = None) -> Floats:
    """Squared overlaps, from a product in the states' own precision."""
    herk, gemm = get_blas_funcs(("herk", "gemm"), [states])
    # BLAS reads a C array as its transpose, so nothing here is copied.
    if others is None:
        overlaps = herk(1, states.T, trans=2).T
    else:
        overlaps = gemm(1, others.T, states.T, trans_a=2).T
    # A complex64 is as wide as the float64 that takes its place.
    squares = overlaps.view(float) if overlaps.itemsize == 8 else np.empty(overlaps.shape)
    _square(overlaps, squares, others is None)
    return squares


def product_fidelities(bloch: Floats, others: Floats | None = None) -> Floats:
    """The same for product states, from rows x 3n Bloch vectors: (1 + a . b) / 2 for each qubit."""
    ours = _per_qubit(bloch)
    theirs = np.ascontiguousarray((ours if others is None else _per_qubit(others)).mT)
    gram = np.ones((len(bloch), theirs.shape[2]))
    step = max(_CACHED_ENTRIES // gram.shape[1], 1)
    for start in range(0, len(gram), step):
        for rows, columns in zip(ours[:, start : start + step], theirs, strict=True):
            gram[start : start + step] *= rows @ columns
    return gram.clip(0, 1, out=gram)


def rbf(features: Floats, others: Floats | None, gamma: float) -> Floats:
    """exp(-gamma |a - b|^2), in one array: scikit-learn's checks cost more than a small matrix."""
    columns = features if others is None else others
    centre = columns.mean(axis=0)  # Far from the origin, the three terms would cancel badly.
    rows = features - centre
    columns = rows if others is None else others - centre
    # Two more columns bring the squared lengths into the product, which spares three passes.
    left = np.column_stack([2 * rows, -np.vecdot(rows, rows), -np.ones(len(rows))])
    right = np.column_stack([columns, np.ones(len(columns)), np.vecdot(columns, columns)])
    gram = gamma * left @ right.T
    return np.exp(np.minimum(gram, 0, out=gram), out=gram)


def scaled_gamma(features: Floats, n_inputs: int, factor: float) -> float:
    """`factor` times scikit-learn's `gamma="scale"`, were there `n_inputs` such features."""
    variance = float(features.var())
    return factor / (n_inputs * variance) if variance > 1e-20 else factor


def _per_qubit(bloch: Floats) -> Floats:
    """Qubits x rows x 4, such that a dot product is two qubits' overlap."""
    vectors = bloch.reshape(len(bloch), -1, 3).swapaxes(0, 1)
    return np.concatenate([np.ones((*vectors.shape[:2], 1)), vectors], axis=2) * 0.5**0.5


@kernel(nogil=True)
def _square(overlaps: States, squares: Floats, lower: bool) -> None:
    """With `lower`, only that triangle is given. It is mirrored tile by tile, within the cache."""
    n_rows, n_columns = overlaps.shape
    for top in range(0, n_rows, _TILE):
        bottom = min(top + _TILE, n_rows)
        for i in range(top, bottom):
            for j in range(i if lower else n_columns):
                z = overlaps[i, j]
                squares[i, j] = min(z.real * z.real + z.imag * z.imag, 1.0)
        if lower:
            for j in range(bottom):
                for i in range(max(top, j + 1), bottom):
                    squares[j, i] = squares[i, j]
            for i in range(top, bottom):
                squares[i, i] = 1.0
