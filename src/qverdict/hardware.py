"""A noisy device as its user describes it. Checking one needs neither torch nor PennyLane."""

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Self, TypeAlias

from qverdict.errors import InputError, counted, suggestion
from qverdict.usercode import Reference, Script

PerQubit: TypeAlias = float | tuple[float, ...]
Json: TypeAlias = float | str | list[float]

RATES = ("one_qubit", "two_qubit", "readout")
LIFETIMES = ("t1", "t2")
DURATIONS = ("one_qubit_time", "two_qubit_time")
NUMBERS = (*RATES, *LIFETIMES, *DURATIONS)
LIBRARIES = {"pennylane": "PennyLane", "qiskit_aer": "Qiskit Aer"}


@dataclass(frozen=True)
class PinnedModel:
    """A `file.py:name`, with the file as it once was."""

    named: str
    script: Script


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DeviceNoise:
    """The errors of a device. Each number is for all qubits, or a list with one for each.

    Parameters
    ----------
    one_qubit
        The chance that a one-qubit gate is followed by X, Y or Z. Z rotations are free.
    two_qubit
        The chance that a CNOT or CZ is followed by one of the 15 Pauli errors on its pair. From a
        list, the mean of the two qubits'.
    readout
        The chance that a measured bit is flipped.
    t1, t2
        Relaxation and dephasing times, in seconds. `t2` is at most 2 `t1`, and that by default.
    one_qubit_time, two_qubit_time
        How long a gate's qubits relax, in seconds. A pair takes the longer of its two times.
    shots
        Samples behind each row's readouts. None is exact.
    model
        In place of the numbers, a PennyLane or Qiskit Aer `NoiseModel`, or `file.py:name` of one
        or of a function that returns one.
    """

    one_qubit: PerQubit | None = None
    two_qubit: PerQubit | None = None
    readout: PerQubit | None = None
    t1: PerQubit | None = None
    t2: PerQubit | None = None
    one_qubit_time: PerQubit | None = None
    two_qubit_time: PerQubit | None = None
    shots: int | None = None
    model: Any = None

    def __post_init__(self) -> None:
        given = [name for name in NUMBERS if getattr(self, name) is not None]
        for name in given:
            object.__setattr__(self, name, _per_qubit(name, getattr(self, name)))
        if self.shots is not None:
            object.__setattr__(self, "shots", _shots(self.shots))
        if self.model is not None:
            if given:
                raise InputError(
                    f"model describes the whole device, so {given[0]} cannot be given beside it. "
                    "Remove one of them; only shots goes with a model."
                )
            object.__setattr__(self, "model", _model(self.model))
        self._check_lengths()
        self._check_relaxation(given)

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Self:
        """The device that `as_json` or a study file describes.

        Parameters
        ----------
        given
            The fields by name. An unknown name is refused.
        """
        names = [field.name for field in fields(cls)]
        for name in given:
            if name not in names:
                raise InputError(f'A noise model has no "{name}". {suggestion(name, names)}')
        return cls(**given)

    def as_json(self) -> dict[str, Json]:
        """The fields that were given. A model object is only named, and cannot be read back."""
        plain = {name: list(own) if isinstance(own, tuple) else own for name, own in self._given()}
        if library := library_of(self.model):
            plain["model"] = f"a {library} NoiseModel"
        elif isinstance(self.model, PinnedModel):
            plain["model"] = self.model.named
        return plain

    def pinned(self) -> Self:
        """A copy that holds the text of its model's file, which may then be edited or moved."""
        if not isinstance(self.model, str):
            return self
        return replace(self, model=PinnedModel(self.model, Script.read(self.model)))

    @property
    def script(self) -> Script | None:
        """The file of its model, if there is one: as pinned, or else as it is now."""
        model = self.pinned().model
        return model.script if isinstance(model, PinnedModel) else None

    @property
    def n_qubits(self) -> int | None:
        """The length of the lists. None if there are none."""
        return next(iter(self._lengths().values()), None)

    def of_qubit(self, name: str, qubit: int) -> float:
        """One qubit's value of a field, or the value at which that field does no harm.

        Parameters
        ----------
        name
            A field other than `shots` and `model`.
        qubit
            The qubit's place in the lists.
        """
        if (value := getattr(self, name)) is None:
            return (
                2 * self.of_qubit("t1", qubit) if name == "t2" else math.inf if name == "t1" else 0
            )
        return value[qubit] if isinstance(value, tuple) else value

    def check_width(self, n_qubits: int) -> None:
        """Refuse a circuit that is wider than the lists.

        Parameters
        ----------
        n_qubits
            The circuit's width.
        """
        if self.n_qubits is not None and n_qubits > self.n_qubits:
            raise InputError(
                f"The circuit has {n_qubits} qubits, but the noise model lists "
                f"{next(iter(self._lengths()))} for {counted(self.n_qubits, 'qubit')}. "
                "Give one number for all qubits, lengthen the lists, or lower n_qubits."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceNoise) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy of a model object would be planned for anew.

    def __repr__(self) -> str:
        return f"DeviceNoise({', '.join(f'{k}={v!r}' for k, v in self.as_json().items())})"

    def _given(self) -> list[tuple[str, Any]]:
        values = [(name, getattr(self, name)) for name in (*NUMBERS, "shots", "model")]
        return [(name, value) for name, value in values if value is not None]

    def _key(self) -> tuple[tuple[str, Any], ...]:
        # Neither library's models can be hashed.
        is_object = not isinstance(self.model, str | PinnedModel)
        return tuple((k, id(v) if k == "model" and is_object else v) for k, v in self._given())

    def _lengths(self) -> dict[str, int]:
        return {name: len(value) for name, value in self._given() if isinstance(value, tuple)}

    def _check_lengths(self) -> None:
        if len(set((lengths := self._lengths()).values())) > 1:
            listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise InputError(
                f"The lists differ in length: {listed}. Give each a value for every qubit, or "
                "one number for all."
            )

    def _check_relaxation(self, given: list[str]) -> None:
        if self.t1 is None:
            if needing := [name for name in given if name not in RATES]:
                raise InputError(
                    f"{needing[0]} does nothing without t1. Give t1, or remove {needing[0]}."
                )
            return
        for qubit in range(self.n_qubits or 1):
            t1, t2 = (self.of_qubit(name, qubit) for name in LIFETIMES)
            if t2 > 2 * t1:
                where = f" on qubit {qubit}" if self.n_qubits else ""
                raise InputError(
                    f"t2 is {t2:g}{where}, but no qubit's T2 exceeds twice its T1 of {t1:g}. "
                    f"Lower t2 to {2 * t1:g} or less, and give both in seconds."
                )
        if not set(DURATIONS) & set(given):
            raise InputError(
                "t1 does nothing while gates take no time. Give one_qubit_time and "
                "two_qubit_time in seconds, such as 35e-9 and 300e-9."
            )


