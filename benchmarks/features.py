"""Each model, task and split through each interface, on 2 cores, from process start."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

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
TABLE = {"path": "table.csv", "target": "y"}
STUDIES = {
    "four classes": {"datasets": {"t": {"path": "classes.csv", "target": "y"}}},
    "a regression": {"datasets": {"t": {"path": "amounts.csv", "target": "y"}}},
    "a test file": {"datasets": {"t": TABLE | {"test": "test.csv"}}},
    "time order": {"datasets": {"t": TABLE | {"time": "x9"}}},
    "learning curves": {"train_sizes": [50, 100, 200]},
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
    "`snakemake`": [
        *("-m", "snakemake", "--cores", "2", "-s", str(studies.SNAKEFILE)),
        *("--configfile", "study.yaml", "--config", "output_dir=workflow"),
    ],
    "`qverdict run`": ["-m", "qverdict", "run", "study.yaml"],
    "`run_study`": ["-c", "import qverdict; qverdict.run_study('study.yaml', n_jobs=2)"],
}


def write_tables(folder: Path, n_rows: int, n_features: int) -> None:
    for seed, name in enumerate(("table", "test"), 7):
        studies.write_table(folder / f"{name}.csv", n_rows, n_features, n_rows // 4, seed)
    rows = pd.read_csv(folder / "table.csv")
    amounts = rows["x0"] + rows["x8"] / 2 + rows["y"]
    rows.assign(y=amounts).to_csv(folder / "amounts.csv", index=False)
    rows.assign(y=pd.qcut(amounts, 4, list("abcd"))).to_csv(folder / "classes.csv", index=False)


def seconds(folder: Path, words: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


if __name__ == "__main__":
    use_cores(2)
    row = table("one repeat of", "table", *(f"{name}, s" for name in INTERFACES), "its fits, s")
    for name, settings in list(STUDIES.items())[: 1 if SMOKE else None]:
        for n_rows, n_features in list(SIZES.values())[: 1 if SMOKE else None]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                (folder / "mine.py").write_text(CIRCUIT)
                write_tables(folder, n_rows, n_features)
                studies.write_study(folder, **{"datasets": {"t": TABLE}} | settings, n_repeats=1)
                taken = [seconds(folder, words) for words in INTERFACES.values()]
                fits = read_parquet(folder / "results/runs.parquet")["train_seconds"].sum()
            row(name, f"{n_rows:,} x {n_features}", *taken, fits)
