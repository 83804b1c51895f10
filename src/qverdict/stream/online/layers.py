"""Layers for one row at a time. `backward` follows `forward`, and takes Adam's step as it goes."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from qverdict.arrays import Floats, Ints
from qverdict.circuits import CircuitLayer
from qverdict.stream.online import kernels
from qverdict.stream.online.scales import PUBLISHED, Scales


class Dense:
    """A linear layer and its activation, which can be resized as features and classes appear."""

    scales, pace = PUBLISHED, 1.0

    def __init__(self, activation: int, scales: Scales) -> None:
        self.activation, self.scales = activation, scales
        # The weights and Adam's two moments; the bias is column 0.
        self.state: Floats = np.zeros((3, 0, 1))

    @property
    def size(self) -> int:
        return self.state[0].size

    @property
    def width(self) -> int:
        return self.state.shape[1]

    def resize(self, n_inputs: int, n_units: int, rng: Generator) -> None:
        """Keep what was learned, and draw the new weights."""
        state: Floats = np.zeros((3, n_units, n_inputs + 1))
        step, start, bias = self.scales
        root = math.sqrt(max(n_inputs, 1))
        self.pace = 1.0 if step is None else step / root
        if start is not None:
            state[0, :, 1:] = rng.normal(0, start / root, (n_units, n_inputs))
        elif self.activation == kernels.RELU:
            state[0, :, 1:] = rng.normal(0, math.sqrt(2 / max(n_inputs, 1)), (n_units, n_inputs))
        else:
            bound = math.sqrt(6 / (n_inputs + n_units))
            state[0, :, 1:] = rng.uniform(-bound, bound, (n_units, n_inputs))
        if bias:
            state[0, :, 0] = rng.normal(0, bias, n_units)
        state[:, : self.width, : self.state.shape[2]] = self.state
        self.state = state

    def narrow(self, width: int, following: "Dense") -> None:
        """Drop the units that `following` relies on least."""
        reliance = np.square(following.state[0, :, 1:]).sum(axis=0)
        kept: Ints = np.sort(np.argsort(-reliance, kind="stable")[:width])
        self.state = np.take(self.state, kept, axis=1)
        following.state = np.take(following.state, np.insert(kept + 1, 0, 0), axis=2)

    def forward(self, inputs: Floats) -> Floats:
        self.inputs, self.outputs = inputs, kernels.forward(self.state, inputs, self.activation)
        return self.outputs

    def backward(self, grad: Floats, lr: float, t: int) -> Floats:
        lr *= self.pace
        return kernels.backward(self.state, self.inputs, self.outputs, grad, self.activation, lr, t)


class Quantum:
    """A circuit layer, trained in place through NumPy views of its weights."""

    def __init__(self, layer: CircuitLayer) -> None:
        self.layer = layer
        self.moments = [np.zeros((2, weight.numel())) for weight in layer.parameters()]
        self._attach()

    @property
    def size(self) -> int:
        return sum(weights.size for _, weights in self._trained)

    def forward(self, angles: Floats) -> Floats:
        values, self._pullback = self.layer.numpy_step(angles.astype(np.float32)[None])
        return values[0].astype(float)

    def backward(self, grad: Floats, lr: float, t: int) -> Floats:
        grad_angles, grads = self._pullback(grad.astype(np.float32)[None])
        for i, weights in self._trained:
            kernels.descend(weights, self.moments[i], grads[i].ravel(), lr, t)
        return grad_angles[0].astype(float)

    def __getstate__(self) -> dict[str, Any]:
        return {"layer": self.layer, "moments": self.moments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach()  # a copied view would no longer share memory with the copied layer

    def _attach(self) -> None:
        self._trained = [
            (i, weight.detach().view(-1).numpy())
            for i, weight in enumerate(self.layer.parameters())
            if weight.requires_grad
        ]
