import pickle
from itertools import combinations

import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from qverdict.circuits import DeviceNoise, Noise
from qverdict.errors import InputError
from qverdict.kernels import QuantumKernel

X = np.random.default_rng(0).normal(size=(70, 3))
WIRES = range(3)


def iqp(x):
    qml.IQPEmbedding(x, WIRES, n_repeats=2)


def separable_iqp(x):
    qml.IQPEmbedding(x, WIRES, n_repeats=2, pattern=[])


def angle(x):
    qml.AngleEmbedding(2 * x, WIRES)


def zz(x):
    for _ in range(2):
        for i in WIRES:
            qml.H(i)
            qml.PhaseShift(2 * x[:, i], i)
        for i, j in combinations(WIRES, 2):
            qml.CNOT([i, j])
            qml.PhaseShift(2 * (np.pi - x[:, i]) * (np.pi - x[:, j]), j)
            qml.CNOT([i, j])


def evolution(x):
    for wire, angles in enumerate(np.random.default_rng(0).uniform(0, 2 * np.pi, (4, 3))):
        qml.Rot(*angles, wire)
    for j in [*WIRES, *WIRES]:
        for word in ("XX", "YY", "ZZ"):
            qml.PauliRot(x[:, j] * 3 / 2, word, [j, j + 1])


def mine(row):
    for i in WIRES:
        qml.RY(row[i], i)
    qml.CRX(row[0] * row[1], [0, 2])


def mine_twice(x):
    mine(x.T)
    mine(x.T)


CASES = [
    ("iqp", True, iqp),
    ("iqp", False, separable_iqp),
    ("angle", True, angle),
    ("zz", True, zz),
    ("evolution", True, evolution),
    (mine, True, mine_twice),
]


def on_pennylane(gates, x, measure):
    return qml.QNode(lambda: (gates(x), measure())[1], qml.device("default.qubit"))()


@pytest.mark.parametrize(("feature_map", "entangling", "gates"), CASES)
def test_fidelities_agree_with_pennylane(feature_map, entangling, gates):
    states = on_pennylane(gates, 0.7 * X, qml.state)
    expected = np.abs(states @ states.conj().T) ** 2
    for dtype, tolerance in (("float32", 2e-6), ("float64", 1e-12)):
        k = QuantumKernel(feature_map, 3, 2, input_scale=0.7, entangling=entangling, dtype=dtype)
        np.testing.assert_allclose(k(X), expected, atol=tolerance, rtol=0)
        np.testing.assert_allclose(k(X[:5], X[3:]), expected[:5, 3:], atol=tolerance, rtol=0)


@pytest.mark.parametrize(("feature_map", "entangling", "gates"), CASES)
def test_the_projected_kernel_takes_its_gamma_from_the_training_rows(
    feature_map, entangling, gates
):
    def readouts():
        wires = range(4 if feature_map == "evolution" else 3)
        return [qml.expval(pauli(w)) for pauli in (qml.X, qml.Y, qml.Z) for w in wires]

    features = np.transpose(on_pennylane(gates, 0.7 * X, readouts))
    expected = rbf_kernel(features, features[9:], gamma=0.4 / (3 * features[9:].var()))
    k = QuantumKernel(feature_map, 3, 2, "projected", 0.7, gamma_factor=0.4, entangling=entangling)
    np.testing.assert_allclose(k(X[:9], X[9:]), expected[:9], atol=1e-10)
    np.testing.assert_allclose(k(X[9:]), expected[9:], atol=1e-10)
    np.testing.assert_allclose(k.set_params(gamma=2)(X), rbf_kernel(features, gamma=2), atol=1e-10)


def test_the_closed_form_of_evolution_is_the_circuit_that_noise_and_shots_run():
    k = QuantumKernel("evolution", 3, 2, "projected")
    np.testing.assert_allclose(k.embed(X), k.layer(torch.tensor(X)), atol=1e-12)


def test_scikit_learn_clones_pickles_and_searches_it():
    labels = X[:, 0] * X[:, 1] > 0
    grid = {"kernel__input_scale": [30, 0.5], "C": [10]}
    search = GridSearchCV(SVC(kernel=QuantumKernel("iqp", 3, 2)), grid, cv=3).fit(X, labels)
    assert search.best_params_["kernel__input_scale"] == 0.5 and search.best_score_ > 0.75
    again = pickle.loads(pickle.dumps(search.best_estimator_))
    assert again.decision_function(X).tolist() == search.decision_function(X).tolist()
    k = clone(again.kernel)
    np.testing.assert_allclose(pairwise_kernels(X[:3], metric=k), k(X[:3]), atol=1e-6)


