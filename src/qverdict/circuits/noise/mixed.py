"""The same expectations from PennyLane's density-matrix simulator."""

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qverdict.arrays import Floats
from qverdict.circuits.noise.channels import CHANNELS, Noise

_MOST_ENTRIES_AT_ONCE = 4**11


def on_default_mixed(tape: QuantumScript, noise: Noise) -> Floats:
    """Run any tape, a few rows at a time if their density matrices would be large together."""
    device = qml.device("default.mixed", seed=0)  # unseeded, it draws from NumPy's global state
    channel = CHANNELS[noise.channel]
    tapes, _ = qml.noise.insert(tape.copy(shots=None), channel, noise.p, position=noise.position)
    tapes, _ = device.preprocess_transforms()(tapes)
    [tape], _ = qml.transforms.convert_to_numpy_parameters(tapes[0])

    size = max(_MOST_ENTRIES_AT_ONCE // 4 ** len(tape.wires), 1)
    parts = []
    for start in range(0, tape.batch_size or 1, size):
        rows = slice(start, start + size)
        part = tape.copy(operations=[_for_rows(gate, rows) for gate in tape.operations])
        results = device.execute(part) if len(part.measurements) > 1 else [device.execute(part)]
        parts.append(np.hstack([np.reshape(each, (part.batch_size or 1, -1)) for each in results]))
    return np.vstack(parts)


def _for_rows(gate: Operator, rows: slice) -> Operator:
    if gate.batch_size is None:
        return gate
    # `broadcast_expand` leaves some gates, such as MultiRZ, with the whole batch's size.
    values, structure = qml.pytrees.flatten(gate)
    pairs = zip(values, gate.ndim_params, strict=True)
    values = [value[rows] if np.ndim(value) > ndim else value for value, ndim in pairs]
    return qml.pytrees.unflatten(values, structure)
