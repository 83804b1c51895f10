"""Values, gradients and shots under a device's noise, against default.mixed."""

import itertools
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import torch
from pennylane.tape import QuantumScript
from scipy.stats import binom
from torch.testing import assert_close

from qverdict.circuits import DeviceNoise, Noise, QuantumLayer, TorchLayer, load_circuit
from qverdict.circuits.noise import (
    check_noisy_size,
    hardware_counts,
    layers,
    noisy_expectations,
    noisy_fidelities,
    program,
)
from qverdict.errors import InputError

PHASES = (qml.RZ, qml.PhaseShift, qml.S, qml.T, qml.Z)
PAULIS = [np.eye(2), *(pauli.compute_matrix() for pauli in (qml.X, qml.Y, qml.Z))]


def some_device(n_qubits, seed=0, **changes):
    """Errors so large and so uneven that any misplaced one shows."""
    draw = np.random.default_rng(seed).uniform
    t1 = draw(1, 2, n_qubits)
    rates = {name: draw(0.01, 0.1, n_qubits) for name in ("one_qubit", "two_qubit", "readout")}
    times = {f"{kind}_qubit_time": draw(0.01, 0.1, n_qubits) for kind in ("one", "two")}
    return DeviceNoise(**{**rates, **times, "t1": t1, "t2": t1 * draw(0.5, 2, n_qubits), **changes})


def basic_gates(ops):
    for op in ops:
        is_template = type(op).__module__.startswith("pennylane.templates")
        if isinstance(op, qml.CNOT | qml.CZ) or (len(op.wires) == 1 and not is_template):
            yield op
        elif not isinstance(op, qml.GlobalPhase):
            yield from basic_gates(op.decomposition())


def errors_after(wires, device):
    """The manual's rule, in PennyLane's own channels."""
    kind = "one_qubit" if len(wires) == 1 else "two_qubit"
    chance = np.mean([getattr(device, kind)[wire] for wire in wires])
    time = max(getattr(device, f"{kind}_time")[wire] for wire in wires)
    words = PAULIS if len(wires) == 1 else [np.kron(a, b) for a in PAULIS for b in PAULIS]
    chances = [1 - chance] + [chance / (len(words) - 1)] * (len(words) - 1)
    yield qml.QubitChannel([np.sqrt(p) * word + 0j for p, word in zip(chances, words)], wires)  # noqa: B905
    for wire in wires:
        yield qml.AmplitudeDamping(1 - np.exp(-time / device.t1[wire]), wire)
        yield qml.PhaseDamping(
            1 - np.exp(time / device.t1[wire] - 2 * time / device.t2[wire]), wire
        )


def with_errors(ops, device):
    for gate in basic_gates(ops):
        yield gate
        yield from (
            ()
            if isinstance(getattr(gate, "base", gate), PHASES) and len(gate.wires) == 1
            else errors_after(gate.wires, device)
        )


def mixed(ops, measurements, n_rows):
    # default.mixed loses the gradient of a broadcast PhaseShift.
    ops = [qml.RZ(*op.data, op.wires) if isinstance(op, qml.PhaseShift) else op for op in ops]
    tape, device = QuantumScript(ops, measurements), qml.device("default.mixed")
    [results] = qml.execute([tape], device, "backprop", "torch")
    results = results if len(measurements) > 1 else [results]
    columns = [torch.as_tensor(own).reshape(tape.batch_size or 1, -1) for own in results]
    return torch.cat(columns, 1).expand(n_rows, -1)


def oracle(tape, noise, n_rows):
    if isinstance(noise, Noise):
        [tape], _ = qml.noise.insert(tape, qml.AmplitudeDamping, noise.p, noise.position)
        return mixed(tape.operations, tape.measurements, n_rows)
    # Depolarising by 3r/2 flips the bit with chance r, in whichever basis it is then read.
    flips = [qml.DepolarizingChannel(1.5 * noise.readout[wire], wire) for wire in tape.wires]
    return mixed([*with_errors(tape.operations, noise), *flips], tape.measurements, n_rows)


def with_gradients(run, layer, x):
    x = x.clone().requires_grad_()
    values = run(x)
    outer = torch.linspace(-1, 2, values.numel(), dtype=values.dtype).reshape(values.shape)
    sources = [x, *layer.parameters()]
    return values, *torch.autograd.grad(values, sources, outer, materialize_grads=True)


