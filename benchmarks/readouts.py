"""Each kind of readout, and pooling, forward plus backward on one core, beside `default.qubit`."""

from functools import partial

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

# qubits, batch
SHAPES = [(4, 64), (8, 256), (12, 64)]


def circuits(n_qubits):
    import numpy as np
    import pennylane as qml

    wires = range(n_qubits)
    matrix = np.random.default_rng(0).normal(size=(4, 4))

    def layered(readout):
        def circuit(inputs, weights):
            qml.AngleEmbedding(inputs, wires)
            qml.StronglyEntanglingLayers(weights, wires)
            return readout()

        return circuit

    def pooling(inputs, weights):
        qml.AngleEmbedding(inputs, wires)
        qml.StronglyEntanglingLayers(weights[:1], wires)
        alive = list(wires)
        while len(alive) > 1:
            for kept, dropped in zip(alive[::2], alive[1::2], strict=False):
                qml.IsingXX(weights[1, kept, 0], [kept, dropped])
                qml.cond(qml.measure(dropped), qml.Rot)(*weights[1, dropped], wires=kept)
            alive = alive[::2]
        return [qml.expval(qml.Z(0))]

    return {
        "expectations of Z": layered(lambda: [qml.expval(qml.Z(wire)) for wire in wires]),
        "probs of 2 qubits": layered(lambda: [qml.probs([0, 1])]),
        "probs of all": layered(lambda: [qml.probs(wires)]),
        "variances of Z": layered(lambda: [qml.var(qml.Z(wire)) for wire in wires]),
        "Hermitian on 2": layered(lambda: [qml.expval(qml.Hermitian(matrix + matrix.T, [0, 1]))]),
        "projector on 2": layered(lambda: [qml.expval(qml.Projector([0, 1], [0, 1]))]),
        "pooling": pooling,
    }


def step(layer, rows, outer):
    import torch

    values = layer(rows)
    return values, *torch.autograd.grad(values, [rows, layer.weights], outer)


def main():
    use_cores(1)
    import pennylane as qml
    import torch

    from qverdict.circuits import TorchLayer

    torch.manual_seed(0)
    row = table(
        *("readout", "qubits", "batch", "qverdict, ms", "against Z"),
        *("default.qubit, ms", "times faster"),
    )
    for n_qubits, batch in SHAPES[: 1 if SMOKE else None]:
        rows, plain = torch.rand(batch, n_qubits, requires_grad=True), None
        for name, circuit in circuits(n_qubits).items():
            qnode = qml.QNode(circuit, qml.device("default.qubit", wires=n_qubits))
            shapes = {"weights": (2, n_qubits, 3)}
            ours, theirs = TorchLayer(qnode, shapes), qml.qnn.TorchLayer(qnode, shapes)
            theirs.load_state_dict(ours.state_dict())
            assert ours.device_name == "qverdict", ours.fallback_reason
            outer = torch.randn(batch, ours.n_outputs) / batch
            steps = [partial(step, layer, rows, outer) for layer in (ours, theirs)]
            torch.testing.assert_close(*(own() for own in steps), atol=1e-5, rtol=0)
            mine, peer = best_seconds(steps[0], 0.3), best_seconds(steps[1], 0.3, at_least=1)
            plain = plain or mine
            row(name, n_qubits, batch, mine * 1e3, mine / plain, peer * 1e3, peer / mine)


if __name__ == "__main__":
    main()
