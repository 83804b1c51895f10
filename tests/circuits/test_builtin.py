"""The built-in circuits, against the same circuits written here from their description."""

import copy
import math
import multiprocessing
import subprocess
import sys

import cloudpickle
import numpy as np
import pennylane as qml
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from qverdict.circuits import Noise, QuantumLayer
from qverdict.circuits.simulator import runner
from qverdict.errors import InputError

ENCODINGS = ["angle", "reuploading", "iqp", "amplitude"]
ENTANGLERS = ["ring", "strongly_entangling", "brickwork", "hardware_efficient", "basic"]


def described(layer, x):
    """The layer's circuit as a tape, sharing no code with it."""
    a, w = layer.ansatz, layer.weights.double()
    n, wires = a.n_qubits, range(a.n_qubits)
    with qml.queuing.AnnotatedQueue() as queue:
        if a.encoding_type == "amplitude":
            qml.AmplitudeEmbedding(x, wires, pad_with=0.0, normalize=True)
        if a.encoding_type == "iqp":
            qml.IQPEmbedding(x, wires)
        for k in range(a.n_layers):
            if a.encoding_type == "reuploading" or (a.encoding_type == "angle" and k == 0):
                scaled = x * layer.input_scaling[k] if a.trainable_input_scaling else x
                for i in wires:
                    {"X": qml.RX, "Y": qml.RY}[a.embedding_rotation](scaled[:, i], i)
            if a.entangler == "hardware_efficient":
                [qml.CZ([i, i + 1]) for i in range(n - 1)]
                [qml.RY(w[k, i], i) for i in wires]
                continue
            if a.entangler == "basic":
                [qml.RY(w[k, i], i) for i in wires]
                [qml.CNOT([i, (i + 1) % n]) for i in range(n if n > 2 else n - 1)]
                continue
            if a.entangler == "ring" and n > 1:
                [qml.CNOT([i, (i + 1) % n]) for i in wires]
            if a.entangler == "brickwork":
                [qml.CNOT([i, i + 1]) for odd in (0, 1) for i in range(odd, n - 1, 2)]
            [qml.Rot(*w[k, i], i) for i in wires]
            if a.entangler == "strongly_entangling" and n > 1:
                [qml.CNOT([i, (i + k % (n - 1) + 1) % n]) for i in wires]
        [qml.expval(qml.Z(i)) for i in range(n if a.readout == "all" else 1)]
    return qml.tape.QuantumScript.from_queue(queue)


def expected(layer, x):
    device = qml.device("default.qubit", wires=layer.n_qubits, seed=0)
    (values,) = qml.execute([described(layer, x.double())], device, diff_method="backprop")
    return torch.stack(values if isinstance(values, tuple) else [values], dim=1).to(x.dtype)


def with_gradients(run, layer, x):
    x = x.clone().requires_grad_()
    values = run(x)
    outer = torch.cos(torch.arange(values.numel(), dtype=x.dtype)).reshape(values.shape) / 2
    return values, *torch.autograd.grad(values, [x, *layer.parameters()], outer)


def assert_matches_pennylane(layer, x, tolerance=1e-5):
    theirs = with_gradients(lambda x: expected(layer, x), layer, x)
    assert_close(with_gradients(layer, layer, x), theirs, atol=tolerance, rtol=tolerance)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("entangler", ENTANGLERS)
@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(max_examples=5)
@given(data=st.data())
def test_values_and_gradients_agree_with_pennylane(encoding, entangler, data):
    layer = QuantumLayer(
        data.draw(st.sampled_from([5, 1, 2, 3, 4, 7])),
        data.draw(st.sampled_from([2, 1, 3])),
        encoding_type=encoding,
        entangler=entangler,
        embedding_rotation=data.draw(st.sampled_from("XY")),
        readout=data.draw(st.sampled_from(["all", "first"])),
        trainable_input_scaling=encoding == "reuploading" and data.draw(st.booleans()),
    )
    assert layer.device_name == "qverdict"
    assert_matches_pennylane(layer, torch.randn(data.draw(st.integers(1, 19)), layer.n_inputs))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_double_precision_is_accurate(encoding):
    layer = QuantumLayer(5, 2, encoding_type=encoding).double()
    assert_matches_pennylane(layer, torch.randn(6, layer.n_inputs, dtype=torch.float64), 1e-12)


def test_a_wide_register_agrees_with_pennylane():
    assert_matches_pennylane(QuantumLayer(13, 4), torch.randn(2, 13))


def test_float32_keeps_its_digits_over_a_quarter_of_a_million_amplitudes():
    layer, x = QuantumLayer(18, 2, encoding_type="iqp"), torch.randn(4, 18)
    precise = layer.exact().double()
    wanted = [tensor.float() for tensor in with_gradients(precise, precise, x.double())]
    assert_close(list(with_gradients(layer, layer, x)), wanted, atol=5e-6, rtol=0)


