"""A whole study, as one YAML file gives it."""

import os
from collections.abc import Iterable
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from qverdict.config.base import Count, Name, OrAuto, Real, Settings, refuse_case_clash
from qverdict.config.datasets import DatasetSettings
from qverdict.config.hardware import NoiseModel
from qverdict.config.models import (
    BatchHybrid,
    Clean,
    Control,
    Derived,
    Frozen,
    Kernel,
    Kind,
    Model,
    Rival,
    Separable,
    Serial,
    circuit_file_of,
    trained_clean,
    with_controls,
)
from qverdict.config.protocol import Inference, NoiseSweep, Preparation, Splitting
from qverdict.config.recipe import Loss, Recipe
from qverdict.config.streams import Streams
from qverdict.config.sweeps import expanded
from qverdict.config.training import Focal, Training
from qverdict.config.tuning import Search, TuningSettings, search_of
from qverdict.errors import InputError, suggestion
from qverdict.hardware import DeviceNoise

# Past these, another repeat narrows the interval too little to be worth its time.
_MOST_REPEATS, _ENOUGH_FOLDS, _ENOUGH_ROWS = 10, 50, 100_000


class Shift(Settings):
    kind: Literal["gaussian", "offset", "rescale", "dropout", "prior"]
    strength: Annotated[Real, Field(ge=0)]

    @model_validator(mode="after")
    def _check_strength(self) -> Self:
        if self.kind == "dropout" and self.strength > 1:
            raise ValueError("the strength of dropout is a probability. Keep it at most 1.")
        if self.kind == "prior" and self.strength >= 1:
            raise ValueError("a prior shift of 1 leaves one class. Keep its strength under 1.")
        return self


class Constraint(Settings):
    dataset: str
    monotone: str | None = None
    direction: Literal["up", "down"] | None = None
    flip: Annotated[list[str], Field(min_length=1)] | None = None
    swap: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if [self.monotone, self.flip, self.swap].count(None) != 2:
            raise ValueError("give exactly one of monotone, flip and swap.")
        if (self.monotone is None) != (self.direction is None):
            raise ValueError("monotone and direction (up or down) go together.")
        return self


def _default_models() -> dict[str, Kind]:
    return {"hybrid": Serial(kind="serial"), "control": Control(kind="control", of="hybrid")}


