"""Calling a user's function to learn how it takes rows and what it returns."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import pennylane as qml
import torch
from pennylane.measurements import MeasurementProcess
from torch import Tensor

from qverdict.circuits.circuit import Circuit, expand, is_gate
from qverdict.circuits.isolation import random_state_kept
from qverdict.errors import InputError


class Trial(NamedTuple):
    """A circuit with its wires and its way of taking rows filled in, and what it returned."""

    circuit: Circuit
    shapes: list[list[tuple[int, ...]]]
    """Each measurement's shape, in a list for each member of a returned tuple."""
    is_bare: bool
    """Whether it returned one measurement, in no list."""
    batch_size: int | None
    has_channels: bool

    @property
    def sizes(self) -> list[int]:
        return [sum(map(math.prod, shapes)) for shapes in self.shapes]


def try_out(
    circuit: Circuit, shots: int | None, given: Tensor | None = None, *, one_row: bool = False
) -> Trial:
    """Try a batch, then a row, then a batch of one. `given` stands in for arbitrary rows."""
    # More rows than any index into one row, so that `inputs[i]` cannot pass for a batch.
    n_rows = circuit.n_inputs + 1 if circuit.n_inputs <= 64 else 3
    if given is None or not len(given):
        rows, weights = circuit.example(n_rows)
    else:
        _, weights = circuit.example(1, given.dtype)
        rows = given.detach()[torch.arange(n_rows) % len(given)].cpu()
    forms = [rows, rows[0], rows[:1]]
    failures: list[Exception] = []
    for inputs in forms[one_row:]:
        try:
            with random_state_kept():
                with qml.queuing.AnnotatedQueue() as queue:
                    returned = circuit(inputs, *weights)
                tape = qml.tape.QuantumScript.from_queue(queue)
                ops = list(expand(tape.operations, is_gate))  # Templates check their shapes late.
            if (tape.batch_size or 1) != (n_rows if inputs is rows else 1) and not one_row:
                raise ValueError("a gate was given several angles for one row")
        except Exception as error:
            failures.append(error)
            continue
        if not _measurements(returned):
            raise InputError("The circuit must return measurements, such as qml.expval(qml.Z(0)).")
        if circuit.wires and (extra := [w for w in tape.wires if w not in circuit.wires]):
            raise InputError(f"The circuit acts on wires {extra}, which its device lacks.")
        circuit = replace(
            circuit,
            wires=circuit.wires or in_order(tape.wires),
            takes_batches=inputs.ndim == 2,
            keeps_rows_apart=circuit.keeps_rows_apart or inputs is forms[2],
            measures_midway=any(isinstance(op, qml.ops.MidMeasure) for op in ops),
            takes_bits=bool(((rows == 0) | (rows == 1)).all())
            and any(isinstance(op, qml.BasisState) for op in ops),
        )
        parts = returned if isinstance(returned, tuple) else [returned]
        return Trial(
            circuit,
            [[own.shape(shots, len(circuit.wires)) for own in _measurements(p)] for p in parts],
            isinstance(returned, MeasurementProcess),
            tape.batch_size,
            any(isinstance(op, qml.operation.Channel) for op in ops),
        )
    failure = failures[-2]  # that of a single row
    raise InputError(
        f"The circuit does not fit {circuit.n_inputs} inputs and weight_shapes "
        f"{dict(circuit.weight_shapes)}: {type(failure).__name__}: {failure}"
    ) from failure


def in_order(wires: Iterable[Any]) -> tuple[Any, ...]:
    wires = tuple(wires)
    return tuple(sorted(wires)) if all(isinstance(w, Integral) for w in wires) else wires


def _measurements(returned: Any) -> list[MeasurementProcess]:
    if isinstance(returned, list | tuple):
        return [measurement for part in returned for measurement in _measurements(part)]
    return [returned] if isinstance(returned, MeasurementProcess) else []
