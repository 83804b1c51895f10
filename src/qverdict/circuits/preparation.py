"""Amplitude encoding as gates, for devices that cannot differentiate a state vector."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pennylane as qml
import torch
from pennylane.operation import Operator
from pennylane.tape import QuantumScript
from torch import Tensor


def has_varying_state(ops: Sequence[Operator]) -> bool:
    """Whether a circuit starts from amplitudes that have a gradient."""
    state = ops[0].data[0] if ops and isinstance(ops[0], qml.StatePrep) else None
    return isinstance(state, Tensor) and state.requires_grad


@qml.transform
def state_as_rotations(tape: QuantumScript) -> tuple[list[QuantumScript], Callable[..., Any]]:
    """PennyLane's own decomposition has NaN gradients if any amplitude is zero, as padding is."""
    ops = tape.operations
    if has_varying_state(ops) and not (ops[0].data[0].is_complex() and ops[0].data[0].imag.any()):
        tape = tape.copy(operations=[*_rotations(ops[0].data[0].real, ops[0].wires), *ops[1:]])
        tape.trainable_params = qml.math.get_trainable_indices(tape.get_parameters(False))
    return [tape], lambda results: results[0]


def _rotations(state: Tensor, wires: Sequence[Any]) -> Iterator[Operator]:
    """Each qubit splits every branch so far between its two halves."""
    levels = []
    for _ in wires:
        zero, one = state[0::2], state[1::2]
        empty = (zero == 0) & (one == 0)
        zero = torch.where(empty, 1, zero)
        levels.append(2 * torch.atan2(one, zero))
        state = torch.where(empty, 0, torch.hypot(zero, one))
    yield qml.RY(levels.pop()[0], wires[0])
    for k, angles in enumerate(reversed(levels), 1):
        yield from qml.SelectPauliRot.compute_decomposition(angles, wires[:k], wires[k], "Y")
