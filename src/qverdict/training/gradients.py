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
from qverdict.models.base import Classifier, Scale

Step = Callable[[Floats], tuple[Floats, Callable[[Floats], Any]]]
"""Inputs to outputs, and their pullback, which also adds to each weight's `grad`."""


def differentiable(model: nn.Module) -> Step:
    """Call once every trainable weight has its `grad`."""
    # A subclass may have a `forward` of its own, and a hook may change any layer's.
    ours = isinstance(model, Classifier) and type(model).__module__.startswith("qverdict.")
    hooked = any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())
    chain = model.chain() if isinstance(model, Classifier) and ours and not hooked else []
    steps = [_step(layer, first=layer is chain[0]) for layer in chain]
    if not steps or None in steps:
        return through_autograd(model)
    return _composed([step for step in steps if step])


def through_autograd(model: nn.Module) -> Step:
    def step(inputs: Floats) -> Any:
        # A copy in torch's own aligned memory: BLAS rounds differently at other alignments.
        outputs = model(torch.tensor(inputs))
        return outputs.detach().numpy(), lambda grad: outputs.backward(torch.from_numpy(grad))

    return step


def _composed(steps: list[Step]) -> Step:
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


def _step(layer: nn.Module, first: bool) -> Step | None:
    if isinstance(layer, CircuitLayer):
        return _circuit(layer)
    if type(layer) is nn.Linear and all(weight.requires_grad for weight in layer.parameters()):
        return _linear(layer, first)
    if type(layer) is Scale:
        return lambda x: (x * layer.factor, lambda grad: grad * layer.factor)
    return _ACTIVATIONS.get(type(layer))


def _linear(layer: Any, first: bool) -> Step:
    weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
    grad_weight, grad_bias = layer.weight.grad.numpy(), layer.bias.grad.numpy()

    def step(inputs: Floats) -> Any:
        def pullback(grad: Floats) -> Floats | None:
            grad_weight[:] += np.dot(grad.T, inputs)
            grad_bias[:] += np.dot(np.ones(len(grad), grad.dtype), grad)
            return None if first else np.dot(grad, weight)

        return np.dot(inputs, weight.T) + bias, pullback

    return step


def _circuit(layer: CircuitLayer) -> Step:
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


def _activation(function: Callable[[Floats], Floats], slope: Callable[[Floats], Any]) -> Step:
    """`slope` is the derivative in terms of the output."""

    def step(inputs: Floats) -> Any:
        outputs = function(inputs)
        return outputs, lambda grad: grad * slope(outputs)

    return step


_ACTIVATIONS: dict[type, Step] = {
    nn.Tanh: _activation(np.tanh, lambda y: 1 - y * y),
    nn.Sigmoid: _activation(expit, lambda y: y * (1 - y)),
    nn.ReLU: _activation(lambda x: np.maximum(x, 0), lambda y: y > 0),
}
