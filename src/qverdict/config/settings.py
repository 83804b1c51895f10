"""A whole study, as one YAML file gives it."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from qverdict.config.base import Count, Name, Real, Settings, refuse_case_clash
from qverdict.config.datasets import DatasetSettings
from qverdict.config.models import (
    Control,
    Derived,
    HybridOptions,
    Model,
    Serial,
    Sklearn,
    circuit_file_of,
    with_controls,
)
from qverdict.config.protocol import Protocol
from qverdict.config.streams import Streams
from qverdict.config.training import CrossEntropy, Focal
from qverdict.errors import suggestion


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


def _default_models() -> dict[str, Any]:
    return {"hybrid": Serial(kind="serial"), "control": Control(kind="control", of="hybrid")}


class Study(Protocol):
    output_dir: str = "results"
    datasets: dict[Name, DatasetSettings] = Field(default_factory=dict)
    models: dict[Name, Model] = Field(default_factory=_default_models)
    loss: Focal | CrossEntropy = Field(
        default_factory=lambda: Focal(kind="focal"), discriminator="kind"
    )
    shots: list[Count] = Field(default_factory=list)
    shifts: list[Shift] = Field(default_factory=list)
    constraints: list[Constraint] = Field(default_factory=list)
    streams: Streams | None = None

    @property
    def controls(self) -> dict[str, str]:
        """Each hybrid's control, in the order of the hybrids."""
        found = {m.of: name for name, m in self.models.items() if isinstance(m, Control)}
        return {name: found[name] for name in self.models if name in found}

    def recipe(self, name: str) -> dict[str, Any]:
        """All that building a model takes. It has no names, so renaming a hybrid is harmless."""
        model = self.models[name]
        options = model.model_dump(mode="json", exclude={"kind"})
        if isinstance(model, Derived):
            options["of"] = self.recipe(model.of)
        elif isinstance(model, HybridOptions):
            options["protocol"] = self.protocol
        return {"builder": model.builder, "options": options}

    def circuit_file(self, name: str) -> str | None:
        return circuit_file_of(self.models, name)

    @field_validator("output_dir")
    @classmethod
    def _check_folder(cls, folder: str) -> str:
        if not folder.strip() or set(folder) & set("{}\n"):
            raise ValueError(f"{folder!r} cannot be a folder. Give a path without braces.")
        return os.path.expanduser(folder)  # noqa: PTH111 (Path raises on an unknown ~name)

    @field_validator("shots")
    @classmethod
    def _ascending_shots(cls, shots: list[int]) -> list[int]:
        return sorted(set(shots))

    @field_validator("models")
    @classmethod
    def _give_each_hybrid_one_control(cls, models: dict[str, Any]) -> dict[str, Any]:
        return with_controls(models)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if not self.datasets and self.streams is None:
            raise ValueError("The study has no data. Add datasets: {yeast: {bundled: yeast3}}.")
        refuse_case_clash(self.datasets)
        refuse_case_clash(self.models)
        tunable = [name for name, model in self.models.items() if model.trained_by_gradient]
        self.check_tuning(tunable, self.controls)
        for name in {constraint.dataset for constraint in self.constraints} - set(self.datasets):
            raise ValueError(
                f'constraints: "{name}" is not a dataset. {suggestion(name, self.datasets)}'
            )
        for name, model in self.models.items():
            fixed = isinstance(model, Sklearn) and model.params.get("random_state") is not None
            if fixed and self.n_seeds > 1:
                raise ValueError(
                    f"models.{name}: a fixed random_state makes all n_seeds runs alike. Remove it."
                )
        return self
