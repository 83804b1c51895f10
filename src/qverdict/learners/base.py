"""What a kind of model must do to take part in a study."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer, DeviceNoise, Noise
from qverdict.config.models import KINDS
from qverdict.config.recipe import Recipe
from qverdict.errors import InputError
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds
from qverdict.storage.records import Identity
from qverdict.training.diagnosis import Attainment
from qverdict.training.validation import Epoch
from qverdict.usercode import Reference

WEIGHTS = "weights.safetensors"
CIRCUIT, NOISE_MODEL = "circuit.py", "noise_model.py"
_AS_A_KERNEL = ("control", "separable", "clean")


class Description(NamedTuple):
    """What the tables say about a model. A count is None where it has no meaning."""

    architecture: str
    n_parameters: int | None = None
    n_live_parameters: int | None = None
    device: str | None = None


class Stored(NamedTuple):
    """A saved learner, and what its reader vouches for.

    Parameters
    ----------
    identity
        What `Learner.identity` gave.
    folder
        Where the files of `Learner.files` are.
    trusted
        Packages and names whose code may run while it loads.
    circuit
        The function to use where the circuit was one, and so could not be saved.
    noise_model
        Likewise, the PennyLane or Qiskit Aer model that it trained under.
    """

    identity: Identity
    folder: Path
    trusted: Sequence[str] = ()
    circuit: Callable[..., Any] | None = None
    noise_model: Any = None

    def own_circuit(self, named: str) -> Any:
        """The user's circuit that the run recorded under this name, as `load_circuit` takes it."""
        original, name = Reference.parse(named)
        if self.circuit:
            return self.circuit
        if not original:
            raise InputError(
                f"{self.folder} was trained with the function {name}, which is in no file. Define "
                "it again, and load the run with circuit=that_function."
            )
        return self._own_file(named, CIRCUIT)

    def own_noise_model(self, named: str) -> Any:
        """The noise model that the run recorded under this name, as `DeviceNoise` takes it."""
        if self.noise_model is not None:
            return self.noise_model
        if not Reference.parse(named).file:
            raise InputError(
                f"{self.folder} was trained under {named} that is in no file. Make it again, and "
                "load the run with noise_model=that_model."
            )
        return self._own_file(named, NOISE_MODEL)

    def _own_file(self, named: str, copy: str) -> str:
        original, name = Reference.parse(named)
        # An unchanged original is better than the copy: the files it imports lie beside it.
        kept, file = self.folder / copy, Path(original).expanduser()
        same = file.is_file() and file.read_bytes() == kept.read_bytes()
        return named if same else str(Reference(str(kept), name))


class Learner(ABC):
    """A model that is fitted on scaled rows, and then gives each row a raw score."""

    history: Sequence[Epoch] = ()
    """Its epochs, if it has any."""

    @classmethod
    @abstractmethod
    def fit(cls, recipe: Recipe, train: Rows, validation: Rows, seeds: Seeds) -> Self:
        """A new model of this recipe, trained with no randomness but that of `seeds`."""

    @classmethod
    def try_each(
        cls, recipes: Sequence[Recipe], train: Rows, validation: Rows, test: Floats, seeds: Seeds
    ) -> list[tuple[Floats, Floats]]:
        """For tuning, each recipe's scores of the validation rows and of `test`.

        A kind whose trials can share work overrides this.
        """
        fits = (cls.fit(recipe, train, watched(train, validation), seeds) for recipe in recipes)
        seed = seeds.init_seed
        return [
            (f.seeded_scores(validation.inputs, seed), f.seeded_scores(test, seed)) for f in fits
        ]

    @classmethod
    @abstractmethod
    def preview(cls, recipe: Recipe, width: int) -> Description:
        """Describe the model for `width` inputs, and raise `InputError` if it cannot be fitted."""

    @classmethod
    @abstractmethod
    def load(cls, stored: Stored) -> Self:
        """The inverse of `identity` and `files`."""

    @abstractmethod
    def scores(self, inputs: Floats) -> Floats:
        """Float64 scores, each of which depends on its own row alone."""

    @abstractmethod
    def describe(self) -> Description:
        """The fitted model, for the tables."""

    @abstractmethod
    def identity(self) -> Identity:
        """Its `class` and `config`, and whatever other JSON it needs to load."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """What it has learned, by file name. `WEIGHTS` must be among them."""

    @property
    def circuits(self) -> list[CircuitLayer]:
        """The quantum layers in it."""
        return []

    @property
    def train_noise(self) -> DeviceNoise | None:
        """The device that it trained under, and that `scores` runs on."""
        return None

    def progress(self, recipe: Recipe, train: Rows) -> Attainment | None:
        """How far training got, if it is a kind that can fail to train."""
        return None

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        """A block in which its random draws depend on `seed` alone."""
        return seeded(seed)

    def seeded_scores(self, inputs: Floats, seed: int) -> Floats:
        """`scores`, with any shots drawn from `seed`, and none for no rows."""
        with self.seeded(seed):
            return self.scores(inputs) if len(inputs) else np.empty(0)

    def scores_on(
        self, inputs: Floats, *, noise: Noise | DeviceNoise | None = None, shots: int | None = None
    ) -> Floats:
        """Scores on a device with this noise or these shots; with neither, on a perfect one."""
        if noise or shots:
            raise InputError("Noise and shots need a model with a circuit.")
        return self.scores(inputs)


def watched(train: Rows, validation: Rows) -> Rows:
    """The rows whose score stops training: with no validation rows, the real training ones."""
    real = len(train.rows)
    if len(validation.labels):
        return validation
    return Rows(train.inputs[:real], train.labels[:real], train.rows, train.columns)


def learner_of(recipe: Recipe) -> type[Learner]:
    """The learner that fits a recipe."""
    return learner_for(recipe.kind, recipe.is_kernel)


def learner_for(kind: str, of_kernel: bool = False) -> type[Learner]:
    """The learner behind a kind of model. A kernel's control and twins are machines like it."""
    kind = "kernel" if of_kernel and kind in _AS_A_KERNEL else kind
    if kind not in KINDS:
        raise InputError(f'"{kind}" is not a kind of model here. Import the code that defines it.')
    learner = KINDS[kind].learner
    return resolve_name(learner) if isinstance(learner, str) else learner
