"""One study in which every kind of failure happens at once, and is then mended."""

import os
import re

import pytest

BLOCKED = "runs/table/0/hybrid/0/.noise.partial.parquet"


def unreliable(fault):
    return {"kind": "sklearn", "estimator": "unreliable.Unreliable", "params": {"fault": fault}}


@pytest.fixture(scope="module")
def failed(new_project, imbalanced):
    hybrid = {"kind": "serial", "n_qubits": 2, "n_layers": 1}
    spaces = {"wild": {"lr": [1e38]}, "wild_control": {"lr": [0.01]}}
    project = new_project(
        output_dir="my results",
        models={"hybrid": hybrid, "wild": hybrid, **{f: unreliable(f) for f in ("raises", "dies")}},
        tuning={"inner_folds": 2, "search_spaces": spaces},
        n_splits=2,
        max_epochs=5,
        noise_levels=[0.1],
    )
    project.add_table("table", *imbalanced())
    for fault in ("raises", "dies"):
        (project.folder / fault).touch()
    (project.results / BLOCKED).mkdir(parents=True)
    project.done = project.snakemake(check=False)
    return project


@pytest.fixture(scope="module")
def mended(failed, tmp_path_factory):
    project = failed.copy_to(tmp_path_factory.mktemp("mended") / "study")
    for fault in ("raises", "dies"):
        (project.folder / fault).unlink()
    (project.results / BLOCKED).rmdir()
    project.study["tuning"]["search_spaces"]["wild"] = {"lr": [0.01]}
    project.done = project.snakemake()
    return project


@pytest.mark.parametrize(
    ("model", "cause"),
    [("raises", "the model fell over"), ("dies", "too much memory"), ("wild", "not finite")],
)
def test_a_failed_model_is_an_error_row_whose_log_says_why(failed, model, cause):
    row = failed.table("summary.csv").set_index("model").loc[model]
    assert row["status"] == "ERROR"
    assert row[["mcc_mean", "wilcoxon_p"]].isna().all()
    assert cause in (failed.folder / row["log"]).read_text()
    assert cause in failed.done.stdout


def test_the_others_finish_and_no_verdict_rests_on_a_failure(failed):
    summary = failed.table("summary.csv").set_index("model")
    assert set(summary.index[summary["status"] == "ok"]) == {
        "hybrid",
        "hybrid_control",
        "wild_control",
    }
    verdicts = failed.table("comparisons.csv").dropna(subset="verdict")
    assert set(verdicts["model"]) == {"hybrid"}
    assert set(verdicts["against"]) == {"hybrid_control"}
    assert (failed.results / "report.html").is_file()


def test_the_run_fails_and_ends_by_naming_every_failed_job(failed):
    assert failed.done.returncode
    closing = failed.done.stdout.partition("The report:")[2]
    assert "10 jobs failed" in closing
    assert "my results/logs/noise/table/0/hybrid/0.log" in closing
    assert "Traceback" not in failed.done.stdout


def test_no_noise_score_rests_on_some_of_the_folds(failed):
    noise = failed.results / "noise.csv"
    assert not noise.exists() or failed.table("noise.csv")["hybrid_mcc_mean"].isna().all()


def test_the_models_that_finished_keep_their_calibration_and_cost(failed):
    for table in ("calibration.csv", "cost.csv"):
        assert set(failed.table(table)["model"]) == {"hybrid", "hybrid_control", "wild_control"}


def test_the_next_run_does_only_what_is_missing(mended):
    counts = mended.done.jobs
    # Two folds each of three models; the mended hybrid's noise, and the one noise job that failed.
    assert (counts["train"], counts["tune"], counts["noise"]) == (6, 2, 3)
    assert "fold" not in counts
    assert set(mended.table("summary.csv")["status"]) == {"ok"}


def test_a_job_logs_its_time_and_memory(mended):
    log = (mended.results / "logs/train/table/0/hybrid/0.log").read_text()
    assert 100 < int(re.search(r"s of CPU, (\d+) MB", log)[1]) < 4000


def test_a_partial_target_remakes_a_cut_file_and_leaves_no_stale_findings(mended, tmp_path):
    project = mended.copy_to(tmp_path / "copy")
    metrics = project.results / "runs/table/1/hybrid/0/metrics.parquet"
    os.truncate(metrics, 100)
    project.study["noise_levels"] = []
    assert re.search(r"^train +1$", project.snakemake("summary").stdout, re.M)
    assert set(project.table("summary.csv")["status"]) == {"ok"}
    for stale in ("report.html", "noise.csv", "cost.csv"):
        assert (mended.results / stale).exists()
        assert not (project.results / stale).exists()
