"""Light cones: the gates and wires that can move each readout."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qverdict.arrays import Flags
from qverdict.circuits.circuit import expand, is_gate, pauli_sum
from qverdict.circuits.simulator.angles import Angle
from qverdict.circuits.simulator.frame import GATES, SymbolicGate

# The Paulis that a readout has on each wire; `ANY` stands for all three.
Factors = Collection[tuple[Hashable, str]]
ANY = "*"

# The Pauli that a gate commutes with on each of its wires. The last serves any further wires.
AXES = {
    **dict.fromkeys(["RZ", "MultiRZ", "PhaseShift", "CZ", "CRZ"], "Z"),
    **{"PauliX": "X", "RX": "X", "RY": "Y", "CNOT": "ZX", "CRX": "ZX", "CRY": "ZY", "CRot": "Z*"},
    "GlobalPhase": "",
}
_OTHERS = {axis: np.array([[axis != own] for own in "XYZ"]) for axis in "XYZ*"}


class LightCone(NamedTuple):
    """What can move a readout. A gate is left out only where it is sure to commute with it.

    Parameters
    ----------
    wires
        The wires, in the circuit's order.
    gates
        The gates, in the order they act.
    inputs
        The columns of a row that they read. Those past the inputs hold what torch computes.
    weights
        The same among the weights, flattened and side by side.
    """

    wires: tuple[Hashable, ...]
    gates: list[SymbolicGate]
    inputs: frozenset[int]
    weights: frozenset[int]


class Cones:
    """The cones of many readouts, found in one walk back through the gates."""

    def __init__(
        self,
        wires: Sequence[Hashable],
        gates: Sequence[SymbolicGate],
        readouts: Sequence[Factors],
        prepared: Sequence[Hashable] = (),
    ) -> None:
        """`prepared` are wires that start in one joint state."""
        self.wires, self.gates, self.readouts, self.prepared = wires, gates, readouts, prepared
        # For each wire, X, Y and Z x readouts: whether the two may fail to commute by now.
        clashes: dict[Hashable, Flags] = defaultdict(lambda: np.zeros((3, len(readouts)), bool))
        for place, factors in enumerate(readouts):
            for wire, pauli in factors:
                clashes[wire][:, place] |= _OTHERS[pauli][:, 0]
        steps = [SymbolicGate("StatePrep", tuple(prepared)), *gates]
        moves = np.zeros((len(steps), len(readouts)), bool)
        for gate, moved in zip(reversed(steps), moves[::-1], strict=True):
            axes = AXES.get(gate.name, ANY)
            sides = list(zip(gate.wires, axes + axes[-1:] * len(gate.wires), strict=False))
            for wire, axis in sides:
                moved |= clashes[wire].any(0) if axis == ANY else clashes[wire]["XYZ".index(axis)]
            for wire, axis in sides:
                clashes[wire] |= _OTHERS[axis] & moved
        self.has_gate: Flags = moves[1:].T.copy()
        """Readouts x gates."""
        self.has_wire: Flags = np.array([clashes[wire].any(0) for wire in wires]).T.copy()
        """Readouts x wires."""

    @classmethod
    def of_tape(cls, tape: QuantumScript, wires: Sequence[Hashable]) -> "Cones":
        """One for each measurement of any PennyLane tape. The gates' angles are stand-ins."""
        gates = []
        for op in expand(tape.operations, is_gate):
            awaited = op.meas_val.wires if isinstance(op, qml.ops.Conditional) else ()
            name = op.name if op.name in GATES and not awaited else ""
            on = tuple(dict.fromkeys([*awaited, *op.wires]))
            gates.append(SymbolicGate(name, on, (Angle.of(1),) * op.num_params))
        return cls(wires, gates, [_factors(own, wires) for own in tape.measurements])

    @property
    def widest(self) -> int:
        return int(self.has_wire.sum(1).max(initial=0))

    @property
    def contractible(self) -> bool:
        """Whether it starts from |0...0> and all its readouts are Pauli words."""
        return not self.prepared and all(p != ANY for own in self.readouts for _, p in own)

    def joined(self, readouts: Sequence[int]) -> LightCone:
        """One cone for all of these: a further gate cannot harm a readout that it commutes with."""
        wires = tuple(compress(self.wires, self.has_wire[list(readouts)].max(0)))
        gates = list(compress(self.gates, self.has_gate[list(readouts)].max(0)))
        atoms = {atom for gate in gates for angle in gate.angles for atom in angle.atoms}
        inputs = frozenset(atom.position for atom in atoms if atom.per_row)
        weights = frozenset(atom.position for atom in atoms if not atom.per_row)
        return LightCone(wires, gates, inputs, weights)


def _factors(measurement: Any, wires: Sequence[Hashable]) -> Factors:
    if (words := pauli_sum(measurement)) is not None:
        return [factor for word in words for factor in word.items()]
    return [(wire, ANY) for wire in measurement.wires or wires]
