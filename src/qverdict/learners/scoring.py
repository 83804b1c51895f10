"""A fit's predictions and its scores on test rows."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Ints
from qverdict.config.training import Training
from qverdict.learners.fitted import FittedRun
from qverdict.learners.fitting import Fit
from qverdict.metrics import average_precision, brier, ece, mcc, roc_auc, sigmoid
from qverdict.models.description import facts
from qverdict.splits.prepared import Fold


class FitScore(NamedTuple):
    """One model's scores on a fold's test rows."""

    mcc: float
    threshold: float
    seconds: float
    epochs: int | None
    brier: float
    ece: float


def score_fit(fit: Fit, fold: Fold) -> FitScore:
    return _score(fit, fold.test.labels, fit.run.logits(fold.test.inputs))


def _score(fit: Fit, labels: Ints, logits: Floats) -> FitScore:
    return FitScore(
        mcc(labels, logits > fit.run.cut),
        fit.run.threshold,
        fit.seconds,
        len(fit.history) or None,
        brier(labels, sigmoid(logits)),
        ece(labels, sigmoid(logits)),
    )


def predictions_of(run: FittedRun, fold: Fold) -> pd.DataFrame:
    validation, test = fold.validation, fold.test
    logits = np.concatenate([run.logits(validation.inputs), run.logits(test.inputs)])
    return pd.DataFrame(
        {
            "row": np.concatenate([validation.rows, test.rows]),
            "split": np.repeat(["validation", "test"], [len(validation.rows), len(test.rows)]),
            "label": np.concatenate([validation.labels, test.labels]),
            "logit": logits,
            "probability": sigmoid(logits),
            "predicted": (logits > run.cut).astype(np.int64),
        }
    )


def run_metrics(fit: Fit, fold: Fold, training: Mapping[str, Any]) -> dict[str, Any]:
    """A row of `runs.parquet`, but for the names of the run."""
    logits = fit.run.logits(fold.test.inputs)
    score = _score(fit, fold.test.labels, logits)
    if training:
        training = Training.checked(training).schedule(len(fold.train.labels))._asdict()
    described = facts(fit.run.model, fold.train.inputs.shape[1])
    return {
        **asdict(fit.seeds),
        "n_synthetic": fold.train.n_synthetic,
        "threshold": score.threshold,
        "mcc": score.mcc,
        "brier": score.brier,
        "ece": score.ece,
        "train_seconds": score.seconds,
        "epochs": score.epochs,
        "device": described.pop("device"),
        "hyperparameters": json.dumps(dict(training), sort_keys=True),
        "roc_auc": roc_auc(fold.test.labels, logits),
        "average_precision": average_precision(fold.test.labels, logits),
        **described,
        "n_train": len(fold.train.rows),
        "n_train_positives": int(fold.train.labels[: len(fold.train.rows)].sum()),
        "n_validation": len(fold.validation.rows),
        "n_validation_positives": int(fold.validation.labels.sum()),
        "n_test": len(fold.test.rows),
    }
