import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import qverdict

AGGREGATION = {"summary": 1, "tables": 1, "report": 1}


@pytest.fixture(scope="module")
def finished(new_project, imbalanced):
    project = new_project(
        models={"hybrid": {"kind": "serial", "n_qubits": 2}, "logistic": {"kind": "logistic"}},
        n_splits=2,
        max_epochs=3,
    )
    project.add_table("first", *imbalanced(seed=1))
    project.add_table("second", *imbalanced(seed=2))
    project.snakemake(cores=1)
    return project


@pytest.fixture
def copy(finished, tmp_path):
    return finished.copy_to(tmp_path / "moved")


def numbers(project):
    return project.table("runs.parquet").drop(columns="train_seconds")


def test_an_unchanged_study_reruns_nothing_and_still_shows_its_verdicts(finished):
    output = finished.snakemake().stdout
    assert "Nothing to be done" in output
    assert "hybrid against hybrid_control" in output


def test_a_users_study_gets_none_of_the_shipped_one(finished):
    summary = finished.table("summary.csv")
    assert set(summary["dataset"]) == {"first", "second"}
    assert set(summary["model"]) == {"hybrid", "hybrid_control", "logistic"}
    assert not (finished.results / "noise.csv").exists()


def test_moving_and_touching_everything_reruns_nothing(copy):
    shutil.move(copy.results, copy.folder / "elsewhere")
    copy.study["output_dir"] = "elsewhere"
    # Upstream files get the latest times, which is the worst case.
    for age, file in enumerate(sorted(copy.folder.rglob("*"))):
        os.utime(file, (1e9 - age, 1e9 - age))
    assert copy.pending() == {}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"alpha": 0.1}, {}),
        ({"n_seeds": 2}, {"train": 12, "probe": 6, "calibrate": 2}),
        ({"n_repeats": 2}, {"split": 4, "fold": 4, "train": 12, "probe": 6, "calibrate": 2}),
        ({"lr": 0.02}, {"train": 8, "probe": 4, "calibrate": 2}),
        ({"noise_levels": [0.1], "shots": [10]}, {"noise": 4, "shots": 4}),
        ({"shifts": [{"kind": "gaussian", "strength": 1}]}, {"probe": 6}),
    ],
    ids=lambda value: ",".join(value),
)
def test_a_setting_reruns_only_what_depends_on_it(copy, change, expected):
    copy.study |= change
    assert copy.pending() == expected | AGGREGATION


def test_a_new_model_adds_only_its_own_jobs(copy):
    copy.study["models"]["frozen"] = {"kind": "frozen", "of": "hybrid"}
    assert copy.pending() == {"train": 4, "probe": 2, "calibrate": 2} | AGGREGATION


def test_a_hybrids_setting_retrains_it_and_its_control(copy):
    copy.study["models"]["hybrid"]["n_layers"] = 3
    assert copy.pending() == {"train": 8, "probe": 4, "calibrate": 2} | AGGREGATION


@pytest.mark.parametrize("name", ["second", "third"])
def test_changed_or_new_data_runs_only_that_dataset(copy, imbalanced, name):
    copy.add_table(name, *imbalanced(seed=3))
    own = {"dataset": 1, "split": 2, "fold": 2, "train": 6, "probe": 3, "calibrate": 1}
    assert copy.pending() == own | AGGREGATION


@pytest.mark.parametrize(
    ("file", "trainings"), [("training/loop.py", 12), ("evaluate/shifts.py", None)]
)
def test_edited_code_reruns_its_own_stage_and_keeps_the_folds(copy, tmp_path, file, trainings):
    source = shutil.copytree(Path(qverdict.__file__).parent, tmp_path / "src" / "qverdict")
    with (source / file).open("a") as code:
        code.write("EDITED = True\n")
    copy.env["PYTHONPATH"] = str(source.parent)
    pending = copy.pending()
    assert pending.get("train") == trainings
    assert pending["probe"] == 6
    assert not pending.keys() & {"dataset", "split", "fold"}


def test_a_deleted_file_is_made_again(copy):
    (copy.results / "runs/first/0/hybrid/0/weights.safetensors").unlink()
    assert copy.pending()["train"] == 1


def test_a_removed_model_leaves_the_summary(copy):
    del copy.study["models"]["logistic"]
    copy.snakemake("summary")
    assert set(copy.table("summary.csv")["model"]) == {"hybrid", "hybrid_control"}


def test_cores_order_and_additions_change_no_number(finished, copy):
    shutil.rmtree(copy.results)
    for section in ("datasets", "models"):
        copy.study[section] = dict(reversed(copy.study[section].items()))
    copy.study["n_seeds"] = 2
    copy.snakemake("summary", cores=8)
    order = ["dataset", "fold", "model"]
    again = numbers(copy).query("seed_index == 0").sort_values(order, ignore_index=True)
    before = numbers(finished).sort_values(order, ignore_index=True)
    pd.testing.assert_frame_equal(again, before, check_exact=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_split": 3}, 'Did you mean "n_splits"?'),
        ({"datasets": {"gone": {"path": "gone.csv", "target": "y"}}}, "gone.csv"),
        ({"n_splits": 60}, "48 positive and 192 negative rows are too few"),
        ({"constraints": [{"dataset": "second", "flip": ["x9"]}]}, 'no feature "x9"'),
    ],
    ids=["setting", "file", "positives", "feature"],
)
def test_bad_input_stops_the_run_before_any_result_is_touched(copy, change, message):
    def files():
        kept = (path for path in copy.results.rglob("*.*") if path.suffix != ".log")
        return {path: path.stat().st_mtime_ns for path in kept}

    before = files()
    copy.study |= {"lr": 0.5} | change
    done = copy.snakemake(check=False)
    assert done.returncode
    assert message in done.stdout
    assert "Traceback" not in done.stdout
    assert files() == before
