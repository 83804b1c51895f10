"""PennyLane's torch layer, on the fast simulator."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pennylane as qml
import torch
from torch import Tensor, nn

from qverdict.arrays import Floats
from qverdict.circuits.backend import Backend
from qverdict.circuits.checks import Shapes, check_weight_name, checked_shapes
from qverdict.circuits.circuit import Circuit, hashable
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.imported import ImportedCircuit
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.layer import CircuitLayer, as_rows
from qverdict.circuits.noise import Noise
from qverdict.circuits.sources import read_circuit
from qverdict.circuits.trial import Trial, try_out
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise
from qverdict.usercode import is_qiskit_circuit

Initialiser = Callable[[Tensor], Tensor]


class TorchLayer(qml.qnn.TorchLayer, CircuitLayer):
    """A drop-in for `qml.qnn.TorchLayer`. It learns its input width from its calls.

    Parameters
    ----------
    qnode
        A QNode that takes `inputs` and the weights by name, a Qiskit circuit, or what
        `from_qiskit` returns.
    weight_shapes
        For a QNode, each weight's shape by name. A bare 1 is a scalar, any other bare number a
        vector.
    init_method
        A function from `torch.nn.init`, or such a function or a tensor for each weight. By
        default, weights are uniform between 0 and 2 pi.
    """

    qnode: qml.QNode
    qnode_weights: dict[str, Tensor]
    input_arg: str
    _followed: tuple[Any, ...] = ()

    def __init__(
        self,
        qnode: Any,
        weight_shapes: Shapes | None = None,
        init_method: Initialiser | Mapping[str, Initialiser | Tensor] | None = None,
    ) -> None:
        if is_qiskit_circuit(qnode) or isinstance(qnode, ImportedCircuit):
            function, weight_shapes, n_qubits, *_ = read_circuit(qnode, weight_shapes)
            qnode = _on_default_qubit(function, n_qubits)
        if not isinstance(qnode, qml.QNode):
            raise InputError(
                "TorchLayer takes a QNode or a Qiskit circuit. For anything else, use load_circuit."
            )
        shapes = checked_shapes(weight_shapes or {})
        for name in shapes:
            check_weight_name(name, CircuitLayer())
        uniform = partial(nn.init.uniform_, b=2 * math.pi, generator=GENERATOR.get())
        try:
            qml.qnn.TorchLayer.__init__(self, qnode, shapes, init_method or uniform)
        except (TypeError, ValueError) as error:
            raise InputError(f"The QNode does not fit weight_shapes: {error}") from error
        self._first_weights = dict(self.qnode_weights)
        self._follow_qnode()
        self.backend.check_width(len(self.circuit.wires))
        # One input a wire is the usual case, and lets the layer describe itself at once.
        with suppress(InputError):
            self._trial(len(getattr(qnode.func, "input_names", self.circuit.wires)))
        if self.n_outputs:
            self.check_width()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_shots":  # PennyLane would set the QNode's attribute of that name.
            self.__dict__[name] = value
            return
        super().__setattr__(name, value)
        if name == "qnode" and self._followed:
            with suppress(InputError):
                self._trial(self.n_inputs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "qnode_weights" in state:
            super().__setstate__(state)
            return
        # Pickled by version 0.1, whose layer was no subclass of PennyLane's.
        weights = state["_parameters"]
        shapes = {name: weight.shape for name, weight in weights.items()}
        TorchLayer.__init__(self, state["qnode"], shapes, weights)
        self.__dict__.update(state, qnode_weights=dict(weights), _first_weights=dict(weights))

    def forward(
        self,
        inputs: Tensor,
        noise: Noise | DeviceNoise | None = None,
        shots: int | None = None,
        seed: int | None = None,
    ) -> Tensor:
        """The readouts, in the shape that `qml.qnn.TorchLayer` gives them.

        Parameters
        ----------
        inputs
            One row, or rows along any leading axes.
        noise, shots, seed
            As for `CircuitLayer.forward`.
        """
        is_plain = noise is None and shots is None and seed is None
        if is_plain and isinstance(inputs, Tensor) and not inputs.ndim:
            return self._as_pennylane(inputs)
        rows, one_row = as_rows(inputs), inputs.ndim == 1
        trial = self._trial(rows.shape[1], rows, one_row)
        if one_row and trial.batch_size and not trial.circuit.takes_batches:
            if is_plain:  # A vector for an angle is a batch to PennyLane, and adds an axis.
                return self._as_pennylane(inputs)
            trial = self._trial(rows.shape[1], rows)
        values = self._values(trial.circuit, rows, noise, shots, seed)
        values = values if inputs.ndim == 2 else values.unflatten(0, inputs.shape[:-1] or (1,))
        values = values[0] if one_row else values
        sizes = trial.sizes
        if (vector := self.backend.shots_for(shots or self.shots)).has_partitioned_shots:
            sizes = [values.shape[-1] // vector.num_copies] * vector.num_copies
        elif values.shape[-1] != sum(sizes):  # A value that the function reads has changed.
            self._trials.clear()
            trial = self._trial(rows.shape[1], rows, one_row)
            sizes = trial.sizes
        if len(set(sizes)) > 1:
            raise InputError(
                f"A tuple's measurements are stacked, so their sizes must be equal, not {sizes}. "
                "Return a list to have them side by side."
            )
        if len(sizes) > 1:
            return torch.stack(values.chunk(len(sizes), -1))
        if not trial.is_bare:
            return values
        [[shape]] = trial.shapes
        return values.unflatten(-1, (-1, *shape[1:])) if shape else values[..., 0]

    @pennylane_lock()
    def _as_pennylane(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs)

    def _follow_qnode(self) -> None:
        """Start afresh if the QNode, a part of it or a weight's shape has been replaced."""
        qnode = self.qnode
        shapes = tuple((name, tuple(self._weight(name).shape)) for name in self.qnode_weights)
        now = (qnode, qnode.func, qnode.device, qnode.shots, self.input_arg, shapes)
        if now != self._followed:
            self._followed = now
            self._trials: dict[tuple[int, bool], Trial] = {}
            self.backend, self.shots = Backend(qnode=qnode), qnode.shots.total_shots
            function, wires = hashable(qnode.func), tuple(qnode.device.wires or ())
            self._untried = Circuit(function, shapes, 0, wires, input_name=self.input_arg)
            self.circuit, self.n_outputs = self._untried, 0

    def _trial(self, width: int, rows: Tensor | None = None, one_row: bool = False) -> Trial:
        self._follow_qnode()
        if (trial := self._trials.get((width, one_row))) is None:
            circuit = replace(self._untried, n_inputs=width)
            trial = try_out(circuit, self.shots, rows, one_row=one_row)
            self.backend.check_width(len(trial.circuit.wires))
            self._trials[width, one_row] = trial
        if self.circuit is not trial.circuit:
            self.circuit, self.n_outputs = trial.circuit, sum(trial.sizes)
        return trial

    def _circuit_for(self, rows: Tensor | Floats) -> Circuit:
        return self._trial(rows.shape[1], torch.as_tensor(rows)).circuit

    def _weight(self, name: str) -> Tensor:
        """Either `layer.name` or `layer.qnode_weights[name]` may have been replaced."""
        listed = self.qnode_weights[name]
        return getattr(self, name) if listed is self._first_weights.get(name) else listed

    def _next_seed(self, shots: int) -> int | None:
        """A QNode's own shots come from its own device, unless a fit has seeded this thread."""
        qnode = self.backend.qnode
        if qnode is not None and qnode.shots.total_shots == shots and GENERATOR.get() is None:
            return None
        return super()._next_seed(shots)


def _on_default_qubit(function: Any, n_qubits: int) -> qml.QNode:
    # PennyLane defers a mid-circuit measurement onto a further wire, which must not be ruled out.
    wires = None if function.measures_midway else n_qubits
    # Unseeded, the device would draw from NumPy's global generator.
    return qml.QNode(function, qml.device("default.qubit", wires=wires, seed=0))
