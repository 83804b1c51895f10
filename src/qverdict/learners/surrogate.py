"""`kind: surrogate`: a classical model on random Fourier features of a circuit's frequencies.

It is given all that the quantum model is, but the circuit: the same inputs and encoder, and the
same training or machine. So a gap between the two is the circuit's own.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from qverdict.arrays import Floats
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.spectrum import Spectrum
from qverdict.config.base import import_path
from qverdict.config.recipe import Recipe
from qverdict.learners.base import WEIGHTS, Description, Learner, Stored
from qverdict.learners.kernels import Similarity
from qverdict.learners.machines import Machine
from qverdict.learners.networks import Network, hybrid_of
from qverdict.learners.projection import Projection
from qverdict.models.fourier import FourierFeatures, FourierNetwork, described
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds
from qverdict.storage.records import Identity

_AROUND_THE_CIRCUIT = ("encoder", "input_scale", "encoder_activation", "dropout_p")
_SCORED_ROWS = 8192


class FourierSurrogate(Network):
    """That of a hybrid. For a kernel it hands over to `FourierMachine`."""

    @classmethod
    def build(cls, recipe: Recipe, width: int) -> nn.Module:
        hybrid: Any = hybrid_of(recipe, width)
        seed = int(torch.randint(2**31, (), generator=GENERATOR.get()))
        waves = FourierFeatures.of(Spectrum.of(hybrid.quantum), recipe.own["n_frequencies"], seed)
        network = FourierNetwork(
            width,
            hybrid.quantum.n_inputs,
            waves.sizes,
            hybrid.branch_width,
            recipe.n_outputs,
            **{name: hybrid.config[name] for name in _AROUND_THE_CIRCUIT},
        )
        network.waves = waves
        return network

    @classmethod
    def fit(cls, recipe: Recipe, train: Rows, validation: Rows, seeds: Seeds) -> Any:
        fit = FourierMachine.fit if recipe.is_kernel else super().fit
        return fit(recipe, train, validation, seeds)

    @classmethod
    def preview(cls, recipe: Recipe, width: int) -> Description:
        preview = FourierMachine.preview if recipe.is_kernel else super().preview
        return preview(recipe, width)

    @classmethod
    def load(cls, stored: Stored) -> Any:
        of_kernel = stored.identity["key"] == FourierMachine.key
        return FourierMachine.load(stored) if of_kernel else super().load(stored)


@dataclass(eq=False)
class FourierMachine(Learner):
    """A fidelity kernel's machine is linear in the state's waves. This is linear in some."""

    key = "fourier_machine"

    to_angles: Projection
    waves: FourierFeatures
    machine: Machine
    """With a weight for each feature, in place of one for each support row."""

    @classmethod
    def fit(cls, recipe: Any, train: Rows, validation: Rows, seeds: Seeds) -> Self:
        with seeded(seeds.init_seed):  # libsvm draws from NumPy's generator, though it uses none.
            to_angles, waves = _encoder_and_waves(recipe, train.inputs[: len(train.rows)], seeds)
            features = _features(to_angles, waves, train.inputs)
            # Unit variance lets the kernel's values of C suit any bandwidth.
            mean, spread = features.mean(axis=0), np.sqrt(features.var(axis=0).sum()) or 1.0
            scaled = (features - mean) / spread
            fitted = Machine.fit(
                scaled @ scaled.T, train.labels, recipe.task, recipe.options.params
            )
        weight = scaled[fitted.support].T @ fitted.weight / spread
        machine = Machine(np.arange(len(weight)), weight, fitted.bias - mean @ weight)
        return cls(to_angles, waves, machine)

    @classmethod
    def preview(cls, recipe: Recipe, width: int) -> Description:
        n_rows = max(len(recipe.classes), 2)
        inputs = np.random.default_rng(0).random((n_rows, width), np.float32)
        rows = Rows(inputs, np.arange(n_rows), np.arange(n_rows))
        return cls.fit(recipe, rows, rows, Seeds.of_fold(0, "", 0, 1)).describe()

    @classmethod
    def load(cls, stored: Stored) -> Self:
        arrays = safetensors.numpy.load_file(stored.folder / WEIGHTS)
        waves = FourierFeatures(*stored.identity["config"]["sizes"]).double()
        waves.load_state_dict({name: torch.tensor(arrays[name]) for name in waves.state_dict()})
        to_angles = Projection(*(arrays[f"angles.{name}"] for name in Projection._fields))
        return cls(to_angles, waves, Machine(*(arrays[name] for name in Machine._fields)))

    def scores(self, inputs: Floats) -> Floats:
        parts = np.split(inputs, range(_SCORED_ROWS, len(inputs), _SCORED_ROWS))
        features = (_features(self.to_angles, self.waves, part) for part in parts)
        return np.concatenate([*map(self.machine.scores, features)])

    def describe(self) -> Description:
        count = self.machine.weight.size + self.machine.bias.size
        return Description(described(self.waves, len(self.to_angles.bias)), count, count)

    def identity(self) -> Identity:
        config = {"sizes": self.waves.sizes}
        return {"key": self.key, "class": import_path(type(self)), "config": config}

    def files(self) -> dict[str, bytes]:
        arrays = {name: each.numpy() for name, each in self.waves.state_dict().items()}
        arrays |= {f"angles.{name}": each for name, each in self.to_angles._asdict().items()}
        arrays |= self.machine._asdict()
        return {WEIGHTS: safetensors.numpy.save({k: v.copy() for k, v in arrays.items()})}


def _encoder_and_waves(
    recipe: Recipe, inputs: Floats, seeds: Seeds
) -> tuple[Projection, FourierFeatures]:
    similarity: Any = Similarity.of(recipe, inputs, seeds.init_seed)
    kernel, width = similarity.kernel, inputs.shape[1]
    weight, bias = similarity.projection or (np.eye(width), np.zeros(width))
    spectrum = Spectrum.of(kernel.layer, of_state=True)
    waves = FourierFeatures.of(spectrum, recipe.own["n_frequencies"], seeds.init_seed)
    return Projection(weight * kernel.input_scale, bias * kernel.input_scale), waves.double()


def _features(to_angles: Projection, waves: FourierFeatures, inputs: Floats) -> Floats:
    return waves(torch.from_numpy(inputs @ to_angles.weight + to_angles.bias)).numpy()
