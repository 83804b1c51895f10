"""A network as instructions for the kernel, with the memory that they work in."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numba import typeof
from torch import nn

from qverdict.arrays import Floats, Ints
from qverdict.circuits import CircuitLayer, DeviceNoise
from qverdict.circuits.simulator import Pullback
from qverdict.circuits.simulator.compiled import Compiled
from qverdict.training import kernel as ops
from qverdict.training.kernel import INSTRUCTION, Instruction, execute

Callback = Callable[[int], object]
"""Python's part of a step. It is given the number of rows in the batch."""
Line = tuple[Instruction, Callback | None]
CircuitStep = Callable[[Floats], tuple[Floats, Pullback]]
"""Like `CircuitLayer.numpy_step`."""
Table = tuple[Floats, Floats, Ints]
"""Inputs, labels, and the order in which to take their rows."""

_WORTH_THREADS = 3e6  # cycles a batch, beside which a call from Python costs nothing
_KERNELS: dict[np.dtype[Any], Callable[..., int]] = {}


class Place(NamedTuple):
    """Room in memory for a batch of rows, and for their gradient."""

    start: int
    width: int
    learns: bool = True
    """Whether a weight comes before it, so that its gradient is needed."""


class Slot(NamedTuple):
    """An array of weights within the optimiser's state."""

    start: int
    shape: tuple[int, ...]


class Code:
    """Lines, bound to the arrays that they work on."""

    def __init__(
        self, lines: Sequence[Line], arrays: tuple[Any, ...], n_rows: int, batch_size: int
    ) -> None:
        self.instructions = np.array([instruction for instruction, _ in lines], INSTRUCTION)
        self._callbacks: list[Any] = [callback for _, callback in lines]
        self._n_rows, self._batch_size = n_rows, batch_size
        self._execute = _bound(self.instructions, *arrays, batch_size)

    def run(self, lr: float = 0.0, steps: int = 0) -> None:
        """`steps` is how many Adam has taken so far."""
        count, size = -1, self._batch_size
        while (count := self._execute(count + 1, lr, steps)) >= 0:
            batch, line = divmod(count, len(self._callbacks))
            self._callbacks[line](min(size, self._n_rows - batch * size))


def _bound(code: np.ndarray, state: Floats, *others: Any) -> Callable[[int, float, int], int]:
    """Numba's look at the type of each argument would take longer than a stream's step."""
    if state.dtype not in _KERNELS:
        types = tuple(map(typeof, (code, state, *others, 0, 0.0, 0)))
        _KERNELS[state.dtype] = cast(Any, execute).compile(types)
    return partial(_KERNELS[state.dtype], code, state, *others)


def python(callback: Callback) -> Line:
    return Instruction(ops.PYTHON), callback


