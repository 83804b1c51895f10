"""Fit one model on one fold."""

import time
from typing import NamedTuple

from qverdict.config.recipe import Recipe
from qverdict.learners.base import learner_for
from qverdict.learners.fitted import FittedRun, Witness
from qverdict.splits.prepared import Fold
from qverdict.splits.seeds import Seeds
from qverdict.storage.versions import FITTING, installed
from qverdict.tasks import BINARY, Task


class Fit(NamedTuple):
    run: FittedRun
    seeds: Seeds
    seconds: float


def fit_run(fold: Fold, recipe: Recipe, seed_index: int = 0, task: Task = BINARY) -> Fit:
    """Train, then choose the decision rule and the calibration on validation rows."""
    seeds, validation, start = fold.seeds.for_seed(seed_index), fold.validation, time.perf_counter()
    learner = learner_for(recipe.kind).fit(recipe, fold.train, validation, seeds)
    seconds = time.perf_counter() - start
    with learner.seeded(seeds.init_seed):
        rule = task.fit_rule(validation.labels, learner.scores(validation.inputs))
    run = FittedRun(
        fold.preprocessor,
        recipe.kind,
        learner,
        rule,
        seeds.init_seed,
        task,
        witness=Witness.of(learner, fold.train.inputs),
        versions=installed(*FITTING),
    )
    return Fit(run, seeds, seconds)
