"""Noise on top of that which a QNode's own device adds."""

import copy
from collections.abc import Callable
from typing import Any

import pennylane as qml
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from qverdict.circuits.noise.channels import CHANNELS, Noise


def with_both_noises(qnode: qml.QNode, noise: Noise) -> qml.QNode:
    """`qnode` on `default.mixed`, with what its device's transforms add and then `noise`."""
    mixed = copy.copy(qnode)
    mixed.device, mixed.diff_method = qml.device("default.mixed", seed=0), "best"
    return _add_both(mixed, qnode.device, noise)


@qml.transform
def _add_both(
    tape: QuantumScript, device: qml.devices.Device, noise: Noise
) -> tuple[list[QuantumScript], Callable[..., Any]]:
    tapes, join = device.preprocess()[0]([tape])
    noisy = [own.copy(operations=_with_channels(own, noise)) for own in tapes]
    return noisy, lambda results: join(results)[0]


@qml.QueuingManager.stop_recording()
def _with_channels(tape: QuantumScript, noise: Noise) -> list[Operator]:
    """`qml.noise.insert` would take the device's channels for gates, and follow them too."""
    channel = CHANNELS[noise.channel]
    ops = tape.operations[: tape.num_preps]
    waiting: list[Operator] = []
    for op in tape.operations[tape.num_preps :]:
        if noise.position == "all" and not isinstance(op, Channel):
            ops += waiting
            waiting = [channel(noise.p, wire) for wire in op.wires]
        ops.append(op)
    return ops + (waiting if noise.position == "all" else [channel(noise.p, w) for w in tape.wires])
