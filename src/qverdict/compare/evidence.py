"""What one model's out-of-fold predictions say, in the form that intervals need."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Ints
from qverdict.stats.rows import RowScores
from qverdict.tasks import Metric, Task


class Evidence(NamedTuple):
    """One model's score on one dataset under one condition.

    Parameters
    ----------
    by_fold
        The score on each fold's test rows, averaged over seeds.
    by_row
        The score of each repeat, and what each unit adds to it.
    n_train, n_test
        The mean size of a fold's two parts.
    chance
        What a model scores without looking at the features.
    """

    by_fold: Floats
    by_row: RowScores
    n_train: float
    n_test: float
    chance: float


def evidence_of(
    tested: pd.DataFrame, task: Task, metric: Metric, units: Ints, n_splits: int
) -> Evidence:
    """`tested` has the test rows of all one model's runs; `units`, each dataset row's unit."""
    assert metric.influence
    scored, rows = task.scored(tested), tested["row"].to_numpy()
    folds, seeds = tested["fold"].to_numpy(np.int64), tested["seed_index"].to_numpy(np.int64)
    n_folds, n_seeds = folds.max() + 1, seeds.max() + 1
    unit_of = np.unique(units[rows], return_inverse=True)[1]
    runs = _parts(folds * n_seeds + seeds)
    by_run = np.reshape([metric.score(scored.take(at)) for at in runs], (n_folds, n_seeds))

    # A repeat tests each row once. Few positives bias a fold's own score, so folds are pooled.
    repeats = folds // n_splits
    parts = _parts(repeats * n_seeds + seeds) if metric.pools else runs
    scores = np.zeros(repeats.max() + 1)
    shares = np.zeros((len(scores), unit_of.max() + 1))
    weight = len(scores) / len(parts)
    for at in parts:
        part, repeat = scored.take(at), repeats[at[0]]
        scores[repeat] += weight * metric.score(part)
        np.add.at(shares[repeat], unit_of[at], weight * metric.influence(part))
    n_test = len(rows) / len(runs)
    chance = metric.chance(scored.labels)
    return Evidence(
        by_run.mean(axis=1), RowScores(scores, shares), len(units) - n_test, n_test, chance
    )


def _parts(keys: Ints) -> list[Ints]:
    """The positions of each distinct key, in the order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
