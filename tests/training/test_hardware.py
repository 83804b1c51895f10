"""Training under a device's noise, and by SPSA."""

import copy
import json
import pickle
from functools import partial

import numpy as np
import pennylane as qml
import pytest
import torch

from qverdict import FittedRun, FocalLoss, HybridClassifier, run_study
from qverdict.circuits import DeviceNoise, QuantumLayer
from qverdict.config.training import Training
from qverdict.errors import InputError
from qverdict.metrics import mcc
from qverdict.models import HybridBinaryClassifier, ParallelHybridClassifier
from qverdict.models.gradients import circuits_per_gradient
from qverdict.models.randomness import seeded
from qverdict.models.spsa import Spsa
from qverdict.splits.prepared import Rows
from qverdict.training.loop import train

X = np.random.default_rng(0).normal(size=(240, 3)).astype(np.float32)
Y = (X[:, 0] + X[:, 1] > 0.3).astype(int)
PARTS = [Rows(X[part], Y[part], np.arange(240)[part]) for part in np.s_[:160, 160:]]
DEVICE = {"one_qubit": 0.01, "two_qubit": 0.05, "readout": 0.05}
DAMPING = (
    "import pennylane as qml\n"
    "damp = qml.noise.partial_wires(qml.AmplitudeDamping, {})\n"
    "noise = qml.NoiseModel({{qml.noise.op_eq('RX'): damp}})\n"
)


def plain_epoch(model, before_step=lambda step, optimiser: None):
    groups = [[w for n, w in model.named_parameters() if ("quantum" in n) == q] for q in (1, 0)]
    optimiser = torch.optim.Adam([{"params": group} for group in groups], lr=0.05)
    inputs, labels = torch.tensor(X), torch.tensor(Y)
    for step, batch in enumerate(torch.tensor(np.random.default_rng(5).permutation(160)).split(32)):
        optimiser.zero_grad()
        FocalLoss()(model(inputs[batch]), labels[batch]).backward()
        before_step(step, optimiser)
        optimiser.step()


def assert_same_predictions(ours, plain):
    torch.testing.assert_close(*(m.predict_proba(X) for m in (ours, plain)), atol=2e-4, rtol=0)


def one_epoch(model):
    train(model, FocalLoss(), *PARTS, 5, Training(lr=0.05, max_epochs=1, batch_size=32))


def test_an_epoch_under_noise_equals_a_torch_loop_on_pennylanes_density_matrix():
    def circuit(inputs, w):
        for wire in range(2):
            qml.RX(inputs[..., wire], wire)
            if noisy:
                qml.AmplitudeDamping(0.3, wire)
            qml.RY(w[wire], wire)
        qml.CNOT([0, 1])
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    exec(DAMPING.format(0.3), names := {})
    build = partial(HybridBinaryClassifier, 3, 2, weight_shapes={"w": [2]}, init_seed=0)
    noisy = False
    ours = build(circuit=circuit, train_noise=DeviceNoise(model=names["noise"]))
    one_epoch(ours)
    trained = ours.predict_proba(X)
    noisy = True
    plain = build(circuit=lambda inputs, w: circuit(inputs, w), device_name="default.mixed")
    plain_epoch(plain)
    torch.testing.assert_close(trained, plain.predict_proba(X), atol=2e-4, rtol=0)


@pytest.mark.parametrize("noise", [None, DEVICE])
def test_spsa_in_the_kernel_equals_a_torch_loop_with_spalls_gain(noise):
    def decay(step, optimiser):
        optimiser.param_groups[0]["lr"] = 0.05 * 0.3 * (101 / (step + 101)) ** 0.602

    ours = ParallelHybridClassifier(3, 2, optimizer="spsa", train_noise=noise, init_seed=0)
    plain = copy.deepcopy(ours)
    with seeded(1, private=True):
        one_epoch(ours)
    with seeded(1, private=True):
        plain_epoch(plain, decay)
    assert_same_predictions(ours, plain)


@pytest.mark.parametrize("angles_learn", [True, False])
def test_spsa_averages_to_the_exact_gradient(angles_learn):
    with seeded(0, private=True):
        layer, angles = QuantumLayer(2, 1, entangler="hardware_efficient"), X[:1, :2].repeat(200, 0)
        spsa, outer = Spsa(layer, None, angles_learn), np.tile(np.float32([1, -2]), (200, 1))
        spsa.steps = 10**4  # by when the perturbation is small
        estimates = [spsa.numpy_step(angles)[1](outer) for _ in range(300)]
    by_angles, [by_weights] = layer.numpy_step(angles)[1](outer)
    found = np.mean([each[0] for each in estimates], axis=(0, 1))
    np.testing.assert_allclose(found, by_angles[0] * angles_learn, atol=0.03)
    found = np.mean([each[1][0] for each in estimates], axis=0)
    np.testing.assert_allclose(found, by_weights, atol=0.2 * abs(by_weights).max())