def test_a_file_may_hold_a_qnode_with_weights(tmp_path):
    (tmp_path / "map.py").write_text(
        "import pennylane as qml\n"
        "@qml.qnode(qml.device('default.qubit'))\n"
        "def f(turn, inputs):\n"
        "    qml.RY(turn, 'a')\n"
        "    qml.RZ(inputs[0], 'a')\n"
        "    return qml.probs()\n"
    )
    k = QuantumKernel(f"{tmp_path}/map.py:f", 1, weight_shapes={"turn": 1}, seed=4)
    turn = np.random.default_rng(4).uniform(0, 2 * np.pi)
    assert k([0.2], [1.2]) == pytest.approx(1 - (np.sin(turn) * np.sin(0.5)) ** 2, abs=1e-6)


def test_a_qiskit_circuit_may_have_more_qubits_than_features():
    qiskit = pytest.importorskip("qiskit")
    circuit = qiskit.QuantumCircuit(4)
    circuit.compose(qiskit.circuit.library.zz_feature_map(3, reps=1), range(3), inplace=True)
    circuit.h(3)
    for kernel in ("fidelity", "projected"):
        ours, theirs = (QuantumKernel(each, 3, 2, kernel, gamma=1) for each in ("zz", circuit))
        np.testing.assert_allclose(clone(theirs)(X[:9]), ours(X[:9]), atol=1e-5)


def test_a_change_in_what_a_circuit_reads_changes_the_kernel():
    speed = [1.0]
    k = QuantumKernel(lambda x: qml.RX(speed[0] * x[0], 0), 1)
    for speed[0] in (1.0, 2.0):
        assert k([0.0], [1.0]) == pytest.approx(np.cos(speed[0] / 2) ** 2, abs=1e-6)


def test_sampled_fidelities_are_binomial_and_symmetric():
    k = QuantumKernel("iqp", 3, 2, input_scale=0.5)
    exact, sampled = k(X), k(X, shots=50, seed=1)
    assert (sampled == sampled.T).all() and (sampled == k(X, shots=50, seed=1)).all()
    assert np.allclose(sampled * 50, np.rint(sampled * 50)) and (sampled.diagonal() == 1).all()
    variance = np.mean(exact * (1 - exact)) / 50
    assert np.mean((sampled - exact) ** 2) == pytest.approx(variance, rel=0.1)


def test_a_noisy_fidelity_is_the_chance_of_all_zeros_after_the_circuit_and_an_inverse():
    @qml.qnode(qml.device("default.mixed"))
    def experiment(x, y):
        there, back = (qml.tape.make_qscript(mine)(row).operations for row in (x, y))
        with qml.QueuingManager.stop_recording():
            gates = [*there, *(gate.adjoint() for gate in reversed(back))]
        for gate in gates:
            qml.apply(gate)
            [qml.AmplitudeDamping(0.05, wire) for wire in gate.wires]
        return qml.probs(WIRES)

    expected = np.array([[experiment(x, y)[0] for y in X[:3]] for x in X[:3]])
    k, noise = QuantumKernel(mine, 3), Noise(0.05, channel="amplitude_damping")
    np.testing.assert_allclose(k(X[:1], X[:3], noise=noise), expected[:1], atol=1e-5)
    square = k(X[:3], noise=noise)
    np.testing.assert_allclose(np.triu(square), np.triu(expected), atol=1e-5)
    assert (square == square.T).all()


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
@pytest.mark.parametrize("feature_map", ["zz", "angle", "evolution"])
def test_a_flawless_device_gives_the_exact_kernel_up_to_its_shots(feature_map, kernel):
    k = QuantumKernel(feature_map, 3, 1, kernel, 0.2)
    np.testing.assert_allclose(k(X[:9], noise=DeviceNoise(readout=0)), k(X[:9]), atol=1e-4)
    sampled = k(X[:9], noise=DeviceNoise(readout=0, shots=10_000), seed=0)
    assert 1e-3 < np.abs(sampled - k(X[:9])).max() < 0.1


def test_the_projected_kernels_error_falls_with_the_root_of_the_shots():
    k = QuantumKernel("iqp", 3, 2, "projected", 0.5)
    few, many = (np.std(k(X, shots=shots, seed=0) - k(X)) for shots in (400, 40_000))
    assert few / many == pytest.approx(10, rel=0.25)


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"feature_map": "ipq"}, X, 'Did you mean "iqp"'),
        ({"kernel": "rbf"}, X, "fidelity, projected"),
        ({"input_scale": 0}, X, "input_scale must be a number above 0"),
        ({"n_qubits": 4}, X, r"rows of 4 features, not shape \(70, 3\)"),
        ({}, X * np.nan, "NaN"),
        ({}, [["a", "b", "c"]], "table of numbers"),
        ({}, np.zeros((20_001, 3)), "limit is 20,000 by 20,000"),
        ({"n_qubits": 18}, np.zeros((600, 18)), "limit is 512 rows"),
        ({"feature_map": lambda x: None}, X, "applies no gate"),
        ({"feature_map": qml.QNode(mine, qml.device("default.mixed"))}, X, "bare function"),
    ],
)
def test_bad_input_is_named(settings, rows, message):
    with pytest.raises(InputError, match=message):
        QuantumKernel("iqp", 3).set_params(**settings)(rows)
