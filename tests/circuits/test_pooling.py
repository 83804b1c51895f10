"""Mid-circuit measurements and conditions, against PennyLane."""

import random

import numpy as np
import pennylane as qml
import pytest
import torch
from torch.testing import assert_close

from qverdict.circuits import MixedStateError, load_circuit
from qverdict.circuits.simulator import simulator_for
from qverdict.errors import InputError

GATES = [
    *(qml.RX, qml.RY, qml.RZ, qml.Rot, qml.PhaseShift, qml.U3, qml.CRX, qml.CRY, qml.CRZ, qml.CRot),
    *(qml.IsingZZ, qml.X, qml.Y, qml.Z, qml.H, qml.S, qml.CNOT, qml.CZ, qml.SWAP),
]
CONDITIONS = [
    lambda a, b: a,
    lambda a, b: a,
    lambda a, b: ~a,
    lambda a, b: a & b,
    lambda a, b: a | ~b,
    lambda a, b: a + b == 1,
    lambda a, b: a + 2 * b,
]


def random_circuit(seed):
    def circuit(inputs, w):
        rng, results = random.Random(seed), []

        def gate():
            kind = rng.choice(GATES)
            wires = rng.sample(range(3), kind.num_wires)
            angles = [
                w[rng.randrange(4)] * (inputs[..., rng.randrange(3)] if rng.random() < 0.3 else 1)
                for _ in range(kind.num_params)
            ]
            return lambda: kind(*angles, wires=wires) and None

        qml.AngleEmbedding(inputs, range(3), "Y")
        qml.BasicEntanglerLayers(w[None, :3], range(3))
        for _ in range(rng.randint(1, 3)):
            results.append(qml.measure(rng.randrange(3), reset=rng.random() < 0.3))
            for _ in range(rng.randint(1, 2)):
                condition = rng.choice(CONDITIONS)(results[-1], rng.choice(results))
                qml.cond(condition, gate(), gate() if rng.random() < 0.4 else None)()
            if rng.random() < 0.5:
                gate()()
        wire = rng.randrange(3)
        ends = [
            lambda: qml.expval(qml.X(wire) @ qml.Z((wire + 1) % 3)),
            lambda: qml.expval(qml.Y(wire)),
            lambda: qml.expval(results[0] - 2 * results[-1]),
            lambda: qml.var(qml.X(wire)),
            lambda: qml.var(results[0]),
            lambda: qml.probs([wire, (wire + 2) % 3]),
            lambda: qml.probs(op=results[-1]),
            lambda: qml.expval(qml.Hermitian(np.array([[1, 2j], [-2j, 0]]), wire)),
        ]
        return [qml.expval(qml.Z(rng.randrange(3))), *(end() for end in rng.sample(ends, 2))]

    return circuit


def assert_as_pennylane(function, shapes, n_qubits, device="qverdict"):
    torch.manual_seed(0)
    layer = load_circuit(function, shapes, n_qubits).double()
    x = torch.randn(2, n_qubits, dtype=torch.float64, requires_grad=True)
    values = layer(x)
    results = qml.QNode(function, qml.device("default.qubit"))(x, layer.w)
    wanted = torch.cat([result.reshape(2, -1) for result in results], 1)
    outer = torch.randn_like(values)
    ours, theirs = ([v, *torch.autograd.grad(v, [x, layer.w], outer)] for v in (values, wanted))
    assert_close(ours, theirs, atol=1e-7, rtol=0)
    assert layer.device_name == device, layer.fallback_reason
    return layer


@pytest.mark.parametrize("seed", range(16))
def test_random_circuits_with_measurements_agree_with_default_qubit(seed):
    assert_as_pennylane(random_circuit(seed), {"w": 4}, 3)


def pooling(inputs, w, last=lambda: [qml.expval(qml.X(3)), qml.expval(qml.Z(0))]):
    qml.AngleEmbedding(inputs, range(4))
    for k, (dropped, kept) in enumerate([(0, 1), (2, 3), (1, 3)]):
        qml.IsingXX(w[k, 0], [dropped, kept])
        qml.cond(qml.measure(dropped), qml.U3)(*w[k], wires=kept)
    return last()


def test_pooling_takes_no_further_qubits_and_has_no_state():
    layer = assert_as_pennylane(pooling, {"w": (3, 3)}, 4)
    assert len(simulator_for(layer.circuit, torch.float64).trace.wires) == 4
    x = torch.randn(2, 4).double()
    assert_close(layer(x, shots=10**6, seed=0), layer(x), atol=0.005, rtol=0)
    with pytest.raises(MixedStateError):
        layer.states(x)


def test_a_measurement_destroys_coherence_and_a_reset_gives_zero():
    def circuit(inputs):
        for wire in (0, 1):
            qml.RY(inputs[wire], wire)
            qml.measure(wire, reset=wire == 1)
        return [qml.expval(qml.X(0)), qml.expval(qml.Z(0)), qml.expval(qml.Z(1))]

    layer, x = load_circuit(circuit, {}, 2), torch.tensor([0.7, 1.9])
    assert_close(layer(x), torch.tensor([0, x[0].cos(), 1]))
    assert layer.device_name == "qverdict"


@pytest.mark.parametrize("gate", [qml.RX, qml.RY, qml.RZ, qml.PhaseShift])
def test_a_rotation_with_several_controls_runs_on_the_simulator(gate):
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs, range(4))
        qml.ctrl(gate, [3, 0, 1], control_values=[1, 0, 1])(w[0] * inputs[..., 0], 2)
        return [qml.expval(qml.Y(wire)) for wire in range(4)]

    assert_as_pennylane(circuit, {"w": (1,)}, 4)


def test_too_many_reused_qubits_are_refused():
    def circuit(inputs):
        for _ in range(25):
            qml.RY(inputs[0], 0)
            qml.measure(0)
        return qml.expval(qml.X(0))

    with pytest.raises(InputError, match="needs 26, and the limit is 20"):
        load_circuit(circuit, {}, 1)(torch.zeros(1))
