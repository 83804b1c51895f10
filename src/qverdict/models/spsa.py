"""A circuit's gradient from two runs of it, by simultaneous perturbation (Spall, 1992).

Only what the circuit is given is perturbed: its weights, and each row's angles in a direction of
that row's own. The classical layers on either side then get their gradients by the chain rule.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer, DeviceNoise, QuantumLayer
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.noise.outputs import binomial
from qverdict.circuits.simulator import Pullback

PERTURBATION = 0.2
"""In radians, at the first step."""
STABILITY = 100
"""Spall's A: the steps over which the gain stays near its first value."""

# The weights' share of the perturbation, and their pace. Where the encoder learns it does most of
# the work, and the weights' many terms would drown each angle's.
_ALONE, _BESIDE_ANGLES = (1.0, 3.0), (1 / 8, 0.3)


class Spsa:
    """Stands in for `layer` in training. Its readouts are the mean of the two runs."""

    def __init__(self, layer: CircuitLayer, noise: DeviceNoise | None, angles_learn: bool) -> None:
        self.layer, self.noise, self.angles_learn = layer, noise, angles_learn
        self.share, self.pace = _BESIDE_ANGLES if angles_learn else _ALONE
        self.steps = 0

    @property
    def gain(self) -> float:
        """Multiplies the rate of the circuit's weights in the step on the latest estimate."""
        return self.pace * ((STABILITY + 1) / (STABILITY + self.steps)) ** 0.602

    def __call__(self, angles: Tensor) -> Tensor:
        rows = angles.reshape(-1, angles.shape[-1])
        mean, slope, by_row, *shared = map(torch.from_numpy, self._sides(rows.numpy(force=True)))
        pairs = zip(self.layer.parameters(), shared, strict=True)
        along = (rows * by_row).sum(1, keepdim=True) + sum((w * d).sum() for w, d in pairs)
        return (mean + slope * (along - along.detach())).reshape(*angles.shape[:-1], -1)

    def numpy_step(self, angles: Floats) -> tuple[Floats, Pullback]:
        """As the layer's own."""
        mean, slope, by_row, *shared = self._sides(angles)

        def pullback(grad: Floats) -> tuple[Floats, list[Floats]]:
            along = np.sum(grad * slope, axis=1, keepdims=True)
            return along * by_row, [along.sum() * each for each in shared]

        return mean, pullback

    def _sides(self, angles: Floats) -> list[Floats]:
        """The mean readouts, half their difference, and 1 over each angle's and weight's shift."""
        weights = [*self.layer.parameters()]
        rng = np.random.default_rng(int(torch.randint(2**62, (), generator=GENERATOR.get())))
        size = PERTURBATION / (self.steps + 1) ** 0.101
        self.steps += 1

        def shift(shape: Sequence[int], by: float) -> Floats:
            return np.where(rng.random(shape) < 0.5, by, -by).astype(angles.dtype)

        by_row = shift(angles.shape, size * self.angles_learn)
        shared = [shift(each.shape, size * self.share * each.requires_grad) for each in weights]
        # One seed for both sides, so that most of the shots' error cancels in their difference.
        seed, centres, sides = int(rng.integers(2**31)), [each.data for each in weights], []
        try:
            for sign in 1, -1:
                for each, centre, by in zip(weights, centres, shared, strict=True):
                    each.data = centre.add(torch.from_numpy(by), alpha=sign)
                sides.append(self._readouts(angles + sign * by_row, seed))
        finally:
            for each, centre in zip(weights, centres, strict=True):
                each.data = centre
        above, below = sides
        inverses = (1 / np.where(each, each, np.inf) for each in (by_row, *shared))
        return [(above + below) / 2, (above - below) / 2, *map(np.asarray, inverses)]

    def _readouts(self, angles: Floats, seed: int) -> Floats:
        layer, shots = self.layer, self.layer.shots
        if self.noise or not shots or type(layer) is not QuantumLayer or layer.backend.reason:
            return layer.numpy_step(angles, self.noise, seed)[0]
        # Whole bit strings from one seed soon fall out of step, and then nothing cancels.
        layer.shots = None
        try:
            chances = (1 + layer.numpy_step(angles)[0].astype(float)) / 2
        finally:
            layer.shots = shots
        ones = binomial(shots, chances.clip(0, 1), np.random.default_rng(seed))
        return (2 * ones / shots - 1).astype(angles.dtype)
