"""A circuit's gradient from two runs of it, by simultaneous perturbation (Spall, 1992).

Only what the circuit is given is perturbed: its weights, and each row's angles in a direction of
that row's own. The classical layers on either side then get their gradients by the chain rule.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer, DeviceNoise
from qverdict.circuits.generator import GENERATOR

PERTURBATION = 0.2
"""In radians, at the first step."""
STABILITY = 100
STEP = 1.0


def step_gain(step: int) -> float:
    """Multiplies the rate of the circuit's weights at this step, counted from 0."""
    return STEP * (1 + step / STABILITY) ** -0.602


class _Sides(NamedTuple):
    mean: Tensor
    slope: Tensor
    """Of the readouts, along the directions."""
    directions: list[Tensor]
    """Of the angles and of each weight: 1 or -1, or 0 for what is not trained."""


class Spsa:
    """Stands in for `layer` in training. Its readouts are the mean of the two runs."""

    def __init__(self, layer: CircuitLayer, noise: DeviceNoise | None, angles_learn: bool) -> None:
        self.layer, self.noise, self.angles_learn = layer, noise, angles_learn
        self.steps = 0

    def __call__(self, angles: Tensor) -> Tensor:
        rows = angles.reshape(-1, angles.shape[-1])
        mean, slope, (by_row, *shared) = self._sides(rows)
        pairs = zip(self.layer.parameters(), shared, strict=True)
        along = (rows * by_row).sum(1, keepdim=True) + sum((w * d).sum() for w, d in pairs)
        return (mean + slope * (along - along.detach())).reshape(*angles.shape[:-1], -1)

    def numpy_step(
        self, angles: Floats
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, list[Floats]]]]:
        """As the layer's own."""
        mean, slope, (by_row, *shared) = self._sides(torch.from_numpy(angles))

        def pullback(grad: Floats) -> tuple[Floats, list[Floats]]:
            along = np.sum(grad * slope.numpy(), axis=1, keepdims=True)
            return along * by_row.numpy(), [along.sum() * each.numpy() for each in shared]

        return mean.numpy(), pullback

    @torch.no_grad()
    def _sides(self, angles: Tensor) -> _Sides:
        weights, generator = [*self.layer.parameters()], GENERATOR.get()
        learning = [(angles, self.angles_learn), *((w, w.requires_grad) for w in weights)]
        if not any(learns for _, learns in learning):
            values = self.layer(angles, noise=self.noise)
            return _Sides(values, 0 * values, [torch.zeros_like(each) for each, _ in learning])
        by_row, *shared = directions = [
            torch.empty_like(each).random_(2, generator=generator).sub_(0.5).mul_(2 * learns)
            for each, learns in learning
        ]
        size = PERTURBATION / (self.steps + 1) ** 0.101
        self.steps += 1
        # One seed for both sides, so that most of the shots' error cancels in their difference.
        seed = int(torch.randint(2**31, (), generator=generator))
        own, sides = [each.data for each in weights], []
        try:
            for shift in size, -size:
                for each, centre, direction in zip(weights, own, shared, strict=True):
                    each.data = centre.add(direction, alpha=shift)
                sides.append(
                    self.layer(angles.add(by_row, alpha=shift), noise=self.noise, seed=seed)
                )
        finally:
            for each, centre in zip(weights, own, strict=True):
                each.data = centre
        above, below = sides
        return _Sides((above + below) / 2, (above - below) / (2 * size), directions)
