"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from qverdict.arrays import Floats
from qverdict.storage.records import StoredRule


class Scored(NamedTuple):
    """Some rows' true targets, a model's raw scores for them, and its decisions."""

    labels: np.ndarray
    scores: Floats
    decisions: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        """These of the rows."""
        return type(self)(*(column[rows] for column in self))


class Metric(NamedTuple):
    """A score of predictions.

    Parameters
    ----------
    label
        Its name in a sentence.
    score
        Its value on some rows.
    influence
        How much the value moves with each row's weight, from which intervals follow. Only a
        metric that has this, and for which higher is better, can carry a verdict.
    look_alikes
        Of a metric of ranks: the influence of rows that score like these but are of another class.
    chance
        The best that a model scores on these targets without looking at the features.
    span
        The largest possible difference between two models.
    step
        Given the labels of so many folds, the least by which a good fold's score moves, where
        that is coarse enough to matter.
    """

    label: str
    score: Callable[[Scored], float]
    influence: Callable[[Scored], Floats] | None = None
    look_alikes: Callable[[Scored], Floats] | None = None
    chance: Callable[[np.ndarray], float] = lambda labels: 0.0
    span: float = 1.0
    step: Callable[[np.ndarray, int], float] = lambda labels, n_folds: 0.0

    @property
    def pools(self) -> bool:
        """Whether several fits' rows can be scored as one set: decisions can, ranks cannot."""
        return self.look_alikes is None


class Rule(ABC):
    """What a run makes of its raw scores. It is fitted on validation rows."""

    @abstractmethod
    def decide(self, scores: Floats) -> np.ndarray:
        """The predicted target of each row."""

    @abstractmethod
    def probabilities(self, scores: Floats, calibrated: bool = True) -> Floats:
        """How likely each row is to be positive or, of several classes, to be of each."""

    @abstractmethod
    def columns(self, scores: Floats) -> dict[str, np.ndarray]:
        """The columns that these scores fill in a table of predictions."""

    @abstractmethod
    def table(self, scores: Floats, classes: tuple[str, ...]) -> dict[str, np.ndarray]:
        """The columns that a user gets for new rows, with `classes` as the data spelled them."""

    @abstractmethod
    def stored(self) -> StoredRule:
        """The rule as JSON, for `Task.load_rule`."""


class Task(ABC):
    """A kind of target."""

    name: str
    metrics: Mapping[str, Metric]

    def encoded(self, labels: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
        """The targets as a learner gets them, given those of its training rows."""
        return labels

    @abstractmethod
    def fit_rule(self, labels: np.ndarray, scores: Floats, trained_on: np.ndarray) -> Rule:
        """Choose the decision rule and the calibration on held-out rows.

        With no such rows, the model's own scores decide, and are left as they are.
        """

    @abstractmethod
    def load_rule(self, stored: StoredRule) -> Rule:
        """The inverse of `Rule.stored`."""

    @abstractmethod
    def scored(self, predictions: Any) -> Scored:
        """Read a frame or Arrow table of predictions."""

    def scores(self, scored: Scored) -> dict[str, float]:
        """Every metric of the task."""
        return {name: metric.score(scored) for name, metric in self.metrics.items()}


def column_names(table: Any) -> list[str]:
    """Of a frame or an Arrow table."""
    return list(table.column_names if hasattr(table, "column_names") else table.columns)
