"""What a circuit would cost on hardware."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache

import pennylane as qml
import torch
from pennylane.operation import Channel, Operator, StatePrepBase

from qverdict.circuits.circuit import Circuit, entangles, expand, is_gate, select_rows
from qverdict.circuits.isolation import random_state_kept

PARTS = ("encoding", "trainable")
SIZES = {1: "one", 2: "two"}


@lru_cache(maxsize=64)
@random_state_kept()
def gate_counts(
    circuit: Circuit, frozen: bool = False, fixed_inputs: bool = False
) -> dict[str, int]:
    """Depth and counts of one- and two-qubit gates, and the circuits that one gradient takes."""
    with torch.inference_mode(False), torch.enable_grad():
        by_inputs = _gates(circuit, weights_vary=False)
        same = frozen and not fixed_inputs
        by_either = by_inputs if same else _gates(circuit, not frozen, not fixed_inputs)
    counts = {f"{part}_{size}_qubit_gates": 0 for part in PARTS for size in SIZES.values()}
    depths: Counter[object] = Counter()
    for gate, source in by_inputs:
        if isinstance(gate, Channel):
            continue
        awaited = gate.meas_val.measurements if isinstance(gate, qml.ops.Conditional) else []
        depth = 1 + max(depths[before] for before in [*gate.wires, *awaited])
        if isinstance(gate, qml.ops.MidMeasure):
            depths[gate] = depth
        else:
            # A gate without parameters belongs with the template that it came from.
            part = "encoding" if any(_varying(gate if gate.data else source)) else "trainable"
            counts[f"{part}_{SIZES[min(len(gate.wires), 2)]}_qubit_gates"] += 1
        for wire in gate.wires:
            depths[wire] = depth
    shifts = sum(_shifts(gate) for gate, _ in by_either)
    return {"depth": max(depths.values(), default=0), **counts, "shift_executions": 1 + shifts}


def _gates(
    circuit: Circuit, weights_vary: bool, inputs_vary: bool = True
) -> list[tuple[Operator, Operator]]:
    """Each gate of one row's circuit, with the operation that it is part of."""
    rows, weights = circuit.example(1)
    row = circuit.one_row(rows).requires_grad_(inputs_vary)
    whole = replace(circuit, entangling=True)  # Dropping gates would lose their templates.
    tape = whole.record(row, [weight.requires_grad_(weights_vary) for weight in weights])
    return [
        (gate, op)
        for op in select_rows(tape, 0).operations
        for part in expand([op], is_gate)
        if circuit.entangling or not entangles(part)
        for gate in expand([part], _is_native)
        if gate.wires and not isinstance(gate, qml.GlobalPhase | qml.Barrier)
    ]


def _is_native(op: Operator) -> bool:
    return is_gate(op) and len(op.wires) <= 2 and not isinstance(op, StatePrepBase)


def _varying(op: Operator) -> list[bool]:
    return [isinstance(value, torch.Tensor) and value.requires_grad for value in op.data]


def _shifts(gate: Operator) -> int:
    """Two shifted circuits for each frequency of each parameter that has a gradient."""
    varying = _varying(gate)
    if not any(varying):
        return 0
    try:
        base = gate.base if isinstance(gate, qml.ops.Conditional) else gate
        frequencies = base.parameter_frequencies
    except qml.exceptions.ParameterFrequenciesUndefinedError:
        return 2 * sum(varying)
    return sum(2 * len(each) for each, varies in zip(frequencies, varying, strict=True) if varies)
