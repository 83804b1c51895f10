"""A batch's logits, and the way from their gradient back to the weights.

Autograd costs more per step than a small network's arithmetic, and as much as the circuit. So a
model that is a plain chain of known layers is differentiated on arrays, and any other by torch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer
from qverdict.models.base import Chain, Classifier
from qverdict.models.layers import Dropout, InputLayer, Linear, Scale

Forward = Callable[[Floats], tuple[Floats, Callable[[Floats], Any]]]
"""Inputs to outputs, and their pullback, which also adds to each weight's `grad`."""


def on_arrays(model: nn.Module, dropout: bool) -> Forward | None:
    """None if the model needs torch. Call once every trainable weight has its `grad`."""
    # A subclass may have a `forward` of its own, and a hook may change any layer's.
    ours = type(model).__module__.startswith("qverdict.")
    hooked = any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())
    if isinstance(model, Classifier) and ours and not hooked:
        return _chain(model.chain(), dropout)
    return None


def through_autograd(model: nn.Module) -> Forward:
    def step(inputs: Floats) -> Any:
        if not model.training:
            model.train()
        # A copy in torch's own aligned memory: BLAS rounds differently at other alignments.
        outputs = model(torch.tensor(inputs))
        return outputs.detach().numpy(), lambda grad: outputs.backward(torch.from_numpy(grad))

    return step


def _chain(chain: Chain, dropout: bool) -> Forward | None:
    layers = [layer for layer in chain if dropout or type(layer) is not Dropout]
    steps = [each for layer in layers if (each := _layer(layer, layer is chain[0], dropout))]
    if not steps or len(steps) < len(layers):
        return None

    def step(values: Floats) -> Any:
        pullbacks = []
        for forward in steps:
            values, pullback = forward(values)
            pullbacks.append(pullback)

        def backward(grad: Floats) -> None:
            for pullback in reversed(pullbacks):
                grad = pullback(grad)

        return values, backward

    return step


def _layer(layer: Any, first: bool, dropout: bool) -> Forward | None:
    if isinstance(layer, tuple):
        left, right = (_chain(chain, dropout) for chain in layer)
        return _side_by_side(left, right) if first and left and right else None
    if isinstance(layer, CircuitLayer):
        return _circuit(layer)
    if type(layer) in (Linear, InputLayer, nn.Linear):
        trainable = layer.bias is not None and all(w.requires_grad for w in layer.parameters())
        return _linear(layer, first) if trainable else None
    if type(layer) is Scale:
        return lambda x: _times(x, layer.factor)
    if type(layer) is Dropout:
        return lambda x: _times(x, layer.mask(torch.from_numpy(x)).numpy())
    return _ACTIVATIONS.get(type(layer))


def _times(inputs: Floats, factor: Floats | float) -> Any:
    return inputs * factor, lambda grad: grad * factor


def _side_by_side(left: Forward, right: Forward) -> Forward:
    def step(inputs: Floats) -> Any:
        (first, through_first), (second, through_second) = left(inputs), right(inputs)

        def pullback(grad: Floats) -> None:
            through_first(grad[:, : first.shape[1]])
            through_second(grad[:, first.shape[1] :])

        return np.concatenate([first, second], axis=1), pullback

    return step


def _linear(layer: Any, first: bool) -> Forward:
    weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
    grad_weight, grad_bias = layer.weight.grad.numpy(), layer.bias.grad.numpy()
    gain = float(layer.gain) if isinstance(layer, InputLayer) else None

    def step(inputs: Floats) -> Any:
        # On the weights, since there are fewer of them than of inputs.
        scaled = gain * weight if gain else weight

        def pullback(grad: Floats) -> Floats | None:
            products = np.dot(grad.T, inputs)
            grad_weight[:] += gain * products if gain else products
            grad_bias[:] += np.dot(np.ones(len(grad), grad.dtype), grad)
            return None if first else np.dot(grad, scaled)

        return np.dot(inputs, scaled.T) + bias, pullback

    return step


def _circuit(layer: CircuitLayer) -> Forward:
    totals = [None if weight.grad is None else weight.grad.numpy() for weight in layer.parameters()]

    def step(angles: Floats) -> Any:
        values, through_circuit = layer.numpy_step(angles)

        def pullback(grad: Floats) -> Floats:
            grad_angles, grads = through_circuit(grad)
            for total, part in zip(totals, grads, strict=True):
                if total is not None:
                    total += part
            return grad_angles

        return values, pullback

    return step


def _activation(function: Callable[[Floats], Floats], slope: Callable[[Floats], Any]) -> Forward:
    """`slope` is the derivative in terms of the output."""

    def step(inputs: Floats) -> Any:
        outputs = function(inputs)
        return outputs, lambda grad: grad * slope(outputs)

    return step


_ACTIVATIONS: dict[type, Forward] = {
    nn.Tanh: _activation(np.tanh, lambda y: 1 - y * y),
    nn.Sigmoid: _activation(expit, lambda y: y * (1 - y)),
    nn.ReLU: _activation(lambda x: np.maximum(x, 0), lambda y: y > 0),
}
