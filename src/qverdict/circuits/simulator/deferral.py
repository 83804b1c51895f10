"""Mid-circuit measurements, deferred to the end.

A result stays on its qubit, and gates that await it are controlled by that qubit. Only if the qubit
is disturbed later is the result copied to a further one, which doubles the state.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP, VarianceMP
from pennylane.operation import Operator
from pennylane.ops import Conditional, MeasurementValue, MidMeasure

from qverdict.circuits.backend import MAX_QUBITS
from qverdict.circuits.simulator.controls import MOST_CONTROLS, Diagonal, tabulated
from qverdict.circuits.simulator.frame import SymbolicGate
from qverdict.circuits.simulator.recorder import UntraceableError
from qverdict.errors import InputError

_DIAGONAL = {"RZ", "MultiRZ", "PhaseShift", "GlobalPhase", "CZ", "CRZ"}


class Deferral:
    """Where each result of a circuit is held. Its operations must be decomposed."""

    def __init__(
        self, ops: Sequence[Operator], ends: Sequence[MeasurementProcess], wires: Sequence[Hashable]
    ) -> None:
        self._holders: dict[Operator, Hashable] = {}
        self._resets: set[Operator] = set()
        self.wires = tuple(wires)
        later = _Later({w for end in ends if end.mv is None for w in end.wires}, set())
        later.disturbed.update(wire for end in ends for wire in _disturbed_by_measuring(end))
        for op in reversed(ops):
            if isinstance(op, MidMeasure):
                self._place(op, later)
            else:
                later.disturbed.update(_disturbed(op))
            later.used.update(op.wires)
        if self._holders and not all(end.wires for end in ends):
            raise UntraceableError("it measures midway, and a measurement does not name its wires")
        if len(self.wires) > max(MAX_QUBITS, len(wires)):  # PennyLane would take as many.
            raise InputError(
                f"Each measured qubit that is used again takes a further one, so this circuit "
                f"needs {len(self.wires)}, and the limit is {MAX_QUBITS}. Reuse fewer qubits."
            )

    def gates(self, op: Operator) -> Iterator[SymbolicGate]:
        """What stands in for a measurement."""
        if (holder := self._holders[op]) != (wire := op.wires[0]):
            yield SymbolicGate("CNOT", (wire, holder))
        if op in self._resets:
            yield SymbolicGate("CNOT", (holder, wire))

    def condition(self, value: MeasurementValue) -> Diagonal:
        return tabulated(self._held(value), ((bits, 1) for bits, own in value.items() if own))

    @qml.QueuingManager.stop_recording()
    def ending(self, end: MeasurementProcess) -> MeasurementProcess:
        """A statistic of results as one of the qubits that hold them."""
        if (value := end.mv) is None:
            return end
        if isinstance(end, ExpectationMP | VarianceMP):
            terms = tabulated(self._held(value), value.items())
            words = {qml.pauli.PauliWord(dict.fromkeys(on, "Z")): f for on, f in terms.items()}
            return type(end)(qml.pauli.PauliSentence(words).operation(self.wires[:1]))
        values = [value] if isinstance(value, MeasurementValue) else value
        wires = [wire for own in values for wire in self._held(own)]
        if isinstance(end, ProbabilityMP) and len(set(wires)) == len(wires):
            return qml.probs(wires)
        raise UntraceableError(f"it measures {end}")

    def _place(self, op: MidMeasure, later: "_Later") -> None:
        if op.postselect is not None:
            raise UntraceableError("it postselects")
        wire = self._holders[op] = op.wires[0]
        if op.reset and wire in later.used:
            self._resets.add(op)
            later.disturbed.add(wire)
        if wire in later.disturbed:
            self._holders[op] = f"result {len(self.wires)} of {wire!r}"
            self.wires += (self._holders[op],)

    def _held(self, value: MeasurementValue) -> list[Hashable]:
        if len(value.measurements) > MOST_CONTROLS:
            raise UntraceableError(f"a condition awaits more than {MOST_CONTROLS} measurements")
        return [self._holders[op] for op in value.measurements]


class _Later(NamedTuple):
    """The wires that the rest of a circuit acts on, and those on which it does not keep Z."""

    used: set[Hashable]
    disturbed: set[Hashable]


def _disturbed(op: Operator) -> Sequence[Hashable]:
    if isinstance(op, Conditional):
        return _disturbed(op.base)
    if op.name in _DIAGONAL:
        return ()
    return _disturbed(op.base) if isinstance(op, qml.ops.Controlled) else op.wires


def _disturbed_by_measuring(end: MeasurementProcess) -> Sequence[Hashable]:
    if end.obs is None:
        return ()
    if (words := end.obs.pauli_rep) is None:
        return end.wires
    return [wire for word in words for wire, letter in word.items() if letter != "Z"]
