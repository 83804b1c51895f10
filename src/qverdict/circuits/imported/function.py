"""An imported circuit as plain data, which runs, pickles and compares without Qiskit."""

import hashlib
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Self

import pennylane as qml
import torch
from pennylane.measurements import MeasurementProcess
from pennylane.ops import MeasurementValue
from torch import Tensor

from qverdict.errors import InputError, counted

Formula = float | str | tuple[Any, ...]
"""A number, a parameter's name, or a key of `FUNCTIONS` followed by its arguments."""

FUNCTIONS: dict[str, Callable[..., Any]] = {  # by SymPy's names
    "Add": lambda *terms: reduce(operator.add, terms),
    "Mul": lambda *factors: reduce(operator.mul, factors),
    # The kernel evaluates a product itself, and would leave a power to torch.
    "Pow": lambda base, n: base * base if isinstance(n, float) and n == 2 else base**n,
    "Abs": abs,
    **{name: getattr(qml.math, name) for name in ("sin", "cos", "tan", "exp", "log", "sign")},
    **{f"a{name}": getattr(qml.math, f"arc{name}") for name in ("sin", "cos", "tan")},
    **dict.fromkeys(["re", "conjugate"], lambda real: real),
}
GATES: dict[str, Callable[..., Any]] = {  # by Qiskit's names; all agree in phase too
    **{"x": qml.X, "y": qml.Y, "z": qml.Z, "h": qml.H, "s": qml.S, "t": qml.T, "sx": qml.SX},
    **{"rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "p": qml.PhaseShift, "u": qml.U3},
    **{"cx": qml.CNOT, "cy": qml.CY, "cz": qml.CZ, "ch": qml.CH, "ecr": qml.ECR},
    **{"crx": qml.CRX, "cry": qml.CRY, "crz": qml.CRZ, "cp": qml.ControlledPhaseShift},
    **{"rxx": qml.IsingXX, "ryy": qml.IsingYY, "rzz": qml.IsingZZ},
    **{"swap": qml.SWAP, "iswap": qml.ISWAP, "ccx": qml.Toffoli, "cswap": qml.CSWAP},
    "rzx": partial(qml.PauliRot, pauli_word="ZX"),
    "global_phase": lambda angle, wires: qml.GlobalPhase(-angle),
}


class Condition(NamedTuple):
    """The outcomes of some measurements, each given by its count from 0, on which a gate acts."""

    measurements: tuple[int, ...]
    outcomes: tuple[tuple[int, ...], ...]

    def value(self, results: Sequence[MeasurementValue]) -> MeasurementValue:
        awaited = [results[k].measurements[0] for k in self.measurements]
        return MeasurementValue(awaited, self._holds)

    def _holds(self, *bits: Any) -> Any:
        # With shots, each bit is an array.
        matches = (reduce(operator.and_, map(operator.eq, bits, own)) for own in self.outcomes)
        return reduce(operator.or_, matches)


class Instruction(NamedTuple):
    """One of `GATES`, "measure" or "reset"."""

    name: str
    qubits: tuple[int, ...]
    angles: tuple[Formula, ...] = ()
    condition: Condition | None = None


class Bit(NamedTuple):
    """Where a result is read: a qubit at the end, or else a measurement on the way."""

    qubit: int
    measurement: int | None = None


PauliSum = tuple[tuple[str, float], ...]
"""Labels, with qubit 0 on the right, and their coefficients."""


class Readout(NamedTuple):
    """The expectations of `observables`, or else Z of each of `bits` or their joint chances."""

    observables: tuple[PauliSum, ...] = ()
    bits: tuple[Bit, ...] = ()
    probabilities: bool = False

    def measure(self, results: Sequence[MeasurementValue]) -> list[MeasurementProcess]:
        if self.observables:
            return [qml.expval(_operator(terms)) for terms in self.observables]
        values = {bit: results[bit.measurement] for bit in self.bits if bit.measurement is not None}
        if not self.probabilities:
            signs = (
                1 - 2 * values[bit] if bit in values else qml.Z(bit.qubit) for bit in self.bits
            )
            return [*map(qml.expval, signs)]
        bits = self.bits[::-1]  # Qiskit's first bit is the lowest digit.
        if values:
            values |= {bit: qml.measure(bit.qubit) for bit in bits if bit not in values}
            return [qml.probs(op=[values[bit] for bit in bits])]
        return [qml.probs([bit.qubit for bit in bits])]


class ImportedCircuit:
    """A PennyLane function `f(inputs, weights)`, in which Qiskit's qubit k is wire k.

    Parameters
    ----------
    name
        What tables call it.
    n_qubits
        Its width, idle qubits included.
    input_names, weight_names
        The parameter behind each angle of a row, and behind each element of `weights`.
    instructions, readout
        What it does, and what it returns.
    """

    def __init__(
        self,
        name: str,
        n_qubits: int,
        input_names: Sequence[str],
        weight_names: Sequence[str],
        instructions: Sequence[Instruction],
        readout: Readout,
    ) -> None:
        self.n_qubits, self.instructions, self.readout = n_qubits, tuple(instructions), readout
        self.input_names, self.weight_names = tuple(input_names), tuple(weight_names)
        # Equal circuits share a trace, which is looked up by this name at every call.
        digest = hashlib.sha256(repr(vars(self)).encode()).hexdigest()
        self.__name__, self.__qualname__ = name, f"{name}_{digest[:16]}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ImportedCircuit) and self.__qualname__ == other.__qualname__

    def __hash__(self) -> int:
        return hash(self.__qualname__)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """All weights are one vector."""
        return {"weights": (len(self.weight_names),)} if self.weight_names else {}

    @property
    def measures_midway(self) -> bool:
        """Whether it measures or resets a qubit before the end."""
        return any(own.name not in GATES for own in self.instructions)

    def __call__(self, inputs: Any, **weights: Any) -> list[MeasurementProcess]:
        if inputs.shape[-1] != (width := len(self.input_names)):
            raise InputError(f"it takes {counted(width, 'input')}: {', '.join(self.input_names)}")
        known = {name: inputs[..., k] for k, name in enumerate(self.input_names)}
        known |= {name: weights["weights"][k] for k, name in enumerate(self.weight_names)}
        results: list[MeasurementValue] = []
        for name, qubits, angles, condition in self.instructions:
            if name not in GATES:
                results.append(qml.measure(qubits[0], reset=name == "reset"))
                continue
            gate = qml.cond(condition.value(results), GATES[name]) if condition else GATES[name]
            gate(*_alike([_evaluate(angle, known) for angle in angles]), wires=qubits)
        return self.readout.measure(results)


def _evaluate(formula: Formula, known: Mapping[str, Any]) -> Any:
    if isinstance(formula, tuple):
        return FUNCTIONS[formula[0]](*(_evaluate(part, known) for part in formula[1:]))
    return known[formula] if isinstance(formula, str) else formula


def _alike(angles: list[Any]) -> list[Any]:
    """PennyLane's U3 fails on numbers beside tensors."""
    like = next((angle for angle in angles if isinstance(angle, Tensor)), None)
    return angles if like is None else [torch.as_tensor(own, dtype=like.dtype) for own in angles]


@qml.QueuingManager.stop_recording()
def _operator(terms: PauliSum) -> qml.operation.Operator:
    words = [qml.pauli.string_to_pauli_word(label[::-1]) for label, _ in terms]
    return qml.dot([factor for _, factor in terms], words)
