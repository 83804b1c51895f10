"""Gram matrices of the fidelity kernel on one core, beside PennyLane, qmlkit and sQUlearn.

The last two run in a child process from their own environment:

    python -m venv .venv-bench-kernels
    .venv-bench-kernels/bin/pip install -r envs/bench-kernels.txt

Each is on its fastest backend, and starts every timing with an empty cache of states.
"""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SMOKE, best_seconds, table, use_cores

ROOT = Path(__file__).parent.parent
PEER_PYTHON = ROOT / ".venv-bench-kernels/bin/python"
N_ROWS, MANY_ROWS, WIDTHS = (20, 200, [3]) if SMOKE else (300, 5000, [8, 10, 12])
LAYERS = 2


def rows_of(n_rows, n_qubits):
    import numpy as np

    # Close together: where every fidelity is nearly 0, any two matrices would agree.
    return np.random.default_rng(0).uniform(-0.05, 0.05, (n_rows, n_qubits))


def timed(gram):
    return best_seconds(gram, at_least=2), gram()


def pennylane(rows):
    """Batched states and one matrix product."""
    import pennylane as qml

    wires = range(rows.shape[1])

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def states():
        qml.IQPEmbedding(rows, wires, n_repeats=LAYERS)
        return qml.state()

    return lambda: abs((each := states()) @ each.conj().T) ** 2


def qmlkit(rows):
    import qmlkit as qk

    feature_map = qk.ZZFeatureMap(rows.shape[1], LAYERS, "full")
    return lambda: qk.QuantumKernel(feature_map, backend="numpy")(rows)


def squlearn(rows):
    from qiskit.circuit.library import zz_feature_map
    from squlearn import Executor
    from squlearn.encoding_circuit import QiskitEncodingCircuit
    from squlearn.kernel.lowlevel_kernel import FidelityKernel

    feature_map = QiskitEncodingCircuit(zz_feature_map(rows.shape[1], reps=LAYERS))
    kernel = FidelityKernel(feature_map, Executor("qulacs"))
    # Rows that differ in the tenth decimal get past its cache, and keep its compiled circuit.
    shifts = iter(range(1_000_000))
    return lambda: kernel.evaluate(rows + 1e-10 * next(shifts))


def serve(path):
    """In the peers' environment: each peer's seconds and matrix at each width."""
    results = [[timed(peer(rows_of(N_ROWS, n))) for peer in (qmlkit, squlearn)] for n in WIDTHS]
    path.write_bytes(pickle.dumps([[(t, gram.tolist()) for t, gram in each] for each in results]))


def ask_peers():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.pickle")
        command = [PEER_PYTHON, "-m", "benchmarks.kernels", *sys.argv[1:], "--serve", path]
        if (done := subprocess.run(command, cwd=ROOT, capture_output=True, text=True)).returncode:
            sys.exit(done.stderr)
        return pickle.loads(path.read_bytes())


def race(feature_map, rows, peers):
    """Milliseconds of each of `peers` and ours, the speed-up, and the largest difference."""
    from qverdict.kernels import QuantumKernel

    kernel = QuantumKernel(feature_map, rows.shape[1], LAYERS)
    seconds, ours = timed(lambda: kernel(rows))
    error = max(abs(ours - gram).max() for _, gram in peers)
    assert error < 1e-5, error
    times = [each for each, _ in peers]
    return *(1e3 * each for each in (*times, seconds)), min(times) / seconds, f"{error:.0e}"


def against_the_product(n_qubits):
    """The whole Gram matrix, beside NumPy's product of states that are already at hand."""
    from qverdict.kernels import QuantumKernel

    kernel, rows = QuantumKernel("iqp", n_qubits, LAYERS), rows_of(MANY_ROWS, n_qubits)
    states = kernel.embed(rows).astype("complex64")
    conjugates = states.conj().T
    product = best_seconds(lambda: states @ conjugates, at_least=1)
    ours = best_seconds(lambda: kernel(rows), at_least=1)
    return product, ours, ours / product


def main():
    if not PEER_PYTHON.exists():
        sys.exit(__doc__)
    ends = "ours, ms", "speed-up", "largest difference"
    row = table(f"iqp, {N_ROWS} rows: qubits", "PennyLane, ms", *ends)
    for n in WIDTHS:
        row(n, *race("iqp", rows := rows_of(N_ROWS, n), [timed(pennylane(rows))]))
    row = table(f"zz, {N_ROWS} rows: qubits", "qmlkit, ms", "sQUlearn, ms", *ends)
    for n, peers in zip(WIDTHS, ask_peers(), strict=True):
        row(n, *race("zz", rows_of(N_ROWS, n), peers))
    row = table(
        f"iqp, {MANY_ROWS:,} rows: qubits", "complex64 product alone, s", "ours, s", "ratio"
    )
    for n in WIDTHS[:2]:
        row(n, *against_the_product(n))


if __name__ == "__main__":
    use_cores(1)
    if "--serve" in sys.argv:
        serve(Path(sys.argv[-1]))
    else:
        main()
