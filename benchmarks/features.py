"""Each model, task, split and format through each interface, on 2 cores, from process start.

Give words to time only the studies whose names hold one.
"""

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
AER = """
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.noise import NoiseModel

model = NoiseModel.from_backend(GenericBackendV2(4, seed=0))
"""
QASM = """
OPENQASM 3.0;
include "stdgates.inc";
input float[64] x0; input float[64] x1; input float[64] w0; input float[64] w1;
qubit[2] q;
ry(x0) q[0]; ry(x1) q[1]; cx q[0], q[1]; ry(w0) q[0]; ry(w1) q[1]; cx q[1], q[0];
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
    "an OpenQASM circuit": {
        "models": {
            "m": HYBRID | {"n_qubits": 2, "circuit": "mine.qasm", "circuit_inputs": ["x0", "x1"]}
        }
    },
    "an Aer noise model": {
        "models": {"m": HYBRID | {"n_qubits": 4}},
        "noise_models": {"chip": {"model": "chip.py:model"}},
    },
    "a sweep of four": {"models": {"m": HYBRID | {"sweep": {"n_qubits": [2, 4, 6, 8]}}}},
    "chosen pairs of rivals": {
        "models": {"m": HYBRID, "a": {"kind": "logistic"}, "b": {"kind": "boosting"}},
        "compare": [["m", "a"], ["a", "b"]],
    },
    "subjects": {"datasets": {"t": {"path": "subjects.csv", "target": "y", "group": "subject"}}},
    "Parquet": {"datasets": {"t": TABLE | {"path": "table.parquet"}}},
    "a workbook": {"datasets": {"t": TABLE | {"path": "table.xlsx"}}},
    "ARFF": {"datasets": {"t": TABLE | {"path": "table.arff"}}},
    "a stream's verdict": {
        "datasets": {},
        "streams": {"datasets": {"t": TABLE}, "models": {"m": HYBRID}},
    },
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
    rows.assign(subject=rows.index // 5).to_csv(folder / "subjects.csv", index=False)


def write_format(path: Path) -> None:
    """The table beside `path`, in the format that its ending names."""
    rows = pd.read_csv(path.with_name("table.csv"))
    if path.suffix == ".arff":
        names = "".join(f"@attribute {name} numeric\n" for name in rows.columns[:-1])
        cells = rows.to_csv(header=False, index=False)
        path.write_text(f"@relation t\n{names}@attribute y {{0,1}}\n@data\n{cells}")
    elif path.suffix != ".csv":
        (rows.to_excel if path.suffix == ".xlsx" else rows.to_parquet)(path, index=False)


def seconds(folder: Path, words: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


if __name__ == "__main__":
    use_cores(2)
    row = table("one repeat of", "table", *(f"{name}, s" for name in INTERFACES), "its fits, s")
    words = [word for word in sys.argv[1:] if word != "--smoke"] or [""]
    chosen = [name for name in STUDIES if any(word in name for word in words)]
    for name in chosen[: 1 if SMOKE else None]:
        settings = {"datasets": {"t": TABLE}} | STUDIES[name]
        for n_rows, n_features in list(SIZES.values())[: 1 if SMOKE else None]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                for file, text in {"mine.py": CIRCUIT, "chip.py": AER, "mine.qasm": QASM}.items():
                    (folder / file).write_text(text)
                write_tables(folder, n_rows, n_features)
                for source in settings["datasets"].values():
                    write_format(folder / source["path"])
                studies.write_study(folder, **settings, n_repeats=1)
                taken = [seconds(folder, call) for call in INTERFACES.values()]
                runs = folder / "results/runs.parquet"
                fits = read_parquet(runs)["train_seconds"].sum() if runs.exists() else None
            row(name, f"{n_rows:,} x {n_features}", *taken, fits)
