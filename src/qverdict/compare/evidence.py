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
    """Take one model's score apart.

    Parameters
    ----------
    tested
        The test rows of all its runs.
    task, metric
        How they are read and scored.
    units
        The unit of each row of the dataset, tested or not.
    n_splits
        The folds in a repeat. 1 means a fixed test set, whose rows never train.
    """
    assert metric.influence
    scored, rows = task.scored(tested), tested["row"].to_numpy()
    folds, seeds = tested["fold"].to_numpy(np.int64), tested["seed_index"].to_numpy(np.int64)
    n_folds, n_seeds = folds.max() + 1, seeds.max() + 1
    _, unit_of, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
    runs = _parts(folds * n_seeds + seeds)
    by_run = np.array([metric.score(scored.take(at)) for at in runs])
    by_fold = by_run.reshape(n_folds, n_seeds).mean(axis=1)

    scores = np.zeros(n_folds // n_splits)
    shares, fold_shares = np.zeros((len(scores), len(sizes))), np.zeros(n_folds)
    alike = np.zeros((len(scores), 0 if metric.pools else rows.max() + 1))
    for at in _parts(folds // n_splits * n_seeds + seeds):
        # One seed's pass over the test rows. Few positives bias a fold's own score, so folds are
        # pooled where the metric allows it.
        repeat, whole = folds[at[0]] // n_splits, scored.take(at)
        if metric.look_alikes is None:
            score, influence = metric.score(whole), metric.influence(whole)
        else:
            own = by_run[np.unique(folds[at]) * n_seeds + seeds[at[0]]]
            score, influence = own.mean(), np.empty(len(at))
            for gap, within in zip(own - score, _parts(folds[at]), strict=True):
                part = whole.take(within)
                influence[within] = (metric.influence(part) + gap * _blame(part.labels)) / n_splits
                alike[repeat, rows[at[within]]] += (
                    metric.look_alikes(part) / n_splits**1.5 / n_seeds
                )
        influence = (influence - influence.mean()) / n_seeds
        scores[repeat] += score / n_seeds
        shares[repeat] += np.bincount(unit_of[at], influence, len(sizes))
        fold_shares += np.bincount(folds[at], influence, n_folds)
    # A large unit pulls the score towards itself, and so hides part of its own share.
    shares /= np.sqrt(1 - sizes / len(rows))
    step = metric.step(scored.labels, len(runs)) / n_splits
    by_row = RowScores(scores, shares, fold_shares.reshape(-1, n_splits), alike, step)
    n_test = len(rows) / len(runs)
    return Evidence(by_fold, by_row, len(units) - n_test, n_test, metric.chance(scored.labels))


def _blame(labels: np.ndarray) -> Floats:
    """Each row's part in its fold's distance from the others, which influence within a fold
    cannot see. A class's mean moves with the inverse of its size, so the rarest takes most."""
    _, class_of, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return (1 / sizes**2)[class_of] / (1 / sizes).sum()


def _parts(keys: Ints) -> list[Ints]:
    """The positions of each distinct key, in the order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
