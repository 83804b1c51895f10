"""Whole studies from Python: every task, design and option that a paper needs."""

import json

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from sklearn import metrics as oracle
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

from qverdict import FittedRun, InputError, load_results, run_study
from qverdict.config.settings import Study
from qverdict.findings.reproduction import compare_records
from qverdict.training.diagnosis import Attainment

QUICK = {"n_splits": 2, "n_repeats": 1, "max_epochs": 3}
SMALL = {"kind": "serial", "n_qubits": 2}
WINE, DIABETES = load_wine(return_X_y=True), load_diabetes(return_X_y=True)
TASKS = {"wine": {"task": "multiclass"}, "diabetes": {"task": "regression"}}


def study(datasets, /, **settings):
    return run_study(QUICK | {"models": {"hybrid": SMALL}} | settings, datasets, progress=False)


@pytest.fixture(scope="module")
def mixed(imbalanced):
    """Each task, with twins and rivals, under noise, shots and shift, and from fewer rows."""
    rivals = {kind: {"kind": kind} for kind in ("logistic", "svm")}
    rivals["forest"] = {"kind": "forest", "params": {"n_estimators": 5}}
    rivals["boosting"] = {"kind": "boosting", "params": {"max_iter": 5}}
    return run_study(
        {
            "datasets": TASKS,
            "models": {
                "hybrid": SMALL | {"n_qubits": 3},
                "frozen": {"kind": "frozen", "of": "hybrid"},
                **rivals,
            },
            **{"n_splits": 2, "n_repeats": 2, "noise_levels": [0, 0.7], "shots": [10]},
            "shifts": [{"kind": "gaussian", "strength": 2}],
            "train_sizes": [40, 150],
        },
        {"two": imbalanced(), "wine": WINE, "diabetes": DIABETES},
        progress=False,
    )


def test_each_task_is_judged_by_its_own_metric(mixed):
    judged = mixed.comparisons.groupby("dataset")["metric"].unique().map(list).to_dict()
    assert judged == {"two": ["mcc"], "wine": ["mcc"], "diabetes": ["r2"]}
    assert mixed.comparisons["answer"].isin(["yes", "no", "open"]).all()
    summary = mixed.summary.set_index(["dataset", "model"])
    assert summary.loc["wine", "accuracy_mean"].min() > 0.8
    assert summary.loc["diabetes", "r2_mean"].min() > 0.15
    assert summary.loc["diabetes", ["mcc_mean", "n_positives", "brier_mean"]].isna().all(axis=None)
    assert set(mixed.calibration["dataset"]) == {"two", "wine"}


def test_every_score_follows_from_the_predictions(mixed):
    tested = mixed.predictions.query("split == 'test'")
    runs = tested.query("condition == 'clean'").groupby(["dataset", "model", "fold"])
    for run in mixed.runs.itertuples():
        rows = runs.get_group((run.dataset, run.model, run.fold))
        said = rows["label"], rows["predicted"]
        if run.dataset == "diabetes":
            assert (run.r2, run.mae) == pytest.approx(
                (oracle.r2_score(*said), oracle.mean_absolute_error(*said))
            )
        else:
            assert run.mcc == pytest.approx(oracle.matthews_corrcoef(*said))
    assert set(tested["condition"]) == {"clean", "noise", "shots", "gaussian", "train_size"}


