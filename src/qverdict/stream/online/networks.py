"""The batch hybrids and controls, for any number of features and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from qverdict.arrays import Floats
from qverdict.models import Hybrid, count_live_parameters
from qverdict.models.controls import matched_hidden
from qverdict.stream.online import layers
from qverdict.stream.online.layers import Dense, Quantum
from qverdict.stream.online.scales import HEAD, PUBLISHED, RELU, TANH, Scales, encoder_scales
from qverdict.training.program import Code, Place, Program

_ANGLES = {"tanh": layers.PI_TANH, "sigmoid": layers.PI_SIGMOID}
_COUNTED_INPUTS = 8


class _Running(NamedTuple):
    """A program for one row, with views of that row's inputs, outputs and their gradient."""

    program: Program
    inputs: Floats
    outputs: Floats
    slopes: Floats
    predict: Code
    drop: Code | None
    """Dropout comes after the circuit, so only what follows it need run again."""
    learn: Code


class _Network(ABC):
    """Its program is made when first needed, and again after each change of size."""

    dtype: ClassVar[type]
    _running: _Running | None = None

    def resize(self, n_inputs: int, n_outputs: int) -> None:
        self._write_back()
        self._running = None
        self._resize(n_inputs, n_outputs)

    def forward(self, inputs: Floats) -> Floats:
        running = self._running or self._start(len(inputs))
        running.inputs[:] = inputs
        running.predict.run()
        return running.outputs

    def descend(self, gradient: Callable[[Floats], Floats], lr: float, t: int) -> None:
        """Step `t`, from the last `forward`; `gradient` maps outputs to the loss's gradient."""
        assert self._running
        _, _, outputs, slopes, _, drop, learn = self._running
        if drop:
            drop.run()
        slopes[:] = gradient(outputs)
        learn.run(lr, t - 1)

    def __getstate__(self) -> dict[str, Any]:
        self._write_back()
        return vars(self) | {"_running": None}

    @abstractmethod
    def _resize(self, n_inputs: int, n_outputs: int) -> None: ...

    @abstractmethod
    def _add_to(self, program: Program) -> Place: ...

    def _start(self, n_inputs: int) -> _Running:
        program = Program(n_inputs, 1, self.dtype)
        last = self._add_to(program)
        program.allocate()
        again = program.forward[program.first_dropout :] if program.first_dropout else []
        self._running = _Running(
            program,
            program.values(program.inputs, 1)[0],
            program.values(last, 1)[0],
            program.gradient(last, 1)[0],
            program.bind(program.inference),
            program.bind(again) if again else None,
            program.bind([*program.backward, *program.update]),
        )
        return self._running

    def _write_back(self) -> None:
        if self._running:
            self._running.program.write_back()


class HybridNetwork(_Network):
    """`make(n_features)` builds the batch hybrid, whose circuit and shape this takes over."""

    dtype = np.float32  # the circuit's

    def __init__(self, make: Callable[[int], Hybrid], rng: Generator) -> None:
        model = make(1)
        self.rng, self.dropout = rng, model.config["dropout_p"]
        squash = _ANGLES[model.config["encoder_activation"]]
        self.encoder = _dense(model, squash, encoder_scales(model))
        self.quantum = Quantum(model.quantum)
        self.branch_width = model.branch_width
        self.branch = _hidden(model) if self.branch_width else []
        self.head = _dense(model, layers.LINEAR, HEAD)
        self.n_readouts = model.quantum.n_outputs

    @property
    def size(self) -> int:
        return (
            sum(layer.size for layer in (self.encoder, *self.branch, self.head)) + self.quantum.size
        )

    def _resize(self, n_inputs: int, n_outputs: int) -> None:
        self.encoder.resize(n_inputs, self.quantum.layer.n_inputs, self.rng)
        _grow(self.branch, n_inputs, self.branch_width, self.rng)
        self.head.resize(self.n_readouts + self.branch_width, n_outputs, self.rng)

    def _add_to(self, program: Program) -> Place:
        features = self.quantum.add_to(program, self.encoder.add_to(program, program.inputs))
        if self.dropout:
            features = program.dropout(features, self._draw)
        if self.branch:
            features = program.join(features, _in_turn(self.branch, program))
        return self.head.add_to(program, features)

    def _draw(self, mask: Floats) -> None:
        mask[:] = (self.rng.random(self.n_readouts) >= self.dropout) / (1 - self.dropout)


class ControlNetwork(_Network):
    """The classical network nearest that hybrid in live weights, matched anew at each resize."""

    dtype = np.float64

    def __init__(self, make: Callable[[int], Hybrid], rng: Generator) -> None:
        model = make(1)
        self.make, self.rng = make, rng
        self.per_output = model.head.in_features + 1
        self.layers = [*_hidden(model), _dense(model, layers.LINEAR, HEAD)]

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    def _resize(self, n_inputs: int, n_outputs: int) -> None:
        *hidden, head = self.layers
        counted, per_input = self._live
        live = (
            counted + per_input * (n_inputs - _COUNTED_INPUTS) + self.per_output * (n_outputs - 1)
        )
        width = matched_hidden(live, n_inputs, n_outputs, len(hidden))[0]
        for layer, following in pairwise(self.layers):
            layer.narrow(width, following)
        _grow(hidden, n_inputs, width, self.rng)
        head.resize(width, n_outputs, self.rng)

    def _add_to(self, program: Program) -> Place:
        return _in_turn(self.layers, program)

    def __getstate__(self) -> dict[str, Any]:
        # Counted while the circuit's file is at hand.
        return {"_live": self._live} | super().__getstate__()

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
        return [_dense(model, layers.RELU, RELU) for _ in range(2)]
    return [_dense(model, layers.TANH, TANH)]


def _grow(stack: Sequence[Dense], n_inputs: int, width: int, rng: Generator) -> None:
    for position, layer in enumerate(stack):
        layer.resize(width if position else n_inputs, width, rng)


def _in_turn(stack: Sequence[Dense], program: Program) -> Place:
    place = program.inputs
    for layer in stack:
        place = layer.add_to(program, place)
    return place
