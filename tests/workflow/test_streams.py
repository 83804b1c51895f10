import json
import os
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from river import datasets, dummy, ensemble, linear_model, naive_bayes, optim, preprocessing

from qverdict.config.settings import Study
from qverdict.config.streams import BUNDLED, Streams
from qverdict.errors import InputError
from qverdict.pipeline.steps.streams import check_streams
from qverdict.stream import (
    BenchmarkSuite,
    NoChange,
    OnlineHybridClassifier,
    PrequentialEvaluator,
    TableStream,
    bundled_streams,
)
from qverdict.stream.kinds import build_model

ROOT = Path(__file__).parents[2]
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
    project.env["PYTHONPATH"] = os.pathsep.join([str(folder), str(ROOT / "src")])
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


def test_a_bad_file_is_named_with_its_setting(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,label\n1,0\n2,1\n")
    section = Streams.checked({"datasets": {"bad": {"path": str(path), "target": "lable"}}})
    with pytest.raises(InputError, match=r'streams.datasets.bad: .*Did you mean "label"'):
        check_streams(section)


def river(estimator, **more):
    return {"models": {"m": {"kind": "river", "estimator": estimator, **more}}}


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"task": "regresion"}, 'streams.task: .*Did you mean "regression"'),
        ({"window_size": 0}, "streams.window_size"),
        ({"max_samples": -1}, "streams.max_samples"),
        ({"n_runs": 3, "seeds": [1]}, "n_runs is 3"),
        ({"seeds": [1, 1]}, "a value twice"),
        ({"normalize_target": True}, "is for regression"),
        ({"datasets": {"d": {"bundled": "fishing"}}}, 'datasets.d: .*Did you mean "phishing"'),
        ({"datasets": {"d": {"bundled": "trump_approval"}}}, "is for regression"),
        ({"datasets": {"d": {"bundled": "phishing", "keep": "a"}}}, "only a path takes keep"),
        ({"models": {"c": {"kind": "control", "of": "q"}}}, "which is no hybrid"),
        ({"models": {"no_change": {"kind": "serial"}}}, "name of the baseline"),
        (river("river.tree.Oak"), "models.m: river.tree.Oak cannot be built"),
        (river("river.linear_model.LinearRegression"), "is not for classification"),
        (river("sklearn.svm.SVC"), "needs predict_one"),
    ],
)
def test_bad_settings_are_named(section, message):
    with pytest.raises(InputError, match=message):
        check_streams(Study.checked({"streams": section}).streams)


def test_no_datasets_means_the_streams_that_river_bundles():
    assert {task: bundled_streams(task) for task in BUNDLED} == BUNDLED


def test_the_shipped_study_is_sound():
    section = Study.checked(yaml.safe_load((ROOT / "config/streams.yaml").read_text())).streams
    check_streams(section)
    assert {"hybrid", "control", "no_change"} < set(section.models)


def test_regression_kinds_are_the_models_one_would_write():
    optimiser = {"estimator": "river.optim.SGD", "params": {"lr": 0.003}}
    models = river(
        "river.linear_model.LinearRegression", scale=True, params={"optimizer": optimiser}
    )["models"]
    models |= {"q": {"kind": "parallel", "n_qubits": 2}, "ice": {"kind": "frozen", "of": "q"}}
    section = Streams.checked({"task": "regression", "models": models})
    built = {name: build_model(section.recipe(name), "regression") for name in section.models}
    built["by hand"] = preprocessing.StandardScaler() | linear_model.LinearRegression(
        optim.SGD(0.003)
    )
    evaluator = PrequentialEvaluator("regression", max_samples=50, keep_predictions=True)
    said = {
        name: evaluator.run(model, "trump_approval").predictions for name, model in built.items()
    }
    assert said["m"] == said["by hand"]
    assert said["no_change"][1:] == pytest.approx([y for _, y in datasets.TrumpApproval().take(49)])
    assert built["q"].n_parameters - built["ice"].n_parameters == 2 * 2 * 3
