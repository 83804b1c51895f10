"""What each released format version stored still opens. Never regenerate these folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import matthews_corrcoef

from qverdict import FittedRun, load_results, run_study
from qverdict.config.settings import Study
from qverdict.findings.reproduction import checked_study, compare_records, read_record
from qverdict.stream import BenchmarkSuite, NoChange


@pytest.fixture(params=[1, 2])
def version(request, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / f"v{request.param}", tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    return request.param


def test_files_carry_their_version(version):
    for name in ("record.json", "cross_dataset.json", "datasets/table/profile.json"):
        assert json.loads(Path("results", name).read_text())["format_version"] == version
    tables = Path("results").rglob("*.parquet")
    assert {int(pq.read_schema(table).metadata[b"format_version"]) for table in tables} == {version}


def assert_predicts_what_it_did(folder, table):
    stored = pd.read_parquet(folder / "predictions.parquet")
    logits = FittedRun.load(folder).decision_function(table)
    assert stored["logit"].nunique() > 1
    np.testing.assert_allclose(logits[stored["row"]], stored["logit"], atol=1e-5)


@pytest.mark.parametrize("model", ["hybrid", "hybrid_control", "logistic", "boosting"])
def test_runs_predict_what_they_did(version, model):
    assert_predicts_what_it_did(Path("results/runs/table/0", model, "0"), "table.csv")


@pytest.mark.parametrize(
    "model", ["fidelity", "projected", "rbf", "kernel_surrogate", "hybrid_surrogate", "noisy"]
)
def test_the_other_kinds_of_format_2_predict_what_they_did(model):
    here = Path(__file__).parent
    assert_predicts_what_it_did(here / "v2-kinds" / model, here / "v2/table.csv")


def test_the_record_matches_its_data(version):
    study = Study.checked(checked_study(read_record("results")))
    assert study.protocol == ("published" if version == 1 else "fair")


def test_the_results_open_whole_and_give_a_report(version):
    results = load_results("results")
    on_disk = {path.stem for path in Path("results").glob("*.csv")}
    assert on_disk <= set(results.tables)
    assert all(
        f"{abs(mean):.3f}" in results._repr_html_() for mean in results.summary["mcc_mean"][:1]
    )
    tested = results.predictions.query("condition == 'clean' and split == 'test'")
    for run in results.runs.itertuples():
        rows = tested.query("model == @run.model and fold == @run.fold")
        assert matthews_corrcoef(rows["label"], rows["predicted"]) == pytest.approx(run.mcc)


def test_stream_results_load(version):
    suite = BenchmarkSuite({"no_change": NoChange()}, ["phishing"], "classification")
    suite.load_results("results/streams")
    stored = pd.read_csv("results/streams/runs.csv").set_index("framework")["accuracy"]
    loaded = {result.framework_name: result.metrics["accuracy"] for result in suite.results}
    assert loaded == stored.to_dict()


def test_a_copy_takes_the_results_and_not_the_users_files(version):
    Path("results/notes.txt").write_text("mine")
    results = load_results("results")
    results.save("results/copies/first")
    assert not Path("results/copies/first/notes.txt").exists()
    assert set(load_results("results/copies/first").tables) == set(results.tables)


def test_format_1_reruns_to_the_same_tables_under_the_published_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(stored := Path(__file__).parent / "v1")
    run_study(checked_study(read_record("results")), progress=False).save(tmp_path)
    # Another processor rounds differently.
    outcome = compare_records(stored / "results", tmp_path, tolerance=1e-4)
    assert outcome.reproduced, str(outcome)
    assert {"comparisons", "noise", "calibration", "cost", "stream_curves"} <= set(outcome.tables)
