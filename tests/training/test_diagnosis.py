from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import scale

from qverdict import FocalLoss, run_study
from qverdict.config.models import Serial
from qverdict.config.recipe import Recipe
from qverdict.config.training import Training
from qverdict.models import ClassicalBaseline, HybridBinaryClassifier
from qverdict.splits.prepared import Rows
from qverdict.training.diagnosis import Attainment, diagnose, measure
from qverdict.training.loop import train


def as_rows(X, y):
    return Rows(X.astype(np.float32), y, np.arange(len(y)))


def diagnosis(X, y, **settings):
    training, runs = Training(**settings), []
    for seed in range(10):
        held = np.arange(len(y)) % 5 == seed % 5
        rows, validation = as_rows(X[~held], y[~held]), as_rows(X[held], y[held])
        model = HybridBinaryClassifier(X.shape[1], init_seed=seed, protocol=training.protocol)
        history = train(model, FocalLoss(), rows, validation, seed, training)
        runs.append(measure(model, rows, history, training))
    return diagnose(runs, training)


@pytest.fixture(scope="module")
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y


@pytest.mark.parametrize(
    ("settings", "fault", "mend"),
    [
        ({"protocol": "published"}, "below a linear model", "set protocol: fair"),
        ({"max_epochs": 2}, "still improving", "raise max_epochs"),
        ({"lr": 1e-6}, "below a linear model", "set lr: auto"),
        ({"lr": 10}, "below a linear model", "set lr: auto"),
    ],
)
def test_a_model_that_did_not_train_is_told_what_to_change(cancer, settings, fault, mend):
    sentence = diagnosis(*cancer, **settings)
    assert fault in sentence
    assert mend in sentence


@pytest.mark.parametrize("settings", [{}, {"max_epochs": 40, "patience": None}])
def test_a_model_that_trained_is_left_alone(cancer, settings):
    assert diagnosis(*cancer, **settings) is None


def test_a_tenth_of_the_runs_ruined_is_caught_though_the_mean_is_good():
    good, ruined = Attainment(1.0, 0.99, False), Attainment(0.85, 0.99, False)
    assert "in 1 of 10 runs" in diagnose([good] * 9 + [ruined], Training())
    assert diagnose([good] * 49 + [ruined], Training()) is None


def test_noise_that_a_linear_model_could_learn_by_heart_is_not_blamed_on_training():
    rng = np.random.default_rng(0)
    assert diagnosis(rng.normal(size=(100, 150)), rng.integers(2, size=100)) is None


def test_features_that_say_nothing_are_named_as_a_cause():
    labels = np.random.default_rng(0).integers(2, size=100)
    assert "as is a linear model; if the features" in diagnosis(np.zeros((100, 2)), labels)


@pytest.mark.parametrize("n_features", [3, 80])
def test_the_linear_score_is_ridge_regression_on_real_rows_left_out_in_turn(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, n_features))
    y = (X[:, 0] + rng.normal(size=50) > 0).astype(int)
    with_synthetic = as_rows(X, y)._replace(rows=np.arange(40))
    found = measure(ClassicalBaseline(n_features, [2], "tanh"), with_synthetic, [], Training())
    scores = cross_val_predict(Ridge(alpha=10), X[:40], y[:40], cv=LeaveOneOut())
    assert found.linear_score == pytest.approx(roc_auc_score(y[:40], scores))


def test_a_circuit_blind_to_the_sign_of_its_inputs_gets_no_verdict_until_it_is_mended():
    ring = {"kind": "serial", "encoder": "pca", "n_qubits": 4}
    ladder = ring | {"entangler": "hardware_efficient"}
    blind = {"shallow": ring | {"n_layers": 1}, "ladder": ladder}
    mended = {"ring": ring, "ladder_y": ladder | {"embedding_rotation": "Y"}}
    study = {"datasets": {"diabetes": {"bundled": "diabetes"}}, "models": blind | mended}
    rows = run_study(study | {"n_splits": 3, "n_repeats": 1}, progress=False).comparisons
    rows = rows[rows["against"] == rows["model"] + "_control"].set_index("model")
    assert set(rows.index[rows["caution"].notna()]) == set(blind)
    assert set(rows.loc[list(blind), "answer"]) == {"open"}
    assert "set n_layers: 2" in rows.loc["shallow", "caution"]
    assert "set embedding_rotation: Y" in rows.loc["ladder", "caution"]


@pytest.mark.parametrize(
    ("kind", "options", "even"),
    [
        ("serial", {"encoding_type": "amplitude"}, True),
        ("frozen", {"entangler": "hardware_efficient", "encoding_type": "reuploading"}, True),
        ("serial", {"entangler": "basic"}, True),
        ("serial", {"entangler": "hardware_efficient", "encoding_type": "iqp"}, False),
        ("serial", {"entangler": "brickwork", "n_layers": 1}, False),
    ],
)
def test_the_hint_blames_just_the_circuits_that_are_even(kind, options, even):
    recipe = Recipe(kind, Serial(kind="serial", n_qubits=3, encoder="none", **options))
    runs = [Attainment(0.6, 0.9, False)]
    assert ("x from -x" in diagnose(runs, Training(), recipe=recipe)) == even
    assert "lower lr" in diagnose(runs, Training(), recipe=replace(recipe, kind="control"))
    model = HybridBinaryClassifier(3, 3, encoder="none", init_seed=0, **options)
    x = np.random.default_rng(0).normal(size=(20, 3))
    assert np.allclose(model.predict_proba(x), model.predict_proba(-x), atol=1e-5) == even
