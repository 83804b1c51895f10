"""Each kind of quantum model through each interface, on 2 cores, from process start."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import studies
from benchmarks.harness import SMOKE, table, use_cores
from qverdict.storage.tables import read_parquet

SIZES = {"small": (400, 10), "large": (4000, 30)}
CIRCUIT = """
from qiskit.circuit.library import real_amplitudes, zz_feature_map

circuit = zz_feature_map(4, reps=1).compose(real_amplitudes(4))
"""
HYBRID = {"kind": "serial"}
DEVICE = {"one_qubit": 0.0003, "two_qubit": 0.008, "readout": 0.015, "shots": 1000}
STUDIES = {
    "a kernel": {"models": {"m": {"kind": "kernel"}}},
    "a hybrid and its surrogate": {"models": {"m": HYBRID, "s": {"kind": "surrogate", "of": "m"}}},
    "training under noise": {
        "models": {"m": HYBRID | {"train_noise": "chip"}},
        "noise_models": {"chip": DEVICE},
    },
    "SPSA": {"models": {"m": HYBRID | {"optimizer": "spsa"}}},
    "a Qiskit circuit": {"models": {"m": HYBRID | {"n_qubits": 4, "circuit": "mine.py:circuit"}}},
    "100 qubits": {"models": {"m": HYBRID | {"n_qubits": 100, "entangler": "brickwork"}}},
}
INTERFACES = {
    "`qverdict run`": ["-m", "qverdict", "run", "study.yaml"],
    "`run_study`": ["-c", "import qverdict; qverdict.run_study('study.yaml', n_jobs=2)"],
}


def seconds(folder: Path, words: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


if __name__ == "__main__":
    use_cores(2)
    row = table("5 folds of", "table", *(f"{name}, s" for name in INTERFACES), "its fits, s")
    for name, settings in list(STUDIES.items())[: 1 if SMOKE else None]:
        for n_rows, n_features in list(SIZES.values())[: 1 if SMOKE else None]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                (folder / "mine.py").write_text(CIRCUIT)
                studies.write_table(folder / "table.csv", n_rows, n_features, n_rows // 4, seed=7)
                studies.write_study(folder, **settings, n_repeats=1)
                taken = [seconds(folder, words) for words in INTERFACES.values()]
                fits = read_parquet(folder / "results/runs.parquet")["train_seconds"].sum()
            row(name, f"{n_rows:,} x {n_features}", *taken, fits)
