"""Progress over epochs, and over the instances of a stream."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from statistics import median

import numpy as np
import pandas as pd

from qverdict.arrays import Floats
from qverdict.report.data import CURVE_FOLDS, ReportData
from qverdict.report.drawing.axes import Axis, Plot
from qverdict.report.drawing.marks import Figure, Panel, Point, Style, styles
from qverdict.report.names import STREAM_METRICS

_ERRORS = ("mae", "rmse")
_MOST_POINTS = 120


def epochs(data: ReportData) -> Iterator[Figure]:
    looks = styles(list(data.study.models))
    trained = {model: looks[model] for _, model in data.histories}
    seed = " and the first seed" * (data.study.n_seeds > 1)
    for name, column, label, folded in (
        ("learning", "validation_mcc", "validation MCC", None),
        ("learning_loss", "train_loss", "training loss", "Training loss"),
    ):
        curves: dict[str, dict[str, list[Point]]] = {}
        for (dataset, model), runs in data.histories.items():
            curves.setdefault(dataset, {})[model] = median_curve([run[column] for run in runs])
        if curves:
            yield Figure(
                name,
                f"Median {label} over {min(len(data.study.folds), CURVE_FOLDS)} folds{seed}, of "
                "the runs still training. A line ends once most have stopped.",
                [_by_epoch(dataset, each, label, looks) for dataset, each in curves.items()],
                trained,
                folded,
            )


def median_curve(runs: Sequence[Sequence[float]]) -> list[Point]:
    going = ([value for value in epoch if value is not None] for epoch in zip_longest(*runs))
    return [(at, median(each)) for at, each in enumerate(going, 1) if 2 * len(each) >= len(runs)]


def _by_epoch(
    title: str, curves: Mapping[str, list[Point]], label: str, looks: Mapping[str, Style]
) -> Panel:
    x = Axis.around("epoch", [0, max(4, *map(len, curves.values()))])
    y = Axis.around(label, (value for curve in curves.values() for _, value in curve), 1e-3)
    plot = Plot(title, x, y)
    for at, (model, curve) in reversed(list(enumerate(curves.items()))):
        plot.series(curve, looks[model], stagger=at)
    return plot


def streams(data: ReportData) -> Iterator[Figure]:
    section, curves = data.study.streams, data.of_streams("stream_curves")
    if section is None or curves.empty:
        return
    looks, by_metric = styles(list(section.models)), dict(list(curves.groupby("metric")))
    for at, (metric, label) in enumerate(STREAM_METRICS[section.task].items()):
        table = by_metric[metric]
        caption = f"Test-then-train {label} in windows of {section.window_size:,} instances."
        if (n_seeds := len(section.run_seeds)) > 1:
            caption += f" Mean of {n_seeds} seeds; the band is one standard deviation."
        if table.groupby(["dataset", "model"]).size().max() > _MOST_POINTS:
            caption += " On long streams, each point averages neighbouring windows."
        if metric in (*_ERRORS, "r2", "kappa_temporal"):
            caption += " Values far outside the usual range are drawn at the edge."
        datasets = table.groupby("dataset", sort=False)
        panels = [_by_instance(str(name), rows, metric, label, looks) for name, rows in datasets]
        yield Figure(f"stream_{metric}", caption, panels, looks, f"By {label}" if at else None)


def _by_instance(
    title: str, rows: pd.DataFrame, metric: str, label: str, looks: Mapping[str, Style]
) -> Panel:
    curves = {str(model): _thinned(each) for model, each in rows.groupby("model", sort=False)}
    means = np.concatenate([mean for _, mean, _ in curves.values()])
    x = Axis.around("instances", [0, rows["instances"].max()])
    # One early window, or one model that diverged, would flatten every other curve.
    ceiling = 20 * rows["mean"].median() if metric in _ERRORS else 1
    plot = Plot(title, x, Axis.around(label, means.clip(-1, ceiling or np.inf), 1e-3))
    for model, (ends, mean, std) in curves.items():
        lower, upper = (zip(ends, edge, strict=True) for edge in (mean - std, mean + std))
        plot.band(lower, upper, looks[model].colour)
    for at, (model, (ends, mean, _)) in reversed(list(enumerate(curves.items()))):
        plot.series(zip(ends, mean, strict=True), looks[model], stagger=at)
    return plot


def _thinned(curve: pd.DataFrame) -> Floats:
    """Instances, means and deviations, with no more points than a panel can show."""
    points = curve[["instances", "mean", "std"]].replace([np.inf, -np.inf], np.nan)
    if len(points) > _MOST_POINTS:
        buckets = points.groupby(np.arange(len(points)) * _MOST_POINTS // len(points))
        points = buckets.agg({"instances": "max", "mean": "mean", "std": "mean"})
    return points.to_numpy(float).T
