"""Feature maps, built in or a user's, as layers that read X, Y and Z of every qubit."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import pennylane as qml
import torch
from torch import Tensor, nn

from qverdict.circuits import CircuitLayer, load_circuit
from qverdict.circuits.backend import Backend
from qverdict.circuits.checks import Shapes, check_count, checked_shapes
from qverdict.circuits.circuit import Circuit, hashable
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.imported import ImportedCircuit
from qverdict.circuits.isolation import random_state_kept
from qverdict.circuits.sources import as_function
from qverdict.circuits.trial import in_order
from qverdict.errors import InputError, suggestion
from qverdict.usercode import Reference, Script, circuit_name


def iqp(inputs: Tensor, n_layers: int) -> None:
    qml.IQPEmbedding(inputs, range(inputs.shape[-1]), n_repeats=n_layers)


def angle(inputs: Tensor, n_layers: int) -> None:
    for _ in range(n_layers):
        qml.AngleEmbedding(inputs, range(inputs.shape[-1]))


def zz(inputs: Tensor, n_layers: int) -> None:
    """Qiskit's `zz_feature_map` with full entanglement."""
    wires, rest = range(inputs.shape[-1]), math.pi - inputs
    for _ in range(n_layers):
        for wire in wires:
            qml.Hadamard(wire)
            qml.RZ(2 * inputs[..., wire], wire)
        for i, j in combinations(wires, 2):
            qml.MultiRZ(2 * rest[..., i] * rest[..., j], [i, j])


def evolution(inputs: Tensor, n_layers: int, start: Tensor) -> None:
    """Huang et al. (2021): a Heisenberg chain with the inputs as couplings, in Trotter steps."""
    for wire, angles in enumerate(start):
        qml.Rot(*angles, wires=wire)
    width = inputs.shape[-1]
    for _ in range(n_layers):
        for j in range(width):
            for gate in (qml.IsingXX, qml.IsingYY, qml.IsingZZ):
                gate(inputs[..., j] * (width / n_layers), [j, j + 1])


FEATURE_MAPS: dict[str, Callable[..., None]] = {f.__name__: f for f in (iqp, angle, zz, evolution)}


@dataclass(frozen=True)
class BuiltInMap:
    """A PennyLane function. Equal settings make equal functions, which share a trace."""

    name: str
    n_layers: int
    n_wires: int

    def __call__(self, inputs: Tensor, **weights: Tensor) -> list[Any]:
        FEATURE_MAPS[self.name](inputs, self.n_layers, **weights)
        return _bloch_readouts(range(self.n_wires))


@dataclass(frozen=True)
class OwnMap:
    """The gates of a user's function, `n_layers` times, without whatever it measures."""

    func: Callable[..., Any]  # By this name, the simulator watches the values that it reads.
    n_layers: int

    @property
    def __name__(self) -> str:
        return circuit_name(self.func)

    def __call__(self, inputs: Tensor, **weights: Tensor) -> list[Any]:
        wires: dict[Hashable, None] = {}
        for _ in range(self.n_layers):
            with qml.queuing.AnnotatedQueue() as queue:
                self.func(inputs=inputs, **weights) if weights else self.func(inputs)
            for gate in qml.tape.QuantumScript.from_queue(queue).operations:
                qml.QueuingManager.append(gate)
                wires |= dict.fromkeys(gate.wires)
        if not wires:
            raise ValueError("it applies no gate")
        return _bloch_readouts(in_order(wires))


