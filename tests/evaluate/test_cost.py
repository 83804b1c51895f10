import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qverdict.circuits import TorchLayer
from qverdict.diagnostics import meyer_wallach
from qverdict.evaluate.cost import gradient_variance, model_cost, run_cost
from qverdict.models import HybridBinaryClassifier

INPUTS = np.random.default_rng(0).normal(size=(20, 6)).astype(np.float32)


def cost_of(run, epochs=3):
    return run_cost(run, INPUTS, rows_per_epoch=100, validation_rows=20, epochs=epochs)


def ring(model):
    """The default circuit, written out in PennyLane."""
    n_qubits = model.quantum.n_qubits

    @qml.qnode(qml.device("default.qubit"), diff_method="parameter-shift")
    def circuit(angles, weights, measure):
        for wire in range(n_qubits):
            qml.RX(angles[wire], wire)
        for layer in weights:
            for wire in range(n_qubits):
                qml.CNOT([wire, (wire + 1) % n_qubits])
            for wire in range(n_qubits):
                qml.Rot(*layer[wire], wire)
        return measure()

    return circuit


def test_meyer_wallach_of_known_states():
    product, ghz, w = np.ones(8), np.eye(8)[[0, 7]].sum(0), np.eye(8)[[1, 2, 4]].sum(0)
    states = np.array([state / np.linalg.norm(state) for state in (product, ghz, w)], complex)
    assert meyer_wallach(states) == pytest.approx([0, 1, 8 / 9])


@given(st.integers(1, 5), st.integers(0, 1000))
def test_meyer_wallach_agrees_with_pennylanes_purities(n_qubits, seed):
    state = np.random.default_rng(seed).normal(size=(2**n_qubits, 2)) @ [1, 1j]
    state /= np.linalg.norm(state)
    purities = [qml.math.purity(np.outer(state, state.conj()), [q]) for q in range(n_qubits)]
    assert meyer_wallach(state[None]) == pytest.approx(2 * (1 - np.mean(purities)), abs=1e-9)


def test_a_hybrids_costs_agree_with_pennylane(planted_run):
    model = HybridBinaryClassifier(6, 4, 2, init_seed=0)
    run, circuit, weights = planted_run(model), ring(model), model.quantum.weights
    angles = model.angles(torch.tensor(INPUTS))

    def readouts():
        return [qml.expval(qml.Z(wire)) for wire in range(4)]

    resources = qml.specs(circuit)(angles[0], weights, readouts)["resources"]
    cost = model_cost(run, seed=0)
    assert (cost["n_parameters"], cost["n_live_parameters"]) == (28 + 24 + 5, 28 + 20 + 5)
    assert (cost["n_qubits"], cost["depth"]) == (4, resources.depth)
    assert cost["encoding_one_qubit_gates"] == resources.gate_types["RX"]
    assert cost["trainable_one_qubit_gates"] == resources.gate_types["Rot"]
    assert cost["trainable_two_qubit_gates"] == resources.gate_sizes[2]
    assert cost["encoding_two_qubit_gates"] == 0

    with qml.Tracker(circuit.device) as tracker:
        sum(circuit(angles[0], weights, readouts)).backward()
    purities = [
        circuit(row, weights.detach(), lambda: [qml.purity([wire]) for wire in range(4)])
        for row in angles.detach()
    ]
    cost = cost_of(run)
    assert cost["hardware_executions"] == 3 * (100 * tracker.totals["simulations"] + 20)
    assert cost["meyer_wallach"] == pytest.approx(2 * (1 - np.mean(purities)), abs=1e-5)


def test_the_separable_twin_has_no_entanglement(planted_run):
    run = planted_run(HybridBinaryClassifier(6, 4, 2, init_seed=0, entangling=False))
    assert cost_of(run)["meyer_wallach"] == pytest.approx(0, abs=1e-6)


def test_the_frozen_twin_shifts_only_its_inputs(planted_run):
    run = planted_run(HybridBinaryClassifier(6, 4, 2, init_seed=0, frozen=True))
    assert cost_of(run)["hardware_executions"] == 3 * (100 * (1 + 2 * 4) + 20)


def test_gradient_variance_of_a_circuit_solved_by_hand():
    # RY(x) then RY(w) gives <Z> = cos(x + w), whose slope has variance 1/2 when w is spread wide.
    options = {"embedding_rotation": "Y", "entangler": "hardware_efficient", "entangling": False}
    model = HybridBinaryClassifier(6, 2, 1, init_strategy="normal", init_std=50, **options)
    state = torch.get_rng_state()
    assert gradient_variance(model, seed=0) == pytest.approx(0.5, abs=0.1)
    assert torch.equal(state, torch.get_rng_state())


def test_gradient_variance_ignores_training_and_falls_with_width():
    narrow, wide = (
        HybridBinaryClassifier(6, n_qubits, 6, init_strategy="normal", init_std=3)
        for n_qubits in (2, 7)
    )
    before = gradient_variance(narrow, seed=0)
    narrow.quantum.weights.data.zero_()
    assert gradient_variance(narrow, seed=0) == before
    assert gradient_variance(wide, seed=0) < before / 8


def test_what_has_no_meaning_is_empty(planted_run):
    run = planted_run(torch.nn.Linear(6, 1))
    cost = model_cost(run, seed=0) | cost_of(run, epochs=None)
    filled = {name for name, value in cost.items() if value is not None}
    assert filled == {"n_parameters", "n_live_parameters", "inference_seconds_per_row"}


def test_a_users_noisy_circuit_has_executions_but_no_pure_state(planted_run):
    @qml.qnode(qml.device("default.mixed", wires=1))
    def circuit(inputs, weight):
        qml.RX(inputs[..., 0], 0)
        qml.RY(weight[0], 0)
        qml.DepolarizingChannel(0.1, 0)
        return [qml.expval(qml.Z(0))]

    model = torch.nn.Sequential(torch.nn.Linear(6, 1), TorchLayer(circuit, {"weight": (1,)}))
    cost = cost_of(planted_run(model))
    assert (cost["hardware_executions"], cost["meyer_wallach"]) == (3 * (100 * 5 + 20), None)


def test_gradient_variance_is_free_of_shot_noise():
    exact, sampled = (HybridBinaryClassifier(6, 2, 1, shots=shots) for shots in (None, 10))
    assert gradient_variance(sampled, seed=0) == pytest.approx(gradient_variance(exact, seed=0))


def test_a_circuit_without_weights_has_no_gradient_variance(planted_run, tmp_path):
    (tmp_path / "fixed.py").write_text(
        "import pennylane as qml\n"
        "def embed(inputs):\n"
        "    qml.IQPEmbedding(inputs, wires=range(2))\n"
        "    return qml.expval(qml.X(0))\n"
    )
    model = HybridBinaryClassifier(6, 2, circuit=f"{tmp_path}/fixed.py:embed", weight_shapes={})
    cost = model_cost(planted_run(model), seed=0)
    assert (cost["n_live_parameters"], cost["gradient_variance"]) == (14 + 2, None)
