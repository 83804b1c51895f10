"""Each route to probabilities, variances and matrix observables, against `default.qubit`."""

import numpy as np
import pennylane as qml
import pytest
import torch
from torch.testing import assert_close

from qverdict.circuits import TorchLayer
from qverdict.circuits.simulator import simulator_for, spectra

MATRIX = np.random.default_rng(0).normal(size=(4, 4, 2)) @ [1, 1j]
MATRIX = MATRIX + MATRIX.conj().T
ROUTES = {
    "words": {"AMPLITUDE_WORK": 10**9},
    "state": {"MOST_WORDS": 0, "CALL": 10**9, "HELD_AMPLITUDES": 2 * 2**7},
    "cones": {"MOST_WORDS": 0, "CALL": -(10**9)},
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_pennylanes_values_and_gradients(route, monkeypatch):
    for name, value in ROUTES[route].items():
        monkeypatch.setattr(spectra, name, value)

    @qml.qnode(qml.device("default.qubit", wires=7))
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs, range(7))
        for wire in (0, 2, 4, 1, 3, 5):
            qml.CRot(*w[wire], wires=[wire, wire + 1])
        return [
            qml.var(qml.Hermitian(MATRIX, [3, 1])),
            qml.probs([4, 0, 2]),
            qml.var(100 + qml.Z(5)),
            qml.expval(qml.Projector([1, 0], [6, 5])),
            *([] if route == "words" else [qml.probs([6, 0, 1, 2, 4, 3])]),
            qml.var(qml.Z(0) @ qml.Z(1)),
            qml.expval(qml.Y(2)),
        ]

    ours, theirs = (kind(circuit, {"w": (6, 3)}) for kind in (TorchLayer, qml.qnn.TorchLayer))
    theirs.load_state_dict(ours.state_dict())
    x, results = torch.randn(5, 7, dtype=torch.float64, requires_grad=True), []
    for layer in (ours.double(), theirs.double()):
        values = layer(x)
        results.append([values, *torch.autograd.grad(values.sin().sum(), [x, layer.w])])
    assert_close(*results, atol=1e-9, rtol=0)
    parts = simulator_for(ours.circuit, torch.float64).runner._parts
    assert len(parts) == (7 if route == "cones" else 1)
    assert isinstance(parts[0], spectra._FromWords) == (route == "words")


def test_a_vanishing_probability_keeps_a_logarithm(monkeypatch):
    monkeypatch.setattr(spectra, "AMPLITUDE_WORK", 10**9)

    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(inputs):
        qml.AngleEmbedding(inputs, range(2))
        return qml.probs([0, 1])

    assert TorchLayer(circuit, {})(torch.full((1, 2), 1e-3)).log().isfinite().all()