class Program:
    """Add layers, each from the place of its inputs to a new one; then `allocate`, and `bind`."""

    def __init__(self, n_inputs: int, batch_size: int, dtype: Any) -> None:
        self.batch_size, self.dtype = batch_size, np.dtype(dtype)
        self.forward: list[Line] = []
        self.inference: list[Line] = []
        """As `forward`, without dropout or estimates."""
        self.backward: list[Line] = []
        self.update: list[Line] = []
        self.parameters: list[tuple[nn.Parameter, Slot]] = []
        self.first_dropout: int | None = None
        """Its place in `forward`."""
        self._origins: list[tuple[Slot, Floats, Floats | None]] = []
        self._circuit, self._work = Compiled.empty(dtype), np.empty(0, dtype)
        self._size = self._n_weights = 0
        self.inputs, self.labels = self._place(n_inputs, False), self._place(1, False)

    def hold(
        self, weights: Floats | nn.Parameter, pace: float = 1.0, moments: Floats | None = None
    ) -> Slot:
        """Give Adam these weights, to move at `pace` times its rate, and any moments so far.

        A torch parameter becomes a view of the state, until `release`.
        """
        slot = Slot(self._n_weights, tuple(weights.shape))
        if isinstance(weights, nn.Parameter):
            self.parameters.append((weights, slot))
            pace *= weights.requires_grad
            weights = weights.numpy(force=True)
        self._n_weights += weights.size
        self._origins.append((slot, weights, moments))
        step = Instruction(ops.ADAM, weights=slot.start, n_weights=weights.size, scale=pace)
        self.update.append((step, None))
        return slot

    def dense(self, source: Place, matrix: Slot, gain: float = 1.0) -> Place:
        """A linear layer, whose biases were held right after its matrix."""
        if matrix.shape[1] != source.width:
            raise ValueError(f"A layer of {matrix.shape[1]} inputs was given {source.width}.")
        target = self._place(matrix.shape[0])
        there = self._between(ops.DENSE, source, target, weights=matrix.start, scale=gain)
        self._add((there, None), (there._replace(op=ops.DENSE_BACK, option=source.learns), None))
        return target

    def tanh(self, source: Place) -> Place:
        return self._each(source, ops.TANH, {"op": ops.TANH_BACK})

    def relu(self, source: Place) -> Place:
        return self._each(source, ops.RELU, {"reverse": True})

    def sigmoid(self, source: Place) -> Place:
        return self.affine(self.tanh(self.affine(source, 0.5)), 0.5, 0.5)

    def affine(self, source: Place, scale: float, shift: float = 0.0) -> Place:
        return self._each(
            source, ops.AFFINE, {"reverse": True, "shift": 0}, scale=scale, shift=shift
        )

    def dropout(self, source: Place, draw: Callable[[Floats], object]) -> Place:
        """`draw` fills each batch's mask."""
        mask = self._place(source.width)
        self.first_dropout = self.first_dropout or len(self.forward)
        self.forward.append(python(lambda n: draw(self.values(mask, n))))
        target = self._each(source, ops.MASK, {"reverse": True}, option=mask.start)
        self.inference[-1] = self._between(ops.AFFINE, source, target), None
        return target

    def join(self, left: Place, right: Place) -> Place:
        target = self._place(left.width + right.width)
        for source, column in (left, 0), (right, left.width):
            there = self._between(ops.COPY, source, target, option=column)
            self._add((there, None), (there._replace(reverse=True), None))
        return target

    def circuit(
        self,
        source: Place,
        layer: CircuitLayer,
        noise: DeviceNoise | None = None,
        estimate: CircuitStep | None = None,
        moments: Sequence[Floats] = (),
    ) -> Place:
        """The kernel calls the simulator where it can. In training, `estimate` replaces it."""
        first = self._n_weights
        slots = [self.hold(w, 1.0, own) for w, own in zip_longest(layer.parameters(), moments)]
        learns = source.learns or any(weights.requires_grad for weights in layer.parameters())
        target, pullbacks = self._place(layer.n_outputs, learns), deque[Any](maxlen=1)

        def there(step: CircuitStep, n: int) -> None:
            self.values(target, n)[:], pullback = step(self.values(source, n))
            pullbacks.append(pullback)

        def back(n: int) -> None:
            self.gradient(source, n)[:], gradients = pullbacks.pop()(self.gradient(target, n))
            for slot, gradient in zip(slots, gradients, strict=True):
                self.state[1, slot.start : slot.start + gradient.size] = gradient.ravel()

        exact = partial(layer.numpy_step, noise=noise) if noise else layer.numpy_step
        lines = python(partial(there, exact)), python(back)
        simulated = isinstance(layer, CircuitLayer) and not noise
        found = simulated and source.width == layer.n_inputs and layer.compiled(self.dtype)
        if found and found.cost * self.batch_size < _WORTH_THREADS:
            self._circuit, self._work = found, found.workspace(self.batch_size)
            size = self._n_weights - first
            call = self._between(ops.CIRCUIT, source, target, weights=first, n_weights=size)
            lines = (call, None), (call._replace(op=ops.CIRCUIT_BACK), None)
        if estimate and learns:
            self._add(lines[0], python(back))
            self.forward[-1] = python(partial(there, estimate))
        else:
            self._add(lines[0], lines[1] if learns else None)
        return target

    def allocate(self) -> None:
        self.memory = np.zeros(2 * self._size, self.dtype)
        self.state = np.zeros((4, self._n_weights), self.dtype)
        for slot, weights, moments in self._origins:
            held = self.held(slot)
            held[0] = weights
            if moments is not None:
                held[2:] = moments.reshape(2, *slot.shape)
        for parameter, slot in self.parameters:
            parameter.data = torch.from_numpy(self.held(slot)[0, ...])

    def write_back(self) -> None:
        """Bring the arrays that were given with moments up to date."""
        for slot, weights, moments in self._origins:
            if moments is not None:
                held = self.held(slot)
                weights[...], moments[...] = held[0], held[2:].reshape(moments.shape)

    def release(self) -> None:
        """Give the parameters memory of their own again. The program is then of no more use."""
        # Callbacks refer to it, and would keep its memory until the next full garbage collection.
        self.forward, self.inference, self.backward = [], [], []
        for weights, _ in self.parameters:
            weights.data, weights.grad = weights.data.clone(), None

    def held(self, slot: Slot) -> Floats:
        """A view of these weights, their gradient and their two moments, along the first axis."""
        size = math.prod(slot.shape)
        return self.state[:, slot.start : slot.start + size].reshape(4, *slot.shape)

    def values(self, place: Place, n_rows: int) -> Floats:
        return self.memory[place.start :][: n_rows * place.width].reshape(n_rows, place.width)

    def gradient(self, place: Place, n_rows: int) -> Floats:
        return self.values(place._replace(start=self._size + place.start), n_rows)

    def gather(self) -> Line:
        """Fetches the next batch of the rows that `bind` is given."""
        return self._between(ops.GATHER, self.inputs, self.labels), None

    def emit(self, outputs: Place) -> Line:
        """Writes each batch's outputs to the results."""
        return Instruction(ops.EMIT, outputs.start, outputs.width), None

    def loss(self, outputs: Place, known: tuple[int, float, float], fail: Callback) -> Line:
        """Adds a `known_loss` to the first result, or calls `fail` if it is not finite."""
        fields = dict(zip(("option", "scale", "shift"), known, strict=True))
        return self._between(ops.LOSS, outputs, self.labels, **fields), fail

    def bind(
        self, lines: Sequence[Line], rows: Table | None = None, results: Floats | None = None
    ) -> Code:
        """`lines` for each batch of `rows`. Without those, for the one row that is in memory."""
        inputs, labels, order = rows or (np.zeros((1, self.inputs.width)), [0], [0])
        if inputs.shape != (len(labels), self.inputs.width):  # The kernel checks nothing.
            raise ValueError(f"{len(labels)} labels have inputs of shape {inputs.shape}.")
        written = np.empty(0) if results is None else results
        given: Iterable[tuple[Any, Any]]
        given = (inputs, self.dtype), (labels, self.dtype), (order, np.int64), (written, float)
        arrays = (np.require(values, dtype, ["C", "A", "W"]) for values, dtype in given)
        memory = self.state, self.memory, self._circuit, self._work
        return Code(lines, (*memory, *arrays), len(order), self.batch_size)

    def _place(self, width: int, learns: bool = True) -> Place:
        start, self._size = self._size, self._size + self.batch_size * width
        return Place(start, width, learns)

    def _between(self, op: int, source: Place, target: Place, **fields: Any) -> Instruction:
        return Instruction(op, source.start, source.width, target.start, target.width, **fields)

    def _each(self, source: Place, op: int, back: dict[str, Any], **fields: Any) -> Place:
        """An operation on each value alone. `back` is how the way back differs."""
        target = self._place(source.width, source.learns)
        there = self._between(op, source, target, **fields)
        self._add((there, None), (there._replace(**back), None) if source.learns else None)
        return target

    def _add(self, there: Line, back: Line | None) -> None:
        self.forward.append(there)
        self.inference.append(there)
        self.backward[:0] = [back] if back else []


def is_compiled(lines: Iterable[Line]) -> bool:
    return all(instruction.op != ops.PYTHON for instruction, _ in lines)
