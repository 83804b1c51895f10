"""From a Qiskit circuit to an `ImportedCircuit`: what goes in, and what is read out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Pauli, PauliList, SparsePauliOp

from qverdict.circuits.imported.flattening import Flattened
from qverdict.circuits.imported.function import (
    GATES,
    Bit,
    ImportedCircuit,
    Instruction,
    PauliSum,
    Readout,
)
from qverdict.circuits.imported.parameters import split
from qverdict.errors import InputError, counted
from qverdict.usercode import circuit_name


def convert(circuit: Any, inputs: str | Iterable[Any] | None, observables: Any) -> ImportedCircuit:
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"A QuantumCircuit is needed, not {type(circuit).__name__}.")
    names = split((parameter.name for parameter in circuit.parameters), inputs)
    flat, n_qubits = Flattened(circuit), circuit.num_qubits
    instructions, bits = _without_final_measurements(flat)
    probabilities = isinstance(observables, str) and observables == "probabilities"
    if observables is None or probabilities:
        readout = Readout((), tuple(bits or map(Bit, range(n_qubits))), probabilities)
    else:
        listed = observables if isinstance(observables, list | tuple | PauliList) else [observables]
        if not len(listed):
            raise InputError("observables is empty. List at least one, or leave it out.")
        readout = Readout(tuple(_pauli_sum(own, n_qubits) for own in listed))
    return ImportedCircuit(circuit_name(circuit), n_qubits, *names, instructions, readout)


def _without_final_measurements(flat: Flattened) -> tuple[list[Instruction], list[Bit]]:
    """The instructions that remain, and the classical bits that no condition reads."""
    instructions = flat.instructions
    places = [at for at, own in enumerate(instructions) if own.name not in GATES]
    last_use = {
        q: at for at, own in enumerate(instructions) if own.name != "measure" for q in own.qubits
    }
    final = {
        at
        for k, at in enumerate(places)
        if k not in flat.tested and at > last_use.get(instructions[at].qubits[0], -1)
    }
    remaining = [k for k, at in enumerate(places) if at not in final]
    number = {k: new for new, k in enumerate(remaining)}
    bits = [
        Bit(instructions[places[k]].qubits[0], number.get(k))
        for _, k in sorted(flat.held.items())
        if k not in flat.tested
    ]
    return [
        _renumbered(own, number) for at, own in enumerate(instructions) if at not in final
    ], bits


def _renumbered(instruction: Instruction, number: Mapping[int, int]) -> Instruction:
    if (condition := instruction.condition) is None:
        return instruction
    awaited = tuple(number[k] for k in condition.measurements)
    return instruction._replace(condition=condition._replace(measurements=awaited))


def _pauli_sum(given: Any, n_qubits: int) -> PauliSum:
    terms = _terms(given)
    for label, factor in terms:
        if not re.fullmatch(f"[IXYZ]{{{n_qubits}}}", label):
            example = "Z".rjust(n_qubits, "I")
            raise InputError(
                f'observables: "{label}" is no Pauli label for {counted(n_qubits, "qubit")}. Give '
                f'one of I, X, Y and Z for each, as in "{example}" for qubit 0, or "probabilities".'
            )
        if not np.isfinite(factor) or abs(factor.imag) > 1e-12:
            raise InputError(f"observables: the coefficient of {label} must be real, not {factor}.")
    return tuple((label, factor.real) for label, factor in terms)


def _terms(given: Any) -> Sequence[tuple[str, complex]]:
    try:
        if isinstance(given, str):
            return [(given, 1 + 0j)]
        if isinstance(given, Pauli | SparsePauliOp):
            given = SparsePauliOp(given).simplify(atol=0, rtol=0).to_list()
        if terms := [(str(label), complex(factor)) for label, factor in dict(given).items()]:
            return terms
    except (TypeError, ValueError, RuntimeError, QiskitError):
        pass
    raise InputError(
        f"observables: {given!r} is no SparsePauliOp with numbers for coefficients, Pauli label, "
        "or mapping from labels to numbers."
    )
