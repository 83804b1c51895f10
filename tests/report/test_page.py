"""What the report holds, for whole and failed studies."""

import inspect
import json
import re
from pathlib import Path

import pandas as pd
import pennylane as qml
import pytest
from sklearn.datasets import make_classification

from qverdict import load_results, run_study
from qverdict.config.settings import Study
from qverdict.report.data import ReportData
from qverdict.report.figures.circuit import circuits
from qverdict.report.files import figure_names, page
from qverdict.report.names import planned_figures
from qverdict.report.prose import failures
from qverdict.report.rendering import Rendered


def sections(text):
    return re.findall(r'<section id="([\w-]+)"', text)


@pytest.fixture
def data(finished):
    results = load_results(finished)
    return ReportData(results.study, results.record, results.tables)


def test_a_whole_study_has_every_section_and_the_planned_figures(finished, data):
    text = (finished / "report.html").read_text(encoding="utf-8")
    assert " ".join(sections(text)) == (
        "answer differences why scores errors ranks noise shots training-size calibration "
        "shifts constraints cost learning streams circuit data methods"
    )
    shown = set(re.findall(r'<figure id="figure-([^"]+)"', text))
    assert shown == {path.stem for path in finished.glob("figures/*.pdf")}
    assert shown == set(planned_figures(data.study))
    assert "state preparation is noise-free" in text
    assert r"a\_b" in (finished / "summary.tex").read_text(encoding="utf-8")


def test_another_process_gives_the_same_bytes(finished, data, monkeypatch):
    monkeypatch.chdir(finished.parent)
    drawn = Rendered(next(circuits(data)))
    assert drawn.pdf() == (finished / "figures" / "circuit_a_b.pdf").read_bytes()
    assert drawn.svgs[0] in (finished / "report.html").read_text(encoding="utf-8")


def test_a_failed_run_is_named_first_and_the_rest_is_shown(data):
    data.record["summary"][0] |= {"status": "ERROR", "log": "logs/train/0.log"}
    data.record["comparisons"][0] |= dict.fromkeys(["verdict", "answer", "difference", "ci_low"])
    assert {"differences", "folds", "noise"} <= set(figure_names(data))
    text = page(ReportData(data.study, data.record))
    assert sections(text)[0] == "failures"
    assert "did not finish; see logs/train/0.log" in text
    assert "some of its runs failed" in text and "<td>ERROR</td>" in text


@pytest.mark.parametrize(
    "table", ["noise", "shots", "shifts", "constraints", "cost", "calibration"]
)
def test_a_missing_score_is_named_with_a_log_that_exists(data, finished, table):
    assert not [*failures(data)]
    data.tables[table] = data.tables[table].query("dataset != 'NA'")
    (failure,) = failures(data)
    assert failure.startswith(f"NA: some {table} results are missing")
    assert (finished.parent / failure.rpartition("see ")[2]).is_dir()


def test_a_failed_stream_run_is_named_and_left_out(data):
    runs = data.tables["stream_runs"].assign(error=["Traceback\nValueError: <b>", None])
    text = page(ReportData(data.study, None, {"stream_runs": runs}))
    assert "phishing: bayes did not finish. ValueError: &lt;b&gt;" in text
    assert "0 + 1 ERROR" in text and f"<td>{runs['accuracy'][0]:.3f}</td>" not in text


def own(inputs, weights):
    qml.RY(inputs[..., 0] * weights, 0)
    return [qml.expval(qml.Z(0))]


@pytest.mark.parametrize("circuit", [own, "own.py:own"])
def test_a_users_circuit_is_drawn_only_from_the_code_that_trained(circuit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(f"import pennylane as qml\n{inspect.getsource(own)}")
    model = {"kind": "serial", "n_qubits": 1, "circuit": circuit, "weight_shapes": {"weights": 1}}
    study = {"models": {"h": model}, "n_splits": 2, "n_repeats": 1, "max_epochs": 1}
    results = run_study(study, {"a": make_classification(80, 4, random_state=0)}, progress=False)
    assert "circuit_h" in results.figures
    Path("own.py").write_text("raise SystemExit")
    stored = Study.recorded(results.record["study"])
    (note,) = circuits(ReportData(stored, results.record))
    assert "is not drawn" in note


def test_the_calibration_control_writes_the_known_answer(finished):
    folder = finished / "calibration_control"
    assert json.loads((folder / "record.json").read_text())["temperature"] == 2.635
    metrics = pd.read_csv(folder / "metrics.csv", index_col="method")
    assert list(metrics["brier"].round(6)) == [0.194614, 0.174826]
    assert (folder / "reliability.pdf").read_bytes().startswith(b"%PDF")