class Study(Splitting, Preparation, Training, NoiseSweep, Inference):
    """Every setting of a study; see the manual's page on settings."""

    output_dir: str = "results"
    datasets: dict[Name, DatasetSettings] = Field(default_factory=dict)
    models: dict[Name, Model] = Field(default_factory=_default_models)
    n_repeats: OrAuto[Count] = Field(
        default="auto", description="How often the folds are drawn anew; auto is by table size."
    )
    n_seeds: Count = Field(default=1, description="Initialisations per fold.")
    loss: Loss = Field(default_factory=lambda: Focal(kind="focal"))
    tuning: TuningSettings | None = None
    compare: list[tuple[str, str]] | None = Field(
        default=None, description="Pairs [model, against] to judge, in place of the usual ones."
    )
    train_sizes: list[Count] = Field(
        default_factory=list, description="Row counts at which to draw learning curves."
    )
    shots: list[Count] = Field(default_factory=list)
    noise_models: dict[Name, NoiseModel] = Field(
        default_factory=dict, description="Devices, under each of which quantum models are scored."
    )
    shifts: list[Shift] = Field(default_factory=list)
    constraints: list[Constraint] = Field(default_factory=list)
    streams: Streams | None = None
    sweeps: SkipJsonSchema[dict[str, dict[str, dict[str, Any]]]] = Field(default_factory=dict)
    """Filled in from the models' `sweep`: each one's members, with the options that they got."""

    @property
    def controls(self) -> dict[str, str]:
        """Each hybrid's control, in the order of the hybrids."""
        found = {m.of: name for name, m in self.models.items() if isinstance(m, Control)}
        return {name: found[name] for name in self.models if name in found}

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """What is judged: each hybrid against its control, then its twins and the rivals."""
        if self.compare is not None:
            return list(dict.fromkeys(self.compare))
        return [
            (hybrid, other)
            for hybrid, control in self.controls.items()
            for other in dict.fromkeys([control, *self.models])
            if other != hybrid
            and not isinstance(self.models[other], Clean)  # It meets them on the same device.
            and ((self.protocol == "published" and not self.sweeps) or self._meets(hybrid, other))
        ]

    @property
    def quantum(self) -> list[str]:
        """The models that run a circuit: those with a control, and their twins."""
        twin = Separable | Frozen | Clean
        return [name for name, m in self.models.items() if m.has_control or isinstance(m, twin)]

    @property
    def trained_clean(self) -> dict[str, str]:
        """For each hybrid that trains under noise, the same model trained without."""
        noisy = (name for name, m in self.models.items() if getattr(m, "train_noise", None))
        return {name: str(trained_clean(self.models, name)) for name in noisy}

    @property
    def device_pairs(self) -> list[tuple[str, str]]:
        """What is judged under each noise model."""
        pairs = (pair for pair in self.pairs if set(pair) & set(self.quantum))
        return list(dict.fromkeys([*self.trained_clean.items(), *pairs]))

    @property
    def compared(self) -> list[str]:
        """The models in some pair."""
        return [name for name in self.models if any(name in pair for pair in self.pairs)]

    def constraints_on(self, dataset: str) -> list[Constraint]:
        return [each for each in self.constraints if each.dataset == dataset]

    @classmethod
    def recorded(cls, settings: dict[str, Any]) -> Self:
        """The study of a record, for reading its results: functions are there by name alone."""
        if "datasets" not in settings:
            raise InputError("This record is run_benchmark's, which has no folder of results.")
        return cls.model_validate(settings, context={"recorded": True})

    def repeats(self, n_rows: int) -> int:
        """How often a table of this many rows is split into folds."""
        if self.n_repeats != "auto":
            return self.n_repeats
        if self.protocol == "published":
            return 1
        return max(min(_MOST_REPEATS, _ENOUGH_FOLDS // self.n_splits, _ENOUGH_ROWS // n_rows), 1)

    def folds_a_repeat(self, dataset: str) -> int:
        """A test file is one fold."""
        return 1 if getattr(self.datasets[dataset], "test", None) else self.n_splits

    def n_folds(self, dataset: str, n_rows: int) -> int:
        """Over all the repeats of a dataset of this many rows."""
        return self.repeats(n_rows) * self.folds_a_repeat(dataset)

    def metric_for(self, task: str) -> str:
        """What verdicts and tuning rest on, for a dataset of this task."""
        return self.metric or ("r2" if task == "regression" else "mcc")

    @property
    def families(self) -> list[list[tuple[str, str]]]:
        """`pairs`, in the sets that Holm's correction takes together over all datasets."""
        return self.in_families(self.pairs)

    def in_families(self, pairs: Iterable[tuple[str, str]]) -> list[list[tuple[str, str]]]:
        sweep_of = {member: name for name, members in self.sweeps.items() for member in members}
        families: dict[Any, list[tuple[str, str]]] = {}
        for pair in pairs:
            # Whoever sweeps will quote the best member, so all of them pay for that choice.
            roles = [self._role(name, sweep_of) for name in pair]
            families.setdefault(tuple(roles), []).append(pair)
        return list(families.values())

    def recipe(self, name: str) -> Recipe:
        """All that fitting a model takes. It has no names, so renaming a hybrid is harmless."""
        model: Any = self.models[name]
        options = self.models[model.of] if isinstance(model, Derived) else model
        if isinstance(options, BatchHybrid | Kernel) and (noise := options.train_noise):
            # Only the runs that train under it must be redone when a noise model changes.
            under = model is options or isinstance(model, Separable | Frozen)
            given = self.noise_models[noise] if isinstance(noise, str) else noise
            options = options.model_copy(update={"train_noise": given if under else None})
        own = model.own if isinstance(model, Derived) else {}
        if not (model.trained_by_gradient and options.trained_by_gradient):
            return Recipe(model.kind, options, own=own)
        return Recipe(model.kind, options, self.section(Training), self.loss, own=own)

    def search(self, name: str) -> Search | None:
        """How a model is tuned, or None if it is not."""
        return search_of(name, self.models, self, self.tuning)

    def circuit_file(self, name: str) -> str | None:
        """The user's file behind a model, or behind the hybrid that it is derived from."""
        return circuit_file_of(self.models, name)

    def _role(self, name: str, sweep_of: dict[str, str]) -> tuple[str, ...]:
        model = self.models[name]
        if isinstance(model, Derived) and model.of in sweep_of:
            return sweep_of[model.of], model.kind
        return (sweep_of.get(name, name),)

    def _meets(self, hybrid: str, other: str) -> bool:
        model = self.models[other]
        return model.of == hybrid if isinstance(model, Derived) else not model.has_control

    def _check_noise_models(self) -> None:
        for name, model in self.models.items():
            noise = getattr(model, "train_noise", None)
            if noise is not None and not (isinstance(noise, str) and noise in self.noise_models):
                mend = "Describe the device under noise_models, and give its name here."
                if isinstance(noise, str) and self.noise_models:
                    mend = suggestion(noise, self.noise_models)
                raise ValueError(f"models.{name}.train_noise must name a noise model. {mend}")
        for device, name in product(self.noise_models, self.quantum):
            if not isinstance(width := getattr(self.recipe(name).options, "n_qubits", None), int):
                continue  # Only the table tells a kernel's `auto`.
            try:
                DeviceNoise(**dict(self.noise_models[device]) | {"model": None}).check_width(width)
            except InputError as error:
                raise ValueError(f"models.{name} on noise_models.{device}: {error}") from None
        for name, space in self.tuning.search_spaces.items() if self.tuning else ():
            if "train_noise" in space:
                raise ValueError(
                    f"tuning.search_spaces.{name}: train_noise cannot be tuned, since the least "
                    "noise would win. List it under the model's sweep."
                )
        if self.noise_models and not (self.datasets and self.quantum):
            raise ValueError("noise_models needs a quantum model on a dataset. Remove it.")

    @model_validator(mode="before")
    @classmethod
    def _spell_out_sweeps(cls, given: Any) -> Any:
        return expanded(given) if isinstance(given, dict) else given

    @field_validator("output_dir")
    @classmethod
    def _check_folder(cls, folder: str) -> str:
        if not folder.strip() or set(folder) & set("{}<\n"):
            raise ValueError(f"{folder!r} cannot be a folder. Give a path without braces or <.")
        return os.path.expanduser(folder)  # noqa: PTH111 (Path raises on an unknown ~name)

    @field_validator("shots", "train_sizes")
    @classmethod
    def _ascending_counts(cls, counts: list[int]) -> list[int]:
        return sorted(set(counts))

    @field_validator("models")
    @classmethod
    def _give_each_hybrid_one_control(cls, models: dict[str, Kind]) -> dict[str, Kind]:
        return with_controls(models)

    @model_validator(mode="after")
    def _check_references(self, info: ValidationInfo) -> Self:
        if not self.datasets and self.streams is None:
            raise ValueError("The study has no data. Add datasets: {yeast: {bundled: yeast3}}.")
        refuse_case_clash(self.datasets)
        refuse_case_clash(self.models)
        self._check_noise_models()
        if self.tuning and not info.context:  # An old record may hold unequal budgets.
            self.tuning.check(self.models, self.recipe, self.search)
            for sweep, members in self.sweeps.items():
                for name, options in members.items():
                    for key in options.keys() & self.tuning.search_spaces.get(name, {}).keys():
                        raise ValueError(
                            f"tuning.search_spaces.{sweep}: {key} is also swept, and tuning would "
                            "make the members alike. Remove it from one of the two."
                        )
        for pair in self.compare or ():
            for name in set(pair) - set(self.models):
                raise ValueError(
                    f'compare: "{name}" is not a model. {suggestion(name, self.models)}'
                )
            if pair[0] == pair[1]:
                raise ValueError(f'compare: "{pair[0]}" is set against itself. Name two models.')
        for name in {constraint.dataset for constraint in self.constraints} - set(self.datasets):
            raise ValueError(
                f'constraints: "{name}" is not a dataset. {suggestion(name, self.datasets)}'
            )
        for name, model in self.models.items():
            fixed = isinstance(model, Rival) and model.params.get("random_state") is not None
            if fixed and self.n_seeds > 1:
                raise ValueError(
                    f"models.{name}: a fixed random_state makes all n_seeds runs alike. Remove it."
                )
        return self
