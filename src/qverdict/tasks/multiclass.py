"""Several classes: a logit for each, and the class with the highest calibrated probability."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from qverdict import metrics
from qverdict.arrays import Floats, Ints
from qverdict.metrics.ranking import (
    Influence,
    average_precision_influence,
    average_precision_step,
    look_alikes,
    roc_auc_influence,
)
from qverdict.metrics.softmax import fit_softmax, squared_errors, top_label
from qverdict.storage.records import StoredRule
from qverdict.tasks.base import Metric, Rule, Scored, Task, column_names
from qverdict.tasks.confusion import (
    accuracy,
    balanced_accuracy,
    macro_f1,
    macro_specificity,
    mcc,
    of_counts,
)


@dataclass(frozen=True)
class Likeliest(Rule):
    """One slope for all logits, and an intercept for each class to undo oversampling's prior."""

    slope: float
    intercepts: tuple[float, ...]

    def calibrated(self, scores: Floats) -> Floats:
        return self.slope * scores + self.intercepts

    def decide(self, scores: Floats) -> Ints:
        return self.calibrated(scores).argmax(axis=1)

    def probabilities(self, scores: Floats, calibrated: bool = True) -> Floats:
        return softmax(self.calibrated(scores) if calibrated else scores, axis=1)

    def columns(self, scores: Floats) -> dict[str, np.ndarray]:
        logits = {f"logit_{code}": column for code, column in enumerate(scores.T)}
        return {**logits, "predicted": self.decide(scores)}

    def table(self, scores: Floats, classes: tuple[str, ...]) -> dict[str, np.ndarray]:
        predicted, probabilities = self.decide(scores), self.probabilities(scores)
        return {
            "probability": probabilities.max(axis=1),
            "predicted": predicted,
            "label": np.array(classes)[predicted],
            **{
                f"probability_{name}": each
                for name, each in zip(classes, probabilities.T, strict=True)
            },
        }

    def stored(self) -> StoredRule:
        return {"calibrator": {"slope": self.slope, "intercepts": self.intercepts}}


def one_against_rest(scored: Scored) -> list[tuple[Ints, Floats]]:
    """For each class among the labels, which rows are of it and how likely the model finds that."""
    probabilities = softmax(scored.scores, axis=1)
    return [
        ((scored.labels == c).astype(np.int64), probabilities[:, c])
        for c in np.unique(scored.labels)
    ]


def _of_ranks(label: str, score: Callable[..., Any], influence: Influence, chance: Any) -> Metric:
    def macro(function: Callable[..., Any]) -> Callable[[Scored], Any]:
        return lambda scored: np.mean(
            [function(*each) for each in one_against_rest(scored)], axis=0
        )

    return Metric(
        label,
        lambda s: float(macro(score)(s)),
        macro(lambda labels, scores: influence(labels, scores, labels)),
        macro(partial(look_alikes, influence)),
        chance,
    )


class Multiclass(Task):
    name = "multiclass"
    metrics: ClassVar[Mapping[str, Metric]] = {  # type: ignore[misc]
        "mcc": of_counts("MCC", mcc, span=2.0),
        "roc_auc": _of_ranks("macro ROC AUC", metrics.roc_auc, roc_auc_influence, lambda y: 0.5),
        "average_precision": _of_ranks(
            "macro average precision",
            metrics.average_precision,
            average_precision_influence,
            lambda y: 1 / len(np.unique(y)),
        )._replace(step=average_precision_step),
        "accuracy": of_counts("accuracy", accuracy),
        "balanced_accuracy": of_counts("balanced accuracy", balanced_accuracy),
        "f1": of_counts("macro F1", macro_f1),
        "sensitivity": of_counts("macro sensitivity", balanced_accuracy),
        "specificity": of_counts("macro specificity", macro_specificity),
        "brier": Metric("Brier score", lambda s: float(squared_errors(*s[:2]).mean())),
        "ece": Metric("top-label ECE", lambda s: metrics.ece(*top_label(*s[:2]))),
    }

    def fit_rule(self, labels: Ints, scores: Floats, trained_on: np.ndarray) -> Likeliest:
        if not len(labels):
            return Likeliest(1.0, (0.0,) * (int(trained_on.max()) + 1))
        slope, intercepts = fit_softmax(labels, scores)
        return Likeliest(slope, tuple(intercepts.tolist()))

    def load_rule(self, stored: StoredRule) -> Likeliest:
        return Likeliest(stored["calibrator"]["slope"], tuple(stored["calibrator"]["intercepts"]))

    def scored(self, predictions: Any) -> Scored:
        logits = [
            predictions[name] for name in column_names(predictions) if name.startswith("logit_")
        ]
        labels, predicted = (
            np.asarray(predictions[name], np.int64) for name in ("label", "predicted")
        )
        return Scored(labels, np.column_stack(logits), predicted)


MULTICLASS = Multiclass()
