"""A trained run on test rows that have drifted away from the training data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Ints
from qverdict.errors import InputError, suggestion
from qverdict.learners import FittedRun
from qverdict.metrics import average_precision, brier, ece, mcc, nll, roc_auc, sigmoid
from qverdict.splits.preprocessing import Preprocessor

KINDS = ("gaussian", "offset", "rescale", "dropout", "prior")


def score_shifts(
    run: FittedRun,
    test_scaled: Floats,
    labels: Ints,
    shifts: Sequence[Mapping[str, Any]],
    seed: int,
) -> list[dict[str, Any]]:
    """Scores of the unshifted rows (kind "none"), then of each shift.

    The draws depend on `seed` and the kind alone, so every model and strength sees the same ones.
    """
    logits = run.logits(test_scaled)
    scores = [{"kind": "none", "strength": 0.0, **_scores(run, labels, logits)}]
    for shift in shifts:
        kind, strength = shift["kind"], float(shift["strength"])
        if kind not in KINDS:
            raise InputError(f'shifts: "{kind}" is not a kind of shift. {suggestion(kind, KINDS)}')
        rng = np.random.default_rng([seed, KINDS.index(kind)])
        if kind == "prior":
            rows = _with_more_positives(labels, strength, rng)
            shifted = labels[rows], logits[rows]
        else:
            inputs = _moved(test_scaled, run.preprocessor, kind, strength, rng)
            shifted = labels, logits if np.array_equal(inputs, test_scaled) else run.logits(inputs)
        scores.append({"kind": kind, "strength": strength, **_scores(run, *shifted)})
    return scores


def _scores(run: FittedRun, labels: Ints, logits: Floats) -> dict[str, float]:
    calibrated = run.calibrator(logits)
    probabilities, raw = sigmoid(calibrated), sigmoid(logits)
    return {
        "mcc": mcc(labels, logits > np.float64(run.cut)),
        "roc_auc": roc_auc(labels, calibrated),
        "average_precision": average_precision(labels, calibrated),
        "nll": nll(labels, calibrated),
        "brier": brier(labels, probabilities),
        "ece": ece(labels, probabilities),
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
