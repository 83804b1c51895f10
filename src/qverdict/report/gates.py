"""The gates of a recorded model's circuit, as much of them as a drawing needs."""

from collections.abc import Hashable, Sequence
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple, cast

import pennylane as qml
import torch
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator, StatePrepBase

from qverdict.circuits.circuit import Circuit, expand, is_gate
from qverdict.circuits.isolation import random_state_kept
from qverdict.kernels import QuantumKernel
from qverdict.learners.kernels import kernel_of
from qverdict.storage.records import Identity

Role = Literal["data", "trained", "fixed", "readout"]


class Gate(NamedTuple):
    label: str
    wires: tuple[int, ...]
    """Positions from the top, control wires first."""
    role: Role
    controls: tuple[bool, ...] = ()
    """The value on which each control wire acts."""


def gates_of(recorded: Identity) -> tuple[list[str], list[Gate]]:
    """The wires' names, and the gates and readouts, of one of the models in `record.json`."""
    if "feature_map" in recorded["config"]:
        return _feature_map(cast(QuantumKernel, kernel_of(recorded["config"])))
    # Drawing must not open the device that training used, which may be remote.
    config = recorded["config"] | {"device_name": None, "diff_method": None}
    with random_state_kept():
        return describe(resolve_name(recorded["class"])(**config).quantum.circuit)


def _feature_map(kernel: QuantumKernel) -> tuple[list[str], list[Gate]]:
    """Nothing in it is trained. Only the projected kernel reads it out, in three bases."""
    wires, gates = describe(kernel.layer.circuit)
    fixed = (g._replace(role="fixed") if g.role == "trained" else g for g in gates)
    read = dict.fromkeys(g.wires for g in gates if g.role == "readout")
    label = "⟨X,Y,Z⟩" if kernel.kernel == "projected" else "state"
    ends = [Gate(label, wire, "readout") for wire in read]
    return wires, [*(gate for gate in fixed if gate.role != "readout"), *ends]


@torch.enable_grad()
def describe(circuit: Circuit) -> tuple[list[str], list[Gate]]:
    by_data, _ = _recorded(circuit, vary_inputs=True)
    by_weights, measurements = _recorded(circuit, vary_inputs=False)
    gates = [
        _gate(op, "data" if _varies(op) else "trained" if _varies(twin) else "fixed", circuit.wires)
        for op, twin in zip(by_data, by_weights, strict=True)
        if op.wires and not isinstance(op, qml.GlobalPhase | qml.Barrier)
    ]
    gates += [_readout(measurement, circuit.wires) for measurement in measurements]
    return [str(wire) for wire in circuit.wires], gates


def _recorded(circuit: Circuit, vary_inputs: bool) -> tuple[list[Operator], list[Any]]:
    rows, weights = circuit.example(1)
    row = circuit.one_row(rows).requires_grad_(vary_inputs)
    tape = circuit.record(row, [weight.requires_grad_(not vary_inputs) for weight in weights])
    return list(expand(tape.operations, is_gate)), tape.measurements


def _varies(op: Operator) -> bool:
    return any(isinstance(value, torch.Tensor) and value.requires_grad for value in op.data)


def _gate(op: Operator, role: Role, wires: Sequence[Hashable]) -> Gate:
    places = tuple(map(wires.index, op.wires))
    if isinstance(op, qml.ops.Controlled) and op.base.wires:
        return Gate(_name(op.base), places, role, tuple(map(bool, op.control_values)))
    return Gate(_name(op), places, role)


def _name(op: Operator) -> str:
    if isinstance(op, StatePrepBase):
        return "state"
    if op.name == "MultiRZ":
        return "R" + "Z" * len(op.wires)
    return op.label().partition("\n")[0]


def _readout(measurement: MeasurementProcess, wires: Sequence[Hashable]) -> Gate:
    places = tuple(map(wires.index, measurement.wires or wires))
    if isinstance(measurement, qml.measurements.ExpectationMP):
        simple = measurement.obs is not None and measurement.obs.label().isascii()
        return Gate(f"⟨{measurement.obs.label() if simple else 'H'}⟩", places, "readout")
    return Gate(type(measurement).__name__.removesuffix("MP").lower(), places, "readout")
