import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qverdict.storage.files import atomic, read_table, write_json, write_table


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as scratch:
        Path(scratch).write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_json_is_strict(tmp_path):
    write_json({"a": np.array([1.5, np.nan]), "b": (np.int64(2), np.inf)}, tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == {"a": [1.5, None], "b": [2, None]}


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-1+cmd", "-0.5;0.25"], "x": [-0.1 / 3] * 4})
    write_table(table, tmp_path / "a.csv")
    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@x", "'-1+cmd", "-0.5;0.25"]
    assert float(rows[1][1]) == -0.1 / 3


def test_names_come_back_from_a_csv_as_they_went_in(tmp_path):
    names = ["NA", "007", "=1+1", "-x"]
    table = pd.DataFrame({"dataset": names, "label": names, "share": [0.1, None, -1 / 3, 1e-300]})
    write_table(table, tmp_path / "confusion.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "confusion.csv"), table)
