"""The outside values that a user's function reads, so that changing one makes a new trace."""

import random
import sys
from collections.abc import Hashable
from functools import cache, partial
from numbers import Number
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from qverdict.circuits.simulator.recorder import UntraceableError

LIBRARIES = {"autograd", "numpy", "pennylane", "qverdict", "scipy", "torch"}
LIBRARIES |= sys.stdlib_module_names
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)


def snapshot(value: Any, names: tuple[str, ...] = (), path: tuple[int, ...] = ()) -> Hashable:
    """Follows closures, defaults, globals and containers, and the attributes that code `names`."""
    if isinstance(value, Number | str | None):
        return value
    if isinstance(value, GENERATORS):
        raise UntraceableError("it draws random numbers")
    if isinstance(value, torch.Tensor):  # One that trains is refused if the function reads it.
        return None if value.requires_grad else snapshot(value.numpy(force=True))
    if isinstance(value, np.ndarray):
        return value.shape, hash(value.tobytes())
    if id(value) in path:
        return None
    parts, names = _parts(value, names)
    return id(type(value)), *(snapshot(part, names, (*path, id(value))) for part in parts)


def _parts(value: Any, names: tuple[str, ...]) -> tuple[list[Any], tuple[str, ...]]:
    if isinstance(value, list | tuple | set | frozenset):
        return list(value), names
    if isinstance(value, dict):
        return list(value.items()), names
    if isinstance(value, range | slice):
        return [value.start, value.stop, value.step], names
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords], _names(value.func)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__], _names(value)
    if isinstance(value, FunctionType):
        names = _names(value)
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        if _in_library(value.__globals__.get("__name__")):  # A decorator may wrap the user's code.
            return [id(value.__code__), *filter(callable, cells)], names
        found = [value.__globals__[name] for name in names if name in value.__globals__]
        return [id(value.__code__), value.__defaults__, value.__kwdefaults__, cells, found], names
    if isinstance(value, ModuleType) and _in_library(value.__name__):
        return [], names
    return _attributes(value, names)


def _attributes(value: Any, names: tuple[str, ...]) -> tuple[list[Any], tuple[str, ...]]:
    owner = value if isinstance(value, type) else type(value)
    in_library = _in_library(owner.__module__)
    if in_library and callable(value) and not isinstance(value, torch.nn.Module):
        return [id(value)], names
    if in_library and hasattr(value, "data") and hasattr(value, "wires"):  # a PennyLane operator
        return [id(value), value.data], names
    calls = ("__call__", "forward") if callable(value) and not in_library else ()
    return [getattr(value, name, None) for name in (*names, *calls)], names


def _names(function: Any) -> tuple[str, ...]:
    code = getattr(function, "__code__", None)
    return _names_in(code) if code else ()


@cache
def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for own in code.co_consts if isinstance(own, CodeType) for name in _names_in(own))
    return tuple(dict.fromkeys([*code.co_names, *inner]))


def _in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES
