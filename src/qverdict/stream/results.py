"""The outcome of a run, and of several runs of one model on one stream."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

PRIMARY = {"classification": "accuracy", "regression": "r2"}


@dataclass
class RunResult:
    """One model on one stream from one seed. A failed run has `error`, and NaN metrics."""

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

    def primary_metric(self) -> float:
        """What models are ranked by: accuracy or R2."""
        return math.nan if self.error else self.metrics.get(PRIMARY[self.task], math.nan)

    def as_dict(self) -> dict[str, Any]:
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


def grouped(results: Iterable[RunResult]) -> dict[tuple[str, str, str], list[RunResult]]:
    """The runs of each task, stream and model, in order of appearance."""
    groups: dict[tuple[str, str, str], list[RunResult]] = {}
    for run in results:
        groups.setdefault((run.task, run.dataset_name, run.framework_name), []).append(run)
    return groups


def successful(runs: Iterable[RunResult]) -> list[RunResult]:
    return [run for run in runs if not run.error]


def aggregate(runs: Sequence[RunResult]) -> dict[str, Any]:
    """Mean and standard deviation over the successful runs of one model on one stream."""
    good = successful(runs)
    overall = pd.DataFrame([run.metrics for run in good], dtype=float)
    curve = _curve(good)
    return {
        "framework": runs[0].framework_name,
        "dataset": runs[0].dataset_name,
        "task": runs[0].task,
        "n_runs": len(runs),
        "n_successful_runs": len(good),
        "n_failed_runs": len(runs) - len(good),
        "seeds": [run.seed for run in runs],
        "n_samples": max((run.n_samples for run in good), default=0),
        "metrics": {
            name: {"mean": float(values.mean()), "std": float(values.std())}
            for name, values in overall.items()
        },
        "windowed_metrics": {
            name: {"mean": points["mean"].tolist(), "std": points["std"].tolist()}
            for name, points in curve.groupby("metric", sort=False)
        },
    }


def learning_curves(results: Iterable[RunResult]) -> pd.DataFrame:
    """A tidy table of every window's metrics; `instances` is where the window ends."""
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
