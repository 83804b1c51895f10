"""The qubits that each readout can depend on."""

from qverdict.circuits import CircuitLayer
from qverdict.circuits.simulator.cones import Cones
from qverdict.diagnostics.budget import MOST_INPUTS
from qverdict.diagnostics.ensemble import check_circuit


def light_cones(layer: CircuitLayer) -> list[list[int]]:
    """For each readout, the positions of the qubits whose start or gates can move it.

    A qubit outside the list cannot. One inside may still cancel out.

    Parameters
    ----------
    layer
        The circuit. If it runs only on PennyLane, a measurement of several numbers counts as one
        readout.
    """
    check_circuit(layer)
    layer, wires = layer.exact(), layer.circuit.wires
    # Tracing a very wide amplitude encoding takes long, and would show no more than its tape.
    if layer.n_inputs > MOST_INPUTS or (cones := layer.light_cones()) is None:
        walked = Cones.of_tape(layer.tape(layer.circuit.example(1)[0]), wires)
        cones = [walked.joined([readout]) for readout in range(len(walked.readouts))]
    reached = (set(cone.wires) for cone in cones)
    return [[at for at, wire in enumerate(wires) if wire in cone] for cone in reached]