def test_the_difference_is_that_of_pooled_folds_averaged_over_repeats(mixed):
    rows = mixed.predictions.query("split == 'test' and condition == 'clean' and dataset == 'two'")
    pooled = rows.groupby(["model", rows["fold"] // 2]).apply(
        lambda r: oracle.matthews_corrcoef(r["label"], r["predicted"])
    )
    for row in mixed.comparisons.query("dataset == 'two'").itertuples():
        assert row.difference == pytest.approx((pooled[row.model] - pooled[row.against]).mean())


def test_no_noise_repeats_the_verdict_and_heavy_noise_loses(mixed):
    noise = mixed.noise.set_index(["noise_level", "dataset"]).sort_index()
    clean = mixed.comparisons.query("against == 'hybrid_control'").set_index("dataset").sort_index()
    columns = ["difference", "ci_low", "p_holm"]
    np.testing.assert_allclose(noise.loc[0.0, columns], clean[columns])
    assert (noise.loc[0.7, "ci_high"] < 0).all()


def test_learning_curves_stop_where_a_table_runs_out(mixed):
    sizes = mixed.learning_curves.groupby("dataset")["train_size"].unique().map(list).to_dict()
    assert sizes == {"two": [40], "wine": [40], "diabetes": [40, 150]}
    scores = mixed.learning_curves.query("dataset == 'diabetes'").groupby("train_size")[
        "against_score"
    ]
    assert scores.mean()[150] > scores.mean()[40]


def test_the_error_tables_agree_with_the_scores(mixed):
    summary = mixed.summary.set_index(["dataset", "model"])
    for cell, curve in mixed.curves.query("curve == 'roc'").groupby(["dataset", "model"]):
        area = np.trapezoid(curve["y"], curve["x"])
        assert area == pytest.approx(summary.loc[cell, "roc_auc_mean"], abs=0.01)
    counts = mixed.confusion.query("dataset == 'wine' and model == 'svm'").groupby("label")["count"]
    assert counts.sum().tolist() == pytest.approx([59, 71, 48])


def test_saved_results_load_with_the_same_tables_and_final_models(mixed, tmp_path):
    mixed.save(tmp_path / "out")
    again = load_results(tmp_path / "out")
    assert (set(again.tables), repr(again)) == (set(mixed.tables), repr(mixed))
    np.testing.assert_allclose(again.comparisons["ci_low"], mixed.comparisons["ci_low"])
    pd.testing.assert_frame_equal(again.predictions, mixed.predictions)
    for name, (X, _) in {"wine": WINE, "diabetes": DIABETES}.items():
        for model in ("hybrid", "forest", "svm", "boosting", "logistic"):
            assert (
                again.final(name, model).predict(X) == mixed.final(name, model).predict(X)
            ).all()
    assert (
        oracle.r2_score(DIABETES[1], again.final("diabetes", "hybrid").predict(DIABETES[0])) > 0.4
    )
    assert again.final("wine", "hybrid").predict_proba(WINE[0]).sum(axis=1) == pytest.approx(1)
    assert again.plot("differences").axes
    with pytest.raises(InputError, match="not an empty folder"):
        mixed.save(tmp_path / "out")


def test_a_circuit_may_be_a_function(imbalanced, tmp_path):
    def mine(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.BasicEntanglerLayers(weights, wires=range(2))
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    X, y = imbalanced()
    hybrid = SMALL | {"circuit": mine, "weight_shapes": {"weights": [2, 2]}}
    results = study({"a": (X, y)}, models={"hybrid": hybrid}, noise_levels=[0.1])
    results.save(tmp_path)
    assert "mine" in load_results(tmp_path)._repr_html_()
    with pytest.raises(InputError, match="circuit=that_function"):
        FittedRun.load(tmp_path / "runs/a/0/hybrid/0")
    run = FittedRun.load(tmp_path / "runs/a/0/hybrid/0", circuit=mine)
    assert (run.predict_proba(X) == results.run("a", "hybrid").predict_proba(X)).all()


def test_forks_bring_back_every_table_and_the_runs_of_a_local_circuit(imbalanced, monkeypatch):
    def mine(inputs, weights):
        qml.AngleEmbedding(inputs * weights, wires=range(2))
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    monkeypatch.setattr("qverdict.pipeline.memory.can_fork", lambda: True)
    hybrid = SMALL | {"circuit": mine, "weight_shapes": {"weights": [2]}}
    settings, (X, y) = QUICK | {"models": {"h": hybrid}, "noise_levels": [0.1]}, imbalanced()
    one, two = (run_study(settings, {"a": (X, y)}, n_jobs=n, progress=False) for n in (1, 2))
    assert one.tables.keys() == two.tables.keys()
    for name in ("comparisons", "noise", "calibration", "predictions"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(two, name), check_exact=True)
    assert (one.final("a", "h").predict_proba(X) == two.final("a", "h").predict_proba(X)).all()


def test_an_estimator_that_works_in_place_leaves_the_next_models_rows_alone(
    imbalanced, tmp_path, monkeypatch
):
    (tmp_path / "erasing.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "class Erasing(GaussianNB):\n"
        "    def predict_log_proba(self, X):\n"
        "        X[:] = 0\n"
        "        return super().predict_log_proba(X)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    models = {"first": {"kind": "sklearn", "estimator": "erasing.Erasing"}}
    runs = study({"a": imbalanced()}, models=models | {"next": {"kind": "logistic"}}).runs
    assert runs.query("model == 'next'")["roc_auc"].min() > 0.85


def test_a_model_that_did_not_train_gets_no_verdict():
    data = {"cancer": load_breast_cancer(return_X_y=True)}
    models = {"hybrid": {"kind": "serial"}}
    results = run_study(
        {"protocol": "published", "n_splits": 10, "models": models}, data, progress=False
    )
    (row,) = results.comparisons.itertuples()
    assert row.difference < -0.2 and row.p_holm < 0.05
    assert (row.verdict, row.answer) == ("inconclusive", "open")
    assert "protocol: fair" in row.caution and row.caution in " ".join(repr(results).split())


def test_a_tuned_architecture_gets_its_control_matched_anew(imbalanced):
    tuning = {"n_trials": 2, "inner_folds": 2, "search_spaces": {"hybrid": {"n_qubits": [3, 6]}}}
    runs = study({"a": imbalanced()}, tuning=tuning).runs.set_index(["model", "fold"]).sort_index()
    chosen = runs["hyperparameters"].map(lambda text: json.loads(text)["n_qubits"])
    assert chosen["hybrid"].tolist() == chosen["hybrid_control"].tolist()
    live = runs["n_live_parameters"]
    assert ((live["hybrid"] - live["hybrid_control"]).abs() <= 3).all()


def test_a_sweep_sets_each_member_against_its_own_control_and_pays_for_the_choice(imbalanced):
    hybrid = {"kind": "serial", "sweep": {"n_qubits": [1, 2, 3, 4], "n_layers": [1, 2, 3, 4]}}
    results = study({"a": imbalanced()}, models={"h": hybrid}, max_epochs=20)
    sweep, comparisons = results.sweep, results.comparisons
    assert comparisons["against"].tolist() == [f"{name}_control" for name in sweep["model"]]
    assert sweep[["n_qubits", "n_layers"]].drop_duplicates().shape == (16, 2)
    assert comparisons["p_holm"].min() == pytest.approx(min(1, 16 * comparisons["p"].min()))
    assert (sweep["ci_low"] < comparisons["ci_low"]).all()
    assert sweep["best"].sum() == 1
    assert len(repr(results).splitlines()) < 25


def test_compare_names_a_sweep_and_its_controls_and_gets_its_answers(imbalanced):
    models = {"h": SMALL | {"sweep": {"n_layers": [1, 2]}}, "linear": {"kind": "logistic"}}
    text = repr(study({"a": imbalanced()}, models=models, compare=[["h", "linear"]]))
    assert "h-1 against linear" in text and "h-2 against linear" in text
    models["g"] = SMALL | {"sweep": {"n_layers": [3]}}
    pairs = [["h", "h_control"], ["g", "h"]]
    given = {"datasets": {"a": {"arrays": True}}, "models": models, "compare": pairs}
    expected = [("h-1", "h-1_control"), ("h-2", "h-2_control"), ("g-3", "h-1"), ("g-3", "h-2")]
    assert Study.checked(given).pairs == expected


def test_a_sweep_says_which_members_did_not_train(imbalanced):
    models = {"h": SMALL | {"sweep": {"n_layers": [1, 2]}}}
    results = study({"a": imbalanced()}, models=models, max_epochs=1)
    for text in (repr(results), results._repr_html_()):
        assert "2 of 2 stay open because a model did not train" in text


def test_a_classical_models_yes_is_not_the_quantum_layers(imbalanced):
    results = study({"a": imbalanced()}, compare=[["hybrid_control", "hybrid"]])
    assert repr(results).startswith("How do the models compare?")
    assert "h1&gt;How do the models compare?" in results._repr_html_()


def test_options_that_need_each_other_can_be_tuned_together(imbalanced):
    space = {"encoder": ["pca"], "input_scale": [0.2, 1], "n_qubits": [2]}
    tuning = {"n_trials": 2, "inner_folds": 2, "search_spaces": {"h": space}}
    models = {"h": {"kind": "serial", "n_qubits": 14}}
    run = study({"a": imbalanced()}, models=models, tuning=tuning).run("a", "h")
    assert run.learner.projection.weight.shape[1] == 2


def test_each_training_size_is_cautioned_by_its_own_runs(monkeypatch):
    def measure(module, rows, *_):
        return Attainment(0.5 if len(rows.rows) < 30 else 1.0, 0.9, False)

    monkeypatch.setattr("qverdict.learners.networks.measure", measure)
    results = study({"cancer": load_breast_cancer(return_X_y=True)}, train_sizes=[20, 100])
    few, many = results.learning_curves.itertuples()
    assert results.comparisons["caution"].isna().all() and pd.isna(many.caution)
    assert few.answer == "open" and "hybrid is at chance" in few.caution
    assert f"With 20 rows of cancer, {few.caution}" in results._repr_html_()
    assert "train_score" not in results.predictions


@pytest.mark.parametrize("datasets", [["wine.csv"], {"wine": "wine.csv"}], ids=str)
def test_datasets_of_the_wrong_shape_are_refused(datasets):
    with pytest.raises(InputError, match="datasets"):
        run_study({"datasets": datasets}, {"wine": WINE})


def test_a_test_file_that_lacks_a_class_is_named(tmp_path):
    table = pd.DataFrame(WINE[0]).add_prefix("x").assign(y=np.array(list("abc"))[WINE[1]])
    table[::2].to_csv(tmp_path / "a.csv", index=False)
    table[1:100:2].to_csv(tmp_path / "b.csv", index=False)
    source = {"path": str(tmp_path / "a.csv"), "test": str(tmp_path / "b.csv"), "target": "y"}
    with pytest.raises(InputError, match='the test file has no row of class "c"'):
        study(None, datasets={"wine": source})


def searching(hybrid, **space):
    return {"models": {"h": hybrid}, "tuning": {"search_spaces": {"h": space}}}


@pytest.mark.parametrize("design", ["test", "time"])
def test_changing_test_rows_changes_nothing_learned_by_pca_or_tuning(imbalanced, tmp_path, design):
    X, y = imbalanced(n_rows=300, n_features=6, n_positives=100)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, day=np.arange(300) * 1.5)

    def learned(last):
        both = pd.concat([table[:200], last])
        source = {"path": str(tmp_path / "a.csv"), "target": "y", "positive": 1}
        if design == "time":
            both.to_csv(tmp_path / "a.csv", index=False)
            source["time"] = "day"
        else:
            table[:200].to_csv(tmp_path / "a.csv", index=False)
            last.to_csv(tmp_path / "b.csv", index=False)
            source |= {"test": str(tmp_path / "b.csv"), "drop": "day"}
        models = {"hybrid": SMALL | {"encoder": "pca"}, "svm": {"kind": "svm"}}
        settings = {
            "datasets": {"a": source},
            "models": models,
            "tuning": {"n_trials": 2, "inner_folds": 2},
        }
        results = study(None, **settings)
        assert results.comparisons["ci_low"].notna().all()
        fold = int(design == "time")
        return [
            results.run("a", name, fold).decision_function(table).tolist()
            for name in (*models, "hybrid_control")
        ]

    assert learned(table[200:]) == learned(
        table[200:].assign(x0=lambda t: 9 * t["x1"], y=1 - y[200:])
    )


def test_pca_gives_the_control_the_same_inputs(imbalanced):
    results = study({"a": imbalanced(n_features=9)}, models={"hybrid": SMALL | {"encoder": "pca"}})
    hybrid, control = (results.run("a", name).learner for name in ("hybrid", "hybrid_control"))
    assert (hybrid.projection.weight == control.projection.weight).all()
    assert control.describe().architecture.startswith("MLP 2-")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "r2"}, "wine is a multiclass task, which has no r2"),
        ({"models": {"h": {"kind": "serial", "n_qubits": 14, "encoder": "pca"}}}, "only 13 inputs"),
        ({"models": {"h": SMALL | {"encoder": "none"}}}, "13"),
        ({"shifts": [{"kind": "prior", "strength": 0.5}]}, "needs two classes"),
        ({"train_sizes": [5]}, "5 is too few for wine"),
        ({"train_sizes": [500]}, "no dataset has 500 rows"),
        (searching(SMALL | {"sweep": {"n_layers": [1, 2]}}, n_layers=[1, 2]), "is also swept"),
        (searching(SMALL, encoder=["linear", "pca"], n_qubits=[2, 14]), "h: encoder: pca needs 14"),
        ({"models": {"h": SMALL | {"sweep": {"n_layers": 2}}}}, "list the values"),
        ({"models": {"h": SMALL | {"sweep": {"n_lyers": [2]}}}}, 'Did you mean "n_layers"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_training(monkeypatch, settings, message):
    monkeypatch.setattr("qverdict.learners.fit_run", pytest.fail)
    with pytest.raises(InputError, match=message):
        run_study(QUICK | {"datasets": {"wine": TASKS["wine"]}} | settings, {"wine": WINE})


def test_a_study_of_streams_alone_has_a_record_that_a_rerun_is_checked_against():
    def record(max_samples):
        streams = {"datasets": {"s": {"bundled": "phishing"}}, "max_samples": max_samples}
        return run_study({"streams": streams | {"models": {"h": SMALL}}}, progress=False).record

    first = record(50)
    assert "river" in first["versions"]
    assert compare_records(first, record(50)).reproduced
    assert "stream_runs" in {each.part for each in compare_records(first, record(60)).differences}


def test_two_models_that_guess_are_not_equivalent_on_average_either():
    rng = np.random.default_rng(0)
    noise = {name: (rng.normal(size=(400, 3)), np.arange(400) % 2) for name in "ab"}
    models = {"one": {"kind": "logistic"}, "other": {"kind": "svm"}}
    results = study(noise, models=models, compare=[["one", "other"]], equivalence_margin=0.3)
    (overall,) = results.record["cross_dataset"]["answers"]
    assert overall["ci_low"] > -0.3 and overall["ci_high"] < 0.3
    assert overall["verdict"] == "inconclusive"


def test_numbers_that_yaml_leaves_as_text_are_numbers_in_a_list_too():
    def predictions(alphas):
        ridge = {"kind": "sklearn", "estimator": "sklearn.linear_model.RidgeCV"}
        given = {"models": {"r": ridge | {"params": {"alphas": alphas}}}}
        return study({"diabetes": DIABETES}, datasets={"diabetes": TASKS["diabetes"]}, **given)

    assert predictions(["1e-3", 1]).predictions.equals(predictions([0.001, 1]).predictions)


def test_a_stream_model_that_draws_from_the_global_generators_follows_its_seed(
    tmp_path, monkeypatch
):
    (tmp_path / "guessing.py").write_text(
        "import random, numpy, river.base\n"
        "class Guess(river.base.Classifier):\n"
        "    def learn_one(self, x, y): pass\n"
        "    def predict_one(self, x): return random.random() < numpy.random.random()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    streams = {"datasets": {"p": {"bundled": "phishing"}}, "seeds": [0, 1]}
    streams["models"] = {"guess": {"kind": "river", "estimator": "guessing.Guess"}}
    first, again = (
        run_study({"streams": streams}, progress=False)
        .stream_runs.query("framework == 'guess'")["accuracy"]
        .tolist()
        for _ in range(2)
    )
    assert first == again
    assert first[0] != first[1]


def test_forks_play_streams_as_one_process_does(imbalanced, tmp_path, monkeypatch):
    monkeypatch.setattr("qverdict.pipeline.memory.can_fork", lambda: True)
    X, y = imbalanced()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(path := tmp_path / "rows.parquet")
    models = {"h": SMALL, "bayes": {"kind": "river", "estimator": "river.naive_bayes.GaussianNB"}}
    streams = {"datasets": {"rows": {"path": str(path), "target": "y"}}, "models": models}
    one, two = (run_study({"streams": streams}, n_jobs=n, progress=False) for n in (1, 2))
    pd.testing.assert_frame_equal(one.stream_comparisons, two.stream_comparisons, check_exact=True)
