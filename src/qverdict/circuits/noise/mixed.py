"""The same results from PennyLane's density-matrix simulator."""

from typing import Any

import pennylane as qml
import torch
from pennylane.exceptions import DeviceError
from pennylane.tape import QuantumScript
from torch import Tensor

from qverdict.circuits.circuit import select_rows
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise.channels import CHANNELS, Noise
from qverdict.circuits.noise.gates import has_gradient
from qverdict.circuits.noise.natives import PennyLaneModel
from qverdict.circuits.noise.program import MAX_NOISY_QUBITS
from qverdict.errors import InputError

_MOST_ENTRIES_AT_ONCE = 4**11


def check_mixed_size(tape: QuantumScript) -> None:
    # PennyLane defers each mid-circuit measurement onto a qubit of its own.
    width = len(tape.wires) + sum(isinstance(gate, qml.ops.MidMeasure) for gate in tape.operations)
    if width > MAX_NOISY_QUBITS:
        raise InputError(
            f"Noisy simulation on default.mixed takes at most {MAX_NOISY_QUBITS} qubits, and this "
            f"circuit needs {width} (memory grows fourfold with each). Use fewer, or no noise."
        )


@pennylane_lock()
def on_default_mixed(tape: QuantumScript, noise: Noise) -> Tensor:
    """Run any tape, a few rows at a time if their density matrices would be large together."""
    channel = CHANNELS[noise.channel]
    [tape], _ = qml.noise.insert(tape.copy(shots=None), channel, noise.p, position=noise.position)
    return _run(tape)


@pennylane_lock()
@qml.QueuingManager.stop_recording()
def with_model(tape: QuantumScript, device: PennyLaneModel) -> Tensor:
    """Run one row's tape."""
    ops = [op for own in device.natives(tape) for op in (*own.before, own.gate, *own.after)]
    model = device.model
    readout = qml.NoiseModel({}, model.meas_map, **model.metadata)
    # Each measurement may have errors of its own.
    tapes = [QuantumScript(ops, [own]) for own in tape.measurements] if model.meas_map else []
    noisy, _ = qml.add_noise(tapes or [QuantumScript(ops, tape.measurements)], readout, level="top")
    return torch.cat([_run(own) for own in noisy], 1)


def _run(tape: QuantumScript) -> Tensor:
    # Unseeded, the device would draw from NumPy's global state.
    device = qml.device("default.mixed", seed=0)
    try:
        [native], _ = device.preprocess_transforms()([tape])
    except (DeviceError, ValueError) as error:
        if tape.batch_size is None:
            raise InputError(f"This circuit cannot be simulated with noise: {error}") from error
        # Some gates, such as a rotation with two controls, decompose only for a single row.
        return torch.cat([_run(select_rows(tape, row)) for row in range(tape.batch_size)])
    if has_gradient(native.get_parameters(trainable_only=False)):
        return _columns(native, qml.execute([native], device, "backprop", "torch")[0])
    [native], _ = qml.transforms.convert_to_numpy_parameters(native)
    size = max(_MOST_ENTRIES_AT_ONCE // 4 ** len(native.wires), 1)
    rows = range(native.batch_size or 1)
    # A lone row goes unbatched, as default.mixed fails on some batches of one.
    parts = [slice(at, at + size) if len(rows[at : at + size]) > 1 else at for at in rows[::size]]
    tapes = (select_rows(native, part) for part in parts)
    return torch.cat([_columns(own, device.execute(own)) for own in tapes])


def _columns(tape: QuantumScript, results: Any) -> Tensor:
    results = results if len(tape.measurements) > 1 else [results]
    return torch.cat([torch.as_tensor(own).reshape(tape.batch_size or 1, -1) for own in results], 1)
