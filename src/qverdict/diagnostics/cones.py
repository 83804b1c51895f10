"""The qubits that each readout can depend on."""

from collections.abc import Hashable

from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator

from qverdict.circuits import CircuitLayer
from qverdict.circuits.circuit import expand, is_gate


def light_cones(layer: CircuitLayer) -> list[list[int]]:
    """For each readout, the positions of the qubits whose start or gates can move it.

    A qubit outside the list cannot. One inside may still cancel out.

    Parameters
    ----------
    layer
        The circuit. If it runs only on PennyLane, gates that commute are not told apart, and a
        measurement of several numbers counts as one readout.
    """
    layer, wires = layer.exact(), layer.circuit.wires
    if hasattr(layer, "light_cones") and (cones := layer.light_cones()) is not None:
        reached = [set(cone.wires) for cone in cones]
    else:
        tape = layer.tape(layer.circuit.example(1)[0])
        gates = [*expand(tape.operations, is_gate)][::-1]
        reached = [_walked_back(gates, _wires(each) or set(wires)) for each in tape.measurements]
    return [[at for at, wire in enumerate(wires) if wire in cone] for cone in reached]


def _walked_back(gates: list[Operator], cone: set[Hashable]) -> set[Hashable]:
    for gate in gates:
        # Keeping only some outcomes of a measurement changes every qubit entangled with it.
        if cone & set(gate.wires) or getattr(gate, "postselect", None) is not None:
            cone |= _wires(gate)
    return cone


def _wires(part: Operator | MeasurementProcess) -> set[Hashable]:
    """With those of the measurements that a gate is conditional on."""
    condition = getattr(part, "meas_val", None)
    return {*part.wires, *(() if condition is None else condition.wires)}
