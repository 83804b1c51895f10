"""The shortest way from a small batch to the kernel and back.

Such a step takes the kernel microseconds, and each conversion or call on the way costs as much. So
tensors are read by address, and one allocation holds all that the way back needs.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qverdict.arrays import Floats, Ints
from qverdict.circuits.ansatz import Ansatz
from qverdict.circuits.backend import Backend
from qverdict.circuits.circuit import Circuit
from qverdict.circuits.simulator import compiled
from qverdict.circuits.simulator.compiled import ALIGNMENT, address_of, call, copy_bytes
from qverdict.circuits.simulator.runner import Runner
from qverdict.circuits.simulator.selection import simulator_for
from qverdict.circuits.simulator.simulator import Pullback, refuse_second_derivatives
from qverdict.compiling import kernel

Arguments = tuple[int, int, int, int, int, int, int]  # the first of `_there` and of `_back`
MOST_BYTES = 2**20  # Beyond this, the way matters little and fresh memory costs more.


class Direct:
    """For a built-in circuit, whose trace never goes stale. It turns down what it cannot take."""

    def __init__(self, source: Circuit, backend: Backend, dtype: torch.dtype) -> None:
        self.source, self.backend, self.dtype, self._most_rows = source, backend, dtype, 0
        simulator = backend.reason or simulator_for(source, dtype)
        if not isinstance(source.function, Ansatz) or len(source.weight_shapes) != 1:
            return
        if isinstance(simulator, str) or simulator.needs_torch:
            return
        runner = simulator.runner
        assert isinstance(runner, Runner)
        self._runner = runner  # held, since it owns what is at these addresses
        self._real, [(_, self._shape)] = simulator.dtype, source.weight_shapes
        circuit, n_inputs, n_weights = runner.compiled, source.n_inputs, math.prod(self._shape)
        self._n_inputs = n_inputs
        self._n_outputs = circuit.n_outputs

        def arguments(code: Ints, stride: int) -> Arguments:
            places = circuit.address, code.ctypes.data, len(code), circuit.constants.ctypes.data
            return *places, n_weights, circuit.scratch_size, stride

        self._there = arguments(circuit.there, circuit.tile_vectors)
        self._back = arguments(circuit.back, circuit.tile_vectors)
        self._again = arguments(circuit.both, 0)
        self._per_row = n_inputs + circuit.tile_vectors
        idle_lanes = circuit.tile_vectors * circuit.lanes
        self._fixed = n_weights + circuit.scratch_size + idle_lanes + ALIGNMENT
        room = (MOST_BYTES // self._real.itemsize - self._fixed) // self._per_row
        self._most_rows = min(room, runner.most_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing elsewhere, so a copy is None."""
        return type(None), ()

    def run(self, rows: Tensor, weights: Tensor) -> Tensor | None:
        """Readouts with gradients, or None if these need the longer way."""
        if self._takes(rows.shape, weights) and self._is_dense(rows):
            try:
                return _Direct.apply(self, rows, weights)
            except RuntimeError:  # Torch refuses it under forward mode and its other transforms.
                return None
        return None

    def step(self, rows: Floats, weights: Tensor) -> tuple[Floats, Pullback] | None:
        """The same for `numpy_step`."""
        if not self._takes(rows.shape, weights) or rows.dtype != self._real:
            return None
        made = _Call(self, np.ascontiguousarray(rows), len(rows), weights)

        def pullback(grad_values: Floats) -> tuple[Floats, list[Floats]]:
            grad = np.ascontiguousarray(grad_values, self._real).reshape(made.values.shape)
            grad_rows, grad_weights = made.back(grad)
            return grad_rows, [grad_weights]

        return made.values, pullback

    def _takes(self, shape: tuple[int, ...], weights: Tensor) -> bool:
        fits = len(shape) == 2 and 0 < shape[0] <= self._most_rows and shape[1] == self._n_inputs
        return fits and weights.shape == self._shape and self._is_dense(weights)

    def _is_dense(self, tensor: Tensor) -> bool:
        """Whether its numbers lie at its address, in order and of our type."""
        return (
            tensor.dtype is self.dtype
            and tensor.is_cpu
            and tensor.is_contiguous()
            and not tensor.is_neg()
        )


class _Call:
    """One way there. Rows and gradients are dense arrays or their addresses."""

    __slots__ = ("_code", "_direct", "_work", "values")

    def __init__(self, direct: Direct, rows: Floats | int, n_rows: int, weights: Tensor) -> None:
        self._direct, self._code = direct, direct._back
        self._work = work = np.empty(direct._fixed + direct._per_row * n_rows, direct._real)
        self.values = values = np.empty((n_rows, direct._n_outputs), direct._real)
        if not _there(*direct._there, direct._n_inputs, rows, weights.data_ptr(), values, work):
            raise RuntimeError("The tensor has no memory of its own.")

    def back(self, grad: Floats | int) -> tuple[Floats, Floats]:
        direct = self._direct
        code, self._code = self._code, direct._again  # The way back uses up the states.
        grad_rows = np.zeros((len(self.values), direct._n_inputs), direct._real)
        grad_weights = np.zeros(direct._shape, direct._real)
        _back(*code, direct._n_outputs, grad, grad_rows, grad_weights, self._work)
        return grad_rows, grad_weights


class _Direct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, direct: Direct, rows: Tensor, weights: Tensor) -> Tensor:
        ctx.made = made = _Call(direct, rows.data_ptr(), rows.shape[0], weights)
        return torch.from_numpy(made.values)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor, Tensor]:
        refuse_second_derivatives()
        grad, made = grads[0], ctx.made
        # A tensor that torch knows to be all zeros has no address.
        given = made._direct._is_dense(grad) and grad.data_ptr()
        grad_rows, grad_weights = made.back(given or np.ascontiguousarray(grad.numpy(force=True)))
        return None, torch.from_numpy(grad_rows), torch.from_numpy(grad_weights)


# `work` holds a copy of the weights, one of the rows, the scratch, and the states.
@kernel(uses=[compiled], nogil=True)
def _there(  # type: ignore[no-untyped-def]
    function, code, length, constants, n_weights, scratch_size, stride, n_inputs,
    rows, weights, values, work,
):  # fmt: skip
    if not address_of(rows) or not weights:
        return False
    (n_rows, n_outputs), size, start = values.shape, work.itemsize, address_of(work)
    table = start + n_weights * size
    scratch = table + n_rows * n_inputs * size
    copy_bytes(start, weights, n_weights * size)
    copy_bytes(table, address_of(rows), n_rows * n_inputs * size)
    places = (code, constants, start, 0, table, 0, values, 0, scratch)
    states = scratch + scratch_size * size
    call(function, (*places, states, length, n_rows, n_inputs, n_outputs, n_outputs, stride))
    return True


@kernel(uses=[compiled], nogil=True)
def _back(  # type: ignore[no-untyped-def]
    function, code, length, constants, n_weights, scratch_size, stride, n_outputs,
    grad, grad_rows, grad_weights, work,
):  # fmt: skip
    (n_rows, n_inputs), size, start = grad_rows.shape, work.itemsize, address_of(work)
    table = start + n_weights * size
    scratch = table + n_rows * n_inputs * size
    places = (code, constants, start, grad_weights, table, grad_rows, 0, grad, scratch)
    states = scratch + scratch_size * size
    call(function, (*places, states, length, n_rows, n_inputs, n_outputs, 0, stride))
