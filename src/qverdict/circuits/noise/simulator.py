"""A lowered circuit, as a function from its angles to its readouts."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuits.noise.cones import cone_of
from qverdict.circuits.noise.outputs import Outputs, Sampler
from qverdict.circuits.noise.program import Expectations, Steps

MOST_SAMPLED_TOGETHER = 10  # qubits; their joint distribution costs a full sweep for each row


class NoisySimulator:
    """Angles are angles x rows, and readouts rows x readouts."""

    def __init__(self, steps: Steps, outputs: Outputs, dtype: np.dtype[Any]) -> None:
        self._steps, self._outputs, self._dtype = steps, outputs, dtype
        self.exact = Expectations(steps, outputs.observables, dtype)
        self._samplers: dict[bool, tuple[Sampler, Expectations]] = {}

    def run(
        self,
        angles: Floats,
        shots: int | None = None,
        generator: np.random.Generator | None = None,
        *,
        keep: bool = False,
        together: bool = True,
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The readouts, and the map from their gradient to the angles', which `keep` speeds up.

        With shots the gradient is that of the exact readouts. `together` is as for `Sampler`.
        """
        if not angles.shape[1]:
            values, _ = self.run(np.zeros((len(angles), 1)))
            return values[:0], lambda _: angles
        means, back = self.exact.run(angles, keep)
        values, outer = self._outputs.of(means)
        if shots:
            sampler, program = self._sampler(together and self._fits_together)
            of_words = means if program is self.exact else program.run(angles, False)[0]
            drawn = sampler.draw(of_words, shots, np.random.default_rng(generator))
            values, _ = self._outputs.of(drawn)
        return np.array(values.T, self._dtype, order="C"), lambda grad: back(outer(grad.T))

    @cached_property
    def _fits_together(self) -> bool:
        cone = cone_of(self._outputs.observables, *self._steps.blocks((), all_forwards=False))
        return len({*cone.wires, *self._steps.state_wires}) <= MOST_SAMPLED_TOGETHER

    def _sampler(self, together: bool) -> tuple[Sampler, Expectations]:
        if together not in self._samplers:
            sampler = Sampler(self._outputs, together)
            words = [{word: 1.0} for word in sampler.words]
            is_same = words == self._outputs.observables
            program = self.exact if is_same else Expectations(self._steps, words, self._dtype)
            self._samplers[together] = sampler, program
        return self._samplers[together]