@pytest.mark.parametrize("angle", [math.pi, -math.pi, 3 * math.pi, math.pi - 1e-4, 0.0])
def test_half_turns_whose_tangent_is_infinite_stay_accurate(angle):
    layer = QuantumLayer(6, 4, encoding_type="reuploading")
    layer.weights.data[..., 1] = angle
    x = torch.randn(3, 6)
    x[0] = angle
    assert_matches_pennylane(layer, x, 2e-5)


@pytest.mark.parametrize(
    ("n_qubits", "options", "live"),
    [
        (8, {}, 40),
        (4, {}, 20),
        (
            8,
            {"embedding_rotation": "Y", "entangler": "strongly_entangling", "readout": "first"},
            28,
        ),
    ],
)
def test_live_weights_are_the_known_counts(n_qubits, options, live):
    layer = QuantumLayer(n_qubits, 2, shots=10, **options).exact().double()
    _, _, grad = with_gradients(layer, layer, torch.randn(32, n_qubits, dtype=torch.float64))
    assert (grad.abs() > 1e-10).sum() == live


@pytest.mark.parametrize("width", [3, 11])
def test_amplitudes_are_padded_with_zeros(width):
    assert_matches_pennylane(QuantumLayer(4, 2, encoding_type="amplitude"), torch.randn(5, width))


@pytest.mark.parametrize("device", [None, "default.qubit", "lightning.qubit"])
def test_a_zero_row_of_amplitudes_is_the_ground_state_and_size_does_not_matter(device):
    layer = QuantumLayer(2, 1, encoding_type="amplitude", device_name=device)
    row = torch.tensor([1.0, -2, 3])
    x = torch.stack([row * 0, torch.eye(3)[0], row, row * 1e30, row * 1e-30])
    values, *grads = with_gradients(layer, layer, x)
    assert all(grad.isfinite().all() for grad in grads)
    assert_close(values[0], values[1])
    assert_close(values[2:], expected(layer, row.expand(3, 3)))


def test_a_row_is_unaffected_by_its_batch_even_by_nan():
    layer, x = QuantumLayer(5, 8, encoding_type="reuploading"), torch.randn(11, 5) * 2
    x[3] = math.nan
    values = layer(x)
    assert values[3].isnan().all()
    assert all(torch.equal(values[k], layer(x[k])) for k in (0, 2, 10))


@pytest.mark.parametrize("encoding", ENCODINGS[:3])
def test_without_entangling_gates_each_readout_sees_only_its_input(encoding):
    layer = QuantumLayer(3, 2, encoding_type=encoding, entangling=False).double()
    jacobian = torch.autograd.functional.jacobian(layer, torch.randn(3, dtype=torch.float64))
    assert torch.equal(jacobian.abs() > 1e-12, torch.eye(3, dtype=torch.bool))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_states_are_pennylanes_down_to_the_phase(encoding):
    layer = QuantumLayer(3, 2, encoding_type=encoding, entangler="strongly_entangling")
    x = torch.randn(4, layer.n_inputs)
    tape = described(layer, x.double()).copy(measurements=[qml.state()])
    (states,) = qml.execute([tape], qml.device("default.qubit", wires=3), diff_method="backprop")
    np.testing.assert_allclose(layer.states(x), states.detach(), atol=1e-6)


def large_run(n_threads, n_layers):
    torch.manual_seed(0)
    torch.set_num_threads(n_threads)
    try:
        layer = QuantumLayer(10, n_layers)
        values, pullback = layer.numpy_step(np.linspace(-3, 3, 20010, dtype="f").reshape(-1, 10))
        grad_rows, (grad_weights,) = pullback(values)
        return values, grad_rows, grad_weights
    finally:
        torch.set_num_threads(1)


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("n_layers", [2, 4], ids=["contraction", "state"])
def test_threads_change_no_bit_even_after_a_fork(n_layers):
    alone = large_run(1, n_layers)
    np.testing.assert_equal(large_run(3, n_layers), alone)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(large_run, [3, n_layers]).get(60), alone)


def test_many_chunks_agree_with_pennylane_whether_or_not_states_are_kept(monkeypatch):
    monkeypatch.setattr(runner, "CHUNK_WORK", 1)
    assert_matches_pennylane(QuantumLayer(2, 5), torch.randn(70, 2))
    monkeypatch.setattr(runner, "MOST_KEPT_BYTES", 0)
    assert_matches_pennylane(QuantumLayer(2, 6), torch.randn(70, 2))


