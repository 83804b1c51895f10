"""The one compiled function of training: an interpreter that runs a program on batch after batch.

For models this small, a call to torch or NumPy costs more than the arithmetic behind it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from qverdict.arrays import Floats, Ints
from qverdict.circuits.simulator import compiled
from qverdict.compiling import kernel
from qverdict.training import losses
from qverdict.training.losses import compiled_loss

PYTHON, GATHER, EMIT, LOSS, ADAM, CIRCUIT, CIRCUIT_BACK, DENSE, DENSE_BACK = range(9)
TANH, TANH_BACK, RELU, RELU_BACK, AFFINE, MASK, COPY = range(9, 16)

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
_NEGLIGIBLE = 1e-36  # A moment left to decay would turn subnormal, which is very slow.


class Instruction(NamedTuple):
    """An operation from a source to a target: places in memory, each with a width.

    The way back has the same source and target as the way there, and fills the source's gradient.
    """

    op: int
    source: int = 0
    n_in: int = 0
    target: int = 0
    n_out: int = 0
    weights: int = 0
    """Where its weights start in the optimiser's state."""
    option: int = 0
    """A count of weights, a kind of loss, a mask's place, a column, or whether `dx` is wanted."""
    reverse: bool = False
    scale: float = 1.0
    shift: float = 0.0


INSTRUCTION = np.dtype(list(Instruction.__annotations__.items()))