def assert_agrees(layer, x, noise, expected=None):
    expected = expected or (lambda x: oracle(layer.tape(x), noise, len(x)))
    ours = with_gradients(lambda x: layer(x, noise=noise), layer, x)
    assert_close(ours, with_gradients(expected, layer, x), atol=2e-6, rtol=0, check_dtype=False)


def scrambled(layer, n_rows=2):
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in layer.double().parameters():
            weight.uniform_(-3, 3, generator=generator)
    return layer, torch.empty(n_rows, layer.n_inputs).double().uniform_(-3, 3, generator=generator)


@pytest.fixture
def traced_only():
    with mock.patch.object(layers.Taped, "run", side_effect=AssertionError):
        yield


GATES = [
    *(qml.H, qml.S, qml.SX, qml.RX, qml.RY, qml.RZ, qml.PhaseShift, qml.Rot, qml.T, qml.CNOT),
    *(qml.CZ, qml.SWAP, qml.CRX, qml.CRY, qml.CRZ, qml.IsingXX, qml.IsingZZ, qml.Toffoli),
]


def random_circuit(seed, n_qubits):
    def circuit(inputs, w):
        rng = np.random.default_rng(seed)

        def wires(count):
            return rng.permutation(n_qubits)[:count].tolist()

        def angle():
            x, weight = inputs[..., rng.integers(n_qubits)], w[rng.integers(4)]
            return [x, weight, weight, x * weight, torch.sin(x), torch.tensor(0.7).double()][
                rng.integers(6)
            ]

        def word():
            letters = rng.choice([qml.X, qml.Y, qml.Z], 2)
            return qml.prod(*(letter(wire) for letter, wire in zip(letters, wires(2))))  # noqa: B905

        for wire in range(n_qubits):
            qml.RY(inputs[..., wire] + w[wire], wire)
        for gate in rng.choice([own for own in GATES if own.num_wires <= n_qubits], 6):
            gate(*(angle() for _ in range(gate.num_params)), wires=wires(gate.num_wires))
        matrix = rng.normal(size=(4, 4)) + 1j * rng.normal(size=(4, 4))
        measurements = [
            lambda: qml.expval(word()),
            lambda: qml.expval(0.5 * word() - word()),
            lambda: qml.var(word()),
            lambda: qml.var(qml.Z(0) + 2 * qml.Z(1)),
            lambda: qml.probs(wires(2)),
            lambda: qml.expval(qml.Hermitian(matrix + matrix.conj().T, wires(2))),
            lambda: qml.expval(qml.Projector([1, 0], wires(2))),
        ]
        return [measurements[k]() for k in rng.permutation(len(measurements))[:3]]

    return circuit


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_measurements_and_noise_agree_with_pennylane(seed):
    n_qubits = 2 + seed % 3
    layer, x = scrambled(load_circuit(random_circuit(seed, n_qubits), {"w": 4}, n_qubits))
    damping = Noise(0.1, "all" if seed % 8 else "end", "amplitude_damping")
    noise = some_device(n_qubits, seed) if seed % 4 else damping
    with mock.patch.object(layers.Taped, "run", side_effect=AssertionError):
        assert_agrees(layer, x, noise)
    taped = layers.Taped(layer.circuit, layer.backend, noise)
    assert_agrees(layer, x, noise, lambda x: taped.run(x, [layer.w], None, None))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"encoding_type": "reuploading", "trainable_input_scaling": True, "entangler": "brickwork"},
        {"encoding_type": "iqp", "entangler": "strongly_entangling", "readout": "first"},
        {"entangler": "hardware_efficient"},
        {"entangling": False},
    ],
)
def test_built_in_circuits_have_the_gradients_of_default_mixed(traced_only, options):
    layer, x = scrambled(QuantumLayer(3, 2, **options))
    assert_agrees(layer, x, some_device(3))


