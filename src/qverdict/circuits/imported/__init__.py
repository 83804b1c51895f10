"""Qiskit circuits and OpenQASM 3 programs as PennyLane functions. Qiskit loads on first use."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

from qverdict.circuits.imported.function import ImportedCircuit
from qverdict.errors import InputError
from qverdict.usercode import INSTALL_QISKIT

__all__ = ["ImportedCircuit", "from_qiskit"]


def from_qiskit(
    circuit: Any, inputs: str | Iterable[Any] | None = None, observables: Any = None
) -> ImportedCircuit:
    """A Qiskit circuit with its inputs and readouts chosen, to give wherever a circuit goes.

    Parameters
    ----------
    circuit
        A `QuantumCircuit` with parameters, or the text of an OpenQASM 3 program.
    inputs
        The parameters that take a row's angles, in order: parameters, vectors or their names.
        By default, those called x, input, inputs, data or features. All others are weights.
    observables
        A readout for each of: a `SparsePauliOp`, a Pauli label with qubit 0 on the right, or a
        mapping from labels to coefficients. "probabilities" gives those of the bit strings, in
        Qiskit's order. By default, Z of each measured bit, or of each qubit if none is measured.
    """
    is_text = isinstance(circuit, str)
    if not all(map(find_spec, ["qiskit", *["qiskit_qasm3_import"] * is_text])):
        raise InputError(f"This circuit needs Qiskit and its OpenQASM importer. {INSTALL_QISKIT}")
    from qverdict.circuits.imported.conversion import convert

    if is_text:
        from qverdict.circuits.imported.qasm import parse

        circuit = parse(circuit)
    return convert(circuit, inputs, observables)
