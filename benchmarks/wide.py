"""Wide, shallow circuits: agreement with PennyLane, and a step's time as the width grows."""

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

use_cores(1)

import time  # noqa: E402

import numpy as np  # noqa: E402
import pennylane as qml  # noqa: E402
import torch  # noqa: E402

from benchmarks.circuits import BUDGET, method, on_pennylane, training_step  # noqa: E402
from qverdict.circuits import Noise, QuantumLayer  # noqa: E402
from qverdict.errors import InputError  # noqa: E402

BATCH = 8 if SMOKE else 256
WIDTHS = [8, 24] if SMOKE else [8, 25, 50, 100, 200]
LOCAL = ["brickwork", "hardware_efficient"]
SHAPES = [(name, depth) for name in LOCAL for depth in (1, 2, 3)] + [("ring", 2)]


def spread(n_qubits, n_layers, entangler):
    """With large weights, so that the far ends of the light cones matter."""
    options = {"entangler": entangler, "init_strategy": "normal", "init_std": 1.0}
    return QuantumLayer(n_qubits, n_layers, **options).double()


def against_default_qubit(layer):
    """Values and gradients of two rows."""
    inputs = torch.randn(2, layer.n_inputs, dtype=torch.float64)
    ours, theirs = (training_step(own, inputs)() for own in (layer, on_pennylane(layer).double()))
    return max(float((a - b).detach().abs().max()) for a, b in zip(ours, theirs, strict=True))


def against_default_tensor(layer):
    """Values of one row, from a matrix product state that is never truncated."""
    inputs = torch.randn(layer.n_inputs, dtype=torch.float64)
    device = qml.device("default.tensor", wires=layer.n_qubits, method="mps", cutoff=0)
    peer = qml.QNode(layer.ansatz, device, diff_method=None)
    theirs = np.array(peer(inputs.numpy(), layer.weights.detach().numpy()))
    return float(np.abs(layer(inputs).detach().numpy() - theirs).max())


def agreement():
    row = table("entangler", "qubits", "layers", "peer", "largest difference in float64")
    peers = [
        ("default.qubit", 16, against_default_qubit),
        ("default.tensor", 50, against_default_tensor),
    ]
    for entangler in LOCAL:
        for name, n_qubits, compare in peers:
            layer = spread(4 if SMOKE else n_qubits, 3, entangler)
            difference = compare(layer)
            assert difference < 1e-9, difference
            row(entangler, layer.n_qubits, 3, name, difference)


def growth():
    times = (f"{width} qubits, ms" for width in WIDTHS)
    last = WIDTHS[-1] if SMOKE else 100
    row = table("entangler", "layers", *times, f"{last} over 8", f"method at {last}")
    for entangler, n_layers in SHAPES[: 1 if SMOKE else None]:
        layers = {width: QuantumLayer(width, n_layers, entangler=entangler) for width in WIDTHS}
        seconds = {
            width: best_seconds(training_step(layer, torch.randn(BATCH, width)), BUDGET)
            for width, layer in layers.items()
        }
        times = (each * 1e3 for each in seconds.values())
        row(entangler, n_layers, *times, seconds[last] / seconds[8], method(layers[last]))


def with_noise():
    row = table("entangler, 2 layers, with noise", *(f"{width} qubits, ms" for width in WIDTHS[:4]))
    for entangler in LOCAL:
        times = []
        for width in WIDTHS[:4]:
            layer, rows = QuantumLayer(width, 2, entangler=entangler), torch.randn(BATCH, width)

            def step(layer=layer, rows=rows):
                values, pullback = layer.numpy_step(rows.numpy(), Noise(0.01))
                return pullback(values)

            times.append(best_seconds(step, BUDGET) * 1e3)
        row(entangler, *times)


def refusal():
    start = time.perf_counter()
    try:
        QuantumLayer(100, 8, entangler="brickwork")
    except InputError as error:
        print(f"\nRefused in {time.perf_counter() - start:.2f} s: {error}")


if __name__ == "__main__":
    torch.manual_seed(0)
    agreement()
    growth()
    with_noise()
    refusal()
