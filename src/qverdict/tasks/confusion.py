"""Metrics of a confusion matrix, whose last two axes are the true and the predicted class."""

from collections.abc import Callable

import numpy as np

from qverdict.arrays import Floats
from qverdict.tasks.base import Metric, Scored


def of_counts(label: str, score: Callable[[Floats], Floats], span: float = 1.0) -> Metric:
    """The metric that applies `score` to the confusion matrix."""

    def influence(scored: Scored) -> Floats:
        counts = _counts(scored)
        cells, cell_of = np.unique(_cells(scored, len(counts)), return_inverse=True)
        # Half a row either way: a derivative would be infinite where a class is seldom predicted.
        halves = 0.5 * (cells[:, None] == np.arange(counts.size)).reshape(-1, *counts.shape)
        return (score(counts + halves) - score(counts - halves))[cell_of]

    def chance(labels: np.ndarray) -> float:
        sizes = np.bincount(labels).astype(float)
        always_one_class = sizes[:, None] * np.eye(len(sizes))[:, None]
        return float(score(always_one_class).max())

    return Metric(label, lambda s: float(score(_counts(s))), influence, None, chance, span)


def mcc(counts: Floats) -> Floats:
    """The Matthews correlation; 0 when either the labels or the decisions are constant."""
    true, said, total = counts.sum(-1), counts.sum(-2), counts.sum((-2, -1))
    covariance = total * _hits(counts).sum(-1) - (true * said).sum(-1)
    spread = (total**2 - (true**2).sum(-1)) / 2 * ((total**2 - (said**2).sum(-1)) / 2)
    return _share(covariance / 2, np.sqrt(spread))


def accuracy(counts: Floats) -> Floats:
    return _hits(counts).sum(-1) / counts.sum((-2, -1))


def recall(counts: Floats) -> Floats:
    """Of each class."""
    return _share(_hits(counts), counts.sum(-1))


def balanced_accuracy(counts: Floats) -> Floats:
    return recall(counts).sum(-1) / (counts.sum(-1) > 0).sum(-1)


def f1(counts: Floats) -> Floats:
    """Of each class."""
    return _share(2 * _hits(counts), counts.sum(-1) + counts.sum(-2))


def macro_f1(counts: Floats) -> Floats:
    """Over the classes that some row has or is given."""
    return f1(counts).sum(-1) / (counts.sum(-1) + counts.sum(-2) > 0).sum(-1)


def macro_specificity(counts: Floats) -> Floats:
    others, present = counts.sum((-2, -1))[..., None] - counts.sum(-1), counts.sum(-1) > 0
    return (present * (1 - _share(counts.sum(-2) - _hits(counts), others))).sum(-1) / present.sum(
        -1
    )


def _counts(scored: Scored) -> Floats:
    size = max(int(scored.labels.max()), int(scored.decisions.max()), 1) + 1
    return np.bincount(_cells(scored, size), minlength=size**2).reshape(size, size).astype(float)


def _cells(scored: Scored, n_classes: int) -> np.ndarray:
    return scored.labels * n_classes + scored.decisions


def _hits(counts: Floats) -> Floats:
    return counts.diagonal(axis1=-2, axis2=-1)


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.inf)
