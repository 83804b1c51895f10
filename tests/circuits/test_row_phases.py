"""Phases that differ by row, whether they become a product of factors or one table."""

import numpy as np
import pennylane as qml
import pytest
import torch

from qverdict.circuits import load_circuit


@pytest.mark.parametrize(
    ("n_qubits", "n_phases"), [(1, 1), (2, 3), (4, 2), (5, 5), (6, 9), (5, 12)]
)
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.float64, 1e-12)])
def test_states_and_gradients_are_pennylanes(n_qubits, n_phases, dtype, error):
    random = np.random.default_rng(n_phases)
    masks = random.choice(np.arange(1, 2**n_qubits), n_phases, replace=False).tolist()

    def circuit(inputs, w):
        for wire in range(n_qubits):
            qml.RY(w[0, wire], wire)
        for wire in range(1, n_qubits):
            qml.CNOT([wire, wire - 1])
        qml.X(0)
        for at, mask in enumerate(masks):
            wires = [wire for wire in range(n_qubits) if mask >> wire & 1]
            qml.MultiRZ(inputs[..., at % n_qubits] * (at + 1) / 4, wires)
        for wire in range(n_qubits):
            qml.RY(w[1, wire], wire)
        return qml.expval(qml.Z(0) @ qml.X(n_qubits - 1) if n_qubits > 1 else qml.Z(0))

    layer = load_circuit(circuit, {"w": (2, n_qubits)}, n_qubits).to(dtype)
    assert layer.fallback_reason is None
    rows = torch.tensor(random.uniform(-4, 4, (19, n_qubits)), dtype=dtype, requires_grad=True)
    tape = qml.tape.make_qscript(circuit)(rows.double(), layer.w.detach().double())
    tape = tape.copy(measurements=[qml.state(), *tape.measurements])
    device = qml.device("default.qubit", wires=n_qubits)
    states, values = qml.execute([tape], device, diff_method="backprop")[0]
    np.testing.assert_allclose(layer.states(rows.detach()), states.detach(), atol=error)
    ours, theirs = (torch.autograd.grad(each.sum(), rows)[0] for each in (layer(rows), values))
    np.testing.assert_allclose(ours, theirs, atol=10 * error)
