"""The report of a study with three classes, a regression in time order, and a sweep."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.metrics import confusion_matrix

from qverdict import run_study
from qverdict.report.answers import answers
from qverdict.report.data import ReportData
from qverdict.report.methods import methods
from qverdict.report.names import planned_figures
from qverdict.report.prose import failures
from qverdict.report.tables import summary

TASKS = {"iris": "multiclass", "diabetes": "regression"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    load_iris(as_frame=True).frame.to_csv(folder / "iris.csv", index=False)
    load_diabetes(as_frame=True).frame.to_csv(folder / "diabetes.csv", index_label="day")
    datasets = {
        name: {"path": str(folder / f"{name}.csv"), "target": "target", "task": task}
        for name, task in TASKS.items()
    }
    datasets["diabetes"]["time"] = "day"
    models = {"h": {"kind": "serial", "sweep": {"n_qubits": [2, 3], "n_layers": [1, 2]}}}
    study = {"datasets": datasets, "models": models, "n_splits": 2, "n_repeats": 1, "max_epochs": 3}
    return run_study(study, progress=False)


@pytest.fixture
def data(results):
    return ReportData(results.study, results.record, results.tables)


def best(results, dataset):
    return results.sweep.query("best and dataset == @dataset").iloc[0]


def held_out(results, dataset):
    model = best(results, dataset)["model"]  # noqa: F841 (the query reads it)
    return results.predictions.query("dataset == @dataset and model == @model and split == 'test'")


def test_the_figures_are_the_planned_ones_and_nothing_is_missed(results, data):
    assert set(results.figures) == set(planned_figures(results.study, TASKS))
    assert [*failures(data)] == []
    assert "roc" not in planned_figures(results.study, dict.fromkeys(TASKS, "regression"))


def test_a_confusion_matrix_is_scikit_learns(results):
    rows, ax = held_out(results, "iris"), results.plot("confusion").axes[0]
    expected = confusion_matrix(rows["label"], rows["predicted"], normalize="true")
    np.testing.assert_allclose(ax.collections[0].get_array(), 100 * expected)


def test_residuals_are_the_truth_less_the_prediction(results):
    rows, ax = held_out(results, "diabetes"), results.plot("residuals").axes[0]
    expected = np.sort(rows["label"] - rows["predicted"])
    np.testing.assert_allclose(np.sort(ax.lines[0].get_ydata()), expected, atol=1e-3)


def test_a_sweeps_grid_has_each_lead_in_its_cell(results):
    leads = results.sweep.query("dataset == 'iris'").pivot(index="n_qubits", columns="n_layers")
    grid = results.plot("sweep_h").axes[0].collections[0].get_array()
    np.testing.assert_allclose(grid, leads["difference"])


def test_elsewhere_a_sweep_is_its_best_member_by_each_tasks_metric(results, data):
    (answer,), (table,) = answers(data), summary(data)
    assert [line.mark for line in answer.lines] == [best(results, d)["model"] for d in TASKS]
    assert [row["ci_low"] for row in data.comparisons] == [
        best(results, d)["ci_low"] for d in TASKS
    ]
    assert table.n_rows == 4 and table.headings[1] == "MCC or R2"
    for dataset, (hybrid, _) in table.groups.items():
        assert (
            hybrid[1]
            .lstrip("\N{MINUS SIGN}")
            .startswith(f"{abs(best(results, dataset)['score']):.3f}")
        )


def test_the_methods_tell_a_sweep_once_and_each_task_and_split(data):
    text = " ".join(methods(data))
    assert text.count("a quantum layer of") == 1
    assert "4 combinations of n_qubits: [2, 3], n_layers: [1, 2]" in text
    assert "stratified 2-fold cross-validation (iris)" in text and "3 periods in time" in text
    assert "squared error" in text and "threshold" not in text
