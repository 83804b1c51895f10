"""What is recorded of an epoch, and the validation scores that stop training."""

import math
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Flags, Floats
from qverdict.compiling import kernel
from qverdict.tasks import REGRESSION, Scored, confusion


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    validation_mcc: float = math.nan
    best: bool = False
    """Whether its weights were kept: see `validated`."""
    validation_roc_auc: float = math.nan
    validation_r2: float = math.nan


def validated(
    epoch: Epoch, labels: np.ndarray, outputs: Floats, task: str
) -> tuple[Epoch, float, float]:
    """The epoch with its scores, the one that patience counts, and the one that keeps weights."""
    if task == "regression":
        score = r2(labels, outputs)
        return epoch._replace(validation_r2=score), score, score
    if task == "multiclass":
        n = outputs.shape[1]
        counts = np.bincount(labels * n + outputs.argmax(axis=1), minlength=n * n)
        score = float(confusion.mcc(counts.reshape(n, n).astype(float)))
        return epoch._replace(validation_mcc=score), score, score
    order = np.argsort(outputs)
    mcc, auc = _best_mcc_and_auc(labels[order] != 0, outputs[order])
    return epoch._replace(validation_mcc=mcc, validation_roc_auc=auc), mcc, auc


def r2(targets: Floats, outputs: Floats) -> float:
    """The task's own. Where the targets are constant, 1 less the squared error still ranks."""
    scored = Scored(targets, outputs, outputs)
    if np.ptp(targets):
        return REGRESSION.metrics["r2"].score(scored)
    return 1 - REGRESSION.metrics["rmse"].score(scored) ** 2


@kernel(error_model="numpy")
def _best_mcc_and_auc(labels: Flags, ascending: Floats) -> tuple[float, float]:
    """As `best_threshold` and `roc_auc`, which together take as long as a small control's epoch."""
    n_rows, positives = len(labels), 0.0
    for label in labels:
        positives += label
    pairs, best, area = positives * (n_rows - positives), -math.inf, 0.0
    hits = misses = hits_before = misses_before = 0.0
    for row in range(n_rows - 1, -1, -1):
        hits += labels[row]
        misses = n_rows - row - hits
        if row and ascending[row] == ascending[row - 1]:
            continue
        area += (misses - misses_before) * (hits + hits_before) / 2
        hits_before, misses_before = hits, misses
        if row and pairs:
            lead = hits * (n_rows - positives) - misses * positives
            mcc = lead / math.sqrt(pairs * (n_rows - row) * row)
            best = mcc if mcc > best else best
    return best if best > -math.inf else 0.0, area / pairs
