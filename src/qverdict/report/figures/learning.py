"""Progress over epochs, and over the instances of a stream."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from qverdict.arrays import Floats
from qverdict.report.charts import Chart, Panel, band, limits, series, short_ticks, xy_panel
from qverdict.report.data import ReportData
from qverdict.report.names import CURVE_FOLDS, STREAM_METRICS
from qverdict.report.style import Style, styles

_ERRORS = ("mae", "rmse")
_MOST_POINTS = 120
_BY_EPOCH = {
    "validation_mcc": "validation MCC",
    "validation_r2": "validation R2",
    "train_loss": "training loss",
}


def epochs(data: ReportData) -> Iterator[Chart]:
    table = data.tables.get("histories", pd.DataFrame())
    if table.empty:
        return
    table = table[(table["fold"] < CURVE_FOLDS) & (table["seed_index"] == 0)]
    runs = dict(list(table.groupby(["dataset", "model"])))
    medians = {cell: median_curves(runs[cell]) for cell in data.finished if cell in runs}
    seed = " and the first seed" * (data.study.n_seeds > 1)
    for name, folded in (("learning", None), ("learning_loss", "Training loss")):
        panels, labels = [], {}
        for dataset in dict.fromkeys(dataset for dataset, _ in medians):
            score = "validation_r2" if data.task(dataset) == "regression" else "validation_mcc"
            column = "train_loss" if folded else score
            curves = {
                model: _thinned(each["epoch"], each[column], np.nan)
                for (of, model), each in medians.items()
                if of == dataset
            }
            watched = "validation" if data.study.validation_folds else "training"
            labels[column] = _BY_EPOCH[column].replace("validation", watched)
            panels.append(_lines(dataset, "epoch", labels[column], curves, data.looks))
        if panels:
            caption = (
                f"Median {' or '.join(labels.values())} over up to {table['fold'].nunique()} "
                f"folds{seed}, of the runs still training. A line ends once most have stopped."
            )
            yield Chart(name, caption, panels, {m: data.looks[m] for _, m in medians}, folded)


def median_curves(runs: pd.DataFrame) -> pd.DataFrame:
    """By epoch, counted from 1, for as long as half the runs go on."""
    by_epoch = runs.groupby(runs["epoch"] + 1)[[key for key in _BY_EPOCH if key in runs]]
    return by_epoch.median()[2 * by_epoch.size() >= runs["fold"].nunique()].reset_index()


def streams(data: ReportData) -> Iterator[Chart]:
    section, table = data.study.streams, data.of_streams("stream_curves")
    if section is None or table.empty:
        return
    looks = styles(list(section.models))
    for at, (metric, label) in enumerate(STREAM_METRICS[section.task].items()):
        windows = table[table["metric"] == metric]
        caption = f"Test-then-train {label} in windows of {section.window_size:,} instances."
        if (n_seeds := len(section.run_seeds)) > 1:
            caption += f" Mean of {n_seeds} seeds; the band is one standard deviation."
        if windows.groupby(["dataset", "model"]).size().max() > _MOST_POINTS:
            caption += " On long streams, each point averages neighbouring windows."
        if metric in (*_ERRORS, "r2", "kappa_temporal"):
            caption += " Values far outside the usual range are drawn at the edge."
        panels = []
        for name, rows in windows.groupby("dataset", sort=False):
            curves = {
                str(model): _thinned(each["instances"], each["mean"], each["std"])
                for model, each in rows.groupby("model", sort=False)
            }
            # One early window, or one model that diverged, would flatten every other curve.
            ceiling = 20 * rows["mean"].median() if metric in _ERRORS else 1
            panels.append(_lines(str(name), "instances", label, curves, looks, ceiling or np.inf))
        yield Chart(f"stream_{metric}", caption, panels, looks, f"By {label}" if at else None)


def _lines(
    title: str,
    x_label: str,
    y_label: str,
    curves: Mapping[str, Floats],
    looks: Mapping[str, Style],
    ceiling: float = np.inf,
) -> Panel:
    steps, means, _ = np.hstack(list(curves.values()))
    span = limits(means.clip(-1, ceiling), 1e-3)

    def draw(ax: Axes) -> None:
        ax.set(xlim=limits([0, 4, steps.max()]), ylim=span)
        short_ticks(ax)
        for at, (model, (x, mean, std)) in enumerate(curves.items()):
            series(ax, x, mean.clip(*span), looks[model], model, at)
            if np.isfinite(std).any():
                band(ax, x, (mean - std).clip(*span), (mean + std).clip(*span), looks[model])

    # A narrow range has ticks with many digits.
    return xy_panel(title, x_label, y_label, draw, left=56 if np.ptp(span) > 0.01 else 68)


def _thinned(x: pd.Series, mean: pd.Series, std: pd.Series | float) -> Floats:
    """The three as rows, with no more points than a panel can show."""
    points = pd.DataFrame({"x": x, "mean": mean, "std": std}).replace([np.inf, -np.inf], np.nan)
    if len(points) > _MOST_POINTS:
        buckets = points.groupby(np.arange(len(points)) * _MOST_POINTS // len(points))
        points = buckets.agg({"x": "max", "mean": "mean", "std": "mean"})
    return points.to_numpy(float).T
