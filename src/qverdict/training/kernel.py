"""The one compiled function of training: an interpreter that runs a program on batch after batch.

For models this small, a call to torch or NumPy costs more than the arithmetic behind it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from qverdict.arrays import Floats, Ints
from qverdict.circuits.simulator import compiled
from qverdict.compiling import kernel
from qverdict.training import losses
from qverdict.training.losses import compiled_loss

PYTHON, GATHER, EMIT, LOSS, ADAM, CIRCUIT, CIRCUIT_BACK, DENSE, DENSE_BACK = range(9)
TANH, TANH_BACK, RELU, AFFINE, MASK, COPY = range(9, 15)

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
    n_weights: int = 0
    option: int = 0
    """A kind of loss, a mask's place, a column, or whether the source's gradient is wanted."""
    reverse: bool = False
    """Whether to apply it to the gradients, from target to source: a linear map's way back."""
    scale: float = 1.0
    shift: float = 0.0


INSTRUCTION = np.dtype(list(Instruction.__annotations__.items()))


@kernel(uses=[losses, compiled], error_model="numpy", nogil=True, no_cfunc_wrapper=True)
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
    half, n_weights = len(memory) // 2, state.shape[1]
    for count in range(start, -(-len(order) // batch_size) * len(code)):
        batch, it = count // len(code), code[count % len(code)]
        op, n_in, n_out, scale, shift = it.op, it.n_in, it.n_out, it.scale, it.shift
        if op == PYTHON:
            return count
        first = batch * batch_size
        n = min(batch_size, len(order) - first)
        x, dx = _view(memory, it.source, (n, n_in)), _view(memory, half + it.source, (n, n_in))
        y, dy = _view(memory, it.target, (n, n_out)), _view(memory, half + it.target, (n, n_out))
        w = _view(state, it.weights, (it.n_weights,))
        dw = _view(state, n_weights + it.weights, (it.n_weights,))
        if it.reverse:
            x, y, n_in, n_out = dy, dx, n_out, n_in
        xs, dxs = _view(x, 0, (x.size,)), _view(dx, 0, (dx.size,))
        ys, dys = _view(y, 0, (y.size,)), _view(dy, 0, (dy.size,))
        if op == GATHER:
            for row in range(n):
                chosen = order[first + row]
                y[row, 0] = labels[chosen]
                for i in range(n_in):
                    x[row, i] = inputs[chosen, i]
        elif op == EMIT:
            into = _view(results, first * n_in, xs.shape)
            for i in range(len(xs)):
                into[i] = xs[i]
        elif op == LOSS:
            value = compiled_loss(it.option, scale, shift, x, ys, dx)
            if not math.isfinite(value):
                return count
            results[0] += n * value
        elif op == ADAM:
            means = _view(state, 2 * n_weights + it.weights, w.shape)
            squares = _view(state, 3 * n_weights + it.weights, w.shape)
            _adam(w, dw, means, squares, scale * lr, steps + batch + 1)
        elif op == CIRCUIT:
            compiled.forward(circuit, x, w, y, work)
        elif op == CIRCUIT_BACK:
            compiled.backward(circuit, x, w, dy, dx, dw, work)
        elif op == DENSE:
            np.dot(x, _view(w, 0, (n_out, n_in)).T, y)
            biases = _view(w, n_out * n_in, (n_out,))
            for row in range(n):
                for i in range(n_out):
                    y[row, i] = scale * y[row, i] + biases[i]
        elif op == DENSE_BACK:
            grad_biases = _view(dw, n_out * n_in, (n_out,))
            for row in range(n):
                for i in range(n_out):
                    grad_biases[i] += dy[row, i]
                    dy[row, i] *= scale
            np.dot(dy.T, x, _view(dw, 0, (n_out, n_in)))
            if it.option:
                np.dot(dy, _view(w, 0, (n_out, n_in)), dx)
        elif op == TANH:
            for i in range(len(xs)):
                ys[i] = _tanh(xs[i])
        elif op == TANH_BACK:
            for i in range(len(xs)):
                dxs[i] = dys[i] * (1 - ys[i] * ys[i])
        elif op == RELU:  # and its way back, since both pass what the inputs' signs let through
            signs = _view(memory, it.source, xs.shape)
            for i in range(len(xs)):
                ys[i] = 0 if signs[i] <= 0 else xs[i]
        elif op == AFFINE:
            for i in range(len(xs)):
                ys[i] = scale * xs[i] + shift
        elif op == MASK:
            mask = _view(memory, it.option, xs.shape)
            for i in range(len(xs)):
                ys[i] = mask[i] * xs[i]
        else:  # COPY, between a place and some columns of a wider one
            read, write = (it.option, 0) if n_in > n_out else (0, it.option)
            for row in range(n):
                for i in range(min(n_in, n_out)):
                    y[row, write + i] = x[row, read + i]
    return -1


def _view_of(typing_context: Any, array: Any, start: Any, shape: Any) -> Any:
    """The numbers of `array` from `start` on, in this shape, unchecked.

    Slicing and reshaping would double the time that the kernel takes to compile.
    """
    kind = types.Array(array.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.make_array(array)(context, builder, args[0])
        sizes = [builder.extract_value(args[2], i) for i in range(len(shape))]
        strides = [builder.mul(size, whole.itemsize) for size in sizes[1:]] + [whole.itemsize]
        view = context.make_array(kind)(context, builder)
        data = builder.gep(whole.data, [args[1]])
        context.populate_array(
            view, data=data, shape=sizes, strides=strides, itemsize=whole.itemsize, meminfo=None
        )
        return view._getvalue()

    return kind(array, types.intp, shape), generate


_view: Callable[[Floats, int, tuple[int, ...]], Floats] = cast(Any, intrinsic(_view_of))


@register_jitable(error_model="numpy")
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


@register_jitable(error_model="numpy")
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
