"""Mini-batch training with early stopping on validation rows. It is never given test rows."""

import math

import numpy as np
import torch
from torch import nn

from qverdict.arrays import Floats
from qverdict.config.training import Training
from qverdict.models import ClassicalBaseline
from qverdict.models.hybrids import Hybrid
from qverdict.splits.prepared import Rows
from qverdict.training.losses import FocalLoss
from qverdict.training.trainers import NotFiniteError, trainer_for
from qverdict.training.validation import Epoch, validated

_ROUND_OFF = 1e-12
_WARM_UP_STEPS = 25
"""Before these, a good validation score is luck, and any later epoch replaces it."""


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
    trainer = trainer_for(model, loss, rows, batch_size, lr)
    order = np.random.default_rng(batch_seed)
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
        done, score, merit = validated(done, validation.labels, scores, task)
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


def warm_up() -> None:
    """Compile or load the kernels that every fit needs. Starts no threads."""
    rows = Rows(np.eye(2, dtype=np.float32), np.arange(2), np.arange(2))
    train(ClassicalBaseline(2, [1], "tanh", 0), FocalLoss(), rows, rows, 0, Training(max_epochs=1))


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