def test_single_precision_on_arrays_matches_double_through_torch(traced_only, monkeypatch):
    (layer, x), device = scrambled(QuantumLayer(8, 2), 37), some_device(8)
    expected = with_gradients(lambda x: layer(x, noise=device), layer, x)
    monkeypatch.setattr(program, "KEPT_BYTES", 0)  # so that the way back runs in parts
    values, pullback = layer.float().numpy_step(x.float().numpy(), noise=device)
    by_rows, by_weights = pullback(np.linspace(-1, 2, values.size).reshape(values.shape))
    ours = tuple(map(torch.tensor, (values, by_rows, *by_weights)))
    assert_close(ours, expected, atol=1e-5, rtol=0, check_dtype=False)
    assert {own.dtype for own in ours} == {torch.float32}


def test_arrays_may_be_empty_or_whole_numbers():
    (layer, _), device = scrambled(QuantumLayer(2, 1)), some_device(2)
    for rows in (np.ones((0, 2), int), np.ones((1, 2), int)):
        (values, back), (same, floats_back) = (
            layer.numpy_step(r, device) for r in (rows, 1.0 * rows)
        )
        assert values.shape == rows.shape
        assert_close((values, back(values)), (same, floats_back(same)))


def test_amplitudes_load_free_under_a_noise_and_by_gates_on_a_device(traced_only):
    layer, x = scrambled(QuantumLayer(3, 1, encoding_type="amplitude"))
    assert_agrees(layer, x[:, :6], Noise(0.1, channel="amplitude_damping"))
    assert_agrees(layer, x[:, :6], DeviceNoise(), layer)

    device, [state, *rest] = some_device(3), layer.tape(x[0].abs()).operations
    gates = qml.MottonenStatePreparation(state.data[0][0], range(3)).decomposition()
    tape = layer.tape(x).copy(operations=[*gates, *rest])
    assert_close(layer(x[:1].abs(), noise=device), oracle(tape, device, 1))


def test_complex_amplitudes_have_gradients_too():
    def circuit(inputs, w):
        qml.StatePrep(torch.exp(1j * inputs) * inputs / inputs.norm(dim=-1, keepdim=True), [1, 0])
        qml.CRX(w, [0, 1])
        return qml.expval(qml.Y(0) @ qml.X(1)), qml.expval(qml.Y(1))

    layer, x = scrambled(load_circuit(circuit, {"w": 1}, 4))
    assert_agrees(layer, x, Noise(0.1, channel="amplitude_damping"))
    assert_agrees(layer, x, DeviceNoise(), layer)


@pytest.mark.parametrize(
    ("ops", "counts"),
    [
        ([qml.RZ(1, 0), qml.T(0), qml.Rot(1, 2, 3, 0), qml.H(1), qml.CZ([0, 1])], (2, 1, 2)),
        ([qml.SWAP([0, 1])], (0, 3, 3)),
        ([qml.IsingZZ(1, [0, 1])], (0, 2, 2)),
        ([qml.Toffoli([0, 1, 2])], (2, 6, 7)),
        ([qml.AmplitudeEmbedding(np.eye(16)[:2], range(4))], (15, 14, 26)),
    ],
)
def test_gates_are_counted_as_hardware_runs_them(ops, counts):
    assert hardware_counts(QuantumScript(ops), DeviceNoise()) == counts


@pytest.mark.parametrize("gate", [qml.RX, qml.RY, qml.RZ, qml.PhaseShift, qml.U3])
def test_rotations_with_several_controls_run_on_a_device(gate):
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs, range(4), "Y")
        qml.ctrl(gate(*[w] * gate.num_params, wires=1), [3, 0, 2], [1, 0, 0])
        return [qml.expval(qml.X(wire)) for wire in range(4)]

    layer, x = scrambled(load_circuit(circuit, {"w": 1}, 4))
    assert_agrees(layer, x, DeviceNoise(), layer)


@pytest.mark.parametrize("reuse", [False, True])
def test_a_measurement_midway_is_misread_and_its_gate_costs_no_cnot(traced_only, reuse):
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs, range(2), "Y")
        qml.CNOT([1, 0])
        result = qml.measure(0, reset=reuse)
        qml.cond(result == 0, qml.RY)(w, 1)
        return [qml.expval(own) for own in [qml.X(1), 1 - 2 * result, *[qml.Z(0)] * reuse]]

    (layer, x), device = scrambled(load_circuit(circuit, {"w": 1}, 2)), some_device(2)

    def expected(x):
        ops = [*with_errors(layer.tape(x).operations[:2], device), qml.CNOT([0, 2])]
        ops += [qml.CNOT([2, 0]), qml.BitFlip(device.readout[0], 2)]
        ops += [qml.ctrl(qml.RY(layer.w, 1), 2, 0), *errors_after([1], device)]
        ops += [qml.DepolarizingChannel(1.5 * device.readout[wire], wire) for wire in (0, 1)]
        return mixed(ops, [*map(qml.expval, [qml.X(1), qml.Z(2), *[qml.Z(0)] * reuse])], len(x))

    assert_agrees(layer, x, device, expected)


