"""The steps of one fit. A chain of known layers runs in the kernel, and any other in torch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qverdict.arrays import Floats, Ints
from qverdict.circuits import CircuitLayer
from qverdict.models.base import Chain, Classifier
from qverdict.models.fourier import FourierFeatures
from qverdict.models.hybrids import Hybrid
from qverdict.models.layers import Dropout, InputLayer, Linear, Scale
from qverdict.models.parameters import input_dtype, is_plain
from qverdict.models.spsa import Spsa
from qverdict.splits.prepared import Rows
from qverdict.training.losses import known_loss, loss_and_slopes
from qverdict.training.program import Callback, Line, Place, Program, is_compiled, python

_SCORING_ROWS = 8192
_ACTIVATIONS: dict[type, Callable[[Program, Place], Place]] = {
    nn.Tanh: Program.tanh,
    nn.Sigmoid: Program.sigmoid,
    nn.ReLU: Program.relu,
}


class NotFiniteError(ArithmeticError):
    """A loss or an output is not finite. Its one argument is the model's outputs."""


class _UnknownLayerError(TypeError):
    """The kernel cannot run this model."""


class Trainer(ABC):
    """Until `finish`, the model's weights are views of the optimiser's state."""

    def __init__(
        self, model: nn.Module, loss: nn.Module, rows: Rows, batch_size: int, lr: float
    ) -> None:
        self.model, self.loss, self.lr, self.steps = model, loss, lr, 0
        inputs, labels, self.dtype = rows.inputs, rows.labels, input_dtype(model)
        real = torch.empty(0, dtype=self.dtype).numpy().dtype
        batch_size = min(batch_size, len(labels))
        self.program = program = Program(inputs.shape[1], batch_size, real)
        self.total, self.order = np.zeros(1), np.arange(len(labels))
        lines = [program.gather(), *self._gradients()]
        if isinstance(model, Hybrid) and (spsa := model.spsa):
            lines.append(python(self._decay(spsa, len(lines) + 1)))
        self.code = program.bind(
            [*lines, *program.update], (inputs, labels, self.order), self.total
        )

    def epoch(self, order: Ints) -> float:
        """A step on each batch of the rows in this order. Returns their mean loss."""
        self.total[0], self.order[:] = 0, order
        self.code.run(float(self.lr), self.steps)
        self.steps += math.ceil(len(order) / self.program.batch_size)
        return float(self.total[0]) / len(order)

    def scorer(self, inputs: Floats) -> Callable[[], Floats]:
        """Gives the logits of these rows at the weights of the moment."""
        return partial(logits_of, self.model, inputs)

    @abstractmethod
    def keep(self) -> None:
        """Remember the present weights."""

    def finish(self) -> None:
        """Leave the model with the weights last kept."""
        self.program.release()
        del self.code  # Its callbacks refer to this trainer, and it holds the rows.
        self.model.eval()

    @abstractmethod
    def _gradients(self) -> list[Line]:
        """Allocate the program, and return the lines that take a batch to its gradients."""

    def _decay(self, spsa: Spsa, first_update: int) -> Callback:
        """Sets the pace of the circuit's weights for the step that is about to be taken."""
        own = {id(weights) for weights in spsa.layer.parameters() if weights.requires_grad}
        held = enumerate(self.program.parameters, first_update)
        updates = [line for line, (weights, _) in held if id(weights) in own]
        return lambda _: self.code.instructions["scale"].put(updates, spsa.gain)

    def _slopes(self, logits: Floats) -> Floats:
        n = len(logits)
        labels = self.program.values(self.program.labels, n)[:, 0]
        value, slopes = loss_and_slopes(self.loss, logits, labels)
        if not math.isfinite(value):
            raise NotFiniteError(logits)
        self.total += n * value
        return slopes


