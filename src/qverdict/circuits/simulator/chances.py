"""The sums that measurements are made of, from the amplitudes of a final state."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Floats, Ints
from qverdict.circuits.simulator.measurements import Complexes, Spectral
from qverdict.compiling import kernel

# Up to these sizes, a product with a matrix of ones is the quickest way to add chances up.
_MOST_SUMS, _MOST_ENTRIES = 32, 2**22


class _Sums(NamedTuple):
    """Weighted sums of the chances of a state's amplitudes, once reordered and turned."""

    order: Ints | None
    basis: Complexes | None  # for the last qubits in that order
    factors: Floats | int  # amplitudes x sums; or the count of outcomes, to add up for each

    def step(self, states: Complexes) -> tuple[Floats, Callable[[Floats], Complexes]]:
        order, basis, factors = self
        states = states if order is None else states.take(order, axis=1)
        states = states if basis is None else _turned(states, basis)
        _square(states, chances := np.empty(states.shape, states.real.dtype))
        sums: Floats
        if not isinstance(factors, int):
            sums = chances @ factors
        elif factors < states.shape[1]:
            sums = chances.reshape(len(states), -1, factors).sum(1)
        else:
            sums = chances

        def pullback(grad: Floats) -> Complexes:
            grad = np.ascontiguousarray(grad) if isinstance(factors, int) else grad @ factors.T
            _square_back(states, grad, back := np.empty_like(states))
            back = back if basis is None else _turned(back, basis.conj().T)
            return back if order is None else back.take(order.argsort(), axis=1)

        return sums, pullback


class Chances:
    """Every measurement's sums side by side, from each amplitude's real and imaginary part."""

    def __init__(self, measurements: Sequence[Spectral], n_qubits: int, dtype: np.dtype[Any]):
        self._complex = np.result_type(dtype, np.complex64)
        self._parts: list[_Sums] = []
        was_diagonal = False
        for own in measurements:
            size, order = 2 ** len(own.qubits), _order(own.qubits, n_qubits)
            moved = order if (np.diff(order) < 0).any() else None
            if own.n_sums > max(2, min(_MOST_SUMS, _MOST_ENTRIES >> n_qubits)):
                self._parts.append(_Sums(moved, None, size))
                was_diagonal = False
                continue
            factors = np.tile(own.factors().astype(dtype), (len(order) // size, 1))
            if own.basis is not None:
                self._parts.append(_Sums(moved, own.basis.astype(self._complex), factors))
            else:  # Neighbours of this kind take one product together.
                before = [self._parts.pop().factors] if was_diagonal else []
                self._parts.append(
                    _Sums(None, None, np.hstack([*before, factors[order.argsort()]]))
                )
            was_diagonal = own.basis is None

    def step(self, pairs: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The sums, and the map from their gradient to that of `pairs`."""
        steps = [part.step(pairs.view(self._complex)) for part in self._parts]

        def pullback(grad: Floats) -> Floats:
            backs, start = [], 0
            for sums, back in steps:
                backs.append(back(grad[:, start : (start := start + sums.shape[1])]))
            return sum(backs[1:], backs[0]).view(pairs.dtype)

        return np.hstack([sums for sums, _ in steps]) if steps[1:] else steps[0][0], pullback


def _order(qubits: Sequence[int], n_qubits: int) -> Ints:
    """The amplitudes' places when `qubits` are made the last."""
    others = [qubit for qubit in range(n_qubits) if qubit not in qubits]
    return np.arange(2**n_qubits).reshape([2] * n_qubits).transpose(*others, *qubits).ravel()


def _turned(states: Complexes, basis: Complexes) -> Complexes:
    return (states.reshape(-1, len(basis)) @ basis).reshape(states.shape)


@kernel(nogil=True)
def _square(states: Complexes, chances: Floats) -> None:
    for row in range(states.shape[0]):
        for k in range(states.shape[1]):
            own = states[row, k]
            chances[row, k] = own.real * own.real + own.imag * own.imag


@kernel(nogil=True)
def _square_back(states: Complexes, grad: Floats, back: Complexes) -> None:
    """`grad` repeats along a row if it is shorter."""
    size = grad.shape[1]
    for row in range(states.shape[0]):
        for start in range(0, states.shape[1], size):
            given, made = states[row, start : start + size], back[row, start : start + size]
            for k in range(size):
                factor = grad[row, k] + grad[row, k]
                made[k] = complex(given[k].real * factor, given[k].imag * factor)
