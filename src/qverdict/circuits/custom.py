"""Users' own PennyLane circuits as layers."""

import copy
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import pennylane as qml
import torch

from qverdict.circuits.backend import Backend
from qverdict.circuits.checks import Shapes, check_count, check_weight_name, checked_shapes
from qverdict.circuits.circuit import Circuit, hashable, rows_are_independent
from qverdict.circuits.initial import initial_weights
from qverdict.circuits.isolation import random_state_kept
from qverdict.circuits.layer import CircuitLayer
from qverdict.circuits.torchlayer import TorchLayer
from qverdict.circuits.trial import Trial, in_order, try_out
from qverdict.errors import InputError
from qverdict.usercode import Script

__all__ = ["TorchLayer", "load_circuit"]  # Stored pickles look for TorchLayer here.


class CustomLayer(CircuitLayer):
    """A layer around a function or QNode `f(inputs, **weights)`."""

    script: Script | None = None
    """The source as it was loaded, if the function came from a file."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Not by way of the source: a copy keeps the very function, whatever its file reads.
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self.script:  # Pickle finds functions by their module's name, and a script has none.
            state["circuit"] = replace(self.circuit, function=self.script.load)
            state["backend"] = replace(self.backend, qnode=None), self.backend.qnode is not None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.script:
            with random_state_kept():
                function = self.script.load()
            backend, uses_qnode = state["backend"]
            qnode = function if isinstance(function, qml.QNode) else None
            self.backend = replace(backend, qnode=qnode if uses_qnode else None)
            self.circuit = replace(
                self.circuit, function=hashable(getattr(qnode, "func", function))
            )


def load_circuit(
    source: str | Callable[..., Any],
    weight_shapes: Shapes,
    n_qubits: int,
    *,
    init_strategy: str = "restricted",
    init_std: float = 0.1,
    n_layers: int = 2,
    entangling: bool = True,
    shots: int | None = None,
    seed: int | None = None,
    device_name: str | None = None,
    diff_method: str | None = None,
) -> CircuitLayer:
    """Your own circuit as a layer, in which no row's readouts depend on another row.

    Parameters
    ----------
    source
        A PennyLane function or QNode `f(inputs, **weights)`, itself or as `file.py:name`.
    weight_shapes
        Each weight's shape by name. A bare 1 is a scalar, any other bare number a vector.
    n_qubits
        The number of qubits, and of angles in a row.
    n_layers
        Scales the initial weights. A first axis of this length is taken to count the layers.
    init_strategy, init_std, entangling, shots, seed, device_name, diff_method
        As for `QuantumLayer`.
    """
    check_count("n_qubits", n_qubits)
    check_count("n_layers", n_layers)
    layer = CustomLayer(Backend(device_name, diff_method), shots, seed)
    layer.backend.check_width(n_qubits)
    if callable(source):
        function, label = source, getattr(source, "__name__", "circuit")
    else:
        layer.script, label = Script.read(source), source
        with random_state_kept():
            function = layer.script.load()
    try:
        shapes, wires = checked_shapes(weight_shapes), ()
        if isinstance(function, qml.QNode):
            if function.shots.has_partitioned_shots:
                raise InputError("A layer takes one number of shots, not a list of them.")
            layer.backend = replace(layer.backend, qnode=function)
            layer.shots = shots or function.shots.total_shots
            function, wires = function.func, tuple(function.device.wires or ())
        _check_signature(function, shapes)
        for name, shape in shapes.items():
            check_weight_name(name, layer)
            weight = initial_weights(shape, init_strategy, init_std, n_qubits, n_layers)
            layer.register_parameter(name, weight)
        circuit = Circuit(hashable(function), tuple(shapes.items()), n_qubits, wires, entangling)
        trial = _try_row_wise(circuit, layer.shots)
        layer.circuit, layer.n_outputs = trial.circuit, sum(trial.sizes)
        if trial.has_channels:
            layer.backend = layer.backend.for_channels()
        layer.backend.check_width(n_qubits)
        if layer.backend.reason:
            layer.backend.check(layer.circuit, layer.shots)
    except InputError as error:
        raise InputError(f"{label}: {error}") from error
    return layer


def _check_signature(function: Callable[..., Any], weights: Iterable[str]) -> None:
    try:
        inspect.signature(function).bind(inputs=None, **dict.fromkeys(weights))
    except TypeError as error:
        raise InputError(
            f'The circuit must take "inputs" and the names in weight_shapes, but: {error}.'
        ) from error


def _try_row_wise(circuit: Circuit, shots: int | None) -> Trial:
    trial = try_out(replace(circuit, keeps_rows_apart=True), shots)
    if (circuit := _on_register(trial.circuit)) is not trial.circuit:
        trial = try_out(circuit, shots)
    # One that divides by `inputs.norm()` takes a batch without complaint, but means one row.
    if circuit.takes_batches and not rows_are_independent(circuit, 5, torch.get_default_dtype()):
        with suppress(InputError):
            if (alone := try_out(circuit, shots, one_row=True)).batch_size in (None, 1):
                return alone
    return trial


def _on_register(circuit: Circuit) -> Circuit:
    """Idle qubits still count, so that states have 2**n_qubits amplitudes."""
    if len(circuit.wires) > (n_qubits := circuit.n_inputs):
        raise InputError(
            f"The circuit has {len(circuit.wires)} wires, but n_qubits is {n_qubits}. "
            "Make them agree."
        )
    idle = [wire for wire in range(n_qubits) if wire not in circuit.wires]
    idle = idle[: n_qubits - len(circuit.wires)]
    return replace(circuit, wires=in_order([*circuit.wires, *idle])) if idle else circuit