@kernel(uses=[losses, compiled], error_model="numpy", nogil=True)
def execute(
    code: Any,
    state: Floats,
    memory: Floats,
    circuit: compiled.Compiled,
    work: Floats,
    inputs: Floats,
    labels: Floats,
    order: Ints,
    results: Floats,
    batch_size: int,
    start: int,
    lr: float,
    steps: int,
) -> int:
    """Run `code` on each batch of the rows in `order`, from the `start`-th instruction of them all.

    `state` has rows of weights, gradients and Adam's two moments, after `steps` steps. `memory` has
    each place's values and, half its length further on, their gradients. Returns -1 when done, or
    the count of the instruction that needs Python.
    """
    half = len(memory) // 2
    for count in range(start, -(-len(order) // batch_size) * len(code)):
        batch, it = count // len(code), code[count % len(code)]
        rows = order[batch * batch_size : (batch + 1) * batch_size]
        n, op, n_in, n_out = len(rows), it.op, it.n_in, it.n_out
        x, dx = memory[it.source :][: n * n_in], memory[half + it.source :][: n * n_in]
        y, dy = memory[it.target :][: n * n_out], memory[half + it.target :][: n * n_out]
        w, dw = state[0, it.weights :], state[1, it.weights :]
        scale, shift = it.scale, it.shift
        if op == PYTHON:
            return count
        if op == GATHER:
            for row in range(n):
                _copy(inputs[rows[row]], x[row * n_in :])
                y[row] = labels[rows[row]]
        elif op == EMIT:
            for i in range(len(x)):
                results[batch * batch_size * n_in + i] = x[i]
        elif op == LOSS:
            value = compiled_loss(it.option, scale, shift, x, y, dx)
            if not math.isfinite(value):
                return count
            results[0] += n * value
        elif op == ADAM:
            means, squares = state[2, it.weights :], state[3, it.weights :]
            _adam(w[: it.option], dw, means, squares, scale * lr, steps + batch + 1)
        elif op == CIRCUIT:
            compiled.forward(circuit, x.reshape(n, n_in), w[: it.option], y.reshape(n, n_out), work)
        elif op == CIRCUIT_BACK:
            grads = dy.reshape(n, n_out), dx.reshape(n, n_in), dw[: it.option]
            compiled.backward(circuit, x.reshape(n, n_in), w[: it.option], *grads, work)
        elif op == DENSE:
            _dense(w, scale, x.reshape(n, n_in), y.reshape(n, n_out))
        elif op == DENSE_BACK:
            grad = dy.reshape(n, n_out)
            _dense_back(dw, scale, x.reshape(n, n_in), grad)
            if it.option:
                np.dot(grad, w[: n_out * n_in].reshape(n_out, n_in), dx.reshape(n, n_in))
        elif op == TANH:
            for i in range(len(x)):
                y[i] = _tanh(x[i])
        elif op == TANH_BACK:
            for i in range(len(x)):
                dx[i] = dy[i] * (1 - y[i] * y[i])
        elif op == RELU:
            for i in range(len(x)):
                y[i] = 0 if x[i] < 0 else x[i]
        elif op == RELU_BACK:
            for i in range(len(x)):
                dx[i] = dy[i] if y[i] > 0 else 0
        else:  # These are linear, so that the way back is the same operation on the gradients.
            if it.reverse:
                x, y, n_in, n_out = dy, dx, n_out, n_in
            if op == AFFINE:
                for i in range(len(x)):
                    y[i] = scale * x[i] + shift
            elif op == MASK:
                mask = memory[it.option :]
                for i in range(len(x)):
                    y[i] = mask[i] * x[i]
            else:  # COPY, between a place and some columns of a wider one
                width = min(n_in, n_out)
                read, write = (it.option, 0) if n_in > n_out else (0, it.option)
                for row in range(n):
                    _copy(x[row * n_in + read :][:width], y[row * n_out + write :])
    return -1


_part = register_jitable(error_model="numpy")


@_part
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@_part
def _dense(weights: Floats, gain: float, inputs: Floats, outputs: Floats) -> None:
    """`weights` starts with a matrix of outputs x inputs, which the biases follow."""
    (n, n_in), n_out = inputs.shape, outputs.shape[1]
    np.dot(inputs, weights[: n_out * n_in].reshape(n_out, n_in).T, outputs)
    biases = weights[n_out * n_in :]
    for row in range(n):
        for unit in range(n_out):
            outputs[row, unit] = gain * outputs[row, unit] + biases[unit]


@_part
def _dense_back(grad_weights: Floats, gain: float, inputs: Floats, grad: Floats) -> None:
    """Leaves `grad` multiplied by the gain."""
    (n, n_in), n_out = inputs.shape, grad.shape[1]
    grad_biases = grad_weights[n_out * n_in :]
    for row in range(n):
        for unit in range(n_out):
            grad_biases[unit] += grad[row, unit]
            grad[row, unit] *= gain
    np.dot(grad.T, inputs, grad_weights[: n_out * n_in].reshape(n_out, n_in))


@_part
def _tanh(value: float) -> float:
    """To double precision in arithmetic that vectorises, which the C library's call does not.

    Lambert's continued fraction gives tanh(x / 16) as a ratio, and the angle is doubled four times.
    """
    x = (20.0 if value > 20 else -20.0 if value < -20 else value) / 16
    s = x * x
    above = x * (135135 + s * (17325 + s * (378 + s)))
    below = 135135 + s * (62370 + s * (3150 + s * 28))
    for _ in range(4):
        above, below = 2 * above * below, above * above + below * below
    return above / below


@_part
def _adam(
    weights: Floats, gradients: Floats, means: Floats, squares: Floats, lr: float, step: int
) -> None:
    """A step of `torch.optim.Adam` with its defaults, which also zeroes the gradients."""
    root = math.sqrt(1 - BETA2 ** float(step))
    rate, floor = lr * root / (1 - BETA1 ** float(step)), EPSILON * root
    for i in range(len(weights)):
        mean = BETA1 * means[i] + (1 - BETA1) * gradients[i]
        square = BETA2 * squares[i] + (1 - BETA2) * gradients[i] * gradients[i]
        weights[i] -= rate * mean / (math.sqrt(square) + floor)
        means[i] = 0.0 if abs(mean) < _NEGLIGIBLE else mean
        squares[i] = 0.0 if square < _NEGLIGIBLE else square
        gradients[i] = 0
