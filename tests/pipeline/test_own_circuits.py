"""Users' circuits through whole studies: from Qiskit, with pooling, and on PennyLane."""

import pickle
import re
from itertools import count

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from sklearn.base import clone

from qverdict import FittedRun, HybridClassifier, load_results, run_study
from qverdict.config.settings import Study
from qverdict.pipeline.work import fallback
from qverdict.pipeline.work.table_checks import Checked

QUICK = {"n_splits": 2, "n_repeats": 1, "max_epochs": 2}
SMALL = {"kind": "serial", "n_qubits": 2}
CIRCUIT = zz_feature_map(2, reps=1).compose(real_amplitudes(2, reps=1))


def pooling(inputs, w):
    qml.AngleEmbedding(inputs, range(2))
    qml.cond(qml.measure(1), qml.RY)(w, 0)
    return qml.expval(qml.Z(0))


def damped(inputs, w):
    qml.AngleEmbedding(inputs * w, range(2))
    qml.AmplitudeDamping(0.1, 0)
    return qml.expval(qml.Z(0))


def test_a_qiskit_object_goes_through_a_study_with_twins_and_noise(imbalanced, tmp_path):
    observables = [SparsePauliOp(["ZZ", "XI"], [0.5, 2]), "IZ"]
    inputs = CIRCUIT.parameters[:3]  # More than there are qubits.
    own = {"circuit": CIRCUIT, "observables": observables, "circuit_inputs": inputs}
    models = {"own": SMALL | own | {"encoder": "pca"}}
    models |= {kind: {"kind": kind, "of": "own"} for kind in ("separable", "frozen")}
    X, y = imbalanced()
    results = run_study(QUICK | {"models": models, "noise_levels": [0.01]}, {"a": (X, y)})
    summary = results.summary.set_index("model")
    assert summary.loc["own", ["device", "n_parameters"]].tolist() == ["qverdict", 3 + 2 + 1]
    assert set(summary["status"]) == {"ok"}
    results.save(tmp_path)
    assert load_results(tmp_path).summary["mcc_mean"].equals(results.summary["mcc_mean"])
    run = FittedRun.load(tmp_path / "runs/a/0/own/0", circuit=CIRCUIT)
    stored = pd.read_parquet(tmp_path / "runs/a/0/own/0/predictions.parquet")
    np.testing.assert_allclose(run.decision_function(X)[stored["row"]], stored["logit"], atol=1e-5)


def test_an_estimator_takes_a_qiskit_object(imbalanced):
    X, y = imbalanced()
    options = {"circuit": CIRCUIT, "observables": "probabilities"}
    fitted = clone(HybridClassifier(2, hybrid_options=options, max_epochs=2)).fit(X, y)
    (layer,) = fitted.run_.learner.circuits
    assert (layer.device_name, layer.n_outputs) == ("qverdict", 4)
    assert (pickle.loads(pickle.dumps(fitted)).predict_proba(X) == fitted.predict_proba(X)).all()


def test_only_the_circuit_that_falls_back_is_announced_and_both_finish(imbalanced, capsys):
    own = {"weight_shapes": {"w": 1}}
    models = {f.__name__: SMALL | own | {"circuit": f} for f in (pooling, damped)}
    results = run_study(QUICK | {"models": models, "noise_levels": [0.01]}, {"a": imbalanced()})
    summary, printed = results.summary.set_index("model"), capsys.readouterr().err
    assert summary.loc[[*models], "device"].tolist() == ["qverdict", "default.mixed"]
    assert set(summary["status"]) == {"ok"}
    assert re.findall(r"models\.(\w+) runs on PennyLane's (\S+)", printed) == [
        ("damped", "default.mixed")
    ]
    assert "because it holds noise channels" in printed


@pytest.mark.parametrize(
    ("settings", "cost"),
    [
        ({"patience": None}, "10 fits will take one core roughly 50 minutes."),
        ({"patience": 19}, "roughly 10 minutes to 50 minutes, depending"),
        ({"patience": None, "n_seeds": 6}, "60 fits will take one core roughly 5 hours."),
    ],
)
def test_the_cost_is_the_measured_step_times_the_studys_steps(settings, cost, monkeypatch):
    """Every step takes 0.1 s, and 120 rows to train on make 30 steps an epoch."""
    clock = count(step=0.1)
    monkeypatch.setattr(fallback.time, "process_time", lambda: next(clock))
    study = {"datasets": {"a": {"arrays": True}}, "n_splits": 2, "n_repeats": 5, "batch_size": 4}
    study |= {"max_epochs": 100, "models": {"slow": SMALL | {"device_name": "default.qubit"}}}
    profile = {"n_samples": 300, "class_counts": [150] * 2, "task": "binary", "classes": "01"}
    (note,) = fallback.fallback_notes(
        Study.checked(study | settings), [Checked("a", profile, 3, 0, False)]
    )
    assert "A step of 4 rows takes about 100 ms" in note
    assert cost in note


def test_kernels_and_streams_are_announced_too():
    def branching(inputs):
        qml.RX(inputs[0] if inputs[0] > 0 else 0.0, 0)
        qml.IsingXX(inputs[1], [0, 1])

    study = {"datasets": {"a": {"arrays": True}}, "n_splits": 2}
    study["models"] = {"k": {"kind": "kernel", "circuit": branching, "n_qubits": 2}}
    online = SMALL | {"circuit": damped, "weight_shapes": {"w": 1}}
    study["streams"] = {"datasets": {"p": {"bundled": "phishing"}}, "models": {"online": online}}
    profile = {"n_samples": 20, "class_counts": [10] * 2, "task": "binary", "classes": "01"}
    notes = "\n".join(
        fallback.fallback_notes(Study.checked(study), [Checked("a", profile, 3, 0, False)])
    )
    assert re.search(r"models.k runs on.*reads the value.*\n.* rows take about", notes)
    assert re.search(r"streams.models.online runs on.*channels.*\n.*for 10,000", notes)
