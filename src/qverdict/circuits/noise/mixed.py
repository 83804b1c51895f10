"""The same expectations from PennyLane's density-matrix simulator."""

import numpy as np
import pennylane as qml
from pennylane.exceptions import DeviceError
from pennylane.tape import QuantumScript

from qverdict.arrays import Floats
from qverdict.circuits.circuit import select_rows
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise.channels import CHANNELS, Noise
from qverdict.errors import InputError

_MOST_ENTRIES_AT_ONCE = 4**11


@pennylane_lock()
def on_default_mixed(tape: QuantumScript, noise: Noise) -> Floats:
    """Run any tape, a few rows at a time if their density matrices would be large together."""
    channel = CHANNELS[noise.channel]
    [tape], _ = qml.noise.insert(tape.copy(shots=None), channel, noise.p, position=noise.position)
    # Unseeded, the device would draw from NumPy's global state.
    return _run(tape, qml.device("default.mixed", seed=0))


def _run(tape: QuantumScript, device: qml.devices.Device) -> Floats:
    try:
        [native], _ = device.preprocess_transforms()([tape])
    except DeviceError as error:
        if tape.batch_size is None:
            raise InputError(f"This circuit cannot be simulated with noise: {error}") from error
        # Some gates, such as a rotation with two controls, decompose only for a single row.
        return np.vstack([_run(select_rows(tape, row), device) for row in range(tape.batch_size)])
    [native], _ = qml.transforms.convert_to_numpy_parameters(native)
    size = max(_MOST_ENTRIES_AT_ONCE // 4 ** len(native.wires), 1)
    rows = range(native.batch_size or 1)
    # A lone row goes unbatched, as default.mixed fails on some batches of one.
    parts = [slice(at, at + size) if len(rows[at : at + size]) > 1 else at for at in rows[::size]]
    return np.vstack([_execute(select_rows(native, part), device) for part in parts])


def _execute(tape: QuantumScript, device: qml.devices.Device) -> Floats:
    results = device.execute(tape) if len(tape.measurements) > 1 else [device.execute(tape)]
    return np.hstack([np.reshape(result, (tape.batch_size or 1, -1)) for result in results])
