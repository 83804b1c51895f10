"""Noisy scoring against default.mixed: depolarising noise after every gate, on one core.

default.mixed takes minutes for 500 rows, so it is timed on a few and scaled up.
"""

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

use_cores(1)

import resource  # noqa: E402
import sys  # noqa: E402
from collections.abc import Callable  # noqa: E402
from functools import partial  # noqa: E402
from time import perf_counter  # noqa: E402

import numpy as np  # noqa: E402
import pennylane as qml  # noqa: E402
import torch  # noqa: E402

from qverdict.circuits import Noise, QuantumLayer  # noqa: E402

NOISE = Noise(0.01)
QUBITS, WIDE, ROWS, PEER_ROWS = (4, 6, 20, 2) if SMOKE else (8, 12, 500, 2)
ENCODINGS = ("angle", "reuploading", "iqp", "amplitude")
ENTANGLERS = ("ring", "strongly_entangling", "brickwork", "hardware_efficient")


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


def against_default_mixed() -> None:
    row = table(
        f"{QUBITS} x 2, {ROWS} rows",
        "entangler",
        f"default.mixed, s (scaled from {PEER_ROWS} rows)",
        "qverdict, ms",
        "speed-up",
        "largest difference",
    )
    for encoding in ENCODINGS:
        for entangler in ENTANGLERS:
            layer, angles = layer_and_angles(QUBITS, encoding_type=encoding, entangler=entangler)
            ours = best_seconds(partial(layer, angles, noise=NOISE), budget=0.3)
            peer = on_default_mixed(layer, angles[:PEER_ROWS])
            seconds, expected = once(peer)
            theirs = min(seconds, once(peer)[0]) * ROWS / PEER_ROWS
            difference = np.abs(layer(angles, noise=NOISE)[:PEER_ROWS].numpy() - expected).max()
            row(encoding, entangler, theirs, 1000 * ours, theirs / ours, float(difference))


def wide_register() -> None:
    row = table(f"{WIDE} x 2, {ROWS} rows", "entangler", "s", "peak memory of the process, GB")
    layer, angles = layer_and_angles(WIDE)
    seconds, _ = once(partial(layer, angles, noise=NOISE))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row("angle", "ring", seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


if __name__ == "__main__":
    against_default_mixed()
    wide_register()
