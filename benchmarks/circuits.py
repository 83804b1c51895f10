"""Forward plus backward through a circuit layer, beside PennyLane's simulators."""

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

if __name__ == "__main__":
    use_cores(2)

import itertools

import numba
import numpy as np
import pennylane as qml
import torch
from llvmlite import ir
from numba.extending import intrinsic

from qverdict.circuits import QuantumLayer, TorchLayer
from qverdict.circuits.ansatz import ENCODINGS, ENTANGLERS
from qverdict.circuits.simd import Code, Scalars, Value, Variable
from qverdict.circuits.simulator import simulator_for
from qverdict.circuits.simulator.kernel import vector_bytes

BUDGET = 0.01 if SMOKE else 0.3
LANES = vector_bytes() // 4
# qubits, layers, batch
HEADLINE = (3, 1, 8) if SMOKE else (8, 2, 256)
SHAPES = [
    *(HEADLINE, (4, 1, 32), (4, 2, 256), (4, 8, 4096), (6, 4, 128), (8, 1, 32), (8, 8, 256)),
    *((8, 2, 4096), (10, 3, 100), (12, 2, 256), (12, 8, 32), (14, 2, 32), (16, 1, 32)),
][: 1 if SMOKE else None]

# Vector multiplies, fused or not, for each amplitude of a tile, by instruction and its options.
MULTIPLIES = {
    "product": lambda: 3,
    "product_back": lambda: 8,
    "shared_phases": lambda: 4,
    "shared_phases_back": lambda: 11,
    "turn": lambda n: 2 * n,
    "turn_back": lambda n, slopes, undo: 2 * n * (3 if slopes and undo else 1),
    "measure": lambda n, tilted: 2 + n * tilted,
    "measure_back": lambda n, tilted, first: 2 + 2 * n * tilted,
}


def on_pennylane(layer, device="default.qubit", method="backprop"):
    """The same circuit and weights in PennyLane's own torch layer."""
    function = layer.circuit.function
    qnode = qml.QNode(
        lambda inputs, **weights: function(inputs, **weights),
        qml.device(device, wires=layer.n_qubits),
        diff_method=method,
    )
    weights = {name: weight.detach().clone() for name, weight in layer.named_parameters()}
    return qml.qnn.TorchLayer(qnode, {name: w.shape for name, w in weights.items()}, weights)


def training_step(layer, inputs):
    """Values, and the gradients of inputs and weights."""
    sources = [inputs.clone().requires_grad_(), *layer.parameters()]
    outer = torch.ones_like(layer(inputs[:1])).expand(len(inputs), -1) / len(inputs)

    def step():
        values = layer(sources[0])
        return values, *torch.autograd.grad(values, sources, outer)

    return step


def race(layer, batch, peer=None):
    """Milliseconds for PennyLane and for us, and their ratio, if their results agree."""
    inputs = torch.randn(batch, layer.n_inputs)
    ours, theirs = training_step(layer, inputs), training_step(peer or on_pennylane(layer), inputs)
    torch.testing.assert_close(ours(), theirs(), atol=2e-5, rtol=1e-4)
    assert layer.device_name == "qverdict"
    slow, fast = best_seconds(theirs, BUDGET, at_least=1, warm=True), best_seconds(ours, BUDGET)
    return slow * 1e3, fast * 1e3, slow / fast


def controlled_rotations(n_qubits, n_layers, nonlinear=False):
    @qml.qnode(qml.device("default.qubit", wires=n_qubits))
    def circuit(inputs, weights):
        angles = torch.atan(inputs) if nonlinear else inputs
        for wire in range(n_qubits):
            qml.RY(angles[..., wire], wire)
        for layer in weights:
            for wire in range(n_qubits):
                qml.RX(layer[wire, 0], wire)
                qml.RZ(layer[wire, 1], wire)
            for wire in range(n_qubits):
                qml.CRX(layer[wire, 2], [wire, (wire + 1) % n_qubits])
        return [qml.expval(qml.Z(wire)) for wire in range(n_qubits)]

    return TorchLayer(circuit, {"weights": (n_layers, n_qubits, 3)})


