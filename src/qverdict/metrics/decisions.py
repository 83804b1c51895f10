"""The Matthews correlation of yes-or-no predictions, and the cut that maximises it."""

import math
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Flags, Floats, Ints
from qverdict.metrics.ranking import sweep

# Different confusion matrices can have the same MCC, which round-off would then tell apart.
_TIE = 1e-12


class Threshold(NamedTuple):
    """Rows whose logit exceeds `cut` are predicted positive."""

    cut: float
    mcc: float


def mcc(labels: Ints, predicted: Ints | Flags) -> float:
    """The Matthews correlation coefficient; 0 when either argument is constant.

    Parameters
    ----------
    labels, predicted
        0 or 1 for each row.
    """
    rows = len(labels)
    # Python integers: the product of four counts overflows int64 from 110,000 rows.
    positives, flagged = int(np.count_nonzero(labels)), int(np.count_nonzero(predicted))
    hits = int(np.count_nonzero(np.logical_and(labels, predicted)))
    spread = positives * (rows - positives) * flagged * (rows - flagged)
    return (rows * hits - positives * flagged) / math.sqrt(spread) if spread else 0.0


def best_threshold(labels: Ints, logits: Floats) -> Threshold:
    """The cut midway between two adjacent logits with the best MCC; the highest, on a tie.

    Constant logits give a cut that flags no row. A NaN logit gives NaNs, which beat nothing.

    Parameters
    ----------
    labels
        0 or 1 for each row.
    logits
        Higher for rows that seem positive.
    """
    levels, hits, misses = sweep(labels, logits)
    if math.isnan(levels[0]):
        return Threshold(math.nan, math.nan)
    positives, negatives = hits[-1], misses[-1]
    if levels.size == 1 or not positives * negatives:
        return Threshold(levels[0], 0.0)
    hits, misses = hits[:-1], misses[:-1]
    flagged = hits + misses
    spread = positives * negatives * flagged * (positives + negatives - flagged)
    scores = (hits * negatives - misses * positives) / np.sqrt(spread)
    best = (scores >= scores.max() - _TIE).argmax()
    above, below = levels[best], levels[best + 1]
    # It stays a NumPy float64, so that comparing float32 logits with it does not round it.
    middle = above / 2 + below / 2
    return Threshold(middle if middle < above else below, float(scores[best]))
