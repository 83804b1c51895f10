"""How many rows a diagnostic may run. Work is counted, not timed, so that results repeat."""

from qverdict.circuits import CircuitLayer
from qverdict.circuits.circuit import expand, is_gate
from qverdict.circuits.simulator import Simulator
from qverdict.circuits.simulator.runner import Runner
from qverdict.diagnostics.ensemble import MOST_STATE_QUBITS, Ensemble
from qverdict.errors import InputError

MOST_INPUTS = 2**14

# In amplitudes that a gate visits, there and back. A core does about 2e9 a second.
_BUDGET = 2e9
_ROW_ALONE, _LANES = 2e6, 16
_PENNYLANE_GATE, _PENNYLANE_AMPLITUDE = 2e6, 100
_PER_PLANNED = 4


class Budget:
    """That of one circuit. Its methods raise `InputError` with the reason for a skip."""

    def __init__(self, layer: CircuitLayer) -> None:
        if layer.n_inputs > MOST_INPUTS:
            raise InputError(f"rows of {layer.n_inputs:,} inputs are too long to draw many of.")
        self.ensemble, self.n_qubits = Ensemble(layer), layer.n_qubits
        self.n_weights = int(self.ensemble.trainable.sum())
        self.on_pennylane = not self.ensemble.traced

    def gradients(self, wanted: int, least: int) -> int:
        """How many rows' gradients to take."""
        return self._rows(self._work(self.ensemble.simulator), wanted, least)

    def states(self, wanted: int, least: int) -> int:
        """How many states to make. They need no way back."""
        check_state(self.n_qubits)
        return self._rows(self._work() / (4 if self.on_pennylane else 2), wanted, least)

    def entanglements(self, wanted: int, least: int) -> int:
        """How many states' entanglement to measure."""
        if not (self.ensemble.needs_no_state and self.ensemble.simulator):
            return self.states(wanted, least)
        return self._rows(self._work(self.ensemble.simulator.of_paulis) / 2, wanted, least)

    def _work(self, planned: Simulator | None = None) -> float:
        """Of a row: as the simulator has `planned` its readouts, or else on the whole state."""
        layer, traced = self.ensemble.layer, self.ensemble.traced
        if planned and isinstance(planned.runner, Runner):
            return _PER_PLANNED * planned.runner.program.work
        if not traced:
            tape = layer.tape(layer.circuit.example(1)[0])
            n_gates = len([*expand(tape.operations, is_gate)]) + len(tape.measurements)
            size = (4.0 if layer.backend.mixed else 2.0) ** self.n_qubits
            return n_gates * (_PENNYLANE_GATE + _PENNYLANE_AMPLITUDE * size)
        work = max(len(traced.trace.gates), 1) * 2.0 ** len(traced.trace.wires)
        return work if self.ensemble.simulator else _LANES * work + _ROW_ALONE

    def _rows(self, work: float, wanted: int, least: int) -> int:
        if least * work > _BUDGET:
            where = "on PennyLane" if self.on_pennylane else "at this size"
            raise InputError(f"the {least:,} runs that it needs would take too long {where}.")
        return int(min(_BUDGET / work, wanted))


def check_state(n_qubits: int) -> None:
    if n_qubits > MOST_STATE_QUBITS:
        raise InputError(
            f"it needs many full states, which take too long beyond {MOST_STATE_QUBITS} qubits."
        )
