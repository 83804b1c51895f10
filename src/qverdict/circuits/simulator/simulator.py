"""A traced circuit, ready to run on arrays or inside torch's autograd."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits.simulator.assembler import assemble
from qverdict.circuits.simulator.kernel import vector_bytes
from qverdict.circuits.simulator.measurements import measure
from qverdict.circuits.simulator.readouts import Readouts, sample
from qverdict.circuits.simulator.runner import FlatPullback, Runner
from qverdict.circuits.simulator.tracer import Trace, Word
from qverdict.errors import InputError

Pullback = Callable[[Floats], tuple[Floats, list[Floats]]]
HELD_AMPLITUDES = 2**21  # at once, however many rows there are


class Simulator:
    """Its methods on arrays take the rows and weights that `operands` gives."""

    def __init__(self, trace: Trace, dtype: np.dtype[Any]) -> None:
        self.trace, self.dtype = trace, dtype
        self.readouts = Readouts(trace.observables)
        self.needs_torch = bool(trace.preamble or trace.spectra or trace.bits)

    def run(
        self, rows: Tensor, weights: Sequence[Tensor], shots: int | None, seed: int | None
    ) -> Tensor:
        """Readouts with gradients. With shots, the gradient is that of their expectation."""
        operands = self.operands(rows, weights)
        if self.trace.spectra:
            return self._from_states(*operands)
        if torch.is_grad_enabled() and (
            rows.requires_grad or any(weight.requires_grad for weight in weights)
        ):
            return _Adjoint.apply(partial(self.step, shots=shots, seed=seed), *operands)
        table, *arrays = _arrays(operands)
        if shots:
            return torch.from_numpy(self.sample(table, arrays, shots, seed))
        table, flat = self._copies(table, arrays)
        return torch.from_numpy(self.readouts.mix([r.values(table, flat) for r in self.runners]))

    def operands(self, rows: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
        operands = self.trace.preamble(rows, weights) if self.trace.preamble else [rows, *weights]
        if self.trace.bits:
            table, *arrays = _arrays(operands)
            table, flat = self._copies(table, arrays)
            for per_row, place in self.trace.bits:
                if wrong := set(np.ravel(table[:, place] if per_row else flat[place])) - {0, 1}:
                    raise InputError(f"A basis state must consist of 0 and 1, not {wrong.pop()}.")
        return operands

    def step(
        self, rows: Floats, weights: Sequence[Floats], shots: int | None, seed: int | None
    ) -> tuple[Floats, Pullback]:
        step = self.runners[0].step if self.readouts.plain else self._mixed_step
        values, pullback = self._step(step, rows, weights)
        return self.sample(rows, weights, shots, seed) if shots else values, pullback

    def _from_states(self, rows: Tensor, *weights: Tensor) -> Tensor:
        step = partial(self._step, self._exporter.step)
        parts = rows.split(max(1, HELD_AMPLITUDES >> len(self.trace.wires)))
        spectra = self.trace.spectra
        return torch.cat([measure(_Adjoint.apply(step, part, *weights), spectra) for part in parts])

    def _step(
        self,
        step: Callable[[Floats, Floats], tuple[Floats, FlatPullback]],
        rows: Floats,
        weights: Sequence[Floats],
    ) -> tuple[Floats, Pullback]:
        values, flat_pullback = step(*self._copies(rows, weights))
        shape = values.shape

        def pullback(grad_values: Floats) -> tuple[Floats, list[Floats]]:
            grad = np.array(grad_values, self.dtype, order="C").reshape(shape)
            grad_rows, grad_flat = flat_pullback(grad)
            return grad_rows, _split(grad_flat, weights)

        return values, pullback

    def sample(
        self, rows: Floats, weights: Sequence[Floats], shots: int, seed: int | None
    ) -> Floats:
        table, flat = self._copies(rows, weights)
        wires, generator = self.trace.wires, np.random.default_rng(seed)
        at_once = max(1, HELD_AMPLITUDES >> len(wires))
        means = []
        for runner, words in zip(self._samplers, self.readouts.groups, strict=True):
            parts = np.split(table, range(at_once, len(table), at_once))
            states = (_complex(runner.values(part, flat)) for part in parts)
            means.append(np.vstack([sample(s, words, wires, shots, generator) for s in states]))
        return self.readouts.mix(means)

    def states(self, rows: Tensor, weights: Sequence[Tensor]) -> NDArray[np.complexfloating]:
        table, *arrays = _arrays(self.operands(rows, weights))
        return _complex(self._exporter.values(*self._copies(table, arrays)))

    @cached_property
    def runners(self) -> list[Runner]:
        return [self._runner(words, export=False) for words in self.readouts.groups]

    @cached_property
    def _samplers(self) -> list[Runner]:
        return [self._runner(words, export=True) for words in self.readouts.groups]

    @cached_property
    def _exporter(self) -> Runner:
        return self._runner([], export=True)

    def _mixed_step(self, table: Floats, flat: Floats) -> tuple[Floats, FlatPullback]:
        values, pullbacks = zip(*(r.step(table, flat) for r in self.runners), strict=True)

        def pullback(grad: Floats) -> tuple[Floats, Floats]:
            parts = zip(pullbacks, self.readouts.unmix(grad), strict=True)
            by_rows, by_weights = zip(*(back(part) for back, part in parts), strict=True)
            return np.sum(by_rows, axis=0), np.sum(by_weights, axis=0)

        return self.readouts.mix(values), pullback

    def _runner(self, words: Sequence[Word], export: bool) -> Runner:
        lanes = vector_bytes() // self.dtype.itemsize
        return Runner(assemble(self.trace, words, self.dtype, lanes, export))

    def _copies(self, rows: Floats, weights: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Contiguous, and safe from an optimiser's step between the way there and the way back."""
        flat = np.concatenate(weights or [np.empty(0)], axis=None, dtype=self.dtype)
        return np.array(rows, self.dtype, order="C"), flat


class _Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, step: Callable[..., tuple[Floats, Pullback]], *operands: Tensor
    ) -> Tensor:
        rows, *weights = _arrays(operands)
        values, ctx.pullback = step(rows, weights)
        return torch.from_numpy(values)

    @staticmethod
    def backward(ctx: Any, *grad_values: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError(
                'The fast simulator gives first derivatives only. Pass device_name="default.qubit" '
                "(or use qml.qnn.TorchLayer) to differentiate with create_graph=True."
            )
        grad_rows, grad_weights = ctx.pullback(grad_values[0].numpy(force=True))
        return None, torch.from_numpy(grad_rows), *map(torch.from_numpy, grad_weights)


def _arrays(tensors: Sequence[Tensor]) -> list[Floats]:
    return [tensor.numpy(force=True) for tensor in tensors]


def _split(flat: Floats, like: Sequence[Floats]) -> list[Floats]:
    parts, start = [], 0
    for array in like:
        parts.append(flat[start : start + array.size].reshape(array.shape))
        start += array.size
    return parts


def _complex(pairs: Floats) -> NDArray[np.complexfloating]:
    return pairs.view(np.result_type(pairs.dtype, np.complex64))
