"""OpenQASM and Qiskit files in the real workflow."""

import json
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

from qverdict import FittedRun
from qverdict.cli.commands import app

QASM = """OPENQASM 3.0;
include "stdgates.inc";
input array[float, 2] row;
input float turn;
qubit[2] q;
ry(row[0]) q[0];
ry(row[1] + turn) q[1];
cx q[0], q[1];
"""
PYTHON = """
import pennylane as qml
from qiskit.circuit.library import real_amplitudes, z_feature_map

built = z_feature_map(2, reps=1).compose(real_amplitudes(2, reps=1))

def slow(inputs):
    qml.AngleEmbedding(inputs, range(2))
    return [qml.expval(qml.Z(0)), qml.purity([1])]
"""


@pytest.fixture(scope="module")
def project(new_project, imbalanced):
    small = {"kind": "serial", "n_qubits": 2}
    chosen = {"circuit_inputs": "row", "observables": ["ZI", {"IX": 1, "ZZ": 0.5}]}
    models = {"qasm": small | {"circuit": "mine.qasm"} | chosen}
    models |= {name: small | {"circuit": f"mine.py:{name}"} for name in ("built", "slow")}
    project = new_project(models=models, n_splits=2, max_epochs=2)
    project.add_table("table", *imbalanced())
    (project.folder / "mine.qasm").write_text(QASM)
    (project.folder / "mine.py").write_text(PYTHON)
    project.printed = project.snakemake("summary", "plan").stdout
    return project


def test_the_console_and_the_plan_say_what_runs_on_pennylane(project):
    devices = json.loads((project.results / "record.json").read_text())["devices"]
    assert (devices["qasm"], devices["built"]) == ("qverdict", "qverdict")
    for text in (project.printed, (project.results / "plan.txt").read_text()):
        assert set(
            re.findall(r"models\.(\w+) runs on.*default.qubit.*because it measures", text)
        ) == {"slow"}
        assert "2 fits will take one core roughly" in text


def test_an_edit_retrains_only_its_models_and_their_old_runs_still_predict(
    project, tmp_path, monkeypatch
):
    copy = project.copy_to(tmp_path / "copy")
    assert copy.pending("runs") == {}
    (copy.folder / "mine.qasm").write_text(QASM.replace("cx", "cz"))
    output = copy.snakemake("runs", "-n").stdout
    assert "mine.qasm has changed" in output
    assert set(re.findall(r"wildcards: .*model=(\w+)", output)) == {"qasm", "qasm_control"}
    (copy.folder / "mine.py").unlink()
    monkeypatch.chdir(copy.folder)
    for model in ("qasm", "built"):
        run = f"results/runs/table/0/{model}/0"
        done = CliRunner().invoke(app, ["predict", run, "table.csv", "-o", f"{model}.csv"])
        assert done.exit_code == 0, done.output
        stored = pd.read_parquet(f"{run}/predictions.parquet")
        wanted = FittedRun.load(run).rule.probabilities(stored["logit"].to_numpy())
        scored = pd.read_csv(f"{model}.csv")["probability"][stored["row"]]
        assert scored.tolist() == pytest.approx(wanted, abs=1e-4)
