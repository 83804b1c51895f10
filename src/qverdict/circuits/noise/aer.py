"""A Qiskit Aer noise model, whose errors belong to its basis gates on particular qubits."""

from collections.abc import Hashable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.ops import MidMeasure
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Pauli
from qiskit.transpiler import TranspilerError

from qverdict.arrays import Floats
from qverdict.circuits.imported.function import GATES as IMPORTED
from qverdict.circuits.noise.natives import Device, Native
from qverdict.circuits.noise.transfer import (
    Superoperator,
    Wires,
    misreading,
    reset,
    transfer_terms,
    without_round_off,
)
from qverdict.errors import InputError, counted

Qubits = tuple[int, ...]

STANDARD = get_standard_gate_name_mapping()
# PennyLane's gates by Qiskit's names. Other gates are decomposed until they are among these.
GATES: dict[str, Any] = {
    **{"id": qml.I, "u1": qml.U1, "u2": qml.U2, "u3": qml.U3},
    **{
        name: gate
        for name, gate in IMPORTED.items()
        if isinstance(gate, type) and STANDARD[name].num_qubits <= 2
    },
    "r": lambda theta, phi, wires: qml.Rot(np.pi / 2 - phi, theta, phi - np.pi / 2, wires),
    "sdg": lambda wires: qml.adjoint(qml.S(wires)),
    "tdg": lambda wires: qml.adjoint(qml.T(wires)),
    "sxdg": lambda wires: qml.adjoint(qml.SX(wires)),
}
NAMES = {gate.__name__: name for name, gate in GATES.items() if isinstance(gate, type)}
NAMES |= {"Adjoint(S)": "sdg", "Adjoint(T)": "tdg", "Adjoint(SX)": "sxdg"}


class BasisGate(NamedTuple):
    """One of the gates that another is translated to. Its parameters are linear in the other's."""

    name: str
    places: Qubits
    offsets: Floats
    slopes: Floats

    def on(self, wires: Wires, given: tuple[Any, ...]) -> Operator:
        values = [
            sum((float(k) * value for k, value in zip(slopes, given, strict=True) if k), offset)
            for offset, slopes in zip(self.offsets.tolist(), self.slopes, strict=True)
        ]
        return GATES[self.name](*values, wires=[wires[place] for place in self.places])


class AerModel(Device):
    def __init__(self, model: Any, wires: Wires) -> None:
        super().__init__(wires)
        # By the gate's name and its qubits, which are None for an error on all.
        self._errors: dict[tuple[str, Qubits | None], dict[str, Any]] = {}
        self._readouts: dict[Qubits | None, Floats] = {}
        self._terms: dict[tuple[str, Qubits | None], Floats] = {}
        for error in model.to_dict()["errors"]:
            for listed in error.get("gate_qubits", [()]):
                qubits = tuple(listed) or None
                if error["type"] == "roerror":
                    self._readouts[qubits] = np.array(error["probabilities"])
                elif "probabilities" not in error:
                    raise InputError(
                        "This Aer noise model has an error that is no QuantumError, such as a "
                        "PauliLindbladError. Add its to_quantum_error() instead."
                    )
                else:
                    self._errors.update({(name, qubits): error for name in error["operations"]})
        self._check(model)
        self._basis = [name for name in model.basis_gates if name in GATES]
        self._on_pairs = [key for key in self._errors if _width(key[0]) == 2]
        self._coupling = nx.Graph([qubits for _, qubits in self._on_pairs if qubits])
        self._wires = {qubit: wire for wire, qubit in self.qubits.items()}

    def misreading(self, wire: Hashable) -> Floats | None:
        qubits = (self.qubits[wire],)
        chances = self._readouts.get(qubits, self._readouts.get(None, np.eye(2)))
        if_zero, if_one = chances @ [1, -1]
        read = np.array([if_zero + if_one, 0, 0, if_zero - if_one]) / 2
        for error in self._error("measure", qubits):
            read = read @ error.terms[0]
        if np.abs(read[1:3]).max() > 1e-12:
            raise InputError(
                "This Aer noise model turns a qubit as it measures it. Put that error on a gate, "
                "or use a ReadoutError."
            )
        return misreading(read[3], read[0])

    def _check(self, model: Any) -> None:
        places = [*self._readouts, *(qubits for _, qubits in self._errors)]
        if places and None not in places and self.width > (size := max(model.noise_qubits) + 1):
            raise InputError(
                f"The circuit has {self.width} qubits, but the Aer noise model describes "
                f"{counted(size, 'qubit')}. Lower n_qubits, or use a larger device's model."
            )
        if any(len(chances) > 2 for chances in self._readouts.values()):
            raise InputError(
                "This Aer noise model has a ReadoutError on several qubits, which is not "
                "simulated. Give each qubit its own."
            )
        known = {*GATES, "measure", "reset", "delay"}
        if unknown := sorted({name for name, _ in self._errors} - known):
            raise InputError(
                f'This Aer noise model has errors on "{unknown[0]}", a gate that circuits are not '
                f"translated to. Put its errors on these instead: {', '.join(GATES)}."
            )

    def _measuring(self, op: MidMeasure) -> Native:
        return Native(op, self._error("reset", (self.qubits[op.wires[0]],)) if op.reset else ())

    def _whole(self, gate: Operator) -> list[Native] | None:
        qubits = tuple(self.qubits[wire] for wire in gate.wires)
        if isinstance(gate, qml.Identity):
            return [own for qubit in qubits for own in self._translated("id", (qubit,))]
        if isinstance(gate, qml.Rot):  # One gate, as its ZYZ parts might each cost a pulse.
            phi, theta, omega = gate.data
            return self._translated("u", qubits, (theta, omega, phi))
        if (name := NAMES.get(gate.name)) is None:
            return None
        if len(qubits) == 1 or self._gates_on(*qubits):
            return self._translated(name, qubits, gate.data)
        *path, target = self._path(*qubits)
        swaps = [self._translated("swap", pair) for pair in pairwise(path)]
        middle = self._translated(name, (path[-1], target), gate.data)
        return [own for part in (*swaps, middle, *swaps[::-1]) for own in part]

    def _gates_on(self, *pair: int) -> dict[str, bool]:
        """The two-qubit gates that a pair has errors for, and whether for it in this order."""
        if not self._on_pairs:
            return {name: True for name in self._basis if _width(name) == 2}
        backwards = {name: False for name, on in self._on_pairs if on == pair[::-1]}
        return backwards | {name: True for name, on in self._on_pairs if on in (None, pair)}

    def _path(self, start: int, end: int) -> list[int]:
        # Each qubit beyond the circuit's own makes the simulation four times as large.
        for graph in (self._coupling.subgraph(self.qubits.values()), self._coupling):
            if start in graph and end in graph and nx.has_path(graph, start, end):
                return min(nx.all_shortest_paths(graph, start, end))
        raise InputError(
            f"The circuit joins qubits {start} and {end}, which the Aer noise model does not "
            "couple, even through others. Add a two-qubit error for that pair, or for all qubits."
        )

    def _translated(self, name: str, qubits: Qubits, values: tuple[Any, ...] = ()) -> list[Native]:
        basis, direction = list(self._basis), None
        if len(qubits) == 2:
            basis = [own for own in basis if _width(own) == 1]
            there, back = self._gates_on(*qubits), self._gates_on(*qubits[::-1])
            if both := [own for own in there if there[own] and back[own]]:
                basis += both
            else:
                forwards = any(there.values())
                basis += [own for own in there if there[own] == forwards]
                direction = (0, 1) if forwards else (1, 0)
        wires = tuple(self._wire(qubit) for qubit in qubits)
        return [
            Native(
                own.on(wires, values), self._error(own.name, tuple(qubits[k] for k in own.places))
            )
            for own in _translation(name, tuple(sorted(basis)), direction)
        ]

    def _wire(self, qubit: int) -> Hashable:
        return self._wires.get(qubit, f"spare qubit {qubit}")

    def _error(self, name: str, qubits: Qubits) -> list[Superoperator]:
        key = (name, qubits if (name, qubits) in self._errors else None)
        if key not in self._errors:
            return []
        if key not in self._terms:
            self._terms[key] = _error_terms(self._errors[key], len(qubits))
        return [Superoperator(tuple(map(self._wire, qubits)), self._terms[key])]


