"""`kind: kernel`, its control and its twin, against scikit-learn's own machines and searches."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, SVR

from qverdict import FittedRun, run_study
from qverdict.circuits import CircuitLayer, Noise
from qverdict.config.protocol import Preparation
from qverdict.config.settings import Study
from qverdict.data import Dataset
from qverdict.errors import InputError
from qverdict.kernels import QuantumKernel
from qverdict.learners import fit_run, learner_of, tune
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds
from qverdict.splits.splitters import Splitter

SEEDS = Seeds.of_fold(0, "a", 0, 2)
X, BLOBS = make_blobs(120, 3, centers=4, cluster_std=0.5, center_box=(-1, 1), random_state=1)
TARGETS = {"binary": BLOBS % 2, "multiclass": BLOBS, "regression": np.sin(X).sum(axis=1)}
MAP = """
import pennylane as qml
def f(inputs):
    qml.AngleEmbedding({0} * inputs, range(3))
noise = qml.NoiseModel({{qml.noise.op_eq(qml.RX): qml.noise.partial_wires(qml.BitFlip, {0} / 20)}})
"""


def study_of(kernel=None, models=None, **settings):
    models = {"k": {"kind": "kernel", **(kernel or {})}, **(models or {})}
    return Study.checked({"datasets": {"a": {"bundled": "-"}}, "models": models, **settings})


def rows_of(task="binary", inputs=X[:80]):
    return Rows(inputs, TARGETS[task][: len(inputs)], np.arange(len(inputs)))


def fitted(recipe, task="binary", inputs=X[:80]):
    rows = rows_of(task, inputs)
    return learner_of(recipe).fit(replace(recipe, task=task), rows, rows, SEEDS)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("k", QuantumKernel("iqp", 3, 2, input_scale=0.6)),
        ("twin", QuantumKernel("iqp", 3, 2, input_scale=0.6, entangling=False)),
        ("k_control", "rbf"),
        ("p", QuantumKernel("iqp", 3, 2, "projected", 0.6, gamma_factor=0.3)),
    ],
)
def test_it_scores_as_scikit_learns_machine_does(task, name, kernel):
    options = {"n_layers": 2, "input_scale": 0.6, "params": {"C": 3, "tol": "1e-6"}}
    projected = {"kind": "kernel", "kernel": "projected", "gamma_factor": 0.3, **options}
    study = study_of(options, {"twin": {"kind": "separable", "of": "k"}, "p": projected})
    machine = (SVR if task == "regression" else SVC)(kernel=kernel, C=3, tol=1e-6)
    machine.fit(X[:80], TARGETS[task][:80])
    expected = getattr(machine, "decision_function", machine.predict)(X[80:])
    np.testing.assert_allclose(fitted(study.recipe(name), task).scores(X[80:]), expected, atol=1e-3)


def test_a_wide_table_is_reduced_to_eight_components_for_the_kernel_and_its_control_alike():
    wide, study = np.random.default_rng(0).normal(size=(80, 30)), study_of()
    expected = PCA(8, whiten=True).fit_transform(wide)
    for name in ("k", "k_control"):
        encoded = fitted(study.recipe(name), inputs=wide).similarity.encoded(wide)
        np.testing.assert_allclose(np.abs(encoded), np.abs(expected), atol=1e-8)
    assert (fitted(study.recipe("k")).similarity.encoded(X) == X).all()


@pytest.mark.parametrize(
    ("kernel", "tuning", "n_trials"),
    [
        ({}, None, 24),
        ({"kernel": "projected"}, None, 36),
        ({"params": {"C": 1}}, None, 6),
        ({}, {"n_trials": 5}, 5),
        ({}, {"n_trials": 99, "search_spaces": {"k": {"n_layers": [1, 2]}}}, 12),
    ],
)
def test_an_open_bandwidth_is_tuned_and_all_get_as_many_trials(kernel, tuning, n_trials):
    study = study_of(kernel, {"twin": {"kind": "separable", "of": "k"}}, tuning=tuning)
    assert [getattr(study.search(name), "n_trials", 0) for name in study.models] == [n_trials] * 3


def spaces(**named):
    return {"n_trials": 99, "search_spaces": named}


@pytest.mark.parametrize(
    ("tuning", "of_kernel", "of_control"),
    [
        (None, 0, 6),
        ({"n_trials": 9}, 4, 24),
        ({"n_trials": 2}, 2, 12),
        (spaces(k={"input_scale": [2]}), 1, 6),
        (spaces(k={"input_scale": [0.6, 1.2]}), 2, 6),
        (spaces(k={"n_layers": [1, 2], "C": [1, 10]}), 4, 12),
        (spaces(k={"params": [{"C": 1}, {"C": 100}]}), 2, 12),
    ],
)
def test_however_narrow_the_kernels_search_its_control_tries_every_width(
    tuning, of_kernel, of_control
):
    twin = {"twin": {"kind": "separable", "of": "k"}}
    study = study_of({"input_scale": 0.5}, twin, tuning=tuning)
    found = {name: getattr(study.search(name), "n_trials", 0) for name in study.models}
    assert found == {"k": of_kernel, "twin": of_kernel, "k_control": of_control}
    expected = np.logspace(-2.5, 1.5, 6)
    assert study.search("k_control").space["gamma_factor"] == pytest.approx(expected, rel=1e-3)


def test_the_control_tries_the_machines_params_however_they_are_spelt():
    study = study_of(tuning=spaces(k={"params": [{"C": 1}, {"C": 100}]}))
    tried = study.search("k_control").space["params"]
    changed = (study.recipe("k_control").changed({"params": each}) for each in tried)
    assert [recipe.options.params["C"] for recipe in changed] == [1, 100]


def test_a_controls_own_space_may_be_larger_than_its_kernels_but_not_smaller():
    study = study_of(
        {"input_scale": 0.4}, tuning=spaces(k_control={"gamma": [1, 2, 3], "C": [1, 2]})
    )
    assert [study.search(name).n_trials for name in study.models] == [4, 6]
    with pytest.raises(InputError, match="no fair comparison"):
        study_of({"input_scale": 0.4}, tuning=spaces(k_control={"gamma": [1, 2, 3]}))


@pytest.mark.parametrize(
    ("kind", "space", "why"),
    [
        ("separable", {"feature_map": ["iqp", "evolution"]}, "would see no data"),
        ("surrogate", {"kernel": ["fidelity", "projected"]}, "no finite set"),
    ],
)
def test_a_space_may_not_lead_where_a_derived_model_cannot_follow(kind, space, why):
    with pytest.raises(InputError, match=f"search_spaces.k: other .*{why}"):
        study_of(None, {"other": {"kind": kind, "of": "k"}}, tuning=spaces(k=space))


@pytest.mark.parametrize(
    ("maps", "ends"), [(["zz"], (0.0025, 0.08)), (["zz", "iqp"], (0.0025, 0.8))]
)
def test_bandwidths_suit_the_maps_that_are_searched(maps, ends):
    study = study_of(tuning=spaces(k={"feature_map": maps, "n_layers": [2]}))
    scales = study.search("k").space["input_scale"]
    assert scales == pytest.approx(np.geomspace(*ends, 6), rel=0.01)


def test_a_well_chosen_bandwidth_alone_earns_no_yes():
    """A fine chequerboard needs a narrow kernel, which scikit-learn's default gamma is not."""
    inputs = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    labels = (np.sin(8 * inputs).prod(axis=1) > 0).astype(int)
    kernel = {"kind": "kernel", "kernel": "projected", "feature_map": "angle", "input_scale": 1}
    study = {"models": {"k": kernel | {"gamma_factor": 20}}, "n_repeats": 1}
    results = run_study(study, {"board": (inputs, labels)}, progress=False)
    assert results.runs.groupby("model")["mcc"].mean().min() > 0.5
    assert results.comparisons["answer"].item() != "yes"


