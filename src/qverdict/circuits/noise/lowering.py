"""From a PennyLane tape to maps on at most two wires, with the noise in place."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from pennylane.ops import Conditional, MidMeasure
from pennylane.tape import QuantumScript
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function

from qverdict.circuits.noise.channels import Noise
from qverdict.circuits.noise.gates import UnsupportedError, as_array, as_state, superoperators
from qverdict.circuits.noise.natives import (
    Calibrated,
    Device,
    Error,
    Inserted,
    Native,
    PennyLaneModel,
)
from qverdict.circuits.noise.outputs import Output, Outputs, Records
from qverdict.circuits.noise.program import Steps
from qverdict.circuits.noise.transfer import Superoperator, Wires, reset
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise, library_of
from qverdict.usercode import cause_of

AnyNoise = Noise | DeviceNoise
_DEPHASING = np.diag([1.0, 0, 0, 1])[None]


class NoisyCircuit(NamedTuple):
    steps: Steps
    angles: list[Any]  # the values behind the steps' numbers
    outputs: Outputs


def device_for(noise: AnyNoise, wires: Wires) -> Device:
    if isinstance(noise, Noise):
        return Inserted(noise, wires)
    if not isinstance(noise, DeviceNoise):
        raise InputError(
            f"noise must be a Noise or a DeviceNoise, such as Noise(0.01), not {noise!r}."
        )
    if (model := model_of(noise)) is None:
        return Calibrated(noise, wires)
    if isinstance(model, qml.NoiseModel):
        return PennyLaneModel(model, wires)
    from qverdict.circuits.noise.aer import AerModel

    return AerModel(model, wires)


def model_of(noise: AnyNoise) -> Any:
    """The PennyLane or Aer model, if there is one."""
    if not (isinstance(noise, DeviceNoise) and (script := noise.script)):
        return getattr(noise, "model", None)
    model, given = script.load(), noise.as_json()["model"]
    if callable(model):
        try:
            model = _returned_by(model)
        except Exception as error:
            raise InputError(f"{given} failed: {cause_of(error)}") from error
    if not library_of(model):
        raise InputError(
            f"{given} must be a PennyLane or Qiskit Aer NoiseModel, or a function that returns "
            f"one, not {type(model).__name__}."
        )
    return model


@lru_cache(maxsize=16)
def _returned_by(function: Callable[[], Any]) -> Any:
    return function()


@qml.QueuingManager.stop_recording()
def lower(
    tape: QuantumScript, device: Device, kind_of: Callable[[Any], bool | None]
) -> NoisyCircuit:
    """`kind_of` tells of a parameter whether it differs between rows, or None if it is fixed."""
    natives = list(device.natives(tape))
    wires = tuple(device.qubits)
    read = {wire for own in tape.measurements if own.mv is None for wire in own.wires or wires}
    state = natives[0].gate if natives else None
    is_loaded = device.free_preparation and isinstance(state, qml.StatePrep)
    records: Records = {}
    steps = list(steps_of(natives[is_loaded:], device, read, records))
    outputs = Outputs([Output.of(own, wires, records) for own in tape.measurements])
    steps += [step for step in device.ending(tape) if step.wires[0] in read]

    angles: list[Any] = []
    state_wires: Wires = ()
    if state and is_loaded:
        if any(step.angle is not None and kind_of(step.angle) for step in steps):
            steps[:0] = superoperators(state)
        else:  # The amplitudes are all that differs between rows.
            angles, state_wires = (
                [*_amplitudes(as_state(state.data[0])).unbind(-1)],
                (*state.wires,),
            )
    is_complex = len(angles) > 2 ** len(state_wires)
    numbered, per_row = number_angles(steps, angles, kind_of)
    return NoisyCircuit(Steps(numbered, per_row, state_wires, is_complex), angles, outputs)


def number_angles(
    steps: Sequence[Superoperator], angles: list[Any], kind_of: Callable[[Any], bool | None]
) -> tuple[list[Superoperator], set[int]]:
    """The steps with numbers in place of the angles that vary, which join `angles`, and the
    numbers of those that differ between rows."""
    numbered, per_row = [], set()
    for step in steps:
        if step.angle is None:
            numbered.append(step)
        elif (kind := kind_of(step.angle)) is None:
            numbered.append(step.at(as_array(step.angle).real.item()))
        else:
            per_row |= {len(angles)} if kind else set()
            numbered.append(step._replace(angle=len(angles)))
            angles.append(step.angle)
    return numbered, per_row


def steps_of(
    natives: Sequence[Native], device: Device, read: set[Hashable], records: Records
) -> Iterator[Superoperator]:
    """Mid-circuit measurements are deferred: a result stays on a wire, and controls later gates
    at no cost. That is the measured wire itself, unless it is used again or is among `read`.
    Fills `records`."""
    last_use = {wire: place for place, own in enumerate(natives) for wire in own.gate.wires}
    spent: set[Hashable] = set()
    for place, (gate, after, before) in enumerate(natives):
        yield from _errors(before)
        if isinstance(gate, MidMeasure):
            [wire] = gate.wires
            is_spent = last_use[wire] == place and wire not in read
            records[gate] = wire if is_spent else f"result {len(records)} of {wire!r}"
            spent |= {wire} if is_spent else set()
            yield from _measuring(gate, records[gate], device)
        elif isinstance(gate, Conditional):
            yield from _controlled(gate, [records[own] for own in gate.meas_val.measurements])
        else:
            yield from superoperators(gate)
        yield from (step for step in _errors(after) if not spent.issuperset(step.wires))


def _errors(errors: Sequence[Error]) -> Iterator[Superoperator]:
    for error in errors:
        yield from [error] if isinstance(error, Superoperator) else superoperators(error)


def _measuring(op: MidMeasure, record: Hashable, device: Device) -> Iterator[Superoperator]:
    if op.postselect is not None or type(op) is not MidMeasure:
        raise UnsupportedError("postselection")
    [wire] = op.wires
    if record != wire:
        yield from superoperators(qml.CNOT([wire, record]))
        if op.reset:
            yield reset(wire)
    error = device.misreading(wire)
    yield Superoperator((record,), _DEPHASING if error is None else _DEPHASING @ error @ _DEPHASING)


def _controlled(op: Conditional, records: list[Hashable]) -> Iterator[Superoperator]:
    for results, fires in op.meas_val.items():
        if fires:
            flips = [qml.X(wire) for wire, bit in zip(records, results, strict=True) if not bit]
            yield from _errors([*flips, qml.ctrl(op.base, records), *flips])


def _amplitudes(state: Tensor) -> Tensor:
    """The real parts, then any imaginary ones."""
    if has_torch_function((state,)):  # The recorder takes this as one call.
        return handle_torch_function(_amplitudes, (state,), state)
    return torch.cat([state.real, state.imag], -1) if state.is_complex() else state.clone()