@pytest.mark.parametrize("options", [{"shots": 100}, {"train_noise": DEVICE | {"shots": 100}}])
def test_most_of_the_shots_error_cancels_between_spsas_sides(options):
    exact = {"train_noise": DEVICE} if "train_noise" in options else {}
    differences = []
    for each in options, exact:
        spsa = HybridBinaryClassifier(3, 3, optimizer="spsa", init_seed=0, **each).spsa
        with seeded(0, private=True):
            mean, half_difference, *_ = spsa._sides(X)
        differences.append((mean, half_difference))
    of_mean, of_difference = np.subtract(*differences).var(axis=(1, 2))
    assert 0.3 / 100 < of_mean < 1 / 100
    assert of_difference < of_mean / 20  # Unrelated draws would make them equal.


@pytest.mark.parametrize(
    ("options", "circuits"),
    [
        ({}, (1 + 2 * (3 + 18), 2)),
        ({"encoding_type": "reuploading"}, (1 + 2 * (6 + 18), 2)),
        ({"encoder": "none"}, (1 + 2 * 18, 2)),
        ({"frozen": True}, (1 + 2 * 3, 2)),
        ({"frozen": True, "encoder": "none"}, (1, 1)),
    ],
)
def test_only_what_is_trained_is_shifted(options, circuits):
    model = HybridBinaryClassifier(3, 3, **options)
    assert circuits_per_gradient(model, [model.quantum]) == circuits


def test_spsa_learns_under_noise_and_shots():
    options = {"optimizer": "spsa", "train_noise": DeviceNoise(**DEVICE, shots=200)}
    model = HybridClassifier(2, 1, hybrid_options=options, max_epochs=40).fit(X[:160], Y[:160])
    assert mcc(Y[160:], model.predict(X[160:])) > 0.75
    again = pickle.loads(pickle.dumps(model))
    assert np.array_equal(again.predict_proba(X), model.predict_proba(X))


def fitted(noise):
    options = {"train_noise": noise}
    return HybridClassifier(2, 1, hybrid_options=options, max_epochs=2).fit(X, Y).run_


def test_a_run_keeps_its_noise_model_when_the_file_is_edited(tmp_path):
    (file := tmp_path / "device.py").write_text(DAMPING.format(0.3))
    run = fitted({"model": f"{file}:noise"})
    expected = run.scores(X)
    assert abs(expected - run.learner.scores_on(X)).max() > 0.01
    run.save(tmp_path / "run")
    before, pickled = FittedRun.load(tmp_path / "run"), pickle.dumps(run)
    file.write_text(DAMPING.format(0.9))
    after = FittedRun.load(tmp_path / "run")
    (tmp_path / "run").rename(tmp_path / "moved")
    for each in (run, before, after, pickle.loads(pickled)):
        np.testing.assert_allclose(each.scores(X), expected, atol=1e-6)


def test_a_noise_model_that_is_in_no_file_is_asked_for(tmp_path):
    exec(DAMPING.format(0.3), names := {})
    (run := fitted(names["noise"])).save(tmp_path)
    with pytest.raises(InputError, match="noise_model=that_model"):
        FittedRun.load(tmp_path)
    loaded = FittedRun.load(tmp_path, noise_model=names["noise"])
    np.testing.assert_allclose(loaded.scores(X), run.scores(X), atol=1e-6)
    exec(DAMPING.format(0.9), names)
    with pytest.raises(InputError, match="not the model that was trained"):
        FittedRun.load(tmp_path, noise_model=names["noise"])


@pytest.mark.parametrize(
    ("noise", "mend"), [("small", "DeviceNoise"), ({"readout": [0.1, 0.1]}, "lower n_qubits")]
)
def test_a_noise_that_a_model_cannot_use_is_refused(noise, mend):
    with pytest.raises(InputError, match=mend):
        HybridBinaryClassifier(3, 3, train_noise=noise)


def test_a_study_trains_the_twins_under_the_noise_and_the_control_for_as_long(tmp_path):
    hybrid = {"kind": "serial", "n_qubits": 2, "train_noise": "small", "optimizer": "spsa"}
    models = {"h": hybrid, "h_frozen": {"kind": "frozen", "of": "h"}}
    study = {"models": models, "noise_models": {"small": DEVICE}, "n_splits": 2, "n_repeats": 1}
    results = run_study(study | {"max_epochs": 2}, {"d": (X, Y)}, progress=False)
    results.save(tmp_path)
    for name, noise in {"h": DEVICE, "h_frozen": DEVICE, "h_clean": None}.items():
        run = FittedRun.load(tmp_path / "runs/d/0" / name / "0")
        device = noise and DeviceNoise(**noise)
        assert np.array_equal(run.scores(X), run.learner.scores_on(X, noise=device))
    first = results.runs.query("fold == 0")
    n_rows = (first["n_train"] + first["n_synthetic"]).iloc[0]
    found = {json.loads(each)["patience"] for each in first["hyperparameters"]}
    assert found == {4 * Training().schedule(n_rows).patience}
