"""Light cones and contractions, against whole states and tensor networks."""

import math

import numba
import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import given, settings
from torch.testing import assert_close

from qverdict.circuits import QuantumLayer, TorchLayer, load_circuit
from qverdict.circuits.simulator import arithmetic, planning, selection, simulator_for
from qverdict.circuits.simulator.compiled import backward, forward
from qverdict.errors import InputError
from tests.circuits.test_builtin import assert_matches_pennylane, described, with_gradients
from tests.circuits.test_custom import circuits, pair

LOCAL = ["brickwork", "hardware_efficient"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def force(monkeypatch, method):
    """Make `method` look cheapest."""
    if method == "contraction":
        monkeypatch.setattr(arithmetic, "WORK_PER_TERM", 0)
        monkeypatch.setattr(planning, "LEAST_STATE_WORK", 10**9)
    else:
        monkeypatch.setattr(planning, "MOST_TERMS", 0)
        monkeypatch.setattr(planning, "LEAST_STATE_WORK", 0)


@pytest.fixture(params=["contraction", "cones"])
def method(request, monkeypatch):
    force(monkeypatch, request.param)
    selection._built_in.cache_clear()
    yield request.param
    selection._built_in.cache_clear()


def program(layer):
    return simulator_for(layer.circuit, layer.weights.dtype).runner.program


def method_of(layer):
    parts = program(layer).parts
    return "contraction" if not parts[0].size else "cones" if len(parts) > 1 else "state"


def spread(n_qubits, n_layers, **options):
    return QuantumLayer(n_qubits, n_layers, init_strategy="normal", init_std=1.0, **options)


@pytest.mark.parametrize("entangler", LOCAL)
def test_sixteen_qubits_agree_with_default_qubit(entangler, method):
    options = {"encoding_type": "reuploading", "trainable_input_scaling": True}
    layer = spread(16, 2, entangler=entangler, **options if method == "cones" else {})
    assert method_of(layer) == method
    assert_matches_pennylane(layer, torch.randn(1, 16))


def on_tensors(layer, x):
    tape = described(layer, x.double()).copy()
    [tape], _ = qml.transforms.convert_to_numpy_parameters(tape)
    device = qml.device("default.tensor", wires=layer.n_qubits, method="mps", cutoff=0)
    read = tape.copy(measurements=tape.measurements[::7])
    return torch.tensor(np.array(qml.execute([read], device, diff_method=None)[0])).reshape(-1)


@pytest.mark.parametrize("entangler", LOCAL)
def test_fifty_qubits_agree_with_default_tensor(entangler):
    layer, x = spread(50, 2, entangler=entangler).double(), torch.randn(1, 50).double()
    assert_close(layer(x)[0, ::7], on_tensors(layer, x), atol=1e-9, rtol=0)


@pytest.mark.parametrize("entangler", LOCAL)
def test_both_methods_give_the_same_gradients_at_a_hundred_qubits(entangler, monkeypatch):
    layer, x = spread(100, 2, entangler=entangler), torch.randn(20, 100)
    assert method_of(layer) == "contraction"
    contracted = with_gradients(layer, layer, x)
    force(monkeypatch, "cones")
    assert method_of(layer.double()) == "cones"
    by_cones = with_gradients(layer, layer, x.double())
    selection._built_in.cache_clear()
    assert_close(contracted, by_cones, atol=1e-5, rtol=1e-5, check_dtype=False)


@pytest.mark.parametrize("forced", ["contraction", "cones"])
@settings(max_examples=20)
@given(drawn=circuits())
def test_random_circuits_agree_with_default_qubit_by_either_method(forced, drawn):
    ours, theirs = pair(drawn[0], {"w": 4}, qml.device("default.qubit", wires=drawn[1]))
    x = torch.randn(9, 3, dtype=torch.float64)
    with pytest.MonkeyPatch.context() as monkeypatch:
        force(monkeypatch, forced)
        values = [ours.double()(x.requires_grad_()), theirs.double()(x)]
    assert ours.device_name == "qverdict"
    outer = torch.randn_like(values[0])
    results = [
        (own, *torch.autograd.grad(own, [x, layer.w], outer, materialize_grads=True))
        for own, layer in zip(values, (ours, theirs), strict=True)
    ]
    assert_close(*results, atol=1e-6, rtol=1e-6)


def test_the_cheapest_method_is_chosen_and_its_work_is_linear_in_width():
    assert method_of(QuantumLayer(8, 2)) == "contraction"
    assert method_of(QuantumLayer(8, 4)) == "state"
    narrow, middle, wide = (program(QuantumLayer(n, 2)).work for n in (12, 24, 36))
    assert wide - middle == middle - narrow > 0


@pytest.mark.parametrize("entangler", [*LOCAL, "ring"])
def test_a_cone_is_what_moves_its_readout(entangler):
    layer, x = spread(12, 2, entangler=entangler).double(), torch.randn(12).double()
    moved = torch.autograd.functional.jacobian(layer, x).abs() > 1e-12
    cones = layer.light_cones()
    for readout, cone in enumerate(cones):
        [by_weights] = torch.autograd.grad(layer(x)[readout], layer.weights)
        assert set(np.flatnonzero(by_weights.abs() > 1e-12)) <= cone.weights
        assert set(np.flatnonzero(moved[readout])) <= cone.inputs <= set(cone.wires)
    # Without commutation, a chain of CZ would join every qubit before the readout's.
    widest = {"brickwork": 8, "hardware_efficient": 5, "ring": 12}[entangler]
    assert max(len(cone.wires) for cone in cones) == widest


def ladder(inputs, w, measure=lambda i: qml.expval(qml.X(i) @ qml.Z(i + 1) + 0.5 * qml.Y(i))):
    n = w.shape[1]
    qml.AngleEmbedding(torch.atan(inputs[..., :n]), range(n), "Y")
    for layer in w:
        for i in [*range(0, n - 1, 2), *range(1, n - 1, 2)]:
            qml.IsingZZ(layer[i], [i, i + 1])
        for i in range(n):
            qml.RX(layer[i] / 2, i)
    return [measure(i) for i in range(0, n - 1, 3)]


@pytest.mark.parametrize(
    "options", [{}, {"measure": lambda i: qml.probs([i + 1, i])}], ids=["words", "probabilities"]
)
def test_a_users_wide_circuit_starts_like_a_narrow_one_on_default_qubit(options):
    def function(inputs, w):
        return ladder(inputs, w, **options)

    layer, x = load_circuit(function, {"w": (2, 24)}, 24), torch.randn(3, 24, requires_grad=True)
    narrow = qml.QNode(function, qml.device("default.qubit", wires=8))
    theirs = torch.column_stack(narrow(x, layer.w[:, :8])[:2]).float()
    ours = layer(x)[:, : theirs.shape[1]]
    results = [(own, *torch.autograd.grad(own.cos().sum(), [x, layer.w])) for own in (ours, theirs)]
    assert_close(*results, atol=1e-5, rtol=1e-5)


def test_shots_of_a_wide_circuit_have_the_binomial_variance():
    layer, x = spread(24, 1, entangler="brickwork"), torch.randn(1, 24)
    exact, samples = layer(x)[0].detach(), layer(x.expand(5000, 24), shots=40, seed=0).detach()
    assert_close(samples.mean(0), exact, atol=0.01, rtol=0)
    assert_close(samples.var(0) * 40, 1 - exact**2, atol=0.08, rtol=0)


def test_bloch_vectors_are_pennylanes_and_need_no_whole_state():
    layer, x = spread(3, 2), torch.randn(2, 3)
    paulis = [qml.expval(pauli(i)) for i in range(3) for pauli in (qml.X, qml.Y, qml.Z)]
    [wanted] = qml.execute(
        [described(layer, x).copy(measurements=paulis)], qml.device("default.qubit")
    )
    found = layer.bloch_vectors(x).reshape(2, 9)
    np.testing.assert_allclose(found, torch.stack(wanted, 1).detach(), atol=1e-6)
    wide, x = spread(24, 1, entangler="brickwork"), torch.randn(2, 24)
    np.testing.assert_allclose(wide.bloch_vectors(x)[..., 2], wide(x).detach(), atol=1e-6)
    with pytest.raises(InputError, match="whole state of 24 qubits"):
        wide.states(x)


@pytest.mark.parametrize(
    ("options", "message", "depth"),
    [
        ({"entangler": "brickwork"}, "has 48 qubits", 5),
        ({"entangler": "hardware_efficient"}, "has 25 qubits", 9),
        ({"entangler": "ring"}, "has 100 qubits", 3),
    ],
)
def test_cones_that_are_too_wide_are_refused_with_the_depth_that_fits(options, message, depth):
    with pytest.raises(InputError, match=f"{message}.*n_layers: {depth} would fit"):
        QuantumLayer(100, 12, **options)
    QuantumLayer(100, depth, **options)
    with pytest.raises(InputError, match="too wide"):
        QuantumLayer(100, depth + 1, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding_type": "iqp"}, "has 100 qubits.*No depth"),
        ({"entangler": "brickwork", "device_name": "default.qubit"}, "on default.qubit"),
        ({"n_qubits": 1001}, "limit is 1,000"),
        ({"n_qubits": 250, "n_layers": 10**4, "entangler": "brickwork"}, "at least 80 qubits"),
    ],
)
def test_other_wide_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        QuantumLayer(**{"n_qubits": 100, "n_layers": 1, **options})


