"""Layers that can grow, with their weights and Adam's moments while no program holds them."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from qverdict.arrays import Floats, Ints
from qverdict.circuits import CircuitLayer
from qverdict.models.parameters import count_parameters
from qverdict.stream.online.scales import PUBLISHED, Scales
from qverdict.training.program import Place, Program

LINEAR, TANH, RELU, PI_TANH, PI_SIGMOID = range(5)
_ACTIVATIONS: dict[int, Callable[[Program, Place], Place]] = {
    LINEAR: lambda _, sums: sums,
    TANH: Program.tanh,
    RELU: Program.relu,
    PI_TANH: lambda program, sums: program.affine(program.tanh(sums), math.pi),
    PI_SIGMOID: lambda program, sums: program.affine(program.sigmoid(sums), math.pi),
}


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
        elif self.activation == RELU:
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

    def add_to(self, program: Program, source: Place) -> Place:
        matrix, biases = self.state[:, :, 1:], self.state[:, :, 0]
        slot, _ = (program.hold(each[0], self.pace, each[1:]) for each in (matrix, biases))
        return _ACTIVATIONS[self.activation](program, program.dense(source, slot))


class Quantum:
    def __init__(self, layer: CircuitLayer) -> None:
        self.layer = layer
        self.moments = [np.zeros((2, weight.numel())) for weight in layer.parameters()]

    @property
    def size(self) -> int:
        return count_parameters(self.layer)

    def add_to(self, program: Program, source: Place) -> Place:
        return program.circuit(source, self.layer, moments=self.moments)
