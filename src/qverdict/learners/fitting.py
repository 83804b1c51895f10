"""Fit one model on one fold."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import nn

from qverdict.config.training import Training
from qverdict.learners.fitted import FittedRun
from qverdict.metrics import best_threshold, fit_platt
from qverdict.models.kinds import Builder
from qverdict.models.randomness import seeded
from qverdict.models.rivals import as_module
from qverdict.splits.prepared import Fold, Rows
from qverdict.splits.seeds import Seeds
from qverdict.training.loop import Epoch, logits_of, train
from qverdict.training.losses import FocalLoss, LossBuilder


class Fit(NamedTuple):
    run: FittedRun
    seeds: Seeds
    history: list[Epoch]
    """Empty for a model that is not trained by gradient."""
    seconds: float


def fit_run(
    fold: Fold,
    build: Builder,
    training: Mapping[str, Any],
    loss: LossBuilder = FocalLoss,
    seed_index: int = 0,
) -> Fit:
    """Train, then choose the threshold and the calibrator on validation rows."""
    seeds, validation = fold.seeds.for_seed(seed_index), fold.validation
    with seeded(seeds.init_seed):
        model = build(fold.train.inputs.shape[1])
        start = time.perf_counter()
        if isinstance(model, nn.Module):
            settings = Training.checked(training)
            history = train(model, loss(), fold.train, validation, seeds.batch_seed, settings)
        else:
            model, history = _fit_estimator(model, fold.train, seeds.init_seed), []
        seconds = time.perf_counter() - start
    with seeded(seeds.init_seed):
        logits = logits_of(model, validation.inputs)
    cut, platt = best_threshold(validation.labels, logits).cut, fit_platt(validation.labels, logits)
    run = FittedRun(fold.preprocessor, model, float(cut), platt, seeds.init_seed)
    return Fit(run, seeds, history, seconds)


def _fit_estimator(estimator: Any, rows: Rows, seed: int) -> nn.Module:
    settings = estimator.get_params()
    unset = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    estimator.set_params(**dict.fromkeys(unset, seed))
    return as_module(estimator.fit(rows.inputs, rows.labels))