def library_of(model: object) -> str | None:
    """Whose `NoiseModel` this is, told without importing either library."""
    owners = (c.__module__.split(".")[0] for c in type(model).__mro__ if c.__name__ == "NoiseModel")
    return next((LIBRARIES[owner] for owner in owners if owner in LIBRARIES), None)


def _per_qubit(name: str, value: Any) -> PerQubit:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return _number(name, value, name)
    if numbers := tuple(_number(name, own, f"{name}[{k}]") for k, own in enumerate(value)):
        return numbers
    raise InputError(f"{name} is an empty list. Give a value for each qubit, or one for all.")


def _number(name: str, value: Any, label: str) -> float:
    try:  # YAML 1.1 reads 120e-6 as text.
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if name in RATES:
        is_valid, wanted = 0 <= number <= 1, "a probability from 0 to 1, such as 0.01 for 1%"
    elif name in LIFETIMES:
        is_valid, wanted = 0 < number < math.inf, "a time in seconds above 0, such as 120e-6"
    else:
        is_valid, wanted = 0 <= number < math.inf, "a time in seconds, such as 35e-9"
    if not is_valid:
        raise InputError(f"{label} must be {wanted}, not {value!r}.")
    return number


def _shots(shots: Any) -> int:
    if isinstance(shots, bool) or not isinstance(shots, Integral) or int(shots) < 1:
        raise InputError(f"shots must be a whole number of at least 1, not {shots!r}.")
    return int(shots)


def _model(model: Any) -> Any:
    if isinstance(model, PinnedModel):
        return model
    if library_of(model):
        return copy.deepcopy(model)  # Later edits to the user's own must not reach this one.
    if isinstance(model, str) and all(own := Reference.parse(model)) and own.name.isidentifier():
        return model
    raise InputError(
        f"model must be a PennyLane or Qiskit Aer NoiseModel, or name one as file.py:name, "
        f"not {model!r}."
    )
