"""From a PennyLane tape to steps on at most two qubits, with the noise in place."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.exceptions import DecompositionUndefinedError
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript
from scipy.sparse import issparse

from qverdict.arrays import Floats
from qverdict.circuits.circuit import pauli_sum
from qverdict.circuits.noise.channels import CHANNELS, Noise
from qverdict.circuits.noise.transfer import LETTERS, Superoperator, rotation, transfer_terms

# A weight for each Pauli string, coded in base 4 with the first qubit as the highest digit.
Observable = dict[int, float]

# The Pauli word that each parameter of a gate turns about, in the order they act.
_AXES = {
    qml.RX: ("X",),
    qml.RY: ("Y",),
    qml.RZ: ("Z",),
    qml.PhaseShift: ("Z",),
    qml.Rot: ("Z", "Y", "Z"),
}


class UnsupportedError(Exception):
    """The tape holds something that only `default.mixed` can run."""


class NoisyCircuit(NamedTuple):
    n_qubits: int
    n_rows: int
    amplitudes: NDArray[Any] | None  # the first qubits' initial state; None for all zeros
    steps: list[Superoperator]
    observables: list[Observable]


@qml.QueuingManager.stop_recording()
def lower(tape: QuantumScript, noise: Noise) -> NoisyCircuit:
    """The circuit that `qml.noise.insert` would make of `tape`."""
    n_rows = 1 if tape.batch_size is None else tape.batch_size
    # Inserting nowhere leaves just its expansion of templates, which decides what a gate is.
    [tape], _ = qml.noise.insert(tape, qml.BitFlip, 0, position=[])
    qubits = {wire: index for index, wire in enumerate(tape.wires)}
    n_qubits = max(len(qubits), 2)  # the kernels work on pairs
    observables = [_observable(each, qubits, n_qubits) for each in tape.measurements]

    preparations = tape.operations[: tape.num_preps]
    steps = list(_noisy_steps(tape.operations[tape.num_preps :], qubits, noise))
    amplitudes = None
    if _starts_from_amplitudes(preparations, steps):
        amplitudes = np.atleast_2d(_array(preparations[0].data[0]))
    else:
        steps[:0] = [step for gate in preparations for step in _steps(gate, qubits)]
    return NoisyCircuit(n_qubits, n_rows, amplitudes, steps, observables)


def _starts_from_amplitudes(preparations: list[Operator], steps: list[Superoperator]) -> bool:
    """Whether a state vector is all that differs between rows."""
    return (
        len(preparations) == 1
        and isinstance(preparations[0], qml.StatePrep)
        and all(step.angles is None for step in steps)
    )


def _noisy_steps(
    gates: list[Operator], qubits: dict[Any, int], noise: Noise
) -> Iterator[Superoperator]:
    channel = _channel_terms(noise)
    for gate in gates:
        yield from _steps(gate, qubits)
        if noise.position == "all":
            yield from (Superoperator((qubits[wire],), channel) for wire in gate.wires)
    if noise.position == "end":
        yield from (Superoperator((qubit,), channel) for qubit in qubits.values())


@lru_cache(maxsize=64)
def _channel_terms(noise: Noise) -> Floats:
    return transfer_terms(CHANNELS[noise.channel].compute_kraus_matrices(noise.p))


def _steps(gate: Operator, qubits: dict[Any, int]) -> Iterator[Superoperator]:
    """One gate without noise, in as many steps as it takes."""
    if isinstance(gate, qml.GlobalPhase | qml.Identity):
        return
    if any(wire not in qubits for wire in gate.wires):  # a decomposition's work wire
        raise UnsupportedError(gate.name)
    on = tuple(qubits[wire] for wire in gate.wires)
    is_small = len(on) in (1, 2)
    if is_small and (axes := _axes(gate)):
        for word, angle in zip(axes, gate.data, strict=True):
            yield rotation(word, on, _array(angle).real)
    elif is_small and gate.batch_size is None and (gate.has_matrix or isinstance(gate, Channel)):
        yield Superoperator(on, _fixed_terms(gate))
    else:
        for part in _parts(_in_double_precision(gate)):
            yield from _steps(part, qubits)


def _axes(gate: Operator) -> tuple[str, ...] | None:
    if isinstance(gate, qml.MultiRZ):
        return ("Z" * len(gate.wires),)
    if isinstance(gate, qml.PauliRot):
        return (gate.hyperparameters["pauli_word"],)
    return _AXES.get(type(gate))


def _fixed_terms(gate: Operator) -> Floats:
    kraus = gate.kraus_matrices() if isinstance(gate, Channel) else [gate.matrix()]
    terms = transfer_terms([_array(operator) for operator in kraus])
    if abs(terms[0, 0, 0] - 1) > 1e-5:  # it loses trace, as a projector does
        raise UnsupportedError(gate.name)
    return terms


def _parts(gate: Operator) -> list[Operator]:
    try:
        return gate.decomposition()
    except (DecompositionUndefinedError, NotImplementedError, ValueError) as error:
        # Some decompositions exist but refuse a batch.
        raise UnsupportedError(gate.name) from error


def _observable(measurement: MeasurementProcess, qubits: dict[Any, int], width: int) -> Observable:
    if (words := pauli_sum(measurement)) is None:
        raise UnsupportedError(str(measurement))
    return {
        sum(LETTERS.index(word[wire]) * 4 ** (width - 1 - qubits[wire]) for wire in word): float(
            _array(weight).real
        )
        for word, weight in words.items()
    }


def _in_double_precision(gate: Operator) -> Operator:
    """Decomposing a state or a matrix takes arcsines, which lose half the digits of their input."""
    if isinstance(gate, qml.StatePrep):
        return qml.StatePrep(_array(gate.data[0]), gate.wires)
    if isinstance(gate, qml.QubitUnitary):
        return qml.QubitUnitary(_array(gate.data[0]), gate.wires)
    return gate


def _array(value: Any) -> NDArray[Any]:
    if issparse(value):
        value = value.toarray().squeeze()
    array = np.asarray(value.numpy(force=True) if hasattr(value, "detach") else value)
    return array.astype(np.promote_types(array.dtype, np.float64), copy=False)
