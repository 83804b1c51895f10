"""Training and scoring under noise against default.mixed, on one core.

default.mixed takes minutes and gigabytes for a whole batch, so it is timed on a few rows and
scaled up.
"""

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

use_cores(1)

import resource  # noqa: E402
import sys  # noqa: E402
from collections.abc import Callable, Iterator  # noqa: E402
from functools import partial  # noqa: E402
from time import perf_counter  # noqa: E402

import numpy as np  # noqa: E402
import pennylane as qml  # noqa: E402
import torch  # noqa: E402

from qverdict.circuits import DeviceNoise, Noise, QuantumLayer  # noqa: E402

NOISE = Noise(0.01)
DEVICE = DeviceNoise(
    one_qubit=0.0003,
    two_qubit=0.008,
    readout=0.015,
    t1=120e-6,
    t2=90e-6,
    one_qubit_time=35e-9,
    two_qubit_time=300e-9,
)
QUBITS, WIDE, WIDEST, ROWS = (4, 6, 24, 20) if SMOKE else (8, 12, 100, 500)
BATCH, PEER_ROWS = min(ROWS, 64), 2
CIRCUITS = [
    *((encoding, "ring") for encoding in ("angle", "reuploading", "iqp", "amplitude")),
    *(("angle", own) for own in ("strongly_entangling", "brickwork", "hardware_efficient")),
]


def layer_and_angles(n_qubits: int, **options: str) -> tuple[QuantumLayer, torch.Tensor]:
    torch.manual_seed(0)
    layer = QuantumLayer(n_qubits, 2, **options)
    return layer, torch.empty(ROWS, layer.n_inputs).uniform_(-torch.pi, torch.pi)


def on_default_mixed(layer: QuantumLayer, angles: torch.Tensor) -> Callable[[], np.ndarray]:
    """Only the simulation is left to time, so that scaling it up multiplies no set-up."""
    device = qml.device("default.mixed")
    tapes, _ = qml.transforms.convert_to_numpy_parameters(layer.tape(angles.double()))
    tapes, _ = qml.noise.insert(tapes, qml.DepolarizingChannel, NOISE.p, position="all")
    [tape], _ = device.preprocess_transforms()(tapes)
    return lambda: np.transpose(device.execute(tape))


def once(work: Callable[[], object]) -> tuple[float, object]:
    start = perf_counter()
    result = work()
    return perf_counter() - start, result


def peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def step(layer: QuantumLayer, angles: torch.Tensor, run: Callable[..., torch.Tensor]) -> np.ndarray:
    """The readouts, and the gradients of their sum for inputs and weights."""
    angles = angles.clone().requires_grad_()
    values = run(angles)
    grads = torch.autograd.grad(values.sum(), [angles, layer.weights])
    return torch.cat([own.detach().ravel() for own in (values, *grads)]).numpy()


def with_device_errors(tape: qml.tape.QuantumScript) -> Iterator[qml.operation.Operator]:
    """`DEVICE` in PennyLane's channels, for the default circuit."""
    [embedding, *gates] = tape.operations
    paulis = [qml.matrix(word, wire_order=[0, 1]) for word in qml.pauli.pauli_group(2)]
    chances = [1 - DEVICE.two_qubit] + [DEVICE.two_qubit / 15] * 15
    kraus = [np.sqrt(chance) * pauli + 0j for chance, pauli in zip(chances, paulis, strict=True)]
    for gate in [*embedding.decomposition(), *gates]:
        yield gate
        if len(gate.wires) == 1:
            yield qml.DepolarizingChannel(DEVICE.one_qubit, gate.wires)
        else:
            yield qml.QubitChannel(kraus, gate.wires)
        time = DEVICE.one_qubit_time if len(gate.wires) == 1 else DEVICE.two_qubit_time
        yield from (
            qml.ThermalRelaxationError(0, DEVICE.t1, DEVICE.t2, time, w) for w in gate.wires
        )
    yield from (qml.BitFlip(DEVICE.readout, wire) for wire in tape.wires)


def by_backprop(
    layer: QuantumLayer, noise: Noise | DeviceNoise, rows: torch.Tensor
) -> torch.Tensor:
    tape = layer.tape(rows.double())
    if noise is DEVICE:
        tape = tape.copy(operations=list(with_device_errors(tape)))
    else:
        [tape], _ = qml.noise.insert(tape, qml.DepolarizingChannel, NOISE.p, position="all")
    return torch.stack(qml.execute([tape], qml.device("default.mixed"), "backprop", "torch")[0], 1)


def training() -> None:
    layer, angles = layer_and_angles(QUBITS)
    noises = {"depolarizing": NOISE, "a device": DEVICE}
    runs = {name: partial(layer, noise=noise) for name, noise in noises.items()}
    ours = {n: best_seconds(partial(step, layer, angles[:BATCH], run)) for n, run in runs.items()}
    peak = peak_gigabytes()  # before default.mixed raises it
    row = table(
        f"a step of {QUBITS} x 2, batch {BATCH}",
        f"default.mixed, s (scaled from {PEER_ROWS} rows)",
        "qverdict, ms",
        "speed-up",
        "peak memory of the process, GB",
        "largest difference in values and gradients",
    )
    for name, noise in noises.items():
        peer = partial(step, layer, angles[:PEER_ROWS], partial(by_backprop, layer, noise))
        seconds, expected = once(peer)
        theirs = min(seconds, once(peer)[0]) * BATCH / PEER_ROWS
        difference = np.abs(step(layer, angles[:PEER_ROWS], runs[name]) - expected).max()
        row(name, theirs, 1000 * ours[name], theirs / ours[name], peak, float(difference))


@torch.no_grad()
def scoring() -> None:
    row = table(
        f"scoring {QUBITS} x 2, {ROWS} rows",
        "entangler",
        f"default.mixed, s (scaled from {PEER_ROWS} rows)",
        "qverdict, ms",
        "speed-up",
        "largest difference",
    )
    for encoding, entangler in CIRCUITS:
        layer, angles = layer_and_angles(QUBITS, encoding_type=encoding, entangler=entangler)
        ours = best_seconds(partial(layer, angles, noise=NOISE), budget=0.3)
        peer = on_default_mixed(layer, angles[:PEER_ROWS])
        seconds, expected = once(peer)
        theirs = min(seconds, once(peer)[0]) * ROWS / PEER_ROWS
        difference = np.abs(layer(angles, noise=NOISE)[:PEER_ROWS].numpy() - expected).max()
        row(encoding, entangler, theirs, 1000 * ours, theirs / ours, float(difference))


def wide() -> None:
    row = table(f"2 layers on a device, batch {BATCH}", "qubits", "scoring, ms", "a step, ms")
    for entangler, n_qubits in (
        ("brickwork", WIDEST),
        ("hardware_efficient", WIDEST),
        ("ring", WIDE),
    ):
        layer, angles = layer_and_angles(n_qubits, entangler=entangler)
        run = partial(layer, noise=DEVICE)
        scores = best_seconds(partial(torch.no_grad()(run), angles[:BATCH]), at_least=1)
        steps = best_seconds(partial(step, layer, angles[:BATCH], run), at_least=1)
        row(entangler, n_qubits, 1000 * scores, 1000 * steps)


if __name__ == "__main__":
    training()
    scoring()
    wide()
