"""Telling a Qiskit circuit's inputs from its weights, and reading its angles."""

import math
import re
from collections.abc import Iterable
from typing import Any

from qiskit.circuit import ParameterExpression, ParameterVector

from qverdict.circuits.imported.function import FUNCTIONS, Formula
from qverdict.errors import InputError, suggestion

INPUT_NAMES = ("x", "input", "inputs", "data", "features")
_MEND = "Name them with circuit_inputs, or with from_qiskit(circuit, inputs=...)."


def split(names: Iterable[str], chosen: str | Iterable[Any] | None) -> tuple[list[str], list[str]]:
    """The names of the inputs and of the weights, each in order."""
    names = sorted(names, key=_place)
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_place(name)[0], []).append(name)
    if not groups:
        raise InputError(
            "The circuit has no parameters, so no row can enter it. Leave its inputs and weights "
            "unbound: ParameterVector in Qiskit, input float in OpenQASM 3."
        )
    inputs: list[str] = []
    for wanted in _listed(_by_convention(groups) if chosen is None else chosen):
        # Only text names a group. Some of a vector's elements may be in no gate.
        meant = wanted if isinstance(wanted, ParameterVector) else [wanted]
        meant = groups.get(wanted, meant) if isinstance(wanted, str) else meant
        if not (found := [name for name in map(str, meant) if name in names]):
            label = str(getattr(wanted, "name", wanted))
            hint = suggestion(label, [*groups, *names])
            raise InputError(f'The circuit has no parameter "{label}". {hint}')
        inputs += found
    if not inputs or len(set(inputs)) < len(inputs):
        raise InputError("The circuit's inputs must be at least one parameter, each named once.")
    return inputs, [name for name in names if name not in inputs]


def formula(angle: Any) -> Formula:
    """A gate's angle, in terms of the parameters' names."""
    if not isinstance(angle, ParameterExpression):
        return _real(angle)
    return str(angle) if angle.is_symbol() else _from_sympy(angle.sympify())


def _place(name: str) -> tuple[str, list[int], str]:
    """x[10], x10, x_10 and _x_10_, as Qiskit exports it, are all of x, and come after x[2]."""
    stem, numbers = re.split(r"(?=[\d_\[\],]*$)", name, maxsplit=1)
    return stem.lstrip("_") or name, [*map(int, re.findall(r"\d+", numbers))], name


def _by_convention(groups: dict[str, list[str]]) -> list[str]:
    found = [group for group in groups if group.lower() in INPUT_NAMES]
    # Beside x, y may as well be a second coordinate as a weight.
    if len(found) != 1 or {"x", "y"} <= set(map(str.lower, groups)):
        raise InputError(
            f"It is not clear which of the circuit's parameters take a row's angles: it has "
            f"{', '.join(groups)}. {_MEND}"
        )
    return found


def _listed(chosen: Any) -> list[Any]:
    if isinstance(chosen, str | ParameterVector) or not isinstance(chosen, Iterable):
        return [chosen]
    return [each for part in chosen for each in _listed(part)]


def _from_sympy(expression: Any) -> Formula:
    if expression.is_Symbol:
        return expression.name
    if expression.is_number:
        return _real(expression)
    if (name := type(expression).__name__) not in FUNCTIONS:
        raise InputError(f"An angle uses {name}, which is not supported: {expression}.")
    return (name, *map(_from_sympy, expression.args))


def _real(number: Any) -> float:
    if (value := complex(number)).imag or not math.isfinite(value.real):
        raise InputError(f"An angle holds {number}. Angles must be real and finite.")
    return value.real