def _width(name: str) -> int:
    return STANDARD[name].num_qubits


@cache
def _translation(name: str, basis: tuple[str, ...], direction: Qubits | None) -> list[BasisGate]:
    """What Qiskit makes of one gate, for any parameters and without optimising."""
    gate = STANDARD[name]
    given = ParameterVector("given", len(gate.params))
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate.base_class(*given), range(gate.num_qubits))
    layout = {"coupling_map": [list(direction)], "initial_layout": [0, 1]} if direction else {}
    try:
        circuit = transpile(circuit, basis_gates=list(basis), optimization_level=0, **layout)
    except TranspilerError as error:
        raise InputError(
            f'Qiskit cannot make the gate "{name}" of the noise model\'s gates on those qubits, '
            f"{', '.join(basis)}. Add to its basis_gates, or give its errors in both directions."
        ) from error
    points = np.vstack([np.zeros(len(given)), np.eye(len(given))])
    bound = [
        circuit.assign_parameters(dict(zip(given, point, strict=True)), strict=False).data
        for point in points
    ]
    gates = []
    for first, *others in zip(*bound, strict=True):
        offsets = np.array(first.params, float)
        slopes = np.array([own.params for own in others], float).reshape(len(given), len(offsets))
        places = tuple(circuit.find_bit(qubit).index for qubit in first.qubits)
        gates.append(BasisGate(first.name, places, offsets, (slopes - offsets).T.round(12)))
    return gates


def _error_terms(error: dict[str, Any], n_qubits: int) -> Floats:
    """A mixture of small circuits, as one map on qubits 0 and 1 in that order."""
    wires, total = tuple(range(n_qubits)), np.zeros((1, 4**n_qubits, 4**n_qubits))
    for chance, instructions in zip(error["probabilities"], error["instructions"], strict=True):
        terms = np.eye(4**n_qubits)
        for instruction in instructions:
            terms = _instruction(instruction).on(wires).terms @ terms
        total += chance * terms
    total[0, 0] = np.eye(4**n_qubits)[0]
    return without_round_off(total, 1e-12)


def _instruction(instruction: dict[str, Any]) -> Superoperator:
    name, qubits, values = instruction["name"], instruction["qubits"], instruction.get("params", ())
    if name == "reset":
        return reset(qubits[0])
    if name in ("kraus", "unitary"):
        kraus = values
    else:
        gate = Pauli(values[0]) if name == "pauli" else STANDARD[name].base_class(*values)
        kraus = [gate.to_matrix()]
    # Qiskit's first qubit is the last factor of a matrix.
    return Superoperator(tuple(qubits[::-1]), transfer_terms(kraus))