@intrinsic
def multiply_adds(typing_context, array, rounds):
    """Twelve independent chains, which is enough to fill every multiplier."""

    def generate(context, builder, signature, args):
        code = Code(builder, ir.FloatType(), 4, LANES)
        data = Scalars(code, context.make_array(array)(context, builder, args[0]).data)
        factor, chains = data[0], [Variable(data[k + 1]) for k in range(12)]
        for _ in code.range(Value(code, args[1])):
            for chain in chains:
                chain.value = chain.value * factor + factor
        data.write(code.index(16), sum(chain.value for chain in chains))

    return numba.void(array, rounds), generate


def peak_multiplies_per_second():
    spin = numba.njit(lambda array, rounds: multiply_adds(array, rounds))
    array, rounds = np.linspace(0.5, 1, 32, dtype="f"), 10**6
    return 12 * rounds / best_seconds(lambda: spin(array, rounds), BUDGET)


def numpy_step(layer, batch):
    rows = np.random.default_rng(0).normal(size=(batch, layer.n_inputs)).astype("f")

    def step():
        values, pullback = layer.numpy_step(rows)
        return pullback(values)

    return step


def parts(layer):
    return simulator_for(layer.circuit, torch.float32).runner.program.parts


def method(layer):
    first, *others = parts(layer)
    return "contraction" if not first.size else "light cones" if others else "one state"


def multiplies_per_amplitude(layer):
    [passes] = (part.passes for part in parts(layer))
    variants = [instruction.variant for instruction in passes.forward + passes.backward]
    return sum(MULTIPLIES[emit.__name__](*options) for emit, *options in variants)


def threads():
    row = table("qubits", "layers", "batch", "1 thread, ms", "2 threads, ms", "speed-up")
    for n_qubits, n_layers, batch in [HEADLINE] if SMOKE else [(8, 2, 4096), (12, 4, 1024)]:
        step, seconds = numpy_step(QuantumLayer(n_qubits, n_layers), batch), []
        for count in (2, 1):
            torch.set_num_threads(count)
            seconds.append(best_seconds(step, 3 * BUDGET))
        row(n_qubits, n_layers, batch, seconds[1] * 1e3, seconds[0] * 1e3, seconds[1] / seconds[0])


def main():
    torch.manual_seed(0)
    threads()
    use_cores(1)
    n_qubits, n_layers, batch = HEADLINE
    results = ("default.qubit, ms", "qverdict, ms", "speed-up")

    row = table("qubits", "layers", "batch", "method", *results)
    for shape in SHAPES:
        layer = QuantumLayer(*shape[:2])
        row(*shape, method(layer), *race(layer, shape[2]))

    row = table(f"encoding, {n_qubits} x {n_layers}, batch {batch}", "entangler", *results)
    for encoding, entangler in itertools.product(ENCODINGS, ENTANGLERS):
        layer = QuantumLayer(n_qubits, n_layers, encoding_type=encoding, entangler=entangler)
        row(encoding, entangler, *race(layer, batch))

    row = table("circuit", "PennyLane device", "PennyLane, ms", *results[1:])
    shnn = {"embedding_rotation": "Y", "entangler": "strongly_entangling", "readout": "first"}
    layers = {
        "default": QuantumLayer(n_qubits, n_layers),
        "SHNN": QuantumLayer(n_qubits, n_layers, **shnn),
        "a user's, with CRX": controlled_rotations(n_qubits, n_layers),
        "the same on atan(inputs)": controlled_rotations(n_qubits, n_layers, nonlinear=True),
    }
    for name, layer in list(layers.items())[1:]:
        row(name, "default.qubit", *race(layer, batch))
    for name in ("default", "a user's, with CRX"):
        peer = on_pennylane(layers[name], "lightning.qubit", "adjoint")
        row(name, "lightning.qubit", *race(layers[name], batch, peer))

    peak = peak_multiplies_per_second()
    print(f"\nPeak of this core: {2 * LANES * peak / 1e9:.0f} GFLOP/s in float32.")
    row = table(
        *("qubits", "layers", "batch", "multiplies an amplitude", "numpy_step, ms", "% of peak")
    )
    for n, depth, rows in (
        [(3, 4, 8)] if SMOKE else [(8, 3, 256), (8, 8, 256), (12, 8, 32), (16, 8, 8)]
    ):
        layer = QuantumLayer(n, depth)
        count, seconds = multiplies_per_amplitude(layer), best_seconds(numpy_step(layer, rows))
        row(
            n, depth, rows, count, seconds * 1e3, 100 * count * 2**n * rows / LANES / seconds / peak
        )


if __name__ == "__main__":
    main()
