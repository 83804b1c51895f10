"""Where the rows meet the observables that were pulled back to them.

Angles come as one array, with a column for each row. Gradients are added to arrays of that shape.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from qverdict.arrays import Floats, Ints
from qverdict.circuits.noise.blocks import GateBlock
from qverdict.circuits.noise.cones import Cone
from qverdict.circuits.noise.sweep import Route, Sweep
from qverdict.circuits.noise.transfer import Wires, matrix_of, traces_with

# From the gradient of the values, adds to that of the angles and returns that of the weights.
Back = Callable[[Floats, Floats], Floats]


class Halves:
    """Rows whose state is a product of two halves' states, the second of which may be empty.

    `strings` are those of `wanted` that such a state can hold, and `places` is where each one's
    weights go in a table of `size` rows: the first half's strings x the second's.
    """

    def __init__(
        self, head: list[GateBlock], halves: tuple[Wires, Wires], wanted: Ints, dtype: np.dtype[Any]
    ) -> None:
        self.sweeps, ranks = [], []
        for wires, codes in zip(halves, np.divmod(wanted, 4 ** len(halves[1])), strict=True):
            route = Route([block for block in head if block.wires[0] in wires], wires)
            is_wanted = np.zeros(4 ** len(wires), bool)
            is_wanted[codes] = True
            sweep, end = Sweep.from_identity(route, np.flatnonzero(is_wanted), dtype)
            rank = np.full(len(is_wanted), -1, np.int32)
            rank[end] = np.arange(len(end))
            self.sweeps.append(sweep)
            ranks.append(rank[codes])
        held = (ranks[0] >= 0) & (ranks[1] >= 0)
        left, right = self.sweeps
        self.strings, self.size = wanted[held], left.size * right.size
        self.places = ranks[0][held] * right.size + ranks[1][held]

    def floats_a_row(self, n_observables: int) -> int:
        return self.sweeps[0].size + self.sweeps[1].size * n_observables

    def meet(self, weights: Floats, angles: Floats, keep: bool) -> tuple[Floats, Back]:
        """Observables x rows."""
        n_rows, n_observables = angles.shape[1], weights.shape[1]
        start = np.ones((1, n_rows))
        (left, left_back), (right, right_back) = (s.run(start, angles, keep) for s in self.sweeps)
        table = weights.reshape(len(left), len(right) * n_observables)
        partial = (table.T @ left).reshape(len(right), n_observables, n_rows)

        def back(grad: Floats, grad_angles: Floats) -> Floats:
            outer = (right[:, None] * grad).reshape(-1, n_rows)
            left_back(table @ outer, grad_angles)
            right_back(np.einsum("sor,or->sr", partial, grad), grad_angles)
            return (left @ outer.T).reshape(weights.shape)

        return np.einsum("sor,sr->or", partial, right), back


class StateVectors:
    """Rows that are state vectors on a cone's last wires. Their amplitudes are the first angles:
    the real parts, then any imaginary ones."""

    def __init__(self, n_qubits: int, is_complex: bool, wanted: Ints) -> None:
        self.strings = self.places = wanted
        self.size, self.sweeps = 4**n_qubits, list[Sweep]()
        self._length, self._is_complex = 2**n_qubits, is_complex

    def floats_a_row(self, n_observables: int) -> int:
        return 1  # Making the observables' matrices again would cost more than the rows do.

    def meet(self, weights: Floats, angles: Floats, keep: bool) -> tuple[Floats, Back]:
        """Observables x rows."""
        length = self._length
        states = angles[:length].astype(weights.dtype)
        if self._is_complex:
            states = states + 1j * angles[length : 2 * length].astype(weights.dtype)
        images, values = [], []
        for column in weights.T:
            matrix = matrix_of(column)
            image = (matrix if self._is_complex else np.ascontiguousarray(matrix.real)) @ states
            values.append((states.conj() * image).real.sum(axis=0))
            images += [image] * keep

        def back(grad: Floats, grad_angles: Floats) -> Floats:
            by_states = 2 * np.einsum("osr,or->sr", images, grad)
            grad_angles[:length] += by_states.real
            if self._is_complex:
                grad_angles[length : 2 * length] += by_states.imag
            return np.column_stack([traces_with(states * own @ states.conj().T) for own in grad])

        return np.array(values), back


def halves_of(cone: Cone) -> tuple[Wires, Wires]:
    """The wires in two parts that the data never entangles, as even as may be."""
    parts: dict[Hashable, Wires] = {wire: (wire,) for wire in cone.wires}
    for block in cone.head:
        joined = tuple(dict.fromkeys(wire for own in block.wires for wire in parts[own]))
        parts.update(dict.fromkeys(joined, joined))
    left: Wires = ()
    right: Wires = ()
    for part in sorted(dict.fromkeys(parts.values()), key=len, reverse=True):
        if 2 * len(left) < len(cone.wires):
            left += part
        else:
            right += part
    return left, right