class _Compiled(Trainer):
    def scorer(self, inputs: Floats) -> Callable[[], Floats]:
        program, n = self.program, len(inputs)
        # All rows at once save on Python's calls, but with noise would draw whole bit strings.
        if not is_compiled(program.inference) and not getattr(self.model, "noise", None):
            return super().scorer(inputs)
        rows = inputs, np.zeros(n), np.arange(n)
        logits = np.empty(n * self.outputs.width)
        lines = [program.gather(), *program.inference, program.emit(self.outputs)]
        code = program.bind(lines, rows, logits)

        def score() -> Floats:
            code.run()
            return _by_row(logits, n)

        return score

    def keep(self) -> None:
        self.kept = self.program.state[0].copy()

    def finish(self) -> None:
        self.program.state[0] = self.kept
        super().finish()

    def _gradients(self) -> list[Line]:
        model, program = self.model, self.program
        if not (isinstance(model, Classifier) and is_plain(model)):
            raise _UnknownLayerError
        self.outputs = outputs = self._lower(model.chain(), program.inputs)
        held = sorted(id(each) for each, _ in program.parameters if each.dtype == self.dtype)
        if held != sorted(map(id, model.parameters())):
            raise _UnknownLayerError
        program.allocate()

        def loss(n: int) -> None:
            slopes = self._slopes(_by_row(program.values(outputs, n), n))
            program.gradient(outputs, n)[:] = slopes.reshape(n, -1)

        known = known_loss(self.loss, outputs.width)
        line = program.loss(outputs, known, loss) if known else python(loss)
        return [*program.forward, line, *program.backward]

    def _lower(self, chain: Chain, place: Place) -> Place:
        program = self.program
        noise, spsa = (getattr(self.model, name, None) for name in ("noise", "spsa"))
        layer: Any
        for layer in chain:
            kind = type(layer)
            if kind is tuple and not place.learns:
                place = program.join(*(self._lower(side, place) for side in layer))
            elif isinstance(layer, CircuitLayer):
                place = program.circuit(place, layer, noise, spsa and spsa.numpy_step)
            elif kind is FourierFeatures:
                place = program.circuit(place, layer)
            elif kind in (Linear, InputLayer, nn.Linear) and layer.bias is not None:
                matrix, _ = program.hold(layer.weight), program.hold(layer.bias)
                place = program.dense(place, matrix, float(getattr(layer, "gain", 1)))
            elif kind is Scale:
                place = program.affine(place, layer.factor)
            elif kind is Dropout:
                place = program.dropout(place, partial(_draw, layer))
            elif kind in _ACTIVATIONS:
                place = _ACTIVATIONS[kind](program, place)
            else:
                raise _UnknownLayerError
        return place


class _Autograd(Trainer):
    def keep(self) -> None:
        self.kept = {name: value.clone() for name, value in self.model.state_dict().items()}

    def finish(self) -> None:
        super().finish()
        self.model.load_state_dict(self.kept)

    def _gradients(self) -> list[Line]:
        model, program, dtype = self.model, self.program, self.dtype
        trained = [weights for weights in model.parameters() if weights.requires_grad]
        for weights in trained:
            if weights.dtype == dtype:
                program.hold(weights)
        program.allocate()
        for weights, slot in program.parameters:
            weights.grad = torch.from_numpy(program.held(slot)[1, ...])
        others = [weights for weights in trained if weights.dtype != dtype]
        optimiser = torch.optim.Adam(others, self.lr) if others else None

        def step(n: int) -> None:
            if not model.training:
                model.train()
            logits = _by_row(model(_tensor(program.values(program.inputs, n), dtype)), n)
            logits.backward(torch.from_numpy(self._slopes(logits.detach().numpy())))
            if optimiser:
                optimiser.step()
                optimiser.zero_grad()

        return [python(step)]


def trainer_for(model: nn.Module, *arguments: Any) -> Trainer:
    """The fastest `Trainer` that can take this model."""
    with suppress(_UnknownLayerError):
        return _Compiled(model.train(), *arguments)
    return _Autograd(model, *arguments)


@torch.no_grad()
def logits_of(model: nn.Module, inputs: Floats) -> Floats:
    """Float64 logits without dropout, in memory that does not grow with the rows."""
    model.eval()
    chunks = _tensor(inputs, input_dtype(model)).split(_SCORING_ROWS)
    return torch.cat([_by_row(model(chunk), len(chunk)) for chunk in chunks]).double().numpy()


def _draw(dropout: Dropout, mask: Floats) -> None:
    dropout.fill(torch.from_numpy(mask))


def _by_row(outputs: Any, n_rows: int) -> Any:
    """A vector if each row has one output, and otherwise rows x outputs."""
    return outputs.reshape(n_rows, -1) if math.prod(outputs.shape) > n_rows else outputs.reshape(-1)


def _tensor(values: np.ndarray, dtype: torch.dtype) -> Tensor:
    # A copy in torch's own aligned memory: BLAS rounds differently at other alignments.
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype)
