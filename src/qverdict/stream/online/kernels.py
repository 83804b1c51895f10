"""The statistics of one row. At this size a NumPy call costs more than its work."""

import math

import numpy as np

from qverdict.arrays import Floats
from qverdict.compiling import kernel

WIDEST_SCORE = 5.0  # Early deviations are tiny, and would make the next value look enormous.

jit = kernel(error_model="numpy")


@jit
def probabilities(logits: Floats, n_classes: int) -> Floats:
    """Softmax with the first class held at 0, so that two classes need one logit."""
    scores = np.zeros(n_classes)
    for i in range(1, n_classes):
        scores[i] = logits[i - 1]
    scores = np.exp(scores - scores.max())
    return scores / scores.sum()


@jit
def standardise(values: Floats, stats: Floats) -> Floats:
    """`stats` holds counts, means and squared deviations; a count of -1 marks a one-hot column."""
    scores = np.zeros(len(values))
    for i in range(len(values)):
        if not math.isfinite(values[i]):
            continue
        if stats[0, i] < 0:
            scores[i] = values[i]
        elif stats[2, i] > 0:
            score = (values[i] - stats[1, i]) / math.sqrt(stats[2, i] / stats[0, i])
            scores[i] = min(max(score, -WIDEST_SCORE), WIDEST_SCORE)
    return scores


@jit
def observe(values: Floats, stats: Floats) -> None:
    for i in range(len(values)):
        if math.isfinite(values[i]) and stats[0, i] >= 0:
            stats[0, i] += 1
            gap = values[i] - stats[1, i]
            stats[1, i] += gap / stats[0, i]
            stats[2, i] += gap * (values[i] - stats[1, i])
