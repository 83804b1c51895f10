"""A named noise model, as a study gives it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any

from pydantic import Discriminator, Field, PlainSerializer, Tag, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from qverdict.config.base import Count, Name, Settings
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise, library_of
from qverdict.usercode import Reference

# YAML 1.1 reads 120e-6 as text, which an editor must not flag.
PerQubit = float | str | list[float | str] | None


def _named(model: Any) -> Any:
    return f"a {library} NoiseModel" if (library := library_of(model)) else model


class NoiseModel(Settings):
    """A device's errors. Each number is for all qubits, or a list with one for each."""

    one_qubit: PerQubit = None
    two_qubit: PerQubit = None
    readout: PerQubit = None
    t1: PerQubit = None
    t2: PerQubit = None
    one_qubit_time: PerQubit = None
    two_qubit_time: PerQubit = None
    shots: Count | None = None
    model: Annotated[
        str | SkipJsonSchema[Any] | None, PlainSerializer(_named, when_used="json")
    ] = Field(default=None, description="A PennyLane or Qiskit Aer NoiseModel, as file.py:name.")

    @property
    def device(self) -> DeviceNoise:
        """What a layer takes as `noise`."""
        return DeviceNoise(**dict(self))

    @property
    def file(self) -> str | None:
        """The user's file that holds it, if there is one."""
        return Reference.parse(self.model).file if isinstance(self.model, str) else None

    @model_validator(mode="before")
    @classmethod
    def _check_physics(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context:  # A record only names a model that was an object.
            return given
        try:
            if library_of(given):
                given = {"model": given}
            device = DeviceNoise.from_json(given) if isinstance(given, Mapping) else given
        except InputError as error:
            raise ValueError(str(error)) from None
        if not isinstance(device, DeviceNoise):
            return given
        if not device.as_json():
            raise ValueError("it is empty. Give its errors, as in {two_qubit: 0.01}.")
        return {field.name: getattr(device, field.name) for field in fields(device)}


NamedOrGiven = Annotated[
    Annotated[Name, Tag("[key]")] | Annotated[NoiseModel, Tag("[value]")],
    Discriminator(lambda value: "[key]" if isinstance(value, str | int) else "[value]"),
]
