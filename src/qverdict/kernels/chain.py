"""The `evolution` map without gates, ten times faster than through them.

But for a phase, IsingXX, IsingYY and IsingZZ by one angle leave a pair's triplet as it is and turn
its singlet by twice that angle. That is one complex product for every four amplitudes.
"""

from functools import reduce

import numpy as np

from qverdict.arrays import Floats
from qverdict.compiling import kernel
from qverdict.kernels.gram import States

_CACHED_AMPLITUDES = 2**15


def evolved_states(angles: Floats, start: Floats, n_steps: int) -> States:
    """Rows x 2**n, up to a phase. `start` has the three angles of each qubit's `Rot`."""
    _, theta, omega = start.T
    qubits = np.column_stack([np.cos(theta / 2), np.sin(theta / 2) * np.exp(1j * omega)])
    turns = (np.exp(2j * angles * angles.shape[1] / n_steps) - 1) / 2
    return _evolve(reduce(np.kron, qubits), turns, n_steps)


def evolved_bloch(angles: Floats, start: Floats, n_steps: int) -> Floats:
    """Rows x 3n: X, Y and Z of each qubit, with few states held at a time."""
    step = max(_CACHED_AMPLITUDES >> len(start), 1)
    parts = np.split(angles, range(step, len(angles), step))
    return np.vstack([_bloch(evolved_states(part, start, n_steps), len(start)) for part in parts])


@kernel(nogil=True, fastmath=True)
def _evolve(first: States, turns: States, n_steps: int) -> States:
    states = np.empty((len(turns), len(first)), np.complex128)
    for row in range(len(turns)):
        state = states[row]
        state[:] = first
        for _ in range(n_steps):
            for bond in range(turns.shape[1]):
                turn, size = turns[row, bond], len(first) >> (bond + 2)
                for block in range(0, len(first), 4 * size):
                    # Unsigned, so that no index is checked for counting from the end.
                    for at in range(np.uint64(block + size), np.uint64(block + 2 * size)):
                        change = turn * (state[at] - state[at + np.uint64(size)])
                        state[at] += change
                        state[at + np.uint64(size)] -= change
    return states


@kernel(nogil=True, fastmath=True)
def _bloch(states: States, n_qubits: int) -> Floats:
    vectors = np.empty((len(states), n_qubits, 3))
    for row in range(len(states)):
        state = states[row]
        for qubit in range(n_qubits):
            size, coherence, zero = len(state) >> (qubit + 1), 0j, 0.0
            for block in range(0, len(state), 2 * size):
                for at in range(np.uint64(block), np.uint64(block + size)):
                    low = state[at]
                    coherence += low.conjugate() * state[at + np.uint64(size)]
                    zero += low.real**2 + low.imag**2
            vectors[row, qubit] = 2 * coherence.real, 2 * coherence.imag, 2 * zero - 1
    return vectors.reshape(len(states), -1)
