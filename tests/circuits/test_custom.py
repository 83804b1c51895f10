"""Users' circuits, against `qml.qnn.TorchLayer`."""

import argparse
import copy
import dataclasses
import math
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import cloudpickle
import networkx as nx
import numpy as np
import pandas as pd
import pennylane as qml
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.testing import assert_close

from qverdict import usercode
from qverdict.circuits import MixedStateError, Noise, TorchLayer, custom, load_circuit
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.noise import check_noisy_size
from qverdict.circuits.simulator import planning, runner, spectra
from qverdict.errors import InputError

WIRES = range(3)


def pair(function, shapes=None, device=None, wrap=lambda qnode: qnode):
    """Our layer and PennyLane's, from one QNode and one seed."""
    qnode = wrap(qml.QNode(function, device or qml.device("default.qubit", wires=3)))
    layers = []
    for kind in (TorchLayer, qml.qnn.TorchLayer):
        torch.manual_seed(0)
        layers.append(kind(qnode, shapes or {"w": 3}))
    return layers


def with_gradients(layer, x, run=None):
    x = x.clone().requires_grad_()
    values = (run or layer)(x)
    outer = torch.cos(torch.arange(values.numel(), dtype=x.dtype)).reshape(values.shape) / 2
    sources = [x, *layer.parameters()]
    return values, *torch.autograd.grad(values, sources, outer, materialize_grads=True)


def assert_same(ours, theirs, x, device="qverdict"):
    assert_close(with_gradients(ours, x), with_gradients(theirs, x), atol=1e-5, rtol=1e-5)
    assert ours.device_name == device
    assert (ours.fallback_reason is None) == (device == "qverdict")


def encoded(middle, readout=lambda: [qml.expval(qml.Z(i)) for i in WIRES]):
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs[..., :3], WIRES)
        middle(inputs, w)
        qml.BasicEntanglerLayers(w[None], WIRES, qml.RY)
        return readout()

    return circuit


GATES = [
    *(qml.RX, qml.RY, qml.RZ, qml.Rot, qml.PhaseShift, qml.U3, qml.CRX, qml.CRY, qml.CRZ, qml.CRot),
    *(qml.IsingXX, qml.IsingYY, qml.IsingZZ, qml.SingleExcitation, qml.ControlledPhaseShift),
    *(qml.X, qml.Y, qml.Z, qml.H, qml.S, qml.T, qml.SX, qml.CNOT, qml.CNOT, qml.CY, qml.CZ),
    *(qml.SWAP, qml.ISWAP, qml.Toffoli),
]
ANGLES = [
    lambda x, w: w,
    lambda x, w: x,
    lambda x, w: x * w - 0.5,
    lambda x, w: torch.tensor(math.pi, dtype=x.dtype),
    lambda x, w: (1 - x) * x / 3 + w,
]


@st.composite
def circuits(draw):
    rng = random.Random(draw(st.integers(0, 2**32)))
    n = rng.randint(1, 5)
    steps = [
        (
            gate,
            rng.sample(range(n), gate.num_wires),
            [(rng.choice(ANGLES), rng.randrange(3), rng.randrange(4)) for _ in range(n_angles)],
        )
        for gate in rng.choices([g for g in GATES if g.num_wires <= n], k=rng.randint(0, 16))
        for n_angles in [gate.num_params if isinstance(gate.num_params, int) else 1]
    ]
    letters = rng.choice(["Z", "IZ", "IXYZ"])
    words = ["Z" * n, *("".join(rng.choices(letters, k=n)) for _ in range(rng.randint(0, 4)))]
    words += ["I" * i + "Z" + "I" * (n - i - 1) for i in range(n) if rng.random() < 0.5]
    words = [word for word in words[rng.random() < 0.5 :] if word.strip("I")] or words[:1]

    some = rng.sample(range(n), rng.randint(1, min(n, 3)))
    size, numbers = 2 ** len(some), np.random.default_rng(rng.randrange(2**32))
    matrix = numbers.normal(size=(size, size)) + 1j * numbers.normal(size=(size, size))
    others = [
        lambda: qml.probs(some),
        lambda: qml.var(qml.pauli.string_to_pauli_word(words[0])),
        lambda: qml.expval(qml.Hermitian(matrix + matrix.conj().T, some)),
        lambda: qml.var(qml.Hermitian(matrix + matrix.conj().T, some)),
        lambda: qml.expval(qml.Projector([wire % 2 for wire in some], some)),
        lambda: qml.expval(qml.Projector(matrix[0] / np.linalg.norm(matrix[0]), some)),
    ]
    others = rng.sample(others, rng.choice([0, 0, 1, 3]))

    def circuit(inputs, w):
        qml.RY(inputs[..., 0] + w[0], n - 1)
        for gate, wires, angles in steps:
            gate(*(angle(inputs[..., i], w[j]) for angle, i, j in angles), wires=wires)
        paulis = [qml.expval(qml.pauli.string_to_pauli_word(word)) for word in words]
        return paulis + [measure() for measure in others]

    return circuit, n


