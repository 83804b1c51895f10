"""A state in the Pauli basis, and the steps planned on it."""

import math
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Ints
from qverdict.circuits.noise import kernels
from qverdict.circuits.noise.kernels import Masks
from qverdict.circuits.noise.lanes import LANES
from qverdict.circuits.noise.transfer import Superoperator

_BITS = (1 << np.arange(16)).astype(np.uint16)
_NO_DATA = np.ones((3, LANES), np.float32)


class Pass(NamedTuple):
    """A step as the kernels take it, with masks of the strings that matter on either side."""

    high: int
    low: int
    terms: Floats
    sources: Masks
    targets: Masks
    before: Masks
    after: Masks

    @classmethod
    def of(cls, step: Superoperator, n_qubits: int) -> "Pass":
        high, low = (2 * (n_qubits - 1 - qubit) for qubit in step.qubits)
        terms = np.zeros((3, 16, 16), np.float32)
        terms[: len(step.terms)] = step.terms
        links = terms.any(axis=0)
        before, after = np.full((2, 4 ** (n_qubits - 2)), 0xFFFF, np.uint16)
        return cls(high, low, terms, links @ _BITS, _BITS @ links, before, after)

    def transposed(self) -> "Pass":
        """The same step acting on observables. It shares the masks."""
        high, low, terms, sources, targets, before, after = self
        return Pass(high, low, terms.swapaxes(1, 2).copy(), targets, sources, after, before)


class PauliState:
    """A vector of lanes for each Pauli string. Only the strings in use touch memory."""

    def __init__(self, n_qubits: int) -> None:
        self._state = _vectors(kernels.slot(4**n_qubits))
        self._codes = np.empty(4**n_qubits, np.int32)
        self._scratch = _vectors(16 * 16 + 16)
        self._tables = _vectors(2, 4 ** math.ceil(n_qubits / 2))

    def reach(self, codes: Ints, passes: list[Pass]) -> Ints:
        """The strings that `codes` reach through `passes`, whose masks narrow to that route."""
        count = len(codes)
        self._codes[:count] = codes
        for high, low, _, _, targets, before, after in passes:
            count = kernels.propagate(self._codes, count, high, low, targets, before, after)
        return self._codes[:count].copy()

    def apply(self, step: Pass, factors: Floats = _NO_DATA) -> None:
        high, low, terms, sources, _, before, after = step
        kernels.apply_step(
            self._state, high, low, terms, factors, sources, before, after, self._scratch
        )

    def write(self, codes: Ints, values: Floats) -> None:
        self._state[kernels.slot(codes)] = np.pad(values, ((0, 0), (0, LANES - values.shape[1])))

    def read(self, codes: Ints, n_lanes: int) -> Floats:
        return self._state[kernels.slot(codes), :n_lanes]

    def load_product_state(self, codes: Ints, bloch: Floats) -> None:
        kernels.load_product_state(self._state, codes, bloch, self._tables)

    def add_expectations(self, codes: Ints, weights: Floats, totals: Floats) -> None:
        kernels.add_expectations(self._state, codes, weights, totals, self._scratch)


def _vectors(*shape: int) -> Floats:
    """Uninitialised vectors of lanes, each filling exactly one cache line."""
    size = math.prod(shape) * LANES
    raw = np.empty(size + LANES, np.float32)
    start = -raw.ctypes.data % (4 * LANES) // 4
    return raw[start : start + size].reshape(*shape, LANES)
