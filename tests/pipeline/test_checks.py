import json

import pytest

from qverdict.config.settings import Study
from qverdict.data import load_dataset
from qverdict.errors import InputError
from qverdict.pipeline.work.checks import check_study
from qverdict.pipeline.work.table_checks import Checked, checked_tables
from qverdict.storage.files import plain

DATASETS = {"small": {"bundled": "glass0"}, "large": {"bundled": "yeast3"}}


def checked_in_two_processes(n_passed, **settings):
    """The tables that the second of them had to read."""
    study, read = Study.checked({"datasets": DATASETS, "n_repeats": 1, **settings}), []

    def load(name):
        read.append(name)
        return load_dataset(name, **DATASETS[name])

    tables = checked_tables(study, load)
    sent = json.dumps(plain([next(tables) for _ in range(n_passed)]))
    read.clear()
    check_study(study, load, [Checked(*table) for table in json.loads(sent)])
    return read


@pytest.mark.parametrize("n_passed", [0, 1, 2])
def test_a_table_that_has_passed_is_not_read_again(n_passed):
    assert checked_in_two_processes(n_passed, train_sizes=[500]) == list(DATASETS)[n_passed:]


@pytest.mark.parametrize("n_passed", [0, 1, 2])
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"train_sizes": [5000]}, "no dataset has 5,000 rows"),
        ({"models": {"k": {"kind": "kernel", "n_qubits": 9}}}, "on large.*gives only 8"),
    ],
)
def test_it_still_counts_in_what_is_refused(n_passed, settings, words):
    with pytest.raises(InputError, match=words):
        checked_in_two_processes(n_passed, **settings)
