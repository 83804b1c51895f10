"""What is recorded of each fit."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qverdict.config.recipe import Recipe
from qverdict.learners import Fit, FittedRun
from qverdict.learners.fitting import encoded
from qverdict.learners.networks import schedule_of
from qverdict.splits.prepared import Fold
from qverdict.storage.records import Row
from qverdict.tasks import BINARY
from qverdict.training.diagnosis import Attainment
from qverdict.training.validation import Epoch

_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def run_metrics(
    fit: Fit, fold: Fold, predictions: pa.Table, recipe: Recipe, tuned: Mapping[str, Any]
) -> Row:
    """A row of `runs.parquet`, but for the names of the run. `tuned` is what tuning chose."""
    run, real = fit.run, len(fold.train.rows)
    test = run.task.scored(predictions.filter(pc.equal(predictions["split"], "test")))
    schedule = schedule_of(recipe, len(fold.train.labels))._asdict() if recipe.training else {}
    return {
        **asdict(fit.seeds),
        "n_synthetic": fold.train.n_synthetic,
        "threshold": getattr(run.rule, "threshold", None),
        **run.task.scores(test),
        "train_seconds": fit.seconds,
        "epochs": len(run.learner.history) or None,
        "hyperparameters": json.dumps({**tuned, **schedule}, sort_keys=True),
        **run.learner.describe()._asdict(),
        "n_train": real,
        "n_train_positives": _positives(run, fold.train.labels[:real]),
        "n_validation": len(fold.validation.rows),
        "n_validation_positives": _positives(run, fold.validation.labels),
        "n_test": len(fold.test.rows),
        **attainment(run, fold, recipe),
    }


def attainment(run: FittedRun, fold: Fold, recipe: Recipe) -> Row:
    """How far its training got; empty cells for a kind that cannot fail to train."""
    with run.learner.seeded(run.seed):
        progress = run.learner.progress(recipe, encoded(run.task, fold.train, fold.validation)[0])
    return progress._asdict() if progress else dict.fromkeys(Attainment._fields)


def history_table(fit: Fit) -> pa.Table:
    """A row per epoch, and none for a model that has no epochs."""
    history = fit.run.learner.history
    return pa.table(
        {
            name: pa.array([getattr(epoch, name) for epoch in history], _TYPES[kind])
            for name, kind in Epoch.__annotations__.items()
        }
    )


def _positives(run: FittedRun, labels: np.ndarray) -> int | None:
    return int(labels.sum()) if run.task is BINARY else None
