"""Generated studies, run through the real `snakemake`."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

SNAKEFILE = Path(__file__).parents[1] / "Snakefile"


def write_table(path: Path, rows: int, features: int, positives: int, seed: int = 0) -> None:
    """Heavy-tailed features, of which a third tell the classes apart."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) < positives).astype(int)
    values = rng.standard_t(5, size=(rows, features))
    values[:, : max(1, features // 3)] += 1.5 * labels[:, None]
    table = pd.DataFrame(values).add_prefix("x").assign(y=labels)
    table.to_csv(path, index=False, float_format="%.8g")


def write_study(folder: Path, **settings: object) -> None:
    datasets = {path.stem: {"path": path.name, "target": "y"} for path in folder.glob("*.csv")}
    (folder / "study.yaml").write_text(yaml.safe_dump({"datasets": datasets, **settings}))


def start(folder: Path, *arguments: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "snakemake", *arguments, "--cores", "2"]
    return subprocess.Popen(
        [*command, "--snakefile", SNAKEFILE, "--configfile", "study.yaml"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def run(folder: Path, *arguments: str) -> tuple[float, str]:
    """Seconds taken, and what was printed. Any failure ends the benchmark."""
    began = time.perf_counter()
    with start(folder, *arguments) as process:
        output = process.communicate()[0]
    if process.returncode:
        sys.exit(output)
    return time.perf_counter() - began, output