def test_a_users_circuit_that_cannot_be_split_is_refused():
    def deep(inputs, w):
        qml.AngleEmbedding(inputs, range(22))
        qml.BasicEntanglerLayers(w, range(22), qml.RY)
        return qml.expval(qml.Z(5))

    def branching(inputs, w):
        qml.RX(w[0, 0] if w[0, 0] > 0 else 0.0, 0)
        return qml.expval(qml.Z(0))

    device = qml.device("default.qubit", wires=22)
    for function, message in [
        (deep, r"has 22 qubits.*gates is 132, and a depth of \d+ would fit"),
        (branching, "reads the value.*limit is 20"),
    ]:
        with pytest.raises(InputError, match=message):
            TorchLayer(qml.QNode(function, device), {"w": (6, 22)})(torch.ones(1, 22))


def test_a_deep_stretch_takes_states_while_the_rest_is_contracted():
    def function(inputs, w):
        qml.AngleEmbedding(inputs[..., :4], range(4), "Y")
        qml.StronglyEntanglingLayers(w, range(4))
        for i in range(4, inputs.shape[-1]):
            qml.RX(inputs[..., i], i)
        return [qml.expval(qml.Z(i)) for i in range(inputs.shape[-1])]

    layer, x = load_circuit(function, {"w": (5, 4, 3)}, 40), torch.randn(9, 40, requires_grad=True)
    parts = simulator_for(layer.circuit, torch.float32).runner.program.parts
    assert {bool(part.size) for part in parts} == {False, True}
    deep = qml.QNode(function, qml.device("default.qubit"))(x[:, :4], layer.w)
    theirs = torch.column_stack([*deep, x[:, 4:].cos()]).float()
    results = [
        (own, *torch.autograd.grad(own.cos().sum(), [x, layer.w])) for own in (layer(x), theirs)
    ]
    assert_close(*results, atol=1e-5, rtol=1e-5)


@numba.njit
def step_in_numba(circuit, rows, weights, values, grad_rows, grad_weights, work):
    forward(circuit, rows, weights, values, work)
    backward(circuit, rows, weights, values, grad_rows, grad_weights, work)


@pytest.mark.parametrize("most_rows", [11, 2**20], ids=["states kept", "computed again"])
def test_numba_code_gets_the_numbers_of_numpy_step(method, most_rows):
    layer, rows = spread(12, 2, entangler="hardware_efficient"), np.float32(torch.randn(11, 12))
    circuit, weights = layer.compiled(np.float32), layer.weights.detach().numpy().ravel()
    ours = [np.full_like(like, math.nan) for like in (rows, rows, weights)]
    step_in_numba(circuit, rows, weights, *ours, circuit.workspace(most_rows))
    values, pullback = layer.numpy_step(rows)
    grad_rows, [grad_weights] = pullback(values)
    np.testing.assert_equal(ours, [values, grad_rows, grad_weights.ravel()])
    assert QuantumLayer(2, 1, shots=5).compiled(np.float32) is None
