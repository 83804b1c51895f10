"""A number: models learn it in standard units of the training rows."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.storage.records import StoredRule
from qverdict.tasks.base import Metric, Rule, Scored, Task


@dataclass(frozen=True)
class Units(Rule):
    """From standard units back to the target's own."""

    centre: float
    spread: float

    @classmethod
    def of(cls, targets: Floats) -> "Units":
        return cls(float(targets.mean()), float(targets.std()) or 1.0)

    def decide(self, scores: Floats) -> Floats:
        return self.centre + self.spread * scores

    def probabilities(self, scores: Floats, calibrated: bool = True) -> Floats:
        raise InputError("This run is a regression, which has no probabilities. Call predict.")

    def columns(self, scores: Floats) -> dict[str, np.ndarray]:
        return {"predicted": self.decide(scores)}

    def table(self, scores: Floats, classes: tuple[str, ...]) -> dict[str, np.ndarray]:
        return self.columns(scores)

    def stored(self) -> StoredRule:
        return {"units": asdict(self)}


def _squares(scored: Scored) -> tuple[Floats, Floats]:
    """Each row's squared error, and that of predicting the mean."""
    return np.square(scored.labels - scored.decisions), np.square(
        scored.labels - scored.labels.mean()
    )


def _r2(scored: Scored) -> float:
    errors, spread = map(np.sum, _squares(scored))
    return float(1 - errors / spread) if spread else float(not errors)


def _r2_influence(scored: Scored) -> Floats:
    errors, spreads = _squares(scored)
    return ((1 - _r2(scored)) * spreads - errors) / (spreads.sum() or math.inf)


class Regression(Task):
    name = "regression"
    metrics: ClassVar[Mapping[str, Metric]] = {  # type: ignore[misc]
        "r2": Metric("R2", _r2, _r2_influence, span=math.inf),
        "rmse": Metric("RMSE", lambda s: math.sqrt(_squares(s)[0].mean())),
        "mae": Metric("MAE", lambda s: float(np.abs(s.labels - s.decisions).mean())),
    }

    def encoded(self, labels: Floats, trained_on: Floats) -> Floats:
        units = Units.of(trained_on)
        return (labels - units.centre) / units.spread

    def fit_rule(self, labels: Floats, scores: Floats, trained_on: Floats) -> Units:
        return Units.of(trained_on)

    def load_rule(self, stored: StoredRule) -> Units:
        return Units(**stored["units"])

    def scored(self, predictions: Any) -> Scored:
        labels, predicted = (np.asarray(predictions[name]) for name in ("label", "predicted"))
        return Scored(labels, predicted, predicted)


REGRESSION = Regression()
