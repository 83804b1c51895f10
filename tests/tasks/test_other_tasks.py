import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from qverdict.tasks import MULTICLASS, REGRESSION, Scored

RNG = np.random.default_rng(0)
LABELS = RNG.choice(4, 400, p=[0.5, 0.3, 0.15, 0.05])
LOGITS = RNG.normal(size=(400, 4)) + 1.5 * np.eye(4)[LABELS]
CLASSES = Scored(LABELS, LOGITS, LOGITS.argmax(axis=1))
TARGETS = RNG.normal(50, 10, 400)
NUMBERS = Scored(TARGETS, *[TARGETS + RNG.normal(2, 6, 400)] * 2)
PROBABILITIES, ONE_HOT = softmax(LOGITS, axis=1), np.eye(4)[LABELS]


def specificity(**weights):
    cells = oracle.multilabel_confusion_matrix(LABELS, CLASSES.decisions, **weights)
    return np.mean(cells[:, 0, 0] / cells[:, 0].sum(axis=1))


def of(function, *given, **options):
    return lambda **weights: function(*given, **options, **weights)


DECIDED = LABELS, CLASSES.decisions
ORACLES = {
    "mcc": of(oracle.matthews_corrcoef, *DECIDED),
    "accuracy": of(oracle.accuracy_score, *DECIDED),
    "balanced_accuracy": of(oracle.balanced_accuracy_score, *DECIDED),
    "f1": of(oracle.f1_score, *DECIDED, average="macro"),
    "sensitivity": of(oracle.recall_score, *DECIDED, average="macro"),
    "specificity": specificity,
    "roc_auc": of(oracle.roc_auc_score, LABELS, PROBABILITIES, multi_class="ovr"),
    "average_precision": of(oracle.average_precision_score, ONE_HOT, PROBABILITIES),
    "brier": of(oracle.brier_score_loss, LABELS, PROBABILITIES),
    "r2": of(oracle.r2_score, TARGETS, NUMBERS.decisions),
    "rmse": of(oracle.root_mean_squared_error, TARGETS, NUMBERS.decisions),
    "mae": of(oracle.mean_absolute_error, TARGETS, NUMBERS.decisions),
}


@pytest.mark.parametrize("name", ORACLES)
def test_a_metric_and_its_influence_agree_with_scikit_learn(name):
    task, scored = (REGRESSION, NUMBERS) if name in REGRESSION.metrics else (MULTICLASS, CLASSES)
    metric, expected = task.metrics[name], ORACLES[name]
    assert metric.score(scored) == pytest.approx(expected())
    for row in range(6) if metric.influence else ():
        nudge = 1e-4 * (np.arange(400) == row)
        slope = (expected(sample_weight=1 + nudge) - expected(sample_weight=1 - nudge)) / 2e-4
        assert metric.influence(scored)[row] == pytest.approx(slope, rel=2e-3, abs=1e-8)


def test_calibration_undoes_overconfidence_and_a_balanced_prior():
    rng = np.random.default_rng(1)
    prior = np.array([0.7, 0.2, 0.1])
    labels = rng.choice(3, 6000, p=prior)
    evidence = rng.normal(size=(6000, 3)) + np.eye(3)[labels]  # Its log-likelihoods, exactly.
    rule = MULTICLASS.fit_rule(labels, 3 * evidence, labels)
    truth = softmax(evidence + np.log(prior), axis=1)
    assert np.abs(rule.probabilities(3 * evidence) - truth).max() < 0.05
    assert MULTICLASS.load_rule(rule.stored()) == rule


def test_separable_validation_rows_give_finite_probabilities():
    labels = np.arange(9) % 3
    probabilities = MULTICLASS.fit_rule(labels, np.eye(3)[labels], labels).probabilities(np.eye(3))
    assert np.diag(probabilities) == pytest.approx(1 - 2 / 15, abs=1e-4)
