import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from river import datasets, forest, linear_model, optim, preprocessing

from qverdict.errors import InputError
from qverdict.steps.streams import check_streams
from qverdict.stream import (
    BenchmarkSuite,
    NoChange,
    OnlineHybridClassifier,
    PrequentialEvaluator,
    TableStream,
    bundled_streams,
)
from qverdict.stream.kinds import build_model
from qverdict.study.settings import Study
from qverdict.study.streams import BUNDLED, Streams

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


def snakemake(folder, section):
    (folder / "study.yaml").write_text(yaml.safe_dump({"streams": section}, sort_keys=False))
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "-c2", "streams"]
    return subprocess.run(
        [*command, "--configfile", "study.yaml"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )


def tree(folder):
    """Every file's content, less the timings."""

    def untimed(record):
        return {key: value for key, value in record.items() if "runtime" not in key}

    files = folder.glob("classification/**/*.json")
    return {f.relative_to(folder): json.loads(f.read_text(), object_hook=untimed) for f in files}


def test_the_workflow_gives_the_suites_numbers(tmp_path):
    rows = [x | {"kind": y, "id": i} for i, (x, y) in enumerate(datasets.ImageSegments().take(90))]
    pd.DataFrame(rows).to_csv(tmp_path / "my segments.csv", index=False)
    settings = {"n_runs": 2, "seeds": [7, 3], "window_size": 50, "max_samples": 120, "delay": 2}
    section = {
        "datasets": {
            "sites": {"bundled": "phishing"},
            "file": {"path": "my segments.csv", "target": "kind", "drop": "id"},
        },
        "models": {
            "q": {"kind": "serial", "n_qubits": 3, "lr": 0.03},
            "amf": {
                "kind": "river",
                "estimator": "river.forest.AMFClassifier",
                "params": {"n_estimators": 2},
            },
        },
    }
    done = snakemake(tmp_path, section | settings)
    assert done.returncode == 0, done.stderr

    hybrid, amf = OnlineHybridClassifier(3, lr=0.03), forest.AMFClassifier(2)
    suite = BenchmarkSuite(
        {"q": hybrid, "amf": amf, "q_control": hybrid.control(), "no_change": NoChange()},
        {"sites": "phishing", "file": TableStream(tmp_path / "my segments.csv", "kind", ["id"])},
        "classification",
        verbose=False,
        **settings,
    )
    assert not any(run.error for run in suite.run())
    suite.to_json(tmp_path / "suite")
    output = tmp_path / "results/streams"
    assert len(tree(output)) == 1 + 2 * 4 * 3
    assert tree(output) == tree(tmp_path / "suite")
    curves = pd.read_csv(output / "curves.csv")
    assert list(curves) == ["dataset", "model", "instances", "metric", "mean", "std"]
    curve = curves.query("dataset == 'sites' and model == 'q' and metric == 'accuracy'")
    assert curve["instances"].tolist() == [50, 100, 120]


def test_a_failing_model_is_an_error_row_and_only_it_is_retried(tmp_path):
    (tmp_path / "mine.py").write_text(FLAKY)
    (tmp_path / "broken").touch()
    output = tmp_path / "results/streams"
    models = {
        "flaky": {"kind": "river", "estimator": "mine.Flaky"},
        "dropped": {"kind": "river", "estimator": "river.dummy.PriorClassifier"},
    }
    section = {"datasets": {"sites": {"bundled": "phishing"}}, "models": models}
    assert snakemake(tmp_path, section).returncode != 0
    runs = pd.read_csv(output / "runs.csv", index_col="framework")
    assert runs["accuracy"].notna().to_dict() == {
        "flaky": False,
        "dropped": True,
        "no_change": True,
    }
    assert "RuntimeError: out of order" in runs.loc["flaky", "error"]
    assert "ERROR" in (output / "table.txt").read_text()

    (tmp_path / "broken").unlink()
    (output / "classification/sites/notes.json").write_text("[]")
    del models["dropped"]
    done = snakemake(tmp_path, section)
    assert done.returncode == 0, done.stderr
    again = pd.read_csv(output / "runs.csv", index_col="framework")
    assert again.loc["flaky", "accuracy"] == runs.loc["dropped", "accuracy"]
    assert again.loc["no_change", "total_runtime_s"] == runs.loc["no_change", "total_runtime_s"]
    left = sorted(path.stem for path in output.glob("classification/sites/*"))
    assert left == ["flaky", "no_change", "notes"]


def test_a_bad_file_stops_the_run_before_any_job(tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n1,0\n2,1\n")
    sources = {"fine": {"bundled": "phishing"}, "bad": {"path": "a.csv", "target": "lable"}}
    done = snakemake(tmp_path, {"datasets": sources})
    assert done.returncode != 0
    assert 'streams.datasets.bad: a.csv has no column "lable". Did you mean "label"?' in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "results/stream_runs").exists()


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
