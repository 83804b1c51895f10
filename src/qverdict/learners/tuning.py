"""Random search within an outer fold's training part."""

import json
import math
import random
from dataclasses import replace
from typing import Any

import pandas as pd

from qverdict.config.models import Space
from qverdict.config.protocol import Preparation
from qverdict.config.recipe import Recipe
from qverdict.config.tuning import Search
from qverdict.data import Dataset
from qverdict.learners.base import learner_of
from qverdict.learners.fitting import encoded
from qverdict.splits.prepared import prepared_fold
from qverdict.splits.seeds import derive
from qverdict.splits.splitters import Splitter
from qverdict.tasks import TASKS, Scored


def tune(
    dataset: Dataset,
    splitter: Splitter,
    fold: int,
    recipe: Recipe,
    preparation: Preparation,
    search: Search,
    metric: str,
) -> pd.DataFrame:
    """A row per trial and inner fold: `trial, inner_fold, hyperparameters`, and the metric."""
    seeds, part = splitter.seeds(fold), splitter.split(fold).training_part
    trials, rows = draw(search.space, search.n_trials, derive(seeds.inner_seed)), []
    task, recipes = TASKS[recipe.task], [recipe.changed(settings) for settings in trials]
    for inner, split in enumerate(splitter.inner_splits(fold, part, search.inner_folds)):
        inner_seeds = replace(seeds, smote_seed=derive(seeds.smote_seed, inner))
        prepared = prepared_fold(dataset, splitter, split, inner_seeds, preparation)
        train, validation, test = prepared.train, prepared.validation, prepared.test
        tried = learner_of(recipe).try_each(
            recipes, *encoded(task, train, validation), test.inputs, inner_seeds
        )
        for trial, (validated, scores) in enumerate(tried):
            rule = task.fit_rule(validation.labels, validated, train.labels)
            score = task.metrics[metric].score(Scored(test.labels, scores, rule.decide(scores)))
            rows.append((trial, inner, json.dumps(trials[trial], sort_keys=True), score))
    columns = ["trial", "inner_fold", "hyperparameters", metric]
    return pd.DataFrame(sorted(rows), columns=columns)


def chosen_settings(trials: pd.DataFrame) -> dict[str, Any]:
    """The settings with the best mean score; of equals, those drawn first."""
    means = trials.groupby("hyperparameters", sort=False)[trials.columns[-1]].mean()
    return dict(json.loads(str(means.idxmax())))


def draw(space: Space, n_trials: int, seed: int) -> list[dict[str, Any]]:
    """Distinct points of the grid, without listing it."""
    axes = {name: space[name] for name in sorted(space)}
    size = math.prod(map(len, axes.values()))
    points = []
    for index in random.Random(seed).sample(range(size), min(n_trials, size)):
        point = {}
        for name, values in axes.items():
            index, position = divmod(index, len(values))
            point[name] = values[position]
        points.append(point)
    return points
