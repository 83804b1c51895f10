import os
import re
import shutil
import time
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

import qverdict
from qverdict.config.settings import Study
from qverdict.pipeline.jobs import Jobs

AGGREGATION = {"summary": 1, "report": 1}
CIRCUIT = """
import pennylane as qml
from helper import SCALE

def mine(inputs, weights):
    with open("angle.txt") as file:
        angle = float(file.read())
    qml.AngleEmbedding(SCALE * inputs, wires=range(2))
    qml.RY(weights[0] + angle, wires=0)
    return [qml.expval(qml.Z(0)), qml.expval(qml.Z(1))]
"""
ESTIMATOR = """
from sklearn.naive_bayes import GaussianNB
from sign import SIGN

class Signed(GaussianNB):
    def fit(self, X, y):
        return super().fit(SIGN * X, y)
"""


def scoring(n):
    return {"cost": n, "calibrate": n, "collect": 1}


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
        ({"n_seeds": 2}, {"train": 12, **scoring(6)}),
        ({"n_repeats": 2}, {"split": 4, "fold": 4, "train": 12, **scoring(6)}),
        ({"lr": 0.02}, {"train": 8, "final": 4, **scoring(4)}),
        ({"noise_levels": [0.1], "shots": [10]}, {"noise": 4, "shots": 4, "sweeps": 1}),
        ({"shifts": [{"kind": "gaussian", "strength": 1}]}, {"shift": 6, "collect": 1}),
    ],
    ids=lambda value: ",".join(value),
)
def test_a_setting_reruns_only_what_depends_on_it(copy, change, expected):
    copy.study |= change
    assert copy.pending() == expected | AGGREGATION


def test_a_new_model_adds_only_its_own_jobs(copy):
    copy.study["models"]["frozen"] = {"kind": "frozen", "of": "hybrid"}
    assert copy.pending() == {"train": 4, "final": 2, **scoring(2)} | AGGREGATION


def test_a_hybrids_setting_retrains_it_and_its_control(copy):
    copy.study["models"]["hybrid"]["n_layers"] = 3
    assert copy.pending() == {"train": 8, "final": 4, "diagnose": 1, **scoring(4)} | AGGREGATION


@pytest.mark.parametrize("name", ["second", "third"])
def test_changed_or_new_data_runs_only_that_dataset(copy, imbalanced, name):
    copy.add_table(name, *imbalanced(seed=3))
    own = {"dataset": 1, "split": 2, "fold": 2, "train": 6, "final": 3, **scoring(3)}
    assert copy.pending() == own | AGGREGATION


@pytest.mark.parametrize(
    ("file", "trainings"), [("training/loop.py", 12), ("evaluate/shifts.py", None)]
)
def test_edited_code_reruns_its_own_stage_and_keeps_the_folds(copy, tmp_path, file, trainings):
    source = shutil.copytree(Path(qverdict.__file__).parent, tmp_path / "src" / "qverdict")
    with (source / file).open("a") as code:
        code.write("EDITED = True\n")
    copy.paths.append(source.parent)
    pending = copy.pending(anew=True)
    assert pending.get("train") == trainings
    assert pending["cost"] == 6
    assert not pending.keys() & {"dataset", "split", "fold"}


@pytest.mark.parametrize("harm", ["delete", "cut", "swap"])
def test_a_file_that_is_not_as_it_was_made_is_made_again(copy, harm):
    weights, other = (copy.results / f"runs/first/{f}/hybrid/0/weights.safetensors" for f in (0, 1))
    made = weights.read_bytes()
    assert len(other.read_bytes()) == len(made)
    weights.write_bytes(other.read_bytes() if harm == "swap" else made[:100])
    if harm == "delete":
        weights.unlink()
    done = copy.snakemake("runs")
    assert done.jobs == {"train": 1, "runs": 1}
    assert "Rerunning 1 train: results/runs/first/0/hybrid/0/weights.safetensors is" in done.stdout
    assert weights.read_bytes() == made


def test_the_console_names_the_setting_or_file_behind_a_rerun(copy, imbalanced):
    copy.study["lr"] = 0.02
    copy.add_table("second", *imbalanced(seed=3))
    output = copy.snakemake("-n").stdout
    assert "Rerunning 4 train, 2 final: lr changed in the study." in output
    assert "Rerunning 1 dataset: second.csv has changed." in output


