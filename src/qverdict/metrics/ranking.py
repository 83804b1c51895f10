"""How well scores order the rows. Tied scores always move together."""

import math
from collections.abc import Callable

import numpy as np

from qverdict.arrays import Floats, Ints

Influence = Callable[[Ints, Floats, Ints], Floats]


def sweep(labels: Ints, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, highest first, with the positives and negatives at or above it."""
    order = np.argsort(scores)[::-1]
    ordered = np.asarray(scores, dtype=np.float64)[order]
    ends = np.append(ordered[1:] != ordered[:-1], True).nonzero()[0]
    positives = np.asarray(labels)[order].cumsum(dtype=np.float64)[ends]
    return ordered[ends], positives, ends + 1 - positives


def roc_auc(labels: Ints, scores: Floats) -> float:
    """The chance that a positive outscores a negative, a tie counting half. NaN for one class.

    Parameters
    ----------
    labels
        0 or 1 for each row.
    scores
        Higher for rows that seem positive.
    """
    _, positives, negatives = sweep(labels, scores)
    pairs = positives[-1] * negatives[-1]
    area = np.trapezoid(np.append(0, positives), np.append(0, negatives))
    return float(area / pairs) if pairs else math.nan


def average_precision(labels: Ints, scores: Floats) -> float:
    """The precision at each positive's score, averaged. NaN without positives.

    Parameters
    ----------
    labels
        0 or 1 for each row.
    scores
        Higher for rows that seem positive.
    """
    _, positives, negatives = sweep(labels, scores)
    total = np.diff(positives, prepend=0) @ (positives / (positives + negatives))
    return float(total / positives[-1]) if positives[-1] else math.nan


def roc_auc_influence(labels: Ints, scores: Floats, added: Ints) -> Floats:
    """The derivative of ROC AUC by the weight of a row with each score and `added` label.

    With `labels` as `added`, these are DeLong's placement values, centred.
    """
    levels, positives, negatives = sweep(labels, scores)
    level = np.searchsorted(-levels, -scores)
    above = [
        (count - np.diff(count, prepend=0) / 2) / count[-1] for count in (positives, negatives)
    ]
    placements = np.where(added, 1 - above[1][level], above[0][level])
    return (placements - roc_auc(labels, scores)) / np.where(added, positives[-1], negatives[-1])


def average_precision_influence(labels: Ints, scores: Floats, added: Ints) -> Floats:
    """The derivative of average precision by the weight of a row with each score and label."""
    levels, positives, negatives = sweep(labels, scores)
    level, flagged = np.searchsorted(-levels, -scores), positives + negatives
    precision, weight = positives / flagged, np.diff(positives, prepend=0) / flagged
    # A row counts towards the precision at every positive that it is not below.
    gain, loss = (np.cumsum(each[::-1])[::-1][level] for each in (weight, weight * precision))
    own = precision[level] - average_precision(labels, scores)
    return (added * (own + gain) - loss) / positives[-1]


def look_alikes(influence: Influence, labels: Ints, scores: Floats) -> Floats:
    """The `influence` of rows that score like these but are of the other class.

    Each is weighted so that the squares add up to those of one such row for each class.
    """
    return influence(labels, scores, 1 - labels) / np.sqrt(np.bincount(labels))[labels]


def average_precision_step(labels: Ints, n_folds: int) -> float:
    """What a fold's perfect score loses when the last row of its rarest class drops one place."""
    rarest = np.unique(labels, return_counts=True)[1].min() / n_folds
    return float(1 / (rarest * (rarest + 1)))
