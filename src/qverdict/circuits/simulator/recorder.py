"""Watching a function compute its angles from inputs and weights.

The function runs once on real tensors. Indexing and arithmetic up to degree two are followed
symbolically, for the kernel to repeat. The result of any other torch function becomes new atoms,
which torch computes at each call. Anything that lets a value steer Python ends the trace.
"""

import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pennylane as qml
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.overrides import TorchFunctionMode

from qverdict.circuits.simulator.angles import Angle, Atom

Angles = NDArray[np.object_]

DESCRIBING = {
    *("shape", "ndim", "dtype", "device", "layout", "requires_grad", "is_cuda", "is_sparse"),
    *("size", "dim", "numel", "len", "is_floating_point", "is_complex", "is_conj"),
    *("zeros_like", "ones_like", "new_zeros", "new_ones"),
}
REARRANGING = {
    *("getitem", "select", "narrow", "unbind", "split", "chunk", "cat", "stack", "hstack"),
    *("reshape", "flatten", "ravel", "squeeze", "unsqueeze", "expand", "broadcast_to"),
    *("T", "t", "transpose", "permute", "movedim", "flip", "roll", "repeat", "tile"),
}
CONVERTING = {"to", "type", "double", "float", "as_tensor", "clone", "contiguous"}
SIZED_BY_VALUES = {
    *("nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"),
    *("arange", "linspace"),
}
SIZED_BY_ARGUMENTS = {"narrow", "repeat", "repeat_interleave", "split", "tensor_split", "topk"}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "radd": operator.add,
    "sub": operator.sub,
    "rsub": lambda right, left: left - right,
    "mul": operator.mul,
    "rmul": operator.mul,
    "div": operator.truediv,
    "truediv": operator.truediv,
    "neg": operator.neg,
}


class UntraceableError(Exception):
    """The circuit does something that a fixed program of gates cannot repeat."""


@dataclass(frozen=True)
class Slot:
    """Stands in a recorded call for a tensor that depends on inputs or weights."""

    number: int


@dataclass(frozen=True)
class TorchCall:
    function: Callable[..., Any]
    args: Any
    kwargs: Any
    results: tuple[Slot, ...]


@dataclass(frozen=True)
class Symbol:
    tensor: Tensor  # held so that no other tensor takes its id
    slot: Slot
    angles: Angles
    per_row: bool


