"""Noisy expectations of tapes, against default.mixed through qml.noise.insert."""

from dataclasses import FrozenInstanceError
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pennylane.tape import QuantumScript
from scipy.stats import unitary_group

from qverdict.circuits.noise import Noise, check_noisy_size, expectations, mixed, noisy_expectations
from qverdict.errors import InputError

CHANNELS = {
    "depolarizing": qml.DepolarizingChannel,
    "amplitude_damping": qml.AmplitudeDamping,
    "phase_damping": qml.PhaseDamping,
    "bit_flip": qml.BitFlip,
    "phase_flip": qml.PhaseFlip,
}
GATES = [
    *(qml.H, qml.S, qml.T, qml.SX, qml.X, qml.Y, qml.RX, qml.RY, qml.RZ, qml.PhaseShift, qml.Rot),
    *(qml.U2, qml.U3, qml.CNOT, qml.CZ, qml.CY, qml.SWAP, qml.ISWAP, qml.CRX, qml.CRY, qml.CRZ),
    *(qml.CRot, qml.ControlledPhaseShift, qml.IsingXX, qml.IsingXY, qml.IsingYY, qml.IsingZZ),
    *(qml.SingleExcitation, qml.Toffoli, qml.CSWAP, qml.DoubleExcitation),
]
LABELS = ["b", 3, 0, "aux", -1]
X = np.array([0.3, -1.2, 2.5])


def run_on(tape, device):
    [results] = qml.execute([tape], qml.device(device))
    return np.reshape(results, (len(tape.measurements), -1)).T


def oracle(tape, noise):
    [noisy], _ = qml.noise.insert(tape, CHANNELS[noise.channel], noise.p, position=noise.position)
    return run_on(noisy, "default.mixed")


def fast(tape, noise):
    """The product, barred from falling back on the oracle's own simulator."""
    with mock.patch.object(expectations, "on_default_mixed", side_effect=AssertionError):
        return noisy_expectations(tape, noise)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)


def random_state(rng, *shape):
    state = rng.normal(size=shape) + 1j * rng.normal(size=shape) * rng.integers(2)
    return state / np.linalg.norm(state, axis=-1, keepdims=True)


def some(rng, wires, count=None):
    return [wires[i] for i in rng.permutation(len(wires))[: count or rng.integers(len(wires)) + 1]]


def random_gate(rng, wires, n_rows, data_share):
    gate = rng.choice([gate for gate in GATES if gate.num_wires <= len(wires)])
    angles = [
        rng.uniform(-4, 4, n_rows if rng.random() < data_share else None)
        for _ in range(gate.num_params)
    ]
    return gate(*angles, wires=some(rng, wires, gate.num_wires))


def random_word(rng, wires):
    return qml.prod(*(rng.choice([qml.X, qml.Y, qml.Z])(wire) for wire in some(rng, wires)))


def random_encoding(rng, kind, wires, n_rows):
    angles = rng.uniform(-3, 3, (n_rows, len(wires)))
    state = random_state(rng, n_rows, 2 ** len(wires))
    return {
        "none": [],
        "angle": [qml.AngleEmbedding(angles, wires, rotation=rng.choice(["X", "Y"]))],
        "iqp": [qml.IQPEmbedding(angles, wires)],
        "amplitude": [qml.AmplitudeEmbedding(state, wires)],
        "fixed state": [qml.StatePrep(state[0], wires)],
        "basis": [qml.BasisState(rng.integers(2, size=len(wires)), wires)],
    }[kind]


