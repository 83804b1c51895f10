"""The gates that a device would run for a circuit, each with its errors."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import reduce
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
import pennylane as qml
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.ops import Adjoint, Conditional, MidMeasure
from pennylane.tape import QuantumScript, make_qscript

from qverdict.arrays import Floats
from qverdict.circuits.circuit import is_gate
from qverdict.circuits.noise.channels import CHANNELS, Noise
from qverdict.circuits.noise.gates import (
    IDLE,
    UnsupportedError,
    is_phase,
    parts_of,
    superoperators,
)
from qverdict.circuits.noise.transfer import Superoperator, Wires, misreading, transfer_terms
from qverdict.hardware import DeviceNoise

Error: TypeAlias = Operator | Superoperator


class Native(NamedTuple):
    gate: Operator
    after: Sequence[Error] = ()
    before: Sequence[Error] = ()


class HardwareCounts(NamedTuple):
    """One row's circuit as a device runs it. Z rotations are free, and are not counted."""

    one_qubit_gates: int
    two_qubit_gates: int
    depth: int


class Device(ABC):
    """What a kind of noise makes of a circuit on some wires."""

    free_preparation = False  # whether the states that open a circuit come without gates

    def __init__(self, wires: Wires) -> None:
        are_numbers = all(isinstance(wire, Integral) and int(wire) >= 0 for wire in wires)
        # The device's qubit for each wire.
        self.qubits: dict[Hashable, int] = {
            wire: int(wire) if are_numbers else place  # type: ignore[call-overload]
            for place, wire in enumerate(wires)
        }
        self.width = max(self.qubits.values(), default=-1) + 1

    def natives(self, tape: QuantumScript) -> Iterator[Native]:
        for op in tape.operations:
            yield from self._natives(op)

    def misreading(self, wire: Hashable) -> Floats | None:
        """The terms of the error in measuring a wire, midway or at the end."""
        return None

    def ending(self, tape: QuantumScript) -> list[Superoperator]:
        """What stands between the tape's last gate and its measurements."""
        errors = {wire: self.misreading(wire) for wire in self.qubits}
        return [Superoperator((wire,), own) for wire, own in errors.items() if own is not None]

    @abstractmethod
    def _whole(self, gate: Operator) -> Iterable[Native] | None:
        """How the device runs this gate, or None if only by its parts."""

    def _measuring(self, op: MidMeasure) -> Native:
        return Native(op)

    def _natives(self, op: Operator) -> Iterator[Native]:
        if isinstance(op, Conditional):  # Its qubits suffer whether or not it fires.
            for own in self._natives(op.base):
                yield own._replace(gate=Conditional(op.meas_val, own.gate))
        elif isinstance(op, MidMeasure):
            yield self._measuring(op)
        elif isinstance(op, Channel):
            yield Native(op)
        elif stray := set(op.wires) - set(self.qubits):
            raise UnsupportedError(f"{op.name}, which needs the further wire {stray.pop()}")
        elif is_gate(op) and not isinstance(op, StatePrepBase) and (whole := self._whole(op)):
            yield from whole
        elif not isinstance(op, IDLE):
            for part in parts_of(op):
                yield from self._natives(part)


class Inserted(Device):
    """A `Noise`: the circuit that `qml.noise.insert` would make."""

    free_preparation = True

    def __init__(self, noise: Noise, wires: Wires) -> None:
        super().__init__(wires)
        self._position = noise.position
        self._terms = transfer_terms(CHANNELS[noise.channel].compute_kraus_matrices(noise.p))

    def natives(self, tape: QuantumScript) -> Iterator[Native]:
        # Inserting nowhere leaves just its expansion of templates, which decides what a gate is.
        [tape], _ = qml.noise.insert(tape, qml.BitFlip, 0, position=[])
        yield from map(Native, tape.operations[: tape.num_preps])
        for gate in tape.operations[tape.num_preps :]:
            yield from self._whole(gate)

    def ending(self, tape: QuantumScript) -> list[Superoperator]:
        return self._channels(tape.wires) if self._position == "end" else []

    def _whole(self, gate: Operator) -> Iterable[Native]:
        return [Native(gate, self._channels(gate.wires) if self._position == "all" else ())]

    def _channels(self, wires: Iterable[Hashable]) -> list[Superoperator]:
        return [Superoperator((wire,), self._terms) for wire in wires]


