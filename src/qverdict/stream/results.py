"""The outcome of a run, and of several runs of one model on one stream."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import pandas as pd

PRIMARY = {"classification": "accuracy", "regression": "r2"}

Value = TypeVar("Value")


@dataclass
class RunResult:
    """One model on one stream from one seed.

    Parameters
    ----------
    framework_name, dataset_name
        The names of the model and the stream.
    task
        "classification" or "regression".
    n_samples, n_scored
        Instances seen, and those among them that had both a prediction and a target.
    metrics
        Each metric over the whole run; NaN if it failed.
    windowed_metrics
        Each metric in each window.
    total_runtime_s, runtime_per_instance_ms
        The time of the whole run, and of each sampled instance.
    run_id, seed
        The seed's position among those of the sweep, and the seed.
    error
        The traceback of a failed run, or None.
    window_size
        Instances in a window.
    predictions
        Every prediction, if they were kept.
    jackknife
        Each metric over the whole run, with each of its batches left out in turn.
    """

    framework_name: str
    dataset_name: str
    task: str
    n_samples: int = 0
    n_scored: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    windowed_metrics: dict[str, list[float]] = field(default_factory=dict, repr=False)
    total_runtime_s: float = 0.0
    runtime_per_instance_ms: list[float] = field(default_factory=list, repr=False)
    run_id: int = 0
    seed: int | None = None
    error: str | None = None
    window_size: int = 1000
    predictions: list[Any] | None = field(default=None, repr=False)
    jackknife: dict[str, list[float]] = field(default_factory=dict, repr=False)

    def primary_metric(self) -> float:
        """What models are ranked by: accuracy or R2."""
        return math.nan if self.error else self.metrics.get(PRIMARY[self.task], math.nan)

    def as_dict(self) -> dict[str, str | float | None]:
        """One flat row, with no series."""
        return {
            "framework": self.framework_name,
            "dataset": self.dataset_name,
            "seed": self.seed,
            "n_samples": self.n_samples,
            **self.metrics,
            "total_runtime_s": self.total_runtime_s,
            "error": self.error,
            "n_scored": self.n_scored,
            "task": self.task,
            "run_id": self.run_id,
        }


@dataclass(frozen=True)
class OverSeeds(Generic[Value]):
    mean: Value
    std: Value


@dataclass(frozen=True)
class Aggregate:
    """One model on one stream, over its successful runs, as in `aggregate.json`."""

    framework: str
    dataset: str
    task: str
    n_runs: int
    n_successful_runs: int
    n_failed_runs: int
    seeds: list[int | None]
    n_samples: int
    metrics: dict[str, OverSeeds[float]]
    windowed_metrics: dict[str, OverSeeds[list[float]]]


def grouped(results: Iterable[RunResult]) -> dict[tuple[str, str, str], list[RunResult]]:
    """The runs of each task, stream and model, in order of appearance."""
    groups: dict[tuple[str, str, str], list[RunResult]] = {}
    for run in results:
        groups.setdefault((run.task, run.dataset_name, run.framework_name), []).append(run)
    return groups


def successful(runs: Iterable[RunResult]) -> list[RunResult]:
    return [run for run in runs if not run.error]


def aggregate(runs: Sequence[RunResult]) -> Aggregate:
    good = successful(runs)
    overall = pd.DataFrame([run.metrics for run in good], dtype=float)
    return Aggregate(
        framework=runs[0].framework_name,
        dataset=runs[0].dataset_name,
        task=runs[0].task,
        n_runs=len(runs),
        n_successful_runs=len(good),
        n_failed_runs=len(runs) - len(good),
        seeds=[run.seed for run in runs],
        n_samples=max((run.n_samples for run in good), default=0),
        metrics={
            str(name): OverSeeds(float(values.mean()), float(values.std()))
            for name, values in overall.items()
        },
        windowed_metrics={
            str(name): OverSeeds(points["mean"].tolist(), points["std"].tolist())
            for name, points in _curve(good).groupby("metric", sort=False)
        },
    )


def run_table(results: Iterable[RunResult], *, reproducible: bool = False) -> pd.DataFrame:
    """A row per run, as in `runs.csv`.

    Parameters
    ----------
    results
        The runs.
    reproducible
        Give only what a rerun must repeat: no time, and `failed` in place of a traceback.
    """
    rows = [run.as_dict() for run in results]
    table = pd.DataFrame(rows, columns=None if rows else list(RunResult("", "", "").as_dict()))
    table = table.astype({"seed": "Int64"})
    if not reproducible:
        return table
    return table.assign(failed=table["error"].notna()).drop(columns=["total_runtime_s", "error"])


def learning_curves(results: Iterable[RunResult]) -> pd.DataFrame:
    """Every window's metrics over the seeds: dataset, model, instances, metric, mean and std.

    `instances` is where the window ends.

    Parameters
    ----------
    results
        The runs; failed ones are left out.
    """
    columns = ["dataset", "model", "instances", "metric", "mean", "std"]
    curves = [
        _curve(successful(runs)).assign(dataset=dataset, model=model)[columns]
        for (_, dataset, model), runs in grouped(results).items()
        if successful(runs)
    ]
    return pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(columns=columns)


def _curve(runs: Sequence[RunResult]) -> pd.DataFrame:
    points = pd.DataFrame(
        [
            (name, min(window * run.window_size, run.n_samples), value)
            for run in runs
            for name, series in run.windowed_metrics.items()
            for window, value in enumerate(series, 1)
        ],
        columns=["metric", "instances", "value"],
    ).astype({"value": float})
    by_window = points.groupby(["metric", "instances"], sort=False)["value"]
    return by_window.agg(["mean", "std"]).reset_index().sort_values("instances", kind="stable")