@settings(max_examples=30)
@given(circuits(), st.integers(1, 10))
def test_random_circuits_agree_with_default_qubit(drawn, n_rows):
    ours, theirs = pair(drawn[0], {"w": 4}, qml.device("default.qubit", wires=drawn[1]))
    x = torch.randn(n_rows, 3, dtype=torch.float64)
    mine, wanted = with_gradients(ours.double(), x), with_gradients(theirs.double(), x)
    assert ours.device_name == "qverdict"
    assert_close(mine, wanted, atol=1e-7, rtol=0)
    tape = ours.tape(x).copy(measurements=[qml.state()])
    (states,) = qml.execute([tape], ours.qnode.device, diff_method="backprop")
    np.testing.assert_allclose(ours.states(x), states.detach(), atol=1e-7)


def test_the_kernel_for_512_bit_vectors_agrees_too(monkeypatch):
    def circuit(inputs, w):
        qml.AmplitudeEmbedding(inputs, range(5), pad_with=0.0)
        qml.IQPEmbedding(inputs[..., :3], WIRES)
        qml.CRX(w[0], [0, 4])
        qml.StronglyEntanglingLayers(w.expand(2, 5, 3), range(5))
        return [qml.expval(qml.Z(i)) for i in range(5)]

    monkeypatch.setattr(planning, "vector_bytes", lambda: 64)
    assert_same(*pair(circuit, device=qml.device("default.qubit")), torch.randn(19, 21))
    assert_same(*pair(encoded(lambda x, w: None)), torch.randn(19, 3))


MATRIX = torch.linspace(-1, 1, 9).reshape(3, 3)
TRACEABLE = {
    "nonlinear": lambda x, w: qml.RY(torch.atan(x[..., 0] * w[1]) ** 2 + w.exp()[2], 1),
    "matrix": lambda x, w: qml.AngleEmbedding(torch.tanh(x @ MATRIX + w), WIRES, "Z"),
    "cubic": lambda x, w: qml.RX(x[..., 0] * x[..., 1] * w[0], 2),
    "where": lambda x, w: qml.RY(torch.where(x[..., 1] > 0, x[..., 0], -w[0]), 0),
    "detached": lambda x, w: qml.RY(x[..., 1].detach() * w[0], 0),
    "rearranged": lambda x, w: qml.RY(torch.cat([x.flip(-1), 2 * x], -1)[..., [0, 4]].sum(-1), 0),
    "rebuilt": lambda x, w: qml.RY(torch.tensor([w[0].detach()])[0], 0),
    "adjoint": lambda x, w: qml.adjoint(qml.IQPEmbedding)(x, WIRES),
    "controlled": lambda x, w: qml.ctrl(qml.RY, 1, control_values=0)(w[0], 2),
    "evolved": lambda x, w: qml.evolve(qml.X(0) @ qml.Y(1) - 0.5 * qml.Z(2), x[..., 0] * w[0]),
    "pauli": lambda x, w: qml.PauliRot(w[1] * x[..., 0], "XZY", WIRES),
    "unitary": lambda x, w: qml.QubitUnitary(qml.matrix(qml.Rot(0.1, 0.2, 0.3, 0)), 1),
}


@pytest.mark.parametrize("name", TRACEABLE)
def test_torch_functions_and_templates_run_on_the_simulator(name):
    assert_same(*pair(encoded(TRACEABLE[name])), torch.randn(5, 3))


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_a_tensor_made_from_a_list_has_no_gradient_as_in_torch():
    circuit = encoded(lambda x, w: qml.RY(torch.as_tensor([w[0], w[1]])[1], 0))
    assert_same(*pair(circuit), torch.randn(5, 3))


def test_amplitudes_on_some_named_wires_and_sums_of_words_run_on_the_simulator():
    def circuit(inputs, w):
        qml.AmplitudeEmbedding(inputs, ["c", "a"], pad_with=0.0, normalize=True)
        qml.CRot(*w, wires=["a", "b"])
        total = 0.5 * qml.X("a") @ qml.Z("b") - 2 * qml.Y("b") + 3 * qml.I("c")
        return [qml.expval(total), qml.expval(qml.Z("c"))]

    device = qml.device("default.qubit", wires=["a", "b", "c"])
    ours, theirs = pair(circuit, device=device)
    assert_same(ours, theirs, x := torch.randn(5, 3))
    assert_close(ours(x, shots=10**7, seed=0), theirs(x), atol=0.005, rtol=0)


def in_place(x, w):
    angles = x * 1
    view = angles[..., 0]
    angles *= 3
    qml.RY(view, 0)


def without_gradient(x, w):
    with torch.no_grad():
        angle = w[0] * 2
    qml.RY(angle, 0)


def reads_a_value_quietly(x, w):
    try:
        large = bool(x.max() > 1.5)
    except Exception:
        large = False
    qml.RY(float(large), 0)