def feature_layer(
    source: Any,
    n_inputs: int,
    n_layers: int,
    entangling: bool = True,
    weight_shapes: Shapes | None = None,
    seed: int = 0,
    circuit_inputs: Any = None,
) -> CircuitLayer:
    """The layer of a built-in map's name or a user's circuit. It is shared, so leave it as it is.

    Any weights are uniform on 0 to 2 pi, drawn from `seed`.
    """
    check_count("n_qubits", n_inputs)
    check_count("n_layers", n_layers)
    shapes = tuple(checked_shapes(weight_shapes or {}).items())
    if not is_built_in(source):
        own = _function_of(source, n_inputs, circuit_inputs)
        if isinstance(own, ImportedCircuit):
            if (width := len(own.input_names)) != n_inputs:
                raise InputError(f"The circuit takes {width} features. Set n_qubits: {width}.")
            shapes = tuple(own.weight_shapes.items())
        function: Callable[..., Any] = OwnMap(own, n_layers)
    elif shapes or circuit_inputs is not None:
        raise InputError(f"{source} takes no weight_shapes or circuit_inputs. Remove them.")
    else:
        function = BuiltInMap(source, n_layers, n_inputs + (source == "evolution"))
        shapes = (("start", (n_inputs + 1, 3)),) if source == "evolution" else ()
    return _layer(function, n_inputs, entangling, shapes, seed if shapes else 0)


def width_of(source: Any, default: int, circuit_inputs: Any = None) -> int:
    """How many features a user's circuit takes, if it says so, as one from Qiskit does."""
    function = _function_of(source, default, circuit_inputs)
    return len(function.input_names) if isinstance(function, ImportedCircuit) else default


def is_built_in(source: Any) -> bool:
    return isinstance(source, str) and source in FEATURE_MAPS


@lru_cache(maxsize=64)
def _layer(
    function: Callable[..., Any],
    n_inputs: int,
    entangling: bool,
    shapes: tuple[tuple[str, tuple[int, ...]], ...],
    seed: int,
) -> CircuitLayer:
    if isinstance(function, BuiltInMap):
        layer, wires = CircuitLayer(), tuple(range(function.n_wires))
        layer.backend.check_width(len(wires))
        layer.circuit = Circuit(
            function, shapes, n_inputs, wires, entangling, keeps_rows_apart=True
        )
        layer.n_outputs = 3 * len(wires)
    else:
        layer = _own_layer(function, n_inputs, entangling, dict(shapes))
    rng = np.random.default_rng(seed)
    for name, shape in shapes:
        weight = torch.tensor(rng.uniform(0, 2 * math.pi, shape))
        layer.register_parameter(name, nn.Parameter(weight, requires_grad=False))
    return layer


def _own_layer(own: Any, n_inputs: int, entangling: bool, shapes: Shapes) -> CircuitLayer:
    # The weights drawn here are replaced, and a cached layer draws none, so nobody must see it.
    token = GENERATOR.set(torch.Generator())
    try:
        if not isinstance(own.func, ImportedCircuit):
            return load_circuit(own, shapes, n_inputs, entangling=entangling)
        layer = load_circuit(own.func, entangling=entangling)  # It may have any number of qubits.
    finally:
        GENERATOR.reset(token)
    layer.circuit = replace(layer.circuit, function=own)
    layer.n_outputs = len(layer.tape(torch.full((n_inputs,), 0.5)).measurements)
    return layer


def _function_of(source: Any, n_inputs: int, circuit_inputs: Any) -> Callable[..., Any]:
    if isinstance(source, str) and not Reference.parse(source).file:
        raise InputError(
            f'feature_map cannot be "{source}". {suggestion(source, FEATURE_MAPS)} Your own '
            "circuit is given as file.py:name or file.qasm."
        )
    if isinstance(source, str | Script):
        with random_state_kept():
            source = (Script.read(source) if isinstance(source, str) else source).load()
    source = as_function(source, {"n_qubits": n_inputs}, circuit_inputs)
    if isinstance(source, qml.QNode):
        if reason := Backend(qnode=source).reason:
            raise InputError(
                f"A kernel takes only the gates of a QNode, but {reason}. Give the bare function, "
                "and ask the kernel for shots or noise."
            )
        source = source.func
    return hashable(source)


def _bloch_readouts(wires: Iterable[Hashable]) -> list[Any]:
    return [qml.expval(pauli(wire)) for wire in wires for pauli in (qml.X, qml.Y, qml.Z)]
