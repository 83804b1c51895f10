"""Expressibility against PennyLane on one core, and what a circuit's diagnostics cost a study.

PennyLane is timed twice on the very inputs and weights that qverdict draws: with a QNode call for
each state, as its users and other packages do, on a sample that is scaled up; and with all of
them broadcast, at the best of three batch sizes.
"""

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

use_cores(1)

from functools import partial  # noqa: E402
from time import perf_counter  # noqa: E402
from typing import Any  # noqa: E402

import numpy as np  # noqa: E402
import pennylane as qml  # noqa: E402
from scipy.stats import entropy  # noqa: E402

from qverdict.circuits import QuantumLayer  # noqa: E402
from qverdict.diagnostics import diagnose, expressibility  # noqa: E402
from qverdict.diagnostics.ensemble import Ensemble  # noqa: E402

QUBITS, PAIRS, SAMPLED = (4, 200, 10) if SMOKE else (8, 5000, 200)
WIDE: list[tuple[int, int, str]] = [(8, 2, "ring"), (12, 6, "strongly_entangling")]
WIDE += [] if SMOKE else [(20, 2, "ring"), (20, 6, "strongly_entangling"), (100, 2, "brickwork")]


def circuit(inputs: np.ndarray, weights: np.ndarray) -> Any:
    """The default circuit, with any rows along the last axis."""
    for wire, angle in enumerate(inputs):
        qml.RX(angle, wire)
    for layer in weights:
        for wire in range(QUBITS):
            qml.CNOT([wire, (wire + 1) % QUBITS])
        for wire, angles in enumerate(layer):
            qml.Rot(*angles, wires=wire)
    return qml.state()


def divergence(states: np.ndarray) -> float:
    fidelities = np.abs(np.vecdot(states[::2], states[1::2])) ** 2
    counts, edges = np.histogram(fidelities, 75, (0, 1))
    haar = -np.diff((1 - edges) ** (2**QUBITS - 1))
    return float(entropy(counts[counts > 0], haar[counts > 0]) - np.log(haar[counts > 0].sum()))


def against_pennylane() -> None:
    layer = QuantumLayer(QUBITS, 2)
    drawn = [np.vstack(each) for each in zip(*Ensemble(layer).draws(2 * PAIRS), strict=True)]
    inputs, weights = drawn[0].T.astype(float), drawn[1].T.astype(float).reshape(2, QUBITS, 3, -1)
    ours, value = best_seconds(partial(expressibility, layer, PAIRS)), expressibility(layer, PAIRS)
    row = table(f"expressibility, {QUBITS} x 2, {PAIRS:,} pairs", "s", "times qverdict's", "KL")
    row("qverdict", ours, 1.0, f"{value:.6f}")
    for device in ("default.qubit", "lightning.qubit"):
        qnode = qml.QNode(circuit, qml.device(device, wires=QUBITS), diff_method=None)

        def one_by_one(qnode: qml.QNode = qnode) -> None:
            for at in range(SAMPLED):
                qnode(inputs[..., at], weights[..., at])

        seconds = best_seconds(one_by_one, at_least=2) * 2 * PAIRS / SAMPLED
        row(f"{device}, a call a state (scaled from {SAMPLED})", seconds, seconds / ours, None)

    qnode = qml.QNode(circuit, qml.device("default.qubit", wires=QUBITS), diff_method=None)
    times = []
    for size in (250, 1000, 2 * PAIRS):
        start, parts = perf_counter(), (slice(at, at + size) for at in range(0, 2 * PAIRS, size))
        theirs = divergence(np.vstack([qnode(inputs[..., p], weights[..., p]) for p in parts]))
        times.append(perf_counter() - start)
        assert abs(theirs - value) < 1e-4, (theirs, value)
    row("default.qubit, broadcast", min(times), min(times) / ours, f"{theirs:.6f}")


def all_of_them() -> None:
    row = table("all diagnostics", "entangler", "s", "skipped")
    for n_qubits, n_layers, entangler in WIDE:
        at_width = partial(QuantumLayer, n_layers=n_layers, entangler=entangler)
        start = perf_counter()
        found = diagnose(at_width(n_qubits), at_width)
        seconds, skipped = perf_counter() - start, found[found["value"].isna()]["diagnostic"]
        row(f"{n_qubits} x {n_layers}", entangler, seconds, ", ".join(skipped))


if __name__ == "__main__":
    against_pennylane()
    all_of_them()
