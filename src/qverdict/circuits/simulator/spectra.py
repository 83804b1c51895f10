"""Running a circuit that measures more than expectations of Pauli words.

Each measurement is made of sums of chances. They come from the final state, whole or cone by cone,
or from Pauli words if that is less work.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np

from qverdict.arrays import Floats
from qverdict.circuits.backend import MAX_QUBITS
from qverdict.circuits.simulator.chances import Chances
from qverdict.circuits.simulator.cones import Cones
from qverdict.circuits.simulator.measurements import Spectral
from qverdict.circuits.simulator.planning import exporting, measuring, within
from qverdict.circuits.simulator.readouts import Readouts
from qverdict.circuits.simulator.runner import FlatPullback, Runner
from qverdict.circuits.simulator.tracer import Trace, Word

Step = tuple[Floats, FlatPullback]

HELD_AMPLITUDES = 2**21  # at once, however many rows there are
CALL = 64  # amplitudes a row that a further call is worth
AMPLITUDE_WORK = 30  # of squaring an amplitude, adding it up and the way back
MOST_WORD_QUBITS, MOST_WORDS = 4, 16  # of one measurement
_PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


class SpectralRunner:
    """What a `Runner` is to Pauli words. `cones` has one for each measurement."""

    compiled = None
    """No other kernel can call it."""

    def __init__(self, trace: Trace, cones: Cones, dtype: np.dtype[Any]) -> None:
        self._parts: Sequence[_FromState | _FromWords] = _from_states(trace, cones, dtype)
        sums = [_pauli_sums(own, trace.wires) for own in trace.spectra]
        if all(sums):
            words = _FromWords(trace, [terms for own in sums for terms in own], dtype)
            if words.work < sum(part.work for part in self._parts):
                self._parts = [words]
        ends = np.cumsum([own.n_sums for own in trace.spectra])
        self._means = ends[[own.is_variance for own in trace.spectra]] - 1
        self._outputs = np.delete(np.arange(ends[-1]), self._means)
        self._variances = self._means - 1 - np.arange(len(self._means))
        # From words, a chance is exact only to round-off, and must keep a logarithm all the same.
        is_chance = [own.eigenvalues is None for own in trace.spectra for _ in range(own.n_sums)]
        self._least = None
        if any(is_chance) and isinstance(self._parts[0], _FromWords):
            self._least = np.where(is_chance, np.finfo(dtype).eps / 8, -np.inf).astype(dtype)

    def values(self, rows: Floats, weights: Floats) -> Floats:
        return self.step(rows, weights, keep=False)[0]

    def step(self, rows: Floats, weights: Floats, keep: bool = True) -> Step:
        """Without `keep`, nothing is held for the way back, which then computes it again."""
        sums, back = _joined([part.step(rows, weights, keep) for part in self._parts], axis=1)
        sums = sums if self._least is None else np.maximum(sums, self._least)
        if not len(self._means):
            return sums, back
        values, means = sums.take(self._outputs, axis=1), sums.take(self._means, axis=1)
        values[:, self._variances] -= means**2

        def pullback(grad: Floats) -> tuple[Floats, Floats]:
            by_sums = np.empty_like(sums)
            by_sums[:, self._outputs] = grad
            by_sums[:, self._means] = -2 * means * grad[:, self._variances]
            return back(by_sums)

        return values, pullback


class _FromState:
    def __init__(self, trace: Trace, spectra: Sequence[Spectral], dtype: np.dtype[Any]) -> None:
        self._trace, self._spectra, self._dtype = trace, spectra, dtype
        self._program = exporting(trace, [], dtype)
        self.work = self._program.work + (AMPLITUDE_WORK << len(trace.wires))

    def step(self, rows: Floats, weights: Floats, keep: bool) -> Step:
        if len(rows) > (most := max(1, HELD_AMPLITUDES >> len(self._trace.wires))):
            parts = np.split(rows, range(most, len(rows), most))
            return _joined([self.step(part, weights, keep=False) for part in parts], axis=0)
        runner, chances = self._ready
        if not keep:
            sums, _ = chances.step(runner.values(rows, weights))
            return sums, lambda grad: self.step(rows, weights, keep=True)[1](grad)
        pairs, through_gates = runner.step(rows, weights)
        sums, through_chances = chances.step(pairs)
        return sums, lambda grad: through_gates(through_chances(grad))

    @cached_property
    def _ready(self) -> tuple[Runner, Chances]:
        return Runner(self._program), Chances(self._spectra, len(self._trace.wires), self._dtype)


class _FromWords:
    def __init__(self, trace: Trace, sums: list[dict[Word, float]], dtype: np.dtype[Any]) -> None:
        self.readouts = Readouts(sums)
        self.work = np.inf  # The kernel needs something to measure.
        if words := self.readouts.words:
            cones = Cones(trace.wires, trace.gates, words, trace.state_wires)
            self._program = measuring(trace, words, cones, dtype)
            self.work = self._program.work

    def step(self, rows: Floats, weights: Floats, keep: bool) -> Step:
        if not keep:
            sums = self.readouts.mix(self._runner.values(rows, weights))
            return sums, lambda grad: self.step(rows, weights, keep=True)[1](grad)
        values, back = self._runner.step(rows, weights)
        return self.readouts.mix(values), lambda grad: back(self.readouts.unmix(grad))

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._program)


def _from_states(trace: Trace, cones: Cones, dtype: np.dtype[Any]) -> list[_FromState]:
    """A small circuit for each measurement, or one for all if that is cheaper."""
    apart = sum(2**width + CALL for width in cones.has_wire.sum(1).tolist())
    if len(trace.wires) <= MAX_QUBITS and apart >= 2 ** len(trace.wires):
        return [_FromState(trace, trace.spectra, dtype)]
    parts = []
    for place, own in enumerate(trace.spectra):
        cone = cones.joined([place])
        qubits = tuple(cone.wires.index(trace.wires[k]) for k in own.qubits)
        parts.append(_FromState(within(trace, cone), [own._replace(qubits=qubits)], dtype))
    return parts


def _pauli_sums(own: Spectral, wires: Sequence[Hashable]) -> list[dict[Word, float]]:
    """The observable of each of a measurement's sums, or none if they take too many words."""
    if len(own.qubits) > MOST_WORD_QUBITS:
        return []
    factors, words, means = own.factors(), [], []
    vectors = np.eye(len(factors)) if own.basis is None else own.basis.conj()
    for letters in product("IZ" if own.basis is None else _PAULIS, repeat=len(own.qubits)):
        matrix = reduce(np.kron, map(_PAULIS.__getitem__, letters))
        pairs = zip(own.qubits, letters, strict=True)
        words.append(frozenset((wires[qubit], letter) for qubit, letter in pairs if letter != "I"))
        means.append((vectors.conj() * (matrix @ vectors)).sum(0).real)
    coefficients = np.array(means) @ factors / len(factors)
    needed = abs(coefficients) > 1e-14 * abs(factors).max(0)
    if needed.any(1).sum() > MOST_WORDS:
        return []
    return [
        {words[k]: float(column[k]) for k in np.flatnonzero(kept)}
        for column, kept in zip(coefficients.T, needed.T, strict=True)
    ]


def _joined(steps: Sequence[Step], axis: int) -> Step:
    """One step from those of several sets of rows, or of columns."""
    if len(steps) == 1:
        return steps[0]
    ends = np.cumsum([values.shape[axis] for values, _ in steps])

    def pullback(grad: Floats) -> tuple[Floats, Floats]:
        parts = zip(steps, np.split(grad, ends[:-1], axis), strict=True)
        by_rows, by_weights = zip(*(back(part) for (_, back), part in parts), strict=True)
        return np.sum(by_rows, 0) if axis else np.vstack(by_rows), np.sum(by_weights, 0)

    return np.concatenate([values for values, _ in steps], axis), pullback
