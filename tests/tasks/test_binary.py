import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from qverdict.tasks import BINARY, Scored

OF_DECISIONS = {
    "mcc": oracle.matthews_corrcoef,
    "accuracy": oracle.accuracy_score,
    "balanced_accuracy": oracle.balanced_accuracy_score,
    "f1": oracle.f1_score,
    "sensitivity": oracle.recall_score,
    "specificity": lambda y, said, **weights: oracle.recall_score(y, said, pos_label=0, **weights),
}
OF_SCORES = {"roc_auc": oracle.roc_auc_score, "average_precision": oracle.average_precision_score}


def rows(seed, n_rows=200):
    rng = np.random.default_rng(seed)
    labels = (np.arange(n_rows) % 4 == 0).astype(int)
    scores = rng.normal(labels).round(1)
    return Scored(labels, scores, (scores > 0.5).astype(int))


def expected(name, scored, weights=None):
    said = scored.scores if name in OF_SCORES else scored.decisions
    return (OF_DECISIONS | OF_SCORES)[name](scored.labels, said, sample_weight=weights)


@given(seed=st.integers(0, 999), name=st.sampled_from([*OF_DECISIONS, *OF_SCORES]))
def test_metrics_agree_with_scikit_learn(seed, name):
    assert BINARY.metrics[name].score(rows(seed)) == pytest.approx(expected(name, rows(seed)))


@pytest.mark.parametrize("name", [*OF_DECISIONS, *OF_SCORES])
def test_influence_is_the_slope_by_a_rows_weight(name):
    scored = rows(0)
    influence = BINARY.metrics[name].influence(scored)
    for row in range(0, 24, 3):
        nudge = 1e-4 * (np.arange(200) == row)
        slope = (expected(name, scored, 1 + nudge) - expected(name, scored, 1 - nudge)) / 2e-4
        assert influence[row] == pytest.approx(slope, rel=1e-3, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "chance"), [("mcc", 0), ("accuracy", 0.75), ("f1", 0.4), ("average_precision", 0.25)]
)
def test_chance_is_the_best_constant_answer(name, chance):
    assert BINARY.metrics[name].chance(rows(0).labels) == pytest.approx(chance)
