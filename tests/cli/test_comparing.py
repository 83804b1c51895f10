"""`compare`, on stored results so that nothing is trained."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

STORED = Path(__file__).parents[1] / "stored/v1/results"


@pytest.mark.parametrize(
    ("file", "column", "table"),
    [
        ("noise.csv", "hybrid_mcc_mean", "noise"),
        ("calibration.csv", "roc_auc", "calibration"),
        ("streams/curves.csv", "mean", "stream_curves"),
    ],
)
def test_a_change_in_a_table_beside_the_record_is_found(qverdict, file, column, table):
    shutil.copytree(STORED, "again")
    assert not qverdict("compare", STORED, "again").failed
    rows = pd.read_csv(path := Path("again", file))
    rows.loc[0, column] += 0.01
    rows.to_csv(path, index=False)
    done = qverdict("compare", STORED, "again")
    assert done.failed
    assert f"Differences in {table} (1," in done.out
