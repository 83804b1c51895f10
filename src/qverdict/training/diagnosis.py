"""Whether a network trained. One that did not says nothing about its architecture.

No test row is looked at, so withholding a verdict on these grounds cannot bias the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from qverdict.arrays import Floats, Ints
from qverdict.config.training import Schedule, Training
from qverdict.metrics import roc_auc
from qverdict.splits.prepared import Rows
from qverdict.training.loop import Epoch, logits_of

_CHANCE = 0.56
_FAR_BELOW = 0.02
"""Small, since the network has seen the rows and the linear model has not."""
_FALLING = 0.05
_ROWS_A_CLASS = 500
_RIDGE = 10.0


class Progress(NamedTuple):
    """How far one run got. The fields are columns of the table of runs."""

    train_roc_auc: float
    linear_roc_auc: float
    """On the same rows, each left out of the fit that scores it."""
    still_improving: bool


def measure(model: nn.Module, rows: Rows, history: Sequence[Epoch], training: Training) -> Progress:
    """The progress of a model that `train` has fitted to `rows`."""
    real = rows.labels[: len(rows.rows)]
    classes = [np.flatnonzero(real == label) for label in (0, 1)]
    sample = np.concatenate([each[:: len(each) // _ROWS_A_CLASS + 1] for each in classes])
    inputs, labels = rows.inputs[sample], real[sample]
    return Progress(
        roc_auc(labels, logits_of(model, inputs)),
        roc_auc(labels, _left_out_scores(inputs, labels)),
        len(history) == training.schedule(len(rows.labels)).max_epochs and _improving(history),
    )


def diagnose(runs: Sequence[Progress], training: Training) -> str | None:
    """What is wrong with one model's runs on one dataset, as a sentence that lacks its subject."""
    if not runs:
        return None
    own, linear, improving = np.mean(runs, axis=0)
    rows = f"on its own training rows (ROC AUC {own:.2f}"
    if own < linear - _FAR_BELOW:
        level = "at chance, far" if own < _CHANCE else "far"
        return f"is {level} below a linear model {rows} against {linear:.2f}); {_mend(training)}."
    if own < _CHANCE:
        return (
            f"is at chance {rows}), as is a linear model; if the features do bear on the target, "
            f"{_mend(training)}."
        )
    if improving > 0.5:
        share = f"{round(improving * len(runs))} of {len(runs)} runs"
        return f"was still improving at its last epoch in {share}; raise max_epochs."
    return None


def _mend(training: Training) -> str:
    given = [name for name in Schedule._fields if getattr(training, name) not in ("auto", None)]
    changes = ["protocol: fair"] * (training.protocol != "fair") + [f"{n}: auto" for n in given]
    return f"set {', '.join(changes)}" if changes else "try a lower lr and a higher patience"


def _improving(history: Sequence[Epoch]) -> bool:
    """Whether the last quarter of the epochs holds the best one, and lowered the loss."""
    earlier = history[: len(history) * 3 // 4]
    if not earlier:
        return True
    # The loss of separable classes falls for ever, and gains nothing.
    done = any(epoch.best or epoch.validation_roc_auc == 1 for epoch in earlier)
    lowest = min(epoch.train_loss for epoch in earlier)
    return not done and history[-1].train_loss < lowest - _FALLING * abs(lowest)


def _left_out_scores(inputs: Floats, labels: Ints) -> Floats:
    """Ridge regression's leave-one-out predictions: on its own rows it would fit wide noise."""
    centred, targets = inputs - inputs.mean(axis=0, dtype=float), labels - labels.mean()
    wide = centred.shape[1] > len(centred)
    squares, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    squares = squares.clip(0)
    basis = (axes * np.sqrt(squares) if wide else centred @ axes) / np.sqrt(squares + _RIDGE)
    leverages = (basis**2).sum(axis=1) + 1 / len(labels)
    return targets - (targets - basis @ (targets @ basis)) / (1 - leverages)
