"""A training step of a Qiskit circuit on one core, beside qiskit-machine-learning's TorchConnector.

The peer is not a dependency; envs/bench-streams.txt says how to install it. Each of its exact
set-ups is tried on a few rows, and the fastest is then timed on more. Its time grows with the rows,
and is scaled to the batch. The circuit has the one readout that is the peer's default, Z on all
qubits, since each further one would multiply the peer's work.
"""

import logging
import sys
import time
import warnings
from functools import partial
from pathlib import Path

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

BATCH = 64
PEER_SECONDS = 5  # for each circuit's fastest set-up
# qubits, ansatz, its repetitions
CIRCUITS = [(2, "real_amplitudes", 1), (4, "real_amplitudes", 3), (4, "efficient_su2", 2)]


def set_ups():
    """Each way to exact values and gradients: its estimator, and its gradient."""
    from qiskit_aer.primitives import EstimatorV2
    from qiskit_algorithms.gradients import ReverseEstimatorGradient
    from qiskit_machine_learning.gradients import (
        LinCombEstimatorGradient,
        ParamShiftEstimatorGradient,
    )
    from qiskit_machine_learning.primitives import QMLEstimator

    plain, aer = QMLEstimator(default_precision=0.0), EstimatorV2()
    aer.options.backend_options = {"method": "statevector", "max_parallel_threads": 1}
    return {
        "parameter shift": (plain, ParamShiftEstimatorGradient(plain)),
        "parameter shift on Aer": (aer, ParamShiftEstimatorGradient(aer)),
        "linear combination on Aer": (aer, LinCombEstimatorGradient(aer)),
        "reverse mode": (plain, ReverseEstimatorGradient()),
    }


def stepper(layer):
    """One step of Adam, with the gradient of the inputs, as an encoder before the layer needs."""
    import torch

    optimiser = torch.optim.Adam(layer.parameters(), lr=0.0)  # All layers keep the same weights.

    def step(rows):
        rows = rows.detach().requires_grad_()
        optimiser.zero_grad()
        values = layer(rows)
        (values - 1).square().mean().backward()
        optimiser.step()
        return values.detach(), rows.grad, next(layer.parameters()).grad

    return step


def seconds_a_row(step, ours, rows):
    import torch

    start = time.perf_counter()
    results = step(rows)
    seconds = time.perf_counter() - start
    torch.testing.assert_close(results, ours(rows), atol=2e-4, rtol=0, check_dtype=False)
    return seconds / len(rows)


def main():
    use_cores(1)
    sys.path.append(str(Path(__file__).parents[1] / ".venv-bench-streams"))
    import torch
    from qiskit import QuantumCircuit
    from qiskit.circuit import library

    from qverdict.circuits import TorchLayer, from_qiskit

    try:
        from qiskit_machine_learning.connectors import TorchConnector
        from qiskit_machine_learning.neural_networks import EstimatorQNN

        ways = set_ups()
    except ImportError as error:
        sys.exit(f"{error.name} is not installed: see envs/bench-streams.txt.")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    row = table(
        f"ZZ feature map with, batch {BATCH}",
        *("qubits", "weights", "qverdict, ms", "TorchConnector, ms", "times faster"),
        *("its fastest set-up", "rows timed", "its default, ms"),
    )
    for n_qubits, name, reps in CIRCUITS[: 1 if SMOKE else None]:
        encoding, ansatz = (
            library.zz_feature_map(n_qubits),
            getattr(library, name)(n_qubits, reps=reps),
        )
        circuit = QuantumCircuit(n_qubits).compose(encoding).compose(ansatz)
        layer = TorchLayer(from_qiskit(circuit, observables="Z" * n_qubits))
        assert layer.device_name == "qverdict", layer.fallback_reason
        ours, rows, peers = stepper(layer), torch.rand(BATCH, n_qubits), {}
        for way, (estimator, gradient) in ways.items():
            network = EstimatorQNN(
                circuit=circuit,
                estimator=estimator,
                gradient=gradient,
                input_params=encoding.parameters,
                weight_params=ansatz.parameters,
                input_gradients=True,
                default_precision=0.0,
            )
            peers[way] = stepper(TorchConnector(network, layer.weights.detach().clone()))
            peers[way](rows[:1])  # It prepares its gradient's circuits once.
        few = rows[: max(1, 8 // n_qubits)]
        tried = {way: seconds_a_row(step, ours, few) for way, step in peers.items()}
        best = min(tried, key=tried.get)
        n_rows = 2 if SMOKE else max(2, min(BATCH, int(PEER_SECONDS / tried[best])))
        theirs = BATCH * min(tried[best], seconds_a_row(peers[best], ours, rows[:n_rows]))
        mine, default = best_seconds(partial(ours, rows)), BATCH * tried["parameter shift"]
        times = mine * 1e3, theirs * 1e3, theirs / mine
        row(name, n_qubits, len(layer.weights), *times, best, n_rows, default * 1e3)


if __name__ == "__main__":
    main()
