"""All the diagnostics of a circuit or a kernel as one table, at a bounded cost."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer, MixedStateError, QuantumLayer
from qverdict.diagnostics import gradients, states, wording
from qverdict.diagnostics.budget import Budget
from qverdict.diagnostics.cones import light_cones
from qverdict.diagnostics.ensemble import check_circuit
from qverdict.errors import InputError
from qverdict.models.parameters import count_parameters
from qverdict.models.randomness import seeded

WIDTHS = (2, 4, 6, 8, 10, 12)
_MOST_FOR_A_MEDIAN = 16
_MOST_WEIGHTS = 1024
COLUMN_TYPES = {
    **dict.fromkeys(["diagnostic", "qubits", "meaning"], "str"),
    **dict.fromkeys(["n_qubits", "n_samples", "readout"], "Int64"),
    **dict.fromkeys(["value", "reference"], "float64"),
}

AtWidth = Callable[[int], CircuitLayer]


class Reading(NamedTuple):
    """A row of `diagnostics.csv`. One row of each diagnostic has its `meaning`."""

    diagnostic: str
    n_qubits: int
    value: float = math.nan
    reference: float = math.nan
    n_samples: int | None = None
    readout: int | None = None
    qubits: str | None = None
    meaning: str | None = None


Measures = Mapping[str, Callable[[], Iterable[Reading]]]


def diagnose(layer: CircuitLayer, at_width: AtWidth | None = None) -> pd.DataFrame:
    """The rows that a study's `diagnostics.csv` has for a circuit.

    What would take more than about a second is done on fewer samples, or skipped with the reason.

    Parameters
    ----------
    layer
        The circuit.
    at_width
        Makes the same circuit on another number of qubits, for the gradient variance against
        width. It raises `InputError` for a width that the circuit cannot have.
    """
    check_circuit(layer)
    budget = cache(lambda: Budget(layer))
    measures: Measures = {
        "gradient_variance": lambda: _gradient_variances(layer, at_width),
        "expressibility": lambda: _expressibility(layer, budget()),
        "entanglement": lambda: _entanglement(layer, budget()),
        "effective_dimension": lambda: _effective_dimension(layer, budget()),
        "light_cone": lambda: cone_readings(layer),
    }
    return measured(measures, layer.n_qubits, ours=isinstance(layer, QuantumLayer))


def measured(measures: Measures, n_qubits: int, ours: bool) -> pd.DataFrame:
    """What each measure gives, or why it was skipped."""
    # A user's function may fail in any way on inputs that its model never gives it.
    tolerated, readings = InputError if ours else Exception, []
    for name, measure in measures.items():
        try:
            with seeded(0, private=ours):
                readings += [*measure()]
        except tolerated as error:
            readings.append(Reading(name, n_qubits, meaning=skipped(error)))
    return table_of(readings)


def table_of(readings: Iterable[Reading]) -> pd.DataFrame:
    """With the same column types whatever was skipped."""
    return pd.DataFrame(readings, columns=Reading._fields).astype(COLUMN_TYPES)


def skipped(error: Exception) -> str:
    if isinstance(error, MixedStateError):
        return "Skipped: it needs a pure state, and the circuit holds channels or measurements."
    if isinstance(error, InputError):
        return f"Skipped: {str(error)[0].lower()}{str(error)[1:]}"
    return f"Skipped: the circuit raised {error!r}."


def _gradient_variances(layer: CircuitLayer, at_width: AtWidth | None) -> Iterator[Reading]:
    if not count_parameters(layer):
        return
    means: dict[int, float] = {}
    medians: dict[int, float] = {}
    starts: dict[int, Floats] = {}
    counts: dict[int, int] = {}

    def measure(each: CircuitLayer) -> Budget:
        width, count = each.n_qubits, (budget := Budget(each)).gradients(256, 16)
        live = gradients.live_variances(each, count)
        starts[width] = gradients.live_variances(each, count, own_weights=True)
        means[width], counts[width] = live.mean(), count
        # In a wider circuit the faintest derivatives are lost to rounding, which would raise it.
        if width <= _MOST_FOR_A_MEDIAN:
            medians[width] = float(np.median(live))
        return budget

    try:
        widen, refusal = not measure(layer).on_pennylane, None
    except InputError as error:  # Narrower circuits still show the trend.
        widen, refusal = layer.exact().fallback_reason is None, error
    for width in WIDTHS:
        if at_width and widen and width != layer.n_qubits:
            with suppress(InputError):
                measure(at_width(width))
    if refusal and len(means) < 3:
        raise refusal
    speaks = max(means) if refusal else layer.n_qubits
    initials = {width: start.mean() for width, start in starts.items()}
    faint = bool(np.median(starts[speaks]) < initials[speaks] / 100)
    meaning = wording.gradient_variance(means, medians, initials, speaks, layer.n_outputs, faint)
    for prefix, found in (("", means), ("median_", medians), ("initial_", initials)):
        for width, value in sorted(found.items()):
            said = meaning if found is means and width == speaks else None
            name = f"{prefix}gradient_variance"
            yield Reading(name, width, value, n_samples=counts[width], meaning=said)


def _expressibility(layer: CircuitLayer, budget: Budget) -> Iterator[Reading]:
    wanted, least = 2 * states.N_PAIRS, states.fewest_states(states.N_PAIRS)
    reuse = budget.states(wanted, least) < wanted
    value = states.expressibility(layer, reuse_states=reuse)
    count, meaning = least if reuse else wanted, wording.expressibility(value, layer.n_qubits)
    yield Reading("expressibility", layer.n_qubits, value, 0, count, meaning=meaning)


def _entanglement(layer: CircuitLayer, budget: Budget) -> Iterator[Reading]:
    # The measure itself costs more than the states, and varies less the wider they are.
    count = budget.entanglements(max(min(2**19 >> layer.n_qubits, 1000), 32), 16)
    yield entanglement_reading(states.entanglement(layer, count), layer.n_qubits, count)


def entanglement_reading(value: float, n_qubits: int, n_samples: int) -> Reading:
    of_random_states = (2**n_qubits - 2) / (2**n_qubits + 1)
    meaning = wording.entanglement(value, of_random_states)
    return Reading("entanglement", n_qubits, value, of_random_states, n_samples, meaning=meaning)


def _effective_dimension(layer: CircuitLayer, budget: Budget) -> Iterator[Reading]:
    if not (n_weights := budget.n_weights):
        return
    if n_weights > _MOST_WEIGHTS:
        raise InputError(f"the Fisher matrix of over {_MOST_WEIGHTS:,} weights is too large.")
    each = gradients.ROWS_A_WEIGHT * n_weights
    n_draws = budget.gradients(8 * each, each) // each
    value = gradients.effective_dimension(layer, n_draws=n_draws)
    meaning, count = wording.effective_dimension(value, n_weights), n_draws * each
    yield Reading("effective_dimension", layer.n_qubits, value, n_weights, count, meaning=meaning)


def cone_readings(layer: CircuitLayer) -> Iterator[Reading]:
    reached, n = light_cones(layer), layer.n_qubits
    meaning = wording.light_cones(reached, n)
    for readout, qubits in enumerate(reached):
        listed, said = " ".join(map(str, qubits)), None if readout else meaning
        yield Reading("light_cone", n, len(qubits), n, None, readout, listed, said)