@st.composite
def tapes(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    wires = LABELS[: draw(st.integers(1, 5))]
    n_rows = draw(st.sampled_from([1, 2, 3]))
    kind = draw(st.sampled_from(["none", "angle", "iqp", "amplitude", "fixed state", "basis"]))
    data_share = draw(st.sampled_from([0, 0.4]))
    gates = random_encoding(rng, kind, some(rng, wires), n_rows)
    gates += [random_gate(rng, wires, n_rows, data_share) for _ in range(rng.integers(14))]
    total = qml.dot(rng.normal(size=3), [*(random_word(rng, wires) for _ in "ab"), qml.I(wires[0])])
    observables = [*(qml.Z(wire) for wire in wires), random_word(rng, wires), total]
    return QuantumScript(gates, [qml.expval(each) for each in observables])


@pytest.mark.parametrize("position", ["all", "end"])
@pytest.mark.parametrize("channel", CHANNELS)
@settings(max_examples=8)
@given(tape=tapes(), p=st.sampled_from([0.01, 0.05, 0.2, 0.75]))
def test_random_circuits_agree_with_default_mixed(channel, position, tape, p):
    noise = Noise(p, position, channel)
    assert_close(fast(tape, noise), oracle(tape, noise))


@given(tape=tapes(), channel=st.sampled_from(list(CHANNELS)))
def test_level_zero_is_noiseless(tape, channel):
    assert_close(fast(tape, Noise(0, channel=channel)), run_on(tape, "default.qubit"))


def around(*gates, first=()):
    """`gates` in a generic entangled state, read so that a change anywhere shows."""
    weights = np.random.default_rng(0).uniform(-3, 3, (2, 1, 3, 3))
    before, after = (qml.StronglyEntanglingLayers(each, range(3)) for each in weights)
    readouts = [qml.expval(pauli(wire)) for pauli in (qml.X, qml.Z) for wire in range(3)]
    return QuantumScript([*first, before, *gates, after], readouts)


def unitaries(size, count=1):
    return unitary_group.rvs(size, count, random_state=0)


ON_THE_FAST_PATH = {
    "wide rotation": around(qml.MultiRZ(X, [2, 0, 1]), qml.PauliRot(X, "XYZ", [1, 2, 0])),
    "pauli rotation": around(qml.PauliRot(X, "YX", [2, 0]), qml.PauliRot(X, "IY", [0, 1])),
    "adjoint": around(qml.adjoint(qml.CRX(X, [1, 0])), qml.adjoint(qml.QFT(range(3)))),
    "power": around(qml.pow(qml.RX(X, 0), 2), qml.pow(qml.CNOT([2, 1]), 3)),
    "product": around(qml.prod(qml.RX(X, 0), qml.RY(0.4, 0), qml.H(1))),
    "controls": around(qml.ctrl(qml.RY(0.4, 1), [2, 0], control_values=[0, 1])),
    "idle gates": around(qml.I(0), qml.Barrier([1, 2]), qml.GlobalPhase(2), qml.GlobalPhase(1, 0)),
    "unitary": around(qml.QubitUnitary(unitaries(4), [2, 0])),
    "wide unitary": around(qml.QubitUnitary(unitaries(8), [1, 2, 0])),
    "unitary per row": around(qml.QubitUnitary(unitaries(2, 3), 1)),
    "own channel": around(qml.GeneralizedAmplitudeDamping(0.2, 0.3, 1)),
    "nested template": around(qml.QAOAEmbedding(np.outer(X, X), np.ones((1, 6)), range(3))),
    "bits": around(first=[qml.BasisEmbedding([1, 0, 1], range(3))]),
    "two embeddings": around(first=[qml.AmplitudeEmbedding(unitaries(2), wire) for wire in (0, 2)]),
    "unused qubit": QuantumScript([qml.RX(X, 0)], [qml.expval(qml.Z(5)), qml.expval(qml.X(0))]),
    "no gates": QuantumScript([], [qml.expval(qml.Z(0))]),
    "nothing to see": QuantumScript([qml.CNOT([0, 1])], [qml.expval(qml.X(0))]),
}


@pytest.mark.parametrize("position", ["all", "end"])
@pytest.mark.parametrize("name", ON_THE_FAST_PATH)
def test_noise_falls_where_pennylane_puts_it(name, position):
    tape, noise = ON_THE_FAST_PATH[name], Noise(0.05, position, "amplitude_damping")
    assert_close(fast(tape, noise), oracle(tape, noise))


def measured_midway():
    qml.RX(X, 0)
    qml.cond(qml.measure(0), qml.RY)(0.7, 1)
    return qml.expval(qml.Z(1))


UNUSUAL = {
    "hermitian": around(qml.RX(X, 0)).copy(
        measurements=[qml.expval(qml.Hermitian(np.diag([1.0, 2, 3, 5]), [0, 2]))]
    ),
    "variance": around(qml.RX(X, 0)).copy(measurements=[qml.var(qml.Z(0)), qml.expval(qml.Z(1))]),
    "mid-circuit measurement": qml.tape.make_qscript(measured_midway)(),
    "two-qubit unitary per row": around(qml.QubitUnitary(unitaries(4, 3), [0, 2])),
    "diagonal per row": around(qml.DiagonalQubitUnitary(np.exp(1j * np.outer(X, X[:2])), 1)),
    "wide channel": around(qml.PauliError("XYZ", 0.2, range(3)), qml.RX(X, 0)),
    "density matrix": around(first=[qml.QubitDensityMatrix(np.diag([0.3, 0.7]), 1)]),
    "evolution": around(qml.evolve(qml.X(0) @ qml.Y(1), X)),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_circuits_are_right_on_whichever_path(name):
    tape, noise = UNUSUAL[name], Noise(0.05)
    assert_close(noisy_expectations(tape, noise), oracle(tape, noise))


@pytest.mark.parametrize("name", ["wide rotation", "product", "unitary per row", "power"])
def test_large_batches_reach_default_mixed_in_parts(monkeypatch, name):
    tape, noise = ON_THE_FAST_PATH[name], Noise(0.05)
    expected = oracle(tape, noise)
    monkeypatch.setattr(mixed, "_MOST_ENTRIES_AT_ONCE", 2 * 4**3)
    device = qml.devices.DefaultMixed
    with mock.patch.object(device, "execute", autospec=True, side_effect=device.execute) as run:
        assert_close(mixed.on_default_mixed(tape, noise).numpy(), expected)
    assert [call.args[1].batch_size for call in run.call_args_list] == [2, None]


def test_several_preparations_are_all_free_of_noise():
    # default.mixed takes only one, so the oracle gets their product.
    states = unitaries(4)[:3]
    apart = around(first=[qml.AmplitudeEmbedding(states, [2, 0]), qml.BasisState([1], 1)])
    together = around(first=[qml.StatePrep(np.kron(states, [0, 1]), [2, 0, 1])])
    assert_close(fast(apart, Noise(0.05)), oracle(together, Noise(0.05)))


def test_gates_that_refuse_a_batch_run_row_by_row():
    def tape(angle):
        return around(qml.ctrl(qml.RY(angle, 1), [2, 0]), qml.MultiRZ(angle, [0, 1]))

    expected = np.vstack([oracle(tape(angle), Noise(0.05)) for angle in X])
    assert_close(noisy_expectations(tape(torch.tensor(X)), Noise(0.05)), expected)


def test_a_gate_that_nothing_can_run_is_named():
    class Mystery(qml.operation.Operation):
        pass

    with pytest.raises(InputError, match="Mystery"):
        noisy_expectations(around(qml.RX(X, 0), Mystery(wires=0)), Noise(0.05))


def test_the_fallback_leaves_the_global_random_state_alone():
    _, keys, position, *_ = np.random.get_state()
    noisy_expectations(UNUSUAL["wide channel"], Noise(0.05))
    assert np.array_equal(np.random.get_state()[1], keys) and np.random.get_state()[2] == position


def test_a_sparse_state_is_the_dense_one():
    state = np.array([0.6, 0, 0, 0.8j])
    sparse = around(first=[qml.StatePrep(scipy.sparse.csr_matrix(state), [2, 0])])
    dense = around(first=[qml.StatePrep(state, [2, 0])])
    assert_close(fast(sparse, Noise(0.05)), oracle(dense, Noise(0.05)))


def test_more_rows_and_observables_than_lanes():
    angles = np.linspace(-3, 3, 37)
    words = [qml.expval(word) for word in qml.pauli.pauli_group(3)][5:40]
    tape = around(qml.RY(angles, 1), first=[qml.RX(angles**2, 0)]).copy(measurements=words)
    assert_close(fast(tape, Noise(0.02)), oracle(tape, Noise(0.02)))


def test_torch_parameters_with_gradients_are_taken_as_numbers():
    def build(cast):
        gates = [qml.AngleEmbedding(cast(np.outer(X, X)), range(3)), qml.CRY(cast(0.4), [0, 1])]
        gates += [qml.Rot(cast(0.1), cast(X), cast(0.3), 2), qml.CRX(cast(X), [2, 1])]
        return QuantumScript(gates, [qml.expval(cast(0.5) * qml.Z(1) + qml.Y(2))])

    tape = build(lambda value: torch.tensor(value, dtype=torch.float32, requires_grad=True))
    assert_close(fast(tape, Noise(0.1)), oracle(build(np.asarray), Noise(0.1)))


def test_a_wide_register_matches_the_closed_form():
    # After a CNOT ladder the last Z is the product of every cosine. Each channel that the
    # string crosses shrinks it: one per RX, and one on the target of each CNOT.
    angles = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 12))
    gates = [qml.AngleEmbedding(angles, range(12)), *(qml.CNOT([i, i + 1]) for i in range(11))]
    result = fast(QuantumScript(gates, [qml.expval(qml.Z(11))]), Noise(0.01))
    assert_close(result[:, 0], np.cos(angles).prod(axis=1) * (1 - 0.04 / 3) ** (12 + 11))


