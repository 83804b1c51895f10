"""Adam over one flat buffer. For models this small, torch's costs more than the circuit does."""

import math
from collections.abc import Iterable

import torch
from torch import nn

from qverdict.arrays import Floats
from qverdict.compiling import kernel

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """`torch.optim.Adam` with its defaults. Until `release`, the weights are views of a buffer."""

    def __init__(self, weights: Iterable[nn.Parameter], lr: float) -> None:
        self.weights = [weight for weight in weights if weight.requires_grad]
        self.lr, self.steps = lr, 0
        self.states = [
            _flattened([weight for weight in self.weights if weight.dtype == dtype])
            for dtype in {weight.dtype for weight in self.weights}
        ]

    def step(self) -> None:
        """Move the weights, and zero their gradients."""
        self.steps += 1
        for state in self.states:
            _step(state, self.lr, self.steps)

    def release(self) -> None:
        for weight in self.weights:
            weight.data, weight.grad = weight.data.clone(), None


def _flattened(weights: list[nn.Parameter]) -> Floats:
    """Rows of values, gradients and the two moments. The weights become views of the first two."""
    flat = nn.utils.parameters_to_vector(weights).detach()
    state = torch.cat([flat[None], flat.new_zeros(3, len(flat))])
    sizes = [weight.numel() for weight in weights]
    for weight, (value, gradient) in zip(weights, state[:2].split(sizes, 1), strict=True):
        weight.data, weight.grad = value.view_as(weight), gradient.view_as(weight)
    return state.numpy()


@kernel(error_model="numpy")
def _step(state: Floats, lr: float, steps: int) -> None:
    values, gradients, means, squares = state[0], state[1], state[2], state[3]
    rate, unbias = lr / (1 - BETA1**steps), math.sqrt(1 - BETA2**steps)
    for i in range(len(values)):
        means[i] += (1 - BETA1) * (gradients[i] - means[i])
        squares[i] += (1 - BETA2) * (gradients[i] * gradients[i] - squares[i])
        values[i] -= rate * means[i] / (math.sqrt(squares[i]) / unbias + EPSILON)
        gradients[i] = 0
