"""Twenty runs killed at random moments, each resumed by the same command."""

import contextlib
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
import psutil

from benchmarks import studies
from benchmarks.harness import SMOKE, table

WAYS = {
    "kill -9 of Snakemake": lambda run, _: os.kill(run.pid, signal.SIGKILL),
    "Ctrl-C": lambda run, _: os.killpg(run.pid, signal.SIGINT),
    "kill -9 of every process": lambda _, folder: kill(processes_in(folder)),
    "kill -9 of the workers": lambda _, folder: kill(workers_in(folder)),
}
SETTINGS = {"n_splits": 3, "n_repeats": 1, "max_epochs": 10, "noise_levels": [0.05]}


def processes_in(folder: Path, naming: str = "") -> list[psutil.Process]:
    return [
        process
        for process in psutil.process_iter(["cwd", "cmdline", "ppid"])
        if process.info["cwd"] == str(folder) and naming in " ".join(process.info["cmdline"] or [])
    ]


def workers_in(folder: Path) -> list[psutil.Process]:
    servers = processes_in(folder, "launch.server")
    return [p for p in servers if p.info["ppid"] in {server.pid for server in servers}]


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def numbers(results: Path) -> dict[str, bytes | str]:
    """Every table and every set of weights, apart from timings."""
    found: dict[str, bytes | str] = {}
    for path in sorted(results.rglob("*")):
        name = str(path.relative_to(results))
        if path.suffix in (".parquet", ".csv") and path.stem != "cost":
            frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
            found[name] = frame.drop(columns="train_seconds", errors="ignore").to_csv()
        elif path.suffix == ".safetensors" or path.match(".*.partial*"):
            found[name] = path.read_bytes()
    return found


def finished(results: Path) -> int:
    return sum(name.endswith(".job") for _, _, names in os.walk(results) for name in names)


def main(folder: Path) -> bool:
    results, rng = folder / "results", random.Random(0)
    studies.write_table(folder / "table.csv", 400, 6, 80)
    models = {"hybrid": {"kind": "serial", "n_qubits": 4}, "logistic": {"kind": "logistic"}}
    studies.write_study(folder, models=models, **SETTINGS)
    studies.run(folder)
    expected, n_jobs = numbers(results), finished(results)
    row, passed = table("stopped by", f"jobs done, of {n_jobs}", "orphans", "identical"), True
    for way in islice(cycle(WAYS), 3 if SMOKE else 20):
        shutil.rmtree(results)
        with studies.start(folder) as run:
            # By progress and not by the clock, or most kills would land in start-up.
            after = rng.randrange(n_jobs - 1)
            while run.poll() is None and not (results.exists() and finished(results) >= after):
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.05))
            WAYS[way](run, folder)
            done = finished(results)
            run.communicate()
        orphans = psutil.wait_procs(processes_in(folder), timeout=10)[1]
        studies.run(folder)
        found = numbers(results)
        differing = [
            name + " (missing)" * (name not in found)
            for name in expected | found
            if expected.get(name) != found.get(name)
        ]
        passed &= not (differing or orphans)
        row(way, done, len(orphans), f"NO: {', '.join(differing)}" if differing else "yes")
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch).resolve()))
