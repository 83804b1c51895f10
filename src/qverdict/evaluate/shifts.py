"""A trained run on test rows that have drifted away from the training data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from qverdict.arrays import Floats, Ints
from qverdict.config.settings import Shift
from qverdict.evaluate.predictions import prediction_table
from qverdict.learners import FittedRun
from qverdict.metrics import average_precision, brier, ece, mcc, nll, roc_auc, sigmoid
from qverdict.splits.prepared import Rows
from qverdict.splits.preprocessing import Preprocessor
from qverdict.tasks import BINARY, Task

KINDS = ("gaussian", "offset", "rescale", "dropout", "prior")


def under_shifts(run: FittedRun, test: Rows, shifts: Sequence[Shift], seed: int) -> list[pa.Table]:
    """Predictions of the unshifted rows (condition "none"), then under each shift.

    The draws depend on `seed` and the kind alone, so every model and strength sees the same ones.
    """
    clean = run.scores(test.inputs)
    tables = [prediction_table(run, {"test": test}, clean, "none")]
    for shift in shifts:
        rng = np.random.default_rng([seed, KINDS.index(shift.kind)])
        if shift.kind == "prior":
            kept = _with_more_positives(test.labels, shift.strength, rng)
            rows, scores = Rows(test.inputs[kept], test.labels[kept], test.rows[kept]), clean[kept]
        else:
            inputs = _moved(test.inputs, run.preprocessor, shift.kind, shift.strength, rng)
            rows, scores = (
                test,
                clean if np.array_equal(inputs, test.inputs) else run.scores(inputs),
            )
        tables.append(prediction_table(run, {"test": rows}, scores, shift.kind, shift.strength))
    return tables


def shift_scores(predictions: pa.Table, task: Task = BINARY) -> dict[str, str | float]:
    """The scores of one run under one shift."""
    shift = {
        "kind": predictions["condition"][0].as_py(),
        "strength": predictions["level"][0].as_py(),
    }
    if task is not BINARY:
        return shift | task.scores(task.scored(predictions))
    columns = ("label", "predicted", "calibrated_logit", "probability")
    labels, predicted, calibrated, raw = (predictions[name].to_numpy() for name in columns)
    return shift | {
        "mcc": mcc(labels, predicted),
        "roc_auc": roc_auc(labels, calibrated),
        "average_precision": average_precision(labels, calibrated),
        "nll": nll(labels, calibrated),
        "brier": brier(labels, sigmoid(calibrated)),
        "ece": ece(labels, sigmoid(calibrated)),
        "raw_brier": brier(labels, raw),
        "raw_ece": ece(labels, raw),
    }


def _moved(
    inputs: Floats, preprocessor: Preprocessor, kind: str, strength: float, rng: np.random.Generator
) -> Floats:
    if kind == "dropout":
        return _with_lost_values(inputs, preprocessor, strength, rng)
    # Categories have no units, and scaling holds a constant feature at 0 whatever its value.
    columns = np.flatnonzero(preprocessor.deviations)
    moved = inputs.copy()
    if kind == "gaussian":
        moved[:, columns] += strength * rng.standard_normal((len(inputs), columns.size))
    elif kind == "offset":
        moved[:, columns] += strength
    else:
        moved[:, columns] *= 1 + strength
    return moved


def _with_lost_values(
    inputs: Floats, preprocessor: Preprocessor, chance: float, rng: np.random.Generator
) -> Floats:
    """Each cell goes missing with this `chance`, and is imputed as any missing cell is."""
    features = [*preprocessor.numeric, *preprocessor.levels]
    blank = pd.DataFrame(np.full((1, len(features)), np.nan), columns=features)
    imputed = preprocessor.transform(blank)
    widths = [1] * len(preprocessor.numeric) + [len(each) for each in preprocessor.levels.values()]
    lost = rng.random((len(inputs), len(features))) < chance
    return np.where(lost.repeat(widths, axis=1), imputed, inputs)


def _with_more_positives(labels: Ints, share: float, rng: np.random.Generator) -> Ints:
    """As many rows as before, with this `share` of the negatives replaced by positives."""
    negatives, positives = (rng.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    kept = max(round(negatives.size * (1 - share)), 1)
    # Going round the positives in turn gives each nearly the same weight.
    return np.sort(np.append(negatives[:kept], np.resize(positives, len(labels) - kept)))
