"""The default circuit, forward plus backward on one core, beside two simulators under `jax.jit`.

The peers run in a child process from their own environment:

    python -m venv .venv-bench && .venv-bench/bin/pip install -r envs/bench.txt
"""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

ROOT = Path(__file__).parent.parent
PEER_PYTHON = ROOT / ".venv-bench/bin/python"
# Qubits, layers, batch. Compiling the peers takes most of the time, and grows with the gates.
SHAPES = [(8, 2, 256), (4, 1, 32), (4, 2, 256), (6, 3, 1024), (12, 2, 64)]


def pennylane(n_qubits):
    import jax.numpy as jnp
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit", wires=n_qubits), interface="jax")
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(n_qubits))
        for layer in weights:
            for wire in range(n_qubits):
                qml.CNOT([wire, (wire + 1) % n_qubits])
            for wire in range(n_qubits):
                qml.Rot(*layer[wire], wires=wire)
        return [qml.expval(qml.Z(wire)) for wire in range(n_qubits)]

    return lambda inputs, weights: jnp.stack(circuit(inputs, weights), axis=1)


def tensorcircuit(n_qubits):
    import jax
    import jax.numpy as jnp
    import tensorcircuit as tc

    tc.set_backend("jax")

    def one_row(row, weights):
        circuit = tc.Circuit(n_qubits)
        for wire in range(n_qubits):
            circuit.rx(wire, theta=row[wire])
        for layer in weights:
            for wire in range(n_qubits):
                circuit.cnot(wire, (wire + 1) % n_qubits)
            for wire, (phi, theta, omega) in enumerate(layer):
                circuit.u(wire, theta=theta, phi=omega, lbd=phi)  # Rot, up to a global phase
        return jnp.stack([circuit.expectation_ps(z=[wire]).real for wire in range(n_qubits)])

    return jax.vmap(one_row, in_axes=(0, None))


PEERS = {"PennyLane + jax.jit": pennylane, "TensorCircuit-NG + jit": tensorcircuit}


def time_peer(build, inputs, weights, outer):
    """Seconds for a compiled step, and its values and gradients as lists."""
    import jax

    circuit = build(inputs.shape[1])

    @jax.jit
    def step(inputs, weights, outer):
        values, pullback = jax.vjp(circuit, inputs, weights)
        return values, *pullback(outer)

    arrays = jax.device_put((inputs, weights, outer))
    results = [result.tolist() for result in step(*arrays)]
    seconds = best_seconds(lambda: jax.block_until_ready(step(*arrays)), at_least=2, warm=True)
    return seconds, results


def serve(path):
    """In the peers' environment: replace each case in `path` with each peer's results."""
    import numpy as np

    cases = [[np.array(array, "f") for array in case] for case in pickle.loads(path.read_bytes())]
    results = [[time_peer(build, *case) for build in PEERS.values()] for case in cases]
    path.write_bytes(pickle.dumps(results))


def ask_peers(cases):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.pickle")
        path.write_bytes(pickle.dumps([[tensor.tolist() for tensor in case] for case in cases]))
        command = [PEER_PYTHON, "-m", "benchmarks.jit_peers", "--serve", path]
        if (done := subprocess.run(command, cwd=ROOT, capture_output=True, text=True)).returncode:
            sys.exit(done.stderr)
        return pickle.loads(path.read_bytes())


def draw(n_qubits, n_layers, batch):
    """A layer, with its inputs, its weights and the gradient of its values."""
    import torch

    from qverdict.circuits import QuantumLayer

    torch.manual_seed(0)
    layer = QuantumLayer(n_qubits, n_layers)
    inputs = torch.randn(batch, n_qubits, requires_grad=True)
    return layer, (inputs, layer.weights, torch.randn(batch, n_qubits) / batch**0.5)


def race(layer, case, peers):
    import torch

    inputs, weights, outer = case

    def step():
        values = layer(inputs)
        return values, *torch.autograd.grad(values, (inputs, weights), outer)

    peer_seconds, peer_results = zip(*peers, strict=True)
    for results in peer_results:
        # PennyLane's own float32 error reaches 7e-5 at 16 qubits.
        torch.testing.assert_close([*map(torch.tensor, results)], [*step()], atol=5e-4, rtol=1e-3)
    rows, grad = inputs.detach().numpy(), outer.numpy()
    ours = best_seconds(step), best_seconds(lambda: layer.numpy_step(rows)[1](grad))
    times = (each * 1e3 for each in (*peer_seconds, *ours))
    return *times, *(min(peer_seconds) / each for each in ours)


def main():
    if not PEER_PYTHON.exists():
        sys.exit(__doc__)
    times = [f"{name}, ms" for name in (*PEERS, "through torch", "on arrays")]
    row = table("qubits", "layers", "batch", *times, "speed-up through torch", "on arrays")
    shapes = [(3, 1, 8)] if SMOKE else SHAPES
    layers, cases = zip(*(draw(*shape) for shape in shapes), strict=True)
    for shape, *own in zip(shapes, layers, cases, ask_peers(cases), strict=True):
        row(*shape, *race(*own))


if __name__ == "__main__":
    use_cores(1)
    if "--serve" in sys.argv:
        serve(Path(sys.argv[-1]))
    else:
        main()
