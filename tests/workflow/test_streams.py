import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from river import datasets, dummy, ensemble, naive_bayes

from qverdict.stream import (
    BenchmarkSuite,
    NoChange,
    OnlineHybridClassifier,
    TableStream,
)

FLAKY = """
from pathlib import Path
from river.dummy import PriorClassifier

class Flaky(PriorClassifier):
    def learn_one(self, x, y):
        if Path("broken").exists():
            raise RuntimeError("out of order")
        super().learn_one(x, y)
"""


def tree(folder):
    """Every file's content, less the timings."""

    def untimed(record):
        return {key: value for key, value in record.items() if "runtime" not in key}

    files = folder.glob("classification/**/*.json")
    return {f.relative_to(folder): json.loads(f.read_text(), object_hook=untimed) for f in files}


SETTINGS = {"n_runs": 2, "seeds": [7, 3], "window_size": 50, "max_samples": 120, "delay": 2}


@pytest.fixture(scope="module")
def twice(new_project):
    """A study run with one model broken, then with it mended and another model removed."""
    bayes = {"estimator": "river.naive_bayes.GaussianNB"}
    bag = {"estimator": "river.ensemble.BaggingClassifier", "params": {"model": bayes}}
    models = {
        "q": {"kind": "serial", "n_qubits": 3, "lr": 0.03},
        "bag": {"kind": "river", **bag},
        "flaky": {"kind": "river", "estimator": "mine.Flaky"},
        "removed": {"kind": "river", "estimator": "river.dummy.PriorClassifier"},
    }
    sources = {
        "sites": {"bundled": "phishing"},
        "file": {"path": "my segments.csv", "target": "kind", "drop": "hue-mean"},
    }
    project = new_project(streams={"datasets": sources, "models": models, **SETTINGS})
    folder, output = project.folder, project.results / "streams"
    rows = [x | {"kind": y, "id": i} for i, (x, y) in enumerate(datasets.ImageSegments().take(90))]
    pd.DataFrame(rows).to_csv(folder / "my segments.csv", index=False)
    (folder / "mine.py").write_text(FLAKY)

    (folder / "broken").touch()
    failed = project.snakemake("streams", check=False)
    runs, table = project.table("streams/runs.csv"), (output / "table.txt").read_text()
    (folder / "broken").unlink()
    (output / "classification/sites/notes.json").write_text("[]")
    del models["removed"]
    project.snakemake("streams")
    return SimpleNamespace(project=project, output=output, failed=failed, runs=runs, table=table)


def test_the_workflow_gives_the_suites_numbers(twice, tmp_path):
    hybrid = OnlineHybridClassifier(3, lr=0.03)
    bag = ensemble.BaggingClassifier(naive_bayes.GaussianNB())
    models = {"q": hybrid, "bag": bag, "flaky": dummy.PriorClassifier()}
    file = TableStream(twice.project.folder / "my segments.csv", "kind", ["hue-mean"])
    suite = BenchmarkSuite(
        models | {"q_control": hybrid.control(), "no_change": NoChange()},
        {"sites": "phishing", "file": file},
        "classification",
        verbose=False,
        **SETTINGS,
    )
    assert not any(run.error for run in suite.run())
    suite.to_json(tmp_path)
    assert len(tree(tmp_path)) == 1 + 2 * 5 * 3
    assert tree(twice.output) == tree(tmp_path) | {Path("classification/sites/notes.json"): []}
    curves = pd.read_csv(twice.output / "curves.csv")
    assert list(curves) == ["dataset", "model", "instances", "metric", "mean", "std"]
    curve = curves.query("dataset == 'sites' and model == 'q' and metric == 'accuracy'")
    assert curve["instances"].tolist() == [50, 100, 120]


def test_a_failing_model_is_an_error_row_and_only_it_is_retried(twice):
    assert twice.failed.returncode != 0
    assert "ERROR" in twice.table
    first = twice.runs.set_index("framework")
    assert set(first.index[first["accuracy"].isna()]) == {"flaky"}
    assert first.loc["flaky", "error"].str.contains("RuntimeError: out of order").all()
    again = twice.project.table("streams/runs.csv").set_index("framework")["total_runtime_s"]
    assert again.drop("flaky").equals(first["total_runtime_s"].drop(["flaky", "removed"]))


def test_the_console_names_the_columns_that_were_left_out(twice):
    assert 'file: Left out "id": a row number.' in twice.failed.stdout
