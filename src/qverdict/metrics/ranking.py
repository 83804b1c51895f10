"""How well scores order the rows. Tied scores always move together."""

import math

import numpy as np

from qverdict.arrays import Floats, Ints


def sweep(labels: Ints, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, highest first, with the positives and negatives at or above it."""
    order = np.argsort(scores)[::-1]
    ordered = np.asarray(scores, dtype=np.float64)[order]
    ends = np.append(ordered[1:] != ordered[:-1], True).nonzero()[0]
    positives = np.asarray(labels)[order].cumsum(dtype=np.float64)[ends]
    return ordered[ends], positives, ends + 1 - positives


def roc_auc(labels: Ints, scores: Floats) -> float:
    """The chance that a positive outscores a negative, a tie counting half. NaN for one class."""
    _, positives, negatives = sweep(labels, scores)
    pairs = positives[-1] * negatives[-1]
    area = np.trapezoid(np.append(0, positives), np.append(0, negatives))
    return float(area / pairs) if pairs else math.nan


def average_precision(labels: Ints, scores: Floats) -> float:
    """The precision at each positive's score, averaged. NaN without positives."""
    _, positives, negatives = sweep(labels, scores)
    total = np.diff(positives, prepend=0) @ (positives / (positives + negatives))
    return float(total / positives[-1]) if positives[-1] else math.nan
