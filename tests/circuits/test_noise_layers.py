"""Noise through the built-in layers, against default.mixed through qml.noise.insert."""

from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import torch

from qverdict.circuits import Noise, QuantumLayer, load_circuit
from qverdict.circuits.noise import expectations, kernels

ENCODINGS = ["angle", "reuploading", "iqp", "amplitude"]
ENTANGLERS = ["ring", "strongly_entangling", "brickwork", "hardware_efficient"]


@pytest.fixture(autouse=True)
def no_fallback():
    with mock.patch.object(expectations, "on_default_mixed", side_effect=AssertionError):
        yield


def layer_and_angles(n_qubits, n_rows, **options):
    generator = torch.Generator().manual_seed(0)
    layer = QuantumLayer(n_qubits, 2, **options)
    with torch.no_grad():
        layer.weights.uniform_(-3, 3, generator=generator)
    return layer, torch.empty(n_rows, layer.n_inputs).uniform_(-3, 3, generator=generator)


def assert_matches_default_mixed(layer, angles, noise, channel):
    [tape], _ = qml.transforms.convert_to_numpy_parameters(layer.tape(angles.double()))
    [tape], _ = qml.noise.insert(tape, channel, noise.p, position=noise.position)
    [results] = qml.execute([tape], qml.device("default.mixed"))
    expected = np.reshape(results, (-1, len(angles))).T
    np.testing.assert_allclose(layer(angles, noise=noise).detach(), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("n_qubits", "n_rows", "position"), [(1, 1, "end"), (4, 3, "all")])
@pytest.mark.parametrize("entangler", ENTANGLERS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_built_in_circuit_agrees(encoding, entangler, n_qubits, n_rows, position):
    layer, angles = layer_and_angles(n_qubits, n_rows, encoding_type=encoding, entangler=entangler)
    noise = Noise(0.03, position, "amplitude_damping")
    assert_matches_default_mixed(layer, angles, noise, qml.AmplitudeDamping)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_larger_register_agrees(encoding):
    layer, angles = layer_and_angles(7, 1, encoding_type=encoding)
    assert_matches_default_mixed(layer, angles, Noise(0.005), qml.DepolarizingChannel)


@pytest.mark.parametrize("entangler", ENTANGLERS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_level_zero_gives_the_noiseless_readouts(encoding, entangler):
    layer, angles = layer_and_angles(7, 20, encoding_type=encoding, entangler=entangler)
    angles[3] = 0
    torch.testing.assert_close(layer(angles, noise=Noise(0)), layer(angles), rtol=0, atol=1e-5)


def test_angle_encoding_runs_the_circuit_once_for_any_number_of_rows():
    def blocks_run(n_rows):
        layer, angles = layer_and_angles(8, n_rows)
        with mock.patch.object(kernels, "sweep", wraps=kernels.sweep) as sweep:
            layer(angles, noise=Noise(0.01))
        return [(len(call.args[0].blocks), call.args[1]) for call in sweep.call_args_list]

    # The observables cross each CNOT in one tile. The rows only meet their own rotations.
    assert blocks_run(100) == [(16, 1), (2, 7), (2, 7)]


@pytest.mark.parametrize(
    "gate",
    [
        lambda x: qml.ctrl(qml.RY(x, 2), [0, 1]),
        lambda x: qml.ctrl(qml.PhaseShift(x, 2), [0, 1]),
        lambda x: qml.ctrl(qml.RY(x, 2), 0, control_values=[0]),
        lambda x: qml.adjoint(qml.CRX(x, [0, 2])),
        lambda x: qml.PSWAP(x, [0, 2]),
        lambda x: qml.CPhaseShift00(x, [0, 2]),
    ],
)
def test_a_gate_is_noisy_once_however_many_rows_there_are(gate):
    def circuit(inputs):
        for wire in range(3):
            qml.RY(inputs[wire], wire)
        gate(inputs[0])
        qml.BitFlip(0.01, 0)
        return qml.expval(qml.X(2))

    rows = torch.tensor([[1.0, 0.7, 0.4], [2.0, 0.1, 0.3]], dtype=torch.float64)
    qnode = qml.QNode(circuit, qml.device("default.mixed"))
    noisy = qml.noise.insert(qnode, qml.DepolarizingChannel, 0.05)
    layer, expected = load_circuit(circuit, {}, 3), [float(noisy(row)) for row in rows.numpy()]
    assert layer(rows, noise=Noise(0.05))[:, 0].tolist() == pytest.approx(expected, abs=1e-6)
    assert layer(rows)[:, 0].tolist() == pytest.approx([float(qnode(row)) for row in rows.numpy()])
