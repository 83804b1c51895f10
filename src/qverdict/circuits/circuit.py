"""A PennyLane function with the shapes it takes, and the tapes that it records."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.measurements import ExpectationMP, MeasurementProcess
from pennylane.operation import Operator, StatePrepBase
from pennylane.ops.qubit.attributes import supports_broadcasting
from pennylane.queuing import QueuingManager
from pennylane.tape import QuantumScript, make_qscript
from torch import Tensor

from qverdict.circuits.isolation import pennylane_lock, random_state_kept
from qverdict.errors import InputError

SCALES = (1.0, -1e-4, 1e4, -1e4)  # A clamp might hide the effect of mild companions.


@dataclass(frozen=True)
class Circuit:
    """Everything that decides a circuit's gates, and so the key under which its trace is kept."""

    function: Callable[..., Any]
    weight_shapes: tuple[tuple[str, tuple[int, ...]], ...]
    n_inputs: int
    wires: tuple[Hashable, ...]
    entangling: bool = True
    takes_batches: bool = True
    measures_midway: bool = False
    keeps_rows_apart: bool = False  # even if the function, given a batch, would mix them
    takes_bits: bool = False
    input_name: str = "inputs"

    def __call__(self, inputs: Tensor, *weights: Tensor) -> Any:
        """Queue the gates and return the measurements, as any PennyLane function does."""
        named = {name: w for (name, _), w in zip(self.weight_shapes, weights, strict=True)}
        named[self.input_name] = inputs
        if self.entangling:
            return self.function(**named)
        with qml.queuing.AnnotatedQueue() as queue:
            returned = self.function(**named)
        tape = QuantumScript.from_queue(queue)
        kept = [op for op in expand(tape.operations, is_gate) if not entangles(op)]
        if QueuingManager.recording():
            for item in [*kept, *tape.measurements]:
                QueuingManager.append(item)
        return returned

    @pennylane_lock()
    def record(self, inputs: Tensor, weights: Sequence[Tensor]) -> QuantumScript:
        """The tape of one call of the function."""
        return make_qscript(self)(inputs, *weights)

    @pennylane_lock()
    def tape(self, rows: Tensor, weights: Sequence[Tensor]) -> QuantumScript:
        """One broadcast tape for all rows, however the function is written."""
        calls = self.calls(rows)
        if calls[0] is rows:
            return self.record(rows, weights)
        tapes = [select_rows(self.record(inputs, weights), 0) for inputs in calls]
        return QuantumScript([*_join([tape.operations for tape in tapes])], tapes[0].measurements)

    def calls(self, rows: Tensor) -> Sequence[Tensor]:
        """The inputs of each call of the function that these rows take."""
        if not self.takes_batches:
            return rows.unbind()
        if self.keeps_rows_apart and not rows_are_independent(self, len(rows), rows.dtype):
            return rows.split(1)
        return [rows]

    def example(
        self, n_rows: int, dtype: torch.dtype | None = None, seed: int = 0
    ) -> tuple[Tensor, list[Tensor]]:
        """Arbitrary rows and weights, for looking at the circuit's structure."""
        generator = torch.Generator().manual_seed(seed)
        shapes = [(n_rows, self.n_inputs), *(shape for _, shape in self.weight_shapes)]
        # Between 0 and 1, where roots, logarithms and inverse sines are all defined.
        rows, *weights = (torch.rand(s, generator=generator, dtype=dtype) for s in shapes)
        return rows.round() if self.takes_bits else rows, weights

    def one_row(self, rows: Tensor) -> Tensor:
        """The first of `rows`, in the form that the function takes."""
        return rows[:1] if self.takes_batches else rows[0]


class RaggedError(InputError):
    """A circuit's rows do not make one broadcast tape."""


def hashable(function: Callable[..., Any]) -> Callable[..., Any]:
    return function if isinstance(function, Hashable) else partial(function)


@lru_cache(maxsize=256)
def rows_are_independent(circuit: Circuit, n_rows: int, dtype: torch.dtype) -> bool:
    """Whether a row gets the gates and angles in a batch of `n_rows` that it gets alone."""
    return n_rows < 2 or same_in_a_batch(circuit, n_rows, dtype)


@random_state_kept()
@torch.no_grad()
def same_in_a_batch(
    circuit: Circuit, n_rows: int, dtype: torch.dtype, scales: Iterable[float] = SCALES
) -> bool:
    """Compare a row alone with the same in a batch whose other rows are scaled."""
    rows, weights = circuit.example(n_rows, dtype)
    place = min(1, n_rows - 1)  # not the first, last or middle one, which some mixing leaves
    try:
        alone = circuit.record(rows[place : place + 1].clone(), weights)
        for scale in scales:
            batch = rows * scale
            batch[place] = rows[place]
            together = circuit.record(batch, weights)
            if _structure(together) != _structure(alone) or together.batch_size != n_rows:
                return False
            for own, shared in zip(_numbers(alone), _numbers(together), strict=True):
                mine = shared if own.shape == shared.shape else shared[place]
                if not np.allclose(own, mine, 1e-4, 1e-6, equal_nan=True):
                    return False
    except Exception:  # It takes no such batch.
        return False
    return True


