"""The one table from which every score follows: what a run made of each row, under a condition."""

import numpy as np
import pyarrow as pa

from qverdict.arrays import Floats
from qverdict.learners import FittedRun
from qverdict.splits.prepared import Rows

CLEAN = "clean"


def prediction_table(
    run: FittedRun,
    parts: dict[str, Rows],
    scores: Floats | None = None,
    condition: str = CLEAN,
    level: float = 0.0,
) -> pa.Table:
    """A row for each row of `parts`, which are keyed by the name of their split.

    `scores` are the run's own, unless a `condition` at some `level` has changed them.
    """
    if scores is None:
        scores = np.concatenate(
            [run.scores(rows.inputs) for rows in parts.values() if len(rows.labels)]
        )
    sizes = [len(rows.labels) for rows in parts.values()]
    return pa.table(
        {
            "row": np.concatenate([rows.rows for rows in parts.values()]),
            "split": pa.array(list(parts)).take(np.repeat(range(len(parts)), sizes)),
            "label": np.concatenate([rows.labels for rows in parts.values()]),
            **run.rule.columns(scores),
            "condition": pa.repeat(condition, len(scores)),
            "level": np.full(len(scores), float(level)),
        }
    )
