"""How many rows a diagnostic may run. Work is counted, not timed, so that results repeat."""

from qverdict.circuits import CircuitLayer
from qverdict.circuits.circuit import expand, is_gate
from qverdict.diagnostics.ensemble import Ensemble
from qverdict.errors import InputError

MOST_STATE_QUBITS = 16
_MOST_INPUTS = 2**14

# In amplitudes that a gate visits, there and back. A core does about 2e9 a second.
_BUDGET = 2e9
_ROW_ALONE = 2e6
_PENNYLANE_GATE, _PENNYLANE_AMPLITUDE = 2e6, 100


class Budget:
    """That of one circuit. Its methods raise `InputError` with the reason for a skip."""

    def __init__(self, layer: CircuitLayer) -> None:
        if layer.n_inputs > _MOST_INPUTS:
            raise InputError(f"a row of {layer.n_inputs:,} inputs is too long to draw many of.")
        ensemble, self.n_qubits = Ensemble(layer), layer.n_qubits
        self.n_weights, self.on_pennylane = int(ensemble.trainable.sum()), not ensemble.traced
        size = 2.0**self.n_qubits
        if ensemble.traced:
            self._state = self._gradient = max(len(ensemble.traced.trace.gates), 1) * size
            if not ensemble.simulator:  # A row alone fills all the lanes of a vector.
                self._state = self._gradient = 16 * self._state + _ROW_ALONE
        else:
            tape = ensemble.layer.tape(layer.circuit.example(1)[0])
            n_gates = len([*expand(tape.operations, is_gate)]) + len(tape.measurements)
            size = size**2 if layer.backend.mixed else size
            self._gradient = n_gates * (_PENNYLANE_GATE + _PENNYLANE_AMPLITUDE * size)
            self._state = self._gradient / 4

    def gradients(self, wanted: int, least: int) -> int:
        """How many rows' gradients to take."""
        return self._rows(_BUDGET / self._gradient, wanted, least)

    def states(self, wanted: int, least: int) -> int:
        """How many states to make. They need no way back."""
        if self.n_qubits > MOST_STATE_QUBITS:
            raise InputError(
                f"it needs the full state, which is held up to {MOST_STATE_QUBITS} qubits."
            )
        return self._rows(2 * _BUDGET / self._state, wanted, least)

    def _rows(self, affordable: float, wanted: int, least: int) -> int:
        if affordable < least:
            where = "on PennyLane" if self.on_pennylane else "at this size"
            raise InputError(f"the {least:,} runs that it needs would take too long {where}.")
        return int(min(affordable, wanted))
