"""Qiskit Aer's noise models, against Aer's own density matrix."""

import pickle
import sys

import numpy as np
import pennylane as qml
import pytest
import torch
from pennylane.tape import QuantumScript
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import random_unitary
from qiskit_aer import AerSimulator
from qiskit_aer import noise as aer

from qverdict.circuits import DeviceNoise, QuantumLayer, from_qiskit, load_circuit
from qverdict.circuits.noise import hardware_counts, noisy_expectations
from qverdict.errors import InputError

LINE = [[0, 1], [2, 1], [2, 3]]  # each pair one way only


def chances_on_aer(circuit, values, model, **target):
    """With the first qubit as the highest bit, and through each qubit's readout error."""
    n = circuit.num_qubits
    native = transpile(
        circuit,
        optimization_level=0,
        initial_layout=range(n) if "backend" in target else None,
        **target,
    )
    native = native.assign_parameters(values)
    native.save_probabilities(list(range(n))[::-1])
    result = AerSimulator(method="density_matrix", noise_model=model).run(native).result()
    chances = result.data()["probabilities"].reshape([2] * n)
    for error in model.to_dict()["errors"]:
        if error["type"] == "roerror" and (qubit := error["gate_qubits"][0][0]) < n:
            chances = np.moveaxis(
                np.tensordot(chances, error["probabilities"], (qubit, 0)), -1, qubit
            )
    return chances.ravel()


def both_circuits(n_qubits, pairs):
    x, theirs = ParameterVector("x", 3), QuantumCircuit(n_qubits)
    for qubit in range(3):
        theirs.rx(x[qubit], qubit)
    theirs.h(1)
    for pair in pairs:
        theirs.cx(*pair)
    theirs.u(x[0], x[2], x[1], 0)
    theirs.cry(x[1], 2, 1)
    theirs.sdg(2)
    theirs.rzz(x[2], 0, 1)
    theirs.ry(x[0], 2)

    def ours(inputs):
        x = inputs.unbind(-1)
        qml.AngleEmbedding(inputs, range(3))
        qml.H(1)
        for pair in pairs:
            qml.CNOT(pair)
        qml.Rot(x[1], x[0], x[2], 0)
        qml.CRY(x[1], [2, 1])
        qml.adjoint(qml.S(2))
        qml.IsingZZ(x[2], [0, 1])
        qml.RY(x[0], 2)
        return qml.probs(range(n_qubits))

    return load_circuit(ours, {}, 3), theirs


def assert_agrees(layer, circuit, model, **target):
    x = torch.tensor([[0.4, -1.3, 2.1]], dtype=torch.float64)
    expected = chances_on_aer(circuit, x[0].tolist(), model, **target)
    device = pickle.loads(pickle.dumps(DeviceNoise(model=model)))
    assert layer(x, noise=device)[0].numpy() == pytest.approx(expected, abs=1e-9)
    assert np.abs(layer(x)[0].numpy() - expected).max() > 1e-4


@pytest.mark.parametrize("gate", ["cx", "ecr", "cz"])
def test_a_fake_backends_model_agrees_with_aer(gate):
    backend = GenericBackendV2(4, ["id", "rz", "sx", "x", gate], coupling_map=LINE, seed=1)
    model = aer.NoiseModel.from_backend(backend)
    assert_agrees(*both_circuits(3, [(0, 1), (1, 2), (1, 0)]), model, backend=backend)


def test_an_imported_circuit_agrees_with_aer():
    backend = GenericBackendV2(4, coupling_map=LINE, seed=1)
    model = aer.NoiseModel.from_backend(backend)
    circuit = zz_feature_map(3, 1, entanglement="linear").compose(real_amplitudes(3, reps=1))
    layer = load_circuit(from_qiskit(circuit, observables="probabilities"), None, 3).double()
    x = torch.tensor([0.4, -1.3, 2.1]).double()
    values = torch.cat([x, *(weight.ravel() for weight in layer.parameters())]).tolist()
    ours = layer(x, noise=DeviceNoise(model=model)).detach().numpy().reshape(2, 2, 2).T.ravel()
    assert ours == pytest.approx(chances_on_aer(circuit, values, model, backend=backend), abs=1e-9)


