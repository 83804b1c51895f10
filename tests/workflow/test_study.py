"""One study with everything on, checked against its own files and against `run_benchmark`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, matthews_corrcoef

from qverdict import COLUMNS, FittedRun, Tuning, fingerprint, run_benchmark
from qverdict.models import HybridBinaryClassifier

CIRCUIT = """
import pennylane as qml

def mine(inputs, weights):
    qml.AngleEmbedding(inputs, wires=range(2))
    qml.CRY(weights[0], wires=[0, 1])
    qml.RY(weights[1], wires=0)
    return [qml.expval(qml.Z(0)), qml.expval(qml.X(1))]
"""
SHARED = {"n_splits": 3, "n_repeats": 1, "n_seeds": 2, "max_epochs": 4, "noise_levels": [0.0, 0.3]}
SPACES = {"hybrid": {"lr": [0.003, 0.03, 0.1]}, "control": {"lr": [0.01, 0.1], "patience": [None]}}


@pytest.fixture(scope="module")
def data(imbalanced):
    X, y = imbalanced(n_rows=200, n_positives=40)
    X = X.round(3)
    return {"a": (np.vstack([X, X[:30]]), np.append(y, y[:30])), "b": (X[:, :3], y)}


@pytest.fixture(scope="module")
def study(new_project, data):
    project = new_project(
        **SHARED,
        models={
            "hybrid": {"kind": "serial", "n_qubits": 3},
            "control": {"kind": "control", "of": "hybrid"},
            "own": {
                "kind": "parallel",
                "n_qubits": 2,
                "circuit": "mine.py:mine",
                "weight_shapes": {"weights": [2]},
            },
            "separable": {"kind": "separable", "of": "hybrid"},
            "boosting": {"kind": "boosting"},
            "forest": {
                "kind": "sklearn",
                "estimator": "sklearn.ensemble.RandomForestClassifier",
                "params": {"n_estimators": 3},
            },
        },
        tuning={"n_trials": 2, "inner_folds": 2, "search_spaces": SPACES},
        shots=[20],
        shifts=[{"kind": "gaussian", "strength": 0}, {"kind": "gaussian", "strength": 3}],
        constraints=[{"dataset": "a", "monotone": "x0", "direction": "up"}],
    )
    (project.folder / "mine.py").write_text(CIRCUIT)
    for name, (X, y) in data.items():
        project.add_table(name, X, y)
    project.plan = project.snakemake("plan").stdout
    project.trained_by_plan = (project.results / "runs").exists()
    project.output = project.snakemake().stdout
    return project


def test_the_plan_trains_nothing_and_foretells_the_run(study):
    assert not study.trained_by_plan
    assert "84 train" in study.plan
    assert "thresholds are mostly noise" in study.plan
    plan, summary = study.table("plan.csv"), study.table("summary.csv")
    pd.testing.assert_series_equal(plan["n_parameters"], summary["n_parameters"])
    assert plan.groupby("dataset")["n_duplicates"].first().to_dict() == {"a": 30, "b": 0}


def test_the_console_shows_progress_and_verdicts_not_jobs(study):
    assert "jobs done" in study.output
    assert "rule train" not in study.output
    assert "hybrid against control (its matched control)" in study.output
    assert "thresholds are mostly noise" in study.output


def test_run_benchmark_gives_the_same_numbers(study, data):
    result = run_benchmark(
        data, lambda d: HybridBinaryClassifier(d, 3), **SHARED, tuning=Tuning(2, SPACES, 2)
    )
    runs = study.table("runs.parquet").query("model in ('hybrid', 'control')")
    for name in ("dataset", "fold", "model", "init_seed", "threshold", "mcc", "brier", "epochs"):
        assert [getattr(fold, name) for fold in result.folds] == runs[name].tolist()
    chosen = [fold.hyperparameters for fold in result.folds]
    assert chosen == runs["hyperparameters"].map(json.loads).tolist()
    noise = study.table("noise.csv").query("model == 'hybrid'").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.DataFrame(result.noise), noise, check_exact=True)


def test_metrics_follow_from_the_stored_predictions(study):
    for run in study.table("runs.parquet").itertuples():
        folder = f"runs/{run.dataset}/{run.fold}/{run.model}/{run.seed_index}"
        test = study.table(f"{folder}/predictions.parquet").query("split == 'test'")
        assert (test["predicted"] == (test["probability"] > run.threshold)).all()
        assert run.mcc == pytest.approx(matthews_corrcoef(test["label"], test["predicted"]))
        assert run.brier == pytest.approx(brier_score_loss(test["label"], test["probability"]))


def test_summary_and_verdicts_follow_from_the_runs(study):
    summary = study.table("summary.csv")
    assert tuple(summary)[:20] == COLUMNS
    summary = summary.set_index(["dataset", "model"])
    folds = study.table("runs.parquet").groupby(["dataset", "model", "fold"])["mcc"].mean()
    for cell, row in summary.iterrows():
        assert [float(mcc) for mcc in row["fold_mcc"].split(";")] == folds[cell].tolist()
    assert summary.loc[("a", "boosting"), ["n_parameters", "mcc_per_kparam"]].isna().all()
    for row in study.table("comparisons.csv").itertuples():
        gaps = folds[row.dataset, row.model] - folds[row.dataset, row.against]
        error = np.sqrt(gaps.var() * (1 / 3 + 1 / 2))
        assert row.p_corrected_t == pytest.approx(2 * stats.t.sf(abs(gaps.mean()) / error, 2))


def test_fold_files_say_which_rows_are_real(study):
    indices = study.table("folds/a/1/indices.parquet")
    assert indices["row"].tolist() == list(range(230))
    train = study.table("folds/a/1/train.parquet")
    assert (train["row"].isna() == train["synthetic"]).all()
    assert train["label"].mean() == 0.5
    for part in ("train", "validation", "test"):
        rows = study.table(f"folds/a/1/{part}.parquet")["row"].dropna()
        assert rows.tolist() == indices.query("split == @part")["row"].tolist()


@pytest.mark.parametrize("model", ["hybrid", "control", "separable", "boosting", "forest"])
def test_a_stored_run_predicts_raw_rows(study, model):
    folder = f"runs/a/0/{model}/1"
    stored = study.table(f"{folder}/predictions.parquet")
    rows = pd.read_csv(study.folder / "a.csv").iloc[stored["row"], ::-1]
    run = FittedRun.load(study.results / folder)
    np.testing.assert_allclose(run.decision_function(rows), stored["logit"], atol=1e-5)


def test_no_noise_and_no_shift_change_nothing(study):
    clean = study.table("summary.csv").set_index(["dataset", "model"])["mcc_mean"]
    noise = study.table("noise.csv").set_index(["noise_level", "dataset", "model"]).sort_index()
    assert noise.loc[0.0, "hybrid_mcc_mean"].to_dict() == clean[noise.loc[0.0].index].to_dict()
    assert (noise.loc[0.3, "hybrid_mcc_mean"] != noise.loc[0.0, "hybrid_mcc_mean"]).any()
    shifts = study.table("shifts.csv").set_index(["kind", "strength", "dataset", "model"])["mcc"]
    np.testing.assert_allclose(shifts.sort_index()["gaussian", 0.0], clean.sort_index())
    assert shifts.sort_index()["gaussian", 3.0].mean() < clean.mean()


def test_every_question_has_its_table(study):
    sizes = {"shots": 4, "noise_summary": 4, "constraints": 7, "cost": 14, "calibration": 56}
    assert {name: len(study.table(f"{name}.csv")) for name in sizes} == sizes
    assert len(study.table("tuning/a/0/hybrid/trials.parquet")) == 4


def test_the_record_is_strict_json_with_fingerprints_and_folds(study, data):
    text = (study.results / "record.json").read_text()
    record = json.loads(text, parse_constant=pytest.fail)
    assert record["fingerprints"] == {name: fingerprint(*pair) for name, pair in data.items()}
    test = study.table("folds/a/0/indices.parquet").query("split == 'test'")["row"]
    assert record["folds"][0]["indices"]["test"] == test.tolist()
    assert record["devices"]["own"] == "qverdict"
    assert str(study.folder) not in text


def test_editing_a_circuit_retrains_only_its_model_and_old_runs_still_load(study, tmp_path):
    copy = study.copy_to(tmp_path / "copy")
    (copy.folder / "mine.py").write_text(CIRCUIT.replace("CRY", "CRX"))
    assert copy.pending()["train"] == 24  # `own` and its control
    stored = copy.table("runs/b/0/own/0/predictions.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(copy.folder)
        run = FittedRun.load("results/runs/b/0/own/0")
        logits = run.decision_function("b.csv")[stored["row"]]
    np.testing.assert_allclose(logits, stored["logit"], atol=1e-5)