def test_gradients_survive_other_calls_a_weight_update_and_a_second_backward():
    layer, x = QuantumLayer(4, 2), torch.randn(9, 4)
    (wanted,) = torch.autograd.grad(layer(x).sum(), layer.weights)
    loss = layer(x).sum()
    layer(x + 1).sum().backward()
    layer.weights.data += 1
    for _ in range(2):
        assert torch.equal(torch.autograd.grad(loss, layer.weights, retain_graph=True)[0], wanted)


def test_second_derivatives_are_refused_rather_than_wrong():
    layer = QuantumLayer(2, 1)
    with pytest.raises(NotImplementedError, match="first derivatives"):
        torch.autograd.grad(layer(torch.ones(1, 2)).sum(), layer.weights, create_graph=True)


@pytest.mark.parametrize("device", [None, "default.qubit"])
def test_numpy_step_is_the_torch_step(device):
    options = {"encoding_type": "reuploading", "trainable_input_scaling": True}
    layer, x = QuantumLayer(3, 2, device_name=device, **options), torch.randn(1, 3)
    layer.weights.data += 0.5
    values, pullback = layer.numpy_step(x.numpy())
    grad_rows, grads = pullback(np.cos([[0, 1, 2]]) / 2)
    ours = [torch.from_numpy(array) for array in (values, grad_rows, *grads)]
    assert_close(ours, list(with_gradients(lambda x: expected(layer, x), layer, x)))


@pytest.mark.parametrize("encoding", ["angle", "amplitude"])
@pytest.mark.parametrize(
    ("device", "method"), [("lightning.qubit", None), (None, "parameter-shift")]
)
def test_pennylane_devices_give_the_same_gradients(device, method, encoding):
    layer = QuantumLayer(2, 1, encoding_type=encoding, device_name=device, diff_method=method)
    assert layer.device_name == (device or "default.qubit")
    assert layer.exact().device_name == "qverdict"
    assert_matches_pennylane(layer, torch.randn(2, 2 if encoding == "angle" else 3))


def test_shots_have_the_binomial_variance_and_the_joint_covariance():
    layer, x, shots = QuantumLayer(2, 2), torch.tensor([[0.7, 2.0]]), 50
    samples = layer(x.expand(20_000, 2), shots=shots, seed=1).detach().numpy()
    signs = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    covariance = np.cov(signs.T, aweights=abs(layer.states(x)[0]) ** 2, bias=True)
    assert abs(covariance[0, 1]) > 0.1
    np.testing.assert_allclose(samples.mean(0), expected(layer, x)[0].detach(), atol=0.005)
    np.testing.assert_allclose(np.cov(samples.T) * shots, covariance, atol=0.03)


@pytest.mark.parametrize("device", [None, "default.qubit"])
def test_shots_follow_their_seed_and_then_leave_global_generators_alone(device):
    layer, x = QuantumLayer(2, 1, shots=100, seed=3, device_name=device), torch.randn(4, 2)
    twin, before = copy.deepcopy(layer), (torch.get_rng_state(), np.random.get_state()[1:3])
    first = layer(x)
    assert torch.equal(first, twin(x))
    assert not torch.equal(first, layer(x))
    assert torch.equal(layer(x, seed=5), twin(x, seed=5))
    np.testing.assert_equal(np.random.get_state()[1:3], before[1])
    assert torch.equal(torch.get_rng_state(), before[0])


def test_unseeded_shots_follow_torch():
    layer, x, runs = QuantumLayer(2, 1, shots=100), torch.randn(4, 2), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        runs.append(layer(x))
    assert torch.equal(runs[0], runs[1])
    assert not torch.equal(runs[0], runs[2])


def test_training_with_shots_uses_the_exact_gradient():
    layer, x = QuantumLayer(3, 2, shots=10), torch.randn(4, 3)
    exact = layer.exact()
    assert_close(with_gradients(layer, layer, x)[1:], with_gradients(exact, exact, x)[1:])


def test_a_batch_trains_an_encoder_through_shots_and_parameter_shift():
    layer = QuantumLayer(2, 1, shots=200, seed=0, diff_method="parameter-shift")
    model, x = torch.nn.Sequential(torch.nn.Linear(3, 2), layer), torch.randn(3, 3)
    exact = torch.nn.Sequential(model[0], layer.exact())
    ours, theirs = (torch.autograd.grad(m(x).mean(), m[0].weight)[0] for m in (model, exact))
    assert theirs.abs().max() > 0.1
    assert_close(ours, theirs, atol=0.04, rtol=0)


def test_no_noise_gives_the_clean_values():
    layer, x = QuantumLayer(3, 2), torch.randn(4, 3)
    assert_close(layer(x, noise=Noise(0.0)), layer(x))


