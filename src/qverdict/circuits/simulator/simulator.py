"""A traced circuit, ready to run on arrays or inside torch's autograd."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits.backend import MAX_QUBITS
from qverdict.circuits.simulator.cones import ANY, Cones, Factors, LightCone
from qverdict.circuits.simulator.planning import exporting, measuring
from qverdict.circuits.simulator.readouts import Readouts, agreeing, sample, sample_apart
from qverdict.circuits.simulator.runner import Runner
from qverdict.circuits.simulator.spectra import HELD_AMPLITUDES, SpectralRunner
from qverdict.circuits.simulator.tracer import Trace
from qverdict.errors import InputError

Pullback = Callable[[Floats], tuple[Floats, list[Floats]]]


class Simulator:
    """Its methods on arrays take the rows and weights that `operands` gives."""

    def __init__(self, trace: Trace, dtype: np.dtype[Any]) -> None:
        self.trace, self.dtype = trace, dtype
        self.readouts = Readouts(trace.observables)
        self.is_wide = len(trace.wires) > MAX_QUBITS
        self.needs_torch = bool(trace.preamble or trace.bits)

    def run(
        self, rows: Tensor, weights: Sequence[Tensor], shots: int | None, seed: int | None
    ) -> Tensor:
        """Readouts with gradients. With shots, the gradient is that of their expectation."""
        operands = self.operands(rows, weights)
        if torch.is_grad_enabled() and (
            rows.requires_grad or any(weight.requires_grad for weight in weights)
        ):
            return _Adjoint.apply(partial(self.step, shots=shots, seed=seed), *operands)
        table, *arrays = _arrays(operands)
        if shots:
            return torch.from_numpy(self.sample(table, arrays, shots, seed))
        return torch.from_numpy(self.readouts.mix(self.runner.values(*self._copies(table, arrays))))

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
        values, pullback = self._step(rows, weights)
        return self.sample(rows, weights, shots, seed) if shots else values, pullback

    def sample(
        self, rows: Floats, weights: Sequence[Floats], shots: int, seed: int | None
    ) -> Floats:
        table, flat = self._copies(rows, weights)
        wires, generator = self.trace.wires, np.random.default_rng(seed)
        if self.is_wide:  # There is no whole state to draw bit strings from.
            return self.readouts.mix(
                sample_apart(self.runner.values(table, flat), shots, generator)
            )
        at_once = max(1, HELD_AMPLITUDES >> len(wires))
        means = np.empty((len(table), len(self.readouts.words)), self.dtype)
        for runner, columns in self._samplers:
            words = [self.readouts.words[column] for column in columns]
            for start in range(0, len(table), at_once):
                states = _complex(runner.values(table[start : start + at_once], flat))
                means[start : start + at_once, columns] = sample(
                    states, words, wires, shots, generator
                )
        return self.readouts.mix(means)

    def states(self, rows: Tensor, weights: Sequence[Tensor]) -> NDArray[np.complexfloating]:
        table, *arrays = _arrays(self.operands(rows, weights))
        return _complex(self._exporter.values(*self._copies(table, arrays)))

    def light_cones(self) -> list[LightCone]:
        """One for each output."""
        wires = self.trace.wires
        readouts: list[Factors] = [frozenset().union(*own) for own in self.trace.observables]
        readouts += [[(wires[k], ANY) for k in own.qubits] for own in self.trace.spectra]
        cones = Cones(wires, self.trace.gates, readouts, self.trace.state_wires)
        sizes = [
            2 ** len(own.qubits) if own.eigenvalues is None else 1 for own in self.trace.spectra
        ]
        sizes = sizes or [1] * len(readouts)
        return [cone for k, size in enumerate(sizes) for cone in [cones.joined([k])] * size]

    @cached_property
    def cones(self) -> Cones:
        """Those of what is measured: Pauli words, or else whole measurements."""
        wires = self.trace.wires
        whole = [[(wires[k], ANY) for k in own.qubits] for own in self.trace.spectra]
        readouts: Sequence[Factors] = whole or self.readouts.words
        return Cones(wires, self.trace.gates, readouts, self.trace.state_wires)

    @cached_property
    def runner(self) -> Runner | SpectralRunner:
        if self.trace.spectra:
            return SpectralRunner(self.trace, self.cones, self.dtype)
        return Runner(measuring(self.trace, self.readouts.words, self.cones, self.dtype))

    @cached_property
    def of_paulis(self) -> "Simulator":
        """The same gates, with X, Y and Z of each wire as the readouts."""
        words = [frozenset([(wire, pauli)]) for wire in self.trace.wires for pauli in "XYZ"]
        trace = replace(self.trace, observables=[{word: 1.0} for word in words], spectra=[])
        return Simulator(trace, self.dtype)

    @cached_property
    def _samplers(self) -> list[tuple[Runner, list[int]]]:
        words = self.readouts.words
        return [
            (Runner(exporting(self.trace, [words[k] for k in columns], self.dtype)), columns)
            for columns in agreeing(words)
        ]

    @cached_property
    def _exporter(self) -> Runner:
        return Runner(exporting(self.trace, [], self.dtype))

    def _step(self, rows: Floats, weights: Sequence[Floats]) -> tuple[Floats, Pullback]:
        runner, readouts = self.runner, self.readouts
        values, flat_pullback = runner.step(*self._copies(rows, weights))
        values = readouts.mix(values)
        shape = values.shape

        def pullback(grad_values: Floats) -> tuple[Floats, list[Floats]]:
            grad = np.array(grad_values, self.dtype, order="C").reshape(shape)
            grad_rows, grad_flat = flat_pullback(readouts.unmix(grad))
            return grad_rows, _split(grad_flat, weights)

        return values, pullback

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
        refuse_second_derivatives()
        grad_rows, grad_weights = ctx.pullback(grad_values[0].numpy(force=True))
        return None, torch.from_numpy(grad_rows), *map(torch.from_numpy, grad_weights)


def refuse_second_derivatives() -> None:
    if torch.is_grad_enabled():
        raise NotImplementedError(
            'The fast simulator gives first derivatives only. Pass device_name="default.qubit" '
            "(or use qml.qnn.TorchLayer) to differentiate with create_graph=True."
        )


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
