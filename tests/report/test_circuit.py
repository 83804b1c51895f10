"""The circuit's drawing against PennyLane's own account of the circuit."""

from collections import Counter

import pennylane as qml
import pytest
import torch

from qverdict.circuits import QuantumLayer
from qverdict.circuits.circuit import Circuit
from qverdict.models import HybridBinaryClassifier
from qverdict.report.charts import Chart
from qverdict.report.figures.circuit import MOST_STRIPS, columns, draw_circuit
from qverdict.report.gates import Gate, describe, gates_of
from qverdict.report.rendering import figure_of


@pytest.mark.parametrize("encoding", ["angle", "reuploading", "iqp"])
@pytest.mark.parametrize("entangler", ["ring", "strongly_entangling", "hardware_efficient"])
def test_each_wire_meets_its_gates_in_pennylanes_order(encoding, entangler):
    layer = QuantumLayer(5, 3, encoding_type=encoding, entangler=entangler)
    names = {"Hadamard", "RX", "RY", "RZ", "Rot", "MultiRZ", "CNOT", "CZ"}
    (tape,), _ = qml.transforms.decompose(layer.tape(torch.rand(1, 5)), gate_set=names)
    placed = columns(describe(layer.circuit)[1], 5)
    drawn = [gate for column in placed for gate in column if gate.role != "readout"]
    for wire in range(5):
        expected = [tuple(op.wires) for op in tape.operations if wire in op.wires]
        assert [gate.wires for gate in drawn if wire in gate.wires] == expected
    for column in placed:
        crossed = [wire for gate in column for wire in range(min(gate.wires), max(gate.wires) + 1)]
        assert len(crossed) == len(set(crossed))


def test_a_users_circuit_keeps_its_wire_names_controls_and_roles():
    def own(inputs, weights):
        qml.RX(inputs[..., 0] * weights[0], "<a>")
        qml.ctrl(qml.RY, "b", control_values=[0])(weights[1], "<a>")
        qml.RZ(0.3, "b")
        return qml.probs(wires=["b"])

    wires, gates = describe(Circuit(own, (("weights", (2,)),), 2, ("<a>", "b")))
    assert wires == ["<a>", "b"]
    assert gates == [
        Gate("RX", (0,), "data"),
        Gate("RY", (1, 0), "trained", (False,)),
        Gate("RZ", (1,), "fixed"),
        Gate("probability", (1,), "readout"),
    ]


def test_drawing_leaves_the_random_state_alone():
    config = HybridBinaryClassifier(3, 2, 1).get_config()
    before = torch.get_rng_state()
    gates_of({"class": "qverdict.models.HybridBinaryClassifier", "config": config})
    assert torch.equal(before, torch.get_rng_state())


def test_a_wide_deep_circuit_wraps_at_a_phones_width_and_loses_no_gate():
    panels, left_out = draw_circuit("wide", *describe(QuantumLayer(16, 6).circuit))
    axes = figure_of(Chart("wide", "", panels)).axes
    labels = Counter(text.get_text() for ax in axes for text in ax.texts)
    assert (labels["RX"], labels["Rot"], labels["⟨Z⟩"], left_out) == (16, 96, 16, 0)
    assert all(0 < t.get_position()[0] < ax.get_xlim()[1] <= 340 for ax in axes for t in ax.texts)


def test_an_endless_circuit_says_how_much_is_left_out():
    panels, left_out = draw_circuit("deep", ["0"], [Gate("RY", (0,), "trained")] * 1000)
    axes = figure_of(Chart("deep", "", panels)).axes
    drawn = sum(text.get_text() == "RY" for ax in axes for text in ax.texts)
    assert (len(panels), drawn + left_out) == (MOST_STRIPS, 1000)
