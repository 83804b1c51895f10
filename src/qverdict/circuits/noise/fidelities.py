"""A fidelity kernel as a noisy device measures it."""

from collections.abc import Iterator

import numpy as np
import pennylane as qml
import torch
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.tape import QuantumScript

from qverdict.arrays import Floats
from qverdict.circuits.circuit import expand, is_gate
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise.blocks import GateBlock, fuse
from qverdict.circuits.noise.cones import Cone
from qverdict.circuits.noise.expectations import angle_table, kind_on_a_tape, refusing, wires_of
from qverdict.circuits.noise.exponentials import without_exponentials
from qverdict.circuits.noise.gates import UnsupportedError, parts_of
from qverdict.circuits.noise.lowering import AnyNoise, device_for, number_angles, steps_of
from qverdict.circuits.noise.program import check_size
from qverdict.circuits.noise.sweep import IDENTITY, Route, Sweep
from qverdict.circuits.noise.transfer import Superoperator, reset
from qverdict.errors import InputError

FLOATS_AT_ONCE = 2**26  # of each side's Pauli strings x rows
_DTYPE = np.dtype(np.float32)


@torch.no_grad()
def noisy_fidelities(
    tape_x: QuantumScript, tape_y: QuantumScript, noise: AnyNoise, seed: int | None = None
) -> Floats:
    """The chance of reading all zeros after one row's circuit and the inverse of another's.

    Parameters
    ----------
    tape_x, tape_y
        Broadcast tapes of the feature map, for the result's rows and for its columns. Their
        measurements are ignored.
    noise
        A `Noise` or a `DeviceNoise`, which acts on both halves. With `shots`, the chances are
        estimated from that many.
    seed
        Fixes those shots.
    """
    (there, angles_x), (back, angles_y) = _halves(tape_x, tape_y, noise)
    wires = tuple(dict.fromkeys(wire for block in there + back for wire in block.wires))
    check_size([Cone(wires, there, back)])
    # The state goes forwards and the measurement backwards, each once for each row.
    routes = [Route(there, wires), Route([own.transposed() for own in reversed(back)], wires)]
    prepared, measured = (route.forwards(IDENTITY) for route in routes)
    shared = np.intersect1d(prepared, measured, assume_unique=True)
    states, effects = (Sweep(own, own.backwards(shared), shared, _DTYPE) for own in routes)

    def in_parts(sweep: Sweep, angles: Floats) -> Iterator[Floats]:
        at_once = max(FLOATS_AT_ONCE // len(shared) // sweep.lanes, 1) * sweep.lanes
        for part in np.split(angles, range(at_once, angles.shape[1], at_once), axis=1):
            yield sweep.run(np.ones((1, part.shape[1])), part, keep=False)[0]

    blocks = [[x.T @ y for y in in_parts(effects, angles_y)] for x in in_parts(states, angles_x)]
    chances = np.block(blocks).astype(float).clip(0, 1)
    if shots := getattr(noise, "shots", None):
        return np.random.default_rng(seed).binomial(shots, chances) / shots
    return chances


@pennylane_lock()
@qml.QueuingManager.stop_recording()
@refusing()
def _halves(
    tape_x: QuantumScript, tape_y: QuantumScript, noise: AnyNoise
) -> list[tuple[list[GateBlock], Floats]]:
    """The blocks and angles of the way there and of the way back."""
    wires = wires_of(tape_x)
    device = device_for(noise, wires)
    reading = [qml.probs(wires)]
    tapes = [QuantumScript(ops, reading) for ops in (_gates(tape_x), _inverse(_gates(tape_y)))]
    there, back = (list(steps_of(list(device.natives(own)), device, set(), {})) for own in tapes)
    # |0><0| is (I + Z) / 2. Qubits that a route only passes through are not read.
    zeros = [Superoperator((wire,), reset(wire).terms.swapaxes(1, 2) / 2) for wire in wires]
    used = dict.fromkeys([*wires, *(wire for step in there + back for wire in step.wires)])
    halves = []
    for tape, steps in (
        (tape_x, [*map(reset, used), *there]),
        (tape_y, [*back, *device.ending(tapes[1]), *zeros]),
    ):
        angles: list[object] = []
        numbered, _ = number_angles(steps, angles, kind_on_a_tape)
        table = angle_table(angles, tape.batch_size).numpy()
        halves.append((fuse([*map(GateBlock.of, numbered)]), table))
    return halves


def _gates(tape: QuantumScript) -> list[Operator]:
    tape, *others = without_exponentials(tape)
    if others:
        raise UnsupportedError("the exponential of a sum that depends on the row")
    return list(expand(tape.operations, is_gate))


def _inverse(gates: list[Operator]) -> list[Operator]:
    parts: list[Operator] = []
    for gate in gates:
        if isinstance(gate, Channel | qml.ops.MidMeasure):
            raise InputError(f"A feature map with {gate.name} in it has no inverse. Remove it.")
        parts += parts_of(gate) if isinstance(gate, StatePrepBase) else [gate]
    return [qml.adjoint(gate, lazy=False) for gate in reversed(parts)]
