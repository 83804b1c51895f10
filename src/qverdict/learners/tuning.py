"""Random search within an outer fold's training part."""

import json
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from qverdict.data import Dataset
from qverdict.learners.fitting import fit_run
from qverdict.learners.scoring import score_fit
from qverdict.models.kinds import Builder
from qverdict.splits.prepared import prepare_fold
from qverdict.splits.seeds import derive
from qverdict.splits.splitters import Splitter
from qverdict.training.losses import LossBuilder

Space = Mapping[str, Sequence[Any]]


def tune(
    dataset: Dataset,
    splitter: Splitter,
    fold: int,
    build: Builder,
    loss: LossBuilder,
    preparation: Mapping[str, Any],
    training: Mapping[str, Any],
    *,
    space: Space,
    n_trials: int,
    inner_folds: int,
) -> pd.DataFrame:
    """A row per trial and inner fold: `trial, inner_fold, hyperparameters, mcc`."""
    seeds, part = splitter.seeds(fold), splitter.split(fold).training_part
    trials = [{**training, **drawn} for drawn in draw(space, n_trials, derive(seeds.inner_seed))]
    scores = []
    for inner, split in enumerate(splitter.inner_splits(fold, part, inner_folds)):
        inner_seeds = replace(seeds, smote_seed=derive(seeds.smote_seed, inner))
        prepared = prepare_fold(dataset, split, inner_seeds, **preparation)
        for trial, settings in enumerate(trials):
            score = score_fit(fit_run(prepared, build, settings, loss), prepared)
            scores.append((trial, inner, json.dumps(settings, sort_keys=True), score.mcc))
    return pd.DataFrame(sorted(scores), columns=["trial", "inner_fold", "hyperparameters", "mcc"])


def chosen_settings(trials: pd.DataFrame) -> dict[str, Any]:
    """The settings with the best mean MCC; of equals, those drawn first."""
    means = trials.groupby("hyperparameters", sort=False)["mcc"].mean()
    return dict(json.loads(str(means.idxmax())))


def draw(space: Space, n_trials: int, seed: int) -> list[dict[str, Any]]:
    """Distinct points of the grid, without listing it."""
    axes = {name: list(dict.fromkeys(space[name])) for name in sorted(space)}
    size = math.prod(map(len, axes.values()))
    points = []
    for index in random.Random(seed).sample(range(size), min(n_trials, size)):
        point = {}
        for name, values in axes.items():
            index, position = divmod(index, len(values))
            point[name] = values[position]
        points.append(point)
    return points