class Calibrated(Device):
    """A `DeviceNoise` given by its numbers: one-qubit gates, and CNOT or CZ on any pair."""

    def __init__(self, noise: DeviceNoise, wires: Wires) -> None:
        super().__init__(wires)
        noise.check_width(self.width)
        self._noise = noise

    def misreading(self, wire: Hashable) -> Floats | None:
        return misreading(1 - 2 * chance) if (chance := self._of("readout", wire)) else None

    def _whole(self, gate: Operator) -> Iterable[Native] | None:
        if not is_basic(gate):
            return None
        if is_phase(gate):
            return [Native(gate)]
        wires = tuple(gate.wires)
        kind, size = ("one_qubit", 4) if len(wires) == 1 else ("two_qubit", 16)
        chance = sum(self._of(kind, wire) for wire in wires) / len(wires)
        time = max(self._of(f"{kind}_time", wire) for wire in wires)
        depolarizing = np.diag([1.0] + [1 - chance * size / (size - 1)] * (size - 1))
        relaxing = reduce(np.kron, [self._relaxation(wire, time) for wire in wires])
        return [Native(gate, [Superoperator(wires, (relaxing @ depolarizing)[None])])]

    def _relaxation(self, wire: Hashable, time: float) -> Floats:
        along, across = (math.exp(-time / self._of(name, wire)) for name in ("t1", "t2"))
        matrix = np.diag([1, across, across, along])
        matrix[3, 0] = 1 - along
        return matrix

    def _of(self, name: str, wire: Hashable) -> float:
        return self._noise.of_qubit(name, self.qubits[wire])


class PennyLaneModel(Device):
    """A `qml.NoiseModel`, applied as `qml.add_noise` does, which itself reads every angle."""

    def __init__(self, model: qml.NoiseModel, wires: Wires) -> None:
        super().__init__(wires)
        self.model = model

    def ending(self, tape: QuantumScript) -> list[Superoperator]:
        terms: dict[Hashable, Floats] = {}
        for measurement in tape.measurements if self.model.meas_map else ():
            if measurement.mv is not None:
                raise UnsupportedError(f"readout errors on {measurement}")
            own = dict.fromkeys(measurement.wires or self.qubits, np.eye(4)[None])
            for error in (
                op for ops in self._errors(self.model.meas_map, measurement) for op in ops
            ):
                for step in superoperators(error):
                    if len(step.wires) > 1 or step.angle is not None:
                        raise UnsupportedError(f"{error.name} as a readout error")
                    if step.wires[0] in own:
                        own[step.wires[0]] = step.terms @ own[step.wires[0]]
            if not all(
                np.allclose(terms.setdefault(wire, t), t, 0, 1e-12) for wire, t in own.items()
            ):
                raise UnsupportedError("readout errors that differ between a wire's measurements")
        return [Superoperator((wire,), own) for wire, own in terms.items()]

    def _whole(self, gate: Operator) -> Iterable[Native] | None:
        if isinstance(gate, Adjoint) and gate.has_decomposition:
            return None
        is_named = any(condition(gate) for condition in self.model.model_map)
        return [self._measuring(gate)] if is_named or is_basic(gate) else None

    def _measuring(self, op: Operator) -> Native:
        before: list[Error] = []
        after: list[Error] = []
        for errors in self._errors(self.model.model_map, op):
            # A function that queues the gate itself says where among its errors the gate goes.
            at = next((k for k, error in enumerate(errors) if _is_copy(error, op)), -1)
            before[:0], after[len(after) :] = errors[: max(at, 0)], errors[at + 1 :]
        return Native(op, after, before)

    def _errors(self, rules: dict, item: Operator | MeasurementProcess) -> Iterator[list[Operator]]:
        for condition, function in rules.items():
            if condition(item):
                yield make_qscript(function)(item, **self.model.metadata).operations


def is_basic(gate: Operator) -> bool:
    is_one_qubit = len(gate.wires) == 1 and not isinstance(gate, IDLE)
    return is_one_qubit or isinstance(gate, qml.CNOT | qml.CZ)


def count(natives: Iterable[Native]) -> HardwareCounts:
    sizes: Counter[int] = Counter()
    depths: Counter[Hashable] = Counter()
    for native in natives:
        gate = native.gate.base if isinstance(native.gate, Conditional) else native.gate
        if not isinstance(gate, (Channel, MidMeasure, *IDLE)) and not is_phase(gate):
            sizes[min(len(gate.wires), 2)] += 1
            depth = 1 + max(depths[wire] for wire in gate.wires)
            for wire in gate.wires:
                depths[wire] = depth
    return HardwareCounts(sizes[1], sizes[2], max(depths.values(), default=0))


def _is_copy(op: Operator, of: Operator) -> bool:
    if type(op) is not type(of) or op.wires != of.wires:
        return False
    return all(a is b for a, b in zip(op.data, of.data, strict=True))
