"""A folder with a study in it, driven through the real `snakemake`."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


class Project:
    def __init__(self, forks, folder, **study):
        self.forks = forks
        self.folder, self.study = Path(folder), {"n_repeats": 1} | study
        self.file, self.snakefile, self.env = "study.yaml", ROOT / "Snakefile", {}
        self.paths = [HERE / "models"]
        self.folder.mkdir(parents=True, exist_ok=True)

    @property
    def results(self):
        return self.folder / self.study.get("output_dir", "results")

    def add_table(self, name, X, y):
        table = pd.DataFrame(X).add_prefix("x").assign(y=y)
        table.to_csv(self.folder / f"{name}.csv", index=False)
        self.study.setdefault("datasets", {})[name] = {"path": f"{name}.csv", "target": "y"}

    def copy_to(self, folder):
        """A copy with new modification times, and without `.snakemake/`."""
        ignored = shutil.ignore_patterns(".snakemake")
        shutil.copytree(self.folder, folder, copy_function=shutil.copy, ignore=ignored)
        return Project(self.forks, folder, **deepcopy(self.study))

    def start(self, *arguments, cores=2, **options):
        """Snakemake, running. Its `output()` waits for its end."""
        file = tempfile.TemporaryFile("a+")  # noqa: SIM115
        words = ["snakemake", *self._words(arguments, cores)]
        run = self.forks.start(*words, cwd=self.folder, output=file, env=self._env(), **options)

        @cache
        def output():
            with file:
                run.wait(), file.seek(0)
                return file.read()

        run.output = output
        return run

    def snakemake(self, *arguments, cores=2, check=True, anew=False):
        if anew:  # As a new program, which takes seconds to import all that it needs.
            done = subprocess.run(
                [sys.executable, "-Pm", "snakemake", *self._words(arguments, cores)],
                cwd=self.folder,
                env=os.environ | self._env(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=900,
            )
            text, status = done.stdout, done.returncode
        else:
            run = self.start(*arguments, cores=cores)
            text, status = run.output(), run.returncode
        assert not (check and status), text
        return SimpleNamespace(returncode=status, stdout=text, jobs=counts_in(text))

    def refusal(self, *arguments):
        done = self.snakemake(*arguments, check=False)
        assert done.returncode, done.stdout
        assert "Traceback" not in done.stdout
        return done.stdout

    def pending(self, *targets, **options):
        """How many jobs of each rule a run would start."""
        return self.snakemake(*targets, "-n", **options).jobs

    def table(self, name):
        path = self.results / name
        return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)

    def numbers(self):
        """Every table of the study as a whole, less the timings."""
        names = [path.name for path in self.results.glob("*.csv") if path.stem != "plan"]
        tables = {name: self.table(name) for name in ["runs.parquet", *names]}
        timed = "seconds|_ms|_us|latency"
        return {n: t.drop(columns=t.filter(regex=timed)).to_csv() for n, t in tables.items()}

    def contents(self):
        files = (path for path in self.folder.rglob("*") if ".snakemake" not in path.parts)
        return {p: p.is_file() and p.read_bytes() for p in files if p.name != self.file}

    def _words(self, arguments, cores):
        (self.folder / self.file).write_text(yaml.safe_dump(self.study, sort_keys=False))
        options = ["--cores", cores, "--snakefile", self.snakefile, "--configfile", self.file]
        return list(map(str, [*arguments, *options]))

    def _env(self):
        paths = [*self.paths, self.folder, os.environ.get("PYTHONPATH")]
        return self.env | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, paths)))}


def counts_in(output):
    counts = re.findall(r"^(\w+) +(\d+)$", output, re.M)
    return {rule: int(count) for rule, count in counts if rule not in ("all", "total")}


@pytest.fixture(scope="session")
def new_project(forks, tmp_path_factory):
    return lambda **study: Project(forks, tmp_path_factory.mktemp("a study"), **study)


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture(scope="session")
def finished(new_project, imbalanced):
    """A study that has run to its end. Tests change only a `copy` of it."""
    hybrid = {"kind": "serial", "n_qubits": 2, "n_layers": 1}
    project = new_project(
        models={"hybrid": hybrid, "logistic": {"kind": "logistic"}}, n_splits=2, max_epochs=3
    )
    project.add_table("first", *imbalanced(seed=1))
    project.add_table("second", *imbalanced(seed=2))
    project.snakemake(cores=1)
    return project


@pytest.fixture
def copy(finished, tmp_path):
    return finished.copy_to(tmp_path / "moved")
