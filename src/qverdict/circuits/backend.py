"""Running a circuit on a PennyLane device."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pennylane as qml
import torch
from pennylane.exceptions import DeviceError, QuantumFunctionError
from pennylane.measurements import Shots
from pennylane.tape import QuantumScript
from torch import Tensor

from qverdict.circuits.circuit import Circuit, expand, is_gate, select_rows
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise import Noise
from qverdict.circuits.noise.devices import with_both_noises
from qverdict.circuits.preparation import state_as_rotations
from qverdict.errors import InputError

OURS = "qverdict"
IDEAL_DEVICES = ("DefaultQubit", "LightningQubit")
SIMULATORS = (*IDEAL_DEVICES, "DefaultMixed")
MAX_QUBITS = 20  # in one state
MOST_WIRES = 1000  # in a circuit that our simulator splits up
# Simulators that hold the whole state.
MOST_QUBITS = {"default.qubit": MAX_QUBITS, "lightning.qubit": MAX_QUBITS, "default.mixed": 12}
EXACT_GRADIENTS = ("best", "backprop", "adjoint", "parameter-shift")


@dataclass(frozen=True)
class Backend:
    """Where the user asked for a circuit to run: by name, through a QNode, or not at all."""

    device_name: str | None = None
    diff_method: str | None = None
    qnode: qml.QNode | None = None
    mixed: bool = False  # whether the circuit holds channels

    def __post_init__(self) -> None:
        if self.device_name == OURS:  # so that a recorded device can be asked for again
            object.__setattr__(self, "device_name", None)

    @property
    def reason(self) -> str | None:
        """Why our simulator would not compute what was asked for. None if it would."""
        if self.device_name or self.diff_method:
            return "it was given a device_name or diff_method"
        if self.mixed:
            return "it holds noise channels"
        if (qnode := self.qnode) is None:
            return None
        if not self._is_ideal:
            return "its device is not a plain default.qubit or lightning.qubit"
        if qnode.shots or qnode.compile_pipeline or qnode.diff_method not in EXACT_GRADIENTS:
            return "its QNode has shots, transforms or an approximate gradient method"
        return None

    @property
    def name(self) -> str:
        default = "default.mixed" if self.mixed else "default.qubit"
        return self.device_name or (self.qnode.device.name if self.qnode else default)

    def exact(self) -> "Backend":
        """Ours or `default.qubit`, keeping a QNode's transforms and a device that adds noise."""
        if self.qnode is None or (self._is_ideal and not self.qnode.compile_pipeline):
            return Backend(mixed=self.mixed)
        qnode = qml.set_shots(self.qnode, None)
        if self._is_ideal and not self.mixed:
            return Backend("default.qubit", "backprop", qnode)
        return Backend(self.device_name if self._is_ideal else None, "best", qnode, self.mixed)

    def for_channels(self) -> "Backend":
        if (mixed := replace(self, mixed=True)).name in ("default.qubit", "lightning.qubit"):
            raise InputError(f'{mixed.name} cannot run noise channels. Use "default.mixed".')
        return mixed

    def under(self, noise: Noise) -> "Backend | None":
        """What runs the circuit under `noise`, if its device adds noise that a tape lacks."""
        if self.qnode is None or self.device_name or _class_of(self.qnode.device) in SIMULATORS:
            return None
        if not hasattr(self.qnode.device, "original_device"):
            raise InputError(
                f"Noise cannot be added to whatever {self.name} has of its own. "
                "Put the QNode on default.qubit or default.mixed."
            )
        return Backend(qnode=with_both_noises(self.qnode, noise))

    def shots_for(self, shots: int | None) -> Shots:
        """`shots`, split as the QNode's own shot vector splits that many."""
        own = self.qnode is not None and self.qnode.shots.total_shots == shots
        return self.qnode.shots if self.qnode is not None and own else Shots(shots)

    def check_width(self, n_qubits: int) -> None:
        """What can be told from the width alone. Our simulator also looks at the light cones."""
        if self.reason:
            self._check_state(n_qubits)
        elif n_qubits > MOST_WIRES:
            raise InputError(
                f"{n_qubits} qubits are too many: the limit is {MOST_WIRES:,}. Lower n_qubits."
            )

    @pennylane_lock()
    def check(self, circuit: Circuit, shots: int | None) -> None:
        """Refuse an unknown device or gradient method now, not at the first batch."""
        try:
            qnode = self._qnode(circuit, shots, seed=0)
            qml.workflow.construct_execution_config(qnode)(*_one_call(circuit))
        except (DeviceError, QuantumFunctionError, ValueError) as error:
            raise InputError(
                f'device_name "{self.name}" with diff_method "{self.diff_method or "best"}" '
                f"cannot run this circuit: {error}"
            ) from error

    @pennylane_lock()
    def transformed(self, tape: QuantumScript) -> QuantumScript:
        """`tape` after the QNode's own transforms."""
        if self.qnode is None or not self.qnode.compile_pipeline:
            return tape
        tapes, _ = self.qnode.compile_pipeline([tape])
        if len(tapes) != 1:
            raise InputError("This QNode's transforms make several tapes, so it has no single one.")
        return tapes[0]

    @pennylane_lock()
    def run(
        self,
        circuit: Circuit,
        rows: Tensor,
        weights: Sequence[Tensor],
        shots: int | None,
        seed: int | None,
    ) -> Tensor:
        """Every measurement's results side by side, a row for each row."""
        self._check_state(len(circuit.wires))
        qnode = self._qnode(circuit, shots, seed)
        if shots or not self._backpropagates(qnode):
            # Shift rules cannot differentiate a broadcast angle, so each row gets its own tape.
            # A device that draws its own shots is left to draw them in PennyLane's order.
            qnode = state_as_rotations(_row_by_row(qnode, always=not shots or seed is not None))
        elif self.name == "default.mixed":
            qnode = _keeping_phase_gradients(qnode)
        inputs = rows
        if qnode.diff_method in ("finite-diff", "spsa"):  # float32 would round their steps away
            inputs, weights = rows.double(), [weight.double() for weight in weights]
        calls = circuit.calls(inputs)
        results = [_columns(qnode(own, *weights), len(rows) // len(calls)) for own in calls]
        return torch.cat(results).to(rows)

    def _check_state(self, n_qubits: int) -> None:
        if n_qubits > (limit := MOST_QUBITS.get(self.name, n_qubits)):
            raise InputError(
                f"{n_qubits} qubits are too many to simulate on {self.name}: the limit is {limit}, "
                "and each further one at least doubles memory and time. Lower n_qubits."
            )

    @property
    def _is_ideal(self) -> bool:
        return self.qnode is not None and _class_of(self.qnode.device) in IDEAL_DEVICES

    def _backpropagates(self, qnode: qml.QNode) -> bool:
        simulator = self.name in ("default.qubit", "default.mixed")
        return simulator and qnode.diff_method in ("best", "backprop")

    def _qnode(self, circuit: Circuit, shots: int | None, seed: int | None) -> qml.QNode:
        if self.qnode is None:
            device = _device(self.name, circuit, seed)
            qnode = qml.QNode(circuit, device, "torch", self.diff_method or "best")
        else:
            qnode = copy.copy(self.qnode)
            qnode.func = circuit
            if self.device_name:
                qnode.device = _device(self.name, circuit, seed)
            elif seed is not None:
                qnode.device = _seeded(qnode.device, circuit, seed)
            qnode.diff_method = self.diff_method or qnode.diff_method
        return qml.set_shots(qnode, self.shots_for(shots))


@qml.transform
def _row_by_row(
    tape: QuantumScript, always: bool
) -> tuple[list[QuantumScript], Callable[..., Any]]:
    # Some templates hide that their parameters are batched until they are expanded.
    ops = list(expand(tape.operations, is_gate))
    batched = [value for op in ops if op.batch_size for value in op.data]
    if not always and not qml.math.get_trainable_indices(batched):
        return [tape], lambda results: results[0]
    tape = tape.copy(operations=ops)
    tapes = [select_rows(tape, row) for row in range(tape.batch_size or 1)]
    for own in tapes:
        own.trainable_params = qml.math.get_trainable_indices(own.get_parameters(False))
    return tapes, _stack


@qml.transform
def _keeping_phase_gradients(tape: QuantumScript) -> tuple[Sequence[QuantumScript], Any]:
    """`default.mixed` silently drops the gradient of a broadcast `PhaseShift`."""
    gates = expand(tape.operations, lambda op: op.name in qml.devices.default_mixed.operations)
    angles = [op.data[0] for op in gates if isinstance(op, qml.PhaseShift) and op.batch_size]
    if qml.math.get_trainable_indices(angles):
        return _row_by_row(tape, always=True)
    return [tape], lambda results: results[0]


def _stack(results: Sequence[Any]) -> Any:
    if isinstance(results[0], tuple | list):
        return tuple(map(_stack, zip(*results, strict=True)))
    return qml.math.stack(results)


def _class_of(device: Any) -> str:
    """A noise transform hands back a subclass under the same device name."""
    return type(device).__name__


def _seeded(device: Any, circuit: Circuit, seed: int) -> Any:
    """One of PennyLane's simulators anew, with its transforms. Any other device stays."""
    if hasattr(device, "original_device"):
        original = _seeded(device.original_device, circuit, seed)
        return device.transform(original, *device.targs, **device.tkwargs)
    return _device(device.name, circuit, seed) if _class_of(device) in SIMULATORS else device


def _device(name: str, circuit: Circuit, seed: int | None) -> Any:
    # PennyLane defers a mid-circuit measurement onto a further wire, which must not be ruled out.
    wires = None if circuit.measures_midway else circuit.wires
    try:
        # Unseeded, PennyLane's simulators would draw from NumPy's global generator.
        return qml.device(name, wires=wires, seed=seed or 0)
    except TypeError:  # a plugin that takes no seed
        return qml.device(name, wires=wires)


def _one_call(circuit: Circuit) -> list[Tensor]:
    rows, weights = circuit.example(1)
    return [circuit.one_row(rows), *weights]


def _columns(results: Any, n_rows: int) -> Tensor:
    if isinstance(results, list | tuple):
        return torch.cat([_columns(result, n_rows) for result in results], dim=1)
    return torch.as_tensor(results).reshape(n_rows, -1)
