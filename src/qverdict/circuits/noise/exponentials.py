"""`qml.exp` and `qml.evolve` as plain gates.

Asking whether one decomposes, as inserting noise does, fails on a batch and can scale its
coefficient in place. `default.mixed` refuses those that do not decompose.
"""

import pennylane as qml
import torch
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qverdict.circuits.circuit import select_rows
from qverdict.circuits.isolation import pennylane_lock


@pennylane_lock()
@qml.QueuingManager.stop_recording()
def without_exponentials(tape: QuantumScript) -> list[QuantumScript]:
    """The tape, or one for each row if a matrix differs between them."""
    if not any(map(_holds_one, tape.operations)):
        return [tape]
    tapes = [tape := tape.copy(operations=[_as_rotation(op) for op in tape.operations])]
    if any(op.batch_size and _holds_one(op) for op in tape.operations):
        tapes = [select_rows(tape, row) for row in range(tape.batch_size)]
    return [own.copy(operations=[_as_matrix(op) for op in own.operations]) for own in tapes]


def _holds_one(op: Operator) -> bool:
    is_modified = isinstance(op, qml.ops.Adjoint | qml.ops.Pow | qml.ops.Controlled)
    return _holds_one(op.base) if is_modified else isinstance(op, qml.ops.Exp)


def _as_rotation(op: Operator) -> Operator:
    if isinstance(op, qml.ops.Exp) and len(op.base.pauli_rep or ()) == 1:
        [(word, factor)] = op.base.pauli_rep.items()
        letters = "".join(word[wire] for wire in op.wires)
        if isinstance(op, qml.ops.Evolution) and not isinstance(factor, complex):
            return qml.PauliRot(2 * factor * op.param, letters, op.wires)
        angle = (
            2j
            * torch.as_tensor(op.coeff, dtype=torch.complex128)
            * torch.as_tensor(factor, dtype=torch.complex128)
        )
        if not angle.imag.any():
            return qml.PauliRot(angle.real, letters, op.wires)
    return op


def _as_matrix(op: Operator) -> Operator:
    return qml.QubitUnitary(op.matrix(), op.wires) if _holds_one(op) else op
