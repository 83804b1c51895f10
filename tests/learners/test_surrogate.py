"""What the contract leaves open: that a surrogate is fair, and what a study then says."""

import numpy as np
import pennylane as qml
import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.svm import SVC

from qverdict import run_study
from qverdict.circuits import QuantumLayer
from qverdict.circuits.spectrum import Spectrum
from qverdict.compare.surrogates import REPLACEABLE
from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.learners import fit_run
from qverdict.learners.surrogate import _features
from qverdict.models.fourier import FourierFeatures
from qverdict.report import why
from qverdict.report.answers import answers

ANGLES = np.random.default_rng(0).uniform(-np.pi, np.pi, (600, 2))
QUICK = {"n_splits": 2, "n_repeats": 1}


def recipe_of(model):
    models = {"quantum": model, "it": {"kind": "surrogate", "of": "quantum"}}
    return Study.checked({"datasets": {"a": {"bundled": "-"}}, "models": models}).recipe("it")


def study_of(model, data, **settings):
    models = {"quantum": model, "waves": {"kind": "surrogate", "of": "quantum"}}
    return run_study(QUICK | {"models": models} | settings, data, progress=False)


def test_it_learns_whatever_its_circuit_computes_and_the_study_says_so():
    @qml.qnode(qml.device("default.qubit"))
    def teacher(angles, weights):
        for layer in weights:
            qml.AngleEmbedding(angles, range(2))
            qml.StronglyEntanglingLayers(layer, range(2))
        return qml.expval(qml.Z(0))

    target = teacher(ANGLES, np.random.default_rng(1).uniform(0, 6, (2, 2, 2, 3)))
    model = {"kind": "serial", "n_qubits": 2, "encoding_type": "reuploading", "encoder": "none"}
    data = {"a": (ANGLES, target)}
    results = study_of(model | {"input_scale": 1}, data, scaling="none")
    assert results.summary.set_index("model")["r2_mean"]["waves"] > 0.99
    assert results.run("a", "waves").learner.circuits == []
    (row,) = results.comparisons.query("against == 'waves'").itertuples()
    assert row.answer == "no"
    assert "this circuit can be replaced" in " ".join(repr(results).split())
    assert any(each.leads and REPLACEABLE in each.notes for each in answers(results._report))
    assert "on a, so there this circuit can be replaced" in next(why.surrogates(results._report))


def test_a_circuit_that_beats_it_is_not_called_replaceable():
    models = {
        "quantum": {"kind": "kernel", "input_scale": 1},
        "waves": {"kind": "surrogate", "of": "quantum", "n_frequencies": 1},
    }
    data = {"a": (ANGLES, np.sin(ANGLES).prod(axis=1) > 0)}
    results = run_study(QUICK | {"models": models, "scaling": "none"}, data, progress=False)
    assert results.comparisons.query("against == 'waves'")["answer"].item() == "yes"
    assert "replaced" not in repr(results)


def test_it_has_the_hybrids_encoder_and_branch_and_trains_them(fold_of):
    model = {"kind": "parallel", "n_qubits": 2, "encoding_type": "reuploading"}
    recipe = recipe_of(model | {"trainable_input_scaling": True}).changed({"max_epochs": 3})
    once, more = (
        fit_run(fold_of(), each).run.learner.module
        for each in (recipe.changed({"lr": 1e-9}), recipe)
    )
    assert once.waves.scales.tolist() == pytest.approx([1] * 4)
    for part in ("encoder", "waves", "branch", "head"):
        pairs = zip(getattr(once, part).parameters(), getattr(more, part).parameters(), strict=True)
        assert not torch.equal(*next(pairs))


@pytest.mark.parametrize(
    "options",
    [{"encoding_type": "iqp"}, {"encoding_type": "reuploading", "trainable_input_scaling": True}],
)
def test_the_step_on_arrays_is_autograds(options):
    waves = FourierFeatures.of(Spectrum.of(QuantumLayer(3, 2, **options)), 30, 0).double()
    angles, grad = (
        torch.tensor(ANGLES.reshape(-1, 3)[:5], requires_grad=True),
        ANGLES[:150].reshape(5, 60),
    )
    values, pullback = waves.numpy_step(angles.detach().numpy())
    by_angles, by_scales = pullback(grad)
    np.testing.assert_allclose(values, waves(angles).detach(), atol=1e-12)
    expected = torch.autograd.grad(waves(angles), [angles, *waves.parameters()], torch.tensor(grad))
    for ours, theirs in zip([by_angles, *by_scales], expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_that_of_a_kernel_is_scikit_learns_linear_machine_on_its_features(fold_of):
    fold, recipe = fold_of(), recipe_of({"kind": "kernel", "n_qubits": 3, "params": {"C": 3}})
    learner = fit_run(fold, recipe).run.learner
    train, test = (
        _features(learner.to_angles, learner.waves, rows.inputs) for rows in (fold.train, fold.test)
    )
    spread = np.sqrt(train.var(axis=0).sum())
    peer = SVC(kernel="linear", C=3, tol=1e-5).fit(train / spread, fold.train.labels)
    expected = peer.decision_function(test / spread)
    np.testing.assert_allclose(learner.scores(fold.test.inputs), expected, atol=0.01)


@pytest.mark.parametrize(
    "model", [{"kind": "serial", "n_qubits": 2, "encoder": "pca"}, {"kind": "kernel"}]
)
def test_it_takes_several_classes_and_as_many_trials_as_its_model(model):
    X, y = make_blobs(150, 3, centers=3 * np.eye(3), cluster_std=0.5, random_state=0)
    data = {"a": (X, np.array([*"abc"])[y])}
    results = study_of(model, data, tuning={"n_trials": 2, "inner_folds": 2}, max_epochs=40)
    assert results.study.search("waves").n_trials == results.study.search("quantum").n_trials
    assert results.summary.set_index("model")["mcc_mean"]["waves"] > 0.9


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ({"kind": "kernel", "kernel": "projected"}, {}, "waves: a projected kernel"),
        ({"kind": "serial", "encoding_type": "amplitude", "n_qubits": 2}, {}, "waves: amplitude"),
        (
            {"kind": "serial", "n_qubits": 2},
            {"tuning": {"search_spaces": {"quantum": {"encoding_type": ["iqp", "amplitude"]}}}},
            "waves: amplitude",
        ),
    ],
)
def test_one_that_cannot_exist_is_refused_before_training(model, settings, message):
    with pytest.raises(InputError, match=message):
        study_of(model, {"a": (ANGLES, ANGLES[:, 0] > 0)}, **settings)
