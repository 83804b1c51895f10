"""A PennyLane function with the shapes it takes, and the tapes that it records."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.operation import Operator, StatePrepBase
from pennylane.ops.functions import bind_new_parameters
from pennylane.ops.qubit.attributes import supports_broadcasting
from pennylane.queuing import QueuingManager
from pennylane.tape import QuantumScript, make_qscript
from torch import Tensor

from qverdict.circuits.isolation import pennylane_lock, random_state_kept  # noqa: F401
from qverdict.errors import InputError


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

    def __call__(self, inputs: Tensor, *weights: Tensor) -> Any:
        """Queue the gates and return the measurements, as any PennyLane function does."""
        named = {name: w for (name, _), w in zip(self.weight_shapes, weights, strict=True)}
        if self.entangling:
            return self.function(inputs=inputs, **named)
        with qml.queuing.AnnotatedQueue() as queue:
            returned = self.function(inputs=inputs, **named)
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
        if self.takes_batches:
            return self.record(rows, weights)
        return _broadcast([self.record(row, weights) for row in rows])

    def example(
        self, n_rows: int, dtype: torch.dtype | None = None, seed: int = 0
    ) -> tuple[Tensor, list[Tensor]]:
        """Arbitrary rows and weights, for looking at the circuit's structure."""
        generator = torch.Generator().manual_seed(seed)
        shapes = [(n_rows, self.n_inputs), *(shape for _, shape in self.weight_shapes)]
        # Between 0 and 1, where roots, logarithms and inverse sines are all defined.
        rows, *weights = (torch.rand(s, generator=generator, dtype=dtype) for s in shapes)
        return rows, weights

    probe = example

    def one_row(self, rows: Tensor) -> Tensor:
        """The first of `rows`, in the form that the function takes."""
        return rows[:1] if self.takes_batches else rows[0]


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
    if isinstance(gate, qml.ops.Exp):
        return bind_new_parameters(gate, [gate.data[0][rows], *gate.data[1:]])
    parts, structure = qml.pytrees.flatten(gate, is_leaf=lambda part: part is not gate)
    if any(isinstance(part, Operator) for part in parts):
        parts = [_gate_for(part, rows) if isinstance(part, Operator) else part for part in parts]
    else:
        pairs = zip(parts, gate.ndim_params, strict=True)
        parts = [part[rows] if np.ndim(part) > ndim else part for part, ndim in pairs]
    return qml.pytrees.unflatten(parts, structure)


def _broadcast(tapes: Sequence[QuantumScript]) -> QuantumScript:
    """Join tapes that differ only in their parameters."""
    ops = _join([tape.operations for tape in tapes])
    return QuantumScript(list(ops), tapes[0].measurements)


def _join(per_row: Sequence[Sequence[Operator]]) -> Iterator[Operator]:
    if len({tuple((op.name, op.wires) for op in ops) for ops in per_row}) > 1:
        raise InputError("This circuit's gates differ from row to row, so it has no single tape.")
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
            if first in supports_broadcasting:
                joined = [qml.pytrees.unflatten(data, qml.pytrees.flatten(first)[1])]
            elif isinstance(first, qml.ops.Conditional):
                bases = _join([[op.base] for op in versions])
                joined = [qml.ops.Conditional(first.meas_val, base) for base in bases]
            else:
                joined = list(_join([op.decomposition() for op in versions]))
        yield from joined