def test_gate_counts_agree_with_specs_and_the_shift_rule():
    layer, x = QuantumLayer(4, 2, encoding_type="iqp"), torch.randn(1, 4, requires_grad=True)
    counts, iqp, *rest = layer.gate_counts(), *described(layer, x[0]).operations
    tape = qml.tape.QuantumScript([*iqp.decomposition(), *rest], [qml.probs(range(4))])
    resources = tape.specs["resources"]
    assert counts["depth"] == resources.depth
    assert (counts["encoding_one_qubit_gates"], counts["encoding_two_qubit_gates"]) == (8, 6)
    assert counts["trainable_one_qubit_gates"] == resources.gate_sizes[1] - 8
    assert counts["trainable_two_qubit_gates"] == resources.gate_sizes[2] - 6
    assert counts["shift_executions"] == 1 + len(qml.gradients.param_shift(tape)[0])
    separable = QuantumLayer(4, 2, encoding_type="iqp", entangling=False).gate_counts()
    assert list(separable.values()) == [4, 8, 0, 8, 0, 1 + 2 * (4 + 24)]


@pytest.mark.parametrize(
    ("strategy", "sigmas"),
    [("restricted", [0.0555] * 2), ("block_local", [0.0555, 0.0393]), ("normal", [0.1] * 2)],
)
def test_initial_weights_have_the_stated_spread(strategy, sigmas):
    weights = QuantumLayer(16, 200, init_strategy=strategy).weights.detach()
    spreads = [weights[:10].std(), weights[-10:].std()]
    np.testing.assert_allclose(spreads, sigmas, rtol=0.1)


def test_a_layer_survives_pickling_and_takes_any_leading_shape():
    layer, x = QuantumLayer(3, 2), torch.randn(2, 5, 3)
    assert torch.equal(cloudpickle.loads(cloudpickle.dumps(layer))(x)[1], layer(x[1]))
    assert layer(x[0, :0]).shape == (0, 3)
    with torch.inference_mode():
        assert QuantumLayer(3, 7)(x + 1).shape == (2, 5, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_qubits": 21, "n_layers": 8}, "limit is 20"),
        ({"n_qubits": 60, "encoding_type": "amplitude"}, "limit is 20"),
        ({"n_qubits": 0}, "n_qubits"),
        ({"n_layers": 1.5}, "n_layers"),
        ({"entangler": "rings"}, 'Did you mean "ring"'),
        ({"trainable_input_scaling": True}, "reuploading"),
        ({"shots": 0}, "shots"),
        ({"device_name": "nowhere.qubit"}, "nowhere.qubit"),
        ({"device_name": "lightning.qubit", "diff_method": "backprop"}, "backprop"),
        ({"diff_method": "adjoint", "shots": 10}, "adjoint"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        QuantumLayer(**{"n_qubits": 2, "n_layers": 1, **options})


def test_wrong_shapes_and_too_much_memory_are_refused_before_the_kernel_runs():
    layer = QuantumLayer(3, 2)
    with pytest.raises(InputError, match="3 inputs"):
        layer(torch.ones(1, 4))
    layer.weights = torch.nn.Parameter(torch.ones(1, 3, 3))
    with pytest.raises(InputError, match="must have shape"):
        layer(torch.ones(1, 3))
    with pytest.raises(InputError, match="working memory"):
        QuantumLayer(20, 40).double()(torch.ones(1, 20, dtype=torch.float64))


def test_warming_up_starts_no_thread_and_draws_no_random_number():
    script = (
        "import threading, torch; from qverdict.circuits import warm_up;"
        "torch.set_num_threads(2); state = torch.get_rng_state(); warm_up(torch.float32);"
        "assert threading.active_count() == 1 and torch.equal(state, torch.get_rng_state())"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_finite_differences_are_accurate_in_float32():
    gradients = []
    for method in ("backprop", "finite-diff"):
        torch.manual_seed(0)
        layer = QuantumLayer(2, 1, diff_method=method)
        layer(torch.randn(3, 2)).sum().backward()
        gradients.append(layer.weights.grad)
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


def test_strided_tensors_and_a_gradient_without_memory_are_read_rightly():
    layer, x = QuantumLayer(3, 2), torch.randn(3, 5).T
    assert_close(with_gradients(layer, layer, x), with_gradients(layer, layer, x.contiguous()))
    for loss in (torch.sum, lambda values: values.sgn().sum()):
        ours, theirs = loss(layer(x.contiguous())), loss(expected(layer, x))
        assert_close(*(torch.autograd.grad(own, layer.weights) for own in (ours, theirs)))


def test_forward_mode_gets_its_tangent():
    layer, x = QuantumLayer(2, 1), torch.randn(1, 2)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, torch.ones_like(x))
        tangent = torch.autograd.forward_ad.unpack_dual(layer(dual)).tangent
    assert_close(tangent[0], torch.autograd.functional.jacobian(layer, x[0]).sum(1))
