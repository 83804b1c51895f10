"""One study is stopped in one way after another, and then run to its end."""

import contextlib
import os
import signal
import time

import pandas as pd
import psutil
import pytest

HANGS = {"kind": "sklearn", "estimator": "unreliable.Unreliable", "params": {"fault": "hangs"}}


def processes_in(folder):
    found = (process.info for process in psutil.process_iter(["cwd", "cmdline"]))
    return [" ".join(p["cmdline"] or []) for p in found if p["cwd"] == str(folder)]


def eventually(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


@contextlib.contextmanager
def hanging(project, *arguments, **options):
    """A run that is in the middle of a job. Afterwards none of its processes may be left."""
    (project.folder / "hangs").touch()
    run = project.start(*arguments, **options)
    try:
        eventually(lambda: (project.folder / "hanging").exists() or run.poll() is not None)
        assert run.poll() is None, run.output()
        yield run
        assert eventually(lambda: not processes_in(project.folder), 30)
    finally:
        run.kill()
        run.output()
        for name in ("hangs", "hanging"):
            (project.folder / name).unlink(missing_ok=True)


def numbers(project, folder):
    return pd.read_parquet(project.folder / folder / "runs.parquet").drop(columns="train_seconds")


@pytest.fixture(scope="module")
def study(new_project, imbalanced):
    """Finished, and beside it in `expected/` a run with another seed, which it is to be given."""
    models = {"hybrid": {"kind": "serial", "n_qubits": 2, "n_layers": 1}, "hangs": HANGS}
    project = new_project(models=models, n_splits=2, max_epochs=5)
    project.add_table("table", *imbalanced())
    beside = project.start("--config", "output_dir=expected", "random_state=1")
    project.snakemake()
    output = beside.output()
    assert not beside.returncode, output
    project.first = numbers(project, "results")
    project.study["random_state"] = 1
    return project


def test_two_studies_run_side_by_side_and_write_only_in_their_folders(study):
    assert not study.first["mcc"].equals(numbers(study, "expected")["mcc"])
    made = {path.name for path in study.folder.iterdir()} - {"study.yaml", "table.csv"}
    assert made == {"results", "expected", ".snakemake"}


def test_a_full_disk_fails_the_run_and_leaves_no_part_of_a_file(project, imbalanced):
    project.add_table("table", *imbalanced(5000))
    run = project.start("folds", most_bytes=100_000)
    output = run.output()
    assert run.returncode
    assert "File too large" in output
    assert not list(project.results.rglob("*data*.parquet"))
    assert not list(project.results.rglob("*.job"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "kill"])
def test_a_signal_stops_every_job_and_leaves_no_report_of_the_old_study(study, number):
    with hanging(study) as run:
        os.killpg(run.pid, number)
        output = run.output()
    assert run.returncode
    assert "Run the same command" in output
    assert "Traceback" not in output
    assert "job failed" not in output
    for name in ("summary.csv", "record.json", "cost.csv", "report.html"):
        assert not (study.results / name).exists()


def test_nothing_outlives_a_killed_snakemake(study):
    target = "results/runs/table/0/hangs/0/metrics.parquet"
    with hanging(study, target) as run:
        assert len(processes_in(study.folder)) >= 4  # With the guard, the server and a worker.
        assert "another run is writing in results" in study.refusal()
        run.kill()
    assert not list(study.results.glob("jobs/.run-*"))


def test_a_job_runs_cold_to_the_same_files(copy):
    made = (copy.results / "cost.csv").read_bytes()
    (copy.results / "cost.csv").unlink()
    copy.env |= {"QVERDICT_COLD": "1", "PYTHONPROFILEIMPORTTIME": "1"}
    copy.snakemake("collect")
    assert (copy.results / "cost.csv").read_bytes() == made
    assert "import time" in (copy.results / "logs/collect.log").read_text()


def test_the_same_command_then_finishes_with_identical_numbers(study):
    study.snakemake()
    pd.testing.assert_frame_equal(
        numbers(study, "results"), numbers(study, "expected"), check_exact=True
    )
    assert not list(study.results.rglob(".*"))