@pytest.mark.parametrize("name", ["k", "k_control"])
def test_trials_share_states_and_score_as_separate_fits_do(name, monkeypatch):
    recipe, runs = study_of({"kernel": "projected"}).recipe(name), []
    recipes = [
        recipe.changed({"C": c, "gamma_factor": factor, "input_scale": scale})
        for c in (1, 10)
        for factor in (0.1, 1)
        for scale in (0.2, 0.7)
    ]
    expected = [fitted(each).scores(X[80:]) for each in recipes]
    forward = CircuitLayer.forward
    monkeypatch.setattr(CircuitLayer, "forward", lambda *a: runs.append(len(a[1])) or forward(*a))
    tried = learner_of(recipe).try_each(recipes, rows_of(), rows_of(inputs=X[:5]), X[80:], SEEDS)
    np.testing.assert_allclose([scores for _, scores in tried], expected, atol=1e-9)
    assert sum(runs) == (2 * 125 if name == "k" else 0)


def test_without_validation_rows_tuning_is_a_grid_search_of_the_training_part():
    grid = {"input_scale": [0.3, 3.0], "C": [0.1, 10]}
    study = study_of(tuning={"search_spaces": {"k": grid}, "inner_folds": 5})
    labels, rows = TARGETS["binary"], np.arange(len(X))
    splitter = Splitter("a", labels, rows, 0, 3, None)
    split, features = splitter.split(0), pd.DataFrame(X).add_prefix("x")
    assert not len(split.validation) and len(split.train) + len(split.test) == len(X)
    features.iloc[split.test] = 1e6  # which scaling would show, if it saw them
    preparation = Preparation(scaling="minmax", oversample=False)
    given = splitter, 0, study.recipe("k"), preparation, study.search("k"), "accuracy"
    ours = tune(Dataset(features, labels, None, {}), *given).groupby("hyperparameters")["accuracy"]
    search = GridSearchCV(
        make_pipeline(MinMaxScaler((-1, 1)), SVC(kernel=QuantumKernel("iqp", 3))),
        {"svc__kernel__input_scale": grid["input_scale"], "svc__C": grid["C"]},
        cv=[(each.train, each.test) for each in splitter.inner_splits(0, split.train, 5)],
    ).fit(X, labels)
    np.testing.assert_allclose(ours.mean(), search.cv_results_["mean_test_score"])


