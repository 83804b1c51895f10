"""Whether a network trained. One that did not says nothing about its architecture.

No test row is looked at, so withholding a verdict on these grounds cannot bias the others.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from torch import nn

from qverdict.arrays import Floats
from qverdict.config.models import HybridOptions
from qverdict.config.recipe import Recipe
from qverdict.config.training import Schedule, Training
from qverdict.metrics import roc_auc
from qverdict.splits.prepared import Rows
from qverdict.training.trainers import logits_of
from qverdict.training.validation import Epoch, r2

_FALLING = 0.05
_RUINED = 5
_ROWS = 1000
_RIDGE = 10.0


class _Yardstick(NamedTuple):
    label: str
    chance: float
    far_below: float
    """Small, since the network has seen the rows and the linear model has not."""


_RANKING, _REGRESSION = _Yardstick("ROC AUC", 0.56, 0.02), _Yardstick("R2", 0.02, 0.05)


class Attainment(NamedTuple):
    """How far one run got. The fields are columns of the table of runs."""

    train_score: float
    """ROC AUC, averaged over classes if there are several, or R2."""
    linear_score: float
    """On the same rows, each left out of the fit that scores it."""
    still_improving: bool


def measure(
    model: nn.Module, rows: Rows, history: Sequence[Epoch], training: Training, task: str = "binary"
) -> Attainment:
    """The progress of a model that `train` has fitted to `rows`."""
    real = rows.labels[: len(rows.rows)]
    strata = np.zeros(len(real)) if task == "regression" else real
    groups = [np.flatnonzero(strata == each) for each in np.unique(strata)]
    sample = np.concatenate([each[:: len(each) * len(groups) // _ROWS + 1] for each in groups])
    inputs, labels = rows.inputs[sample], real[sample]
    outputs, targets = logits_of(model, inputs), labels[:, None]
    if task == "multiclass":
        classes = np.unique(labels)
        outputs, targets = log_softmax(outputs, axis=1)[:, classes], targets == classes
    metric: Callable[..., float] = r2 if task == "regression" else roc_auc
    own, linear = (
        float(np.mean(list(map(metric, targets.T, each.reshape(targets.shape).T))))
        for each in (outputs, _left_out_predictions(inputs, targets))
    )
    spent = len(history) == training.schedule(len(rows.labels)).max_epochs
    return Attainment(own, linear, spent and _improving(history))


def diagnose(
    runs: Sequence[Attainment],
    training: Training,
    task: str = "binary",
    recipe: Recipe | None = None,
) -> str | None:
    """What is wrong with one model's runs on one dataset, as a sentence that lacks its subject."""
    if not runs:
        return None
    label, chance, far_below = _REGRESSION if task == "regression" else _RANKING
    own, linear, improving = np.mean(runs, axis=0)
    mend = _even_circuit(recipe) or _mend(training)
    rows = f"on its own training rows ({label} {own:.2f}"
    if own < linear - far_below:
        level = "at chance, far" if own < chance else "far"
        return f"is {level} below a linear model {rows} against {linear:.2f}); {mend}."
    if own < chance:
        return (
            f"is at chance {rows}), as is a linear model; if the features do bear on the target, "
            f"{mend}."
        )
    # A bad start ruins some runs and spares the others, which then hide it in the mean.
    ruined = sum(run.train_score < run.linear_score - _RUINED * far_below for run in runs)
    if 10 * ruined >= len(runs):
        where = f"on its own training rows in {ruined} of {len(runs)} runs"
        return f"is far below a linear model {where}; {mend}."
    if improving > 0.5:
        share = f"{round(improving * len(runs))} of {len(runs)} runs"
        return f"was still improving at its last epoch in {share}; raise max_epochs."
    return None


def _even_circuit(recipe: Recipe | None) -> str | None:
    """The mend for a circuit that gives x and -x much the same readouts, behind centred angles."""
    options = recipe.options if recipe and recipe.kind not in ("control", "surrogate") else None
    if not isinstance(options, HybridOptions) or options.encoder == "linear" or options.circuit:
        return None
    by_angles = options.encoding_type in ("angle", "reuploading")
    if options.encoding_type == "amplitude":
        change = "encoding_type: angle"
    elif (
        options.entangler in ("hardware_efficient", "basic")
        and by_angles
        and options.embedding_rotation == "X"
    ):
        change = "embedding_rotation: Y"
    elif options.entangler == "ring" and options.n_layers == 1:
        change = "n_layers: 2"
    else:
        return None
    return f"set {change} or encoder: linear, since its circuit can hardly tell x from -x"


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
    done = any(epoch.best or math.isclose(epoch.validation_mcc, 1) for epoch in earlier)
    lowest = min(epoch.train_loss for epoch in earlier)
    return not done and history[-1].train_loss < lowest - _FALLING * abs(lowest)


def _left_out_predictions(inputs: Floats, targets: np.ndarray) -> Floats:
    """Ridge regression's leave-one-out predictions: on its own rows it would fit wide noise."""
    centred = inputs - inputs.mean(axis=0, dtype=float)
    wide = centred.shape[1] > len(centred)
    squares, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    squares = squares.clip(0)
    basis = (axes * np.sqrt(squares) if wide else centred @ axes) / np.sqrt(squares + _RIDGE)
    leverages = (basis**2).sum(axis=1, keepdims=True) + 1 / len(targets)
    fitted = targets.mean(axis=0) + basis @ (basis.T @ targets)
    return targets - (targets - fitted) / (1 - leverages)
