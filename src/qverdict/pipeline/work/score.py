"""Questions put to trained runs. None of these trains anything."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from qverdict.config.hardware import NoiseModel
from qverdict.config.protocol import NoiseSweep, Splitting
from qverdict.config.settings import Constraint, Shift
from qverdict.data import Dataset
from qverdict.evaluate import calibration
from qverdict.evaluate.constraints import score_constraints
from qverdict.evaluate.cost import model_cost, run_cost
from qverdict.evaluate.devices import under_models, under_noise, with_shots
from qverdict.evaluate.shifts import shift_scores, under_shifts
from qverdict.learners import FittedRun
from qverdict.pipeline.execution import Gathered, Outputs
from qverdict.pipeline.jobs import Place
from qverdict.pipeline.work.prepare import splitter_of
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import derive
from qverdict.splits.splitters import Split
from qverdict.storage.records import Row
from qverdict.storage.tables import as_arrow, labelled


def noise(
    at: Place, sweep: NoiseSweep, run: FittedRun, validation_rows: Rows, test_rows: Rows
) -> Outputs:
    return {"noise_predictions": under_noise(run, validation_rows, test_rows, sweep)}


def shots(
    at: Place, counts: list[int], run: FittedRun, validation_rows: Rows, test_rows: Rows
) -> Outputs:
    return {"shot_predictions": with_shots(run, validation_rows, test_rows, counts)}


def device(
    at: Place, models: dict[str, NoiseModel], run: FittedRun, validation_rows: Rows, test_rows: Rows
) -> Outputs:
    return {"device_predictions": under_models(run, validation_rows, test_rows, models)}


def shift(
    at: Place,
    shifts: list[Shift],
    run: Gathered[FittedRun],
    metrics: Gathered[pa.Table],
    test_rows: Gathered[Rows],
) -> Outputs:
    predictions, scores = [], list[Row]()
    for (place, fitted, test), facts in zip(_tested(run, test_rows), _rows(metrics), strict=True):
        tables = under_shifts(fitted, test, shifts, facts.fold_seed)
        scores += (shift_scores(table, fitted.task) for table in tables)
        names = {"fold": place.fold, "seed_index": place.seed_index}
        predictions += [labelled(table, names) for table in tables[1:]]
    means = _mean(scores, ["kind", "strength"])
    return {"shift_predictions": pa.concat_tables(predictions), "shift_scores": means}


def constrain(
    at: Place,
    constraints: list[Constraint],
    run: Gathered[FittedRun],
    test_rows: Gathered[Rows],
    dataset: Dataset,
) -> Outputs:
    scores = [
        score
        for _, fitted, test in _tested(run, test_rows)
        for score in score_constraints(fitted, dataset.features.iloc[test.rows], constraints)
    ]
    return {"constraint_scores": _mean(scores, ["constraint"])}


def cost(
    at: Place, run: Gathered[FittedRun], metrics: Gathered[pa.Table], test_rows: Gathered[Rows]
) -> Outputs:
    of_model, costs = Row(), []
    for (_, fitted, test), facts in zip(_tested(run, test_rows), _rows(metrics), strict=True):
        of_model = of_model or model_cost(fitted, facts.fold_seed)
        of_run = run_cost(
            fitted,
            test.inputs,
            rows_per_epoch=facts.n_train + facts.n_synthetic,
            validation_rows=facts.n_validation,
            epochs=facts.epochs,
        )
        costs.append({"train_seconds_per_run": facts.train_seconds} | of_run)
    return {"cost_scores": as_arrow([of_model | pd.DataFrame(costs, dtype=float).mean().to_dict()])}


def calibrate(
    at: Place,
    splitting: Splitting,
    predictions: Gathered[pa.Table],
    indices: Gathered[Split],
    dataset: Dataset,
) -> Outputs:
    table, splitter = (
        predictions.frame("fold", "seed_index"),
        splitter_of(at.dataset, dataset, splitting),
    )
    shares = {}
    for place, split in indices:
        counts = np.bincount(dataset.labels[split.train])
        shares[place.fold] = (counts[1] if len(counts) == 2 else counts) / len(split.train)
    resamples, curves = calibration.calibrate(
        table.assign(repeat=table["fold"] // splitter.n_splits),
        base_rates=shares,
        groups=splitter.units,
        seed=derive(splitting.random_state, at.dataset, "bootstrap"),
    )
    return {"calibration_resamples": as_arrow(resamples), "reliability_scores": as_arrow(curves)}


def _tested(
    runs: Gathered[FittedRun], tests: Gathered[Rows]
) -> Iterator[tuple[Place, FittedRun, Rows]]:
    for of_fold, (_, test) in zip(runs.by("fold").values(), tests, strict=True):
        yield from ((place, run, test) for place, run in of_fold)


class _Facts(NamedTuple):
    """What scoring needs of a run's metrics."""

    n_train: int
    n_synthetic: int
    n_validation: int
    epochs: int | None
    train_seconds: float
    batch_seed: int

    @property
    def fold_seed(self) -> int:
        """One per fold, so that every model sees the same shift. The word is part of the seed."""
        return derive(self.batch_seed, "probe")


def _rows(metrics: Gathered[pa.Table]) -> Iterator[_Facts]:
    return (_Facts(*(table[name][0].as_py() for name in _Facts._fields)) for _, table in metrics)


def _mean(rows: Sequence[Mapping[str, object]], keys: list[str]) -> pa.Table:
    """Over runs; a `max_` column keeps its largest value."""
    table = pd.DataFrame(rows)
    how = {name: "max" if name.startswith("max_") else "mean" for name in table if name not in keys}
    return as_arrow(table.groupby(keys, sort=False, as_index=False).agg(how))
