"""Mini-batch training with early stopping on validation rows. It is never given test rows."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from qverdict.arrays import Floats
from qverdict.config.training import Training
from qverdict.metrics import best_threshold, roc_auc
from qverdict.models.hybrids import Hybrid
from qverdict.splits.prepared import Rows
from qverdict.tasks import confusion
from qverdict.training.trainers import NotFiniteError, trainer_for

_ROUND_OFF = 1e-12
_WARM_UP_STEPS = 25
"""Before these, a good validation score is luck, and any later epoch replaces it."""


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    validation_mcc: float = math.nan
    best: bool = False
    """Whether its weights were kept: see `_validated`."""
    validation_roc_auc: float = math.nan
    validation_r2: float = math.nan


@torch.enable_grad()
def train(
    model: nn.Module,
    loss: nn.Module,
    rows: Rows,
    validation: Rows,
    batch_seed: int,
    training: Training,
    task: str = "binary",
) -> list[Epoch]:
    """Train in place, and leave the model with the weights of its best epoch.

    Labels are class codes or, if `task` is "regression", standardised numbers.
    """
    lr, batch_size, max_epochs, patience = training.schedule(len(rows.labels))
    trainer, order = (
        trainer_for(model, loss, rows, batch_size, lr),
        np.random.default_rng(batch_seed),
    )
    validate, published = trainer.scorer(validation.inputs), training.protocol == "published"
    history: list[Epoch] = []
    peak, peak_score = 0, -math.inf
    best, best_merit = 0, -math.inf
    for epoch in range(max_epochs):
        try:
            done = Epoch(epoch, trainer.epoch(order.permutation(len(rows.labels))))
            if not np.isfinite(scores := validate()).all():
                raise NotFiniteError(scores)
        except NotFiniteError as error:
            raise _not_finite(model, error.args[0], epoch, lr) from None
        done, score, merit = _validated(done, validation.labels, scores, task)
        history.append(done)
        if score > peak_score + _ROUND_OFF:
            peak, peak_score = epoch, score
        # The latest of equals: a few validation rows are often in order long before training ends.
        if peak == epoch if published else not merit < best_merit - _ROUND_OFF:
            trainer.keep()
            best, best_merit = epoch, merit if trainer.steps >= _WARM_UP_STEPS else -math.inf
        if patience is not None and epoch - peak >= patience:
            break
    trainer.finish()
    history[best] = history[best]._replace(best=True)
    return history


def _validated(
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
    mcc, auc = best_threshold(labels, outputs).mcc, roc_auc(labels, outputs)
    return epoch._replace(validation_mcc=mcc, validation_roc_auc=auc), mcc, auc


def r2(targets: Floats, outputs: Floats) -> float:
    """Where the targets are constant, 1 less the squared error, which still ranks epochs."""
    return float(1 - np.square(targets - outputs).mean() / (targets.var() or 1.0))


def _not_finite(model: nn.Module, logits: Floats, epoch: int, lr: float) -> FloatingPointError:
    """Name what went first. A hybrid's classical layers are bounded, short of an absurd `lr`."""
    circuit = isinstance(model, Hybrid) and lr <= 1
    source = "circuit" if circuit else "model"
    if not all(weight.isfinite().all() for weight in model.parameters()):
        what, source = "gradient", f"{source} or the loss"
    elif not np.isfinite(logits).all():
        what = f"{source}'s output"
    else:
        what = source = "loss"
    mend = f"Look in the {source} for a root, logarithm, arccos or division outside its domain"
    lower = "" if circuit else ", or try a lower lr"
    return FloatingPointError(f"The {what} is not finite in epoch {epoch}. {mend}{lower}.")
