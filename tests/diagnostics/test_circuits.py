"""Each diagnostic of a circuit against PennyLane, SciPy or a closed form."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
import torch
from scipy import stats

from qverdict import diagnostics
from qverdict.circuits import MixedStateError, QuantumLayer, load_circuit
from qverdict.diagnostics import wording
from qverdict.diagnostics.ensemble import Ensemble
from qverdict.diagnostics.gradients import live_variances
from qverdict.errors import InputError

EDGES = np.linspace(0, 1, 76)


def own(gates, n_qubits, shape, measure=lambda: qml.expval(qml.Z(0))):
    def function(inputs, w):
        qml.RZ(inputs[..., 0], 0)  # On |0>, so only a phase.
        gates(w)
        return measure()

    return load_circuit(function, {"w": shape}, n_qubits)


def squashed(inputs, w):
    qml.AngleEmbedding(inputs.tanh(), range(2))
    qml.StronglyEntanglingLayers(w, range(2))
    return qml.probs(wires=[0])


def of_computed_weights(inputs, w):
    return squashed(inputs, w.sin())


def branching(inputs, w):
    return squashed(inputs if inputs.sum() > 0 else -inputs, w)


@pytest.mark.parametrize("function", [None, squashed, of_computed_weights, branching])
def test_each_row_gets_pennylanes_state_and_gradient_at_its_own_weights(function):
    layer = QuantumLayer(2, 2, encoding_type="iqp")
    layer = load_circuit(function, {"w": (1, 2, 3)}, 2) if function else layer
    before, ensemble = [each.clone() for each in layer.parameters()], Ensemble(layer)
    inputs, weights, heads = ensemble.inputs(3), ensemble.weights(3), ensemble.inputs(3)
    states = np.vstack([*ensemble.states_at(inputs, weights)])
    gradients = ensemble.gradients_of(heads, inputs, weights)
    device = qml.device("default.qubit", wires=2)
    for at, flat in enumerate(weights):
        w = flat.reshape(before[0].shape).double().requires_grad_()
        tape = qml.tape.make_qscript(layer.circuit)(inputs[at].double(), w)
        tape = tape.copy(measurements=[qml.state(), *tape.measurements])
        state, *values = qml.execute([tape], device, diff_method="backprop")[0]
        (torch.hstack(values) @ heads[at].double()).backward()
        np.testing.assert_allclose(states[at], state.detach(), atol=1e-5)
        np.testing.assert_allclose(gradients[at], w.grad.ravel(), atol=1e-5)
    assert all(map(torch.equal, before, layer.parameters()))


def test_the_expressibility_of_an_idle_qubit_and_of_a_circle():
    # On a circle of the Bloch sphere, fidelities follow the arcsine law; Haar's are uniform.
    circle = stats.entropy(np.diff(stats.arcsine.cdf(EDGES)), np.diff(EDGES))
    idle, turned = (own(lambda w, gate=gate: gate(w[0], 0), 1, (1,)) for gate in (qml.RZ, qml.RY))
    assert diagnostics.expressibility(idle) == pytest.approx(np.log(75))
    assert diagnostics.expressibility(turned, 400_000) == pytest.approx(circle, abs=0.005)
    reused = diagnostics.expressibility(turned, 100_000, reuse_states=True)
    assert reused == pytest.approx(circle, abs=0.01)


def test_the_expressibility_of_a_wide_product_state_does_not_overflow():
    # The sum of -log(fidelity) over Haar-random qubits has a gamma distribution.
    def spheres(w):
        for wire, (height, turn) in enumerate(w):
            qml.RY(torch.arccos(height / torch.pi - 1), wire)
            qml.RZ(turn, wire)

    with np.errstate(divide="ignore"):
        shares = -np.diff(stats.gamma(8).cdf(-np.log(EDGES)))
    log_haar = 255 * np.log1p(-EDGES[:-1]) + np.log1p(
        -(((1 - EDGES[1:]) / (1 - EDGES[:-1])) ** 255)
    )
    expected = (shares * (np.log(shares.clip(1e-300)) - log_haar)).sum()
    found = diagnostics.expressibility(own(spheres, 8, (8, 2)), 20_000, reuse_states=True)
    assert found == pytest.approx(expected, abs=0.04)


def rx_rz(w):
    for wire, (x, z) in enumerate(w):
        qml.RX(x, wire)
        qml.RZ(z, wire)


def ladder(w):
    rx_rz(w)
    for wire in (3, 2, 1):
        qml.CNOT([wire, wire - 1])


def cluster(w):
    for wire in range(4):
        qml.Hadamard(wire)
    for wire in range(3):
        qml.CZ([wire, wire + 1])
    for wire in range(4):
        qml.RX(w[wire, 0], wire)


@pytest.mark.parametrize("gates", [rx_rz, ladder, cluster])
def test_expressibility_and_entanglement_are_those_of_pennylanes_states(gates):
    @qml.qnode(qml.device("default.qubit", wires=4))
    def measured(w):
        gates(w)
        return qml.state(), *map(qml.purity, range(4))

    states, *purities = measured(np.random.default_rng(1).uniform(0, 2 * np.pi, (4, 2, 4000)))
    pairs = [np.vecdot(states, np.roll(states, shift, 0)) for shift in range(1, 21)]
    counts = np.histogram(np.abs(pairs) ** 2, EDGES)[0]
    divergence = stats.entropy(counts, -np.diff((1 - EDGES) ** 15))
    layer, mixed = own(gates, 4, (4, 2)), 2 * (1 - np.mean(purities))
    assert diagnostics.expressibility(layer, 80_000) == pytest.approx(divergence, abs=0.03)
    assert diagnostics.entanglement(layer, 4000) == pytest.approx(mixed, abs=0.02)


def test_a_deep_circuit_has_the_closed_forms_of_random_ones():
    layer, size = QuantumLayer(4, 24, entangler="strongly_entangling", readout="first"), 16
    assert diagnostics.expressibility(layer) < 0.006
    assert diagnostics.entanglement(layer) == pytest.approx((size - 2) / (size + 1), abs=0.01)
    # For a Pauli rotation between two 2-designs.
    plateau = size**2 / (2 * (size + 1) * (size**2 - 1))
    assert diagnostics.gradient_variance(layer, 1000) == pytest.approx(plateau, rel=0.1)


def test_entanglement_through_light_cones_has_its_closed_form():
    # After a CZ on RY states, an inner qubit keeps <Z> = cos a and <X> = sin a cos b cos c.
    layer = QuantumLayer(24, 1, entangler="hardware_efficient", embedding_rotation="Y")
    expected = (22 * (1 - 1 / 2 - 1 / 8) + 2 * (1 - 1 / 2 - 1 / 4)) / 24
    assert diagnostics.entanglement(layer, 2000) == pytest.approx(expected, abs=0.01)


def test_gradient_variance_counts_only_weights_that_move_a_readout():
    layer = own(rx_rz, 2, (2, 2))  # <Z> = cos(w[0, 0])
    assert diagnostics.gradient_variance(layer, 20_000) == pytest.approx(0.5, abs=0.01)
    own_weights = diagnostics.gradient_variance(layer, own_weights=True)
    assert own_weights == pytest.approx(np.sin(layer.w[0, 0].item()) ** 2, rel=1e-4)


def test_effective_dimension_is_that_of_pennylanes_jacobians():
    layer, n_rows, generator = QuantumLayer(2, 1), 1000, np.random.default_rng(1)
    qnode = qml.QNode(layer.circuit, qml.device("default.qubit"), "torch")
    inputs, fishers = torch.tensor(generator.uniform(-np.pi, np.pi, (200, 2))), []
    for weights in Ensemble(layer).weights(4).double().reshape(4, 1, 2, 3):
        # Every weight is that of a Pauli rotation, so the parameter-shift rule is exact.
        shifts = torch.eye(6).double().reshape(6, 1, 2, 3) * np.pi / 2
        ends = [[torch.hstack(qnode(inputs, weights + s * d)) for d in shifts] for s in (1, -1)]
        jacobian = (np.array(ends[0]) - np.array(ends[1])) / 2
        fishers.append(jacobian @ jacobian.T)
    normalised = 6 * np.array(fishers) / np.mean([np.trace(each) for each in fishers])
    kappa = n_rows / (2 * np.pi * np.log(n_rows))
    volume = np.sqrt(np.linalg.det(np.eye(6) + kappa * normalised)).mean()
    found = diagnostics.effective_dimension(layer, n_rows, n_draws=4, n_samples=4000)
    assert found == pytest.approx(2 * np.log(volume) / np.log(kappa), rel=0.02)


def test_light_cones_hold_the_inputs_that_move_each_readout_on_pennylane():
    layer = QuantumLayer(5, 2, entangler="hardware_efficient", device_name="default.qubit").double()
    angles = torch.linspace(0.3, 1.4, 5).double()
    moved = torch.autograd.functional.jacobian(layer, angles).abs() > 1e-12
    assert diagnostics.light_cones(layer) == [row.nonzero().ravel().tolist() for row in moved]


def meanings(table):
    return dict(table.dropna(subset="meaning")[["diagnostic", "meaning"]].to_numpy())


@pytest.mark.parametrize(
    ("options", "finding"),
    [
        ({"n_layers": 1, "entangler": "brickwork"}, "no barren plateau"),
        ({"n_layers": 6, "entangler": "strongly_entangling"}, "meet a barren plateau"),
    ],
)
def test_a_plateau_is_told_from_none(options, finding):
    def at_width(n_qubits):
        if n_qubits > 8:
            raise InputError("too slow for a test")
        return QuantumLayer(n_qubits, **options)

    torch.manual_seed(0)
    table = diagnostics.diagnose(at_width(2), at_width)
    assert table.query("diagnostic == 'gradient_variance'")["n_qubits"].tolist() == [2, 4, 6, 8]
    assert finding in meanings(table)["gradient_variance"]


def test_a_plateau_of_most_weights_is_not_hidden_by_the_mean():
    # A readout of one ring is a product over the qubits before it, so only the first few move.
    at_width = partial(QuantumLayer, n_layers=1)
    said = meanings(diagnostics.diagnose(at_width(2), at_width))["gradient_variance"]
    assert "most of its weights meet a barren plateau" in said


def test_each_weight_along_a_chain_of_cnots_has_half_the_variance_of_the_last():
    # Qubit k reads the product of the first k + 1 cosines, and of its own last weight's.
    def chain(n_qubits):
        def function(inputs, w):
            for wire in range(n_qubits):
                qml.RX(inputs[..., wire], wire)
            for wire in range(n_qubits - 1):
                qml.CNOT([wire, wire + 1])
            for wire in range(n_qubits):
                qml.RY(w[wire], wire)
            return [qml.expval(qml.Z(wire)) for wire in range(n_qubits)]

        return load_circuit(function, {"w": (n_qubits,)}, n_qubits)

    found = live_variances(chain(5), 40_000)
    np.testing.assert_allclose(found, 0.5 ** np.arange(2, 7), rtol=0.1)


def test_wide_product_states_are_not_called_as_varied_as_random_ones():
    layer = QuantumLayer(14, 1, entangling=False)
    value = diagnostics.expressibility(layer, 200, reuse_states=True)
    assert value < 0.02
    assert "does not show" in wording.expressibility(value, 14)


def test_a_wide_circuit_skips_only_what_needs_the_full_state():
    said = meanings(diagnostics.diagnose(QuantumLayer(24, 1, entangler="brickwork")))
    assert [name for name in said if said[name].startswith("Skipped")] == ["expressibility"]
    assert "2 to 4 of the 24 qubits" in said["light_cone"]


def test_a_circuit_that_has_no_pure_state_or_fails_is_skipped_with_the_reason(monkeypatch):
    monkeypatch.setattr("qverdict.diagnostics.budget._BUDGET", 2e8)
    noisy = own(lambda w: (qml.RX(w[0], 0), qml.BitFlip(0.1, 0)), 2, (1,))
    said = meanings(diagnostics.diagnose(noisy))
    assert "pure state" in said["entanglement"]
    assert "not vanished" in said["gradient_variance"]
    assert "1 qubit cannot affect" in said["light_cone"]
    with pytest.raises(MixedStateError):
        diagnostics.entanglement(own(lambda w: (qml.RX(w[0], 0), qml.measure(0)), 1, (1,)))

    def fussy(inputs, w):
        if w.abs().max() > 5:
            raise ValueError("too large")
        return squashed(inputs, w)

    torch.manual_seed(0)
    said = meanings(diagnostics.diagnose(load_circuit(fussy, {"w": (1, 2, 3)}, 2, n_layers=9)))
    assert "raised ValueError('too large')" in said["entanglement"]


def test_a_slow_fall_is_still_called_a_fall():
    means = {10: 0.054, 12: 0.049, 100: 0.038}
    assert "falls by under 1% a qubit" in wording.gradient_variance(means, {}, means, 100, 100)


def test_a_fall_that_eases_off_is_not_called_a_plateau():
    means = {8: 0.016, 10: 0.007, 12: 0.005}
    assert "may or may not" in wording.gradient_variance(means, means, means, 8, 8)


def test_a_wide_ring_is_said_to_start_with_faint_weights(monkeypatch):
    monkeypatch.setattr("qverdict.diagnostics.readings.WIDTHS", (10, 12))
    monkeypatch.setattr("qverdict.diagnostics.readings._MOST_WEIGHTS", 0)
    torch.manual_seed(0)
    at_width = partial(QuantumLayer, n_layers=2)
    said = meanings(diagnostics.diagnose(at_width(48), at_width))["gradient_variance"]
    assert "no barren plateau" in said
    assert "barely move a readout" in said
