"""The arithmetic of one row. At this size a NumPy or torch call costs more than its work."""

import math

import numpy as np

from qverdict.arrays import Floats
from qverdict.compiling import kernel
from qverdict.training import adam
from qverdict.training.adam import BETA1, BETA2, EPSILON

LINEAR, TANH, RELU, PI_TANH, PI_SIGMOID = range(5)
WIDEST_SCORE = 5.0  # Early deviations are tiny, and would make the next value look enormous.
_NEGLIGIBLE = 1e-100  # A moment left to decay would turn subnormal, which is very slow.

jit = kernel(uses=[adam], error_model="numpy")


@jit
def forward(state: Floats, inputs: Floats, activation: int) -> Floats:
    """`state[0]` has a row for each unit: its bias, then its weights."""
    weights = state[0]
    outputs = np.empty(len(weights))
    for unit in range(len(weights)):
        total = weights[unit, 0]
        for i in range(len(inputs)):
            total += weights[unit, i + 1] * inputs[i]
        outputs[unit] = _activate(total, activation)
    return outputs


@jit
def backward(
    state: Floats, inputs: Floats, outputs: Floats, grad: Floats, activation: int, lr: float, t: int
) -> Floats:
    """Take Adam's `t`-th step on a layer, and return the gradient of its inputs."""
    rate, floor = _corrections(lr, t)
    grad_inputs = np.zeros(len(inputs))
    for unit in range(len(outputs)):
        delta = grad[unit] * _slope(outputs[unit], activation)
        weights, first, second = state[0, unit], state[1, unit], state[2, unit]
        for i in range(len(inputs)):
            grad_inputs[i] += delta * weights[i + 1]
        _adam(weights, first, second, 0, delta, rate, floor)
        for i in range(len(inputs)):
            _adam(weights, first, second, i + 1, delta * inputs[i], rate, floor)
    return grad_inputs


@jit
def descend(weights: Floats, moments: Floats, grad: Floats, lr: float, t: int) -> None:
    """Adam's `t`-th step on a vector."""
    rate, floor = _corrections(lr, t)
    first, second = moments[0], moments[1]
    for i in range(len(weights)):
        _adam(weights, first, second, i, grad[i], rate, floor)


@jit
def probabilities(logits: Floats, n_classes: int) -> Floats:
    """Softmax with the first class held at 0, so that two classes need one logit."""
    scores = np.zeros(n_classes)
    scores[1:] = logits[: n_classes - 1]
    scores = np.exp(scores - scores.max())
    return scores / scores.sum()


@jit
def standardise(values: Floats, stats: Floats) -> Floats:
    """`stats` holds counts, means and squared deviations; a count of -1 marks a one-hot column."""
    scores = np.zeros(len(values))
    for i in range(len(values)):
        if not math.isfinite(values[i]):
            continue
        if stats[0, i] < 0:
            scores[i] = values[i]
        elif stats[2, i] > 0:
            score = (values[i] - stats[1, i]) / math.sqrt(stats[2, i] / stats[0, i])
            scores[i] = min(max(score, -WIDEST_SCORE), WIDEST_SCORE)
    return scores


@jit
def observe(values: Floats, stats: Floats) -> None:
    for i in range(len(values)):
        if math.isfinite(values[i]) and stats[0, i] >= 0:
            stats[0, i] += 1
            gap = values[i] - stats[1, i]
            stats[1, i] += gap / stats[0, i]
            stats[2, i] += gap * (values[i] - stats[1, i])


@jit
def _activate(total: float, activation: int) -> float:
    if activation == TANH:
        return math.tanh(total)
    if activation == RELU:
        return max(total, 0.0)
    if activation == PI_TANH:
        return math.pi * math.tanh(total)
    if activation == PI_SIGMOID:
        return math.pi / (1 + math.exp(-total))
    return total


@jit
def _slope(output: float, activation: int) -> float:
    if activation == TANH:
        return 1 - output * output
    if activation == RELU:
        return 1.0 if output > 0 else 0.0
    if activation == PI_TANH:
        return math.pi - output * output / math.pi
    if activation == PI_SIGMOID:
        return output * (1 - output / math.pi)
    return 1.0


@jit
def _corrections(lr: float, t: int) -> tuple[float, float]:
    """Adam's two bias corrections, folded into its rate and its epsilon."""
    root = math.sqrt(1 - BETA2**t)
    return lr * root / (1 - BETA1**t), EPSILON * root


@kernel(uses=[adam], error_model="numpy", inline="always")
def _adam(
    weights: Floats, first: Floats, second: Floats, i: int, grad: float, rate: float, floor: float
) -> None:
    mean = BETA1 * first[i] + (1 - BETA1) * grad
    square = BETA2 * second[i] + (1 - BETA2) * grad * grad
    first[i] = mean if abs(mean) > _NEGLIGIBLE else 0.0
    second[i] = square if square > _NEGLIGIBLE else 0.0
    weights[i] -= rate * mean / (math.sqrt(square) + floor)
