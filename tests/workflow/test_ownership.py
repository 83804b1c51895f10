"""qverdict replaces or removes only what it made, in a folder that belongs to one study."""

import shutil
from pathlib import Path

import pytest

from qverdict.errors import InputError
from qverdict.storage.ownership import locked

RELEASED = Path(__file__).parents[1] / "stored/v1"
MINE = "my own\n"


@pytest.fixture
def small(project, imbalanced):
    project.study |= {"models": {"logistic": {"kind": "logistic"}}, "n_splits": 2}
    project.add_table("shots", *imbalanced())
    return project


def test_a_study_in_the_working_directory_leaves_the_users_files_alone(small):
    small.study["output_dir"] = "."
    for name in ("noise.csv", "constraints.csv", "logs/train.log", "figures/noise.pdf"):
        (small.folder / name).parent.mkdir(exist_ok=True)
        (small.folder / name).write_text(MINE)
    before = small.contents()
    small.snakemake()
    small.study["n_splits"] = 3
    small.snakemake("tables")
    small.snakemake("--delete-all-output")
    assert not (small.folder / "summary.csv").exists()
    assert before.items() <= small.contents().items()


@pytest.mark.parametrize("arguments", [[], ["plan"], ["--delete-all-output"], ["--touch"]])
@pytest.mark.parametrize("name", ["summary.csv", "datasets/shots/data.parquet", "logs/report.log"])
def test_a_file_in_the_way_is_refused_before_anything_is_written(small, name, arguments):
    (small.results / name).parent.mkdir(parents=True)
    (small.results / name).write_text(MINE)
    before = small.contents()
    assert f"would replace results/{name}, which qverdict did not make" in small.refusal(*arguments)
    assert small.contents() == before


def test_an_input_is_never_an_output_even_through_a_link(copy):
    (copy.folder / "link.csv").symlink_to("results/cost.csv")
    shutil.copy(copy.folder / "first.csv", copy.results / "cost.csv")
    copy.study["datasets"]["third"] = {"path": "link.csv", "target": "y"}
    assert "link.csv is an input of the study" in copy.refusal()


def test_the_name_of_a_table_that_the_study_gave_up_is_the_users_again(copy):
    shifts = [{"kind": "gaussian", "strength": 1}]
    for copy.study["shifts"] in (shifts, []):
        copy.snakemake("tables")
        assert (copy.results / "shifts.csv").exists() == bool(copy.study["shifts"])
    (copy.results / "shifts.csv").write_text(MINE)
    copy.study["alpha"] = 0.1
    copy.snakemake("tables")
    copy.study["shifts"] = shifts
    assert "would replace results/shifts.csv" in copy.refusal()
    assert (copy.results / "shifts.csv").read_text() == MINE


def test_another_study_is_refused_the_folder_but_an_edited_or_renamed_one_is_not(copy, imbalanced):
    copy.add_table("other", *imbalanced(seed=5))
    copy.study["datasets"] = {"first": copy.study["datasets"]["other"]}
    copy.file = "another.yaml"
    before = copy.contents()
    assert "results holds the results of another study (study.yaml)" in copy.refusal("datasets")
    assert copy.contents() == before
    copy.file = "study.yaml"
    assert copy.snakemake("datasets").jobs["dataset"] == 1
    (copy.folder / "study.yaml").unlink()
    copy.file = "renamed.yaml"
    assert copy.snakemake("indices").jobs == {"split": 2, "indices": 1}


def test_a_copy_of_the_results_serves_a_copy_of_the_study(copy):
    shutil.copytree(copy.results, copy.folder / "variant")
    copy.file, copy.study["output_dir"] = "variant.yaml", "variant"
    assert copy.pending() == {}


def test_fewer_folds_leave_none_of_the_old_but_a_removed_model_waits(small):
    small.study["n_splits"] = 3
    small.study["models"]["spare"] = spare = {"kind": "logistic"}
    small.snakemake("runs")
    del small.study["models"]["spare"]
    small.snakemake("summary")
    small.study["models"]["spare"] = spare
    assert small.pending("runs") == {}
    (notes := small.results / "runs/shots/2/logistic/0/notes.txt").write_text(MINE)
    small.study["n_splits"] = 2
    small.snakemake("runs")
    assert list(small.results.glob("**/shots/2/**/*.*")) == [notes]
    assert not list(small.results.glob("logs/*/shots/2.log"))


def test_the_folder_is_locked_whatever_directory_a_run_starts_in(small, tmp_path):
    small.study["output_dir"] = str(tmp_path / "shared")
    with locked(tmp_path / "shared"):
        assert "another run is writing in" in small.refusal("datasets")
    assert not (tmp_path / "shared").exists()
    small.snakemake("datasets")


def test_the_command_saves_no_study_over_that_of_a_run_in_progress(small, forks):
    with locked(small.results / "shots"):
        done = forks.run("qverdict", "run", "shots.csv", "--target", "y", cwd=small.folder)
        assert "another run is writing in" in done.stderr
        assert not (small.results / "shots/study.yaml").exists()


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write in"), locked(tmp_path / "file/results"):
        pass


def test_a_folder_of_the_first_release_is_ours_and_its_own_studys(project, imbalanced):
    shutil.copytree(RELEASED, project.folder, dirs_exist_ok=True)
    (notes := project.results / "runs/table/0/hybrid/0/notes.txt").write_text(MINE)
    project.study |= {"models": {"logistic": {"kind": "logistic"}}, "n_splits": 2}
    project.add_table("other", *imbalanced())
    assert "holds the results of another study" in project.refusal("tables")
    target = (project.folder / "table.csv").read_text().partition("\n")[0].rpartition(",")[2]
    project.study["datasets"] = {"table": {"path": "table.csv", "target": target}}
    assert "it was made by another release" in project.snakemake("tables").stdout
    assert set(project.table("summary.csv")["model"]) == {"logistic"}
    assert not (project.results / "noise.csv").exists()
    assert list(project.results.glob("runs/table/*/hybrid/*/*")) == [notes]
