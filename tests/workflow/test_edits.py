"""Whatever happens to a study, the next run gives the tables of a run from scratch."""

import random
import shutil

import pytest

ESTIMATOR = """
from pathlib import Path
from unreliable import Unreliable
from power import POWER

class Mine(Unreliable):
    def fit(self, X, y):
        return super().fit(X * POWER + float(Path("offset.txt").read_text()), y)
"""
SETTINGS = {
    "n_splits": [2, 3],
    "n_seeds": [1, 2],
    "random_state": [0, 1],
    "lr": [0.01, 0.05],
    "alpha": [0.05, 0.2],
    "noise_levels": [[], [0.1]],
    "shifts": [[], [{"kind": "gaussian", "strength": 1}]],
}
MINE = {"kind": "sklearn", "estimator": "mine.Mine", "params": {"fault": "kills_snakemake"}}
HYBRID = {"kind": "serial", "n_qubits": 2, "n_layers": 1}
PLANTED = ["notes.txt", "constraints.csv", "runs/table/1/mine/0/notes.txt", "folds/table/2/a.csv"]


def results_of(project):
    files = sorted(project.results.rglob("*.*"))
    return [file for file in files if file.is_file() and not is_exempt(project, file)]


def is_exempt(project, file):
    name = file.relative_to(project.results).as_posix()
    return name in (*PLANTED, "jobs/ledger.json") or name.startswith(("logs/", "jobs/.run"))


def change_a_setting(project, rng):
    name = rng.choice(list(SETTINGS))
    project.study[name] = rng.choice([v for v in SETTINGS[name] if v != project.study[name]])


def add_or_remove_a_model(project, rng):
    if not project.study["models"].pop("logistic", None):
        project.study["models"]["logistic"] = {"kind": "logistic"}


def change_the_data(project, rng):
    rows = (project.folder / "table.csv").read_text().splitlines(keepends=True)
    del rows[rng.randrange(1, len(rows))]
    (project.folder / "table.csv").write_text("".join(rows))


def change_a_module(project, rng):
    (project.folder / "power.py").write_text(f"POWER = {rng.uniform(-2, 2)}")


def change_a_file_that_it_reads(project, rng):
    (project.folder / "offset.txt").write_text(str(rng.uniform(-2, 2)))


def delete_a_file(project, rng):
    rng.choice(results_of(project)).unlink()


def replace_a_file_with_its_like(project, rng):
    name = rng.choice(["metrics.parquet", "predictions.parquet", "test.parquet", "train.job"])
    if len(alike := [file for file in results_of(project) if file.name == name]) > 1:
        shutil.copy(*rng.sample(alike, 2))


def force_a_step_for_an_early_target(project, rng):
    project.snakemake("runs", "--forcerun", rng.choice(["dataset", "fold", "train"]))


def kill_a_run(project, rng):
    (project.folder / "kills_snakemake").touch()
    assert project.snakemake("tables", "--forcerun", "train", check=False).returncode
    (project.folder / "kills_snakemake").unlink()


EDITS = [
    *[change_a_setting] * 4,
    *[delete_a_file, replace_a_file_with_its_like] * 2,
    add_or_remove_a_model,
    change_the_data,
    change_a_module,
    change_a_file_that_it_reads,
    force_a_step_for_an_early_target,
    kill_a_run,
]
TOGETHER = 2


@pytest.mark.parametrize("seed", [0])
def test_tables_equal_those_from_scratch_and_planted_files_stay(
    project, imbalanced, tmp_path, seed
):
    project.study |= {name: values[0] for name, values in SETTINGS.items()}
    project.study |= {"models": {"hybrid": HYBRID, "mine": MINE}, "max_epochs": 1}
    project.add_table("table", *imbalanced(120, 3, 40))
    for name, text in {"mine.py": ESTIMATOR, "power.py": "POWER = 1", "offset.txt": "0"}.items():
        (project.folder / name).write_text(text)
    for file in (project.results / name for name in PLANTED):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine\n1\n")
    project.snakemake("tables")

    rng = random.Random(seed)
    edits = rng.sample(EDITS, len(EDITS))
    for turn in range(0, len(edits), TOGETHER):
        for edit in edits[turn : turn + TOGETHER]:
            edit(project, rng)
        project.snakemake("tables")
        scratch = project.copy_to(tmp_path / str(turn))
        shutil.rmtree(scratch.results)
        scratch.snakemake("tables")
        tables, story = project.numbers(), [edit.__name__ for edit in edits[: turn + TOGETHER]]
        del tables["constraints.csv"]
        assert tables == scratch.numbers(), story
        assert {(project.results / name).read_text() for name in PLANTED} == {"mine\n1\n"}, story
    assert project.pending("tables") == {}
