"""Whole studies on 2 cores, through each interface, beside the same study in plain PennyLane.

Name parts to run only those: `default`, `shipped`, `fresh`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.harness import SMOKE, table, use_cores

CORES = 2
ROOT = Path(__file__).parents[1]
SHIPPED = yaml.safe_load((ROOT / "config/config.yaml").read_text())
if SMOKE:
    SHIPPED |= {"datasets": {"pc1": {"bundled": "pc1"}}, "n_splits": 2}
# The default study: the shipped one's real tables, and no other setting.
REAL = {name: source for name, source in SHIPPED["datasets"].items() if "bundled" in source}
SETTINGS = {"n_splits": 2, "n_repeats": 1} if SMOKE else {}
# The peer runs this many of each table's 50 folds. Five, which `--more` asks for, take 6 minutes.
N_SAMPLED = 5 if "--more" in sys.argv else 1


def seconds(*command, folder=ROOT, refused=False, **environment):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if bool(done.returncode) != refused:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


def snakemake(study, folder, *targets, **environment):
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    options = ["--cores", str(CORES), "-s", ROOT / "Snakefile", "--configfile", "study.yaml"]
    return seconds("snakemake", *targets, *options, folder=folder, **environment)


def shipped(scratch):
    row = table("the shipped study", "seconds")
    folder = scratch / "shipped"
    row("`snakemake`, everything", snakemake(SHIPPED, folder))
    row("again, with nothing to do", min(snakemake(SHIPPED, folder) for _ in range(3)))
    row("the same through `qverdict run`", seconds("qverdict", "run", "study.yaml", folder=folder))
    row("`qverdict --help`", min(seconds("qverdict", "--help") for _ in range(5)))
    for name, change in {
        "a misspelt setting": {"n_split": 5},
        "more folds than a table has positives": {"n_splits": 90},
        "a circuit too wide for noise": {"models": {"h": {"kind": "serial", "n_qubits": 14}}},
    }.items():
        study = quick() | {"datasets": {"pc1": REAL["pc1"]}, "noise_levels": [0.1]} | change
        row(f"refusing {name}", snakemake(study, scratch / "refused", refused=True))
    row("`config/quick.yaml`", snakemake(quick(), scratch / "quick"))


def quick():
    return yaml.safe_load((ROOT / "config/quick.yaml").read_text())


def fresh(scratch):
    row = table("with nothing compiled", "seconds")
    folder = scratch / "fresh"
    row("`config/quick.yaml`", snakemake(quick(), folder, NUMBA_CACHE_DIR=str(folder / "numba")))


def tables():
    import pandas as pd

    from qverdict.data import load_dataset

    loaded = {name: load_dataset(name, **source) for name, source in REAL.items()}
    return {n: (pd.get_dummies(d.features).to_numpy(float), d.labels) for n, d in loaded.items()}


def default(scratch):
    """Each interface in a process of its own, so that each pays for its imports."""
    import pandas as pd

    def child(name):
        took = seconds("benchmarks.study", name, scratch, *sys.argv[1:])
        return took, json.loads((scratch / "found.json").read_text())

    workflow = snakemake({"datasets": REAL, **SETTINGS}, scratch / "default")
    runs = pd.read_parquet(scratch / "default/results/runs.parquet")
    ways = {"`snakemake`, report included": (workflow, runs["train_seconds"].sum())}
    for name in ("run_study", "run_benchmark"):
        ways[f"`{name}`"] = child(name)
    plain = child("plain")[1]
    # Early stopping varies from fold to fold, so the peer is scaled to as many epochs as ours took.
    epochs = runs.query("model == 'hybrid'").groupby("dataset")["epochs"].sum()
    peer = sum(epochs[name] * plain[name]["seconds an epoch"] for name in REAL) / CORES
    headings = "seconds", "its fits over all cores", "times its fits", "speed-up"
    row = table(f"the default study, {len(runs)} fits", *headings)
    row(f"plain PennyLane, scaled from {N_SAMPLED * len(REAL)} folds", peer, None, None, None)
    for name, (took, fitting) in ways.items():
        row(name, took, fitting / CORES, took * CORES / fitting, peer / took)

    row = table("MCC", "model", "qverdict", "its deviation over folds", "plain, sampled folds")
    for (name, model), mcc in runs.groupby(["dataset", "model"], sort=False)["mcc"]:
        row(name, model, mcc.mean(), mcc.std(), plain[name][model])


def plain():
    from benchmarks.plain_pennylane import study

    found = zip(REAL, *study(tables(), SETTINGS.get("n_splits", 5), CORES, N_SAMPLED), strict=True)
    return {
        name: dict(zip(("hybrid", "control"), folds[..., 0].mean(axis=0), strict=True))
        | {"seconds an epoch": took / folds[:, 0, 1].sum()}
        for name, folds, took in found
    }


def run_study():
    from qverdict import run_study

    return run_study({"datasets": REAL, **SETTINGS}, n_jobs=CORES).runs["train_seconds"].sum()


def run_benchmark():
    from qverdict import run_benchmark

    folds = run_benchmark(tables(), **SETTINGS, n_jobs=CORES).folds
    return sum(fold.train_seconds for fold in folds)


if __name__ == "__main__":
    use_cores(CORES)
    children = {child.__name__: child for child in (plain, run_study, run_benchmark)}
    if child := children.get("".join(sys.argv[1:2])):
        Path(sys.argv[2], "found.json").write_text(json.dumps(child()))
    else:
        parts = [default, shipped, fresh]
        with tempfile.TemporaryDirectory() as folder:
            snakemake(SHIPPED | quick(), Path(folder) / "compile")
            for part in [part for part in parts if part.__name__ in sys.argv] or parts:
                part(Path(folder))
