"""Losses on a network's raw outputs."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid

from qverdict.arrays import Floats, Ints
from qverdict.compiling import kernel
from qverdict.errors import InputError

LossBuilder = Callable[[], nn.Module]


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


def loss_and_slopes(loss: nn.Module, logits: Floats, labels: np.ndarray) -> tuple[float, Floats]:
    """The loss, and its gradient by each logit."""
    if type(loss) is FocalLoss:
        # Through autograd, this loss would cost more than the control network itself.
        slopes = np.empty_like(logits)
        if logits.ndim == 2:
            return _softmax_focal(logits, labels, loss.gamma, slopes), slopes
        return _focal(logits, labels, loss.alpha, loss.gamma, slopes), slopes
    if type(loss) is nn.MSELoss and loss.reduction == "mean":
        errors = logits - labels
        return float(errors @ errors) / len(errors), errors * (2 / len(errors))
    leaf = torch.tensor(logits, requires_grad=True)
    total = loss(leaf, torch.from_numpy(labels))
    return total.item(), torch.autograd.grad(total, leaf)[0].numpy()


@kernel(error_model="numpy")
def _focal(logits: Floats, labels: Floats, alpha: float, gamma: float, slopes: Floats) -> float:
    total = 0.0
    for row in range(len(logits)):
        sign, weight = (1.0, alpha) if labels[row] else (-1.0, 1 - alpha)
        margin = sign * np.float64(logits[row])
        tail = math.exp(-abs(margin))
        wrong = (tail if margin > 0 else 1.0) / (1 + tail)
        surprise = math.log1p(tail) + (0.0 if margin > 0 else -margin)
        weight *= (wrong * wrong if gamma == 2 else wrong**gamma) / len(logits)
        total += weight * surprise
        slopes[row] = -sign * weight * (gamma * (1 - wrong) * surprise + wrong)
    return total


@kernel(error_model="numpy")
def _softmax_focal(logits: Floats, labels: Ints, gamma: float, slopes: Floats) -> float:
    n_rows, n_classes = logits.shape
    total = 0.0
    for row in range(n_rows):
        label, top, others = labels[row], logits[row, 0], 0.0
        if not 0 <= label < n_classes:
            raise IndexError("A label has no logit.")
        for column in range(n_classes):
            top = max(top, logits[row, column])
        for column in range(n_classes):
            slopes[row, column] = math.exp(logits[row, column] - top)
            others += slopes[row, column] if column != label else 0.0
        whole = others + slopes[row, label]
        wrong, surprise = others / whole, math.log(whole) + top - logits[row, label]
        weight = (wrong * wrong if gamma == 2 else wrong**gamma) / n_rows
        total += weight * surprise
        weight *= 1 + (gamma * (1 - wrong) * surprise / wrong if wrong else 0.0)
        for column in range(n_classes):
            slopes[row, column] *= weight / whole
        slopes[row, label] = -weight * wrong
    return total