def test_no_rows_give_no_rows():
    assert fast(around(qml.RX(np.empty(0), 0)), Noise(0.1)).shape == (0, 6)


@pytest.mark.parametrize("run", [check_noisy_size, lambda t: noisy_expectations(t, Noise(0.1))])
@pytest.mark.parametrize("width", [13, 60])
def test_too_many_qubits_are_refused_with_the_limit(run, width):
    gates = [qml.CRY(0.3, [wire, wire + 1]) for wire in range(width - 1)]
    tape = QuantumScript(gates, [qml.expval(qml.Z(width - 1))])
    with pytest.raises(InputError, match=f"at most 12 qubits.*needs {width}.*depth of 11"):
        run(tape)


def test_too_many_gates_for_the_width_are_refused_with_the_limit():
    def tape(n_layers):
        layers = qml.StronglyEntanglingLayers(np.ones((n_layers, 12, 3)), range(12))
        return QuantumScript([layers], [qml.probs(range(6)), qml.probs(range(6, 12))])

    check_noisy_size(tape(33))
    with pytest.raises(InputError, match=r"12 qubits takes at most 400 .* has 4[0-9][0-9]"):
        check_noisy_size(tape(38))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"p": 0.76}, "from 0 to 0.75"),
        ({"p": -0.1}, "from 0 to 0.75"),
        ({"p": float("nan")}, "from 0 to 0.75"),
        ({"p": "0.1"}, "must be a number"),
        ({"p": True, "channel": "bit_flip"}, "must be a number"),
        ({"p": 1.01, "channel": "bit_flip"}, "from 0 to 1"),
        ({"p": 0.1, "channel": "depolarising"}, 'Did you mean "depolarizing"'),
        ({"p": 0.1, "position": "start"}, "all, end"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Noise(**arguments)


def test_noise_is_a_frozen_value():
    assert Noise(np.float32(0.5)) == Noise(0.5, "all", "depolarizing")
    with pytest.raises(FrozenInstanceError):
        Noise(0.1).p = 0.2