OUTSIDE = torch.nn.Parameter(torch.tensor(0.3))
UNTRACEABLE = {
    "branch": lambda x, w: qml.X(0) if w[0] > 2 else None,
    "item": lambda x, w: qml.RY(w[0].item(), 0),
    "numpy": lambda x, w: qml.RY(np.sin(w.detach().numpy()[0]), 0),
    "parameter": lambda x, w: qml.RY(OUTSIDE * x[..., 0], 0),
    "bare parameter": lambda x, w: qml.RY(OUTSIDE, 0),
    "batch mean": lambda x, w: qml.RY((x - x.mean(0))[..., 0], 0),
    "batch clamp": lambda x, w: qml.RY(x[..., 0] / x.abs().max().clamp(min=1), 0),
    "batch size": lambda x, w: qml.RY(len(x) / 7, 0),
    "postselected": lambda x, w: qml.cond(qml.measure(0, postselect=1), qml.RY)(w[0], 1),
    "noncommuting": lambda x, w: qml.evolve(qml.X(0) + qml.Z(0), w[0]),
    "masked": lambda x, w: qml.AngleEmbedding(w[w < 2], WIRES),
    "counted": lambda x, w: qml.RY(len(torch.nonzero(w < 2)), 0),
    "sliced": lambda x, w: qml.AngleEmbedding(w[: (w < 2).sum()], WIRES),
    "in place": in_place,
    "no grad": without_gradient,
    "caught": reads_a_value_quietly,
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_what_a_trace_cannot_repeat_runs_on_pennylane(name):
    ours, theirs = pair(encoded(UNTRACEABLE[name]), device=qml.device("default.qubit"))
    assert_same(ours, theirs, torch.randn(5, 3) * 3, "default.qubit")


@pytest.mark.parametrize("source", [random, np.random, np.random.default_rng(0)])
def test_rare_random_gates_are_not_frozen_into_a_trace(source):
    ours, _ = pair(encoded(lambda x, w: qml.X(0) if source.random() < 1e-9 else None))
    assert ours.device_name == "default.qubit"


def test_changing_what_a_circuit_closes_over_changes_its_values():
    config, offsets, x = SimpleNamespace(scale=1.0), torch.zeros(3), torch.randn(4, 3)
    ours, theirs = pair(encoded(lambda x, w: qml.RY(config.scale * x[..., 0] + offsets[1], 0)))
    assert_same(ours, theirs, x)
    config.scale = 2.0
    assert_same(ours, theirs, x)
    offsets[1] = 1
    assert_same(ours, theirs, x)


OUTSIDE_VALUES = {
    "operator": (qml.Z(0) @ qml.X(1), qml.X(0) @ qml.Z(1), lambda op: qml.apply(op)),
    "wires": (qml.wires.Wires([0, 1]), qml.wires.Wires([1, 0]), qml.CNOT),
    "graph": (nx.path_graph(2), nx.path_graph(3), lambda g: [qml.CNOT(e) for e in g.edges]),
    "series": (pd.Series({"k": 1.0}), pd.Series({"k": 2.0}), lambda s: qml.RX(s["k"], 0)),
    "getattr": (SimpleNamespace(), SimpleNamespace(k=2), lambda c: qml.RX(getattr(c, "k", 1), 0)),
}


@pytest.mark.parametrize("name", OUTSIDE_VALUES)
def test_replacing_an_outside_object_changes_the_values(name):
    value, other, use = OUTSIDE_VALUES[name]
    ours, theirs = pair(encoded(lambda x, w: use(value)))
    assert_same(ours, theirs, torch.randn(4, 3))
    value = other
    assert_same(ours, theirs, torch.randn(4, 3))


def test_the_output_shape_follows_a_change_of_measurements():
    read = [0]
    ours, theirs = pair(
        encoded(lambda x, w: None, lambda: tuple(qml.expval(qml.Z(i)) for i in read))
    )
    for wire in (1, 2):
        read.append(wire)
        assert_same(ours, theirs, torch.randn(4, 3))


def by_shifts(qnode):
    """With a transform, which keeps it on PennyLane."""
    return qml.transforms.remove_barrier(qnode.update(diff_method="parameter-shift"))


HARD_TO_SPLIT = {
    "MultiRZ": lambda angle: qml.MultiRZ(angle, [0, 1]),
    "PauliRot": lambda angle: qml.PauliRot(angle, "XY", [0, 1]),
    "ChangeOpBasis": lambda angle: qml.change_op_basis(qml.CNOT([0, 1]), qml.RZ(angle, 1)),
}


@pytest.mark.parametrize("name", HARD_TO_SPLIT)
def test_a_batch_splits_into_rows_and_rows_join_into_a_batch(name):
    def circuit(inputs, w, column=(..., 0)):
        qml.AngleEmbedding(w, WIRES)
        HARD_TO_SPLIT[name](inputs[column])
        return [qml.expval(qml.Y(0)), qml.var(qml.Z(1))]

    def batched(inputs, w):
        return circuit(inputs, w)

    (ours, theirs), x = pair(batched), torch.randn(2, 3)
    shifted, _ = pair(batched, wrap=by_shifts)
    assert_same(shifted, theirs, x, "default.qubit")
    assert ours.gate_counts()["shift_executions"] == 1 + 2 * 4
    one_row, _ = pair(lambda inputs, w: circuit(inputs, w, 0))
    assert one_row.tape(x).batch_size == 2
    assert_close(one_row(x, noise=Noise(0.0)), theirs(x), atol=1e-5, rtol=0)


def test_a_template_with_weights_for_each_row_runs_by_parameter_shift():
    circuit = encoded(
        lambda x, w: qml.BasicEntanglerLayers((x * w)[..., None, :], WIRES),
        lambda: qml.probs([0]),
    )
    ours, _ = pair(circuit, wrap=by_shifts)
    assert_same(ours, pair(circuit)[1], torch.randn(2, 3), "default.qubit")


def test_time_evolution_is_scored_under_noise():
    ours, theirs = pair(encoded(lambda x, w: qml.evolve(qml.X(0) @ qml.Y(1), w[0])))
    assert_close(ours(x := torch.randn(2, 3), noise=Noise(0.0)), theirs(x), atol=1e-5, rtol=0)


def test_arguments_of_the_wrong_type_are_named():
    ours, _ = pair(encoded(lambda x, w: None))
    with pytest.raises(InputError, match="torch tensor, not ndarray"):
        ours(np.zeros((2, 3)))
    with pytest.raises(InputError, match="must be a Noise"):
        ours(torch.zeros(2, 3), noise=0.1)


def test_a_method_sees_its_objects_changes_through_other_methods():
    class Model:
        depth = 1

        def entangle(self, w):
            for _ in range(self.depth):
                qml.BasicEntanglerLayers(w[None], WIRES)

        def circuit(self, inputs, w):
            qml.AngleEmbedding(inputs, WIRES)
            self.entangle(w)
            return qml.expval(qml.Z(2))

    ours, theirs = pair((model := Model()).circuit)
    for model.depth in (1, 2):
        assert_same(ours, theirs, torch.randn(2, 3))


READOUTS = {
    "lone": (lambda: qml.expval(qml.X(0)), "qverdict"),
    "list of one": (lambda: [qml.expval(qml.X(0))], "qverdict"),
    "tuple": (lambda: (qml.expval(qml.Z(0)), qml.expval(qml.Z(0) @ qml.Y(1))), "qverdict"),
    "lists": (lambda: tuple([qml.expval(p(i)) for i in WIRES] for p in (qml.Z, qml.X)), "qverdict"),
    "probabilities": (lambda: qml.probs([2, 0]), "qverdict"),
    "all probabilities": (qml.probs, "qverdict"),
    "tuple of probabilities": (lambda: (qml.probs([0]), qml.probs([2])), "qverdict"),
    "mixed": (lambda: [qml.var(qml.Z(0)), qml.probs([1]), qml.expval(qml.Y(2))], "qverdict"),
    "hermitian": (lambda: qml.expval(qml.Hermitian(np.diag([2.0, 1]), 0)), "qverdict"),
    "rotated probabilities": (lambda: qml.probs(op=qml.X(0)), "default.qubit"),
    "purity": (lambda: qml.purity([0]), "default.qubit"),
}


@pytest.mark.parametrize("name", READOUTS)
def test_outputs_have_pennylanes_shapes(name):
    readout, device = READOUTS[name]
    ours, theirs = pair(encoded(lambda x, w: None, readout))
    for shape in [(3,), (1, 3), (2, 4, 3), (2, 5)]:
        assert_same(ours, theirs, torch.randn(shape), device)


def test_transforms_noisy_devices_and_shots_stay_on_pennylane():
    circuit, x = encoded(lambda x, w: None), torch.randn(2, 3)
    mixed = qml.device("default.mixed", wires=3)
    noisy = qml.noise.insert(mixed, qml.BitFlip, 0.2)
    assert_same(*pair(circuit, device=noisy), x, "default.mixed")
    skewed = qml.noise.insert(qml.device("default.qubit", wires=3), qml.RX, 0.2)
    assert_same(*pair(circuit, device=skewed), x, "default.qubit")
    ours, theirs = pair(circuit, wrap=lambda qnode: qml.noise.insert(qnode, qml.RX, 0.2))
    assert_same(ours.exact(), theirs, x, "default.qubit")
    assert_close(ours(x, noise=Noise(0.0)), theirs(x), atol=1e-5, rtol=0)
    sampled, _ = pair(circuit, wrap=lambda qnode: qml.set_shots(qnode, 4))
    assert (sampled.device_name, sampled.exact().device_name) == ("default.qubit", "qverdict")
    assert set((sampled(x) * 2).flatten().tolist()) <= {-2, -1, 0, 1, 2}


@pytest.mark.parametrize(
    "init",
    [None, torch.nn.init.normal_, {"a": torch.tensor(2.0), "b": torch.nn.init.uniform_}],
)
def test_parameters_are_named_and_drawn_as_pennylanes(init):
    @qml.qnode(qml.device("default.qubit", wires=1))
    def circuit(inputs, a, b):
        qml.Rot(inputs[..., 0], a, b[1, 0], 0)
        return qml.expval(qml.X(0))

    states = []
    for kind in (TorchLayer, qml.qnn.TorchLayer):
        torch.manual_seed(1)
        states.append(kind(circuit, {"a": 1, "b": (2, 1)}, init).state_dict())
    assert_close(*states, atol=0, rtol=0)


FILE = """
import pennylane as qml

def ansatz(w):
    for i in range(3):
        qml.CRX(w[0, i], [i, (i + 1) % 3])
        qml.RY(w[1, i], i)
    return [qml.expval(qml.Z(i)) for i in range(3)]

def batched(inputs, w):
    for i in range(3):
        qml.RY(inputs[..., i], i)
    return ansatz(w)

def one_row(inputs, w):
    for i in range(3):
        qml.RY(inputs[i], i)
    return ansatz(w)

def branching(inputs, w):
    for i in range(3):
        qml.RY(inputs[i] if inputs[i] < 100 else 0.0, i)
    return ansatz(w)

def measuring(inputs, w):
    qml.RY(inputs[0], 0)
    qml.cond(qml.measure(0, reset=True), qml.RY)(inputs[1], 1)
    return qml.expval(qml.Z(1))

def silent(inputs, w):
    qml.RY(inputs[0], 0)

qnode = qml.QNode(one_row, qml.device("default.qubit", wires=3))
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "mine.py").write_text(FILE)
    return path


@pytest.mark.parametrize(
    ("name", "options", "device"),
    [
        ("batched", {}, "qverdict"),
        ("one_row", {}, "qverdict"),
        ("qnode", {}, "qverdict"),
        ("branching", {}, "default.qubit"),
        ("qnode", {"device_name": "lightning.qubit"}, "lightning.qubit"),
    ],
)
def test_a_file_gives_one_layer_however_it_is_written(file, name, options, device):
    layer = load_circuit(f"{file}:{name}", {"w": [2, 3]}, 3, **options)
    exec(FILE, names := {})
    _, theirs = pair(names["batched"], {"w": (2, 3)})
    theirs.load_state_dict(layer.state_dict())
    x = torch.randn(3, 3)  # square, so that rows could pass for columns
    assert_same(cloudpickle.loads(cloudpickle.dumps(copy.deepcopy(layer))), theirs, x, device)
    assert_close(layer(x, noise=Noise(0.0)), theirs(x), atol=1e-5, rtol=0)
    assert_close(torch.from_numpy(layer.numpy_step(x.numpy())[0]), theirs(x))
    assert (layer.n_qubits, layer.n_inputs, layer.n_outputs) == (3, 3, 3)
    assert list(layer.gate_counts().values())[1:] == [3, 0, 3, 3, 1 + 6 + 6 + 12]


def test_a_separable_twin_loses_its_controlled_rotations(file):
    layer, x = (
        load_circuit(f"{file}:one_row", {"w": [2, 3]}, 3, entangling=False),
        torch.randn(4, 3),
    )
    assert_close(layer(x), torch.cos(x + layer.w[1]))


def test_a_mid_circuit_measurement_gets_the_wire_that_it_needs(file):
    layer, x = load_circuit(f"{file}:measuring", {"w": 1}, 2), torch.randn(3, 2)
    expected = 1 - torch.sin(x[:, :1] / 2) ** 2 * (1 - torch.cos(x[:, 1:]))
    assert_close(layer(x), expected)
    assert_close(layer(x, noise=Noise(0.0)), expected)


def test_an_edited_file_is_read_again(file):
    load_circuit(f"{file}:batched", {"w": [2, 3]}, 3)
    file.write_text(FILE.replace("qml.Z(i)) for i in range(3)", "qml.Z(i)) for i in range(2)"))
    assert load_circuit(f"{file}:batched", {"w": [2, 3]}, 3).n_outputs == 2


@pytest.mark.parametrize(
    ("name", "shapes", "n_qubits", "message"),
    [
        ("batchd", {"w": [2, 3]}, 3, 'Did you mean "batched"'),
        ("batched", {"v": [2, 3]}, 3, "weight_shapes"),
        ("batched", {"w": [2, 2]}, 3, "does not fit.*IndexError"),
        ("batched", {"w": [2, 0]}, 3, "weight_shapes.w"),
        ("batched", {"w": [2, 3]}, 2, "does not fit 2 inputs"),
        ("batched", {"w": [2, 3]}, 3000, "limit is 1,000"),
        ("silent", {"w": 1}, 1, "must return measurements"),
    ],
)
def test_a_circuit_that_does_not_fit_is_refused(file, name, shapes, n_qubits, message):
    with pytest.raises(InputError, match=message):
        load_circuit(f"{file}:{name}", shapes, n_qubits)


def test_a_file_that_does_not_import_is_refused(file):
    with pytest.raises(InputError, match=r"file\.py:name"):
        load_circuit(str(file), {}, 2)
    with pytest.raises(InputError, match="cannot be read: No such file"):
        load_circuit(f"{file}x:f", {}, 2)
    file.write_text("import not_installed_anywhere")
    with pytest.raises(InputError, match=r"does not import.*not_installed_anywhere"):
        load_circuit(f"{file}:f", {}, 2)


def test_a_function_or_qnode_is_taken_as_its_file_is(file):
    exec(FILE, names := {})
    x, values = torch.randn(4, 3), []
    for source in (f"{file}:batched", names["batched"], names["qnode"]):
        torch.manual_seed(0)
        values.append(load_circuit(source, {"w": [2, 3]}, 3)(x))
    assert_close(values[1:], [values[0]] * 2)


@pytest.mark.parametrize("name", ["one_row", "qnode"])
def test_a_layer_pickles_by_its_source(file, name, monkeypatch):
    layer, x = load_circuit(f"{file}:{name}", {"w": [2, 3]}, 3), torch.randn(4, 3)
    file.unlink()
    monkeypatch.setattr(usercode, "_unrecorded", usercode.Loaded())  # as in a new process
    for twin in (layer, layer.exact()):
        twin = pickle.loads(pickle.dumps(twin))
        assert twin.circuit.function is not layer.circuit.function
        assert torch.equal(twin(x), layer(x))


def test_threads_with_their_own_generators_give_the_numbers_of_the_global_one():
    def run(seed, generator=None):
        GENERATOR.set(generator)
        exec(FILE, names := {})  # a new function, and so a new trace
        function = names["branching" if seed % 2 else "batched"]
        layer = load_circuit(function, {"w": [2, 3]}, 3, shots=50)
        return layer(torch.ones(2, 3)), layer.exact()(torch.ones(2, 3), noise=Noise(0.1))

    serial = [(torch.manual_seed(seed), run(seed))[1] for seed in range(8)]
    before = torch.get_rng_state()
    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(lambda k: run(k, torch.Generator().manual_seed(k)), range(8)))
    assert_close(threaded, serial, atol=0, rtol=0)
    assert torch.equal(before, torch.get_rng_state())


DAMPING = {qml.noise.op_eq(qml.RY): qml.noise.partial_wires(qml.AmplitudeDamping, 0.2)}
MISREADING = {qml.noise.meas_eq(qml.expval): qml.noise.partial_wires(qml.BitFlip, 0.1)}


def on_mixed(*maps):
    return qml.add_noise(qml.device("default.mixed", wires=3), qml.NoiseModel(*maps))


@pytest.mark.parametrize("position", ["all", "end"])
def test_a_devices_noise_stays_under_further_noise(position):
    circuit, x = encoded(lambda x, w: None), torch.randn(3, 3)
    ours, _ = pair(circuit, device=on_mixed(DAMPING))
    both = partial(qml.noise.insert, op=qml.DepolarizingChannel, op_args=0.05, position=position)
    _, theirs = pair(circuit, device=on_mixed(DAMPING), wrap=both)
    assert_close(ours(x, noise=Noise(0.05, position)), theirs(x), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "device",
    [
        on_mixed(DAMPING, MISREADING),
        qml.noise.insert(qml.device("default.mixed", wires=3), qml.BitFlip, 0.1),
        qml.noise.insert(qml.device("default.qubit", wires=3), qml.RX, 0.2),
    ],
)
def test_a_sweep_starts_from_the_noisy_devices_own_readouts(device):
    (ours, theirs), x = pair(encoded(lambda x, w: None), device=device), torch.randn(3, 3)
    assert_close(ours(x, noise=Noise(1e-7)), theirs(x), atol=1e-5, rtol=0)
    assert torch.equal(ours(x, shots=9, seed=1), ours(x, shots=9, seed=1))


def test_noise_is_refused_on_a_device_whose_own_is_unknown():
    ours, _ = pair(encoded(lambda x, w: None), device=qml.device("reference.qubit", wires=3))
    with pytest.raises(InputError, match="Noise cannot be added"):
        ours(torch.zeros(1, 3), noise=Noise(0.1))


MIXING = {
    "norm": lambda x: x / torch.norm(x),
    "centred": lambda x: x - x.mean(0),
    "flipped": lambda x: x.flip(0),
    "clamped": lambda x: x / x.abs().max().clamp(min=1),
    "only in batches": lambda x: x[:, :3] / x.norm(),
    "large batches": lambda x: x * (2 if len(x) > 6 else 1),
}


@pytest.mark.parametrize("device_name", [None, "default.qubit"])
@pytest.mark.parametrize("name", MIXING)
def test_a_loaded_circuit_gives_each_row_what_pennylane_gives_it_alone(name, device_name):
    def circuit(inputs, w):
        return encoded(lambda x, w: None)(MIXING[name](inputs), w)

    layer, x = load_circuit(circuit, {"w": 3}, 3, device_name=device_name), torch.randn(7, 3) * 2
    _, theirs = pair(circuit)
    theirs.load_state_dict(layer.state_dict())
    alone = torch.vstack([theirs(row[None] if "only" in name else row) for row in x])
    assert_close([layer(x), layer(x, noise=Noise(0))], [alone] * 2, atol=1e-5, rtol=0)
    assert layer.device_name == (device_name or "qverdict")


@dataclasses.dataclass(slots=True)
class Settings:
    k0: float = 1.0


@pytest.mark.parametrize(
    ("settings", "read"),
    [
        (argparse.Namespace(k0=1.0), lambda args: vars(args)["k0"]),
        (argparse.Namespace(k0=1.0), lambda args: getattr(args, f"k{0}")),
        (Settings(), lambda args: dataclasses.asdict(args)["k0"]),
        (Settings(), lambda _: float(os.environ["ANGLE"])),
        (Settings(), lambda _: float(os.getenv("ANGLE"))),
    ],
)
def test_values_read_without_their_name_are_followed(settings, read, monkeypatch):
    ours, theirs = pair(encoded(lambda x, w: qml.RY(read(settings), 0)))
    for settings.k0 in (1.0, 2.0):
        monkeypatch.setenv("ANGLE", str(settings.k0))
        assert_same(ours, theirs, torch.randn(2, 3))


def test_a_branch_on_the_size_of_the_batch_is_followed():
    ours, theirs = pair(encoded(lambda x, w: qml.X(0) if len(x) > 8 else None))
    for n_rows in (2, 9, 1):
        assert_same(ours, theirs, torch.randn(n_rows, 3))


def test_forward_mode_differentiation_gets_its_tangent():
    (ours, theirs), (x, dx) = pair(encoded(lambda x, w: None)), torch.randn(2, 4, 3)
    _, wanted = torch.autograd.functional.jvp(theirs, x, dx)
    with forward_ad.dual_level():
        assert_close(forward_ad.unpack_dual(ours(forward_ad.make_dual(x, dx))).tangent, wanted)
    assert_close(torch.func.jvp(ours, (x,), (dx,))[1], wanted)


def test_replacing_the_qnode_its_device_or_a_weight_takes_effect():
    layers, x = pair(encoded(lambda x, w: None)), torch.randn(2, 3)
    layers[0](x)
    other = qml.QNode(encoded(lambda x, w: qml.H(1), qml.probs), layers[0].qnode.device)
    weight = torch.randn(3, requires_grad=True)
    for layer in layers:
        layer.qnode = other
    assert layers[0].n_outputs == 8
    assert_same(*layers, x)
    for layer in layers:
        layer.qnode_weights["w"] = weight
    assert_same(*layers, x)
    assert_close(*(torch.autograd.grad(layer(x)[0, 0], weight) for layer in layers))
    layers[0].device = on_mixed(DAMPING)
    assert_same(*layers, x, "default.mixed")


def test_a_replaced_parameter_takes_effect():
    (ours, theirs), x = pair(encoded(lambda x, w: None)), torch.randn(2, 3)
    theirs.load_state_dict(state := {"w": torch.randn(3)})
    assert_close(torch.func.functional_call(ours, state, x), theirs(x))


@pytest.mark.parametrize("shots", [20, (10, 10, 30)])
@pytest.mark.parametrize("readout", ["lone", "tuple", "mixed"])
def test_a_seeded_device_draws_the_same_shots(shots, readout):
    circuit, x = encoded(lambda x, w: None, READOUTS[readout][0]), torch.randn(4, 3)
    wrap = partial(qml.set_shots, shots=shots)
    ours, theirs = (
        pair(circuit, device=qml.device("default.qubit", wires=3, seed=7), wrap=wrap)[which]
        for which in (0, 1)
    )
    assert_close([ours(x), ours(x[0])], [theirs(x), theirs(x[0])])
    assert ours(x, seed=0).shape == theirs(x).shape


def test_pennylanes_tools_see_the_circuit():
    (ours, theirs), x = pair(encoded(lambda x, w: None)), torch.randn(3)
    assert "AngleEmbedding" in qml.draw(ours)(x) == qml.draw(theirs)(x)
    assert qml.specs(ours)(x).resources == qml.specs(theirs)(x).resources
    assert "AngleEmbedding" in str(qml.specs(ours)(x))
    assert_close(ours(inputs=x), theirs(inputs=x))


def test_the_input_argument_can_be_renamed():
    TorchLayer.set_input_argument("x")
    try:
        assert_same(*pair(lambda x, w: encoded(lambda x, w: None)(x, w)), torch.randn(2, 3))
    finally:
        TorchLayer.set_input_argument()


@pytest.mark.parametrize("readout", ["lone", "list of one", "tuple", "probabilities"])
def test_a_vector_of_one_number_serves_as_an_angle(readout):
    def circuit(inputs, w):
        qml.RX(inputs, 0)
        qml.RY(w, 0)
        qml.CNOT([0, 1])
        return READOUTS[readout][0]()

    (ours, theirs), x = pair(circuit, {"w": (1,)}), torch.randn(4, 1)
    assert_close(with_gradients(ours, x[0]), with_gradients(theirs, x[0]))
    alone = torch.stack([theirs(row) for row in x], int(readout == "tuple"))
    assert_close(ours(x).flatten(), alone.flatten())
    assert_close(ours(x, noise=Noise(0)), ours(x), atol=1e-5, rtol=0)
    assert ours.device_name == "qverdict"


def test_a_vector_or_a_number_for_one_angle_is_read_as_pennylane_reads_it():
    ours, theirs = pair(lambda inputs, w: qml.expval(qml.RX(inputs * w, 0) and qml.Z(0)), {"w": 1})
    for x in (torch.randn(5), torch.tensor(0.3)):
        assert_close(ours(x), theirs(x))


def test_a_tuple_of_unequal_sizes_is_refused_as_by_pennylane():
    ours, theirs = pair(encoded(lambda x, w: None, lambda: (qml.probs([0]), qml.probs([1, 2]))))
    with pytest.raises(RuntimeError):
        theirs(torch.zeros(2, 3))
    with pytest.raises(InputError, match=r"not \[2, 4\]. Return a list"):
        ours(torch.zeros(2, 3))


@pytest.mark.parametrize(
    ("middle", "device", "depth", "gates", "shifts"),
    [
        (lambda x, w: qml.cond(qml.measure(1), qml.RY)(w[0], 0), "qverdict", 7, 4, 15),
        (lambda x, w: qml.DepolarizingChannel(0.1, 0), "default.mixed", 5, 3, 13),
    ],
)
def test_a_circuit_with_no_pure_state_runs_and_is_counted(middle, device, depth, gates, shifts):
    layer, x = load_circuit(encoded(middle), {"w": 3}, 3), torch.randn(2, 3)
    _, theirs = pair(
        encoded(middle), device=qml.device(device.replace("qverdict", "default.qubit"))
    )
    theirs.load_state_dict(layer.state_dict())
    assert_same(layer, theirs, x, device)
    assert_same(layer.exact(), theirs, x, device)
    assert_close(layer(x, noise=Noise(0)), theirs(x), atol=1e-5, rtol=0)
    assert list(layer.gate_counts().values()) == [depth, 3, 0, gates, 3, shifts]
    assert layer.gate_counts(frozen=True)["shift_executions"] == 7
    with pytest.raises(MixedStateError):
        layer.states(x)


EXPONENTIALS = {
    "exp": lambda angle: qml.exp(qml.X(0) @ qml.Y(1), 1j * angle),
    "evolve": lambda angle: qml.evolve(qml.X(0) @ qml.Y(1), angle),
    "sum": lambda angle: qml.evolve(qml.X(0) @ qml.Y(1) + 0.5 * qml.Z(0) @ qml.Z(2), angle),
    "scaled": lambda angle: qml.exp(qml.s_prod(2.0, qml.X(0)), 1j * angle),
    "adjoint": lambda angle: qml.adjoint(qml.evolve(2 * qml.X(0), angle)),
}


@pytest.mark.parametrize("column", [0, (..., 0)])
@pytest.mark.parametrize("name", EXPONENTIALS)
def test_exponentials_of_the_inputs_are_scored_under_noise(name, column):
    circuit, x = encoded(lambda x, w: EXPONENTIALS[name](x[column])), torch.randn(2, 3).double()
    layer = load_circuit(circuit, {"w": 3}, 3).double()

    def as_matrix(x, w):
        with qml.QueuingManager.stop_recording():
            op = EXPONENTIALS[name](x[0])
        qml.QubitUnitary(op.matrix(), op.wires)

    qnode = qml.QNode(encoded(as_matrix), qml.device("default.mixed"))
    qnode = qml.noise.insert(qnode, qml.BitFlip, 0.05)
    wanted = torch.tensor([qnode(row.numpy(), layer.w.numpy(force=True)) for row in x])
    assert_close(layer(x, noise=Noise(0.05, channel="bit_flip")), wanted, atol=1e-5, rtol=0)
    check_noisy_size(layer.tape(x[:1]))


@pytest.mark.parametrize("bits", [lambda x: x, lambda x: (x > 0.5).int()])
def test_basis_embedding_runs_on_the_simulator(bits):
    def circuit(inputs, w):
        qml.BasisEmbedding(bits(inputs), WIRES)
        qml.BasicEntanglerLayers(w[None], WIRES, qml.RY)
        return qml.probs(WIRES)

    (ours, theirs), x = pair(circuit), torch.tensor([[0.0, 1, 1], [1, 0, 0], [1, 1, 0]])
    row_by_row = with_gradients(theirs, x, lambda x: torch.stack([*map(theirs, x)]))
    assert_close(with_gradients(ours, x), row_by_row)
    assert ours.device_name == "qverdict"
    assert_close(ours(x, noise=Noise(0)), row_by_row[0], atol=1e-5, rtol=0)
    if bits(x) is x:
        with pytest.raises(InputError, match=r"0 and 1, not 0\.5"):
            ours(x / 2)


def test_probabilities_from_amplitudes_keep_their_gradient_when_states_are_not_kept(monkeypatch):
    def circuit(inputs, w):
        qml.AmplitudeEmbedding(inputs, range(5), pad_with=0.0)
        qml.StronglyEntanglingLayers(w.expand(2, 5, 3), range(5))
        return qml.probs([3, 1])

    monkeypatch.setattr(runner, "MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(spectra, "HELD_AMPLITUDES", 32 * 20)
    ours, theirs = pair(circuit, device=qml.device("default.qubit"))
    assert_same(ours, theirs, x := torch.randn(37, 21))
    assert_close(torch.from_numpy(ours.numpy_step(x.numpy())[0]), theirs(x))
    assert_close(ours(x[:2], shots=10**5, seed=0), theirs(x[:2]), atol=0.01, rtol=0)


def test_a_layer_says_why_it_runs_on_pennylane():
    assert "through item" in pair(encoded(UNTRACEABLE["item"]))[0].fallback_reason


def test_looking_at_a_random_circuit_leaves_the_global_generators_where_they_were():
    def draw():
        return random.random() + np.random.random() + torch.rand(()).item()

    results = []
    for look in (False, True):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        if look:
            layer = load_circuit(
                lambda inputs: encoded(lambda x, w: qml.RX(draw(), 0))(inputs, MATRIX[0]), {}, 3
            )
            assert layer.fallback_reason == "it draws random numbers"
        results.append(draw())
    assert results[0] == results[1]


def test_a_torch_layer_pickled_by_the_first_release_opens():
    (ours, theirs), opened = pair(encoded(lambda x, w: None)), object.__new__(custom.TorchLayer)
    stored = [*vars(torch.nn.Module()), "backend", "_shots", "_seeds", "circuit", "n_outputs"]
    opened.__setstate__({name: vars(ours)[name] for name in [*stored, "qnode"]})
    assert_same(opened, theirs, torch.randn(2, 3))
