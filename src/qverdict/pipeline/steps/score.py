"""Questions put to saved runs. None of these trains anything."""

from typing import Any

import pandas as pd

from qverdict.evaluate.calibration import calibration_tables
from qverdict.evaluate.constraints import score_constraints
from qverdict.evaluate.cost import model_cost, run_cost
from qverdict.evaluate.noise import score_noise, score_shots
from qverdict.evaluate.shifts import score_shifts
from qverdict.learners import FittedRun
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps.files import read_dataset, read_rows
from qverdict.splits.groups import linked_rows
from qverdict.splits.seeds import derive
from qverdict.storage.layout import Layout
from qverdict.storage.tables import read_arrow, read_stacked, write_parquet


def noise(job: Job, jobs: Jobs) -> None:
    write_parquet(score_noise(*_run_and_rows(job.paths), **job.settings), job.paths.noise_scores)


def shots(job: Job, jobs: Jobs) -> None:
    write_parquet(score_shots(*_run_and_rows(job.paths), **job.settings), job.paths.shot_scores)


def probe(job: Job, jobs: Jobs) -> None:
    """Shifts, constraints and cost of one model on one dataset, over all its runs."""
    declared, source = job.settings, jobs.dataset(job.at["dataset"])
    shifts, constraints, costs, of_model = [], [], [], None
    for trained in job.after:
        run, test = _load(trained.paths), read_rows(trained.paths.test_rows)
        (metrics,) = read_arrow(trained.paths.metrics).to_pylist()
        seed = derive(metrics["batch_seed"], "probe")  # One per fold: every model sees one shift.
        if declared["shifts"]:
            shifts += score_shifts(run, test.inputs, test.labels, declared["shifts"], seed)
        if declared["constraints"]:
            raw = read_dataset(source).features.iloc[test.rows]
            constraints += score_constraints(run, raw, declared["constraints"])
        of_model = of_model or model_cost(run, seed)
        costs.append(_cost(run, test.inputs, metrics))
    write_parquet(_mean(shifts, ["kind", "strength"]), job.paths.shift_scores)
    write_parquet(_mean(constraints, ["constraint"]), job.paths.constraint_scores)
    means = pd.DataFrame(costs, dtype=float).mean().to_dict()
    write_parquet([{**(of_model or {}), **means}], job.paths.cost_scores)


def calibrate(job: Job, jobs: Jobs) -> None:
    settings, name = job.settings, job.at["dataset"]
    predictions = read_stacked(
        (
            (run.paths.predictions, run.names | {"repeat": run.at["fold"] // settings["n_splits"]})
            for run in job.after
        ),
        ["row", "split", "label", "logit"],
    )
    one_per_fold = {run.at["fold"]: run.paths.metrics for run in job.after}.values()
    sizes = read_stacked(
        ((path, {}) for path in one_per_fold), ["fold", "n_train", "n_train_positives"]
    )
    table, differences, reliability = calibration_tables(
        predictions,
        base_rates=dict(
            zip(sizes["fold"], sizes["n_train_positives"] / sizes["n_train"], strict=True)
        ),
        groups=linked_rows(read_dataset(jobs.dataset(name)), settings["duplicates"]),
        pairs=settings["pairs"],
        seed=derive(settings["random_state"], name, "bootstrap"),
    )
    write_parquet(table, job.paths.calibration_scores)
    write_parquet(differences, job.paths.calibration_difference_scores)
    write_parquet(reliability, job.paths.reliability_scores)


def _load(paths: Layout) -> FittedRun:
    # This study has just built these models, so their types are already trusted.
    return FittedRun.load(paths.run, trusted=["*"])


def _run_and_rows(paths: Layout) -> tuple[Any, ...]:
    return _load(paths), read_rows(paths.validation_rows), read_rows(paths.test_rows)


def _cost(run: FittedRun, inputs: Any, metrics: dict[str, Any]) -> dict[str, Any]:
    return {"train_seconds_per_run": metrics["train_seconds"]} | run_cost(
        run,
        inputs,
        rows_per_epoch=metrics["n_train"] + metrics["n_synthetic"],
        validation_rows=metrics["n_validation"],
        epochs=metrics["epochs"],
    )


def _mean(rows: list[dict[str, Any]], keys: list[str]) -> pd.DataFrame:
    """Over runs; a `max_` column keeps its largest value."""
    table = pd.DataFrame(rows)
    if not rows:
        return table
    how = {name: "max" if name.startswith("max_") else "mean" for name in table if name not in keys}
    return table.groupby(keys, sort=False, as_index=False).agg(how)
