"""A study on a real SLURM. The name keeps this file for `make test-cluster` alone."""

from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


def unreliable(fault):
    return {"kind": "sklearn", "estimator": "unreliable.Unreliable", "params": {"fault": fault}}


@pytest.fixture(scope="module")
def study(slurm, new_project, imbalanced):
    """Run locally, and then on SLURM, where one model fails and one outgrows its memory."""
    models = {"hybrid": {"kind": "serial", "n_qubits": 4}, "logistic": {"kind": "logistic"}}
    models |= {"large": unreliable("needs_memory"), "raises": unreliable("raises")}
    project = new_project(models=models, n_splits=2, max_epochs=10, noise_levels=[0.1])
    project.add_table("table", *imbalanced())
    project.env = slurm.env
    project.snakemake()
    project.local = project.table("runs.parquet"), project.table("noise.csv")

    project.study["output_dir"] = "on the cluster"
    for fault in ("raises", "needs_memory"):
        (project.folder / fault).touch()
    profile = ["--profile", ROOT / "profiles/slurm", "--slurm-init-seconds-before-status-checks=2"]
    project.done = project.snakemake(*profile, check=False, anew=True)
    queue = slurm("squeue", "--noheader", "--states=all", "--sort=i", "--format=%T %m %l")
    print(project.done.stdout, queue)
    project.submissions = [line.split() for line in queue.splitlines()]
    return project


def test_the_numbers_equal_a_local_runs(study):
    runs, noise = study.local
    runs = runs.query("model != 'raises'").reset_index(drop=True)
    pd.testing.assert_frame_equal(
        study.table("runs.parquet").drop(columns="train_seconds"),
        runs.drop(columns="train_seconds"),
        check_exact=True,
    )
    pd.testing.assert_frame_equal(study.table("noise.csv"), noise, check_exact=True)


def test_a_job_that_slurm_kills_is_noticed_and_gets_more_memory(study):
    killed = list((study.folder / ".snakemake/slurm_logs").rglob("*.log"))
    assert any("exceeded memory limit" in log.read_text().lower() for log in killed)
    assert {"1900M", "3800M"} <= {memory for _, memory, _ in study.submissions}
    assert study.table("summary.csv").set_index("model").loc["large", "status"] == "ok"


def test_jobs_share_submissions_and_a_failure_costs_the_others_nothing(study):
    assert "finished 2 of its 10 jobs" in study.done.stdout
    assert study.done.returncode
    status = study.table("summary.csv").set_index("model")["status"]
    assert list(status.index[status != "ok"]) == ["raises"]
    assert "logistic" in set(study.table("cost.csv")["model"])


def test_nothing_is_left_in_the_queue(study, slurm):
    assert not slurm("squeue", "--noheader")
