"""The remote path, through `cluster-generic` and a scheduler of a few lines of shell."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

# Each submission runs in the background, from another folder.
SUBMIT = """
echo "$1 $2" >> submitted
sed -n 's/^# properties = //p' "$3" >> properties
sed 's/^[^#].*qverdict.launch.batch/sh submission.sh &/' "$3" > "$3.sh"
sh "$3.sh" >> output 2>&1 &
echo $!
"""
SUBMISSION = 'export STUDY_FOLDER="$PWD"; cd /; shift 2; exec {} "$@"'
CLUSTER = ["--executor", "cluster-generic", "--jobs", "2", "--seconds-between-status-checks", "1"]
CLUSTER += ["--cluster-generic-submit-cmd", "sh submit.sh {resources.mem_mb} {resources.runtime}"]
# The file shows up only after the job that reads it has begun.
LATE = """
file=results/folds/first/0/train.parquet
mv $file hidden
(until [ -e results/logs/train/first/0/logistic/0.log ]; do sleep 0.1; done; sleep 1
 mv hidden $file) > /dev/null 2>&1 &
"""


def unreliable(fault):
    return {"kind": "sklearn", "estimator": "unreliable.Unreliable", "params": {"fault": fault}}


@pytest.fixture(scope="module")
def study(forks, new_project, imbalanced):
    """Run locally, and then on the cluster, where one job always fails and one is killed once."""
    models = {"hybrid": {"kind": "serial", "n_qubits": 2, "n_layers": 1}}
    models |= {"killed": unreliable("ends_its_submission"), "raises": unreliable("raises")}
    project = new_project(models=models, n_splits=2, max_epochs=5, noise_levels=[0.1])
    project.add_table("table", *imbalanced())
    project.snakemake("tables")
    project.local = project.table("runs.parquet"), project.table("noise.csv")

    for name in ("runs", "scores"):
        (project.results / name).rename(project.folder / f"local {name}")
    (project.folder / "submit.sh").write_text(SUBMIT)
    (project.folder / "submission.sh").write_text(SUBMISSION.format(shlex.join(forks.command)))
    for fault in ("raises", "ends_its_submission"):
        (project.folder / fault).touch()
    project.done = project.snakemake("tables", *CLUSTER, "--retries", "1", check=False)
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


def test_a_node_waits_for_a_late_file_under_a_time_limit_below_the_estimate(copy):
    (copy.folder / "submit.sh").write_text(LATE + SUBMIT)
    (copy.folder / "submission.sh").write_text('cd /; exec "$@"')  # As it is, with no fork.
    (metrics := copy.results / "runs/first/0/logistic/0/metrics.parquet").unlink()
    copy.snakemake("runs", *CLUSTER, "--latency-wait", "60", "--set-resources", "train:runtime=3")
    assert metrics.exists()
    assert (copy.folder / "submitted").read_text().split()[1:] == ["3"]


@pytest.mark.parametrize(
    ("account", "words"), [("wrong", "account wrong appears to be invalid"), ("ours", "QOSMaxWall")]
)
def test_a_refusal_by_slurm_is_reported_and_ends_the_run(copy, account, words):
    answers = {"sacctmgr": "echo ours", "sshare": "echo ours", "sinfo": "echo 'main*'"}
    answers |= {
        "sbatch": "echo 'sbatch: error: QOSMaxWall' >&2; exit 1",
        "scontrol": "",
        "squeue": "",
    }
    for program, answer in answers.items():
        (copy.folder / program).write_text(f"#!/bin/sh\n{answer}\n")
        (copy.folder / program).chmod(0o755)
    copy.env["PATH"] = f"{copy.folder}:/usr/bin:/bin"
    copy.study["lr"] = 0.02
    output = copy.refusal(
        *("runs", "--profile", Path(__file__).parents[2] / "profiles/slurm"),
        *("--slurm-init-seconds-before-status-checks=1", "--default-resources"),
        f"slurm_account={account}",
    )
    assert re.search(f"The scheduler refused a submission.*{words}", output)
    assert "8 jobs failed" in output
