"""Users' own PennyLane circuits as layers."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import pennylane as qml
import torch
from pennylane.measurements import MeasurementProcess
from torch import Tensor, nn

from qverdict.circuits.backend import Backend
from qverdict.circuits.checks import check_count
from qverdict.circuits.circuit import Circuit, expand, is_gate
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.initial import initial_weights
from qverdict.circuits.isolation import random_state_kept
from qverdict.circuits.layer import CircuitLayer
from qverdict.circuits.noise import Noise
from qverdict.errors import InputError
from qverdict.usercode import Script

Shapes = Mapping[str, int | Iterable[int]]
Initialiser = Callable[[Tensor], Tensor]


class CustomLayer(CircuitLayer):
    """A layer around a function or QNode `f(inputs, **weights)`."""

    script: Script | None = None
    """The source as it was loaded, if the function came from a file."""

    def __init__(
        self,
        function: Callable[..., Any],
        weights: Mapping[str, nn.Parameter],
        backend: Backend,
        shots: int | None = None,
        seed: int | None = None,
    ) -> None:
        if isinstance(function, qml.QNode):
            if function.shots.has_partitioned_shots:
                raise InputError("A layer takes one number of shots, not a list of them.")
            backend = replace(backend, qnode=function)
            shots = function.shots.total_shots if shots is None else shots
            function = function.func
        super().__init__(backend, shots, seed)
        _check_signature(function, weights)
        for name, weight in weights.items():
            if hasattr(self, name):
                raise InputError(f'A weight cannot be called "{name}". Rename it.')
            self.register_parameter(name, weight)
        shapes = tuple((name, tuple(weight.shape)) for name, weight in weights.items())
        wires = backend.qnode.device.wires if backend.qnode else None
        self.circuit = Circuit(function, shapes, 0, tuple(wires or ()))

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
            self.circuit = replace(self.circuit, function=qnode.func if qnode else function)

    def _fit(self, circuit: Circuit, rows: Tensor | None = None) -> None:
        """Adopt `circuit`, once a trial has shown how it takes rows and what it returns."""
        circuit, returned = _try_out(circuit, rows)
        self.backend.check_width(len(circuit.wires))
        self._shapes = [
            measurement.shape(self.shots, len(circuit.wires))
            for measurement in _measurements(returned)
        ]
        self.n_outputs = sum(math.prod(shape) for shape in self._shapes)
        self._lone = isinstance(returned, MeasurementProcess)
        self._n_stacked = len(returned) if isinstance(returned, tuple) else 1
        self.circuit = circuit


class TorchLayer(CustomLayer):
    """A drop-in for `qml.qnn.TorchLayer`. It learns its input width from the first call."""

    def __init__(
        self,
        qnode: qml.QNode,
        weight_shapes: Shapes,
        init_method: Initialiser | Mapping[str, Initialiser | Tensor] | None = None,
    ) -> None:
        weights = {
            name: nn.Parameter(_initialise(name, shape, init_method))
            for name, shape in _shapes(weight_shapes).items()
        }
        super().__init__(qnode, weights, Backend())
        self.backend.check_width(len(self.circuit.wires))
        self.qnode = qnode
        try:  # One input a wire is the usual case, and lets the layer describe itself at once.
            self._circuit_for(len(self.circuit.wires))
        except InputError:
            self.n_outputs = 0

    @property
    def qnode_weights(self) -> dict[str, nn.Parameter]:
        return dict(self.named_parameters())

    def forward(
        self,
        angles: Tensor,
        noise: Noise | None = None,
        shots: int | None = None,
        seed: int | None = None,
    ) -> Tensor:
        """The readouts, in the shape that `qml.qnn.TorchLayer` gives them."""
        if angles.ndim and angles.shape[-1] != self.circuit.n_inputs:
            self._circuit_for(angles.shape[-1], angles.reshape(-1, angles.shape[-1]))
        values = super().forward(angles, noise, shots, seed)
        if values.shape[-1] != self.n_outputs:  # A value that the function reads has changed.
            self._fit(self.circuit, angles.reshape(-1, angles.shape[-1]))
        if self._lone:
            shape = self._shapes[0]
            return values.reshape(*values.shape[:-1], -1, *shape[1:]) if shape else values[..., 0]
        return torch.stack(values.chunk(self._n_stacked, -1)) if self._n_stacked > 1 else values

    def _circuit_for(self, width: int, rows: Tensor | None = None) -> Circuit:
        if width != self.circuit.n_inputs or not width:
            wires = self.qnode.device.wires if isinstance(self.qnode, qml.QNode) else None
            self._fit(replace(self.circuit, n_inputs=width, wires=tuple(wires or ())), rows)
        return self.circuit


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
    """The function or QNode `file.py:name` as a layer that takes `n_qubits` angles a row."""
    check_count("n_qubits", n_qubits)
    check_count("n_layers", n_layers)
    backend = Backend(device_name, diff_method)
    backend.check_width(n_qubits)
    script, function = None, source
    if not callable(function):
        with random_state_kept():
            function = (script := Script.read(function)).load()
    try:
        weights = {
            name: initial_weights(shape, init_strategy, init_std, n_qubits, n_layers)
            for name, shape in _shapes(weight_shapes).items()
        }
        layer = CustomLayer(function, weights, backend, shots, seed)
        layer.script = script
        layer._fit(replace(layer.circuit, n_inputs=n_qubits, entangling=entangling))
        layer.circuit = _on_register(layer.circuit, n_qubits)
        if not layer.backend.replaceable:
            layer.backend.check(layer.circuit, layer.shots)
    except InputError as error:
        raise InputError(f"{getattr(source, '__name__', source)}: {error}") from error
    return layer


def _shapes(weight_shapes: Shapes) -> dict[str, tuple[int, ...]]:
    """As PennyLane reads them: a bare 1 is a scalar, any other bare number a vector."""
    shapes = {
        name: tuple(size) if isinstance(size, Iterable) else () if size == 1 else (size,)
        for name, size in weight_shapes.items()
    }
    for name, shape in shapes.items():
        for size in shape:
            check_count(f"Each size in weight_shapes.{name}", size)
    return shapes


def _initialise(name: str, shape: tuple[int, ...], method: Any) -> Tensor:
    method = method[name] if isinstance(method, Mapping) else method
    if isinstance(method, Tensor):
        if method.shape != shape:
            raise InputError(f'init_method gives "{name}" shape {method.shape}, not {shape}.')
        return method
    method = method or partial(nn.init.uniform_, b=2 * math.pi, generator=GENERATOR.get())
    return method(torch.empty(shape)) if shape else method(torch.empty(1))[0]


def _check_signature(function: Callable[..., Any], weights: Iterable[str]) -> None:
    try:
        inspect.signature(function).bind(inputs=None, **dict.fromkeys(weights))
    except TypeError as error:
        raise InputError(
            f'The circuit must take "inputs" and the names in weight_shapes, but: {error}.'
        ) from error


@random_state_kept()
def _try_out(circuit: Circuit, given: Tensor | None) -> tuple[Circuit, Any]:
    """The circuit with its wires and its way of taking rows filled in, and what it returns."""
    # More rows than any index into one row, so that `inputs[i]` cannot pass for a batch.
    n_rows = circuit.n_inputs + 1 if circuit.n_inputs <= 64 else 3
    rows, weights = circuit.example(n_rows)
    if given is not None and len(given):
        rows = given.detach()[torch.arange(n_rows) % len(given)].to(rows)
    failure: Exception | None = None
    for inputs, batch_size in ((rows, n_rows), (rows[0], None)):
        try:
            with qml.queuing.AnnotatedQueue() as queue:
                returned = circuit(inputs, *weights)
            tape = qml.tape.QuantumScript.from_queue(queue)
            list(expand(tape.operations, is_gate))  # Templates check their shapes late.
            if tape.batch_size != batch_size:
                raise ValueError("a gate was given several angles for one row")
        except Exception as error:
            failure = error
            continue
        if not _measurements(returned):
            raise InputError("The circuit must return measurements, such as qml.expval(qml.Z(0)).")
        if circuit.wires and (extra := [w for w in tape.wires if w not in circuit.wires]):
            raise InputError(f"The circuit acts on wires {extra}, which its device lacks.")
        wires = circuit.wires or _in_order(tape.wires)
        midway = any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations)
        circuit = replace(circuit, wires=wires, measures_midway=midway)
        return replace(circuit, takes_batches=batch_size is not None), returned
    raise InputError(
        f"The circuit does not fit {circuit.n_inputs} inputs and weight_shapes "
        f"{dict(circuit.weight_shapes)}: {type(failure).__name__}: {failure}"
    ) from failure


def _in_order(wires: Iterable[Any]) -> tuple[Any, ...]:
    wires = tuple(wires)
    return tuple(sorted(wires)) if all(isinstance(w, Integral) for w in wires) else wires


def _on_register(circuit: Circuit, n_qubits: int) -> Circuit:
    """Idle qubits still count, so that states have 2**n_qubits amplitudes."""
    if len(circuit.wires) > n_qubits:
        raise InputError(
            f"The circuit has {len(circuit.wires)} wires, but n_qubits is {n_qubits}. "
            "Make them agree."
        )
    idle = [wire for wire in range(n_qubits) if wire not in circuit.wires]
    idle = idle[: n_qubits - len(circuit.wires)]
    return replace(circuit, wires=_in_order([*circuit.wires, *idle])) if idle else circuit


def _measurements(returned: Any) -> list[MeasurementProcess]:
    if isinstance(returned, list | tuple):
        return [measurement for part in returned for measurement in _measurements(part)]
    return [returned] if isinstance(returned, MeasurementProcess) else []
