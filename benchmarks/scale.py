"""Large studies on 2 cores: `python -m benchmarks.scale [jobs] [rows] [aggregate]`."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from itertools import chain
from pathlib import Path

import yaml

from benchmarks import studies
from benchmarks.harness import SMOKE, table, use_cores
from qverdict.config.settings import Study
from qverdict.pipeline.jobs import Jobs
from qverdict.storage.ownership import Ledger
from qverdict.storage.tables import read_parquet, write_parquet

TINY = {"models": {"hybrid": {"kind": "serial", "n_qubits": 2, "n_layers": 1}}, "max_epochs": 1}
USAGE = re.compile(r"(\w+): ([\d.]+) s, [\d.]+ s of CPU, (\d+) MB")


def tiny_study(folder: Path, n_runs: int) -> None:
    """Five datasets, ten folds, two models, and as many seeds as it takes."""
    for seed in range(5):
        studies.write_table(folder / f"table{seed}.csv", 200, 4, 60, seed)
    studies.write_study(folder, **TINY, n_splits=10, n_repeats=1, n_seeds=n_runs // 100)


def usage(results: Path) -> dict[str, list[tuple[float, int]]]:
    """Each step's jobs, as seconds and peak megabytes."""
    found = defaultdict(list)
    for log in (results / "logs").rglob("*.log"):
        for step, seconds, megabytes in USAGE.findall(log.read_text()):
            found[step].append((float(seconds), int(megabytes)))
    return found


def jobs(folder: Path) -> None:
    n_runs = 100 if SMOKE else 5000
    tiny_study(folder, n_runs)
    planning, _ = studies.run(folder, "--dry-run", "--quiet", "rules")
    seconds, _ = studies.run(folder)
    again, output = studies.run(folder)
    n_jobs = sum(map(len, usage(folder / "results").values()))
    if "Nothing to be done" not in output:
        sys.exit(output)
    row = table("training jobs", "all jobs", "planning, s", "run, s", "jobs/s", "no-op rerun, s")
    row(n_runs, n_jobs, planning, seconds, n_jobs / seconds, again)


def rows(folder: Path) -> None:
    """The size of the best-known card fraud table, and a half and a quarter of it."""
    headings = ["rows", "positives", "study, s", "epochs", "training, ms per 1,000 rows and epoch"]
    row = table(*headings, "preparing a fold, s", "longest job, s", "largest job, MB")
    for part in (80, 40) if SMOKE else (4, 2, 1):
        n_rows, positives = 284_807 // part, max(492 // part, 30)
        (study := folder / str(part)).mkdir()
        studies.write_table(study / "fraud.csv", n_rows, 30, positives)
        studies.write_study(study, n_repeats=1)
        seconds, _ = studies.run(study)
        runs = read_parquet(study / "results/runs.parquet").query("model == 'hybrid'")
        epochs, used = int(runs["epochs"].sum()), usage(study / "results")
        longest, largest = map(max, zip(*chain(*used.values()), strict=True))
        pace = 1e6 * runs["train_seconds"].sum() / epochs / n_rows
        row(f"{n_rows:,}", positives, seconds, epochs, pace, max(used["fold"])[0], longest, largest)


def aggregate(folder: Path) -> None:
    """One seed of each run is trained. The rest are copies, since only their number matters."""
    n_runs = 200 if SMOKE else 10_000
    tiny_study(folder, 100)
    studies.run(folder, "runs")
    tiny_study(folder, n_runs)
    copied = []
    with contextlib.chdir(folder):
        study = Jobs(Study.checked(yaml.safe_load(Path("study.yaml").read_text())))
        for job in study.each("train"):
            if seed := job.at["seed"]:
                shutil.copytree(job.paths.at(seed=0).run, job.paths.run, copy_function=os.link)
                metrics = job.paths.metrics
                write_parquet(read_parquet(metrics).assign(seed_index=seed), metrics)
                study.stamps.renew(job)
                copied += (os.path.relpath(f, "results") for f in Path(job.paths.run).iterdir())
        ledger = Ledger("results")
        ledger.claim(ledger.owner, copied)  # Files that are not in it count as the user's.
    seconds, output = studies.run(folder, "summary")
    if re.search(r"^train ", output, re.M):
        sys.exit(output)
    row = table("runs", "summary job, s", "summary job, MB", "with planning, s")
    row(n_runs, *usage(folder / "results")["summary"][0], seconds)


if __name__ == "__main__":
    use_cores(2)
    parts = {part.__name__: part for part in (jobs, rows, aggregate)}
    with tempfile.TemporaryDirectory() as scratch:  # Compiles the kernels, on a fresh install.
        studies.write_table(Path(scratch, "table.csv"), 200, 4, 60)
        studies.write_study(Path(scratch), **TINY, n_repeats=1)
        studies.run(Path(scratch))
    for name in [name for name in sys.argv[1:] if name != "--smoke"] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
