"""The classical layers, and how they start."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from qverdict.circuits.generator import GENERATOR
from qverdict.config.training import ProtocolName


class Start(NamedTuple):
    """A first layer's scales, in units of its outputs on standardised inputs of any width."""

    weights: float
    """The standard deviation of an output over the rows."""
    biases: float
    """The standard deviation of the outputs' means."""
    step: float
    """How far the weights' unrelated steps of size 1 move an output."""

    def times(self, factor: float) -> "Start":
        return Start(*(scale * factor for scale in self))


# Angles are pi times the first: a circuit is periodic, so they must start and stay close together.
# Biases are not 0, where a circuit's readouts are flat and a tanh network is an odd function.
ENCODER_START = Start(weights=0.03, biases=0.15, step=0.3)
HIDDEN_START = Start(weights=0.5, biases=0.5, step=3.0)
# Unbounded units, two layers deep, would learn a wide table by heart from the start above.
_RELU_START = Start(weights=0.15, biases=0.5, step=1.0)


class Linear(nn.Linear):
    """Xavier-uniform weights, or He-normal ones before a ReLU, and no bias to start with."""

    def __init__(self, n_inputs: int, n_outputs: int, before_relu: bool = False) -> None:
        self.before_relu = before_relu
        super().__init__(n_inputs, n_outputs)

    def reset_parameters(self) -> None:
        generator = GENERATOR.get()
        # The published numbers follow torch's own initial draws, which are then overwritten.
        for weight in (self.weight, self.bias):
            nn.init.uniform_(weight, generator=generator)
        if self.before_relu:
            nn.init.kaiming_normal_(self.weight, nonlinearity="relu", generator=generator)
        else:
            nn.init.xavier_uniform_(self.weight, generator=generator)
        nn.init.zeros_(self.bias)


class InputLayer(nn.Linear):
    """A linear layer on `gain` times its inputs.

    Adam moves every weight by about `lr`, and so an output further the more inputs there are.
    A gain that falls with their root lets one `lr` suit any width, in any training loop.
    """

    gain: Tensor

    def __init__(self, n_inputs: int, n_outputs: int, start: Start) -> None:
        self.start = start
        super().__init__(n_inputs, n_outputs)
        self.register_buffer("gain", torch.tensor(start.step / math.sqrt(n_inputs)))
        self.register_load_state_dict_pre_hook(_unit_gain_if_none)

    def reset_parameters(self) -> None:
        generator, start = GENERATOR.get(), self.start
        nn.init.normal_(self.weight, std=start.weights / start.step, generator=generator)
        nn.init.normal_(self.bias, std=start.biases, generator=generator)

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(self.gain * inputs)


def _unit_gain_if_none(layer: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Weights saved under the published protocol have no gain."""
    if f"{prefix}weight" in state:
        state.setdefault(f"{prefix}gain", torch.tensor(1.0))


class Scale(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, inputs: Tensor) -> Tensor:
        return self.factor * inputs


class Dropout(nn.Dropout):
    """torch's dropout, draw for draw, from this thread's generator."""

    def fill(self, mask: Tensor) -> Tensor:
        kept = 1 - self.p
        return mask.bernoulli_(kept, generator=GENERATOR.get()).div_(kept)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs * self.fill(torch.empty_like(inputs)) if self.training else inputs


def hidden_layers(widths: list[int], activation: str, protocol: ProtocolName) -> nn.Sequential:
    relu = activation == "relu"
    start = _RELU_START if relu else HIDDEN_START
    layers: list[nn.Module] = []
    for shape in pairwise(widths):
        first = protocol == "fair" and not layers
        layers.append(InputLayer(*shape, start) if first else Linear(*shape, relu))
        layers.append(nn.ReLU() if relu else nn.Tanh())
    return nn.Sequential(*layers)