def test_shots_and_noise_move_the_scores_and_more_shots_less():
    for kernel in ("fidelity", "projected"):
        model = fitted(study_of({"kernel": kernel, "n_layers": 2}).recipe("k"))

        def error(model=model, **device):
            with model.seeded(0):
                return np.std(model.scores_on(X, **device) - model.scores(X))

        assert error(shots=100) > 5 * error(shots=10_000) > 0
        assert error(noise=Noise(0)) < 1e-4 < error(noise=Noise(0.001)) < error(noise=Noise(0.05))


def test_a_saved_run_keeps_the_circuit_and_the_noise_that_trained_it(fold_of, tables, tmp_path):
    (file := tmp_path / "map.py").write_text(MAP.format(1))
    options = {"feature_map": f"{file}:f", "n_qubits": 3, "train_noise": "mine"}
    recipe = study_of(options, noise_models={"mine": {"model": f"{file}:noise"}}).recipe("k")
    run, rows = fit_run(fold_of(), recipe).run, tables[0].features.head(9)
    before = run.decision_function(rows).tolist()
    file.write_text(MAP.format(2))
    run.save(tmp_path / "run")
    assert FittedRun.load(tmp_path / "run").decision_function(rows).tolist() == before


def test_a_study_without_validation_rows_decides_by_the_models_own_scores():
    study = {
        "models": {
            "k": {"kind": "kernel", "params": {"C": 1}},
            "hybrid": {"kind": "serial", "n_qubits": 2},
        },
        **{"n_splits": 2, "n_repeats": 1, "max_epochs": 2, "shots": [50], "noise_levels": [0.01]},
        "validation_folds": None,
    }
    results = run_study(
        study, {"two": (X, BLOBS % 2), "four": (X, np.array([*"abcd"])[BLOBS])}, progress=False
    )
    clean = results.predictions.query("condition == 'clean'")
    two, four = (clean[clean["dataset"] == name] for name in ("two", "four"))
    assert set(clean["split"]) == {"test"} and set(results.runs["n_train"]) == {60}
    assert (two["predicted"] == (two["logit"] > 0)).all()
    assert (four["predicted"] == four.filter(like="logit_").to_numpy().argmax(axis=1)).all()
    chosen = results.runs.groupby("model")["hyperparameters"].first().map(json.loads)
    assert (set(chosen["k"]), set(chosen["k_control"])) == ({"input_scale"}, {"gamma_factor"})
    # Every pair of the 60 rows, and of any that oversampling added.
    assert results.cost.query("model == 'k'")["hardware_executions"].min() >= 60 * 59 / 2


@pytest.mark.parametrize(
    ("kernel", "models", "message"),
    [
        ({"params": {"gamma": 1}}, {}, '"gamma" is not one of its params'),
        ({"gamma_factor": 1}, {}, "is for kernel: projected"),
        ({"feature_map": "zz", "circuit": "a.py:f"}, {}, "no effect beside your own circuit"),
        ({}, {"t": {"kind": "frozen", "of": "k"}}, "nothing to freeze"),
        ({"feature_map": "evolution"}, {"t": {"kind": "separable", "of": "k"}}, "see no data"),
        ({"n_qubits": 4}, {}, "takes 4 features, but the table gives only 3"),
        ({"n_qubits": 2, "encoder": "none"}, {}, "each of 3 inputs a qubit"),
        ({"params": {"C": -1}}, {}, "models.k: params: The 'C' parameter"),
    ],
)
def test_bad_options_are_named_before_training(kernel, models, message):
    with pytest.raises(InputError, match=message):
        run_study({"models": {"k": {"kind": "kernel", **kernel}, **models}}, {"a": (X, BLOBS % 2)})


def test_a_table_too_large_once_oversampled_is_refused_before_training():
    rows = np.random.default_rng(0).normal(size=(15_000, 2))
    with pytest.raises(InputError, match=r"train on 2\d,\d+ rows.*at most 20,000.*random sample"):
        run_study({"models": {"k": {"kind": "kernel"}}}, {"a": (rows, rows[:, 0] > 1.3)})
