"""The remote path, through `cluster-generic` and a scheduler of a few lines of shell."""

import json
import os
import re
from pathlib import Path

import pandas as pd
import pytest

# Each submission runs in the background, from another folder, and knows its own process id.
SUBMIT = """
echo "$1 $2" >> submitted
sed -n 's/^# properties = //p' "$3" >> properties
sed 's/^[^#].*qverdict.launch.batch/sh submission.sh &/' "$3" > "$3.sh"
sh "$3.sh" >> output 2>&1 &
echo $!
"""
SUBMISSION = 'export SUBMISSION=$$; cd /; exec "$@"'


def unreliable(fault):
    return {"kind": "sklearn", "estimator": "unreliable.Unreliable", "params": {"fault": fault}}


@pytest.fixture(scope="module")
def study(new_project, imbalanced):
    """Run locally, and then on the cluster, where one job always fails and one is killed once."""
    models = {"hybrid": {"kind": "serial", "n_qubits": 2, "n_layers": 1}}
    models |= {"killed": unreliable("ends_its_submission"), "raises": unreliable("raises")}
    project = new_project(models=models, n_splits=2, max_epochs=5, noise_levels=[0.1])
    project.add_table("table", *imbalanced())
    paths = [str(Path(__file__).parent / "models"), os.environ.get("PYTHONPATH", ".")]
    project.env["PYTHONPATH"] = os.pathsep.join(paths)
    project.snakemake()
    project.local = project.table("runs.parquet"), project.table("noise.csv")

    for name in ("runs", "scores"):
        (project.results / name).rename(project.folder / f"local {name}")
    (project.folder / "submit.sh").write_text(SUBMIT)
    (project.folder / "submission.sh").write_text(SUBMISSION)
    for fault in ("raises", "ends_its_submission"):
        (project.folder / fault).touch()
    project.done = project.snakemake(
        *("--executor", "cluster-generic", "--jobs", "2", "--retries", "1"),
        *("--seconds-between-status-checks", "1"),
        *("--cluster-generic-submit-cmd", "sh submit.sh {resources.mem_mb} {resources.runtime}"),
        check=False,
    )
    return project


def test_the_cluster_gives_the_numbers_of_a_local_run(study):
    runs, noise = study.local
    runs = runs.query("model != 'raises'").reset_index(drop=True)
    pd.testing.assert_frame_equal(
        study.table("runs.parquet").drop(columns="train_seconds"),
        runs.drop(columns="train_seconds"),
        check_exact=True,
    )
    pd.testing.assert_frame_equal(study.table("noise.csv"), noise, check_exact=True)


def test_a_failed_member_costs_the_others_neither_results_nor_later_jobs(study):
    assert study.done.returncode
    status = study.table("summary.csv").set_index("model")["status"]
    assert list(status.index[status != "ok"]) == ["raises"]
    assert set(study.table("cost.csv")["model"]) == {"hybrid", "hybrid_control", "killed"}


def test_a_killed_submission_keeps_what_it_finished(study):
    assert re.search(r"Submission \d+ finished 2 of its 8 jobs", study.done.stdout)
    assert re.search(r"The submission ended before this job did.*/0/killed/", study.done.stdout)
    submitted = map(json.loads, (study.folder / "properties").read_text().splitlines())
    outputs = [file for properties in submitted for file in properties["output"]]
    assert outputs.count("results/runs/table/0/hybrid/0/train.job") == 1
    assert outputs.count("results/runs/table/0/killed/0/train.job") == 2


def test_a_retry_asks_for_twice_the_memory_and_time(study):
    lines = (study.folder / "submitted").read_text().splitlines()
    first, second = sorted({tuple(map(int, line.split())) for line in lines})
    assert second == (2 * first[0], 2 * first[1])
