"""Whole studies on 2 cores, through each interface, beside the same study in plain PennyLane.

Name parts to run only those: `shipped`, `fresh`, `plain`.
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
# The plain script is written to the published protocol.
REAL = {name: source for name, source in SHIPPED["datasets"].items() if "bundled" in source}
PAIR = {"datasets": REAL, "n_splits": 2 if SMOKE else 10, "protocol": "published"}
# It takes 20 minutes to run them all, which `--whole` asks for.
N_SAMPLED = PAIR["n_splits"] if "--whole" in sys.argv else 1


def seconds(*command, folder=ROOT, **environment):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=os.environ | environment,
        check=True,
        capture_output=True,
    )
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
    stages = scratch / "stages"
    row("up to `summary`", snakemake(SHIPPED, stages, "summary"))
    row("then `tables`, start-up included", snakemake(SHIPPED, stages, "tables"))
    row("then the report, start-up included", snakemake(SHIPPED, stages))
    row("`config/quick.yaml`", snakemake(quick(), scratch / "quick"))


def quick():
    return yaml.safe_load((ROOT / "config/quick.yaml").read_text())


def fresh(scratch):
    row = table("with nothing compiled", "seconds")
    for name, study in (("`config/quick.yaml`", quick()), ("the shipped study", SHIPPED)):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        row(name, snakemake(study, folder, NUMBA_CACHE_DIR=str(folder / "numba")))


def tables():
    import pandas as pd

    from qverdict.data import load_dataset

    loaded = {name: load_dataset(name, **source) for name, source in PAIR["datasets"].items()}
    return {n: (pd.get_dummies(d.features).to_numpy(float), d.labels) for n, d in loaded.items()}


def plain(scratch):
    """Each interface in a process of its own, so that each pays for its imports."""
    seconds("benchmarks.study", "as-plain", scratch, *sys.argv[1:])
    scores = json.loads((scratch / "plain.json").read_text())
    workflow = snakemake(PAIR, scratch / "pair", "summary")
    python = seconds("benchmarks.study", "as-python", scratch, *sys.argv[1:])
    record = json.loads((scratch / "pair/results/record.json").read_text())
    hybrids = [run for run in record["metrics"] if run["model"] == "hybrid"]
    steps = sum(r["epochs"] * -(-(r["n_train"] + r["n_synthetic"]) // 256) for r in hybrids)
    # Early stopping varies from fold to fold, so the peer is scaled to as many steps as ours took.
    peer = scores["seconds"] * steps / scores["steps"] / CORES
    row = table(f"hybrid against control, {steps:,.0f} hybrid steps", "seconds", "speed-up")
    row(f"plain PennyLane, scaled from {scores['steps']:,} steps", peer, None)
    row("`snakemake summary`", workflow, peer / workflow)
    row("`run_benchmark`, 2 processes", python, peer / python)

    means = {(r["dataset"], r["model"]): r["mcc_mean"] for r in record["summary"]}
    row = table("mean MCC", "hybrid", "plain", "control", "plain")
    for name, (hybrid, control) in zip(PAIR["datasets"], scores["mcc"], strict=True):
        row(name, means[name, "hybrid"], hybrid, means[name, "control"], control)


def as_plain(scratch):
    from benchmarks.plain_pennylane import study

    scores, took = study(tables(), PAIR["n_splits"], CORES, N_SAMPLED)
    found = {"mcc": scores[..., 0].mean(axis=1).tolist(), "steps": int(scores[:, :, 0, 1].sum())}
    (scratch / "plain.json").write_text(json.dumps(found | {"seconds": took}))


def as_python(scratch):
    from qverdict import run_benchmark

    run_benchmark(tables(), n_splits=PAIR["n_splits"], protocol="published", n_jobs=CORES)


if __name__ == "__main__":
    use_cores(CORES)
    if child := {"as-plain": as_plain, "as-python": as_python}.get("".join(sys.argv[1:2])):
        child(Path(sys.argv[2]))
    else:
        parts = [shipped, fresh, plain]
        with tempfile.TemporaryDirectory() as folder:
            snakemake(SHIPPED | quick(), Path(folder) / "compile")
            for part in [part for part in parts if part.__name__ in sys.argv] or parts:
                part(Path(folder))
