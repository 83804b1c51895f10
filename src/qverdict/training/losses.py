"""Losses on a network's raw outputs."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid

from qverdict.arrays import Floats
from qverdict.compiling import kernel
from qverdict.errors import InputError

LossBuilder = Callable[[], nn.Module]

_SQUARED, _SIGMOID, _SOFTMAX, _BCE = range(4)


class FocalLoss(nn.Module):
    """Lin et al. (2017): cross-entropy that discounts easy rows. It takes logits and labels.

    With a logit for each of several classes it is the softmax form, which has no `alpha`.

    Parameters
    ----------
    alpha
        The weight of a positive row, between 0 and 1. A negative row has `1 - alpha`.
    gamma
        How strongly a row is discounted once it is classified well; 0 is not at all.
    """

    def __init__(self, alpha: float = 0.25, gamma: float = 2.0) -> None:
        super().__init__()
        if not (0 < alpha < 1 and gamma >= 0):
            raise InputError(f"FocalLoss needs 0 < alpha < 1 and gamma >= 0, not {alpha}, {gamma}.")
        self.alpha, self.gamma = float(alpha), float(gamma)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        if logits.numel() != labels.numel():
            surprises = cross_entropy(logits, labels.long(), reduction="none")
            wrong = (-torch.expm1(-surprises)).clamp(min=torch.finfo(logits.dtype).tiny)
            return (wrong**self.gamma * surprises).mean()
        labels = labels.reshape(logits.shape).to(logits.dtype)
        margins = logits * (2 * labels - 1)
        weights = labels * self.alpha + (1 - labels) * (1 - self.alpha)
        return -(weights * (self.gamma * logsigmoid(-margins)).exp() * logsigmoid(margins)).mean()


def loss_builder(settings: Mapping[str, Any], task: str = "binary") -> LossBuilder:
    if task == "regression":
        return nn.MSELoss
    if settings["kind"] == "bce":
        return nn.BCEWithLogitsLoss if task == "binary" else lambda: FocalLoss(gamma=0)
    return lambda: FocalLoss(settings["alpha"], settings["gamma"])


def known_loss(loss: nn.Module, n_outputs: int) -> tuple[int, float, float] | None:
    """The first arguments of `compiled_loss`, if it can stand for this module."""
    if type(loss) is FocalLoss:
        return _SIGMOID if n_outputs == 1 else _SOFTMAX, loss.alpha, loss.gamma
    if n_outputs > 1 or getattr(loss, "reduction", None) != "mean":
        return None
    if type(loss) is nn.BCEWithLogitsLoss and loss.weight is None and loss.pos_weight is None:
        return _BCE, 0.5, 0.0
    return (_SQUARED, 0.0, 0.0) if type(loss) is nn.MSELoss else None


def loss_and_slopes(loss: nn.Module, logits: Floats, labels: np.ndarray) -> tuple[float, Floats]:
    """The loss, and its gradient by each logit."""
    if known := known_loss(loss, logits.size // len(labels)):
        table = logits.reshape(len(labels), -1).copy()
        slopes = np.empty_like(table)
        value = compiled_loss(*known, table, labels.astype(logits.dtype), slopes)
        return value, slopes.reshape(logits.shape)
    leaf = torch.tensor(logits, requires_grad=True)
    total = loss(leaf, torch.tensor(labels, dtype=torch.int64 if logits.ndim == 2 else leaf.dtype))
    return total.item(), torch.autograd.grad(total, leaf)[0].numpy()


@kernel(error_model="numpy")
def compiled_loss(
    kind: int, alpha: float, gamma: float, logits: Floats, labels: Floats, slopes: Floats
) -> float:
    """The mean loss of rows x logits. Its gradient goes into `slopes`."""
    (n_rows, width), total = logits.shape, 0.0
    for row in range(n_rows):
        if kind == _SQUARED:
            error = logits[row, 0] - labels[row]
            total += error * error / n_rows
            slopes[row, 0] = 2 * error / n_rows
        elif kind == _SOFTMAX:
            label, top, others = int(labels[row]), logits[row, 0], 0.0
            if not 0 <= label < width:
                raise IndexError("A label has no logit.")
            for column in range(width):
                top = logits[row, column] if logits[row, column] > top else top
            for column in range(width):
                slopes[row, column] = math.exp(logits[row, column] - top)
                others += slopes[row, column] if column != label else 0.0
            whole = others + slopes[row, label]
            wrong, surprise = others / whole, math.log(whole) + top - logits[row, label]
            weight = (wrong * wrong if gamma == 2 else wrong**gamma) / n_rows
            total += weight * surprise
            weight *= 1 + (gamma * (1 - wrong) * surprise / wrong if wrong else 0.0)
            for column in range(width):
                slopes[row, column] *= weight / whole
            slopes[row, label] = -weight * wrong
        else:
            sign, weight = (1.0, alpha) if labels[row] else (-1.0, 1 - alpha)
            margin = sign * logits[row, 0]
            tail = math.exp(-abs(margin))
            wrong = (tail if margin > 0 else 1.0) / (1 + tail)
            surprise = math.log1p(tail) + (0.0 if margin > 0 else -margin)
            weight *= wrong * wrong if gamma == 2 else wrong**gamma
            weight = (1.0 if kind == _BCE else weight) / n_rows
            total += weight * surprise
            slopes[row, 0] = -sign * weight * (gamma * (1 - wrong) * surprise + wrong)
    return total