@pytest.mark.parametrize("entangler", ["brickwork", "hardware_efficient"])
def test_a_wide_circuits_end_is_the_narrow_circuit_on_those_qubits(traced_only, entangler):
    (wide, x), device = scrambled(QuantumLayer(30, 1, entangler=entangler)), some_device(30)
    narrow = QuantumLayer(6, 1, entangler=entangler).double()
    narrow.weights.data = wide.weights.data[:, 24:]
    last = DeviceNoise(**{name: values[24:] for name, values in device.as_json().items()})
    ours = with_gradients(lambda x: wide(x, noise=device)[:, -3:], wide, x)
    theirs = with_gradients(lambda x: oracle(narrow.tape(x), last, 2)[:, -3:], narrow, x[:, 24:])
    assert_close((ours[0], ours[1][:, 24:], ours[2][:, 24:]), theirs, atol=1e-9, rtol=0)


def test_a_sum_over_a_wide_circuit_is_measured_word_by_word():
    angles = np.random.default_rng(0).uniform(-3, 3, (2, 20))
    total = qml.sum(*(wire * qml.Z(wire) for wire in range(20)), qml.I(0))
    tape = QuantumScript([qml.AngleEmbedding(angles, range(20))], [qml.expval(total)])
    expected = 1 + 0.8 * np.cos(angles) @ np.arange(20)
    assert noisy_expectations(tape, DeviceNoise(readout=0.1))[:, 0] == pytest.approx(expected, 1e-5)


def test_many_probabilities_send_the_rows_forwards(monkeypatch):
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs, range(3))
        qml.StronglyEntanglingLayers(w, range(3))
        return qml.probs([2, 0, 1])

    monkeypatch.setattr(program, "MOST_PULLED_BACK", 4)
    assert_agrees(*scrambled(load_circuit(circuit, {"w": (1, 3, 3)}, 3)), some_device(3))


def bell(*measurements):
    def circuit(inputs, w):
        qml.RY(inputs[..., 0] + w, 0)
        qml.CNOT([0, 1])
        return [measure() for measure in measurements]

    layer = load_circuit(circuit, {"w": 1}, 2).double()
    layer.w.data.zero_()
    return layer, torch.full((4000, 2), 1.0).double()


def test_shots_have_the_mean_and_covariance_of_shared_bit_strings():
    words = [lambda: qml.Z(0), lambda: qml.Z(1), lambda: qml.X(0) @ qml.X(1)]
    layer, x = bell(*(lambda word=word: qml.expval(word()) for word in words))
    device = DeviceNoise(readout=0.1, shots=50)
    z, xx = 0.8 * np.cos(1), 0.64 * np.sin(1)
    together = np.diag(1 - np.array([z, z, xx]) ** 2)
    apart = together.copy()
    together[0, 1] = together[1, 0] = 0.64 - z**2
    torch.manual_seed(0)
    for drawn, covariance in (
        (layer(x, noise=device, seed=1).detach().numpy(), together),
        (layer.numpy_step(x.numpy(), device)[0], apart),
    ):
        assert drawn.mean(axis=0) == pytest.approx([z, z, xx], abs=0.01)
        assert 50 * np.cov(drawn.T) == pytest.approx(covariance, abs=0.07)
    assert torch.equal(layer(x, noise=device, seed=1), layer(x, noise=device, seed=1))
    assert set(layer(x, noise=device, shots=1).unique().tolist()) == {-1, 1}
    exact = with_gradients(lambda x: layer(x, noise=DeviceNoise(readout=0.1)), layer, x[:3])
    assert_close(with_gradients(lambda x: layer(x, noise=device), layer, x[:3])[1:], exact[1:])


