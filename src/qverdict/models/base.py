"""What the package's own models have in common."""

import copy
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from qverdict.models.parameters import count_parameters, input_dtype


class Classifier(nn.Module):
    """A binary classifier: `forward` gives one logit a row, and `cls(**get_config())` a new one."""

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config

    @property
    def architecture(self) -> str:
        """A short description for tables."""
        return type(self).__name__

    def chain(self) -> list[nn.Module]:
        """The layers in order, if `forward` does no more than apply each to the last's output."""
        return []

    def get_config(self) -> dict[str, Any]:
        return copy.deepcopy(self.config)

    def count_parameters(self) -> int | None:
        """Trainable weights, live or not; None where a count has no meaning."""
        return count_parameters(self)

    @torch.no_grad()
    def predict_proba(self, inputs: Tensor) -> Tensor:
        """The uncalibrated probability of the positive class, without dropout."""
        was_training = self.training
        try:
            return self.eval()(torch.as_tensor(inputs, dtype=input_dtype(self))).sigmoid()
        finally:
            self.train(was_training)


class Scale(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, inputs: Tensor) -> Tensor:
        return self.factor * inputs


def linear(n_inputs: int, n_outputs: int, before_relu: bool = False) -> nn.Linear:
    layer = nn.Linear(n_inputs, n_outputs)
    if before_relu:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    else:
        nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def hidden_layers(widths: list[int], activation: str) -> nn.Sequential:
    relu = activation == "relu"
    layers: list[nn.Module] = []
    for n_inputs, n_outputs in pairwise(widths):
        layers += [linear(n_inputs, n_outputs, relu), nn.ReLU() if relu else nn.Tanh()]
    return nn.Sequential(*layers)
