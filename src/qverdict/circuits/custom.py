"""Users' own circuits as layers."""

import copy
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import pennylane as qml
import torch

from qverdict.circuits.backend import Backend
from qverdict.circuits.checks import Shapes, check_count, check_weight_name
from qverdict.circuits.circuit import Circuit, hashable, rows_are_independent
from qverdict.circuits.imported import ImportedCircuit
from qverdict.circuits.initial import initial_weights
from qverdict.circuits.isolation import random_state_kept
from qverdict.circuits.layer import CircuitLayer
from qverdict.circuits.sources import read_circuit
from qverdict.circuits.torchlayer import TorchLayer
from qverdict.circuits.trial import Trial, in_order, try_out
from qverdict.errors import InputError
from qverdict.usercode import Script

__all__ = ["TorchLayer", "load_circuit"]  # Stored pickles look for TorchLayer here.


class CustomLayer(CircuitLayer):
    """A layer around a function or QNode `f(inputs, **weights)`."""

    script: Script | None = None
    """The source as it was loaded, if the function came from a file."""

    @property
    def _runs_script(self) -> bool:
        """Pickle finds functions by their module's name, and a script has none."""
        return not isinstance(self.circuit.function, ImportedCircuit)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Not by way of the source: a copy keeps the very function, whatever its file reads.
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self.script and self._runs_script:
            state["circuit"] = replace(self.circuit, function=self.script.load)
            state["backend"] = replace(self.backend, qnode=None), self.backend.qnode is not None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.script and self._runs_script:
            with random_state_kept():
                function = self.script.load()
            backend, uses_qnode = state["backend"]
            qnode = function if isinstance(function, qml.QNode) else None
            self.backend = replace(backend, qnode=qnode if uses_qnode else None)
            self.circuit = replace(
                self.circuit, function=hashable(getattr(qnode, "func", function))
            )


def load_circuit(
    source: Any,
    weight_shapes: Shapes | None = None,
    n_qubits: int | None = None,
    *,
    circuit_inputs: str | Iterable[Any] | None = None,
    observables: Any = None,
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
        A PennyLane function or QNode `f(inputs, **weights)`, a Qiskit circuit or a function that
        returns one, each itself or as `file.py:name`; or the path of an OpenQASM 3 file.
    weight_shapes
        For PennyLane, each weight's shape by name. A bare 1 is a scalar, any other bare number a
        vector.
    n_qubits
        The number of qubits and, for PennyLane, of angles in a row. Other circuits say both.
    circuit_inputs, observables
        For Qiskit and OpenQASM, as `inputs` and `observables` of `from_qiskit`.
    n_layers
        Scales the initial weights. A first axis of this length is taken to count the layers.
    init_strategy, init_std, entangling, shots, seed, device_name, diff_method
        As for `QuantumLayer`.
    """
    check_count("n_layers", n_layers)
    layer = CustomLayer(Backend(device_name, diff_method), shots, seed)
    if n_qubits is not None:
        check_count("n_qubits", n_qubits)
        layer.backend.check_width(n_qubits)
    function, shapes, n_qubits, n_inputs, layer.script, label = read_circuit(
        source,
        weight_shapes,
        n_qubits,
        n_layers=n_layers,
        circuit_inputs=circuit_inputs,
        observables=observables,
    )
    try:
        layer.backend.check_width(n_qubits)
        wires = tuple(range(n_qubits)) if isinstance(function, ImportedCircuit) else ()
        if isinstance(function, qml.QNode):
            if function.shots.has_partitioned_shots:
                raise InputError("A layer takes one number of shots, not a list of them.")
            layer.backend = replace(layer.backend, qnode=function)
            layer.shots = shots or function.shots.total_shots
            function, wires = function.func, tuple(function.device.wires or ())
        for name, shape in shapes.items():
            check_weight_name(name, layer)
            weight = initial_weights(shape, init_strategy, init_std, n_qubits, n_layers)
            layer.register_parameter(name, weight)
        circuit = Circuit(hashable(function), tuple(shapes.items()), n_inputs, wires, entangling)
        trial = _try_row_wise(circuit, n_qubits, layer.shots)
        layer.circuit, layer.n_outputs = trial.circuit, sum(trial.sizes)
        if trial.has_channels:
            layer.backend = layer.backend.for_channels()
        layer.check_width()
        if layer.backend.reason:
            layer.backend.check(layer.circuit, layer.shots)
    except InputError as error:
        raise InputError(f"{label}: {error}") from error
    return layer


def _try_row_wise(circuit: Circuit, n_qubits: int, shots: int | None) -> Trial:
    trial = try_out(replace(circuit, keeps_rows_apart=True), shots)
    if (circuit := _on_register(trial.circuit, n_qubits)) is not trial.circuit:
        trial = try_out(circuit, shots)
    # One that divides by `inputs.norm()` takes a batch without complaint, but means one row.
    if circuit.takes_batches and not rows_are_independent(circuit, 5, torch.get_default_dtype()):
        with suppress(InputError):
            if (alone := try_out(circuit, shots, one_row=True)).batch_size in (None, 1):
                return alone
    return trial


def _on_register(circuit: Circuit, n_qubits: int) -> Circuit:
    """Idle qubits still count, so that states have 2**n_qubits amplitudes."""
    if len(circuit.wires) > n_qubits:
        raise InputError(
            f"The circuit has {len(circuit.wires)} wires, but n_qubits is {n_qubits}. "
            "Make them agree."
        )
    idle = [wire for wire in range(n_qubits) if wire not in circuit.wires]
    idle = idle[: n_qubits - len(circuit.wires)]
    return replace(circuit, wires=in_order([*circuit.wires, *idle])) if idle else circuit
