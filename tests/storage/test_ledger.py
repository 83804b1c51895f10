import shutil
from pathlib import Path

import pytest

from qverdict.storage.ownership import Ledger, Owner

RELEASED = Path(__file__).parents[1] / "stored/v1/results"


@pytest.mark.parametrize("streams", [True, False])
def test_in_a_released_folder_the_names_of_steps_that_never_ran_are_the_users(tmp_path, streams):
    unwanted = shutil.ignore_patterns(*[] if streams else ["stream*"])
    shutil.copytree(RELEASED, root := tmp_path / "results", ignore=unwanted)
    made = Ledger(root).files
    assert {"summary.csv", "noise.csv", "calibration_differences.csv"} <= made
    assert ("streams/runs.csv" in made) == streams
    mine = ["plan.txt", "shifts.csv", "report.html"]
    for name in mine if streams else [*mine, "streams/runs.csv"]:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("my own\n")
    assert Ledger(root).files == made


@pytest.mark.parametrize("directory", [".", "elsewhere"])
def test_another_spelling_of_the_folder_lets_no_other_study_in(tmp_path, monkeypatch, directory):
    for folder in ("out", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "one.yaml").touch()
    monkeypatch.chdir(tmp_path / directory)
    root, earlier = tmp_path.resolve() / "out", Owner("out", ["../one.yaml"], ["y in ../t.csv"])
    assert not Owner(str(root), ["../two.yaml"], earlier.sources).may_replace(earlier, root)
    assert Owner(str(root), earlier.files, ["y in ../edited.csv"]).may_replace(earlier, root)
