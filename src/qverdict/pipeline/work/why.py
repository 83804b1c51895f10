"""Why a quantum model does as it does: each circuit once, and each kernel once a dataset."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from qverdict import diagnostics
from qverdict.circuits import CircuitLayer
from qverdict.config.diagnosed import Diagnosed
from qverdict.data import Dataset
from qverdict.diagnostics.kernels import MOST_ROWS, kernel_readings
from qverdict.diagnostics.readings import COLUMN_TYPES, Reading, skipped, table_of
from qverdict.errors import InputError
from qverdict.learners import FittedRun
from qverdict.learners.kernels import KernelMachine
from qverdict.models import HybridBinaryClassifier
from qverdict.models.parameters import circuits_of
from qverdict.models.randomness import seeded
from qverdict.pipeline.execution import Gathered, Outputs
from qverdict.pipeline.jobs import Place
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.splitters import Split
from qverdict.storage.tables import as_arrow


def diagnose(at: Place, circuit: Diagnosed, preprocessor: Preprocessor | None = None) -> Outputs:
    """A user's module is built for the width of the `preprocessor`, and its first circuit taken."""
    if preprocessor:
        with seeded(0):
            layers = circuits_of(circuit.options["build"](len(preprocessor.columns)))
        table = diagnostics.diagnose(layers[0]) if layers else table_of([])
        return {"circuit_diagnostics": as_arrow(table)}
    at_width = partial(_layer, circuit)
    try:
        table = diagnostics.diagnose(at_width(circuit.options["n_qubits"]), at_width)
    except InputError as error:  # It runs on a device that holds more qubits than we do.
        table = table_of([Reading("circuit", circuit.options["n_qubits"], meaning=skipped(error))])
    return {"circuit_diagnostics": as_arrow(table)}


def diagnose_kernel(
    at: Place, run: FittedRun, control_run: FittedRun, dataset: Dataset, indices: Split
) -> Outputs:
    """At the bandwidth that each of the two chose on this fold."""
    rows = np.random.default_rng(0).permutation(indices.train)[: 4 * MOST_ROWS]
    inputs = run.preprocessor.transform(dataset.features.iloc[rows])
    quantum, control = (cast(KernelMachine, each.learner).similarity for each in (run, control_run))
    target, regression = np.asarray(dataset.labels)[rows], run.task.name == "regression"
    table = kernel_readings(quantum, control, inputs, target, regression)
    return {"kernel_diagnostics": as_arrow(table)}


def joined(
    measured_by: Mapping[str, str],
    circuits: Gathered[pa.Table],
    kernels: Gathered[pa.Table],
) -> pd.DataFrame:
    """`diagnostics.csv`, in which models that share a circuit each have its rows."""
    found = {place.model: table.to_pandas() for place, table in circuits}
    parts = [found[by].assign(model=name) for name, by in measured_by.items() if by in found]
    parts += [t.to_pandas().assign(dataset=at.dataset, model=at.model) for at, t in kernels]
    table = pd.concat([table_of([]), *parts], ignore_index=True)
    names = dict.fromkeys(["dataset", "model"], "str")
    return table.reindex(columns=[*names, *Reading._fields]).astype(names | COLUMN_TYPES)


def _layer(circuit: Diagnosed, n_qubits: int) -> CircuitLayer:
    options: dict[str, Any] = circuit.options | {"n_qubits": n_qubits}
    resized = bool(options["circuit"]) and n_qubits != circuit.options["n_qubits"]
    if resized:
        options["weight_shapes"] = _resized(circuit.options, n_qubits)
    layer = HybridBinaryClassifier(1, **options, init_seed=0, entangling=circuit.entangling).quantum
    if resized and len(layer.tape(layer.circuit.example(1)[0]).wires) < n_qubits:
        raise InputError("The circuit keeps its own number of wires.")
    return layer


def _resized(options: Mapping[str, Any], n_qubits: int) -> dict[str, list[int]]:
    """A user's weight shapes, if it is plain which axis of each counts the qubits."""
    own, given = options["n_qubits"], options["weight_shapes"] or {}
    shapes = {name: size if isinstance(size, list) else [size] for name, size in given.items()}
    if max((shape.count(own) for shape in shapes.values()), default=0) != 1:
        raise InputError("The weights' shapes do not show how they grow with the qubits.")
    return {
        name: [n_qubits if size == own else size for size in shape] if own in shape else given[name]
        for name, shape in shapes.items()
    }
