"""What a kind of model must do to take part in a study."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer, Noise
from qverdict.config.models import KINDS
from qverdict.config.recipe import Recipe
from qverdict.errors import InputError
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds
from qverdict.training.diagnosis import Attainment
from qverdict.training.loop import Epoch

WEIGHTS = "weights.safetensors"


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
    """

    identity: Mapping[str, Any]
    folder: Path
    trusted: Sequence[str] = ()
    circuit: Callable[..., Any] | None = None


class Learner(ABC):
    """A model that is fitted on scaled rows, and then gives each row a raw score."""

    history: Sequence[Epoch] = ()
    """Its epochs, if it has any."""

    @classmethod
    @abstractmethod
    def fit(cls, recipe: Recipe, train: Rows, validation: Rows, seeds: Seeds) -> Self:
        """A new model of this recipe, trained with no randomness but that of `seeds`."""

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
    def identity(self) -> dict[str, Any]:
        """Its `class` and `config`, and whatever other JSON it needs to load."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """What it has learned, by file name. `WEIGHTS` must be among them."""

    @property
    def circuits(self) -> list[CircuitLayer]:
        """The quantum layers in it."""
        return []

    def progress(self, recipe: Recipe, train: Rows) -> Attainment | None:
        """How far training got, if it is a kind that can fail to train."""
        return None

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        """A block in which its random draws depend on `seed` alone."""
        return seeded(seed)

    def scores_on(
        self, inputs: Floats, *, noise: Noise | None = None, shots: int | None = None
    ) -> Floats:
        """Scores on a device with this noise or these shots; with neither, on a perfect one."""
        if noise or shots:
            raise InputError("Noise and shots need a model with a circuit.")
        return self.scores(inputs)


def learner_for(kind: str) -> type[Learner]:
    """The learner behind a kind of model."""
    if kind not in KINDS:
        raise InputError(f'"{kind}" is not a kind of model here. Import the code that defines it.')
    learner = KINDS[kind].learner
    return resolve_name(learner) if isinstance(learner, str) else learner
