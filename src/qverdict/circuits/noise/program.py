"""Observables go backwards through the steps without data, once; rows go forwards to meet them."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qverdict.arrays import Floats, Ints
from qverdict.circuits.noise.blocks import GateBlock, fuse, split
from qverdict.circuits.noise.cones import FREE_WIDTH, Cone, cone_of, neighbours
from qverdict.circuits.noise.meeting import Halves, StateVectors, halves_of
from qverdict.circuits.noise.sweep import Route, Sweep
from qverdict.circuits.noise.transfer import LETTERS, Observable, Superoperator, Wires, Word, reset
from qverdict.errors import InputError

MAX_NOISY_QUBITS = 12  # a register of 1 GiB
MOST_BLOCKS_AT_FULL_WIDTH = 400  # each has 4 MiB of masks
MOST_PULLED_BACK = 64  # With more observables than this, the rows are the fewer to move.
FLOATS_AT_ONCE = 2**21
KEPT_BYTES = 2**27  # for the way back; beyond this, the way there is run again in parts
MOST_GRADIENT_BYTES = 2**32

Back = Callable[[Floats, Floats], None]  # adds the gradient of the angles, from that of the values


class Steps(NamedTuple):
    """A noisy circuit whose angles are numbered."""

    steps: list[Superoperator]
    per_row: Collection[int]  # the angles that differ between rows
    state_wires: Wires  # those that start from amplitudes, if any
    is_complex: bool  # whether those have imaginary parts

    def blocks(
        self, wires: Collection[Any], all_forwards: bool
    ) -> tuple[list[GateBlock], list[GateBlock]]:
        """The blocks for rows and those for observables. Any of `wires` starts as |0> too."""
        used = dict.fromkeys([*(wire for step in self.steps for wire in step.wires), *wires])
        resets = [GateBlock.of(reset(wire)) for wire in used if wire not in self.state_wires]
        head, tail = split(self.steps, self.per_row)
        if self.state_wires:
            return [], fuse(resets + tail)
        return (fuse(resets + head + tail), []) if all_forwards else (fuse(resets + head), tail)


class Expectations:
    """The expectations of some observables, as a function of the angles."""

    def __init__(
        self, steps: Steps, observables: Sequence[Observable], dtype: np.dtype[Any]
    ) -> None:
        self.dtype = dtype
        self._pieces, cones, self._sums = checked_cones(steps, observables)
        self._registers = [
            (numbers, Register(cone, [self._pieces[k] for k in numbers], steps, dtype))
            for numbers, cone in cones
        ]

    @property
    def nbytes(self) -> int:
        return sum(sweep.nbytes for _, own in self._registers for sweep in own.sweeps)

    def run(self, angles: Floats, keep: bool) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Observables x rows from angles x rows, and the map from their gradient to the angles'.

        An angle that all rows share has its gradient spread over the columns in any way. Without
        `keep`, that map is slower, since it starts by running the circuit again.
        """
        n_rows = angles.shape[1]
        keep = keep and sum(own.kept_bytes(n_rows) for _, own in self._registers) <= KEPT_BYTES
        values, backs = np.empty((len(self._pieces), n_rows), self.dtype), []
        for numbers, register in self._registers:
            values[numbers], back = register.run(angles, keep)
            backs.append((numbers, back))

        def pullback(grad: Floats) -> Floats:
            grad = (grad if self._sums is None else self._sums.T @ grad).astype(self.dtype)
            grad_angles = np.zeros(angles.shape)
            for numbers, back in backs:
                back(grad[numbers], grad_angles)
            return grad_angles

        return values if self._sums is None else self._sums @ values, pullback


