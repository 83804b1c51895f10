"""The outside values that a user's function can read, so that changing one makes a new trace."""

import os
import random
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from enum import Enum
from functools import lru_cache, partial
from numbers import Number
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator

from qverdict.circuits.simulator.recorder import UntraceableError

LIBRARIES = {"autograd", "numpy", "pennylane", "qverdict", "scipy", "torch"}
LIBRARIES |= sys.stdlib_module_names
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
MOST_OBJECTS = 2000
# Code that uses one of these can read attributes that it does not name.
REFLECTING = {"vars", "__dict__", "asdict", "astuple", "model_dump", "attrgetter", "eval"}
PLAIN = (Number, str, list, tuple, dict, np.ndarray, torch.Tensor)

Names = dict[str, None]  # a set that keeps its order


def snapshot(function: Callable[..., Any]) -> Hashable:
    """Follows closures, defaults, globals, containers, and each attribute that their code names."""
    names = _attribute_names(function)
    while True:
        count, facts = len(names), _facts(function, names)
        if len(names) == count:
            reads_environment = "environ" in names or "getenv" in names
            return (facts, *os.environ.items()) if reads_environment else facts


@lru_cache(maxsize=32)
def _attribute_names(function: Callable[..., Any]) -> Names:
    """Filled by the first walks and kept, so that later snapshots take one walk."""
    return {}


def _facts(root: Any, names: Names) -> tuple[Hashable, ...]:
    facts: list[Hashable] = []
    seen: dict[int, Any] = {}
    waiting = [root]
    while waiting:
        if len(seen) > MOST_OBJECTS:  # A property can make a new object every time it is read.
            raise UntraceableError("it can reach too many outside values to watch")
        value = waiting.pop()
        if value is None or isinstance(value, (int, float, str, Number)):
            facts.append(value)
        elif (key := id(value)) not in seen:
            seen[key] = value  # held, so that no temporary takes its id
            parts = list(_parts(value, names))
            facts.append(len(parts))
            waiting += parts
    return tuple(facts)


def _parts(value: Any, names: Names) -> Iterable[Any]:
    match value:
        case list() | tuple() | set() | frozenset():
            return value
        case dict():
            return value.items()
        case FunctionType():
            return _function_parts(value, names)
        case ModuleType() if _in_library(value.__name__):
            return [value.__name__]
        case range() | slice():
            return [value.start, value.stop, value.step]
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case torch.Tensor():  # One that trains is refused anyway, if the function reads it.
            return [] if value.requires_grad else [value.numpy(force=True)]
        case np.ndarray():
            return [value.shape, hash(value.tobytes())]
        case Enum():
            return [value.name]
        case Operator():  # The hash covers its structure, but rounds its parameters.
            return [hash(value), value.data]
        case MeasurementProcess():
            return [hash(value)]
        case Collection():  # such as wires, a graph's edges or a pandas series
            return [*getattr(value, "items", value.__iter__)(), *_attributes(value, names)]
    if isinstance(value, GENERATORS):
        raise UntraceableError("it draws random numbers")
    return _attributes(value, names)


def _function_parts(function: FunctionType, names: Names) -> list[Any]:
    code, known = function.__code__, function.__globals__
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    if _in_library(known.get("__name__")):  # A library's decorator may wrap the user's code.
        return [id(code), *filter(callable, cells)]
    names.update(own := _names_in(code))
    found = [known[name] for name in own if name in known]
    if "globals" in own or "eval" in own:
        found += _public(known)
    return [id(code), function.__defaults__, function.__kwdefaults__, *cells, *found]


def _attributes(value: Any, names: Names) -> list[Any]:
    in_library = _in_library((value if isinstance(value, type) else type(value)).__module__)
    is_module = isinstance(value, torch.nn.Module)
    if in_library and callable(value) and not is_module:
        return [getattr(value, "__qualname__", None), getattr(value, "func", None)]
    calls = ("__call__", "forward") if callable(value) and not in_library else ()
    parts = [getattr(value, name, None) for name in (*names, *calls)]
    if not REFLECTING.isdisjoint(names):
        parts += _all_attributes(value)
    elif "getattr" in names:  # too common to follow every object for
        parts += [own for own in _all_attributes(value) if isinstance(own, PLAIN)]
    if is_module:
        parts += [module.training for module in value.modules()]
        parts += value.buffers() if in_library else []
    return parts


def _all_attributes(value: Any) -> list[Any]:
    slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
    return _public({**getattr(value, "__dict__", {}), **slots})


def _public(namespace: Mapping[str, Any]) -> list[Any]:
    return [value for name, value in namespace.items() if not name.startswith("_")]


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> Names:
    inner = (name for own in code.co_consts if isinstance(own, CodeType) for name in _names_in(own))
    quoted = [own for own in code.co_consts if isinstance(own, str) and own.isidentifier()]
    return dict.fromkeys([*code.co_names, *(quoted if "getattr" in code.co_names else ()), *inner])


def _in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES
