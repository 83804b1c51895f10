"""Learners that are torch modules: hybrids, their twins and controls, and users' own."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.torch
import torch
from torch import nn

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer, DeviceNoise, Noise
from qverdict.circuits.sources import read_circuit
from qverdict.config.base import import_path
from qverdict.config.models import HybridOptions, Module
from qverdict.config.recipe import OwnLoss, Recipe
from qverdict.config.training import Schedule, Training
from qverdict.errors import InputError, counted
from qverdict.learners.base import (
    CIRCUIT,
    NOISE_MODEL,
    WEIGHTS,
    Description,
    Learner,
    Stored,
    learner_for,
)
from qverdict.learners.projection import Projection
from qverdict.models import (
    ClassicalBaseline,
    Classifier,
    Hybrid,
    HybridBinaryClassifier,
    ParallelHybridClassifier,
    classical_baseline,
)
from qverdict.models.base import default_protocol
from qverdict.models.fourier import FourierNetwork
from qverdict.models.parameters import (
    circuits_of,
    count_live_parameters,
    count_parameters,
    input_dtype,
)
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import Seeds
from qverdict.storage.records import Identity
from qverdict.training import loop
from qverdict.training.diagnosis import Attainment, measure
from qverdict.training.losses import loss_and_slopes, loss_builder
from qverdict.training.trainers import logits_of
from qverdict.training.validation import Epoch

_PROJECTION = ("projection.weight", "projection.bias")

# Stored runs name their class by these keys, so a key outlives any move or renaming of the class.
_CLASSES: dict[str, type[nn.Module]] = {
    "serial": HybridBinaryClassifier,
    "parallel": ParallelHybridClassifier,
    "mlp": ClassicalBaseline,
    "fourier": FourierNetwork,
}
_CONTROLS: dict[Hashable, dict[str, Any]] = {}
"""The shape matched to each built-in hybrid, which takes as long to find as to train."""


@dataclass(eq=False)
class Network(Learner):
    """A module that maps `width` inputs to a logit."""

    module: nn.Module
    width: int
    history: Sequence[Epoch] = ()
    projection: Projection | None = None
    """What stands before the module under `encoder: pca`."""

    @classmethod
    @abstractmethod
    def build(cls, recipe: Recipe, width: int) -> nn.Module:
        """A fresh module."""

    @classmethod
    def fit(cls, recipe: Recipe, train: Rows, validation: Rows, seeds: Seeds) -> Self:
        width, projection = _n_components(recipe) or train.inputs.shape[1], None
        if _n_components(recipe):
            projection = Projection.fit(train.inputs[: len(train.rows)], width)
        with _building(recipe, seeds.init_seed):
            fitted = cls(cls.build(recipe, width), width, projection=projection)
            rows = fitted._projected(train), fitted._projected(validation)
            fitted.history = loop.train(
                fitted.module,
                _loss(recipe),
                *rows,
                seeds.batch_seed,
                _training(recipe, train),
                recipe.task,
            )
        return fitted

    @classmethod
    @torch.enable_grad()
    def untrained(cls, recipe: Recipe, width: int) -> Self:
        """A model through which one gradient has been taken."""
        if (n_components := _n_components(recipe) or width) > width:
            raise InputError(
                f"encoder: pca needs {n_components} components, but there are only {width} inputs. "
                "Lower n_qubits, or use encoder: linear."
            )
        width = n_components
        with _building(recipe, 0, private=False):
            _check_loss(recipe)
            module = cls.build(recipe, width)
            logits = module(torch.randn(2, width, dtype=input_dtype(module)))
            if logits.numel() != 2 * recipe.n_outputs:
                wanted = counted(recipe.n_outputs, "logit")
                raise InputError(f"2 rows gave shape {tuple(logits.shape)}. Return {wanted} a row.")
            logits.sum().backward()
        return cls(module, width)

    @classmethod
    def preview(cls, recipe: Recipe, width: int) -> Description:
        return cls.untrained(recipe, width).describe()

    @classmethod
    def load(cls, stored: Stored) -> Self:
        config = dict(stored.identity["config"])
        if config.get("circuit"):
            config["circuit"] = stored.own_circuit(config["circuit"])
        if (noise := config.get("train_noise")) and noise.get("model"):
            config["train_noise"] = noise | {"model": stored.own_noise_model(noise["model"])}
        with seeded(0, private=_is_self_contained(config)):
            module = _CLASSES[str(stored.identity["key"])](**config)
        weights = safetensors.torch.load((stored.folder / WEIGHTS).read_bytes())
        fixed = [weights.pop(key).numpy() for key in _PROJECTION if key in weights]
        module.load_state_dict(weights)
        return cls(
            module.eval(), config["n_input_features"], (), Projection(*fixed) if fixed else None
        )

    @property
    def circuits(self) -> list[CircuitLayer]:
        return circuits_of(self.module)

    @property
    def train_noise(self) -> DeviceNoise | None:
        return self.module.noise if isinstance(self.module, Hybrid) else None

    def scores(self, inputs: Floats) -> Floats:
        return logits_of(self.module, self.projection(inputs) if self.projection else inputs)

    def progress(self, recipe: Recipe, train: Rows) -> Attainment:
        return measure(
            self.module, self._projected(train), self.history, _training(recipe, train), recipe.task
        )

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        ours = type(self.module) in _CLASSES.values()
        return seeded(seed, private=ours and _is_self_contained(vars(self.module)["config"]))

    def scores_on(
        self, inputs: Floats, *, noise: Noise | DeviceNoise | None = None, shots: int | None = None
    ) -> Floats:
        # Hooks reach the circuit wherever a module keeps it, in users' own too.
        device = {"noise": noise, "shots": shots}
        own_shots = {layer: layer.shots for layer in self.circuits}
        hooks = [
            layer.register_forward_pre_hook(lambda _, a, kw: (a, kw | device), with_kwargs=True)
            for layer in own_shots
        ]
        try:
            for layer in own_shots:
                layer.shots = None
            return self.scores(inputs)
        finally:
            for hook, (layer, count) in zip(hooks, own_shots.items(), strict=True):
                hook.remove()
                layer.shots = count

    def describe(self) -> Description:
        return self._description

    def identity(self) -> Identity:
        config: dict[str, Any] = getattr(self.module, "get_config", dict)()
        if callable(config.get("circuit")):
            config["circuit"] = import_path(config["circuit"])
        if config.get("train_noise") and isinstance(self.module, Hybrid):
            config["train_noise"] = DeviceNoise(**config["train_noise"]).as_json()
        key = next((key for key, known in _CLASSES.items() if type(self.module) is known), None)
        return {"key": key, "class": import_path(type(self.module)), "config": config}

    def files(self) -> dict[str, bytes]:
        if type(self.module) not in _CLASSES.values():
            raise InputError(
                f"A {type(self.module).__name__} is your own class. Save its state_dict instead."
            )
        # The user's file will be edited, and these weights fit only the code that really ran.
        scripts: list[Any] = [getattr(layer, "script", None) for layer in self.circuits]
        kept = {CIRCUIT: scripts[0].code} if any(scripts) else {}
        if script := self.train_noise and self.train_noise.script:
            kept[NOISE_MODEL] = script.code
        fixed = dict(zip(_PROJECTION, map(torch.tensor, self.projection or ()), strict=False))
        return {WEIGHTS: safetensors.torch.save(self.module.state_dict() | fixed), **kept}

    def _projected(self, rows: Rows) -> Rows:
        return rows._replace(inputs=self.projection(rows.inputs)) if self.projection else rows

    @cached_property
    def _description(self) -> Description:
        module, total = self.module, count_parameters(self.module)
        all_live = isinstance(module, Classifier) and not self.circuits
        # A user's module may hold PennyLane's own TorchLayer.
        qnodes: list[Any] = [layer.qnode for layer in module.modules() if hasattr(layer, "qnode")]
        devices = [layer.device_name for layer in self.circuits] or [q.device.name for q in qnodes]
        return Description(
            module.architecture if isinstance(module, Classifier) else type(module).__name__,
            total,
            total if all_live else count_live_parameters(module, self.width),
            next(iter(devices), None),
        )


class SerialHybrid(Network):
    model: ClassVar[type[nn.Module]] = HybridBinaryClassifier

    @classmethod
    def build(cls, recipe: Recipe, width: int, **twin: bool) -> nn.Module:
        options = recipe.options.model_dump(exclude={"kind"})
        options |= {"encoder": "none"} if _n_components(recipe) else {}
        return cls.model(width, **options, **twin, n_outputs=recipe.n_outputs)


class ParallelHybrid(SerialHybrid):
    model = ParallelHybridClassifier


class OwnModule(Network):
    @classmethod
    def build(cls, recipe: Any, width: int) -> nn.Module:
        module = recipe.options.build(width)
        if not isinstance(module, nn.Module):
            raise InputError(f"it returned a {type(module).__name__}. Return a torch module.")
        return module

    @classmethod
    def untrained(cls, recipe: Recipe, width: int) -> Self:
        first, again = super().untrained(recipe, width), super().untrained(recipe, width)
        if {*map(id, first.module.parameters())} & {*map(id, again.module.parameters())}:
            raise InputError(
                "it returned the same weights twice, so one fold's test rows would have trained "
                "the next. Build every layer inside the function."
            )
        return first


class SeparableTwin(Network):
    @classmethod
    def build(cls, recipe: Recipe, width: int) -> nn.Module:
        return hybrid_of(recipe, width, entangling=False)


class FrozenTwin(Network):
    @classmethod
    def build(cls, recipe: Recipe, width: int) -> nn.Module:
        return hybrid_of(recipe, width, frozen=True)


class CleanTwin(Network):
    @classmethod
    def build(cls, recipe: Recipe, width: int) -> nn.Module:
        return hybrid_of(recipe, width)  # `Study.recipe` has left the noise out.


class MatchedControl(Network):
    @classmethod
    def build(cls, recipe: Recipe, width: int) -> nn.Module:
        key = None
        if isinstance(options := recipe.options, HybridOptions) and _is_self_contained(
            dict(options)
        ):
            key = options.model_dump_json(), width, recipe.n_outputs
        if not (config := _CONTROLS.get(key)):
            # The hybrid is only measured. Its draws must not shift the control's initial weights.
            with _building(recipe, 0):
                control = classical_baseline(hybrid_of(recipe, width), width, recipe.n_outputs)
            config = control.get_config() | {"protocol": None}
        if key:
            _CONTROLS[key] = config
        return ClassicalBaseline(**config)


def schedule_of(recipe: Recipe, n_rows: int) -> Schedule:
    """The settings of one fit. A control has the budget of its hybrid, whatever trains that."""
    assert recipe.training
    return recipe.training.schedule(n_rows, getattr(recipe.options, "optimizer", "adam"))


def _training(recipe: Any, train: Rows) -> Training:
    return recipe.training.model_copy(update=schedule_of(recipe, len(train.labels))._asdict())


@contextmanager
def _building(recipe: Any, seed: int, private: bool = True) -> Iterator[None]:
    """Only users' code needs the global generators, for which threads must take turns."""
    own = isinstance(recipe.options, Module) or isinstance(recipe.loss, OwnLoss)
    private = private and not own and _is_self_contained(dict(recipe.options))
    with seeded(seed, private=private), default_protocol(recipe.training.protocol):
        yield


def _is_self_contained(options: Mapping[str, Any]) -> bool:
    return not (options.get("circuit") or options.get("device_name"))


def _n_components(recipe: Recipe) -> int | None:
    """How many inputs PCA must give the circuit, if it is the encoder."""
    options = recipe.options
    if not (isinstance(options, HybridOptions) and options.encoder == "pca"):
        return None
    if options.circuit:
        given = options.circuit, options.weight_shapes, options.n_qubits
        read = read_circuit(
            *given, n_layers=options.n_layers, circuit_inputs=options.circuit_inputs
        )
        return read.n_inputs
    return 2**options.n_qubits if options.encoding_type == "amplitude" else options.n_qubits


def hybrid_of(recipe: Any, width: int, **twin: bool) -> nn.Module:
    """The model that a derived one is derived from."""
    learner: Any = learner_for(recipe.options.kind)
    return learner.build(replace(recipe, kind=recipe.options.kind), width, **twin)


def _loss(recipe: Any) -> nn.Module:
    own = isinstance(recipe.loss, OwnLoss)
    return recipe.loss.build() if own else loss_builder(recipe.loss.model_dump(), recipe.task)()


def _check_loss(recipe: Recipe) -> None:
    if not isinstance(recipe.loss, OwnLoss):
        return
    logits, labels = np.array([[-1, 1], [0, 1]], np.float32)
    if recipe.n_outputs > 1:
        logits, labels = np.eye(2, recipe.n_outputs, dtype=np.float32), np.arange(2)
    try:
        loss_and_slopes(_loss(recipe), logits, labels)
    except (TypeError, RuntimeError, AttributeError, IndexError) as error:
        raise InputError(
            f"loss: {error}. loss() should return a module that maps logits and labels to a number."
        ) from None
