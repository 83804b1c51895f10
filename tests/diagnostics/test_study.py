"""The diagnostics in a study: their table, their jobs and their section."""

import numpy as np
import pandas as pd
import pennylane as qml
import pytest

from qverdict import load_results, run_study
from qverdict.config.diagnosed import circuits_of, first_with_each_circuit
from qverdict.config.settings import Study
from qverdict.diagnostics import alignment
from qverdict.models import HybridBinaryClassifier
from qverdict.pipeline import artifacts
from qverdict.pipeline.memory import key_of
from qverdict.report import why
from qverdict.report.page import Section, render
from qverdict.storage.layout import Layout

HYBRID = {"kind": "serial", "n_qubits": 3, "n_layers": 1, "entangler": "brickwork"}


def any_width(inputs, w):
    qml.AngleEmbedding(inputs, range(len(w)))
    qml.BasicEntanglerLayers(w[None], range(len(w)))
    return qml.expval(qml.Z(0))


def two_wires(inputs, w):
    return any_width(inputs[..., :2], w[:2])


def own(function):
    return {"kind": "serial", "n_qubits": 2, "circuit": function, "weight_shapes": {"w": [2]}}


MODELS = {
    "hybrid": HYBRID,
    "alike": HYBRID | {"kind": "parallel", "encoder": "pca"},
    "product": {"kind": "separable", "of": "hybrid"},
    "frozen": {"kind": "frozen", "of": "hybrid"},
    "any_width": own(any_width),
    "two_wires": own(two_wires),
    "module": {"kind": "module", "build": lambda width: HybridBinaryClassifier(width, 2)},
    "kernel": {"kind": "kernel", "n_qubits": 3, "input_scale": 0.4, "shots": 100},
    "projected": {"kind": "kernel", "kernel": "projected", "n_qubits": 3, "input_scale": 0.4},
}


@pytest.fixture(scope="module")
def table(imbalanced):
    return imbalanced()


@pytest.fixture(scope="module")
def results(table):
    study = {"models": MODELS, "n_splits": 2, "n_repeats": 1, "max_epochs": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("qverdict.diagnostics.readings.WIDTHS", (2, 4, 6))
        return run_study(study, {"a": table}, progress=False)


def values(results, model, diagnostic):
    rows = results.diagnostics.query("model == @model and diagnostic == @diagnostic")
    return dict(zip(rows["n_qubits"], rows["value"], strict=True))


def test_each_circuit_is_measured_once_and_only_its_own_settings_matter(results):
    firsts = first_with_each_circuit(results.study)
    assert (firsts["alike"], firsts["product"], "frozen" in firsts) == ("hybrid", "product", False)
    assert values(results, "alike", "entanglement") == values(results, "hybrid", "entanglement")

    def circuit(**changes):
        given = {"datasets": {"b": {"bundled": "-"}}, "models": {"hybrid": HYBRID | changes}}
        return circuits_of(Study.checked(given))["hybrid"]

    assert circuit(shots=9, dropout_p=0.5) == circuit() != circuit(n_layers=2)
    assert circuit(init_strategy="normal") != circuit(init_strategy="normal", init_std=1)


def test_every_diagnostic_of_every_quantum_model_has_one_sentence(results):
    said = results.diagnostics.dropna(subset="meaning")
    assert not said["meaning"].str.startswith("Skipped").any()
    assert not said.duplicated(["model", "diagnostic"]).any()
    counts = dict.fromkeys(MODELS.keys() - {"frozen"}, 5) | {"projected": 6}
    assert said["model"].value_counts().to_dict() == counts
    assert values(results, "product", "entanglement") == {3: pytest.approx(0, abs=1e-6)}


def test_a_users_circuit_is_widened_only_if_it_can_be(results):
    assert [*values(results, "any_width", "gradient_variance")] == [2, 4, 6]
    assert [*values(results, "two_wires", "gradient_variance")] == [2]


def test_a_kernel_is_measured_on_training_rows_alone(results, table):
    split = results._source[key_of("indices", {"dataset": "a", "fold": 0})]
    run, (X, y) = results.run("a", "kernel"), table
    angles = run.learner.angles(run.preprocessor.transform(run.preprocessor.read(X)))[split.train]
    state = qml.QNode(
        lambda: (qml.IQPEmbedding(angles, range(3)), qml.state())[1], qml.device("default.qubit")
    )()
    expected = alignment(np.abs(state @ state.conj().T) ** 2, np.asarray(y)[split.train])
    assert values(results, "kernel", "alignment") == {3: pytest.approx(expected, abs=1e-5)}


def test_the_table_and_figures_survive_saving_and_are_in_the_report(results, tmp_path):
    for name in ("record", "diagnostics"):  # `save` would draw every figure.
        artifacts.write(name, results._source[key_of(name, {})], Layout(tmp_path))
    loaded = load_results(tmp_path)
    pd.testing.assert_series_equal(loaded.diagnostics["qubits"], results.diagnostics["qubits"])
    (line, _, _) = loaded.plot("gradient_variance").axes[0].lines
    assert dict(line.get_xydata()) == pytest.approx(values(results, "hybrid", "gradient_variance"))
    cones = loaded.plot("light_cones").axes[0].collections[0].get_array()
    assert cones.tolist() == [[1, 1, 0], [1, 1, 1], [1, 1, 1]]
    page = render(loaded._report, [Section("Why", [*why.readings(loaded._report)])], {})
    assert "The circuit of hybrid and alike" in page
    assert "The kernel of projected, on a" in page


def test_a_study_too_wide_for_any_state_runs_to_the_end(monkeypatch):
    monkeypatch.setattr("qverdict.diagnostics.readings.WIDTHS", ())
    X = np.random.default_rng(0).normal(size=(60, 30))
    models = {"wide": HYBRID | {"n_qubits": 30, "encoder": "none"}}
    study = {"models": models, "n_splits": 2, "n_repeats": 1, "max_epochs": 2}
    wide = run_study(study, {"a": (X, X[:, 0] > 0)}, progress=False)
    assert wide.summary["mcc_mean"].notna().sum() == 2
    assert wide.cost.set_index("model").loc["wide", "n_qubits"] == 30
    assert wide.diagnostics.query("value.isna()")["diagnostic"].tolist() == ["expressibility"]
    assert values(wide, "wide", "light_cone")[30] <= 4
