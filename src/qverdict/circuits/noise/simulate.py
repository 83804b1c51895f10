"""Observables go backwards through the steps without data, once; rows go forwards to meet them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qverdict.arrays import Flags, Floats, Ints
from qverdict.circuits.noise.lanes import LANES
from qverdict.circuits.noise.lowering import NoisyCircuit, Observable
from qverdict.circuits.noise.stages import fuse, split_product_state, split_tail
from qverdict.circuits.noise.state import Pass, PauliState
from qverdict.circuits.noise.transfer import PAULIS, Superoperator


def simulate(circuit: NoisyCircuit) -> Floats:
    """Expectations, rows x observables."""
    n_qubits, n_rows, amplitudes, steps, observables = circuit
    score: Callable[[list[Observable]], Floats]
    if amplitudes is None:
        bloch, steps = split_product_state(steps, n_qubits, n_rows)
        score = partial(_from_product_states, bloch, *split_tail(fuse(steps)))
    else:
        score = partial(_from_amplitudes, amplitudes, n_qubits, fuse(steps))
    results = np.empty((n_rows, len(observables)))
    for start in range(0, len(observables), LANES):
        results[:, start : start + LANES] = score(observables[start : start + LANES])
    return results


def _from_product_states(
    bloch: Floats,
    body: list[Superoperator],
    tail: list[Superoperator],
    observables: list[Observable],
) -> Floats:
    n_qubits, _, n_rows = bloch.shape
    state = PauliState(n_qubits)
    passes = [Pass.of(step, n_qubits) for step in body + tail]
    body_passes, tail_passes = passes[: len(body)], passes[len(body) :]

    # A string matters only on a route from the initial state to an observable.
    first = state.reach(_strings(observables), _backwards(passes))
    first = first[_present_in(bloch)[first]]
    meeting = state.reach(first, body_passes)
    last = state.reach(meeting, tail_passes)
    _pull_back(state, observables, last, _backwards(tail_passes))
    weights = state.read(meeting, len(observables))

    bloch_tiles, factor_tiles = _tiles(bloch), _tiles(_factors(body, n_rows))
    totals = np.zeros((len(bloch_tiles), LANES, len(observables)))
    for bloch_tile, factor_tile, total in zip(bloch_tiles, factor_tiles, totals, strict=True):
        state.load_product_state(first, bloch_tile)
        for step, factors in zip(body_passes, factor_tile, strict=True):
            state.apply(step, factors)
        state.add_expectations(meeting, weights, total)
    return totals.reshape(-1, len(observables))[:n_rows]


def _from_amplitudes(
    amplitudes: NDArray[Any],
    n_qubits: int,
    steps: list[Superoperator],
    observables: list[Observable],
) -> Floats:
    state = PauliState(n_qubits)
    backwards = _backwards([Pass.of(step, n_qubits) for step in steps])
    last = _strings(observables)
    first = state.reach(last, backwards)
    _pull_back(state, observables, last, backwards)

    is_real = not amplitudes.imag.any()
    states = amplitudes.real.astype(np.float32) if is_real else amplitudes.astype(np.complex64)
    stride = 2**n_qubits // states.shape[1]  # qubits that are not prepared come last and are 0
    columns = []
    for weights in state.read(first, len(observables)).T:
        matrix = _matrix(first, weights, n_qubits)[::stride, ::stride]
        images = states @ np.ascontiguousarray(matrix.real if is_real else matrix).T
        columns.append(np.vecdot(states, images).real)
    return np.column_stack(columns)


def _backwards(passes: list[Pass]) -> list[Pass]:
    return [step.transposed() for step in reversed(passes)]


def _strings(observables: list[Observable]) -> Ints:
    return np.array(sorted(set().union(*observables)), np.int32)


def _present_in(bloch: Floats) -> Flags:
    """For every string, whether it can be non-zero in these product states."""
    allowed = np.ones(1, bool)
    for qubit in bloch[::-1]:
        allowed = np.outer(qubit.any(axis=1), allowed).ravel()
    return allowed


def _pull_back(
    state: PauliState, observables: list[Observable], codes: Ints, backwards: list[Pass]
) -> None:
    """Leave each observable in a lane of the state, as it is before these steps."""
    weights = [[each.get(code, 0) for each in observables] for code in codes.tolist()]
    state.write(codes, np.reshape(weights, (len(codes), len(observables))))
    for step in backwards:
        state.apply(step)


def _factors(steps: list[Superoperator], n_rows: int) -> Floats:
    """What multiplies each term of each step: steps x 3 x rows."""
    factors = np.ones((len(steps), 3, n_rows), np.float32)
    for of_step, step in zip(factors, steps, strict=True):
        if step.angles is not None:
            of_step[1:] = np.cos(step.angles), np.sin(step.angles)
    return factors


def _tiles(values: Floats) -> Floats:
    """Cut the last of three axes, the rows, into vectors of lanes: tiles x ... x lanes."""
    *shape, n_rows = values.shape
    n_tiles = -(-n_rows // LANES)
    padded = np.zeros((*shape, n_tiles * LANES), np.float32)
    padded[..., :n_rows] = values
    return np.ascontiguousarray(np.moveaxis(padded.reshape(*shape, n_tiles, LANES), 2, 0))


def _matrix(codes: Ints, weights: Floats, n_qubits: int) -> NDArray[np.complex64]:
    """A weighted sum of Pauli strings in the computational basis."""
    entries = np.zeros(4**n_qubits, np.complex64)
    entries[codes] = weights
    paulis = PAULIS.reshape(4, 4).astype(np.complex64)
    for _ in range(n_qubits):  # the leading letter becomes a trailing row bit and column bit
        entries = entries.reshape(4, -1).T @ paulis
    row_bits_first = [*range(0, 2 * n_qubits, 2), *range(1, 2 * n_qubits, 2)]
    return entries.reshape((2, 2) * n_qubits).transpose(row_bits_first).reshape(2**n_qubits, -1)
