"""The frequencies that are worked out from gates, against those that PennyLane's circuits have."""

from itertools import product

import numpy as np
import pennylane as qml
import pytest
import torch

from qverdict.circuits import QuantumLayer, load_circuit
from qverdict.circuits.spectrum import Spectrum
from qverdict.errors import InputError
from qverdict.kernels import QuantumKernel

WIRES = range(2)


def on_pennylane(layer, angles):
    tape = layer.tape(torch.tensor(angles))
    (found,) = qml.execute([tape], qml.device("default.qubit"), diff_method=None)
    return np.column_stack(found if isinstance(found, tuple) else [found])


def at_random_weights(layer):
    draws = torch.Generator().manual_seed(0)
    for name, weight in layer.double().requires_grad_(False).named_parameters():
        weight.uniform_(0.3, 1.7 if "scal" in name else 6, generator=draws)
    return layer.requires_grad_()


def both_signs(frequencies):
    return {tuple(sign * row + 0.0) for row in frequencies for sign in (1, -1)}


def by_fft(layer, step=1.0, size=8):
    """Every frequency but 0 that some readout has, if all are multiples of `step`."""
    n = layer.n_inputs
    grid = np.array([*product(np.arange(size) * 2 * np.pi / (size * step), repeat=n)])
    with torch.no_grad():
        values = on_pennylane(at_random_weights(layer), grid).reshape(*[size] * n, -1)
    found = np.argwhere(np.abs(np.fft.fftn(values, axes=range(n))).max(axis=-1) > 1e-8)
    return {tuple(step * ((at + size // 2) % size - size // 2)) for at in found if at.any()}


def controlled(inputs, w):
    qml.StronglyEntanglingLayers(w[0], WIRES)
    qml.CRY(inputs[..., 0], [0, 1])
    qml.StronglyEntanglingLayers(w[1], WIRES)
    qml.IsingXX(2 * inputs[..., 1] - inputs[..., 0] + w[0, 0, 0, 0], [0, 1])
    qml.StronglyEntanglingLayers(w[2], WIRES)
    return qml.probs(wires=[0])


def variance(inputs, w):
    qml.AngleEmbedding(inputs, WIRES)
    qml.StronglyEntanglingLayers(w.reshape(6, 2, 3), WIRES)
    return qml.var(qml.Z(0))


def own(function):
    return load_circuit(function, {"w": (3, 2, 2, 3)}, 2)


@pytest.mark.parametrize(
    ("make", "grid"),
    [
        (lambda: QuantumLayer(3, 4, entangler="strongly_entangling"), {"size": 4}),
        (lambda: QuantumLayer(1, 3, encoding_type="reuploading"), {}),
        (lambda: own(controlled), {"step": 0.5, "size": 12}),
        (lambda: own(variance), {}),
    ],
    ids=["angle", "reuploading", "controlled", "variance"],
)
def test_they_are_those_of_the_circuits_fft(make, grid):
    layer = make()
    assert both_signs(Spectrum.of(layer).frequencies(999)) == by_fft(layer, **grid)


def test_they_leave_out_what_lies_beyond_each_light_cone():
    layer = QuantumLayer(4, 2, entangler="hardware_efficient", readout="first")
    spectrum, found = Spectrum.of(layer), by_fft(layer, size=4)
    assert spectrum.terms[:, 0].tolist() == [0, 1, 2] == [*np.flatnonzero(np.any([*found], axis=0))]
    assert {each[:3] for each in found} <= both_signs(spectrum.frequencies(999))


def waves(spectrum, angles, frequencies):
    numbers = np.hstack([angles, np.tile([*spectrum.scales, 1], (len(angles), 1))])
    phases = numbers[:, spectrum.terms].prod(axis=2) @ frequencies.T
    return np.hstack([np.ones((len(angles), 1)), np.cos(phases), np.sin(phases)])


def unexplained(spectrum, frequencies, angles, values):
    """The largest error of the best fit on these waves, which the rows far outnumber."""
    basis = waves(spectrum, angles, frequencies)
    assert len(basis) > 2 * basis.shape[1]
    return np.abs(basis @ np.linalg.lstsq(basis, values)[0] - values).max()


@pytest.mark.parametrize(
    "options",
    [{"encoding_type": "iqp"}, {"encoding_type": "reuploading", "trainable_input_scaling": True}],
)
def test_products_and_trained_scales_give_an_exact_series(options):
    layer = at_random_weights(QuantumLayer(2, 2, entangler="strongly_entangling", **options))
    spectrum, angles = Spectrum.of(layer), np.random.default_rng(0).uniform(-9, 9, (400, 2))
    with torch.no_grad():
        values, every = on_pennylane(layer, angles), spectrum.frequencies(999)
    assert unexplained(spectrum, every, angles, values) < 1e-7
    assert unexplained(spectrum, every[every[:, -1] == 0], angles, values) > 0.05


@pytest.mark.parametrize("feature_map", ["zz", "evolution"])
def test_a_fidelity_kernel_is_a_series_in_its_states_frequencies(feature_map):
    kernel, rows = QuantumKernel(feature_map, 2, dtype="float64"), np.random.default_rng(0)
    spectrum, angles = Spectrum.of(kernel.layer, of_state=True), rows.uniform(-9, 9, (200, 2))
    values = kernel(angles, angles[:3])
    assert unexplained(spectrum, spectrum.frequencies(999), angles, values) < 1e-6


def test_a_sample_is_distinct_within_the_spectrum_and_has_every_slowest_frequency():
    spectrum = Spectrum.of(QuantumLayer(6, 3, entangler="brickwork", encoding_type="reuploading"))
    sample = spectrum.frequencies(200, seed=1)
    assert len(both_signs(sample)) == 400
    assert both_signs(sample) >= both_signs(np.eye(6))
    assert set(sample.ravel()) <= set(range(-3, 4))
    assert both_signs(sample) != both_signs(spectrum.frequencies(200, seed=2))


def with_gate(gate):
    def function(inputs, w):
        qml.RY(w[0, 0, 0, 0], 0)
        gate(inputs[..., 0])
        return qml.expval(qml.Z(0))

    return own(function)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: QuantumLayer(2, 1, encoding_type="amplitude"), "quadratic form.*degree: 2"),
        (lambda: with_gate(lambda x: qml.RX(x.arctan(), 0)), "no finite set.*svm"),
        (lambda: with_gate(lambda x: qml.RX(x, 1)), "no input reaches a readout"),
        (lambda: with_gate(lambda x: (qml.RX(x, 0), qml.BitFlip(0.1, 0))), "train_noise"),
    ],
)
def test_a_circuit_without_a_spectrum_is_refused_with_the_mend(make, message):
    with pytest.raises(InputError, match=message):
        Spectrum.of(make())
