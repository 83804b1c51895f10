"""One PennyLane operation as smaller ones, and as maps on Pauli strings."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pennylane as qml
import torch
from numpy.typing import NDArray
from pennylane.exceptions import DecompositionUndefinedError
from pennylane.operation import Channel, Operator
from pennylane.ops import Controlled, ControlledOp
from scipy.sparse import issparse
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function

from qverdict.arrays import Floats
from qverdict.circuits.noise.program import MAX_NOISY_QUBITS
from qverdict.circuits.noise.transfer import (
    Superoperator,
    rotation_terms,
    transfer_terms,
    without_round_off,
)
from qverdict.errors import InputError

IDLE = (qml.GlobalPhase, qml.Identity, qml.Barrier, qml.Snapshot, qml.WireCut)
MOST_MULTIPLEXED = 6  # controls, which take 2**6 CNOTs

# The Pauli word that each parameter of a gate turns about, in the order they act.
_AXES = {
    qml.RX: ("X",),
    qml.RY: ("Y",),
    qml.RZ: ("Z",),
    qml.PhaseShift: ("Z",),
    qml.Rot: ("Z", "Y", "Z"),
    qml.IsingXX: ("XX",),
    qml.IsingYY: ("YY",),
    qml.IsingZZ: ("ZZ",),
}
_CONSTANT = (qml.CNOT, qml.CZ, qml.ECR, qml.H, qml.SX, qml.X)


class UnsupportedError(Exception):
    """The fast simulator cannot run what this names."""


def superoperators(gate: Operator) -> Iterator[Superoperator]:
    """One gate or channel, in as many maps as it takes."""
    if isinstance(gate, IDLE):
        return
    wires = tuple(gate.wires)
    is_small = len(wires) in (1, 2)
    if type(gate) in _CONSTANT:
        yield Superoperator(wires, _constant_terms(gate.compute_matrix))
    elif is_small and (axes := _axes(gate)):
        for word, angle in zip(axes, gate.data, strict=True):
            yield Superoperator(wires, rotation_terms(word), angle)
    elif is_small and not varies(gate) and (gate.has_matrix or isinstance(gate, Channel)):
        yield Superoperator(wires, _fixed_terms(gate))
    else:
        for part in parts_of(gate):
            yield from superoperators(part)


def parts_of(gate: Operator) -> Sequence[Operator]:
    """The gate's decomposition, which is the same for every row and has its gradient."""
    if isinstance(gate, qml.StatePrep):
        return list(_preparation(as_state(gate.data[0]), gate.wires))
    if isinstance(gate, qml.BasisState) and isinstance(bits := gate.data[0], Tensor):
        angles = (bits.double() * np.pi).unbind(-1)
        return [qml.RX(angle, wire) for angle, wire in zip(angles, gate.wires, strict=True)]
    if isinstance(gate, Controlled) and type(gate.base) in (qml.RX, qml.RY, qml.RZ, qml.Rot):
        if 1 < len(gate.control_wires) <= MOST_MULTIPLEXED:
            return list(_with_controls(gate))
    elif (
        type(gate) is ControlledOp
        and gate.data
        and len(gate.base.wires) == 1
        and not isinstance(gate.base, qml.GlobalPhase)
    ):
        # PennyLane would go through the base's matrix, which fails on a batch.
        controls = gate.control_wires, gate.control_values
        return [qml.ctrl(part, *controls) for part in parts_of(gate.base)]
    elif type(gate) is qml.CY:  # PennyLane takes two CNOTs for it.
        target = gate.wires[1]
        return [qml.RZ(-np.pi / 2, target), qml.CNOT(gate.wires), qml.RZ(np.pi / 2, target)]
    if isinstance(gate, qml.QubitUnitary) and not has_gradient(gate.data):
        # Decomposing takes arcsines, which lose half the digits of their input.
        gate = qml.QubitUnitary(as_array(gate.data[0]), gate.wires)
    elif isinstance(gate, qml.QubitUnitary) and len(gate.wires) > 1:
        raise UnsupportedError(f"the gradient of a {gate.name} on several qubits")
    try:
        return gate.decomposition()
    except (DecompositionUndefinedError, NotImplementedError, ValueError, RuntimeError) as error:
        # Some decompositions exist but refuse a batch.
        is_trained = isinstance(gate, Channel) and has_gradient(gate.data)
        raise UnsupportedError("the gradient of " * is_trained + gate.name) from error


def varies(gate: Operator) -> bool:
    return gate.batch_size is not None or has_gradient(gate.data)


def has_gradient(values: Sequence[Any]) -> bool:
    needed = any(isinstance(value, Tensor) and value.requires_grad for value in values)
    return needed and torch.is_grad_enabled()


def is_phase(gate: Operator) -> bool:
    """Whether a gate only turns one qubit about Z, which hardware does in software."""
    return len(gate.wires) == 1 and all(s.terms[0, 3, 3] > 1 - 1e-12 for s in superoperators(gate))


