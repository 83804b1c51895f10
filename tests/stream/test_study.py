from pathlib import Path

import pennylane as qml
import pytest
import yaml
from river import datasets, linear_model, optim, preprocessing

from qverdict.config.settings import Study
from qverdict.config.streams import BUNDLED, Streams
from qverdict.errors import InputError
from qverdict.stream import PrequentialEvaluator, bundled_streams
from qverdict.stream.kinds import build_model
from qverdict.stream.results import run_table
from qverdict.stream.study import check_streams, failed_run, numbered, run_stream

ROOT = Path(__file__).parents[2]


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
        ({"models": {"q": {"kind": "serial", "encoder": "none"}}}, "q.encoder: .*Remove encoder"),
        ({"metric": "r2"}, 'metric "r2" is not for classification'),
        ({"compare": [["hybrid", "contrl"]]}, 'Did you mean "control"'),
        ({"compare": [["hybrid", "hybrid"]]}, "two different models"),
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


def test_a_hybrid_meets_its_own_control_and_twins_and_every_rival():
    models = {"a": {"kind": "serial"}, "b": {"kind": "parallel"}}
    models |= {"ice": {"kind": "frozen", "of": "b"}} | river("river.tree.Oak")["models"]
    assert set(Streams.checked({"models": models}).pairs) == {
        *(("a", name) for name in ("a_control", "m", "no_change")),
        *(("b", name) for name in ("b_control", "ice", "m", "no_change")),
    }


def test_the_protocol_reaches_hybrid_control_and_twin():
    models = {"q": {"kind": "serial", "n_qubits": 2}, "apart": {"kind": "separable", "of": "q"}}
    section = Streams.checked({"models": models})
    for name in ("q", "q_control", "apart"):
        assert build_model(section.recipe(name, "published"), "regression").protocol == "published"
        assert build_model(section.recipe(name), "regression").protocol == "fair"


def test_the_reproducible_table_is_the_same_twice_and_marks_failures():
    section = Streams.checked({"seeds": [7, 3], "max_samples": 40})
    source, recipe = section.sources["phishing"], section.recipe("control")

    def table(error):
        names = {"dataset": "d", "model": "m"}
        runs = [run_stream(source, recipe, section, 3, **names)]
        runs.append(failed_run(section, 7, error, **names))
        return run_table(numbered(runs, section), reproducible=True)

    first = table("see one.log")
    assert first.equals(table("see another.log"))
    assert first[["run_id", "n_samples", "failed"]].values.tolist() == [[1, 40, 0], [0, 0, 1]]


def test_a_circuit_may_be_a_function():
    def turn(inputs, w):
        qml.RY(inputs[0] + w, 0)
        return [qml.expval(qml.Z(0))]

    model = {"kind": "serial", "n_qubits": 1, "circuit": turn, "weight_shapes": {"w": 1}}
    section = Streams.checked({"models": {"q": model}, "max_samples": 20})
    source, recipe = section.sources["bananas"], section.recipe("q")
    run = run_stream(source, recipe, section, 0, dataset="d", model="q")
    assert (run.error, run.n_scored) == (None, 19)
