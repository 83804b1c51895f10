"""Fit one model on one fold."""

import time
from typing import NamedTuple

from qverdict.config.recipe import Recipe
from qverdict.learners.base import learner_of, watched
from qverdict.learners.fitted import FittedRun, Witness
from qverdict.splits.prepared import Fold, Rows
from qverdict.splits.seeds import Seeds
from qverdict.storage.versions import FITTING, installed
from qverdict.tasks import TASKS, Task


class Fit(NamedTuple):
    run: FittedRun
    seeds: Seeds
    seconds: float


def encoded(task: Task, train: Rows, held_out: Rows) -> tuple[Rows, Rows]:
    """Both sets of rows with their targets as a learner gets them, in any inner folds too."""
    refold = train.refold
    if refold:
        train = train._replace(refold=lambda n: (encoded(task, *pair) for pair in refold(n)))
    return (
        train._replace(labels=task.encoded(train.labels, train.labels)),
        held_out._replace(labels=task.encoded(held_out.labels, train.labels)),
    )


def fit_run(fold: Fold, recipe: Recipe, seed_index: int = 0) -> Fit:
    """Train, then choose the decision rule and the calibration on any validation rows."""
    task, seeds, start = TASKS[recipe.task], fold.seeds.for_seed(seed_index), time.perf_counter()
    train, validation = encoded(task, fold.train, fold.validation)
    learner = learner_of(recipe).fit(recipe, train, watched(train, validation), seeds)
    seconds = time.perf_counter() - start
    scores = learner.seeded_scores(validation.inputs, seeds.init_seed)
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