def as_array(value: Any) -> NDArray[Any]:
    if issparse(value):
        value = value.toarray().squeeze()
    array = np.asarray(value.numpy(force=True) if isinstance(value, Tensor) else value)
    return array.astype(np.promote_types(array.dtype, np.float64), copy=False)


def as_state(value: Any) -> Tensor:
    """Amplitudes, which are complex only if they have to be."""
    state = value if isinstance(value, Tensor) else torch.tensor(as_array(value))
    if (width := state.shape[-1].bit_length() - 1) > MAX_NOISY_QUBITS:
        raise InputError(
            f"Noisy simulation takes at most {MAX_NOISY_QUBITS} qubits in one state vector, and "
            f"this circuit needs {width}. Use fewer qubits, another encoding, or no noise."
        )
    return state.real if state.is_complex() and not state.imag.any() else state


def _axes(gate: Operator) -> tuple[str, ...] | None:
    if isinstance(gate, qml.MultiRZ):
        return ("Z" * len(gate.wires),)
    if isinstance(gate, qml.PauliRot):
        return (gate.hyperparameters["pauli_word"],)
    return _AXES.get(type(gate))


@cache
def _constant_terms(matrix: Callable[[], Any]) -> Floats:
    return transfer_terms([matrix()]).round()


def _fixed_terms(gate: Operator) -> Floats:
    if isinstance(gate, Channel):
        if not isinstance(gate, qml.QubitChannel) and any(map(np.ndim, gate.data)):
            raise UnsupportedError(f"{gate.name} at a strength that depends on the row")
        terms = transfer_terms([as_array(operator) for operator in gate.kraus_matrices()])
    else:
        matrix = gate.matrix()
        is_single = matrix.dtype in (np.complex64, torch.complex64)
        terms = without_round_off(transfer_terms([as_array(matrix)]), 2e-7 if is_single else 0)
    identity = np.eye(terms.shape[-1])[0]
    if not np.allclose(terms[0, 0], identity, atol=1e-5):  # It loses trace, as a projector does.
        raise UnsupportedError(gate.name)
    terms[0, 0] = identity
    return terms


def _preparation(state: Tensor, wires: Sequence[Hashable]) -> Iterator[Operator]:
    """Möttönen's: 2**n - 2 CNOTs, and as many again for a complex state's phases.

    PennyLane's own leaves out gates by the amplitudes' values, and has no gradient at a zero.
    """
    angles = iter(_turns(state).unbind(-1))
    for rotation in (qml.RY, qml.RZ)[: 1 + state.is_complex()]:
        for level, target in enumerate(wires):
            yield from _multiplexed(rotation, angles, wires[:level], target)


def _with_controls(gate: Controlled) -> Iterator[Operator]:
    """A rotation with several controls, which PennyLane decomposes by reading its angle."""
    branch = int("".join(str(int(bit)) for bit in gate.control_values), 2)
    shares = _gray_signs(2 ** len(gate.control_wires))[branch].tolist()
    [target] = gate.base.wires
    for axis, angle in zip(_AXES[type(gate.base)], gate.base.data, strict=True):
        turn = [qml.H(target)] * (axis == "X")
        rotation, angles = qml.RY if axis == "Y" else qml.RZ, (angle * own for own in shares)
        yield from [*turn, *_multiplexed(rotation, angles, gate.control_wires, target), *turn]


def _multiplexed(
    rotation: type[Operator], angles: Iterator[Any], controls: Sequence[Hashable], target: Hashable
) -> Iterator[Operator]:
    """A rotation whose angle depends on the controls, which take turns in a Gray code."""
    for step in range(1, 2 ** len(controls) + 1):
        yield rotation(next(angles), target)
        if controls:
            yield qml.CNOT([controls[-min((step & -step).bit_length(), len(controls))], target])


def _turns(state: Tensor) -> Tensor:
    """The angles of `_preparation`. Each qubit splits every branch so far between its halves."""
    if has_torch_function((state,)):  # The recorder takes this as one call.
        return handle_torch_function(_turns, (state,), state)
    is_complex = state.is_complex()
    state = state.to(torch.complex128 if is_complex else torch.float64)
    sizes, phases = (state.abs(), state.angle()) if is_complex else (state, state)
    splits, shifts = [], []
    while sizes.shape[-1] > 1:
        zero, one = sizes[..., 0::2], sizes[..., 1::2]
        is_empty = (zero == 0) & (one == 0)
        zero = torch.where(is_empty, 1, zero)
        splits.append(2 * torch.atan2(one, zero))
        sizes = torch.where(is_empty, 0, torch.hypot(zero, one))
        shifts.append(phases[..., 1::2] - phases[..., 0::2])
        phases = (phases[..., 1::2] + phases[..., 0::2]) / 2
    levels = splits[::-1] + shifts[::-1] * is_complex
    return torch.cat([own @ torch.tensor(_gray_signs(own.shape[-1])) for own in levels], -1)


def _gray_signs(size: int) -> Floats:
    """From each branch's angle to those of the rotations between the CNOTs."""
    steps = np.arange(size)
    return (1 - 2.0 * (np.bitwise_count(steps[:, None] & (steps ^ steps >> 1)) & 1)) / size
