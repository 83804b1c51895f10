import json

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from qverdict.circuits import QuantumLayer
from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.models import (
    HybridBinaryClassifier,
    ParallelHybridClassifier,
    classical_baseline,
    count_live_parameters,
)
from qverdict.models.controls import matched_hidden
from qverdict.models.kinds import builder
from qverdict.models.rivals import as_module
from qverdict.models.saving import load_model, save_model

SHNN = {
    "encoder_activation": "sigmoid",
    "embedding_rotation": "Y",
    "entangler": "strongly_entangling",
    "readout": "first",
    "init_strategy": "normal",
}


@pytest.mark.parametrize(("n_qubits", "live"), [(8, 40), (4, 20)])
def test_the_last_rotations_of_the_default_circuit_are_dead(n_qubits, live):
    assert count_live_parameters(QuantumLayer(n_qubits, 2), n_qubits) == live


def test_the_published_shnn_and_its_control():
    shnn = HybridBinaryClassifier(8, **SHNN)
    assert (shnn.count_parameters(), count_live_parameters(shnn, 8)) == (122, 102)
    assert classical_baseline(shnn).count_parameters() == 101


@pytest.mark.parametrize("n_inputs", [1, 5, 300])
def test_a_parallel_hybrids_classical_weights_are_all_live(n_inputs):
    hybrid = ParallelHybridClassifier(n_inputs, 4, dropout_p=0.5, shots=10)
    live = count_live_parameters(hybrid, n_inputs)
    assert live == hybrid.count_parameters() - 4
    sizes = {w: (n_inputs + 1) * w + (w + 1) * w + w + 1 for w in range(1, 99)}
    width = min(sizes, key=lambda w: abs(sizes[w] - live))
    assert classical_baseline(hybrid).architecture == f"MLP {n_inputs}-{width}-{width}-1, relu"


@given(step=st.integers(3, 20), target=st.integers(0, 500))
def test_the_matched_width_is_the_nearest_and_the_smaller_on_a_tie(step, target):
    nearest = min(range(1, 600), key=lambda width: abs(step * width + 1 - target))
    assert matched_hidden(target, step - 2, 1, 1) == [nearest]


def test_twins_start_from_the_hybrids_weights():
    hybrid = HybridBinaryClassifier(5, 3, init_seed=7)
    frozen = HybridBinaryClassifier(5, 3, init_seed=7, frozen=True)
    separable = HybridBinaryClassifier(5, 3, init_seed=7, entangling=False)
    for twin in (frozen, separable):
        torch.testing.assert_close(twin.state_dict(), hybrid.state_dict())
    assert frozen.count_parameters() == hybrid.count_parameters() - 18
    assert separable.quantum.gate_counts()["trainable_two_qubit_gates"] == 0


def test_probabilities_are_without_dropout():
    model, rows = HybridBinaryClassifier(3, 2, dropout_p=0.5), torch.randn(50, 3)
    assert not torch.equal(model(rows), model(rows))
    assert torch.equal(model.predict_proba(rows), model.predict_proba(rows))
    assert model.training


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match='Did you mean "entangler"'):
        HybridBinaryClassifier(3, entanglar="ring")


@pytest.mark.parametrize("kind", [LogisticRegression, HistGradientBoostingClassifier, LinearSVC])
def test_stored_rivals_score_as_scikit_learn_does(imbalanced, tmp_path, kind):
    X, y = imbalanced()
    X = X.astype(np.float32)
    fitted = kind().fit(X, y)
    model = load_model(save_model(as_module(fitted), tmp_path), tmp_path, ())
    with torch.no_grad():
        np.testing.assert_allclose(model(torch.tensor(X)), fitted.decision_function(X), atol=1e-5)


def test_an_overconfident_rival_keeps_the_order_of_its_rows(imbalanced):
    X, y = imbalanced()
    X = np.tile(X, 30).astype(np.float32)
    fitted = GaussianNB().fit(X, y)
    assert (fitted.predict_proba(X)[:, 1] == 1).sum() > 10
    odds = np.diff(fitted.predict_joint_log_proba(X))[:, 0]
    assert (np.diff(as_module(fitted)(torch.tensor(X)).numpy()[odds.argsort()]) > 0).all()


@pytest.mark.parametrize(
    "rival", [RandomForestClassifier(5, random_state=0), KNeighborsClassifier()]
)
def test_a_certain_rival_has_finite_logits_of_its_probabilities(imbalanced, rival):
    X, y = imbalanced()
    logits = as_module(rival.fit(X, y))(torch.tensor(X))
    assert logits.isfinite().all()
    np.testing.assert_allclose(logits.sigmoid(), rival.predict_proba(X)[:, 1], atol=1e-7)


def test_a_rival_from_another_package_loads_only_when_trusted(imbalanced, tmp_path):
    from imblearn.pipeline import Pipeline

    fitted = Pipeline([("model", LinearSVC())]).fit(*imbalanced())
    description = save_model(as_module(fitted), tmp_path)
    with pytest.raises(InputError, match="imblearn"):
        load_model(description, tmp_path, ())
    assert type(load_model(description, tmp_path, ("imblearn",)).fitted) is Pipeline


def test_a_rivals_params_reach_it_as_they_were_written():
    written = """
    datasets: {yeast: {bundled: yeast3}}
    models:
      rival:
        kind: sklearn
        estimator: sklearn.linear_model.LogisticRegression
        params: {C: .inf, tol: 1e-3, class_weight: {0: 1, 1: 5}, solver: saga}
    """
    sent = json.dumps(Study.checked(yaml.safe_load(written)).model_dump(mode="json"))
    rival = builder(Study.checked(json.loads(sent)).recipe("rival"))(4)
    meant = LogisticRegression(C=np.inf, tol=0.001, class_weight={0: 1, 1: 5}, solver="saga")
    assert rival.get_params() == meant.get_params()
