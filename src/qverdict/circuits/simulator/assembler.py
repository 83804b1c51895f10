"""From a traced circuit to the lists of integers that the kernel interprets."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations
from operator import xor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qverdict.circuits.simulator import diagonals, passes, registers, schedule, starts
from qverdict.circuits.simulator.angles import Angle, Atom
from qverdict.circuits.simulator.frame import QUARTER, Frame, Rotation, SymbolicGate
from qverdict.circuits.simulator.kernel import HEADER, OPCODES, next_tile
from qverdict.circuits.simulator.machine import MOST_QUBITS, READINGS, REGISTER_SIZE
from qverdict.circuits.simulator.tracer import Trace, Word


class Instruction(NamedTuple):
    variant: tuple[Any, ...]
    args: Sequence[int]

    def encode(self) -> list[int]:
        return [OPCODES[self.variant], 2 + len(self.args), *self.args]


@dataclass
class Routine:
    """Instructions, and those that take the gradient back through them, last first."""

    forward: list[Instruction] = field(default_factory=list)
    backward: list[Instruction] = field(default_factory=list)

    def add(self, forward: Any, backward: Any, args: Sequence[int]) -> None:
        self.forward.append(Instruction((forward,), args))
        self.backward.append(Instruction((backward,), args))


@dataclass(frozen=True)
class Program:
    forward: NDArray[np.int32]
    backward: NDArray[np.int32]  # from the states that `forward` left, which it uses up
    both: NDArray[np.int32]  # each tile there and back, keeping no states
    constants: NDArray[np.floating]
    lanes: int
    n_columns: int
    scratch_vectors: int
    tile_vectors: int
    passes: Routine


def assemble(
    trace: Trace, words: Sequence[Word], dtype: np.dtype[Any], lanes: int, export: bool = False
) -> Program:
    """The program that measures `words`, which must agree on each wire's Pauli, or that exports
    the state in their basis."""
    prepared = trace.state_wires[::-1]
    frame = Frame([*prepared, *(wire for wire in trace.wires[::-1] if wire not in prepared)])
    frame.apply([*trace.gates, *_to_z_basis(words)])
    assembler = Assembler(len(trace.wires), lanes)
    if export:
        assembler.evolve(trace, frame.rotations)
        assembler.export(frame, trace.wires)
        return assembler.finish(dtype, 2 << len(trace.wires), 0)
    readouts = [schedule.readout(*frame.parity(dict(word))) for word in words]
    rotations, readouts = schedule.tilt(schedule.light_cone(frame.rotations, readouts), readouts)
    assembler.evolve(trace, rotations)
    assembler.measure(readouts)
    return assembler.finish(dtype, len(words), len(words))


def _to_z_basis(words: Sequence[Word]) -> list[SymbolicGate]:
    paulis = dict(factor for word in words for factor in word)
    turns = {"X": ("RY", -QUARTER), "Y": ("RX", QUARTER)}
    return [
        SymbolicGate(turns[p][0], (wire,), turns[p][1:]) for wire, p in paulis.items() if p != "Z"
    ]


class Assembler:
    def __init__(self, n_qubits: int, lanes: int) -> None:
        # Tables hold an amplitude in each lane, so a narrow register is padded with idle qubits.
        self.n_bits = max(n_qubits, lanes.bit_length() - 1)
        self.size, self.lanes = 1 << self.n_bits, lanes
        self.shared, self.per_row, self.passes = Routine(), Routine(), Routine()
        self._constants: list[float] = []
        self._registers: dict[Hashable, int] = {}
        self._used = 2 * self.size  # the adjoint
        self._row_table = 0

    def evolve(self, trace: Trace, rotations: list[Rotation]) -> None:
        if trace.state_wires:
            self.passes.add(starts.amplitudes, starts.amplitudes_back, trace.state_columns)
            stages = schedule.stages(rotations)
        else:
            angles, rotations = schedule.product_start(rotations)
            stages = schedule.stages(rotations)
            self._start_from_product(angles, stages[0])
        for stage in stages:
            self._phases(stage.phases)
            self._turns(list(schedule.turn_groups(stage.turns)))

    def measure(self, readouts: Sequence[Rotation]) -> None:
        backward: list[Instruction] = []
        for group in schedule.readout_groups(readouts, self.n_bits):
            members = list(group.values())
            options = (len(members), bool(members[0].x))
            args = self._group(members, [self._angle(own.angle) for own in members], list(group))
            self.passes.forward.append(Instruction((passes.measure, *options), args))
            backward.append(Instruction((passes.measure_back, *options, not backward), args))
        self.passes.backward += reversed(backward)

    def export(self, frame: Frame, wires: Sequence[Hashable]) -> None:
        start = 0
        for wire in wires:
            start ^= frame.x[wire] * frame.flipped[wire]
        # Counting up by one toggles the lowest clear bit and all those below it.
        steps = accumulate((frame.x[wire] for wire in reversed(wires)), xor)
        self.passes.add(passes.export, passes.export_back, [1 << len(wires), start, *steps, 0])

    def finish(self, dtype: np.dtype[Any], n_columns: int, n_readouts: int) -> Program:
        back = [*self.passes.backward[::-1], *self.per_row.backward[::-1]]
        return Program(
            # The way back starts at the last tile, whose state is the likeliest to be in cache.
            forward=self._encode(self.passes.forward, 1, []),
            backward=self._encode(back, -1, self.shared.backward[::-1]),
            both=self._encode(self.passes.forward + back, -1, self.shared.backward[::-1]),
            constants=np.array(self._constants, dtype),
            lanes=self.lanes,
            n_columns=n_columns,
            scratch_vectors=self._used,
            tile_vectors=2 * self.size + READINGS + 2 * n_readouts,
            passes=self.passes,
        )

    def _encode(
        self, each_tile: list[Instruction], step: int, last: list[Instruction]
    ) -> NDArray[np.int32]:
        first = [number for own in self.shared.forward for number in own.encode()]
        loop = Instruction((next_tile,), [step, HEADER + len(first)])
        rest = [*self.per_row.forward, *each_tile, loop, *last]
        numbers = [self.size, step, *first, *(number for own in rest for number in own.encode())]
        return np.array(numbers, np.int32)

    def _start_from_product(self, angles: dict[int, Angle], first: schedule.Stage) -> None:
        """Takes the first stage's shared phases along."""
        table = self._table([phase for phase in first.phases if not phase.angle.per_row])
        first.phases = [phase for phase in first.phases if phase.angle.per_row]
        trees = self._allocate(4 * (self.lanes + self.size // self.lanes))
        turns = [self._half(angles.get(bit, Angle({}))) for bit in range(self.n_bits)]
        self.passes.add(starts.product, starts.product_back, [table, trees, *turns])

    def _phases(self, phases: Sequence[Rotation]) -> None:
        if any(phase.angle.per_row for phase in phases):
            self._row_table = self._row_table or self._allocate(self.size)
            args = [self._row_table, *self._phase_args(phases)]
            self.passes.add(diagonals.row_phases, diagonals.row_phases_back, args)
        elif phases:
            table = self._table(phases)
            self.passes.add(diagonals.shared_phases, diagonals.shared_phases_back, [table])

    def _table(self, phases: Sequence[Rotation]) -> int:
        table = self._allocate(3 * self.size // self.lanes)
        args = [table, *self._phase_args(phases)]
        self.shared.add(diagonals.tabulate, diagonals.tabulate_back, args)
        return table

    def _phase_args(self, phases: Sequence[Rotation]) -> list[int]:
        return [len(phases), *(n for phase in phases for n in (phase.z, self._half(phase.angle)))]

    def _turns(self, groups: list[list[Rotation]]) -> None:
        turns = [turn for group in groups for turn in group]
        # Turns that commute all have their gradients at one moment. Straight after a product
        # state, nothing needs the state from before them, so only the adjoint is taken back.
        adjoint_only = (
            [own.variant for own in self.passes.forward] == [(starts.product,)]
            and not any(turn.control for turn in turns)
            and all(one.commutes_with(other) for one, other in combinations(turns, 2))
        )
        slopes = []
        for group in groups:
            args, n = self._group(group, [self._half(turn.angle) for turn in group]), len(group)
            if group[0].control:
                self.passes.add(passes.controlled_turn, passes.controlled_turn_back, args)
                continue
            self.passes.forward.append(Instruction((passes.turn, n), args))
            undo = Instruction((passes.turn_back, n, not adjoint_only, True), args)
            self.passes.backward.append(undo)
            if adjoint_only:
                slopes.append(Instruction((passes.turn_back, n, True, False), args))
        self.passes.backward += slopes

    def _group(
        self, members: Sequence[Rotation], angles: Sequence[int], columns: Sequence[int] = ()
    ) -> list[int]:
        """The arguments that `passes.Group` reads."""
        first = members[0]
        toggles, steps = schedule.solve([*(own.z for own in members), first.control], self.n_bits)
        masks = [own.x or toggle for own, toggle in zip(members, toggles, strict=False)]
        fields = [[*each, 0, 0, 0][:MOST_QUBITS] for each in (masks, angles, columns)]
        corner = toggles[-1] * first.control_value
        return [1 << len(steps), corner, *fields[0], *fields[1], *fields[2], *steps, 0]

    def _half(self, angle: Angle) -> int:
        return self._angle(angle * 0.5)

    def _angle(self, angle: Angle) -> int:
        key = frozenset(angle.terms.items())
        if key not in self._registers:
            terms = []
            for atoms, factor in angle.terms.items():
                if atoms:
                    right = self._atom(atoms[1]) if atoms[1:] else self._angle(Angle.of(1))
                    terms += [self._constant(factor), self._atom(atoms[0]), right]
            self._registers[key] = register = self._allocate(REGISTER_SIZE)
            args = [register, self._constant(angle.constant), len(terms) // 3, *terms]
            section = self.per_row if angle.per_row else self.shared
            section.add(registers.angle, registers.angle_back, args)
        return self._registers[key]

    def _atom(self, atom: Atom) -> int:
        if atom not in self._registers:
            self._registers[atom] = self._allocate(2)
            args = [self._registers[atom], atom.position]
            if atom.per_row:
                self.per_row.add(registers.column, registers.column_back, args)
            else:
                self.shared.add(registers.weight, registers.weight_back, args)
        return self._registers[atom]

    def _constant(self, value: float) -> int:
        self._constants.append(value)
        return len(self._constants) - 1

    def _allocate(self, n_vectors: int) -> int:
        self._used += n_vectors
        return self._used - n_vectors