def test_scores_follow_runs_that_were_forced_for_another_target(copy):
    copy.snakemake("summary", "--forcerun", "train")
    assert not (copy.results / "calibration.csv").exists()
    assert copy.pending() == scoring(6) | {"report": 1}


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("torch", {"train": 12, "final": 6, "diagnose": 1, **scoring(6), **AGGREGATION}),
        ("river", {}),
    ],
)
def test_an_upgrade_reruns_what_the_library_shaped(copy, library, expected):
    (facts := copy.folder / f"{library}-99.dist-info").mkdir()
    (facts / "METADATA").write_text(f"Name: {library}\nVersion: 99\n")
    done = copy.snakemake("-n")
    assert done.jobs == expected
    assert (f"{library} was {version(library)} and is now 99" in done.stdout) == bool(expected)


@pytest.fixture(scope="module")
def own_code(new_project, imbalanced):
    own = {"kind": "serial", "n_qubits": 2, "circuit": "mine.py:mine"}
    models = {"own": own | {"weight_shapes": {"weights": [1]}}}
    models["signed"] = {"kind": "sklearn", "estimator": "signed.Signed"}
    project = new_project(models=models, n_splits=2, max_epochs=2)
    project.add_table("table", *imbalanced())
    files = {"mine.py": CIRCUIT, "helper.py": "SCALE = 1", "angle.txt": "0.5"}
    for name, text in (files | {"signed.py": ESTIMATOR, "sign.py": "SIGN = +1"}).items():
        (project.folder / name).write_text(text)
    project.snakemake("summary")
    return project


@pytest.mark.parametrize(("file", "text"), [("helper.py", "SCALE = 2"), ("angle.txt", "0.7")])
def test_what_a_circuit_imports_or_reads_retrains_it(own_code, tmp_path, file, text):
    copy = own_code.copy_to(tmp_path / "copy")
    assert copy.pending("runs") == {}
    (copy.folder / file).write_text(text)
    output = copy.snakemake("runs", "-n").stdout
    assert f"{file} has changed" in output
    assert set(re.findall(r"wildcards: .*model=(\w+)", output)) - {"own_control"} == {"own"}


def test_more_seeds_never_average_old_code_with_new(own_code, tmp_path):
    copy = own_code.copy_to(tmp_path / "copy")
    (copy.folder / "sign.py").write_text("SIGN = -1")
    copy.study["n_seeds"] = 2
    assert "Rerunning 2 train: sign.py has changed." in copy.snakemake("summary").stdout
    before, after = (p.table("runs.parquet").query("model == 'signed'") for p in (own_code, copy))
    assert before["roc_auc"].min() > 0.5 > after["roc_auc"].max()
    assert len(after) == 4


def test_data_dated_in_the_future_is_used_and_such_results_are_never_passed_over(copy, imbalanced):
    later = (time.time() + 1e6,) * 2
    copy.add_table("first", *imbalanced(seed=3))
    os.utime(copy.folder / "first.csv", later)
    assert copy.snakemake("datasets").jobs["dataset"] == 1
    for file in copy.results.glob("folds/first/0/*"):
        os.utime(file, later)
    assert "is dated in the future" in copy.refusal("folds")


def test_a_final_control_follows_the_architecture_that_its_hybrid_chose(project, imbalanced):
    project.add_table("table", *imbalanced())
    tuning = {"inner_folds": 2, "search_spaces": {"hybrid": {"n_layers": [1, 2]}}}
    models = {"hybrid": {"kind": "serial", "n_qubits": 2}}
    project.study |= {"models": models, "tuning": tuning, "max_epochs": 1}
    control = "results/final/table/hybrid_control/run.json"
    project.snakemake(control)
    (project.results / "final/table/hybrid/trials.parquet").unlink()
    assert project.pending(control) == {"final": 2}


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
    before = copy.contents()
    copy.study |= {"lr": 0.5} | change
    assert message in copy.refusal()
    assert copy.contents() == before


@pytest.mark.parametrize("target", ["all", "results/summary.csv"])
@pytest.mark.parametrize("left_files", [(), ("fold",), ("train",), ("fold", "train")], ids=str)
def test_whatever_a_kill_leaves_every_due_job_is_planned(copy, left_files, target, monkeypatch):
    """Of two running jobs, each may have written its files but not its stamp."""
    monkeypatch.chdir(copy.folder)
    jobs = Jobs(Study.checked(copy.study))
    killed = {jobs("fold", "first", 0), jobs("train", "second", 1, "logistic", 0)}
    due = [job for job in jobs.whole_study() if not killed.isdisjoint(job.with_upstream())]
    for job in due:
        kept = job in killed and job.step in left_files
        for file in [job.stamp_file, *([] if kept else job.output_files)]:
            Path(file).unlink()
    needed = jobs.whole_study() if target == "all" else jobs("summary").with_upstream()
    assert copy.pending(target) == Counter(job.step for job in due if job in needed)