def test_errors_that_tell_the_qubits_of_a_pair_apart_agree_with_aer():
    model = aer.NoiseModel(["u1", "u2", "u3", "cx"])
    model.add_all_qubit_quantum_error(aer.thermal_relaxation_error(50, 30, 2, 0.1), ["u2", "u3"])
    model.add_quantum_error(aer.pauli_error([("Y", 0.1), ("I", 0.9)]), "u3", [2])
    error = aer.pauli_error([("XZ", 0.1), ("II", 0.9)])
    error = error.compose(aer.coherent_unitary_error(random_unitary(4, 0).power(0.1)))
    error = error.compose(aer.amplitude_damping_error(0.1).tensor(aer.reset_error(0.05, 0.1)))
    model.add_all_qubit_quantum_error(error, "cx")
    model.add_readout_error([[0.9, 0.1], [0.25, 0.75]], [0])
    assert_agrees(*both_circuits(3, [(0, 2), (2, 1)]), model, basis_gates=model.basis_gates)


def test_an_uncoupled_pair_is_swapped_together_and_back():
    backend = GenericBackendV2(4, coupling_map=LINE, seed=1)
    model = aer.NoiseModel.from_backend(backend)
    swap = [(0, 1), (1, 0), (0, 1)]
    (layer, _), (_, routed) = both_circuits(3, [(0, 2)]), both_circuits(3, [*swap, (1, 2), *swap])
    assert_agrees(layer, routed, model, backend=backend)
    counts = hardware_counts(QuantumScript([qml.CNOT([0, 3])]), DeviceNoise(model=model))
    assert counts.two_qubit_gates == 13


def test_a_route_may_pass_through_a_qubit_that_the_circuit_lacks():
    model = aer.NoiseModel()
    for pair in ([0, 2], [2, 1]):
        model.add_quantum_error(aer.depolarizing_error(0.1, 2), "cx", pair)
    tape = QuantumScript([qml.X(0), qml.CNOT([0, 1])], [qml.expval(qml.Z(1))])
    # The three CNOTs of the first swap, and the gate itself, each shrink it.
    assert noisy_expectations(tape, DeviceNoise(model=model)).item() == pytest.approx(-(0.9**4))


def test_readout_errors_reach_x_and_include_those_on_measure():
    model = aer.NoiseModel()
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.3, 0.7]])
    model.add_all_qubit_quantum_error(aer.pauli_error([("X", 0.25), ("I", 0.75)]), "measure")
    tape = QuantumScript([qml.RY(1.0, 0)], [qml.expval(qml.X(0))])
    expected = 0.6 * 0.5 * np.sin(1) + 0.2
    assert noisy_expectations(tape, DeviceNoise(model=model)).item() == pytest.approx(expected)


def test_gradients_pass_through_the_translation():
    model = aer.NoiseModel.from_backend(GenericBackendV2(3, coupling_map=LINE[:2], seed=1))
    layer, device = QuantumLayer(3, 1).double(), DeviceNoise(model=model)
    x, weights = torch.rand(2, 3).double().requires_grad_(), layer.weights.detach().requires_grad_()

    def run(x, weights):
        return torch.func.functional_call(layer, {"weights": weights}, (x, device))

    assert torch.autograd.gradcheck(run, (x, weights), atol=1e-7)


def test_what_the_device_cannot_run_is_refused_with_the_mend():
    def run(n_qubits, model):
        QuantumLayer(n_qubits, 1)(torch.zeros(1, n_qubits), noise=DeviceNoise(model=model))

    model = aer.NoiseModel()
    for pair in ([0, 1], [2, 3]):
        model.add_quantum_error(aer.depolarizing_error(0.1, 2), "cx", pair)
    with pytest.raises(InputError, match=r"5 qubits, but .* describes 4 qubits. Lower n_qubits"):
        run(5, model)
    with pytest.raises(InputError, match=r"joins qubits 1 and 2.*Add a two-qubit error"):
        run(4, model)
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 3), "ccx")
    with pytest.raises(InputError, match='errors on "ccx"'):
        run(2, model)


@pytest.mark.parametrize("head", ["", "def noise(): "])
def test_a_file_that_needs_the_missing_extra_names_it(head, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "qiskit_aer", None)
    (file := tmp_path / "device.py").write_text(f"{head}import qiskit_aer")
    with pytest.raises(InputError, match=r"\.\[qiskit\]"):
        QuantumLayer(2, 1)(torch.zeros(2), noise=DeviceNoise(model=f"{file}:noise"))


def test_an_error_given_by_its_generators_is_refused_with_the_mend():
    model = aer.NoiseModel()
    model.add_all_qubit_quantum_error(aer.PauliLindbladError(["XX", "ZI"], [0.01, 0.02]), "cx")
    with pytest.raises(InputError, match="to_quantum_error"):
        QuantumLayer(2, 1)(torch.zeros(1, 2), noise=DeviceNoise(model=model))
