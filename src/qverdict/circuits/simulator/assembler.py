"""From a traced circuit to the passes over its state."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate, combinations
from operator import xor

from qverdict.circuits.simulator import diagonals, passes, schedule, starts
from qverdict.circuits.simulator.angles import Angle
from qverdict.circuits.simulator.frame import QUARTER, Frame, Rotation, SymbolicGate
from qverdict.circuits.simulator.machine import MOST_QUBITS, READINGS
from qverdict.circuits.simulator.program import Instruction, Part
from qverdict.circuits.simulator.tracer import Trace, Word


def assemble(
    trace: Trace,
    words: Mapping[int, Word],
    lanes: int,
    constants: list[float],
    export: bool = False,
) -> Part:
    """The part that measures `words` into their columns, or that exports the state in their basis.
    They must agree on each wire's Pauli."""
    prepared = trace.state_wires[::-1]
    frame = Frame([*prepared, *(wire for wire in trace.wires[::-1] if wire not in prepared)])
    frame.apply([*trace.gates, *_to_z_basis(words.values())])
    part = Assembler(len(trace.wires), lanes, constants)
    if export:
        part.evolve(trace, frame.rotations)
        part.export(frame, trace.wires)
    else:
        readouts = [schedule.readout(*frame.parity(dict(word))) for word in words.values()]
        rotations, readouts = schedule.tilt(
            schedule.light_cone(frame.rotations, readouts), readouts
        )
        part.evolve(trace, rotations)
        part.measure(readouts, list(words))
    part.work = len(part.passes.forward) * part.tile_vectors
    return part


def _to_z_basis(words: Iterable[Word]) -> list[SymbolicGate]:
    paulis = dict(factor for word in words for factor in word)
    turns = {"X": ("RY", -QUARTER), "Y": ("RX", QUARTER)}
    return [
        SymbolicGate(turns[p][0], (wire,), turns[p][1:]) for wire, p in paulis.items() if p != "Z"
    ]


class Assembler(Part):
    def __init__(self, n_qubits: int, lanes: int, constants: list[float]) -> None:
        # Tables hold an amplitude in each lane, so a narrow register is padded with idle qubits.
        self.n_bits = max(n_qubits, lanes.bit_length() - 1)
        super().__init__(lanes, constants, 1 << self.n_bits)
        self.tile_vectors = 2 * self.size + READINGS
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

    def measure(self, readouts: Sequence[Rotation], columns: Sequence[int]) -> None:
        self.tile_vectors += 2 * (max(columns) + 1)
        backward: list[Instruction] = []
        for group in schedule.readout_groups(readouts, self.n_bits):
            members = list(group.values())
            options = (len(members), bool(members[0].x))
            angles = [self._angle(own.angle) for own in members]
            args = self._group(members, angles, [columns[place] for place in group])
            self.passes.forward.append(Instruction((passes.measure, *options), args))
            backward.append(Instruction((passes.measure_back, *options, not backward), args))
        self.passes.backward += reversed(backward)

    def export(self, frame: Frame, wires: Sequence[Hashable]) -> None:
        start = 0
        for wire in wires:
            start ^= frame.x[wire] * frame.flipped[wire]
        toggles = [frame.x[wire] for wire in reversed(wires)]
        # Counting up by one toggles the lowest clear bit and all those below it.
        args = [1 << len(wires), start, *accumulate(toggles, xor), 0]
        self.passes.add(passes.export, passes.export_back, args)
        if len(wires) >= (low := self.lanes.bit_length() - 2):
            within = [0]
            for toggle in toggles[:low]:
                within += [at ^ toggle for at in within]
            args = [args[0] >> low, start, *within, *accumulate(toggles[low:], xor), 0]
            self.passes.forward[-1] = Instruction((passes.export_squares,), args)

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
            self.passes.backward.append(Instruction((diagonals.row_phases_back,), args))
            if sets := schedule.independent_sets(phases, self.n_bits):
                self.passes.forward += map(self._independent_phases, sets)
            else:
                self.passes.forward.append(Instruction((diagonals.row_phases,), args))
        elif phases:
            table = self._table(phases)
            self.passes.add(diagonals.shared_phases, diagonals.shared_phases_back, [table])

    def _independent_phases(self, phases: Sequence[Rotation]) -> Instruction:
        toggles, free = schedule.solve([phase.z for phase in phases], self.n_bits)
        angles = [*(phase.angle for phase in phases), *[Angle({})] * len(free)]
        toggles += free
        steps = accumulate(toggles[MOST_QUBITS:], xor)
        args = [self._row_table, *map(self._half, angles), *toggles[:MOST_QUBITS], *steps, 0]
        return Instruction((diagonals.independent_phases,), args)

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
