"""Checks on the settings that every layer takes."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Integral

from qverdict.errors import InputError, suggestion

Shapes = Mapping[str, int | Iterable[int]]


def check_choice(setting: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f'{setting} cannot be "{value}". {suggestion(value, choices)}')


def check_count(setting: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{setting} must be a whole number of at least 1, not {value!r}.")


def checked_shapes(weight_shapes: Shapes) -> dict[str, tuple[int, ...]]:
    """As PennyLane reads them: a bare 1 is a scalar, any other bare number a vector."""
    shapes = {
        name: tuple(size) if isinstance(size, Iterable) else () if size == 1 else (size,)
        for name, size in weight_shapes.items()
    }
    for name, shape in shapes.items():
        for size in shape:
            check_count(f"Each size in weight_shapes.{name}", size)
    return shapes


def check_weight_name(name: str, layer: object) -> None:
    if hasattr(layer, name) or name in ("circuit", "n_inputs", "n_outputs", "n_qubits"):
        raise InputError(f'A weight cannot be called "{name}". Rename it.')