@pytest.mark.parametrize("shots", [1, 7, 1000])
def test_a_training_steps_counts_are_binomial_quantiles_of_its_seed(shots):
    layer, x = scrambled(QuantumLayer(2, 1), 50)
    exact, _ = layer.numpy_step(x.numpy(), DeviceNoise(readout=0.01))
    drawn, _ = layer.numpy_step(x.numpy(), DeviceNoise(readout=0.01, shots=shots), seed=3)
    levels = np.random.default_rng(3).random((2, 50)).T
    assert (1 + drawn) / 2 * shots == pytest.approx(binom.ppf(levels, shots, (1 + exact) / 2))


def test_probabilities_and_variances_come_from_the_same_counts():
    layer, x = bell(lambda: qml.probs([0, 1]), lambda: qml.var(qml.Z(0) + qml.Z(1)))
    x[0] = torch.nan
    drawn = layer(x, noise=Noise(0.1), shots=20, seed=0).detach()
    assert drawn[0].isnan().all()
    chances, variance, sums = drawn[1:, :4], drawn[1:, 4], torch.tensor([2.0, 0, 0, -2]).double()
    assert_close(20 * chances, (20 * chances).round().abs())
    assert_close(variance, chances @ sums**2 - (chances @ sums) ** 2)
    assert_close(chances.mean(0), layer(x[1], noise=Noise(0.1))[:4], atol=0.01, rtol=0)


def over_rotation(op, **metadata):
    qml.RZ(0.3, op.wires)
    qml.apply(op)
    qml.RX(op.parameters[0] * metadata["excess"], op.wires)


def flip_by_angle(op, **metadata):
    qml.BitFlip(qml.math.sin(op.parameters[0]) ** 2 / 4, op.wires)


RULES = {
    qml.noise.op_eq(qml.RX): over_rotation,
    qml.noise.op_eq(qml.CNOT): qml.noise.partial_wires(qml.DepolarizingChannel, 0.1),
    qml.noise.op_eq(qml.Rot) & qml.noise.wires_in([1]): qml.noise.partial_wires(qml.PhaseFlip, 0.2),
}
MISREADING = {qml.noise.meas_eq(qml.expval): qml.noise.partial_wires(qml.AmplitudeDamping, 0.1)}


@pytest.mark.parametrize("more", [{}, {qml.noise.op_eq(qml.RX): flip_by_angle}])
def test_a_pennylane_model_acts_as_add_noise_has_it(more):
    model = qml.NoiseModel({**RULES, **more}, MISREADING, excess=0.1)
    (layer, x), device = scrambled(QuantumLayer(2, 2)), DeviceNoise(model=model)

    def one(row):
        tapes, _ = qml.add_noise(layer.tape(row), model)
        rows = [qml.transforms.broadcast_expand(tape)[0][0] for tape in tapes]
        return torch.cat([mixed(own.operations, own.measurements, 1) for own in rows], 1)

    with mock.patch.object(layers.Taped, "run", autospec=True, side_effect=layers.Taped.run) as run:
        assert_agrees(layer, x, device, lambda x: torch.cat([*map(one, x)]))
    assert run.called == bool(more)


def test_a_composite_gate_that_a_model_does_not_name_pays_for_its_parts():
    swap = QuantumScript([qml.RY(1.0, 0), qml.SWAP([0, 1])], [qml.expval(qml.Z(1))])
    model = qml.NoiseModel(RULES)
    [parts], _ = qml.add_noise(swap.copy(operations=[*basic_gates(swap.operations)]), model)
    expected = mixed(parts.operations, parts.measurements, 1).item()
    assert noisy_expectations(swap, DeviceNoise(model=model)).item() == pytest.approx(
        expected, 1e-5
    )


