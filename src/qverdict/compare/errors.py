"""Where a model errs: its ROC and precision-recall curves, its confusions, or its residuals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Ints
from qverdict.metrics.ranking import sweep
from qverdict.tasks import REGRESSION, Scored, Task
from qverdict.tasks.multiclass import one_against_rest

_GRID = np.linspace(0, 1, 101)
_MOST_RESIDUALS = 500


def error_tables(
    tested: pd.DataFrame, task: Task, classes: Sequence[str], n_passes: int
) -> dict[str, pd.DataFrame]:
    """From one model's test rows, which its runs go through `n_passes` times."""
    scored = task.scored(tested)
    if task is REGRESSION:
        once = np.unique(tested["row"], return_index=True)[1]
        shown = scored.take(once[:: len(once) // _MOST_RESIDUALS + 1])
        return {"residuals": pd.DataFrame({"label": shown.labels, "predicted": shown.decisions})}
    runs = map(scored.take, tested.groupby(["fold", "seed_index"]).indices.values())
    roc, precision = np.mean([_curves(*each) for run in runs for each in _rankings(run)], axis=0)
    names = np.repeat(["roc", "precision_recall"], len(_GRID))
    curves = pd.DataFrame({"curve": names, "x": np.tile(_GRID, 2), "y": np.append(roc, precision)})
    return {"curves": curves, "confusion": _confusion(scored, classes, n_passes)}


def _rankings(run: Scored) -> list[tuple[Ints, Floats]]:
    return one_against_rest(run) if run.scores.ndim == 2 else [(run.labels, run.scores)]


def _curves(labels: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """The true positive rate by the false one, and the precision by the recall."""
    _, hits, misses = sweep(labels, scores)
    recall, precision = hits / hits[-1], hits / (hits + misses)
    roc = np.interp(_GRID, np.append(0, misses / misses[-1]), np.append(0, recall))
    return roc, precision[np.searchsorted(recall, _GRID.clip(1e-12) - 1e-15)]


def _confusion(scored: Scored, classes: Sequence[str], n_passes: int) -> pd.DataFrame:
    size = len(classes)
    counts = np.bincount(scored.labels * size + scored.decisions, minlength=size**2).reshape(
        size, size
    )
    return pd.DataFrame(
        {
            "label": np.repeat(classes, size),
            "predicted": np.tile(classes, size),
            "share": (counts / counts.sum(axis=1, keepdims=True).clip(1)).ravel(),
            "count": counts.ravel() / n_passes,
        }
    )