class Register:
    """The observables of one cone."""

    def __init__(
        self, cone: Cone, observables: list[Observable], steps: Steps, dtype: np.dtype[Any]
    ) -> None:
        halves = halves_of(cone)
        wires = cone.wires if steps.state_wires else halves[0] + halves[1]
        start, self._weights = _coded(observables, wires, dtype)
        route = Route([block.transposed() for block in reversed(cone.tail)], wires)
        wanted = route.forwards(start)
        self._rows = rows = (
            StateVectors(len(steps.state_wires), steps.is_complex, wanted)
            if steps.state_wires
            else Halves(cone.head, halves, wanted, dtype)
        )
        route.backwards(rows.strings)
        lanes = 8 if len(observables) <= 8 else 16
        self._tail = Sweep(route, start, rows.strings, dtype, lanes, rows.places, rows.size)
        self.sweeps, self._width = [self._tail, *rows.sweeps], len(wires)

        vector = max((sweep.lanes for sweep in rows.sweeps), default=1)
        kept = sum(sweep.kept_bytes(vector) for sweep in rows.sweeps)
        self._at_once = vector * max(
            FLOATS_AT_ONCE // (rows.floats_a_row(len(observables)) * vector or 1), 1
        )
        self._back_at_once = min(self._at_once, vector * max(KEPT_BYTES // (kept or 1), 1))

    def kept_bytes(self, n_rows: int) -> int:
        by_rows = sum(sweep.kept_bytes(n_rows) for sweep in self._rows.sweeps)
        tables = n_rows * self._rows.floats_a_row(self._weights.shape[1]) * self._weights.itemsize
        return by_rows + tables + self._tail.kept_bytes(self._weights.shape[1])

    def _check_gradient(self) -> None:
        if (needed := self.kept_bytes(1)) > MOST_GRADIENT_BYTES:
            raise InputError(
                f"A gradient under noise through these {self._width} qubits would hold "
                f"{needed / 2**30:,.1f} GiB, and the limit is {MOST_GRADIENT_BYTES >> 30}. Use "
                "fewer qubits or layers, or train with optimizer: spsa, which needs no gradient."
            )

    def run(self, angles: Floats, keep: bool) -> tuple[Floats, Back]:
        weights, tail_back = self._tail.run(self._weights, angles[:, :1], keep)
        weights = np.ascontiguousarray(weights)
        if keep:
            values, rows_back = self._rows.meet(weights, angles, True)
            return values, lambda grad, into: tail_back(rows_back(grad, into), into[:, :1])
        parts = _slices(angles.shape[1], self._at_once)
        values = np.hstack([self._rows.meet(weights, angles[:, own], False)[0] for own in parts])
        return values, lambda grad, into: self._back_in_parts(angles, grad, into)

    def _back_in_parts(self, angles: Floats, grad: Floats, into: Floats) -> None:
        self._check_gradient()
        weights, tail_back = self._tail.run(self._weights, angles[:, :1], True)
        weights = np.ascontiguousarray(weights)
        by_weights = np.zeros_like(weights)
        for own in _slices(angles.shape[1], self._back_at_once):
            by_weights += self._rows.meet(weights, angles[:, own], True)[1](
                grad[:, own], into[:, own]
            )
        tail_back(by_weights, into[:, :1])


def checked_cones(
    steps: Steps, observables: Sequence[Observable]
) -> tuple[list[Observable], list[tuple[list[int], Cone]], csr_array | None]:
    """The pieces to measure, cones with the numbers of their pieces, and what sums the pieces to
    the observables if they are not the same. Refuses a cone that would not fit in memory."""
    measured = dict.fromkeys(wire for own in observables for word in own for wire, _ in word)
    is_many = len(observables) > MOST_PULLED_BACK
    head, tail = steps.blocks(measured, all_forwards=False)

    def cone(pieces: Sequence[Observable]) -> Cone:
        found = cone_of(pieces, head, tail)
        others = tuple(wire for wire in found.wires if wire not in steps.state_wires)
        return found._replace(wires=others + steps.state_wires)

    pieces, sums, whole = list(observables), None, cone(observables)
    cones = [(list(range(len(pieces))), whole)]
    if is_many and len(whole.wires) <= MAX_NOISY_QUBITS:
        head, tail = steps.blocks(measured, all_forwards=True)
        cones = [(cones[0][0], cone(pieces))]
    elif len(whole.wires) > FREE_WIDTH:
        singles = [cone([own]) for own in pieces]
        if any(len(own.wires) > MAX_NOISY_QUBITS for own in singles):
            words, sums = word_sums(observables)
            pieces = [{word: 1.0} for word in words]
            singles = [cone([own]) for own in pieces]
        check_size(singles)
        cones = [(own, cone([pieces[k] for k in own])) for own in neighbours(singles)]
    for _, own in cones:
        check_size([own])
    return pieces, cones, sums


def check_size(cones: Sequence[Cone]) -> None:
    cone = max(cones, key=lambda own: len(own.wires))
    if (width := len(cone.wires)) > MAX_NOISY_QUBITS:
        mend = "Use fewer qubits"
        if depth := min(own.depth_within(MAX_NOISY_QUBITS) for own in cones):
            mend = f"A depth of {depth} in two-qubit gates would fit. Use fewer layers or qubits"
        raise InputError(
            f"Noisy simulation takes at most {MAX_NOISY_QUBITS} qubits in a readout's light cone, "
            f"and this circuit needs {width} (memory grows fourfold with each). {mend}, or no "
            "noise."
        )
    gates = sum(len(block.wires) == 2 for block in cone.head + cone.tail)
    if gates > (most := MOST_BLOCKS_AT_FULL_WIDTH * 4 ** (MAX_NOISY_QUBITS - width)):
        raise InputError(
            f"Noisy simulation of {width} qubits takes at most {most:,} two-qubit gates, and this "
            f"circuit has {gates:,}. Use fewer layers or qubits, or no noise."
        )


def word_sums(observables: Sequence[dict[Any, float]]) -> tuple[list[Any], csr_array]:
    """The distinct words, and the matrix that makes the observables of them."""
    numbers: dict[Any, int] = {}
    columns = [numbers.setdefault(word, len(numbers)) for own in observables for word in own]
    weights = [weight for own in observables for weight in own.values()]
    starts = np.cumsum([0, *map(len, observables)])
    return list(numbers), csr_array((weights, columns, starts), (len(observables), len(numbers)))


def _coded(
    observables: list[Observable], wires: Wires, dtype: np.dtype[Any]
) -> tuple[Ints, Floats]:
    """The strings' codes, and their weights as strings x observables."""
    digits = {wire: 4**digit for digit, wire in enumerate(reversed(wires))}
    words: list[Word]
    words, sums = word_sums(observables)
    codes = [sum(LETTERS.index(letter) * digits[wire] for wire, letter in word) for word in words]
    return np.array(codes, np.int32), sums.T.astype(dtype).toarray()


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
