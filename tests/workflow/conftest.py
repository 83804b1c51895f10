"""A folder with a study in it, driven through the real `snakemake`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).parents[2]


class Project:
    def __init__(self, folder, **study):
        self.folder, self.study, self.env = Path(folder), {"n_repeats": 1} | study, {}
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
        return Project(folder, **yaml.safe_load(yaml.safe_dump(self.study, sort_keys=False)))

    def snakemake(self, *arguments, cores=2, check=True):
        (self.folder / "study.yaml").write_text(yaml.safe_dump(self.study, sort_keys=False))
        command = [sys.executable, "-m", "snakemake", *arguments, "--cores", str(cores)]
        done = subprocess.run(
            [*command, "--snakefile", ROOT / "Snakefile", "--configfile", "study.yaml"],
            cwd=self.folder,
            env=os.environ | self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )
        assert not (check and done.returncode), done.stdout
        return done

    def pending(self, *targets):
        """How many jobs of each rule a run would start."""
        counts = re.findall(r"^(\w+) +(\d+)$", self.snakemake(*targets, "-n").stdout, re.M)
        return {rule: int(count) for rule, count in counts if rule not in ("all", "total")}

    def table(self, name):
        path = self.results / name
        return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    return lambda **study: Project(tmp_path_factory.mktemp("a study"), **study)


@pytest.fixture
def project(new_project):
    return new_project()
