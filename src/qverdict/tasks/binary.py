"""Two classes: one logit a row, cut where validation MCC is best, and Platt's probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qverdict import metrics
from qverdict.arrays import Floats, Ints
from qverdict.metrics import Calibrator, sigmoid
from qverdict.metrics.ranking import (
    Influence,
    average_precision_influence,
    average_precision_step,
    look_alikes,
    roc_auc_influence,
)
from qverdict.storage.records import StoredRule
from qverdict.tasks.base import Metric, Rule, Scored, Task
from qverdict.tasks.confusion import accuracy, balanced_accuracy, f1, mcc, of_counts, recall


@dataclass(frozen=True)
class Cut(Rule):
    """Rows whose logit exceeds `cut` are positive. As a logit, the threshold cannot saturate."""

    cut: float
    calibrator: Calibrator

    @property
    def threshold(self) -> float:
        """The threshold on raw probabilities."""
        return float(sigmoid(self.cut))

    def decide(self, scores: Floats) -> Ints:
        return (scores > np.float64(self.cut)).astype(np.int64)

    def probabilities(self, scores: Floats, calibrated: bool = True) -> Floats:
        return sigmoid(self.calibrator(scores) if calibrated else scores)

    def columns(self, scores: Floats) -> dict[str, np.ndarray]:
        return {
            "logit": scores,
            "probability": sigmoid(scores),
            "predicted": self.decide(scores),
            "calibrated_logit": self.calibrator(scores),
        }

    def table(self, scores: Floats, classes: tuple[str, ...]) -> dict[str, np.ndarray]:
        predicted = self.decide(scores)
        labels = np.array(classes)[predicted]
        return {"probability": self.probabilities(scores), "predicted": predicted, "label": labels}

    def stored(self) -> StoredRule:
        return {"cut": self.cut, "calibrator": self.calibrator._asdict()}


def _of_ranks(label: str, score: Callable[..., float], influence: Influence, chance: Any) -> Metric:
    return Metric(
        label,
        lambda s: score(*s[:2]),
        lambda s: influence(*s[:2], s.labels),
        lambda s: look_alikes(influence, *s[:2]),
        chance,
    )


def _of_probabilities(label: str, score: Callable[[Ints, Floats], float]) -> Metric:
    return Metric(label, lambda s: score(s.labels, sigmoid(s.scores)))


class Binary(Task):
    name = "binary"
    metrics: ClassVar[Mapping[str, Metric]] = {  # type: ignore[misc]
        "mcc": of_counts("MCC", mcc, span=2.0),
        "roc_auc": _of_ranks("ROC AUC", metrics.roc_auc, roc_auc_influence, lambda y: 0.5),
        "average_precision": _of_ranks(
            "average precision", metrics.average_precision, average_precision_influence, np.mean
        )._replace(step=average_precision_step),
        "accuracy": of_counts("accuracy", accuracy),
        "balanced_accuracy": of_counts("balanced accuracy", balanced_accuracy),
        "f1": of_counts("F1", lambda counts: f1(counts)[..., 1]),
        "sensitivity": of_counts("sensitivity", lambda counts: recall(counts)[..., 1]),
        "specificity": of_counts("specificity", lambda counts: recall(counts)[..., 0]),
        "brier": _of_probabilities("Brier score", metrics.brier),
        "ece": _of_probabilities("ECE", metrics.ece),
    }

    def fit_rule(self, labels: Ints, scores: Floats, trained_on: np.ndarray) -> Cut:
        if not len(labels):
            return Cut(0.0, Calibrator(1.0, 0.0))
        cut = metrics.best_threshold(labels, scores).cut
        return Cut(float(cut), metrics.fit_platt(labels, scores))

    def load_rule(self, stored: StoredRule) -> Cut:
        return Cut(stored["cut"], Calibrator(**stored["calibrator"]))

    def scored(self, predictions: Any) -> Scored:
        return Scored(*(np.asarray(predictions[name]) for name in ("label", "logit", "predicted")))


BINARY = Binary()
