"""The diagnostics of a fitted quantum kernel beside its control's, on some training rows."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from qverdict.arrays import Floats
from qverdict.circuits import MixedStateError
from qverdict.diagnostics import grams, states, wording
from qverdict.diagnostics.budget import check_state
from qverdict.diagnostics.readings import (
    Measures,
    Reading,
    cone_readings,
    entanglement_reading,
    measured,
)
from qverdict.errors import InputError
from qverdict.kernels import QuantumKernel
from qverdict.kernels.maps import is_built_in
from qverdict.learners.kernels import Similarity

MOST_ROWS, _LEAST_ROWS = 256, 32
_MOST_AMPLITUDES = 2**23


def kernel_readings(
    quantum: Similarity, control: Similarity, inputs: Floats, target: np.ndarray, regression: bool
) -> pd.DataFrame:
    """On the first distinct ones of these scaled rows. Copies would hide any concentration."""
    sample = _Sample(quantum, control, inputs, target, regression)
    measures: Measures = {
        "concentration": sample.concentration,
        "alignment": sample.alignment,
        "geometric_difference": sample.geometric_difference,
        "expressibility": sample.expressibility,
        "entanglement": sample.entanglement,
        "light_cone": lambda: cone_readings(sample.layer) if sample.projected else (),
    }
    return measured(measures, sample.layer.n_qubits, is_built_in(sample.kernel.feature_map))


class _Sample:
    def __init__(
        self,
        quantum: Similarity,
        control: Similarity,
        inputs: Floats,
        target: np.ndarray,
        regression: bool,
    ) -> None:
        assert isinstance(quantum.kernel, QuantumKernel)
        self.kernel = quantum.kernel
        self.layer, self.projected = self.kernel.layer, self.kernel.kernel == "projected"
        most = _MOST_AMPLITUDES >> self.layer.n_qubits if self.kernel.holds_states else MOST_ROWS
        firsts = np.sort(np.unique(inputs, axis=0, return_index=True)[1])
        rows = firsts[: max(min(most, MOST_ROWS), _LEAST_ROWS)]
        self.encoded, self.target = quantum.encoded(inputs[rows]), target[rows]
        self.classical = control.kernel(control.encoded(inputs[rows]))
        self.shots = quantum.shots or getattr(quantum.noise, "shots", None)
        self.regression = regression

    @cached_property
    def gram(self) -> Floats:
        if len(self.encoded) < 3:
            raise InputError("it needs 3 distinct training rows.")
        return self.kernel(self.encoded)

    @cached_property
    def bloch_vectors(self) -> Floats:
        return self.layer.bloch_vectors(self.encoded * self.kernel.input_scale)

    def concentration(self) -> Iterator[Reading]:
        # A projected kernel's shots go to the chance of +1 in each qubit's three bases.
        needed = (
            grams.shots_to_resolve((1 + self.kernel.embed(self.encoded)) / 2)
            if self.projected
            else grams.concentration(self.gram)
        )
        meaning = wording.concentration(needed, self.shots)
        yield self._reading("concentration", needed, self.shots or np.nan, meaning)

    def alignment(self) -> Iterator[Reading]:
        own, controls = (
            grams.alignment(each, self.target, regression=self.regression)
            for each in (self.gram, self.classical)
        )
        meaning = wording.alignment(own, controls, len(self.gram))
        yield self._reading("alignment", own, controls, meaning)

    def geometric_difference(self) -> Iterator[Reading]:
        value, n_rows = grams.geometric_difference(self.classical, self.gram), len(self.gram)
        meaning = wording.geometric_difference(value, n_rows)
        yield self._reading("geometric_difference", value, n_rows**0.5, meaning)

    def expressibility(self) -> Iterator[Reading]:
        if self.projected:
            check_state(self.layer.n_qubits)
            some = self.encoded[: states.fewest_states(states.N_PAIRS)]
            vectors = self.layer.states(some * self.kernel.input_scale)
            fidelities = np.square(np.abs(vectors.conj() @ vectors.T))
        else:
            fidelities = self.gram
        pairs = fidelities[np.triu_indices(len(fidelities), 1)]
        value = states.divergence_from_haar(pairs, self.layer.n_qubits)
        meaning = wording.spread_of_rows(value, self.projected)
        reading = self._reading("expressibility", value, 0, meaning)
        yield reading._replace(n_samples=len(fidelities))

    def entanglement(self) -> Iterator[Reading]:
        if self.layer.backend.mixed or self.layer.circuit.measures_midway:
            raise MixedStateError
        value = states.mixedness(self.bloch_vectors)
        yield entanglement_reading(value, self.layer.n_qubits, len(self.encoded))

    def _reading(self, name: str, value: float, reference: float, meaning: str) -> Reading:
        size = self.layer.n_qubits
        return Reading(name, size, value, reference, len(self.encoded), meaning=meaning)
