"""Mini-batch training with early stopping on validation MCC. It is never given test rows."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qverdict.arrays import Floats
from qverdict.config.training import Training
from qverdict.metrics import best_threshold
from qverdict.models.parameters import input_dtype
from qverdict.splits.prepared import Rows
from qverdict.training.adam import Adam
from qverdict.training.gradients import differentiable
from qverdict.training.losses import loss_and_slopes

_ROUND_OFF = 1e-12
_SCORING_ROWS = 8192


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    validation_mcc: float
    best: bool = False


@torch.enable_grad()
def train(
    model: nn.Module,
    loss: nn.Module,
    rows: Rows,
    validation: Rows,
    batch_seed: int,
    training: Training,
) -> list[Epoch]:
    """Train in place, and leave the model with the weights of its best epoch."""
    lr, batch_size, max_epochs, patience = training.schedule(len(rows.labels))
    inputs, labels = (_tensor(model, values).numpy() for values in (rows.inputs, rows.labels))
    optimiser, order = Adam(model.parameters(), lr), np.random.default_rng(batch_seed)
    forward = differentiable(model)
    history: list[Epoch] = []
    best, best_state = 0, {}
    for epoch in range(max_epochs):
        model.train()
        total, shuffled = 0.0, order.permutation(len(labels))
        for start in range(0, len(labels), batch_size):
            batch = shuffled[start : start + batch_size]
            logits, pullback = forward(inputs.take(batch, axis=0))
            value, slopes = loss_and_slopes(loss, logits.reshape(len(batch)), labels[batch])
            total += value * len(batch)
            pullback(slopes.reshape(logits.shape))
            optimiser.step()
        scores = logits_of(model, validation.inputs)
        if not (math.isfinite(total) and np.isfinite(scores).all()):
            raise FloatingPointError(f"The loss is not finite in epoch {epoch}. Try a lower lr.")
        mcc = best_threshold(validation.labels, scores).mcc
        history.append(Epoch(epoch, total / len(labels), mcc))
        if not epoch or mcc > history[best].validation_mcc + _ROUND_OFF:
            best, best_state = epoch, {k: v.clone() for k, v in model.state_dict().items()}
        elif patience is not None and epoch - best >= patience:
            break
    optimiser.release()
    model.load_state_dict(best_state)
    history[best] = history[best]._replace(best=True)
    return history


@torch.no_grad()
def logits_of(model: nn.Module, inputs: Floats) -> Floats:
    """Float64 logits without dropout, in memory that does not grow with the rows."""
    model.eval()
    chunks = _tensor(model, inputs).split(_SCORING_ROWS)
    return torch.cat([model(chunk).reshape(len(chunk)) for chunk in chunks]).double().numpy()


def _tensor(model: nn.Module, values: np.ndarray) -> Tensor:
    # A copy in torch's own aligned memory: BLAS rounds differently at other alignments.
    return torch.tensor(np.ascontiguousarray(values), dtype=input_dtype(model))
