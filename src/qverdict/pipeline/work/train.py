"""Tune and train one model: on one fold, on fewer of its rows, or on all the dataset's."""

from typing import Any

import pyarrow as pa

from qverdict import learners
from qverdict.config.protocol import Preparation, Splitting
from qverdict.config.recipe import TUNABLE, Recipe
from qverdict.config.tuning import Search
from qverdict.data import Dataset
from qverdict.data.dataset import Profile
from qverdict.evaluate.predictions import prediction_table
from qverdict.evaluate.runs import attainment, history_table, run_metrics
from qverdict.pipeline.execution import Outputs
from qverdict.pipeline.jobs import Place
from qverdict.pipeline.work.prepare import splitter_of
from qverdict.splits.prepared import Fold, Rows, prepared_fold, with_refold
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.seeds import Seeds
from qverdict.splits.splitters import FINAL
from qverdict.storage.tables import as_arrow, labelled


def tune(
    at: Place,
    recipe: Recipe,
    search: Search,
    metric: str,
    splitting: Splitting,
    preparation: Preparation,
    dataset: Dataset,
    hybrid_trials: pa.Table | None = None,
) -> Outputs:
    splitter = splitter_of(at.dataset, dataset, splitting)
    recipe = recipe.on(dataset.profile).changed(_chosen(None, hybrid_trials))
    trials = learners.tune(dataset, splitter, at.fold, recipe, preparation, search, metric)
    return {"trials": as_arrow(trials)}


def train(
    at: Place,
    recipe: Recipe,
    train_rows: Rows,
    validation_rows: Rows,
    test_rows: Rows,
    preprocessor: Preprocessor,
    seeds: Seeds,
    profile: Profile,
    trials: pa.Table | None = None,
    hybrid_trials: pa.Table | None = None,
    dataset: Dataset | None = None,
    **preparing: Any,
) -> Outputs:
    """Only an estimator that may split its rows again is given the `dataset`."""
    fold = Fold(train_rows, validation_rows, test_rows, preprocessor, seeds)
    if dataset:
        splitter = splitter_of(at.dataset, dataset, preparing["splitting"])
        fold = with_refold(fold, dataset, splitter, preparing["preparation"])
    tuned = _chosen(trials, hybrid_trials)
    recipe = recipe.on(profile).changed(tuned)
    fit = learners.fit_run(fold, recipe, at.seed_index)
    predictions = prediction_table(fit.run, {"validation": validation_rows, "test": test_rows})
    return {
        "run": fit.run,
        "predictions": predictions,
        "history": history_table(fit),
        "metrics": as_arrow([at._asdict() | run_metrics(fit, fold, predictions, recipe, tuned)]),
    }


def curve(
    at: Place,
    recipe: Recipe,
    sizes: list[int],
    splitting: Splitting,
    preparation: Preparation,
    dataset: Dataset,
    trials: pa.Table | None = None,
    hybrid_trials: pa.Table | None = None,
) -> Outputs:
    """Train afresh on ever more of the fold's rows, and predict its test rows each time."""
    splitter, tables = splitter_of(at.dataset, dataset, splitting), []
    recipe = recipe.on(dataset.profile).changed(_chosen(trials, hybrid_trials))
    for size in splitter.sizes_that_fit(sizes):
        split, seeds = splitter.with_fewer_rows(at.fold, size), splitter.seeds(at.fold)
        fold = prepared_fold(dataset, splitter, split, seeds, preparation)
        run = learners.fit_run(fold, recipe, at.seed_index).run
        table = prediction_table(run, {"test": fold.test}, None, "train_size", size)
        tables.append(labelled(table, attainment(run, fold, recipe)))
    return {"curve_predictions": pa.concat_tables(tables) if tables else pa.table({})}


def final(
    at: Place,
    recipe: Recipe,
    search: Search | None,
    metric: str,
    splitting: Splitting,
    preparation: Preparation,
    dataset: Dataset,
    hybrid_trials: pa.Table | None = None,
) -> Outputs:
    """The whole method once more, tuning included, with no rows kept back for testing."""
    splitter, trials = splitter_of(at.dataset, dataset, splitting), None
    if search:
        given = recipe, search, metric, splitting, preparation, dataset, hybrid_trials
        trials = tune(at._replace(fold=FINAL), *given)["trials"]
    fold = prepared_fold(
        dataset, splitter, splitter.split(FINAL), splitter.seeds(FINAL), preparation
    )
    fit = learners.fit_run(fold, recipe.on(dataset.profile).changed(_chosen(trials, hybrid_trials)))
    return {"final_run": fit.run, "final_trials": trials}


def _chosen(trials: pa.Table | None, hybrid_trials: pa.Table | None) -> dict[str, Any]:
    """A model's own best settings, on the architecture that its hybrid found best."""
    own, hybrids = (
        {} if table is None else learners.chosen_settings(table.to_pandas())
        for table in (trials, hybrid_trials)
    )
    return {name: value for name, value in hybrids.items() if name not in TUNABLE} | own