def test_a_models_file_is_read_as_it_is_now(tmp_path):
    (layer, x), path = scrambled(QuantumLayer(1, 1)), tmp_path / "device.py"
    device = DeviceNoise(model=f"{path}:noise")
    for p, form in ((0.1, "noise = "), (0.2, "def noise(): return ")):
        rule = f"qml.noise.meas_eq(qml.expval): qml.noise.partial_wires(qml.BitFlip, {p})"
        path.write_text(f"import pennylane as qml\n{form}qml.NoiseModel({{}}, {{{rule}}})")
        assert_close(layer(x, noise=device), (1 - 2 * p) * layer(x))
    path.write_text("noise = 0.1")
    with pytest.raises(InputError, match="must be a PennyLane or Qiskit Aer NoiseModel"):
        layer(x, noise=device)
    path.write_text("import qiskit_aer")
    missing = mock.patch.dict("sys.modules", {"qiskit_aer": None})
    with missing, pytest.raises(InputError, match=r"\.\[qiskit\]"):
        layer(x, noise=device)


def test_what_only_default_mixed_runs_has_gradients_and_is_refused_on_a_device():
    def circuit(inputs, w):
        qml.AngleEmbedding(inputs, range(2))
        qml.CRY(w * 2, [0, 1])
        qml.RX(w, 0)
        return qml.purity(0)

    layer, x = scrambled(load_circuit(circuit, {"w": 1}, 2))
    assert_agrees(layer, x, Noise(0.1, channel="amplitude_damping"))
    with pytest.raises(InputError, match="cannot be simulated with purity"):
        layer(x, noise=some_device(2))


def test_fidelities_are_the_chance_of_all_zeros_after_a_circuit_and_anothers_inverse():
    x, device = np.random.default_rng(0).uniform(-2, 2, (5, 3)), some_device(3)

    def gates(rows):
        return [qml.IQPEmbedding(rows, range(3)), qml.CRX(0.3, [2, 0]), qml.RY(rows[..., 0], 1)]

    def chance(first, second):
        inverse = [qml.adjoint(op, lazy=False) for op in reversed(gates(second)[1:])]
        inverse += [qml.adjoint(op, lazy=False) for op in gates(second)[0].decomposition()[::-1]]
        return oracle(QuantumScript(gates(first) + inverse, [qml.probs(range(3))]), device, 1)[0, 0]

    tapes = [QuantumScript(gates(rows)) for rows in (x[:2], x[2:])]
    expected = np.reshape([chance(*pair) for pair in itertools.product(x[:2], x[2:])], (2, 3))
    assert noisy_fidelities(*tapes, device) == pytest.approx(expected, abs=1e-6)
    counts = 10 * noisy_fidelities(*tapes, some_device(3, shots=10), seed=0)
    assert counts == pytest.approx(counts.round())


@pytest.mark.parametrize("wires", [None, [3, 1, 2]])
def test_probabilities_of_all_wires_keep_the_devices_order(wires):
    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(inputs, w):
        qml.RY(inputs[..., 0], 2)
        qml.CRY(w, [2, 1])
        return qml.probs()

    layer, x = TorchLayer(circuit, {"w": 1}), torch.tensor([[1.0], [2.0]])
    assert_close(layer(x, noise=DeviceNoise()), layer(x))
    with pytest.raises(InputError, match="shot vector"):
        TorchLayer(qml.set_shots(circuit, [5, 5]), {"w": 1})(x, noise=Noise(0.1))


def test_a_circuit_wider_than_its_device_is_refused():
    layer, x = scrambled(QuantumLayer(3, 1))
    for run in (lambda noise: layer(x, noise=noise), lambda n: check_noisy_size(layer.tape(x), n)):
        with pytest.raises(InputError, match=r"3 qubits.*for 2 qubits.*lengthen the lists"):
            run(some_device(2))


@pytest.mark.parametrize("noise", [Noise(0.1), DeviceNoise()])
def test_a_wide_state_is_refused_before_it_is_decomposed(noise):
    tape = QuantumScript([qml.StatePrep(np.full(2**16, 2**-8), range(16))], [qml.expval(qml.Z(0))])
    with pytest.raises(InputError, match=r"12 qubits in one state vector.*needs 16"):
        check_noisy_size(tape, noise)


def test_a_gradient_that_would_not_fit_is_refused_only_when_it_is_asked_for(monkeypatch):
    layer, x = scrambled(QuantumLayer(3, 1))
    monkeypatch.setattr(program, "KEPT_BYTES", 0)
    monkeypatch.setattr(program, "MOST_GRADIENT_BYTES", 0)
    values = layer(x, noise=Noise(0.1))
    with pytest.raises(InputError, match="optimizer: spsa"):
        values.sum().backward()