class Recorder(TorchFunctionMode):
    def __init__(self, inputs: Tensor, weights: Sequence[Tensor]) -> None:
        super().__init__()
        self.calls: list[TorchCall] = []
        self.refusal: str | None = None  # kept, not raised: the function might catch it
        # For rows and for weights: the tensors whose elements are the atoms, in order.
        self.sources: dict[bool, list[Symbol]] = {True: [], False: []}
        self.bits: list[Atom] = []
        self._symbols: dict[int, Symbol] = {}
        self._n_atoms = {True: 0, False: 0}
        for tensor in (inputs, *weights):
            self._remember(tensor, None, per_row=tensor is inputs)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, _name(func)
        if name in DESCRIBING:
            return func(*args, **kwargs)
        tensors = list(leaves((args, kwargs), Tensor))
        followed = [self._symbols[id(t)] for t in tensors if id(t) in self._symbols]
        if any(_trainable(t) for t in tensors if id(t) not in self._symbols):
            self.refusal = "it uses torch parameters that are not among its weights"
        if not followed:
            return func(*args, **kwargs)
        versions = [t._version for t in tensors if not t.is_inference()]
        result = func(*args, **kwargs)
        if versions != [t._version for t in tensors if not t.is_inference()]:
            self.refusal = "it changes a tensor in place"
        elif not torch.is_grad_enabled():
            self.refusal = "it computes an angle with gradients off"
        elif self._sized_by_values(name, args):
            self.refusal = f"the size of a tensor depends on values, through {name}"
        elif outputs := list(leaves(result, Tensor)):
            self._follow(func, args, kwargs, outputs, any(own.per_row for own in followed))
        elif name == "numpy" and _within(qml.BasisState.__init__):
            # It checks for 0 and 1, as the simulator will.
            self.bits += [atom for bit in followed[0].angles.ravel().tolist() for atom in bit.atoms]
        elif not _within(qml.StatePrep.__init__):  # That reads a norm, and the kernel normalises.
            self.refusal = f"it reads the value of an input or weight, through {name}"
        return result

    def varies(self, values: Any) -> bool:
        return any(id(own) in self._symbols or _trainable(own) for own in leaves(values, Tensor))

    def angles(self, value: Any) -> Angles:
        """What each element of a tensor, array or number is, in terms of atoms."""
        if id(value) in self._symbols:
            return self._symbols[id(value)].angles
        if isinstance(value, Tensor) and _trainable(value):
            raise UntraceableError("it uses torch parameters that are not among its weights")
        if isinstance(value, list | tuple):
            return np.stack([self.angles(item) for item in value])
        numbers = np.asarray(value)
        if np.iscomplexobj(numbers) and numbers.imag.any():
            raise ArithmeticError("a complex number is not an angle")
        return _array([Angle.of(number) for number in numbers.real.flat], numbers.shape)

    def _sized_by_values(self, name: str, args: Sequence[Any]) -> bool:
        """Shapes may be read freely and the kernel trusts them, so they must never change."""
        if name == "getitem":
            masks = [t for t in leaves(args[1], Tensor) if t.dtype == torch.bool]
            bounds = list(leaves(list(leaves(args[1], slice)), Tensor))
            return any(id(t) in self._symbols for t in masks + bounds)
        if name in SIZED_BY_ARGUMENTS:
            return any(id(t) in self._symbols for t in leaves(args[1:], Tensor))
        return name in SIZED_BY_VALUES or (name == "where" and len(args) == 1)

    def _follow(
        self, func: Any, args: Sequence[Any], kwargs: Any, outputs: list[Tensor], per_row: bool
    ) -> None:
        if all(id(output) in self._symbols for output in outputs):
            return  # The function handed its argument back.
        template = substitute((args, kwargs), Tensor, self._slot_or_copy)
        try:
            known = self._symbolic(func, args, kwargs, outputs)
        except ArithmeticError:
            known = None
        slots = [
            self._remember(output, known[place] if known else None, per_row)
            for place, output in enumerate(outputs)
        ]
        self.calls.append(TorchCall(func, template[0], template[1], tuple(slots)))

    def _symbolic(
        self, func: Any, args: Sequence[Any], kwargs: Any, outputs: list[Tensor]
    ) -> list[Angles] | None:
        name = _name(func)
        if not args or outputs[0].dtype not in (torch.float32, torch.float64, torch.complex128):
            return None
        # The kernel normalises any state itself. A tensor made from a list has no gradient.
        if (name in CONVERTING or name == "unit_state") and isinstance(args[0], Tensor):
            return [self.angles(args[0])]
        if name in ARITHMETIC and not kwargs:
            result = ARITHMETIC[name](*map(self.angles, args))
            return [np.asarray(result, dtype=object)]
        others = leaves((args[1:], kwargs), Tensor)
        if name in REARRANGING and not any(id(other) in self._symbols for other in others):
            return self._rearranged(lambda places: func(places, *args[1:], **kwargs), args[0])
        return None

    def _rearranged(self, rearrange: Callable[[Any], Any], tensors: Any) -> list[Angles]:
        """Do to the elements' places what was done to the elements."""
        pools: list[Angles] = []

        def places(tensor: Tensor) -> Tensor:
            start = sum(map(len, pools))
            pools.append(self.angles(tensor).ravel())
            return torch.arange(start, start + tensor.numel()).reshape(tensor.shape)

        results = rearrange(substitute(tensors, Tensor, places))
        pool = np.concatenate(pools)
        return [pool[own.numpy().ravel()].reshape(own.shape) for own in leaves(results, Tensor)]

    def _remember(self, tensor: Tensor, angles: Angles | None, per_row: bool) -> Slot:
        if id(tensor) in self._symbols:
            return self._symbols[id(tensor)].slot
        is_source = angles is None
        if angles is None:
            start = self._n_atoms[per_row]
            self._n_atoms[per_row] = stop = start + tensor.numel()
            atoms = [Angle({(Atom(per_row, position),): 1.0}) for position in range(start, stop)]
            angles = _array(atoms, tensor.shape)
        symbol = self._symbols[id(tensor)] = Symbol(
            tensor, Slot(len(self._symbols)), angles, per_row
        )
        if is_source:
            self.sources[per_row].append(symbol)
        return symbol.slot

    def _slot_or_copy(self, tensor: Tensor) -> Slot | Tensor:
        return self._symbols[id(tensor)].slot if id(tensor) in self._symbols else tensor.clone()


def leaves(nest: Any, kind: type) -> Iterator[Any]:
    """The instances of `kind` within nested lists, tuples, dicts and slices."""
    if isinstance(nest, kind):
        yield nest
    elif isinstance(nest, list | tuple | dict):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from leaves(item, kind)
    elif isinstance(nest, slice):
        yield from leaves((nest.start, nest.stop, nest.step), kind)


def substitute(nest: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """A copy of nested lists, tuples and dicts with each instance of `kind` changed."""
    if isinstance(nest, kind):
        return change(nest)
    if isinstance(nest, dict):
        return {key: substitute(item, kind, change) for key, item in nest.items()}
    if isinstance(nest, slice):
        return slice(*substitute((nest.start, nest.stop, nest.step), kind, change))
    if isinstance(nest, list | tuple):
        items = [substitute(item, kind, change) for item in nest]
        return items if isinstance(nest, list) else tuple(items)
    return nest


def _array(angles: list[Angle], shape: Sequence[int]) -> Angles:
    return np.fromiter(angles, object, len(angles)).reshape(shape)


def _name(func: Any) -> str:
    named = func.__self__ if getattr(func, "__name__", "") == "__get__" else func
    name = getattr(named, "__name__", "")
    return name.strip("_") if name.startswith("__") else name


def _trainable(tensor: Tensor) -> bool:
    return tensor.requires_grad or isinstance(tensor, torch.nn.Parameter)


def _within(function: Callable[..., Any]) -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_code is not function.__code__:
        frame = frame.f_back
    return frame is not None
