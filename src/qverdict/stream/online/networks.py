"""The batch hybrids and controls, for any number of features and outputs."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from qverdict.arrays import Floats
from qverdict.models import Hybrid, count_live_parameters
from qverdict.models.controls import matched_hidden
from qverdict.stream.online import kernels
from qverdict.stream.online.layers import Dense, Quantum
from qverdict.stream.online.scales import HEAD, PUBLISHED, RELU, TANH, Scales, encoder_scales

_ANGLES = {"tanh": kernels.PI_TANH, "sigmoid": kernels.PI_SIGMOID}
_COUNTED_INPUTS = 8  # With very few, some live ReLU units would never be seen to fire.


class HybridNetwork:
    """`make(n_features)` builds the batch hybrid, whose circuit and shape this takes over."""

    def __init__(self, make: Callable[[int], Hybrid], rng: Generator) -> None:
        model = make(1)
        self.rng, self.dropout = rng, model.config["dropout_p"]
        squash = _ANGLES[model.config["encoder_activation"]]
        self.encoder = _dense(model, squash, encoder_scales(model))
        self.quantum = Quantum(model.quantum)
        self.branch_width = model.branch_width
        self.branch = _hidden(model) if self.branch_width else []
        self.head = _dense(model, kernels.LINEAR, HEAD)
        self.n_readouts = model.quantum.n_outputs

    @property
    def size(self) -> int:
        return (
            sum(layer.size for layer in (self.encoder, *self.branch, self.head)) + self.quantum.size
        )

    def resize(self, n_inputs: int, n_outputs: int) -> None:
        self.encoder.resize(n_inputs, self.quantum.layer.n_inputs, self.rng)
        _resize(self.branch, n_inputs, self.branch_width, self.rng)
        self.head.resize(self.n_readouts + self.branch_width, n_outputs, self.rng)

    def forward(self, inputs: Floats) -> Floats:
        features = self.quantum.forward(self.encoder.forward(inputs))
        if self.branch:
            features = np.concatenate([features, _forward(self.branch, inputs)])
        return self.head.forward(features)

    def descend(self, gradient: Callable[[Floats], Floats], lr: float, t: int) -> None:
        """One step from the last `forward`; `gradient` maps outputs to the loss's gradient."""
        n = self.n_readouts
        grad: Floats
        if self.dropout:  # it comes after the circuit, so only the head need run again
            mask = np.ones(len(self.head.inputs))
            mask[:n] = (self.rng.random(n) >= self.dropout) / (1 - self.dropout)
            grad = mask * self.head.backward(
                gradient(self.head.forward(self.head.inputs * mask)), lr, t
            )
        else:
            grad = self.head.backward(gradient(self.head.outputs), lr, t)
        if self.branch:
            _backward(self.branch, grad[n:], lr, t)
        self.encoder.backward(self.quantum.backward(grad[:n], lr, t), lr, t)


class ControlNetwork:
    """The classical network nearest that hybrid in live weights, matched anew at each resize."""

    def __init__(self, make: Callable[[int], Hybrid], rng: Generator) -> None:
        model = make(1)
        self.make, self.rng = make, rng
        self.per_output = model.head.in_features + 1
        self.layers = [*_hidden(model), _dense(model, kernels.LINEAR, HEAD)]

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    def resize(self, n_inputs: int, n_outputs: int) -> None:
        *hidden, head = self.layers
        counted, per_input = self._live
        live = (
            counted + per_input * (n_inputs - _COUNTED_INPUTS) + self.per_output * (n_outputs - 1)
        )
        width = matched_hidden(live, n_inputs, n_outputs, len(hidden))[0]
        for layer, following in pairwise(self.layers):
            layer.narrow(width, following)
        _resize(hidden, n_inputs, width, self.rng)
        head.resize(width, n_outputs, self.rng)

    def forward(self, inputs: Floats) -> Floats:
        return _forward(self.layers, inputs)

    def descend(self, gradient: Callable[[Floats], Floats], lr: float, t: int) -> None:
        _backward(self.layers, gradient(self.layers[-1].outputs), lr, t)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_live": self._live}  # counted while the circuit's file is at hand

    @cached_property
    def _live(self) -> tuple[int, int]:
        """The binary hybrid's live count at one width, and what each further feature adds."""
        widths = (_COUNTED_INPUTS, _COUNTED_INPUTS + 1)
        narrow, wide = (count_live_parameters(self.make(width), width) for width in widths)
        return narrow, wide - narrow


def _dense(model: Hybrid, activation: int, fair: Scales) -> Dense:
    return Dense(activation, fair if model.config["protocol"] == "fair" else PUBLISHED)


def _hidden(model: Hybrid) -> list[Dense]:
    if model.branch_width:
        return [_dense(model, kernels.RELU, RELU) for _ in range(2)]
    return [_dense(model, kernels.TANH, TANH)]


def _resize(layers: Sequence[Dense], n_inputs: int, width: int, rng: Generator) -> None:
    for position, layer in enumerate(layers):
        layer.resize(width if position else n_inputs, width, rng)


def _forward(layers: Sequence[Dense], values: Floats) -> Floats:
    for layer in layers:
        values = layer.forward(values)
    return values


def _backward(layers: Sequence[Dense], grad: Floats, lr: float, t: int) -> None:
    for layer in reversed(layers):
        grad = layer.backward(grad, lr, t)
