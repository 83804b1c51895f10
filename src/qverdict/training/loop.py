"""Mini-batch training with early stopping on validation rows. It is never given test rows."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qverdict.arrays import Floats
from qverdict.config.training import Training
from qverdict.metrics import best_threshold, roc_auc
from qverdict.models.hybrids import Hybrid
from qverdict.models.parameters import input_dtype
from qverdict.splits.prepared import Rows
from qverdict.tasks import confusion
from qverdict.training.adam import Adam
from qverdict.training.gradients import on_arrays, through_autograd
from qverdict.training.losses import loss_and_slopes

_ROUND_OFF = 1e-12
_SCORING_ROWS = 8192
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
    inputs, labels = (_tensor(model, values).numpy() for values in (rows.inputs, rows.labels))
    if task == "multiclass":
        labels = rows.labels.astype(np.int64)
    optimiser, order = Adam(model.parameters(), lr), np.random.default_rng(batch_seed)
    arrays = on_arrays(model.train(), dropout=True)
    forward = arrays or through_autograd(model)
    # On arrays every tensor changes in place, so one state_dict stays current.
    state = cache(model.state_dict) if arrays else model.state_dict
    published = training.protocol == "published"
    # Arrays save torch's overhead where epochs are short, but round unlike the published numbers.
    quick = not published and len(validation.labels) <= 4 * batch_size
    validate = _scorer(model, validation.inputs, quick)
    history: list[Epoch] = []
    peak, peak_score = 0, -math.inf
    best, best_state, best_merit = 0, {}, -math.inf
    for epoch in range(max_epochs):
        total, shuffled = 0.0, order.permutation(len(labels))
        for start in range(0, len(labels), batch_size):
            batch = shuffled[start : start + batch_size]
            logits, pullback = forward(inputs.take(batch, axis=0))
            value, slopes = loss_and_slopes(loss, _by_row(logits, len(batch)), labels[batch])
            if not math.isfinite(value):
                raise _not_finite(model, logits, epoch, lr)
            total += value * len(batch)
            pullback(slopes.reshape(logits.shape))
            optimiser.step()
        scores = validate()
        if not np.isfinite(scores).all():
            raise _not_finite(model, scores, epoch, lr)
        done = Epoch(epoch, total / len(labels))
        done, score, merit = _validated(done, validation.labels, scores, task)
        history.append(done)
        if score > peak_score + _ROUND_OFF:
            peak, peak_score = epoch, score
        # The latest of equals: a few validation rows are often in order long before training ends.
        if peak == epoch if published else not merit < best_merit - _ROUND_OFF:
            best, best_state = epoch, {k: v.clone() for k, v in state().items()}
            best_merit = merit if optimiser.steps >= _WARM_UP_STEPS else -math.inf
        if patience is not None and epoch - peak >= patience:
            break
    optimiser.release()
    model.eval().load_state_dict(best_state)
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


def _by_row(outputs: Any, n_rows: int) -> Any:
    """A vector if each row has one output, and otherwise rows x outputs."""
    return outputs.reshape(n_rows, -1) if math.prod(outputs.shape) > n_rows else outputs.reshape(-1)


def _scorer(model: nn.Module, inputs: Floats, quick: bool) -> Callable[[], Floats]:
    if forward := quick and on_arrays(model, dropout=False):
        rows = _tensor(model, inputs).numpy()
        return lambda: _by_row(forward(rows)[0], len(rows))
    return lambda: logits_of(model, inputs)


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


@torch.no_grad()
def logits_of(model: nn.Module, inputs: Floats) -> Floats:
    """Float64 logits without dropout, in memory that does not grow with the rows."""
    model.eval()
    chunks = _tensor(model, inputs).split(_SCORING_ROWS)
    return torch.cat([_by_row(model(chunk), len(chunk)) for chunk in chunks]).double().numpy()


def _tensor(model: nn.Module, values: np.ndarray) -> Tensor:
    # A copy in torch's own aligned memory: BLAS rounds differently at other alignments.
    return torch.tensor(np.ascontiguousarray(values), dtype=input_dtype(model))