def _structure(tape: QuantumScript) -> list[tuple[Any, ...]]:
    parts = [*tape.circuit, *(own.obs for own in tape.measurements if own.obs is not None)]
    return [(type(op), op.wires) for op in parts]


def _numbers(tape: QuantumScript) -> list[np.ndarray]:
    values = tape.get_parameters(trainable_only=False)
    return [np.asarray(value.detach() if isinstance(value, Tensor) else value) for value in values]


def pauli_sum(measurement: MeasurementProcess) -> qml.pauli.PauliSentence | None:
    """The observable of an expectation of Pauli words, which both simulators measure directly."""
    is_expectation = isinstance(measurement, ExpectationMP)
    return getattr(measurement.obs, "pauli_rep", None) if is_expectation else None


def expand(ops: Iterable[Operator], keep: Callable[[Operator], bool]) -> Iterator[Operator]:
    """Decompose operations until each is one to `keep` or has no decomposition."""
    for op in ops:
        if keep(op) or not op.has_decomposition:
            yield op
        else:
            with QueuingManager.stop_recording():
                parts = op.decomposition()
            yield from expand(parts, keep)


def is_gate(op: Operator) -> bool:
    """Whether `op` is one gate or state preparation, rather than a template of several."""
    if isinstance(op, qml.ops.Adjoint | qml.ops.Pow):
        return is_gate(op.base)
    is_template = type(op).__module__.startswith("pennylane.templates")
    is_sequence = isinstance(op, qml.ops.Prod | qml.ops.ChangeOpBasis)
    return isinstance(op, StatePrepBase) or not (is_template or is_sequence)


def entangles(op: Operator) -> bool:
    return len(op.wires) > 1 and not isinstance(op, StatePrepBase)


def select_rows(tape: QuantumScript, rows: int | slice) -> QuantumScript:
    """Part of a broadcast tape. `broadcast_expand` misshapes MultiRZ and fails on ChangeOpBasis."""
    with QueuingManager.stop_recording():
        return tape.copy(operations=[_gate_for(gate, rows) for gate in tape.operations])


def _gate_for(gate: Operator, rows: int | slice) -> Operator:
    if gate.batch_size is None:
        return gate
    if isinstance(gate, qml.ops.Conditional):
        return qml.ops.Conditional(gate.meas_val, _gate_for(gate.base, rows))
    parts, structure = qml.pytrees.flatten(gate, is_leaf=lambda part: part is not gate)
    if any(isinstance(part, Operator) for part in parts):  # Numbers beside them are coefficients.
        parts = [
            _gate_for(part, rows) if isinstance(part, Operator) else _part(part, 0, rows)
            for part in parts
        ]
    else:
        parts = [_part(*pair, rows) for pair in zip(parts, gate.ndim_params, strict=True)]
    return qml.pytrees.unflatten(parts, structure)


def _part(value: Any, ndim: int, rows: int | slice) -> Any:
    return value[rows] if np.ndim(value) > ndim else value


def _join(per_row: Sequence[Sequence[Operator]]) -> Iterator[Operator]:
    if len({tuple((op.name, op.wires) for op in ops) for ops in per_row}) > 1:
        raise RaggedError("This circuit's gates differ from row to row, so it has no single tape.")
    for versions in zip(*per_row, strict=True):
        first = versions[0]
        data = [
            torch.stack([torch.as_tensor(value) for value in values])
            for values in zip(*(op.data for op in versions), strict=True)
        ]
        if all((values == values[0]).all() for values in data):
            yield first
            continue
        with QueuingManager.stop_recording():
            if _broadcasts(first):
                joined = [qml.pytrees.unflatten(data, qml.pytrees.flatten(first)[1])]
            elif isinstance(first, qml.ops.Conditional):
                bases = _join([[op.base] for op in versions])
                joined = [qml.ops.Conditional(first.meas_val, base) for base in bases]
            elif isinstance(first, qml.ops.Exp) or not first.has_decomposition:
                raise RaggedError(f"{first.name} takes one row at a time, so there is no one tape.")
            else:
                joined = list(_join([op.decomposition() for op in versions]))
        yield from joined


def _broadcasts(op: Operator) -> bool:
    """More do than PennyLane lists. They must stay whole, since each part would get its noise."""
    if type(op) is qml.ops.ControlledOp or isinstance(op, qml.ops.Adjoint):
        return _broadcasts(op.base)
    return op in supports_broadcasting or op.name.startswith(("PSWAP", "CPhaseShift"))
