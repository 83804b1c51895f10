"""Fit one model on one fold."""

import time
from typing import NamedTuple

from qverdict.config.recipe import Recipe
from qverdict.learners.base import learner_for
from qverdict.learners.fitted import FittedRun, Witness
from qverdict.splits.prepared import Fold
from qverdict.splits.seeds import Seeds
from qverdict.storage.versions import FITTING, installed
from qverdict.tasks import TASKS


class Fit(NamedTuple):
    run: FittedRun
    seeds: Seeds
    seconds: float


def fit_run(fold: Fold, recipe: Recipe, seed_index: int = 0) -> Fit:
    """Train, then choose the decision rule and the calibration on validation rows."""
    task, seeds, start = TASKS[recipe.task], fold.seeds.for_seed(seed_index), time.perf_counter()
    train, validation = (
        rows._replace(labels=task.encoded(rows.labels, fold.train.labels))
        for rows in (fold.train, fold.validation)
    )
    learner = learner_for(recipe.kind).fit(recipe, train, validation, seeds)
    seconds = time.perf_counter() - start
    with learner.seeded(seeds.init_seed):
        scores = learner.scores(validation.inputs)
    rule = task.fit_rule(fold.validation.labels, scores, fold.train.labels)
    run = FittedRun(
        fold.preprocessor,
        recipe.kind,
        learner,
        rule,
        seeds.init_seed,
        task,
        recipe.classes,
        witness=Witness.of(learner, fold.train.inputs),
        versions=installed(*FITTING),
    )
    return Fit(run, seeds, seconds)
